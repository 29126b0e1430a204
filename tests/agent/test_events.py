import io
import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from polyaxon.agent import events

EVENTS = "train/events.out.tfevents.1"


class Server:
    """Gives lists one row a page."""

    def __init__(self):
        self.runs, self.outputs, self.asked = [], {}, []

    def add(self, pk, folder, files):
        self.runs.append({"id": pk, "folder": folder, "settled_at": None})
        self.outputs[pk] = files

    def request(self, route):
        self.asked.append(route)
        (_, pk, *rest), query = urlsplit(route).path.strip("/").split("/"), dict(parse_qsl(urlsplit(route).query))
        if rest == ["tensorboard-runs"]:
            return self._page(self.runs, query)
        if (files := self.outputs[int(pk)]) is None:
            raise events.PermanentError("the server answered 409: out of sight")
        if rest == ["outputs"]:
            return self._page([{"path": path, "size": len(content)} for path, content in files.items()], query)
        return io.BytesIO(files[query["path"]][int(query["offset"]) :])

    def _page(self, rows, query):
        at = int(query.get("cursor", 0))
        page = {"results": rows[at : at + 1], "next": f"/?cursor={at + 1}" if at + 1 < len(rows) else None}
        return io.BytesIO(json.dumps(page).encode())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(events, "request", (server := Server()).request)
    return server


@pytest.fixture
def copy(tmp_path):
    event_files = events.EventFileSync(9, tmp_path)

    def catch_up():
        event_files.catch_up()
        return {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    return catch_up


def test_event_files_grow_in_place_and_nothing_else_is_fetched(server, copy, tmp_path):
    server.add(1, "1-a", {"model.pt": b"weights", EVENTS: b"one"})
    assert copy() == {f"1-a/{EVENTS}": b"one"}

    with (tmp_path / "1-a" / EVENTS).open("rb") as held_open:
        server.outputs[1][EVENTS] += b"two"
        copy()
        assert held_open.read() == b"onetwo"
    assert server.asked[-1].endswith("offset=3")
    server.outputs[1][EVENTS] = b"new"
    assert copy() == {f"1-a/{EVENTS}": b"new"}


def test_runs_come_and_go_and_one_that_cannot_be_read_hinders_no_other(server, copy, capsys):
    server.add(1, "1", None)
    server.add(2, "2", {EVENTS: b"a"})
    assert set(copy()) == {f"2/{EVENTS}"}

    del server.runs[1]
    server.add(4, "3-sweep/4-lr=0.1", {EVENTS: b"b"})

    assert set(copy()) == {f"3-sweep/4-lr=0.1/{EVENTS}"}
    assert capsys.readouterr().out.count("Experiment 1 cannot be read: the server answered 409") == 1


def test_a_run_that_has_ended_is_read_once_more_and_then_left_alone(server, copy):
    server.add(1, "1", {EVENTS: b"a"})
    copy()
    server.outputs[1][EVENTS], server.runs[0]["settled_at"] = b"ab", "noon"
    assert copy() == {f"1/{EVENTS}": b"ab"}

    server.asked.clear()
    copy()

    assert server.asked == ["experiments/9/tensorboard-runs/?"]
