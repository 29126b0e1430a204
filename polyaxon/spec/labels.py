"""The types of Kubernetes' labels and names, which files and the cluster profile share."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from polyaxon.spec.fields import matching
from polyaxon.spec.placeholders import ALPHANUMERIC

RESERVED_PREFIX = "polyaxon/"
EMPTY_IS_TEXT = BeforeValidator(lambda value: "" if value is None else value)
_LABEL = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"(?=[^/]{1,253}/)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_LABEL_ADVICE = "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"
QUALIFIED_NAME = rf"{_DOMAIN}/{_LABEL}"
"""The pattern of a key that has a domain, such as an extended resource's name."""


def _not_reserved(key: str) -> str:
    if key.startswith(RESERVED_PREFIX):
        raise ValueError(f"the prefix {RESERVED_PREFIX} is the platform's own; choose another")
    return key


LabelKey = Annotated[
    str, matching(rf"(?a)({_DOMAIN}/)?{_LABEL}", "a Kubernetes key", f"{_LABEL_ADVICE}, after an optional `domain/`")
]
LabelValue = Annotated[str, EMPTY_IS_TEXT, matching(rf"(?a)({_LABEL})?", "a label value", _LABEL_ADVICE, ALPHANUMERIC)]
OwnKey = Annotated[LabelKey, AfterValidator(_not_reserved)]
ObjectName = Annotated[
    str,
    matching(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", "a name in Kubernetes", "use lower-case letters, digits and `-`"),
]
