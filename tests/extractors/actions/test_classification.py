import random
from itertools import product

import pytest

import rulewright as rw
from rulewright.grammar.text.printer import show
from tests import oracle
from tests.action_tables import subscribers

PAPER = """
attribute a: integer. attribute b: {"P", "R", "S"} flexible cost 5.
decision d best {
  r1: if b = "P" then "L" support 2 confidence 1.
  r2: if a = 2 and b = "S" then "H" support 1 confidence 0.9.
}
"""
DOMAINS = {"s": ["u", "v"], "c": ["p", "q", "r"], "n": range(8), "x": [-1, 0.5, 1, 1.5, 2, 3]}
TESTS = ['s = "u"', 'c = "p"', 'c in ("q", "r")', 'c != "q"', "n < 3", "n >= 5", "n = 4", "n > 1.5", "x <= 1", "x < 2"]


def test_the_papers_two_rules_give_its_action_rule():
    actions = rw.pair_actions(rw.parse(PAPER), "L", "H", known_cost=6)
    assert [" ".join(show(rule).split()) for rule in actions] == [
        'action if a = 2 change b from "P" to "S" then d from "L" to "H" support 1 confidence 0.9 shift 0.9.'
    ]
    row = actions.to_frame().iloc[0]
    assert (row["a"], row["b"], row["cost"], row["feasible"]) == ("2", "P -> S", 5, True)


@pytest.mark.parametrize("seed", range(20))
def test_paired_rules_turn_the_decision_for_exactly_the_records_that_can_turn(seed):
    rng = random.Random(seed)
    forms = ["{} and {}", "{} or {}", "{} and not ({} and {})", "at least 2 of ({}, {}, {})", "{}"]
    rules = [
        f'if {rng.choice(forms).format(*rng.sample(TESTS, 3))} then "{end}".'
        for end in rng.sample(["no", "yes"] * 2, 3)
    ]
    rulebook = rw.parse(
        'attribute s: {"u", "v"}. attribute c: {"p", "q", "r"} flexible. attribute x: number flexible.'
        "attribute n: integer from 0 to 7 flexible."
        f'decision d first {{ {" ".join(rules)} otherwise "{rng.choice(["no", "yes"])}". }}'
    )
    actions = rw.pair_actions(rulebook, "no", "yes")
    assert rw.parse(str(actions)) == actions.rulebook
    records = [dict(zip(DOMAINS, values)) for values in product(*DOMAINS.values())]
    decided = [oracle.decide(rulebook, record)["d"][0] for record in records]
    hopeful = {record["s"] for record, outcome in zip(records, decided) if outcome == "yes"}
    engine = rw.Engine(actions.rulebook)
    for record, outcome in rng.sample(list(zip(records, decided)), 60):
        advised = engine.advise(record) if len(actions) else []
        assert bool(advised) == (outcome == "no" and record["s"] in hopeful)
        assert all(oracle.decide(rulebook, record | advice.changes)["d"][0] == "yes" for advice in advised)


def test_a_learned_tree_is_paired():
    frame = subscribers()
    learned = rw.learn(frame, "left", method="cart").declare("plan", flexible=True)
    actions = rw.pair_actions(learned, "yes", "no")
    advice = rw.Engine(actions.rulebook).advise(frame).dropna(subset="rule")
    changed = frame.loc[advice.index].assign(plan=[changes["plan"] for changes in advice["changes"]])
    assert len(changed) and (rw.Engine(learned).decide_frame(changed)["left"] == "no").all()


@pytest.mark.parametrize(
    ("text", "desired", "message"),
    [
        (PAPER, "X", "not a value"),
        (PAPER.replace("flexible", ""), "H", "is flexible"),
        (PAPER.replace("a = 2", "2 * a > 3"), "H", "plain=True"),
    ],
)
def test_what_cannot_be_paired_is_an_error(text, desired, message):
    with pytest.raises(rw.Error, match=message):
        rw.pair_actions(rw.parse(text), "L", desired)
