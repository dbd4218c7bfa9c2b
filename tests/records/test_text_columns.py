"""What pandas 2 would do differently if left to itself."""

import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.records.text_columns import TEXT, with_text_columns


def test_only_columns_of_strings_become_text():
    frame = with_text_columns(pd.DataFrame({"words": ["a", None], "mixed": ["a", 1], "whole": [1, 2]}))
    assert list(frame.dtypes) == [TEXT, "object", "int64"]
    assert frame["words"].isna().tolist() == [False, True]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_arrow_text_keeps_its_gaps(kind):
    home = rw.read_table(pa.table({"home": pa.array(["own", None], kind)}))["home"]
    assert home.dtype == TEXT and home.isna().tolist() == [False, True]


def test_a_file_gives_text_and_dates_of_any_century(tmp_path):
    (tmp_path / "leases.csv").write_text("home,ends\nown,9999-12-31\n,1500-01-02\nrent,\n")
    frame = rw.read_table(tmp_path / "leases.csv")
    assert list(frame.dtypes) == [TEXT, "datetime64[us]"]
    assert [day.year for day in frame["ends"].dropna()] == [9999, 1500]


def test_measures_and_rankings_hold_text():
    frame = pd.DataFrame({"x": range(40), "y": ["low"] * 20 + ["high"] * 20})
    assert rw.rank(frame, "y")["attribute"].dtype == TEXT
    assert rw.measure(rw.learn(frame, "y", method="c45"), frame)["rule"].dtype == TEXT
