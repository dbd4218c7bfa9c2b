"""Deciding tables."""

import random
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.engine.deciding.frame import arrow_text as strings
from rulewright.engine.deciding.frame import run as frame
from rulewright.grammar import model as m
from rulewright.records.column import Column
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import TEXT

RULES = """
attribute x: number.
attribute home: {"rent", "own"}.
score s { 2 * x. }
decision d { low: if s < 0 then 1 seen (1: 3, 0: 1). owner: if home = "own" then 0 confidence 0.9. }
"""
TABLE = pd.DataFrame({"x": [-1, 1, 1, None], "home": ["own", "own", "rent", "boat"]}, index=list("aabc"))


@pytest.fixture(scope="module")
def engine():
    return rw.Engine(rw.parse(RULES))


def test_columns_index_and_types(engine):
    out = engine.decide_frame(TABLE, scores=True, probabilities=True)
    expected = {
        "d": pd.array([1, 0, None, None], "Int64"),
        "d_rule": pd.array(["low", "owner", None, None], TEXT),
        "d_confidence": [0.75, 0.9, None, None],
        "d_probability_1": [0.75, 0.1, None, None],
        "d_probability_0": [0.25, 0.9, None, None],
        "s": [-2, 2, 2, None],
        "problem": pd.array([None, None, None, '`x` is missing; "boat" is not a value of `home`'], TEXT),
    }
    pd.testing.assert_frame_equal(out, pd.DataFrame(expected, index=TABLE.index))
    assert engine.decide_frame(TABLE[:0], scores=True, probabilities=True).dtypes.equals(out.dtypes)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda table: pa.concat_tables([pa.Table.from_pandas(table[:1]), pa.Table.from_pandas(table[1:])]),
        pa.RecordBatch.from_pandas,
        lambda table: table.astype(object),
        lambda table: table.astype("category"),
        lambda table: table.astype(TEXT),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.rename(columns={"x": " X"}).assign(extra=1),
    ],
)
@pytest.mark.parametrize("kernels", [False, True])
def test_any_kind_of_table(engine, convert, kernels, monkeypatch):
    table = TABLE.reset_index(drop=True)
    expected = engine.decide_frame(table)
    monkeypatch.setattr(frame, "_repays_kernels", lambda *_: kernels)
    pd.testing.assert_frame_equal(engine.decide_frame(convert(table)), expected)


def test_a_result_can_be_changed_without_touching_anything_else(engine):
    table = TABLE[:2].copy()
    out = engine.decide_frame(table, scores=True)
    expected = out.copy()
    out.iloc[0] = [5, "mine", 0.0, 0.0, "mine"]
    assert out["problem"].isna().tolist() == [False, True]
    pd.testing.assert_frame_equal(engine.decide_frame(table, scores=True), expected)


def test_mistakes_get_clear_errors(engine):
    with pytest.raises(rw.Error, match='no column "home"'):
        engine.decide_frame(TABLE[["x"]])
    for wrong in ({"x": 1}, [{"x": 1}], pl.LazyFrame({"x": [1]}), TABLE["x"], np.zeros((2, 2))):
        with pytest.raises(rw.Error, match="Expected a pandas, polars or Arrow table"):
            engine.decide_frame(wrong)
    with pytest.raises(rw.Error, match="reasons"):
        engine.decide_frame(TABLE, reasons=-1)


def test_reading_options_apply(engine):
    table = pd.DataFrame({"x": [-999, -1], "home": "own"})
    assert engine.decide_frame(table, options=ReadOptions(missing=("-999",)))["problem"][0] == "`x` is missing"


def test_a_column_settles_its_decimal_mark_as_a_whole(engine, monkeypatch):
    monkeypatch.setattr(frame, "BATCH_ROWS", 1)
    out = engine.decide_frame(pd.DataFrame({"x": ["1,250", "0,5"], "home": "own"}), scores=True)
    assert out["s"].tolist() == [2.5, 1.0]


