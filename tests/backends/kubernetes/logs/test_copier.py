import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.backends.kubernetes.logs.copier import GAP, GREETING, LogCopy
from polyaxon.storage.logs import files, records

GAP_NOTE = f"polyaxon: {GAP}\n".encode()


def line(tenths, text, zone=b"Z"):
    return b"2030-01-01T08:00:%02d.%d00000000%s %s\n" % (tenths // 10, tenths % 10, zone, text)


def read(path, stream, *, finish=False, follows_on=False, chunk=1 << 20, hidden=frozenset()):
    copy = LogCopy(path, follows_on=follows_on, hidden=hidden)
    batch = [record for at in range(0, len(stream), chunk) for record in copy.feed(stream[at : at + chunk])]
    with path.open("ab") as file:
        file.writelines(map(bytes, batch + (copy.finish(records.LINE) if finish else [])))


def stored(path):
    shown = (record for _, record in files.forwards(path) if record.is_shown)
    return b"".join(record.text + (b"" if record.flag == records.PIECE else b"\n") for record in shown)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.sampled_from([b"", b"same", "€".encode() * 20_000])), max_size=8),
    st.lists(st.floats(0, 1), max_size=4),
    st.sampled_from([997, 1 << 20]),
)
def test_however_often_the_stream_breaks_each_line_is_stored_once(entries, breaks, chunk):
    entries = [(0, GREETING), *sorted(entries, key=lambda entry: entry[0])]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")

        def stream():
            since = (LogCopy(path).since or "").rstrip("Z").encode()
            return b"".join(line(*entry) for entry in entries if line(*entry) >= since)

        for share in breaks:
            read(path, stream()[: int(share * len(stream()))], chunk=chunk)
        read(path, stream(), finish=True, chunk=chunk)

        assert stored(path) == b"".join(text + b"\n" for _, text in entries[1:])


@pytest.mark.parametrize(
    ("later", "follows_on", "expected"),
    [
        (line(90, b"new"), False, b"old\n" + GAP_NOTE + b"new\n"),
        (line(90, b"new"), True, b"old\nnew\n"),
        (b"", False, b"old\n" + GAP_NOTE),
        (b"", True, b"old\n"),
    ],
)
def test_a_rotation_that_may_have_cost_lines_is_noted(tmp_path, later, follows_on, expected):
    read(tmp_path / "log", line(0, GREETING) + line(1, b"old"))
    read(tmp_path / "log", later, finish=True, follows_on=follows_on)

    assert stored(tmp_path / "log") == expected


@pytest.mark.parametrize("more", [b"", line(52, b"c")])
def test_a_new_file_may_begin_before_the_old_one_ends(tmp_path, more):
    read(tmp_path / "log", line(0, GREETING) + line(51, b"a"))
    read(tmp_path / "log", line(50, b"b") + more, finish=True, follows_on=True)

    assert stored(tmp_path / "log") == b"a\nb\n" + (b"c\n" if more else b"")


def test_a_log_whose_beginning_is_gone_says_so(tmp_path):
    read(tmp_path / "log", line(5, b"late"), finish=True)

    assert stored(tmp_path / "log") == GAP_NOTE + b"late\n"


@pytest.mark.parametrize("break_at", [0, 20_000, 40_000, 60_000])
def test_a_secret_is_hidden_across_pieces_and_breaks_and_never_in_a_time(tmp_path, break_at):
    secret = b"2030-01-01"
    text = (b"x" * (records.MAX_TEXT_LENGTH - len(secret))).join([b"12345", *[secret] * 5])
    stream = line(0, GREETING) + line(1, text) + line(2, secret)

    read(tmp_path / "log", stream[:break_at], chunk=997, hidden={secret})
    read(tmp_path / "log", stream, chunk=997, hidden={secret}, finish=True)

    assert stored(tmp_path / "log") == (b"%s\n%s\n" % (text, secret)).replace(secret, b"*" * 10)


def test_a_nodes_time_zone_is_turned_into_utc(tmp_path):
    read(tmp_path / "log", line(0, GREETING, b"+08:00"))

    assert LogCopy(tmp_path / "log").since == "2029-12-31T23:59:58Z"


def test_kubelets_own_error_is_not_taken_for_a_line(tmp_path):
    with pytest.raises(ValueError, match="unable to retrieve"):
        read(tmp_path / "log", b"unable to retrieve container logs", finish=True)
