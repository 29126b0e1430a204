"""The routes that upload code."""

import os
from http import HTTPStatus
from pathlib import Path
from typing import IO

from polyaxon.client.accounts import AccountRoutes
from polyaxon.client.transfers import Meter, Progress, silent
from polyaxon.client.transport import ApiError, Json
from polyaxon.spec.omissions import summary


class CodeRoutes(AccountRoutes):
    def has_code(self, digest: str) -> bool:
        return self._exists(f"code/{digest}/")

    def upload_folder(
        self, folder: str | os.PathLike[str], revision: str | None = None, progress: Progress = silent
    ) -> Json:
        """Packs and sends a folder as `polyaxon run` does. Gives the options that `submit` takes about the code."""
        from polyaxon.client.snapshots import snapshot_of  # slow to import, so only for the programs that need it

        with snapshot_of(Path(folder), revision, self.about["code_limit"]) as snapshot:
            if snapshot.left_out:
                self._on_warning(summary(snapshot.left_out))
            if not self.has_code(snapshot.digest):
                self._put_code(snapshot.digest, snapshot.archive, progress)
            return snapshot.options

    def upload_code(self, digest: str, archive: IO[bytes], progress: Progress = silent) -> None:
        """Sends an archive of the caller's making, unless it holds credentials that it does not ask for."""
        from polyaxon.client.ignoring import unasked_credentials

        if found := unasked_credentials(archive):
            raise ApiError(
                HTTPStatus.BAD_REQUEST,
                f"The archive was not sent, since it holds credentials: {', '.join(found[:10])}. Leave them out, as"
                f" upload_folder does, or ask for each in the archive's .polyaxonignore, with a line `!{found[0]}`.",
            )
        self._put_code(digest, archive, progress)

    def _put_code(self, digest: str, archive: IO[bytes], progress: Progress) -> None:
        size = archive.seek(0, os.SEEK_END)
        archive.seek(0)
        headers = {"Content-Type": "application/gzip", "Content-Length": str(size)}
        self._json(
            "PUT", f"code/{digest}/", content=Meter(progress, size).blocks(archive), headers=headers, timeout=600
        )
