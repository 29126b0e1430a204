import pytest

from polyaxon.formats.reader import read
from polyaxon.spec.problems import InvalidSpec, Source


def with_metrics(section):
    return read([Source("f.yaml", f"version: 1\nkind: experiment\nrun: {{cmd: train}}\nmetrics: {section}")]).spec


def test_one_pattern_needs_no_list():
    source = with_metrics(r"{patterns: 'loss (?P<loss>\S+)', replicas: master-0}").metric_source

    assert (source.kind, source.patterns, source.replicas) == ("log", [r"loss (?P<loss>\S+)"], ["master-0"])


@pytest.mark.parametrize(
    ("section", "words"),
    [
        (r"{patterns: 'loss (\S+)'}", "captures no metric"),
        (r"{patterns: '(?P<step>\d+) (\S+)'}", "captures no metric"),
        (r"{patterns: '(?<=a)(b)(c)'}", "no look-around"),
        (r"{patterns: '(a'}", "missing )"),
        (r"{patterns: '(.{1,900})=(.{1,900})'}", "too large"),
        (r"{patterns: '(a)(b)', replicas: [worker]}", "no role or replica 'worker'; write master"),
        ("{names: [loss]}", "give patterns a value"),
    ],
)
def test_a_mistake_is_named_with_its_line(section, words):
    with pytest.raises(InvalidSpec) as failure:
        with_metrics(section)

    assert [(problem.line, words in problem.message) for problem in failure.value.problems] == [(4, True)]
