"""The routes that read what an experiment made: metrics, logs and outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import httpx

from polyaxon.client.transport import RECONNECT_FOR, Json, Transport, given, polls
from polyaxon.storage.streams import as_file


class ResultRoutes(Transport):
    def metrics(self, experiment: int, **filters: Any) -> Json:
        return self._json("GET", f"experiments/{experiment}/metrics/", params=given(**filters))

    def curves(self, experiment: int, **filters: Any) -> Json:
        return self._json("GET", f"experiments/{experiment}/curves/", params=given(**filters))

    def log_pages(self, experiment: int, *, follow: bool = False, **filters: Any) -> Iterator[Json]:
        """With `follow` it goes on until the experiment has ended, across restarts of the server."""
        query, pauses = given(follow=follow, **filters), polls()
        while True:
            page = self._insisting(
                lambda: self._json("GET", f"experiments/{experiment}/logs/", params=query),
                patience=RECONNECT_FOR if follow else 0,
            )
            yield page
            if not page["next"]:
                return
            query["cursor"] = httpx.URL(page["next"]).params["cursor"]
            pauses = polls() if page["results"] else pauses
            next(pauses)

    def outputs(self, experiment: int, path: str = "") -> Iterator[Json]:
        return self._results(f"experiments/{experiment}/outputs/", path=path)

    def preview(self, experiment: int, path: str) -> Json:
        return self._json("GET", f"experiments/{experiment}/outputs/preview/", params={"path": path})

    @contextmanager
    def outputs_archive(self, experiment: int, path: str = "") -> Iterator[IO[bytes]]:
        """A tar stream, to be read once from start to end."""
        with self._stream(f"experiments/{experiment}/outputs/archive/", params={"path": path}) as blocks:
            yield as_file(blocks)
