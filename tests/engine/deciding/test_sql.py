"""The generated suite on real SQL engines and on Spark: each gives the oracle's answers, under each policy."""

import math
import os
import random
import sqlite3
from datetime import date

import duckdb
import pytest

import rulewright as rw
from rulewright.engine.deciding.sql.dialects import DIALECTS
from tests import oracle
from tests.spark_session import spark  # noqa: F401
from tests.strategies import random_record, random_rulebook

TYPES = {"number": "DOUBLE PRECISION", "integer": "BIGINT", "text": "TEXT", "boolean": "BOOLEAN", "date": "DATE"}
PARTS = ("value", "rule", "confidence", "problem")


def spark_frame(session, types, rows):
    names = {"DOUBLE PRECISION": "DOUBLE", "TEXT": "STRING"}
    schema = ", ".join(f"{DIALECTS['spark'].column(name)} {names.get(kind, kind)}" for name, kind in types.items())
    return session.createDataFrame(session.sparkContext.parallelize(rows, 3), schema)


@pytest.fixture(scope="module", params=list(DIALECTS))
def database(request):
    """The dialect, and a function that works out expressions on a table of these columns and rows."""
    dialect = request.param
    if dialect == "spark":
        session = request.getfixturevalue("spark")

        def on_spark(types, rows, expressions):
            return [tuple(row) for row in spark_frame(session, types, rows).selectExpr(*expressions).collect()]

        yield dialect, on_spark
        return
    if dialect == "postgresql":
        if "RULEWRIGHT_TEST_POSTGRES" not in os.environ:
            pytest.skip("needs a PostgreSQL server, named by RULEWRIGHT_TEST_POSTGRES, as .ci/run starts")
        psycopg = pytest.importorskip("psycopg")
        connection = psycopg.connect(os.environ["RULEWRIGHT_TEST_POSTGRES"], autocommit=True)
    else:
        connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()

    def run(types, rows, expressions):
        columns = ", ".join(f"{DIALECTS[dialect].column(name)} {kind}" for name, kind in types.items())
        connection.execute("DROP TABLE IF EXISTS cases")
        connection.execute(f"CREATE TEMP TABLE cases (position INTEGER, {columns})")
        marks = ", ".join(["%s" if dialect == "postgresql" else "?"] * (len(types) + 1))
        for position, row in enumerate(rows):
            cells = [str(cell) if isinstance(cell, date) and dialect == "sqlite" else cell for cell in row]
            connection.execute(f"INSERT INTO cases VALUES ({marks})", [position, *cells])
        return connection.execute(f"SELECT {', '.join(expressions)} FROM cases ORDER BY position").fetchall()

    yield dialect, run
    connection.close()


def cases(rng, rulebook, count):
    """Records, with NaN for some gaps. PostgreSQL raises an error on underflow, so the tiniest doubles are left out."""
    records = [random_record(rng, rulebook, bad=0.03) for _ in range(count)]
    for record in records:
        for name, cell in record.items():
            if rulebook.attributes[name].type == "number":
                gap = rng.choice([None, math.nan])
                record[name] = gap if cell is None else 0.0 if abs(cell) < 1e-300 else float(cell)
    return records


def assert_agree(rulebook, decision, records, rows):
    for record, (value, rule, confidence, problem) in zip(records, rows, strict=True):
        expected = oracle.decide(rulebook, record)[decision]
        assert (problem is not None) == (expected == oracle.PROBLEM), (record, problem)
        wanted, *rest = (None,) * 3 if problem else expected
        assert [value, rule, confidence] == [str(wanted) if type(value) is str else wanted, *rest], record


@pytest.mark.parametrize("policy", ["first", "best", "vote"])
def test_every_engine_agrees_with_the_oracle(database, policy):
    dialect, run = database
    for seed in range({"spark": 2, "duckdb": 6}.get(dialect, 40)):
        rng = random.Random(f"{policy}{seed}")
        rulebook = random_rulebook(rng, policies=[policy], awkward=seed % 2, relations=seed % 3 == 0, depth=3)
        engine, records = rw.Engine(rulebook), cases(rng, rulebook, 25)
        types = {name: TYPES[attribute.type] for name, attribute in rulebook.attributes.items()}
        expressions = [engine.to_sql("d1", dialect, part=part) for part in PARTS]
        assert_agree(rulebook, "d1", records, run(types, [tuple(r.values()) for r in records], expressions))


