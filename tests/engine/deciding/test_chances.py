"""A decision's `chance` lines: one answer in every back end, by formulas written out here."""

import math
import os
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import rulewright as rw
from rulewright.grammar.edits import edits
from tests.spark_session import spark  # noqa: F401

HEAD = """
attribute x: number.
attribute y: number.
score s { x. }
score t { 2 * y. }
score p { logistic(0.5 * s). interpolate(t, 0: 0, 1: 0.25). }
decision d {
  if s > 1 and y < 100 then "a".
  if s > -600 then "b".
"""
X = np.array([-900, -3, -0.5, 0, 0.25, 1, 2.5, 580, 600, 620, 900, math.nan])
Y = np.array([1, -2, 0.1, 0, 3, 0.5, 500, -4, 0.2, 2, 1, 1])


def two(chance):
    return np.c_[chance, 1 - chance]


def ordered(high, upper):
    return np.c_[high, upper - high, 1 - upper]


CURVES = {
    'chance "a": logistic(s - 1). chance "b": the rest.': two(expit(X - 1)),
    'chance "b": odds 50 where s is 600, doubling every 20. chance "a": the rest.': two(
        1 / (1 + 50 * 2 ** ((X - 600) / 20))
    ),
    'chance "a": interpolate(s, -1: 0.1, 0: 0.1, 2: 0.9). chance "b": the rest.': two(
        np.interp(X, [-1, 0, 2], [0.1, 0.1, 0.9])
    ),
    'chance "a": p / 2. chance "b": the rest.': two((expit(X / 2) + np.clip(2 * Y, 0, 1) / 4) / 2),
    'chance "a": s. chance "b": the rest.': two(np.clip(X, 0, 1)),
    'chance "a": log(s). chance "b": the rest.': two(np.where(X < 0, math.nan, np.log(np.clip(X, 1, math.e)))),
    'chance "a": 0.3. chance "b": the rest.': two(0.3 + 0 * X),
    'chance "a": logistic(s - 2). chance "a" or "b": logistic(s). chance "c": the rest.': ordered(
        expit(X - 2), expit(X)
    ),
    'chance "a" in proportion to exp(s). chance "b" in proportion to exp(t). chance "c" in proportion to exp(0).': (
        softmax(np.c_[X, 2 * Y, 0 * X], axis=1)
    ),
    'chance "a" alone: logistic(s). chance "b" alone: t.': np.c_[expit(X), np.clip(2 * Y, 0, 1) + 0 * X],
    'chance "a" in proportion to s * s. chance "b" in proportion to t * t.': two(
        X**2 / np.where(X == 0, math.nan, X**2 + 4 * Y**2)
    ),
}
ROWS = pd.DataFrame({"x": X, "y": Y})


def book(lines):
    return rw.parse(HEAD + lines + "}")


def assert_chances(decided, expected):
    classes = "abc"[: expected.shape[1]]
    found = decided[[f"d_probability_{each}" for each in classes]].to_numpy(float, na_value=math.nan)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    own = [row[classes.index(d)] if isinstance(d, str) else math.nan for d, row in zip(decided["d"], expected)]
    np.testing.assert_allclose(decided["d_confidence"].to_numpy(float, na_value=math.nan), own, atol=1e-12)


