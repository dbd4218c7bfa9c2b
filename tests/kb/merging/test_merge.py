import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from tests import oracle
from tests.kb.helpers import RULES, contents, learned


def model(name="risk", home='{"rent", "own"}', extra="age", cut=1):
    return learned(
        f"attribute home: {home}. attribute {extra}: number. score points {{ {cut} * {extra}. }} "
        f'decision {name} first {{ high: if points > 3 and home = "rent" then "a". rest: otherwise "b". }}'
    )


def test_learning_again_replaces_the_decision_with_all_that_only_it_read():
    kb = rw.KnowledgeBase()
    kb.add(model())
    kb.add(newer := model(home='{"boat", "rent"} optional', extra="debt", cut=2))
    assert kb.rulebook == newer
    assert kb.version(1) == model()


def test_learning_again_keeps_what_a_user_declared():
    kb = rw.KnowledgeBase()
    kb.add(model())
    kb.declare("home", flexible=True, costs={("rent", "own"): 5}, called="housing")
    kb.add("attribute age: number from 0 to 99 flexible cost 0.")
    kb.add(model(home='{"boat", "rent"} optional', cut=2))
    kb.add(model(home='{"boat", "rent"}', extra="debt"))
    assert show(kb.rulebook.attributes["home"]) == (
        'attribute home: {"rent", "own", "boat"} optional flexible costs ("rent" to "own": 5) called "housing".'
    )
    assert show(kb.rulebook.attributes["age"]) == "attribute age: number from 0 to 99 flexible cost 0."


def test_two_learned_decisions_that_want_the_same_names():
    kb = rw.KnowledgeBase()
    kb.add(first := model())
    for cut in (2, 3):
        added = kb.add(model("churn", cut=cut))
        assert list(kb.rulebook.scores) == ["points", "churn_points"]
        assert [row[0] for row in kb.rows("rule")] == ["high", "rest", "churn_high", "churn_rest"]
        assert len(added.notes) == 2
    assert (kb.rulebook.decisions["risk"], kb.rulebook.scores["points"]) == (first.decision(), first.scores["points"])
    assert rw.Engine(kb).decide({"home": "rent", "age": 2})["churn"] == "a"


def test_learning_a_column_that_a_stored_decision_reads():
    kb = rw.KnowledgeBase()
    kb.add(model())
    for _ in range(2):
        kb.add(learned('attribute age: number. decision home first { if age > 3 then "own". }'))
    assert list(kb.rulebook.decisions) == [each.decision for each in kb.rulebook.origins] == ["risk", "home_predicted"]
    with pytest.raises(rw.Error, match="exclude"):
        kb.add(learned('attribute risk: text. decision other first { if risk = "a" then 1. }'))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('attribute home: {"rent", "own", "boat"}.', 'also has "boat".* "risk"'),
        ('attribute home: {"rent"}.', "fewer values"),
        ("attribute home: number.", "here it is number"),
        ("attribute age: integer optional.", "may be missing"),
        ("attribute age: integer from 0.", "another range"),
        ("attribute debt: number. decision d first { if debt > 1 then 1. }", "here it is required"),
        ("attribute debt: number optional cost 3. decision d first { if debt > 1 then 1. }", '"cost" differs'),
        ("score care { 1. }", 'change what "risk" means'),
        ("decision age first { otherwise 1. }", "name of a stored attribute"),
        ("decision d first { rest: otherwise 1. }", 'rule of "risk" is already named'),
        ("relation backs(borrower: text, backer: text).", "by position"),
        ("decision risk first { otherwise 1. }", "is a number"),
    ],
)
def test_what_would_change_another_decision_is_refused(kb, text, message):
    before = contents(kb)
    with pytest.raises(rw.Error, match=message):
        kb.add(text)
    assert contents(kb) == before


def test_a_shared_domain_is_widened_only_on_request():
    kb = rw.KnowledgeBase()
    kb.add(model())
    kb.add(model("churn"))
    newer = model(home='{"rent", "own", "boat"}')
    with pytest.raises(rw.Error, match=r'kb.declare\("home", values=\["rent", "own", "boat"\]\)'):
        kb.add(newer)
    kb.declare("home", values=("rent", "own", "boat"))
    kb.add(newer)
    assert rw.Engine(kb).decide({"home": "boat", "age": 2})["risk"] == "b"


def test_a_bare_declaration_adds_settings_and_drops_nothing(kb):
    kb.add("attribute age: number flexible step 1. attribute debt: number cost 5. attribute home: text flexible.")
    assert [show(each) for each in kb.rulebook.attributes.values()][1:] == [
        "attribute age: integer from 18 to 120 step 1 flexible.",
        'attribute debt: number optional flexible cost 5 called "what you owe".',
        'attribute home: {"rent", "own"} flexible.',
    ]


def test_an_edited_export_is_loaded_as_it_stands(tmp_path):
    kb = rw.KnowledgeBase()
    kb.add(learned(RULES))
    edited = (
        kb.export().replace('"own"}', '"own", "boat"}').replace("cost 2", "cost 3").replace("age >= 30", "age >= 35")
    )
    edited = edited.replace("late(customer: ?c)", "late(?c, ?days) and ?days > 30")
    (tmp_path / "edited.rules").write_text(edited)
    kb.load(tmp_path / "edited.rules")
    # The edit to `care` makes the counts of `risk` stale, and only they are left out.
    stored, written = (
        sorted(show(each) for each in rules.statements if each is not rules.decisions["risk"])
        for rules in (kb.rulebook, rw.parse(edited))
    )
    assert stored == written
    assert [origin.decision for origin in kb.rulebook.origins] == ["offer"]
    assert [each.decision for each in rw.check(kb).of("stale")] == ["risk"]


