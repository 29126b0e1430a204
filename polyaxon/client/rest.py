"""The client's methods, one for each route of the REST API."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from http import HTTPStatus
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import httpx

from polyaxon.client.environments import EnvironmentCalls
from polyaxon.client.grouping import GroupingCalls
from polyaxon.client.imports import Imports
from polyaxon.client.locating import Locator
from polyaxon.client.media import MediaMethods
from polyaxon.client.models import Models
from polyaxon.client.progress import ByteCounter, Progress, no_progress
from polyaxon.client.routes import project_path, segment
from polyaxon.client.settings import checked_url, current_token, token_for
from polyaxon.client.transport import (
    DOT_NAMES,
    RECONNECT_TIMEOUT,
    ApiError,
    Json,
    poll_with_backoff,
    without_none,
)
from polyaxon.client.variables import is_own_local_server, submitter_environment
from polyaxon.client.views import ViewCalls
from polyaxon.spec.omissions import summary
from polyaxon.storage.streams import as_file

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

FINAL_STATUSES = ("succeeded", "failed", "stopped")
MAX_PAGE_SIZE = 1000


class Client(EnvironmentCalls, GroupingCalls, Imports, MediaMethods, Models, ViewCalls):
    """A client of the REST API. Experiments, projects and log pages are the API's JSON objects."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        on_lost: Callable[["Client"], None] | None = None,
        on_warning: Callable[[str], None] = lambda text: None,
    ) -> None:
        """Prepares the connection. Without a `url` it finds the server as the command line does.

        `on_lost` is called about once a second while a wait has lost the server.
        """
        if url is not None:
            if token is None:
                token = token_for(url := checked_url(url, "The address"))
            super().__init__(url, token, on_lost=on_lost or (lambda client: None), on_warning=on_warning)
            return
        locator = Locator(logger.warning)
        token = current_token() if token is None else token
        super().__init__(locator.url, token, on_lost=on_lost or locator.reconnect, on_warning=on_warning)
        locator.match_environment(self)

    def me(self) -> Json:
        return self._json("GET", "me/")

    @cached_property
    def about(self) -> Json:
        """The signed-in user and the server's facts, fetched on first use."""
        return self.me()

    def tokens(self) -> Iterator[Json]:
        return self._results("tokens/")

    def create_token(self, name: str, expires_in: str, *, credentials: tuple[str, str] | None = None) -> Json:
        """Creates an API token. `credentials`, a username and a password, are sent in place of the client's token."""
        return self._json("POST", "tokens/", json={"name": name, "expires_in": expires_in}, auth=credentials)

    def revoke_token(self, token_id: int) -> None:
        self._request("DELETE", f"tokens/{token_id}/")

    def set_password(self, old: str, new: str) -> None:
        self._request("POST", "me/password/", json={"old_password": old, "new_password": new})

    def login_link(self, page: str = "/") -> Json:
        return self._json("POST", "me/login-link/", json={"next": page})

    def create_user(self, username: str, *, admin: bool = False) -> Json:
        return self._json("POST", "users/", json={"username": username, "admin": admin})

    def invite(self, username: str) -> Json:
        return self._json("POST", f"users/{_user_segment(username)}/invitation/")

    def projects(self) -> Iterator[Json]:
        return self._results("projects/")

    def project(self, name: str) -> Json:
        return self._json("GET", project_path(name))

    def create_project(self, name: str, description: str = "") -> Json:
        return self._json("POST", "projects/", json={"name": name, "description": description})

    def update_project(self, name: str, **changes: Any) -> Json:
        return self._json("PATCH", project_path(name), json=changes)

    def delete_project(self, name: str) -> None:
        """Deletes a project, and returns once its experiments are torn down and it is gone."""
        self._delete(project_path(name))

    def members(self, project: str) -> Iterator[Json]:
        return self._results(f"{project_path(project)}members/")

    def add_member(self, project: str, username: str, role: str = "member") -> Json:
        return self._json("POST", f"{project_path(project)}members/", json={"username": username, "role": role})

    def set_member(self, project: str, username: str, role: str) -> Json:
        return self._json("PUT", _member_path(project, username), json={"role": role})

    def remove_member(self, project: str, username: str) -> None:
        self._request("DELETE", _member_path(project, username))

    def audit(self, project: str) -> Iterator[Json]:
        """Yields the project's audit events, newest first."""
        return self._results(f"{project_path(project)}audit/")

    def catalogue(self) -> Iterator[Json]:
        return self._results("catalogue/")

    def entry(self, kind: str, name: str) -> Json:
        return self._json("GET", _entry_path(kind, name))

    def put_entry(self, kind: str, name: str, **fields: Any) -> Json:
        return self._json("PUT", _entry_path(kind, name), json=fields)

    def update_entry(self, kind: str, name: str, **changes: Any) -> Json:
        return self._json("PATCH", _entry_path(kind, name), json=changes)

    def delete_entry(self, kind: str, name: str) -> None:
        self._delete(_entry_path(kind, name))

    def cluster(self) -> Json:
        return self._json("GET", "cluster/")

    def has_code(self, digest: str) -> bool:
        return self._exists(f"code/{digest}/")

    def upload_folder(
        self, folder: str | os.PathLike[str], revision: str | None = None, progress: Progress = no_progress
    ) -> Json:
        """Packs and sends a folder as `polyaxon run` does. Returns the options about the code that `submit` takes."""
        from polyaxon.client.snapshots import snapshot_of  # slow to import, so only for the programs that need it

        with snapshot_of(Path(folder), revision, self.about["code_limit"]) as snapshot:
            if snapshot.left_out:
                self._on_warning(summary(snapshot.left_out))
            if not self.has_code(snapshot.digest):
                self._put_code(snapshot.digest, snapshot.archive, progress)
            return snapshot.options

    def upload_code(self, digest: str, archive: IO[bytes], progress: Progress = no_progress) -> None:
        """Sends an archive of the caller's making, unless it holds credentials that it does not ask for."""
        from polyaxon.client.ignore_files import unlisted_credentials

        if found := unlisted_credentials(archive):
            raise ApiError(
                HTTPStatus.BAD_REQUEST,
                f"The archive was not sent, since it holds credentials: {', '.join(found[:10])}. Leave them out, as"
                f" upload_folder does, or ask for each in the archive's .polyaxonignore, with a line `!{found[0]}`.",
            )
        self._put_code(digest, archive, progress)

    def submit(self, project: str, content: str, **options: Any) -> Json:
        """Submits a file's text with the route's options. It retries if the answer is lost, and never submits twice."""
        body = {"content": content, **self._environment(), **options}
        request = {"json": body, "headers": {"Idempotency-Key": uuid.uuid4().hex}}
        return self._retrying(
            lambda: self._create_experiment(f"{project_path(project)}experiments/", **request), retry_for=30
        )

    def dry_run(self, project: str, content: str, **options: Any) -> Json:
        return self._json("POST", f"{project_path(project)}dry-run/", json={"content": content, **options})

    def experiments(self, project: str | None = None, **filters: Any) -> Iterator[Json]:
        """Yields experiments, newest first. The filters include `query`, `sort`, `group`, `columns` and `status`."""
        return self._results(_experiments_path(project), **filters)

    def experiment_pages(self, project: str | None = None, **filters: Any) -> Iterator[Json]:
        return self._pages(_experiments_path(project), **filters)

    def experiments_csv(self, project: str | None = None, **filters: Any) -> Iterator[bytes]:
        with self._stream(f"{_experiments_path(project)}csv/", params=without_none(**filters), timeout=600) as blocks:
            yield from blocks

    def runs_frame(self, project: str | None = None, **filters: Any) -> "DataFrame":
        """Returns what `experiments` lists as a pandas frame, with a column for each param and metric."""
        from polyaxon.client import frames  # it needs pandas

        return frames.of_runs(self.experiments(project, **{"limit": MAX_PAGE_SIZE} | filters))

    def history_frame(self, *experiments: int | Iterable[int], **filters: Any) -> "DataFrame":
        """Returns the points of these runs' metrics as a pandas frame. The filters are those of `metrics`."""
        from polyaxon.client import frames  # it needs pandas

        return frames.of_histories((pk, self.metrics(pk, **filters)) for pk in _ids(experiments))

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
        body = {"copy": copy, **self._environment(), **without_none(**options)}
        return self._create_experiment(f"experiments/{experiment}/restart/", json=body)

    def resume(self, experiment: int, **options: Any) -> Json:
        return self._create_experiment(
            f"experiments/{experiment}/resume/", json=self._environment() | without_none(**options)
        )

    def steps(self, pipeline: int) -> list[Json]:
        """Returns a pipeline's steps, each after those that it needs."""
        return list(self._retrying(lambda: self._json("GET", f"experiments/{pipeline}/steps/"))["results"])

    def firings(self, schedule: int, **filters: Any) -> Iterator[Json]:
        """Yields what has become of a schedule's due times, newest first."""
        return self._results(f"experiments/{schedule}/firings/", **filters)

    def fire(self, schedule: int) -> Json:
        """Fires a schedule now, and returns the firing once it has its run or has been refused."""
        asked = self._json("POST", f"experiments/{schedule}/firings/")

        def look() -> Json:
            return next(firing for firing in self.firings(schedule, limit=10) if firing["id"] == asked["id"])

        seen = (self._retrying(look) for _ in poll_with_backoff())
        return next(firing for firing in seen if firing["outcome"] != "requested")

    def move(self, *experiments: int | Iterable[int], project: str) -> Json:
        """Moves ended runs to another project, with all that belongs to them. Either all move or none does."""
        return self._json("POST", "experiments/move/", json={"ids": _ids(experiments), "project": project})

    def deletion_preview(self, *experiments: int) -> Json:
        """Returns what else would be deleted with these experiments."""
        return self._json("GET", "experiments/deletion-preview/", params={"ids": ",".join(map(str, experiments))})

    def delete(self, experiment: int) -> None:
        """Deletes an experiment, and returns once it is torn down and gone."""
        self._delete(f"experiments/{experiment}/")

    def app(self, experiment: int) -> Json:
        return self._retrying(lambda: self._json("GET", f"experiments/{experiment}/app/"))

    def app_link(self, experiment: int) -> Json:
        return self._json("POST", f"experiments/{experiment}/link/")

    def watch(self, experiment: int) -> Iterator[Json]:
        """Yields the experiment at each poll, until it has ended."""
        for _ in poll_with_backoff():
            yield (found := self._retrying(lambda: self.get(experiment)))
            if found["status"] in FINAL_STATUSES:
                return

    def wait(self, experiment: int) -> Json:
        return next(found for found in self.watch(experiment) if found["status"] in FINAL_STATUSES)

    def metrics(self, experiment: int, **filters: Any) -> Json:
        return self._json("GET", f"experiments/{experiment}/metrics/", params=without_none(**filters))

    def curves(self, experiment: int, **filters: Any) -> Json:
        return self._json("GET", f"experiments/{experiment}/curves/", params=without_none(**filters))

    def log_pages(self, experiment: int, *, follow: bool = False, **filters: Any) -> Iterator[Json]:
        """Yields the log's pages. With `follow` it goes on until the experiment ends, across restarts of the server."""
        page, pauses = None, poll_with_backoff()
        while True:
            page = self._retrying(
                partial(self.log_page, experiment, page, follow=follow, **filters),
                retry_for=RECONNECT_TIMEOUT if follow else 0,
            )
            yield page
            if not page["next"]:
                return
            pauses = poll_with_backoff() if page["results"] else pauses
            next(pauses)

    def log_page(self, experiment: int, after: Json | None = None, **filters: Any) -> Json:
        """Returns the log's first page, or the one `after` a page that has a `next`. It never waits."""
        cursor = httpx.URL(after["next"]).params["cursor"] if after else None
        return self._json("GET", f"experiments/{experiment}/logs/", params=without_none(cursor=cursor, **filters))

    def outputs(self, experiment: int, path: str = "") -> Iterator[Json]:
        return self._results(f"experiments/{experiment}/outputs/", path=path)

    def preview(self, experiment: int, path: str) -> Json:
        return self._json("GET", f"experiments/{experiment}/outputs/preview/", params={"path": path})

    @contextmanager
    def outputs_archive(self, experiment: int, path: str = "") -> Iterator[IO[bytes]]:
        """Opens the outputs as a tar stream, to be read once from start to end."""
        with self._stream(f"experiments/{experiment}/outputs/archive/", params={"path": path}) as blocks:
            yield as_file(blocks)

    def _put_code(self, digest: str, archive: IO[bytes], progress: Progress) -> None:
        size = archive.seek(0, os.SEEK_END)
        archive.seek(0)
        headers = {"Content-Type": "application/gzip", "Content-Length": str(size)}
        self._json(
            "PUT", f"code/{digest}/", content=ByteCounter(progress, size).blocks(archive), headers=headers, timeout=600
        )

    def _environment(self) -> Json:
        """Returns the field with this process's variables, which only the user's own local server is sent."""
        return {"submitter_env": submitter_environment(self._on_warning)} if is_own_local_server(self.url) else {}

    def _create_experiment(self, path: str, **options: Any) -> Json:
        """Posts a request that creates an experiment. At the server's rate limit it waits and tries again."""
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


def _ids(given: Iterable[int | Iterable[int]]) -> list[int]:
    """Takes ids and collections of them, such as a frame's index."""
    parts = (one if isinstance(one, Iterable) and not isinstance(one, str) else [one] for one in given)
    return [int(pk) for part in parts for pk in part]


def _member_path(project: str, username: str) -> str:
    return f"{project_path(project)}members/{_user_segment(username)}/"


def _entry_path(kind: str, name: str) -> str:
    return f"catalogue/{segment(kind, 'kind of entry')}/{segment(name, kind)}/"


def _experiments_path(project: str | None) -> str:
    return f"{project_path(project) if project else ''}experiments/"


def _user_segment(username: str) -> str:
    """Writes a username as one part of a route. An account that 0.1.0 let be called `..` is written `~..`."""
    return f"~{username}" if username in DOT_NAMES else segment(username, "user")
