import uuid

import pytest

pytestmark = pytest.mark.slow


def test_a_group_is_moved_with_its_trials_and_their_logs(local):
    project = local.client.create_project(uuid.uuid4().hex)["name"]
    group = local.run("echo {{ x }}", kind="group", hptuning={"matrix": {"x": {"values": [1, 2]}}, "concurrency": 2})
    trial = next(local.client.experiments(group=group["id"], sort="params.x"))["id"]

    alone = local.cli("move", trial, "--to", project)
    whole = local.cli("move", group["id"], "--to", project)

    assert (alone.returncode, whole.stdout) == (2, f"Moved 1 run to {project}, with 2 related runs.\n")
    assert f"a trial of the group {group['id']}" in alone.stderr
    assert (local.get(trial)["project"], local.logs(trial, "master-0")) == (project, "1\n")
