"""A table's columns, read and checked as their attributes say. This is `records/cells.py`, for SQL."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date
from sys import float_info

from rulewright.engine.deciding.record.compile import missing
from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.syntax import Branch, case, fails, join, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.engine.lowering.lower import limits
from rulewright.grammar import model as m
from rulewright.grammar.values import spelt
from rulewright.records.cells import BOOLEANS, LARGEST_INTEGER, SpeltText, either_spelling, gap_codes
from rulewright.records.notation import GAPS, PLAIN, fold

NAN = ("nan", "-nan")
# Sets of a pattern. Unicode's NFC joins these accents and voicing marks of kana to the letter before them.
COMBINING_MARKS = "[\u0300-\u036f\u3099\u309a]"
# And its NFKC, by which the engine matches listed values, makes plain ligatures and full-width and half-width forms.
VARIANT_FORMS = "[\ufb00-\ufb06\uff01-\uff9f]"


class Input:
    """One attribute's column.

    Attributes:
        cell: The SQL for the cell as the attribute's type. It is NULL if the cell is missing or unreadable.
        value: The same, but NULL too where the cell holds a code for a gap. It is what rules read.
            A translation puts its names for the two in their place.
        unreadable: For a nested key, the test that what should hold it is not a record.
        json: For a nested key or a list's item, the JSON text that the cell was taken from.
    """

    def __init__(
        self, attribute: m.Attribute, column: str, sql: Writer, gap_words: str, json: str | None = None
    ) -> None:
        self.attribute, self.column, self.gap_words = attribute, column, gap_words
        self.sql, self.dialect = sql, sql.dialect
        self.unreadable: str | None = None
        self.json = json
        self.is_text = attribute.type == "text"
        # A code such as -999 is known once the cell has its type, and one such as "none" by the cell's text.
        self.gap_codes, self.gap_texts = _gap_codes(attribute)
        self.cell = self.value = self.read()

    def cast(self) -> str:
        """A plain cast of the cell, which is quick, and is what `read` gives for a tidy one."""
        if self.is_text:
            return f"{self.dialect.as_text(self.column)} COLLATE {self.dialect.collation}"
        kind = {"date": "DATE", "boolean": "BOOLEAN"}.get(self.attribute.type, self.dialect.double_type)
        return f"TRY_CAST({self.column} AS {kind})"

    def without_gap_codes(self) -> str:
        return when(self.dialect.among(self.cell, self.gap_codes), "NULL", self.cell)

    def is_valid(self) -> str:
        """True if rules may read the cell, and otherwise false or NULL."""
        allowed = self._within_bounds()
        if self.attribute.codes:
            allowed = join("OR", [allowed, self.dialect.among(self.value, self.attribute.code_values)])
        allowed = join("AND", [allowed, *(f"NOT ({fault.when})" for fault in self._unnormalised())])
        if self.attribute.optional:
            allowed = join("OR", [allowed, self._is_gap()])
        return join("AND", [allowed, fails(self.unreadable)]) if self.unreadable else allowed

    def problem(self) -> str:
        """The words for what is wrong with the cell, or NULL."""
        attribute, dialect = self.attribute, self.dialect
        faults = [] if attribute.optional else [Branch(self._is_gap(), dialect.literal(missing(attribute)))]
        if lost_zone := self._lost_zone():
            faults.append(lost_zone)
        faults += self._unnormalised()
        invalid = dialect.literal(f"`{attribute.name}` has a value that is not valid")
        return when(fails(self.is_valid()), case(faults, invalid))

    def _unnormalised(self) -> list[Branch]:
        """Tests for text that is ambiguous, or that only the engine can normalise, each with its problem.

        Where only listed values are valid, such text is a problem already. Elsewhere it would pass for another value.
        """
        attribute, dialect = self.attribute, self.dialect
        if not self.is_text or not self._is_open() or attribute.verbatim:
            return []
        faults = []
        if not dialect.compose:
            advice = f"`{attribute.name}` has an accent that is apart from its letter. Load the text in Unicode's NFC"
            faults.append(Branch(dialect.has_any_of(self.value, COMBINING_MARKS), dialect.literal(advice)))
        if attribute.values:
            advice = f"`{attribute.name}` has a full-width or half-width form, or a ligature. Load it in Unicode's NFKC"
            is_unlisted = f"NOT ({self.dialect.among(self.value, attribute.values)})"
            test = f"{is_unlisted} AND {dialect.has_any_of(self.value, VARIANT_FORMS)}"
            faults.append(Branch(test, dialect.literal(advice)))
        if isinstance(attribute, SpeltText):
            after_digits = self.sql.strip("LEADING", self.sql.strip("LEADING", self.value, "-"), "0123456789")
            test = f"{after_digits} = '.0' AND NOT ({self.dialect.among(self.value, ['.0', '-.0', *attribute.values])})"
            faults.append(Branch(test, dialect.literal(either_spelling(attribute.name))))
        return faults

    def _lost_zone(self) -> Branch | None:
        if self.attribute.type != "date" or not (zoned := self.dialect.has_zone(self.column)):
            return None
        advice = "has a time zone that the database did not keep. Cast it to a date in the zone that you mean"
        return Branch(zoned, self.dialect.literal(f"`{self.attribute.name}` {advice}"))

    def read(self) -> str:
        dialect = self.dialect
        text = dialect.as_text(self.column)
        match self.attribute.type:
            case "text":
                return self._category()
            case "boolean":
                cell = self._boolean()
            case "date":
                cell = dialect.as_date(self.column)
            case _:
                cell = self._verbatim_number(text) if self.attribute.verbatim else self._number(text)
        return when(self.dialect.among(self._folded(), self.gap_texts), "NULL", cell) if self.gap_texts else cell

    def _boolean(self) -> str:
        text = self.dialect.as_text(self.column)
        branches = [Branch(f"{text} = 'true'", "TRUE"), Branch(f"{text} = 'false'", "FALSE")]  # The quick way.
        word = f"LOWER({self.dialect.trim(self.dialect.as_label(self.column))})"
        for truth in (True, False):
            words = [each for each, meaning in BOOLEANS.items() if meaning is truth]
            branches.append(Branch(self.dialect.among(word, words), self.dialect.literal(truth)))
        return case(branches)

    def _number(self, text: str) -> str:
        if self.attribute.values == (0, 1):  # A column of booleans serves, and PostgreSQL casts none to a number.
            digits = case([Branch("'true'", "'1'"), Branch("'false'", "'0'")], text, subject=f"LOWER({text})")
            return self.dialect.not_nan(self.dialect.parse_number(digits))
        if self.attribute.decimal == ",":  # A point in such text may group thousands, so it is left unreadable.
            text = when(self.dialect.is_text(self.column), f"REPLACE(REPLACE({text}, '.', '?'), ',', '.')", text)
        return self.dialect.as_number(self.column, text)

    def _verbatim_number(self, text: str) -> str:
        """An infinity is the largest double on its side, and a narrow float keeps its binary value."""
        dialect, number = self.dialect, self._number(text)
        ends = [
            Branch(self.dialect.among(f"LOWER({text})", [f"{sign}inf", f"{sign}infinity"]), dialect.typed(largest))
            for sign, largest in (("", float_info.max), ("-", -float_info.max))
        ]
        # By way of its text, since PostgreSQL refuses to cast a boolean column to a number even in a dead branch.
        widened = f"CAST(CAST({text} AS REAL) AS {dialect.double_type})"
        return case([*ends, Branch(dialect.is_single(self.column), dialect.not_nan(widened))], number)

    def _category(self) -> str:
        """The listed value that the cell spells, or else its own text where any is allowed."""
        dialect, values = self.dialect, [str(value) for value in self.attribute.values]
        exact = f"{dialect.as_text(self.column)} COLLATE {dialect.collation}"
        branches = [Branch(self.dialect.among(exact, values), exact)] if values else []
        if self.gap_texts:
            branches.append(Branch(self.dialect.among(self._folded(), self.gap_texts), "NULL"))
        for number, value in _by_number(values).items():
            spelling = f"NOT ({self._holds_text()}) AND {self._label()} = {dialect.text(number)}"
            branches.append(Branch(spelling, dialect.literal(value)))
        if self.attribute.verbatim:
            unlisted = when(f"{self._label()} <> ''", exact) if self._is_open() else "NULL"
            branches.append(Branch(self._holds_text(), unlisted))
        other = f"NULLIF({self._label()}, '')" if self._is_open() else None
        near = [Branch(dialect.text(text), dialect.literal(value)) for text, value in _by_text(values).items()]
        if len(set(map(fold, values))) < len(values):
            # Values that differ only in letter case have no folded spelling, but may still have spaces around them.
            branches.append(Branch(self.dialect.among(self._label(), values), self._label()))
        if dialect.name == "sqlite" and (accented := self._accented_in_any_case(values)):
            other = case(accented, other)
        read = case(branches, case(near, other, subject=self._folded()))
        return f"({read}) COLLATE {dialect.collation}" if dialect.name != "postgresql" else read

    def _accented_in_any_case(self, values: Sequence[str]) -> list[Branch]:
        """SQLite's LOWER leaves letters such as É as they are, so GLOB matches each of them in either case."""
        shared, branches = Counter(map(fold, values)), []
        for value in values:
            if not value.isascii() and shared[fold(value)] == 1:
                pattern = "".join(map(_in_either_case, value.removesuffix(".")))
                test = f"{self._folded()} GLOB {self.dialect.text(pattern)}"
                branches.append(Branch(test, self.dialect.literal(value)))
        return branches

    def _trimmed(self) -> str:
        return self.dialect.composed(self.dialect.trim(self._text()))

    def _label(self) -> str:
        return f"{self._trimmed()} COLLATE {self.dialect.collation}"

    def _folded(self) -> str:
        folded = self.dialect.fold(self._trimmed())
        words = [*map(str, self.attribute.values), *self.gap_texts]
        if self.dialect.name == "sqlite" and any(" " in word for word in words):  # It is long, so only where needed.
            folded = self.dialect.single_spaced(folded)
        return f"{folded} COLLATE {self.dialect.collation}"

    def _text(self) -> str:
        """The cell's text. The longer form, which tidies a number, is spared where no number could be valid."""
        words = [*map(str, self.attribute.values), *self.gap_texts]
        if self.is_text and (self._is_open() or any(PLAIN.fullmatch(word) for word in words)):
            if self._was_number():
                return when(self._holds_text(), self.column, self.dialect.short_number(self.column))
            return self.dialect.as_label(self.column)
        return self.dialect.as_text(self.column)

    def _holds_text(self) -> str:
        """Whether the cell was given as text. As a label, the number 101.0 is "101", and the text "101.0" is itself."""
        was_number = self._was_number()
        return fails(was_number) if was_number else self.dialect.is_text(self.column)

    def _was_number(self) -> str | None:
        """Only SQLite keeps the types of JSON. Elsewhere a number comes out as digits that the JSON has not quoted."""
        if self.json is None or self.dialect.name == "sqlite":
            return None
        quoted = f"""'"' || {self.column} || '"'"""
        only_digits = self.sql.strip("BOTH", self.column, "0123456789.-") + " = ''"
        return f"{only_digits} AND {self.sql.find(self.json, quoted)} = 0"

    def _is_open(self) -> bool:
        return self.attribute.open or not self.attribute.values

    def _within_bounds(self) -> str:
        attribute, plain = self.attribute, self.dialect.plain
        if self.is_text and self._is_open():  # A long identifier that was held as a float has lost its last digits.
            number = self.dialect.parse_number(self.dialect.as_text(self.column))
            whole = when(self.dialect.is_float(self.column), f"ABS({number}) <= {LARGEST_INTEGER}", "TRUE")
            return join("AND", [f"{self.value} IS NOT NULL", whole])
        if self.is_text or attribute.type == "boolean":
            return f"{self.value} IS NOT NULL"
        if not self._is_open():
            return self.dialect.among(self.value, attribute.values)
        if attribute.type == "date":
            return f"{self.value} BETWEEN {plain(attribute.low or date.min)} AND {plain(attribute.high or date.max)}"
        low, high = limits(attribute)
        if attribute.type == "number" and attribute.low is None and attribute.high is None:
            return f"ABS({self.value}) < {plain(float('inf'))}"
        between = f"{self.value} BETWEEN {plain(low)} AND {plain(high)}"
        return join("AND", [between, f"{self.value} = ROUND({self.value})"]) if attribute.type == "integer" else between

    def _is_gap(self) -> str:
        """Whether the cell says that it has no value, rather than being unreadable."""
        dialect = self.dialect
        if self.is_text and self._is_open():
            return f"{self.cell} IS NULL"
        text = dialect.trim(self._text())
        signs = [f"{self.column} IS NULL"]
        if self.is_text:
            signs.append(f"COALESCE({text}, '') = ''")
            signs.append(f"NOT ({dialect.is_text(self.column)}) AND {self.dialect.among(f'LOWER({text})', NAN)}")
        else:
            signs.append(f"{dialect.position}({self.gap_words}, ' ' || REPLACE(LOWER({text}), ' ', '_') || ' ') > 0")
        if self.gap_texts:
            signs.append(self.dialect.among(self._folded(), self.gap_texts))
        empty = join("AND", [f"{self.cell} IS NULL", join("OR", signs)])
        return join("OR", [self.dialect.among(self.cell, self.gap_codes), empty]) if self.gap_codes else empty


