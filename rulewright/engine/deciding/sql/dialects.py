"""How each SQL engine spells names and values, how it reads a column of unknown type, and what its limits are."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import groupby

from rulewright.engine.deciding.sql.syntax import LINE_BREAK, Branch, call, case, join, listed, when
from rulewright.errors import DataError
from rulewright.grammar.model import Value
from rulewright.grammar.text.printer import identifier, literal

# Unicode's white space, which the engine too ignores around a value.
SPACES = " \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
EXACT_DIGITS = 15  # Every engine turns a decimal of this many digits into the nearest double.
DOUBLE_BITS = 53  # of a significand
LARGEST_SHIFT = 62  # 2 to this power fits SQLite's integers.
# Patterns have no backslash, which each engine escapes in its own way.
NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
ISO_DATE = "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])($|[T ])"


@dataclass(frozen=True)
class Dialect:
    """PostgreSQL. The others say how they differ."""

    name: str = "postgresql"
    quote: str = '"'
    text_type: str = "TEXT"
    double_type: str = "FLOAT8"
    collation: str = '"C"'  # The one that tells any two different texts apart.
    character: str = "CHR"
    position: str = "STRPOS"
    compose: str | None = "NORMALIZE"
    fence: str = "OFFSET 0"  # Keeps the planner from copying a named value to each place that reads it.
    folds_names: bool = False
    longest_name: float = 63  # In bytes. PostgreSQL cuts a longer one short.
    most_columns: float = 1600
    most_steps: float = 500  # Each step is a level of recursion in the engine's planner.
    deepest: int = 30  # How far brackets, and apart from them CASEs, may nest in one value.
    most_terms: float = math.inf  # A longer sum names each of its terms.
    longest_bare_list: float = math.inf  # The engine makes a join of a longer IN, unless it is inside a CASE.

    def refuse(self, what: str) -> DataError:
        return DataError(f"This cannot be written in SQL for {self.name}: {what}.")

    # Names and constants

    def column(self, name: str) -> str:
        if not name or "\0" in name:
            raise self.refuse(f"the name {identifier(name)}")
        if len(name.encode(errors="replace")) > self.longest_name:
            raise self.refuse(f"the name {identifier(name)} is longer than {self.longest_name} bytes")
        return self.quote + name.replace(self.quote, self.quote * 2).replace("\n", LINE_BREAK) + self.quote

    def check_distinct(self, names: Sequence[str]) -> None:
        """Refuse columns that the engine could not tell apart."""
        folded = Counter(name.lower() for name in names if self.folds_names)
        for name in names:
            if folded[name.lower()] > 1:
                raise self.refuse(f"{identifier(name)} and another column differ only in letter case")

    def literal(self, value: Value) -> str:
        match value:
            case bool():
                return "TRUE" if value else "FALSE"
            case int():
                return str(value)
            case float():
                return self.double(value)
            case date():
                return self.day(value)
        if "\0" in value:
            raise self.refuse(f"the text {literal(value)}")
        return self.text(value)

    def typed(self, value: Value) -> str:
        """A value as rules compute with it: every number is a double."""
        return self.literal(float(value) if type(value) is int else value)

    def plain(self, value: Value) -> str:
        """A value as a person would write it, for a place where the engine will make a double of any number."""
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            digits = _digits(float(value))
            if "e" not in digits and sum(map(str.isdigit, digits)) <= EXACT_DIGITS:
                return digits
        return self.typed(value)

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
        return f"{_digits(value)}::FLOAT8" if math.isfinite(value) else f"'{value!r}'::FLOAT8"

    def day(self, value: date) -> str:
        return f"DATE '{value.isoformat()}'"

    def pick(self, position: str, values: Sequence[str]) -> str:
        """The value at a position that counts from 1, or NULL if the position is."""
        return f"(ARRAY[{listed(values)}])[{position}]"

    def among(self, subject: str, values: Sequence[Value]) -> str:
        """Whether the subject is one of the values. It never becomes a join, which would change the order of rows."""
        if len(values) == 1:
            return f"{subject} = {self.plain(values[0])}"
        test = f"{subject} IN ({listed([self.plain(value) for value in values])})"
        return when(f"{subject} IS NOT NULL", test) if len(values) > self.longest_bare_list else test

    # Columns. Their types are not known when the SQL is written, so it asks, and must be valid for each of them.

    def is_text(self, column: str) -> str:
        return f"PG_TYPEOF({column}) IN ('text', 'varchar', 'bpchar')"

    def is_float(self, column: str) -> str:
        return f"PG_TYPEOF({column}) IN ('float8', 'float4')"

    def is_single(self, column: str) -> str:
        """Whether the column holds floats of single precision."""
        return f"PG_TYPEOF({column}) = 'float4'::regtype"

    def has_zone(self, column: str) -> str | None:
        """Whether the column holds instants whose own time zone, and so whose date, the engine has not kept."""
        return f"PG_TYPEOF({column}) = 'timestamptz'::REGTYPE"

    def as_text(self, column: str) -> str:
        return f"CAST({column} AS {self.text_type})"

    def as_label(self, column: str) -> str:
        """As text, with a number spelt alike in every type of column: 101 and not 101.0. NaN is NULL."""
        text = self.as_text(column)
        number = Branch(f"LOWER({text}) NOT IN ('nan', '-nan')", self.short_number(text))
        return case([Branch(self.is_text(column), text), number])

    def short_number(self, text: str) -> str:
        """The text without the zeros that end a fraction, if it spells a number."""
        return when(f"{text} ~ '{NUMBER}'", self.as_text(f"TRIM_SCALE(CAST({text} AS NUMERIC))"), text)

    def as_number(self, column: str, text: str) -> str:
        """The double nearest to the cell's shortest decimal form, which `text` spells, or else NULL."""
        # A REAL goes by its text, or 0.1 would become 0.10000000149.
        exact = when(f"PG_TYPEOF({column}) IN ('float8', 'int8', 'int4', 'numeric')", column)
        return call("COALESCE", self.not_nan(f"CAST({exact} AS FLOAT8)"), self.parse_number(text))

    def parse_number(self, text: str) -> str:
        return when(f"TRIM({text}) ~ '{NUMBER}'", f"CAST({text} AS FLOAT8)")

    def joined(self, separator: str, texts: Sequence[str]) -> str:
        """Those of the texts that are not NULL, with the separator between them."""
        most = 90  # A PostgreSQL function takes at most 100 arguments.
        if len(texts) > most:
            groups = [self.joined(separator, texts[start : start + most]) for start in range(0, len(texts), most)]
            return self.joined(separator, [f"NULLIF({group}, '')" for group in groups])
        return call("CONCAT_WS", self.text(separator), *texts)

    def as_date(self, column: str) -> str:
        dated = when(f"PG_TYPEOF({column}) IN ('date', 'timestamp')", column)
        text = f"TRIM({self.as_text(column)})"
        parsed = when(f"{self.is_text(column)} AND {text} ~ '{ISO_DATE}'", f"CAST(LEFT({text}, 10) AS DATE)")
        return call("COALESCE", f"CAST({dated} AS DATE)", parsed)

    def not_nan(self, number: str) -> str:
        return f"NULLIF({number}, {self.double(math.nan)})"

    def trim(self, text: str) -> str:
        return f"BTRIM({text}, E'{_escaped(SPACES)}')"

    def composed(self, text: str) -> str:
        """The text in Unicode's NFC, where an accent and its letter are one character, if the engine can do that."""
        return f"{self.compose}({text})" if self.compose else text

    def has_any_of(self, text: str, characters: str) -> str:
        """Whether the text has a character of a set, which is written as in a pattern."""
        return f"{text} ~ {self.text(characters)}"

    def fold(self, trimmed: str) -> str:
        """In lower case, with single spaces and no final full stop."""
        return f"REGEXP_REPLACE(LOWER({self.single_spaced(trimmed)}), '[.]$', '')"

    def single_spaced(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, E'[{_escaped(SPACES)}]+', ' ', 'g')"


