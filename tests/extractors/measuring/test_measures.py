import pandas as pd
import pytest

import rulewright as rw

# Tzacheva's seven rows.
ROWS = pd.DataFrame(map(list, ["0S0L", "0R1L", "0S1L", "0R1L", "2P2L", "2P2L", "2S2H"]), columns=list("abcd"))
RULES = """attribute a: {"0", "2"}. attribute b: {"S", "R", "P"}.
decision d %s {
  r1: if b = "P" then "L" confidence 1.
  r2: if a = "2" and b = "S" then "H" confidence 1.
  r3: if b = "S" then "L" confidence 0.6.
}"""


def test_measures_follow_their_definitions():
    measured = rw.measure(rw.parse(RULES % "best"), ROWS).set_index("rule")
    assert measured.loc["r3", "coverage":].tolist() == pytest.approx(
        [3, 2, 2 / 3, 2 / 6, 7 * 2 / (3 * 6), 2 / 7 - 3 * 6 / 49, 2 - 3 * 6 / 7]
    )
    assert measured.loc["r2", "lift"] == 7


def test_under_first_a_rule_covers_only_the_rows_it_decides():
    assert rw.measure(rw.parse(RULES % "first"), ROWS)["coverage"].tolist() == [2, 1, 2]


def test_stored_measures_replace_those_of_the_same_sample():
    kb = rw.KnowledgeBase()
    kb.add(RULES % "first")
    for sample in ("old", "new", "new"):
        rw.measure(kb, ROWS, store=sample)
    found = rw.Engine(kb).query('find measure(rule: ?r, sample: "new", lift: ?lift) and ?lift > 2.')
    assert found.to_numpy().tolist() == [["r2", 7]] and len(kb.facts("measure")) == 6


def test_unexpected_against_beliefs_and_general_rules():
    rulebook = rw.parse(RULES % "first" + 'belief two: if a = "2" then d = "L". belief none: if a = "0" then d = "L".')
    found = rw.unexpected(rulebook, ROWS, min_rows=1, min_confidence=0.6)
    assert set(found["rule"]) == {"r2"}
    assert found["against"].tolist() == ["two", 'if a = "2" then d = "L"', 'if b = "S" then d = "L"']
    assert rw.unexpected(rulebook, ROWS, min_rows=2, min_confidence=0.6).empty


def test_reddy_and_kavithas_scorer_as_chained_rules():
    rulebook = rw.parse("""attribute age: integer. attribute income: number.
    decision age_weight {
      if age <= 30 then 0.1. if age <= 40 then 0.4. if age <= 50 then 0.7. if age <= 60 then 0.8. otherwise 0.9.
    }
    decision income_weight {
      if income <= 30 then 0.9. if income <= 40 then 0.7. if income <= 50 then 0.5. if income <= 60 then 0.3.
      otherwise 0.1.
    }
    score output { age / 100 * age_weight. income / 100 * income_weight. }
    decision default { if output > 0.5 then "Yes". otherwise "No". }""")
    ages, incomes = [47, 32, 50, 60, 21, 45, 55, 28, 45, 60], [65, 42, 40, 25, 62, 55, 70, 35, 45, 50]
    results = [rw.Engine(rulebook).decide({"age": age, "income": income}) for age, income in zip(ages, incomes)]
    outputs = [0.394, 0.338, 0.63, 0.705, 0.083, 0.48, 0.51, 0.273, 0.54, 0.73]
    assert [result.scores["output"] for result in results] == pytest.approx(outputs)
    assert "".join(result["default"][0] for result in results) == "NNYYNNYNYY"
