"""A rulebook added to the stored one: what it replaces, what stays, and what must be renamed or refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.origin import Origin
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import walk
from rulewright.kb.merging.attributes import Uses, merge_attribute, reading, refuse_widening, settings
from rulewright.kb.merging.mined import from_miner, inferred_constraints, values_named, without_stale
from rulewright.kb.merging.protected import with_protection
from rulewright.kb.merging.renaming import (
    LABELLED,
    gist_of,
    is_mined,
    labels_of,
    learned_ranges,
    parts_of,
    read_by,
    with_free_names,
    without,
)
from rulewright.records.cells import listed


@dataclass(frozen=True)
class Merged:
    whole: Rulebook
    added: Rulebook  # the new statements, under the names that they ended up with
    inferred: frozenset[str]
    notes: tuple[str, ...]


def merge(old: Rulebook, inferred: frozenset[str], new: Rulebook, path: object = None) -> Merged:
    """`old`, from the file at `path`, with `new` added.

    `inferred` is what no user wrote in `old`: the names of such attributes, and the text of such constraints.
    """
    notes: list[str] = []
    roles = _roles(new)
    constraints = inferred_constraints(old, inferred, new)
    new = with_protection(old, new, notes)
    if old.statements:
        old = without_stale(old, inferred, new, notes)
        new = with_free_names(old, new, notes)

    keys = set(_keys(new))
    staying = [each for each, key in zip(old.statements, _keys(old)) if key not in keys]
    gone, mentioned = _superseded(old, inferred, new, staying)
    readers = _other_readers(old, new)
    _refuse_clashes(old, new, [each for each in staying if id(each) not in gone], readers)

    shared = {name: (old.attributes[name], each) for name, each in new.attributes.items() if name in old.attributes}
    named = values_named(new) if roles.is_mined and shared else {}
    uses = {
        name: Uses(
            others=tuple(readers.get(name, ())),
            mentioned=name in mentioned,
            decided=name in roles.decided,
            named=frozenset(named.get(name, ())),
            old_inferred=name in inferred,
            new_inferred=name in roles.inferred,
        )
        for name in shared
    }
    refuse_widening(shared.values(), uses, path)
    attributes = new.attributes | {name: merge_attribute(*pair, uses[name], notes) for name, pair in shared.items()}
    statements = (attributes[each.name] if isinstance(each, m.Attribute) else each for each in new.statements)
    added = Rulebook(tuple(statements), new.origins)

    relearned = {origin.decision for origin in new.origins}
    origins = [each for each in old.origins if each.decision not in relearned and _unchanged(old, new, each.decision)]
    whole = Rulebook(tuple(_placed(old, added, gone)), (*origins, *new.origins))
    # A declaration that only repeats an inferred one, as an export does, leaves it inferred.
    written = old.attributes.keys() - inferred
    written |= {
        name
        for name, each in attributes.items()
        if name not in roles.inferred and (name not in old.attributes or reading(each) != reading(old.attributes[name]))
    }
    constraints &= set(map(show, whole.of(m.Claim)))
    return Merged(whole, added, frozenset((whole.attributes.keys() - written) | constraints), tuple(notes))


class _Roles(NamedTuple):
    """What the attributes of new rules are for, and who declared them."""

    decided: set[str]  # those that a decision or a `let` reads
    inferred: set[str]  # those that a learner or a miner declared
    is_mined: bool


def _roles(new: Rulebook) -> _Roles:
    decided = set(new.needs([*new.decisions, *new.lets]))
    inferred = set(new.needs({origin.decision for origin in new.origins}))
    was_mined = from_miner(new) or any(map(is_mined, new.of(m.Action)))
    if was_mined:
        inferred |= new.attributes.keys() - decided
    return _Roles(decided, inferred, was_mined)


def _other_readers(old: Rulebook, new: Rulebook) -> dict[str, list[str]]:
    """For each stored name, the stored decisions that read it and that the new rules do not replace."""
    readers: dict[str, list[str]] = {}
    for decision in old.decisions:
        if decision not in new.decisions:
            for name in parts_of(old, [decision]):
                readers.setdefault(name, []).append(decision)
    return readers


def _superseded(
    old: Rulebook, inferred: frozenset[str], new: Rulebook, staying: list[m.Statement]
) -> tuple[set[int], set[str]]:
    """What only a replaced decision read goes with it, unless a user has put something into it.

    Gives the identities of those statements, and the names that the other stored statements still read.
    """
    relearned = {origin.decision for origin in new.origins}
    changed = [name for name in new.decisions if name in relearned or not _unchanged(old, new, name)]
    replaced = parts_of(old, new.decisions) | learned_ranges(old, changed)
    candidates = [each for each in staying if isinstance(each, m.Attribute | m.Score | m.Let) and each.name in replaced]
    others = without(Rulebook(tuple(staying)), candidates).statements
    mentioned = parts_of(old, read_by(others) - new.decisions.keys())
    needed = mentioned | parts_of(old, read_by(new.statements) - new.derived.keys())
    gone = set()
    for each in candidates:
        is_users = isinstance(each, m.Attribute) and (each.name not in inferred or settings(each))
        if each.name not in needed and not is_users:
            gone.add(id(each))
    return gone, mentioned


def origins_still_true(old: Rulebook, edited: Rulebook) -> tuple[Origin, ...]:
    """The origins of those of `old`'s learned decisions that an edited copy of it still has as they were."""
    kept = (each for each in old.origins if each.decision in edited.decisions)
    return tuple(each for each in kept if _unchanged(old, edited, each.decision))


