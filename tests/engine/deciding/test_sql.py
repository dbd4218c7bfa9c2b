"""The generated suite on real SQL engines and on Spark, the shape of the SQL, and each engine's limits."""

import math
import random
import sqlite3

import duckdb
import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.deciding.sql.dialects import DIALECTS
from tests import oracle
from tests.databases import Database, column_types, database  # noqa: F401
from tests.spark_session import spark  # noqa: F401
from tests.strategies import random_record, random_rulebook

# ruff: noqa: F811

PARTS = ("value", "rule", "confidence", "problem")
NUMBER = {"x": "DOUBLE PRECISION"}
CARD = """attribute income: number. attribute debt: number optional missing (-999). attribute home: {"own", "rent"}.
    score points { 0.1 if income > 100. 0.2 if home = "own". -0.5 if debt / income > 0.45. }
    score doubled { 2 * income. }
    decision risk first { low: if points >= 0.3 then "good" confidence 0.9. high: otherwise "bad" confidence 0.75. }
    decision large first { if doubled > 300 then true. otherwise false. }"""
CARD_TYPES = {"id": "BIGINT", "income": "DOUBLE PRECISION", "debt": "DOUBLE PRECISION", "home": "TEXT"}
CARD_ROWS = [(1, 200.0, -999.0, "own"), (2, 0.0, 5.0, "rent"), (3, 120.0, None, None), (4, None, 1.0, None)]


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


def assert_decides(database, text, xs):
    """The expression and the SELECT both give the engine's answers, for rules on one number."""
    engine = rw.Engine(rw.parse(f"attribute x: number. {text}"))
    database.load(NUMBER, [(x,) for x in xs])
    expected = [engine.decide({"x": x})["d"] for x in xs]
    assert [value for (value,) in database.values(engine.to_sql("d", database.dialect))] == expected
    assert [row["d"] for row in database.decide(engine)] == expected


def frame_rows(engine, types, rows, decisions=None):
    given = pd.DataFrame(rows, columns=list(types))
    decided = pd.concat([given, engine.decide_frame(given, decisions, scores=True, probabilities=True)], axis=1)
    return decided.astype(object).where(decided.notna(), None).to_dict("records")


@pytest.mark.parametrize("policy", ["first", "best", "vote"])
def test_every_engine_agrees_with_the_oracle(database, policy):
    for seed in range({"spark": 2, "duckdb": 6}.get(database.dialect, 30)):
        rng = random.Random(f"{policy}{seed}")
        rulebook = random_rulebook(rng, policies=[policy], awkward=seed % 2, relations=seed % 3 == 0, depth=3)
        engine, records = rw.Engine(rulebook), cases(rng, rulebook, 25)
        database.load(column_types(rulebook), [tuple(record.values()) for record in records])
        expressions = [engine.to_sql("d1", database.dialect, part=part) for part in PARTS]
        assert_agree(rulebook, "d1", records, database.values(*expressions))
        rows = database.decide(engine, "d1")
        parts = [[row[name] for name in ("d1", "d1_rule", "d1_confidence", "problem")] for row in rows]
        assert_agree(rulebook, "d1", records, parts)
        for record, row in zip(records, rows):
            scores = engine.decide(record, "d1").scores
            assert {name: row[name] for name in scores} == scores, record


@pytest.mark.parametrize("decision", [None, "risk"])
def test_the_select_gives_every_input_column_and_then_a_frames(database, decision):
    engine = rw.Engine(rw.parse(CARD))
    database.load(CARD_TYPES, CARD_ROWS)
    found, expected = database.decide(engine, decision), frame_rows(engine, CARD_TYPES, CARD_ROWS, decision)
    assert found == expected
    assert list(found[0]) == list(expected[0])
    assert found[0]["points"] == 0.3


