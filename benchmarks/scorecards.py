"""`method="scorecard"` beside optbinning's scorecard, each with its defaults, on the public two-class tables.

Gini is on held-out rows: the mean of five stratified folds, or the first of them for a table of over 5,000 rows. Bins
are those that hold a training row, in attributes with more than one, so optbinning's empty "Special" and "Missing"
do not count against it. Time is the processor's, for a fit, after each has been run once.

It needs: pip install optbinning
"""

import sys
import time
import warnings
from statistics import mean

import pandas as pd
from common import show, table, verdict
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import rulewright as rw
from rulewright.grammar.model import Block

TABLES = (
    *("german", "crx", "breast_w", "telco", "adult", "coil2000", "vote", "mushroom", "spambase", "tictactoe"),
    *("rare/lending_club", "rare/resume"),
)
ONE_FOLD_ROWS = 5000


def ours(train: pd.DataFrame, test: pd.DataFrame, target: str) -> tuple[float, int, float]:
    start = time.process_time()
    card = rw.learn(train, target, method="scorecard")
    seconds = time.process_time() - start
    chances = rw.Engine(card).decide_frame(test, probabilities=True)[f"{target}_probability_bad"]
    # A record that the card refuses, as for a value that training never saw, is ranked at the base rate.
    chances = chances.fillna((train[target] == "bad").mean())
    (score,) = card.scores.values()
    bins = sum(len(line.points.rules) for line in score.lines if isinstance(line.points, Block))
    return 2 * roc_auc_score(test[target] == "bad", chances) - 1, bins, seconds


def theirs(train: pd.DataFrame, test: pd.DataFrame, target: str) -> tuple[float, int, float]:
    names = [name for name in train if name != target]
    text = list(train[names].select_dtypes(exclude="number"))
    x, x_test = (each[names].astype(dict.fromkeys(text, object)) for each in (train, test))
    start = time.process_time()
    card = Scorecard(
        BinningProcess(names, categorical_variables=text),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    ).fit(x, (train[target] == "bad").astype(int), metric_missing="empirical")
    seconds = time.process_time() - start
    filled = card.table("detailed").query("Count > 0").groupby("Variable").size()
    return (
        2 * roc_auc_score(test[target] == "bad", card.predict_proba(x_test)[:, 1]) - 1,
        filled[filled > 1].sum(),
        seconds,
    )


def splits(name: str) -> list[tuple[pd.DataFrame, pd.DataFrame, str]]:
    frame, target = table(name)
    frame = frame.drop(columns="customerID", errors="ignore")
    frame[target] = (frame[target] == frame[target].value_counts().idxmin()).map({True: "bad", False: "good"})
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(frame, frame[target]))
    return [
        (frame.iloc[fit], frame.iloc[held], target) for fit, held in folds[: 1 if len(frame) > ONE_FOLD_ROWS else 5]
    ]


def main() -> None:
    warnings.simplefilter("ignore")
    first = [run(*splits("crx")[0])[2] for run in (ours, theirs)]
    rows = []
    for name in sys.argv[1:] or TABLES:
        folds = splits(name)
        means = [map(mean, zip(*(map(float, run(*fold)) for fold in folds))) for run in (ours, theirs)]
        rows.append([name, *(figure for pair in zip(*means) for figure in pair)])
    gini, peer_gini, bins, peer_bins, seconds, peer_seconds = means = [mean(each) for each in list(zip(*rows))[1:]]
    header = ["table", "Gini", "optbinning", "bins", "optbinning", "seconds", "optbinning"]
    show("A scorecard beside optbinning's", header, [*rows, ["mean", *means]])
    targets = [
        ["mean Gini, less optbinning's", gini - peer_gini, "at least 0", verdict(gini >= peer_gini)],
        ["bins, as a share of its", bins / peer_bins, "at most 0.5", verdict(bins <= peer_bins / 2)],
        ["time, as a share of its", seconds / peer_seconds, "at most 0.5", verdict(seconds <= peer_seconds / 2)],
        ["the first fit in a process, on crx", first[0], f"optbinning: {first[1]:.2f}", ""],
    ]
    show("Targets", ["figure", "measured", "target", ""], targets)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
