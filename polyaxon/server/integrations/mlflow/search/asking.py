"""Reads what every search of MLflow's has: a filter, an order, and the size and the place of a page."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from django.db.models import QuerySet

from polyaxon.query.mlflow.grammars import Grammar
from polyaxon.query.mlflow.parsing import Comparison, OrderKey, parse_filter, parse_order
from polyaxon.query.scanning import BadQuery
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in

Row = TypeVar("Row")

BAD_TOKEN = "This page token is not from this search."


def read_filter(text: Any, grammar: Grammar) -> list[Comparison]:
    if not isinstance(text, str | None):
        raise Refused("filter is not text.")
    try:
        return parse_filter(text or "", grammar)
    except BadQuery as error:
        raise Refused(f"Invalid filter {error}") from None


def read_order(clauses: Sequence[str], grammar: Grammar) -> list[OrderKey]:
    try:
        return parse_order(clauses, grammar)
    except BadQuery as error:
        raise Refused(f"Invalid order_by {error}") from None


def read_texts(fields: Mapping[str, Any], name: str) -> list[str]:
    """Returns a repeated field. One value alone stands for a list of it."""
    found = fields.get(name) or []
    found = found if isinstance(found, list) else [found]
    if not all(type(one) in (str, int) for one in found):
        raise Refused(f"{name} is not a list of texts.")
    return list(map(str, found))


def read_page_size(given: Any, *, default: int, most: int) -> int:
    size = default if given is None else id_in(str(given))
    if not size or size > most:
        raise Refused(f"max_results must be a whole number from 1 to {most:,}, not {ascii(given)[:30]}.")
    return size


def page_of(rows: "QuerySet[Any, Row] | Sequence[Row]", size: int, token: Any) -> tuple[list[Row], dict[str, str]]:
    """Returns a page by offset, and the `next_page_token` field for the answer if more rows follow."""
    match decoded(token) if token else {"offset": 0}:
        case {"offset": int(start)} if 0 <= start < 2**31:
            found = list(rows[start : start + size + 1])
            return found[:size], {"next_page_token": encoded({"offset": start + size})} if found[size:] else {}
    raise Refused(BAD_TOKEN)


def encoded(position: Any) -> str:
    return base64.urlsafe_b64encode(json.dumps(position, default=str).encode()).decode()


def decoded(token: Any) -> Any:
    try:
        return json.loads(base64.urlsafe_b64decode(token))
    except (ValueError, TypeError, RecursionError):
        raise Refused(BAD_TOKEN) from None
