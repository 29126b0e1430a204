"""The calls and the imports of scripts for Polyaxon 1.1 and 2.x."""

import json
import re

import pytest

from polyaxon.backends import command, library
from tests.support.media import pixels
from tests.tracking.scripts import run, spooled


@pytest.fixture
def kept(tmp_path):
    (tmp_path / "kept").mkdir()
    return tmp_path / "kept"


@pytest.fixture
def job(spool, kept, tmp_path):
    library.link(tmp_path / "library")
    return {"POLYAXON_SPOOL": spool, "PYTHONPATH": tmp_path / "library", "POLYAXON_RUN_OUTPUTS_PATH": kept}


@pytest.fixture
def log(job, tmp_path):
    def quietly(script):
        result = run(script, job, cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return quietly


def media(kept, kind, name):
    """The files of a series, in the order of their calls, each with its step."""
    files = sorted((kept / "logged-media" / kind / name).iterdir(), key=lambda path: path.name.split("+")[1::3])
    return [(int(path.name.partition("+")[0]), path.read_bytes()) for path in files]


def figure(kept, name):
    return json.loads(re.search(rb'id="figure">(.*?)</script>', media(kept, "html", name)[0][1])[1])


def references(kept):
    tables = [json.loads(content) for _, content in media(kept, "table", "references")]
    return {table["data"][0][0]: dict(zip(table["columns"], table["data"][0], strict=True)) for table in tables}


def test_a_run_has_the_functions_as_methods_and_takes_the_originals_options(log, spool):
    log("""
        from datetime import datetime, timezone
        run = tracking.init(owner="acme", project="p", tags=["t"], is_offline=True, track_env=False)
        assert run is tracking.TRACKING_RUN
        run.log_inputs(lr=0.1, self=1, async_req=False)
        run.log_outputs(reset=False, async_req=False, best="a")
        tracking.Run().log_metrics(step=2, timestamp=datetime.fromtimestamp(1e9, timezone.utc), loss=1)
        run.log_metrics(timestamp=5)
        run.log_progress(0.5)
        run.log_tags(tags=["u"], async_req=False)
        tracking.Run(no_op=True).log_metrics(lost=1)
        run.end()
    """)

    records = spooled(spool)
    assert records[3]["time"] == 1e9
    assert [{key: value for key, value in record.items() if key != "time"} for record in records] == [
        {"tags": ["t"]},
        {"params": {"lr": 0.1, "self": 1}},
        {"outputs": {"best": "a"}},
        {"step": 2, "metrics": {"loss": 1}},
        {"step": None, "metrics": {"timestamp": 5}},
        {"step": None, "metrics": {"progress": 0.5}},
        {"tags": ["u"]},
    ]


def test_what_is_meant_for_another_run_does_not_reach_this_one(job, spool):
    result = run("tracking.Run(run_uuid='ab' * 16).log_metrics(loss=1)", job)

    assert "cannot log to another run" in result.stderr
    assert spooled(spool) == []


def test_a_job_that_logs_its_failure_fails(job):
    result = run("try: 1 / 0\nexcept Exception: tracking.log_failed(message='diverged')", job)

    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr
    assert result.stderr.endswith("has failed: diverged\n")


def test_paths_in_the_outputs_have_their_folders_made(log, kept):
    printed = log("""
        print(tracking.get_outputs_path("a/b.pt"), tracking.get_outputs_path("c/d", is_dir=True))
        print(tracking.get_outputs_path("e/f", ensure_path=False), tracking.get_tensorboard_path())
    """)

    assert printed.split() == [f"{kept}/{path}" for path in ("a/b.pt", "c/d", "e/f", "tensorboard")]
    assert {str(path.relative_to(kept)) for path in kept.rglob("*")} == {"a", "c", "c/d", "tensorboard"}


def test_pictures_and_sounds_may_come_before_their_names(log, kept, tmp_path):
    (tmp_path / "plot.png").write_bytes(b"picture")
    log("""
        tracking.log_image([[7, 255]], name="a", step=4, rescale=1, timestamp=None)
        tracking.log_image(data=[[8, 255]], name="a")
        tracking.log_image(name="a", image=[[9, 255]])
        tracking.log_image("plot.png")
        tracking.log_image("plot.png", "named", 3)
        tracking.log_audio([0.0, 0.5], "beep", 8000, 6)
    """)

    assert [(step, pixels(png)[0][0]) for step, png in media(kept, "image", "a")] == [(4, 7), (5, 8), (6, 9)]
    assert media(kept, "image", "plot") + media(kept, "image", "named") == [(0, b"picture"), (3, b"picture")]
    [(step, sound)] = media(kept, "audio", "beep")
    assert (step, int.from_bytes(sound[24:28], "little")) == (6, 8000)


def test_a_histograms_third_argument_is_its_step_unless_it_cannot_be(log, kept):
    log("""
        values = [0.0, 0.5, 1.5, 2.0]
        tracking.log_histogram("h", values, 2)
        tracking.log_histogram("h", values, 2, step=3)
        tracking.Run().log_histogram("h", values, 4)
        tracking.log_histogram("h", values, "auto", 8)
        tracking.log_histogram("h", values, [0, 1, 1.5])
        tracking.log_np_histogram("h", values=[3], counts=[0, 1])
    """)

    found = [(step, json.loads(content)["counts"]) for step, content in media(kept, "histogram", "h")]
    assert [(step, len(counts)) for step, counts in found] == [(2, 64), (3, 2), (4, 4), (5, 8), (6, 2), (7, 1)]
    assert found[4][1] == [2, 1]


def test_curves_and_matrices_become_charts_in_which_text_stays_text(log, kept):
    log("""
        tracking.log_pr_curve("pr", precision=[1, 0.5], recall=[0, 1], average_precision=0.75)
        tracking.log_confusion_matrix("cm", ["</script>", "b"], [0, 1], [[5, 1], [2, 7]])
        tracking.log_plotly_chart("own", {"data": [{"y": [1, 2]}]})
    """)

    curve, matrix = figure(kept, "pr"), figure(kept, "cm")["data"][0]
    assert (curve["data"][0]["x"], curve["data"][0]["y"]) == ([0, 1], [1, 0.5])
    assert curve["layout"]["title"]["text"] == "Average precision 0.75"
    assert (matrix["x"], matrix["y"], matrix["z"]) == (["</script>", "b"], ["0", "1"], [[5, 1], [2, 7]])
    assert figure(kept, "own")["data"] == [{"y": [1, 2]}]


def test_curves_from_scores_agree_with_scikit_learn(log, kept):
    from sklearn.metrics import average_precision_score, roc_auc_score

    labels, scores = [0, 1, 1, 0, 1, 2, 2], [0.1, 0.4, 0.35, 0.4, 0.9, 0.5, 0.2]
    log(f"""
        import numpy
        tracking.log_sklearn_pr_curve("pr", {scores}, [label == 1 for label in {labels}])
        tracking.log_sklearn_roc_auc_curve("roc", numpy.array([{scores}] * 3).T, {labels}, is_multi_class=True)
    """)

    is_one = [label == 1 for label in labels]
    assert figure(kept, "pr")["layout"]["title"]["text"].endswith(f" {average_precision_score(is_one, scores):.4g}")
    assert figure(kept, "roc_1")["layout"]["title"]["text"] == f"AUC {roc_auc_score(is_one, scores):.4g}"


def test_a_chart_that_cannot_be_drawn_only_warns(job, kept):
    result = run("tracking.log_curve('c', [1], [1, 2]); tracking.log_confusion_matrix('m', [1], [1], None)", job)

    assert (result.returncode, result.stderr.count("is left out")) == (0, 2)
    assert list(kept.iterdir()) == []


def test_videos_and_boxes_become_pages(job, kept, tmp_path):
    for name in ("walk.mp4", "old.avi"):
        (tmp_path / name).write_bytes(b"film")
    script = """
        import numpy
        tracking.log_video("walk.mp4", step=2)
        tracking.log_video("old.avi")
        tracking.Run().log_video(numpy.zeros((2, 5, 3, 8, 8)), "batch", fps=10)
        tracking.log_image_with_boxes(numpy.zeros((3, 6, 9)), [[1, 2, 3, 4]], "found")
    """

    result = run(script, job, cwd=tmp_path)

    assert result.stderr.count("polyaxon:") == result.stderr.count("only copied to the outputs") == 1
    assert (kept / "old.avi").read_bytes() == b"film"
    assert b"data:video/mp4;base64,ZmlsbQ==" in media(kept, "html", "walk")[0][1]
    assert [page.count(b"data:image/png") for _, page in media(kept, "html", "batch")] == [5, 5]
    assert re.search(rb'viewBox="0 0 9 6".*M1.0 2.0H3.0V4.0H1.0Z', media(kept, "html", "found")[0][1])


def test_meta_and_a_commit_become_params_and_a_script_may_ask_whether_it_is_managed(log, spool):
    log("""
        from polyaxon import settings
        tracking.log_meta(managed=settings.CLIENT_CONFIG.is_managed)
        tracking.Run().log_code_ref({"commit": "abc"})
    """)

    assert spooled(spool) == [{"params": {"meta.managed": True}}, {"params": {"code_ref": "abc"}}]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("init(tag='a')", "ignores `tag`"),
        ("log_image('a', [[1]], captoin='b')", "ignores `captoin`"),
        ("log_audio('a', [0.0], sample_rate=8000, rate=8000)", "ignores `rate`"),
        ("log_artifact(sys.executable, nmae='b')", "ignores `nmae`"),
        ("log_model(os.__file__, 'net', alias='champion')", "ignores `alias`"),
        ("log_model(os.__file__, 'net', aliases='champion', step=1)", "aliases, tags and description are left out"),
    ],
)
def test_a_keyword_that_has_no_effect_is_named(job, call, words):
    assert words in run(f"tracking.{call}", job).stderr


