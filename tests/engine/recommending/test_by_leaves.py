"""Plans on sums of trees, beside the cheapest record of a grid."""

import random
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import rulewright as rw
from rulewright.engine.recommending import planner

ATTRIBUTES = """
attribute a: integer from 0 to 7 flexible cost 2.
attribute b: integer from 0 to 7 optional flexible codes (-9) cost 0.3.
attribute c: integer from 0 to 7 flexible only rises.
attribute kind: {"x", "y", "z"} flexible cost 2.5.
attribute age: integer from 0 to 7.
"""
GOALS = {"high": "s > {0}", "reaches": "s >= {0}", "low": "s <= -{0}", "band": "s >= {0} and s < 2.6"}


@pytest.fixture(autouse=True)
def no_other_search(monkeypatch):
    for name in "by_trying", "by_z3":
        monkeypatch.setattr(planner, name, lambda *_: pytest.fail("The search on leaves gave up."))


def tree(rng, depth):
    if not depth:
        return f"{rng.randint(-9, 9) / 10}."
    number = f"{rng.choice(['a', 'b', 'c', 'age'])} {rng.choice(['<', '<=', '>', '='])} {rng.randint(1, 6)}"
    test = rng.choice([number] * 4 + [f'kind = "{rng.choice("xyz")}"', "b is missing", "a > 3 and age < 4"])
    return f"{{ if {test} then {tree(rng, depth - 1)} otherwise {tree(rng, depth - 1)} }}"


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("seed", range(2))
def test_the_plan_is_the_cheapest_of_all(goal, seed):
    rng = random.Random(f"{goal}{seed}")
    trees = " ".join(f"first {tree(rng, 3)}" for _ in range(8))
    engine = rw.Engine(
        rw.parse(f"""{ATTRIBUTES} score s {{ 0.1. 0.4 if c > 5. {trees} }} constraint if kind = "z" then a < 6.
        decision d first {{ if {GOALS[goal].format(rng.randint(5, 25) / 10)} then "good". otherwise "bad". }}""")
    )
    for old_b, max_changes in (3, None), (6, 2), (None, None), (-9, 1):
        record = {"a": rng.randint(0, 5), "b": old_b, "c": rng.randint(0, 4), "kind": "x", "age": rng.randint(0, 7)}
        new_b = [old_b] if old_b in (None, -9) else range(8)
        rows = product(range(8), new_b, range(record["c"], 8), "xyz", [record["age"]])
        grid = pd.DataFrame(rows, columns=list(record))
        moves = (grid[list("abc")].astype(float) - pd.Series(record)[list("abc")].astype(float)).abs().fillna(0)
        moves["kind"] = (grid["kind"] != "x").astype(float)
        allowed = ((grid["kind"] != "z") | (grid["a"] < 6)) & ((moves > 0).sum(axis=1) <= (max_changes or 4))
        costs = (moves @ [2, 0.3, 1, 2.5])[allowed & (engine.decide_frame(grid)["d"] == "good")]
        plans = engine.recommend(record, "d=good", max_changes=max_changes)
        assert plans.status == ("optimal" if len(costs) else "impossible")
        assert [plan.cost for plan in plans] == pytest.approx(sorted(costs)[:1])


def test_a_boosted_model_with_ten_flexible_numbers_gets_proven_plans():
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.random((1500, 10)).round(2)).add_prefix("x")
    passes = inputs.to_numpy() @ rng.uniform(0.5, 1.5, 10) + rng.normal(0, 0.3, len(inputs)) > 5.2
    model = GradientBoostingClassifier(n_estimators=50, random_state=0).fit(inputs, passes.astype(int))
    rulebook = rw.convert(model, name="y")
    for name in rulebook.attributes:
        rulebook = rulebook.declare(name, flexible=True, step=0.01, floor=0, ceiling=1)
    engine = rw.Engine(rulebook)
    for record in inputs[model.predict(inputs) == 0].head(3).to_dict("records"):
        plans = engine.recommend(record, {"y": 1}, time_limit=60)
        assert plans.status == "optimal" and model.predict(pd.DataFrame([record | plans[0].changes])) == [1]


def test_the_least_possible_move_does_not_stall_the_budget():
    engine = rw.Engine(
        rw.parse("""attribute x: number flexible. attribute y: number flexible.
        score s { first { if x > 0 then { if y >= 5 then 2. otherwise 0. } otherwise 0. } }""")
    )
    assert engine.recommend({"x": 0, "y": 0}, "s > 1")[0].cost == pytest.approx(5, abs=1e-4)
