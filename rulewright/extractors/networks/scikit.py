"""A scikit-learn MLPClassifier, alone or at the end of a pipeline, as a Network over the user's own columns."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rulewright.errors import DataError
from rulewright.extractors.networks.coding import Input, encode, make_inputs
from rulewright.extractors.networks.model import Network
from rulewright.extractors.training.dataset import Dataset
from rulewright.extractors.trees.conditions import columns_of
from rulewright.grammar import build
from rulewright.records.cells import plain

PROBE_ROWS = 2000
LINEAR_WITHIN = 1e-4  # of its spread, a feature must be a linear function of the inputs


def from_model(model: Any, data: Dataset, frame: pd.DataFrame) -> Network:
    """The network that gives the model's answers. `frame` holds the rows of `data` as the model takes them.

    Whatever prepares the model's features is probed, and folded into the first layer if it is linear in the
    numbers, the categories and the gaps. That covers scalers, imputers, and one-hot and ordinal encoders.
    """
    steps = getattr(model, "steps", None)
    mlp = steps[-1][1] if steps else model
    if not any(kind.__name__ == "MLPClassifier" for kind in type(mlp).__mro__):
        raise DataError(
            f"A network is one from rw.networks or a scikit-learn MLPClassifier, not a {type(mlp).__name__}. "
            "For any other model, use rw.extract."
        )
    if not hasattr(mlp, "coefs_"):
        raise DataError("The MLPClassifier has not been fitted.")
    if mlp.out_activation_ == "logistic" and mlp.n_outputs_ > 1:
        raise DataError("The MLPClassifier gives several labels for a row, and a decision has one.")
    inputs = _every_input(data)
    x, probes = _probes(inputs, data, frame)
    features = _features(model, probes, mlp.coefs_[0].shape[0])
    mapping = np.linalg.lstsq(x, features, rcond=1e-10)[0]
    size = features.std(axis=0) + 1e-6 * np.abs(features).max(axis=0) + 1e-12
    if not (np.abs(x @ mapping - features) <= LINEAR_WITHIN * size).all():
        raise DataError(
            "The network's features are not scaled, imputed or one-hot copies of the columns to learn from, "
            "so its links cannot be put in their terms. Use rw.extract, which takes any model."
        )
    mapping[np.abs(mapping) < 1e-8 * size] = 0.0
    layers = [np.vstack(pair).astype(float) for pair in zip(mlp.coefs_, mlp.intercepts_)]
    first = mapping @ layers[0][:-1]
    first[-1] += layers[0][-1]
    # A label may have been read as a number or a truth value that the model holds as text.
    spelt = {str(value).casefold(): value for value in data.classes}
    classes = tuple(spelt.get(str(value).casefold(), plain(value)) for value in mlp.classes_)
    return Network(inputs, (first, *layers[1:]), classes, mlp.activation, target=data.name)


def _probes(inputs: tuple[Input, ...], data: Dataset, frame: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Rows to probe with: as the inputs' values and a last column of ones, and as the model takes them.

    They hold both ends of each input. Columns are also shuffled apart, since some may only echo others.
    """
    coded = encode(inputs, columns_of(data), len(data))
    rng = np.random.default_rng(0)
    real = np.unique([*coded.argmax(axis=1), *coded.argmin(axis=1), *rng.integers(len(data), size=PROBE_ROWS)])
    picks = {name: np.append(real, rng.choice(real, len(real) + 4 * len(inputs))) for name in frame.columns}
    probes = pd.DataFrame({name: frame[name].iloc[rows].reset_index(drop=True) for name, rows in picks.items()})
    by_name = {str(name): rows for name, rows in picks.items()}
    values = [cells[by_name[each.attribute.name]] for each, cells in zip(inputs, coded)]
    return np.column_stack([*values, np.ones(len(probes))]), probes


def _every_input(data: Dataset) -> tuple[Input, ...]:
    """Each number, and a test for each category and gap, however rare. A column's first category needs none."""
    inputs: list[Input] = []
    for column in data.columns:
        if not column.labels:
            inputs += make_inputs(replace(data, columns=(column,)), "numbers")
            continue
        values = np.unique(column.data[~np.isnan(column.data)])
        named = values if np.isnan(column.data).any() else values[1:]
        inputs += [Input(column.attribute, build.compare(column.name, "=", column.value(cell))) for cell in named]
    return tuple(inputs)


def _gaps_as_none(step: Any) -> set[str]:
    """The columns whose gaps an encoder learned as None, as pandas 2 holds them. To it, NaN is another category."""
    known = zip(getattr(step, "feature_names_in_", ()), getattr(step, "categories_", ()))
    found = {name for name, categories in known if None in categories.tolist()}
    for _, inner, *_ in (*getattr(step, "steps", ()), *getattr(step, "transformers_", ())):
        found |= _gaps_as_none(inner)
    return found


def _features(model: Any, frame: pd.DataFrame, width: int) -> np.ndarray:
    """What the MLPClassifier itself is given for these rows."""
    frame = frame.astype({name: object for name in frame.columns if isinstance(frame[name].dtype, pd.CategoricalDtype)})
    frame = frame.infer_objects()
    for name in _gaps_as_none(model) & set(frame.columns):
        frame[name] = frame[name].astype(object).where(frame[name].notna(), None)
    names = getattr(model, "feature_names_in_", None)
    prepared = len(getattr(model, "steps", ())) > 1
    if names is not None:
        if not set(names) <= set(frame.columns):
            frame = pd.concat([frame, pd.get_dummies(frame.select_dtypes(exclude="number"))], axis=1)
            frame = frame.loc[:, ~frame.columns.duplicated()]
        lacking = [name for name in names if name not in frame.columns]
        if lacking:
            raise DataError(
                f'The model reads "{lacking[0]}", which is not among the columns to learn from. '
                "If the table has it, pass network=rw.networks.from_sklearn(model, frame, target)."
            )
        frame = frame[list(names)]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X has feature names")
            features = model[:-1].transform(frame) if prepared else frame
        features = np.asarray(features.toarray() if hasattr(features, "toarray") else features, dtype=float)
    except (ValueError, TypeError, KeyError) as error:
        raise DataError(f"The model does not take the table's columns: {error}") from error
    if features.shape[1] != width:
        raise DataError(f"The network takes {width} features, and the table gives {features.shape[1]}.")
    if np.isnan(features).any():
        raise DataError("The table has gaps, and the model has no step that fills them.")
    return features
