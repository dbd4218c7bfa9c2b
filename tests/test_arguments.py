from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.arguments import check_count, check_number, check_positive, check_seconds

CHECKS = [check_count, check_number, check_positive, check_seconds]


@pytest.mark.parametrize("check", CHECKS)
def test_numpy_numbers_come_back_as_pythons(check):
    found = check("size", np.int64(3))
    assert found == 3 and type(found) is (int if check is check_count else float)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("value", [True, np.True_, "3", None, nan, -1, -(10**400)], ids=lambda value: repr(value)[:9])
def test_nonsense_is_refused_by_name(check, value):
    with pytest.raises(rw.DataError, match="size must be"):
        check("size", value)


def test_infinity_is_taken_only_as_no_limit():
    assert check_seconds("limit", inf) == check_number("limit", inf, finite=False) == inf
    for check in (check_count, check_number, check_positive):
        with pytest.raises(rw.DataError):
            check("size", inf)


def test_the_number_of_reasons_may_come_from_numpy():
    text = 'attribute age: number. decision risk first { if age < 30 then "high". otherwise "low". }'
    engine = rw.Engine(rw.parse(text))
    result, frame = engine.decide({"age": 20}), pd.DataFrame({"age": [20, 40]})
    assert result.reasons(count=np.int64(1)) == result.reasons(count=1) != []
    assert engine.decide_frame(frame, reasons=np.int64(1)).equals(engine.decide_frame(frame, reasons=1))
