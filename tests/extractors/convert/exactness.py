"""A table to fit models on, and the comparison of a model with its printed rules."""

import numpy as np
import pandas as pd

import rulewright as rw
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import walk

NUMBERS, LABELS = ["a", "b", "n"], ["city", "code"]


def table(rows, classes, seed, gaps=True):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.lognormal(8, 1, rows).round(2),
            "n": rng.integers(-2, 4, rows).astype(float),
            "city": rng.choice(["Oslo", "Rome", "a b", "Riga", "rare"], rows, p=[0.3, 0.3, 0.2, 0.19, 0.01]),
            "code": rng.choice([10, 20, 35], rows),
        }
    )
    signal = frame["a"] + (frame["b"] > 3000) + (frame["n"] == 0) + frame["city"].isin(["Rome", "Riga"]) * 1.5
    for column in ("a", "n", "city") if gaps else ():
        frame[column] = frame[column].mask(rng.random(rows) < 0.1)
    signal += frame["a"].isna() * 2 - (frame["code"] == 20) + rng.normal(size=rows) / 2
    return frame, pd.qcut(signal, classes, labels=False).to_numpy()


def assert_same(rulebook, rows, classes, labels, chances):
    """The printed rules give these rows these labels and chances, as a frame and one by one."""
    printed = rw.parse(str(rulebook))
    assert printed == rulebook
    engine = rw.Engine(printed)
    decided = engine.decide_frame(rows, probabilities=True)
    assert decided["problem"].dropna().tolist() == []
    assert decided["prediction"].tolist() == list(labels)
    columns = [f"prediction_probability_{value}" for value in classes]
    np.testing.assert_allclose(decided[columns].to_numpy(float), chances, atol=1e-5, rtol=0)
    for record, label, expected in zip(rows.head(20).to_dict("records"), labels, chances):
        result = engine.decide(record)
        assert result["prediction"] == label
        np.testing.assert_allclose([result.probabilities()[value] for value in classes], expected, atol=1e-5, rtol=0)
    return engine


def assert_exact(model, frame, **keywords):
    """The same class and chances as the model's, on these rows and on both sides of every threshold."""
    rulebook = rw.convert(model, **keywords)
    tests = filter(None, map(simple_test, walk(*rulebook.statements)))
    cuts = sorted({(name, values[0]) for name, _, values in tests if name in NUMBERS and values})
    cuts = [(name, cut) for name, cut in cuts if frame[name].dtype == float and abs(cut) < 1e38]
    near = [(name, x) for name, cut in cuts for x in (cut, np.nextafter(cut, np.inf))]
    moved = frame.sample(2 * len(near), replace=True, random_state=0, ignore_index=True)
    for name in {name for name, _ in cuts}:
        moved[name] = [x if column == name else old for old, (column, x) in zip(moved[name], near * 2)]
    rows = pd.concat([frame, moved], ignore_index=True) if near else frame
    return assert_same(rulebook, rows, model.classes_.tolist(), model.predict(rows).tolist(), model.predict_proba(rows))
