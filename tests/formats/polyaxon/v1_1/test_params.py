import json

import pytest

from polyaxon.formats.reader import instantiate, read
from polyaxon.spec.placeholders import Placeholder
from tests.formats.polyaxon.v1_1.files import JOB, blockers, error, main, reading, sources, spec, warnings

INPUTS = """
inputs:
  - {name: lr, type: float, value: 1}
  - {name: tag, type: str, value: 1.10}
  - {name: fast, type: bool, isFlag: true, value: true}
  - {name: slow, type: bool, isFlag: true, value: false}
  - {name: shuffle, type: bool, value: true}
  - {name: sizes, type: int, isList: true, value: [1, 2]}
  - {name: seed, type: int, isOptional: true}
  - {name: out, type: str, value: x, argFormat: "-o{{ out }}"}
"""


def args(written, head=INPUTS, **typed_in):
    return main(f"{head}\ncontainer: {{image: i, args: {json.dumps(written)}}}", **typed_in)["args"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["{{ lr }} {{ tag }} {{ shuffle }} {{ sizes }}"], ["1 1.10 True [1, 2]"]),
        (["{{ fast }}", "{{ slow }}", "", "{{ seed }}", "--seed={{ seed }}"], ["--fast", "--seed=None"]),
        (["{{ params.lr.as_arg }}", "{{ params.seed.as_arg }}", "{{ params.lr.value * 2 }}"], ["--lr=1", "2"]),
        ("{{ params.as_args }}", ["--lr=1", "--tag=1.10", "--fast", "--shuffle=true", "--sizes=[1,2]", "-ox"]),
        ("train --lr {{ lr }}", ["train --lr 1"]),
        ("{{ sizes | map('map_format', '-n%s') | list }}", ["-n1", "-n2"]),
        ("[{% for n in sizes %}'n{{ n }}', {% endfor %}]", ["n1", "n2"]),
        (["{{ nothing or 'x' }}", "{{ globals.uuid }}"], ["x", Placeholder.UUID]),
    ],
)
def test_templates_render_as_in_the_original(written, expected):
    assert args(written) == expected


def test_an_undefined_name_is_empty_and_warned_of():
    text = "params: {rate: {value: 1, contextOnly: true}}\ncmd: train {{ rat }}."

    assert main(text)["args"] == ["set -e\ntrain ."]
    assert warnings(text) == ["f.yaml:2: run.container.args[0]: rat is not defined, so it is empty; did you mean rate?"]


def test_the_command_line_wins_and_takes_the_declared_type():
    text = f"{INPUTS}params: {{lr: 3, seed: {{value: 4}}}}\n{JOB}"

    found = reading(text, lr="1e-5", tag="007", sizes="3,4", fast="false")

    assert found.given_params == {"lr": 1e-5, "tag": "007", "sizes": [3, 4], "fast": False}
    assert found.spec.params["seed"] == 4
    assert read(sources(text), found.given_params).spec == found.spec


def test_params_may_use_each_other_and_the_globals():
    found = spec(f"{JOB}params: {{b: '{{{{ a }}}}/b', a: '{{{{ globals.artifacts_path }}}}/a'}}")

    assert found.params["b"] == "/plx-context/artifacts/a/b"


def test_to_env_exports_json_unless_it_is_text():
    found = spec(f"""
        {JOB}
        inputs: [{{name: a, type: str, value: x y, toEnv: A}}, {{name: b, type: dict, toEnv: B}}]
        params: {{b: {{k: [1, true]}}, c: {{value: 0.5, toEnv: C}}}}
    """)

    assert found.environment.env == {"A": "x y", "B": '{"k":[1,true]}', "C": "0.5"}


def test_a_variable_that_is_one_value_is_json_too():
    found = main(f"{INPUTS}{JOB}env: {{A: '{{{{ shuffle }}}}', B: '{{{{ sizes }}}}', C: 'is {{{{ shuffle }}}}'}}")

    assert [variable["value"] for variable in found["env"]] == ["true", "[1,2]", "is True"]


def test_a_template_may_give_a_whole_section():
    found = spec("params: {r: {limits: {cpu: 2}}}\ncontainer: {image: i, resources: '{{ r }}'}")

    assert found.roles[0].default.resources.cpu.limits == 2


def test_one_expression_may_be_a_files_content_or_a_key():
    found = spec("""
        cmd: train
        params: {a: b}
        init: [{file: {content: "{{ a }}"}}]
        environment: {labels: {"{{ a }}": c}}
    """)

    assert (found.roles[0].init[0].content, found.roles[0].default.labels) == ("b", {"b": "c"})


def test_to_init_prepares_a_param():
    text = f"{JOB}inputs: [{{name: code, type: git, toInit: true}}]\nparams: {{code: {{url: 'https://h/a/repo.git'}}}}"

    assert [(step.path, step.url) for step in spec(text).roles[0].init] == [
        ("/plx-context/artifacts/repo", "https://h/a/repo.git")
    ]


