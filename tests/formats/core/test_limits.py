import json

import pytest

from polyaxon.formats.reader import read
from tests.formats.samples import errors, refusal, source, spec


def chain(first, link, length=40):
    return f"params:\n  a0: {first}\n" + "".join(f"  a{n + 1}: {link(n)}\n" for n in range(length))


def command(template):
    return f"run: {{cmd: {json.dumps(template)}}}"


def workers(count, default="{}"):
    return f"environment: {{pytorch: {{n_workers: {count}, default_worker: {default}}}}}"


CASES = {
    "a large file": ("# " + "é" * 600_000, "the file is over 1 MB"),
    "a dense list": ("params: {a: [" + "1," * 400_000 + "]}", "over 10,000 keys and values"),
    "aliases of aliases": (chain("&a0 [x]", lambda n: f"&a{n + 1} [*a{n}, *a{n}]"), "over 10,000 keys and values"),
    "aliases of long text": (chain("&a " + "x" * 100_000, lambda n: "*a"), "over 1 MB of text"),
    "nested lists": ("params:\n" + "- " * 100_000, "nested over 32 deep"),
    "nested brackets": ("params: " + "[" * 100_000, "32 deep"),
    "nesting by aliases": (chain("&a0 x", lambda n: f"&a{n + 1} [*a{n}]"), "nested over 32 deep"),
    "nesting by templates": (chain("x", lambda n: f"['{{{{ a{n} }}}}']"), "nested over 32 deep"),
    "tag directives": ("%TAG !a! b", "%TAG is not supported"),
    "params in a loop": ("params: {a: '{{ b }}', b: '{{ a }}'}", "the params form a loop (a -> b -> a)"),
    "params in a long queue": (chain("x", lambda n: f"'{{{{ a{(n + 2) % 41} }}}}'"), "over 32 deep"),
    "nested params in a queue": (
        chain("x", lambda n: f"{'[' * 29}'{{{{ a{(n + 2) % 31} }}}}'{']' * 29}", 30),
        "nested too deep",
    ),
    "params that double": (chain("xx", lambda n: f"'{{{{ a{n} ~ a{n} }}}}'"), "a value grows too large"),
    "large params": ("params: {a: " + "x" * 100_000 + "}", "the params are over 100,000 bytes"),
    "a long command": (command("x" * 100_001), "run.cmd: this is over 100,000 bytes"),
    "a long list of commands": (command(["x" * 60_000] * 2), "too long to give to a process"),
    "a long variable": ("environment: {env: {A: " + "é" * 60_000 + "}}", "too long to give to a process"),
    "nested loops": (command("{% for a in 'x' * 9999 %}" * 3 + "{% endfor %}" * 3), "loop or grow too much"),
    "many expressions": (command("{{ 1 }}" * 50_000), "loop or grow too much"),
    "a long for": ("run: {cmd: {for: {len: 1000000000, do: x}}}", "run.cmd.for.do: the templates loop or grow"),
    "a long range": (command("{{ range(10 ** 12) }}"), "a value grows too large"),
    "repetition": (command("{{ 'a' * 10 ** 12 }}"), "a value grows too large"),
    "replacement": (command("{{ ('a' * 99999).replace('a', 'b' * 99999) }}"), "a value grows too large"),
    "joining": (command("{{ range(5000) | join('b' * 99999) }}"), "a value grows too large"),
    "a power": (command("{{ 9 ** (9 ** 9) }}"), "the number is too large"),
    "a wide format": (command("{{ '%400000000d' % 1 }}"), "widths that are too large"),
    "a format in a test": (command("{{ '%400000000d' is odd }}"), "No test named 'odd'"),
    "padding": (command("{{ 'a' | center(400000000) }}"), "center is not among the filters"),
    "padding by a method": (command("{{ 'a'.zfill(400000000) }}"), "has no attribute 'zfill'"),
    "nested expressions": (command("{{ " + "(" * 500 + "1" + ")" * 500 + " }}"), "too deeply nested"),
    "a macro": (command("{% macro f() %}{{ f() }}{% endmacro %}"), "the only statements are"),
    "an include": (command("{% include 'a' %}"), "the only statements are"),
    "internals": (command("{{ ''.__class__ }}"), "__class__ is one of Python's internals"),
    "internals by item": (command("{{ ''['__cl' ~ 'ass__'] }}"), "__class__ is one of Python's internals"),
    "Jinja's globals": (command("{{ cycler }}"), "cycler is not defined"),
    "Jinja's self": (command("{{ self }}"), "the result is not text"),
    "too many replicas": (workers(10_000), "this makes 10,001 replicas in all; the limit is 10,000"),
    "heavy replicas": (workers(9000, "{annotations: {a: " + "x" * 9000 + "}}"), "these settings are over 20 MB"),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_what_is_over_a_limit_is_refused_by_name(body, expected):
    assert expected in "\n".join(errors(body))


def test_ten_thousand_replicas_are_allowed():
    assert sum(role.count for role in spec(workers(9999)).roles) == 10_000


def test_hundreds_of_params_and_templates_are_allowed():
    assert spec(chain("0", lambda n: f"'{{{{ a{n} }}}}'", 400)).params["a400"] == 0


def test_too_many_files_are_refused():
    assert refusal(read, [source("")] * 33) == ["there are 33 files; give from 1 to 32"]


def test_the_report_stops_after_a_hundred_problems():
    found = errors("".join(f"key{number}: 1\n" for number in range(500)))
    assert len(found) == 101
    assert found[-1] == "stopped after 100 problems; mend these first"
