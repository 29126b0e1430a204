"""Whose version of a file is kept, where some pods start only after others have ended."""

import io
import tarfile

import pytest

from polyaxon.lifecycle.state import Progress
from polyaxon.server.artifacts import completions, outputs, saving
from polyaxon.server.experiments.models import Experiment
from tests.support.batches import indexed, job_spec, jobset, replicated
from tests.support.manifests import manifest

PAIR = job_spec(completions=2, parallelism=2)
STAGES = jobset(replicated("data"), replicated("train", PAIR, after={"data": "Complete"}))
PAIRS = jobset(replicated("data", PAIR), replicated("train", PAIR, after={"data": "Complete"}))


def send(experiment, job, path="model.pt", time=0):
    body, entry = io.BytesIO(), tarfile.TarInfo(path)
    entry.size, entry.mtime = len(job), time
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


@pytest.mark.usefixtures("database")
@pytest.mark.filterwarnings("ignore:StreamingHttpResponse")
@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_BYTES", 2 * len("train-0"))])
def test_a_pod_fetches_only_the_newest_of_the_other_completions_files(ada, monkeypatch, limit, value):
    monkeypatch.setattr(completions, limit, value)
    turns = replicated("train", job_spec(completions=9, parallelism=1), after={"data": "Complete"})
    answer = ada.post(
        "/api/v1/projects/ada/experiments/", {"content": manifest(jobset(replicated("data"), turns))}, "json"
    )
    experiment = Experiment.objects.get(pk=answer.json()["id"])
    send(experiment, "data-0", "input")
    for turn in (0, 1, 2, 3, 4):
        experiment.progress = Progress(turns={"train-0": turn})
        send(experiment, "train-0", f"result-{turn}", time=turn + 1)
        send(experiment, "train-0", f"working-folder/{turn}")
    experiment.progress = Progress(turns={"train-0": 0})
    experiment.save(update_fields=["progress"])

    def fetched(query):
        packed = b"".join(ada.get(f"/api/v1/experiments/{experiment.pk}/outputs/archive/{query}"))
        with tarfile.open(fileobj=io.BytesIO(packed)) as found:
            return found.getnames()

    assert fetched("?job=train-0") == ["input", "result-0", "result-3", "result-4"]
    assert len(fetched("")) == len(fetched("?job=nobody")) == 11
    assert experiment.history.filter(message__contains="only the newest").count() == 1
