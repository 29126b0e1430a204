"""Checks a section as W&B does: a key that it does not know is only warned of."""

from collections.abc import Collection, Mapping

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.validation import Model, validate


def read_section(model: type[Model], at: Cursor, hints: Mapping[str, str] | None = None) -> Model | None:
    """Returns the section, or None if it is absent or has a mistake."""
    if not at.is_written:
        return None
    warn_of_others(at, model.model_fields, hints)
    found = validate(model, at.with_keys(model.model_fields) if isinstance(at.node.value, dict) else at)
    return found if at.is_valid else None


def warn_of_others(at: Cursor, known: Collection[str], hints: Mapping[str, str] | None = None) -> None:
    """Warns of each key that is not known. `hints` has the reason for those that people often write."""
    for key in at.node.entries:
        if key not in known and (at / key).is_written:
            advice = (hints or {}).get(key) or did_you_mean(key, known) or f"the keys here are {one_of(known)}"
            (at / key).warning(f"this key has no effect; {advice}")
