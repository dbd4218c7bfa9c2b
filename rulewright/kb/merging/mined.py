"""What mining has put into a knowledge base, told from what users wrote, so that mining again can replace it."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from rulewright.errors import Error
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import walk
from rulewright.kb.merging.attributes import union
from rulewright.kb.merging.renaming import is_mined, read_by, restates, without
from rulewright.records.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


def from_miner(rulebook: Rulebook) -> bool:
    """Whether it holds what mining has just found. Statements that were read from text have a place."""
    actions = (each.place is None and is_mined(each) for each in rulebook.of(m.Action))
    return any(actions) or any(each.place is None and each.kind == "constraint" for each in rulebook.of(m.Claim))


def _is_mined_text(old: Rulebook, new: Rulebook) -> bool:
    """Whether it is what mining found, saved and read back. A rule pasted alone is not, nor an export of `old`."""
    is_whole = any(map(is_mined, new.of(m.Action))) and any(each.flexible for each in new.attributes.values())
    return is_whole and not (old.decisions and restates(old, new))


def inferred_constraints(old: Rulebook, inferred: frozenset[str], new: Rulebook) -> set[str]:
    """The text of each constraint that only mining has stated, once `new` is added."""
    stored, stated = set(map(show, old.of(m.Claim))), set(map(show, new.of(m.Claim)))
    if from_miner(new):
        return (stored & inferred) | ({show(each) for each in new.of(m.Claim) if each.place is None} - stored)
    return (stored & inferred) - (set() if any(map(is_mined, new.of(m.Action))) else stated)


def without_stale(old: Rulebook, inferred: frozenset[str], new: Rulebook, notes: list[str]) -> Rulebook:
    """Mining again replaces what was mined for the same effect, as learning again replaces a decision."""
    if not from_miner(new) and not _is_mined_text(old, new):
        return old
    again = {replace(each, name=None) for each in new.of(m.Action)}
    effects, earlier = {each.effect for each in again}, list(filter(is_mined, old.of(m.Action)))
    actions = [each for each in earlier if each.effect in effects and replace(each, name=None) not in again]
    searched = {name for name, each in new.attributes.items() if each.flexible}
    # Rules for another effect may come from another table, and keep the constraints that this one says nothing of.
    changed = {change.attribute for each in earlier if each.effect not in effects for change in each.changes}
    stated, pairs = set(new.of(m.Claim)), [read_by([each]) for each in new.of(m.Claim)]
    claims = [
        each
        for each in old.of(m.Claim)
        if show(each) in inferred and each not in stated
        if (read := read_by([each])) & searched and (read in pairs or not read & changed)
    ]
    for stale, what in ((actions, "action rules"), (claims, "constraints")):
        if stale:
            notes.append(f"These take the place of {len(stale):,} of the {what} that were mined before.")
    return without(old, [*actions, *claims])


def values_named(rulebook: Rulebook) -> dict[str, set[m.Value]]:
    """The values that action rules and constraints name for each attribute."""
    found: dict[str, set] = {}
    for node in walk(*rulebook.of(m.Action), *rulebook.of(m.Claim)):
        match node:
            case m.Change(name, old, new):
                found.setdefault(name, set()).update((old, new))
            case m.Compare(m.Name(name), _, m.Const(value)):
                found.setdefault(name, set()).add(value)
            case m.In(m.Name(name), values):
                found.setdefault(name, set()).update(values)
    return found


def for_mining(
    rulebook: Rulebook, inferred: Collection[str], table: pd.DataFrame, options: ReadOptions | None
) -> Rulebook:
    """The rulebook without its mined constraints, and with its domains widened to fit a table, as learning does."""
    from rulewright.records.columns import read_column
    from rulewright.records.inferring.attributes import infer_column

    def fitted(each: m.Statement) -> m.Statement:
        if isinstance(each, m.Attribute) and each.name in table:
            cells = table[each.name]
            if read_column(each, cells, options)[1] or cells.hasnans:
                with suppress(Error):  # The miner says what does not fit, if it needs this column.
                    return union(each, infer_column(cells, options, [], find_codes=False).attribute)
        return each

    written = without(rulebook, [each for each in rulebook.of(m.Claim) if show(each) in inferred])
    return replace(written, statements=tuple(map(fitted, written.statements)))
