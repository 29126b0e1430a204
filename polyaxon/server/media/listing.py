"""Lists a run's media as series: the files that have one name, by step."""

import contextlib
import posixpath
import re
import threading
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from polyaxon.agent.files.folder import Entry
from polyaxon.agent.files.store import Store
from polyaxon.server.artifacts.outputs import unexpired_store
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.media import naming, tables
from polyaxon.server.media.naming import Item, MediaKind
from polyaxon.tracking.media_files import CAPTION, FOLDER

FILES_A_SECOND = 500
"""A walk is reused for a second for each so many files that it passed, so large outputs cost no more than small."""
MAX_CACHED_FILES = 500_000
MAX_FOUND_BY_NAME = 200
"""How many series are taken from files that were not logged as media, since the outputs may hold a whole data set."""
PAST_LOGGED = f"{FOLDER}/\U0010ffff"
MODEL_FILE = re.compile(r"MLmodel|.*\.safetensors|pytorch_model.*\.bin")


@dataclass(frozen=True)
class Series:
    kind: MediaKind
    name: str
    by_step: dict[int | None, list[Item]]
    """In order of step. A file without a step is alone in its series."""

    @property
    def steps(self) -> list[int]:
        return [step for step in self.by_step if step is not None]

    def at(self, step: int | None) -> list[Item]:
        """Returns the files of that step, or else of the nearest earlier one. With no step, those of the last."""
        if not (steps := self.steps):
            return self.by_step[None]
        place = len(steps) if step is None else bisect_right(steps, step)
        return self.by_step[steps[place - 1]] if place else []


@dataclass(frozen=True)
class Media:
    series: list[Series]
    left_out: int = 0
    """The number of series over MAX_FOUND_BY_NAME."""
    walked: int = 0

    @cached_property
    def size(self) -> int:
        return sum(len(items) for series in self.series for items in series.by_step.values())


def media_of(experiment: Experiment) -> Media:
    """Returns the run's series by name, those with steps first."""
    store = unexpired_store(experiment)
    key = (experiment.uuid, experiment.finished_at)  # so the last files show as soon as it has ended
    logged = _walks.reused((*key, FOLDER), lambda: _logged(store, experiment.pk))
    others = _walks.reused(key, lambda: _others(store))
    # A name that is also logged through another client is shown once, with the steps of both.
    merged = {(series.kind, series.name): series for series in others.series}
    for series in logged.series:
        twin = merged.get((series.kind, series.name))
        by_step = dict(sorted((twin.by_step | series.by_step).items())) if twin and twin.steps else series.by_step
        merged[series.kind, series.name] = Series(series.kind, series.name, by_step)
    in_order = sorted(merged.values(), key=lambda series: (None in series.by_step, series.name, series.kind))
    return Media(in_order, others.left_out)


class _Walks:
    """The recent walks of large outputs, in this process."""

    def __init__(self) -> None:
        self._kept: dict[object, tuple[float, Media]] = {}
        self._lock = threading.Lock()

    def reused(self, key: object, walk: Callable[[], Media]) -> Media:
        until, media = self._kept.get(key, (0, None))
        if media and time.monotonic() < until:
            return media
        media = walk()
        with self._lock:
            now = time.monotonic()
            kept = {other: it for other, it in self._kept.items() if now < it[0] and other != key}
            while sum(media.size for _, media in kept.values()) > MAX_CACHED_FILES:
                del kept[next(iter(kept))]
            if seconds := media.walked // FILES_A_SECOND:
                kept[key] = (now + seconds, media)
            self._kept = kept
        return media


_walks = _Walks()


def _logged(store: Store, run: int) -> Media:
    """Reads what `polyaxon.tracking` logged. A run that resumes this one writes here too, and is left out."""
    entries = list(store.below(FOLDER).entries())
    captions = {f"{FOLDER}/{entry.path}" for entry in entries if entry.path.endswith(CAPTION)}
    items = [
        item._replace(caption_path=item.path + CAPTION) if item.path + CAPTION in captions else item
        for item in map(naming.logged, filter(_can_be_named, entries))
        if item and item.start[0] <= run
    ]
    return Media(_as_series(items), walked=len(entries))


def _others(store: Store) -> Media:
    walked, items, models = 0, [], set()
    for entry in _all_but_logged(store):
        walked += 1
        folder, name = posixpath.split(entry.path)
        if folder and MODEL_FILE.fullmatch(name):
            models.add(folder)
        elif (item := naming.other(entry)) and entry.size and _can_be_named(entry):
            items.append(item)
    by_key = [item for item in items if _has_key(item)]
    by_name = _as_series(item for item in items if not _has_key(item) and not _is_incidental(item, models))
    by_name.sort(key=lambda series: (-len(series.steps), series.name.count("/")))
    kept = [_as_table_if_one(store, series) for series in by_name[:MAX_FOUND_BY_NAME]]
    return Media([*_as_series(by_key), *kept], len(by_name) - len(kept), walked)


def _all_but_logged(store: Store) -> Iterator[Entry]:
    entries = store.entries()
    for entry in entries:
        if entry.path.startswith(f"{FOLDER}/"):
            yield from (later for later in store.entries(PAST_LOGGED) if not later.path.startswith(f"{FOLDER}/"))
            return
        yield entry


def _can_be_named(entry: Entry) -> bool:
    """Says whether a request can ask for it. A link is left out, since it repeats another file."""
    return entry.link is None and not re.search("[\ud800-\udfff]", entry.path)


def _has_key(item: Item) -> bool:
    return bool(naming.MLFLOW_IMAGE.fullmatch(item.path))


def _is_incidental(item: Item, models: set[str]) -> bool:
    """Says whether it is a part of a model, such as a vocabulary, or what a library keeps beside the code."""
    if item.kind != MediaKind.TEXT:
        return False
    return posixpath.dirname(item.path) in models or (item.step is None and item.path.startswith("working-folder/"))


def _as_series(items: Iterable[Item]) -> list[Series]:
    """Groups the files. Of a step that was logged again after a restart, only the latest start's files count."""
    found: dict[tuple[MediaKind, str, bool], dict[int | None, list[Item]]] = defaultdict(dict)
    for item in sorted(items, key=lambda item: (item.step or 0, item.start, item.replica, item.time, item.path)):
        by_step = found[item.kind, item.name, item.step is None]
        if item.step in by_step and by_step[item.step][0].start == item.start:
            by_step[item.step].append(item)
        else:
            by_step[item.step] = [item]
    return [Series(kind, name, by_step) for (kind, name, _), by_step in found.items()]


def _as_table_if_one(store: Store, series: Series) -> Series:
    path = series.at(None)[0].path
    if series.kind == MediaKind.TEXT and path.lower().endswith(".json"):
        with contextlib.suppress(FileNotFoundError), store.open(path)[1] as content:
            if tables.is_table(path, content.read(tables.TELLING_BYTES)):
                return Series(MediaKind.TABLE, series.name, series.by_step)
    return series
