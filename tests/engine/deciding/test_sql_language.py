"""Functions, computed decisions and structured cells in each SQL engine, against deciding one record at a time."""

import json
import random
from datetime import date, datetime

import duckdb
import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.deciding.sql.expressions import FORMS
from rulewright.grammar.functions.table import BY_KEY
from tests.databases import database
from tests.spark_session import spark

__all__ = ["database", "spark"]

NUMBERS = [0, 1, -1, 2, 3, -2, 0.5, -0.5, 2.5, -2.5, 1.005, 2.675, 0.1, 0.3, 12, 31, -13, 8950, 1e-7, 1e21, 1 / 3, None]
TEXTS = [
    "abc",
    "a",
    "Straße",
    "ΟΔΟΣ ΣΑΣ.",
    "İé😀x",
    "it's 100%_\\",
    "12.50",
    "-1e3",
    "1e999",
    "1_0",
    "inf",
    "b\nc",
    None,
]
TEXTS += ["2024-02-29", "2023-02-29", "2024-02-29 23:59+0530", "2024-02-29T24:01Z", "2024-02-29T10:00:00"]
DAYS = [date(2024, 2, 29), date(2023, 1, 31), date(2023, 2, 28), date(2000, 3, 31), date(1900, 1, 31), date.max, None]
MOMENTS = [
    "2026-03-02T00:30:00+01:00",
    "2026-03-01 23:30Z",
    "1969-12-31T23:59:59.25-0330",
    "2024-02-29t12:00:01.1234567 +05",
    None,
]
LISTS = [[], [0.1, 0.2], [3, -1.5, 1 / 3], [2], None]
WORDS = [[], ["abc", "é\"'"], ["a"], ["[1]", "b", "a"], None]
COLUMNS = {
    **dict.fromkeys("xyz", ("number", "DOUBLE PRECISION", NUMBERS)),
    **dict.fromkeys("st", ("text", "TEXT", TEXTS)),
    **dict.fromkeys("de", ("date", "DATE", DAYS)),
    **dict.fromkeys("pq", ("timestamp", "TEXT", MOMENTS)),
    "b": ("boolean", "BOOLEAN", [True, False, None]),
    "ns": ("list of number", "TEXT", LISTS),
    "ws": ("list of text", "TEXT", WORDS),
}
CALLS = {
    "numbers": """abs(x); min(x, y, 2); max(x, y); clip(x, -1, y); round(x, 2); round(x * y, -2); round(x); round(x, y);
        round(x / y, 1); floor(x * 10); ceiling(x + y); floor(x / y); remainder(x, y); remainder(x, 0.1); power(x, y);
        power(x / z, y); sqrt(x); exp(x); log(x); logistic(x); interpolate(x, 0: 1, 2: 5); number(b); x + y;
        coalesce(x, y, 7); if x > y then x else missing; x > 1""",
    "text": """upper(s); lower(s); trim(concat(" \\t", s, " ")); length(s); substring(s, x); substring(s, x, y);
        replace(s, t, "$1"); replace(s, "", t); starts_with(s, t); ends_with(s, t); ends_with(s, ""); contains(s, t);
        contains(s, "%"); number(s); number(concat(" ", s)); text(x); text(x * y); text(b); coalesce(s, "none")""",
    "dates": """year(d); month(d); day(p); weekday(d); days_between(d, e); months_between(d, e); years_between(d, p);
        add_days(d, x); add_months(d, x); add_years(d, x); min(d, e); max(d, e); text(d); date(s); date(2023, x, y)""",
    "timestamps": """hour(p); minute(p); second(p); seconds_between(p, q); add_seconds(p, x); text(p); date(p); p = q;
        timestamp(s); p < q; coalesce(p, q); p > 2026-03-02T00:00:00+01:00""",
    "lists": """size(ns); contains(ns, x); contains(ws, s); item(ns, x); item(ws, x); sum(ns); mean(ns); min(ns);
        max(ns); sum([x, y]); min([d, e]); max([d, e]); join(ws, s); join([s, t], "-"); [x, y / z]; [b]; ws;
        if b then ns else []; item(ns, 1) / item(ns, -1)""",
}


def comparable(value):
    """As SQLite gives it, or near enough for two libraries' `exp` and `power`."""
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    return value.isoformat() if isinstance(value, date | datetime) else value


def cell(found, wanted):
    return comparable(json.loads(found) if isinstance(wanted, list) and isinstance(found, str) else found)


