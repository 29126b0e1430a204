"""A restore fills a home of its own, inside the real one. Only when that is whole do the two change places."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from polyaxon.agent.files.tree import remove_tree
from polyaxon.backends.local.job_folder import JobFolder
from polyaxon.home import DATABASE, Home
from polyaxon.server.core.errors import Refused
from polyaxon.server.ops.backup.archive import SECRETS
from polyaxon.server.ops.backup.files import BEFORE_UPGRADES, publish
from polyaxon.storage.files import try_to_lock

STORE = [DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", *SECRETS, BEFORE_UPGRADES]
STORE += ["storage", "working-copies", "run", "server.json"]


@contextmanager
def staged_home(home: Home, force: bool) -> Iterator[Home]:
    home.make()
    with home.start_lock.open("w") as start_lock, home.server_lock.open("a") as server_lock:
        fcntl.flock(start_lock, fcntl.LOCK_EX)  # a command that wants to start a server waits for us
        if not try_to_lock(server_lock):
            raise Refused(f"A server runs in {home.path}; run `polyaxon server stop` first.")
        _check_replaceable(home, force)
        staged = Home(home.path / ".restoring")
        remove_tree(staged.path)  # of a restore that was killed
        try:
            staged.make()
            yield staged
        finally:
            remove_tree(staged.path)


def swap_in(staged: Home, home: Home, storage: Path) -> Path | None:
    """Swaps the stores, and returns where the old one went. The database leaves first and arrives last."""
    names = [path.name for path in staged.path.iterdir() if path != staged.database]
    paths = (home.path / name for name in dict.fromkeys([*STORE, *names]))
    old = [path for path in paths if (path.exists() or path.is_symlink()) and not storage.is_relative_to(path)]
    aside = home.path / f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    moves = [(path, aside / path.name) for path in old] + [(staged.path / name, home.path / name) for name in names]
    with ExitStack() as undoing:
        if old:
            aside.mkdir(mode=0o700)
            undoing.callback(aside.rmdir)
        for source, target in moves:
            source.rename(target)
            undoing.callback(target.rename, source)
        publish(staged.database, home.database)
        undoing.pop_all()
    return aside if old else None


def _check_replaceable(home: Home, force: bool) -> None:
    if not force and (home.database.exists() or any(home.path.glob("storage/*"))):
        raise Refused(
            f"{home.path} already holds a store. Restore into another POLYAXON_HOME, or add --force, "
            "which moves that store aside."
        )
    # They write their logs and outputs by path, and so would write into the restored store.
    if job := next((path for path in home.path.glob("run/*/*/jobs/*") if JobFolder(path).is_supervised()), None):
        pk = job.parents[1].name.partition("-")[0]
        raise Refused(
            f"Experiment {pk} still runs in {home.path}. Run `polyaxon stop {pk}`, wait for its end, "
            "and stop the server; or restore into another POLYAXON_HOME."
        )
