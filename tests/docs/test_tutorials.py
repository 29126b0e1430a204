"""Follows the tutorials as a reader does: in order, in one shell, with a new home.

A page's blocks are its steps. `sh` is typed, and must succeed. `text` is what the block before it prints, on both
streams. Any other block is a file, which the sentence before it names: "... as `train.py`:".

What is printed must be what is shown, except that runs of spaces count as one, a line `...` stands for any lines, and
what is in VARYING may differ.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.rig.services import RIG_HOME
from tests.support.paths import ROOT
from tests.support.platform import Platform

BLOCK = re.compile(
    r"(?:as\s`(?P<file>[\w.]+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```", re.DOTALL | re.MULTILINE
)
END_OF_STEP = "-- end of step --"
VARYING = {
    "due": r"^[\d-]{10} \d\d:\d\d(:\d\d)? CES?T",  # a whole minute is shown without its seconds
    "time": r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|\d{8}-\d{6}",
    "duration": r"\b\d:\d\d:\d\d",
    "port": r"(?<=127\.0\.0\.1:)\d+",
    "ticket": r"(?<=ticket=)[\w-]+",
    "outputs": r"/\S+/storage/outputs/\w{32}",
    "node": rf"(?<=\d )(laptop|{re.escape(socket.gethostname())})(?= [\d.]+ /)",
    "peak": r"(?<= / )(-|[\d.,]+( [MG]iB)?)(?= |$)",
    "next firing": r"[\d-]{10} 0[23]:00 CES?T \(in [^)]+\)",  # 02:00 does not exist on one night of the year
    "today": r"(?<=day=)(?!2026-01-31)[\d-]{10}",  # any but the example's default
    "accuracy": r"(?<=accuracy )(0\.9\d*|9\d\.\d%)",  # its last digits depend on the processor
    "staged model": r"(?<=\.polyaxon-models/)\w{32}",
}


@pytest.mark.slow
def test_a_script_and_then_a_sweep_run_on_a_laptop(tmp_path):
    follow(["laptop.md", "sweep.md"], tmp_path)


@pytest.mark.cluster
def test_the_same_files_then_run_on_a_cluster(tmp_path, cluster):
    try:
        follow(["laptop.md", "sweep.md", "cluster.md"], tmp_path, KUBECONFIG=str(cluster.kubeconfig))
    finally:
        cluster.kubectl("delete", "namespace", "polyaxon-tutorial", "--ignore-not-found")


@pytest.mark.frameworks
@pytest.mark.extended
@pytest.mark.timeout(700)
def test_a_pipeline_is_run_resumed_and_scheduled(tmp_path, framework_path):
    shutil.copytree(ROOT / "examples/pipeline", tmp_path / "examples/pipeline")
    path = os.pathsep.join([framework_path("pytorch"), str(Path(sys.executable).parent)])

    follow(["pipeline.md"], tmp_path, timeout=600, PATH=path, OMP_NUM_THREADS="1")


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("a  1:02:03\nc\n", True),
        ("a 0:00:01\nb\nb\nc\n", True),
        ("a 0:00:01\nc\nd\n", False),
        ("a 0:00:01\ncd\n", False),
        ("a\nc\n", False),
    ],
)
def test_only_what_varies_and_what_is_left_out_may_differ(printed, expected):
    assert matches("a 0:00:01\n...\nc\n", printed) is expected


def follow(pages, folder, timeout=240, **variables):
    steps = [step for page in pages for step in steps_of(ROOT / "docs/tutorials" / page)]
    script = "".join(f"{typed}printf '\\n{END_OF_STEP}\\n'\n" for typed, _ in steps)
    with closing(Platform(folder)) as platform:
        path = os.pathsep.join([str(Path(sys.executable).parent), str(RIG_HOME / "tools/bin"), os.defpath])
        env = {"PATH": path, "HOME": str(folder), "USER": "ada", "POLYAXON_HOME": str(platform.home.path), **variables}
        shell = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{script}"],
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    for (typed, shown), printed in zip(steps, shell.stdout.split(END_OF_STEP), strict=False):
        assert matches(shown, printed), f"{typed}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
    assert shell.returncode == 0, shell.stdout


def steps_of(page):
    """Returns what to type for each step, and what the page says that it prints."""
    steps = []
    for block in BLOCK.finditer(page.read_text()):
        if block["language"] == "sh":
            steps.append((block["text"], ""))
        elif block["language"] == "text":
            steps[-1] = (steps[-1][0], block["text"])
        else:
            assert block["file"], f"{page.name} does not say where to save:\n{block['text']}"
            steps.append((f"cat > {block['file']} <<'END_OF_FILE'\n{block['text']}END_OF_FILE\n", ""))
    return steps


def matches(shown, printed):
    pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line) + "\n" for line in steady_lines(shown))
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in steady_lines(printed))))


def steady_lines(text):
    for line in text.strip().splitlines():
        steady = " ".join(line.split())
        for name, pattern in VARYING.items():
            steady = re.sub(pattern, f"<{name}>", steady)
        yield steady
