"""Every named method with its defaults on every public table, and Re-RX against its accuracy floors."""

import time

import numpy as np
from common import show, table, verdict
from sklearn.model_selection import StratifiedKFold

import rulewright as rw

METHODS = ("rerx", "neurolinear", "neurorule", "local", "trepan", "id3", "c45", "cart", "genetic")
NETWORK_METHODS = METHODS[:5]
TABLES = (
    *("german", "crx", "breast_w", "telco", "adult", "coil2000", "car", "vote", "mushroom", "spambase", "tictactoe"),
    *("card1_train", "card2_train", "card3_train"),
)
FLOORS = {"german": 0.72, "crx": 0.85, "telco": 0.79, "adult": 0.84}
MAX_TERMS = 40


def folds(name: str, method: str, count: int) -> list[dict]:
    """Accuracy, terms, seconds to learn and fidelity, for each of the first few of five folds."""
    frame, target = table(name)
    results = []
    for train, test in list(StratifiedKFold(5, shuffle=True, random_state=0).split(frame, frame[target]))[:count]:
        start = time.perf_counter()
        rulebook = rw.learn(frame.iloc[train], target, method=method)
        seconds = time.perf_counter() - start
        accuracy = rw.evaluate(rulebook, frame.iloc[test])["accuracy"]
        fidelity = rulebook.origin.scores.get("fidelity")
        results.append({"accuracy": accuracy, "terms": rulebook.terms, "seconds": seconds, "fidelity": fidelity})
    return results


def floor_row(name: str) -> list:
    results = folds(name, "rerx", 5)
    accuracy, terms = np.mean([each["accuracy"] for each in results]), max(each["terms"] for each in results)
    met = accuracy >= FLOORS[name] and terms <= MAX_TERMS
    return [name, f"{accuracy:.3f}", FLOORS[name], terms, MAX_TERMS, verdict(met)]


def main() -> None:
    header = ["table", "accuracy", "floor", "most terms", "limit", ""]
    show("Re-RX, five-fold accuracy", header, map(floor_row, FLOORS))

    runs = {name: {method: folds(name, method, 1)[0] for method in METHODS} for name in TABLES}

    def mean(method: str, key: str) -> float:
        return float(np.mean([runs[name][method][key] for name in TABLES]))

    sizes = [[name, *(f"{100 * r['accuracy']:.1f} / {r['terms']}" for r in runs[name].values())] for name in TABLES]
    means = ["mean", *(f"{100 * mean(method, 'accuracy'):.1f} / {mean(method, 'terms'):.0f}" for method in METHODS)]
    show("Accuracy % / terms of each method, on the first of five folds", ["table", *METHODS], [*sizes, means])

    fidelities = [[100 * mean(method, "fidelity") for method in NETWORK_METHODS]]
    show("Mean fidelity % to the network, on training rows", NETWORK_METHODS, fidelities)

    def timing(name: str) -> list:
        seconds, limit = [run["seconds"] for run in runs[name].values()], 60 if name == "adult" else 5
        return [name, *(f"{each:.2f}" for each in seconds), limit, verdict(max(seconds) <= limit)]

    show("Seconds to learn", ["table", *METHODS, "limit", ""], map(timing, TABLES))


if __name__ == "__main__":
    main()
