"""What a user can say about how a table is written."""

from __future__ import annotations

import codecs
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from rulewright.errors import DataError
from rulewright.grammar.model import Code
from rulewright.records.notation import DATE_ORDERS, fold_name


@dataclass(frozen=True)
class ReadOptions:
    """Settings for reading a table. Whatever is None is worked out from the table, or else taken from its attributes.

    Args:
        missing: Further codes for a missing value: a list for every column, or a mapping from a column to its own.
            A list may hold such a mapping too.
        decimal: The decimal mark.
        dates: The order of day, month and year.
        percent: Whether 12% is 12 "points" or the "fraction" 0.12.
        text: The columns whose cells are labels, however they look.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
        separator: The character between cells.
        header: False if the first row is a record. The columns are then `column_1`, `column_2` and so on.
        codes: For learning, a mapping from a column to its special codes: a list, or a mapping from each to its words.
            No others are looked for in that column, so an empty list says that it has none.
    """

    missing: Sequence[Any] | Mapping[str, Any] = ()
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    percent: Literal["points", "fraction"] | None = None
    text: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool = True
    codes: Mapping[str, Any] | Sequence[tuple[str, Any]] = field(default=(), kw_only=True)
    # What has been given or settled for single columns.
    columns: tuple[tuple[str, ReadOptions], ...] = field(default=(), repr=False)
    missing_by_column: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), repr=False, kw_only=True)
    # The file gives reason to doubt the usual notation, so a cell with two readings has none.
    in_doubt: bool = field(default=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        # Options are keys of caches, so all that was given as a list or a mapping is kept in tuples.
        given = [self.missing] if isinstance(self.missing, Mapping) else _several(self.missing)
        mappings = [item for item in given if isinstance(item, Mapping)]
        own = [(str(name), _texts(codes)) for mapping in mappings for name, codes in mapping.items()]
        object.__setattr__(self, "missing_by_column", (*self.missing_by_column, *own))
        object.__setattr__(self, "missing", _texts(item for item in given if not isinstance(item, Mapping)))
        object.__setattr__(self, "text", _texts(self.text))
        object.__setattr__(self, "codes", _codes_by_column(self.codes))
        if self.decimal not in (None, ".", ","):
            raise DataError(f'The decimal mark is "." or ",", not {self.decimal!r}.')
        if self.dates not in (None, *DATE_ORDERS):
            raise DataError(f'The order of dates is "dmy", "mdy" or "ymd", not {self.dates!r}.')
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
        """The options for the column `name`, whose `missing` holds its own codes too."""
        own = dict(self.columns).get(name, self) if self.columns else self
        return _with_own_missing(own, name) if own.missing_by_column or (own.missing and own.codes) else own

    def with_column(self, name: str, **settings: Any) -> ReadOptions:
        """A copy in which the column of the attribute `name` has these `settings`, which are fields of this class."""
        own = replace(self.of(name), columns=(), **settings)
        return replace(self, columns=tuple((dict(self.columns) | {name: own}).items()))

    def only(self, names: Iterable[str]) -> ReadOptions:
        """A copy for the columns with these `names`, without the options of the other columns."""
        kept = set(map(fold_name, names))
        missing = tuple(pair for pair in self.missing_by_column if fold_name(pair[0]) in kept)
        codes = {name: codes for name, codes in dict(self.codes).items() if fold_name(name) in kept}
        text = [name for name in self.text if fold_name(name) in kept]
        return replace(self, missing_by_column=missing, codes=codes, text=text)

    def codes_of(self, name: str) -> tuple[Code, ...] | None:
        """The special codes that were given for the column `name`, or None if none were."""
        return next((codes for column, codes in dict(self.codes).items() if fold_name(column) == fold_name(name)), None)

    @property
    def coded_columns(self) -> list[str]:
        """The columns for which missing or special codes were named."""
        return list(dict(self.missing_by_column) | dict(self.codes))


@lru_cache(256)
def _with_own_missing(options: ReadOptions, name: str) -> ReadOptions:
    own = [codes for column, codes in options.missing_by_column if fold_name(column) == fold_name(name)]
    special = {str(code.value) for code in options.codes_of(name) or ()}
    general = tuple(code for code in options.missing if code not in special)
    return replace(options, missing=sum(own, general), missing_by_column=())


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _texts(given: Any) -> tuple[str, ...]:
    return tuple(str(item).strip() for item in _several(given))


def _codes_by_column(given: Any) -> tuple[tuple[str, tuple[Code, ...]], ...]:
    try:
        return tuple((str(name), _codes(codes)) for name, codes in dict(given).items())
    except (TypeError, ValueError):
        example = '{"months": [-7, -8]} or {"months": {-7: "no credit file"}}'
        raise DataError(f"Special codes are numbers, named for a column as in {example}, not {given!r}.") from None


def _codes(given: Any) -> tuple[Code, ...]:
    found = {}
    for item in given.items() if isinstance(given, Mapping) else _several(given):
        value, words = item if isinstance(item, tuple) else (item, None)
        number = float(value)
        if not math.isfinite(number) or not isinstance(words, str | None):
            raise ValueError(item)
        found[number] = Code(int(number) if number.is_integer() else number, words)
    return tuple(found.values())


DEFAULTS = ReadOptions()
