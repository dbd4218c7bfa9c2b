"""Helpers for writing the SQL of functions and inputs: they name long values, and hide how engines differ."""

from __future__ import annotations

from itertools import accumulate

from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.steps import Steps
from rulewright.engine.deciding.sql.syntax import when
from rulewright.grammar import model as m
from rulewright.grammar.tolerances import EXACT_WHOLE

LONGEST_REPEATED = 60  # characters
_BRACKET_STEPS = {"(": 1, ")": -1}


class Writer:
    def __init__(self, dialect: Dialect, steps: Steps) -> None:
        self.dialect, self.engine, self.steps = dialect, dialect.name, steps

    def shallow(self, sql: str) -> str:
        """The SQL, or a name for it if it nests too deeply for the engine to take it inside more."""
        if sql.count("(") <= self.dialect.deepest:
            return sql
        depth = max(accumulate(_BRACKET_STEPS.get(char, 0) for char in sql))
        return sql if depth <= self.dialect.deepest else self.steps.name("part", sql)

    def short(self, sql: str) -> str:
        """The SQL, or a name for it if it is too long to repeat."""
        return sql if len(sql) <= LONGEST_REPEATED else self.steps.name("part", sql)

    def type_of(self, kind: str) -> str:
        """The type that holds a kind. A timestamp is text, since no engine's own type keeps an offset."""
        if m.is_list(kind):
            item = self.type_of(m.item_kind(kind))
            return {"sqlite": "TEXT", "spark": f"ARRAY<{item}>"}.get(self.engine, f"{item}[]")
        types = {"number": self.dialect.double_type, "boolean": "BOOLEAN", "date": "DATE", "whole": "BIGINT"}
        return types.get(kind, self.dialect.text_type)

    def gap(self, kind: str) -> str:
        return f"CAST(NULL AS {self.type_of(kind)})"

    def number(self, value: float) -> str:
        return self.dialect.double(float(value))

    def double(self, number: str) -> str:
        return f"CAST({number} AS {self.dialect.double_type})"

    def integer(self, whole: str) -> str:
        """A double that is known to be whole and small, as functions of text, lists and dates take it."""
        return f"CAST({whole} AS INTEGER)"

    def floor(self, number: str) -> str:
        if self.engine == "spark":  # Its FLOOR gives a BIGINT.
            return when(f"ABS({number}) < {EXACT_WHOLE}", f"FLOOR({number})", number)
        return f"FLOOR({number})"

    def is_whole(self, number: str) -> str:
        return f"({number} = {self.floor(number)})"

    def strip(self, side: str, text: str, characters: str) -> str:
        """The text without those characters at one `side`, which is LEADING, TRAILING or BOTH."""
        if self.engine == "sqlite":
            function = {"LEADING": "LTRIM", "TRAILING": "RTRIM", "BOTH": "TRIM"}[side]
            return f"{function}({text}, {self.dialect.text(characters)})"
        return f"TRIM({side} {self.dialect.text(characters)} FROM {text})"

    def find(self, text: str, part: str) -> str:
        """Where the part first is in the text, from 1, or 0."""
        return f"{self.dialect.position}({text}, {part})"

    def has_shape(self, text: str, shape: str) -> str:
        """Whether the whole text fits a pattern of single characters and [classes], in which 9 is any digit."""
        shape = shape.replace("9", "[0-9]")
        if self.engine == "spark":  # Its $ would match before a last line break.
            return f"{text} RLIKE '^{shape}\\\\z'"
        operator = "GLOB" if self.engine == "sqlite" else "SIMILAR TO"
        return f"{text} {operator} '{shape}'"
