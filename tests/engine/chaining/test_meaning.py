"""What clingo cannot vouch for: gaps, equal rows, types and ordered domains, on every route."""

import math
import random
from datetime import date

import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.chaining.query import query_rows


def ask(kb, text):
    return query_rows(kb, text)[1]


@pytest.fixture
def kb(route):
    with rw.KnowledgeBase() as kb:
        kb.add('relation loan(who: text optional, amount: number optional, grade: ordered {"low", "mid", "high"}).')
        rows = [("a", 10, "low"), ("a", 10, "low"), ("a", 40, "high"), ("b", None, "mid"), (None, 5, "mid")]
        kb.insert("loan", rows)
        kb.add('customer("a"). customer("b"). customer("c").')
        yield kb


def test_equal_rows_count_apart_and_gaps_are_skipped(kb):
    of = "loan(who: ?c, amount: ?a)"
    totals = f"find customer(?c) and ?n = count(loan(who: ?c)) and ?k = count(?a for {of}) and ?s = sum(?a for {of})."
    assert ask(kb, totals) == [("a", 3, 3, 60), ("b", 1, 0, 0), ("c", 0, 0, 0)]
    assert ask(kb, f"find customer(?c) and ?m = mean(?a for {of}).") == [("a", 20)]
    assert ask(kb, f"find customer(?c) and max(?a for {of}) is missing.") == [("b",), ("c",)]
    assert ask(kb, "find ?n = count(loan(amount: ?a) and (?a > 6 or ?a < 20)).") == [(4,)]
    assert ask(kb, "find ?n = sum(2 for loan(who: ?c) and loan(who: ?c)).") == [(20,)]
    assert ask(kb, 'find loan(who: "a", amount: ?a).') == [(10,), (40,)]
    assert ask(kb, "d(?a) if count(loan(amount: ?a)) > 0. find ?s = sum(?a for d(?a)).") == [(55,)]


def test_a_rule_for_a_stored_relation_leaves_its_equal_rows_apart(kb):
    kb.add('loan(?c, 1, "low") if customer(?c).')
    assert ask(kb, "find ?n = count(loan(who: ?_)).") == [(8,)]


def test_an_aggregate_lists_its_own_groups(kb):
    kb.add("loans(?c, ?n) if ?n = count(loan(who: ?c)).")
    assert ask(kb, "find loans(?c, ?n).") == [("a", 3), ("b", 1)]
    assert ask(kb, 'find loans("c", ?n).') == []


def test_a_gap_is_carried_but_matches_nothing(kb):
    kb.add("named(?c) if loan(who: ?c).")
    assert ask(kb, "find named(?c).") == [("a",), ("b",), (None,)]
    assert ask(kb, "find loan(who: ?c) and named(?c).") == [("a",), ("b",)]
    assert ask(kb, "find loan(who: ?c) and not named(?c).") == [(None,)]
    assert ask(kb, "find loan(who: ?c, amount: ?_a) and ?_a != 10.") == [("a",), (None,)]
    assert ask(kb, "find loan(who: ?c, amount: ?_a) and not ?_a < 100.") == [("b",)]
    assert ask(kb, "find loan(who: ?c, amount: ?_a) and (?_a is missing or ?_a > 20).") == [("a",), ("b",)]
    assert ask(kb, "find loan(amount: ?a) and ?r = 30 / (?a - 10).") == [(5, -6), (10, math.inf), (40, 1)]


