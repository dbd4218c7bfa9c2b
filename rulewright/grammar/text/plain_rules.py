"""A fast path for the plainest rules, which make up nearly all of a long rule list or a converted ensemble.

    steady: if age >= 30 and housing in ("own", "free") then "approve" confidence 0.9.
    if debt < 0.5 or debt is missing then { ... }

It is ten times as fast as the grammar, and gives the very same nodes and places. It raises no error of its own: where a
rule holds anything else, it stops and the grammar reads that rule.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from rulewright.errors import Place
from rulewright.grammar import model as m
from rulewright.grammar.checking.limits import MAX_BLOCK_DEPTH
from rulewright.grammar.text.printer import RESERVED
from rulewright.grammar.text.transformer import number_from

# A frozen dataclass is slow to set all of its fields. A field that is never set has its class's default.
_blank, _set = object.__new__, object.__setattr__

_NAME = r"[^\W\d]\w*|`[^`\\\n]+`"
_VALUE = r'-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|"[^"\\\n]*"|true|false'
_COUNT = r"[0-9]+"
_SHARE = r"[0-9]+(?:\.[0-9]+)?"

# After space and comments comes the end of a block, or the start of a rule.
_START = re.compile(rf"\s*+(?:#.*+\s*+|)*+(?:\}}|(?P<rule>(?:(?P<label>{_NAME}): )?(?P<word>if|otherwise) ))")
_TEST = re.compile(
    rf"(?P<name>{_NAME}) (?:(?P<op><=|>=|!=|<|>|=) (?P<value>{_VALUE})|is missing"
    rf"|in \((?P<values>(?:{_VALUE})(?:,\s+(?:{_VALUE}))*)\))\s+(?P<next>and|or|then) "
)
# Space must follow the full stop, or it might be a decimal point.
_END = re.compile(
    rf"\{{|(?P<outcome>{_VALUE})(?:\s+support (?P<support>{_COUNT}))?"
    rf"(?:\s+confidence (?P<confidence>{_SHARE}))?\.(?=\s)"
)
_VALUES = re.compile(_VALUE)


class _NotPlain(Exception):
    """The text at hand is for the grammar to read."""


class PlainRules:
    """Reads one text from start to end, wherever the parser expects a rule."""

    def __init__(self, text: str, file: str | None) -> None:
        self.text, self.file = text, file
        self.position = 0  # how far it has read
        self.line, self.line_start, self.line_end = 0, 0, -1

    def read(self, start: int, blocks: int) -> Iterator[tuple[m.Rule, int]]:
        """The plain rules that follow `start`, inside this many blocks, each with the position of its end."""
        # A nested block that turned out not to be plain is not tried again, so no text is read more than twice.
        if start < self.position or blocks > MAX_BLOCK_DEPTH:
            return
        self.position = start
        try:
            while (opening := _START.match(self.text, self.position)) and opening["rule"]:
                yield self._rule(opening, blocks), self.position
        except _NotPlain:
            return

    def _rule(self, opening: re.Match[str], blocks: int) -> m.Rule:
        rule = _blank(m.Rule)
        _set(rule, "place", self._place(opening.start("rule")))
        self.position = opening.end()
        _, label, word = opening.groups()
        _set(rule, "when", self._condition() if word == "if" else None)
        outcome, support, confidence = self._take(_END).groups()
        _set(rule, "then", _value(outcome) if outcome else self._block(blocks + 1))
        if label:
            _set(rule, "name", _name(label))
        if support:
            _set(rule, "support", _value(support))
        if confidence:
            _set(rule, "confidence", _value(confidence))
        return rule

    def _block(self, blocks: int) -> m.Block:
        if blocks > MAX_BLOCK_DEPTH:
            raise _NotPlain
        rules = []
        while (opening := self._take(_START))["rule"]:
            rules.append(self._rule(opening, blocks))
        return m.Block(tuple(rules))

    def _condition(self) -> m.Condition:
        """Tests that are all joined by `and`, or all by `or`, and the `then` after them."""
        first, joint = self._test()
        if joint == "then":
            return first
        parts, following = [first], joint
        while following == joint:
            part, following = self._test()
            parts.append(part)
        if following != "then":
            raise _NotPlain
        return (m.And if joint == "and" else m.Or)(tuple(parts), place=first.place)

    def _test(self) -> tuple[m.Condition, str]:
        """One test, and the word after it."""
        found: Any = self._take(_TEST)
        name, op, value, values, following = found.groups()
        place = self._place(found.start())
        subject = _blank(m.Name)
        _set(subject, "name", _name(name))
        _set(subject, "place", place)
        if op:
            return _comparison(subject, op, _value(value), self._place(found.start("value"))), following
        if values:
            return m.In(subject, tuple(map(_value, _VALUES.findall(values))), place=place), following
        return m.Missing(subject, place=place), following

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self.text, self.position)
        if found is None:
            raise _NotPlain
        self.position = found.end()
        return found

    def _place(self, position: int) -> Place:
        """The place of a position, which is never before the last one that was asked for."""
        while position > self.line_end:
            self.line, self.line_start = self.line + 1, self.line_end + 1
            self.line_end = self.text.find("\n", self.line_start)
            if self.line_end < 0:
                self.line_end = len(self.text)
        return tuple.__new__(Place, (self.line, position - self.line_start + 1, self.text, self.file, None))


def _comparison(subject: m.Name, op: str, value: m.Value, value_place: Place) -> m.Compare:
    constant, test = _blank(m.Const), _blank(m.Compare)
    _set(constant, "value", value)
    _set(constant, "place", value_place)
    _set(test, "left", subject)
    _set(test, "op", op)
    _set(test, "right", constant)
    _set(test, "place", subject.place)
    return test


def _name(text: str) -> str:
    if text in RESERVED:
        raise _NotPlain
    return text[1:-1] if text[0] == "`" else text


def _value(text: str) -> m.Value:
    if text[0] == '"':
        return text[1:-1]
    if text[0] in "tf":
        return text == "true"
    number = number_from(text)
    if number is None:
        raise _NotPlain
    return number
