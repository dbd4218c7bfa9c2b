"""A record's cells as terms: which are valid, how rules read them, and how they are read back from z3."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, timezone
from fractions import Fraction
from sys import float_info
from typing import Any

from rulewright.engine.changes.grids import exact, from_exact
from rulewright.engine.lowering.lower import limits
from rulewright.engine.solver.arithmetic import Quantity
from rulewright.engine.solver.formulas import ONE, ZERO, Formulas, Real, Term, Truth
from rulewright.engine.solver.values import DAY, HOUR, SECOND, Items, Moment, Slot, Value, last_resort, single
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.records.cells import read_cell
from rulewright.records.structured import item_attribute

SLOTS = 6  # items of a list that are reasoned about one by one
FEW_INTEGERS = 32  # A function is worked out for each value of an integer that has no more than these.
LONGEST_LIST = 10_000  # that is made for a witness


@dataclass(frozen=True)
class Input:
    """One cell: its value, if it is `given`. That is the length of a list, and the day of a timestamp."""

    attribute: m.Attribute
    value: Real
    given: Truth = True
    items: tuple[Input, ...] = ()  # the first of a list
    clock: Real = ZERO
    offset: Real = ZERO

    @staticmethod
    def fixed(f: Formulas, attribute: m.Attribute, value: Any) -> Input:
        if value is None:
            return Input(attribute, ZERO, False)
        if m.is_list(attribute.type):
            items = tuple(Input.fixed(f, item_attribute(attribute), item) for item in value)
            return Input(attribute, Fraction(len(items)), items=items)
        if attribute.type == "timestamp":
            moment = Moment.constant(value)
            return Input(attribute, moment.day, clock=moment.clock, offset=moment.offset)
        return Input(attribute, numbered(f, value))

    @staticmethod
    def free(f: Formulas, attribute: m.Attribute) -> Input:
        """Any valid value of an attribute."""
        value: Real
        if attribute.type == "boolean":
            value = f.choose(f.variable("Bool"), ONE, ZERO)
        else:
            value = f.variable("Real") if attribute.type == "number" else f.whole_variable()
        cell = Input(attribute, value, f.variable("Bool") if attribute.optional else True)
        if m.is_list(attribute.type):
            cell = replace(cell, items=tuple(Input.free(f, item_attribute(attribute)) for _ in range(SLOTS)))
            f.require(value, f.compare(value, ">=", ZERO))
            last_resort(f, value, f.compare(value, ">", Fraction(LONGEST_LIST)))
        elif attribute.type == "timestamp":
            cell = replace(cell, clock=_time(f, SECOND, least=ZERO), offset=_time(f, HOUR / 4, least=1 - DAY))
        f.require(value, cell.is_valid(f, attribute))
        f.go_together(value, cell.given, cell.clock, cell.offset, *(item.value for item in cell.items))
        return cell

    def is_present(self, f: Formulas, attribute: m.Attribute) -> Truth:
        """Whether rules that declare it so find a value here, and not a gap or a code for one."""
        if is_structured(attribute):
            return self.given
        is_text = attribute.type == "text"
        gaps = [numbered(f, each) for each in attribute.missing if isinstance(each, str) == is_text]
        return f.all([self.given, f.negate(f.among(self.value, gaps))])

    def is_valid(self, f: Formulas, attribute: m.Attribute) -> Truth:
        """Whether rules that declare it so accept it."""
        if is_structured(attribute):
            tests = [f.implies(there, item.is_valid(f, item_attribute(attribute))) for there, item in self._slots(f)]
            if attribute.type == "timestamp":
                tests.append(f.between(self.value, ONE, exact(date.max)))
            return f.implies(self.given, f.all(tests)) if attribute.optional else f.all([self.given, *tests])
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

    def _slots(self, f: Formulas) -> list[tuple[Truth, Input]]:
        return [(f.compare(self.value, ">", Fraction(i)), item) for i, item in enumerate(self.items)]

    def sample(self, f: Formulas, attribute: m.Attribute, texts: Sequence[str]) -> None:
        """Say which values functions are to be worked out for: those that are listed, and these if it is free text."""
        for item in self.items:
            item.sample(f, item_attribute(attribute), texts)
        if isinstance(self.value, str) and not self.items:
            likely = [*attribute.values, *_few_integers(attribute), *(texts if is_free_text(attribute) else ())]
            f.samples.setdefault(self.value, [numbered(f, value) for value in likely])

    def as_declared(self, f: Formulas, attribute: m.Attribute) -> Value:
        """Its value to rules that declare it so."""
        present = self.is_present(f, attribute)
        if m.is_list(attribute.type):
            slots = (
                Slot(there, single(item.as_declared(f, item_attribute(attribute)))) for there, item in self._slots(f)
            )
            return Items(tuple(slots), self.value, present, f.compare(self.value, ">", Fraction(len(self.items))))
        if attribute.type == "timestamp":
            return Moment(self.value, self.clock, self.offset, present)
        if not isinstance(self.value, str):
            return Quantity(self.value, abs(self.value), present, unit=abs(self.value))
        size = self.value if _is_never_negative(self.attribute) else f.magnitude(self.value)
        return Quantity(self.value, size, present, unit=None if self.attribute.type == "number" else ONE)

    def read(self, solved: Callable[[Term], Any], words: Sequence[str]) -> Any:
        """The cell, given what z3 has `solved` each term to be, and the words in the order of their numbers."""
        if not solved(self.given):
            return None
        number = solved(self.value)
        if m.is_list(self.attribute.type):
            items = [item.read(solved, words) for item in self.items[: int(number)]]
            return (*items, *items[-1:] * (min(int(number), LONGEST_LIST) - len(items)))
        if self.attribute.type == "timestamp":
            return timestamp(number, solved(self.clock), solved(self.offset))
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


def is_free_text(attribute: m.Attribute) -> bool:
    """Whether it, or each of its items, may be any text."""
    return m.item_kind(attribute.type) == "text" and (attribute.open or not attribute.values)


def is_structured(attribute: m.Attribute) -> bool:
    return m.is_list(attribute.type) or attribute.type == "timestamp"


def _time(f: Formulas, usual_unit: Fraction, least: Fraction) -> Real:
    """Any number of microseconds under a day. It is a whole number of the usual unit, if that will do."""
    units, rest = f.whole_variable(), f.whole_variable()
    time = f.add([f.multiply(usual_unit, units), rest])
    f.require(units, f.all([f.between(rest, ZERO, usual_unit - 1), f.between(time, least, DAY - 1)]))
    last_resort(f, units, f.compare(rest, "!=", ZERO))
    return time


def timestamp(day: Fraction, clock: Fraction, offset: Fraction) -> datetime:
    """The timestamp that a `Moment` of constants stands for."""
    midnight = datetime.fromordinal(int(day)).replace(tzinfo=timezone(timedelta(microseconds=int(offset))))
    return midnight + timedelta(microseconds=int(clock))


def free_inputs(f: Formulas, attributes: Mapping[str, m.Attribute]) -> dict[str, Input]:
    return {name: Input.free(f, attribute) for name, attribute in attributes.items()}


def plain_value(attribute: m.Attribute) -> Any:
    """A valid value that looks ordinary, or None if none comes to mind."""
    if m.is_list(attribute.type):
        return ()
    if attribute.type == "timestamp":
        return datetime(2000, 1, 1, 12, tzinfo=UTC)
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


def _few_integers(attribute: m.Attribute) -> range:
    """Every value of an integer whose range is short enough for a function of it to be tabulated."""
    low, high = attribute.low, attribute.high
    if attribute.type == "integer" and isinstance(low, int) and isinstance(high, int) and high - low < FEW_INTEGERS:
        return range(low, high + 1)
    return range(0)


def _is_never_negative(attribute: m.Attribute) -> bool:
    if attribute.type in ("text", "boolean", "date"):
        return True  # A word's size is never used.
    return attribute.low is not None and all(exact(each) >= 0 for each in (attribute.low, *attribute.code_values))