def assert_alike(database, formulas, columns=COLUMNS, count=120):
    declared = "".join(f"attribute {name}: {kind} optional.\n" for name, (kind, _, _) in columns.items())
    engine = rw.Engine(rw.parse(declared + "".join(f"let f{at} = {each}.\n" for at, each in enumerate(formulas))))
    rng = random.Random(0)
    records = [{name: rng.choice(values) for name, (_, _, values) in columns.items()} for _ in range(count)]
    rows = [
        [at, *(json.dumps(x) if isinstance(x, list) else x for x in each.values())] for at, each in enumerate(records)
    ]
    rows = [[at, *(float(x) if type(x) is int else x for x in row)] for at, *row in rows]
    database.load({"id": "BIGINT"} | {name: kind for name, (_, kind, _) in columns.items()}, rows)
    wrong = {}
    for row in database.decide(engine):
        record = records[row["id"]]
        result = engine.decide(record)
        assert row["problem"] == result.problem, record
        assert result.problem is None or "remainder" in result.problem
        for at, formula in enumerate(formulas):
            wanted = comparable(result[f"f{at}"])
            found = cell(row[f"f{at}"], wanted)
            if wanted and formula.startswith(("power", "exp", "log")):  # Libraries differ in the last bit.
                wanted = pytest.approx(wanted, rel=1e-14)
            if found != wanted:
                wrong[formula] = found, wanted, {name: x for name, x in record.items() if name in formula}
    assert not wrong


def test_every_function_has_a_form():
    assert set(BY_KEY) - set(FORMS) == {"abs", "coalesce", "list", "matches", "moment"}


@pytest.mark.parametrize("family", CALLS)
def test_functions_on_awkward_values(database, family):
    assert_alike(database, [each.strip() for each in CALLS[family].split(";")])


def test_patterns_mean_what_they_do_in_re2(database):
    patterns = [
        r"^\d{2}\.\d+$",
        r"b.c",
        r"^[^\w-]|c$",
        r"(?P<x>a|Σ)+?[]'&&]",
        r"\S\s\W",
        "{",
        "b$",
        "^.{4}$",
        r"[%-_]\\",
    ]
    formulas = [f"matches(s, {json.dumps(each, ensure_ascii=False)})" for each in patterns]
    if database.dialect == "sqlite":
        with pytest.raises(rw.DataError, match="the function matches"):
            assert_alike(database, formulas)
    else:
        assert_alike(database, formulas, {"s": COLUMNS["s"]}, count=60)


@pytest.mark.parametrize("pattern", ["(?i)a", r"\pL", r"\bx", "[[:alpha:]]"])
def test_a_pattern_that_could_mean_something_else_is_refused(pattern):
    engine = rw.Engine(rw.parse(f"attribute s: text. let f = matches(s, {json.dumps(pattern)})."))
    with pytest.raises(rw.DataError, match="in the pattern"):
        engine.to_sql(dialect="postgresql")


POLICY = """
attribute x: number optional codes (-7).
attribute y: number.
score points { 0.1 if x > 1. y / 3. }
let share = x / y.
decision flags collect { low: if x < 1 then "it's low". odd: if y = 0 then "'); --". none: otherwise "none". }
decision parts collect { if x > 0 then (amount: share, label: "a"). if y > 0 then (amount: 2, label: missing). }
decision band unique { a: if x > 1 then "A". b: if y > 1 then "B". c: if x > 2 then "C". }
decision offer first {
  no: if size(parts) = 0 then (limit: 0, days: 1) confidence 0.5.
  more: if band = "A" then (limit: round(share, 2), days: size(flags)).
}
decision plain first { if offer_limit > 1 or points > 1 then "yes". otherwise "no". }
"""


def assert_as_in_a_frame(rows, frame):
    for row, wanted in zip(sorted(rows, key=lambda row: row["id"]), frame.to_dict("records"), strict=True):
        assert list(row)[-len(wanted) :] == list(wanted)
        for name, value in wanted.items():
            value = comparable(value.tolist() if hasattr(value, "tolist") else value)
            value = None if str(value) in ("nan", "<NA>") else value
            assert cell(row[name], value) == value, (name, row)


def test_computed_decisions_and_their_faults_give_a_frames_columns(database):
    engine = rw.Engine(rw.parse(POLICY))
    pairs = [(x, y) for x in (None, -7.0, 0.0, 0.7, 1.5, 3.0) for y in (None, 0.0, 0.3, 2.0, -1.0)]
    database.load(
        {"id": "BIGINT"} | dict.fromkeys("xy", "DOUBLE PRECISION"), [(at, *each) for at, each in enumerate(pairs)]
    )
    frame = pd.DataFrame(pairs, columns=["x", "y"])
    assert_as_in_a_frame(database.decide(engine), engine.decide_frame(frame, scores=True, probabilities=True))
    for name, part in [("offer_limit", "value"), ("band", "problem"), ("flags", "rule"), ("points", "value")]:
        column = {"value": name, "rule": f"{name}_rule"}.get(part, part)
        found = database.values("id", engine.to_sql(name, database.dialect, part=part))
        rows = [{"id": at, column: value} for at, value in found]
        assert_as_in_a_frame(rows, engine.decide_frame(frame, decisions=name)[[column]])


