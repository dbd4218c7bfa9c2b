"""Conditions as the cells of a table, and cells as conditions."""

import random

import pytest

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from rulewright.interchange.feel.cells import CellReader
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.table_layout import flat_rules, lay_out

DECLARED = """
attribute age: number. attribute savings: number optional. attribute housing: text. attribute opened: date.
attribute `credit limit`: number. attribute late: boolean optional. attribute searches: integer codes (-7).
"""
DOMAINS = rw.parse(DECLARED).attributes


def condition(text):
    return rw.parse(f"{DECLARED} decision d {{ if {text} then 1. }}").decisions["d"].rules[0].when


@pytest.mark.parametrize(
    ("subject", "cell", "meaning"),
    [
        ("age", "< 18", "age < 18"),
        ("age", "[20..30)", "age >= 20 and age < 30"),
        ("age", "(-1.5..0.00000001]", "age > -1.5 and age <= 1e-8"),
        ("age", "< 18, > 65", "age < 18 or age > 65"),
        ("age", "not(5)", "age != 5"),
        ("savings", "not(5, null)", "savings != 5"),
        ("savings", "not(5, 6)", "savings not in (5, 6)"),
        ("savings", "null", "savings is missing"),
        ("savings", "not(null)", "savings is not missing"),
        ("savings", "< 5, null", "savings < 5 or savings is missing"),
        ("housing", '"rent", "a \\"b\\"\\n"', 'housing in ("rent", "a \\"b\\"\\n")'),
        ("opened", '>= date("2024-01-31")', "opened >= 2024-01-31"),
        ("late", "true", "late = true"),
    ],
)
def test_a_cell_and_its_condition_give_each_other(subject, cell, meaning):
    assert CellReader(DOMAINS).condition(cell, m.Name(subject)) == condition(meaning)
    assert lay_out([condition(meaning)], DOMAINS) == ((m.Name(subject),), ((cell,),))


@pytest.mark.parametrize(
    ("cell", "meaning"),
    [
        ("]1..2[", "savings > 1 and savings < 2"),
        ("not(< 5)", "savings >= 5"),
        ("!= 5", "not savings = 5"),
        ("<= 0.5 * credit limit", "savings <= 0.5 * `credit limit`"),
        ("? > 1 and ? < age", "savings > 1 and savings < age"),
    ],
)
def test_other_spellings(cell, meaning):
    assert show(CellReader(DOMAINS).condition(cell, m.Name("savings"))) == meaning


@pytest.mark.parametrize("cell", ["<", "18-", "=> 5", "1 2", '"a"', "agee", "[1..", "5%", "age > 3"])
def test_a_bad_cell_is_refused(cell):
    with pytest.raises(FeelError):
        CellReader(DOMAINS).condition(cell, m.Name("savings"))


def test_a_table_of_nested_rules_decides_as_they_do():
    rules = rw.parse(f"""{DECLARED} decision d collect {{
      if not (savings >= 2 and savings < 4) then {{
        if age > 1 and age > 2 and age != 4 and not searches < 2 then 1.
        otherwise 2.
      }}
      if age > savings or late = true then 3.
      otherwise 4.
    }}""")
    rows = flat_rules(rules.decisions["d"].rules, first=False)
    layout, reader = lay_out([row.when for row in rows], DOMAINS), CellReader(DOMAINS)
    read = []
    for row, cells in zip(rows, layout.cells):
        pairs = [(column, cell) for column, cell in zip(layout.columns, cells) if cell != "-"]
        parts = [each if isinstance(each, m.Condition) else reader.condition(cell, each) for each, cell in pairs]
        read.append(m.Rule(m.And(tuple(parts)), row.rule.then))
    before, after = (
        rw.Engine(rules),
        rw.Engine(rw.Rulebook((*DOMAINS.values(), m.Decision("d", tuple(read), "collect")))),
    )
    rng = random.Random(0)
    for _ in range(200):
        record = {"age": rng.randrange(6), "savings": rng.choice([None, *range(6)]), "late": rng.choice([None, True])}
        record["searches"] = rng.choice([-7, 1, 3])
        assert after.decide(record)["d"] == before.decide(record)["d"]