@pytest.mark.parametrize("lines", CURVES)
def test_a_record_a_frame_and_a_file(lines, tmp_path):
    rulebook = book(lines)
    assert rw.parse(str(rulebook)).statements == rulebook.statements
    assert rw.simplify(rulebook).decision().chances == rulebook.decision().chances
    with rw.KnowledgeBase(tmp_path / "d.kb") as kb:
        kb.add(rulebook)
    engine = rw.Engine(tmp_path / "d.kb")
    assert_chances(engine.decide_frame(ROWS, probabilities=True), CURVES[lines])
    ROWS.to_csv(tmp_path / "in.csv", index=False)
    engine.decide_file(tmp_path / "in.csv", tmp_path / "out.csv", probabilities=True)
    assert_chances(pd.read_csv(tmp_path / "out.csv"), CURVES[lines])
    for record, expected in zip(ROWS.to_dict("records"), CURVES[lines]):
        result = engine.decide(record)
        chances = None if np.isnan(expected).any() else pytest.approx(dict(zip("abc", expected)), abs=1e-12)
        assert result.probabilities() == chances
        assert result.to_dict()["decisions"]["d"]["confidence"] == (result.probabilities() or {}).get(result["d"])
        assert ("chance" in result.explain()) == (result["d"] is not None and chances is not None)


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_sql(dialect):
    if dialect != "postgresql":
        connection = duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    elif "RULEWRIGHT_TEST_POSTGRES" in os.environ:
        connection = pytest.importorskip("psycopg").connect(os.environ["RULEWRIGHT_TEST_POSTGRES"])
    else:
        pytest.skip("needs a PostgreSQL server, named by RULEWRIGHT_TEST_POSTGRES")
    connection.execute("CREATE TEMP TABLE cases (n INTEGER, x DOUBLE PRECISION, y DOUBLE PRECISION)")
    for n, (x, y) in enumerate(zip(X, Y)):
        connection.execute(f"INSERT INTO cases VALUES ({n}, {'NULL' if math.isnan(x) else x}, {y})")
    for lines, expected in CURVES.items():
        engine = rw.Engine(book(lines))
        cursor = connection.execute(engine.to_sql("d", dialect=dialect, table="cases"))
        decided = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description]).sort_values("n")
        assert_chances(decided, expected)
        alone = connection.execute(f"SELECT {engine.to_sql('d', dialect, part='confidence')} FROM cases ORDER BY n")
        assert_chances(decided.assign(d_confidence=[row[0] for row in alone.fetchall()]), expected)
    connection.close()


def test_spark(spark):  # noqa: F811
    frame = spark.createDataFrame(list(zip(X.tolist(), Y.tolist())), "x DOUBLE, y DOUBLE")
    for lines, expected in CURVES.items():
        decided = rw.Engine(book(lines)).decide_spark(frame, probabilities=True)
        assert_chances(pd.DataFrame(decided.collect(), columns=decided.columns), expected)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('chance "a": logistic(s). chance "b": logistic(t).', "the rest"),
        ('chance "a": logistic(s). chance "c": the rest.', 'none for "b"'),
        ('chance "a": logistic(s). chance "a": the rest.', "twice"),
        ('chance "a" or "c": logistic(s). chance "b": the rest.', "only one class"),
        ('chance "a": logistic(x). chance "b": the rest.', "only scores"),
        ('chance "a": 80. chance "b": the rest.', "between 0 and 1"),
        ('chance "a" in proportion to s. chance "b": the rest.', "every chance"),
        ('chance "a": interpolate(s, 2: 0, 1: 1). chance "b": the rest.', "rising"),
        ('chance "a": odds 0 where s is 1, doubling every 2. chance "b": the rest.', "above 0"),
        ('chance "a": 0.1. chance "b": 0.1. chance 3: the rest.', "same kind"),
    ],
)
def test_faults_are_named(lines, message):
    with pytest.raises(rw.RuleError, match=message):
        book(lines)


def test_an_edited_curve_is_a_new_version_and_is_listed():
    old, new = (book(f'chance "a": logistic({n} * s).  # fitted\nchance "b": the rest.') for n in (2, 3))
    assert old.version != new.version
    assert "logistic(2 * s).  # fitted" in str(old)
    assert [(edit.kind, edit.within, edit.new) for edit in edits(old, new)] == [
        ("changed", "d", 'chance "a": logistic(3 * s).')
    ]


@pytest.mark.parametrize("word", ["chance", "odds", "logistic", "exp", "interpolate", "the", "where", "chance_0"])
def test_the_new_words_are_still_names(word):
    rulebook = rw.parse(f"""
        attribute x: number.
        score {word} {{ x. }}
        score other {{ {word} - 1. }}
        decision d {{
          {word}: if {word} > 0 then true.
          otherwise false.
          chance true: odds 1 where {word} is 0, doubling every 1.
          chance false: the rest.
        }}
        decision e {{ otherwise 1. chance 1: {word} / 8. chance 2: the rest. }}
    """)
    result = rw.Engine(rw.parse(str(rulebook))).decide({"x": 2})
    assert result.confidences == pytest.approx({"d": 0.8, "e": 0.25})
