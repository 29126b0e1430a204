"""Short ways to read a component or an operation that is written inside a test."""

import textwrap

from polyaxon.formats.core.reading import CommandLineText
from polyaxon.formats.reader import read
from polyaxon.spec.problems import Source
from tests.formats.samples import refusal

JOB = "run: {kind: job, container: {image: i, command: [train]}}\n"


def sources(*texts):
    """The first is f.yaml, and the others are presets."""
    names = ["f.yaml", *(f"p{number}.yaml" for number in range(1, len(texts)))]
    return [Source(name, textwrap.dedent(text).lstrip("\n")) for name, text in zip(names, texts, strict=True)]


def reading(*texts, files=None, **typed_in):
    return read(sources(*texts), {name: CommandLineText(text) for name, text in typed_in.items()}, files=files)


def spec(*texts, **options):
    return reading(*texts, **options).spec


def main(*texts, **options):
    return spec(*texts, **options).roles[0].template.main


def warnings(*texts, **options):
    return list(map(str, reading(*texts, **options).warnings))


def blockers(*texts, **options):
    return list(map(str, reading(*texts, **options).blockers))


def error(*texts, **options):
    (only,) = refusal(reading, *texts, **options)
    return only