@pytest.mark.parametrize("seed", range(4))
def test_adding_rules_never_changes_another_decision(seed):
    rng, accepted = random.Random(seed), 0
    domains = ['{"a", "b"}', '{"b", "a"}', '{"a", "c"}', '{"a", other}', 'ordered {"a", "b"}', "text"]
    numbers = ["number", "integer", "number from 0 to 2"]
    records = [{"x": x, "y": y} for x in ("a", "b", "c", None) for y in (0, 1.5, 3, None)]

    def rules(name):
        x, y = (rng.choice(kinds) + rng.choice(["", "", " optional"]) for kinds in (domains, numbers))
        text = f"attribute x: {x}. attribute y: {y}. score s {{ {rng.choice('12')} * y. }}"
        text += f'decision {name} first {{ if x = "a" and s > 2 then 1. otherwise 0. }}'
        return rng.choice([learned, learned, rw.parse])(text)

    for _ in range(40):
        kb = rw.KnowledgeBase()
        kb.add(first := rules("one"))
        with suppress(rw.Error):
            kb.add(rules("two"))
            accepted += 1
        assert [oracle.decide(kb.rulebook, r)["one"] for r in records] == [
            oracle.decide(first, r)["one"] for r in records
        ]
    assert accepted


def test_mined_constraints_on_a_column_that_is_a_stored_decision_are_left_out(kb):
    mined = """attribute risk: text. attribute home: {"own", "rent"} flexible.
        constraint if home = "own" then risk = "a".
        action rest: change home to "own" then paid to 1 support 5 confidence 0.9 uplift 0.1 shift 0.2."""
    for _ in range(2):
        assert '"risk"' in kb.add(rw.parse(mined)).notes[0]
    assert kb.rows("action_rule", ["rule"]) == [("rest_2",)]
    assert not kb.rulebook.of(m.Claim)


def test_the_everyday_path_with_real_learners():
    rng = np.random.default_rng(0)

    def table(homes, gaps):
        frame = pd.DataFrame(
            {"home": rng.choice(homes, 400), "age": rng.integers(18, 70, 400), "plan": rng.choice(["x", "y"], 400)}
        )
        frame["status"] = np.where((frame.home == "rent") & ((frame.age < 45) | (frame.plan == "x")), "bad", "good")
        frame["churn"] = np.where((frame.age > 50) & (frame.home != "rent"), 1, 0)
        frame["age"] = frame.age.mask(rng.random(400) < gaps)
        return frame

    def mine(frame, support):
        settings = {"stable": ["age"], "flexible": ["home", "plan"], "min_support": support, "min_confidence": 0.6}
        return rw.mine_actions(frame, "status", undesired="bad", desired="good", **settings).rulebook

    kb, old, new = rw.KnowledgeBase(), table(["rent", "own"], 0), table(["rent", "own", "boat"], 0.1)
    kb.add(rw.learn(old.drop(columns="churn"), "status", method="cart"))
    kb.add(mine(old.drop(columns="churn"), 5))
    kb.add(status := rw.learn(new.drop(columns="churn"), "status", method="cart"))
    kb.add(churn := rw.learn(new.drop(columns="status"), "churn", method="cart"))
    kb.add(actions := mine(new, 20))
    decided = rw.Engine(kb).decide_frame(new)
    assert decided.status.tolist() == rw.Engine(status).decide_frame(new).status.tolist()
    assert decided.churn.tolist() == rw.Engine(churn).decide_frame(new).churn.tolist()
    assert set(kb.rulebook.of(m.Action)) == set(actions.of(m.Action)) != set()
    assert kb.rulebook.attributes["home"].flexible


def test_learning_says_when_it_widens_what_a_user_wrote():
    kb = rw.KnowledgeBase()
    kb.add('attribute home: {"rent", "own"}.')
    assert 'is now {"rent", "own", "boat"}' in kb.add(model(home='{"rent", "boat"}')).notes[0]


@pytest.mark.parametrize(
    "reader",
    [
        'decision offer { if risk = "a" then 1. }',
        'attribute plan: text flexible. action change plan to "x" then risk from "a" to "b".',
    ],
)
def test_what_reads_a_decision_does_not_keep_its_old_scores_and_attributes(reader):
    kb = rw.KnowledgeBase()
    kb.add(model())
    kb.add(reader)
    assert not kb.add(newer := model(extra="debt", cut=2)).notes
    assert kb.rulebook.scores == newer.scores and "age" not in kb.rulebook.attributes


def test_a_decision_keeps_its_place_when_learned_again_and_takes_its_scores_when_removed():
    kb = rw.KnowledgeBase()
    kb.add(model())
    kb.add(model("churn", extra="debt", cut=2))
    kb.add(model(extra="debt", cut=3))
    assert list(kb.rulebook.decisions) == ["risk", "churn"]
    kb.remove("risk")
    assert list(kb.rulebook.scores) == ["churn_points"]


def test_mined_rules_merge_alike_once_saved_as_text():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"s": rng.choice(list("ab"), 600), "f": rng.choice(list("pqr"), 600)})
    frame["y"] = np.where((frame.f == "p") ^ (rng.random(600) < 0.1), "bad", "good")
    first = rw.mine_actions(frame, "y", "bad", "good", ["s"], ["f"], 5, 0.6, keep_dominated=True).rulebook
    second = rw.mine_actions(frame, "y", "bad", "good", [], ["f"], 5, 0.6).rulebook
    one_rule = str(rw.Rulebook(tuple(second.of(m.Action)[:1])))
    for added, kept in (second, second), (str(second), second), (one_rule, first):
        kb = rw.KnowledgeBase()
        kb.add(first)
        kb.add(added)
        assert kb.count("action_rule") == len(kept.of(m.Action))
