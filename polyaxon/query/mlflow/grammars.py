"""What each of MLflow's searches may name, and how it may be compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Family(StrEnum):
    ATTRIBUTE = "attributes"
    METRIC = "metrics"
    PARAM = "params"
    TAG = "tags"
    DATASET = "datasets"


@dataclass(frozen=True)
class Rule:
    """The type of a field's values, and the operators that it takes."""

    type: type[str | int | float]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Grammar:
    attributes: Mapping[str, Rule]
    families: Mapping[Family, Rule]
    """The families whose keys are free, such as tags."""
    ordered_by: tuple[str, ...]
    """The attributes and the families by which it can be ordered."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    datasets: Mapping[str, Rule] = field(default_factory=dict)
    converts_values: bool = False
    """Whether a number may stand for its text, and the reverse."""


ORDERING = ("=", "!=", "<", "<=", ">", ">=")
NUMBER, INTEGER = Rule(float, ORDERING), Rule(int, ORDERING)
TEXT = Rule(str, ("=", "!=", "LIKE", "ILIKE"))
LISTED_TEXT = Rule(str, (*TEXT.operators, "IN", "NOT IN"))
OPTIONAL_TEXT = Rule(str, (*TEXT.operators, "IS NULL", "IS NOT NULL"))
CHOICE = Rule(str, ("=", "!=", "IN", "NOT IN"))

FAMILY_NAMES = {
    **dict.fromkeys(("attributes", "attribute", "attr", "run"), Family.ATTRIBUTE),
    **dict.fromkeys(("metrics", "metric"), Family.METRIC),
    **dict.fromkeys(("params", "param", "parameters", "parameter"), Family.PARAM),
    **dict.fromkeys(("tags", "tag"), Family.TAG),
    **dict.fromkeys(("datasets", "dataset"), Family.DATASET),
}

_OF_RUNS = {
    "run_id": LISTED_TEXT,
    **dict.fromkeys(("run_name", "user_id", "status", "artifact_uri"), TEXT),
    **dict.fromkeys(("start_time", "end_time"), NUMBER),
}
RUNS = Grammar(
    _OF_RUNS,
    {Family.METRIC: NUMBER, Family.PARAM: OPTIONAL_TEXT, Family.TAG: OPTIONAL_TEXT},
    ordered_by=(*_OF_RUNS, Family.METRIC, Family.PARAM, Family.TAG),
    aliases={
        **dict.fromkeys(("created", "Created"), "start_time"),
        **dict.fromkeys(("run name", "Run name", "Run Name"), "run_name"),
    },
    datasets=dict.fromkeys(("name", "digest", "context"), LISTED_TEXT),
)
EXPERIMENTS = Grammar(
    {"name": TEXT, "experiment_id": CHOICE, "creation_time": INTEGER, "last_update_time": INTEGER},
    {Family.TAG: OPTIONAL_TEXT},
    ordered_by=("name", "experiment_id", "creation_time", "last_update_time"),
)
_OF_LOGGED_MODELS = {
    **dict.fromkeys(("model_id", "name", "model_type", "source_run_id"), LISTED_TEXT),
    **dict.fromkeys(("status_message", "artifact_location"), LISTED_TEXT),
    **dict.fromkeys(("status", "experiment_id"), CHOICE),
    **dict.fromkeys(("creation_timestamp", "last_updated_timestamp"), NUMBER),
}
LOGGED_MODELS = Grammar(
    _OF_LOGGED_MODELS,
    {Family.METRIC: NUMBER, Family.PARAM: LISTED_TEXT, Family.TAG: LISTED_TEXT},
    ordered_by=(*_OF_LOGGED_MODELS, Family.METRIC),
    aliases={
        **dict.fromkeys(("creation_time", "creation_timestamp_ms"), "creation_timestamp"),
        **dict.fromkeys(("last_updated_time", "last_updated_timestamp_ms"), "last_updated_timestamp"),
    },
    converts_values=True,
)
REGISTERED_MODELS = Grammar(
    {"name": LISTED_TEXT},
    {Family.TAG: TEXT},
    ordered_by=("name", "last_updated_timestamp"),
    aliases={"timestamp": "last_updated_timestamp"},
)
MODEL_VERSIONS = Grammar(
    {"name": LISTED_TEXT, "run_id": LISTED_TEXT, "source_path": TEXT, "version_number": INTEGER},
    {Family.TAG: TEXT},
    ordered_by=("name", "version_number", "creation_timestamp", "last_updated_timestamp"),
    converts_values=True,
)
