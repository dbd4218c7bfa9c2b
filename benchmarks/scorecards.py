"""`method="scorecard"` beside optbinning's scorecard, each with its defaults, on the public two-class tables.

Gini is on held-out rows: the mean of five stratified folds, or the first of them for a table of over 5,000 rows. Bins
are those that hold a training row, in attributes with more than one, so optbinning's empty "Special" and "Missing"
do not count against it. Time is the processor's, for a fit, after each has been run once.
"""

import sys
import time
import warnings
from statistics import mean, median
from typing import NamedTuple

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


class Figures(NamedTuple):
    gini: float
    bins: float
    seconds: float


def averaged(runs: list[Figures]) -> Figures:
    return Figures(*(mean(map(float, each)) for each in zip(*runs)))


def ours(train: pd.DataFrame, test: pd.DataFrame, target: str) -> Figures:
    start = time.process_time()
    card = rw.learn(train, target, method="scorecard")
    seconds = time.process_time() - start
    chances = rw.Engine(card).decide_frame(test, probabilities=True)[f"{target}_probability_bad"]
    # A record that the card refuses, as for a value that training never saw, is ranked at the base rate.
    chances = chances.fillna((train[target] == "bad").mean())
    (score,) = card.scores.values()
    bins = sum(len(line.points.rules) for line in score.lines if isinstance(line.points, Block))
    return Figures(2 * roc_auc_score(test[target] == "bad", chances) - 1, bins, seconds)


def theirs(train: pd.DataFrame, test: pd.DataFrame, target: str) -> Figures:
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
    gini = 2 * roc_auc_score(test[target] == "bad", card.predict_proba(x_test)[:, 1]) - 1
    return Figures(gini, filled[filled > 1].sum(), seconds)


def splits(name: str) -> list[tuple[pd.DataFrame, pd.DataFrame, str]]:
    frame, target = table(name)
    frame = frame.drop(columns="customerID", errors="ignore")
    frame[target] = (frame[target] == frame[target].value_counts().idxmin()).map({True: "bad", False: "good"})
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(frame, frame[target]))
    return [
        (frame.iloc[fit], frame.iloc[held], target) for fit, held in folds[: 1 if len(frame) > ONE_FOLD_ROWS else 5]
    ]


def side_by_side(name: str, own: Figures, peer: Figures) -> list:
    return [name, own.gini, peer.gini, own.bins, peer.bins, own.seconds, peer.seconds]


def main() -> None:
    warnings.simplefilter("ignore")
    first_fold = splits("crx")[0]
    own_cold, peer_cold = ours(*first_fold), theirs(*first_fold)
    names = sys.argv[1:] or TABLES
    own_by_table, peer_by_table = [], []
    for name in names:
        folds = splits(name)
        own_by_table.append(averaged([ours(*fold) for fold in folds]))
        peer_by_table.append(averaged([theirs(*fold) for fold in folds]))
    own, peer = averaged(own_by_table), averaged(peer_by_table)
    rows = [*map(side_by_side, names, own_by_table, peer_by_table), side_by_side("mean", own, peer)]
    header = ["table", "Gini", "optbinning", "bins", "optbinning", "seconds", "optbinning"]
    show("A scorecard beside optbinning's", header, rows)

    leads = sorted(one.gini - other.gini for one, other in zip(own_by_table, peer_by_table))
    bins, seconds = own.bins / peer.bins, own.seconds / peer.seconds
    targets = [
        ["mean Gini, less optbinning's", mean(leads), "at least 0", verdict(mean(leads) >= 0)],
        ["the same without our best table", mean(leads[:-1] or leads), "", ""],
        ["the median table's", median(leads), "", ""],
        ["bins, as a share of its", bins, "at most 0.5", verdict(bins <= 0.5)],
        ["time, as a share of its", seconds, "at most 0.5", verdict(seconds <= 0.5)],
        ["the first fit in a process, on crx", own_cold.seconds, f"optbinning: {peer_cold.seconds:.2f}", ""],
    ]
    show("Targets", ["figure", "measured", "target", ""], targets)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
