"""Names in a rulebook that is to be stored: who reads them, and new ones for those that a learner finds taken."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import rewrite, walk
from rulewright.records.cells import listed
from rulewright.records.names import numbered

LABELLED = (m.Action, m.Claim, m.Monotone, m.Example)


def is_mined(action: m.Action) -> bool:
    return None not in (action.support, action.confidence, action.uplift, action.shift)


def without(rulebook: Rulebook, statements: Iterable[m.Statement]) -> Rulebook:
    """The rulebook less these very statements, and not others that are equal to them."""
    gone = set(map(id, statements))
    return Rulebook(tuple(each for each in rulebook.statements if id(each) not in gone), rulebook.origins)


def read_by(statements: Iterable[m.Statement]) -> set[str]:
    """The attributes, scores and decisions that these statements name."""
    found: set[str] = set()
    for node in walk(*statements):
        match node:
            case m.Name(name) | m.Change(name):
                found.add(name)
            case m.Example(record):
                found.update(name for name, _ in record)
    return found


def parts_of(rulebook: Rulebook, roots: Iterable[str]) -> set[str]:
    """These names and all that they read, without going on through the other decisions that they read."""
    stack = list(roots)
    found = set(stack)
    while stack:
        more = [name for name in rulebook.reads.get(stack.pop(), ()) if name not in found]
        found.update(more)
        stack += [name for name in more if name not in rulebook.decisions]
    return found


def own_scores(rulebook: Rulebook, decisions: set[str]) -> set[str]:
    """The scores that these decisions read, and nothing else does."""
    parts = parts_of(rulebook, decisions) & rulebook.scores.keys()
    own = parts | decisions
    others = (s for s in rulebook.statements if not (isinstance(s, m.Score | m.Decision) and s.name in own))
    return parts - parts_of(rulebook, read_by(others) - decisions)


def learned_ranges(rulebook: Rulebook, decisions: Iterable[str]) -> set[str]:
    """The ends of the ranges that were learned with these decisions, and so are true of no others."""
    learned = {origin.decision for origin in rulebook.origins}
    return {end for name in learned.intersection(decisions) for end in rulebook.range_of(name)}


def gist_of(statement: m.Statement) -> str:
    """A statement as text, for an action rule without its name and measures."""
    if isinstance(statement, m.Action):
        return show(m.Action(statement.when, statement.changes, statement.effect))
    return show(statement)


def labels_of(statement: m.Statement) -> dict[str, m.Node]:
    """The rule names that a statement uses up."""
    if isinstance(statement, m.Decision):
        return {node.name: node for node in walk(statement) if isinstance(node, m.Rule) and node.name}
    return {statement.name: statement} if isinstance(statement, LABELLED) and statement.name else {}


def _free(name: str, taken: set[str]) -> str:
    found = next(each for each in numbered(name) if each not in taken)
    taken.add(found)
    return found


def with_free_names(old: Rulebook, new: Rulebook, notes: list[str]) -> Rulebook:
    """A learner or a miner picks names without knowing what is stored, so those that are taken give way."""
    new = _without_decided(old, new, notes)
    learned = [origin.decision for origin in new.origins if origin.decision in new.decisions]
    renamed = _free_decisions(old, new, learned, notes)
    for name, now in list(renamed.items()):
        renamed |= {end: now + end.removeprefix(name) for end in new.range_of(name)}
    replaced = {renamed.get(name, name) for name in new.decisions}
    staying = [each for each in old.statements if not (isinstance(each, m.Decision) and each.name in replaced)]
    renamed |= _free_scores(old, new, learned, renamed, notes)
    labels = _free_labels(old, new, staying, {name: renamed.get(name, name) for name in learned})
    moved = [(name, now) for name, now in labels.items() if now]
    if moved:
        (name, now), others = moved[0], len(moved) - 1
        more = f", and {others:,} more are renamed likewise" if others else ""
        notes.append(f'To keep rule names unique, "{name}" is stored as "{now}"{more}.')
    if not renamed and not labels:
        return new
    origins = tuple(replace(each, decision=renamed.get(each.decision, each.decision)) for each in new.origins)
    return Rulebook(tuple(_renamed(each, renamed, labels) for each in new.statements), origins)


def _without_decided(old: Rulebook, new: Rulebook, notes: list[str]) -> Rulebook:
    """Mining finds constraints on any column of its table, and a stored decision may have taken one's name."""
    clash = new.attributes.keys() & old.decisions.keys()
    if not clash or not any(map(is_mined, new.of(m.Action))):
        return new
    clash -= read_by(each for each in new.statements if not isinstance(each, m.Claim))
    if not clash:
        return new
    notes.append(f"Left out the constraints on {listed(sorted(clash))}, which is a stored decision.")
    kept = (s for s in new.statements if clash.isdisjoint([s.name] if isinstance(s, m.Attribute) else read_by([s])))
    return Rulebook(tuple(kept), new.origins)


