import io
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.backends.local.supervisor import LogWriter
from polyaxon.storage.logs.masking import Mask, maskable_values
from polyaxon.storage.logs.records import LINE, PIECE, Record

WORDS = st.text("ab", max_size=30).map(str.encode)


def test_each_line_of_a_value_counts_unless_it_is_short():
    assert maskable_values([b"12345", b"123456", b"{\r\n  first line\r\nsecond\n}\n"]) == {
        b"123456",
        b"first line",
        b"second",
    }


@given(WORDS, st.frozensets(WORDS.filter(lambda word: len(word) > 1), max_size=3), st.lists(st.integers(0, 30)))
def test_wherever_a_line_is_cut_exactly_the_values_are_hidden(text, values, cuts):
    *pieces, last = (text[start:end] for start, end in pairwise([0, *sorted(cuts), 30]))
    written = [*(Record(b"", PIECE, piece) for piece in pieces), Record(b"", LINE, last)]
    covered = {at + n for value in values for at in range(30) if text.startswith(value, at) for n in range(len(value))}
    mask = Mask(values)

    shown = [ready for record in written for ready in mask.apply([record])]

    assert [(record.flag, len(record.text)) for record in shown] == [(each.flag, len(each.text)) for each in written]
    assert b"".join(each.text for each in shown) == bytes(42 if n in covered else byte for n, byte in enumerate(text))


def test_a_line_that_always_ends_like_a_values_start_is_not_held_for_ever():
    mask, piece = Mask(frozenset({b"aaaaab"})), Record(b"", PIECE, b"a" * 10)

    assert [len(mask.apply([piece])) for _ in range(3)] == [0, 1, 1]


def test_an_unfinished_line_is_shown_up_to_where_a_value_may_begin():
    log = io.BytesIO()
    transcript = LogWriter(log, Mask(frozenset({b"hunter22"})), pytest.fail)

    def shown():
        return [Record.parse(line).text for line in log.getvalue().splitlines()]

    transcript.add(b"50% hunt")
    transcript.flush()
    assert shown() == [b"50% "]

    transcript.add(b"er22 hunt")
    transcript.close()
    assert shown() == [b"50% ", b"******** hunt"]
