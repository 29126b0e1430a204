"""The client's methods for the model registry."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import quote

from polyaxon.client.transport import Json, Transport, without_none
from polyaxon.storage.streams import as_file

REGISTER_TIMEOUT = 3600
"""Seconds to wait for a new version, whose files the server copies before it answers."""


class Models(Transport):
    """A reference is `NAME`, `NAME/VERSION` or `NAME@ALIAS`. Without a project, all of the user's are searched."""

    def models(self, project: str | None = None) -> Iterator[Json]:
        return self._results("models/", project=project)

    def model(self, name: str, project: str | None = None) -> Json:
        return next(self._results("models/", name=name, project=project))

    def update_model(self, name: str, project: str | None = None, new_name: str | None = None, **changes: Any) -> Json:
        body = changes | without_none(name=new_name)
        return self._json("PATCH", f"models/{self.model(name, project)['id']}/", json=body)

    def delete_model(self, name: str, project: str | None = None) -> None:
        self._request("DELETE", f"models/{self.model(name, project)['id']}/")

    def register_model(self, name: str, **source: Any) -> Json:
        """Registers the next version of a model, from `experiment` and `path` or from `logged_model`."""
        body = {"name": name, **without_none(**source)}
        return self._json("POST", "model-versions/", json=body, timeout=REGISTER_TIMEOUT)

    def model_versions(self, **filters: Any) -> Iterator[Json]:
        """Yields the versions of the `model` or the `experiment` with this id, newest first."""
        return self._results("model-versions/", **filters)

    def model_version(self, reference: str, project: str | None = None) -> Json:
        """Returns a version with its files and its lineage. A name alone stands for the latest."""
        name, version = split_reference(reference)
        query = without_none(name=name, version=version or None, project=project)
        return self._json("GET", "models/resolve/", params=query)

    def update_model_version(self, version_id: int, **changes: Any) -> Json:
        return self._json("PATCH", f"model-versions/{version_id}/", json=changes)

    def delete_model_version(self, version_id: int) -> None:
        self._request("DELETE", f"model-versions/{version_id}/")

    def logged_models(self, experiment: int) -> list[Json]:
        return list(self._json("GET", "logged-models/", params={"experiment": experiment})["results"])

    @contextmanager
    def model_archive(self, model_id: int | str) -> Iterator[IO[bytes]]:
        """Opens the files of a version, or of a logged model such as `m-1f3a…`, as a tar stream."""
        route = f"model-versions/{model_id}" if isinstance(model_id, int) else f"logged-models/{quote(model_id, '')}"
        with self._stream(f"{route}/archive/") as blocks:
            yield as_file(blocks)


def split_reference(reference: str) -> tuple[str, str]:
    """Splits a reference into a model's name and a version's number or `@ALIAS`, which is empty without either."""
    reference = re.sub("^models:/+", "", reference)
    name, sign, version = reference.rpartition("/" if "/" in reference else "@")
    if not name:
        return reference, ""
    return name, f"@{version}" if sign == "@" or not version else version
