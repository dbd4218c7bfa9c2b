"""Whatever a column's type, and whatever its cells hold, SQL gives the engine's answer."""

import math
from datetime import date, datetime
from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.deciding.sql import statements
from tests.databases import database  # noqa: F401
from tests.spark_session import spark  # noqa: F401

# ruff: noqa: F811

DOUBLE = "DOUBLE PRECISION"
CENTS = [Decimal(n) / 100 for n in range(7, 20000, 331)]
CENTS_LISTED = ", ".join(map(str, CENTS))

# An attribute's declaration, a test of it, a column's type, and cells.
CELLS = {
    "float32": ("number", "x <= 0.1", "REAL", [0.1, 0.11, None]),
    "narrow decimals": ("number", f"x in ({CENTS_LISTED})", "DECIMAL(10,2)", CENTS),
    "wide decimals": ("number", f"x in ({CENTS_LISTED})", "DECIMAL(38,18)", CENTS),
    "small integers": ("integer", "x > 1", "SMALLINT", [1, 2, None]),
    "NaN and infinity": ("number optional", "x > 0.1", DOUBLE, [math.nan, math.inf, 1.0]),
    "numbers as text": ("integer optional", "x > 1", "TEXT", ["2", " 1 ", "1.5", "", " ", "N/A", "two", "1_0", "2d"]),
    "dummies": ("{0, 1}", "x > 0.5", "BOOLEAN", [True, False, None]),
    "booleans": ("boolean optional", "x = true", "BOOLEAN", [True, False, None]),
    "booleans as numbers": ("boolean", "x = true", "DECIMAL(5,2)", [Decimal(1), Decimal(0), Decimal(2)]),
    "booleans as words": ("boolean optional", "x = true", "TEXT", ["Yes", " n", "n/a", "maybe"]),
    "untidy categories": ('{"own", "${x}"} optional', 'x = "own"', "TEXT", [" Own ", "own.", "own..", "", "${x}", "b"]),
    "accents": ('{"Été", other}', 'x = "Été"', "TEXT", ["ÉTÉ", "été", "ete"]),
    "accents in any case": (
        '{"Łódź", "Οδός [1]", other}',
        'x in ("Łódź", "Οδός [1]")',
        "TEXT",
        ["łÓdŹ.", "ΟΔΌς [1]", "Lodz"],
    ),
    "accents apart": ('{"Été", other}', 'x = "Été"', "TEXT", ["E\u0301te\u0301", "e\u0301TE\u0301 "]),
    "spaces within": ('{"a b", other}', 'x = "a b"', "TEXT", ["a  b", "A\tb", "a\xa0b", "a \xa0  b.", "ab", "a c b"]),
    "spaces around": ("text optional", 'x = "a"', "TEXT", ["\u2003a", "a\u3000\v", "\u202f", "\u200ba"]),
    "padded text": ('{"ab"}', 'x = "ab"', "CHAR(5)", ["ab"]),
    "letter case": ('{"a", "A"}', 'x = "a"', "TEXT", ["a", "A", " A"]),
    "codes as floats": ('{"1", "02", "3+"} optional', 'x != "1"', DOUBLE, [1.0, 2.0, 3.0, None, math.nan]),
    "codes as floats, in text": ('{"101", "102", other}', 'x = "101"', "TEXT", ["101.0", "101", "101.5"]),
    "spelt text": ("text", "length(x) = 3", "TEXT", ["101", "101.0", " -1.0", "1.05", "a.0", ".0", "1.0.0"]),
    "spelt text, listed": ('{"101", "2.0", other}', "length(x) = 3", "TEXT", ["101.0", "2.0", "102.0"]),
    "spelt floats": ("text", "length(x) = 3", DOUBLE, [101.0, 1.25]),
    "identifiers as floats": ("text", 'x = "4000123412341234"', DOUBLE, [4000123412341234.0, 1.0, 1e19]),
    "identifiers as decimals": ("text", f'x = "{10**19 + 1}"', "DECIMAL(38,2)", [Decimal(10**19 + n) for n in (1, 2)]),
    "missing codes": ("integer from 0 to 9 optional missing (-999, 5)", "x < 7", "BIGINT", [-999, 5, 6, -1]),
    "a code where a value is needed": ("number missing (-999)", "x < 7", DOUBLE, [-999.0, 1.0]),
    "words for a gap": ('number optional missing ("unknown", -1)', "x < 7", "TEXT", ["Unknown", "-1.0", "1", "u"]),
    "infinity for a gap": ('number optional missing ("inf")', "x < 7", DOUBLE, [math.inf, -math.inf]),
    "a category for a gap": ('{"a", other} optional missing ("none")', 'x != "a"', "TEXT", ["None", "a", "b"]),
    "a number for a gap in text": ('{"a", other} optional missing ("-9")', 'x != "a"', DOUBLE, [-9.0, 9.0]),
    "a date for a gap": (
        "date optional missing (1900-01-01)",
        "x < 2020-01-01",
        "DATE",
        [date(1900, 1, n) for n in (1, 2)],
    ),
    "special codes": ('integer from 0 to 9 codes (-7: "no file", -8)', "x < 5 or x = -8", "BIGINT", [-7, -8, -9, 1]),
    "codes in arithmetic": ("number codes (-7)", "x * 2 < 5", DOUBLE, [-7.0, -6.0]),
    "decimal comma": ('number decimal ","', "x > 8.05", "TEXT", ["8,108", "8"]),
    "decimal comma, typed": ('number decimal ","', "x > 8.05", "DECIMAL(38,3)", [Decimal("8.108"), Decimal(8)]),
    "dates as text": ("date optional", "x > 2020-01-01", "TEXT", ["2020-01-02", "2020-01-01T23:00:00-05:00", "", "x"]),
    "timestamps": ("date", "x > 2020-01-01", "TIMESTAMP", [datetime(2020, 1, 1, 23), datetime(2020, 1, 2)]),
    "over zero": ("number", "5 / x > 1000", DOUBLE, [0.0, -0.0, 1.0]),
    "zero over zero": ("number", "x / x is missing", DOUBLE, [0.0, 1.0]),
    "below zero over zero": ("number", "(x - 1) / x < -1000", DOUBLE, [0.0, 1.0]),
    "decimal sums": ("number", "x + 0.2 = 0.3", DOUBLE, [0.1, 0.1000001]),
    "decimal shares": ("number", "x / 1001 > 0.35", DOUBLE, [350.35, 350.36]),
    "dust is no divisor": ("number", "1 / (x + 0.2 - 0.3) > 1e300", DOUBLE, [0.1, 0.2]),
}


