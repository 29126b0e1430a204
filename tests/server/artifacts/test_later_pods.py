"""Whose version of a file is kept, where some pods start only after others have ended."""

import io
import tarfile

import pytest

from polyaxon.server.artifacts import outputs, saving
from polyaxon.server.experiments.models import Experiment
from tests.support.batches import indexed, job_spec, jobset, replicated
from tests.support.manifests import manifest

PAIR = job_spec(completions=2, parallelism=2)
STAGES = jobset(replicated("data"), replicated("train", PAIR, after={"data": "Complete"}))
PAIRS = jobset(replicated("data", PAIR), replicated("train", PAIR, after={"data": "Complete"}))


def send(experiment, job):
    body, entry = io.BytesIO(), tarfile.TarInfo("model.pt")
    entry.size = len(job)
    with tarfile.open(fileobj=body, mode="w") as packed:
        packed.addfile(entry, io.BytesIO(job.encode()))
    saving.receive(experiment, job, io.BytesIO(body.getvalue()))


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize(
    ("document", "order", "kept"),
    [
        (indexed(2, 2), ["worker-0", "worker-1"], "worker-0"),
        (indexed(3, 2), ["worker-0", "worker-1"], "worker-1"),
        (STAGES, ["data-0", "train-0", "train-1"], "train-0"),
        (PAIRS, ["data-0", "train-0", "train-1"], "train-0"),
    ],
)
def test_the_first_replicas_version_wins_only_over_those_that_work_beside_it(ada, document, order, kept):
    answer = ada.post("/api/v1/projects/ada/experiments/", {"content": manifest(document)}, "json")
    experiment = Experiment.objects.get(pk=answer.json()["id"])

    for job in order:
        send(experiment, job)

    assert (outputs.store_of(experiment.outputs).path / "model.pt").read_text() == kept
