import datetime

import pytest

from polyaxon.formats.reader import read
from tests.formats.samples import RUN, error, errors, reading, refusal, source, spec, warnings


def same(left, right):
    """Tells 1 from 1.0 and from True."""
    return repr(left) == repr(right)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *[("1e-5", 1e-5), ("0.50", 0.5), ("1_000", 1000), ("off", False), ("", None), ("[1, a]", [1, "a"])],
        *[('"007"', "007"), ("'1.10'", "1.10"), ("!!str 1", "1"), ("007", "007"), ("1:10:2", "1:10:2")],
        *[("2024-01-31", "2024-01-31"), (".nan", "NaN"), ("-.inf", "-Infinity"), ("1e999", "1e999")],
    ],
)
def test_a_param_in_a_file_has_the_type_that_it_looks_like(written, expected):
    assert same(spec(f"params:\n  a: {written}").params["a"], expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("3", 3), ("0.00001", 1e-5), ("1e-5", 1e-5), ("true", True), ("null", None), ("[1, a]", [1, "a"])],
        *[("007", "007"), ("1.10", "1.10"), ("1234e56", "1234e56"), ("", ""), ("a: b # c", "a: b # c"), ("[a", "[a")],
    ],
)
def test_command_line_text_is_typed_only_where_nothing_is_lost(text, expected):
    assert same(spec("params: {a: null}", a=text).params["a"], expected)


def test_command_line_text_that_replaces_text_stays_text():
    assert spec("params: {country: se, shape: 'x'}", country="no", shape="[1]").params == {
        "country": "no",
        "shape": "[1]",
    }


@pytest.mark.parametrize(("text", "expected"), [("0.010", 0.01), ("1.10", 1.1), ("007", 7), ("auto", "auto")])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("experiment", "params: {a: 0.1}"),
        ("experiment", "params: {a: '{{ b / 2 }}', b: 1}"),
        ("experiment", "inputs: [{name: a, is_optional: true, default: 1}]"),
        ("group", "params: {a: text}\nhptuning: {matrix: {a: {values: [1, 2]}}}"),
        ("group", "hptuning: {matrix: {a: {pvalues: [[1, 0.5], [2, 0.5]]}}}"),
        ("group", "hptuning: {matrix: {a: {linspace: '0:1:3'}}}"),
    ],
)
def test_digits_that_replace_a_number_are_a_number(kind, body, text, expected):
    result = reading(body, kind, a=text)
    assert same(result.spec.params["a"], expected)
    assert result.warnings == []


@pytest.mark.parametrize("body", ["run: {cmd: 'x {{ a }}'}", "params: {a: text}"])
@pytest.mark.parametrize(("text", "expected"), [("007", "007"), ("1.10", "1.10"), ("25e-5", 25e-5), ("1e-5", 1e-5)])
def test_digits_that_replace_no_number_stay_text_but_for_an_exponent(body, text, expected):
    assert same(spec(body, a=text).params["a"], expected)


def test_a_mistake_in_a_replaced_value_does_not_count():
    assert spec("params: {a: '{{ nothing }}'}", a="1").params == {"a": 1}


def test_an_empty_param_gives_a_warning_where_it_is_used():
    body = "params: {lr: , unused: , meant: null}\nrun: {cmd: 'train {{ lr }} {{ meant }}'}"
    assert warnings(body) == [
        "f.yaml:4: run.cmd: the param lr is empty, which gives None; give it a value, or write null"
    ]
    assert warnings(body, lr="1") == []


def test_an_earlier_runs_output_is_left_for_the_server_to_fill_in():
    found = reading(RUN + "declarations: {best: '{{ jobs.1.outputs.models/best.pt }}'}")
    assert (found.spec.environment.output_params, found.blockers) == ({"best": ("jobs.1", "models/best.pt")}, [])


def test_reading_again_with_the_given_params_gives_the_same_spec():
    body = "inputs: [{name: a, type: int}, {name: b}, {name: c, type: str}, {name: d}]\n" + RUN
    first = reading(body, a="007", b="1.10", c="1e-5", d="{{ a + 1 }}")
    assert first.given_params == {"a": 7, "b": "1.10", "c": "1e-5", "d": "{{ a + 1 }}"}
    assert read([source(body)], first.given_params).spec == first.spec
    assert first.spec.params["d"] == 8


def test_typed_params_keep_their_types_and_become_storable():
    params = {"text": "1", "number": 1.0, "nested": {"a": [float("inf"), None, True]}}
    assert same(
        read([source("params: {text: , number: , nested: }")], params).spec.params,
        params | {"nested": {"a": ["Infinity", None, True]}},
    )


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"a": "\0"}, "params.a: the character U+0000"),
        ({"a": {"\udc80": 1}}, "params.a: the character U+DC80"),
        ({"\0": 1}, "params.\ufffd: the character U+0000"),
        ({"a": 10**5000}, "params.a: the number is too large"),
        ({"a": datetime.date(2024, 1, 31)}, "params.a: a date is not JSON data"),
    ],
    ids=range(5),
)
def test_params_that_cannot_be_stored_are_refused(params, expected):
    assert refusal(read, [source("")], params)[0].startswith(expected)


