"""Many facts, a column at a time.

Fetching rows makes a tuple for each, and a string for each cell. Having SQLite write a whole column as one JSON array,
and parsing that, takes a third of the time.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

from rulewright.kb.sqlite.connection import Database


class Column(NamedTuple):
    """The cells of one attribute: `values`, or with `codes` the value at each of those positions."""

    values: Sequence[Any]
    codes: Any = None  # a numpy array


def fetch_columns(db: Database, names: Sequence[str], source: str, values: Sequence[Any] = ()) -> list[list[Any]]:
    """The cells that `SELECT names FROM source` gives, as a list for each name, in no stated order of rows.

    It is meant for texts and whole numbers. JSON rounds doubles, holds no blobs and has a limit on its length, so such
    columns are fetched again as rows.
    """
    arrays = ", ".join(f"json_group_array({name})" for name in names)
    try:
        (texts,) = db.run(f"SELECT {arrays} FROM {source}", values).fetchall()
        return [json.loads(text, parse_float=_refuse) for text in texts]
    except (sqlite3.Error, ValueError):
        rows = db.run(f"SELECT {', '.join(names)} FROM {source}", values).fetchall()
        return [[row[at] for row in rows] for at in range(len(names))]


def _refuse(text: str) -> float:
    raise ValueError(f"{text} may have been rounded.")
