"""A rulebook that was read from a knowledge base never decides as if that one's facts were not there."""

import pickle

import pytest

import rulewright as rw

RULES = """
attribute who: text.
relation watched(who: text).
watched("stated in 1").
decision loan first { if watched(who) then "refer". otherwise "approve". }
"""


def referred(rules):
    engine = rw.Engine(rules)
    names = {
        who for who in ("stated in 1", "stated in 2", "inserted") if engine.decide({"who": who})["loan"] == "refer"
    }
    assert set(engine.query("find watched(?who).")["who"]) == names
    return names


@pytest.fixture(params=["a.kb", None])
def kb(request, tmp_path):
    with rw.KnowledgeBase(request.param and tmp_path / request.param) as kb:
        kb.add(RULES)
        kb.insert("watched", [("inserted",)])
        kb.add(RULES.replace("in 1", "in 2"), replace=True)
        yield kb


def test_a_version_reads_its_own_stated_facts_and_the_inserted_ones(kb):
    old = kb.version(1)
    for rules in (old, old.part("loan"), rw.flatten(old), rw.simplify(old), old.declare("who", called="name")):
        assert referred(rules) == {"stated in 1", "inserted"}
    with kb.transaction():
        assert referred(kb.rulebook) == {"stated in 2", "inserted"}
    assert len(kb.versions()) == 2
    assert referred(rw.parse(str(old))) == {"stated in 1"}


def test_a_comparison_of_versions_sees_a_change_in_stated_facts(kb):
    for difference in (rw.diff(kb), rw.diff(kb.version(1), kb)):
        assert "stated in" in str(difference.witnesses) and "inserted" not in str(difference.witnesses)


def test_facts_that_are_out_of_reach_are_an_error(kb):
    rules = pickle.loads(pickle.dumps(kb.version(1)))
    kb.close()
    if kb.path:
        assert referred(rules) == {"stated in 1", "inserted"}
        kb.path.unlink()
    with pytest.raises(rw.DataError, match="out of reach"):
        rw.Engine(rules)


def test_rules_that_state_all_their_facts_need_no_knowledge_base():
    with rw.KnowledgeBase() as kb:
        kb.add(RULES)
        rules = kb.rulebook
    assert referred(rules) == {"stated in 1"}


def test_queries_see_the_facts_though_no_decision_reads_them():
    with rw.KnowledgeBase() as kb:
        kb.add("relation link(a: text, b: text). near(?a) if link(?a, ?b).")
        kb.insert("link", [("x", "y")])
        assert list(rw.Engine(kb.version(1)).query("find near(?a).")["a"]) == ["x"]
