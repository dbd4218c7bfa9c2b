import random

import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from tests.action_tables import PAPER, random_table, subscribers


def constraints(frame, flexible, **settings):
    actions = rw.mine_actions(frame, "left", "yes", "no", flexible=flexible, **settings)
    return {show(claim).removeprefix("constraint ") for claim in actions.rulebook.of(m.Claim)}


def test_an_add_on_needs_its_service_even_if_only_one_is_named():
    expected = {'if service = "off" then addon = "none".', 'if service in ("cable", "fibre") then addon != "none".'}
    assert constraints(subscribers(), ["addon"]) == constraints(subscribers(), ["service"]) == expected
    assert not constraints(subscribers(), ["plan"]) | constraints(subscribers(), ["addon"], dependencies=False)


def test_a_blank_add_on_shows_the_dependency_too():
    assert constraints(subscribers(blank=True), ["service"]) == {'if service = "off" then addon not in ("no", "yes").'}


def test_what_follows_through_a_third_column_is_not_repeated():
    frame = subscribers().assign(extra=lambda f: f["plan"].where(f["service"] != "off", "none"))
    assert not any("addon" in text and "extra" in text for text in constraints(frame, ["service", "addon", "extra"]))


def test_chance_gaps_are_not_dependencies():
    assert not rw.mine_actions(PAPER, "d", "L", "H", ["a", "c"], ["b"], 1).rulebook.of(m.Claim)
    for seed in range(15):
        frame = random_table(random.Random(seed), columns=6)
        assert not rw.mine_actions(frame, "y", "bad", "good", flexible=["c0", "c1"]).rulebook.of(m.Claim)


@pytest.mark.parametrize("extra", [[], ["Contract", "PaymentMethod"]])
def test_advice_on_telco_makes_no_customer_that_cannot_exist(shared, extra):
    frame = rw.read_table(shared / "data" / "telco.csv")
    flexible = ["PhoneService", "InternetService", "OnlineSecurity", "TechSupport", "StreamingTV", *extra]
    engine = rw.Engine(rw.mine_actions(frame, "Churn", "Yes", "No", ["Partner"], flexible, 20).rulebook)
    for claim in engine.rulebook.of(m.Claim):
        when, then = engine.holds_frame([claim.when, claim.then], frame)
        assert when.any() and then[when].all()
    changed = [row | advice.changes for row in frame.head(150).to_dict("records") for advice in engine.advise(row)]
    assert len(changed) > 100
    for row in changed:
        assert (row["PhoneService"] == "No") == (row["MultipleLines"] == "No phone service")
        for addon in "OnlineSecurity", "OnlineBackup", "DeviceProtection", "TechSupport", "StreamingTV":
            assert (row["InternetService"] == "No") == (row[addon] == "No internet service")


def test_plans_keep_to_stored_dependencies():
    with rw.KnowledgeBase() as kb:
        kb.add(rw.mine_actions(subscribers(), "left", "yes", "no", flexible=["service", "addon"]).rulebook)
        kb.add('decision offer first { if addon = "yes" then "gift". otherwise "nothing". }')
        plans = rw.Engine(kb).recommend({"service": "off", "addon": "none"}, {"offer": "gift"})
    assert plans[0].changes.keys() == {"service", "addon"}


def test_a_declared_constraint_keeps_the_lets_that_it_reads():
    frame = pd.DataFrame({"fee": [10, 20] * 20, "call": [0, 0, 1, 1] * 10, "churn": [1, 1, 0, 0] * 10})
    declared = rw.parse("""attribute fee: integer. attribute call: {0, 1} flexible.
        let yearly = 12 * fee. constraint if yearly < 200 then call = 0.""")
    engine = rw.Engine(rw.mine_actions(frame, "churn", 1, 0, rulebook=declared, dependencies=False).rulebook)
    assert [len(engine.advise({"fee": fee, "call": 0})) for fee in (10, 20)] == [0, 1]
