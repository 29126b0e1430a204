"""No example goes untested."""

import re

import pytest

from tests.examples.running import EXAMPLES

TESTS = EXAMPLES.parent / "tests"
ELSEWHERE = {"caliban": "cli/commands/test_submit_runs.py"}
FILES = sorted(
    path for path in EXAMPLES.rglob("*") if path.is_file() and not {"__pycache__", "README.md"} & set(path.parts)
)


def is_named(file, text):
    """By its name, or as a module."""
    return re.search(rf'[\s"/]{re.escape(file.name)}\b|(from|import) {file.stem}\b|"{file.stem}"', text)


def run_by_its_test(folder):
    """The files that the folder's test names, and those that they name in turn."""
    test = TESTS / ELSEWHERE.get(folder.name, f"examples/test_{folder.name}.py")
    reached, texts = set(), [test.read_text()]
    while texts:
        text = re.sub(r"#.*", "", texts.pop())
        named = {file for file in FILES if file.is_relative_to(folder) and is_named(file, text)} - reached
        texts += [file.read_text() for file in named]
        reached |= named
    return reached


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(EXAMPLES)))
def test_its_folders_test_runs_it(file):
    assert file in run_by_its_test(EXAMPLES / file.relative_to(EXAMPLES).parts[0])
