"""Cells with more than one form or reading give one answer in every kind of table, or a problem that says why."""

import random
import sqlite3
from datetime import date, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.grammar.model import Attribute, Code
from rulewright.records.cells import read_cell
from rulewright.records.columns import read_column
from rulewright.records.inferring.attributes import infer_columns
from tests.records.forms import save


def engine(attribute, test):
    return rw.Engine(rw.parse(f'attribute {attribute}. decision y first {{ if {test} then "A". otherwise "B". }}'))


def outcomes(engine, table, **options):
    decided = engine.decide_frame(table, options=rw.ReadOptions(**options))
    return [problem if isinstance(problem, str) else y for y, problem in zip(decided["y"], decided["problem"])]


@pytest.mark.parametrize("test", ['x = "101"', 'x in ("101", "7")', 'not x != "101" and not x = "102" and x = "101"'])
def test_a_code_held_as_a_float_matches_free_text_everywhere(test, tmp_path):
    rules, frame = engine("x: text optional", test), pd.DataFrame({"k": 1, "x": [101, 102, None]})
    frame.to_csv(path := tmp_path / "codes.csv", index=False)
    texts = pd.read_csv(path, dtype=object)
    for table in (frame, path, texts):
        assert outcomes(rules, table) == ["A", "B", "B"]
    assert [rules.decide({"x": cell})["y"] for cell in (101.0, "101.0", "101", "101.5")] == ["A", "A", "A", "B"]
    for table in (frame, texts):
        found = duckdb.from_df(table).project(rules.to_sql("y", "duckdb")).fetchall()
        table.to_sql("t", database := sqlite3.connect(":memory:"))
        assert found == database.execute(f"SELECT {rules.to_sql('y', 'sqlite')} FROM t").fetchall()
        assert found == [("A",), ("B",), ("B",)]
        database.close()


@pytest.mark.parametrize("test", ["length(x) = 3", 'ends_with(x, "1")', "x = home", 'alias = "101"'])
def test_a_code_written_as_a_float_is_a_problem_where_its_spelling_matters(test, tmp_path):
    others = ". attribute home: text. let alias = x"
    rules, frame = engine("x: text optional" + others, test), pd.DataFrame({"home": "101", "x": [101, None]})
    frame.to_csv(path := tmp_path / "codes.csv", index=False)
    record = {"x": "101.0", "home": "101"}
    assert outcomes(rules, frame) == ["A", "B"]
    assert outcomes(rules, path) == [rules.decide(record).problem, "B"]
    assert "ends in .0" in rules.decide(record).problem
    assert engine("x: text verbatim" + others, test).decide(record)["y"] == "B"


@pytest.mark.parametrize("test", ['starts_with(x, "10")', "number(x) = 101", 'x != "7" and x is not missing'])
def test_a_code_written_as_a_float_is_decided_where_its_spelling_does_not(test):
    assert engine("x: text", test).decide({"x": "101.0"})["y"] == "A"


def test_a_version_that_ends_in_a_zero_keeps_its_spelling(tmp_path):
    rules = engine("x: text", 'x = "2.0"')
    assert outcomes(rules, pd.DataFrame({"x": [2.0, 2.1]})) == ["A", "B"]
    assert outcomes(rules, save(tmp_path, "x\n2.0\n2.1\n2\n")) == ["A", "B", "B"]


