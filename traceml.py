"""Gives a script outside a job `polyaxon.tracking` under the name `traceml`, as a hook does in a job.

It is a single file, so that it overwrites nothing of the original package, which Python prefers if both are installed.
"""

import sys

from polyaxon.agent.startup.polyaxon_hooks.library_imports import LibraryFinder

__path__: list[str] = []
sys.meta_path.insert(0, LibraryFinder())
