"""`polyaxon model`, and what `polyaxon project delete` says of models."""

import json
import uuid

import pytest
from click.testing import CliRunner

from polyaxon.cli.main import main
from polyaxon.client.models import split_reference
from polyaxon.tracking import models as tracking
from tests.support.platform import polyaxonfile

SAVE = 'cd "$POLYAXON_RUN_OUTPUTS_PATH"; mkdir best; printf 1 > best/weights; printf 2 > best/run; chmod +x best/run'


@pytest.fixture
def cli(local):
    client = local.client
    env = {"POLYAXON_HOST": client.url, "POLYAXON_TOKEN": local.home.token_file.read_text()}

    def run(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def project(local):
    return local.client.create_project(uuid.uuid4().hex)["name"]


@pytest.fixture
def run(local, project):
    return local.end_of(local.client.submit(project, polyaxonfile(SAVE, params={"lr": 0.1}))["id"])["id"]


@pytest.mark.parametrize("split", [split_reference, tracking.split_reference])
def test_a_reference_is_a_name_with_a_number_or_an_alias(split):
    written = ["net", "net/3", "models:/net@best", "a@b/latest", "net@7", "@net"]

    assert list(map(split, written)) == [
        *[("net", ""), ("net", "3"), ("net", "@best"), ("a@b", "latest"), ("net", "@7"), ("@net", "")]
    ]


def test_a_model_is_registered_described_downloaded_and_deleted(cli, project, run, tmp_path):
    name = f"net {project[:8]}"
    assert "2 files" in cli("model", "register", name, run, "best", "--alias", "champion", "--tag", "data=v1")
    cli("model", "register", name, run, "best/weights")
    assert cli("model", "alias", f"{name}/latest", "challenger") == f"{name}@challenger is now version 2.\n"
    cli("model", "tag", f"{name}@champion", "reviewed", "--remove", "data")
    cli("model", "describe", name, "Reads \x1b[2Jdigits")

    assert "challenger=2, champion=1" in cli("model", "ls", "-p", project)
    assert "Reads  [2Jdigits" in cli("model", "get", name)
    shown = " ".join(cli("model", "get", f"{name}@champion").split())
    assert all(part in shown for part in ("Tags: reviewed R", f"Run: {run}", "Params: lr=0.1", "run weights")), shown
    assert f"{name}/2" in cli("model", "ls", "--run", run)
    cli("model", "download", f"{name}@champion", tmp_path)
    assert {path.name: (path.read_text(), bool(path.stat().st_mode & 0o100)) for path in tmp_path.iterdir()} == {
        "weights": ("1", False),
        "run": ("2", True),
    }
    assert "is not empty" in cli("model", "download", name, tmp_path, status=2)
    assert "Say which version" in cli("model", "alias", name, "champion", status=2)
    assert "by its number" in cli("model", "delete", f"{name}@champion", status=2)
    assert "is not a version" in cli("model", "delete", f"{name}/champion", status=2)
    cli("model", "delete", f"{name}/", status=2)
    cli("model", "alias", name, "challenger", "--remove")
    assert cli("model", "delete", f"{name}/1") == f"Deleted {name}/1, with the alias champion.\n"
    cli("model", "rename", name, project)
    assert [
        (one["version"], one["aliases"]) for one in json.loads(cli("model", "get", project, "--json"))["versions"]
    ] == [(2, [])]
    assert cli("model", "delete", project) == f"Deleted {project}, with 1 version.\n"
    assert "There is no model" in cli("model", "get", project, status=2)


def test_a_project_with_models_is_not_deleted_without_a_word(cli, project, run):
    cli("model", "register", "doomed", run)

    assert "would go with it: doomed (1 version). Pass --yes" in cli("project", "delete", project, status=2)
    assert "Its models went with it: doomed (1 version)." in cli("project", "delete", project, "--yes")
