"""Chooses the reader for a URI."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from polyaxon.client.importing.artifacts import Places
from polyaxon.client.importing.folder import FolderSource
from polyaxon.client.importing.server import Api, ServerSource
from polyaxon.client.importing.source import BadSource, Complain, Source, without_credentials

DATABASES = ("postgres", "postgresql", "mysql", "mariadb", "mssql")


def open_source(uri: str, artifacts_from: str, complain: Complain) -> tuple[Source, Places, str]:
    """Returns the source, the places of its artifacts, and its name for people to read. Raises BadSource."""
    from polyaxon.client.importing.database import DatabaseSource  # SQLAlchemy is slow to import

    if artifacts_from and "://" not in artifacts_from and not Path(artifacts_from).expanduser().is_dir():
        raise BadSource(f"There is no folder {artifacts_from}.")
    scheme = found[1].lower() if (found := re.match(r"([A-Za-z]+)(\+\w+)?:/", uri)) else ""
    if scheme in ("http", "https"):
        return ServerSource(api := Api(uri), complain), Places(_near(Path.cwd()), api, artifacts_from), api.url
    if scheme in DATABASES:
        return DatabaseSource.at(uri), Places(_near(Path.cwd()), None, artifacts_from), without_credentials(uri)
    path = _path(uri, scheme).expanduser().absolute()
    try:
        if path.is_dir():
            return FolderSource(path, complain), Places([path, *_near(path.parent)], None, artifacts_from), str(path)
        if path.is_file():
            return DatabaseSource.in_file(path), Places(_near(path.parent), None, artifacts_from), str(path)
    except OSError as error:
        raise BadSource(f"{path} cannot be read: {error}") from None
    raise BadSource(f"There is no folder or database at {re.sub(r'[^/]*:.*@', '', str(path))}.")


def _path(uri: str, scheme: str) -> Path:
    if scheme == "sqlite":
        return Path(unquote(re.sub(r"^[^:]*:/{1,3}(file:)?", "", uri).partition("?")[0]))
    if scheme == "file" or uri.startswith("file:"):
        return Path(unquote(urlsplit(uri).path))
    if scheme or not uri:
        kinds = "a folder, a URL, or a database's URI, such as sqlite:///mlflow.db"
        raise BadSource(f"{without_credentials(uri)!r} cannot be imported; give {kinds}.")
    return Path(uri)


def _near(folder: Path) -> list[Path]:
    return [folder, folder / "mlartifacts"]
