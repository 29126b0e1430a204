"""Reads the `source` of a new version.

A source names something that the caller may read through this server, or a store that readers reach by themselves.
The server opens no path and no address that a caller gives.
"""

import re

from polyaxon.server.core.errors import Refused
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.registry import artifacts, rights
from polyaxon.server.registry import validation
from polyaxon.server.registry.access import find_alias, find_version
from polyaxon.server.registry.models import ModelVersion
from polyaxon.server.registry.registering import Source

STORES = ("s3", "gs", "wasbs", "abfss", "b2", "r2", "hdfs", "viewfs", "dbfs", "sftp", "ftp")
"""Not http: the client would send its reader's token for this server to any such address."""
MAX_LENGTH = 2000


def find(caller: Caller, uri: str, run_id: str = "") -> Source:
    scheme, _, rest = uri.partition(":")
    if len(uri) > MAX_LENGTH or ".." in re.split(r"[/\\]", rest):
        raise Refused(f"A version's source has at most {MAX_LENGTH:,} characters, and no '..'.")
    if scheme.lower() in STORES and rest.startswith("/"):
        return Source(caller.parts_of(caller.find_run(run_id))[-1] if run_id else None, location=uri, run_id=run_id)
    if scheme in ("models", "runs", "mlflow-artifacts") and (found := re.fullmatch("(?:/|///)([^/].*)", rest)):
        if scheme == "models":
            return _in_model(caller, found[1].rstrip("/"))
        if scheme == "mlflow-artifacts" and found[1].startswith(artifacts.PREFIX):
            owner, path = artifacts.to_read(caller, found[1])
            return Source(owner.run, owner, path)
        named, _, path = found[1].partition("/")
        if run_id not in ("", named):
            raise Refused(f"The source {uri[:200]!a} is not among the artifacts of the run {run_id[:64]!a}.")
        return _in_run(caller, named, path)
    raise Refused(
        f"{uri[:200]!a} cannot be a version's source. Log the model first, and give its models:/ or runs:/ URI; or give"
        f" an address in a store ({', '.join(STORES[:4])})."
    )


def _in_run(caller: Caller, run_id: str, path: str) -> Source:
    """Takes the latest of a reopened run's parts that has the path."""
    earliest, *later = caller.parts_of(caller.find_run(run_id))
    sources = (Source.in_run(part, path, run_id) for part in reversed(later))
    return next((source for source in sources if source.has_files), None) or Source.in_run(earliest, path, run_id)


def _in_model(caller: Caller, reference: str) -> Source:
    name, slash, which = reference.partition("/")
    if not slash and "@" not in name:
        logged = rights.logged_to_read(caller, name)
        return Source(logged.run, logged)
    version: ModelVersion | None
    if not slash:
        name, _, alias = name.rpartition("@")
        version = find_alias(rights.scope_of(caller).find_model(name), alias)
    elif which.isdecimal() or which.lower() == validation.LATEST:
        version = find_version(rights.scope_of(caller).find_model(name), which)
    else:
        staged = rights.scope_of(caller).find_model(name).versions.filter(stage=validation.stage_named(which))
        if not (version := staged.order_by("number").last()):
            raise Refused(f"The model {name} has no version in the stage {which}.")
    return Source(version.run, version)