def one_test(declaration, test):
    rules = f'if {test} then "yes". if x is missing then "gap". otherwise "no".'
    return rw.Engine(rw.parse(f"attribute x: {declaration}. decision d {{ {rules} }}"))


def answers(database, engine):
    """Each row's outcome, which the expression and the SELECT agree on, and whether it has a problem."""
    rows = database.decide(engine)
    assert database.values(engine.to_sql("d", database.dialect)) == [(row["d"],) for row in rows]
    if database.dialect == "duckdb":  # Long rules take a quicker way for tidy rows.
        with mock.patch.object(statements, "MANY_READS", 0):
            assert database.values(engine.to_sql("d")) == [(row["d"],) for row in rows]
    return [(row["d"], row["problem"] is not None) for row in rows]


@pytest.mark.parametrize("name", CELLS)
def test_a_column_is_read_as_the_engine_reads_it(database, name):
    declaration, test, kind, cells = CELLS[name]
    if database.dialect == "sqlite" and name == "identifiers as decimals":
        pytest.skip("SQLite has no decimals")
    engine = one_test(declaration, test)
    database.load({"x": "TEXT" if (database.dialect, kind) == ("spark", "CHAR(5)") else kind}, [(x,) for x in cells])
    results = [engine.decide({"x": np.float32(x) if kind == "REAL" and x else x}) for x in cells]
    assert answers(database, engine) == [(result["d"], bool(result.problem)) for result in results]


