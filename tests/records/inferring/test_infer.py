from datetime import time

import numpy as np
import pandas as pd
import pytest

from rulewright.errors import DataError, LimitError
from rulewright.grammar.model import Attribute
from rulewright.records.columns import read_column
from rulewright.records.inferring.attributes import (
    MAX_CATEGORIES,
    MAX_CLASSES,
    infer_column,
    infer_columns,
    infer_target,
)
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table
from tests.records.forms import save, text

ROWS = 600
rng = np.random.default_rng(0)


def drawn(*values, dtype=None):
    return pd.Series([values[at] for at in rng.integers(len(values), size=ROWS)], dtype=dtype)


KEPT = {
    "count": (drawn(0, 1, 2, 3), Attribute("", "integer")),
    "flag": (drawn(0, 1), Attribute("", "integer")),
    "nullable": (drawn(1, 2, None, dtype="Int8"), Attribute("", "integer", optional=True)),
    "all different": (rng.choice(10**6, ROWS, replace=False), Attribute("", "number")),
    "sorted amounts": (np.sort(rng.choice(90_000, ROWS, replace=False)), Attribute("", "number")),
    "income": (np.arange(ROWS) + 20_000, Attribute("", "number")),
    "paid": (rng.random(ROWS), Attribute("", "number")),
    "as text": (drawn("1.5", " ", "2", "?"), Attribute("", "number", optional=True)),
    "mixed": (drawn(1.234, "2", None, dtype=object), Attribute("", "number", optional=True)),
    "share": (drawn("5%", "12.5%"), Attribute("", "number", unit="%", percent="points")),
    "weight": (drawn(*(f"{kg} kg" for kg in range(50, 90))), Attribute("", "number", unit="kg")),
    "truth": (drawn(True, False, None, dtype="boolean"), Attribute("", "boolean", optional=True)),
    "truth as text": (drawn("TRUE", "false"), Attribute("", "boolean")),
    "day": (pd.date_range("2020-01-01 23:00", periods=ROWS, tz="America/New_York"), Attribute("", "date")),
    "day as text": (drawn("01/02/2020", "13/02/2020 10:00"), Attribute("", "date", dates="dmy")),
    "wait": (drawn(pd.Timedelta("1s"), pd.Timedelta("90s")), Attribute("", "integer")),
    "answer": (drawn("Yes", "No"), Attribute("", "text", ("No", "Yes"))),
    "term": (drawn("36 months", "60 months"), Attribute("", "text", ("36 months", "60 months"))),
    "children": (drawn("0", "1", "2", "3+"), Attribute("", "text", ("0", "1", "2", "3+"))),
    "branch": (drawn("007", "120"), Attribute("", "text", ("007", "120"))),
    "region": (drawn("NA", "None", "EU"), Attribute("", "text", ("EU", "NA", "None"))),
    "tick": (drawn("x", None), Attribute("", "text", ("x",), optional=True)),
    "rare": (["a", "b"] * 299 + ["a", "c"], Attribute("", "text", ("a", "b", "c"), open=True)),
    "coded": (drawn(3, 1, dtype="category"), Attribute("", "integer", (1, 3))),
    "band": (pd.cut(drawn(1, 7), [0, 5, 10]), Attribute("", "text", ("(0, 5]", "(5, 10]"), ordered=True)),
    "month": (drawn(pd.Period("2024-01"), pd.Period("2024-02")), Attribute("", "date")),
    "grade": (
        drawn("low", "high", dtype=pd.CategoricalDtype(["low", "mid", "high"], ordered=True)),
        Attribute("", "text", ("low", "mid", "high"), ordered=True),
    ),
}


