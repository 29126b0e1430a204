"""Describes in one place what routes share: errors, path parameters, and that an unknown key is refused."""

# mypy: allow-untyped-calls

from http import HTTPStatus
from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import Direction, OpenApiResponse

from polyaxon.server.api.errors import ErrorSerializer
from polyaxon.server.api.inputs import Strict
from polyaxon.server.catalogue.models import EntryKind

OF_ANY_ROUTE = {
    400: "The request is wrong in itself.",
    401: "The token is missing, wrong or expired.",
    403: "Your role does not allow it.",
    404: "There is no such thing or page, or you may not see it.",
    406: "The answer is JSON, which `Accept` rules out.",
    409: "It does not fit the present state of things.",
    413: "The body is over its limit.",
    503: "The database, the storage or the cluster is away. Try again.",
    507: "The server's disk is full.",
}
OF_A_BODY = {415: "The body is not JSON."}
REQUIRED_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": {"required": True, "schema": {"type": "string"}}},
    HTTPStatus.TOO_MANY_REQUESTS: {
        "Retry-After": {"required": True, "description": "In seconds.", "schema": {"type": "integer", "minimum": 1}}
    },
}


class AutoSchema(openapi.AutoSchema):
    def _get_response_bodies(self, direction: Direction = "response") -> dict[str, Any]:
        responses: dict[str, Any] = super()._get_response_bodies(direction)
        errors = OF_ANY_ROUTE | (OF_A_BODY if self._get_request_body() else {})
        for status, meaning in errors.items():
            described = OpenApiResponse(ErrorSerializer, meaning)
            responses[str(status)] = self._get_response_for_code(described, str(status), ["application/json"])
        for status, headers in REQUIRED_HEADERS.items():
            responses.get(str(status), {})["headers"] = headers
        return dict(sorted(responses.items()))

    def _map_basic_serializer(self, serializer: Any, direction: Direction) -> dict[str, Any]:
        described: dict[str, Any] = super()._map_basic_serializer(serializer, direction)
        return described | ({"additionalProperties": False} if isinstance(serializer, Strict) else {})

    def _resolve_path_parameters(self, variables: list[str]) -> list[dict[str, Any]]:
        """Describes the path parameters. The library would copy the routes' patterns, and take an id for text."""
        shapes = {
            "id": {"type": "integer", "minimum": 1},
            "kind": {"type": "string", "enum": [kind.value for kind in EntryKind]},
            "digest": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
        }
        name = {"type": "string", "minLength": 1}
        return [{"in": "path", "name": one, "schema": shapes.get(one, name), "required": True} for one in variables]