def test_untidy_cells_read_as_the_engine_reads_them(database):
    dialect, run = database
    engine = rw.Engine(
        rw.parse("""attribute h: {"own", "${x}"} optional. attribute n: integer optional.
        decision d { if h = "own" and n > 1 then "a". if h is missing or n is missing then "gap". otherwise "b". }""")
    )
    rows = [(" Own ", "2"), ("own.", "2"), ("", "2"), ("${x}", "2"), ("own", "1.5"), ("boat", "2"), ("own", None)]
    rows += [("own", "n/a"), ("own", " "), ("own", "two")] * (dialect != "postgresql")
    found = run({"h": "TEXT", "n": "TEXT"}, rows, [engine.to_sql("d", dialect)])
    assert [value for (value,) in found] == [engine.decide({"h": h, "n": n})["d"] for h, n in rows]


def test_no_double_loses_a_bit(database):
    dialect, run = database
    rng = random.Random(0)
    doubles = [0.1, -2.5, 5e-324, 1.7976931348623157e308, 2.0**70]
    doubles += [rng.random() * 10.0 ** rng.randint(-30, 30) for _ in range(60)] + [
        round(rng.random(), 9) for _ in range(60)
    ]
    assert run({"x": "BIGINT"}, [(1,)], list(map(DIALECTS[dialect].literal, doubles))) == [tuple(doubles)]


def test_long_scores_and_deep_trees(database):
    dialect, run = database
    lines = " ".join(f"0.1 if x > {number}." for number in range(400))
    tree = "".join(f"if x > {n} then {{ if x = {n + 1} then {n}. " for n in range(40)) + "otherwise -1. }" * 40
    engine = rw.Engine(
        rw.parse(f"attribute x: number. score s {{ {lines} }} decision d {{ if s > 30 then 99. {tree} }}")
    )
    rows = [(x,) for x in (0.0, 7.0, 7.5, 39.0, 299.0, 300.0, 301.0)]
    found = run({"x": "DOUBLE PRECISION"}, rows, [engine.to_sql("d", dialect)])
    assert [value for (value,) in found] == [engine.decide({"x": x})["d"] for (x,) in rows]


def test_what_cannot_be_translated_is_refused_by_name():
    engine = rw.Engine(rw.parse("attribute a: number. attribute A: number. decision d { if a > A then 1. }"))
    with pytest.raises(rw.Error, match="a and another attribute differ only in letter case"):
        engine.to_sql("d", "sqlite")
    with pytest.raises(rw.Error, match='Did you mean "duckdb"'):
        engine.to_sql("d", "dukdb")


def test_a_spark_frame_is_decided_with_native_expressions(spark):  # noqa: F811
    for seed in range(3):
        rng = random.Random(seed)
        rulebook = random_rulebook(rng, awkward=True, relations=True)
        records = cases(rng, rulebook, 30)
        types = {name: TYPES[attribute.type] for name, attribute in rulebook.attributes.items()} | {"d1": "TEXT"}
        frame = spark_frame(spark, types, [(*record.values(), "truth") for record in records])
        decided = rw.Engine(rulebook).decide_spark(frame, ["d1"])
        assert decided.columns == [*rulebook.attributes, "d1_given", "d1", "d1_rule", "d1_confidence", "problem"]
        assert "Python" not in decided._jdf.queryExecution().executedPlan().toString()
        assert_agree(rulebook, "d1", records, [tuple(row)[-4:] for row in decided.collect()])


def test_spark_decides_a_long_score(spark):  # noqa: F811
    lines = " ".join(f"0.1 if x > {number}." for number in range(400))
    engine = rw.Engine(rw.parse(f"attribute x: number. score s {{ {lines} }} decision d {{ if s > 30 then 1. }}"))
    decided = engine.decide_spark(spark_frame(spark, {"x": "BIGINT"}, [(299,), (301,)]))
    assert [row["d"] for row in decided.collect()] == [None, 1]
