"""Our networks and methods beside the figures of Setiono, Baesens and Mues: CARD1 to 3, and German credit."""

import numpy as np
from common import show, table, verdict

import rulewright as rw

RUNS = 30
# Links, test error % with the cut-off chosen on training rows, and test AUC % of one chosen network.
CARD = {"card1": (9.13, 12.21, 92.75), "card2": (7.17, 18.24, 89.36), "card3": (7.57, 15.33, 89.11)}
# Test accuracy % on one split. The paper's C4.5 rules, at 74.25, have no counterpart here.
GERMAN = {"rerx": 78.74, "neurorule": 77.84, "trepan": 73.95, "c45": 71.56}
OTHERS = ("neurolinear", "local", "id3", "cart", "genetic")


def card_row(name: str) -> list:
    (train, target), (test, _) = table(f"{name}_train"), table(f"{name}_test")
    links, error, auc = CARD[name]
    runs = []
    for seed in range(RUNS):
        network = rw.networks.train(train, target, hidden=1, seed=seed)
        network = rw.networks.prune(network, train, target)
        network = rw.networks.choose_cutoff(network, train, target)
        scores = rw.networks.evaluate(network, test, target)
        rules = rw.evaluate(rw.learn(train, target, method="rerx", network=network, seed=seed), test)
        runs.append((scores.links, 100 - 100 * scores.accuracy, 100 * scores.auc, 100 - 100 * rules.accuracy))
    our_links, our_error, our_auc, rules_error = np.mean(runs, axis=0)
    figures = [f"{each:.2f}" for each in (our_links, links, our_error, error, our_auc, auc)]
    return [name.upper(), *figures, verdict(our_links <= links and our_error <= error), f"{rules_error:.2f}"]


def german_row(method: str) -> list:
    frame, target = table("german")
    runs = []
    for seed in range(RUNS):
        rows = frame.sample(frac=1, random_state=seed)
        rulebook = rw.learn(rows[:666], target, method=method, seed=seed)
        runs.append((100 * rw.evaluate(rulebook, rows[666:])["accuracy"], rulebook.terms))
    accuracy, terms = np.transpose(runs)
    spread = f"{accuracy.mean():.2f} ± {accuracy.std(ddof=1):.2f}"
    return [method, spread, f"{accuracy.min():.1f} to {accuracy.max():.1f}", terms.mean(), str(GERMAN.get(method, ""))]


if __name__ == "__main__":
    show(
        f"CARD: one hidden unit, trained and pruned with the defaults, mean of {RUNS} seeds",
        [
            "table",
            "links",
            "paper",
            "test error %",
            "paper",
            "test AUC %",
            "paper (one network)",
            "error and links",
            "test error % of Re-RX's rules from those networks",
        ],
        map(card_row, CARD),
    )
    show(
        f"German credit: {RUNS} random splits into 666 and 334 rows",
        ["method", "test accuracy %", "range", "terms", "paper (one split)"],
        map(german_row, (*GERMAN, *OTHERS)),
    )
