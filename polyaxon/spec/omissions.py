"""The paths that an upload of code leaves out, as a submission reports them."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from pathlib import PurePosixPath

MAX_REPORTED = 500
MAX_ALIKE = 10
"""When more files of one type are left out of a folder, they are reported as one pattern, such as `data/*.jpg`."""
MAX_SHOWN = 5


class Omission(StrEnum):
    CREDENTIALS = "credentials"
    IGNORED = "ignored"
    LINK = "link"
    ENVIRONMENT = "environment"


HEADINGS = {
    Omission.CREDENTIALS: "credentials",
    Omission.IGNORED: "ignored",
    Omission.LINK: "linked to outside the folder",
    Omission.ENVIRONMENT: "Python environments",
}


def condensed(left_out: Mapping[str, Omission]) -> dict[str, Omission]:
    """Returns at most MAX_REPORTED printable paths, credentials and the shallowest first. A folder ends in `/`."""
    alike = Counter(map(_pattern, left_out))
    merged = {
        pattern if why is Omission.IGNORED and alike[pattern := _pattern(path)] > MAX_ALIKE else path: why
        for path, why in left_out.items()
    }
    paths = sorted(merged, key=lambda path: (merged[path] is not Omission.CREDENTIALS, path[:-1].count("/"), path))
    return {"".join(c if c.isprintable() else "?" for c in path): merged[path] for path in paths[:MAX_REPORTED]}


def summary(left_out: Mapping[str, Omission]) -> str:
    """Returns one line that says what was left out."""
    parts = []
    for why, heading in HEADINGS.items():
        if paths := [path for path in left_out if left_out[path] is why]:
            more = f" and {len(paths) - MAX_SHOWN} more" if len(paths) > MAX_SHOWN else ""
            parts.append(f"{', '.join(paths[:MAX_SHOWN])}{more} ({heading})")
    return f"Not uploaded: {'; '.join(parts)}."


def _pattern(path: str) -> str:
    file = PurePosixPath(path)
    return path if path.endswith("/") or not file.suffix else str(file.with_name(f"*{file.suffix}"))
