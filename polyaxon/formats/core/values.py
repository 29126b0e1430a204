"""The kinds of text that several dialects have."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from polyaxon.formats.core.limits import MAX_TEXT_BYTES, TEXT_TOO_LONG
from polyaxon.spec.fields import matching

RESERVED_PREFIX = "polyaxon/"

_LABEL = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"(?=[^/]{1,253}/)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_LABEL_ADVICE = "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"


def fits_a_process(text: str) -> str:
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise ValueError(TEXT_TOO_LONG)
    return text


def _not_reserved(key: str) -> str:
    if key.startswith(RESERVED_PREFIX):
        raise ValueError(f"the prefix {RESERVED_PREFIX} is the platform's own; choose another")
    return key


_EMPTY_IS_TEXT = BeforeValidator(lambda value: "" if value is None else value)

Text = Annotated[str, _EMPTY_IS_TEXT, AfterValidator(fits_a_process)]
VariableName = Annotated[
    str, matching(r"(?a)[A-Za-z_]\w{0,254}", "a variable name", "use letters, digits and `_`, and no digit first")
]
LabelKey = Annotated[
    str, matching(rf"(?a)({_DOMAIN}/)?{_LABEL}", "a Kubernetes key", f"{_LABEL_ADVICE}, after an optional `domain/`")
]
OwnKey = Annotated[LabelKey, AfterValidator(_not_reserved)]
LabelValue = Annotated[str, _EMPTY_IS_TEXT, matching(rf"(?a)({_LABEL})?", "a label value", _LABEL_ADVICE)]
Reference = Annotated[str, matching(r"(?a)\w[-\w.]{0,252}", "a name", "use letters, digits, `-`, `_` and `.`")]
Image = Annotated[
    str,
    matching(
        r"(?a)(?=.{1,512}$)([\w.-]+:[0-9]+/)?\w[\w./-]*(:\w[\w.-]*)?(@\w+:[0-9a-fA-F]+)?",
        "an image",
        "write name, name:tag or host:port/name:tag, with no spaces",
    ),
]
