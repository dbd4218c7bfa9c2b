import gzip
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from openpyxl import Workbook

from rulewright.errors import DataError, Error
from rulewright.grammar.model import Attribute
from rulewright.records.cells import plain
from rulewright.records.files import delimited, dialect
from rulewright.records.inferring.attributes import infer_columns
from rulewright.records.read import ReadOptions, read_table, typed_frame
from tests.records.forms import FORMS, HEADER, ROWS, save, text


def rows(frame):
    return [list(map(plain, row)) for row in frame.itertuples(index=False)]


@pytest.mark.parametrize("expect", [(), ("status",)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form, expect, tmp_path):
    frame = typed_frame(read_table(save(tmp_path, FORMS[form]), expect=expect))
    assert [name.lower() for name in frame.columns] == HEADER
    assert rows(frame) == ROWS


def test_a_class_named_as_the_target_makes_no_header(tmp_path):
    for content in (text(), "a,b\nx,good\ny,good\n"):
        assert "good" not in read_table(save(tmp_path, content), expect=["good"])


def test_compressed_text(tmp_path):
    assert rows(read_table(save(tmp_path, gzip.compress(text().encode()), "table.csv.gz"))) == ROWS


@pytest.mark.parametrize(
    ("content", "names", "cells"),
    [
        ("a,,a,a_2\n1,2,3,4\n", ["a", "column_2", "a_3", "a_2"], [[1, 2, 3, 4]]),
        (",a\n0,5\n1,6\n", ["column_1", "a"], [[0, 5], [1, 6]]),
        (",,a,b\n0,1,2,3\n4,5,6,7\n", ["column_1", "column_2", "a", "b"], [[0, 1, 2, 3], [4, 5, 6, 7]]),
        ("a,b,c\n1,2\n3,4,5\n6\n", ["a", "b", "c"], [[1, 2, None], [3, 4, 5], [6, None, None]]),
        ('a,b\n5\'10",x\n"p\nq","r\ns"\n', ["a", "b"], [["5'10\"", "x"], ["p\nq", "r\ns"]]),
        ("a,b\n1,x;y\n2,p;q\n", ["a", "b"], [[1, "x;y"], [2, "p;q"]]),
        ("a,b\n", ["a", "b"], []),
        ("a,b", ["a", "b"], []),
        ("a\nx y\n", ["a"], [["x y"]]),
        ("a\n12345678901234567890\n1\n", ["a"], [["12345678901234567890"], ["1"]]),
        ("a,b\nx,1\ny,2\nTotal,3\n", ["a", "b"], [["x", 1], ["y", 2]]),
        ("a;b\n1.500;2,5\n", ["a", "b"], [[1500, 2.5]]),
        ("a,b\n1.500,2\n", ["a", "b"], [[1.5, 2]]),
        ('a,b\n"1,500",2.5\n', ["a", "b"], [[1500, 2.5]]),
        ("a\n2024-01-31 10:30\n", ["a"], [["2024-01-31 10:30"]]),
    ],
)
def test_awkward_files(content, names, cells, tmp_path):
    frame = read_table(save(tmp_path, content))
    assert (list(frame.columns), rows(frame)) == (names, cells)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4 has 3 cells"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3 opens a quote"),
        ("a;b\n1.500;2\n", "decimal="),
        ('a,b\n"1,500",2\n', "decimal="),
        ("a,b\n03/04/2025,1\n05/04/2025,2\n", "dates="),
        ('{"a": 1}\n{"a": \n', "line 2 is not JSON"),
        (FORMS["Parquet"][:-20], "Cannot read"),
        (FORMS["xlsx"][:-50], "damaged"),
        (bytes(range(256)), "encoding="),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding="),
    ],
    ids=lambda given: str(given)[:20],
)
def test_bad_files_get_a_message(content, message, tmp_path):
    with pytest.raises(DataError, match=message):
        infer_columns(read_table(save(tmp_path, content)))


def test_damage_raises_only_our_errors(tmp_path):
    rng, refused = random.Random(0), 0
    for form in ["tabs", "title", "utf-16", "JSON Lines", "Parquet", "xlsx"] * 25:
        content = bytearray(save(tmp_path, FORMS[form]).read_bytes())
        for _ in range(rng.randint(1, 4)):
            content[rng.randrange(len(content))] = rng.randrange(256)
        try:
            infer_columns(read_table(save(tmp_path, bytes(content))))
        except Error:
            refused += 1
    assert 30 < refused < 150


def test_late_surprises(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 4096)
    lines = ["a,b", *(f"{row},x" for row in range(150_000)), "", "-1", "-2,café"]
    frame = read_table(save(tmp_path, "\n".join(lines).encode("cp1252")))
    assert frame["a"].tolist() == [*range(150_000), -1, -2]
    assert frame["b"].iloc[-1] == "café"


