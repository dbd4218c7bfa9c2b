"""The rows that a model is asked about, and the rows that are held out to measure fidelity on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from rulewright.extractors.black_box.model import BlackBox
from rulewright.extractors.methods.auto.losses import Softmax, Squared
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import originals, without_copies
from rulewright.extractors.training.synthetic import synthetic_sources

SYNTHETIC_ROWS = 10_000  # With 25,000, disagreement falls by about 1%, in twice the time.
RIVAL_DONORS = 8
LARGE_TABLE = 5_000  # From this many rows one in ten is held out, and else one in five.
# A timid model's chances are sharpened until only this share of the rows are close calls, by these log odds. It is
# the answers that count, but the chances of the close calls show just where the boundary lies.
CLOSE_SHARE, CLOSE_LOG_ODDS = 0.1, 1.5


class Queries(NamedTuple):
    """Real rows and then synthetic ones, and the model's answers on them."""

    sources: dict[str, np.ndarray]  # by column: the real row that each cell is from
    answers: Softmax | Squared
    chances: np.ndarray | None  # by class and row


def held_out(data: Dataset, rng: np.random.Generator) -> np.ndarray:
    """Whether each row is held out. Each class has its share of those rows, and a class of one row has none."""
    classes = np.zeros(len(data)) if data.is_amount else data.y
    shuffled = rng.permutation(len(data))
    dealt = shuffled[np.argsort(classes[shuffled], kind="stable")]
    place_in_class = np.arange(len(data)) - np.searchsorted(classes[dealt], classes[dealt])
    every = 5 if len(data) < LARGE_TABLE else 10
    is_held = np.zeros(len(data), bool)
    is_held[dealt] = place_in_class % every == every - 1
    if without_copies(data) is data:
        return is_held
    firsts, group = originals(data)  # A copy of a row goes where the row goes.
    return is_held[firsts[group]]


def ask(box: BlackBox, data: Dataset, real: np.ndarray, names: list[str], rng: np.random.Generator) -> Queries:
    """Ask the model about synthetic rows near the `real` ones. `names` are those of its columns in `data`."""
    columns = [column.take(real) for column in data.columns]
    made = synthetic_sources(columns, SYNTHETIC_ROWS, rng, rivals=RIVAL_DONORS, blend=True)
    # A column that no rule may test, such as an identifier, stays as it is in the row that was varied.
    sources = dict.fromkeys(names, real[made.bases])
    sources |= {column.name: real[cells] for column, cells in zip(columns, made.cells.T)}
    cells = [box.frame.iloc[sources[name], place].reset_index(drop=True) for place, name in enumerate(names)]
    synthetic = pd.concat(cells, axis=1).set_axis(box.frame.columns, axis=1)

    sources = {name: np.append(real, rows) for name, rows in sources.items()}
    if data.is_amount:
        amounts = np.append(box.y[real], box.amounts(synthetic))
        return Queries(sources, Squared.of(amounts, np.ones(len(amounts))), None)
    more = box.classify(synthetic)
    given = np.hstack([box.real.given[:, real], more.given])
    chances = np.hstack([box.real.chances[:, real], more.chances])
    return Queries(sources, Softmax(given), _sharpened(chances))


def _sharpened(chances: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(chances, 1e-30))
    second, first = np.sort(logs, axis=0)[-2:]
    close = max(float(np.quantile(first - second, CLOSE_SHARE)), 1e-3)
    odds = np.exp((logs - first) * max(CLOSE_LOG_ODDS / close, 1))
    return odds / odds.sum(axis=0)