@pytest.mark.parametrize("value", ["coalesce(x - 0.2, 1e18 - y)", f"min(x - 0.2{', 1e18 - y' * 12})"])
def test_a_picked_value_has_its_own_tolerance(database, value):
    engine = rw.Engine(rw.parse(f"attribute x: number optional. attribute y: number. let same = {value} = 0.1."))
    database.load(dict.fromkeys("xy", "DOUBLE PRECISION"), [(0.3, 1.0), (0.31, 1.0), (None, 1.0)])
    assert {row["x"]: bool(row["same"]) for row in database.decide(engine)} == {0.3: True, 0.31: False, None: False}


def test_an_expression_gives_one_value():
    engine = rw.Engine(rw.parse(POLICY))
    with pytest.raises(rw.DataError, match="Name one of offer_limit, offer_days"):
        engine.to_sql("offer")
    with pytest.raises(rw.DataError, match="has no rule"):
        engine.to_sql("share", part="rule")


def test_bad_timestamps_and_lists_are_problems(database):
    engine = rw.Engine(rw.parse("attribute p: timestamp. attribute ns: list of integer. let f = hour(p) + sum(ns)."))
    good = "2026-03-02T10:15:00+01:00"
    cells = [
        (good, "[1, 2]"),
        (good[:19], "[]"),
        ("2026-02-30T10:15Z", "[]"),
        (good, "[1.5]"),
        (good, "[null]"),
        (good, "7"),
    ]
    database.load({"id": "BIGINT", "p": "TEXT", "ns": "TEXT"}, [(at, *row) for at, row in enumerate(cells)])
    rows = sorted(database.decide(engine), key=lambda row: row["id"])
    assert [row["f"] for row in rows] == [13, *[None] * 5]
    assert [(row["problem"] or "")[:3] for row in rows] == ["", "`p`", "`p`", "`ns", "`ns", "`ns"]


NESTED = """
attribute `who.income`: number optional.
attribute `who.home.town`: text optional.
let f = concat(text(`who.income`), coalesce(`who.home.town`, "?")).
"""


def test_nested_keys(database):
    cells = [
        '{"income": 0.1, "home": {"town": "Ayr"}}',
        '{"Income": 2, "home.town": "Rye"}',
        '{"income": 3}',
        None,
        "7",
    ]
    database.load({"id": "BIGINT", "who": "TEXT"}, list(enumerate(cells)))
    rows = sorted(database.decide(rw.Engine(rw.parse(NESTED)), columns=["id", "who"]), key=lambda row: row["id"])
    assert [row["f"] for row in rows] == ["0.1Ayr", "2Rye", "3?", None, None]
    assert [row["problem"] is not None for row in rows] == [False, False, False, False, True]


@pytest.mark.parametrize("database", ["duckdb", "postgresql"], indirect=True)
def test_a_typed_timestamp_in_a_record_is_a_problem(database):
    engine = rw.Engine(rw.parse("attribute `who.at`: timestamp. let f = hour(`who.at`)."))
    sql = engine.to_sql("f", database.dialect, part="problem", columns=["who"])
    table = """SELECT who FROM (SELECT TIMESTAMPTZ '2026-03-02 10:15:00+01' AS "at") AS who"""
    assert "`who.at`" in database.query(f"SELECT {sql} FROM ({table}) AS cases")[1][0][0]


def test_duckdb_reads_structs():
    sql = rw.Engine(rw.parse(NESTED)).to_sql(columns=["who"])
    table = "SELECT {'income': 1.5, 'home': {'town': 'Ayr'}} AS who"
    assert duckdb.sql(f"SELECT {sql} FROM ({table})").fetchall() == [("1.5Ayr",)]


def test_the_policy_example(database, shared):
    engine, path = rw.Engine(shared / "examples/pricing.rules"), shared / "examples/pricing.jsonl"
    wanted = engine.decide_frame(path, scores=True, probabilities=True)
    if database.dialect == "spark":
        decided = engine.decide_spark(database.connection.read.json(str(path)), scores=True, probabilities=True)
        rows = [row.asDict() for row in decided.collect()]
    elif database.dialect == "duckdb":
        database.connection.execute("DROP TABLE IF EXISTS cases")
        database.connection.execute(
            "CREATE TEMP TABLE cases AS FROM read_json(?, timestampformat = 'none')", [str(path)]
        )
        rows = database.decide(engine)
    else:
        records = [json.loads(line) for line in path.read_text().splitlines()]
        types = dict.fromkeys(records[0], "TEXT") | dict.fromkeys(("income", "debt", "searches"), "NUMERIC")
        if database.dialect == "postgresql":
            types["products"] = "TEXT[]"
        else:
            records = [record | {"products": json.dumps(record["products"])} for record in records]
        database.load(types, [list(record.values()) for record in records])
        rows = database.decide(engine)
    assert_as_in_a_frame(rows, wanted)
    assert [row["offer_limit"] for row in rows] == [9000, 0, 0, 0, 0, 0, 4000.01, None, 0]
