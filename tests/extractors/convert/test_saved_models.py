import numpy as np
import pandas as pd
import pytest

import rulewright as rw


def test_a_saved_model_is_converted_and_explained_from_its_path(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    # Each value is in many rows, so those that `extract` holds out cannot hide the threshold.
    frame = pd.DataFrame(np.random.default_rng(0).integers(50, 70, (200, 2)), columns=["debt", "age"])
    model = xgboost.XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1).fit(frame, frame["debt"] > 60)
    model.save_model(file := tmp_path / "model.json")
    classes = ["repaid", "defaulted"]
    expected = [classes[each] for each in model.predict(frame)]
    exact = rw.convert(file, classes=classes)
    assert exact == rw.convert(model, classes=classes)
    for rulebook in (exact, rw.extract(str(file), frame.assign(other=1), max_terms=1, classes=classes)):
        assert rw.Engine(rulebook).decide_frame(frame)["prediction"].tolist() == expected
    with pytest.raises(rw.DataError, match="saved model"):
        rw.extract(model, frame, classes=classes)
