import json
import random
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import rulewright as rw
from rulewright.engine.changes.costs import change_cost
from rulewright.engine.recommending import planner as planning
from rulewright.records.text_columns import TEXT

GOOD = {"d": "good"}


def engine(attributes, when, more=""):
    return rw.Engine(rw.parse(f'{attributes}\n{more}\ndecision d {{ if {when} then "good". otherwise "bad". }}'))


def test_the_reference_example(shared):
    loans = rw.Engine(shared / "examples" / "loans.rules")
    frame = pd.read_csv(shared / "examples" / "applicants.csv", index_col="customer id")
    plans = {name: loans.recommend(row, {"risk": "good"}, count=2) for name, row in frame.to_dict("index").items()}
    assert sorted((*plan.changes.items(), plan.cost) for plan in plans["c3"]) == [
        (("debt", 20000), 6),
        (("income", 46000), 6),
    ]
    assert (plans["c4"][0].changes, plans["c4"][0].cost) == ({"savings": 2000}, 1)
    assert str(plans["c4"][0]) == "Raise savings from 1000 to 2000."
    for name in ("c8", "c9"):
        assert [(plan.changes, plan.cost) for plan in plans[name]] == [({"housing": "own"}, 40)]
    assert not plans["c11"] and "income" in plans["c11"].blockers[0]
    assert not plans["c12"] and "boat" in plans["c12"].blockers[0]

    table = loans.recommend_frame(frame, "risk=good")
    assert table.index.equals(frame.index)
    assert table["plan_cost"].fillna(-1).tolist() == [0, 6, 1, 0, 0, 40, 40, 0, -1, -1]
    assert table["plan_status"].tolist() == ["optimal"] * 8 + ["problem"] * 2
    assert table["problem"].equals(loans.decide_frame(frame, "risk")["problem"].astype(TEXT))
    assert json.loads(table.loc["c4", "plan_changes"]) == {"savings": 2000}

    watched = loans.recommend({"customer id": "c1", **frame.loc["c1"]}, {"offer": "approve"})
    assert watched.status == "impossible"
    assert watched.blockers == ("It would take a change to customer id, which is stable.",)


@pytest.mark.parametrize(
    ("declared", "old", "when", "new", "cost"),
    [
        ("number step 500", 1234, "x >= 1900", 2000, 766 / 500),
        ("number from 5 to 99 step 10 cost 3", 5, "x > 20", 25, 6),
        ("number step 0.1", 0, "x >= 0.3", 0.3, 3),
        ("number", 1, "x > 5", 5.000001, 4.000001),
        ("number", 1, "0.3 * x >= 3", 10, 9),
        ("integer", 10, "x < 2.5 or x > 19", 2, 8),
        ("integer only rises", 10, "x < 9 or x > 19", 20, 10),
        ("date cost 1 per 7", date(2025, 1, 1), "x > 2025-01-14", date(2025, 1, 15), 2),
        ("boolean", False, "x = true", True, 1),
        ('ordered {"c", "b", "a"} cost 2 per 1', "c", 'x > "b"', "a", 4),
        ('{"a", "b", "c"} costs ("a" to "b": 9)', "a", 'x != "a"', "c", 1),
        ('{"a", "b", other}', "unlisted", 'x = "b"', "b", 1),
        ("{1, 5, 9, other}", 2, "2 * x > 7 and x < 9", 5, 1),
    ],
)
def test_one_attribute_moves_as_declared(declared, old, when, new, cost):
    (plan,) = engine(f"attribute x: {declared} flexible.", when).recommend({"x": old}, GOOD)
    assert (plan.changes, plan.cost) == ({"x": new}, pytest.approx(cost))


