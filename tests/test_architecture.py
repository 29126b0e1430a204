"""Code asks for traits and capabilities. Only a few places may know a kind, a backend or a dialect by name."""

import ast
import io
import re
import tokenize

from polyaxon.backends.registry import BACKENDS
from polyaxon.spec.kinds import Kind
from tests.support.paths import ROOT

PACKAGE = ROOT / "polyaxon"
READERS_AND_CONTROLLERS = ("formats/", "server/controllers/")
KINDS = "|".join(Kind)
TESTS_A_KIND = re.compile(
    r"(==|!=|\bis|\bin|\bnot|filter\(.*kind=|kind__in=) ?[(\[]?(Kind\.[A-Z]|EXTERNAL\b)|Q\(backend=EXTERNAL\)"
    rf"""|kind["'\])]* (===?|!==?|(not )?in) [(\[]?["']({KINDS})["']|kind=["']({KINDS})["']|operation\.kind [=!]="""
    r"|isinstance\(.*\b(Workload|Sweep|External)\)|Kind\.[A-Z]+: Spawner"
)
NAMES_A_BACKEND = re.compile(rf"""["']({"|".join(BACKENDS)})["']""")
DIALECT = re.compile(r"caliban|katib|kubeflow|(?<![a-z])nni", re.IGNORECASE)


def files(*suffixes, outside):
    paths = (path for path in sorted(PACKAGE.rglob("*")) if path.suffix in suffixes and "migrations" not in path.parts)
    return [path for path in paths if not str(path.relative_to(PACKAGE)).startswith(outside)]


def lines_with(pattern, paths):
    return [
        f"{path.relative_to(PACKAGE)}: {line.strip()}"
        for path in paths
        for line in path.read_text().splitlines()
        if pattern.search(line)
    ]


def test_at_most_ten_lines_test_for_a_kind():
    found = lines_with(TESTS_A_KIND, files(".py", ".html", ".js", outside=READERS_AND_CONTROLLERS))

    assert 0 < len(found) <= 10, "\n".join(found)


def test_only_the_backends_own_declarations_have_their_names():
    found = lines_with(NAMES_A_BACKEND, files(".py", ".html", ".js", outside=READERS_AND_CONTROLLERS))

    assert [line.partition(":")[0] for line in found] == [f"backends/{name}/__init__.py" for name in sorted(BACKENDS)]


def test_no_code_outside_readers_and_spawners_names_a_dialect():
    outside = ("formats/", "spawners/")
    found = lines_with(DIALECT, files(".sh", ".js", outside=outside))
    for path in files(".py", outside=outside):
        found += [f"{path.relative_to(PACKAGE)}: {words}" for words in code_of(path) if DIALECT.search(words)]

    assert found == []


def test_only_its_reader_its_spawner_and_its_hook_know_of_a_wandb_sweep():
    """The name alone cannot be kept out, since any job may log with that client."""
    found = lines_with(
        re.compile(r"WANDB_SWEEP|Runtime\.WANDB"), files(".py", ".sh", ".js", outside=("formats/", "spawners/"))
    )

    assert {line.partition(":")[0] for line in found} == {"agent/startup/polyaxon_hooks/wandb_sweep.py"}


def code_of(path):
    """Yields its names, comments and strings, but not the sentences that users read: those may name any dialect."""
    source = path.read_text()
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type in (tokenize.NAME, tokenize.COMMENT) or (
            token.type == tokenize.STRING and " " not in token.string
        ):
            yield token.string
    yield ast.get_docstring(ast.parse(source)) or ""


def test_one_function_makes_experiments_and_one_makes_them_due():
    sources = files(".py", outside=("tracking/",))
    made = lines_with(
        re.compile(r"(?<!class )\bExperiment\(|(Experiment\.objects|experiments)\.(bulk_)?create\("), sources
    )
    due = lines_with(re.compile(r"update\(.*\bdue_at="), sources)

    assert [line.partition(":")[0] for line in made] == ["server/experiments/submission/draft.py"]
    assert {line.partition(":")[0] for line in due} == {
        "server/experiments/requests.py",
        "server/controllers/lease.py",  # which sets the next look
        "server/scheduler/requeue.py",  # which puts it off once it is sent
    }
