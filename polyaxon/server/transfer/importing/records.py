"""The shapes of what an import sends. Times are in milliseconds since 1970, as MLflow has them."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from polyaxon.server.metrics.logged_data import LARGEST_STEP, LATEST_TIME

EPOCH = datetime.fromtimestamp(0, UTC)


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd")


Text = Annotated[str, Field(max_length=1 << 20), AfterValidator(_storable)]
Key = Annotated[str, Field(min_length=1, max_length=250, pattern=r"^[^\x00]+$")]
Name = Annotated[str, Field(max_length=500), AfterValidator(_storable)]
Digest = Annotated[str, Field(max_length=36), AfterValidator(_storable)]
Pairs = Annotated[dict[Key, Text], Field(max_length=20_000)]
RunId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
ModelId = Annotated[str, Field(pattern="^m-[0-9a-f]{32}$")]
Id = Annotated[int, Field(ge=1, lt=2**63)]
Step = Annotated[int, Field(gt=-LARGEST_STEP, lt=LARGEST_STEP)]
Time = Annotated[int, Field(ge=0, lt=LATEST_TIME * 1000)]
Number = Annotated[int, Field(ge=1, lt=2**31 - 10**6)]


def moment(time: int | None) -> datetime | None:
    return None if time is None else EPOCH + timedelta(milliseconds=time)


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)  # most servers never import


class SourceExperiment(Record):
    id: Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
    name: Name
    deleted: bool = False
    created_at: Time | None = None
    updated_at: Time | None = None
    tags: Pairs = {}


class Dataset(Record):
    name: Name
    digest: Digest
    details: dict[Literal["source_type", "source", "schema", "profile"], Text] = {}
    tags: Pairs = {}


class Link(Record):
    model_id: Digest
    is_output: bool
    step: Step = 0


class Run(Record):
    id: RunId
    experiment: Id
    """The id that the experiment has here."""
    name: Text = ""
    user: Text = ""
    status: Literal["RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"]
    started_at: Time
    ended_at: Time | None = None
    deleted: bool = False
    params: Pairs = {}
    tags: Pairs = {}
    datasets: Annotated[list[Dataset], Field(max_length=10_000)] = []
    links: Annotated[list[Link], Field(max_length=100_000)] = []


class Stretch(Record):
    """Points of one metric, and the number and the CRC-32 of those before them in the source."""

    name: Key
    after: tuple[Annotated[int, Field(ge=0, lt=2**62)], Annotated[int, Field(ge=0, lt=2**32)]]
    points: str
    """Base64 of `points.PACKED`."""


class History(Record):
    id: RunId
    stretches: list[Stretch]


class Delivery(Record):
    """Says that more files of a run are on their way."""

    id: RunId


class LoggedModel(Record):
    id: ModelId
    experiment: Id
    name: Name
    run_id: RunId | None = None
    model_type: Name = ""
    status: Literal["PENDING", "READY", "FAILED"]
    deleted: bool = False
    created_at: Time
    updated_at: Time
    params: Pairs = {}
    tags: Pairs = {}


class ModelPoints(Record):
    id: ModelId
    points: list[tuple[RunId, Key, float, Step, Time, Name, Digest]]
    """The run, key, value, step and time of each, and its dataset's name and digest."""


class RegisteredModel(Record):
    key: Annotated[str, Field(pattern=r"^[0-9.]{1,32}$")]
    """Its time of creation, which a new name does not change."""
    name: Name
    description: Text = ""
    created_at: Time
    updated_at: Time
    tags: Pairs = {}
    aliases: dict[Annotated[str, Field(max_length=256)], Number] = {}
    last_number: Annotated[int, Field(ge=0, lt=2**31 - 10**6)] = 0


class Version(Record):
    model: Id
    """The id that its registered model has here."""
    number: Number
    description: Text = ""
    stage: Name = "None"
    source: Text = ""
    location: Text = ""
    run_id: RunId | None = None
    run_link: Text = ""
    logged_model_id: ModelId | None = None
    shares_files: bool = False
    """Its files are those of its logged model, which are all here."""
    created_at: Time
    updated_at: Time
    tags: Pairs = {}