@pytest.mark.parametrize(
    ("declaration", "test", "cell"),
    [
        ('number decimal ","', "x > 9", "8.108"),
        ("date dates dmy", "x > 2020-01-01", "01-09-21"),
        ("number", "x > 9", "12%"),
        ('{"ab", other}', 'x = "ab"', "\uff41b"),
    ],
)
def test_text_in_a_files_notation_is_a_problem_and_never_a_guess(database, declaration, test, cell):
    database.load({"x": "TEXT"}, [(cell,)])
    assert answers(database, one_test(declaration, test)) == [(None, True)]


def test_an_accent_apart_from_its_letter_is_joined_to_it_or_is_a_problem(database):
    database.load({"x": "TEXT"}, [("Jose\u0301",), ("José",)])
    apart = (None, True) if database.dialect in ("sqlite", "spark") else ("yes", False)
    assert answers(database, one_test("text", 'x = "José"')) == [apart, ("yes", False)]


@pytest.mark.parametrize(
    ("attribute", "test", "shape"),
    [
        ("`x.a`: text", 'ends_with(`x.a`, "7")', '{"a": %s}'),
        ('`x.a`: {"007", other}', '`x.a` = "007"', '{"a": %s}'),
        ("x: list of text", 'ends_with(item(x, 1), "7")', "[%s]"),
    ],
)
def test_a_number_in_json_is_the_label_that_the_engine_reads(database, attribute, test, shape):
    engine = rw.Engine(rw.parse(f'attribute {attribute}. decision d {{ if {test} then "yes". otherwise "no". }}'))
    cells = [shape % value for value in ("7.0", "7", '"7.0"', '"7"', "7.5")]
    database.load({"x": "TEXT"}, [(cell,) for cell in cells])
    expected = [engine.decide({"x": cell})["d"] for cell in cells]
    assert set(expected) >= {"yes", "no"}
    assert [row["d"] for row in database.decide(engine, columns=["x"])] == expected


def test_a_collation_does_not_merge_values(database):
    collations = {
        "sqlite": "TEXT COLLATE NOCASE",
        "duckdb": "TEXT COLLATE NOCASE",
        "spark": "STRING COLLATE UTF8_LCASE",
    }
    database.load({"x": collations.get(database.dialect, "TEXT")}, [("a",), ("A",)])
    for declaration in ('{"a", "A"}', "text"):
        assert answers(database, one_test(declaration, 'x = "a"')) == [("yes", False), ("no", False)]


def test_a_timestamp_whose_zone_is_lost_is_refused_by_name(database):
    if database.dialect not in ("duckdb", "postgresql"):
        pytest.skip("only these have a type that forgets its zone")
    database.load({"x": "TIMESTAMPTZ"}, [("2024-12-31 22:00-05:00",)])
    (row,) = database.decide(one_test("date optional", "x >= 2025-01-01"))
    assert row["d"] is None
    assert row["problem"].startswith("`x` has a time zone")


def test_a_computed_value_is_found_among_facts(database):
    text = 'attribute x: number. rate(0.3). rate(7). decision d { if rate(x + 0.2) then "yes". otherwise "no". }'
    database.load({"x": DOUBLE}, [(0.1,), (6.8,), (0.11,)])
    assert answers(database, rw.Engine(rw.parse(text))) == [("yes", False), ("yes", False), ("no", False)]


def test_a_model_of_dummy_columns_reads_booleans(database):
    from sklearn.tree import DecisionTreeClassifier

    frame = pd.get_dummies(pd.DataFrame({"x": [0.1, 0.7, 0.2, 0.9], "home": ["own", "own", "rent", "rent"]}))
    model = DecisionTreeClassifier(random_state=0).fit(frame, ["a", "a", "a", "b"])
    types = {"x": DOUBLE, "home_own": "BOOLEAN", "home_rent": "BOOLEAN"}
    database.load(types, list(frame.astype(object).itertuples(index=False, name=None)))
    assert answers(database, rw.Engine(rw.convert(model, "d"))) == [(each, False) for each in "aaab"]
