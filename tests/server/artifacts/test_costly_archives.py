"""Each reader of archives refuses one that is small or cheap to send, and costly to read."""

import hashlib
import io
import tarfile
import tracemalloc
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from polyaxon.agent import snapshot
from polyaxon.agent.files import archive
from polyaxon.agent.files.folder import Entry
from polyaxon.server.artifacts import saving, snapshots
from polyaxon.server.core.errors import Refused
from polyaxon.server.integrations.mlflow import artifacts
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.ops.backup import archive as backups
from polyaxon.storage.streams import as_file
from tests.support.archives import COSTLY, END, compressed, header

pytestmark = pytest.mark.usefixtures("database")


@contextmanager
def refused_cheaply(words):
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match=words):
            yield
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def upload(user, content):
    snapshots.receive(user, hashlib.sha256(content).hexdigest(), io.BytesIO(content))


@pytest.mark.parametrize("case", COSTLY)
def test_code_outputs_and_backups_refuse_it_in_little_memory(submit, case):
    experiment, (pieces, words) = submit(), COSTLY[case]
    manifest = backups.Manifest(made_at=datetime.now(UTC)).model_dump_json().encode().ljust(512)
    code = compressed(pieces)
    backup = compressed([archive.header_of(Entry(backups.MANIFEST, 512)), manifest]) + code

    with refused_cheaply(words):
        upload(experiment.user, code)
    with refused_cheaply(words):
        saving.receive(experiment, "master-0", as_file(pieces))
    with refused_cheaply(words), backups.reading(io.BytesIO(backup), "backup") as reader:
        list(reader.others())


def test_a_snapshot_is_limited_in_depth_in_implied_folders_and_in_what_follows_its_end(submit, tmp_path, monkeypatch):
    user, deepest = submit().user, compressed([header("a/" * 99 + "f") + END])
    upload(user, deepest)
    snapshot.unpack(io.BytesIO(deepest), tmp_path)
    assert (tmp_path / ("a/" * 99 + "f")).is_file()

    with refused_cheaply("starts with 'a/a/.* is over the limit of 100 folders deep"):
        upload(user, compressed([header("a/" * 100 + "f"), END]))
    with refused_cheaply("goes on after the end"):
        upload(user, compressed([header("f"), *[bytes(2**20)] * 100]))
    monkeypatch.setattr(snapshots, "MAX_NAME_BYTES", 10**6)
    with refused_cheaply("paths together are over the limit of 1 MB"):
        upload(user, compressed([header(f"{n}/" + "a/" * 98 + "f") for n in range(200)] + [END]))


def test_a_member_that_claims_more_than_the_stream_has_ends_the_reading():
    with pytest.raises(tarfile.ReadError, match="unexpected end of data"):
        list(archive.unpack(io.BytesIO(header("f", size=2**60))))


def test_an_artifact_with_too_long_a_path_is_refused(submit):
    caller = Caller(None, submit())
    run = caller.locate(caller.own_run.uuid.hex)
    with refused_cheaply("over the limit of 4,096 bytes"):
        artifacts.save(caller, run, "a/" * 20_000 + "f", io.BytesIO(), 0)
