import json
import subprocess
import textwrap

import pytest

from polyaxon.formats.reader import merged_text, read
from polyaxon.spec.problems import Source
from tests.formats.samples import error, errors, source, spec, warnings

PARAMS = "params: {lr: 1e-5, n: 2, on: true, text: a b, code: '007', net: {sizes: [64, 32], values: v}}\n"


def with_command(template):
    return f"{PARAMS}run: {{cmd: {json.dumps(template)}}}"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("x {{ lr }} {{ on }} {{ code }} {{ net.sizes }}", "x 1e-05 True 007 [64, 32]"),
        ("x {{ net.sizes[1] * n }} {{ net.values }} {{ net.sizes[:1] }}", "x 64 v [64]"),
        ("x {{ net.sizes | join(',') }} {{ text | quote }} {{ net.sizes | tojson }}", "x 64,32 'a b' [64, 32]"),
        ("x {{ '%.2f' | format(n) }} {{ '%03d' % n }} {{ (n / 3) | round(2) }}", "x 2.00 002 0.67"),
        ("x {{ text.split()[0].upper() ~ n }} {{ 2 ** n }} {{ '-' * n }}", "x A2 4 --"),
        ("x {{ seed | default(0) }}{% if debug is defined %} -d{% endif %}", "x 0"),
        ("x{% for i in range(n) %} {{ loop.index }}:{{ i }}{% endfor %}", "x 1:0 2:1"),
        ("x{% for key, value in net.items() %} {{ key }}{% endfor %}", "x sizes values"),
        ("{% set m = n + 1 %}x {{ m if on else 0 }}{# a note #}", "x 3"),
        ("x {% raw %}{{.Id}}{% endraw %} ${#a} ${a%.*} $$ $(id)", "x {{.Id}} ${#a} ${a%.*} $$ $(id)"),
    ],
)
def test_templates_render(template, expected):
    assert spec(with_command(template)).command == expected


def test_numbers_lists_and_keys_can_be_templated():
    result = spec("""
        params: {size: 3, pools: [a, b], fw: mxnet, minor: 10, python: "3.{{ minor }}", rate: "1e-{{ size }}"}
        framework: "{{ fw }}"
        tags: "{{ pools }}"
        environment:
          labels: {"{{ fw }}": "{{ size }}"}
          resources: {cpu: {limits: "{{ 0.1 * size }}"}, memory: {limits: "{{ size }}Gi"}}
          replicas: {n_workers: "{{ size - 1 }}"}
    """)
    master, workers = result.roles
    assert master.default.resources.as_json() == {"cpu": {"limits": 0.3}, "memory": {"limits": 3072}}
    assert result.tags == ["a", "b"]
    assert master.default.labels == {"mxnet": "3"}
    assert workers.count == 2
    assert (result.params["python"], result.params["rate"]) == ("3.10", 0.001)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ texts }}", "texts is not defined; did you mean text?"),
        ("x {{ [nothing] }}", "nothing is not defined"),
        ("x {{ nothing | tojson }}", "nothing is not defined"),
        ("x {{ net.depth }}", "has no attribute 'depth'"),
        ("x {{ n / 0 }}", "division by zero"),
        ("x {{ code * 2 }}", "'007' is text, which `*` would repeat"),
        ("x {{ text.upper }}", "the result is not text"),
        ("x {{ '\\x00' }}", "U+0000"),
        ("x {{.Id}}", "{% raw %}"),
        ("x {{ n | shout }}", "shout is not among the filters (abs, "),
    ],
)
def test_a_template_that_fails_says_why(template, expected):
    message = error(with_command(template))
    assert message.startswith("f.yaml:4: run.cmd: ")
    assert expected in message


def test_every_undefined_name_is_reported():
    found = errors(with_command("x {{ alpha }} {{ beta | default(1) }} {{ gamma }}"))
    assert [message.split()[2] for message in found] == ["alpha", "gamma"]


def test_operators_give_their_items_in_place():
    result = spec("""
        params: {folds: [a, b], model: cnn, fetch: false}
        build:
          image: {if: {cond: "'{{ model }}' == 'rnn'", do: "{{ never_rendered }}", else_do: small}}
        run:
          cmd:
            - if: {cond: "{{ fetch }}", do: fetch}
            - if: {cond: model == 'cnn', do: [one, two]}
            - for:
                len: "{{ folds | length }}"
                index: i
                do: ["train {{ folds[i] }}", {for: {len: "{{ i }}", do: "test {{ i }}.{{ index }}"}}]
    """)
    assert result.build.image == "small"
    assert result.command == "one && two && train a && train b && test 1.0"


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("for: {do: x}", "run.cmd.for.len: missing"),
        ("for: {len: many, do: x}", "run.cmd.for.len: 'many' is not a whole number"),
        ("for: {len: 3, do: '{{ i }}'}", "run.cmd.for.do: i is not defined"),
        ("if: {cond: true, do: x, else: y}", "run.cmd.if.else: unknown key; did you mean else_do?"),
        ("if: {cond: nothing, do: x}", "run.cmd.if.cond: nothing is not defined"),
    ],
)
def test_an_operators_mistakes_are_named(operator, expected):
    assert expected in error(f"run: {{cmd: {{{operator}}}}}")


