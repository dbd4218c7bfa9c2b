"""The seven laws, each tested on generated rules in every way of deciding.

A new export or back end joins by one entry in `WAYS`, and a new feature of the language by one in `FEATURES`.
Spark and PostgreSQL, which need a server, meet the same oracle in `engine/deciding/test_sql.py`.
"""

import random
import sqlite3
from dataclasses import replace
from datetime import date
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.grammar import model as m
from tests import oracle
from tests.engine.solver import test_language as computed
from tests.strategies import random_record, random_rulebook

FEATURES = {
    "everything": {"relations": True},
    "codes": {"kinds": ("coded", "integer"), "attributes": 3},
    "arithmetic": {"kinds": ("number",), "attributes": 3, "scores": 2},
}


def fired(column):
    return [None if pd.isna(cell) or cell == "" else cell for cell in column]


def by_record(rulebook, records, decision, folder):
    engine = rw.Engine(rulebook)
    return [engine.decide(record, decision).rules[decision] for record in records]


def by_frame(rulebook, records, decision, folder):
    return fired(rw.Engine(rulebook).decide_frame(pd.DataFrame(records), decisions=decision)[f"{decision}_rule"])


def by_file(rulebook, records, decision, folder):
    pd.DataFrame(records).rename_axis("row").to_csv(folder / "records.csv")
    return fired(rw.Engine(rulebook).decide_frame(folder / "records.csv", decisions=decision)[f"{decision}_rule"])


def by_text(rulebook, records, decision, folder):
    return by_record(rw.parse(str(rulebook)), records, decision, folder)


def by_knowledge_base(rulebook, records, decision, folder):
    with rw.KnowledgeBase() as kb:
        kb.add(rulebook)
        return by_record(kb, records, decision, folder)


def by_dmn(rulebook, records, decision, folder):
    rw.export(rulebook, folder / "rules.dmn", overwrite=True)
    return by_record(folder / "rules.dmn", records, decision, folder)


def by_workbook(rulebook, records, decision, folder):
    rw.export(rulebook, folder / "rules.xlsx", overwrite=True)
    return by_record(folder / "rules.xlsx", records, decision, folder)


def by_sqlite(rulebook, records, decision, folder):
    rows = [{name: str(x) if isinstance(x, date) else x for name, x in record.items()} for record in records]
    connection = sqlite3.connect(":memory:")
    pd.DataFrame(rows).to_sql("records", connection)
    found = pd.read_sql(rw.Engine(rulebook).to_sql(decision, "sqlite", table="records"), connection)
    connection.close()
    return fired(found[f"{decision}_rule"])


def by_duckdb(rulebook, records, decision, folder):
    with duckdb.connect() as connection:
        connection.register("records", pa.Table.from_pylist(records))
        found = connection.sql(rw.Engine(rulebook).to_sql(decision, "duckdb", table="records")).df()
    return fired(found[f"{decision}_rule"])


# Each gives the name of the rule that fires for each record, or None.
WAYS = (by_record, by_frame, by_file, by_text, by_knowledge_base, by_dmn, by_workbook, by_sqlite, by_duckdb)
every_way = pytest.mark.parametrize("way", WAYS)
every_feature = pytest.mark.parametrize("feature", FEATURES)


def cases(feature, count=3):
    for seed in range(count):
        rng = random.Random(f"{feature} {seed}")
        rulebook = random_rulebook(rng, **FEATURES[feature])
        yield rulebook, [random_record(rng, rulebook) for _ in range(25)]


def expected(rulebook, records, decision):
    answers = (oracle.decide(rulebook, record)[decision] for record in records)
    return [None if answer == oracle.PROBLEM else answer[1] for answer in answers]


@pytest.fixture(scope="module")
def learned():
    """Rules learned from a table with a missing code, and records that hold it."""
    rng = random.Random(0)
    incomes = [-999 if rng.random() < 0.15 else rng.randrange(10_000, 90_000) for _ in range(400)]
    table = pd.DataFrame({"income": incomes, "y": ["bad" if 0 < x < 35_000 else "good" for x in incomes]})
    rulebook = rw.learn(table, "y", method="c45", options=rw.ReadOptions(missing=["-999"]))
    return rulebook, [{"income": income} for income in incomes[:40]]


@every_way
def test_the_printed_text_is_the_whole_meaning(way, learned, tmp_path):
    rulebook, records = learned
    assert way(rulebook, records, "y", tmp_path) == expected(rw.parse(str(rulebook)), records, "y")


@every_way
@every_feature
def test_one_answer_everywhere(way, feature, tmp_path):
    for rulebook, records in cases(feature):
        assert way(rulebook, records, "d1", tmp_path) == expected(rulebook, records, "d1")


@every_way
@every_feature
def test_a_decision_is_its_own(way, feature, tmp_path):
    other = rw.parse("attribute z: number missing (0, 1) codes (3). decision e first { if z > 0 then 1. }")
    for rulebook, records in cases(feature, 1):
        larger = rw.Rulebook((*other.statements, *rulebook.statements))
        wider = [record | {"z": 0} for record in records]
        assert way(larger, wider, "d0", tmp_path) == way(rulebook.part("d0"), records, "d0", tmp_path)