def test_a_column_with_a_decisions_name_is_never_taken_for_it(database):
    engine, types = rw.Engine(rw.parse(CARD)), CARD_TYPES | {"risk": "TEXT"}
    database.load(types, [(*CARD_ROWS[0], "truth")])
    (row,) = database.decide(engine, "risk", columns=list(types))
    assert (row["risk_given"], row["risk"]) == ("truth", "good")
    query = f"SELECT risk FROM (\n{engine.to_sql('risk', database.dialect, table='cases')}\n) AS decided"
    if database.dialect == "duckdb":
        assert database.query(query)[1] == [("good",)]
    else:
        with pytest.raises(Exception, match=r"(?i)ambiguous"):
            database.query(query)


@pytest.mark.parametrize("homes", ['"own", "rent"', '"own", "rent", "free", "mortgage", "council", "family", "other"'])
def test_duckdb_keeps_the_order_of_rows(homes):
    engine, connection = rw.Engine(rw.parse(CARD.replace('"own", "rent"', homes))), duckdb.connect()
    cells = "(i * 7919 % 400)::DOUBLE AS income, i % 90 AS debt, ['own', 'rent'][1 + i % 2] AS home"
    connection.execute(f"CREATE TABLE t AS SELECT {cells} FROM range(300000) AS r(i)")
    expected = engine.decide_frame(connection.table("t").df())["risk"].tolist()
    for query in (f"SELECT {engine.to_sql('risk')} AS risk FROM t", engine.to_sql("risk", table="t")):
        assert connection.sql(query).df()["risk"].tolist() == expected
        assert "JOIN" not in connection.execute(f"EXPLAIN (FORMAT JSON) {query}").fetchone()[1]


def test_the_table_may_be_a_view_in_a_schema_with_any_name():
    engine, connection = rw.Engine(rw.parse(CARD)), sqlite3.connect(":memory:")
    for name in ("inputs", "decided", "a.b; --"):
        connection.execute(f"CREATE VIEW \"{name}\" AS SELECT 200 AS income, NULL AS debt, 'own' AS home")
        for table in (f'"{name}"', f"main.`{name}`"):
            assert connection.execute(engine.to_sql("risk", "sqlite", table=table)).fetchone()[3] == "good"


def test_users_text_cannot_leave_a_comment(database):
    text = 'decision d { `${x}\\nb\\\\`: if x > 1 then "*/\\n\'; --\\\\". otherwise "b". }'
    assert_decides(database, text, [0.0, 2.0])


def test_no_double_loses_a_bit(database):
    rng, dialect = random.Random(0), DIALECTS[database.dialect]
    doubles = [0.1, -2.5, 5e-324, 1.7976931348623157e308, 2.0**70]
    doubles += [rng.random() * 10.0 ** rng.randint(-30, 30) for _ in range(60)]
    doubles += [round(rng.random() * 1000, rng.randint(0, 14)) for _ in range(60)]
    database.load(NUMBER, [(0.0,)])
    assert database.values(*map(dialect.literal, doubles)) == [tuple(doubles)]
    assert database.values(*(f"x + {dialect.plain(each)}" for each in doubles)) == [tuple(doubles)]


def test_long_scores_and_deep_trees(database):
    lines = " ".join(f"0.1 if x > {number}." for number in range(400 if database.dialect == "spark" else 1200))
    tree = "".join(f"if x > {n} then {{ if x = {n + 1} then {n}. " for n in range(40)) + "otherwise -1. }" * 40
    text = f"score s {{ {lines} }} decision d {{ if s > 30 then 99. {tree} }}"
    assert_decides(database, text, [0.0, 7.0, 7.5, 39.0, 299.0, 300.0, 301.0])


def test_a_long_chain_of_scores(database):
    chain = "".join(f"score s{n + 1} {{ s{n} + 1. }}" for n in range(15))
    assert_decides(
        database, f'score s0 {{ x. }} {chain} decision d {{ if s15 > 5 then "a". otherwise "b". }}', [-10.0, 1.0]
    )


def test_deeply_nested_tests_and_arithmetic(database):
    test, value = "x > 0", "x"
    for n in range(9):
        test, value = f"not (x = {n} or ({test} and x != {-n}))", f"1 / (1 + {value})"
    text = f'decision d {{ if {test} and {value} > 0.5 then "a". otherwise "b". }}'
    assert_decides(database, text, [-1.0, -0.5, 0.5, 3.0, 20.0])


