import os

import pytest

from polyaxon.agent.loggers.metric_files import MAX_LINE, MetricFile
from tests.support.event_files import scalar


@pytest.fixture
def path(tmp_path):
    return tmp_path / "metrics"


def follow(kind, path, *names):
    file = MetricFile(kind, str(path), names, "/var/log/m")
    return lambda final=False: [
        line.get("text") or line.get("metrics") or line["warning"] for line in file.read(final=final)
    ]


def test_a_line_waits_for_its_end_and_only_those_with_a_name_are_sent(path):
    read = follow("text", path, "loss")
    assert read() == []

    path.write_text("starting\nloss=1\r\nloss=0.")
    assert read() == ["loss=1"]

    path.write_text("starting\nloss=1\r\nloss=0.5")
    assert read(final=True) == ["loss=0.5"]


def test_a_file_that_is_written_anew_gives_each_line_once(path):
    read, seen = follow("text", path), []

    for text in ("a=1\n", "", "a=1\na=2\n", "a=3\n", "a=4\n"):
        path.write_text(text)
        seen += read()

    assert seen == ["a=1", "a=2", "a=3", "a=4"]


def test_a_huge_line_is_cut_between_its_words(path):
    words = [f"loss={number}" for number in range(200_000)]
    path.write_text("x" * 10**5 + " " + " ".join(words))

    pieces = follow("text", path, "loss")(final=True)

    assert max(map(len, pieces)) <= MAX_LINE
    assert [word for piece in pieces for word in piece.split() if "x" not in word] == words


def test_json_lines_give_their_declared_keys(path):
    path.write_text('{"loss": "0.5", "epoch": "1"}\n\nnot json\n{"loss": 0.25, "acc": null}')

    assert follow("json", path, "loss", "acc")(final=True) == [
        {"loss": "0.5"},
        {"loss": 0.25},
        "/var/log/m, where its metrics are read, has lines that are not JSON objects, which are left out",
    ]


def test_events_are_named_by_their_tag_and_their_folder(path):
    for folder, value in (("train", 1), ("test", 2)):
        (path / folder).mkdir(parents=True)
        tags = [scalar(tag, value, 0) for tag in ("accuracy_1", "accuracy_top5", f"{folder}/loss")]
        (path / folder / "events.out.tfevents.1.host").write_bytes(b"".join(tags))
    read = follow("events", path, "test/accuracy", "train/loss")

    assert sorted(read(), key=str) == [{"test/accuracy": 2}, {"train/loss": 1}]
    assert read(final=True) == []


@pytest.mark.parametrize(
    ("kind", "make", "words"),
    [
        ("text", lambda _: None, "was not written"),
        ("text", os.mkfifo, "cannot be read: it is not a regular file"),
        ("events", os.mkdir, "has no event file"),
    ],
)
def test_a_source_with_nothing_to_read_says_so_at_the_end(path, kind, make, words):
    make(path)
    read = follow(kind, path, "loss")

    assert read() == []
    assert read(final=True) == [f"/var/log/m, where its metrics are read, {words}"]
