"""Nested records and lists read in a table as they do in one record."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw

DAMAGED = ['{"debt": 9', '[{"debt": 9}]', "9"]


@pytest.mark.parametrize("kind", ["number", "text", "text verbatim", '{"9", other}', "list of text", "timestamp"])
def test_what_is_no_record_holds_no_missing_value(tmp_path, kind):
    rules = f"attribute `buyer.debt`: {kind} optional. let is_clear = `buyer.debt` is missing."
    engine = rw.Engine(rw.parse(rules))
    cells = [*DAMAGED, '{"debt": null}', None, "null"]
    expected = [None] * len(DAMAGED) + [True] * 3
    assert [engine.decide({"buyer": cell})["is_clear"] for cell in cells] == expected
    frame = pd.DataFrame({"id": range(len(cells)), "buyer": cells})
    frame.to_csv(file := tmp_path / "orders.csv", index=False)
    for table in (frame, file):
        answers = engine.decide_frame(table)
        assert answers["is_clear"].to_numpy(object, na_value=None).tolist() == expected
        assert all("is not a record" in problem for problem in answers["problem"][: len(DAMAGED)])


def test_a_flat_column_with_a_dot_ignores_the_column_named_as_its_start():
    engine = rw.Engine(rw.parse("attribute `credit.age`: number optional. let is_new = `credit.age` is missing."))
    frame = pd.DataFrame({"credit": [500, 700], "credit.age": [3, None]})
    assert engine.decide_frame(frame)["is_new"].tolist() == [False, True]


def test_a_list_of_narrow_floats_holds_what_they_print_as(tmp_path):
    fees = np.array([0.1, 0.2], np.float32)
    rules = rw.parse("attribute fees: list of number. let total = sum(fees).")
    with rw.Engine(rules, log=tmp_path / "fees.log") as engine:
        assert engine.decide({"fees": fees})["total"] == 0.3
        for table in (pd.DataFrame({"fees": [fees]}), pa.table({"fees": [fees]})):
            assert engine.decide_frame(table)["total"].tolist() == [0.3]
    log = rw.DecisionLog(tmp_path / "fees.log")
    assert [log.explain(entry)["total"] for entry in log.entries()] == [0.3] * 3
