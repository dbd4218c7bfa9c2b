"""Explaining a black box: rules fitted to its answers on real rows and on plausible synthetic ones.

The idea of asking the model about new rows is from TREPAN (Craven and Shavlik, 1996).
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rulewright.arguments import check_search
from rulewright.errors import DataError
from rulewright.extractors.black_box.model import BlackBox
from rulewright.extractors.convert.files import open_model
from rulewright.extractors.finishing.finish import finish, fired_on
from rulewright.extractors.learn import reporter
from rulewright.extractors.measuring.evaluate import measured
from rulewright.extractors.methods.auto.losses import Softmax, Squared
from rulewright.extractors.methods.auto.method import best_draft
from rulewright.extractors.methods.auto.request import SAMPLING_STREAM, Request, screened
from rulewright.extractors.methods.auto.search import Progress
from rulewright.extractors.methods.auto.wording import Evidence
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.folds import originals, without_copies
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.protected import declarations, with_protected
from rulewright.extractors.training.special_codes import CodesApart
from rulewright.extractors.training.synthetic import synthetic_sources
from rulewright.extractors.training.threads import one_thread
from rulewright.grammar.model import Value
from rulewright.grammar.origin import Scores, Settings
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import leaves
from rulewright.hints import Table
from rulewright.records.cells import check_named_columns, find_columns
from rulewright.records.inferring.attributes import infer_columns
from rulewright.records.options import ReadOptions
from rulewright.records.read import read_table

LEAST_ROWS = 10
QUERIES = 10_000
SHARPNESS = 5  # Chances are raised to this power: it is the answers that count, but a close call counts for less.
MOST_ROWS = 25_000
EFFORT = 3  # A model's answers have no noise, so each small gain is real.


def extract(
    model: object,
    frame: Table,
    name: str = "prediction",
    max_terms: int | None = None,
    seed: int = 0,
    *,
    plain: bool = False,
    amount: bool | None = None,
    exclude: Iterable[str] = (),
    protected: Iterable[str] = (),
    classes: Sequence[Value] | None = None,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Rulebook:
    """Rules over a frame's own columns that decide as a model does. `docs/black-boxes.md` lists the models taken.

    `origin.scores` holds their `fidelity` on rows that the search did not see, and that of a `constant` guess.
    For an amount it holds `r2`, `mae` and `rmse` on those rows, against the model's answers.

    Args:
        model: A fitted model or a function, or the path of a saved XGBoost, LightGBM or ONNX model.
        frame: A frame or a file of records like those that the model decides.
        name: The decision's name.
        max_terms: A hard budget on size.
        seed: The same seed gives the same rules.
        plain: Allow no sums.
        amount: Whether the model gives an amount. By default it does if it says that it is a regressor.
        exclude: Columns that the rules must not use. A saved model is not given them either.
        protected: Columns that the rules must not use, and declare as `protected`. The model is still given them.
        classes: For a saved model, the names of class 0, class 1 and so on.
        options: How to read the file of records.
        progress: Is told what is going on, now and then.
    """
    check_search(seed, max_terms, plain)
    say, rng = reporter(progress), np.random.default_rng([seed, SAMPLING_STREAM])
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        frame = pd.DataFrame(frame).add_prefix("x")
    exclude = column_names(exclude)
    given = frame if isinstance(frame, pd.DataFrame) else read_table(frame, expect=exclude, options=options)
    check_named_columns(given.columns, options)
    protected = column_names(protected)
    kept_out = declarations(read_table(given), protected, options) if protected else []
    if isinstance(model, str | os.PathLike):
        given = read_table(given)
        given = given.drop(columns=list(find_columns(given.columns, exclude).values()))
        model = open_model(Path(model), given, classes)
        given, exclude = given[model.columns], ()
    elif classes is not None:
        raise DataError("classes names the classes of a saved model. A model in memory gives its own.")
    if len(given) < LEAST_ROWS:
        raise DataError(f"Explaining a model needs at least {LEAST_ROWS} rows, and the frame has {len(given)}.")
    if not isinstance(name, str) or not name:
        raise DataError(f"The decision needs a name, not {name!r}.")
    say("Asking the model")
    box = BlackBox(model, given, name, amount)
    table = read_table(box.frame)
    barred = find_columns(read_table(given).columns, exclude)
    free = table.drop(columns=[*barred.values(), *(each.name for each in kept_out)], errors="ignore")
    columns, notes = infer_columns(free, options and options.only(free.columns), classes=box.y if box.classes else None)
    if name in (column.name for column in columns):
        raise DataError(f'The decision needs a name that no column has, not "{name}".')
    if not columns:
        raise DataError(" ".join(["No column is left with which to explain the model.", *notes]))
    data = Dataset(name, tuple(columns), box.y, tuple(box.classes), np.ones(len(table)))

    # Dealt by class, so that the rows held out have their share of each, and a class of one row is searched.
    shuffled = rng.permutation(len(data))
    kinds = np.zeros(len(data)) if data.is_amount else data.y
    dealt = shuffled[np.argsort(kinds[shuffled], kind="stable")]
    every = 5 if len(data) < 5000 else 10
    held = (np.arange(len(data)) - np.searchsorted(kinds[dealt], kinds[dealt])) % every == every - 1
    if without_copies(data) is not data:  # A copy of a row goes where the row goes.
        firsts, group = originals(data)
        held = np.isin(firsts[group[dealt]], dealt[held])
    searched = rng.permutation(dealt[~held])
    apart = CodesApart(data)
    seen = apart.data
    train, test = seen.take(searched), data.take(dealt[held])

    real = searched[:MOST_ROWS]
    places = list(table.columns)
    sources, target = _queries(box, data, real, places, rng)
    used = [seen.columns[at] for at in screened(train)]
    asked = [column.take(sources[:, places.index(apart.sources.get(column.name, column.name))]) for column in used]
    budget = int(max_terms) if max_terms else None
    settings = Settings(seed=int(seed), max_terms=budget, plain=bool(plain), model=type(model).__name__)

    def fit(terms: int | None) -> Rulebook:
        request = Request.checked(seen, seed, terms, plain)
        task = replace(request.task_for(asked, target, seen, rng), noisy=False, effort=EFFORT)
        with one_thread():
            draft = best_draft(task, Evidence(asked, task.target), seen, say)
        # A range around the model's answers would pass for one around true amounts.
        draft = replace(draft, notes=(*notes, *draft.notes), after=())
        return finish(apart.restore(draft), data, "extract", settings)

    rulebook = apart.within(budget, fit)

    scores = Scores(queries=len(data) + len(sources) - len(real))
    if len(test) and data.is_amount:
        how = "held out, and set against the model's answers and not true amounts"
        scores = scores.with_evaluation(measured([(rulebook, test)]), how)
    elif len(test):
        given = np.array([data.classes.index(leaf.outcome) for leaf in leaves(rulebook.decision())])
        scores = replace(
            scores,
            fidelity=float((given[fired_on(rulebook, test)] == test.y).mean()),
            constant=float((test.y == np.bincount(train.y).argmax()).mean()),
            fidelity_rows=len(test),
        )
    return with_protected(replace(rulebook, origins=(replace(rulebook.origins[0], scores=scores),)), kept_out)


def _queries(
    box: BlackBox, data: Dataset, real: np.ndarray, places: list[str], rng: np.random.Generator
) -> tuple[np.ndarray, Softmax | Squared]:
    """The rows to fit, real ones first, as the row that each cell is from, and the model's answers."""
    columns = [column.take(real) for column in data.columns]
    made = synthetic_sources(columns, QUERIES, rng)
    # A column that no rule may test, such as an identifier, stays as it is in the row that was varied.
    sources = np.repeat(real[made.bases, None], len(places), axis=1)
    sources[:, [places.index(column.name) for column in columns]] = real[made.cells]
    cells = {at: box.frame.iloc[:, at].take(sources[:, at]).reset_index(drop=True) for at in range(len(places))}
    rows = pd.concat(cells, axis=1).set_axis(box.frame.columns, axis=1)
    sources = np.vstack([np.repeat(real[:, None], len(places), axis=1), sources])
    if data.is_amount:
        return sources, Squared.of(np.concatenate([box.y[real], box.amounts(rows)]), np.ones(len(sources)))
    chances = np.hstack([box.chances[:, real], box.ask(rows)])
    chances = chances**SHARPNESS
    chances /= chances.sum(axis=0) + 1e-300
    return sources, Softmax(chances)
