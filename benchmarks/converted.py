"""A converted ensemble's `decide_frame` beside its own library's `predict`, on adult.csv. Both may use every core."""

import time

import pandas as pd
from common import best_time, show, table, verdict
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from xgboost import XGBClassifier

import rulewright as rw

ROWS = 300_000


def rows():
    frame, target = table("adult")
    y = pd.factorize(frame.pop(target))[0]
    labelled = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    numbers = frame.select_dtypes("number")
    for name, model, x in [
        ("XGBoost", XGBClassifier(enable_categorical=True), labelled),
        ("XGBoost, numbers only", XGBClassifier(), numbers),
        ("LightGBM", LGBMClassifier(verbose=-1), labelled),
        ("HistGradientBoosting", HistGradientBoostingClassifier(random_state=0), labelled),
        ("GradientBoosting", GradientBoostingClassifier(random_state=0), numbers),
        ("RandomForest, 50 trees of depth 10", RandomForestClassifier(50, max_depth=10, n_jobs=-1), numbers),
    ]:
        model.fit(x[:20_000], y[:20_000])
        many = x.sample(ROWS, replace=True, random_state=0, ignore_index=True)
        start = time.perf_counter()
        rulebook = rw.convert(model)
        converting = time.perf_counter() - start
        start = time.perf_counter()
        engine = rw.Engine(rulebook)
        decided = engine.decide_frame(many)["prediction"].to_numpy()
        cold = time.perf_counter() - start
        differing = int((decided != model.predict(many)).sum())
        theirs, ours = (best_time(lambda run=run, many=many: run(many)) for run in (model.predict, engine.decide_frame))
        is_met = ours <= theirs and not differing
        yield name, rulebook.terms, converting, cold, differing, theirs, ours, theirs / ours, verdict(is_met)


if __name__ == "__main__":
    header = "model", "terms", "convert, s", "a new engine's first call, s", "rows that differ"
    header += "predict, s", "ours, s", "ratio", "target: 1, and no row differs"
    show(f"Converted ensembles on {ROWS:,} rows", header, rows())