@pytest.mark.parametrize("policy", ["best", "vote"])
def test_more_rules_than_an_engine_has_columns(database, policy):
    count = 200 if database.dialect == "spark" else 2100
    rules = " ".join(f'if x > {n / 1000} then "{"pq"[n % 2]}" confidence 0.{500 + n % 400}.' for n in range(count))
    assert_decides(
        database, f'decision d {policy} {{ {rules} otherwise "r" confidence 1. }}', [-1.0, 0.0015, 0.1005, 0.7, 3.0]
    )


def test_postgresql_plans_long_rules_at_the_cost_of_a_scan(database):
    if database.dialect != "postgresql":
        pytest.skip("only PostgreSQL compiles the queries that it expects to be dear")
    rules = " ".join(f"if x > {n} and x < {n + 1} then {n}." for n in range(1000))
    engine = rw.Engine(rw.parse(f"attribute x: number. decision d {{ {rules} }}"))
    database.load(NUMBER, [])
    database.connection.execute("INSERT INTO cases SELECT generate_series(1, 100000); ANALYZE cases")
    for query in (
        f"SELECT {engine.to_sql('d', 'postgresql')} FROM cases",
        engine.to_sql("d", "postgresql", table="cases"),
    ):
        ((plans,),) = database.query(f"EXPLAIN (FORMAT JSON)\n{query}")[1]
        assert "JIT" not in plans[0]


def test_what_cannot_be_translated_is_refused_by_name():
    engine = rw.Engine(rw.parse("attribute a: number. attribute A: number. decision d { if a > A then 1. }"))
    with pytest.raises(rw.Error, match="a and another column differ only in letter case"):
        engine.to_sql("d", "sqlite")
    with pytest.raises(rw.Error, match='Did you mean "duckdb"'):
        engine.to_sql("d", "dukdb")
    with pytest.raises(rw.Error, match="takes a table's name"):
        engine.to_sql("d", "postgresql", table="a..b")
    with pytest.raises(rw.Error, match="Leave out part="):
        engine.to_sql("d", "postgresql", table="t", part="rule")
    long = rw.Engine(rw.parse(f"attribute a: number. decision {'d' * 60} {{ if a > 1 then 1. }}"))
    with pytest.raises(rw.Error, match="_rule is longer than 63 bytes"):
        long.to_sql(dialect="postgresql", table="t")
    names = [f"a{n}" for n in range(1700)]
    declared, lines = (
        " ".join(form.format(name) for name in names) for form in ("attribute {}: number.", "1 if {} > 0.")
    )
    wide = rw.Engine(rw.parse(f"{declared} score s {{ {lines} }} decision d {{ if s > 1 then 1. }}"))
    with pytest.raises(rw.Error, match="columns, and it takes 1,600"):
        wide.to_sql(dialect="postgresql")


def test_a_spark_frame_is_decided_with_native_expressions(spark):
    database = Database("spark", spark)
    for seed in range(2):
        rng = random.Random(seed)
        rulebook = random_rulebook(rng, awkward=True, relations=True)
        records = cases(rng, rulebook, 30)
        frame = database.load(column_types(rulebook) | {"d1": "TEXT"}, [(*each.values(), "truth") for each in records])
        decided = rw.Engine(rulebook).decide_spark(frame, ["d1"])
        assert decided.columns == [*rulebook.attributes, "d1_given", "d1", "d1_rule", "d1_confidence", "problem"]
        assert "Python" not in decided._jdf.queryExecution().executedPlan().toString()
        assert_agree(rulebook, "d1", records, [tuple(row)[-4:] for row in decided.collect()])
    engine = rw.Engine(rw.parse(CARD))
    decided = engine.decide_spark(database.load(CARD_TYPES, CARD_ROWS), scores=True, probabilities=True)
    assert [row.asDict() for row in decided.collect()] == frame_rows(engine, CARD_TYPES, CARD_ROWS)
