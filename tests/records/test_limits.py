"""Lists and nested records past the stated limits are refused, and those within them are read in small batches."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulewright as rw
from rulewright.records.cells import read_cell
from rulewright.records.files import parquet
from rulewright.records.files.readers import open_source
from rulewright.records.structured import DEEPEST
from tests.records.forms import save


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def lists(rows, size):
    offsets = np.arange(rows + 1, dtype=np.int32) * size
    return pa.table({"items": pa.ListArray.from_arrays(offsets, np.ones(rows * size, np.int8))})


def test_json_is_read_to_the_stated_depth(tmp_path):
    assert len(rw.read_table(save(tmp_path, nested(1 + DEEPEST), "deep.jsonl"))) == 1
    for depth in (2 + DEEPEST, 900, 100_000):
        with pytest.raises(rw.LimitError, match=f"deep.jsonl: .* nested more than {DEEPEST} deep"):
            rw.read_table(save(tmp_path, nested(depth), "deep.jsonl"))


def test_deep_json_in_a_cell_of_text():
    rules = rw.parse("attribute `a.a`: text. attribute b: list of number. let y = `a.a`. let z = size(b).")
    frame = pd.DataFrame({"a": [nested(600)], "b": ["[" * 600 + "]" * 600]})
    with pytest.raises(rw.LimitError, match="nested more than"):
        rw.Engine(rules).decide_frame(frame, "y")
    assert rw.Engine(rules).decide_frame(frame, "z")["problem"][0] == "an item of `b` is itself a list or a record"


def test_records_that_each_have_their_own_keys(tmp_path):
    with pytest.raises(rw.LimitError, match="4,000 different keys"):
        rw.read_table(save(tmp_path, "".join(f'{{"k{row}": 1}}\n' for row in range(4000)), "sparse.jsonl"))


def test_a_batch_of_parquet_counts_the_items_of_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1000)
    pq.write_table(lists(50, 100), path := tmp_path / "lists.parquet")
    for given in (path, tmp_path):
        with open_source(given, (), rw.ReadOptions()) as source:
            assert [len(batch) for batch in source.batches()] == [10] * 5
    pq.write_table(lists(1, parquet.MOST_VALUES_IN_A_ROW + 1), path)
    with pytest.raises(rw.LimitError, match="1,000,001 values"):
        rw.read_table(path)


def test_a_long_list_as_python_prints_it():
    attribute, items = rw.model.Attribute("tags", "list of text"), ["é", "a"] * 9000
    assert read_cell(attribute, repr(items)) == tuple(items)
    for joined in ("['é' 'b']", "['a'\n 'b']"):  # As numpy prints an array.
        with pytest.raises(rw.DataError, match="is not a list"):
            read_cell(attribute, joined)
