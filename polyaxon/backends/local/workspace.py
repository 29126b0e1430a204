"""One attempt's folder on this machine: its code, its ports and its jobs' folders."""

import glob
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from polyaxon.agent.files.tree import remove_tree
from polyaxon.agent.snapshot import unpack
from polyaxon.backends import library
from polyaxon.backends.base import Code
from polyaxon.backends.local.job_folder import JobFolder
from polyaxon.backends.local.ports import LOOPBACK, free_ports
from polyaxon.spawners.plan import Address, Plan
from polyaxon.storage.files import write_atomically

SET_ASIDE = "set-aside"
"""The folder, beside the workspaces, for those whose files could not be saved."""
OWN = ".own"


def has_own_folders(plan: Plan) -> bool:
    """Whether each job has a working folder to itself. A Job's completions count on that; other gangs share one."""
    return any(role.takes_turns or (role.batch and len(plan.replicas) > 1) for role in plan.spec.roles)


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path, self.code, self.library = path, path / "code", path / "library"
        self.scratch = path / ".scratch"  # any other name would be kept, as what a job wrote to `../`
        self.lock = path
        """The folder that is locked while files are moved to the outputs or back."""
        self._ports, self._drafts = path / "ports.json", path.with_name(f".drafts-{path.name}")

    def job(self, name: str) -> JobFolder:
        return JobFolder(self.path / "jobs" / name)

    def jobs(self) -> dict[str, JobFolder]:
        return {path.name: JobFolder(path) for path in self.path.glob("jobs/*")}

    def own_folders(self) -> list["OwnFolder"]:
        return [OwnFolder(self, path.name) for path in sorted(self.path.glob(f"{OWN}/*"))]

    @property
    def is_prepared(self) -> bool:
        return self._ports.exists()

    def prepare(self, plan: Plan, snapshot: Code | None) -> None:
        """Unpacks the code and picks the ports, once.

        Two workers may be at it, if one has outlasted its lease. So each fills a draft of its own, and the first to
        finish renames it into place. The other's rename fails, and changes nothing under the running jobs.
        """
        if self.is_prepared:
            return
        self._drafts.mkdir(parents=True, exist_ok=True)
        draft = Workspace(Path(tempfile.mkdtemp(dir=self._drafts)))
        try:
            draft._fill(snapshot)
            draft._pick_ports(plan, self.path.parent)
            draft.path.rename(self.path)
        except OSError:
            if not self.is_prepared:
                raise
        finally:
            remove_tree(draft.path)
            with suppress(OSError):  # the other's draft is still in it
                self._drafts.rmdir()

    def addresses(self) -> dict[str, Address]:
        return {job: Address(LOOPBACK, port) for job, port in json.loads(self._ports.read_text()).items()}

    def close(self) -> None:
        """Closes the workspace, so that no further job starts in it."""
        self._ports.unlink(missing_ok=True)

    @property
    def set_aside_as(self) -> "Workspace":
        return Workspace(self.path.parent / SET_ASIDE / self.path.name)

    def set_aside(self) -> None:
        self.set_aside_as.path.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # another worker was first
            self.path.rename(self.set_aside_as.path)

    def delete(self) -> None:
        remove_tree(self._drafts)
        remove_tree(self.path)

    def _fill(self, snapshot: Code | None) -> None:
        """Unpacks the code in a draft, which may be thrown away and whose path will change."""
        self.code.mkdir()
        if snapshot:
            with snapshot.open() as archive:
                unpack(archive, self.code)
        library.link(self.library)

    def _pick_ports(self, plan: Plan, root: Path) -> None:
        """Picks ports that no other attempt has. It looks after it has written, so of two that clash, one sees it."""
        names, promised = [replica.name for replica in plan.replicas], set[int]()
        while True:
            ports = free_ports(len(names), promised)
            write_atomically(self._ports, json.dumps(dict(zip(names, ports, strict=True))))
            if (promised := self._ports_of_others(root)).isdisjoint(ports):
                return

    def _ports_of_others(self, root: Path) -> set[int]:
        found: set[int] = set()
        for pattern in (".drafts-*/*/ports.json", "*/ports.json"):  # in this order, since drafts become workspaces
            names = glob.glob(pattern, root_dir=root)  # noqa: PTH207 - Path.glob fails if a folder goes meanwhile
            for file in {root / name for name in names} - {self._ports}:
                with suppress(OSError, ValueError):  # it has just been renamed or removed
                    found.update(json.loads(file.read_text()).values())
        return found


class OwnFolder(Workspace):
    """The part of a workspace in which one job has its own copy of the code."""

    def __init__(self, whole: Workspace, job: str) -> None:
        super().__init__(whole.path / OWN / job)
        self._whole, self._job, self.lock = whole, job, whole.lock

    def jobs(self) -> dict[str, JobFolder]:
        folder = self._whole.job(self._job)
        return {self._job: folder} if folder.path.exists() else {}

    @property
    def is_prepared(self) -> bool:
        return self._whole.is_prepared

    @property
    def set_aside_as(self) -> Workspace:
        return OwnFolder(self._whole.set_aside_as, self._job)

    def unpack(self, snapshot: Code | None) -> None:
        """Unpacks the code once, through a draft, as `prepare` does."""
        if self.path.exists():
            return
        self.path.parent.mkdir(exist_ok=True)
        draft = Workspace(Path(tempfile.mkdtemp(prefix=".draft-", dir=self._whole.path)))
        try:
            draft._fill(snapshot)
            draft.path.rename(self.path)
        except OSError:
            if not self.path.exists():
                raise
        finally:
            remove_tree(draft.path)
