import itertools
import random

import pytest

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.simplifying.context import Context
from tests import oracle
from tests.strategies import random_record, random_rulebook

HEAD = 'attribute x: integer. attribute y: integer optional. attribute c: {"a", "b", "c"}.'


def outcomes(rulebook, record):
    return {
        name: given if given is oracle.PROBLEM else given[0] for name, given in oracle.decide(rulebook, record).items()
    }


@pytest.mark.parametrize("change", [rw.simplify, rw.flatten])
def test_no_decision_changes_in_generated_rulebooks(change):
    for seed in range(150):
        rng = random.Random(seed)
        rulebook = random_rulebook(rng)
        changed = rw.parse(str(change(rulebook)))
        for record in (random_record(rng, rulebook) for _ in range(20)):
            before = outcomes(rulebook, record)
            valid = {name: value for name, value in before.items() if value is not oracle.PROBLEM}
            assert valid.items() <= outcomes(changed, record).items(), (seed, record)


def random_block(rng, depth):
    def test():
        number = f"{rng.choice('xy')} {rng.choice(['<', '>=', '=', '!='])} {rng.randrange(3)}"
        return rng.choice([number, number, f'c = "{rng.choice("abc")}"', "y is missing", "x + y > 2", f"not {number}"])

    def rule():
        joined = rng.choice([" and ", " and ", " or "]).join(test() for _ in range(rng.randint(1, 3)))
        when = rng.choice(
            [f"if {joined} then"] * 4 + ["otherwise", f"if at least 2 of ({test()}, {test()}, {test()}) then"]
        )
        return f"{when} {random_block(rng, depth - 1) if depth and rng.random() < 0.4 else f'{rng.randrange(2)}.'}"

    return "{" + " ".join(rule() for _ in range(rng.randint(1, 4))) + "}"


def test_no_decision_changes_on_any_record_of_a_small_domain():
    records = [dict(zip("xyc", cells)) for cells in itertools.product(range(-1, 4), [None, *range(-1, 4)], "abc")]
    for seed in range(120):
        rulebook = rw.parse(f"{HEAD} decision d {random_block(random.Random(seed), 2)}")
        simple, flat = rw.simplify(rulebook), rw.flatten(rulebook)
        assert simple.terms <= rulebook.terms
        for record in records:
            assert outcomes(rulebook, record) == outcomes(simple, record) == outcomes(flat, record), (seed, record)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if x > 1 and x > 3 and x < 9 then 1.", "if x > 3 and x < 9 then 1."),
        ('if c = "a" then 1. if c = "b" then 1. otherwise 2.', 'if c != "c" then 1. otherwise 2.'),
        ("if x > 5 then { if x > 2 and y = 1 then 1. }", "if x > 5 and y = 1 then 1."),
        ("if x > 5 then 1. if x > 7 then 2. otherwise 3.", "if x > 5 then 1. otherwise 3."),
        ("if x > 5 and y > 5 then 1. if x > 6 and y > 6 then 2.", "if x > 5 and y > 5 then 1."),
        ("if x > 5 then { if y > 1 then 1. otherwise 2. } otherwise 2.", "if x > 5 and y > 1 then 1. otherwise 2."),
        ("if x > 5 then 1 confidence 0.9. otherwise 1 confidence 0.6.",) * 2,
    ],
)
def test_what_is_simplified(before, after):
    simple = rw.simplify(rw.parse(f"{HEAD} decision d {{ {before} }}"))
    assert str(simple) == str(rw.parse(f"{HEAD} decision d {{ {after} }}"))


def test_each_path_of_a_flattened_tree_stands_alone():
    tree = 'if x < 5 then { if x < 2 then 1. otherwise 2. } otherwise { if c = "a" then 3. otherwise 4. }'
    paths = 'if x < 2 then 1. if x >= 2 and x < 5 then 2. if x >= 5 and c = "a" then 3. if x >= 5 and c != "a" then 4.'
    flat = rw.flatten(rw.parse(f"{HEAD} decision d {{ {tree} }}"))
    assert str(flat) == str(rw.parse(f"{HEAD} decision d {{ {paths} }}"))
    assert not any(isinstance(rule.then, m.Block) for rule in flat.of(m.Decision)[0].rules)


@pytest.mark.parametrize("test", ["x < {0}", "x = {0} and y = {0}", "x in ({0}, -{0}) and y > {0}"])
def test_a_long_list_loses_its_repeats_without_comparing_every_pair(test, monkeypatch):
    compared, implies = [], Context.implies
    monkeypatch.setattr(Context, "implies", lambda *pair: compared.append(1) or implies(*pair))
    rules = "".join(f"if {test.format(n)} then {n}." for n in range(1, 301))
    once, twice = (rw.parse(f"attribute x: number. attribute y: number. decision d {{{rules * n}}}") for n in (1, 2))
    assert rw.simplify(twice) == rw.simplify(once) and len(rw.simplify(once).decision().rules) == 300
    assert len(compared) < 1000


def test_text_is_not_a_rulebook():
    with pytest.raises(rw.Error, match="`parse`"):
        rw.flatten("attribute x: number.")


@pytest.mark.parametrize(("between", "terms"), [('"v"', 3), ('"o"', 5)])
def test_a_rule_that_a_later_one_subsumes_goes_unless_another_outcome_comes_between(between, terms):
    declared = "attribute w: number. attribute h: number. attribute l: number."
    rules = f'if w > 2 and h >= 3 then "v". if l > 6 and h >= 3 then {between}. if w > 2 then "v". otherwise "o".'
    assert rw.simplify(rw.parse(f"{declared} decision k {{ {rules} }}")).terms == terms