@dataclass(frozen=True)
class DuckDB(Dialect):
    name: str = "duckdb"
    double_type: str = "DOUBLE"
    position: str = "INSTR"
    compose: str | None = "NFC_NORMALIZE"
    fence: str = ""
    folds_names: bool = True
    longest_name: float = math.inf
    most_columns: float = math.inf
    most_steps: float = 100
    longest_bare_list: float = 4

    def quoted(self, value: str) -> str:
        return _quoted(value)

    def double(self, value: float) -> str:
        """With an exponent, since a number without one is a DECIMAL."""
        if not math.isfinite(value):
            return f"'{value!r}'::DOUBLE"
        return digits if "e" in (digits := _digits(value)) else digits + "e0"

    def pick(self, position: str, values: Sequence[str]) -> str:
        return f"[{listed(values)}][{position}]"

    def is_text(self, column: str) -> str:
        return f"TYPEOF({column}) SIMILAR TO '(VARCHAR|ENUM).*'"

    def is_float(self, column: str) -> str:
        return f"UPPER(TYPEOF({column})) IN ('DOUBLE', 'FLOAT', 'REAL')"

    def is_single(self, column: str) -> str:
        return f"UPPER(TYPEOF({column})) = 'FLOAT'"

    def short_number(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, '^([0-9-]+)[.]0*$|^([0-9-]+[.][0-9]*[1-9])0+$', {self.groups()})"

    def groups(self) -> str:
        """The first two groups of a pattern's match."""
        return self.text(r"\1\2")

    def has_zone(self, column: str) -> str | None:
        return f"TYPEOF({column}) = 'TIMESTAMP WITH TIME ZONE'"

    def as_number(self, column: str, text: str) -> str:
        # A FLOAT, and a DECIMAL of more than 15 digits, go by their text: a cast would miss the nearest double.
        exact = f"TYPEOF({column}) SIMILAR TO 'DOUBLE|BIGINT|INTEGER|DECIMAL.(.|1[0-5]),.*'"
        return self.not_nan(when(exact, f"TRY_CAST({column} AS DOUBLE)", self.parse_number(text)))

    def parse_number(self, text: str) -> str:
        return when(f"{text} NOT LIKE '%!_%' ESCAPE '!'", f"TRY_CAST({text} AS DOUBLE)")  # It would read 1_0 as 10.

    def as_date(self, column: str) -> str:
        text = f"TRIM({self.as_text(column)})"
        dated = Branch(f"TYPEOF({column}) SIMILAR TO 'DATE|TIMESTAMP(_.*)?'", f"TRY_CAST({column} AS DATE)")
        iso = f"{self.is_text(column)} AND REGEXP_MATCHES({text}, '{ISO_DATE}')"
        return case([dated, Branch(iso, f"TRY_CAST(LEFT({text}, 10) AS DATE)")])

    def trim(self, text: str) -> str:
        return rf"REGEXP_REPLACE({text}, '^[\s\v\pZ]+|[\s\v\pZ]+$', '', 'g')"

    def has_any_of(self, text: str, characters: str) -> str:
        return f"REGEXP_MATCHES({text}, {self.text(characters)})"

    def single_spaced(self, text: str) -> str:
        return rf"REGEXP_REPLACE({text}, '[\s\v\pZ]+', ' ', 'g')"


