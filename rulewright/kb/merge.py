"""A rulebook added to the stored one: what it replaces, what stays, and what must be renamed or refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.printer import identifier, show
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import rewrite, walk
from rulewright.kb.attributes import Uses, merge_attribute, reading, settings
from rulewright.records.cells import listed

_LABELLED = (m.Action, m.Claim, m.Monotone, m.Example)


@dataclass(frozen=True)
class Merged:
    whole: Rulebook
    added: Rulebook  # the new statements, under the names that they ended up with
    inferred: frozenset[str]
    notes: tuple[str, ...]


def merge(old: Rulebook, inferred: frozenset[str], new: Rulebook) -> Merged:
    """`old` with `new` added. `inferred` names the attributes of `old` whose domains no user wrote."""
    notes: list[str] = []
    learned = {origin.decision for origin in new.origins}
    decided, mined = set(new.needs(new.decisions)), [each for each in new.of(m.Action) if _is_mined(each)]
    guessed = set(new.needs(learned)) | (new.attributes.keys() - decided if mined else set())
    if old.statements:
        new = _with_free_names(old, new, notes)
    others = [name for name in old.decisions if name not in new.decisions]
    readers: dict[str, list[str]] = {}
    for decision in others:
        for name in _own(old, [decision]):
            readers.setdefault(name, []).append(decision)

    keys = set(_keys(new))
    staying = [each for each, key in zip(old.statements, _keys(old)) if key not in keys]
    # Mining again replaces what was mined for that effect, as learning again does. Rules from a file only add.
    effects = {each.effect for each in mined if each.place is None}
    stale = {id(each) for each in staying if isinstance(each, m.Action) and _is_mined(each) and each.effect in effects}
    if stale:
        staying = [each for each in staying if id(each) not in stale]
        notes.append(f"Replaced the action rules mined before: {len(stale):,} of them were not found again.")
    superseded = _own(old, new.decisions)
    # What only a replaced decision read goes with it, unless a user has put something into it.
    roots = [s for s in staying if not (isinstance(s, m.Attribute | m.Score) and s.name in superseded)]
    mentioned = _own(old, _read(roots))
    needed = mentioned | _own(old, _read(new.statements) - new.scores.keys() - new.decisions.keys())
    gone = stale | {
        id(each)
        for each in staying
        if isinstance(each, m.Attribute | m.Score)
        and each.name in superseded - needed
        and (isinstance(each, m.Score) or (each.name in inferred and not settings(each)))
    }
    _refuse_clashes(old, new, [each for each in staying if id(each) not in gone], readers)

    attributes = dict(new.attributes)
    for name, each in new.attributes.items():
        if name in old.attributes:
            uses = Uses(
                tuple(readers.get(name, ())), name in mentioned, name in decided, name in inferred, name in guessed
            )
            attributes[name] = merge_attribute(old.attributes[name], each, uses, notes)
    written = old.attributes.keys() - inferred
    written |= {
        name
        for name, each in attributes.items()
        if name not in guessed and (name not in old.attributes or reading(each) != reading(old.attributes[name]))
    }
    added = Rulebook(
        tuple(attributes[s.name] if isinstance(s, m.Attribute) else s for s in new.statements), new.origins
    )

    fresh = {origin.decision for origin in new.origins}
    origins = [each for each in old.origins if each.decision not in fresh and _unchanged(old, new, each.decision)]
    whole = Rulebook(tuple(_placed(old, added, gone)), (*origins, *new.origins))
    return Merged(whole, added, frozenset(whole.attributes.keys() - written), tuple(notes))


def _is_mined(action: m.Action) -> bool:
    return None not in (action.support, action.confidence, action.uplift, action.shift)


def _read(statements: Iterable[m.Statement]) -> set[str]:
    """The attributes, scores and decisions that these statements name."""
    found: set[str] = set()
    for node in walk(*statements):
        match node:
            case m.Name(name) | m.Change(name):
                found.add(name)
            case m.Example(record):
                found.update(name for name, _ in record)
    return found


def _own(rulebook: Rulebook, roots: Iterable[str]) -> set[str]:
    """These names and all that they read, without going on through the other decisions that they read."""
    stack = list(roots)
    found = set(stack)
    while stack:
        more = [name for name in rulebook.reads.get(stack.pop(), ()) if name not in found]
        found.update(more)
        stack += [name for name in more if name not in rulebook.decisions]
    return found


def _unchanged(old: Rulebook, new: Rulebook, decision: str) -> bool:
    """Whether a learned decision is still as it was learned, so that its origin is still true of it."""
    before, now = old.scores | old.decisions, new.scores | new.decisions
    return all(now[name] == before[name] for name in _own(old, [decision]) if name in now and name in before)


def _keys(rulebook: Rulebook) -> Iterator[tuple[Any, ...]]:
    """What identifies each statement, so that a new one with the same key takes its place."""
    seen: Counter[tuple[Any, ...]] = Counter()
    for each in rulebook.statements:
        if isinstance(each, m.Attribute | m.Score | m.Decision | m.Relation):
            key: tuple[Any, ...] = type(each), each.name
        elif isinstance(each, _LABELLED) and each.name:
            key = "label", each.name
        else:
            key = "text", _gist(each)
        seen[key] += 1
        yield *key, seen[key]


def _gist(statement: m.Statement) -> str:
    if isinstance(statement, m.Action):
        return show(m.Action(statement.when, statement.changes, statement.effect))
    return show(statement)


def _placed(old: Rulebook, new: Rulebook, gone: Collection[int]) -> Iterator[m.Statement]:
    """The new statements keep their order, and stand where those that they replace stood, or else at the end."""
    before, now = list(_keys(old)), list(_keys(new))
    shared, coming = set(before) & set(now), iter(zip(now, new.statements))
    for key, statement in zip(before, old.statements):
        if key in shared:
            for new_key, each in coming:
                yield each
                if new_key in shared:
                    break
        elif id(statement) not in gone:
            yield statement
    yield from (each for _, each in coming)


def _refuse_clashes(old: Rulebook, new: Rulebook, staying: list[m.Statement], readers: Mapping[str, list[str]]) -> None:
    held = {each.name: each for each in staying if isinstance(each, m.Attribute | m.Score | m.Decision)}
    for name, each in (new.attributes | new.scores | new.decisions).items():
        if name in held:
            ours, theirs = (type(one).__name__.lower() for one in (each, held[name]))
            hint = f"Learn without that column (exclude={[name]!r})" if new.origins else f"Rename the {ours}"
            raise RuleError(
                f"The {ours} {identifier(name)} has the name of a stored {theirs}, and one name cannot mean both. "
                f"{hint}, or keep these rules in another knowledge base.",
                each.place,
            )
        if isinstance(each, m.Score) and name in readers and each != old.scores[name]:
            raise RuleError(
                f"Another score named {identifier(name)} is stored, and to replace it would change what "
                f"{listed(readers[name])} means. Rename it, or load that decision from the same file.",
                each.place,
            )
    owners = {name: each for each in staying for name in _labels(each)}
    for statement in new.statements:
        for name in _labels(statement):
            if name in owners:
                owner = owners[name]
                where = f' of "{owner.name}"' if isinstance(owner, m.Decision) else ""
                message = f"A stored rule{where} is already named {identifier(name)}. Rename this one."
                raise RuleError(message, _labels(statement)[name].place)
    read = {node.relation for node in walk(*staying) if isinstance(node, m.Atom) and not node.names}
    for name in read & old.relations.keys() & new.relations.keys():
        was, now = ([column.name for column in each.relations[name].columns] for each in (old, new))
        if was != now and sorted(was) == sorted(now):
            message = f"Stored rules read the attributes of {identifier(name)} by position, as {listed(was, 12)}."
            raise RuleError(f"{message} Keep that order.", new.relations[name].place)


def _labels(statement: m.Statement) -> dict[str, m.Node]:
    """The rule names that a statement uses up."""
    if isinstance(statement, m.Decision):
        return {node.name: node for node in walk(statement) if isinstance(node, m.Rule) and node.name}
    return {statement.name: statement} if isinstance(statement, _LABELLED) and statement.name else {}


def _free(name: str, taken: set[str]) -> str:
    found = next(each for each in chain([name], (f"{name}_{number}" for number in count(2))) if each not in taken)
    taken.add(found)
    return found


def _with_free_names(old: Rulebook, new: Rulebook, notes: list[str]) -> Rulebook:
    """A learner makes names up without knowing what is stored, so those that are taken give way."""
    learned = [origin.decision for origin in new.origins if origin.decision in new.decisions]
    renamed: dict[str, str] = {}
    taken = {*old.attributes, *old.scores, *new.attributes, *new.scores, *new.decisions}
    earlier = {origin.decision for origin in old.origins}
    for name in learned:
        if name in old.attributes or name in old.scores:
            renamed[name] = _free(f"{name}_predicted", taken | (old.decisions.keys() - earlier))
            notes.append(f'The decision is stored as "{renamed[name]}", because stored rules read "{name}".')
    replaced = {renamed.get(name, name) for name in new.decisions}
    staying = [each for each in old.statements if not (isinstance(each, m.Decision) and each.name in replaced)]
    free = _own(old, replaced) & old.scores.keys()
    free -= _own(old, _read(each for each in staying if not (isinstance(each, m.Score) and each.name in free)))
    taken = (taken | old.decisions.keys()) - (free - new.scores.keys())
    for decision in learned:
        for name in sorted(_own(new, [decision]) & new.scores.keys() - renamed.keys() - free):
            if (
                name in old.attributes
                or name in old.decisions
                or old.scores.get(name, new.scores[name]) != new.scores[name]
            ):
                renamed[name] = _free(f"{renamed.get(decision, decision)}_{name}", taken)
                notes.append(f'The score "{name}" is stored as "{renamed[name]}", because that name is taken.')

    stored = {_gist(each): each.name for each in old.of(m.Action)} if new.of(m.Action) else {}
    held = {name for each in staying for name in _labels(each)}
    taken = held | {name for each in new.statements for name in _labels(each)}
    statements, moved = [], []
    for each in new.statements:
        labels: dict[str, Any] = {}
        if isinstance(each, m.Decision) and each.name in learned:
            owner = renamed.get(each.name, each.name)
            labels = {name: _free(f"{owner}_{name}", taken) for name in _labels(each) if name in held}
        elif isinstance(each, m.Action) and each.name and _is_mined(each):
            if (gist := _gist(each)) in stored:  # Mined again: the stored rule takes the new measures.
                labels = {each.name: stored.pop(gist)}
            elif each.name in held and not restates(old, new):
                labels = {each.name: _free(each.name, taken)}
        moved += [(name, now) for name, now in labels.items() if name != now and now]
        statements.append(_renamed(each, renamed, labels) if renamed or labels else each)
    if moved:
        more = f", and {len(moved) - 1:,} more rules are renamed likewise" if len(moved) > 1 else ""
        notes.append(f'The rule "{moved[0][0]}" is stored as "{moved[0][1]}", to keep rule names unique{more}.')
    if not renamed and not any(a is not b for a, b in zip(statements, new.statements)):
        return new
    origins = tuple(replace(each, decision=renamed.get(each.decision, each.decision)) for each in new.origins)
    return Rulebook(tuple(statements), origins)


def restates(old: Rulebook, new: Rulebook) -> bool:
    """Whether the new rules are text that declares all that is stored, as an edited export does."""
    written = all(each.place for each in new.statements)
    return written and old.attributes.keys() <= new.attributes.keys() and old.decisions.keys() <= new.decisions.keys()


def _renamed(statement: m.Statement, renamed: Mapping[str, str], labels: Mapping[str, str | None]) -> m.Statement:
    def change(node: Any) -> Any:
        table = renamed if isinstance(node, m.Name | m.Score | m.Decision) else labels
        return replace(node, name=table[node.name]) if getattr(node, "name", None) in table else node

    return statement if isinstance(statement, m.Attribute | m.Relation) else rewrite(statement, change)