def test_options(tmp_path):
    path = save(tmp_path, "zip:town:n\n1000:Москва:-999\n2000:?:4\n".encode("cp1251"))
    options = ReadOptions(missing=["-999", "?"], text=["ZIP"], encoding="cp1251", separator=":")
    assert rows(read_table(path, options=options)) == [["1000", "Москва", None], ["2000", None, 4]]


def test_an_attribute_keeps_its_labels_as_text(tmp_path):
    frame = read_table(save(tmp_path, "Grade\n1.10\nNA\n"), expect=[Attribute("grade", "text")])
    assert frame["grade"].tolist() == ["1.10", "NA"]


def test_sheets_and_cell_formats(tmp_path):
    book = Workbook()
    book.active.append(["a", "b"])
    sheet = book.create_sheet("Loans")
    for row in (["rate", "code", "amount"], [0.07, 7, 1.234], [0.125, 12, "#N/A"]):
        sheet.append(row)
    for rate, code, _ in sheet[2:3]:
        rate.number_format, code.number_format = "0.0%", "000"
    book.save(path := tmp_path / "book.xlsx")
    assert rows(read_table(path, expect=["rate"])) == [["7%", "007", 1.234], ["12.5%", "012", None]]
    with pytest.raises(DataError, match='Did you mean "Loans"'):
        read_table(path, options=ReadOptions(sheet="loan"))


def test_frames_of_any_library():
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        assert rows(read_table(frame({"a": [1, None], "b": ["x", "y"]}))) == [[1, "x"], [None, "y"]]
    assert list(read_table(pd.DataFrame([[1, 2, 3]], columns=[0, ("a", 1), 0])).columns) == ["0", "('a', 1)", "0_2"]
    with pytest.raises(DataError, match="not this int"):
        read_table(3)


def test_typing_merges_categories_but_not_keys():
    frame = typed_frame(pd.DataFrame({"home": ["own", "OWN", "rent"] + ["own"] * 3, "key": [*"aAbBcd"]}))
    assert (set(frame["home"]), frame["key"].nunique()) == ({"own", "rent"}, 6)
    assert '"OWN" is read as "own"' in frame.attrs["notes"][0]


def test_typing_never_drops_a_stray_word():
    with pytest.raises(DataError, match=r'Row 3: "soon" in `a` is not a number.*missing='):
        typed_frame(pd.DataFrame({"a": ["1", "2", "soon", "4"]}))


@pytest.mark.parametrize(
    ("cells", "option"), [("13/02/2024 01/02/2024 02/13/2024", "dates="), ("2,5 1.234 3.5", "decimal=")]
)
def test_a_column_written_both_ways_settles_nothing(cells, option, tmp_path):
    path = save(tmp_path, "a\tb\n" + "".join(f"{cell}\tx\n" for cell in cells.split()))
    for read in (infer_columns, typed_frame):
        with pytest.raises(DataError, match=f"Row 2: .* two readings.*{option}"):
            read(read_table(path))


def test_what_spreadsheets_show_among_numbers(tmp_path):
    frame = read_table(save(tmp_path, "a;b\n -   € ;#NV\n1,50 €;#WERT!\n$ -;3\n"))
    assert rows(frame) == [[0, None], [1.5, None], [0, 3]]


@pytest.mark.parametrize("letter", ["é", "€", "𝄞"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_letter_across_the_end_of_the_sample(letter, encoding, tmp_path):
    for pad in range(4):
        frame = read_table(save(tmp_path, f"a{'b' * pad}\n{(letter * 999 + chr(10)) * 40}".encode(encoding)))
        assert set(frame.iloc[:, 0]) == {letter * 999}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("sign", "°é€")
@pytest.mark.parametrize("before", [0, dialect._SAMPLE - 3])
def test_a_single_sign_shows_the_encoding(before, sign, encoding, tmp_path):
    cell = "x" * before + sign
    assert rows(read_table(save(tmp_path, f"a\n{cell}\nb\n".encode(encoding)))) == [[cell], ["b"]]


def test_commas_in_a_title_and_in_names_do_not_separate(tmp_path):
    path = save(tmp_path, "Loans, May\n\nopened;name\n13.04.2025;Wu, B\n14.04.2025;Lee, A\n")
    assert read_table(path, expect=["name"])["name"].tolist() == ["Wu, B", "Lee, A"]


@pytest.mark.parametrize(
    ("start", "cause"), [(b"\xd0\xcf\x11\xe0", "old or a locked Excel"), (b"SQLite format 3\0", "knowledge base")]
)
def test_another_kind_of_file_is_named(start, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        read_table(save(tmp_path, start + bytes(100)))


def test_a_folder_that_is_no_table(tmp_path):
    with pytest.raises(DataError, match="no Parquet files"):
        read_table(tmp_path)
    for name, cell in (("a", 1), ("b", "one")):
        pd.DataFrame({"x": [cell]}).to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(DataError, match="differ in a column's type"):
        read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(DataError, match="Delta or Hudi"):
        read_table(tmp_path)
