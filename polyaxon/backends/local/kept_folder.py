"""Keeps what an attempt's jobs wrote in their working folder, by moving it to their outputs once they have ended."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from polyaxon.agent.files.disk_full import disk_full_reason
from polyaxon.agent.files.folder import Entry
from polyaxon.agent.outputs.kept_files import KeptFiles, PeersFiles, completions_files, transfer
from polyaxon.agent.outputs.working_folder import WorkingFolder, fingerprints, link_volume
from polyaxon.backends.local.workspace import OwnFolder, Workspace
from polyaxon.storage.files import write_atomically

PLACES = ("outputs", "logs")
ABOVE = "above-working-folder"
"""The folder of the outputs for what a job wrote to `../`, which is the workspace."""
OURS = r"^((code|library|jobs)/|\.|ports\.json|keep\.json|kept\.json|save-(outputs|log))"


def kept_folders(workspace: Workspace) -> list["KeptFolder"]:
    return [KeptFolder(folder) for folder in workspace.own_folders()] or [KeptFolder(workspace)]


class KeptFolder:
    """A working folder. Its record lies in the workspace, so any process can finish what another began."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, path = workspace, workspace.path
        self._record, self._closed, self._loss = path / "keep.json", path / "kept.json", path / ".loss"

    def restore(
        self, outputs: Path, logs: Path, exclude: list[str], links: Mapping[str, str], completion: str | None = None
    ) -> None:
        """Brings back what earlier attempts left, links the volumes in, and notes what is code. It does so once.

        A `completion` starts with only the code, and its files are kept under that name.
        """
        with self._locked():
            if self.workspace.is_prepared and not (self._record.exists() or self._closed.exists()):
                record = {"outputs": str(outputs), "logs": str(logs), "exclude": exclude, "completion": completion}
                kept = self._files(record)
                if not completion:
                    kept.restore(self.workspace.code)
                for path, target in links.items():
                    link_volume(self.workspace.code, path, target)
                code = fingerprints(self.workspace.code, kept.known)
                if kept.known:
                    kept.watch(WorkingFolder(self.workspace.code, exclude, code), None)
                self._write(record | {"code": code}, kept)

    @property
    def loss(self) -> str:
        """Why the last save failed, for a message; empty if it did not. After a failure the folder is set aside."""
        return self._loss.read_text() if self._loss.exists() else ""

    def finish(self) -> None:
        """Once all jobs have ended, saves, and tells the history what is large or not kept."""
        if not (self._is_over and self._record.exists() and self._missing_markers()):
            return
        with self._opened() as found:
            if found and (markers := self._missing_markers()):
                folder, kept, _ = found
                warnings = kept.warnings(folder) + [
                    f"it wrote {'../' + stray.path!a}, outside its working folder. Such files are kept in {ABOVE}/, but"
                    " a resume does not bring them back and a pod would not keep them; upload that folder with --code"
                    for stray in islice(self._above.entries(), 1)
                ]
                self._move(found, warnings)
                for marker in markers:
                    marker.touch()

    def save_for_ended(self) -> None:
        """Saves before a bucket gets the outputs. While jobs run it copies, since gzip refuses a linked file."""
        if self._is_over:
            self.finish()
            return
        with self._opened() as found:
            if found:
                self._save(*found, may_link=False)  # the last job's end tries again, and reports what fails

    def close(self) -> bool:
        """Saves for the last time, after which the outputs may be another attempt's. Says if it left a warning."""
        with self._opened() as found:
            has_warned = bool(found and not self._is_unchanged and self._move(found, []))
            with contextlib.suppress(FileNotFoundError):
                self._record.rename(self._closed)
            return has_warned

    def _move(self, found: tuple[WorkingFolder, KeptFiles, dict[str, Any]], warnings: list[str]) -> bool:
        """Saves once no job runs, and says whether the history got a warning."""
        if failure := self._save(*found, may_link=True):
            place = self.workspace.set_aside_as.code
            loss = f"the files of its working folder could not be kept, and are set aside in {place}: {failure}"
            warnings = warnings if self.loss else [*warnings, loss]
            write_atomically(self._loss, loss)
        else:
            self._loss.unlink(missing_ok=True)
        for _, job in sorted(self.workspace.jobs().items())[:1]:
            for warning in warnings:
                job.warn(warning)
        return bool(warnings)

    def _save(self, folder: WorkingFolder, kept: KeptFiles, record: dict[str, Any], *, may_link: bool) -> str:
        """Saves the files, and returns the error if that failed for good. Raises OSError on a full disk."""
        try:
            kept.save(folder, final=True, may_link=may_link)
            above = f"{ABOVE}/{record['completion']}" if record.get("completion") else ABOVE
            for stray in self._above.entries():
                transfer(self._above, stray, Path(record["outputs"]), f"{above}/{stray.path}", may_link)
        except OSError as error:
            if disk_full_reason(error, self.workspace.path):
                raise
            return str(error)
        finally:
            if kept.known or record["known"]:
                self._write(record, kept)
        return ""

    def _missing_markers(self) -> list[Path]:
        """Lists the markers that are missing. A job's folder gets one with the first save after its end."""
        return [job.path / "kept" for job in self.workspace.jobs().values() if not (job.path / "kept").exists()]

    @property
    def _is_unchanged(self) -> bool:
        """Whether all was saved after the last process had ended. One that lost its supervisor may have written on."""
        jobs = self.workspace.jobs().values()
        return all("finished_at" in job.read() for job in jobs) and not self._missing_markers()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[WorkingFolder, KeptFiles, dict[str, Any]] | None]:
        with self._locked():
            record = self._read()
            # A job that was stopped by force can outlive the deletion of its outputs and logs.
            if not (record and self.workspace.code.is_dir() and any(Path(record[key]).exists() for key in PLACES)):
                yield None
                return
            kept = self._files(record)
            kept.known = {fields[0]: Entry(*fields) for fields in record["known"]}
            kept.displaced = set(record["displaced"])
            yield WorkingFolder(self.workspace.code, record["exclude"], record["code"]), kept, record

    def _files(self, record: Mapping[str, Any]) -> KeptFiles:
        outputs = Path(record["outputs"])
        if completion := record.get("completion"):
            return completions_files(outputs, completion)
        return PeersFiles(outputs) if isinstance(self.workspace, OwnFolder) else KeptFiles(outputs)

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._record.read_text()))
        except (FileNotFoundError, ValueError):  # a power cut came before the first job started
            return {}

    def _write(self, record: dict[str, Any], kept: KeptFiles) -> None:
        news = {"known": list(kept.known.values()), "displaced": list(kept.displaced)}
        write_atomically(self._record, json.dumps(record | news))
        with self._record.open() as file:  # it must outlast a power cut, after which it says where the files go
            os.fsync(file.fileno())

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(FileNotFoundError):  # another worker has removed the workspace
                lock = os.open(self.workspace.lock, os.O_RDONLY)
                stack.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @property
    def _above(self) -> WorkingFolder:
        return WorkingFolder(self.workspace.path, [OURS], {})

    @property
    def _is_over(self) -> bool:
        return all(folder.has_ended() for folder in self.workspace.jobs().values())
