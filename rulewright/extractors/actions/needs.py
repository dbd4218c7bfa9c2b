"""What action rules ask of a record, and whether any record could follow several of them at once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from rulewright.engine.changes.moves import start, within
from rulewright.grammar import model as m
from rulewright.grammar.partition import partitions, subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import conjuncts

ANY_CELL = -1  # A set of an attribute's cells, as `Partition` numbers them, is the bits of an integer.


class Cells(NamedTuple):
    """The cells of one attribute that a record may be in before the changes, and after them."""

    before: int
    after: int

    def __and__(self, other: Cells) -> Cells:
        return Cells(self.before & other.before, self.after & other.after)

    @property
    def is_possible(self) -> bool:
        return bool(self.before and self.after)


class _Implication(NamedTuple):
    """If the attribute `cause` is surely within the cells `when`, then `effect` must be within the cells `then`."""

    cause: str
    when: int
    effect: str
    then: int


Needs = Mapping[str, Cells]  # for each attribute that is relied on


class Records:
    """The records that a rulebook's attributes and constraints allow, as far as tests of single attributes tell."""

    def __init__(self, rulebook: Rulebook, tests: Iterable[m.Condition | None]) -> None:
        claims = [claim for claim in rulebook.of(m.Claim) if claim.kind == "constraint"]
        self.cuts = cuts = partitions(rulebook.attributes, [*tests, *claims])
        self.allowed_after: dict[str, int] = dict.fromkeys(cuts, ANY_CELL)  # by constraints with no condition
        self.implications: list[_Implication] = []
        for claim in claims:
            for part in conjuncts(claim.then):
                effect = subject(part)
                if effect not in cuts:
                    continue
                then = cuts[effect].mask(part)
                if claim.when is None:
                    self.allowed_after[effect] &= then
                elif (cause := subject(claim.when)) in cuts:
                    when = cuts[cause].mask(claim.when)
                    self.implications.append(_Implication(cause, when, effect, then))
                    self.implications.append(_Implication(effect, ~then, cause, ~when))  # its contrapositive

    def needs(self, rule: m.Action) -> Needs:
        needs: dict[str, Cells] = {}
        for name, before, after in asked(rule):
            if cut := self.cuts.get(name):
                so_far = needs.get(name, Cells(cut.possible, cut.possible & self.allowed_after[name]))
                needs[name] = so_far & Cells(cut.mask(before), cut.mask(after) if after else ANY_CELL)
        return needs

    def merge(self, one: Needs, two: Needs, changed: Collection[str]) -> Needs | None:
        """What both ask, or None if no record could meet both and have just these attributes changed."""
        merged = {**one, **{name: cells & one.get(name, cells) for name, cells in two.items()}}
        if not all(cells.is_possible for cells in merged.values()):
            return None
        made = {name: x if name in changed else Cells(x.before, x.before) for name, x in merged.items()}
        return merged if self._allows(made, changed) else None

    def _allows(self, cells: dict[str, Cells], changed: Collection[str]) -> bool:
        """Narrow the cells by each implication until none changes, and say whether every attribute has some left."""
        narrowing = True
        while narrowing:
            narrowing = False
            for cause, when, effect, then in self.implications:
                if cause not in cells:
                    continue
                before, after = (ANY_CELL if side & ~when else then for side in cells[cause])
                if effect not in changed:
                    before = after = before & after
                possible = self.cuts[effect].possible
                so_far = cells.get(effect, Cells(possible, possible))
                narrowed = so_far & Cells(before, after)
                if narrowed != so_far:
                    if not narrowed.is_possible:
                        return False
                    cells[effect], narrowing = narrowed, True
        return True


def asked(rule: m.Action) -> Iterator[tuple[str, m.Condition, m.Condition | None]]:
    """What a rule asks of single attributes: a test that holds before it, and one that holds after, if any."""
    changed = {change.attribute for change in (*rule.changes, rule.effect)}
    for test in conjuncts(rule.when):
        if name := subject(test):
            yield name, test, None if name in changed else test
    for change in rule.changes:
        yield change.attribute, start(change), within(change.attribute, change.new)