@pytest.mark.parametrize(
    ("declared", "old", "when", "blocker"),
    [
        ("number", 1, "x > 5", "a change to x, which is stable"),
        ("number optional flexible", None, "x > 5", "which is missing"),
        ("number flexible only falls", 1, "x > 5", "which only falls"),
        ("number flexible bounds (to 5)", 1, "x > 5", "beyond its bounds"),
        ("number flexible step 10", 0, "x > 3 and x < 7", "between its steps"),
        ('{"a", other} flexible', "a", 'x != "a"', "a value that the rules do not name"),
        ("number flexible. constraint cap: x < 4", 1, "x > 5", "a breach of the constraint cap"),
        ("number to 5 flexible", 1, "x > 5", "No record at all"),
    ],
)
def test_no_way_says_what_blocks_it(declared, old, when, blocker):
    plans = engine(f"attribute x: {declared}.", when).recommend({"x": old}, GOOD)
    assert (len(plans), plans.status, plans.proven) == (0, "impossible", True)
    assert blocker in plans.blockers[0] and blocker in str(plans)


def test_a_constraint_can_force_a_second_change():
    declared = 'attribute net: {"no", "yes"} flexible cost 5. attribute addon: {"no", "yes"} flexible.'
    rules = 'attribute other: number. constraint if net = "no" then addon = "no". constraint other > 0.'
    planner, record = engine(declared, 'addon = "yes"', rules), {"net": "no", "addon": "no"}
    assert str(planner.recommend(record, GOOD)) == (
        'Change net from "no" to "yes" and change addon from "no" to "yes". Cost 6.'
    )
    assert planner.recommend(record | {"other": -1}, GOOD).status == "impossible"
    assert planner.recommend({"addon": "no"}, GOOD).status == "problem"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("op", [">", ">="])
def test_hyperplanes_cost_what_a_linear_program_says(seed, op):
    rng = np.random.default_rng(seed)
    weights, least, costs = rng.integers(-4, 10, (3, 4)) / 10, rng.integers(1, 30, 3), rng.integers(1, 9, 4)
    declared = " ".join(f"attribute x{i}: number from 0 flexible cost {cost}." for i, cost in enumerate(costs))
    sums = [" + ".join(f"{weight} * x{i}" for i, weight in enumerate(row)) for row in weights]
    planner = engine(declared, " and ".join(f"{total} {op} {bound}" for total, bound in zip(sums, least)))
    plans = planner.recommend({f"x{i}": 0 for i in range(4)}, GOOD)
    best = linprog(costs, -weights, -least)
    assert plans.status == ("optimal" if best.success else "impossible")
    assert [plan.cost for plan in plans] == pytest.approx([best.fun] * best.success, rel=2e-6)


def test_an_ensemble_of_trees_gives_one_answer_by_either_route(monkeypatch):
    rng = random.Random(0)

    def tree(depth):
        ends = [f"{{ {tree(depth - 1)} }}" if depth else f"{rng.randint(-9, 9) / 8}." for _ in range(2)]
        return f"if x{rng.randrange(4)} < {rng.randint(1, 6)} then {ends[0]} otherwise {ends[1]}"

    declared = " ".join(f"attribute x{i}: integer from 0 to 6 flexible cost {i + 1}." for i in range(4))
    planner = engine(declared, "s > 2.5", f"score s {{ {' '.join(f'first {{ {tree(2)} }}' for _ in range(12))} }}")
    grid = pd.MultiIndex.from_product([range(7)] * 4, names=[f"x{i}" for i in range(4)]).to_frame(index=False)
    least = (grid[planner.decide_frame(grid)["d"] == "good"] - 3).abs().dot([1, 2, 3, 4]).min()
    for first_search in (planning.by_trying, lambda *_: None):
        monkeypatch.setattr(planning, "by_trying", first_search)
        plans = planner.recommend(dict.fromkeys(grid, 3), GOOD)
        assert (plans.status, plans[0].cost) == ("optimal", least) and least > 0


def test_a_ratio_is_solved():
    declared = "attribute debt: number from 0 step 100 flexible. attribute income: number from 0 step 100 flexible."
    plans = engine(declared, "debt / income < 0.4").recommend({"debt": 3000, "income": 5000}, GOOD)
    assert (plans.status, plans[0].changes) == ("optimal", {"debt": 1900})