@every_way
def test_nothing_is_guessed_when_deciding(way, learned, tmp_path):
    """A spike that learning would take for a code is an amount, whatever rows stand beside it."""
    rulebook, records = learned
    spike = [{"income": -9999}] * 200
    assert rulebook.attributes["income"].missing == (-999,)
    assert way(rulebook, records + spike, "y", tmp_path) == expected(rulebook, records + spike, "y")


@every_way
def test_written_policy_has_one_answer_everywhere(way, tmp_path):
    rulebook = rw.parse("""
        attribute born: date. attribute today: date. attribute town: text. attribute income: number.
        let age = years_between(born, today).
        decision flags collect { if age < 18 then "minor". if starts_with(upper(town), "GIESS") then "far". }
        decision offer unique {
          stopped: if size(flags) > 0 then (limit: 0, note: "stopped").
          large: if round(0.5 * income, 2) >= 4000.01 then (limit: income, note: "large").
          small: otherwise (limit: 100, note: "small").
        }
    """)
    usual = {"born": date(2008, 2, 29), "today": date(2026, 3, 1), "town": "Ayr", "income": 8000.0}
    minor, half = {"today": date(2026, 2, 28)}, {"income": 8000.01}
    records = [usual | change for change in ({}, minor, {"town": "Gießen"}, half, minor | half)]
    assert way(rulebook, records, "offer", tmp_path) == ["small", "stopped", "stopped", "large", None]


CALCULATIONS = (
    "net + tax = total",
    "total - net - tax >= 0 and not total - net - tax > 0",
    "debt > 0.35 * net",
    "debt / net >= 0.35",
    "debt - 0.35 * net != 0",
    "1 / (total - net - tax) > 1e30",
    "(debt - 0.35 * net) / (total - net - tax) is missing",
    "margin >= 0.3 and margin <= 0.3",
    "card >= 0.8",
)


@every_way
@pytest.mark.parametrize("test", CALCULATIONS)
def test_a_person_with_a_calculator_gets_our_answer(way, test, tmp_path):
    rulebook = rw.parse(f"""
        attribute net: number. attribute tax: number. attribute total: number. attribute debt: number.
        score margin {{ 0.1. total. -net. -tax. 0.2. }}
        score card {{ 0.7. 0.1 if net + tax = total. }}
        decision d first {{ yes: if {test} then 1. no: otherwise 0. }}""")
    rng, records = random.Random(test), []
    for _ in range(80):
        net, tax = (Decimal(rng.randrange(10 ** rng.randint(1, 9))) / 100 for _ in range(2))
        slips = [Decimal(rng.choice((0, 0, 0, 1, -1))) / 100 for _ in range(2)]
        cells = {"net": net, "tax": tax, "total": net + tax + slips[0], "debt": Decimal("0.35") * net + slips[1]}
        records.append({name: float(cell) for name, cell in cells.items()})
    right = expected(rulebook, records, "d")
    assert set(right) == {"yes", "no"}
    assert way(rulebook, records, "d", tmp_path) == right


@every_feature
def test_proven_means_proven(feature):
    """What is proven to be the same, and what `simplify` gives, decide every record alike."""
    for rulebook, records in cases(feature):
        first = rulebook.decisions["d0"]
        turned = replace(first, rules=(*reversed(first.rules[:-1]), first.rules[-1]))
        edited = rw.Rulebook(tuple(turned if each is first else each for each in rulebook.statements))
        same = [rw.simplify(rulebook)] + [edited] * (rw.diff(rulebook, edited).equivalent is True)
        for other in same:
            for record in records:
                one, two = (oracle.decide(each, record)["d0"] for each in (rulebook, other))
                assert one[0] == two[0]


@pytest.mark.parametrize("seed", range(100, 106))
def test_proven_means_proven_of_computed_values(seed):
    """The same for `let`s, functions, several outputs, `collect` and `unique`, on every record that there is."""
    rulebook = computed.parsed(computed.rules(random.Random(seed)))
    text = str(rulebook)
    for other in rw.simplify(rulebook), rw.parse(text.replace(" > ", " >= ")):
        before, after = rw.Engine(rulebook), rw.Engine(other)
        for name in rw.diff(rulebook, other, time_limit=1).unchanged:
            assert all(before.decide(record)[name] == after.decide(record)[name] for record in computed.RECORDS)


@every_way
def test_nothing_vanishes(way, tmp_path):
    """Every row keeps its place, a bad or a repeated one too."""
    for rulebook, _ in cases("codes", 2):
        rng = random.Random(0)
        records = [random_record(rng, rulebook, bad=0.2) for _ in range(15)] * 2
        assert way(rulebook, records, "d0", tmp_path) == expected(rulebook, records, "d0")


@every_feature
def test_no_setting_vanishes(feature):
    for rulebook, _ in cases(feature):
        with rw.KnowledgeBase() as kb:
            kb.add(str(rulebook))
            assert kb.rulebook.of(m.Attribute) == rulebook.of(m.Attribute)
