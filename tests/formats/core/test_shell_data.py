"""What a run gives must reach a command as it is, in real shells."""

import json
import os
import subprocess

import pytest

from polyaxon.formats import reader
from polyaxon.spec.problems import Source
from polyaxon.spec.workload import Scope
from tests.formats.samples import refusal

NASTY = ["a b", "", "'; touch pwned; '", '"; touch pwned; "', "$(touch pwned) `touch pwned` $HOME", "*", "x\nEOF\n\\ é"]
SHOW = "printf '[%s]' "


def workload(command, value, **params):
    params = {"v": "{{ steps.a.outputs.v }}", **params}
    steps = {"a": {"run": {"cmd": "x"}}, "b": {"params": params, "run": {"cmd": command}}}
    file = Source("f.json", json.dumps({"version": 1, "kind": "pipeline", "steps": steps}))
    step = reader.read([file]).operation.steps[1]
    return reader.instantiate_step(step, Scope(values=dict.fromkeys(step.references, value))).operation


def printed(shell, spec, folder):
    env = os.environ | spec.environment.env
    result = subprocess.run(
        [shell, "-c", spec.command], env=env, cwd=folder, capture_output=True, text=True, check=True
    )
    assert list(folder.iterdir()) == []
    return result.stdout


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (SHOW + "{{ v }}", "[%s]"),
        (SHOW + "--x={{ v }}.pt", "[--x=%s.pt]"),
        (SHOW + "{{ v | quote }}", "[%s]"),
        (SHOW + '"it\'s {{ v }}"', "[it's %s]"),
        (SHOW + "'say \"{{ v }}'", '[say "%s]'),
        (SHOW + "\\' {{ v }}", "['][%s]"),
        (SHOW + '"$(printf %s. {{ v }})"', "[%s.]"),
        (SHOW + "\"$(echo $((1 + (2))))\" '{{ v }}'", "[3][%s]"),
        ("# it's {{ v }}\n" + SHOW + "{{ v }}", "[%s]"),
        ("cat <<EOF\nit's {{ v }}\nEOF\n" + SHOW + "'{{ v }}'", "it's %s\n[%s]"),
        ("{% set w = v %}{% for x in [w] %}" + SHOW + "{{ x }}{% endfor %}", "[%s]"),
        (SHOW + "{{ derived }}", "[in/%s]"),
        (SHOW + "{{ 'one two' if v != 'z' else v }} {{ v }}", "[one][two][%s]"),
        (["true", SHOW + "{{ steps.a.outputs.v }}"], "[%s]"),
    ],
)
def test_a_value_arrives_whole_wherever_it_stands(shell, command, expected, tmp_path):
    for value in NASTY:
        spec = workload(command, value, derived="in/{{ v }}")

        assert printed(shell, spec, tmp_path) == expected.replace("%s", value)


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("{{ v }}", ["a b", 2, "c"], "[a b][2][c]"),
        ("{{ v | join(' ') }}", ["a b", "c"], "[a b][c]"),
        ("{{ v | join(',') }}", ["a b", "c"], "[a b,c]"),
        ("{{ v | tojson }}", ["a b", 2], '[["a b", 2]]'),
        ("{{ v }}", {"k": "a b"}, '[{"k": "a b"}]'),
        ("{{ args }}", 0.5, "[--lr][0.5]"),
        ("{{ args }}", "a;b", "[--lr a;b]"),
    ],
)
def test_a_list_gives_words_and_a_map_gives_json(template, value, expected, tmp_path):
    assert printed("sh", workload(SHOW + template, value, args="--lr {{ v }}"), tmp_path) == expected


