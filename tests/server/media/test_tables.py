import json

import pytest

from polyaxon.server.media import tables

CLEAN = 'name,loss\nzoë,10.5\n"b, c",9\nd,-1e-3\n'


def table(run, content, name="a.csv", **query):
    run.save({name: content})
    return run.get("outputs/table", path=name, **query).json()


def first_cells(page):
    return [row[0] for row in page["rows"]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.encode("cp1252"),
        "name\tloss\r\nzoë\t10.5\r\nb, c\t9\r\nd\t-1e-3\r\n".encode("utf-16"),
        "name;loss\nzoë;10,5\nb, c;9\nd;-1,0E-03\n",
        "sep=|\nname|loss\nzoë|10.5\nb, c|9\nd|-0.001\n",
        'Results,,\n,,\nname,loss,\nzoë,10.5,\n,,\n"b, c",9,\nd,-1e-3,\n,,\n',
        '# made by a script\nname, loss\n\nzoë, 10.5\n"b, c", 9\nname, loss\nd, -1e-3\n',
    ],
)
def test_a_file_as_spreadsheets_save_it_reads_like_a_clean_one(run, content):
    page = table(run, content, sort=1)

    assert page["columns"] == [{"name": "name", "numeric": False}, {"name": "loss", "numeric": True}]
    assert first_cells(page) == ["d", "b, c", "zoë"]


@pytest.mark.parametrize(
    "ascending",
    [
        ["-inf", "-2", "1e-5", "9", "10", "inf"],
        ["999", "1,000", "1,000.5", "12,000"],
        ["0,5", "1,25", "1.000,5"],
        ["(5.00)", "\u22122", "$3", "1 000"],
        ["9%", "0.095", "10%"],
        ["9007199254740992", "9007199254740993"],
        ["a", "B", "run2", "run10"],
        ["31 Dec 2023", "Jan 5, 2024", "15-Jan-2024"],
        ["2023-12-31", "2024-01-02"],
        ["13/01/2024", "01/02/2024", "02/01/2025"],
        ["1/13/2024 12:30 AM", "1/13/2024 9:00 AM", "1/13/2024 1:00 PM", "2/1/2024 1:00 AM"],
    ],
)
def test_cells_sort_by_what_they_mean_and_empty_ones_come_last(run, ascending):
    content = "value,n\n" + "".join(f'"{cell}",0\n' for cell in ["", *ascending[1:], ascending[0]])

    assert first_cells(table(run, content, sort=0)) == [*ascending, ""]
    assert first_cells(table(run, content, sort=0, descending=True)) == [*reversed(ascending), ""]


def test_cells_stay_as_they_are_written(run):
    assert table(run, 'a,b\n007,"two\nlines"\n1.50\n1,2,3\n')["rows"] == [
        ["007", "two\nlines", None],
        ["1.50", None, None],
        ["1", "2", "3"],
    ]
    assert table(run, 'a\tb\n"Hi" she said\t"open\nx\ty\n', "a.tsv")["rows"] == [['"Hi" she said', '"open'], ["x", "y"]]
    assert table(run, "0.5,1.5\n2.5,3.5\n")["count"] == 2
    assert table(run, "loss\n10,5\n9,25\n", sort=0)["rows"] == [["9,25"], ["10,5"]]
    assert table(run, "Run,,Result\nname,seed,loss\na,1,2\n")["rows"] == [["a", "1", "2"]]
    assert table(run, "a\n ±\n文\u200b\n")["rows"] == [["±"], ["文\u200b"]]
    assert table(run, "")["rows"] == []


def test_the_whole_table_is_sorted_and_not_only_a_page(run):
    page = table(run, "n\n" + "\n".join(map(str, range(500))), sort=0, descending=True, offset=100, limit=2)

    assert (first_cells(page), page["count"]) == (["399", "398"], 500)


def test_mlflows_and_wandbs_tables_are_read_with_their_pictures(run):
    cells = [[10, {"type": "image", "filepath": "table_images/a.png"}], [float("nan"), [1]], [9.5, 2**60]]
    page = table(run, json.dumps({"columns": ["n", "x"], "data": cells}), "t.json", sort=0)
    assert page["rows"] == [[9.5, str(2**60)], [10, {"image": "table_images/a.png"}], ["NaN", "[1]"]]

    wandb = {"columns": ["x"], "data": [[{"_type": "image-file", "path": "media/images/a.png"}]]}
    page = table(run, json.dumps(wandb), "files/media/table/t_0_ab.table.json")
    assert page["rows"] == [[{"image": "files/media/images/a.png"}]]


@pytest.mark.parametrize(
    ("name", "content", "query", "cause"),
    [
        ("a.csv", 'a,b\n1,2\n3,"open\n5,6\n', {}, "a quote on line 3 is never closed"),
        ("a.csv", b"PK\x03\x04\0\0\x08\0\x81\x8d", {}, "it is not text"),
        ("a.csv", "a\n1\n", {"sort": 1}, "it has no column 1"),
        ("a.csv", "day\n01/02/2024\n02/01/2024\n", {"sort": 0}, "may begin with the day or with the month"),
        ("a.json", '{"columns": ["a"], "data": [[1', {}, "it is not whole JSON"),
        ("a.json", "[" * 100_000, {}, "it is not whole JSON"),
        ("a.json", '{"a": 1}', {}, 'has a list of "columns"'),
        ("a.parquet", "PAR1", {}, "a table is a .csv, .tsv or .json file"),
    ],
    ids=range(8),
)
def test_a_bad_table_is_refused_with_its_cause(run, name, content, query, cause):
    assert cause in table(run, content, name, **query)["detail"]


class Endless:
    """A file of a terabyte, which counts what is read of it."""

    taken = 0

    def read(self, size):
        self.taken += size
        return (b"a,b\n" + "1,é\n".encode() * size)[:size]


def test_of_a_huge_table_only_the_start_is_read_and_it_says_so():
    page = tables.page_of("a.csv", content := Endless(), 10**12, None, False, slice(2))

    assert (content.taken, page["truncated"], page["rows"]) == (tables.START_BYTES, True, [["1", "é"]] * 2)
    assert "too large: a table may have 25 MB, 250,000 rows and 2,000,000 cells" in page["notes"][0]


def test_the_lines_within_cells_do_not_count_as_rows(run):
    text = "id,text\n" + "".join(f'{number},"{"a, b" + chr(10) * 300}"\n' for number in range(1000))

    page = table(run, text, sort=0, limit=1)

    assert (page["count"], page["truncated"]) == (1000, False)


def test_a_small_file_of_too_many_cells_or_columns_is_limited_too(run):
    many = "1,2\n" * 251_000
    assert table(run, ("1," * 999 + "1\n") * 2001, limit=1)["truncated"]
    assert "too large to sort" in table(run, many, sort=0)["detail"]
    assert "it is too large" in table(run, '{"columns": [], "data": [' + "[]," * 251_000 + "[]]}", "a.json")["detail"]
    wide = table(run, "a," * 5000 + "\n1\n")
    assert (len(wide["rows"][0]), wide["notes"]) == (1000, ["These are the first 1,000 of its 5,000 columns."])