@dataclass(frozen=True)
class SQLite(DuckDB):
    name: str = "sqlite"
    quote: str = "`"  # In double quotes, a misspelt column would be taken for text.
    collation: str = "BINARY"
    character: str = "CHAR"
    compose: str | None = None
    fence: str = "LIMIT -1 OFFSET 0"
    most_columns: float = 2000
    most_steps: float = 500
    deepest: int = 6  # Before 3.46, its parser has a stack of 100 tokens.
    longest_bare_list: float = math.inf

    def plain(self, value: Value) -> str:
        return str(int(value)) if isinstance(value, int | float) and _is_whole(value) else self.typed(value)

    def double(self, value: float) -> str:
        """As a quotient that is exact, since many versions of SQLite misread a decimal's last bit."""
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        top, bottom = Decimal(repr(value)).as_integer_ratio()
        if max(abs(top), bottom) < 2**DOUBLE_BITS:
            return f"({top}.0 / {bottom})" if bottom > 1 else f"{top}.0"
        # Otherwise it is its significand, divided or multiplied by powers of two that each fit an integer.
        significand, bottom = value.as_integer_ratio()
        if bottom > 1:
            operator, shift = "/", bottom.bit_length() - 1
        else:
            operator, shift = "*", max(0, significand.bit_length() - DOUBLE_BITS)
            significand >>= shift
        whole_steps, rest = divmod(shift, LARGEST_SHIFT)
        factors = [2**LARGEST_SHIFT] * whole_steps + [2**rest]
        return f"(CAST({significand} AS REAL){''.join(f' {operator} {factor}' for factor in factors)})"

    def day(self, value: date) -> str:
        return _quoted(value.isoformat())

    def pick(self, position: str, values: Sequence[str]) -> str:
        return case([Branch(str(number), value) for number, value in enumerate(values, 1)], subject=position)

    def is_text(self, column: str) -> str:
        return f"TYPEOF({column}) = 'text'"

    def has_zone(self, column: str) -> str | None:
        return None  # Its timestamps are text, which keeps the date as it was written.

    def as_label(self, column: str) -> str:
        whole = f"CAST({column} AS INTEGER)"
        return self.as_text(when(f"TYPEOF({column}) = 'real' AND {column} = {whole}", whole, column))

    def as_number(self, column: str, text: str) -> str:
        return when(f"TYPEOF({column}) IN ('real', 'integer')", f"CAST({column} AS REAL)", self.parse_number(text))

    def parse_number(self, text: str) -> str:
        # A plain cast would read any other text as 0.
        return when(f"CAST({text} AS NUMERIC) = {text}", f"CAST({text} AS REAL)")

    def as_date(self, column: str) -> str:
        day = f"SUBSTR(TRIM({column}), 1, 10)"
        return when(f"DATE({day}, '+0 days') = {day} AND SUBSTR(TRIM({column}), 11, 1) IN ('', 'T', ' ')", day)

    def joined(self, separator: str, texts: Sequence[str]) -> str:
        parts = [f"COALESCE({self.text(separator)} || {text}, '')" for text in texts]
        return f"SUBSTR({join('||', parts)}, {len(separator) + 1})"

    def not_nan(self, number: str) -> str:
        return number

    def trim(self, text: str) -> str:
        return f"TRIM({text}, CHAR({', '.join(str(ord(char)) for char in SPACES)}))"

    def has_any_of(self, text: str, characters: str) -> str:
        return f"{text} GLOB {self.text(f'*{characters}*')}"

    def fold(self, trimmed: str) -> str:
        """Only in part: SQLite knows the case of ASCII letters alone, and has no pattern for a run of spaces."""
        return f"LOWER(SUBSTR({trimmed}, 1, LENGTH({trimmed}) - ({trimmed} LIKE '%.')))"

    def single_spaced(self, text: str) -> str:
        """Each space gets a mark after it. Dropping each mark with a space after it leaves one space of a run."""
        for old, new in (("\t", " "), ("\xa0", " "), (" ", " \x01"), ("\x01 ", ""), ("\x01", "")):
            text = f"REPLACE({text}, {self.text(old)}, {self.text(new)})"
        return text


