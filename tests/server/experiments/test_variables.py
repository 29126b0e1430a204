"""Whose `--env` values a run gets, and where its submitter's environment is kept."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from polyaxon.backends.base import Rejected
from polyaxon.home import Home
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import submitter_env
from polyaxon.server.experiments.gangs import gang_of
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Membership, Project, Role
from tests.server.conftest import signed_in
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")

SHELL = {
    "PATH": "/ada/bin",
    "HOME": "/ada",
    "HF_HOME": "/ada/hf",
    "HF_TOKEN": "adas-token",
    "BASH_FUNC_f%%": "() { :; }",
}
FILE = polyaxonfile("true", environment={"env": {"MODE": "of the file"}})
SUBMIT = "/api/v1/projects/ada/experiments/"


@pytest.fixture(autouse=True)
def stored(settings, tmp_path):
    """The texts of the files in which an embedded server keeps environments."""
    settings.EMBEDDED, settings.HOME = True, Home(tmp_path / "home")
    return lambda: "".join(path.read_text() for path in tmp_path.glob("home/run/environments/*"))


@pytest.fixture
def run(ada):
    ended = made(ada, SUBMIT, content=FILE, env={"MODE": "adas", "API_KEY": "adas-key"}, submitter_env=SHELL)
    Experiment.objects.filter(pk=ended.pk).update(status="failed", finished_at=timezone.now())
    return ended


@pytest.fixture
def bob(run):
    client = signed_in("bob")
    user, project = User.objects.get(username="bob"), Project.objects.get(name="ada")
    Membership.objects.create(user=user, project=project, role=Role.MEMBER)
    return client


def made(client, path, **body):
    response = client.post(path, body, "json")
    assert response.status_code == 201, response.json()
    return Experiment.objects.get(pk=response.json()["id"])


def again(client, run, verb="restart", **body):
    return made(client, f"/api/v1/experiments/{run.pk}/{verb}/", **body)


@pytest.mark.parametrize("verb", ["restart", "resume"])
def test_another_user_repeats_a_run_with_its_programs_and_their_own_variables(run, bob, verb):
    clone = again(bob, run, verb, env={"SEED": "2"}, submitter_env={"PATH": "/bob/bin", "HOME": "/bob"})

    assert clone.spec.environment.env == {"MODE": "of the file", "SEED": "2"}
    assert gang_of(clone).submitter_env() == {"PATH": "/ada/bin", "HOME": "/bob"}
    assert "another user's --env values stay behind: API_KEY, MODE; `--env NAME` sends your own" in clone.notes
    assert "adas" not in str(Experiment.objects.filter(pk=clone.pk).values().get())


def test_a_user_repeats_their_own_run_with_all_that_it_had(ada, run):
    from_the_browser = again(ada, run)
    from_a_shell = again(ada, run, env={"MODE": "new"}, submitter_env={"PATH": "/other", "HF_TOKEN": "renewed"})
    from_the_editor = made(ada, SUBMIT, content=FILE, submitter_env_of=run.pk)

    assert from_the_browser.spec == run.spec
    assert [gang_of(clone).submitter_env() for clone in (from_the_browser, from_the_editor)] == [SHELL] * 2
    assert from_a_shell.spec.environment.env == {"MODE": "new", "API_KEY": "adas-key"}
    assert gang_of(from_a_shell).submitter_env() == SHELL | {"HF_TOKEN": "renewed"}


def test_values_that_an_earlier_release_copied_into_anothers_restart_go_no_further(run, bob):
    copied = again(bob, run)
    as_migrated = run.given.model_copy(update={"env_is_own": False})
    Experiment.objects.filter(pk=copied.pk).update(given=as_migrated, operation=run.operation)

    assert again(bob, copied).spec.environment.env == {"MODE": "of the file"}


def test_bad_variables_and_another_users_environment_are_refused(run, bob):
    bodies = {
        "you have no experiment": (SUBMIT, {"content": FILE, "submitter_env_of": run.pk}),
        "not a variable's whole name": (SUBMIT, {"content": FILE, "submitter_env": {"A=sesame": ""}}),
        "absolute path": (SUBMIT, {"content": FILE, "code_folder": "/a%00"}),
        "'1a' is not a variable name": (f"/api/v1/experiments/{run.pk}/restart/", {"env": {"1a": "sesame"}}),
    }
    for words, (path, body) in bodies.items():
        response = bob.post(path, body, "json")
        assert response.status_code == 400, words
        assert words in response.text, words
        assert "sesame" not in response.text, words


def test_a_shells_secrets_go_a_week_after_the_runs_end(ada, run, stored):
    submitter_env.forget_expired()
    assert "adas-token" in stored()

    Experiment.objects.update(finished_at=timezone.now() - timedelta(days=8))
    submitter_env.forget_expired()
    clone = again(ada, run)

    assert "adas-token" not in stored()
    assert gang_of(clone).submitter_env() == {name: value for name, value in SHELL.items() if name != "HF_TOKEN"}
    assert any(note.startswith(f"HF_TOKEN of #{run.pk} looked secret") for note in clone.notes)
    with pytest.raises(Rejected, match="environment is gone"):
        gang_of(run).submitter_env()


def test_what_would_put_a_job_into_another_gang_stays_behind_with_a_note(ada):
    shell = {"RANK": "3", "CUDA_VISIBLE_DEVICES": "7", "POLYAXON_TOKEN": "sesame", "MLFLOW_RUN_ID": "1", "A": "b"}

    run = made(ada, SUBMIT, content=FILE, submitter_env=shell)

    assert gang_of(run).submitter_env() == {"A": "b"}
    assert [any(name in note for note in run.notes) for name in ("RANK", "CUDA_VISIBLE_DEVICES")] == [True, True]


def test_an_export_leaves_out_what_looks_secret_and_says_so(ada):
    body = {"content": FILE, "env": {"API_KEY": "adas-key", "SEED": "seven"}}

    response = ada.post("/api/v1/projects/ada/dry-run/", body, "json")

    assert "seven" in response.text
    assert "adas-key" not in response.text
    assert "API_KEY: what looks secret is left out" in json.dumps(dict(response.headers))
