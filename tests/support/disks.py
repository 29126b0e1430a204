"""Small disks that really fill up. Mounting them needs root."""

import contextlib
import ctypes
import itertools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

CLONE_FS, CLONE_NEWNS = 0x200, 0x20000


@dataclass(frozen=True)
class Disk:
    path: Path

    def fill(self):
        with (self.path / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space left"):
            filler.writelines(itertools.repeat(bytes(1 << 20)))

    def use_up_inodes(self):
        (self.path / "filler").touch()
        with contextlib.suppress(OSError):
            for number in itertools.count():
                (self.path / f"filler-{number}").touch()

    def make_room(self):
        for filler in self.path.glob("filler*"):
            filler.unlink()


@contextlib.contextmanager
def small_disks():
    """Gives a function that mounts one. Only this thread and what it starts see them, so none outlives the tests."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_own_mounts())

        def mount(path, megabytes=32):
            path.mkdir(parents=True, exist_ok=True)
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,nr_inodes=2000", "small", path], check=True
            )
            stack.callback(subprocess.run, ["umount", "--lazy", path], check=True)
            return Disk(path)

        yield mount


@contextlib.contextmanager
def _own_mounts():
    with Path("/proc/thread-self/ns/mnt").open() as before, contextlib.chdir("."):
        _call("unshare", CLONE_NEWNS)
        try:
            subprocess.run(["mount", "--make-rslave", "/"], check=True)
            yield
        finally:
            _call("unshare", CLONE_FS)  # from any thread that was started meanwhile
            _call("setns", before.fileno(), CLONE_NEWNS)


def _call(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}; this test needs root")
