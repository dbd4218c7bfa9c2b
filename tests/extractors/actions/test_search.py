import random
from functools import cache
from math import prod

import pytest

import rulewright as rw
from tests.action_tables import brute_force, random_table, subscribers

INSURANCE = """
attribute health: integer flexible costs (3 to 4: 0.02423844).
attribute education: integer flexible costs (2 to 3: 0.00176027).
attribute class: integer flexible costs (2 to 4: 0.0146667).
action change health from 3 to 4 then car from 5 to 6 confidence 0.833333.
action change education from 2 to 3, class from 2 to 4 then health from 3 to 4 confidence 0.714286.
"""
CANCER = """
attribute size: integer flexible costs (8 to 1: 0.00179706).
attribute nucleoli: integer flexible costs (5 to 3: 0.00721622).
attribute adhesion: integer flexible costs (1 to 3: 0.00128449).
action change size from 8 to 1, nucleoli from 5 to 3 then class from 4 to 2 confidence 1.
action change adhesion from 1 to 3 then size from 8 to 1 confidence 0.85.
"""


def chains(rules_for, cost, effect, confidence, saving):
    """The cost of every chain. A rule is (attribute, old, new) triples, with old = new for a test, and a confidence."""

    def grow(pending, relied, confidences):
        yield sum(map(cost, pending))
        for change in pending:
            for items, sure in rules_for(change):
                changes = {item for item in items if item[1] != item[2]}
                gain = cost(change) - sum(map(cost, changes))
                agreed = len({item[0] for item in relied | items}) == len(relied | items)
                fresh = all(item in pending or item not in relied for item in changes)
                if gain > 0 and gain >= saving and agreed and fresh and prod(confidences) * sure >= confidence - 1e-12:
                    yield from grow(pending - {change} | changes, relied | items, [*confidences, sure])

    return list(grow({effect}, {effect}, []))


def test_confidences_multiply_along_the_papers_insurance_chain():
    settings = {"known_cost": 0.4, "max_cost": 0.02, "min_saving": 0.0001}
    found = rw.lowest_cost(rw.parse(INSURANCE), "car", 5, 6, min_confidence=0.59, **settings)
    assert (found.reached, found.cost, round(found.confidence, 3)) == (True, pytest.approx(0.01642697), 0.595)
    assert "2. health from 3 to 4 (cost 0.0242384) is replaced by education from 2 to 3, class from 2 to 4" in str(
        found
    )
    engine = rw.Engine(found.actions.rulebook)
    assert engine.advise({"health": 3, "education": 2, "class": 2})[0].changes == {"education": 3, "class": 4}
    assert not engine.advise({"health": 4, "education": 2, "class": 2})
    found = rw.lowest_cost(rw.parse(INSURANCE), "car", 5, 6, min_confidence=0.72, **settings)
    assert (found.reached, len(found.chain)) == (False, 1)


def test_every_change_is_paid_for_in_the_papers_cancer_chain():
    settings = {"known_cost": 0.3, "max_cost": 0.00059, "min_saving": 0.0001, "min_confidence": 0.7}
    found = rw.lowest_cost(rw.parse(CANCER), "class", 4, 2, **settings)
    assert (found.reached, found.exhausted, round(found.cost, 5), found.confidence) == (False, True, 0.0085, 0.85)
    assert "The goal was not reached: no chain is cheaper." in str(found)


