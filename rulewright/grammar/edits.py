"""What was edited between two rulebooks: a statement, or one rule or line inside it, at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, show


@dataclass(frozen=True)
class Edit:
    """`within` names the decision or score that a rule or line is part of. `old` and `new` are rule text."""

    kind: Literal["added", "removed", "changed", "moved"]
    within: str | None
    name: str | None
    old: str | None
    new: str | None

    def __str__(self) -> str:
        what = f" {identifier(self.name)}" if self.name else ""
        where = f" in {identifier(self.within)}" if self.within else ""
        sides = [(" ", self.new)] if self.kind == "moved" else [("-", self.old), ("+", self.new)]
        return "\n".join([self.kind + what + where, *(f"  {mark} {text}" for mark, text in sides if text)])


class _Key(NamedTuple):
    """What makes two things the same one: a name (with a statement's kind as the `text`), or else the whole text."""

    name: str | None
    text: str


class _Part(NamedTuple):
    """A rule, a line or a chance, without any block inside it."""

    name: str | None
    text: str
    depth: int = 0

    @property
    def key(self) -> _Key:
        return _Key(self.name, "") if self.name else _Key(None, self.text)


def edits(old: Rulebook, new: Rulebook) -> list[Edit]:
    """The edits that turn one rulebook into the other. Comments and the order of statements do not count."""
    old_heads, new_heads = dict(map(_head, old.statements)), dict(map(_head, new.statements))
    found = []
    for key in old_heads | new_heads:
        before, after = old_heads.get(key), new_heads.get(key)
        if before is None:
            found.append(Edit("added", None, key.name, None, after))
        elif before != after:
            found.append(Edit("changed" if after else "removed", None, key.name, before, after))
    old_bodies, new_bodies = _bodies(old), _bodies(new)
    for name in old_bodies | new_bodies:
        found += _compare(name, old_bodies.get(name, []), new_bodies.get(name, []))
    return found


def _bodies(rulebook: Rulebook) -> dict[str, list[_Part]]:
    """The lines of each score, and the rules and chances of each decision."""
    bodies = {name: list(_parts(score.lines)) for name, score in rulebook.scores.items()}
    for name, decision in rulebook.decisions.items():
        bodies[name] = [*_parts(decision.rules), *(_Part(None, show(chance)) for chance in decision.chances)]
    return bodies


def _head(statement: m.Statement) -> tuple[_Key, str]:
    """What tells a statement from the others, and its text without the rules or lines inside it."""
    if isinstance(statement, m.Score):
        statement = m.Score(statement.name, ())
    elif isinstance(statement, m.Decision):
        statement = m.Decision(statement.name, (), statement.policy)
    text = show(statement).removesuffix(" {\n}")
    name = getattr(statement, "name", None)
    return _Key(name, type(statement).__name__) if name else _Key(None, text), text


def _parts(block: Sequence[m.Rule | m.Line], depth: int = 0) -> Iterator[_Part]:
    for node in block:
        inner = node.then if isinstance(node, m.Rule) else node.points
        if isinstance(inner, m.Block):
            empty = replace(node, then=m.Block(())) if isinstance(node, m.Rule) else replace(node, points=m.Block(()))
            yield _Part(getattr(node, "name", None), show(empty).replace("\n", " ... "), depth)
            yield from _parts(inner.rules, depth + 1)
        else:
            yield _Part(getattr(node, "name", None), show(node), depth)


def _compare(within: str, old: list[_Part], new: list[_Part]) -> Iterator[Edit]:
    """Pair what is not in place: by its name, or else by its text, or else by where it stands."""
    differing = [
        (range(old_start, old_end), range(new_start, new_end))
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
    unpaired: dict[_Key, list[int]] = {}
    for _, new_run in differing:
        for j in new_run:
            unpaired.setdefault(new[j].key, []).append(j)
    partners: dict[int, int] = {}  # from a position in `old` to one in `new`
    for old_run, _ in differing:
        for i in old_run:
            if unpaired.get(old[i].key):
                partners[i] = unpaired[old[i].key].pop(0)
    taken = set(partners.values())

    for old_run, new_run in differing:
        unnamed_old = [i for i in old_run if i not in partners and not old[i].name]
        unnamed_new = [j for j in new_run if j not in taken and not new[j].name]
        for i, j in zip(unnamed_old, unnamed_new):
            partners[i] = j
            taken.add(j)
        for i in old_run:
            before, after = old[i].text, new[partners[i]].text if i in partners else None
            if after is None:
                yield Edit("removed", within, old[i].name, before, None)
            else:
                yield Edit("moved" if before == after else "changed", within, old[i].name, before, after)
        yield from (Edit("added", within, new[j].name, None, new[j].text) for j in new_run if j not in taken)
