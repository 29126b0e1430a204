"""JSON columns that have a Python type."""

from typing import TYPE_CHECKING, Any, TypeVar

from django.db import models
from django.db.models.query_utils import DeferredAttribute
from pydantic import TypeAdapter

if TYPE_CHECKING:
    Value = TypeVar("Value")
    Json = models.JSONField[Value, Value]
    """Annotates a column that holds plain lists and maps."""


class _Parsed(DeferredAttribute):
    """Parses on first use, so that a row which cannot be read fails alone, and not the whole query."""

    def __get__(self, instance: Any, cls: Any = None) -> Any:
        value = super().__get__(instance, cls)
        if isinstance(value, dict | list):
            self.__set__(instance, value := self.field.adapter.validate_python(value))  # type: ignore[attr-defined]
        return value

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.field.attname] = value


class TypedJSONField(models.JSONField):
    """Holds a pydantic model, a dataclass or a tuple of them. To queries and to migrations it is plain JSON."""

    descriptor_class = _Parsed

    def __init__(self, shape: Any, *, sparse: bool = False, **options: Any) -> None:
        """With `sparse`, the values that equal their defaults are not stored."""
        self.adapter, self.sparse = TypeAdapter(shape), sparse
        super().__init__(**options)

    def get_prep_value(self, value: Any) -> Any:
        if isinstance(value, dict | list | str | int | float | None):  # a lookup of one key passes its plain value
            return value
        return self.adapter.dump_python(value, mode="json", exclude_defaults=self.sparse)

    def clone(self) -> Any:
        return models.JSONField(**self.deconstruct()[3])

    def deconstruct(self) -> Any:
        name, _, args, options = super().deconstruct()
        return name, "django.db.models.JSONField", args, options
