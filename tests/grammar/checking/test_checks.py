import tracemalloc

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar.checking import limits
from rulewright.grammar.text.parser import Unfinished

HEAD = 'attribute age: integer. attribute housing: {"rent", "own"}. attribute born: date.\n'


def rule(condition):
    return f"decision d {{ if {condition} then 1. }}"


@pytest.mark.parametrize(
    ("text", "caret_at", "words"),
    [
        (rule("aeg > 3"), "aeg", 'Did you mean "age"?'),
        (rule('housing = "rnet"'), '"rnet"', 'Did you mean "rent"?'),
        (rule('housing in ("own", "boat")'), '"boat"', 'Its values are "rent", "own"'),
        (rule("housing = rent"), "rent", "double quotes"),
        (rule('age = "old"'), '"old"', "age is a number"),
        (rule('housing < "own"'), "housing", "has no order"),
        (rule("housing + 1 > 2"), "housing", "a number belongs here"),
        (rule("born > 2020"), "2020", "born is a date"),
        (rule("born > 2020-02-30"), "2020", "not a date"),
        (rule("at least 3 of (age > 1, age < 5)"), "at least", "from 1 to 2"),
        (rule("1 < age < 3"), "< 3", 'Join two with "and"'),
        (rule("age between 1 and 3"), "between", "Write a range as"),
        (rule("age > 1,000"), ",000", "numbers plainly"),
        (rule("age > .5"), ".5", "numbers plainly"),
        (rule("age"), "age then", "A test compares"),
        (rule("age = True"), "True", "small letters"),
        (rule("age = None"), "None", "is missing"),
        (rule('born > "2020-01-01"'), '"2020', "no quotes"),
        ("decision d { otherwise good. }", "good", "double quotes"),
        (rule("age == 3"), "= 3", "The comparisons are"),
        (rule("housing = 'own'"), "'own", "double quotes"),
        (rule("age > 1e999"), "1e999", "too large"),
        (rule('housing = "a\\q"'), '"a', "not an escape"),
        (rule("my age > 3"), "age >", "backticks"),
        ("decision d { if age > 3 thne 1. }", "thne", 'Did you mean "then"?'),
        ("atribute x: number.", "x:", 'Did you mean "attribute"'),
        ("attribute x: nubmer.", "nubmer", 'Did you mean "number"?'),
        ("attribute age: number.", "age", "already in use, on line 1"),
        ("attribute x: number from 5 to 1.", "x:", "ends before it starts"),
        ("attribute x: number step 1 step 2.", "2", "stated twice"),
        ('attribute x: {"a", 1}.', "x:", "mixes kinds"),
        ("decision a { if b = 1 then 1. } decision b { if a = 1 then 1. }", "b = 1", "a reads b reads a"),
        ("score s { s. }", "s.", "s reads s"),
        ('decision d { if age > 1 then 1. otherwise "no". }', '"no"', "of one kind"),
        ("decision d vote { otherwise 1. }", "otherwise", "needs a confidence"),
        ("decision d { otherwise 1 confidence 60. }", "confidence", "between 0 and 1"),
        ('decision d { otherwise "good". } decision e { if d = "god" then 1. }', '"god"', 'Did you mean "good"?'),
        ('action change housng to "own" then d to 1.', "housng", 'Did you mean "housing"?'),
        ("example (age: 1.5) gives age > 1.", "1.5", "whole number"),
        ("assert more housing never hurts age > 1.", "housing", "no order"),
        ("find p(?x).", "p(", "asks a question"),
    ],
)
def test_a_fault_gets_its_line_a_caret_and_a_hint(text, caret_at, words):
    with pytest.raises(rw.Error) as caught:
        rw.parse(HEAD + text, file="mine.rules")
    message, line, caret = str(caught.value).splitlines()
    assert message.startswith("mine.rules, line 2, column") and words in message
    assert line[caret.index("^") :].startswith(caret_at)


def test_a_forgotten_full_stop_is_reported_where_it_belongs():
    with pytest.raises(rw.Error, match=r'line 1, column 20: Expected "\."'):
        rw.parse("attribute x: number\nattribute y: number.")


def test_text_that_stops_early_is_told_apart():
    with pytest.raises(Unfinished):
        rw.parse("decision d { otherwise 1.")


def test_rules_may_read_what_is_already_known():
    assert list(rw.parse(rule("age > 3"), known=rw.parse(HEAD)).decisions) == ["d"]


@pytest.mark.parametrize("flood", ["(", "not ", "-", "1 > 0 then { if "])
def test_deep_nesting_is_refused_at_the_limit(flood):
    with pytest.raises(rw.Error, match="the limit") as caught:
        rw.parse("decision d { if " + flood * 1_000_000)
    assert caught.value.place.column < 2000


def test_nesting_up_to_the_limit_works():
    depth = limits.MAX_BLOCK_DEPTH - 1
    rulebook = rw.parse(HEAD + "decision d {" + "if age > 1 then {" * depth + "otherwise 1." + "}" * (depth + 1))
    assert rw.parse(str(rulebook)).statements == rulebook.statements
    assert rw.simplify(rulebook).terms == 1


def test_declare_changes_an_attribute_and_checks_it():
    rulebook = rw.parse(HEAD).declare("housing", flexible=True, costs={("rent", "own"): 40})
    assert 'attribute housing: {"rent", "own"} flexible costs ("rent" to "own": 40).' in str(rulebook)
    for name, fields, words in [("aeg", {}, "age"), ("age", {"cots": 1}, "cost"), ("age", {"cost": -1}, "0 or more")]:
        with pytest.raises(rw.Error, match=words):
            rulebook.declare(name, **fields)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *(("housing", {"costs": costs}) for costs in (5, {1: 1}, {"own": 1}, [["rent", "own"]])),
        *(("housing", {"values": values}) for values in ("own", 5, ["rent"])),
        ("housing", {"ordered": "yes"}),
        *(("age", fields) for fields in ({"type": "text"}, {"reason": 5}, {"cost": 10**400}, {"step": "5"})),
        ([], {}),
    ],
)
def test_declare_refuses_what_would_leave_broken_rules(name, fields):
    with pytest.raises(rw.Error):
        rw.parse(HEAD + rule('age > 1 and housing = "own"')).declare(name, **fields)


def test_declare_takes_lists_and_other_libraries_scalars():
    rulebook = rw.parse(HEAD).declare("age", cost=np.int64(3)).declare("born", low=pd.Timestamp("1900-01-01"))
    rulebook = rulebook.declare("housing", values=["rent", "own", "boat"], costs=[["rent", "boat", np.float32(2)]])
    assert rw.parse(str(rulebook)).statements == rulebook.statements


@pytest.mark.parametrize("opening", ['attribute a: text called "', "`", "assert `", "assert more `"])
def test_an_unclosed_quote_on_a_huge_line_takes_little_memory(opening):
    rw.parse("")
    tracemalloc.start()
    try:
        with pytest.raises(rw.Error, match="closing"):
            rw.parse(opening + "a\\n" * 300_000)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
