"""Declared inputs and outputs, and the values that fit them."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.validation import Reference, Text, VariableName, validate
from polyaxon.formats.polyaxon.v1 import inputs
from polyaxon.formats.polyaxon.v1_1.jinja import Jinja
from polyaxon.formats.polyaxon.v1_1.patterns import MAX_PATTERNS, size_of
from polyaxon.spec.fields import Count, Section, Value
from polyaxon.spec.scalars import shown, typed

RESERVED = ("globals", "params", "connections")
_TYPES: dict[str, str | None] = {
    **{name: name for name in ("int", "float", "bool", "str", "dict", "list")},
    "metric": "float",
    "metadata": "dict",
    "gcs": "gcs_path",
    "s3": "s3_path",
    "wasb": "azure_path",
    **dict.fromkeys(("path", "image", "uri", "uuid", "email", "date", "datetime"), "str"),
    **dict.fromkeys(("git", "file", "dockerfile", "artifacts", "event", "tensorboard"), "dict"),
    **dict.fromkeys(("any", "auth", "timedelta"), None),
}
"""For each type, that of version 1 which checks its values."""
_GENERIC = re.compile(r"(?P<outer>\w+)\[(?P<inner>.+)\]")


def _known_type(name: str) -> str:
    if name.lower() not in _TYPES and not (_GENERIC.fullmatch(name) or name[:1].isupper()):
        raise ValueError(f"{shown(name)} is not a type; {did_you_mean(name, _TYPES) or f'write {one_of(_TYPES)}'}")
    return name


class Validation(Section):
    delay: bool = False
    gt: float | None = None
    ge: float | None = None
    lt: float | None = None
    le: float | None = None
    multipleOf: Annotated[float, Field(gt=0)] | None = None
    minDigits: Count | None = None
    maxDigits: Count | None = None
    decimalPlaces: Count | None = None
    regex: Annotated[str, Field(max_length=500)] | None = None
    minLength: Count | None = None
    maxLength: Count | None = None
    contains: Value = None
    excludes: Value = None
    options: list[Any] | None = None
    minItems: Count | None = None
    maxItems: Count | None = None
    keys: list[str] | None = None
    containsKeys: list[str] | None = None
    excludesKeys: list[str] | None = None


_Rule = tuple[str, Callable[[Any, Any], bool]]
_OF_EACH_ITEM: dict[str, _Rule] = {
    "gt": ("above {:g}", lambda value, bound: value > bound),
    "ge": ("of {:g} or more", lambda value, bound: value >= bound),
    "lt": ("below {:g}", lambda value, bound: value < bound),
    "le": ("of {:g} or less", lambda value, bound: value <= bound),
    "multipleOf": ("that is a multiple of {:g}", lambda value, step: not Decimal(str(+value)) % Decimal(str(step))),
    "minDigits": ("of {} digits or more", lambda value, count: len(str(value).replace(".", "")) >= count),
    "maxDigits": ("of {} digits or fewer", lambda value, count: len(str(value).replace(".", "")) <= count),
    "decimalPlaces": ("of {} decimals or fewer", lambda value, count: len(str(value).partition(".")[2]) <= count),
    "minLength": ("of {} characters or more", lambda value, count: len(value) >= count),
    "maxLength": ("of {} characters or fewer", lambda value, count: len(value) <= count),
    "contains": ("that contains {}", lambda value, part: (str(part) if isinstance(value, str) else part) in value),
    "excludes": ("without {}", lambda value, part: (str(part) if isinstance(value, str) else part) not in value),
}
_OF_THE_WHOLE: dict[str, _Rule] = {
    "minItems": ("of {} items or more", lambda value, count: len(value) >= count),
    "maxItems": ("of {} items or fewer", lambda value, count: len(value) <= count),
    "keys": ("with just the keys {}", lambda value, keys: set(value) == set(keys)),
    "containsKeys": ("with the keys {}", lambda value, keys: set(value) >= set(keys)),
    "excludesKeys": ("without the keys {}", lambda value, keys: set(value).isdisjoint(keys)),
}


class Declaration(Section):
    name: str
    description: str = ""
    type: Annotated[str, Field(max_length=100), AfterValidator(_known_type)] | None = None
    value: Any = None
    isOptional: bool | None = None
    isList: bool = False
    isFlag: bool = False
    argFormat: Text | None = None
    connection: Reference | None = None
    toInit: bool = False
    toEnv: VariableName | None = None
    validation: Validation = Validation()
    delayValidation: bool = False
    options: list[Any] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name in RESERVED:
            raise ValueError(f"templates have {self.name} already; choose another name")
        if self.isFlag and self.item_type != "bool":
            raise ValueError("only a bool can be a flag; write `type: bool`")
        if self.value is not None and self.isOptional is False:
            raise ValueError("only what is optional can have a value; write `isOptional: true`")
        return self

    @property
    def item_type(self) -> str | None:
        """The type of the value, or of each item of a list. It is None for one that is not checked."""
        name = self.type or ""
        while (found := _GENERIC.fullmatch(name)) and found["outer"].lower() in ("optional", "list"):
            name = found["inner"]
        name = name.partition("[")[0].lower()
        return name if name in _TYPES else None

    @property
    def is_list(self) -> bool:
        return self.isList or (self.type or "").lower().removeprefix("optional[").startswith("list[")

    @property
    def takes_text(self) -> bool:
        return _TYPES.get(self.item_type or "") in inputs.TEXT_TYPES and not self.is_list

    def convert(self, written: Any, jinja: Jinja) -> Any:
        """Returns the value as the declared type. Raises ValueError if it does not fit."""
        if self.item_type == "image" and isinstance(written, dict) and written.keys() <= {"name", "connection"}:
            written = written.get("name", written)  # as early files of 1.1 have it
        value = self._converter.convert(written)
        is_collection = isinstance(value, list | dict)
        for item in (value.values() if isinstance(value, dict) else value) if is_collection else [value]:
            self._check(item, _OF_EACH_ITEM)
            self._check_choice(item, jinja)
        if is_collection:
            self._check(value, _OF_THE_WHOLE)
        return value

    @cached_property
    def _converter(self) -> inputs.Declaration:
        type_ = _TYPES.get(self.item_type or "")
        return inputs.Declaration.model_validate({"name": self.name, "type": type_, "is_list": self.is_list})

    @cached_property
    def _options(self) -> dict[str, Any] | None:
        listed = self.options if self.options is not None else self.validation.options
        is_text = _TYPES.get(self.item_type or "") in inputs.TEXT_TYPES
        return listed and {_comparable(str(one) if is_text else typed(one)): one for one in listed}  # type: ignore[return-value]

    def _check(self, value: Any, rules: dict[str, _Rule]) -> None:
        for key in self.validation.written(*rules):
            phrase, holds = rules[key]
            try:
                fits = holds(value, bound := getattr(self.validation, key))
            except (TypeError, ArithmeticError):
                fits = False
            if not fits:
                raise ValueError(f"{shown(value)} fails the {key} of {self.name}; write a value {phrase.format(bound)}")

    def _check_choice(self, value: Any, jinja: Jinja) -> None:
        if self._options and _comparable(value) not in self._options:
            choices = one_of(map(str, self._options.values()))
            raise ValueError(f"{shown(value)} is not among the options of {self.name}; write {choices}")
        if (pattern := self.validation.regex) and (matcher := jinja.patterns.matcher(pattern)):
            jinja.spend(size_of(pattern) * len(str(value)) // 10)
            if not matcher.isinstance_python(str(value)):
                raise ValueError(f"{shown(value)} fails the regex of {self.name}; write a value that matches {pattern}")


def declarations_in(at: Cursor, jinja: Jinja) -> Iterator[tuple[Declaration | None, Cursor]]:
    """Yields each entry of `inputs` or `outputs` with its place. A faulty one is reported, and is None."""
    if at.is_written and not isinstance(at.node.value, list):
        at.refuse("this is not a list; write one `- name: NAME` for each")
        return
    for entry in at:
        declaration = validate(Declaration, entry)
        if declaration and declaration.type and not declaration.item_type:
            (entry / "type").warning("values are not checked against this type; use a plain one, such as int or dict")
        if declaration and (pattern := declaration.validation.regex) and not jinja.patterns.matcher(pattern):
            advice = f"write up to {MAX_PATTERNS} valid ones, with no look-around, back-reference or large count"
            (entry / "validation" / "regex").warning(f"values are not checked against this pattern; {advice}")
        yield declaration, entry


def _comparable(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if is_whole else value, sort_keys=True)