def test_a_nested_code_held_as_a_float(tmp_path):
    rules = engine("`a.x`: text", '`a.x` = "101"')
    for text in ('{"a": {"x": 101.0}}\n{"a": {"x": 1.5}}', '{"a": {"x": "101.0"}}\n{"a": {"x": "b"}}'):
        assert outcomes(rules, save(tmp_path, text, "nested.jsonl")) == ["A", "B"]


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, lambda cells: pd.DataFrame(cells, dtype=object), pl.DataFrame, pa.table]
)
def test_a_frame_s_other_columns_settle_a_mark_as_a_file_s_do(kind, tmp_path):
    cells = {"x": ["8.108", "950"], "paid": ["2,5", "3"]}
    rules = engine("x: number flexible step 1", "x > 1000")
    assert outcomes(rules, kind(cells)) == outcomes(rules, save(tmp_path, "x;paid\n8.108;2,5\n950;3\n")) == ["A", "B"]
    assert rw.read_table(kind(cells), expect=[Attribute("x", "number")])["x"].tolist() == [8108, 950]
    assert rules.recommend_frame(kind(cells), 'y = "B"').equals(
        rules.recommend_frame(tmp_path / "table.csv", 'y = "B"')
    )
    column = infer_columns(kind(cells))[0][0]
    assert (column.data.tolist(), column.attribute.decimal) == ([8108, 950], ",")


DAYS = [date(2023, 1, 13) + timedelta(days) for days in range(0, 900, 31)]


