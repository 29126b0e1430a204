"""A sweep's trials come from its stored template, and not from its file."""

import json

import pytest
import yaml
from pydantic import TypeAdapter

from polyaxon.formats.reader import instantiate, read
from polyaxon.spec.operation import Operation
from polyaxon.spec.problems import InvalidSpec, Source

OPERATION = TypeAdapter(Operation)
BASE = """\
version: 1
kind: group
framework: pytorch
params: {zeta: 1.10, alpha: "1.10", optim: {name: sgd, lr: 1}}
hptuning: {matrix: {workers: {values: [1, 2]}, optim.lr: {values: [0.1, 0.01]}}}
run:
  cmd: |
    python train.py --lr {{ optim.lr }} \\
      --version {{ alpha }}
"""
OVERRIDE = """\
environment:
  replicas: {n_workers: "{{ workers }}"}
  env: {B: "{{ 1 // workers }}", A: file}
"""
NNI = {
    "searchSpace": {name: {"_type": "choice", "_value": [1, 2]} for name in ("zeta", "alpha")},
    "trialCommand": "python trial.py",
    "trialConcurrency": 1,
    "tuner": {"name": "Random"},
    "trainingService": {"platform": "local"},
}
CALIBAN = {"caliban": 1, "command": ["train"], "experiment_config": "c", "gpu_spec": "1xT4"}
SWEEPS = {
    "polyaxonfile": ([BASE, OVERRIDE], {}, {"workers": 2, "optim.lr": 0.01}),
    "nni": ([json.dumps(NNI)], {}, {"alpha": 2, "zeta": 1}),
    "caliban": ([json.dumps(CALIBAN)], {"c": '{"zeta": [1, 2], "alpha": [3, 4]}'}, {"job number": 3}),
}


def sources(texts):
    return [Source(f"{number}.yaml", text) for number, text in enumerate(texts)]


def stored(texts, files):
    """As PostgreSQL gives it back, which does not keep the order of a map."""
    dumped = OPERATION.dump_python(read(sources(texts), files=files).operation, mode="json")
    return OPERATION.validate_python(json.loads(json.dumps(dumped, sort_keys=True)))


@pytest.mark.parametrize(("texts", "files", "point"), SWEEPS.values(), ids=SWEEPS)
def test_a_trial_is_what_the_file_gives_for_its_point_and_parses_nothing(monkeypatch, texts, files, point):
    sweep, expected = stored(texts, files), read(sources(texts), point, {"A": "given"}, files).spec
    monkeypatch.delattr(yaml, "parse")

    trial = instantiate(sweep.trial, point, {"A": "given"})

    assert trial == expected
    assert list(trial.params) == list(expected.params)
    assert trial.environment.env["A"] == "given"
    assert trial.params != sweep.workload.params


def test_a_point_that_does_not_fit_is_refused_at_the_line_of_the_file():
    with pytest.raises(InvalidSpec, match=r"1\.yaml:3: environment\.env\.B: the template cannot be rendered"):
        instantiate(stored([BASE, OVERRIDE], {}).trial, {"workers": 0, "optim.lr": 1}, {})


def test_a_file_that_an_upgrade_could_not_compile_says_so():
    with pytest.raises(InvalidSpec, match="cannot read its file"):
        instantiate(None, {}, {})