@dataclass(frozen=True)
class Spark(DuckDB):
    name: str = "spark"
    quote: str = "`"
    text_type: str = "STRING"
    collation: str = "UTF8_BINARY"
    longest_bare_list: float = math.inf
    compose: str | None = None
    most_terms: float = 30  # Spark compiles one sum into one method, and runs out of memory on a long one.

    def column(self, name: str) -> str:
        if "${" in name:  # Spark would put a setting's value in its place.
            raise self.refuse(f"the name {identifier(name)}")
        return super().column(name)

    def text(self, value: str) -> str:
        def needs_escape(char: str) -> bool:
            return char in "\\'$" or char < " " or (char in SPACES and char != " ")

        return "'" + "".join(_escaped(char) if needs_escape(char) else char for char in value) + "'"

    def double(self, value: float) -> str:
        return f"{_digits(value)}D" if math.isfinite(value) else f"DOUBLE('{value!r}')"

    def pick(self, position: str, values: Sequence[str]) -> str:
        # ELEMENT_AT takes its result to be never NULL, and gives a value where the position is.
        return f"TRY_ELEMENT_AT(ARRAY({listed(values)}), {position})"

    def is_text(self, column: str) -> str:
        return f"TYPEOF({column}) RLIKE '^(string|char|varchar)'"

    def has_zone(self, column: str) -> str | None:
        return None  # A frame's time zone is its session's.

    def as_label(self, column: str) -> str:
        # Spark spells a double from ten million up with an exponent.
        number = f"TRY_CAST({self.as_text(column)} AS DOUBLE)"
        whole = f"TRY_CAST({number} AS BIGINT)"
        return when(f"{self.is_float(column)} AND {number} = {whole}", self.as_text(whole), super().as_label(column))

    def groups(self) -> str:
        return "'$1$2'"

    def as_number(self, column: str, text: str) -> str:
        exact = f"TYPEOF({column}) IN ('double', 'bigint', 'int')"
        return self.not_nan(when(exact, f"TRY_CAST({column} AS DOUBLE)", self.parse_number(text)))

    def parse_number(self, text: str) -> str:
        return when(f"TRIM({text}) RLIKE '{NUMBER}'", f"TRY_CAST({text} AS DOUBLE)")  # It would read 1d as 1.

    def as_date(self, column: str) -> str:
        text = f"TRIM({self.as_text(column)})"
        return when(f"{text} RLIKE '{ISO_DATE}'", f"TRY_CAST(LEFT({text}, 10) AS DATE)")

    def trim(self, text: str) -> str:
        return f"BTRIM({text}, {self.text(SPACES)})"

    def has_any_of(self, text: str, characters: str) -> str:
        return f"{text} RLIKE {self.text(characters)}"

    def single_spaced(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, {self.text(f'[{SPACES}]+')}, ' ')"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _escaped(text: str) -> str:
    """Each character by its number, as Spark's text and PostgreSQL's E'...' take it."""
    return "".join(f"\\u{ord(char):04x}" for char in text)


def _digits(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # Adding zero drops the sign of -0.0.


def _is_whole(value: float) -> bool:
    return not isinstance(value, bool) and abs(value) < 2**DOUBLE_BITS and value == int(value)


DIALECTS = {each.name: each for each in (SQLite(), DuckDB(), Dialect(), Spark())}
