"""Init steps and a run's placeholders, in real jobs."""

import json

import pytest

from tests.builds.test_real_builds import installation, registry  # noqa: F401 - fixtures
from tests.support.repositories import git_programs, make_repository

pytestmark = [pytest.mark.slow, pytest.mark.extended, pytest.mark.xdist_group("registry")]

ARTIFACTS = "/plx-context/artifacts"


def component(script, init=(), container=None, **keys):
    container = {"image": "python:3.11-slim", "command": ["sh", "-ec", script], **(container or {})}
    run = {"kind": "job", "init": list(init), "container": container, **keys.pop("run", {})}
    return json.dumps({"version": 1.1, "kind": "component", "run": run, **keys})


def submit(platform, content):
    return platform.client.submit(platform.client.me()["default_project"], content)["id"]


def printed(platform, pk):
    run = platform.end_of(pk)
    assert run["status"] == "succeeded", run["message"] + platform.logs(pk)
    return [line for line in platform.logs(pk, "master-0").splitlines() if not line.startswith("Clon")]


@pytest.fixture
def platform(request, backend):
    """The cluster has no image with git, so one is made of this machine's. Like Alpine, it has BusyBox's shell."""
    if backend == "local":
        return request.getfixturevalue("local")
    image = request.getfixturevalue("registry").push_layer("busybox", "git", git_programs())
    return request.getfixturevalue("installation")(POLYAXON_GIT_IMAGE=image)


@pytest.fixture
def repository(platform, tmp_path):
    """A repository on the volume `repos`, which jobs have at the same path on either backend."""
    folder = make_repository(tmp_path / "repos/demo.git")
    place = dict.fromkeys(("host_path", "folder", "mount_path"), str(folder.parent))
    platform.client.put_entry("volume", "repos", location=place, all_projects=True)
    platform.client.put_entry("repository", "named", location={"url": f"file://{folder}"}, all_projects=True)
    yield f"file://{folder}"
    platform.client.delete_entry("volume", "repos")
    platform.client.delete_entry("repository", "named")


def test_each_kind_of_step_has_prepared_its_files_when_the_command_starts(platform, repository):
    init = [
        {"git": {"url": repository, "revision": "v1", "flags": ["--depth 1"]}},
        {"git": {"revision": "other"}, "connection": "named", "path": "/elsewhere"},
        {
            "file": {
                "filename": "bin/hello",
                "chmod": "+x",
                "content": '#!/bin/sh\necho "$(echo {{ n }}) $$1" | cut -c1',
            }
        },
        {"dockerfile": {"image": "base"}},
        {"artifacts": {"files": ["demo.git/version.txt"]}, "connection": "repos"},
        {"container": {"image": "python:3.11-slim", "command": ["cp", f"{ARTIFACTS}/demo/version.txt", ARTIFACTS]}},
    ]
    script = f"""
        for file in version.txt /elsewhere/named/version.txt ../repos/demo.git/version.txt {ARTIFACTS}/version.txt
        do cat $file; echo; done
        ../bin/hello; head -n 1 ../Dockerfile; cat ../given
    """
    inputs = [
        {"name": "n", "type": "int", "value": 7},
        {"name": "extra", "type": "file", "toInit": True, "value": {"filename": "given", "content": "by a param\n"}},
    ]
    content = component(script, init, {"workingDir": "{{ globals.artifacts_path }}/demo"}, inputs=inputs)

    lines = printed(platform, submit(platform, content))

    assert lines == ["first", "other", "second", "first", "7", "FROM base", "by a param"]


def test_a_failed_step_fails_the_run_and_is_named(platform, repository):
    init = [{"file": {"content": "x"}}, {"git": {"url": repository, "revision": "nope"}}]

    run = platform.end_of(submit(platform, component("echo ran", init, run={"connections": ["repos"]})))

    assert run["status"] == "failed"
    assert f"init[1] could not find the revision nope in {repository}" in run["message"]
    assert "] ran" not in platform.logs(run["id"])


def test_each_restart_has_its_own_facts_and_a_later_run_gets_a_copy_of_the_outputs(anywhere):
    script = "echo {{ globals.uuid }} {{ globals.name }} '<run.uuid>' >{{ globals.run_outputs_path }}/facts; exit 3"
    first = anywhere.end_of(submit(anywhere, component(script, name="first")))
    again = anywhere.end_of(anywhere.client.restart(first["id"])["id"])
    first_uuid, its_uuid = (anywhere.saved(run["id"])["facts"].split()[0] for run in (first, again))
    assert first_uuid != its_uuid
    assert anywhere.saved(again["id"]) == {"facts": f"{its_uuid} first <run.uuid>\n"}

    init = [{"artifacts": {"dirs": [first_uuid], "files": [[f"{its_uuid}/outputs/facts", "renamed"]]}}]
    script = f"cd {ARTIFACTS}; cat {first_uuid}/outputs/facts renamed; echo spoilt >renamed"
    lines = printed(anywhere, submit(anywhere, component(script, init)))

    assert lines == [f"{first_uuid} first <run.uuid>", f"{its_uuid} first <run.uuid>"]
    assert "spoilt" not in anywhere.saved(again["id"])["facts"]


def test_each_trial_knows_its_number(local):
    matrix = {"kind": "mapping", "values": [{"x": "a"}, {"x": "b"}]}
    operation = {
        "kind": "operation",
        "matrix": matrix,
        "component": json.loads(component("echo {{ globals.iteration }}")),
    }
    group = local.end_of(submit(local, json.dumps(operation)))

    trials = sorted(run["id"] for run in local.client.experiments(group=group["id"]))
    assert [printed(local, pk) for pk in trials] == [["0"], ["1"]]


def test_a_home_with_a_space_in_its_path_does_not_break_a_script(own_platform):
    platform = own_platform()
    platform.env["POLYAXON_HOME"] = str(platform.folder / "a home")
    platform.home = type(platform.home)(platform.folder / "a home")

    content = component("cat {{ globals.artifacts_path }}/file", [{"file": {"content": "found\n"}}])

    assert printed(platform, submit(platform, content)) == ["found"]
