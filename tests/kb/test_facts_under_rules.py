"""Stored facts keep their meaning when a decision looks them up, and when their declaration changes."""

import pandas as pd
import pytest

import rulewright as rw

SCREEN = 'decision screen { if bad(%s) then "block". otherwise "pass". }'


@pytest.mark.parametrize(
    "rules, argument",
    [
        ("attribute account: text. bad(12345).", "account"),
        ('attribute account: integer. bad("12345").', "account"),
        ('attribute day: date. bad("2026-01-01").', "day"),
        ("attribute account: text. relation listed(n: integer). listed(1). bad(?n) if listed(?n).", "account"),
        ("attribute account: text. relation bad(n: integer). bad(1).", "trim(account)"),
    ],
)
def test_a_lookup_that_could_never_match_is_refused(rules, argument):
    with pytest.raises(rw.RuleError, match="could never hold"):
        rw.Engine(rw.parse(rules + SCREEN % argument))


def test_a_loaded_blocklist_of_numbers_does_not_let_text_through(tmp_path):
    (tmp_path / "listed.csv").write_text("account\n12345\n")
    kb = rw.KnowledgeBase()
    kb.add("attribute account: text. bad(?n) if listed(?n)." + SCREEN % "account")
    kb.load(tmp_path / "listed.csv")
    with pytest.raises(rw.RuleError, match='account is text, but "bad" holds a number'):
        rw.Engine(kb)
    kb.add("relation listed(account: text).")
    assert rw.Engine(kb).decide({"account": "12345"})["screen"] == "block"


@pytest.mark.parametrize("facts, expected", [('bad(1). bad("a").', "block"), ("relation bad(x: text).", "pass")])
def test_mixed_and_empty_relations_can_be_looked_up(facts, expected):
    engine = rw.Engine(rw.parse("attribute account: text." + facts + SCREEN % "account"))
    assert engine.decide({"account": "a"})["screen"] == expected


def test_a_relation_has_no_special_codes():
    with pytest.raises(rw.RuleError, match="no special codes"):
        rw.parse('relation fee(amount: number codes (-7: "waived")).')


def test_a_new_missing_code_loses_no_stored_value():
    kb = rw.KnowledgeBase()
    kb.add("relation fee(kind: text optional, amount: number optional).")
    kb.insert("fee", [("n/a", -999), ("late", 5)])
    with pytest.raises(rw.RuleError, match="not optional"):
        kb.add("relation fee(kind: text optional, amount: number missing (-999)).")
    for columns, lost in [
        ('kind: text optional missing ("N/A"), amount: number optional', '"kind" in 1 fact, .* "n/a"'),
        ("kind: text optional, amount: number optional missing (-999)", '"amount" in 1 fact, .* "-999"'),
        ("kind: text optional, amount: integer optional missing (-999)", '"amount" in 1 fact, .* "-999"'),
    ]:
        with pytest.raises(rw.RuleError, match=lost):
            kb.add(f"relation fee({columns}).")
    kb.add("relation fee(kind: text optional, amount: number optional missing (-1)).")
    rows = kb.rows("fee")
    assert rows == [("n/a", -999), ("late", 5)]
    kb.retract("fee", rows)
    kb.add('relation fee(kind: text optional missing ("N/A"), amount: number optional missing (-999)).')
    kb.insert("fee", rows)
    assert kb.rows("fee") == [(None, None), ("late", 5)]


def test_a_change_of_type_loses_no_spelling():
    kb = rw.KnowledgeBase()
    kb.add("relation bad(account: text).")
    kb.insert("bad", [("007",), ("12",)])
    with pytest.raises(rw.RuleError, match='"007" of "account" would become 7'):
        kb.add("relation bad(account: integer).")
    assert kb.retract("bad", account="007") == 1
    kb.add("relation bad(account: number).")
    kb.restore(1)
    assert kb.rows("bad") == [("12",)]


@pytest.mark.parametrize(
    "declaration, text",
    [
        ('{"GB", "FR"}', "gb"),
        ('{"GB", other}', "Gb"),
        ('ordered {"FR", "GB"}', "gb"),
        ("text", " a "),
        ("text", "e\u0301"),
    ],
)
def test_a_record_matches_a_fact_of_the_same_spelling(declaration, text):
    engine = rw.Engine(rw.parse(f'attribute place: {declaration}. bad("{text}"). bad("zz").' + SCREEN % "place"))
    assert [engine.decide({"place": each})["screen"] for each in (text, "FR")] == ["block", "pass"]
    assert engine.decide_frame(pd.DataFrame({"place": [text, "FR"]}))["screen"].tolist() == ["block", "pass"]


@pytest.mark.parametrize("test", ['name = "Jose\u0301"', 'name in ("Ann", "Jose\u0301")'])
def test_a_text_that_no_record_can_equal_is_refused(test):
    decision = f"decision known {{ if {test} then true. }}"
    with pytest.raises(rw.RuleError, match='Write it as "Jos\u00e9"'):
        rw.parse("attribute name: text." + decision)
    assert rw.Engine(rw.parse("attribute name: text verbatim." + decision)).decide({"name": "Jose\u0301"})["known"]


def test_a_stated_fact_cannot_hold_a_missing_code():
    with pytest.raises(rw.RuleError, match="stands for a gap"):
        rw.parse("relation fee(amount: number optional missing (-999)). fee(-999).")


def test_later_facts_do_not_lose_their_leading_zeros(tmp_path):
    kb = rw.KnowledgeBase()
    kb.insert("bad", {"account": [12]})
    (tmp_path / "bad.csv").write_text("account\n007\n")
    with pytest.raises(rw.DataError, match="leading zeros"):
        kb.insert("bad", [("007",)])
    with pytest.raises(rw.DataError, match="leading zeros"):
        kb.load(tmp_path / "bad.csv")
    kb.add("relation bad(account: text).")
    kb.load(tmp_path / "bad.csv")
    assert kb.rows("bad") == [("12",), ("007",)]