@pytest.mark.parametrize("seed", range(60))
def test_the_search_over_rules_matches_brute_force(seed):
    rng = random.Random(seed)
    prices = {f"x{i}": 2**i + rng.randint(0, 2) for i in range(7)} | {"y": 150}
    text, rules = [f"attribute {name}: {{0, 1, 2}} flexible cost {cost}." for name, cost in prices.items()], []

    def item(name):
        return (name, 0, rng.choice([1, 1, 1, 2])) if name != "y" else (name, 0, 1)

    for number in range(22):
        target = "y" if number < 4 else rng.choice(list(prices)[2:])
        test, *names = rng.sample([name for name in prices if name not in (target, "y")], rng.randint(2, 3))
        tests = {(test, value, value) for value in rng.sample(range(2), rng.random() < 0.3)}
        effect, changes, sure = item(target), set(map(item, names)), rng.choice([0.7, 0.9, 1])
        rules.append((effect, changes | tests, sure))
        *moves, then = ("{} from {} to {}".format(*each) for each in (*sorted(changes), effect))
        when = "".join(f"if {name} = {value}" for name, value, _ in tests)
        text.append(f"action {when} change {', '.join(moves)} then {then} confidence {sure}.")
    confidence, saving, goal = rng.choice([0, 0.5, 0.7]), rng.choice([0, 3]), rng.choice([0, 0, 10])
    costs = chains(
        lambda c: [r[1:] for r in rules if r[0] == c], lambda c: prices[c[0]], ("y", 0, 1), confidence, saving
    )
    settings = {"known_cost": 150, "max_cost": goal, "min_confidence": confidence, "min_saving": saving}
    found = rw.lowest_cost(rw.parse("\n".join(text)), "y", 0, 1, **settings)
    assert found.reached == (min(costs) <= goal)
    assert found.cost in costs and (found.cost <= goal or found.cost == min(costs))
    assert found.confidence == pytest.approx(prod(step.confidence for step in found.chain))


@pytest.mark.parametrize("seed", range(10))
def test_the_search_over_a_table_matches_brute_force(seed):
    frame, prices = random_table(random.Random(seed), rows=40), {"c0": 20, "c1": 1, "c3": 6, "y": 50}

    def rules_for(change):
        flexible = [name for name in ("c0", "c1", "c3") if name != change[0]]
        return [(set(rule), v[1]) for rule, v in brute_force(frame, *change, ["c2"], flexible, 3, 0.4).items()]

    costs = chains(cache(rules_for), lambda change: prices[change[0]], ("y", "bad", "good"), 0.4, 0)
    mining = {"stable": ["c2"], "flexible": ["c0", "c1", "c3"], "min_support": 3, "costs": {"c0": 20, "c3": 6}}
    assert rw.lowest_cost(frame, "y", "bad", "good", known_cost=50, min_confidence=0.4, **mining).cost == min(costs)


def test_a_chain_that_no_record_could_follow_is_skipped():
    settings = {"known_cost": 99, "flexible": ["service", "addon"], "min_confidence": 0.5}
    settings["costs"] = {"service": 10, "addon": {("no", "none"): 1, None: 50}}
    assert rw.lowest_cost(subscribers(), "left", "yes", "no", **settings, dependencies=False).cost == 1
    found = rw.lowest_cost(subscribers(), "left", "yes", "no", **settings)
    assert {change.new for change in found.changes} == {"off", "none"}
    assert rw.Engine(found.actions.rulebook).advise(subscribers())["rule"].notna().any()


def test_with_nothing_cheaper_the_known_cost_stands():
    found = rw.lowest_cost(rw.parse(CANCER), "class", 4, 2, known_cost=0.001)
    assert (found.cost, found.rule, len(found.actions)) == (0.001, None, 0)


def test_a_search_that_is_cut_short_says_so():
    found = rw.lowest_cost(rw.parse(INSURANCE), "car", 5, 6, known_cost=1, min_confidence=0, max_chains=1)
    assert not found.exhausted and "max_chains" in str(found)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"min_confidence": 70}, "from 0 to 1"), ({"min_support": 3}, "need a table"), ({"target": "clas"}, '"class"')],
)
def test_a_senseless_setting_is_an_error(settings, message):
    with pytest.raises(rw.Error, match=message):
        rw.lowest_cost(
            rw.parse(CANCER), **{"target": "class", "undesired": 4, "desired": 2, "known_cost": 1} | settings
        )
