"""The client's method that imports from MLflow."""

import os
from collections.abc import Callable, Collection
from contextlib import closing
from typing import Any

from polyaxon.client.transport import Json, Transport


class Imports(Transport):
    def import_mlflow(
        self,
        uri: str | os.PathLike[str],
        project: str,
        *,
        experiments: Collection[str] = (),
        artifacts: bool = True,
        artifacts_from: str = "",
        bring_back: bool = False,
        on_progress: Callable[[Any], None] = lambda report: None,
        on_problem: Callable[[str], None] = lambda text: None,
    ) -> Json:
        """Imports what is new in the source, and returns the counts and problems. A bad source raises ValueError."""
        from polyaxon.client.importing import importer, opening, report, sending, source  # these load NumPy

        done = report.Report(project, on_progress, on_problem)
        found, places, done.source = opening.open_source(os.fspath(uri), artifacts_from, done.complain)
        target = sending.Target(self, project, {"source": done.source, "bring_back": bring_back})
        names = [experiments] if isinstance(experiments, str) else experiments
        with closing(found):
            try:
                importer.Importer(found, places if artifacts else None, target, done).run(names)
            except source.Unreadable as error:
                raise source.BadSource(f"{done.source} cannot be read: {error}") from None
        return done.as_json()
