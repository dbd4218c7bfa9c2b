"""How each SQL engine spells names, values and casts, and how it names a value for reuse inside one expression."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import groupby

from rulewright.errors import DataError
from rulewright.grammar.model import Value
from rulewright.grammar.text.printer import identifier, literal

SPACES = " \t\r\n\xa0"


@dataclass(frozen=True)
class Dialect:
    """PostgreSQL. The others say how they differ."""

    name: str = "postgresql"
    quote: str = '"'
    text_type: str = "TEXT"
    character: str = "CHR"
    fence: str = "\n  LIMIT 1 OFFSET 0"  # Keeps the planner from copying a named value to each place that reads it.
    folds_names: bool = False
    most_terms: float = math.inf  # A longer sum names each of its terms.

    def refuse(self, what: str) -> DataError:
        return DataError(f"This cannot be written in SQL for {self.name}: {what}.")

    def column(self, name: str) -> str:
        if "\0" in name:
            raise self.refuse(f"the name {identifier(name)}")
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def literal(self, value: Value) -> str:
        match value:
            case bool():
                return "TRUE" if value else "FALSE"
            case int():
                return f"({value})" if value < 0 else str(value)
            case float():
                return self.double(value)
            case date():
                return self.day(value)
        if "\0" in value:
            raise self.refuse(f"the text {literal(value)}")
        return self.text(value)

    def text(self, value: str) -> str:
        """Text, with characters that cannot be printed given by number, so that the SQL survives being copied."""
        parts = []
        for printable, run in groupby(value, str.isprintable):
            text = "".join(run)
            parts += [self.quoted(text)] if printable else [f"{self.character}({ord(char)})" for char in text]
        return f"({' || '.join(parts)})" if len(parts) > 1 else next(iter(parts), "''")

    def quoted(self, value: str) -> str:
        # The E form means the same whatever `standard_conforming_strings` is.
        return "E" + _quoted(value.replace("\\", "\\\\")) if "\\" in value else _quoted(value)

    def double(self, value: float) -> str:
        return f"{int(value)}::FLOAT8" if value.is_integer() and 0 <= value < 1e15 else f"'{value!r}'::FLOAT8"

    def day(self, value: date) -> str:
        return f"DATE '{value.isoformat()}'"

    def not_nan(self, number: str) -> str:
        return f"NULLIF({number}, {self.double(float('nan'))})"

    def as_number(self, column: str) -> str:
        return self.not_nan(f"CAST({column} AS FLOAT8)")

    def as_date(self, column: str) -> str:
        return f"CAST({column} AS DATE)"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS {self.text_type})"

    def trim(self, text: str) -> str:
        return f"BTRIM({text}, {self.text(SPACES)})"

    def let(self, alias: str, values: Mapping[str, str], body: str) -> str:
        """The body, in which `alias.key` is each value."""
        listed = ",\n  ".join(f"{value} AS {key}" for key, value in values.items())
        return f"(SELECT {body}\nFROM (SELECT\n  {listed}{self.fence}) AS {alias})"


@dataclass(frozen=True)
class DuckDB(Dialect):
    name: str = "duckdb"
    fence: str = ""
    folds_names: bool = True

    def quoted(self, value: str) -> str:
        return _quoted(value)

    def as_number(self, column: str) -> str:
        return self.not_nan(f"TRY_CAST({column} AS DOUBLE)")

    def as_date(self, column: str) -> str:
        return f"TRY_CAST({column} AS DATE)"

    def trim(self, text: str) -> str:
        return f"TRIM({text}, {self.text(SPACES)})"


@dataclass(frozen=True)
class SQLite(DuckDB):
    name: str = "sqlite"
    fence: str = Dialect.fence
    quote: str = "`"  # In double quotes, a misspelt column would be taken for text.
    character: str = "CHAR"

    def double(self, value: float) -> str:
        """As a quotient that is exact, since many versions of SQLite misread a decimal's last bit."""
        top, bottom = Decimal(repr(value)).as_integer_ratio()
        if max(abs(top), bottom) < 2**53:
            return f"({top}.0 / {bottom})" if bottom > 1 else f"({top}.0)" if top < 0 else f"{top}.0"
        top, bottom = value.as_integer_ratio()
        shift = bottom.bit_length() - 1 or max(0, top.bit_length() - 53)
        factors = [2**62] * (shift // 62) + [2 ** (shift % 62)]
        sign, top = ("/", top) if bottom > 1 else ("*", top >> shift)
        return f"(CAST({top} AS REAL){''.join(f' {sign} {factor}' for factor in factors)})"

    def day(self, value: date) -> str:
        return _quoted(value.isoformat())

    def not_nan(self, number: str) -> str:
        return number

    def as_number(self, column: str) -> str:
        # Any column may hold text, which a plain cast would read as 0.
        return f"CASE WHEN CAST({column} AS NUMERIC) = {column} THEN CAST({column} AS REAL) END"

    def as_date(self, column: str) -> str:
        day = f"SUBSTR({column}, 1, 10)"
        return f"CASE WHEN DATE({day}, '+0 days') = {day} THEN {day} END"


@dataclass(frozen=True)
class Spark(DuckDB):
    name: str = "spark"
    quote: str = "`"
    text_type: str = "STRING"
    most_terms: float = 30  # Spark compiles one sum into one method, and runs out of memory on a long one.
    trim = Dialect.trim

    def column(self, name: str) -> str:
        if "${" in name:  # Spark would put a setting's value in its place.
            raise self.refuse(f"the name {identifier(name)}")
        return super().column(name)

    def text(self, value: str) -> str:
        return "'" + "".join(f"\\u{ord(c):04x}" if c in "\\'$" or c < " " or c == "\xa0" else c for c in value) + "'"

    def double(self, value: float) -> str:
        return "DOUBLE('NaN')" if value != value else f"({value!r}D)" if value < 0 else f"{abs(value)!r}D"

    def struct(self, values: Mapping[str, str]) -> str:
        return "named_struct(\n  " + ",\n  ".join(f"'{key}', {value}" for key, value in values.items()) + "\n)"

    def let(self, alias: str, values: Mapping[str, str], body: str) -> str:
        # Spark would compile all of a `transform` into one method, and run out of memory on long rules.
        return f"transform_values(map(0, {self.struct(values)}), (_, {alias}) -> {body})[0]"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


DIALECTS = {each.name: each for each in (SQLite(), DuckDB(), Dialect(), Spark())}
