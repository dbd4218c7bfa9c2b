import random

import networkx as nx
import pytest

import rulewright as rw
from rulewright.errors import RuleError
from rulewright.grammar.checking.statements import check
from rulewright.grammar.datalog.program import components

DECLARED = """relation loan(customer: text, amount: number, grade: ordered {"C", "B", "A"}, note: text optional).
relation n(value: integer).
attribute age: integer.
"""


@pytest.mark.parametrize(
    ("text", "culprit", "message"),
    [
        ("p(?x, ?y) if n(?x).", "?y", "?y is unsafe"),
        ("p(?x) if not n(?x).", "?x).", "?x is unsafe"),
        ("p(?x) if n(?x) and not n(?y).", "?y", "?y is unsafe"),
        ("p(?x) if n(?x) and ?x < ?y.", "?y", "?y is unsafe"),
        ("p(?z) if n(?x) and ?z = ?y + 1.", "?y", "?y is unsafe"),
        ("p(?x) if n(?x + 1).", "?x +", "?x is unsafe"),
        ("p(?x) if n(?x) or n(?y).", "?x) or", "?x is unsafe"),
        ("p(?x, ?y) if loan(amount: ?x, note: ?y) or n(?x).", "?y) or", "?y is unsafe"),
        ("p(?s) if ?s = sum(?a for n(?x)).", "?a", "?a is unsafe"),
        ("p(?_) if n(1).", "?_", "unsafe"),
        ("p(?x) if n(?x) and ?_ > 1.", "?_", "cannot be read"),
        ("p(?x) if n(?x) and not p(?x).", "p(?x).", "in the cycle p -> p"),
        ("p(?x) if n(?x) and not q(?x). q(?x) if r(?x). r(?x) if p(?x).", "q(?x). q", "p -> q -> r -> p"),
        ("p(?n) if ?n = count(p(?_)).", "p(?n)", "not monotone"),
        ("p(?x) if n(?x, ?y).", "n(", "takes 1 argument (value), not 2"),
        ("p(?x) if n(?x). p(1, 2).", "p(1", "takes 1 argument"),
        ("p(?x) if loan(custmer: ?x).", "loan", 'Did you mean "customer"?'),
        ("p(?x) if loan(customer: ?x, customer: ?y).", "loan", "given twice"),
        ("p(?x) if far(?x) and far(?x, ?x).", "far(?x, ", "another number of arguments"),
        ('loan(customer: "c1", amount: 5).', "loan", 'needs a value for "grade"'),
        ('loan("c1", 5, "Z", "").', '"Z"', "not a value of grade"),
        ("n(1.5).", "1.5", "not a whole number"),
        ("p(?x) if loan(customer: 7, amount: ?x).", "7", "cannot be compared with customer"),
        ("p(?x) if loan(customer: ?x) and n(?x).", "?x).", 'text, but the relation\'s "value" is a number'),
        ("p(?x + 1) if loan(customer: ?x).", "?x +", "a number belongs here"),
        ("p(?s) if ?s = sum(?c for loan(customer: ?c)).", "?c for", "a number belongs here"),
        ('q(?g) if loan(grade: ?g). p(?g) if q(?g) and ?g > "D".', '"D"', "not a value of g"),
        ('p(1) if count(n(?_)) > "a".', '"a"', "The aggregate is a number"),
        ("p(?s) if ?s = max(n(?x)).", "max", "max(?x for ...)"),
        ("p(?x) if n(?x) and ?x > age.", "age", "no record here"),
        ("p(?x) if n(?x) and at least 3 of (?x > 1, ?x > 2).", "at least", "from 1 to 2"),
        ("decision d { if n(?x) then 1. }", "?x", "belong in a relation's rule"),
        ("decision d { if loan(customer: age) then 1. }", "age", '"customer" is text'),
        ('loans("c1").', "loans", 'Did you mean "loan"?'),
    ],
)
def test_a_fault_is_reported_at_its_place(text, culprit, message):
    with pytest.raises(RuleError) as caught:
        rw.parse(DECLARED + text)
    assert message in caught.value.message
    assert caught.value.place[:2] == (4, text.index(culprit) + 1)


@pytest.mark.parametrize(
    "text",
    [
        "p(?y) if ?y = ?x + 1 and ?x < 3 and n(?x).",
        "p(?x) if ?x in (1, 2) or ?x = 5.",
        "p(?x) if n(?x) and not (n(?y) and ?y > ?x).",
        "p(?c, sum(?a for loan(customer: ?c, amount: ?a))) if n(1).",
        'loan(customer: "c1", amount: 5, grade: "A").',
        "p(?a, ?b) if loan(customer: ?a) and loan(customer: ?b) and ?a < ?b.",
        "decision d { if n(age + 1) and loan(amount: age, customer: ?_) then 1. }",
    ],
)
def test_sound_rules_pass_and_print_back(text):
    rulebook = rw.parse(DECLARED + text)
    assert rw.parse(str(rulebook)) == rulebook


def test_an_unknown_relation_may_live_elsewhere_unless_the_rules_are_complete():
    rulebook = rw.parse(DECLARED + "p(?x) if lone(?x).")
    with pytest.raises(RuleError, match='no relation "lone"'):
        check(rulebook, complete=True)


def test_components_agree_with_networkx():
    rng = random.Random(0)
    for _ in range(200):
        reads = {name: rng.sample("abcdefgh", rng.randint(0, 2)) for name in "abcdefgh"}
        found = list(components(reads))
        assert set(map(frozenset, found)) == set(map(frozenset, nx.strongly_connected_components(nx.DiGraph(reads))))
        level = {name: at for at, group in enumerate(found) for name in group}
        assert all(level[read] <= level[name] for name in reads for read in reads[name])
