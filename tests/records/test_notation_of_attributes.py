"""Cells are read as their attribute says: in a record, a frame and a file alike."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.records.arrays import widened
from rulewright.records.cells import read_cell
from tests.records.forms import save


def engine_for(declaration, test, more=""):
    return rw.Engine(
        rw.parse(f'attribute x: {declaration}. {more} decision y first {{ if {test} then "hit". otherwise "miss". }}')
    )


def answers(decided):
    return ["problem" if pd.notna(problem) else outcome for outcome, problem in zip(decided["y"], decided["problem"])]


@pytest.mark.parametrize(
    ("declaration", "test", "cell", "expected"),
    [
        ('number decimal ","', "x = 8108", "8.108", "hit"),
        ('number decimal ","', "x = 8.5", "8.5", "hit"),
        ('number decimal "."', "x = 1234", "1,234", "hit"),
        ("number", "x = 1234", "1,234", "problem"),
        ("number", "x > 0.8", "0.9%", "problem"),
        ("number from 0 to 30", "x > 0.8", "0.9%", "problem"),
        ("number percent points", "x = 0.9", "0.9%", "hit"),
        ("number percent fraction", "x = 0.009", "0.9%", "hit"),
        ('number unit "EUR"', "x > 30000", "¥40,000.00", "problem"),
        ('number unit "euros a month"', "x > 30000", "$40000", "problem"),
        ('number unit "EUR"', "x > 30000", "40000 €", "hit"),
        ('number unit "CAD"', "x > 30000", "$40000", "hit"),
        ('number unit "CAD"', "x > 30000", "US$40000", "problem"),
        ("number optional missing (-999)", "x is missing", -999, "hit"),
        ("number optional missing (-999)", "x is missing", "-999,00", "hit"),
        ("number missing (-999)", "x < 0", -999.0, "problem"),
        ("integer optional missing (-99.9)", "x is missing", -99.9, "hit"),
        ('number optional missing ("inf")', "x is missing", np.inf, "hit"),
        ("number optional", "x is missing", np.inf, "problem"),
        ('text optional missing ("unknown")', "x is missing", "Unknown", "hit"),
        ("date optional missing (1900-01-01)", "x is missing", date(1900, 1, 1), "hit"),
        ("date optional missing (1900-01-01)", "x is missing", "01/01/1900", "hit"),
        ("integer from 0 to 9 codes (-7)", "x = -7", -7, "hit"),
        ("integer from 0 to 9 codes (-7)", "x = -7", -8, "problem"),
        ("date dates dmy", "x = 2020-09-01", "01/09/2020", "hit"),
        ("date dates dmy", "x = 2020-12-31", "12/31/2020", "hit"),
        ("date", "x = 2020-09-01", "01/09/2020", "problem"),
        ("date", "x = 2024-03-04", "04.03.2024", "hit"),
        ("date dates mdy", "x = 2024-03-04", "04.03.2024", "problem"),
        ("date", "x = 2023-03-15", 45000, "hit"),
        ("date", "x = 2023-03-15", 45000.75, "hit"),
        ("date", "x = 2011-12-01", "Dec-2011", "hit"),
        ("date", "x = 2011-12-01", "2011-12", "hit"),
        ("date", "x = 2025-04-13", "13/04/25", "hit"),
        ("date", "x = 1999-04-13", "13/04/99", "hit"),
        ("date", "x > 2008-01-01", "13/04/28", "problem"),
        ("date", "x > 2008-01-01", "13/04/67", "problem"),
        ("date", "x = 2027-04-13", "13/04/27", "hit"),
        ("date", "x = 1968-04-13", "13/04/68", "hit"),
        ("date from 1920-01-01 to 2019-12-31", "x = 1928-04-13", "13/04/28", "hit"),
        ("date from 2000-01-01", "x = 2045-04-13", "13/04/45", "hit"),
        ('{"101", other}', 'x = "101"', 101.0, "hit"),
        ('{"AA", "Aa", "aa"}', 'x = "Aa"', "Aa", "hit"),
        ('{"AA", "Aa", "aa"}', 'x = "Aa"', "aA", "problem"),
        ("number", "x <= 0.1", np.float32(0.1), "hit"),
        ("number from 0 to 0.1", "x = 0.1", np.float32(0.1), "hit"),
        ("number", "x = 0.1", Decimal("0.10"), "hit"),
        ("text", 'x = "12345678901234567891"', Decimal("12345678901234567891"), "hit"),
    ],
)
def test_a_cell_reads_alike_everywhere(declaration, test, cell, expected, tmp_path):
    engine, frame = engine_for(declaration, test), pd.DataFrame({"x": [cell], "other": "a"})
    frame.to_csv(tmp_path / "x.csv", index=False)
    frame.to_parquet(tmp_path / "x.parquet")
    result = engine.decide({"x": cell})
    assert ("problem" if result.problem else result["y"]) == expected
    typed = rw.read_table(tmp_path / "x.csv", expect=engine.rulebook.attributes.values())
    for table in (frame, pa.table(frame), tmp_path / "x.csv", tmp_path / "x.parquet", typed):
        assert answers(engine.decide_frame(table)) == [expected], table


@pytest.mark.parametrize(
    ("declaration", "test", "content", "expected"),
    [
        ("date dates dmy", "x = 2020-09-01", "x,exported\n01/09/2020,12/31/2024\n", ["hit"]),
        ("date dates dmy", "x = 2020-01-09", "x,n\n01/09/2020,1\n12/31/2024,2\n", ["hit", "miss"]),
        ("date", "x = 2024-03-04", "x;Betrag\n04.03.2024;-12,40\n", ["hit"]),
        ('number decimal ","', "x = 8108", "x,n\n8.108,1\n", ["hit"]),
        ('number decimal ","', "x = 8.108", "x,n\n8.108,1\n2.5,1\n", ["hit", "miss"]),
        ('number decimal ","', "x = 8108", "x,rate\n8.108,0.25\n8108,0.5\n", ["problem", "hit"]),
        ('number decimal "."', "x = 40000", "x;rate\n40.000;0,25\n", ["hit"]),
        ("number", "x = 40000", "x;n\n40.000;1\n40000;1\n", ["problem", "hit"]),
    ],
)
def test_the_attribute_settles_only_what_a_file_leaves_open(declaration, test, content, expected, tmp_path):
    assert answers(engine_for(declaration, test).decide_frame(save(tmp_path, content))) == expected


def test_another_column_that_is_read_shows_whether_the_notation_has_changed(tmp_path):
    path = save(tmp_path, "x,z\n01/09/2020,12/31/2024\n")
    for order, day in (("dmy", "2020-01-09"), ("mdy", "2020-09-01")):
        engine = engine_for("date dates dmy", f"x = {day} and z > x", f"attribute z: date dates {order}.")
        assert answers(engine.decide_frame(path)) == ["hit"]


def test_a_missing_code_for_one_column(tmp_path):
    path = save(tmp_path, "Age,mark\n99,80\n40,99\n31,72\n")
    frame = rw.read_table(path, options=rw.ReadOptions(missing={"age": ["99"]}))
    assert frame.isna().to_numpy().tolist() == [[True, False], [False, False], [False, False]]
    engine = engine_for("number optional", "x is missing")
    for table in (save(tmp_path, "x,mark\n99,1\n1,99\n"), pd.DataFrame({"x": [99, 1], "mark": [1, 99]})):
        options = rw.ReadOptions(missing={"x": 99, "mark": 1})
        assert answers(engine.decide_frame(table, options=options)) == ["hit", "miss"]
        with pytest.raises(rw.DataError, match='no column "xx"'):
            engine.decide_frame(table, options=rw.ReadOptions(missing={"xx": 99}))
        with pytest.raises(rw.DataError, match="not among the codes"):
            engine.decide_frame(table, options=rw.ReadOptions(codes={"x": [99]}))


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_a_narrow_float_is_the_decimal_that_it_prints_as(kind):
    random = np.random.default_rng(0)
    bits = np.frombuffer(random.bytes(80_000), kind)
    powers = (10.0 ** np.arange(-4, 5)).astype(kind)
    edges = [0, np.inf, *powers, *np.nextafter(powers, kind(0)), *np.nextafter(powers, kind(np.inf))]
    numbers = np.concatenate(
        [np.array(edges, kind), bits[np.isfinite(bits)], random.normal(0, 100, 20_000).round(2).astype(kind)]
    )
    assert widened(numbers).tolist() == [float(str(number)) for number in numbers]


def test_a_timestamp_has_the_date_of_its_own_zone():
    engine = engine_for("date", "x >= 2025-01-01")
    table = pa.table({"x": pa.array([datetime(2024, 12, 31, 20, tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo"))})
    for given in (table, table.to_pandas(), table.to_pandas().astype(str)):
        assert answers(engine.decide_frame(given)) == ["hit"]
    assert engine.decide(table.to_pylist()[0])["y"] == "hit"


def test_an_identifier_that_a_float_has_rounded_is_a_problem():
    with pytest.raises(rw.DataError, match="lost its last digits"):
        read_cell(rw.parse("attribute x: text.").attributes["x"], 12345678901234567891.0)


@pytest.mark.parametrize(
    ("declaration", "test", "rows", "expected"),
    [
        ('number decimal ","', "x > 100", "8.108,a\n1.500,b", ["hit", "hit"]),
        ("date dates dmy", "x > 2020-06-01", "01/09/2020,12/31/2024\n02/03/2020,12/31/2024", ["hit", "miss"]),
        ('number unit "EUR"', "x > 30000", "¥40000,a\n¥50000,b", ["problem", "problem"]),
        ("date", "x > 2000-06-01", "13/09/35,a\n14/03/05,b", ["problem", "hit"]),
    ],
)
def test_a_frame_that_was_read_otherwise_than_the_rules_would_is_refused(declaration, test, rows, expected, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text(f"x,other\n{rows}\n", encoding="utf-8")
    engine = engine_for(declaration, test, "attribute z: number flexible.")
    with pytest.raises(rw.DataError, match="When this frame was read from its file, `x`"):
        engine.decide_frame(rw.read_table(path).head(1))
    with pytest.raises(rw.DataError, match="When this frame was read from its file, `x`"):
        engine.recommend_frame(rw.read_table(path).assign(z=0), 'y = "hit" or z > 1')
    assert answers(engine.decide_frame(path)) == expected
    assert answers(engine.decide_frame(rw.read_table(path, expect=engine.rulebook.attributes.values()))) == expected


def test_a_frame_whose_file_showed_its_own_notation_is_decided(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("x,other\n8.108,a\n250.5,b\n")
    assert answers(engine_for('number decimal ","', "x > 100").decide_frame(rw.read_table(path))) == ["miss", "hit"]
