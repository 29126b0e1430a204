import json

import pytest
from click.testing import CliRunner
from rest_framework.test import APIClient

from polyaxon.cli.commands.authoring import check
from polyaxon.server.experiments.models import Experiment
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.usefixtures("database")


@pytest.mark.parametrize("example", ["quickstart/polyaxonfile", "sweep/polyaxonfile", "kubeflow/tfjob"])
def test_the_api_says_of_a_file_what_the_command_says(ada, example, pytestconfig):
    path = pytestconfig.rootpath / "examples" / f"{example}.yaml"
    answer = ada.post("/api/v1/check/", {"content": path.read_text(), "file_names": [str(path)]}, "json")

    assert answer.json() == json.loads(CliRunner().invoke(check, ["-f", str(path), "--json"]).stdout)
    assert not Experiment.objects.exists()


def test_problems_come_with_their_lines(ada):
    answer = ada.post("/api/v1/check/", {"content": "version: 1\nkind: experiment\nrun:\n  cmd: ls\ntgas: []"}, "json")

    assert answer.status_code == 400
    assert [(problem["line"], problem["path"]) for problem in answer.json()["problems"]] == [(5, "tgas")]


def test_a_check_needs_an_account():
    assert APIClient().post("/api/v1/check/", {"content": ""}, "json").status_code == 401


def test_params_given_as_text_take_the_types_of_those_that_they_replace(ada):
    content = polyaxonfile("train {{ lr }} {{ tag }}", params={"lr": 0.1, "tag": "v1"})
    body = {"content": content, "param_texts": {"lr": "2.0", "tag": "007"}}

    assert ada.post("/api/v1/check/", body, "json").json()["commands"] == ["train 2.0 007"]
    assert ada.post("/api/v1/projects/ada/experiments/", body, "json").json()["params"] == {"lr": 2.0, "tag": "007"}