def still_inferred(old: Rulebook, inferred: frozenset[str], edited: Rulebook) -> set[str]:
    """What no user wrote, in an edited copy of `old`: the attributes that are read as before, and the constraints."""
    shared = old.attributes.keys() & edited.attributes.keys()
    alike = {name for name in shared if reading(old.attributes[name]) == reading(edited.attributes[name])}
    return (alike | set(map(show, edited.of(m.Claim)))) & inferred


def _unchanged(old: Rulebook, new: Rulebook, decision: str) -> bool:
    """Whether a learned decision is still as it was learned, so that its origin is still true of it."""
    before, now = old.derived, new.derived
    return all(now[name] == before[name] for name in parts_of(old, [decision]) if name in now and name in before)


def _keys(rulebook: Rulebook) -> Iterator[tuple[Any, ...]]:
    """What identifies each statement, so that a new one with the same key takes its place."""
    seen: Counter[tuple[Any, ...]] = Counter()
    for each in rulebook.statements:
        if isinstance(each, m.Attribute | m.Score | m.Let | m.Decision | m.Prefix | m.Relation):
            key: tuple[Any, ...] = type(each), each.name
        elif isinstance(each, LABELLED) and each.name:
            key = getattr(each, "kind", type(each)), each.name
        else:
            key = "text", gist_of(each)
        seen[key] += 1
        yield *key, seen[key]


def _placed(old: Rulebook, new: Rulebook, gone: Collection[int]) -> Iterator[m.Statement]:
    """The new statements keep their order, and stand where those that they replace stood, or else at the end."""
    before, now = list(_keys(old)), list(_keys(new))
    shared, coming = set(before) & set(now), iter(zip(now, new.statements))
    waiting = {key for key in shared if key[0] is m.Decision}  # These keep their order among the other decisions.
    for key, statement in zip(before, old.statements):
        if key in shared:
            for new_key, each in coming:
                yield each
                waiting.discard(new_key)
                if new_key in shared and key not in waiting:
                    break
        elif id(statement) not in gone:
            yield statement
    yield from (each for _, each in coming)


def _refuse_clashes(old: Rulebook, new: Rulebook, staying: list[m.Statement], readers: Mapping[str, list[str]]) -> None:
    _refuse_taken_names(old, new, staying, readers)
    _refuse_taken_labels(new, staying)
    _refuse_reordered_arguments(old, new, staying)


def _refuse_taken_names(
    old: Rulebook, new: Rulebook, staying: list[m.Statement], readers: Mapping[str, list[str]]
) -> None:
    held = {each.name: each for each in staying if isinstance(each, m.Attribute | m.Score | m.Let | m.Decision)}
    for name, each in (new.attributes | new.derived).items():
        if name in held:
            ours, theirs = (type(one).__name__.lower() for one in (each, held[name]))
            hint = f"Learn without that column (exclude={[name]!r})" if new.origins else f"Rename the {ours}"
            raise RuleError(
                f"The {ours} {identifier(name)} has the name of a stored {theirs}, and one name cannot mean both. "
                f"{hint}, or keep these rules in another knowledge base.",
                each.place,
            )
        if isinstance(each, m.Score | m.Let) and name in readers and each != old.derived[name]:
            raise RuleError(
                f"Another {type(each).__name__.lower()} named {identifier(name)} is stored, and to replace it would "
                f"change what {listed(readers[name])} means. Rename it, or load that decision from the same file.",
                each.place,
            )


def _refuse_taken_labels(new: Rulebook, staying: list[m.Statement]) -> None:
    owners = {name: each for each in staying for name in labels_of(each)}
    for statement in new.statements:
        for name in labels_of(statement):
            if name in owners:
                owner = owners[name]
                where = f' of "{owner.name}"' if isinstance(owner, m.Decision) else ""
                message = f"A stored rule{where} is already named {identifier(name)}. Rename this one."
                raise RuleError(message, labels_of(statement)[name].place)


def _refuse_reordered_arguments(old: Rulebook, new: Rulebook, staying: list[m.Statement]) -> None:
    read = {node.relation for node in walk(*staying) if isinstance(node, m.Atom) and not node.names}
    for name in read & old.relations.keys() & new.relations.keys():
        was, now = ([column.name for column in each.relations[name].columns] for each in (old, new))
        if was != now and sorted(was) == sorted(now):
            message = f"Stored rules read the attributes of {identifier(name)} by position, as {listed(was, 12)}."
            raise RuleError(f"{message} Keep that order.", new.relations[name].place)
