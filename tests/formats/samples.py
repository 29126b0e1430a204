"""Short ways to read a file that is written inside a test."""

import textwrap

import pytest

from polyaxon.formats.core.reading import CommandLineText
from polyaxon.formats.reader import read
from polyaxon.spec.problems import InvalidSpec, Source

RUN = "run: {cmd: train}\n"


def source(body, kind="experiment"):
    """The body starts on line 3."""
    return Source("f.yaml", f"version: 1\nkind: {kind}\n" + textwrap.dedent(body).lstrip("\n"))


def reading(body, kind="experiment", **typed_in):
    return read([source(body, kind)], {name: CommandLineText(text) for name, text in typed_in.items()})


def spec(body, kind="experiment", **typed_in):
    return reading(body, kind, **typed_in).spec


def warnings(body, kind="experiment", **typed_in):
    return list(map(str, reading(body, kind, **typed_in).warnings))


def errors(body, kind="experiment", **typed_in):
    return refusal(reading, body, kind, **typed_in)


def error(body, kind="experiment", **typed_in):
    (only,) = errors(body, kind, **typed_in)
    return only


def refusal(function, *args, **kwargs):
    with pytest.raises(InvalidSpec) as raised:
        function(*args, **kwargs)
    return list(map(str, raised.value.problems))
