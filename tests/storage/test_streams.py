import io

from polyaxon.storage.streams import as_file, reading_from


def test_blocks_of_any_size_read_as_one_file():
    file = as_file([b"ab", b"", b"c" * 100_000, b"d"])

    assert file.read(3) == b"abc"
    assert file.read() == b"c" * 99_999 + b"d"
    assert file.read() == b""


def test_closing_a_file_that_was_never_read_closes_its_source():
    source = io.BytesIO(b"unread")

    reading_from(source.read, source.close).close()

    assert source.closed
