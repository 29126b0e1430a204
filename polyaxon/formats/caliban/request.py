"""The document in which `polyaxon submit` writes down its flags. It is stored, so its keys are here to stay."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from polyaxon.spec.fields import PositiveCount, Section, matching
from polyaxon.spec.scalars import shown, typed

MAX_LABELS = 50


class Devices(NamedTuple):
    number: int
    type: str


def _devices(example: str) -> PlainValidator:
    def parse(written: Any) -> Devices:
        if not (found := re.fullmatch(r"(?a)([1-9]\d{0,5})x([^\W_](?:[-\w.]{0,61}[^\W_])?)", str(written))):
            raise ValueError(f"{shown(written)} is not a count from 1, a lower-case x and a type; write {example}")
        return Devices(int(found[1]), found[2])

    return PlainValidator(parse)


def _counted_in(unit: str, example: str) -> BeforeValidator:
    def check(written: Any) -> Any:
        if not re.fullmatch(r"(?a)[-+]?\d+", str(written)):
            raise ValueError(f"{shown(written)} is not a whole number of {unit}; write {example}")
        return written

    return BeforeValidator(check)


def _starts_with_a_program(words: list[str]) -> list[str]:
    if not words[0] or words[0].startswith("-"):
        raise ValueError(f"{shown(words[0])} is no program; name one first, or put a MODULE before the `--`")
    return words


class Request(Section):
    """Each key but the first three is the flag of that name."""

    caliban: Annotated[Literal[1], BeforeValidator(typed)]
    """The version of this document."""
    command: Annotated[list[str], Field(min_length=1), AfterValidator(_starts_with_a_program)]
    requirements: str | None = None
    """A file of the uploaded code, for pip to install into the image."""
    image: Annotated[str, matching(r"\S{1,512}", "an image", "write one such as python:3.11-slim")] | None = None
    experiment_config: str | None = None
    """The name of a side file."""
    gpu_spec: Annotated[Devices, _devices("2xV100, for example")] | None = None
    tpu_spec: Annotated[Devices, _devices("8xV3, for example")] | None = None
    tpu_driver: Annotated[str, matching(r"(?a)[-\w.]{1,63}", "a driver", "write one such as 1.14")] = "1.14"
    nogpu: bool = False
    nonpreemptible: bool = False
    nonpreemptible_tpu: bool = False
    min_cpu: Annotated[PositiveCount, _counted_in("millicores", "1500 for 1.5 cores")] | None = None
    min_mem: Annotated[PositiveCount, _counted_in("MB", "2000 for 2 GB")] | None = None
    name: str | None = None
    label: list[Annotated[str, matching(r"(?s)[^=]*=.*", "a key with a value", "write KEY=VALUE")]] = Field(
        [], max_length=MAX_LABELS
    )
    xgroup: str | None = None
    force: bool = False
