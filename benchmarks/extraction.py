"""Explaining black boxes with 16 terms: how far the rules are from the box, beside a 17-leaf CART surrogate.

With the argument `shared`, the held-out tables are skipped.
"""

import sys
import time
import warnings

import numpy as np
import target_kinds
from common import show, verdict
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tables import HELD_OUT, TEN, folds, load, one_hot

import rulewright as rw

TERMS = 16
TARGETS = {"network": 0.5, "boosted trees": 0.7}
AMOUNT_TABLES = tuple(f"amounts/{name}" for name in ("concrete", "cps1988", "deliveries", "saratoga", "visits"))


def black_box(kind: str, rows: int, amount: bool = False):
    coder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if kind == "boosted trees":
        boosting = HistGradientBoostingRegressor if amount else HistGradientBoostingClassifier
        return make_pipeline(coder, boosting(random_state=0))
    # Large tables have rows to spare for stopping early. On small ones, that would stop before the network has learned.
    settings = {"hidden_layer_sizes": (32,), "max_iter": 200, "early_stopping": rows > 3000, "random_state": 0}
    if amount:
        return make_pipeline(coder, TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler()))
    return make_pipeline(coder, MLPClassifier(**settings))


def disagreements(name: str, kind: str) -> np.ndarray:
    """The sums over a small table's five folds, where one would hold only a handful of disagreements, or else one."""
    x, y = load(name)
    return np.sum([one_fold(x, y, *fold, kind) for fold in folds(y)[: 5 if len(y) < 1000 else 1]], axis=0)


def one_fold(x, y, train, test, kind: str) -> tuple[int, int, int, float]:
    """Test rows, those on which the rules and CART differ from the box, and the seconds that `extract` took."""
    box = black_box(kind, len(train)).fit(x.iloc[train], y.iloc[train].astype(str).to_numpy())
    answers, coded = box.predict(x), one_hot(x)
    start = time.perf_counter()
    rules = rw.extract(box, x.iloc[train], max_terms=TERMS)
    seconds = time.perf_counter() - start
    assert rules.terms <= TERMS
    ours = rw.Engine(rules).decide_frame(x.iloc[test])["prediction"].astype(object).astype(str)
    cart = DecisionTreeClassifier(max_leaf_nodes=TERMS + 1, random_state=0).fit(coded.iloc[train], answers[train])
    wrong = ours != answers[test].astype(str), cart.predict(coded.iloc[test]) != answers[test]
    return len(test), *(int(each.sum()) for each in wrong), seconds


def unexplained(name: str, kind: str) -> tuple[int, float, float, float]:
    """Test rows, the percent of a regressor's variance on them that the rules and CART miss, and `extract`'s time."""
    x, y = target_kinds.load(name, target_kinds.AMOUNTS)
    train, test = target_kinds.folds(y, target_kinds.AMOUNTS)[0]
    box = black_box(kind, len(train), amount=True).fit(x.iloc[train], y.iloc[train])
    answers, coded = box.predict(x), one_hot(x)
    start = time.perf_counter()
    rules = rw.extract(box, x.iloc[train], max_terms=TERMS)
    seconds = time.perf_counter() - start
    assert rules.terms <= TERMS
    ours = rw.Engine(rules).decide_frame(x.iloc[test])["prediction"].to_numpy(float, na_value=np.nan)
    ours = np.nan_to_num(ours, nan=answers[train].mean())  # A row that the rules refuse is no free pass.
    cart = DecisionTreeRegressor(max_leaf_nodes=TERMS + 1, random_state=0).fit(coded.iloc[train], answers[train])
    errors = [np.mean((each - answers[test]) ** 2) for each in (ours, cart.predict(coded.iloc[test]))]
    return len(test), *(100 * error / answers[test].var() for error in errors), seconds


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    summary = []
    groups = {"ten tables": TEN} | ({} if sys.argv[1:] == ["shared"] else {"held-out tables": HELD_OUT})
    for title, names in groups.items():
        for kind, target in TARGETS.items():
            found = np.array([disagreements(name, kind) for name in names])
            rows, ours, cart, seconds = found.T
            # Half a row is added to each count, so that a table with no disagreement still has a ratio.
            ratios = (ours + 0.5) / (cart + 0.5)
            header = "table", "test rows", "rules, %", "CART, %", "ratio", "seconds, all folds"
            lines = zip(names, rows.astype(int), 100 * ours / rows, 100 * cart / rows, ratios, seconds)
            show(f"Disagreement with {kind}, {title}", header, lines)
            summary.append((title, kind, gmean(ratios), target, verdict(gmean(ratios) <= target)))
    for kind, target in TARGETS.items():
        rows, ours, cart, seconds = np.array([unexplained(name, kind) for name in AMOUNT_TABLES]).T
        header = "table", "test rows", "rules, %", "CART, %", "ratio", "seconds"
        lines = zip(map(target_kinds.name_of, AMOUNT_TABLES), rows.astype(int), ours, cart, ours / cart, seconds)
        show(f"Variance of a regressor that is left unexplained: {kind}", header, lines)
        summary.append(("amounts", kind, gmean(ours / cart), target, verdict(gmean(ours / cart) <= target)))
    show(
        "Disagreement or squared error as a share of CART's, geometric mean",
        ("tables", "box", "ratio", "target", ""),
        summary,
    )


if __name__ == "__main__":
    main()
