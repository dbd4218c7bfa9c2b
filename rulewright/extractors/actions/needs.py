"""What action rules ask of a record, and whether any record could follow several of them at once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from rulewright.engine.changes.moves import start, within
from rulewright.grammar import model as m
from rulewright.grammar.partition import partitions, subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import conjuncts

# For each attribute that is relied on, the cells that a record may be in before and after the changes.
Needs = Mapping[str, tuple[int, int]]


class Records:
    """The records that a rulebook's attributes and constraints allow, as far as tests of single attributes tell."""

    def __init__(self, rulebook: Rulebook, tests: Iterable[m.Condition | None]) -> None:
        claims = [claim for claim in rulebook.of(m.Claim) if claim.kind == "constraint"]
        self.cuts = cuts = partitions(rulebook.attributes, [*tests, *claims])
        self.limits: dict[str, int] = {}
        # If the first attribute is surely in the first cells, the second must be in the second.
        self.links: list[tuple[str, int, str, int]] = []
        for claim in claims:
            for then in conjuncts(claim.then):
                if (second := subject(then) or "") not in cuts:
                    continue
                allowed = cuts[second].mask(then)
                if claim.when is None:
                    self.limits[second] = self.limits.get(second, -1) & allowed
                elif (first := subject(claim.when) or "") in cuts:
                    when = cuts[first].mask(claim.when)
                    self.links += [(first, when, second, allowed), (second, ~allowed, first, ~when)]

    def needs(self, rule: m.Action) -> Needs:
        needs: dict[str, tuple[int, int]] = {}
        for name, before, after in asked(rule):
            if cut := self.cuts.get(name):
                old, new = needs.get(name, (cut.possible, cut.possible & self.limits.get(name, -1)))
                needs[name] = old & cut.mask(before), new & (cut.mask(after) if after else -1)
        return needs

    def merge(self, one: Needs, two: Needs, changed: Collection[str]) -> Needs | None:
        """What both ask, or None if no record could meet both and have just these attributes changed."""
        merged = dict(one)
        for name, (before, after) in two.items():
            old, new = one.get(name, (before, after))
            merged[name] = old & before, new & after
        made = {name: (before, after if name in changed else before) for name, (before, after) in merged.items()}
        return merged if all(map(all, merged.values())) and self._allows(made, changed) else None

    def _allows(self, cells: dict[str, tuple[int, int]], changed: Collection[str]) -> bool:
        narrowing = True
        while narrowing:
            narrowing = False
            for first, when, second, allowed in self.links:
                if first not in cells:
                    continue
                before, after = (-1 if side & ~when else allowed for side in cells[first])
                if second not in changed:
                    before = after = before & after
                old, new = held = cells.get(second, (self.cuts[second].possible,) * 2)
                if (narrowed := (old & before, new & after)) != held:
                    if not all(narrowed):
                        return False
                    cells[second], narrowing = narrowed, True
        return True


def asked(rule: m.Action) -> Iterator[tuple[str, m.Condition, m.Condition | None]]:
    """What a rule asks of single attributes: a test that holds before it, and one that holds after, if any."""
    changed = {change.attribute for change in (*rule.changes, rule.effect)}
    for test in conjuncts(rule.when):
        if name := subject(test):
            yield name, test, None if name in changed else test
    for change in rule.changes:
        yield change.attribute, start(change), within(change.attribute, change.new)