def _free_decisions(old: Rulebook, new: Rulebook, learned: list[str], notes: list[str]) -> dict[str, str]:
    """New names for learned decisions. Each is the same every time, so that learning again replaces the last."""
    written = old.decisions.keys() - {origin.decision for origin in old.origins}
    taken = {*old.attributes, *old.scores, *old.lets, *written, *new.attributes, *new.scores, *new.decisions}
    held, renamed = old.attributes | old.scores | old.lets, {}
    for name in learned:
        ends = [end for end in new.range_of(name) if end not in old.range_of(name)]
        if clash := next((each for each in (name, *ends) if each in held), None):
            renamed[name] = _free(f"{name}_predicted", taken)
            notes.append(f'The decision is stored as "{renamed[name]}", as stored rules read "{clash}".')
    return renamed


def _free_scores(
    old: Rulebook, new: Rulebook, learned: list[str], renamed: Mapping[str, str], notes: list[str]
) -> dict[str, str]:
    """New names for learned scores that differ from a stored statement of their name, unless that goes anyway."""
    going = own_scores(old, {renamed.get(name, name) for name in new.decisions})
    taken = {name for each in (old, new) for name in (*each.attributes, *each.reads)} - (going - new.scores.keys())
    stored, found = old.attributes | old.derived, dict[str, str]()
    for decision in learned:
        scores = parts_of(new, [decision]) & new.scores.keys()
        for name in sorted(scores.difference(renamed, found, going)):
            if name in stored and stored[name] != new.scores[name]:
                found[name] = _free(f"{renamed.get(decision, decision)}_{name}", taken)
                notes.append(f'The score "{name}" is stored as "{found[name]}", because that name is taken.')
    return found


def _free_labels(
    old: Rulebook, new: Rulebook, staying: list[m.Statement], learned: Mapping[str, str]
) -> dict[str, str | None]:
    """New names for the rules of learned decisions, and for mined action rules, whose own are taken."""
    stored = {gist_of(each): each.name for each in old.of(m.Action)} if new.of(m.Action) else {}
    held = {name for each in staying for name in labels_of(each)}
    taken = held | {name for each in new.statements for name in labels_of(each)}
    labels: dict[str, str | None] = {}
    edited = restates(old, new)
    for each in new.statements:
        if isinstance(each, m.Decision) and each.name in learned:
            labels |= {name: _free(f"{learned[each.name]}_{name}", taken) for name in labels_of(each) if name in held}
        elif isinstance(each, m.Action) and each.name and is_mined(each) and not edited:
            if (gist := gist_of(each)) in stored:  # Mined again: the stored rule takes the new measures.
                labels[each.name] = stored.pop(gist)
            elif each.name in held:
                labels[each.name] = _free(each.name, taken)
    return {name: now for name, now in labels.items() if name != now}


def restates(old: Rulebook, new: Rulebook) -> bool:
    """Whether the new rules are text that declares all that is stored, as an edited export does."""
    written = all(each.place for each in new.statements)
    return written and old.attributes.keys() <= new.attributes.keys() and old.decisions.keys() <= new.decisions.keys()


def _renamed(statement: m.Statement, renamed: Mapping[str, str], labels: Mapping[str, str | None]) -> m.Statement:
    def change(node: Any) -> Any:
        table = renamed if isinstance(node, m.Name | m.Score | m.Let | m.Decision) else labels
        return replace(node, name=table[node.name]) if getattr(node, "name", None) in table else node

    return statement if isinstance(statement, m.Attribute | m.Relation) else rewrite(statement, change)
