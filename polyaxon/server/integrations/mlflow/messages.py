"""A request's fields. It is Protocol Buffers' JSON, in which a whole number may come as text."""

import json
from dataclasses import dataclass
from typing import Any, Self

import pydantic_core
from django.http import HttpRequest

from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.metrics.logged_data import storable


@dataclass(frozen=True)
class Message:
    fields: dict[str, Any]
    body: bytes = b""

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        if request.method == "GET":
            return cls(request.GET.dict())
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

    def count(self, name: str, default: int) -> int:
        if (number := id_in(self.text(name, "") or str(default))) is None:
            raise Refused(f"{name} is not a whole number.")
        return number

    def objects(self, name: str) -> list[dict[str, Any]]:
        found = self.fields.get(name) or []
        if not (isinstance(found, list) and all(isinstance(inner, dict) for inner in found)):
            raise Refused(f"{name} is not a list of objects.")
        return found

    def pair(self) -> dict[str, str]:
        return {self.text("key"): self.text("value", "")}

    def pairs(self, name: str) -> dict[str, str]:
        return {key: value for inner in self.objects(name) for key, value in Message(inner).pair().items()}


def _decoded(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body, cache_strings="keys")
    except ValueError:  # it is the quicker, but takes no half of a character
        return json.loads(body)
