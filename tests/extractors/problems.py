"""Small problems whose answers are known from their definitions."""

from itertools import product

import numpy as np
import pandas as pd

import rulewright as rw

SEGMENTS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"


def xor() -> pd.DataFrame:
    return pd.DataFrame([(a, b, a ^ b) for a, b in product((0, 1), repeat=2)], columns=["a", "b", "y"])


def quadrants(rows: int = 400, seed: int = 0) -> pd.DataFrame:
    """XOR of the signs of two numbers."""
    frame = pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (rows, 2)).round(3), columns=["a", "b"])
    return frame.assign(y=(frame.a > 0) ^ (frame.b > 0))


def led() -> pd.DataFrame:
    rows = [[*map(int, segments), digit] for digit, segments in enumerate(SEGMENTS.split())]
    return pd.DataFrame(rows, columns=[*(f"z{i}" for i in range(1, 8)), "y"])


def monk(problem: int) -> pd.DataFrame:
    """All 432 robots of Thrun's MONK's problems: 1 is a1 = a2 or a5 = 1, and 2 is that exactly two values are 1."""
    values = [range(1, size + 1) for size in (3, 3, 2, 3, 4, 2)]
    frame = pd.DataFrame(product(*values), columns=[f"a{i}" for i in range(1, 7)])
    y = (frame.a1 == frame.a2) | (frame.a5 == 1) if problem == 1 else (frame == 1).sum(axis=1) == 2
    return ("v" + frame.astype(str)).assign(y=y.astype(int))


def mixed(rows: int = 600, seed: int = 0, classes: int = 2) -> pd.DataFrame:
    """Numbers, categories, a date and a flag, with gaps, and a class that follows from them without noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "net income": rng.normal(50_000, 15_000, rows).round(),
            "debt": rng.uniform(0, 30_000, rows).round(2),
            "housing": rng.choice(["rent", "own", "free"], rows),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, rows), unit="D"),
            "insured": rng.random(rows) < 0.5,
        }
    )
    frame.loc[rng.random(rows) < 0.1, "debt"] = np.nan
    frame.loc[rng.random(rows) < 0.05, "housing"] = None
    margin = frame["net income"] - 2 * frame.debt.fillna(45_000) + 20_000 * (frame.housing == "own")
    return frame.assign(y=np.array(["bad", "good", "great"])[np.digitize(margin, [20_000, 45_000][: classes - 1])])


def decided(rulebook: rw.Rulebook, frame: pd.DataFrame) -> np.ndarray:
    """What the printed rules decide."""
    return rw.Engine(rw.parse(str(rulebook))).decide_frame(frame)["y"].to_numpy(dtype=object)


def accuracy(rulebook: rw.Rulebook, frame: pd.DataFrame) -> float:
    return float(np.mean(decided(rulebook, frame) == frame.y.to_numpy(dtype=object)))
