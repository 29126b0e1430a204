"""An NNI config's group, and its storage. The tests end the trials themselves."""

import json
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from polyaxon.server.catalogue.models import Entry
from polyaxon.server.catalogue.resolution import Resolver
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from tests.server.controllers.test_sweep import Group
from tests.server.tracked import log
from tests.support import nni

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def sweep(ada):
    def start(**top):
        content = json.dumps(nni.local_config(**top))
        response = ada.post("/api/v1/projects/ada/experiments/", {"content": content}, "json")
        assert response.status_code == 201, response.json()
        return Group(Experiment.objects.get(pk=response.json()["id"]), ada)

    return start


def age(group, minutes):
    """Time passes while the server is away, and the trials that are not suspended run in it."""
    Experiment.objects.filter(pk=group.row.pk).update(counting_since=F("counting_since") - 60 * minutes)
    for trial in group.live:
        trial.jobs.filter(finished_at=None).update(started_at=timezone.now() - timedelta(minutes=minutes))


def test_with_no_trial_limit_trials_are_made_until_the_time_is_up_and_the_last_may_finish(sweep):
    group = sweep(maxExperimentDuration="1h")
    group.end(default=1)
    group.end(default=2)

    age(group, 61)
    assert group.look()["status"] == "running"
    assert len(group.live) == 1
    shown = group.end(default=3, intermediate=9)

    trials = list(group.row.children.order_by("pk"))
    assert (shown["status"], shown["sweep"]["max_trials"]) == ("succeeded", None)
    assert (
        shown["message"] == f"3 trials: 3 succeeded; its 1 h for making trials is up; best default 3 (#{trials[2].pk})"
    )
    assert [(trial.spec.runtime_options.sweep_id, trial.spec.runtime_options.trial_number) for trial in trials] == [
        (group.row.pk, n) for n in range(3)
    ]
    assert [json.loads(trial.spec.runtime_options.ordered_params)["x"] for trial in trials] == group.tried


def test_time_in_suspension_does_not_count(sweep, ada):
    group = sweep(maxExperimentDuration="1h")
    ada.post(f"{group.route}suspend/")
    assert group.look()["status"] == "suspended"

    age(group, 61)
    ada.post(f"{group.route}unsuspend/")
    group.look()

    assert group.end(default=1)["status"] == "running"
    assert len(group.tried) == 2


def test_the_assessor_stops_a_trial_on_its_intermediate_results(sweep):
    group = sweep(assessor={"name": "Medianstop", "classArgs": {"start_step": 1}}, maxTrialNumber=4)
    for value in (5, 6, 7):
        group.end(intermediate=value, default=value)
    (last,) = group.live
    group.row.children.filter(pk=last.pk).update(status="running")

    log(last, intermediate=1)
    group.look()

    last.refresh_from_db()
    assert last.stop_reason.message.endswith("is worse than the median of 3 others, 6")


@pytest.mark.parametrize(
    ("storage", "location", "commands", "path"),
    [
        (
            "nfs",
            {"nfs": {"server": "nfs.invalid", "path": "/export/"}},
            ["volume NAME --nfs nfs.invalid:/export"],
            "/tmp/mount",
        ),
        ("pvc", {"pvc": "c", "folder": "/mnt/nni"}, ["volume NAME --pvc CLAIM --mount-path /mnt/nni"], "/mnt/nni"),
        (
            "azure",
            {"azure_files": {"share": "runs", "secret": "own"}},
            ["secret AcmeKey --object acmekey", "volume NAME --azure-files runs:acmekey"],
            "/tmp/mount",
        ),
    ],
)
def test_storage_is_a_volume_that_the_project_was_granted(submit, storage, location, commands, path):
    project, spec = Project.objects.get(pk=submit().project_id), nni.reading(nni.config(storage=storage)).spec
    Entry.objects.create(kind="volume", name="another", location={"pvc": "another"}, all_projects=True)
    entries = [
        Entry.objects.create(kind="volume", name="v", location=location | {"read_only": True}),
        Entry.objects.create(kind="secret", name="AcmeKey", location={"object": "own"}),
    ]

    before = Resolver(project)
    assert before.attachments(spec.environment, with_storage=True).data == []
    assert [why.split("`")[1] for why in before.refusals] == [f"polyaxon catalogue add {c} -p ada" for c in commands]

    project.granted.set(entries)
    after = Resolver(project)
    (volume,) = after.attachments(spec.environment, with_storage=True).data
    assert (volume.name, volume.path_in_pod) == ("v", path)
    assert volume.read_only is True
    assert after.refusals == []