@pytest.mark.parametrize("style", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d"])
def test_dates_with_a_short_year_first_are_not_guessed(style, tmp_path):
    frame = pd.DataFrame({"x": [f"{day:{style}}" for day in DAYS], "y": ["a", "b"] * 15})
    frame.to_csv(path := tmp_path / "days.csv", index=False)
    right = ["A" if day.year == 2025 else "B" for day in DAYS]
    for table in (frame, path):
        rules = engine("x: date", "x >= 2025-01-01")
        assert 'dates="ymd"' in outcomes(rules, table)[0]
        assert outcomes(rules, table, dates="ymd") == right
        assert outcomes(engine("x: date dates ymd", "x >= 2025-01-01"), table) == right
        with pytest.raises(rw.DataError, match='dates="ymd"'):
            infer_columns(rw.read_table(table))
    column = infer_columns(frame, rw.ReadOptions(dates="ymd"))[0][0]
    assert (column.attribute.dates, column.value(column.data[0])) == ("ymd", DAYS[0])


@pytest.mark.parametrize("style", ["%d/%m/%y", "%d.%m.%y", "%m/%d/%y", "%m-%d-%y"])
def test_dates_with_a_short_year_last_need_no_option(style):
    column, problems = read_column(Attribute("x", "date"), [f"{day:{style}}" for day in DAYS])
    assert (list(map(column.value, column.data)), problems) == (DAYS, {})


def test_one_cell_with_dashes_has_two_readings():
    with pytest.raises(rw.DataError, match="2011-12-25 or 2025-12-11"):
        read_cell(Attribute("x", "date"), "25-12-11")
    assert read_cell(Attribute("x", "date", dates="dmy"), "25-12-11") == date(2011, 12, 25)
    assert read_cell(Attribute("x", "date"), "99-12-11") == date(1999, 12, 11)


def test_a_code_that_was_given_a_percent_sign():
    attribute = Attribute("x", "number", percent="fraction", missing=(-999, -1), codes=(Code(-777, None),))
    column, problems = read_column(attribute, ["-999%", "-999.0 %", "-777%", "12%", "-1%"] * 300)
    assert np.array_equal(column.data[:4], [np.nan, np.nan, -777, 0.12], equal_nan=True)
    assert len(problems) == 300 and "could be -0.01 or the code -1" in problems[4]


@pytest.mark.parametrize(("name", "kind"), [("open_date", "date"), ("DOB", "date"), ("paid_to_date", "number")])
def test_serial_numbers_under_a_date_s_name_are_learned_as_dates(name, kind):
    columns, notes = infer_columns(pd.DataFrame({name: [45000, 45292, None] * 5}))
    assert columns[0].attribute.type == kind
    assert ("45000 is 2023-03-15" in " ".join(notes)) == (kind == "date")


FORMATS = ["${:,.2f}", "({:,.0f} €)", "{:,.3f}", "{:.1f}%", "{:_>9.2f}", "{:08,.3f}", "{:.2e}", "{:,.12f}", "{:.0f}-"]


@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize(
    "declared", [{}, {"percent": "fraction", "low": 0}, {"unit": "EUR", "missing": (5,)}, {"missing": ("5-",)}]
)
def test_a_long_column_of_formatted_amounts_reads_as_each_cell_does(decimal, declared):
    rng, attribute = random.Random(0), Attribute("x", "number", **declared)
    cells = [rng.choice(FORMATS).format(10 ** rng.uniform(-2, 7)).replace("_", " ") for _ in range(1500)]
    cells = [cell.translate(str.maketrans(",.", ".,")) if decimal == "," else cell for cell in cells]
    cells += ["n/a", None, "", "$ -", "soon", "5-", "5 €"]
    options = rw.ReadOptions(decimal=decimal)
    column, problems = read_column(attribute, pa.array(["sliced off", *cells])[1:], options)
    for row, cell in enumerate(cells):
        try:
            expected = read_cell(attribute, cell, options)
        except rw.DataError as error:
            assert problems[row] == str(error)
        else:
            assert np.isnan(column.data[row]) if expected is None else column.data[row] == expected


def test_a_large_file_is_read_as_a_small_one_is(tmp_path):
    rows = 120_000
    frame = pd.DataFrame({"name": [f"n{row}" for row in range(rows)], "x": np.arange(rows) % 97 / 4, "k": "a"})
    frame.loc[::2, "k"] = " b "
    frame.to_csv(path := tmp_path / "large.csv", index=False)
    (x, k), notes = infer_columns(rw.read_table(path))
    assert (x.data.tolist(), k.labels) == (frame["x"].tolist(), ("a", "b"))
    assert notes == ["Left out `name`: more than 10,000 categories."]


def test_a_typed_file_keeps_what_only_its_attributes_can_read(tmp_path):
    stamp = pd.Timestamp("2025-03-04T23:30+09:00")
    pd.DataFrame({"x": [7], "at": [stamp], "tags": [["a"]]}).to_parquet(path := tmp_path / "typed.parquet")
    declared = 'x: {"007", other}. attribute at: timestamp. attribute tags: list of text'
    rules = engine(declared, 'x = "007" and hour(at) = 23 and size(tags) = 1')
    frame = rw.read_table(path, expect=rules.rulebook.attributes.values())
    assert outcomes(rules, frame) == outcomes(rules, path) == ["A"]


def test_actions_are_mined_from_a_frame_of_text_as_from_its_file(tmp_path):
    frame = pd.DataFrame({"x": ["8.108", "950"] * 20, "paid": "2,5", "y": ["bad", "good"] * 20})
    frame.to_csv(path := tmp_path / "loans.csv", sep=";", index=False)
    settings = {"target": "y", "undesired": "bad", "desired": "good", "flexible": ["x"], "min_support": 2}
    mined = list(rw.mine_actions(path, **settings))
    assert mined and list(rw.mine_actions(frame, **settings)) == mined


@pytest.mark.parametrize("cell", ["101", "101.0", 101.0])
def test_a_plan_reads_a_code_as_deciding_does(cell):
    declared = "x: text. attribute n: number flexible step 1. attribute k: number flexible step 1"
    rules = engine(declared, 'x = "101" and n + 0.3 * k > 50')
    assert str(rules.recommend({"x": cell, "n": 1, "k": 1}, 'y = "A"')).startswith("Raise n from 1 to 50.")


@pytest.mark.parametrize(("kind", "cell"), [("number", "8.108"), ("integer", "8.000"), ("number", "8.108 €")])
def test_a_record_with_a_decimal_comma_puts_a_point_in_doubt(kind, cell):
    rules, record = engine(f"x: {kind}", "x > 1000"), {"x": cell, "paid": "2,5"}
    assert outcomes(rules, pd.DataFrame([record])) == ["A"]
    assert "give the decimal mark" in rules.decide(record).problem
    assert rules.decide(record | {"paid": "2.5"})["y"] == "B"
    assert engine(f'x: {kind} decimal ","', "x > 1000").decide(record)["y"] == "A"
    assert engine(f'x: {kind} decimal "."', "x > 1000").decide(record)["y"] == "B"
