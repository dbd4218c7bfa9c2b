from fractions import Fraction
from itertools import product

import pytest

from rulewright.engine.solver.arithmetic import MISSING, Quantity
from rulewright.engine.solver.formulas import Formulas
from rulewright.engine.solver.functions import call

NUMBERS = [Fraction(each) for each in ("-2", "0", "0.1", "3")]


@pytest.mark.parametrize(
    ("function", "count", "expected"),
    [("min", 3, min), ("max", 2, max), ("abs", 1, abs), ("clip", 3, lambda x, low, high: min(max(x, low), high))],
)
def test_a_function_of_constants_is_what_python_gives(function, count, expected):
    for numbers in product(NUMBERS, repeat=count):
        assert call(Formulas(), function, list(map(Quantity.constant, numbers))).top == expected(*numbers)
    assert call(Formulas(), function, [MISSING, *map(Quantity.constant, NUMBERS[: count - 1])]).present is False


def test_a_curve_is_a_variable_that_is_the_same_for_the_same_arguments():
    f, (one, two) = Formulas(), map(Quantity.constant, NUMBERS[:2])
    assert isinstance(call(f, "exp", [one]).top, str)
    assert call(f, "exp", [one]) == call(f, "exp", [one]) != call(f, "exp", [two])
