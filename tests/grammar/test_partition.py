import random
from datetime import date

import pytest

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.partition import Partition
from tests import oracle

DAYS = [date(2024, 1, day) for day in range(1, 9)]
CASES = [
    (m.Attribute("x", "number", optional=True), [0, 1.5, 3], [n / 4 for n in range(-4, 17)]),
    (m.Attribute("x", "integer", low=0, high=6), [0, 1.5, 2, 3, 9], list(range(7))),
    (m.Attribute("x", "date", optional=True), [DAYS[1], DAYS[2], DAYS[5]], DAYS),
    (m.Attribute("x", "text", tuple("cabd"), ordered=True, optional=True), list("abcd"), list("abcd")),
    (m.Attribute("x", "integer", (5, 1, 3)), [1, 3, 5], [1, 3, 5]),
    (m.Attribute("x", "text", tuple("abc"), open=True, optional=True), list("abd"), list("abcdz")),
    (m.Attribute("x", "text"), list("abc"), list("abcz")),
    (m.Attribute("x", "boolean", optional=True), [False, True], [False, True]),
]


def random_test(rng, attribute, cuts, depth=2):
    if depth and rng.random() < 0.7:
        parts = tuple(random_test(rng, attribute, cuts, depth - 1) for _ in range(2))
        return rng.choice([m.And(parts), m.Or(parts), m.Not(parts[0])])
    ranked = attribute.ordered or attribute.type in ("number", "integer", "date")
    op = rng.choice(["=", "!=", *["<", "<=", ">", ">="] * ranked])
    others = [m.In(m.Name("x"), tuple(rng.sample(cuts, 2))), m.Missing(m.Name("x"))]
    return rng.choice([compare("x", op, rng.choice(cuts))] * 3 + others)


@pytest.mark.parametrize(("attribute", "cuts", "values"), CASES)
def test_masks_and_the_tests_made_from_them_agree_with_the_oracle(attribute, cuts, values):
    rng, rulebook, partition = random.Random(0), rw.Rulebook((attribute,)), Partition(attribute, cuts)
    values = values + [None] * attribute.optional
    assert partition.possible == sum({1 << partition.cell(value) for value in values})
    for _ in range(300):
        condition = random_test(rng, attribute, cuts)
        mask = partition.mask(condition)
        truth = [oracle.holds(rulebook, condition, {"x": value}) for value in values]
        assert [bool(mask >> partition.cell(value) & 1) for value in values] == truth
        if any(truth):
            back = partition.condition(mask)
            assert [back is None or oracle.holds(rulebook, back, {"x": value}) for value in values] == truth