READ_AS_CODE = [
    "bash -c 'echo {{ v }}'",
    'true && /bin/sh -ec "echo {{ v }}"',
    "bash -o pipefail -c 'true; echo {{ v }}'",
    "bash --login -c 'echo {{ v }}'",
    "conda run -n x bash -c -- {{ v }}",
    "echo \"$(sh -c 'echo {{ v }}')\"",
    "true\nbash \\\n  -c \\\n 'echo {{ v }}'",
    '$SHELL -c "echo {{ v }}"',
    "(cd . && eval echo {{ v }})",
    "X=$(true\neval echo {{ v }})",
    "echo echo {{ v }} |\n timeout 9 bash > out",
    "echo echo {{ v }} | bash -s one",
    "eval echo {{ v }}",
    "if A=1 eval {{ v }}; then :; fi",
    "echo echo {{ v }} 2>&1 | bash -s",
    "echo echo {{ v }} | sh",
    "bash <<EOF\necho {{ v }}\nEOF",
    "cat <<'EOF'\n{{ v }}\nEOF",
    "echo $(( {{ v }} + 1 ))",
    "[[ {{ v }} -gt 1 ]] || true",
    "eval cd . '&&' echo {{ v }}",
    'ssh host cd . ";" echo {{ v }}',
    "ssh host cd . \\&\\& echo {{ v }}",
    "eval cd . \\; echo {{ v }}",
    "eval echo 2>&1 {{ v }}",
    "eval echo &>log {{ v }}",
    "eval echo >| log {{ v }}",
    "eval echo $(cd; pwd) {{ v }}",
    "ssh host ls `pwd` {{ v }}",
    "eval echo $(echo {{ v }})",
    "f() { eval {{ v }}; }",
    "case a in a) eval {{ v }};; esac",
    "for i in {{ v }}; do (echo $i) done | sh",
    "timeout -k 5 60 ssh host ls {{ v }}",
    "sudo -u ada ssh host ls {{ v }}",
    "for i in {{ v }}; do echo echo $i; done | sh",
    "{ echo echo {{ v }}; } | sh",
    "echo echo {{ v }} |& sh",
    "echo echo {{ v }} | /usr/bin/env bash",
    "echo echo {{ v }} | sudo -u ada sh",
]


@pytest.mark.parametrize("command", READ_AS_CODE)
def test_where_a_shell_would_read_it_as_code_only_a_plain_word_is_taken(command):
    [problem] = refusal(workload, command, "a[$(touch pwned)]")

    assert "is no plain word, but stands in a part of the command that is read as code" in problem
    assert workload(command, 3).command == command.replace("{{ v }}", "3")


@pytest.mark.parametrize(
    "start",
    [
        "bash -c true; bash run.sh -c",
        "bash -e",
        "echo | bash run.sh",
        "python x.py --mode eval --model",
        "python x.py ssh",
        "sudo -E trainer eval",
        "./eval",
        "python x.py $(eval true) `ssh host true`",
        "timeout 60 python -u x.py eval",
        "eval true 2>&1; python x.py",
        "eval true \\\\; python x.py",
        "for i in 1; do echo true; done | sh; python x.py",
        "sh -c 'echo \"$1\"' sh",
        'eval "$(conda shell.bash hook)" && python x.py',
    ],
)
def test_an_argument_that_no_shell_reads_again_may_be_anything(start):
    assert workload(start + " {{ v }}", "a b").command == start + ' "${POLYAXON_VALUE_1}"'


@pytest.mark.parametrize("name", ["cond", "when", "len"])
def test_a_param_or_a_role_may_have_the_name_of_an_operators_key(name, tmp_path):
    value = "it's $(touch pwned)"
    steps = {"a": {"run": {"cmd": "x"}}, "b": {"roles": {name: {"cmd": "x {{ steps.a.outputs.v }}"}}}}
    step = reader.read([Source("f", json.dumps({"version": 1, "kind": "pipeline", "steps": steps}))]).operation.steps[1]

    [role] = reader.instantiate_step(step, Scope(values=dict.fromkeys(step.references, value))).operation.roles

    assert role.command == 'x "${POLYAXON_VALUE_1}"'
    assert (
        printed("sh", workload(f"{SHOW}{{{{ {name} }}}}", value, **{name: "is-{{ v }}"}), tmp_path) == f"[is-{value}]"
    )
