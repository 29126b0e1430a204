"""Turns a script's values into the lines that the server stores."""

from __future__ import annotations

import json
import math
import operator
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from .notices import warn_once

MAX_NAME_LENGTH = 250
MAX_STEP = 2**62
MAX_DEPTH = 20
MAX_BITS = 14_000
"""The largest integer that is logged as a number. Python neither writes nor reads over 4,300 decimal digits."""
NOT_FINITE = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}


def metrics_line(values: Mapping[Any, Any], step: Any, timestamp: Any = None) -> str:
    """Returns a line of metrics, or nothing if no value is valid. It avoids `json.dumps`, which is 3 times slower."""
    pairs = []
    for name, value in values.items():
        try:
            key = _key(name)
        except ValueError:
            warn_once(f"{ascii(name)[:60]} cannot name a metric; use 1 to {MAX_NAME_LENGTH} printable characters")
            continue
        try:
            text = repr(value if type(value) is float else _number(value))
        except Exception:  # each library has its own
            warn_once(f"the metric {as_text(name)} is left out: this {type(value).__name__} is not one float", key)
            continue
        pairs.append(key + NOT_FINITE.get(text, text))
    if not pairs:
        return ""
    at = time.time() if timestamp is None else _seconds(timestamp)
    return f'{{"time":{at:.6f},"step":{_step(step)},"metrics":{{{",".join(pairs)}}}}}\n'


def line(**fields: Any) -> str:
    return json.dumps(plain(fields), separators=(",", ":")) + "\n"


def as_text(value: Any) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


@lru_cache(maxsize=4096, typed=True)
def _key(name: Any) -> str:
    text = as_text(name)
    if not (0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()):
        raise ValueError
    return json.dumps(text) + ":"


def _number(value: Any) -> float:
    if hasattr(value, "item"):  # unlike float(), it takes a tensor that needs gradients without a warning
        value = value.item()
    if isinstance(value, (str, bytes, bytearray)):
        raise TypeError
    return float(value)


def _seconds(timestamp: Any) -> float:
    try:
        seconds = float(timestamp.timestamp() if hasattr(timestamp, "timestamp") else timestamp)
        if math.isfinite(seconds):
            return seconds
    except Exception:
        pass
    warn_once(f"the timestamp {as_text(timestamp)[:60]} is not a datetime, so the present is used", "timestamp")
    return time.time()


def _step(step: Any) -> int | str:
    whole = whole_step(step)
    return "null" if whole is None else whole


def whole_step(step: Any) -> int | None:
    if step is None:
        return None
    try:
        try:
            whole = int(operator.index(step))
        except TypeError:
            whole = int(_number(step))
            if whole != _number(step):
                raise
        if abs(whole) < MAX_STEP:
            return whole
    except Exception:
        pass
    warn_once(f"the step {as_text(step)[:60]} is not a whole number, so the next in line is used", "step")
    return None


def plain(value: Any, depth: int = 0) -> Any:
    """Converts a value to what JSON can hold. What it has no form for becomes text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if value.bit_length() <= MAX_BITS else hex(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if depth < MAX_DEPTH:
        try:
            if isinstance(value, Mapping):
                return {as_text(key): plain(inner, depth + 1) for key, inner in value.items()}
            if isinstance(value, (list, tuple, set, frozenset)):
                return [plain(inner, depth + 1) for inner in value]
            return plain(value.tolist() if hasattr(value, "tolist") else value.numpy(), depth + 1)
        except Exception:
            pass
    return as_text(value)
