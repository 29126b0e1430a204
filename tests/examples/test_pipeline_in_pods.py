"""What passes between steps when pods share no volume. It is one test, since each pod costs the gate seconds."""

import pytest

pytestmark = pytest.mark.cluster

AWKWARD = """it's "$(echo run)" `echo run` $HOME; *"""
FILES = {
    "pipeline.yaml": """
version: 1
kind: pipeline
schedule: {every: 1s, count: 2, overlap: wait}
build: {image: "python:3.11-slim"}
steps:
  split:
    cache: true
    run: {cmd: python split.py}
  each:
    cache: true
    for_each: "{{ steps.split.outputs.parts }}"
    file: upper/step.yaml
    params: {part: "{{ item }}"}
  gather:
    params: {text: "{{ steps.split.outputs.text }}"}
    run:
      cmd: |
        cat {{ steps.each.outputs.upper.txt }}
        printf '[%s]\\n' {{ text }} "in {{ text }}" {{ schedule.number }}
""",
    "split.py": f"""
import os
from polyaxon import tracking

os.mkdir("parts")
for word in ("one", "two"):
    print(word, file=open("parts/" + word, "w"))
tracking.log_outputs(text={AWKWARD!r})
""",
    "upper/step.yaml": """
version: 1
kind: job
run: {cmd: "sh upper.sh {{ part }}"}
""",
    "upper/upper.sh": 'tr a-z A-Z <"$1" >upper.txt',
}


def test_files_and_values_pass_between_steps_and_a_second_firing_takes_them_from_the_cache(unshared, tmp_path):
    (tmp_path / "upper").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    schedule = unshared.end_of(unshared.json("run", "-f", tmp_path / "pipeline.yaml")["id"])

    assert schedule["status"] == "succeeded", schedule["message"]
    firings = sorted(firing["run"]["id"] for firing in unshared.client.firings(schedule["id"]) if firing["run"])
    first, second = (runs_of(unshared, pipeline) for pipeline in firings)
    assert list(first) == list(second) == ["split", "each[0]", "each[1]", "gather"]
    assert [run["reused"] for run in first.values()] == [None] * 4
    cached = [first[name]["experiment"] for name in ("split", "each[0]", "each[1]")]
    assert [run["reused"] for run in second.values()] == [*cached, None]
    for number, runs in enumerate([first, second], start=1):
        printed = unshared.logs(runs["gather"]["experiment"], "master-0").splitlines()
        assert printed == ["ONE", "TWO", f"[{AWKWARD}]", f"[in {AWKWARD}]", f"[{number}]"]


def runs_of(platform, pipeline):
    return {run["name"]: run for step in platform.client.steps(pipeline) for run in step["items"] or [step]}
