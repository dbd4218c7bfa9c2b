"""A table of ids as a DataFrame of typed columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.engine.chaining.tables import IdTable
from rulewright.engine.chaining.tables_numpy import BOOLEAN, GAP, INTEGER, NUMBER, TEXT, kinds, numbers, objects, view
from rulewright.engine.chaining.values import MISSING, TRUE, Values
from rulewright.grammar import model as m
from rulewright.grammar.terms import Term
from rulewright.records import text_columns

_PIECE = 1 << 14  # ids, which stay in cache
_DECLARED = {"text": TEXT, "integer": INTEGER, "number": NUMBER, "boolean": BOOLEAN}


def to_frame(table: IdTable, values: Values, names: Sequence[str], types: Sequence[m.Attribute | None]) -> pd.DataFrame:
    columns = zip(names, table.columns if names else (), types)
    typed = {name: _column(ids, values, kind.type if kind else None) for name, ids, kind in columns}
    return pd.DataFrame(typed, index=pd.RangeIndex(table.size), copy=False)


def _column(ids: np.ndarray, values: Values, declared: str | None) -> Any:
    held = _held(ids, values) if len(ids) else GAP
    gaps = len(ids) > 0 and held & GAP
    held = held & ~GAP or _DECLARED.get(declared or "", 0)  # A column with no values goes by its declaration.
    if held == TEXT:
        return pd.array(_texts(values).take(pa.array(ids)), dtype=text_columns.TEXT)
    if held == INTEGER and declared != "number":
        whole = _take(_integers(values), ids)
        return pd.arrays.IntegerArray(whole, ids == MISSING) if gaps else whole
    if held in (INTEGER, NUMBER, INTEGER | NUMBER):
        return _take(view(values, numbers), ids)
    if held == BOOLEAN:
        truths = ids == TRUE
        return pd.arrays.BooleanArray(truths, ids == MISSING) if gaps else truths
    if len(ids) and view(values, _are_text).take(ids).all():
        return pd.array(_texts(values).take(pa.array(ids)), dtype=text_columns.TEXT)
    return pd.Series(view(values, _shown).take(ids), dtype=object, copy=False)


def _shown(listed: Sequence[Any]) -> np.ndarray:
    """A term of RDF is shown as its text, as it is in SPARQL's frames."""
    return objects([each.text if isinstance(each, Term) else each for each in listed])


def _are_text(listed: Sequence[Any]) -> np.ndarray:
    return np.array([each is None or isinstance(each, str | Term) for each in listed], bool)


def _take(source: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`source[ids]`, a piece at a time, as numpy would first copy all the ids to wider ones."""
    out = np.empty(len(ids), source.dtype)
    for at in range(0, len(ids), _PIECE):
        source.take(ids[at : at + _PIECE], out=out[at : at + _PIECE], mode="clip")
    return out


def _held(ids: np.ndarray, values: Values) -> int:
    """The kinds of value in a column."""
    known = view(values, kinds)
    if len(ids) > len(known):  # A long column is settled sooner by the range of its ids.
        near = known[ids.min() : ids.max() + 1]
        if near.min() == near.max():
            return int(near[0])
    return int(np.bitwise_or.reduce(_take(known, ids)))


def _integers(values: Values) -> np.ndarray:
    known = values.views.setdefault(_integers, np.empty(0, np.int64))
    if len(known) < len(values.listed):
        new = slice(len(known), None)
        added = np.where(view(values, kinds)[new] == INTEGER, view(values, numbers)[new], 0).astype(np.int64)
        known = values.views[_integers] = np.concatenate((known, added))
    return known


def _texts(values: Values) -> pa.Array:
    known = values.views.setdefault(_texts, pa.array([], pa.large_string()))
    if new := values.listed[len(known) :]:
        added = pa.array([each if isinstance(each, str) else None for each in _shown(new)], known.type)
        known = values.views[_texts] = pa.concat_arrays([known, added])
    return known
