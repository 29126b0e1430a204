"""The routes about volumes, secrets, config maps and registries."""

from collections.abc import Iterator
from typing import Any

from polyaxon.client.names import segment
from polyaxon.client.transport import Json, Transport


class CatalogueRoutes(Transport):
    def catalogue(self) -> Iterator[Json]:
        return self._results("catalogue/")

    def entry(self, kind: str, name: str) -> Json:
        return self._json("GET", _entry(kind, name))

    def put_entry(self, kind: str, name: str, **fields: Any) -> Json:
        return self._json("PUT", _entry(kind, name), json=fields)

    def update_entry(self, kind: str, name: str, **changes: Any) -> Json:
        return self._json("PATCH", _entry(kind, name), json=changes)

    def delete_entry(self, kind: str, name: str) -> None:
        self._delete(_entry(kind, name))


def _entry(kind: str, name: str) -> str:
    return f"catalogue/{segment(kind, 'kind of entry')}/{segment(name, kind)}/"
