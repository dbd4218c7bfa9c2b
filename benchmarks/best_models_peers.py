"""Run EBM, CatBoost, a linear model, tuned CART and Cubist on every table of best_models.py, and record the results.

They take most of an hour, so best_models.py reads the record, best_models_peers.json. A table that the record
already holds is skipped: delete the file to make it all again.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tables import one_hot
from target_kinds import AMOUNTS, HELD_OUT, KINDS, SHARED, folds, load, measures, name_of

RECORD = Path(__file__).with_suffix(".json")
EBM, CATBOOST, LINEAR, CART, CUBIST = "EBM", "CatBoost", "linear", "CART, tuned", "Cubist"


def peers(x: pd.DataFrame, train: np.ndarray, amount: bool) -> dict:
    """Each peer, with the columns in the form that it takes."""
    from catboost import CatBoostClassifier, CatBoostRegressor
    from cubist import Cubist
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    labels = list(x.select_dtypes(exclude="number"))
    texts = x.assign(**{name: x[name].astype(object).fillna("gap").astype(str).astype(object) for name in labels})
    ebm = ExplainableBoostingRegressor if amount else ExplainableBoostingClassifier
    catboost = CatBoostRegressor if amount else CatBoostClassifier
    tree = DecisionTreeRegressor if amount else DecisionTreeClassifier
    scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    coded = make_column_transformer(
        (scaled, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), labels),
    )
    if amount:
        linear = RidgeCV(np.logspace(-2, 4, 13))
    else:
        linear = LogisticRegressionCV(Cs=np.logspace(-3, 2, 6), cv=3, scoring="neg_log_loss", max_iter=500)
    leaves, inner = {"max_leaf_nodes": [2, 4, 8, 16, 32, 64, 128]}, KFold(3, shuffle=True, random_state=0)
    found = {
        EBM: (ebm(outer_bags=2, interactions=10, n_jobs=1), texts),
        CATBOOST: (catboost(400, cat_features=labels, thread_count=1, silent=True, allow_writing_files=False), texts),
        LINEAR: (make_pipeline(coded, linear), texts),
        CART: (GridSearchCV(tree(random_state=0), leaves, cv=inner), one_hot(x)),
    }
    if amount:
        # Cubist cannot read every name or category, so both are replaced by plain codes.
        codes = texts.assign(**{name: plain_codes(texts[name], train) for name in labels})
        codes = codes.astype(dict.fromkeys(labels, object)).set_axis([f"x{i}" for i in range(x.shape[1])], axis=1)
        varied = codes.loc[:, codes.iloc[train].nunique() > 1]  # It refuses a column with one value.
        found[CUBIST] = Cubist(n_committees=1, random_state=0), varied
    return found


def plain_codes(cells: pd.Series, train: np.ndarray) -> pd.Series:
    """Categories as v0, v1 and so on, commonest first. Cubist refuses one that it has not seen, so that is v0."""
    seen = cells.iloc[train].value_counts().index
    return cells.map({value: f"v{code}" for code, value in enumerate(seen)}).fillna("v0")


def terms(peer: str, model) -> dict[str, int]:
    """A tree's tests, or the tests and slopes in Cubist's rules."""
    if peer == CART:
        return {"terms": model.best_estimator_.get_n_leaves() - 1}
    if peer == CUBIST:
        slopes = model.coeffs_.filter(regex=r"^x\d+$").fillna(0).to_numpy().astype(bool).sum()
        return {"terms": int(slopes) + (0 if model.splits_ is None else len(model.splits_))}
    return {}


def run(x: pd.DataFrame, y: pd.Series, kind: str) -> dict[str, dict[str, float]]:
    """Each peer's means over the folds."""
    runs = []
    for train, test in folds(y, kind):
        for peer, (model, columns) in peers(x, train, kind == AMOUNTS).items():
            model.fit(columns.iloc[train], y.iloc[train])
            rows = columns.iloc[test]
            chances = None if kind == AMOUNTS else pd.DataFrame(model.predict_proba(rows), columns=model.classes_)
            runs.append({"peer": peer} | measures(y.iloc[test], np.ravel(model.predict(rows)), chances))
            runs[-1] |= terms(peer, model)
    means = pd.DataFrame(runs).groupby("peer").mean().round(4)
    return {peer: row.dropna().to_dict() for peer, row in means.iterrows()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for group in (SHARED, HELD_OUT):
        for kind in KINDS:
            for source in group[kind]:
                if name_of(source) not in record:
                    record[name_of(source)] = run(*load(source, kind), kind)
                    RECORD.write_text(json.dumps(record, indent=1) + "\n")
                    print(name_of(source), flush=True)
