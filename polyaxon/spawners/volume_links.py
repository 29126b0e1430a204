"""Links volumes into a working folder that the platform did not fill: an image's, or a notebook's."""

import posixpath
import shlex
from collections.abc import Mapping


def link_commands(links: Mapping[str, str]) -> list[str]:
    """Gives a shell command for each relative path and its target. Nothing but an earlier link is replaced."""
    steps = []
    for path, target in links.items():
        link, parent = shlex.quote(f"./{path}"), shlex.quote(f"./{posixpath.dirname(path)}")
        refusal = shlex.quote(f"a volume cannot be mounted at ./{path}, which exists: choose another path")
        steps.append(f"[ -L {link} ] || [ ! -e {link} ] || {{ echo {refusal} >&2; exit 1; }}")
        steps.append(f"mkdir -p {parent} && ln -sfn {shlex.quote(target)} {link} || exit")
    return steps
