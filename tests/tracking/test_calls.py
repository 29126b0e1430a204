import json
import sys

import pytest

from polyaxon.backends import library
from tests.tracking.scripts import run, spooled


@pytest.fixture
def job(spool, tmp_path):
    library.link(tmp_path / "library")
    (tmp_path / "kept").mkdir()
    return {"POLYAXON_SPOOL": spool, "PYTHONPATH": tmp_path / "library", "POLYAXON_RUN_OUTPUTS_PATH": tmp_path / "kept"}


def without_times(records):
    return [{key: value for key, value in record.items() if key != "time"} for record in records]


def test_each_form_of_each_call_gives_its_record_and_starts_no_thread(job, spool):
    script = """
        import argparse, threading
        tracking.init(project="ignored", name="n")
        tracking.log_metrics({"val/loss": 1}, step=3, given=2)
        tracking.log_metrics({"x": 1}, 4)
        tracking.end()
        tracking.log_metric("step", 5)
        tracking.log_params(argparse.Namespace(a=1), {"b/c": 2}, reset=True)
        tracking.log_outputs({"top 1": 0.5}, shards=("a", 2))
        tracking.log_tags("a", ["b", 3])
        tracking.set_description("d")
        print(threading.active_count(), "socket" in sys.modules)
    """
    result = run(script, job)

    assert (result.stdout, result.stderr) == ("1 False\n", "")
    assert without_times(spooled(spool)) == [
        {"name": "n"},
        {"step": 3, "metrics": {"val/loss": 1, "given": 2}},
        {"step": 4, "metrics": {"x": 1}},
        {"step": None, "metrics": {"step": 5}},
        {"params": {"a": 1, "b/c": 2, "reset": True}},
        {"outputs": {"top 1": 0.5, "shards": ["a", 2]}},
        {"tags": ["a", "b", "3"]},
        {"description": "d"},
    ]


def test_artifacts_are_copied_into_the_outputs_and_a_bad_one_only_warns(job, tmp_path):
    (tmp_path / "plots/deep").mkdir(parents=True)
    (tmp_path / "plots/deep/a.txt").write_text("a")
    script = """
        tracking.log_artifact("plots/deep/a.txt")
        tracking.log_artifact("plots")
        tracking.log_artifacts("plots", "more")
        tracking.log_artifact(tracking.get_outputs_path() + "/a.txt")
        tracking.log_artifact("missing")
        tracking.log_artifact("plots/deep/a.txt", "../out.txt")
    """
    result = run(script, job, cwd=tmp_path)

    kept = {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.glob("kept/**/*") if path.is_file()}
    assert kept == dict.fromkeys(["kept/a.txt", "kept/plots/deep/a.txt", "kept/more/deep/a.txt"], "a")
    assert result.returncode == 0
    assert result.stderr.count("was not copied") == 2
    assert not (tmp_path / "out.txt").exists()


def test_an_installed_package_stays_whole_beside_the_jobs_library(job, tmp_path):
    assert run("import polyaxon.spec; print(polyaxon.__version__)", job, cwd=tmp_path).stdout.strip()


def test_an_old_script_works_unchanged_with_nothing_installed(job, spool, tmp_path):
    script = """
        import json, polyaxon
        from polyaxon_client.tracking import *
        assert not hasattr(polyaxon, "__version__")
        run = Experiment()
        run.log_metrics(step=1, loss=2)
        run.log_params(reset=True, lr=3)
        run.log_tags(["a"])
        run.log_framework("mxnet")
        run.log_data_ref(data=[1], data_name="x")
        run.log_code_ref()
        run.succeeded()
        print(json.dumps([run.experiment_id, Job.get_declarations(), run.get_tf_config(), get_outputs_refs_paths()]))
    """
    told = {
        "POLYAXON_EXPERIMENT_INFO": '{"experiment_name": "me.p.7"}',
        "POLYAXON_PARAMS": '{"a": 1}',
        "TF_CONFIG": "{}",
    }
    result = run(script, job | told, python=sys._base_executable, cwd=tmp_path)

    assert json.loads(result.stdout) == [7, {"a": 1}, {}, {"jobs": [], "experiments": []}], result.stderr
    *records, data_ref = without_times(spooled(spool))
    assert records == [
        {"step": 1, "metrics": {"loss": 2}},
        {"params": {"lr": 3}, "reset": True},
        {"tags": ["a"]},
        {"params": {"framework": "mxnet"}},
    ]
    assert list(data_ref["params"]) == ["data_ref.x"]


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "no server is configured"),
        ({"POLYAXON_HOST": "http://127.0.0.1:1"}, "holds no token"),
        ({"POLYAXON_EXPERIMENT_INFO": "{}"}, "no route to the server"),
    ],
)
def test_with_no_server_it_does_nothing_and_says_so_once(env, words, tmp_path):
    script = "tracking.log_metrics(x=1); tracking.init(name='n'); tracking.log_tags('a'); tracking.end()"
    result = run(script, {"POLYAXON_HOME": tmp_path / "home", **env}, cwd=tmp_path)

    [line] = result.stderr.splitlines()
    assert result.returncode == 0
    assert words in line
    assert list(tmp_path.iterdir()) == []


def test_with_no_server_and_a_file_in_the_way_the_outputs_go_to_a_temporary_folder(tmp_path):
    (tmp_path / "outputs").touch()
    script = "print(*{tracking.get_outputs_path() for _ in range(2)})"
    result = run(script, {"POLYAXON_HOME": tmp_path / "home", "TMPDIR": tmp_path}, cwd=tmp_path)

    assert result.stdout.split() == [str(path) for path in tmp_path.glob("polyaxon-outputs-*")] != []


TORCH = """
    import torch
    class Data(torch.utils.data.Dataset):
        def __len__(self): return 20
        def __getitem__(self, n):
            tracking.log_metrics(step=n, loaded=torch.tensor(n))
            return n
    tracking.log_metrics(step=torch.tensor(20), x=torch.ones(1, requires_grad=True).bfloat16() / 2, no=torch.ones(2))
    list(torch.utils.data.DataLoader(Data(), num_workers=2, multiprocessing_context="fork"))
"""
TENSORFLOW = """
    import tensorflow as tf
    tracking.log_metrics(step=tf.Variable(20), x=tf.constant(0.5), no=tf.ones(2))
    for n in tf.range(20): tracking.log_metrics(step=n, loaded=tf.Variable(n))
"""


@pytest.mark.extended
@pytest.mark.frameworks
@pytest.mark.parametrize(("framework", "script"), [("pytorch", TORCH), ("tensorflow", TENSORFLOW)], ids=["torch", "tf"])
def test_real_tensors_are_logged_also_from_forked_loaders(framework, script, framework_path, job, spool, tmp_path):
    result = run(script, job | {"PATH": framework_path(framework)}, python="python", cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    assert result.stderr.count("polyaxon: ") == 1, result.stderr
    got = sorted((record["step"], *record["metrics"].items()) for record in spooled(spool))
    assert got == [*((n, ("loaded", n)) for n in range(20)), (20, ("x", 0.5))]
