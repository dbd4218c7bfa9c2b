import random
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rulewright.errors import DataError
from rulewright.grammar.model import Attribute
from rulewright.records.cells import find_columns, read_cell
from rulewright.records.columns import read_column
from rulewright.records.options import ReadOptions

NUMBER, WHOLE, DAY, FLAG, TEXT = (Attribute("x", kind) for kind in ("number", "integer", "date", "boolean", "text"))
HOUSING = Attribute("x", "text", ("own", "rent", "NA", "007", "Zoë"))


@pytest.mark.parametrize(
    ("attribute", "cells", "value"),
    [
        (NUMBER, ["1234.5", " 1,234.5 ", "1.234,5", "1\xa0234,5", "1'234.5", "$1,234.50", "1.234,50 €"], 1234.5),
        (NUMBER, ["1.2345E+03", "１２３４.５", "USD 1234.5", Decimal("1234.5"), np.float32(1234.5)], 1234.5),
        (NUMBER, ["-3", "−3", "(3)", "3-", "-$3", "$-3", "($3.00)", np.int8(-3)], -3.0),
        (NUMBER, ["1,234,567", "1.234.567", "12,34,567", "1 234 567"], 1234567.0),
        (NUMBER, [None, np.nan, pd.NA, pd.NaT, "", " ", "n/a", "N/A", "?", "#DIV/0!", "NaN", "None"], None),
        (WHOLE, [12, 12.0, "12", "12.0", "012", "12%"], 12),
        (Attribute("x", "number", unit="%"), ["12.3%", "12,3 %", 12.3], 12.3),
        (Attribute("x", "number", high=1), ["12.3%", "0.123"], 0.123),
        (Attribute("x", "number", unit="kg"), ["12 kg", "12kg"], 12.0),
        (DAY, ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24"], date(2024, 1, 31)),
        (DAY, ["January 31st, 2024", "Wed, 31 Jan 2024", "2024-01-31T23:30:00-05:00", 20240131], date(2024, 1, 31)),
        (DAY, [datetime(2024, 1, 31, 9), pd.Timestamp("2024-01-31"), np.datetime64("2024-01-31")], date(2024, 1, 31)),
        (FLAG, [True, np.True_, "TRUE", " yes", 1, 1.0], True),
        (HOUSING, ["own", " Own ", "OWN", "own.", "ｏｗｎ", np.str_("own")], "own"),
        (HOUSING, ["NA", "na"], "NA"),
        (HOUSING, ["007", 7, 7.0], "007"),
        (HOUSING, ["Zoe\u0308", "ZOË"], "Zoë"),
        (TEXT, ["None"], "None"),
        (TEXT, [12, 12.0], "12"),
    ],
)
def test_spellings(attribute, cells, value):
    for cell in cells:
        read = read_cell(attribute, cell)
        assert (read, type(read)) == (value, type(value)), cell


@pytest.mark.parametrize(
    ("attribute", "cells", "message"),
    [
        (
            NUMBER,
            ["about 5", "1,23,4", "1_000", "inf", "1e999", np.inf, 10**5000, True, [1], "(3", "--3"],
            "not a number",
        ),
        (NUMBER, ["1,234", "$1,234"], "decimal="),
        (NUMBER, ["12%"], "percent="),
        (WHOLE, [1.5, "1.5"], "not a whole number"),
        (WHOLE, [2**53 + 1, str(2**53 + 1)], "too large"),
        (Attribute("x", "integer", low=18), [17], "below its lowest value, 18"),
        (DAY, ["03/04/2025"], "2025-04-03 or 2025-03-04.*dates="),
        (DAY, ["2023-02-29", "31/31/2024", 2024, "soon"], "not a date"),
        (FLAG, [2, "maybe"], "not true or false"),
        (HOUSING, ["boat", "7", "n/a"], "is not a value of `x`"),
        (Attribute("x", "text", ("ab", "AB")), ["Ab"], "is not a value of"),
    ],
)
def test_problems(attribute, cells, message):
    for cell in cells:
        with pytest.raises(DataError, match=message):
            read_cell(attribute, cell)


def test_options_settle_what_is_ambiguous():
    assert read_cell(NUMBER, "1,234", ReadOptions(decimal=".")) == 1234
    assert read_cell(NUMBER, "1.234", ReadOptions(decimal=",")) == 1234
    assert read_cell(NUMBER, "12%", ReadOptions(percent="fraction")) == 0.12
    assert read_cell(DAY, "03/04/2025", ReadOptions(dates="mdy")) == date(2025, 3, 4)
    assert {read_cell(NUMBER, cell, ReadOptions(missing=[-999])) for cell in (-999, "-999", "-999.00")} == {None}


@pytest.mark.parametrize("setting", [{"decimal": ";"}, {"dates": "ydm"}, {"encoding": "zip"}, {"separator": ";;"}])
def test_senseless_options(setting):
    with pytest.raises(DataError):
        ReadOptions(**setting)


TEXTS = [
    "1",
    "2",
    " 3",
    "+4",
    "1.5",
    "1,5",
    "1.234",
    "1,234",
    "1e3",
    ".5",
    "5.",
    "-999",
    "inf",
    "nan",
    "nan(1)",
    "0x10",
]
TEXTS += ["", " ", None, "n/a", "own", "Own", "NA", "007", "true", "é", "9007199254740993", "12%", "$7", "x" * 40]
TEXTS += ["2024-01-31", "2024-02-30", "0000-01-01", "2024-01-31 10:00", "03/04/2025", "2024-01-31T10:00:00Z"]
POOLS = [
    TEXTS,
    [0.0, 1.0, 1.5, 7.0, -999.0, 1e300, np.inf, np.nan],
    [0, 1, 2, 7, -999, 2**60, None],
    [True, False, None],
    [date(2024, 1, 31), date(1900, 1, 1), None],
    [datetime(2024, 1, 31, 23), datetime(1960, 1, 1, 5), None],
    [Decimal("0.3"), Decimal("7.0"), None],
]
HOLDERS = [
    list,
    pd.Series,
    lambda cells: pd.Series(cells, dtype=object),
    lambda cells: pd.Series(cells).convert_dtypes(),
    lambda cells: pd.Series(cells, dtype="category"),
    lambda cells: pa.chunked_array([pa.array(cells)[:2], pa.array(cells)[2:]]),
    lambda cells: pa.array([*cells, *cells])[len(cells) :],
    pl.Series,
]


def test_a_column_reads_as_its_cells_do():
    rng = random.Random(0)
    attributes = [NUMBER, WHOLE, DAY, FLAG, TEXT, HOUSING, Attribute("x", "number", low=1, high=5)]
    attributes += [Attribute("x", "integer", (2, 1), open=True), Attribute("x", "date", low=date(2000, 1, 1))]
    for _ in range(4000):
        attribute, holder = rng.choice(attributes), rng.choice(HOLDERS)
        pool = rng.choice([*POOLS, TEXTS, TEXTS, TEXTS])
        cells = rng.choices(rng.sample(pool, 3), k=rng.randint(0, 6))
        if holder is list:
            cells += rng.choices(rng.choice(POOLS), k=rng.randint(0, 2))
        options = ReadOptions(decimal=rng.choice(".,"), dates="dmy", missing=rng.choice([(), ("-999", "own")]))
        column, problems = read_column(attribute, holder(cells), options)
        assert len(column.data) == len(cells)
        for row, cell in enumerate(cells):
            try:
                expected = read_cell(attribute, cell, options), False
            except DataError:
                expected = None, True
            value = None if np.isnan(column.data[row]) else column.value(column.data[row])
            assert (value, row in problems) == expected, (attribute, cells, row, options)


def test_a_clear_cell_settles_its_column():
    assert read_column(NUMBER, ["1.234", *["7"] * 500, "2,5"])[0].data[[0, -1]].tolist() == [1234, 2.5]
    assert read_column(NUMBER, ["1,234", "2.5"])[0].data.tolist() == [1234, 2.5]
    column, problems = read_column(DAY, ["03/04/2025", "13/04/2025", "04/13/2025"])
    assert (column.value(column.data[0]), list(problems)) == (date(2025, 4, 3), [2])


def test_find_columns():
    assert find_columns(["Late Payments"], ["late_payments"]) == {"late_payments": "Late Payments"}
    assert find_columns(["AGE ", "age2", "Debt", "debt"], ["age", "debt"]) == {"age": "AGE ", "debt": "debt"}
    with pytest.raises(DataError, match=r'no column "income".*Did you mean "incme"'):
        find_columns(["incme"], ["income"])
    with pytest.raises(DataError, match='2 columns are named "age"'):
        find_columns(["age", "age"], ["age"])


def test_a_cell_needs_no_heavy_library():
    modules = "rulewright.records.cells, rulewright.cli.commands.decide"
    code = f"import sys, {modules}; print({{'numpy', 'pyarrow'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_option_does_not_override_the_percent_scale_that_the_rules_state():
    assert read_cell(Attribute("x", "number", percent="points"), "12%", ReadOptions(percent="fraction")) == 12
    assert read_cell(Attribute("x", "number", percent="fraction"), "12%", ReadOptions(percent="points")) == 0.12
