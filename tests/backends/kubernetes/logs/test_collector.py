"""A rotation beside the container's end, in each order of the two and of the collector's looks."""

import asyncio

import pytest

from polyaxon.backends.kubernetes.client.api import Api
from polyaxon.backends.kubernetes.logs.collector import Collector
from polyaxon.backends.kubernetes.logs.copier import GREETING
from polyaxon.storage.logs import files
from tests.backends.kubernetes.logs.test_copier import line, stored
from tests.backends.kubernetes.test_call_counts import RUNNING, play, pod

FLOOD = b"x" * 300_000


class Kubelet:
    """Serves the newest file. A follower stays on its file until the container ends."""

    api = Api("test")

    def __init__(self, unended):
        self.newest, self.ended = line(0, GREETING) + line(1, FLOOD) + unended, asyncio.Event()

    async def chunks(self, path, query, read_timeout):
        if self.newest:
            yield self.newest[: int(query.get("limitBytes", len(self.newest)))]
        if query.get("follow") == "true":
            await self.ended.wait()


def collected(log, new_file, seconds_to_the_end, unended=b""):
    kubelet = Kubelet(unended)
    collector = Collector(kubelet, pod(0, RUNNING), log, [])

    async def life():
        await asyncio.sleep(5)
        kubelet.newest = new_file
        await asyncio.sleep(seconds_to_the_end)
        kubelet.ended.set()
        collector.container_ended.set()

    async def work():
        await asyncio.gather(life(), collector.collect(), asyncio.Event().wait())

    play(work(), 120)
    assert files.is_closed(log)
    return stored(log).replace(FLOOD, b"flood")


@pytest.mark.parametrize(
    ("new_file", "last_words"), [(b"", b""), (line(50, b"bye"), b"bye\n"), (line(50, b"bye").rstrip(), b"bye\n")]
)
@pytest.mark.parametrize("seconds_to_the_end", [0.1, 3, 60])
def test_a_rotation_that_cost_no_line_is_not_called_a_gap(tmp_path, new_file, last_words, seconds_to_the_end):
    assert collected(tmp_path / "log", new_file, seconds_to_the_end) == b"flood\n" + last_words


UNENDED = line(2, b"no newline").rstrip()


@pytest.mark.parametrize("seconds_to_the_end", [0.1, 3, 60])
def test_a_last_line_without_a_newline_survives_a_rotation(tmp_path, seconds_to_the_end):
    assert collected(tmp_path / "log", b"", seconds_to_the_end, UNENDED) == b"flood\nno newline\n"


@pytest.mark.parametrize(
    ("new_file", "expected"), [(UNENDED, b"no newline"), (line(2, b"no newline yet"), b"no newline yet")]
)
def test_a_last_line_that_is_read_again_is_stored_once(tmp_path, new_file, expected):
    same_file = line(1, FLOOD) + new_file

    assert collected(tmp_path / "log", same_file, 0.1, UNENDED) == b"flood\n" + expected + b"\n"


@pytest.mark.parametrize("new_file", [line(50, b" yet"), line(50, b" yet").rstrip()])
def test_a_line_goes_on_in_the_new_file(tmp_path, new_file):
    assert collected(tmp_path / "log", new_file, 60, UNENDED) == b"flood\nno newline yet\n"


def test_a_new_file_that_kubelet_cannot_read_is_not_taken_for_an_empty_one(tmp_path, monkeypatch):
    monkeypatch.setattr("polyaxon.backends.kubernetes.logs.collector.LAST_PASS_TIMEOUT", 0)

    log = collected(tmp_path / "log", b"unable to retrieve container logs", 60)

    assert log == b"flood\npolyaxon: the end of this log may be missing: unable to retrieve container logs\n"
