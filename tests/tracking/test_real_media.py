"""From a call that logs media to the client and the command line, with the real libraries."""

import io
import json
import os
import shlex
import subprocess
import textwrap
import wave

import pytest

from tests.rig.waiting import wait_until
from tests.support.media import pixels
from tests.tracking import scripts

QUIET = [["MLFLOW_DISABLE_TELEMETRY", "true"], ["DO_NOT_TRACK", "true"]]


def python(script, *flags):
    return shlex.join(["python", *flags, "-c", textwrap.dedent(script)])


def contents(client, pk, name, **where):
    def read(file):
        with client.open_output(pk, file["path"]) as content:
            return content.read()

    return list(map(read, client.media_files(pk, name, **where)))


def test_replicas_log_with_nothing_installed_and_a_restart_goes_on_from_their_steps(platform):
    script = """
        import glob, os, time
        from polyaxon import tracking
        attempt, rank = int(os.environ["POLYAXON_ATTEMPT"]), int(os.environ["RANK"])
        tracking.log_image("val/a", [[10 * attempt + rank, 255]])
        tracking.log_text("note", f"attempt {attempt}", 5)
        while len(glob.glob(f"{tracking.get_outputs_path()}/logged-media/text/note/*")) < 2 * attempt:
            time.sleep(0.02)
        os._exit(attempt == 1 and rank == 1)
    """
    run = platform.run(python(script, "-S"), workers=1, environment={"max_restarts": 1})
    client, pk = platform.client, run["id"]

    assert run["status"] == "succeeded"
    files = [(file["step"], file["replica"]) for file in client.media_files(pk, "val/a")]
    assert files == [(0, "master-0"), (0, "worker-0"), (1, "master-0"), (1, "worker-0")]
    assert [pixels(png)[0][0] for png in contents(client, pk, "val/a")] == [10, 11, 20, 21]
    assert contents(client, pk, "note") == [b"attempt 2"] * 2


def test_a_script_outside_that_logs_only_media_is_seen_while_it_runs_and_the_command_fetches_it(local, tmp_path):
    script = """
        for step in (2, 10):
            tracking.log_text("../only media", f"at {step}", step)
        tracking.log_table("rows", {"n": [10, 9]}, 3)
        input()
    """
    client = local.client
    before = {run["id"] for run in client.experiments()}
    with scripts.start(script, {"POLYAXON_HOME": local.home.path}) as process:
        try:
            (pk,) = wait_until(lambda: {run["id"] for run in client.experiments()} - before, "the run")
            assert process.communicate("\n", timeout=120) == ("", "")
        finally:
            process.kill()

    assert [line.split()[-4:] for line in local.cli("media", pk).stdout.splitlines()[1:]] == [
        ["text", "2", "2", "10"],
        ["table", "1", "3", "3"],
    ]
    assert local.cli("media", pk, "../only media", "--download", tmp_path / "got").returncode == 0
    saved = {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("*.txt")}
    assert saved == {"got/_/only media/02.txt": "at 2", "got/_/only media/10.txt": "at 10"}
    (table,) = client.media_files(pk, "rows", step=7)
    assert client.table(pk, table["path"], sort=0)["rows"] == [[9], [10]]


LIBRARIES = """
    import matplotlib.pyplot as plt, mlflow, numpy as np, pandas as pd, torch
    from PIL import Image
    from polyaxon import tracking

    red = torch.tensor([1.0, 0, 0]).reshape(3, 1, 1).expand(3, 2, 4)
    tracking.log_image("tensor", torch.stack([red, red]).bfloat16().requires_grad_(), torch.tensor(1))
    tracking.log_image("pillow", [Image.new("CMYK", (2, 2)), Image.fromarray(np.array([[0, 4000]], "uint16"))], 1)
    figure, axes = plt.subplots()
    tracking.log_image("figure", [figure, axes, plt], 1)
    tracking.log_audio("sound", torch.zeros(2, 80), 1, sample_rate=8000)
    tracking.log_histogram("weights", torch.nn.Parameter(torch.arange(100.0)), 1, bins=2)
    tracking.log_table("rows", {"n": torch.tensor([2, 1])}, 1)

    for step in (1, 2):
        mlflow.log_image(np.zeros((2, 2, 3), "uint8"), key="val/x", step=step)
        mlflow.log_figure(figure, f"figures/epoch_{step}.png")
        mlflow.log_text(f"at {step}", f"samples/step-{step}.txt")
        mlflow.log_table(pd.DataFrame({"n": [10 / step], "picture": [Image.new("L", (1, 1))]}), "answers.json")
    mlflow.log_dict({"a": 1}, "settings.yaml")
"""


@pytest.mark.frameworks
@pytest.mark.extended
def test_tensors_pictures_figures_and_mlflows_own_calls_become_media(local, framework_path):
    variables = [["PATH", framework_path("mlflow")], *QUIET]
    run = local.run(python(LIBRARIES), build={"env_vars": variables})
    client, pk = local.client, run["id"]

    assert (run["status"], "polyaxon:" in local.logs(pk)) == ("succeeded", False), local.logs(pk)
    assert {it["name"]: (it["kind"], it["steps"], it["count"]) for it in client.media(pk)["results"]} == {
        "tensor": ("image", [1], 2),
        "pillow": ("image", [1], 2),
        "figure": ("image", [1], 3),
        "sound": ("audio", [1], 1),
        "weights": ("histogram", [1], 1),
        "rows": ("table", [1], 1),
        "val/x": ("image", [1, 2], 1),
        "figures/epoch_*.png": ("image", [1, 2], 1),
        "samples/step-*.txt": ("text", [1, 2], 1),
        "answers.json": ("table", [], 1),
        "settings.yaml": ("text", [], 1),
    }
    assert list(map(pixels, contents(client, pk, "tensor"))) == [[[(255, 0, 0)] * 4] * 2] * 2
    assert pixels(contents(client, pk, "pillow")[1]) == [[0, 255]]
    assert wave.Wave_read(io.BytesIO(*contents(client, pk, "sound"))).getparams()[:4] == (2, 2, 8000, 80)
    assert json.loads(*contents(client, pk, "weights"))["counts"] == [50, 50]
    rows = client.table(pk, "answers.json", sort=0)["rows"]
    assert [row[0] for row in rows] == [5, 10]
    assert client.preview(pk, rows[0][1]["image"])["content_type"] == "image/png"


@pytest.mark.frameworks
@pytest.mark.extended
def test_an_imported_run_has_its_media(local, framework_path, tmp_path):
    script = """
        import mlflow, numpy as np
        for step in (1, 2):
            mlflow.log_image(np.zeros((2, 2, 3), "uint8"), key="val/x", step=step, synchronous=True)
        mlflow.log_table({"n": [10, 9]}, "answers.json")
    """
    source = {"MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    env = os.environ | dict(QUIET) | source | {"PATH": framework_path("mlflow")}
    subprocess.run(python(script), shell=True, env=env, cwd=tmp_path, check=True, timeout=200)
    client = local.client
    client.create_project("imported-media")
    result = local.cli("import", "mlflow", tmp_path / "mlruns", "-p", "imported-media")
    assert result.returncode == 0, result.stderr

    (run,) = client.experiments("imported-media")
    found = {it["name"]: (it["kind"], it["steps"]) for it in client.media(run["id"])["results"]}
    assert found == {"val/x": ("image", [1, 2]), "answers.json": ("table", [])}
