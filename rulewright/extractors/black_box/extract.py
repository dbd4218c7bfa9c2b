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
from rulewright.extractors.black_box.imitating import imitate
from rulewright.extractors.black_box.model import BlackBox
from rulewright.extractors.black_box.queries import ask, held_out
from rulewright.extractors.convert.files import open_model
from rulewright.extractors.finishing.finish import finish, fired_on
from rulewright.extractors.learn import reporter
from rulewright.extractors.measuring.evaluate import measured
from rulewright.extractors.methods.auto.method import best_draft
from rulewright.extractors.methods.auto.request import SAMPLING_STREAM, Request, screened
from rulewright.extractors.methods.auto.search import Progress
from rulewright.extractors.methods.auto.wording import Evidence
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.training.labelled import column_names
from rulewright.extractors.training.protected import declarations, with_protected
from rulewright.extractors.training.special_codes import CodesApart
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
MOST_ROWS = 25_000  # real ones, in the search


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
    if not isinstance(name, str) or not name:
        raise DataError(f"The decision needs a name, not {name!r}.")
    if amount not in (None, True, False):
        raise DataError(f"amount is True, False or None, not {amount!r}.")
    say = reporter(progress)
    exclude, protected = column_names(exclude), column_names(protected)
    given = _as_frame(frame, exclude, options)
    protected_attributes = declarations(read_table(given), protected, options) if protected else []
    if isinstance(model, str | os.PathLike):
        given = read_table(given)
        given = given.drop(columns=list(find_columns(given.columns, exclude).values()))
        model = open_model(Path(model), given, classes, amount)
        given, exclude = given[model.columns], ()
    elif classes is not None:
        raise DataError("classes names the classes of a saved model. A model in memory gives its own.")

    say("Asking the model")
    box = BlackBox(model, given, name, amount)
    table = read_table(box.frame)
    barred = [*find_columns(read_table(given).columns, exclude).values(), *(each.name for each in protected_attributes)]
    data, notes = _answered(box, table.drop(columns=barred, errors="ignore"), name, options)
    rng = np.random.default_rng([seed, SAMPLING_STREAM])
    is_held = held_out(data, rng)
    searched = rng.permutation(np.flatnonzero(~is_held))
    queries = ask(box, data, searched[:MOST_ROWS], list(table.columns), rng)

    codes = CodesApart(data)
    used = [codes.data.columns[place] for place in screened(codes.data.take(searched))]
    columns = [column.take(queries.sources[codes.sources.get(column.name, column.name)]) for column in used]
    budget = int(max_terms) if max_terms else None
    settings = Settings(seed=int(seed), max_terms=budget, plain=bool(plain), model=type(model).__name__)

    def fit(terms: int | None) -> Rulebook:
        task = Request.checked(codes.data, seed, terms, plain).task_for(columns, queries.answers, codes.data, rng)
        with one_thread():
            found = imitate(replace(task, noisy=False), queries.chances, terms is not None, say)
            draft = best_draft(found, Evidence(columns, queries.answers), codes.data, say)
        # A range around the model's answers would pass for one around true amounts.
        draft = replace(draft, notes=(*notes, *draft.notes), after=())
        return finish(codes.restore(draft), data, "extract", settings)

    rulebook = codes.within(budget, fit)
    scores = replace(_fidelity(rulebook, data, is_held), queries=box.rows_asked)
    origin = replace(rulebook.origins[0], scores=scores)
    return with_protected(replace(rulebook, origins=(origin,)), protected_attributes)


def _as_frame(table: Table, exclude: Sequence[str], options: ReadOptions | None) -> pd.DataFrame:
    """The records. A user's own frame is left as it is, since the model must have it in the form that it knows."""
    if isinstance(table, np.ndarray) and table.ndim == 2:
        table = pd.DataFrame(table).add_prefix("x")
    frame = table if isinstance(table, pd.DataFrame) else read_table(table, expect=exclude, options=options)
    check_named_columns(frame.columns, options)
    if len(frame) < LEAST_ROWS:
        raise DataError(f"Explaining a model needs at least {LEAST_ROWS} rows, and the frame has {len(frame)}.")
    return frame


def _answered(box: BlackBox, table: pd.DataFrame, name: str, options: ReadOptions | None) -> tuple[Dataset, list[str]]:
    """The columns that rules may use, with the model's answers as their target, and the notes on reading them."""
    options = options.only(table.columns) if options else None
    columns, notes = infer_columns(table, options, classes=box.y if box.classes else None)
    if name in (column.name for column in columns):
        raise DataError(f'The decision needs a name that no column has, not "{name}".')
    if not columns:
        raise DataError(" ".join(["No column is left with which to explain the model.", *notes]))
    return Dataset(name, tuple(columns), box.y, tuple(box.classes), np.ones(len(table))), notes


def _fidelity(rulebook: Rulebook, data: Dataset, is_held: np.ndarray) -> Scores:
    """How close the rules come to the model on the held-out rows."""
    test = data.take(np.flatnonzero(is_held))
    if not len(test):
        return Scores()
    if data.is_amount:
        how = "held out, and set against the model's answers and not true amounts"
        return Scores().with_evaluation(measured([(rulebook, test)]), how)
    class_of_rule = np.array([data.classes.index(leaf.outcome) for leaf in leaves(rulebook.decision())])
    commonest = np.bincount(data.y[~is_held]).argmax()
    return Scores(
        fidelity=float((class_of_rule[fired_on(rulebook, test)] == test.y).mean()),
        constant=float((test.y == commonest).mean()),
        fidelity_rows=len(test),
    )