def test_numbers_are_the_decimals_that_they_are_written_as(kb):
    kb.add("bill(0.1, 0.2, 0.3). bill(1.1, 2.2, 3.3). bill(0.7, 0.1, 0.81). debt(5, 0). debt(0, 0). debt(1, 4).")
    assert ask(kb, "find bill(?n, ?_t, ?_all) and ?n + ?_t = ?_all.") == [(0.1,), (1.1,)]
    assert ask(kb, "find bill(?n, ?_t, ?_) and bill(?_, ?_, ?n + ?_t).") == [(0.1,), (1.1,)]
    assert ask(kb, "find bill(?_n, ?_t, ?_) and ?s = ?_n + ?_t and ?_n + ?_t >= 0.8.") == [(0.8,), (3.3,)]
    assert ask(kb, "find bill(?n, ?_, ?_) and ?n * 3 in (0.3, 2.1).") == [(0.1,), (0.7,)]
    assert ask(kb, "find ?s = sum(?x for ?x in (0.1, 0.2)) and ?m = mean(?x for ?x in (0.1, 0.2)).") == [(0.3, 0.15)]
    assert ask(kb, "find debt(?d, ?_i) and ?d / ?_i > 0.45.") == [(5,)]
    assert ask(kb, "ratio(?d, ?d / ?i) if debt(?d, ?i). find ratio(?d, ?_r) and ?_r + 1 > 1.45.") == [(5,)]


def test_ordered_domains_rank_by_position_through_derived_relations(kb):
    kb.add("rated(?c, ?g) if loan(who: ?c, grade: ?g) and customer(?c).")
    assert ask(kb, 'find rated(?c, ?g) and ?g >= "mid".') == [("a", "high"), ("b", "mid")]
    assert ask(kb, "find ?g = max(?x for rated(?_, ?x)).") == [("high",)]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("upper(concat(?name, text(?n + 0.1)))", "ANN 2.775"),
        ("length(trim(?name))", 3),
        ("round(?n, 2)", 2.68),
        ("floor(?n * 1000)", 2675),
        ("max(?n, 3) - min(?n, 1, 2)", 2),
        ("remainder(?n, 0.025)", 0),
        ("years_between(?day, 2025-02-27)", 24),
        ("max(add_months(?day, 12), 2000-01-01)", date(2001, 2, 28)),
        ('(if ?n > 2 and not starts_with(?name, "b") then "big" else "small")', "big"),
        ('ends_with(?name, "x")', False),
        ("coalesce(0 / 0, sum([?n, 0.025]))", 2.7),
        ('number("12") + 1', 13),
        ("sqrt(0 - ?n)", None),
    ],
)
def test_functions(kb, value, expected):
    kb.add(f'p("ann ", 2.675, 2000-02-29). q({value}) if p(?name, ?n, ?day).')
    assert ask(kb, "find q(?x).") == ([] if expected is None else [(expected,)])
    assert bool(rw.Engine(kb).why("q(?x)")) == (expected is not None)


def test_a_function_as_a_test_and_a_relation_of_its_name(kb):
    text = 'find customer(?c) and contains("abs", ?c).'
    assert ask(kb, text) == [("a",), ("b",)]
    assert ask(kb, 'find loan(who: ?c, amount: ?_a) and not matches(?c, "a") and coalesce(?_a, 0) < 9.') == [
        ("b",),
        (None,),
    ]
    kb.insert("contains", [{"whole": "abs", "part": "c"}])
    assert ask(kb, text) == [("c",)]
    for wrong, message in (("uper(?c)", "upper"), ("year(?c)", "year"), ("(if customer(?c) then 1 else 2)", "compare")):
        with pytest.raises(rw.RuleError, match=message):
            ask(kb, f"find loan(who: ?c) and ?x = {wrong}.")


def test_the_widest_path_and_a_text_that_never_stops_growing(kb):
    kb.add("""
        pipe(1, 2, 5). pipe(2, 3, 9). pipe(1, 3, 4). pipe(3, 1, 7).
        wide(?y, ?m) if ?m = max(?w for pipe(1, ?y, ?w) or (wide(?x, ?v) and pipe(?x, ?y, ?u) and ?w = min(?u, ?v))).
        word("a"). word(concat(?w, ?w)) if word(?w).
    """)
    assert ask(kb, "find wide(?y, ?w).") == [(1, 5), (2, 5), (3, 5)]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(rw.LimitError, match="computed values"):
        patch.setattr("rulewright.engine.chaining.limits.MAX_VALUES", 1000)
        ask(kb, "find word(?w).")