def test_no_column_is_lost_to_another_of_its_name():
    text = "decision problem { otherwise 2024-05-01. } decision a { otherwise true. } decision a_rule { otherwise 2. }"
    row = rw.Engine(rw.parse(text)).decide_frame(TABLE).iloc[0]
    assert (row["problem_"], row["a_rule"], row["a_rule_"]) == (date(2024, 5, 1), "a#1", 2)
    assert pd.isna(row["problem"])


def test_fired_checks_nothing():
    rulebook = rw.parse(RULES)
    x = Column(m.Attribute("x", "number"), np.array([-1, np.nan, 1, 1]))
    home = Column(m.Attribute("home", "text"), np.array([0, 1, 0, np.nan]), ("boat", "own"))
    assert frame.fired(rulebook, {"x": x, "home": home}, 4, "d").tolist() == [0, 1, -1, -1]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_text_is_matched_byte_for_byte(kind):
    rng = random.Random(0)
    labels = tuple(dict.fromkeys("".join(rng.choices("abcé", k=size)) for size in range(1, 45)))
    near = [label[:i] + "#" + label[i + 1 :] for label in labels for i in range(len(label))]
    cells = [*labels, *near, *(label + "\0" for label in labels), None, *labels[::-1], "", ""]
    for start in (0, 3, len(cells) - 4):
        codes, missed = strings.match(pa.array(cells, kind)[start:], labels)
        assert codes.tolist() == [labels.index(cell) if cell in labels else -1 for cell in cells[start:]]
        assert missed.tolist() == np.flatnonzero(codes < 0).tolist()
    assert strings.match(pa.array(["", None], kind), labels)[0].tolist() == [-1, -1]
    picks = np.array([*range(len(labels)), -1, 0], np.int32)
    assert strings.spell(picks, labels).to_pylist() == [*labels, None, labels[0]]


def test_kernels_agree_with_numpy_on_many_rows(monkeypatch):
    rng, words = random.Random(1), [f"word {n}" for n in range(150)]

    def tree(depth):
        if depth == 0 or rng.random() < 0.15:
            return f"{rng.uniform(-1, 1):.3f}."
        listed = ", ".join(f'"{word}"' for word in rng.sample(words, 70))
        test = rng.choice([f"w in ({listed})", f"x < {rng.random():.2f} or x is missing", f"x >= {rng.random():.2f}"])
        return f"{{ if {test} then {tree(depth - 1)} otherwise {tree(depth - 1)} }}"

    trees = " ".join(f"first {{ otherwise {tree(7)} }}" for _ in range(6))
    rules = " ".join(f'if w = "{rng.choice(words)}" and s < {rng.uniform(-3, 3):.2f} then {n}.' for n in range(300))
    rulebook = rw.parse(
        f"attribute w: text. attribute x: number optional. score s {{ {trees} }} decision d {{ {rules} }}"
    )
    cells = {"w": rng.choices([*words, " word 1", "new", None], k=3000), "x": [rng.random() for _ in range(3000)]}
    table = pd.DataFrame(cells).assign(x=lambda each: each["x"].where(each["x"] > 0.1))
    outs = []
    for kernels in (False, True):
        monkeypatch.setattr(frame, "_repays_kernels", lambda *_, kernels=kernels: kernels)
        outs.append(rw.Engine(rulebook).decide_frame(table, scores=True))
    pd.testing.assert_frame_equal(*outs, check_exact=True)
    assert outs[0]["d"].nunique() > 100
    engine = rw.Engine(rulebook)
    singly = [engine.decide(record).scores["s"] for record in table.to_dict("records")]
    assert outs[1]["s"].equals(pd.Series(singly, dtype=float))


def test_small_frames_never_load_numba():
    code = f"""
import sys, pandas as pd, rulewright as rw
engine, table = rw.Engine(rw.parse({RULES!r})), pd.DataFrame({{"x": range(100), "home": "own"}})
for _ in range(50):
    engine.decide_frame(table)
print("numba" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
