"""A record's cells as terms: which are valid, how rules read them, and how they are read back from z3."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from sys import float_info

from rulewright.engine.changes.grids import exact, from_exact
from rulewright.engine.lowering.lower import limits
from rulewright.engine.solver.arithmetic import Quantity
from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, Real, Truth
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.records.cells import read_cell


@dataclass(frozen=True)
class Input:
    """One cell: its value, if it is `given`."""

    attribute: m.Attribute
    value: Real
    given: Truth = True

    @staticmethod
    def fixed(f: Formulas, attribute: m.Attribute, value: m.Value | None) -> Input:
        return Input(attribute, ZERO, False) if value is None else Input(attribute, numbered(f, value))

    @staticmethod
    def free(f: Formulas, attribute: m.Attribute) -> Input:
        """Any valid value of an attribute."""
        value: Real
        if attribute.type == "boolean":
            value = f.choose(f.variable("Bool"), ONE, ZERO)
        else:
            value = f.variable("Real") if attribute.type == "number" else f.whole_variable()
        cell = Input(attribute, value, f.variable("Bool") if attribute.optional else True)
        f.require(value, cell.is_valid(f, attribute))
        f.go_together(value, cell.given)
        return cell

    def is_present(self, f: Formulas, attribute: m.Attribute) -> Truth:
        """Whether rules that declare it so find a value here, and not a gap or a code for one."""
        is_text = attribute.type == "text"
        gaps = [numbered(f, each) for each in attribute.missing if isinstance(each, str) == is_text]
        return f.all([self.given, f.negate(f.among(self.value, gaps))])

    def is_valid(self, f: Formulas, attribute: m.Attribute) -> Truth:
        """Whether rules that declare it so accept it."""
        tests = []
        if attribute.values and not attribute.open:
            tests.append(f.among(self.value, (numbered(f, each) for each in attribute.values)))
        if attribute.type == "integer" and self.attribute.type == "number":
            tests.append(f.is_whole(self.value))
        if attribute.type not in ("text", "boolean"):
            low, high = limits(attribute)
            if attribute.type == "date":
                low, high = max(low, date.min.toordinal()), min(high, date.max.toordinal())
            for op, end in (">=", low), ("<=", high):
                if abs(end) < float_info.max:
                    tests.append(f.compare(self.value, op, exact(end)))
        accepted = f.any([f.all(tests), f.among(self.value, map(exact, attribute.code_values))])
        present = self.is_present(f, attribute)
        return f.implies(present, accepted) if attribute.optional else f.all([present, accepted])

    def quantity(self, f: Formulas, attribute: m.Attribute) -> Quantity:
        """Its value to rules that declare it so."""
        present = self.is_present(f, attribute)
        if not isinstance(self.value, str):
            return Quantity(self.value, abs(self.value), present, unit=abs(self.value))
        size = self.value if _is_never_negative(self.attribute) else f.magnitude(self.value)
        return Quantity(self.value, size, present, unit=None if self.attribute.type == "number" else ONE)

    def read(self, number: Fraction, words: Sequence[str]) -> m.Value:
        """The value that z3's number stands for, given the words in the order of their numbers."""
        if self.attribute.type != "text":
            return from_exact(self.attribute, number)
        index = int(number)
        if 0 <= index < len(words):
            return words[index]
        # Each other number is a word of its own that the rules do not name, in any letter case.
        serial = 2 * (index - len(words)) if index >= 0 else -2 * index - 1
        text = f"other {serial}" if serial else "other"
        named = {word.casefold() for word in words}
        while text in named:
            text = f"an{text}"
        return text


def free_inputs(f: Formulas, attributes: Mapping[str, m.Attribute]) -> dict[str, Input]:
    return {name: Input.free(f, attribute) for name, attribute in attributes.items()}


def plain_value(attribute: m.Attribute) -> m.Value | None:
    """A valid value that looks ordinary, or None if none comes to mind."""
    usual: dict[str, m.Value] = {"text": "other", "boolean": False, "date": date(2000, 1, 1)}
    tries = *attribute.values[:1], usual.get(attribute.type, 0), attribute.low, attribute.high
    return next((value for value in tries if value is not None and is_valid_cell(attribute, value)), None)


def is_valid_cell(attribute: m.Attribute, value: m.Value | None) -> bool:
    try:
        return read_cell(attribute, value) == value
    except DataError:
        return False


def numbered(f: Formulas, value: m.Value) -> Fraction:
    """The number that stands for any value."""
    return f.word(value) if isinstance(value, str) else exact(value)


def _is_never_negative(attribute: m.Attribute) -> bool:
    if attribute.type in ("text", "boolean", "date"):
        return True  # A word's size is never used.
    return attribute.low is not None and all(exact(each) >= 0 for each in (attribute.low, *attribute.code_values))
