"""The command line."""

import sys

# Since Rich is installed, httpx would spend a third of its import on a command line of its own.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