def test_out_of_time_claims_nothing():
    planner = engine("attribute x: integer flexible. attribute y: integer flexible.", "x * x - 2 * y * y = 0.5")
    plans = planner.recommend({"x": 1, "y": 1}, GOOD, time_limit=0.05)
    assert (len(plans), plans.status, plans.proven) == (0, "unproven", False)
    assert "not proven" in str(plans)


def test_a_large_relation_is_looked_up():
    with rw.KnowledgeBase() as kb:
        kb.insert("listed", pd.DataFrame({"who": [f"c{i}" for i in range(2000)]}))
        kb.add("attribute who: text. attribute x: integer flexible.")
        kb.add('decision d { if listed(who) then "bad". if x > 3 then "good". }')
        planner = rw.Engine(kb)
    assert planner.recommend({"who": "c999", "x": 0}, GOOD).status == "impossible"
    assert planner.recommend({"who": "nobody", "x": 0}, GOOD)[0].changes == {"x": 4}


@pytest.mark.parametrize("goal", [GOOD, {"d": ["good"]}, "d=good", 'd != "bad"', ["d = good", "x > 0"]])
def test_ways_to_write_a_goal(goal):
    assert engine("attribute x: integer flexible.", "x > 3").recommend({"x": 0}, goal)[0].changes == {"x": 4}


@pytest.mark.parametrize(
    ("goal", "settings", "message"),
    [
        ({"d": "god"}, {}, 'Did you mean "good"'),
        ({"dd": "good"}, {}, 'no decision "dd"'),
        ("good", {}, "NAME=VALUE"),
        ("y > 1", {}, "y is not declared"),
        ({}, {}, "A goal names"),
        (GOOD, {"count": 0}, "count"),
        (GOOD, {"time_limit": float("nan")}, "time_limit"),
    ],
)
def test_a_request_that_makes_no_sense_is_an_error(goal, settings, message):
    with pytest.raises(rw.Error, match=message):
        engine("attribute x: integer flexible.", "x > 3").recommend({"x": 0}, goal, **settings)


def test_change_cost_is_infinite_for_what_is_not_allowed():
    a = rw.parse("attribute a: number to 9 flexible only rises bounds (from 3) cost 2 per 4.").attributes["a"]
    assert [change_cost(a, 1, new) for new in (1, 5, 0, 2, 10, None)] == [0, 2, *[float("inf")] * 4]


@pytest.mark.parametrize(("second", "cost"), [("integer", 2.8), ("number", 1)])
def test_a_tie_at_the_end_of_a_range_is_passed_by_another_change(second, cost):
    declared = f"attribute x: number from 0 flexible. attribute y: {second} flexible cost 2."
    plans = engine(declared, "1.25 * x - 0.25 * y < -0.75").recommend({"x": 1, "y": 3}, GOOD)
    assert (plans.status, plans[0].cost) == ("optimal", pytest.approx(cost, rel=1e-5))


def test_a_plan_stays_within_what_training_saw_unless_bounds_allow_more():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"debt": rng.uniform(5, 100, 400), "balance": rng.uniform(-50, 50, 400)})
    rulebook = rw.learn(frame.assign(d=np.where(frame["debt"] < frame["balance"] + 30, "good", "bad")), "d")
    # Learned scores clip their numbers, so the rules are written here, beside what training saw.
    written = rw.parse("""attribute debt: number. attribute balance: number.
        decision d { if debt < balance + 30 then "good". otherwise "bad". }""")
    rulebook = replace(rulebook, statements=written.statements)
    record = {"debt": 20, "balance": -28}
    flexible = rulebook.declare("debt", flexible=True)
    assert flexible.attributes["debt"].floor == frame["debt"].min()
    plans = rw.Engine(flexible.declare("debt", floor=None)).recommend(record, GOOD)
    assert plans.status == "impossible" and "debt beyond what training saw" in str(plans)
    assert rw.Engine(rulebook.declare("debt", flexible=True, floor=-50)).recommend(record, GOOD)[0].changes["debt"] < 5


