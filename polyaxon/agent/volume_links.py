"""Puts a volume at a relative path in a working folder, as a link."""

import shutil
from pathlib import Path


def link_volume(folder: Path, path: str, target: str) -> None:
    """What the code has at that path gives way, as it would under a mount. No link on the way is followed."""
    for part in path.split("/")[:-1]:
        folder = folder / part
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    link = folder / path.rpartition("/")[2]
    if link.is_symlink() or link.is_file():
        link.unlink()
    elif link.exists():
        shutil.rmtree(link)
    link.symlink_to(target)
