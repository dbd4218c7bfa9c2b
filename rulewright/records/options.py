"""What a user can say about how a table is written."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rulewright.errors import DataError


@dataclass(frozen=True)
class ReadOptions:
    """Settings for reading a table. Whatever is None is worked out from the table itself.

    `missing` holds further codes for a missing value, and `text` the columns whose cells are labels, however they look.
    """

    missing: Sequence[str] = ()
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    percent: Literal["points", "fraction"] | None = None
    text: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool = True  # False if the first row is a record. The columns are then `column_1`, `column_2` and so on.
    # What has been settled for single attributes, where the columns of a table differ.
    columns: tuple[tuple[str, ReadOptions], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for name in ("missing", "text"):
            given = getattr(self, name)
            items = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(str(item).strip() for item in items))
        if self.decimal not in (None, ".", ","):
            raise DataError(f'The decimal mark is "." or ",", not {self.decimal!r}.')
        if self.dates not in (None, "dmy", "mdy"):
            raise DataError(f'The order of dates is "dmy" or "mdy", not {self.dates!r}.')
        if self.percent not in (None, "points", "fraction"):
            raise DataError(f'A percentage is read as "points" or as a "fraction", not {self.percent!r}.')
        if self.separator is not None and (
            len(self.separator) != 1 or not self.separator.isascii() or self.separator in '"\r\n\0'
        ):
            raise DataError(f'The separator is one character, such as ";", not {self.separator!r}.')
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise DataError(f'There is no encoding "{self.encoding}". Try utf-8, utf-16 or cp1252.') from None

    def of(self, name: str) -> ReadOptions:
        """The options for one attribute's column."""
        return dict(self.columns).get(name, self) if self.columns else self

    def with_column(self, name: str, **settings: Any) -> ReadOptions:
        """A copy in which one attribute's column has these settings."""
        own = replace(self.of(name), columns=(), **settings)
        return replace(self, columns=tuple((dict(self.columns) | {name: own}).items()))


DEFAULTS = ReadOptions()
