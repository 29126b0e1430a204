"""The client's methods for media and tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from polyaxon.client.transport import Json, Transport, without_none
from polyaxon.storage.streams import as_file


class MediaMethods(Transport):
    def media(self, experiment: int, name: str | None = None, *, step: int | None = None) -> Json:
        """Returns the series of media in `results`, each with its `steps` and the `files` of `step`.

        A series that lacks the step gives its nearest earlier one. With no step, each gives its last.
        """
        return self._json("GET", f"experiments/{experiment}/media/", params=without_none(name=name, step=step))

    def media_files(self, experiment: int, name: str | None = None, *, step: int | None = None) -> Iterator[Json]:
        """Yields the files of every step, or of `step` or the nearest before it."""
        return self._results(f"experiments/{experiment}/media/files/", name=name, step=step)

    def table(
        self,
        experiment: int,
        path: str,
        *,
        sort: int | None = None,
        descending: bool = False,
        offset: int = 0,
        limit: int = 100,
    ) -> Json:
        """Returns the `columns` and some `rows` of a table in the outputs. `sort` is a column's place, from 0."""
        query = without_none(path=path, sort=sort, descending=descending, offset=offset, limit=limit)
        return self._json("GET", f"experiments/{experiment}/outputs/table/", params=query)

    @contextmanager
    def open_output(self, experiment: int, path: str) -> Iterator[IO[bytes]]:
        """Opens one output file, to be read once from start to end."""
        with self._stream(f"experiments/{experiment}/outputs/file/", params={"path": path}) as blocks:
            yield as_file(blocks)
