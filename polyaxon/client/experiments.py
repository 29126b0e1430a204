"""The routes that submit, list and steer experiments."""

import time
import uuid
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from polyaxon.client.projects import project_path
from polyaxon.client.transport import ApiError, Json, Transport, given, polls
from polyaxon.client.variables import own_environment, takes_the_environment

FINAL = ("succeeded", "failed", "stopped")


class ExperimentRoutes(Transport):
    def submit(self, project: str, content: str, **options: Any) -> Json:
        """The options are the route's. If the answer is lost it asks again, which cannot submit twice."""
        body = {"content": content, **self._environment(), **options}
        request = {"json": body, "headers": {"Idempotency-Key": uuid.uuid4().hex}}
        return self._insisting(lambda: self._make(f"{project_path(project)}experiments/", **request), patience=30)

    def dry_run(self, project: str, content: str, **options: Any) -> Json:
        return self._json("POST", f"{project_path(project)}dry-run/", json={"content": content, **options})

    def experiments(self, project: str | None = None, **filters: Any) -> Iterator[Json]:
        """Newest first. The filters are the route's: `query`, `sort`, `group`, `columns`, `status`."""
        return self._results(_experiments(project), **filters)

    def experiment_pages(self, project: str | None = None, **filters: Any) -> Iterator[Json]:
        return self._pages(_experiments(project), **filters)

    def experiments_csv(self, project: str | None = None, **filters: Any) -> Iterator[bytes]:
        with self._stream(f"{_experiments(project)}csv/", params=given(**filters), timeout=600) as blocks:
            yield from blocks

    def get(self, experiment: int) -> Json:
        return self._json("GET", f"experiments/{experiment}/")

    def update(self, experiment: int, **changes: Any) -> Json:
        return self._json("PATCH", f"experiments/{experiment}/", json=changes)

    def bookmark(self, experiment: int, *, remove: bool = False) -> None:
        self._request("DELETE" if remove else "PUT", f"experiments/{experiment}/bookmark/")

    def statuses(self, experiment: int) -> Iterator[Json]:
        return self._results(f"experiments/{experiment}/statuses/")

    def stop(self, experiment: int, *, force: bool = False) -> Json:
        return self._json("POST", f"experiments/{experiment}/stop/", json={"force": force})

    def suspend(self, experiment: int) -> Json:
        return self._json("POST", f"experiments/{experiment}/suspend/")

    def unsuspend(self, experiment: int) -> Json:
        return self._json("POST", f"experiments/{experiment}/unsuspend/")

    def restart(self, experiment: int, *, copy: bool = False, **options: Any) -> Json:
        body = {"copy": copy, **self._environment(), **given(**options)}
        return self._make(f"experiments/{experiment}/restart/", json=body)

    def resume(self, experiment: int, **options: Any) -> Json:
        return self._make(f"experiments/{experiment}/resume/", json=self._environment() | given(**options))

    def deletion_preview(self, *experiments: int) -> Json:
        """Tells what deleting them would take with it."""
        return self._json("GET", "experiments/deletion-preview/", params={"ids": ",".join(map(str, experiments))})

    def delete(self, experiment: int) -> None:
        """Returns once it is torn down and gone."""
        self._delete(f"experiments/{experiment}/")

    def app(self, experiment: int) -> Json:
        return self._insisting(lambda: self._json("GET", f"experiments/{experiment}/app/"))

    def app_link(self, experiment: int) -> Json:
        return self._json("POST", f"experiments/{experiment}/link/")

    def watch(self, experiment: int) -> Iterator[Json]:
        """The experiment, again and again, until it has ended."""
        for _ in polls():
            yield (found := self._insisting(lambda: self.get(experiment)))
            if found["status"] in FINAL:
                return

    def wait(self, experiment: int) -> Json:
        return next(found for found in self.watch(experiment) if found["status"] in FINAL)

    def _environment(self) -> Json:
        """Gives this process's variables to a local job of the user's own embedded server, and to no other."""
        return {"submitter_env": own_environment(self._on_warning)} if takes_the_environment(self.url) else {}

    def _make(self, path: str, **options: Any) -> Json:
        """Makes an experiment. At the server's rate limit it waits its turn."""
        has_warned = False
        while True:
            try:
                return self._json("POST", path, **options)
            except ApiError as error:
                if error.status != HTTPStatus.TOO_MANY_REQUESTS or error.retry_after is None:
                    raise
                if not has_warned:
                    self._on_warning(f"{error} Waiting...")
                has_warned = True
                time.sleep(max(1, error.retry_after))


def _experiments(project: str | None) -> str:
    return f"{project_path(project) if project else ''}experiments/"
