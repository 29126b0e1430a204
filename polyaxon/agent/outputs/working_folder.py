"""A job's working folder: finds what the job has made or changed there, and links volumes into it."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ..files.credentials import holds_private_key, is_credential
from ..files.folder import PARTIAL, Entry, Folder, make_parents
from ..files.tree import remove_tree
from ..snapshot import megabytes

CODE = "/code"
"""The working folder in a pod, and in an image that we build."""
IN_OUTPUTS = "working-folder"
"""The folder of the outputs that holds these files, apart from those that the job writes there itself."""
DISPLACED = f"{IN_OUTPUTS}-displaced"
"""Where a file goes that the job itself wrote to IN_OUTPUTS, if a file of the working folder needs its place."""

EXCLUDED_NAMES = re.compile(
    r"\.git|__pycache__|\.cache|\.(mypy|pytest|ruff|uv)[-_]cache|\.ipynb_checkpoints|\.triton|\.nv|torchinductor_.*"
    r"|node_modules|site-packages|__pypackages__|\.eggs|.*\.egg-info|\.tox|\.nox|\.pixi|\.conda|.*\.pyc"
)
EXCLUDED_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
"""The names of files that mark their folder as an environment or a cache."""
MAX_FILES = 100_000
"""The most files to keep, for the sake of the helper's memory. Beyond it, the fullest folder is left out."""
MAX_DEPTH = 50
MAX_PATH = 2000
LARGE_BYTES = 10**9
LARGE_FILES = 10_000


class WorkingFolder(Folder):
    """The working folder, seen as if it held only the files to keep."""

    def __init__(self, path: Path, exclude: Sequence[str], code: Mapping[str, Sequence[int]]) -> None:
        """Takes regular expressions to `exclude` (one that starts with `!` keeps), and the code's `fingerprints`."""
        super().__init__(path)
        self._rules = [(re.compile(rule.lstrip("!")), not rule.startswith("!")) for rule in reversed(exclude)]
        self._code = code
        self._code_folders = {file[: slash.end()] for file in code for slash in re.finditer("/", file)}
        self._read: set[int] = set()
        self._crowded: set[str] = set()

    def entries(self, after: str = "") -> Iterator[Entry]:
        return (entry for entry in sorted(self._scan("", {})) if entry.path > after)

    def entry(self, path: str) -> Entry:
        try:
            facts = (self.path / path).lstat()
        except NotADirectoryError as error:
            raise FileNotFoundError(path) from error
        except PermissionError:  # it may well be there
            return Entry(path)
        if stat.S_ISDIR(facts.st_mode):
            raise FileNotFoundError(path)
        return self._entry(path, facts)

    def warnings(self) -> list[str]:
        """Returns warnings for the history, about what cannot be kept and about what makes the rest large.

        It also counts anew the folders that had too many files, which other scans pass over.
        """
        problems: dict[str, str] = {}
        self._crowded.clear()
        kept = self._scan("", problems)
        found = [f"{path!a} in the working folder is not kept: {why}" for path, why in sorted(problems.items())[:5]]
        total = sum(entry.size for entry in kept)
        if total >= LARGE_BYTES or len(kept) >= LARGE_FILES:
            found.append(
                f"{_size(total)} in {_files(len(kept))} are kept from the working folder; the largest are"
                f" {_largest(kept, by_size=total >= LARGE_BYTES)}. Name what need not be kept in working_folder.exclude"
            )
        return found

    def _scan(self, folder: str, problems: dict[str, str]) -> list[Entry]:
        """Lists the files to keep below `folder`, which is empty or ends with a slash."""
        found: dict[str, list[Entry]] = {} if f"{folder}*" in self._crowded else {folder: []}
        count = 0
        for name in self._names(folder, problems):
            path = folder + name
            try:
                facts = os.lstat(f"{self.path}/{path}")
                if stat.S_ISDIR(facts.st_mode) and self._is_entered(f"{path}/", name):
                    found[f"{path}/"] = self._scan(f"{path}/", problems)
                    count += len(found[f"{path}/"])
                elif folder in found and self._is_kept(path, name, facts, problems):
                    found[folder].append(self._entry(path, facts))
                    count += 1
            except (FileNotFoundError, NotADirectoryError):  # the job has removed it meanwhile
                continue
            except PermissionError:
                problems[path] = "it may not be read"
            while count > MAX_FILES:  # only the largest part goes, so that a checkpoint beside a dataset stays
                crowded = max(found, key=lambda part: len(found[part]))
                count -= len(found.pop(crowded))
                self._crowded.add(crowded + "*" * (crowded == folder))
                problems[crowded + "*"] = f"it has the most files, and no more than {MAX_FILES:,} are kept"
        return [entry for part in found.values() for entry in part]

    def _is_entered(self, folder: str, name: str) -> bool:
        is_wanted = folder not in self._crowded and not self._is_excluded(folder, name)
        return is_wanted and not os.path.ismount(self.path / folder)

    def _names(self, folder: str, problems: dict[str, str]) -> list[str]:
        if folder.count("/") > MAX_DEPTH or len(os.fsencode(folder)) > MAX_PATH:
            problems[folder[:40] + "..."] = f"it lies more than {MAX_DEPTH} folders or {MAX_PATH:,} bytes deep"
            return []
        names = [child.name for child in (self.path / folder).iterdir() if not child.name.startswith(PARTIAL)]
        is_pip_target = folder not in self._code_folders and any(name.endswith(".dist-info") for name in names)
        is_hub_cache = "snapshots" in names and folder[:-1].rpartition("/")[2].startswith(("models--", "datasets--"))
        is_marked = is_pip_target or is_hub_cache or any(mark in names for mark in EXCLUDED_MARKERS)
        return [] if folder and is_marked and self._user_excludes(folder) is None else names

    def _is_kept(self, path: str, name: str, facts: os.stat_result, problems: dict[str, str]) -> bool:
        if tuple(self._code.get(path, ())) == _fingerprint(facts) or self._is_excluded(path, name):
            return False
        if stat.S_ISLNK(facts.st_mode):
            return not self._entry(path, facts).leads_out
        if not stat.S_ISREG(facts.st_mode):
            return False
        version = hash((path, *_fingerprint(facts)))
        if version not in self._read:
            (self.path / path).open("rb").close()  # a file that raises PermissionError could not be saved either
            if (is_credential(path) or holds_private_key(self.path / path)) and not self._is_asked_for(path, name):
                problems[path] = f"it may hold credentials; to keep it, add '!{name}' to working_folder.exclude"
                return False
            self._read.add(version)
        return True

    def _is_asked_for(self, path: str, name: str) -> bool:
        """Whether a `!` pattern names this very file. A wildcard is not enough to keep a credential."""
        return any(
            re.escape(name) in rule.pattern and rule.search(path) for rule, excludes in self._rules if not excludes
        )

    def _is_excluded(self, path: str, name: str) -> bool:
        verdict = self._user_excludes(path)
        return bool(EXCLUDED_NAMES.fullmatch(name)) if verdict is None else verdict

    def _user_excludes(self, path: str) -> bool | None:
        """Whether the user's last pattern that matches leaves the path out."""
        return next((excludes for rule, excludes in self._rules if rule.search(path)), None)

    def _entry(self, path: str, facts: os.stat_result) -> Entry:
        if not stat.S_ISLNK(facts.st_mode):
            return Entry(path, facts.st_size, facts.st_mtime, facts.st_mode & 0o777)
        return self._portable(Entry(path, 0, facts.st_mtime, link=os.readlink(self.path / path)), aliases=())


