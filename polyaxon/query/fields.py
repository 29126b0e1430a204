"""The fields of an experiment that queries and sorts can name, with their types."""

from dataclasses import dataclass
from enum import Enum, auto

from polyaxon.query.params import MAX_NAME_LENGTH
from polyaxon.query.scanning import Token, shown
from polyaxon.spec.messages import nearest

MAX_PARAM_DEPTH = 8


class Type(Enum):
    TEXT = auto()
    INTEGER = auto()
    TIME = auto()
    FLAG = auto()
    METRIC = auto()
    PARAM = auto()


TYPES = {
    **dict.fromkeys(("id", "priority", "attempt", "concurrency", "duration"), Type.INTEGER),
    **dict.fromkeys(("user.id", "project.id", "group.id", "origin.id", "build.id"), Type.INTEGER),
    **dict.fromkeys(("name", "description", "tags", "status", "reason", "kind", "commit", "image"), Type.TEXT),
    **dict.fromkeys(("backend", "framework", "type", "search_algorithm", "user.username", "project.name"), Type.TEXT),
    **dict.fromkeys(("group.name", "origin.name", "build.name", "mlflow_experiment"), Type.TEXT),
    **dict.fromkeys(("group.status", "origin.status", "build.status"), Type.TEXT),
    **dict.fromkeys(("created_at", "updated_at", "started_at", "finished_at"), Type.TIME),
    **dict.fromkeys(("independent", "dirty", "archived", "bookmarked"), Type.FLAG),
}
FAMILIES = {"params": Type.PARAM, "metric": Type.METRIC, "min": Type.METRIC, "max": Type.METRIC}
ALIASES = {
    "user": "user.username",
    "project": "project.name",
    "group": "group.id",
    "origin": "origin.id",
    "build": "build.id",
    "metrics": "metric",
    "declarations": "params",
}


@dataclass(frozen=True)
class Field:
    name: str
    """A key of TYPES or of FAMILIES."""
    path: tuple[str, ...] = ()
    """The member of a family: a metric's name, or the keys that lead to a param."""

    @property
    def type(self) -> Type:
        return FAMILIES.get(self.name) or TYPES[self.name]

    @property
    def key(self) -> str:
        return ".".join(self.path)

    def __str__(self) -> str:
        return ".".join((self.name, *self.path))


def read_field(token: Token) -> Field:
    if (name := ALIASES.get(token.text, token.text)) in TYPES:
        return Field(name)
    head, *rest = token.split(".", 1)
    if (family := ALIASES.get(head.text, head.text)) not in FAMILIES:
        raise token.error(f"there is no field {shown(token.text)}; {_suggestion(token.text)}")
    if not rest or not rest[0].text:
        raise token.error(f"a name is missing; write {head.text}.NAME")
    if family != "params":
        return Field(family, (rest[0].literal,))
    if len(keys := rest[0].split(".")) > MAX_PARAM_DEPTH:
        raise token.error(f"a param may lie {MAX_PARAM_DEPTH} keys deep; put quotes around a name that holds dots")
    if len((field := Field(family, tuple(key.literal for key in keys))).key) > MAX_NAME_LENGTH:
        raise token.error(f"this name is too long; a param is found by at most {MAX_NAME_LENGTH} characters")
    return field


def _suggestion(text: str) -> str:
    head, dot, rest = text.partition(".")
    if dot and (family := nearest(head, [*FAMILIES, "declarations"])):
        return f"did you mean {shown(f'{family}.{rest}')}?"
    if near := nearest(text, [*TYPES, *ALIASES]):
        return f"did you mean {shown(near)}?"
    plain = ", ".join(sorted({name.partition(".")[0] for name in TYPES}))
    return f"write metric.NAME, min.NAME, max.NAME, params.NAME, or one of {plain}"
