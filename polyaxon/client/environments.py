"""The client's methods for what runs ran in."""

from polyaxon.client.transport import Json, Transport, without_none


class EnvironmentCalls(Transport):
    def environments(self, pk: int, attempt: int | None = None) -> list[Json]:
        """Returns each replica's Python packages, image and machine."""
        params = without_none(attempt=attempt)
        return list(self._json("GET", f"experiments/{pk}/environment/", params=params)["results"])

    def diff(self, before: int, after: int) -> Json:
        """Returns what differs between two runs, under `params`, `setup`, `packages` and `code`."""
        return self._json("GET", f"experiments/{before}/diff/{after}/")
