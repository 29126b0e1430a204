"""Keeps large floats floats. jsonb stores `1e+22` as 23 digits, which read back as an integer, but it keeps a `.0`."""

import json
import re
from decimal import Decimal
from functools import partial
from typing import Any

from django.db.backends.postgresql import base, operations
from psycopg.types.json import Jsonb

STRING_OR_LARGE_FLOAT = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|(\d(?:\.\d+)?e\+\d+)')


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> Any:
        return Jsonb(value, dumps=partial(_dumps, encoder=encoder))


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations


def _dumps(value: Any, encoder: type[json.JSONEncoder] | None) -> str:
    text = json.dumps(value, cls=encoder)
    if "e+" not in text:
        return text
    return STRING_OR_LARGE_FLOAT.sub(lambda found: f"{Decimal(found[1]):.1f}" if found[1] else found[0], text)