def test_order_by_and_limit(kb):
    assert ask(kb, "find loan(amount: ?a) order by ?a desc.") == [(40,), (10,), (5,), (None,)]
    assert ask(kb, "find loan(amount: ?a, grade: ?g) order by ?g desc, ?a limit 3.") == [
        (40, "high"),
        (5, "mid"),
        (None, "mid"),
    ]
    assert ask(kb, "customer(?c) limit 2") == [("a",), ("b",)]
    assert ask(kb, "customer(?c) order by ?c asc limit 0") == []
    assert rw.Engine(kb).why("customer(?c) order by ?c desc").claim == 'customer("c")'
    kb.add("order(1). limit(by: 2, desc: 3). asc(?order) if order(?order) and limit(desc: ?_).")
    assert ask(kb, "find asc(?limit) and limit(?by, ?desc) order by ?desc desc limit 1.") == [(1, 2, 3)]
    for ending, message in (("order by ?d", "no column of the answers"), ("limit 1.5", "whole number")):
        with pytest.raises(rw.RuleError, match=message):
            ask(kb, f"find customer(?c) {ending}.")


def test_values_keep_their_types(kb):
    kb.add('p(1). p("1"). p(true). p(2.5). p(2024-01-02). p(9007199254740993). q(1.0). q(9007199254740992).')
    found = [value for (value,) in ask(kb, "find p(?x).")]
    assert repr(found) == repr([True, 1, 2.5, 2**53 + 1, date(2024, 1, 2), "1"])
    assert [type(x) for (x,) in ask(kb, "find p(?x) and q(?x).")] == [int]
    assert len(ask(kb, "find p(?x) and ?x != 1.")) == 5
    assert ask(kb, "find p(?x) and ?x < 2.") == [(1,)]
    assert ask(kb, "find p(?x) and ?x > 9007199254740992.") == [(2**53 + 1,)]
    assert ask(kb, "find p(?x) and ?x > 2020-01-01.") == [(date(2024, 1, 2),)]
    assert ask(kb, 'find p(?x) and ?x in ("1", 2.5).') == [(2.5,), ("1",)]
    assert ask(kb, "find p(?_x) and ?y = ?_x * 2 and ?y < 9.") == [(2,), (5,)]


def test_recursion_carries_gaps_but_does_not_pass_through_them(route):
    with rw.KnowledgeBase() as kb:
        kb.insert("e", pd.DataFrame({"a": [None, "x", "y", None], "b": ["x", "y", None, "z"]}))
        expected = {(None, "x"), (None, "y"), (None, "z"), (None, None), ("x", "y"), ("x", None), ("y", None)}
        for body in ("r(?x, ?y) and e(?y, ?z)", "e(?x, ?y) and r(?y, ?z)", "r(?x, ?y) and r(?y, ?z)"):
            rules = f"r(?x, ?y) if e(?x, ?y). r(?x, ?z) if {body}."
            assert set(ask(kb, f"{rules} find r(?x, ?y).")) == expected
            assert ask(kb, f'{rules} find r("x", ?y).') == [("y",), (None,)]


def test_wide_keys_and_groups_agree_with_pandas(route):
    rng, names = random.Random(0), [f"c{at}" for at in range(9)]
    rows = [[rng.randrange(300) for _ in names] for _ in range(150)]
    frame = pd.DataFrame(rows + rows[:40], columns=names)
    every = ", ".join(f"?{name}" for name in names)
    with rw.KnowledgeBase() as kb:
        kb.insert("t", frame)
        kb.insert("u", frame[::3])
        counts = frame.value_counts().sort_index().reset_index()
        assert ask(kb, f"find t({every}) and ?n = count(t({every})).") == list(counts.itertuples(index=False))
        others = {*frame.itertuples(index=False)} - {*frame[::3].itertuples(index=False)}
        assert ask(kb, f"find t({every}) and not u({every}).") == sorted(others)
