import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.extractors.learn import METHODS


@pytest.mark.parametrize("method", METHODS[2:])
def test_rules_that_give_one_class_say_so(method):
    frame = pd.DataFrame({"a": np.repeat(["p", "q"], 100), "y": np.tile(["no"] * 19 + ["yes"], 10)})
    assert 'The rules give "no" for every row' in rw.learn(frame, "y", method=method).origin.notes[-1]
    frame["y"] = frame["a"]
    assert not any("for every row" in note for note in rw.learn(frame, "y", method=method).origin.notes)
