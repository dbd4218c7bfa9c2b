"""Exported PMML gives our answers in two other evaluators, and when it is read back."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar.stale_counts import sealed
from tests.pmml import evaluator  # noqa: F401

ATTRIBUTES = """
attribute age: integer from 18 to 120 reason "Too young" code "A1".
attribute income: number from 0 optional missing (-999).
attribute searches: integer from 0 codes (-7: "no file").
attribute `home & <land>`: {"rent", "own it", "free", other} optional.
attribute employed: boolean.
"""
BINS = """
score card {
  500.
  first { if age < 25 then 3. if age < 40 then 21. otherwise 40. }
  first { if income is missing then 7. if income < 2000.5 then 0. otherwise 55. }
  first { if searches = -7 then 11. if searches < 2 then 28. otherwise 0. }
  first { if `home & <land>` in ("own it", "free") then 17. otherwise 0. }
  9 if employed = true.
}
decision risk {
  top: if card >= 620 then "repaid" seen ("repaid": 300, "bad": 10).
  fair: if card >= 575 then "repaid" seen ("repaid": 200, "bad": 50).
  poor: otherwise "bad" seen ("repaid": 40, "bad": 60).
  chance "repaid": odds 50 where card is 640, doubling every 20.
  chance "bad": the rest.
}
"""
PENALTIES = """
score card { 10. -3 if age < 25. -4 if employed = false. -2 if searches >= 2. -1 if income is missing. }
decision risk { if card >= 7 then "repaid". otherwise "bad". }
"""
RULES = {
    "bins": BINS,
    "penalties": PENALTIES,
    "slopes": """
        score card { 0.1 if age < 30. 0.2 if age < 50. -0.0001 * clip(income, 0, 3000). 0.3 * searches.
                     0.5 if age > 20 and `home & <land>` != "rent". }
        decision risk { if card >= 0.3 then "bad" confidence 0.8. otherwise "repaid" confidence 0.9. }""",
    "tenths": """
        score card { 0.1 if age < 30. 0.2 if age < 50. 0.4 if not searches < 2. }
        decision risk { if card <= 0.3 then "bad". if card > 0.5 then "repaid". }""",
    "tree": """
        decision risk {
          if age < 30 then {
            a: if income < 2000.5 then "bad" seen ("bad": 9, "repaid": 1).
            b: if not searches >= 2 then "repaid" seen ("bad": 2, "repaid": 8).
          }
          if `home & <land>` not in ("rent", "free") then {
            c: if employed = false then "bad" seen ("bad": 6, "repaid": 4).
            d: otherwise "repaid" seen ("bad": 0, "repaid": 4).
          }
          e: otherwise "bad" seen ("bad": 3, "repaid": 2).
        }""",
    "list": """
        let load = searches * 700 / income.
        decision risk {
          if load > 0.35 then "bad".
          if at least 2 of (age > 30, employed = true, income > 1) then "repaid".
          if age < 24.5 then "refer".
        }""",
    "two scores": """
        score a { 1 if age < 30. -0.001 * income. }
        score b { 0.5 if employed = true. first { if searches < 2 then -1. otherwise 0.25. } }
        decision risk {
          if a > b then "bad". otherwise "repaid".
          chance "bad" in proportion to exp(a). chance "repaid" in proportion to exp(b).
        }""",
}
COLUMNS = {
    "age": (18, 25, 45),
    "income": (None, -999, 0, 2000, 2000.5),
    "searches": (-7, 1, 2),
    "home & <land>": (None, "rent", "own it", "boat"),
    "employed": (True, False),
}
RECORDS = [dict(zip(COLUMNS, row)) for row in itertools.product(*COLUMNS.values())]
SAMPLE = RECORDS[::7]


def exported(rulebook, folder):
    rw.export(rulebook, folder / "model.pmml")
    return folder / "model.pmml"


def present(value):
    return None if value is None or (isinstance(value, float) and math.isnan(value)) else value


def assert_agrees(given, result, name):
    assert present(given.get(name, given.get(f"predicted_{name}"))) == result[name]
    if result[name] is not None:
        assert given[f"{name}_rule"] == result.rules[name]
    for outcome, chance in (result.probabilities(name) or {}).items():
        assert given[f"{name}_probability_{outcome}"] == pytest.approx(chance, abs=1e-12)
    if len(result.scores) == 1:
        ((score, points),) = result.scores.items()
        assert given[f"predicted_{score}"] == pytest.approx(points, abs=1e-9)


@pytest.mark.parametrize("shape", RULES)
def test_other_evaluators_give_our_scores_outcomes_and_chances(shape, evaluator, tmp_path):  # noqa: F811
    rulebook = rw.parse(ATTRIBUTES + RULES[shape])
    engine, other = rw.Engine(rulebook), evaluator(exported(rulebook, tmp_path))
    for record in SAMPLE:
        assert_agrees(other(record), engine.decide(record, "risk"), "risk")


def our_reasons(result, rulebook):
    """Where no attribute moved the score towards the outcome, our reason is the score itself, which has no code."""
    return [each.code or each.attributes[0] for each in result.reasons() if each.attributes[0] not in rulebook.scores]


def their_reasons(given, name):
    return [code for rank in (1, 2, 3, 4) if (code := present(given.get(f"{name}_reason_{rank}")))]


BANDS = (
    BINS.partition("decision")[0]
    + """
