"""The base models and field types from which the sections of a file are declared."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from polyaxon.spec.placeholders import Placeholder, fill, readable
from polyaxon.spec.scalars import shown, typed


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _leave_out_empty_keys(cls, written: Any) -> Any:
        """Drops known keys that have no value, so that an override file can remove a section with `build:`."""
        if not isinstance(written, dict):
            return written
        return {key: value for key, value in written.items() if value is not None or key not in cls.model_fields}

    def written(self, *keys: str) -> list[str]:
        """Returns those of the keys that the file sets."""
        return [key for key in keys if key in self.model_fields_set]

    def allow_one_of(self, *keys: str) -> None:
        if len(written := self.written(*keys)) > 1:
            raise ValueError(f"{' and '.join(written)} exclude each other; keep one of them")


def matching(pattern: str, what: str, advice: str, samples: Mapping[Placeholder, str] | None = None) -> AfterValidator:
    """`samples` has the placeholders whose values always fit, each with the longest that it can have."""
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        if not compiled.fullmatch(filled := fill(text, samples) if samples else text):
            remedy = advice if filled == readable(filled) else "leave out what is known only once the run starts"
            raise ValueError(f"{shown(readable(text))} is not {what}; {remedy}")
        return text

    return AfterValidator(check)


LOWER_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
UPPER_CASE = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)

Count = Annotated[int, Field(ge=0, le=10**9)]
PositiveCount = Annotated[int, Field(ge=1, le=10**9)]
Value = Annotated[Any, BeforeValidator(typed)]
