import json
from datetime import date, datetime
from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd

from rulewright.json_data import json_data


def test_any_value_becomes_strict_json():
    given = {
        "gaps": (None, nan, pd.NA, pd.NaT, np.float32("nan"), np.datetime64("NaT", "D")),
        "dates": [date(2024, 2, 29), np.datetime64("2024-02-29"), datetime(2024, 2, 29, 8, 30)],
        1: [np.int64(3), np.True_, np.array([0.5, inf]), Decimal("0.10")],
    }
    assert json.loads(json.dumps(json_data(given), allow_nan=False)) == {
        "gaps": [None] * 6,
        "dates": ["2024-02-29", "2024-02-29", "2024-02-29T08:30:00"],
        "1": [3, True, [0.5, None], "0.10"],
    }


def test_an_infinity_can_be_told_from_a_gap():
    assert json_data({"x": [inf, -inf, nan]}, spell_infinity=True) == {"x": ["inf", "-inf", None]}
