"""Dotted names in `-P` and in a matrix, and `-P` names that the file does not know."""

import pytest

from polyaxon.formats.core.reading import AcceptedParams
from polyaxon.formats.reader import read
from tests.formats.samples import RUN, error, reading, source, spec, warnings

OPTIM = "params: {optim: {lr: 0.01, name: sgd, decay: {at: 5}}, half: '{{ optim.lr / 2 }}'}\n"
TRAIN = "run: {cmd: 'train {{ optim.lr }}'}\n"


def test_a_dotted_name_sets_the_nested_value_with_its_type_and_keeps_the_rest():
    found = reading(OPTIM + TRAIN, **{"optim.lr": "0.50", "optim.name": "no", "optim.decay.at": "007"})

    assert found.spec.params == {"optim": {"lr": 0.5, "name": "no", "decay": {"at": 7}}, "half": 0.25}
    assert (found.spec.command, found.warnings) == ("train 0.5", [])
    assert read([source(OPTIM + TRAIN)], found.given_params).spec == found.spec


def test_a_dotted_axis_sweeps_the_nested_value_and_can_be_pinned():
    body = OPTIM + TRAIN + "hptuning: {matrix: {optim.lr: {values: [0.1, 0.001]}}}"

    swept, pinned = reading(body, "group"), reading(body, "group", **{"optim.lr": "3"})

    assert (swept.commands, swept.warnings) == (["train 0.1", "train 0.001"], [])
    assert swept.operation.params["optim"] == {"name": "sgd", "decay": {"at": 5}}
    assert (pinned.commands, pinned.trials) == (["train 3"], 1)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (TRAIN, {"optim": {"lr": 3}}),
        ("params: {optim: }\n" + TRAIN, {"optim": {"lr": 3}}),
        ("params: {optim: {}}", {"optim": {"lr": 3}}),
        ("inputs: [{name: optim, type: dict}]", {"optim": {"lr": 3}}),
        ("inputs: [{name: optim, is_optional: true, default: {lr: 1, wd: 0}}]", {"optim": {"lr": 3, "wd": 0}}),
        ("params: {optim: {wd: 0}}\nrun: {cmd: \"x {{ optim.get('lr') }}\"}", {"optim": {"wd": 0, "lr": 3}}),
        ("params: {a: {lr: 1}, optim: '{{ a }}'}", {"a": {"lr": 1}, "optim": {"lr": 3}}),
        ("params: {optim.lr: 1, optim: {lr: 2}}", {"optim.lr": 3, "optim": {"lr": 2}}),
    ],
)
def test_the_map_may_come_from_anywhere_but_a_param_with_the_whole_name_wins(body, expected):
    found = reading(body, **{"optim.lr": "3"})

    assert (found.spec.params, found.warnings) == (expected, [])


def test_a_dotted_name_is_set_within_each_map_of_an_axis():
    body = "hptuning: {matrix: {optim: {values: [{lr: 1, n: a}, {lr: 2, n: b}]}}}\n"
    body += "run: {cmd: '{{ optim.n }}{{ optim.lr }}'}"

    assert reading(body, "group", **{"optim.lr": "07"}).commands == ["a7", "b7"]


@pytest.mark.parametrize("params", [{}, {"model": "resnet"}])
def test_a_dotted_axis_with_no_map_to_go_into_is_a_plain_name(params):
    body = f"params: {params}\nhptuning: {{matrix: {{model.depth: {{values: [18]}}}}}}"

    assert spec(body, "group").params == params | {"model.depth": 18}


def test_a_misspelt_key_in_an_axis_gives_a_warning():
    assert warnings(OPTIM + TRAIN + "hptuning: {matrix: {optim.lrr: {values: [1]}}}", "group") == [
        "f.yaml:5: hptuning.matrix.optim.lrr: this adds a key that optim does not have; did you mean optim.lr?"
    ]


def test_an_earlier_runs_output_can_be_given_to_a_nested_value():
    found = spec(OPTIM, **{"optim.name": "{{ jobs.1.outputs.best }}"})

    assert found.environment.output_params == {"optim.name": ("jobs.1", "best")}


@pytest.mark.parametrize(
    ("body", "name", "expected"),
    [
        ("params: {epochs: 1}", "epoch", "the file neither has nor uses a param epoch; did you mean epochs?"),
        (RUN, "seed", "neither has nor uses a param seed; if the script reads this one, add it to params"),
        ("params: {lr: 1, wd: 0}", "lt", "neither has nor uses a param lt; it has lr, wd; if the script"),
        ("run: {cmd: 'x {{ steps | default(1) }}'}", "step", "did you mean steps?"),
        ("description: '{{ seed }}'", "seed", "neither has nor uses"),
        (OPTIM + TRAIN, "optim.lrr", "neither has nor uses a param optim.lrr; did you mean optim.lr?"),
        (OPTIM + TRAIN, "optin.lr", "did you mean optim.lr?"),
        (OPTIM + TRAIN, "lr", "neither has nor uses a param lr; did you mean optim.lr?"),
        (OPTIM, "half.x", "neither has nor uses a param half.x"),
        (OPTIM, "optim.lr.x", "optim.lr is '0.01', not a map; give optim.lr its whole value"),
        (OPTIM, "optim..lr", "this names no value in optim"),
        ("params: {layers: [1, 2]}", "layers.0", "layers is a list, not a map; give layers its whole value"),
        ("inputs: [{name: a, type: dict_of_dicts}]", "a.b", "'1' is not a map"),
        ("inputs: [{name: a, is_optional: true}]", "b.c", "b.c is not among the inputs or outputs"),
    ],
)
def test_a_name_that_would_set_nothing_is_refused(body, name, expected):
    found = error(body, **{name: "1"})

    assert found.startswith(f"-P: params.{name}: ")
    assert expected in found


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("group", "hptuning: {concurrency: '{{ n }}', matrix: {x: {values: [1]}}}"),
        ("experiment", "run: {cmd: [a, {if: {cond: 'false', do: 'b {{ n }}'}}]}"),
        ("experiment", "run: {cmd: [a, {if: {cond: 'n > 1', do: b}}]}"),
        ("experiment", "environment: {env: {'N{{ n }}': x}}"),
    ],
)
def test_a_name_is_used_wherever_a_template_has_it(kind, body):
    assert spec(body, kind, n="2").params["n"] == 2


def test_a_stored_run_is_read_again_with_the_names_that_it_was_accepted_with():
    assert read([source(RUN)], AcceptedParams(seed=1)).spec.params == {"seed": 1}
