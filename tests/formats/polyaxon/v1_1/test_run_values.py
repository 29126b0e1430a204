"""A value that came from a run stays data."""

import json
import subprocess

import pytest

from polyaxon.formats.core.reading import Given
from polyaxon.formats.polyaxon.v1.merging import merge_sources
from polyaxon.formats.polyaxon.v1_1.reader import read
from polyaxon.spec.pod_template import expand
from polyaxon.spec.workload import Scope
from tests.formats.polyaxon.v1_1.files import sources
from tests.formats.samples import refusal

AWKWARD = "a b'\"; echo second $(HOME) `id` {{ 1 }}"


def with_value(text, value=AWKWARD):
    return read(merge_sources(sources(text)), Given({"x": value}, {}, {}, Scope().with_data(["x"]))).spec


def container(**keys):
    return f"container: {json.dumps({'image': 'i', **keys})}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cmd: printf %s {{ x }}", AWKWARD),
        ('cmd: printf %s "<{{ x }}>"', f"<{AWKWARD}>"),
        ("params: {y: 'y={{ x }}'}\ncmd: printf %s {{ y }}", f"y={AWKWARD}"),
        ("cmd: printf %s {{ params.as_args | join(' ') }}", f"--x={AWKWARD}"),
        ("params: {y: a b}\ncmd: printf %s, {{ params.y.value }} {{ x }}", f"a,b,{AWKWARD},"),
        (container(command=["printf", "%s"], args=["{{ x }}"]), AWKWARD),
        (container(command=["printf", "%s"], args="{{ params.as_args }}"), f"--x={AWKWARD}"),
        (container(command=["sh", "-c", 'printf %s "$1"'], args=["name", "{{ x }}"]), AWKWARD),
        (container(command=["sh", "-c", 'printf %s "$A"'], env=[{"name": "A", "value": "{{ x }}"}]), AWKWARD),
    ],
)
def test_it_reaches_the_program_as_it_is(text, expected):
    spec = with_value(text)
    template, env = spec.roles[0].template, {"HOME": "/home", "PATH": "/usr/bin:/bin", **spec.environment.env}
    env |= {variable["name"]: expand(variable["value"], env) for variable in template.main.get("env", [])}

    done = subprocess.run([expand(word, env) for word in template.arguments], env=env, capture_output=True, text=True)

    assert done.stdout == expected


def test_a_script_that_init_writes_gets_it_through_a_variable():
    spec = with_value("cmd: sh run.sh\ninit: [{file: {filename: run.sh, content: 'echo {{ x }}'}}]")

    assert spec.roles[0].init[0].content == 'echo "${POLYAXON_VALUE_1}"'
    assert spec.environment.env == {"POLYAXON_VALUE_1": AWKWARD}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("cmd: eval {{ x }}", AWKWARD),
        (container(command=["python", "-c", "print({{ x }})"]), AWKWARD),
        (container(command="{{ x }}"), ["sh", "-c", "a; b"]),
        (container(command=["sh", "-c"], args="{{ params.as_args }}"), AWKWARD),
        (container(command=["sh", "-c", "echo $(A)"], env=[{"name": "A", "value": "{{ x }}"}]), AWKWARD),
        ("params: {x: {toEnv: A}}\ncmd: echo $(A)", AWKWARD),
        ("run: {kind: job, container: '{{ x }}'}", {"image": "i", "command": ["a"]}),
        ("hubRef: kaniko\ninit: [{dockerfile: {image: i, run: ['echo {{ x }}']}}]", AWKWARD),
    ],
)
def test_it_is_refused_where_it_would_be_code(text, value):
    (only,) = refusal(with_value, text, value)

    assert "came from a run" in only


def test_a_preview_leaves_out_what_is_not_known_yet():
    text = container(image="{{ x }}", args=["--a={{ x }}"], resources={"limits": {"cpu": "{{ x }}"}})

    preview = read(merge_sources(sources(text)), Given({}, {}, {}, Scope(literal=["x"], unknown=["x"])))

    assert (preview.commands, preview.is_provisional, preview.blockers) == (["'--a={{ x }}'"], True, [])


def test_it_may_be_the_value_of_one_of_gits_options_but_no_option():
    def flags(flag, value):
        text = f"cmd: go\ninit: [{{git: {{url: a/b, flags: ['{flag}']}}}}]"
        return with_value(text, value).roles[0].init[0].flags

    assert flags("--depth={{ x }}", 1) == ["--depth=1"]
    assert "may not name an option" in refusal(flags, "{{ x }}", "--upload-pack=./other")[0]
    assert "may not name an option" in refusal(flags, "--{{ x }}", "upload-pack=./other")[0]
