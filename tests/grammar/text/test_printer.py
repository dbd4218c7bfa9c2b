import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.text.parser import read
from rulewright.grammar.text.printer import OPENERS, RESERVED, print_statements

WORDS = [*RESERVED, *OPENERS, "count", "first", "at", "least", "more", "never", "missing", "other", "inf", "to", "from"]
names = st.sampled_from([*WORDS, "a b", "#", "`", "\\", "1x", "é", "x.y", "cost", "seen"]) | st.text(min_size=1)
doubles = st.floats(allow_nan=False, allow_infinity=False)
values = st.one_of(st.text(), doubles, st.integers(1 - 2**63, 2**63 - 1), st.booleans(), st.dates())
amounts = st.floats(0.001, 1e20)


def maybe(strategy):
    return st.none() | strategy


def some(strategy, least=1):
    return st.lists(strategy, min_size=least, max_size=3).map(tuple)


def chain(operands, signs):
    return st.lists(st.sampled_from(signs), min_size=len(operands) - 1, max_size=len(operands) - 1).map(
        lambda ops: m.Arith(operands, "".join(ops))
    )


expressions = st.recursive(
    st.builds(m.Name, names) | st.builds(m.Const, values | st.just(-1)) | st.just(m.Var("x")),
    lambda inner: st.tuples(some(inner, 2), st.sampled_from(["+-", "*/"])).flatmap(lambda pair: chain(*pair)),
    max_leaves=5,
)
atoms = st.builds(m.Atom, names, some(expressions)) | st.builds(m.Atom, names, st.tuples(expressions), st.tuples(names))
conditions = st.recursive(
    st.one_of(
        st.builds(m.Compare, expressions, st.sampled_from(["=", "!=", "<", "<=", ">", ">="]), expressions),
        st.builds(m.In, expressions, some(values)),
        st.builds(m.Missing, expressions),
        atoms,
    ),
    lambda inner: st.one_of(
        st.builds(m.Not, inner),
        st.builds(m.And, some(inner, 2)),
        st.builds(m.Or, some(inner, 2)),
        st.builds(m.AtLeast, st.just(1), some(inner)),
        st.builds(m.Compare, st.builds(m.Aggregate, st.just("sum"), expressions, inner), st.just("="), expressions),
        st.builds(m.Compare, st.builds(m.Aggregate, st.just("count"), st.none(), inner), st.just("="), expressions),
    ),
    max_leaves=4,
)
reasons = maybe(st.builds(m.Reason, st.text(), maybe(st.text())))
counts = st.integers(0, 10**6)
measures = maybe(counts), maybe(st.floats(0, 1))
rules = st.recursive(
    st.builds(m.Rule, maybe(conditions), values, maybe(names), *measures, some(st.tuples(values, counts), 0), reasons),
    lambda inner: st.builds(m.Rule, maybe(conditions), some(inner).map(m.Block), maybe(names)),
    max_leaves=3,
)
attributes = st.builds(
    m.Attribute,
    names,
    st.just("text"),
    values=some(st.text()),
    **dict.fromkeys(("open", "ordered", "optional", "flexible"), st.booleans()),
    **dict.fromkeys(("low", "high", "floor", "ceiling"), maybe(values)),
    **dict.fromkeys(("called", "unit"), maybe(st.text())),
    step=maybe(amounts),
    cost=amounts,
    per=maybe(amounts),
    costs=some(st.tuples(values, values, amounts), 0),
    direction=maybe(st.just("rises")),
    reason=reasons,
)
sides = values | st.builds(m.Band, doubles | st.just(-math.inf), doubles | st.just(math.inf))
changes = st.builds(m.Change, names, maybe(sides), sides)
lines = st.builds(m.Line, expressions, maybe(conditions), reasons) | st.builds(m.Line, some(rules).map(m.Block))
STATEMENTS = {
    "attribute": attributes,
    "score": st.builds(m.Score, names, some(lines)),
    "decision": st.builds(m.Decision, names, some(rules), st.sampled_from(["first", "best", "vote"])),
    "relation": st.builds(m.Relation, names, some(attributes)),
    "fact": st.builds(m.Fact, st.builds(m.Atom, names, some(st.builds(m.Const, values)))),
    "clause": st.builds(m.Clause, atoms, conditions),
    "action": st.builds(m.Action, maybe(conditions), some(changes), changes, maybe(names), *measures, maybe(doubles)),
    "claim": st.builds(m.Claim, st.sampled_from(["assert", "belief"]), maybe(conditions), conditions, maybe(names)),
    "monotone": st.builds(m.Monotone, st.just("more"), st.builds(m.Name, names), conditions, maybe(names)),
    "example": st.builds(m.Example, some(st.tuples(names, maybe(values))), conditions, maybe(names)),
}


@pytest.mark.parametrize("kind", STATEMENTS)
@given(data=st.data())
def test_statements_parse_back_equal(kind, data):
    statement = data.draw(STATEMENTS[kind])
    text = print_statements([statement, statement])
    assert read(text) == [statement, statement]
    assert print_statements(read(text)) == text


@given(values)
def test_an_outcome_keeps_its_type_and_every_digit(value):
    (decision,) = read(print_statements([m.Decision("d", (m.Rule(None, value),))]))
    assert repr(decision.rules[0].then) == repr(value)


def test_the_reference_example_prints_as_it_was_written(shared):
    text = (shared / "examples/loans.rules").read_text()
    rulebook = rw.parse(text)
    assert str(rulebook) == text
    assert rulebook.terms == 12
    assert rw.Rulebook(rulebook.statements[:8]).terms == 11


def test_comments_stay_where_they_were_and_change_nothing():
    text = """# Above
attribute x: text.  # Beside, with a " mark

decision d first {  # On the head
  # Above a rule
  if x = "# no comment" then 1.
  otherwise 2.  # Beside a rule
  # Last in the block
}
"""
    rulebook = rw.parse(text + "# The end\n")
    assert str(rulebook).replace("  # The end\n", "") == text
    bare = rw.parse('attribute x: text. decision d { if x = "# no comment" then 1. otherwise 2. }')
    assert rulebook == bare and rulebook.version == bare.version
    assert bare != rw.parse('attribute x: text. decision d { if x = "# no comment" then 1.0. otherwise 2. }')


def test_long_lines_fold():
    tests = " and ".join(f"a_rather_long_name != {number}" for number in range(20))
    rulebook = rw.parse(f"attribute a_rather_long_name: number. decision d {{ if {tests} then 1. }}")
    assert max(map(len, str(rulebook).splitlines())) <= 120
    assert rw.parse(str(rulebook)) == rulebook


def test_terms_count_sets_by_fives_and_bands_past_ten():
    head = "attribute x: integer. score s { x. }"
    assert rw.parse(head + "decision d { if x in (1, 2, 3, 4, 5) then 1. }").terms == 2
    assert rw.parse(head + "decision d { if x in (1, 2, 3, 4, 5, 6) then 1. }").terms == 3
    assert rw.parse(head + "decision d {" + "if s > 1 then 1. " * 12 + "}").terms == 3
