import random
from datetime import date

import pytest

import rulewright as rw
from rulewright.grammar.walk import leaves, names
from rulewright.kb.store import open_kb
from tests.kb.helpers import learned, typed
from tests.strategies import random_rulebook


def test_rules_as_facts(kb):
    assert typed(kb.rows("rule")) == typed(
        [
            ("careless", "risk", "bad", 8, 0.8),
            ("careful", "risk", "good", None, None),
            ("rest", "risk", "good", None, 0.9),
            ("offer#1", "offer", False, None, None),
            ("offer#2", "offer", True, None, None),
        ]
    )
    assert kb.rows("mentions", ["attribute"], {"rule": "careless"}) == [("home",), ("age",), ("debt",)]
    assert kb.rows("rule_place", where={"rule": "careless"}) == [("careless", "risk", "tenant", 1, "care < 0")]
    assert kb.rows("rule_test", where={"attribute": "age"}) == [("care#1", "care", "age >= 30", "age", ">=", 30)]
    assert kb.rows("rule_points") == [("care#1", "care", None, 2.0), ("care#2", "care", "debt", -0.5)]
    assert kb.rows("rule_seen") == [("careless", "bad", 8), ("careless", "good", 2)]


def test_tests_are_turned_round_and_negated(kb):
    kb.add('decision d first { r: if 30 < age and home not in ("rent", "own") or not debt is missing then 1. }')
    assert kb.rows("rule_test", ["attribute", "operator", "value"], {"rule": "r"}) == [
        ("age", ">", 30),
        ("home", "not in", "rent"),
        ("home", "not in", "own"),
        ("debt", "not missing", None),
    ]


def test_outcomes_keep_their_types_and_are_found_by_them(kb):
    outcomes = [1, 2.0, "1", True, date(2020, 1, 2), "true", "2020-01-02", -7]
    written = ["1", "2.0", '"1"', "true", "2020-01-02", '"true"', '"2020-01-02"', str(-7)]
    kb.add("".join(f"decision d{n} first {{ otherwise {text}. }}" for n, text in enumerate(written)), replace=True)
    with open_kb(kb.path) as again:
        assert repr([row[0] for row in again.rows("rule", ["outcome"])]) == repr(outcomes)
        for number, outcome in enumerate(outcomes):
            assert again.rows("rule", ["decision"], {"outcome": outcome}) == [(f"d{number}",)]


def test_action_rules_and_network_links(kb):
    kb.add(
        'action move: if age > 20 change home from "rent" to "own", debt to [0, 10) '
        'then risk from "bad" to "good" support 20 confidence 0.6.'
    )
    kb.add(learned("attribute x: number. decision net first { if x > 0 then 1. }", network=(("x", "h1", 0.1 + 0.2),)))
    assert kb.rows("action_rule") == [("move", "risk", "bad", "good", 20, 0.6, None, None)]
    assert kb.rows("action_change") == [("move", "home", "rent", "own"), ("move", "debt", None, "[0, 10)")]
    assert kb.rows("mentions", ["attribute"], {"rule": "move"}) == [("age",), ("home",), ("debt",)]
    assert kb.rows("network_link") == [("net", "x", "h1", 0.1 + 0.2)]


@pytest.mark.parametrize("seed", range(30))
def test_mentions_follow_blocks_and_scores(seed):
    rulebook, kb = random_rulebook(random.Random(seed), scores=2), rw.KnowledgeBase()
    kb.add(rulebook)

    def attributes(*nodes):
        for name in names(*nodes):
            yield from (
                attributes(rulebook.scores[name]) if name in rulebook.scores else {name} & set(rulebook.attributes)
            )

    ends = [leaf for decision in rulebook.decisions.values() for leaf in leaves(decision)]
    expected = {(leaf.name, name) for leaf in ends for name in attributes(*leaf.conditions)}
    assert sorted(kb.rows("mentions")) == sorted(expected)


def test_facts_grow_with_the_nodes_and_not_with_their_depth():
    def facts(depth):
        tree = "".join(f"if x < {n} then 1. otherwise {{" for n in range(depth)) + "otherwise 0." + "}" * depth
        kb = rw.KnowledgeBase()
        kb.add(f"attribute x: number. score s {{ first {{ {tree} }} }} decision d first {{ {tree} }}")
        return sum(map(kb.count, kb.relations))

    assert facts(60) <= 2 * facts(30)