@pytest.mark.parametrize("when", ["x < 0 or x > 8", "not 2 * x >= 0 or x > 8"])
def test_no_plan_moves_to_or_from_a_code(when):
    rules = engine("attribute x: integer from 0 codes (-1) missing (9) flexible.", f"{when} or x = -1 and x > 0")
    assert rules.recommend({"x": 0}, GOOD)[0].changes == {"x": 10}
    assert "which holds a code" in str(rules.recommend({"x": -1}, "x > 3"))


def test_max_changes():
    declared = "attribute a: number step 1 flexible bounds (to 6). attribute b: number step 1 flexible cost 3."
    rules, record = engine(declared, "a + b >= 10"), {"a": 0, "b": 0}
    assert rules.recommend(record, GOOD)[0].changes == {"a": 6, "b": 4}
    plans = rules.recommend(record, GOOD, max_changes=1)
    assert (plans.status, plans[0].changes, plans[0].cost) == ("optimal", {"b": 10}, 30)
    assert rules.recommend_frame(pd.DataFrame([record]), GOOD, max_changes=1)["plan_cost"].tolist() == [30]
    blocked = rules.recommend(record, "a > 0 and b > 0", max_changes=1)
    assert (blocked.status, blocked.blockers) == ("impossible", ("It would take more than 1 change.",))


def test_a_forest_with_two_flexible_numbers_costs_what_a_grid_says(shared):
    from sklearn.ensemble import RandomForestClassifier

    table = pd.read_csv(shared / "faults" / "proofs" / "input.csv")
    model = RandomForestClassifier(100, random_state=0).fit(table[["ratio", "pay", "years"]], table["y"])
    rulebook = rw.convert(model, name="o").declare("pay", flexible=True, step=50, floor=0, ceiling=20000)
    rulebook = rulebook.declare("ratio", flexible=True, step=0.01, floor=0, ceiling=1)
    plans = rw.Engine(rulebook).recommend({"ratio": 0.755, "pay": 2677.4, "years": 13}, {"o": 0}, time_limit=60)
    assert (plans.status, plans[0].changes, plans[0].cost) == ("optimal", {"ratio": 0.53, "pay": 2750}, 23.952)


def test_settings_may_be_numpy_numbers_and_a_table_is_sent_to_recommend_frame():
    rules = engine("attribute x: integer flexible.", "x > 3")
    assert rules.recommend({"x": 1}, GOOD, count=np.int64(2), time_limit=np.float32(3))[0].changes == {"x": 4}
    with pytest.raises(rw.Error, match="recommend_frame"):
        rules.recommend(pd.DataFrame({"x": [1]}), GOOD)


def test_ratios_of_numbers_with_no_step_get_a_plan_near_the_cheapest():
    amounts = (f"attribute {name}: number from 1 flexible cost 1 per 1000." for name in ("income", "debt", "loan"))
    attributes = " ".join([*amounts, "attribute term: integer from 6 to 84 step 6 flexible cost 0.5."])
    rules = engine(attributes, "debt / income <= 0.4 and loan / term * 12 / income <= 0.2")
    plans = rules.recommend({"income": 20000, "debt": 9000, "loan": 30000, "term": 12}, GOOD, time_limit=60)
    assert 7.85 < plans[0].cost < 8.5  # By hand: term 84, income 21,429 and debt 8,571, for 7.857.


@pytest.mark.parametrize(
    ("rules", "test"),
    [
        ('relation approved(name: text). approved("acme").', "approved(employer)"),
        ("", "employer = sponsor"),
        ("let clean = trim(employer).", 'clean = "acme"'),
        ("", 'lower(employer) in ("acme")'),
    ],
)
def test_free_text_changes_to_a_text_that_the_rules_name_in_any_way(rules, test):
    text = f"""attribute employer: text flexible. attribute sponsor: {{"acme"}}. {rules}
        decision d first {{ if {test} then "yes". otherwise "no". }}"""
    plans = rw.Engine(rw.parse(text)).recommend({"employer": "none", "sponsor": "acme"}, {"d": "yes"})
    assert (plans.status, plans[0].changes) == ("optimal", {"employer": "acme"})
