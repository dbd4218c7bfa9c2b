"""The default method beside the best models there are, for each kind of target. Draws docs/accuracy-size.svg.

The results of EBM, CatBoost, a linear model, tuned CART and Cubist on the same folds are read from the record that
best_models_peers.py makes. With the argument `shared`, the held-out tables are left alone, as they must be while
anything is tuned.

Default boosting is run here, for its time. All times are by the wall clock. Rulewright learns on one thread. Boosting
is timed on its default threads, one for each core, and on each table's first fold also on one thread. The cold
figure is a whole new process that imports, reads german.csv and learns.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from best_models_peers import CART, CATBOOST, CUBIST, EBM, LINEAR, RECORD
from common import DATA, best_times, show, verdict
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from tables import categorical
from target_kinds import AMOUNTS, HELD_OUT, KINDS, MANY, RARE, SHARED, TWO, folds, load, measures, name_of
from threadpoolctl import threadpool_limits

import rulewright as rw

CHART = Path(__file__).resolve().parents[1] / "docs" / "accuracy-size.svg"
OURS, BOOSTING, ONE_THREAD = "Rulewright", "boosting", "boosting on one thread"
HOLDS = {"at most": np.less_equal, "under": np.less, "over": np.greater}


def learned(x: pd.DataFrame, y: pd.Series, train, test, kind: str) -> dict[str, float]:
    frame = x.assign(target=y)
    start = time.perf_counter()
    rules = rw.learn(frame.iloc[train], "target", amount=kind == AMOUNTS)
    seconds = time.perf_counter() - start
    found = rw.evaluate(rules, frame.iloc[test])  # A row that the rules refuse counts as wrong.
    if kind == AMOUNTS:
        return {"r2": found.r2, "coverage": 100 * found.coverage, "terms": rules.terms, "seconds": seconds}
    return {"accuracy": 100 * found.accuracy, "auc": found.auc, "terms": rules.terms, "seconds": seconds}


def boosted(x: pd.DataFrame, y: pd.Series, train, test, kind: str) -> dict[str, float]:
    model = (HistGradientBoostingRegressor if kind == AMOUNTS else HistGradientBoostingClassifier)(random_state=0)
    start = time.perf_counter()
    model.fit(x.iloc[train], y.iloc[train])
    seconds = time.perf_counter() - start
    chances = None if kind == AMOUNTS else pd.DataFrame(model.predict_proba(x.iloc[test]), columns=model.classes_)
    return measures(y.iloc[test], model.predict(x.iloc[test]), chances) | {"seconds": seconds}


def measure(source, kind: str) -> pd.DataFrame:
    """Each learner's means over a table's folds."""
    x, y = load(source, kind)
    # Boosting takes at most 255 categories in a column, so it is given the codes of any more.
    many = [name for name in x.select_dtypes(exclude="number") if x[name].nunique() > 255]
    categories = categorical(x.assign(**{name: x[name].factorize()[0] for name in many}))
    recorded = json.loads(RECORD.read_text())
    if name_of(source) not in recorded:
        raise SystemExit(f"The peers' results on {name_of(source)} are not recorded yet. Run best_models_peers.py.")
    runs = [{"learner": peer} | found for peer, found in recorded[name_of(source)].items()]
    for train, test in folds(y, kind):
        runs.append({"learner": OURS} | learned(x, y, train, test, kind))
        runs.append({"learner": BOOSTING} | boosted(categories, y, train, test, kind))
    with threadpool_limits(1):
        runs.append({"learner": ONE_THREAD} | boosted(categories, y, *folds(y, kind)[0], kind))
    return pd.DataFrame(runs).groupby("learner").mean()


def means_of(title: str, kind: str, sources) -> pd.DataFrame:
    """Print each table's figures, and give each learner's means over the tables."""
    found = {name_of(source): measure(source, kind) for source in sources}
    grouped = pd.concat(found.values()).groupby("learner")
    means = grouped.mean().assign(terms=grouped["terms"].agg(gmean), seconds=grouped["seconds"].agg(gmean))
    learners = [who for who in (OURS, EBM, CATBOOST, BOOSTING, LINEAR, CART, CUBIST) if who in means.index]

    def cell(each: pd.Series) -> str:
        figure = f"{each.r2:.3f}" if kind == AMOUNTS else f"{each.auc:.3f}"
        figure = f"{each.accuracy:.1f}, {figure}" if kind == MANY else figure
        return figure if np.isnan(each.terms) else f"{figure} / {each.terms:.1f}"

    rows = []
    for name, each in (found | {"mean": means}).items():
        seconds = " / ".join(f"{each.seconds[who]:.2f}" for who in (OURS, BOOSTING, ONE_THREAD))
        rows.append([name, *(cell(each.loc[who]) for who in learners), seconds])
    what = {AMOUNTS: "R squared", MANY: "accuracy %, AUC"}.get(kind, "AUC")
    header = "table", *learners, "seconds: ours / boosting / on one thread"
    show(f"{kind.capitalize()}: {what} / terms, {title}", header, rows)
    return means


def show_targets(title: str, means: dict[str, pd.DataFrame]) -> None:
    def under(kind: str, peer: str, what: str) -> float:
        return means[kind][what][peer] - means[kind][what][OURS]

    def share(kind: str, peer: str, what: str) -> float:
        return means[kind][what][OURS] / means[kind][what][peer]

    def time_over(peer: str) -> float:
        return gmean([share(kind, peer, "seconds") for kind in KINDS])

    targets = [
        ("two classes: AUC under EBM's", under(TWO, EBM, "auc"), "at most", 0.005),
        ("terms", means[TWO].terms[OURS], "at most", 14),
        ("a rare class: AUC over logistic regression's", -under(RARE, LINEAR, "auc"), "over", 0),
        ("AUC under EBM's", under(RARE, EBM, "auc"), "at most", 0.01),
        ("terms", means[RARE].terms[OURS], "at most", 16),
        ("many classes: points of accuracy under EBM's", under(MANY, EBM, "accuracy"), "at most", 1),
        ("AUC under EBM's", under(MANY, EBM, "auc"), "at most", 0.01),
        ("terms, as a multiple of tuned CART's", share(MANY, CART, "terms"), "at most", 1.25),
        ("amounts: R squared over Cubist's", -under(AMOUNTS, CUBIST, "r2"), "over", 0),
        ("R squared under EBM's", under(AMOUNTS, EBM, "r2"), "at most", 0.01),
        ("terms, as a share of Cubist's", share(AMOUNTS, CUBIST, "terms"), "at most", 0.25),
        ("points by which the range's coverage is off 80%", abs(means[AMOUNTS].coverage[OURS] - 80), "at most", 2),
        ("warm time on one thread, as a multiple of boosting's on one", time_over(ONE_THREAD), "at most", 1),
        (f"and of boosting's on its default threads ({os.cpu_count()} cores)", time_over(BOOSTING), "at most", 1),
    ]
    lines = [(what, value, f"{how} {goal:g}", verdict(HOLDS[how](value, goal))) for what, value, how, goal in targets]
    show(f"Targets, {title}", ("figure", "measured", "target", ""), lines)


def show_200_classes() -> None:
    """One of six random numbers tells the class, with no noise."""
    frame = pd.DataFrame(np.random.default_rng(0).random((40_000, 6)).round(4)).add_prefix("x")
    frame["target"] = (frame["x0"] * 200).clip(upper=199).astype(int).map("class {}".format)
    start = time.perf_counter()
    rules = rw.learn(frame[:20_000], "target")
    seconds = time.perf_counter() - start
    accuracy = 100 * rw.evaluate(rules, frame[20_000:]).accuracy
    line = seconds, "under 20", verdict(seconds < 20), accuracy, rules.terms
    show("200 classes in 20,000 rows", ("seconds", "target", "", "accuracy on new rows, %", "terms"), [line])


def show_cold() -> None:
    """A new process for each side, which imports what it needs, reads a small table and learns from it."""
    ours = "import sys, rulewright as rw; rw.learn(sys.argv[1], 'class')"
    boosting = (
        "import sys, pandas as pd; from sklearn.ensemble import HistGradientBoostingClassifier as Boosting;"
        "x = pd.read_csv(sys.argv[1]); y = x.pop('class');"
        "Boosting().fit(x.astype(dict.fromkeys(x.select_dtypes(exclude='number'), 'category')), y)"
    )
    commands = [[sys.executable, "-c", program, DATA / "german.csv"] for program in (ours, boosting)]
    seconds = best_times([partial(subprocess.run, command, check=True) for command in commands], rounds=1)
    show("Cold, on 1,000 rows: seconds", (OURS, BOOSTING, "multiple"), [(*seconds, seconds[0] / seconds[1])])


def draw(title: str, means: dict[str, pd.DataFrame]) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    figure.suptitle(f"Means over the {title}. A line is a model that is not written as rules.", fontsize=10)
    styles = {EBM: "-", CATBOOST: "--", LINEAR: ":"}
    for axes, (kind, each) in zip(figure.subplots(2, 2).flat, means.items()):
        what, label = {AMOUNTS: ("r2", "R squared"), MANY: ("accuracy", "accuracy, %")}.get(kind, ("auc", "AUC"))
        for peer, style in styles.items():
            axes.axhline(each[what][peer], color="#777777", linestyle=style, linewidth=1, label=peer)
        for learner, row in each.dropna(subset="terms").iterrows():
            colour = "#0b62a4" if learner == OURS else "#555555"
            axes.plot(row.terms, row[what], "o", color=colour, markersize=8)
            axes.annotate(learner, (row.terms, row[what]), xytext=(8, -11), textcoords="offset points", color=colour)
        axes.set(xscale="log", xlim=(1, 1000), title=kind.capitalize(), ylabel=label, xlabel="terms (fewer is better)")
        axes.set_xticks([1, 3, 10, 30, 100, 300], labels=["1", "3", "10", "30", "100", "300"])
        axes.minorticks_off()
        axes.margins(y=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    with rc_context({"svg.hashsalt": "rulewright"}):
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    measure("vote", TWO)  # to warm up
    groups = {"shared tables": SHARED} | ({} if sys.argv[1:] == ["shared"] else {"held-out tables": HELD_OUT})
    for title, group in groups.items():
        means = {kind: means_of(title, kind, group[kind]) for kind in KINDS}
        show_targets(title, means)
    draw(title, means)
    show_200_classes()
    show_cold()