def fingerprints(folder: Path, restored: Collection[str] = ()) -> dict[str, tuple[int, int, int]]:
    """Returns a fingerprint of each file of the uploaded code, which shows later whether the job has changed it."""
    paths = (entry.path for entry in Folder(folder).entries() if entry.path not in restored)
    return {path: _fingerprint(os.lstat(f"{folder}/{path}")) for path in paths}


def displaced_path(path: str, is_taken: Callable[[str], bool]) -> str:
    """Returns a free path for an output that has to make way for a file of the working folder."""
    place = f"{DISPLACED}/{path.partition('/')[2] or path}"
    while is_taken(place):  # by one that an earlier attempt displaced
        place += "~"
    return place


def displacement_warnings(paths: Collection[str]) -> list[str]:
    """Returns a warning for the history if any outputs had to make way for kept files."""
    if not paths:
        return []
    others = f" and {_files(len(paths) - 1)} more" if len(paths) > 1 else ""
    return [f"the output {min(paths)!a}{others} had the path of a kept file, and moved into {DISPLACED}/"]


def link_volume(folder: Path, path: str, target: str) -> None:
    """Puts a link to a volume at a relative path. What the code has there gives way, as it would under a mount."""
    make_parents(folder, path, folder.stat())
    remove_tree(folder / path)
    (folder / path).symlink_to(target)


def _fingerprint(facts: os.stat_result) -> tuple[int, int, int]:
    """Returns size, time and inode. Uploaded files share a time, so only the inode shows that one replaced another."""
    return facts.st_size, facts.st_mtime_ns, facts.st_ino


def _largest(entries: list[Entry], *, by_size: bool) -> str:
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for entry in entries:
        top = "".join(entry.path.partition("/")[:2])
        sizes[top] += entry.size
        counts[top] += 1
    tops = [top for top, _ in (sizes if by_size else counts).most_common(3)]
    return ", ".join(f"{top[:100]} ({_size(sizes[top])}, {_files(counts[top])})" for top in tops)


def _files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"


def _size(size: int) -> str:
    return f"{size / 10**9:,.1f} GB" if size >= 10**9 else megabytes(size)