@pytest.mark.parametrize(
    ("declared", "good", "bad", "expected"),
    [
        ("type: int", "2", "2.5", "'2.5' is not of type int"),
        ("type: s3", "s3://b/k", "b/k", "'b/k' is not of type s3"),
        ("type: 'List[int]'", "[1]", '["a"]', "'a' is not a number"),
        ("type: str, options: [1.10, b]", "1.10", "1.1", "'1.1' is not among the options of x; write 1.10 or b"),
        ("type: float, validation: {options: [1, 0.5]}", "1.0", "2", "is not among the options"),
        ("type: float, validation: {gt: 0}", "0.1", "0", "'0' fails the gt of x; write a value above 0"),
        ("type: float, validation: {multipleOf: 0.1}", "0.3", "0.35", "fails the multipleOf"),
        ("type: str, validation: {regex: '(a+)+$'}", "aa", "a" * 80 + "b", "fails the regex of x"),
        ("type: str, validation: {maxLength: 2}", "ab", "abc", "fails the maxLength"),
        ("type: int, isList: true, validation: {minItems: 2}", "1,2", "1", "fails the minItems"),
        ("type: dict, validation: {containsKeys: [a]}", '{"a": 1}', '{"b": 1}', "fails the containsKeys"),
    ],
)
def test_a_value_is_checked_against_its_input(declared, good, bad, expected):
    text = f"{JOB}inputs: [{{name: x, {declared}}}]"

    assert "x" in spec(text, x=good).params
    assert expected in error(text, x=bad)


@pytest.mark.parametrize("pattern", ["(?=a)b", "((a{900}){900}){900}"])
def test_a_pattern_that_could_be_slow_is_not_run(pattern):
    (warning,) = warnings(f"{JOB}inputs: [{{name: x, value: c, validation: {{regex: '{pattern}'}}}}]")

    assert "values are not checked against this pattern" in warning


def test_only_so_many_patterns_are_compiled():
    inputs = [{"name": f"x{count}", "value": "a", "validation": {"regex": f"a|{count}"}} for count in range(21)]

    (warning,) = warnings(f"{JOB}inputs: {json.dumps(inputs)}")

    assert "inputs[20].validation.regex: values are not checked against this pattern" in warning


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("inputs:\n- {name: a}", "f.yaml:3: inputs[0]: the input a needs a value; pass -P a=VALUE"),
        ("inputs: [{name: a, value: 1, isOptional: false}]", "only what is optional can have a value"),
        ("inputs: [{name: a, type: flaot, value: 1}]", "'flaot' is not a type; did you mean float?"),
        ("inputs: [{name: a, type: int, isFlag: true}]", "only a bool can be a flag"),
        ("inputs: [{name: globals, value: 1}]", "templates have globals already"),
        ("inputs: [{name: a, value: 1}]\noutputs: [{name: a}]", "a is declared twice"),
        ("params: {a: '{{ b }}', b: '{{ a }}'}", "these params use each other in a loop: a -> b -> a"),
        ("params: {a: 1}\nstrictParams: true", "f.yaml:2: params.a.value: a is not declared"),
        ("params: {a: {value: 1, toenv: A}}", "unknown key; did you mean toEnv?"),
        ("params: {a: {ref: ops.b, value: outputs.c}}", "'ops.b' names nothing outside a dag"),
        ("params: {a: '{{ 1 | nope }}'}", "not a valid template: nope is not among the filters"),
        ("params: {a: \"{{ ''.__class__ }}\"}", "one of Python's internals"),
        (
            "params: {a: '{% for a in range(999) %}{% for b in range(999) %}{{ b }}{% endfor %}{% endfor %}'}",
            "too much",
        ),
    ],
)
def test_a_faulty_param_is_refused(text, expected):
    assert expected in error(JOB + text)


def test_an_undeclared_param_passes_with_a_warning_if_nothing_uses_it():
    text = "inputs: [{name: epochs, value: 1}]\ncmd: train {{ used }}"

    assert warnings(text, used="1", epoch="2") == [
        "-P: params.epoch: epoch is not declared, and no template uses it; did you mean epochs?"
    ]


@pytest.mark.parametrize("expression", ["connections['a'].url", "globals.store_path"])
def test_what_a_template_cannot_know_keeps_a_file_from_running(expression):
    (blocker,) = blockers(f'cmd: "x {{{{ {expression} }}}}"')

    assert "write the value itself" in blocker


WAITING = "params: {best: {ref: runs.7, value: outputs.lr}, twice: '{{ best * 2 }}'}\n"


def test_an_earlier_runs_output_is_filled_in_later():
    waiting = spec(WAITING + "container: {image: i, args: ['{{ twice }}']}")

    bound = instantiate(waiting.template.with_data(["best"]), {"best": 0.25}, {})

    assert waiting.environment.output_params == {"best": ("experiments.7", "lr")}
    assert waiting.environment.outputs_refs == ["experiments.7"]
    assert (bound.roles[0].template.arguments, bound.params) == (["0.5"], {"best": 0.25, "twice": 0.5})


@pytest.mark.parametrize(
    "use",
    [
        "container: {image: 'i:{{ twice }}'}",
        "cmd: x\ntermination: {timeout: '{{ best }}'}",
        "cmd: x\ninit: [{container: {image: i, args: ['{{ best }}']}}]",
        "cmd: x\nbuild: {hubRef: kaniko, params: {context: '{{ best }}'}}",
    ],
)
def test_an_earlier_runs_output_is_refused_where_it_would_come_too_late(use):
    assert "an earlier run's output can go only into" in error(WAITING + use)


def test_a_connection_that_nothing_uses_is_warned_of():
    declared = "inputs: [{name: data, type: path, value: a, connection: bucket}]\n"

    (only,) = warnings(declared + "cmd: ls {{ data }}")

    assert only.startswith("f.yaml:1: inputs[0].value: the connection of data is not attached")
    assert warnings(declared + "cmd: ls {{ params.data.connection }}") == []
