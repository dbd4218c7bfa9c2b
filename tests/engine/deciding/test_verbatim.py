"""A `verbatim` attribute takes a cell as a library would, in every back end."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw
from tests.databases import database  # noqa: F401
from tests.spark_session import spark  # noqa: F401

RULES = """
attribute home: {"rent", "own", other} optional verbatim.
attribute x: number optional verbatim.
decision by_text { if home = "rent" then "rent". if home is missing then "gap". otherwise "other". }
decision by_number { if x > 1e300 then "huge". if x > 0.1 then "above". if x is missing then "gap". otherwise "low". }
"""
TEXTS = {"rent": "rent", "Rent": "other", "rent ": "other", "rent.": "other", " ": "gap", None: "gap"}
SINGLES = {0.1: "above", 0.05: "low", math.inf: "huge", -math.inf: "low", 3.0: "above", None: "gap"}


def test_a_record_a_frame_and_a_file(tmp_path):
    rulebook = rw.parse(RULES)
    assert rw.parse(str(rulebook)).statements == rulebook.statements
    engine = rw.Engine(rulebook)
    frame = pd.DataFrame({"home": list(TEXTS), "x": np.array(list(SINGLES), dtype=float).astype(np.float32)})
    frame.to_parquet(tmp_path / "rows.parquet")
    for table in (frame, frame.astype({"x": "Float32"}), pa.table(frame), tmp_path / "rows.parquet"):
        decided = engine.decide_frame(table)
        assert decided["by_text"].tolist() == list(TEXTS.values())
        assert decided["by_number"].tolist() == list(SINGLES.values())
    for home, x, *expected in zip(TEXTS, frame["x"].to_numpy(), TEXTS.values(), SINGLES.values()):
        assert list(engine.decide({"home": home, "x": x}).values()) == expected
    (tmp_path / "rows.csv").write_text("home,x\nrent,inf\nrent ,-inf\nRENT,0.1\n")
    decided = engine.decide_frame(tmp_path / "rows.csv")
    assert decided["by_text"].tolist() == ["rent", "other", "other"]
    assert decided["by_number"].tolist() == ["huge", "low", "low"]


def test_sql(database):  # noqa: F811
    database.load({"n": "BIGINT", "home": "TEXT", "x": "REAL"}, list(zip(range(6), TEXTS, SINGLES)))
    rows = sorted(database.decide(rw.Engine(rw.parse(RULES))), key=lambda row: row["n"])
    assert [row["by_text"] for row in rows] == list(TEXTS.values())
    expected = SINGLES | ({0.1: "low"} if database.dialect == "sqlite" else {})  # Its REAL is a double.
    assert [row["by_number"] for row in rows] == list(expected.values())


def test_it_is_not_merged_with_a_lenient_reading(tmp_path):
    with rw.KnowledgeBase(tmp_path / "rules.kb") as kb:
        kb.add(rw.parse(RULES))
        lenient = 'attribute home: {"rent", "own", other} optional. decision d { if home = "own" then 1. }'
        with pytest.raises(rw.RuleError, match="verbatim"):
            kb.add(rw.parse(lenient))