def test_params_use_each_other_in_any_order_and_follow_an_override():
    body = "declarations: {name: 'run-{{ steps }}', steps: '{{ epochs * 100 }}', epochs: 2}"
    assert spec(body, epochs="3").params == {"name": "run-300", "steps": 300, "epochs": 3}


def test_an_earlier_runs_output_stays_as_written_and_is_listed():
    result = spec("""
        inputs: [{name: best, type: float}]
        params: {best: "{{ experiments.12.outputs.loss }}"}
        run: {cmd: "train {{ best }}"}
    """)
    assert result.command == "train {{ experiments.12.outputs.loss }}"
    assert result.environment.outputs_refs == ["experiments.12"]


def test_defaults_and_flags_are_params_and_outputs_need_no_value():
    result = spec("""
        inputs:
          - {name: lr, type: float, is_optional: true, default: 0.1}
          - {name: seed, is_optional: true}
          - {name: fast, type: bool, is_flag: true}
          - {name: slow, type: bool, is_flag: true, is_optional: true, default: false}
        outputs: [{name: loss, type: metric}]
        params: {fast: yes}
        run: {cmd: "train {{ lr }} {{ seed }} {{ fast }} {{ slow }}"}
    """)
    assert result.params == {"lr": 0.1, "seed": None, "fast": True, "slow": False}
    assert result.command == "train 0.1 None --fast"


@pytest.mark.parametrize(
    ("declared", "written", "expected"),
    [
        ("type: int", "'12'", 12),
        ("type: int", "1e3", 1000),
        ("type: Float", "'1e-3'", 0.001),
        ("type: float", ".inf", "Infinity"),
        ("type: str", "1.10", "1.10"),
        ("type: bool", "'false'", False),
        ("type: list", "[1, a]", [1, "a"]),
        ("type: dict", """'{"a": 1}'""", {"a": 1}),
        ("type: dict_of_dicts", "{a: {b: 1}}", {"a": {"b": 1}}),
        ("type: s3_path", "s3://a/b", "s3://a/b"),
        ("type: int, is_list: true", "1,2", [1, 2]),
        ("type: str, is_list: true", "[1.10, 007]", ["1.10", "007"]),
        ("type: int, options: [1, 2]", "2", 2),
    ],
)
def test_a_value_takes_its_inputs_type(declared, written, expected):
    assert same(spec(f"inputs: [{{name: a, {declared}}}]\nparams:\n  a: {written}").params["a"], expected)


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        ("type: int", "1.5", "-P: params.a: '1.5' is not of type int"),
        ("type: float", "true", "'true' is not a number"),
        ("type: bool", "maybe", "'maybe' is not of type bool"),
        ("type: dict", "[1]", "a list is not a map"),
        ("type: dict_of_dicts", "{a: 1}", "'1' is not a map"),
        ("type: gcs_path", "s3://a", "write something like gs://bucket/path"),
        ("options: [x, y]", "z", "'z' is not among the options; write x or y"),
        ("type: integer", "1", "f.yaml:3: inputs[0].type: 'integer' is not allowed here"),
        ("default: 1", "1", "add `is_optional: true`"),
        ("type: int, is_flag: true", "1", "only a single bool can be a flag"),
    ],
)
def test_a_value_or_declaration_that_does_not_fit_is_refused(declared, text, expected):
    assert expected in error(f"inputs: [{{name: a, {declared}}}]\nrun: {{cmd: 'x {{{{ a }}}}'}}", a=text)


def test_a_misspelled_param_is_undeclared_and_leaves_its_input_without_a_value():
    assert errors("inputs: [{name: epochs}]\nparams: {epoch: 1}\nrun: {cmd: 'x {{ epochs }}'}") == [
        "f.yaml:3: inputs[0]: the input epochs has no value; add it to params, or pass -P epochs=VALUE",
        "f.yaml:4: params.epoch: epoch is not among the inputs or outputs; did you mean epochs?",
    ]


def test_params_and_declarations_exclude_each_other():
    assert "declarations is the old name of params" in error("params: {a: 1}\ndeclarations: {b: 1}")


def test_an_unquoted_version_that_would_lose_its_zero_gives_a_warning():
    assert warnings("params: {python: 3.10, dropout: 0.50}") == [
        "f.yaml:3: params.python: 3.10 is read as the number 3.1; put it in quotes if it is text"
    ]
