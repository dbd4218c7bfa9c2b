"""Learning from a million synthetic rows of 50 columns: time, and the peak memory of the whole process.

Each side's time is that of its first call, by the wall clock. Rulewright learns on one thread, from a sample of the
rows, and boosting on its default threads, one for each core.
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from common import show, verdict
from sklearn.ensemble import HistGradientBoostingClassifier
from tables import categorical

import rulewright as rw

ROWS, TEST_ROWS = 1_000_000, 100_000


def table(rows: int, seed: int) -> pd.DataFrame:
    """Forty numbers, some with gaps, and ten text columns. The class depends on ten of them, and on chance."""
    rng = np.random.default_rng(seed)
    x = {f"n{at}": (rng.lognormal(8, 1, rows) if at % 4 == 3 else rng.normal(size=rows)).round(2) for at in range(40)}
    codes = [rng.integers(3 + 3 * at, size=rows) for at in range(10)]
    odds = x["n0"] - 0.7 * x["n1"] + 0.4 * x["n2"] + 0.5 * np.log(x["n3"] / 3000) + 0.4 * x["n4"] ** 2 - 1.5
    odds += 1.5 * ((x["n5"] > 0.5) & (codes[0] == 1)) - (codes[3] < 4) + 1.2 * ((x["n6"] < -1) & (codes[9] < 5))
    for name in ("n2", "n10", "n11"):
        x[name][rng.random(rows) < 0.1] = np.nan
    words = pd.array([f"kind {code}" for code in range(30)], dtype="str")
    x |= {f"c{at}": words.take(each) for at, each in enumerate(codes)}
    return pd.DataFrame(x | {"bad": odds + rng.logistic(size=rows) > 0}, copy=False)


def main() -> None:
    frame, test = table(ROWS, 0), table(TEST_ROWS, 1)
    start = time.perf_counter()
    rules = rw.learn(frame, "bad")
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9

    x, y = categorical(frame.drop(columns="bad")), frame["bad"]
    start = time.perf_counter()
    boosting = HistGradientBoostingClassifier(random_state=0).fit(x, y)
    peer = time.perf_counter() - start
    right = boosting.score(categorical(test.drop(columns="bad")), test["bad"])
    lines = [
        ("seconds", seconds, peer, "under 60", verdict(seconds < 60)),
        ("peak memory, GB, with the table", peak, "", "under 4", verdict(peak < 4)),
        ("accuracy, %", 100 * rw.evaluate(rules, test)["accuracy"], 100 * right, "", ""),
        ("terms", rules.terms, "", "", ""),
    ]
    show("A million rows by 50 columns", ("", "Rulewright", "boosting", "target", ""), lines)


if __name__ == "__main__":
    main()
