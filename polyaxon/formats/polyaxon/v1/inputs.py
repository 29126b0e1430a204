"""Declared inputs and outputs, and the values that fit them."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from polyaxon.formats.core.report import one_of
from polyaxon.formats.core.tree import Place, ReadBudget, from_value
from polyaxon.formats.core.validation import fits_a_process
from polyaxon.spec.fields import LOWER_CASE, Section
from polyaxon.spec.scalars import Bare, number, shown, typed

TEXT_TYPES = {
    "str": (".*", "text"),
    "path": (".+", "data/train"),
    "uri": (r"[^:@]+:[^@]+@.+|[a-zA-Z][-+.\w]*://.+", "user:password@host"),
    "auth": ("[^:]+:.+", "user:password"),
    "gcs_path": ("gs://.+", "gs://bucket/path"),
    "s3_path": ("s3://.+", "s3://bucket/path"),
    "azure_path": ("wasbs?://[^@]+@.+", "wasbs://container@account.blob.core.windows.net/path"),
}
TypeName = Literal[
    "int", "float", "bool", "str", "dict", "dict_of_dicts", "list", "metric", "metadata",
    "path", "uri", "auth", "gcs_path", "s3_path", "azure_path",
]  # fmt: skip


class Declaration(Section):
    name: str
    description: str = ""
    type: Annotated[TypeName, LOWER_CASE] | None = None
    default: Any = None
    is_optional: bool = False
    is_list: bool = False
    is_flag: bool = False
    """A bool that templates show as `--name` or as nothing."""
    options: list[Any] = []
    """The only values allowed."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.is_flag and (self.type != "bool" or self.is_list):
            raise ValueError("only a single bool can be a flag; write `type: bool`")
        if typed(self.default) and not self.is_optional:
            raise ValueError("only what is optional can have a default; add `is_optional: true`")
        return self

    def convert(self, written: Any) -> Any:
        """Returns the value as the declared type. Raises ValueError if it does not fit."""
        if written is None and self.is_optional:
            return None
        if isinstance(written, str):
            fits_a_process(written)
        values = [self._convert_one(item) for item in (_list(written) if self.is_list else [written])]
        for value in values if self.options else ():
            if _comparable(value) not in self._allowed:
                raise ValueError(f"{shown(value)} is not among the options; write {one_of(map(str, self.options))}")
        return values if self.is_list else values[0]

    @cached_property
    def _allowed(self) -> set[Any]:
        return {_comparable(self._convert_one(option)) for option in self.options}

    def _convert_one(self, written: Any) -> Any:
        if self.type not in TEXT_TYPES:
            return _CONVERTERS[self.type](written)
        pattern, example = TEXT_TYPES[self.type]
        if not isinstance(written, str) or not re.fullmatch(pattern, written, re.DOTALL):
            raise ValueError(f"{shown(written)} is not of type {self.type}; write something like {example}")
        return str(written)


def _comparable(value: Any) -> Any:
    return json.dumps(value, sort_keys=True) if isinstance(value, list | dict) else value


def _int(written: Any) -> int:
    value = number(written)
    if value != int(value):
        raise ValueError(f"{shown(written)} is not of type int; write a whole number")
    return int(value)


def _float(written: Any) -> int | float | str:
    name = str(written).lower().replace(".", "").removeprefix("+").removesuffix("inity")
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(name) or number(written)


def _bool(written: Any) -> bool:
    value = typed(Bare(written))
    if value not in (True, False):
        raise ValueError(f"{shown(written)} is not of type bool; write true or false")
    return bool(value)


def _list(written: Any) -> list[Any]:
    if isinstance(value := _from_json(written), list):
        return value
    if not isinstance(written, str) or written.startswith(("[", "{")):
        raise ValueError(f"{shown(written)} is not a list; write [first, second]")
    return [Bare(item.strip()) for item in written.split(",") if item.strip()]


def _dict(written: Any) -> dict[str, Any]:
    if not isinstance(value := typed(_from_json(written)), dict):
        raise ValueError(f"{shown(written)} is not a map; write {{key: value}}")
    return value


def _from_json(written: Any) -> Any:
    try:
        return from_value(json.loads(written), Place(), ReadBudget()).plain() if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return written


_CONVERTERS: dict[str | None, Callable[[Any], Any]] = {
    None: typed,
    "int": _int,
    "float": _float,
    "metric": _float,
    "bool": _bool,
    "list": lambda written: typed(_list(written)),
    "dict": _dict,
    "metadata": _dict,
    "dict_of_dicts": lambda written: {key: _dict(value) for key, value in _dict(written).items()},
}
