"""Short ways to read a W&B sweep that is written inside a test."""

import textwrap

from polyaxon.formats.core.reading import CommandLineText
from polyaxon.formats.reader import read, with_flags
from polyaxon.spec.problems import Source
from tests.formats.samples import refusal


def sweep(parameters="x: {values: [1, 2]}", rest="", method="grid"):
    """The parameters start on line 4."""
    inner = textwrap.indent(textwrap.dedent(parameters).strip(), "  ")
    return Source("s.yaml", f"program: t.py\nmethod: {method}\nparameters:\n{inner}\n{textwrap.dedent(rest)}")


def reading(*args, pins=None, flags=None, **options):
    params = {name: CommandLineText(text) for name, text in (pins or {}).items()}
    return read(with_flags([sweep(*args, **options)], flags or {}), params)


def warnings(*args, **options):
    return list(map(str, reading(*args, **options).warnings))


def error(*args, **options):
    (only,) = refusal(reading, *args, **options)
    return only
