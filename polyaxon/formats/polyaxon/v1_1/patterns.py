"""Checks values against the patterns that inputs declare, in bounded time."""

import math
import re

from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_PATTERNS = 20
"""Of one submission. Compiling one can take a tenth of a second."""
_MAX_SIZE = 2_000


class Patterns:
    """Compiles patterns for Rust's engine, which pydantic brings. Unlike Python's, it takes linear time."""

    def __init__(self) -> None:
        self._compiled: dict[str, SchemaValidator | None] = {}

    def matcher(self, pattern: str) -> SchemaValidator | None:
        """Returns None for a pattern that is not run."""
        if pattern not in self._compiled and len(self._compiled) < MAX_PATTERNS and size_of(pattern) <= _MAX_SIZE:
            try:
                schema = core_schema.str_schema(pattern=f"^(?:{pattern})", regex_engine="rust-regex")
                self._compiled[pattern] = SchemaValidator(schema)
            except SchemaError:
                self._compiled[pattern] = None
        return self._compiled.get(pattern)


def size_of(pattern: str) -> int:
    """Returns an upper bound for the states of a pattern, with its counts written out."""
    counts = [max(int(count), 1) for count in re.findall(r"([0-9]+)\s*,?\s*\}", pattern)]
    return len(pattern) * math.prod(counts) if re.search(r"[)}]\s*\{", pattern) else len(pattern) + sum(counts)