def gap_words(dialect: Dialect) -> str:
    """The words that stand for a gap, and the empty one, as one text with a space on each side of each."""
    return dialect.text(" ".join(["", "", *sorted(GAPS), ""]))


def _gap_codes(attribute: m.Attribute) -> tuple[list[m.Value], list[str]]:
    """The attribute's codes for a gap: those that are values of its type, and the folded texts of the others."""
    gaps = gap_codes(attribute)
    values: list[m.Value] = []
    if attribute.type == "date":
        values += sorted(gaps.days)
    elif attribute.type in ("number", "integer"):
        values += sorted({*gaps.numbers, *(float(text) for text in gaps.texts & {"inf", "-inf"})})
    known = {spelt(value) for value in values} - {"inf", "-inf"}
    return values, sorted(gaps.texts - known)


def _in_either_case(char: str) -> str:
    """A set of GLOB for one character. In a set, its own signs stand for themselves."""
    forms = {form for form in (char, char.lower(), char.upper(), char.upper().lower()) if len(form) == 1}
    if "σ" in forms:
        forms.add("ς")
    return f"[{''.join(sorted(forms))}]" if len(forms) > 1 or char in "*?[" else char


def _by_text(values: Sequence[str]) -> dict[str, str]:
    """Each value by its folded spellings. Values that would share one are left out."""
    shared = Counter(map(fold, values))
    found = {}
    for value in values:
        if shared[fold(value)] == 1:
            # SQLite changes the case of ASCII letters only, and no engine folds quite as Python does.
            found[fold(value)] = value
            for form in (value, unicodedata.normalize("NFD", value)):
                for spelling in (form.lower(), _ascii_lower(form), _ascii_lower(form.upper())):
                    found[spelling.removesuffix(".")] = value
    numbers = Counter(float(value) for value in values if PLAIN.fullmatch(value))
    for value in values:
        if value.isascii() and value.isdigit() and numbers[float(value)] == 1:
            found.setdefault(f"{int(value)}.0", value)  # As a file has it, once pandas has made the column floats.
    return found


def _ascii_lower(text: str) -> str:
    return "".join(char.lower() if char.isascii() else char for char in text)


def _by_number(values: Sequence[str]) -> dict[str, str]:
    """Values such as "007", by the spelling that they have in a column of numbers."""
    numbers = {value: spelt(float(value)) for value in values if PLAIN.fullmatch(value)}
    shared = Counter(numbers.values())
    return {number: value for value, number in numbers.items() if shared[number] == 1 and number != value}