@pytest.mark.parametrize("name", KEPT)
def test_attributes(name):
    cells, expected = KEPT[name]
    frame = pd.DataFrame({name: cells})
    (column,), _ = infer_columns(frame)
    assert vars(column.attribute) == vars(expected) | {"name": name}
    # Deciding reads the table as learning did.
    again, problems = read_column(column.attribute, frame[name])
    assert not problems
    assert np.array_equal(again.data, column.data, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("customer", [f"C-{row}" for row in range(ROWS)], "identifier-like"),
        ("seq", np.arange(ROWS) + 1000, "identifier-like"),
        ("shuffled sample", rng.permutation(3 * ROWS)[:ROWS], "identifier-like"),
        ("CustomerId", rng.integers(10**8, size=ROWS), "identifier-like"),
        ("account", rng.integers(2**60, 2**61, size=ROWS), "identifier-like"),
        ("id", range(10), "identifier-like"),
        ("remarks", [f"called about invoice {row} again" for row in range(ROWS)], "free text"),
        ("year", [2024] * ROWS, "the same value"),
        ("empty", [None] * ROWS, "no values"),
        ("shop", [f"s{row // 5}" for row in range(5 * MAX_CATEGORIES + 5)], "more than 10,000 categories"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_left_out_and_said_so(name, cells, reason):
    columns, (note,) = infer_columns(pd.DataFrame({name: cells}))
    assert columns == []
    assert note.startswith(f"Left out `{name}`: {reason}")


def test_many_categories_make_an_open_domain():
    column = infer_column(drawn(*(f"town {number}" for number in range(120))))
    assert column.attribute.open
    assert set(column.attribute.values) < set(column.labels)


@pytest.mark.parametrize("numbers", [["1", "2", "3"], [str(row / 4) for row in range(ROWS)], ["0", "1"] * 50])
def test_one_stray_word_leaves_numbers_as_numbers(numbers):
    frame = pd.DataFrame({"a": [numbers[0], "twelve", *numbers[1:]]})
    (column,), (note,) = infer_columns(frame)
    assert (column.labels, np.isnan(column.data).sum()) == ((), 1)
    assert note.startswith('Row 2: "twelve" in `a` is not a number')
    with pytest.raises(DataError, match="twelve"):
        infer_column(frame["a"])


def test_letter_case_makes_no_new_category():
    (column,), (note,) = infer_columns(pd.DataFrame({"a": ["own", "rent", "OWN ", "own", "rent"]}))
    assert (column.labels, column.data.tolist()) == (("own", "rent"), [0, 1, 0, 0, 1])
    assert '"OWN"' in note


@pytest.mark.parametrize("labels", [(0, 1), ("0", "1"), (False, True), (0.5, 1.5), ("+", "-"), ("NA", "None")])
def test_classes_keep_their_type(labels):
    column = infer_target(pd.DataFrame({"y": [*labels, None, labels[0]]}), "Y ")
    assert list(map(repr, column.labels)) == list(map(repr, labels))
    assert np.array_equal(column.data, [0, 1, np.nan, 0], equal_nan=True)


def test_a_truth_table_has_a_class_for_each_row():
    assert infer_target(pd.DataFrame({"digit": range(10)}), "digit").labels == tuple(range(10))


def test_classes_in_a_file_are_typed(tmp_path):
    assert infer_target(read_table(save(tmp_path, "y\n1\n0\n")), "y").labels == (0, 1)
    assert infer_target(save(tmp_path, text()), "owner").labels == (False, True)


@pytest.mark.parametrize(
    ("cells", "error", "message"),
    [
        (rng.random(ROWS), DataError, "continuous"),
        (rng.random(50_000), DataError, "continuous"),
        (rng.integers(18, 80, ROWS), DataError, "continuous"),
        ([f"{value:.1f}%" for value in rng.random(ROWS) * 20], DataError, "continuous"),
        (["a"] * 9, DataError, 'only one class, "a"'),
        ([None] * 9, DataError, "no values"),
        ([], DataError, "no rows"),
        ([f"c{row % (MAX_CLASSES + 1)}" for row in range(5000)], LimitError, "201 classes"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_unusable_targets(cells, error, message):
    with pytest.raises(error, match=message):
        infer_target(pd.DataFrame({"y": cells}), "y")


def test_a_wrong_target_name():
    with pytest.raises(DataError, match='Did you mean "status"'):
        infer_target(pd.DataFrame({"status": [0, 1]}), "statsu")


@pytest.mark.parametrize("cells", [[*map(str, range(60)), "007"], ["12", "15", "unknown", "18"] * 9])
def test_numbers_never_become_labels_silently(cells):
    assert "`a` is read as labels" in infer_columns(pd.DataFrame({"a": cells}))[1][0]


def test_what_is_learned_from_can_be_read_again():
    frame = pd.DataFrame({"at": drawn(time(9), time(17)), "raw": drawn(b"a", b"b"), "tags": drawn([1], [1, 2])})
    columns, notes = infer_columns(frame)
    assert [column.labels for column in columns] == [("09:00:00", "17:00:00"), ("a", "b")]
    assert "Left out `tags`" in notes[0]
    for column in columns:
        assert (read_column(column.attribute, frame[column.name])[0].data == column.data).all()


def test_fractions_among_percentages_are_refused_until_the_scale_is_given():
    cells = pd.Series([f"{each}%" for each in range(10, 90)] + ["0.54", "0"], name="used")
    with pytest.raises(DataError, match=r'Row 81: "0.54" in `used` has no % sign'):
        infer_column(cells, None, [])
    assert infer_column(cells, ReadOptions(percent="fraction"), []).data[[0, 80]].tolist() == [0.1, 0.54]
    assert infer_column(cells.replace("0.54", "54"), None, []).data[[0, 80]].tolist() == [10, 54]


def test_a_run_of_far_numbers_are_codes():
    scores = pd.Series([*range(300, 850), *[9001, 9002, 9003] * 10], name="score")
    assert infer_column(scores).attribute.code_values == (9001, 9002, 9003)


@pytest.mark.parametrize(
    ("name", "last", "kind"),
    [("open_date", 20250413, "date"), ("open_date", 20251399, "number"), ("x", 20250413, "number")],
)
def test_eight_digits_are_dates_under_the_name_of_one(name, last, kind):
    assert infer_column(pd.Series([20241231, 20250101, last], name=name)).attribute.type == kind


def test_a_class_that_looks_like_a_gap_is_pointed_out():
    table, notes = pd.DataFrame({"y": ["good", "bad", "NULL"] * 5}), []
    infer_target(table, "y", None, notes)
    assert 'missing={"y": ["NULL"]}' in notes[0]
    assert infer_target(table, "y", ReadOptions(missing={"y": ["NULL"]}), []).labels == ("bad", "good")