decision risk { if card >= 630 then "top". if card >= 600 then "good". if card >= 550 then "refer". otherwise "bad". }
"""
)


@pytest.mark.parametrize("rules", [BINS, PENALTIES, BANDS], ids=["bins", "penalties", "bands"])
def test_other_evaluators_give_our_reasons_for_every_outcome(rules, evaluator, tmp_path):  # noqa: F811
    rulebook = rw.parse(ATTRIBUTES + rules)
    engine, other = rw.Engine(rulebook), evaluator(exported(rulebook, tmp_path))
    records = RECORDS[::7]
    assert len({engine.decide(record)["risk"] for record in records}) > 1
    for record in records:
        assert their_reasons(other(record), "risk") == our_reasons(engine.decide(record), rulebook), record


def test_untidy_text_is_read_as_we_read_it(evaluator, tmp_path):  # noqa: F811
    rulebook = rw.parse("""
        attribute note: text optional missing ("N/A"). attribute home: {"Own it", "rent", "free", other} optional.
        decision risk {
          if note = "x y" then "a". if home = "Own it" then "b". if home in ("rent", "free") then "c".
          if note is missing and home is missing then "d". otherwise "e".
        }""")
    path = exported(rulebook, tmp_path)
    other, back = evaluator(path), rw.Engine(path)
    cases = {"a": (" x y ", None), "b": (None, " OWN  it. "), "c": ("z", "Free"), "d": (" n/a", " "), "e": (None, "x")}
    for outcome, (note, home) in cases.items():
        record = {"note": note, "home": home}
        assert other(record)["predicted_risk"] == back.decide(record)["risk"] == outcome


@pytest.mark.parametrize("method", ["scorecard", "auto", "c45"])
def test_learned_rules_run_elsewhere(method, evaluator, tmp_path):  # noqa: F811
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"debt": random.integers(0, 90, 900) * 100, "age": random.normal(40, 9, 900).round(1)}
        | {"home": random.choice(["rent", "own", "free"], 900)}
    )
    risk = frame["debt"] / 2000 - frame["age"] / 9 + (frame["home"] == "rent") + random.logistic(size=900)
    frame["status"] = np.where(risk > -0.6, "bad", "repaid")
    rulebook = rw.learn(frame, "status", method=method)
    engine, other = rw.Engine(rulebook), evaluator(exported(rulebook, tmp_path))
    for record in frame.drop(columns="status").head(60).to_dict("records"):
        given, result = other(record), engine.decide(record)
        assert_agrees(given, result, "status")
        if method == "scorecard":
            assert their_reasons(given, "status") == our_reasons(result, rulebook)


@pytest.mark.parametrize("shape", RULES)
def test_an_export_reads_back_to_the_same_decisions(shape, tmp_path):
    rulebook = rw.parse(ATTRIBUTES + RULES[shape])
    ours, back = rw.Engine(rulebook), rw.Engine(exported(rulebook, tmp_path))
    for record in [*RECORDS, RECORDS[0] | {"age": 17}, RECORDS[0] | {"age": None}, RECORDS[0] | {"searches": -3}]:
        one, two = ours.decide(record, "risk"), back.decide(record, "risk")
        assert two["risk"] == one["risk"], record
        assert bool(two.problem) == bool(one.problem)
        if one["risk"] and one.probabilities():
            assert two.probabilities() == pytest.approx(one.probabilities())


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        ('decision d vote { if age > 1 then "a" confidence 0.6. }', "policy vote"),
        ("decision d { otherwise 2 * age. }", "computed outcomes of `d`"),
        ('relation old(age: integer). old(30). decision d { if old(age) then "a". }', "relation `old`"),
        ('attribute born: date. decision d { if born > 2000-01-01 then "a". }', "date `born`"),
        ('decision d { if matches(`home & <land>`, "r.*") then "a". }', "function matches"),
        ('decision d { if age > 20 then "a\\u0001". }', "control characters"),
    ],
)
def test_what_pmml_cannot_say_is_refused_by_name(rules, named):
    with pytest.raises(rw.DataError, match=named):
        rw.export(rw.parse(ATTRIBUTES + rules), format="pmml")


AMOUNTS = {
    "halves": "decision price { otherwise round(card, 2). }",
    "rules": "decision price { if age < 20 then 7. if employed then round(-1000 * card, -1) + income. }",
    "large": "decision price { otherwise round(1e10 * card). }",
}


@pytest.mark.parametrize("shape", AMOUNTS)
def test_an_amount_runs_elsewhere_and_reads_back(shape, evaluator, tmp_path):  # noqa: F811
    rulebook = rw.parse(ATTRIBUTES + "score card { 1.005. -0.04 * age. 0.5 if searches < 2. }" + AMOUNTS[shape])
    path = exported(rulebook, tmp_path)
    ours, back, other = rw.Engine(rulebook), rw.Engine(path), evaluator(path)
    for record in SAMPLE:
        amount = ours.decide(record)["price"]
        expected = amount and pytest.approx(amount, rel=1e-12)
        assert present(other(record).get("price")) == expected
        assert back.decide(record, "price")["price"] == expected


@pytest.mark.parametrize("plain", [False, True])
def test_a_learned_amount_runs_elsewhere_with_its_range(plain, evaluator, tmp_path):  # noqa: F811
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"area": random.uniform(20, 200, 300).round(), "home": random.choice(["flat", "house"], 300)})
    price = 1000 * np.exp(frame["area"] / 60 + (frame["home"] == "house") + random.normal(0, 0.2, 300))
    rulebook = rw.learn(frame.assign(price=price.round()), "price", plain=plain)
    path = exported(rulebook, tmp_path)
    engine, back, other = rw.Engine(rulebook), rw.Engine(path), evaluator(path)
    for record in frame.head(40).to_dict("records"):
        given, result = other(record), engine.decide(record)
        given = {"price": given.get("predicted_price"), **given}
        assert {name: given[name] for name in ("price", "price_low", "price_high")} == pytest.approx(dict(result))
        assert dict(back.decide(record)) == pytest.approx(dict(result))


@pytest.mark.parametrize(("given", "other"), [("1", "2.5"), ("true", "false"), ('"1"', '"2"')])
def test_the_chance_of_a_class_that_no_rule_gives_reads_back(given, other, tmp_path):
    decision = f"decision y {{ otherwise {given}. chance {given}: logistic(card). chance {other}: the rest. }}"
    rulebook = rw.parse(ATTRIBUTES + "score card { 0.01 * age. }" + decision)
    ours, back = (rw.Engine(each).decide(RECORDS[0]) for each in (rulebook, exported(rulebook, tmp_path)))
    assert back.probabilities("y") == pytest.approx(ours.probabilities("y"))


def test_a_score_alone_reads_back_with_its_reason_codes(tmp_path):
    rulebook = rw.parse(ATTRIBUTES + "score card { 10. -3 if age < 25. -4 if employed = false. }")
    ours, back = rw.Engine(rulebook), rw.Engine(exported(rulebook, tmp_path))
    assert [back.decide(record)["card"] for record in SAMPLE] == [ours.decide(record)["card"] for record in SAMPLE]


@pytest.mark.parametrize(("shape", "old", "new"), [("tree", '"2000.5"', '"900"'), ("bins", '"55"', '"5"')])
def test_an_edited_export_is_stale(shape, old, new, tmp_path):
    path = exported(sealed(rw.parse(ATTRIBUTES + RULES[shape]), "risk"), tmp_path)
    text = path.read_text()
    path.write_text(text.replace("\n  ", "\n").replace('id="a"', 'id="renamed"'))
    unedited = rw.read_rulebook(path)
    assert not rw.stale_notices(unedited) and rw.Engine(unedited).decide(RECORDS[0]).confidences["risk"]
    assert unedited.decisions["risk"].seal
    path.write_text(text.replace(old, new))
    edited = rw.read_rulebook(path)
    assert list(rw.stale_notices(edited)) == ["risk"] and "seen" not in str(edited)


@pytest.mark.parametrize(("old", "new"), [('function="lowercase"', 'function="uppercase"'), (">rent<", ">lease<")])
def test_an_edit_to_the_trimming_of_text_is_not_passed_over(old, new, tmp_path):
    path = exported(rw.parse(ATTRIBUTES + RULES["tree"]), tmp_path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(rw.DataError, match="DerivedField was exported to trim text, and has been edited"):
        rw.Engine(path)


def test_other_evaluators_give_a_picked_value_its_own_tolerance(evaluator, tmp_path):  # noqa: F811
    test = f"coalesce(income - 0.2, 1e18 - age) = 0.1 and min(income - 0.2{', 1e18 - age' * 12}) = 0.1"
    rulebook = rw.parse(f'{ATTRIBUTES} decision risk {{ if {test} then "a". otherwise "b". }}')
    other = evaluator(exported(rulebook, tmp_path))
    assert [other({"age": 20, "income": income})["predicted_risk"] for income in (0.3, 0.31, None)] == ["a", "b", "b"]