def test_traceml_is_our_library_outside_a_job_too(tmp_path):
    script = "from traceml import tracking as same; import traceml.integrations.lightgbm; assert same is tracking"

    assert run(script, {"POLYAXON_HOME": tmp_path}, cwd=tmp_path).stderr == ""


def test_a_data_ref_hashes_all_of_its_content(log, kept, spool):
    log("""
        import numpy
        changed = numpy.zeros(5000)
        changed[2500] = 1
        for name, content in (("a", numpy.zeros(5000)), ("b", numpy.zeros(5000)), ("c", changed)):
            tracking.log_data_ref(name, content=[content])
        tracking.log_data_ref(name="d", path="s3://bucket/train", summary={"rows": 3})
    """)

    rows, params = references(kept), [record["params"] for record in spooled(spool)]
    assert rows["a"]["hash"] == rows["b"]["hash"] != rows["c"]["hash"]
    assert (rows["d"]["use"], rows["d"]["summary"]) == ("input", '{"rows": 3}')
    assert (params[0], params[3]) == ({"data_ref.a": rows["a"]["hash"]}, {"data_ref.d": "s3://bucket/train"})


def test_a_model_is_copied_into_the_outputs_and_registered_if_it_has_a_name_and_no_step(log, kept, spool, tmp_path):
    (tmp_path / "net.pt").write_text("weights")
    log("""
        tracking.log_model("net.pt")
        tracking.log_model("net.pt", name="early", step=3)
        tracking.Run().log_model("net.pt", "final", "pytorch", rel_path="models")
    """)

    assert [(kept / path).read_text() for path in ("net.pt", "step-3/net.pt", "models/net.pt")] == ["weights"] * 3
    assert references(kept)["final"]["path"] == "models/net.pt"
    [registered] = [record["model"] for record in spooled(spool)]
    assert (registered["name"], registered["tags"]) == ("final", {"framework": "pytorch"})


