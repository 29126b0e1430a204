"""Tells from a file's path which media it is: as we and MLflow name it, or as people do."""

import posixpath
import re
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import unquote

from polyaxon.agent.files.folder import Entry
from polyaxon.tracking import images, media_files, sounds


class MediaKind(StrEnum):
    IMAGE = "image"
    AUDIO = "audio"
    HISTOGRAM = "histogram"
    TABLE = "table"
    TEXT = "text"
    HTML = "html"


KINDS = {
    **dict.fromkeys(images.EXTENSIONS, MediaKind.IMAGE),
    **dict.fromkeys(sounds.EXTENSIONS, MediaKind.AUDIO),
    **dict.fromkeys((".csv", ".tsv"), MediaKind.TABLE),
    **dict.fromkeys((".txt", ".md", ".json", ".yaml", ".yml"), MediaKind.TEXT),
    **dict.fromkeys((".html", ".htm"), MediaKind.HTML),
}
"""By extension. Only its content shows that a JSON file is a table."""
BY_NAME = {kind.value: kind for kind in MediaKind}

MLFLOW_IMAGE = re.compile(
    r"images/(?P<name>[^/]+?)(?P<mark>[+%])step(?P=mark)(?P<step>-?[0-9]{1,18})(?P=mark)timestamp(?P=mark)"
    r"(?P<time>[0-9]{1,14})(?P=mark)[^/]+"
)
"""MLflow has parted these fields with `%` and with `+`, and has written a key's slashes as `#` and as `~`."""
NOT_MEDIA = re.compile(r"^table_images/|(?:^|/)(?:\.|(?:offline-)?run-[0-9]{8}_[0-9]{6}-[^/]+/|hparams\.yaml$)")
"""Pictures in MLflow's tables, hidden files, wandb's folder, whose media a job logs anew, and Lightning's params."""
STEP = re.compile(r"(?<![a-z])(?P<unit>step|iter(?:ation)?|epoch)[-_= /]?(?P<step>[0-9]{1,18})(?![0-9])", re.IGNORECASE)


class Item(NamedTuple):
    """One file of media."""

    kind: MediaKind
    name: str
    step: int | None
    path: str
    size: int
    time: float
    replica: str = ""
    start: tuple[int, int] = (0, 0)
    """The id of the run and the attempt that logged it, where the path says so."""
    caption_path: str | None = None


def kind_of(path: str) -> MediaKind | None:
    if path.endswith(".table.json"):
        return MediaKind.TABLE
    return KINDS.get(posixpath.splitext(path)[1].lower())


def logged(entry: Entry) -> Item | None:
    """Reads the path of a file that `polyaxon.tracking` wrote, as KIND/NAME/FILE."""
    parts = entry.path.split("/")
    if len(parts) != 3 or parts[0] not in BY_NAME or not (found := media_files.FILE_NAME.fullmatch(parts[2])):
        return None
    return Item(
        kind=BY_NAME[parts[0]],
        name=unquote(parts[1]),
        step=int(found["step"]),
        path=f"{media_files.FOLDER}/{entry.path}",
        size=entry.size,
        time=int(found["time"]) / 1000,
        replica=found["replica"],
        start=(int(found["run"]), int(found["attempt"])),
    )


def other(entry: Entry) -> Item | None:
    """Reads the path of any other output. Without a step in it, the file is a series of its own."""
    path = entry.path
    if not (kind := kind_of(path)) or NOT_MEDIA.search(path):
        return None
    if found := MLFLOW_IMAGE.fullmatch(path):
        item = Item(
            kind, re.sub("[~#]", "/", found["name"]), int(found["step"]), path, entry.size, int(found["time"]) / 1000
        )
        return None if path.endswith("compressed.webp") else item
    if not (marks := list(STEP.finditer(path))):
        return Item(kind, path, None, path, entry.size, entry.modified)
    counter = max(reversed(marks), key=lambda mark: mark["unit"].lower() != "epoch")  # `epoch=2-step=300` is at 300
    name = STEP.sub(lambda mark: mark[0].removesuffix(mark["step"]) + "*", path)
    return Item(kind, name, int(counter["step"]), path, entry.size, entry.modified)