@pytest.mark.parametrize(
    ("cmd", "expected"),
    [
        ("train --a=1 \\\n    --b=2\\\n    data \\", "train --a=1 --b=2 data"),
        ("train \\\\\n    --a=1\\\\\n    data \\\\", "train --a=1 data"),
        (">\n    train \\\\\n      --a=1 \\\\\n    data\n", "train --a=1 data"),
        ("'train \\\\ --a=1'", "train --a=1"),
        ("tr \\\\ / \\\\\n    <f", "tr \\\\ / <f"),
        ("|\n    echo \\\\\n    train\n", "echo \\\\\ntrain"),
        ("ls my\\ file \\\n    'a  b' \"c \\ d\"", "ls my\\ file 'a  b' \"c \\ d\""),
        ("'train \\ --a=1\\ --b=2'", "train --a=1 --b=2"),
        ("cut -d \\  -f1", "cut -d \\  -f1"),
        (">\n    train\n      --a=1 \\\n      --b=2\n    --c=3\n", "train --a=1 --b=2 --c=3"),
        ("|\n    cd src  # first\n    train \\\n      --a=1\n", "cd src  # first\ntrain \\\n  --a=1"),
        ("[cd src, train]", "cd src && train"),
        ("[a 2>&1 | b, c 'd; e' && f]", "a 2>&1 | b && c 'd; e' && f"),
        ("|\n    cut -d \\ -f1 f\n", "cut -d \\ -f1 f"),
        ("|-\n    cut -d \\ -f{{ 1 }} f\n", "cut -d \\ -f1 f"),
        ("\n  - cd src\n  - |\n    cut -f1 -d \\ \n", "cd src && cut -f1 -d \\ "),
        (">\n    train \\ --a=1\n", "train --a=1"),
        (">\n    train $(id)\n      data\n      lr=1\n      > log\n", "train $(id) data lr=1 > log"),
        (">\n    for i in 1 2; do\n      a\n        --b\n      c\n    done\n", "for i in 1 2; do\n  a --b\n  c\ndone"),
    ],
)
def test_continued_lines_are_joined_and_all_else_stays_as_written(cmd, expected):
    file = source(f"run:\n  cmd: {cmd}")
    assert read([file]).spec.command == expected
    if not cmd.endswith(" \n"):  # PyYAML writes no block with a space at the end of a line.
        assert read([Source("merged", merged_text([file]))]).spec.command == expected


@pytest.mark.parametrize(
    "script",
    [
        "if true\n  then a\n  b\nelse\n  c\nfi",
        "cd src && while a; do\n  b\n  c\ndone",
        "case $1 in\n  a)\n    b\n    c;;\nesac",
        "f() {\n  a\n  b\n}",
        "(a\n  b)",
        "python -c 'if a:\n  b\n  -c'",
        "cat <<END\n  a\n  - b\nEND",
        "a # it's a note\n  b",
    ],
)
def test_folded_text_keeps_the_line_breaks_that_the_shell_needs(script):
    assert spec("run:\n  cmd: >\n" + textwrap.indent(script, "    ")).command == script


@pytest.mark.parametrize("item", ["cd .; echo ran", "true || echo ran", "true & echo ran", "echo ';' ; echo ran"])
def test_a_list_stops_at_a_failure_whatever_the_next_item_holds(item):
    done = subprocess.run(["sh", "-c", spec(with_command(["false", item])).script], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 1)


@pytest.mark.parametrize(
    ("items", "count"), [(["train", "--lr", "0.1"], 1), (["python3", "train.py"], 1), (["pwd", "ls", "python a.py"], 0)]
)
def test_a_list_of_arguments_gives_a_warning(items, count):
    assert ["unlike in Kubernetes" in warning for warning in warnings(with_command(items))] == [True] * count


@pytest.mark.parametrize("others", ["", "batch: 2, size: 1"])
def test_a_name_with_a_dash_is_explained(others):
    assert error(f"params: {{batch-size: 8, {others}}}\n" + "run: {cmd: 'x {{ batch-size }}'}") == (
        "f.yaml:4: run.cmd: a template cannot use the name batch-size, as its dash is a minus; "
        "write batch_size, both here and as the param's name"
    )


def test_a_list_runs_in_turn_even_with_comments_and_scripts_in_it():
    commands = ["echo 1 # note", "true &", "echo 2\necho 3", "false", "echo 4"]
    done = subprocess.run(["sh", "-c", spec(with_command(commands)).script], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "2", "3"]
    assert done.returncode == 1


def test_an_option_on_a_line_of_its_own_in_a_script_gives_a_warning():
    (warning,) = warnings("run:\n  cmd: |\n    train\n      --a=1")
    assert "end the line before it with \\" in warning
