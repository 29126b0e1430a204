from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyaxon.query.conditions import Bounds, Equal, Like, Present
from polyaxon.query.fields import Field
from polyaxon.query.parsing import Columns, SortKey, Term, parse_columns, parse_query, parse_sort
from polyaxon.query.scanning import BadQuery

LOSS = Field("metric", ("loss",))


def utc(text):
    return datetime.fromisoformat(f"2026-01-{text}Z")


@pytest.mark.parametrize(
    ("text", "conditions"),
    [
        ("metric.loss:1", [Equal(1)]),
        ("metric.loss:>=1|=>2|<=3|=<4", [Bounds(gte=1), Bounds(gte=2), Bounds(lte=3), Bounds(lte=4)]),
        ("metric.loss: > -1e-3 | <.5", [Bounds(gt=-0.001), Bounds(lt=0.5)]),
        ("metric.loss:-2..-1|0.5..|..0", [Bounds(gte=-2, lte=-1), Bounds(gte=0.5), Bounds(lte=0)]),
        ("name:a|a%|%a|%a%", [Equal("a"), Like("a", False, True), Like("a", True, False), Like("a", True, True)]),
        (
            """name:"a, b|c"|%'it''s'%|it's|"*"|*""",
            [*map(Equal, ["a, b|c"]), Like("it's", True, True), Equal("it's"), Equal("*"), Present()],
        ),
        ("name:%|%%", [Present(), Present()]),
        ('params.x:"=1"|"1...2"|=>1', [Equal("=1"), Equal("1...2"), Bounds(gte=1)]),
        ("image:python:3.11", [Equal("python:3.11")]),
        (
            'params.x:1|"1"|../data|1..2|1234e567',
            [Equal(1), Equal("1"), Equal("../data"), Bounds(gte=1, lte=2), Equal("1234e567")],
        ),
        ("independent:True", [Equal(True)]),
        ("created_at:2026-01-02", [Bounds(gte=utc("02T00:00"), lte=utc("02T23:59:59.999999"))]),
        ("created_at:>2026-01-02|<2026-01-02", [Bounds(gt=utc("02T23:59:59.999999")), Bounds(lt=utc("02T00:00"))]),
        (
            "created_at:2026-01-02 10:30..2026-01-03T01:00:05+02:00",
            [Bounds(gte=utc("02T10:30"), lte=utc("02T23:00:05.999999"))],
        ),
        (
            "created_at:<=2026-01-02 10:30|>=2026-01-02-05",
            [Bounds(lte=utc("02T10:30:59.999999")), Bounds(gte=utc("02T05:00"))],
        ),
        (
            "created_at:2026-01-02T10:30:00.123456Z",
            [Bounds(gte=utc("02T10:30:00.123456"), lte=utc("02T10:30:00.123456"))],
        ),
    ],
)
def test_conditions_are_read(text, conditions):
    assert list(parse_query(text)[0].conditions) == conditions


def test_terms_may_repeat_a_field_be_negated_and_use_other_names():
    assert parse_query(' metrics.loss:~1, ~metric.loss:2,declarations.a."b.c":3, metric.val/a.b:4, user:ada,') == [
        Term(LOSS, (Equal(1),), negated=True),
        Term(LOSS, (Equal(2),), negated=True),
        Term(Field("params", ("a", "b.c")), (Equal(3),)),
        Term(Field("metric", ("val/a.b",)), (Equal(4),)),
        Term(Field("user.username"), (Equal("ada"),)),
    ]


def test_sorts_and_columns_are_read():
    assert parse_sort('-metric.loss, params."a,b"') == [SortKey(LOSS, True), SortKey(Field("params", ("a,b",)))]
    assert parse_columns('auto,params.*,min."*"') == Columns((Field("params"), Field("min", ("*",))), auto=True)


