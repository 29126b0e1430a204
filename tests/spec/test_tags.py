import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.spec.tags import format_tags, parse_tags


@pytest.mark.parametrize(
    ("line", "tags"),
    [
        (" a,b c,, ", ["a", "b c"]),
        ('a, "lr=0.1,bs=32" ,b', ["a", "lr=0.1,bs=32", "b"]),
        ('5" disk, "open, "\\q"', ['5" disk', '"open', '"\\q"']),
    ],
)
def test_a_line_is_split_at_commas_outside_quotes(line, tags):
    assert parse_tags(line) == tags


@given(st.lists(st.text('a ,"\\\n\xa0é', min_size=1)))
def test_any_tags_are_read_back_as_they_were(tags):
    assert parse_tags(format_tags(tags)) == tags
