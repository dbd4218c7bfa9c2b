"""Accuracy, size and time of the default method beside boosting, C5.0, RIPPER and CART.

C5.0's and RIPPER's results on the same folds are read from the record that learning_peers.py makes. With the
argument `shared`, the held-out tables are left alone. Times are warm, by the wall clock. Rulewright learns on one
thread, and boosting on its default threads, one for each core.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from common import show, verdict
from learning_peers import RECORD
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier
from tables import HELD_OUT, TEN, categorical, folds, load, one_hot

import rulewright as rw
from rulewright.extractors.measuring.evaluate import score

OURS, PLAIN, BOOSTING, C50, RIPPER, CART = "Rulewright", "plain=True", "boosting", "C5.0 rules", "RIPPER", "CART, tuned"


def scored(model, x: pd.DataFrame, y: pd.Series, train, test) -> dict:
    start = time.perf_counter()
    model.fit(x.iloc[train], y.iloc[train])
    seconds = time.perf_counter() - start
    given, true = (np.searchsorted(model.classes_, each) for each in (model.predict(x.iloc[test]), y.iloc[test]))
    found = score(given, model.predict_proba(x.iloc[test]), true)
    return {"accuracy": found["accuracy"], "auc": found["auc"], "seconds": seconds}


def learned(frame: pd.DataFrame, train, test, plain: bool) -> dict:
    start = time.perf_counter()
    rules = rw.learn(frame.iloc[train], "class", plain=plain)
    seconds = time.perf_counter() - start
    found = rw.evaluate(rules, frame.iloc[test])  # A row that the rules refuse counts as wrong.
    return {"accuracy": found["accuracy"], "auc": found["auc"], "seconds": seconds, "terms": rules.terms}


def measure(name: str) -> pd.DataFrame:
    """Each learner's means over a table's folds."""
    x, y = load(name)
    frame, categories, numbers = x.assign(**{"class": y}), categorical(x), one_hot(x)
    runs, inner = [], StratifiedKFold(3, shuffle=True, random_state=0)
    for train, test in folds(y):
        cart = GridSearchCV(
            DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": [2, 4, 8, 16, 32, 64, 128]}, cv=inner
        )
        runs += [
            {"learner": OURS} | learned(frame, train, test, plain=False),
            {"learner": PLAIN} | learned(frame, train, test, plain=True),
            {"learner": BOOSTING} | scored(HistGradientBoostingClassifier(random_state=0), categories, y, train, test),
            {"learner": CART} | scored(cart, numbers, y, train, test),
        ]
        runs[-1]["terms"] = cart.best_estimator_.get_n_leaves() - 1
    runs += [{"learner": peer} | found for peer, found in json.loads(RECORD.read_text())[name].items()]
    means = pd.DataFrame(runs).groupby("learner").mean()
    return means.assign(accuracy=100 * means["accuracy"])


def report(title: str, names: tuple[str, ...]) -> pd.DataFrame:
    """Print the tables' figures and the targets, and return each learner's means over the tables."""
    found = {name: measure(name) for name in names}
    grouped = pd.concat(found.values()).groupby("learner")
    means = grouped[["accuracy", "auc"]].mean().join(grouped[["terms", "seconds"]].agg(gmean))

    def row(name: str, each: pd.DataFrame) -> list:
        sized = [f"{each.accuracy[who]:.1f} / {each.terms[who]:.1f}" for who in (OURS, PLAIN, C50, RIPPER, CART)]
        pairs = [f"{each[what][OURS]:.3f} / {each[what][BOOSTING]:.3f}" for what in ("auc", "seconds")]
        return [name, f"{each.accuracy[BOOSTING]:.1f}", *sized, *pairs]

    header = "table", BOOSTING, OURS, PLAIN, C50, RIPPER, CART, "AUC, ours / boosting", "seconds, ours / boosting"
    show(f"Accuracy % / terms, {title}", header, [*(row(*each) for each in found.items()), row("mean", means)])

    accuracy, auc, terms, seconds = means.accuracy, means.auc, means.terms, means.seconds
    targets = [
        ("points of accuracy under boosting", accuracy[BOOSTING] - accuracy[OURS], "at most", 0.5),
        ("points over the best rule or tree peer", accuracy[OURS] - accuracy[[C50, RIPPER, CART]].max(), "over", 0),
        ("AUC under boosting", auc[BOOSTING] - auc[OURS], "at most", 0.01),
        ("terms, as a share of C5.0's", terms[OURS] / terms[C50], "at most", 1 / 3),
        ("plain: points over RIPPER and CART", accuracy[PLAIN] - accuracy[[RIPPER, CART]].max(), "over", 0),
        ("plain: terms, as a share of the smaller's", terms[PLAIN] / terms[[RIPPER, CART]].min(), "under", 1),
        ("time, as a multiple of boosting's", seconds[OURS] / seconds[BOOSTING], "at most", 2),
    ]
    for name, floor in (("german", 72), ("crx", 85), ("telco", 79), ("adult", 84)):
        if name in found:
            targets.append((f"accuracy on {name}", found[name].accuracy[OURS], "at least", floor))
            targets.append((f"terms on {name}", found[name].terms[OURS], "at most", 40))
    holds = {"at most": np.less_equal, "under": np.less, "at least": np.greater_equal, "over": np.greater}
    lines = [(what, value, f"{how} {goal:.3g}", verdict(holds[how](value, goal))) for what, value, how, goal in targets]
    show(f"Targets, {title}", ("figure", "measured", "target", ""), lines)
    return means


if __name__ == "__main__":
    measure("vote")  # to warm up
    report("ten tables", TEN)
    if sys.argv[1:] != ["shared"]:
        report("held-out tables", HELD_OUT)
