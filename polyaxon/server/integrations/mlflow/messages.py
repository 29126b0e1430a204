"""Reads the fields of a request."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import pydantic_core
from django.http import HttpRequest

from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.metrics.logged_data import LATEST_TIME, storable

Body = dict[str, Any]
EPOCH, MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


@dataclass(frozen=True)
class Message:
    """A request's fields. It is Protocol Buffers' JSON, in which a whole number may come as text."""

    fields: dict[str, Any]
    body: bytes = b""

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        """Reads the body, or the query string of a GET, where a field that is repeated is a list."""
        if request.method == "GET":
            return cls({name: values if values[1:] else values[0] for name, values in request.GET.lists()})
        try:
            fields = _decoded(request.body)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise Refused("The request's body is not a JSON object.")
        return cls(fields, request.body)

    @property
    def run_id(self) -> str:
        return self.text("run_id", "") or self.text("run_uuid", "") or self.text("run_id")

    def text(self, name: str, default: str | None = None) -> str:
        """Returns a text field, without what a database cannot store. It is required unless it has a default."""
        value = self.fields.get(name)
        if not isinstance(value := default if value is None else value, str):
            raise Refused(f"{name} is missing, or is not text.")
        return str(storable(value))

    def texts(self, name: str) -> list[str]:
        found = self.fields.get(name) or []
        return [Message({name: one}).text(name) for one in (found if isinstance(found, list) else [found])]

    def integer(self, name: str) -> int | None:
        if (value := self.fields.get(name)) in (None, ""):
            return None
        if (number := id_in(str(value).removeprefix("-"))) is None:
            raise Refused(f"{name} is not a whole number.")
        return -number if str(value).startswith("-") else number

    def count(self, name: str, default: int) -> int:
        if (number := self.integer(name)) is not None and number < 0:
            raise Refused(f"{name} is not a whole number.")
        return default if number is None else number

    def moment(self, name: str) -> datetime | None:
        if (number := self.integer(name)) is not None and not 0 <= number < LATEST_TIME * 1000:
            raise Refused(f"{name} is not in milliseconds since 1970.")
        return None if number is None else from_milliseconds(number)

    def objects(self, name: str) -> list[dict[str, Any]]:
        found = self.fields.get(name) or []
        if not (isinstance(found, list) and all(isinstance(inner, dict) for inner in found)):
            raise Refused(f"{name} is not a list of objects.")
        return found

    def pair(self) -> dict[str, str]:
        return {self.text("key"): self.text("value", "")}

    def pairs(self, name: str) -> dict[str, str]:
        return {key: value for inner in self.objects(name) for key, value in Message(inner).pair().items()}


def as_pairs(mapping: dict[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in mapping.items()]


def milliseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MILLISECOND


def from_milliseconds(number: int) -> datetime:
    return EPOCH + number * MILLISECOND


def _decoded(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body, cache_strings="keys")
    except ValueError:  # it is the quicker, but takes no half of a character
        return json.loads(body)
