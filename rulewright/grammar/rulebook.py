"""The Rulebook: what the parser and every extractor return."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypedDict, Unpack

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import as_field
from rulewright.grammar.index import Index
from rulewright.grammar.origin import Origin
from rulewright.grammar.text.positions import relations_first
from rulewright.grammar.text.printer import print_statements
from rulewright.grammar.training_bounds import within_training
from rulewright.grammar.walk import leaves, names, walk

FREE_BANDS = 10  # Cutting a score into this many grades adds nothing for a reader to learn, so it counts as no terms.
MOST_WHOLE_CLASSES = 21  # Whole numbers may be grades or codes, as from 0 to 20.


class AttributeKeywords(TypedDict, total=False):
    """The fields of an `Attribute` that `declare` sets, as Python may give them. None takes a setting away."""

    type: m.Type
    values: Iterable[m.Value] | None
    open: bool
    ordered: bool
    low: m.Value | None
    high: m.Value | None
    optional: bool
    flexible: bool
    step: float | None
    cost: float | None
    per: float | None
    costs: Mapping[tuple[Any, Any], float] | Iterable[tuple[m.Value, m.Value, float]] | None
    direction: Literal["rises", "falls"] | None
    floor: m.Value | None
    ceiling: m.Value | None
    called: str | None
    unit: str | None
    reason: m.Reason | str | None
    missing: Iterable[m.Value] | m.Value | None
    codes: Mapping[Any, str | None] | Iterable[float | tuple[float, str | None]] | float | None
    percent: Literal["points", "fraction"] | None
    decimal: Literal[".", ","] | None
    dates: Literal["dmy", "mdy", "ymd"] | None
    verbatim: bool
    protected: bool


@dataclass(frozen=True, eq=False)
class Rulebook(Index):
    """Statements, and the origin of each learned decision. Equality ignores origins and comments.

    It also ignores whether the declarations all come first or all come last.
    """

    origins: tuple[Origin, ...] = ()
    home: object = None
    """The knowledge base that it was read from, if any (`kb/home.py`). An engine reads that one's facts too."""

    def __str__(self) -> str:
        return print_statements(self.statements)

    def __repr__(self) -> str:
        return f"<Rulebook {self.version}: {len(self.statements)} statements, {self.terms} terms>"

    def _repr_html_(self) -> str:
        from rulewright.grammar.html.listing import notebook_html

        return notebook_html(self.statements, self.version, self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rulebook) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @cached_property
    def _digest(self) -> str:
        declarations, rest = self._declarations_apart()
        ordered = (*declarations, *rest) if self.statements == (*rest, *declarations) else self.statements
        return hashlib.sha256(print_statements(ordered, comments=False).encode()).hexdigest()

    def _declarations_apart(self) -> tuple[list[m.Attribute], list[m.Statement]]:
        return self.of(m.Attribute), [each for each in self.statements if not isinstance(each, m.Attribute)]

    def rules_first(self) -> Rulebook:
        """An equal rulebook that prints its declarations last, if they all come first in this one."""
        declarations, rest = self._declarations_apart()
        return replace(self, statements=(*rest, *declarations)) if self.statements == (*declarations, *rest) else self

    @property
    def version(self) -> str:
        """A short hash of the statements."""
        return self._digest[:12]

    @property
    def origin(self) -> Origin | None:
        """The origin of the last learned decision, if there is one."""
        return self.origins[-1] if self.origins else None

    def summary(self) -> str:
        """How each learned decision was made and how well it did, as comments of the rule language."""
        paragraphs = []
        for origin in self.origins:
            name = json.dumps(origin.decision, ensure_ascii=False)
            scores = origin.scores.summary(self.part(origin.decision).terms)
            paragraphs.append(f"# {name} came from the method {origin.method}.\n{scores}")
        return "\n\n".join(paragraphs)

    def to_dict(self) -> dict[str, Any]:
        """The rules' text, size, version and origins, as plain data."""
        origins = [origin.to_dict() for origin in self.origins]
        return {"rules": str(self), "terms": self.terms, "version": self.version, "origins": origins}

    @property
    def protected(self) -> list[str]:
        """The names of the protected attributes."""
        return [name for name, each in self.attributes.items() if each.protected]

    def beside(self, relations: Container[str]) -> Rulebook:
        """A copy for a knowledge base with these `relations`. A call of such a name reads it, and not a function."""
        statements = relations_first(self.statements, relations)
        return self if statements is self.statements else replace(self, statements=statements)

    def range_of(self, decision: str) -> tuple[str, ...]:
        """The `let`s that give the low and the high end of the range of `decision`, if the rules have both."""
        ends = []
        for wanted in (f"{decision}_low", f"{decision}_high"):
            # Where a column had taken the name, the learner put underscores after it.
            named = [name for name in self.lets if name.rstrip("_") == wanted and decision in self.reads[name]]
            ends += named[:1]
        return tuple(ends) if len(ends) == 2 else ()

    def gives_amount(self, decision: str) -> bool:
        """Whether `decision` was learned as an amount, has a range, or is a tree of means."""
        learned = any(origin.decision == decision and origin.settings.amount for origin in self.origins)
        return learned or bool(self.range_of(decision)) or _gives_means(self.decisions.get(decision))

    def decision(self, name: str | None = None) -> m.Decision:
        """The decision with this `name`, or the only one."""
        if name in self.decisions:
            return self.decisions[name]
        if name is None and len(self.decisions) == 1:
            return next(iter(self.decisions.values()))
        if not self.decisions:
            raise DataError("The rules hold no decision.")
        if name is None:
            raise DataError(f"Name one of the decisions: {', '.join(self.decisions)}.")
        raise DataError(f'There is no decision "{name}".{did_you_mean(name, self.decisions)}')

    def part(self, decision: str) -> Rulebook:
        """This `decision` alone, with its range and the attributes, scores, decisions and relations that it reads."""
        chosen = self.decision(decision).name
        needed = set(self.needs([chosen, *self.range_of(chosen)]))
        named = self.attributes | self.derived
        origins = tuple(origin for origin in self.origins if origin.decision in needed)
        kept = [statement for name, statement in named.items() if name in needed]
        return Rulebook((*kept, *self._logic_behind(kept)), origins, self.home)

    def _logic_behind(self, readers: Iterable[m.Statement]) -> list[m.Statement]:
        """The declarations, facts and rules of the relations that these statements read, directly or not."""
        about: dict[str, list[m.Statement]] = {}
        for each in self.statements:
            match each:
                case m.Relation(name) | m.Fact(m.Atom(name)) | m.Clause(m.Atom(name)):
                    about.setdefault(name, []).append(each)
        found: list[m.Statement] = []
        while readers:
            read = [node.relation for node in walk(*readers) if isinstance(node, m.Atom)]
            readers = [each for name in read for each in about.pop(name, ())]
            found += readers
        return found

    @cached_property
    def terms(self) -> int:
        """The size: mentions of attributes in decisions and scores, with tests on scores past the first ten."""
        mentions = bands = 0
        for node in walk(*self.derived.values()):
            if isinstance(node, m.Name):
                mentions += node.name in self.attributes
            elif isinstance(node, m.Compare | m.In | m.Missing):
                read = names(node)
                bands += any(name in self.scores for name in read)
                if isinstance(node, m.In) and any(name in self.attributes for name in read):
                    mentions += (len(node.values) - 1) // m.VALUES_PER_TERM
        return mentions + max(0, bands - FREE_BANDS)

    def declare(self, attribute: str, /, **fields: Unpack[AttributeKeywords]) -> Rulebook:
        """A copy in which an attribute has these fields, such as `flexible=True, cost=1, per=1000`.

        As a learned number or date becomes flexible, it is bounded by the range of its training rows, on each side
        for which it is given no `floor` or `ceiling`.

        Args:
            attribute: The attribute's name.
            **fields: Its new settings, named as in `AttributeKeywords`. None takes a setting away.
        """
        from rulewright.grammar.checking.statements import check  # Deciding from stored rules never loads it.

        if not isinstance(attribute, str) or attribute not in self.attributes:
            raise DataError(f'There is no attribute "{attribute}".{did_you_mean(attribute, self.attributes)}')
        old = self.attributes[attribute]
        known = vars(old).keys() - {"name", "place", "comments"}
        for unknown in fields.keys() - known:
            raise DataError(f'An attribute has no setting "{unknown}".{did_you_mean(unknown, known)}')
        new = replace(old, place=None, **{key: as_field(key, value) for key, value in fields.items()})
        if new.flexible and not old.flexible:
            new = within_training(new, self.origins, given=fields)
        declared = replace(self, statements=tuple(new if each is old else each for each in self.statements))
        # What an attribute can hold matters to the rules that test it.
        holds = {"type", "values", "open", "ordered", "low", "high", "missing", "codes"}
        check(declared if fields.keys() & holds else Rulebook((new,)))
        return declared


def _gives_means(decision: m.Decision | None) -> bool:
    """Whether each rule gives a number and counts its rows, but says nothing of how often it is right."""
    means = []
    for leaf in leaves(decision) if decision and not decision.chances else ():
        rule = leaf.rule
        if rule.support is None or rule.confidence is not None or rule.seen or type(rule.then) not in (int, float):
            return False
        means.append(rule.then)
    return any(mean not in range(MOST_WHOLE_CLASSES) for mean in means)