@pytest.mark.parametrize("installed", [(), ("polyaxon",), ("polyaxon", "traceml")], ids="+".join)
def test_every_import_reaches_our_library_even_beside_the_original(job, spool, tmp_path, installed):
    for package in installed:
        (tmp_path / "site" / package / "tracking").mkdir(parents=True)
        (tmp_path / "site" / package / "__init__.py").touch()
        (tmp_path / "site" / package / "other.py").touch()
        (tmp_path / "site" / package / "tracking/__init__.py").write_text("raise SystemExit('the original')")
    script = f"""
        import traceml.tracking
        from traceml.tracking.run import Run
        from traceml.integrations.lightgbm import callback
        from polyaxon.tracking.contrib.lightgbm import polyaxon_callback
        assert (traceml.tracking, Run, callback) == (tracking, tracking.Run, polyaxon_callback)
        for package in {installed}:
            __import__(package + ".other")
        Run().log_outputs(seen=1)
    """
    path = f"{command.SCRIPTS}/startup:{tmp_path}/site:{job['PYTHONPATH']}"

    result = run(script, job | {"PYTHONPATH": path}, flags=["-S"], before="import sitecustomize\n", cwd=tmp_path)

    assert result.stderr == ""
    assert {"outputs": {"seen": 1}} in spooled(spool)


def test_the_files_that_a_pod_gets_fit_into_a_config_map():
    files = library.files() | library.agent_files()

    assert "polyaxon/tracking/contrib/keras.py" in files
    assert sum(path.stat().st_size for path in files.values()) < 900_000
