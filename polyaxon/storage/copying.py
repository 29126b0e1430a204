"""Copies a file for a worker that may lose its lease meanwhile."""

from collections.abc import Callable

from polyaxon.agent.files import store
from polyaxon.agent.files.store import Store
from polyaxon.storage.streams import reading_from


def copy_under_lease(source: Store, path: str, target: Store, confirm_lease: Callable[[], None]) -> None:
    """Asks first and after each block, so a late copy never lands on what a job has written or removed since."""
    confirm_lease()
    entry, content = store.read(source, path)

    def read(size: int) -> bytes:
        block = content.read(size)
        confirm_lease()
        return block

    with content:
        confirm_lease()
        store.overwrite(target, entry, reading_from(read))
