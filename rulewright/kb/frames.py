"""Facts and answers as frames."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.records.text_columns import TEXT

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # It came with pandas 3.
    create_dataframe_from_blocks = None


def frame(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Columns as a frame in which each value keeps its type: no gap or neighbour makes a float of a whole number."""
    arrays = [_array(cells) for cells in list(columns) or [()] * len(names)]
    if create_dataframe_from_blocks is None:
        series = [pd.Series(array.ravel(), dtype=array.dtype, copy=False) for array in arrays]
        return pd.DataFrame(dict(enumerate(series))).set_axis(list(names), axis=1)
    blocks = [(array, np.array([number])) for number, array in enumerate(arrays)]
    index = pd.RangeIndex(arrays[0].shape[-1] if arrays else 0)
    # For a small answer, the usual constructor would take longer than the query.
    return create_dataframe_from_blocks(blocks, index, _header(tuple(names)).view())


@lru_cache(256)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _array(cells: Sequence[Any]) -> Any:
    types = set(map(type, cells))
    gaps, types = type(None) in types, types - {type(None)}
    only = types.pop() if len(types) == 1 else object
    with suppress(OverflowError, TypeError):
        if only is str:
            return TEXT.__from_arrow__(pa.array(cells, pa.large_string()))
        if only in (int, bool) and gaps:
            return pd.array(cells, "Int64" if only is int else "boolean")
        if only in (int, bool, float):
            return np.array([cells], only)
    return np.array([cells], object)
