"""The seal, by which rule text shows that it was edited after its rows were counted."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import rulewright as rw
from rulewright.grammar.walk import leaves

UNSEALED = """attribute months: integer.
attribute debt: number.

score points {
  10 if months < 24.
  5 if debt < 1000.
}

decision status first {
  safe: if points >= 10 then "good" confidence 0.9 seen ("bad": 10, "good": 90).
  risky: otherwise "bad" confidence 0.7 seen ("bad": 35, "good": 15).
}
"""
# Files hold seals, so this one must stay whole in every later release.
SEALED = UNSEALED.removesuffix("}\n") + '  seal "154ce09b".\n}\n'


def has_counts(rules):
    return any(leaf.rule.seen or leaf.confidence for leaf in leaves(rules.decision()))


def test_a_seal_prints_as_it_was_read_and_is_no_part_of_the_version():
    for text in (SEALED, UNSEALED):
        assert str(rw.parse(text)) == text
    assert rw.parse(SEALED).version == rw.parse(UNSEALED).version


@pytest.mark.parametrize(
    ("old", "new"),
    [("10 if", "12 if"), ("< 24", "< 30"), (">= 10", ">= 15"), ("if debt", "if months"), ('then "good"', 'then "bad"')],
)
def test_an_edited_file_loses_its_counts_and_says_so(old, new, tmp_path):
    path = tmp_path / "edited.rules"
    path.write_text(SEALED.replace(old, new))
    rules = rw.Engine(path).rulebook
    assert not has_counts(rules)
    assert rw.Engine(path).decide_frame(pd.DataFrame({"months": [12], "debt": 0})).status_confidence.isna().all()
    for source in (path, rw.parse(str(rules))):
        assert [each.decision for each in rw.check(source).of("stale")] == ["status"]
    with rw.KnowledgeBase() as kb:
        assert "stale" in " ".join(kb.load(path).notes)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("points", "card"),
        ("status", "verdict"),
        ("safe:", "seal:"),
        ('"good"', '"repaid"'),
        ("  safe:", "  # Agreed in May.\n  safe:"),
        ("months < 24.", 'months < 24 reason "Short term".'),
        ("10 if months < 24.\n  5 if debt < 1000.", "5 if debt<1000. 10 if months<24."),
    ],
)
def test_names_and_wording_leave_the_seal_whole(old, new):
    rules = rw.parse(SEALED.replace(old, new))
    assert has_counts(rules) and not rw.check(rules).of("stale")


def test_a_sheet_carries_the_seal(tmp_path):
    path = tmp_path / "card.csv"
    rw.export(rw.parse(SEALED), path)
    assert str(rw.read_rulebook(path)) == SEALED
    path.write_text(path.read_text().replace("< 24", "< 30"))
    assert not has_counts(rw.read_rulebook(path)) and rw.check(path).of("stale")


def test_counts_with_no_seal_stand_unless_a_knowledge_base_saw_them_beside_other_tests():
    edited = UNSEALED.replace("< 24", "< 30")
    assert has_counts(rw.parse(edited))
    with rw.KnowledgeBase() as kb:
        kb.add(UNSEALED)
        for _ in range(2):
            assert not has_counts(kb.revise(edited))
        assert has_counts(kb.revise(UNSEALED))


@pytest.mark.parametrize("method", ["auto", "scorecard", "c45"])
def test_what_we_write_has_a_whole_seal(method):
    rng = np.random.default_rng(0)
    loans = pd.DataFrame({"months": rng.integers(4, 72, 500), "debt": rng.integers(0, 9000, 500)})
    loans["status"] = np.where(loans.months / 12 + loans.debt / 2000 + rng.logistic(size=500) > 6, "bad", "good")
    learned = rw.learn(loans, "status", method=method)
    edited = rw.parse(re.sub(r'seal "\w+"', 'seal "0"', str(learned)))
    made = [learned, rw.flatten(learned), rw.move_cutoff(learned, "bad", 0.3), rw.refit(edited, loans)]
    made += [rw.scale(learned, "good", double=40)] if method == "scorecard" else []
    made.append(rw.convert(DecisionTreeClassifier(max_depth=3).fit(loans[["months", "debt"]], loans.status)))
    for rules in made:
        assert "seal" in str(rules) and str(rw.parse(str(rules))) == str(rules)
        assert not rw.check(rules).of("stale")
    assert rw.check(rw.flatten(edited)).of("stale")
