"""What public calls take, for editors and type checkers. Frames are described by shape, so no library is imported."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar


class Frame(Protocol):
    """A table in memory: a frame of pandas or polars, an Arrow table, or a numpy array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class ArrowStream(Protocol):
    """Anything that hands over its rows as Arrow, such as a DuckDB relation."""

    def __arrow_c_stream__(self) -> object: ...


class SparkFrame(Protocol):
    """A Spark DataFrame, classic or over Spark Connect."""

    @property
    def sparkSession(self) -> object: ...


SparkFrameT = TypeVar("SparkFrameT", bound=SparkFrame)

FilePath: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = Iterable[Mapping[str, Any] | Sequence[Any]]
Table: TypeAlias = FilePath | Frame | ArrowStream | Mapping[str, Any] | Rows
"""A file, a frame, columns by name, or rows."""
Weights: TypeAlias = str | Iterable[float] | None
"""The name of a column, or a weight for each row."""
