"""Makes git repositories for jobs to clone."""

import re
import shutil
import subprocess
from pathlib import Path


def git(folder, *words):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-C", folder, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def git_programs():
    """The files with which an image can clone a folder, by their paths."""
    program = shutil.which("git")
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    upload_pack = {"bin/git-upload-pack": b'#!/bin/sh\nexec git upload-pack "$@"\n'}
    return {
        "bin/git": Path(program).read_bytes(),
        **upload_pack,
        **{one[1:]: Path(one).read_bytes() for one in libraries},
    }


def commit(folder, text):
    (folder / "version.txt").write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-m", text)


def make_repository(folder):
    """Its version.txt says `first` at the tag v1, `other` on the branch of that name, and `second` on main."""
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    commit(folder, "first")
    git(folder, "tag", "v1")
    git(folder, "checkout", "-b", "other")
    commit(folder, "other")
    git(folder, "checkout", "main")
    commit(folder, "second")
    return folder
