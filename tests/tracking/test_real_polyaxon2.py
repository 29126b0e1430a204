"""Scripts for Polyaxon 1.1 and 2.x, as real runs."""

import re
import shlex
import shutil

import pytest

from tests.tracking import scripts
from tests.tracking.test_real_runs import find, outside

pytestmark = pytest.mark.slow


def python(script):
    return shlex.join(["python", "-c", script])


def test_a_sweep_ranks_by_a_logged_output(local):
    script = "from polyaxon import tracking; tracking.log_outputs(error=abs({{ x }} - 2), other=1, note='a')"
    search = {
        "matrix": {"x": {"values": [1, 2]}},
        "grid_search": {"metric": {"name": "error", "optimization": "minimize"}},
    }

    sweep = local.run(python(script), kind="group", hptuning=search)

    best = local.get(sweep["best"]["id"])
    assert (best["params"], best["metrics"]) == ({"x": 2}, {"error": 0})


@pytest.mark.extended
def test_a_job_has_the_callbacks_and_traceml_with_nothing_installed(platform):
    script = (
        "from types import SimpleNamespace as Round; from traceml.tracking import Run\n"
        "from polyaxon.tracking.contrib.lightgbm import polyaxon_callback\n"
        "polyaxon_callback()(Round(iteration=0, evaluation_result_list=[('valid', 'l2', 0.5, False)]))\n"
        "Run().log_confusion_matrix('confusion', ['a'], ['a'], [[1]])"
    )

    run = platform.run(python(script))

    assert (run["status"], run["metrics"]) == ("succeeded", {"valid-l2": 0.5})
    assert len(list(platform.client.media_files(run["id"], "confusion"))) == 1


def test_outside_a_job_each_named_run_gets_only_its_own_values(local):
    script = """
        first = tracking.Run(name="first-of-two")
        tracking.Run().log_metrics(a=1)
        with tracking.Run(name="second-of-two") as second:
            first.log_metrics(late=1)
            second.log_metrics(b=2)
    """

    result = scripts.run(script, outside(local))

    assert "a later run has begun" in result.stderr
    runs = [find(local, name) for name in ("first-of-two", "second-of-two")]
    assert [(run["status"], run["metrics"]) for run in runs] == [("succeeded", {"a": 1}), ("succeeded", {"b": 2})]


@pytest.mark.parametrize(
    ("beginning", "env"),
    [
        ("tracking.get_outputs_path(); tracking.init(is_offline=True)", {}),
        ("tracking.Run(is_offline=True)", {}),
        ("", {"POLYAXON_OFFLINE": "true"}),
    ],
    ids=["adopted", "run", "variable"],
)
def test_an_offline_run_reaches_the_server_only_when_it_is_imported(local, tmp_path, request, beginning, env):
    name = f"offline-{request.node.callspec.id}"
    script = f"""
        {beginning}
        tracking.set_name("{name}"); tracking.log_metrics(a=1); tracking.log_text("t", "words"); tracking.end()
        tracking.set_name("{name}")
    """

    result = scripts.run(script, outside(local) | env)
    scripts.run("tracking.log_metrics(later=1)", outside(local))  # it sends what others have left

    assert name not in local.cli("ls").stdout
    folder, _ = re.findall("`polyaxon import offline (.*)`", result.stderr)
    moved = shutil.move(folder, tmp_path / "copied")
    local.cli("import", "offline", moved)
    run = find(local, name)
    assert (run["status"], run["metrics"]) == ("succeeded", {"a": 1})
    assert len(list(local.client.media_files(run["id"], "t"))) == 1
    assert not moved.exists()


def test_importing_another_folder_as_an_offline_run_is_refused_and_leaves_it(local, tmp_path):
    (tmp_path / "run.json").write_text("[1]")

    result = local.cli("import", "offline", tmp_path)

    assert (result.returncode, "not the folder of an offline run" in result.stderr) == (2, True)
    assert (tmp_path / "run.json").exists()
