"""What the readers of a pipeline and of all within it share: the way to any dialect, the files and the limits."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from polyaxon.formats.core.limits import MAX_PIPELINE_WORK, MAX_STEP_BYTES, MAX_STEPS
from polyaxon.formats.core.reading import Dialect, Given, Reading
from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.templates import Sandbox
from polyaxon.formats.polyaxon.v1.merging import merge_sources
from polyaxon.spec.problems import InvalidSpec, Source


@dataclass
class Budget:
    steps: int = MAX_STEPS
    size: int = MAX_STEP_BYTES

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(MAX_PIPELINE_WORK)


@dataclass(frozen=True)
class Nesting:
    read: Callable[[Cursor, Given, "Nesting"], Reading]
    dialect_of: Callable[[Cursor], Dialect]
    budget: Budget = field(default_factory=Budget)
    folder: str = ""
    """That of the file that is being read. It and the names of the side files start from the first file's folder."""
    depth: int = 0
    """How many pipelines are around it."""
    outer_steps: Collection[str] = ()
    """The steps of the nearest of those."""

    def path_of(self, name: str) -> str:
        return _path(self.folder, name)

    def gather(self, names: Iterable[str], load: Callable[[str], str | None]) -> dict[str, str]:
        """Returns the texts of these steps' files, and of all that they name in turn. Missing ones are left out."""
        found: dict[str, str] = {}
        ahead = dict.fromkeys(map(self.path_of, names), True)
        while ahead and len(found) <= MAX_STEPS:
            path, is_step = ahead.popitem()
            if path in found or (text := load(path)) is None:
                continue
            found[path] = text
            with suppress(InvalidSpec):  # it is reported when the step is read
                at, folder = merge_sources([Source(path, text)]), posixpath.dirname(path)
                own = self.dialect_of(at).load_side_files(at, partial(_load_from, folder, load)) if is_step else {}
                ahead |= {_path(folder, name): False for name in own}
                ahead |= {_path(folder, name): True for name in files_of_steps(at) if is_step}
        return found


def files_of_steps(at: Cursor) -> Iterator[str]:
    """Yields the files that a step names, and those that the steps of a pipeline do."""
    named = at / "file"
    yield from (one.node.value for one in (named, *named) if isinstance(one.node.value, str))
    for step in at / "steps":
        yield from files_of_steps(step)


def _load_from(folder: str, load: Callable[[str], str | None], name: str) -> str | None:
    return load(_path(folder, name))


def _path(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