@pytest.mark.parametrize(
    ("parse", "text", "position", "advice"),
    [
        (parse_query, "id:1, staus:failed", 7, "in `staus:failed`: there is no field `staus`; did you mean `status`?"),
        (parse_query, "metirc.loss:1", 1, "did you mean `metric.loss`?"),
        (parse_query, "param.lr:1", 1, "did you mean `params.lr`?"),
        (parse_query, "loss:1", 1, "write metric.NAME"),
        (parse_query, "metric:1", 1, "write metric.NAME"),
        (parse_query, "metric.loss <= 3", 1, "write `metric.loss:<= 3`"),
        (parse_query, "status != failed", 1, "write `status:~ failed`"),
        (parse_query, "metric.loss:1|>abc", 16, "`abc` is not a number"),
        (parse_query, "metric.loss:nan", 13, "or ~* for none"),
        (parse_query, "metric.loss:1e999", 13, "too large"),
        (parse_query, "params.lr:>adam", 12, "is not a number"),
        (parse_query, "params.lr:!=0.1", 11, "~a for not equal"),
        (parse_query, "params.lr:=0.1", 11, "~a for not equal"),
        (parse_query, "name:!a", 6, "~a for not equal"),
        (parse_query, "params.lr:0.05...0.2", 11, "not a range"),
        (parse_query, "params.lr:1..2..3", 11, "not a range"),
        (parse_query, "metric.loss:0...5", 13, "not a range"),
        (parse_query, "params.lr:3..1", 11, "write `1..3`"),
        (parse_query, f"id:{'9' * 30}", 4, "up to 18 digits"),
        (parse_query, "name:a|", 8, "a value is missing"),
        (parse_query, "name:a|~b", 8, "write it once"),
        (parse_query, "name:>a", 6, "text has no more or less"),
        (parse_query, 'name:"a,id:1', 6, "never closed"),
        (parse_query, 'name:"a"b', 6, "around a whole name or value"),
        (parse_query, "name:a\0", 7, "leave it out"),
        (parse_query, "created_at:2026-02-30", 12, "is not a date"),
        (parse_query, "created_at:0001-01-01+05:00", 12, "is not a date"),
        (parse_query, "id:1," * 31, 151, "at most 30"),
        (parse_query, "id:1" + "|1" * 500, 1, "at most 500"),
        (parse_query, "id:1," * 5000, 10_001, "at most 10,000 characters"),
        (parse_sort, "id,-craeted_at", 5, "did you mean `created_at`?"),
        (parse_sort, "tags", 1, "has no order"),
        (parse_sort, "id,metrics.loss DESC", 4, "write `-metrics.loss`"),
        (parse_sort, "params.lr asc", 1, "write `params.lr`"),
        (parse_query, "params.lr:0.1 and params.seed:0", 15, "a comma in place of `and`"),
        (parse_query, "metrics.loss < 0.3 AND params.lr = '1'", 20, "a comma in place of `and`"),
        (parse_query, "name:a or name:b", 8, "a|b in place of `or`"),
        (parse_columns, "params.a,status", 10, "only params and metrics"),
    ],
    ids=lambda value: ascii(value)[:30] if isinstance(value, str) else "",
)
def test_a_mistake_is_located_and_says_what_to_write(parse, text, position, advice):
    with pytest.raises(BadQuery) as refusal:
        parse(text)

    assert refusal.value.position == position, refusal.value
    assert advice in str(refusal.value), refusal.value


def test_words_that_join_terms_elsewhere_may_be_part_of_a_value_or_a_name():
    terms = parse_query('description:cats and dogs: a study, name:"a or name:b", description:fix and build.')

    assert [term.conditions[0].value for term in terms] == ["cats and dogs: a study", "a or name:b", "fix and build."]
    assert parse_sort('metric."grad desc"')[0].field.key == "grad desc"


@given(st.text("ab ,:|.~%*<>=\"'", max_size=8), st.text("ab ,:|.~%*<>=\"'", max_size=8))
def test_quotes_carry_any_name_and_value(name, value):
    def quoted(text):
        return '"' + text.replace('"', '""') + '"'

    term = Term(Field("params", (name,)), (Equal(value),))
    assert parse_query(f"params.{quoted(name)}:{quoted(value)}," * 2) == [term, term]


@given(
    st.sampled_from(["params.a:", "created_at:", "id:", "name:", "min.", ""]),
    st.lists(st.sampled_from([*",:|.~%*<>=\"' -1e²", "..", "9999-12-31", "T23:59", "+24", "params"]), max_size=6),
)
def test_nothing_but_a_bad_query_is_raised(start, rest):
    for parse in (parse_query, parse_sort, parse_columns):
        with suppress(BadQuery):
            parse(start + "".join(rest))
