"""On the local backend, points the run's DNS names at this machine where a script has built them itself.

Frameworks resolve names in C++, so the variables and arguments from which they take them are rewritten too.
"""

from __future__ import annotations

import json
import os
import re
import socket
import sys
from functools import wraps
from typing import Any, Callable

LOOPBACK = "127.0.0.1"


def install() -> None:
    names = json.loads(os.environ["POLYAXON_LOCAL_NAMES"])
    within_text = re.compile(rf"(?<![\w.-])(?<!\w/)(?:{names['qualified']})(?![\w.-])")

    def rewritten(text: Any) -> Any:
        return within_text.sub(LOOPBACK, text) if isinstance(text, str) else text

    def host(name: Any) -> Any:
        return LOOPBACK if name in names["short"] else rewritten(name)

    def address(where: Any) -> Any:
        return (host(where[0]), *where[1:]) if isinstance(where, tuple) and where else where

    for function in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        _change_argument(socket, function, 0, host)
    for method in ("connect", "connect_ex", "bind"):
        _change_argument(socket.socket, method, 1, address)
    _change_argument(type(os.environ), "__setitem__", 2, rewritten)
    os.environ.update({name: value for name, value in os.environ.items() if within_text.search(value)})
    if hasattr(sys, "argv"):  # Python 3.7 sets it later
        sys.argv[1:] = map(rewritten, sys.argv[1:])


def _change_argument(owner: Any, name: str, position: int, change: Callable[[Any], Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def changed(*args: Any, **options: Any) -> Any:
        return original(*(change(value) if at == position else value for at, value in enumerate(args)), **options)

    setattr(owner, name, changed)
