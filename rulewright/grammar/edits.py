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


class _Part(NamedTuple):
    name: str | None
    text: str
    depth: int = 0


def edits(old: Rulebook, new: Rulebook) -> list[Edit]:
    """The edits that turn one rulebook into the other. Comments and the order of statements do not count."""
    heads = [dict(map(_head, rulebook.statements)) for rulebook in (old, new)]
    found = []
    for key in heads[0] | heads[1]:
        one, two = heads[0].get(key), heads[1].get(key)
        if one != two:
            kind: Literal["changed", "added", "removed"] = "changed" if one and two else "added" if two else "removed"
            found.append(Edit(kind, None, key[1] if key[0] else None, one, two))
    bodies = [{name: list(_parts(s.lines)) for name, s in book.scores.items()} for book in (old, new)]
    for body, book in zip(bodies, (old, new)):
        body |= {name: [*_parts(each.rules), *map(_chance, each.chances)] for name, each in book.decisions.items()}
    for name in bodies[0] | bodies[1]:
        found += _compare(name, bodies[0].get(name, []), bodies[1].get(name, []))
    return found


def _head(statement: m.Statement) -> tuple[tuple[str | None, str], str]:
    """What tells a statement from the others, and its text without the rules or lines inside it."""
    if isinstance(statement, m.Score | m.Decision):
        empty = (
            replace(statement, lines=())
            if isinstance(statement, m.Score)
            else m.Decision(statement.name, (), statement.policy)
        )
        text = show(empty).removesuffix(" {\n}")
    else:
        text = show(statement)
    name = getattr(statement, "name", None)
    return (type(statement).__name__, name) if name else (None, text), text


def _parts(block: Sequence[m.Rule | m.Line], depth: int = 0) -> Iterator[_Part]:
    for node in block:
        inner = node.then if isinstance(node, m.Rule) else node.points
        if isinstance(inner, m.Block):
            empty = replace(node, then=m.Block(())) if isinstance(node, m.Rule) else replace(node, points=m.Block(()))
            yield _Part(getattr(node, "name", None), show(empty).replace("\n", " ... "), depth)
            yield from _parts(inner.rules, depth + 1)
        else:
            yield _Part(getattr(node, "name", None), show(node), depth)


def _chance(chance: m.Chance) -> _Part:
    return _Part(None, show(chance))


def _compare(within: str, old: list[_Part], new: list[_Part]) -> Iterator[Edit]:
    """Pair what is not in place: by its name, or else by its text, or else by where it stands."""
    runs = [run[1:] for run in SequenceMatcher(None, old, new).get_opcodes() if run[0] != "equal"]
    spare: dict[tuple[bool, str], list[int]] = {}
    for j in (j for _, _, start, end in runs for j in range(start, end)):
        spare.setdefault(_identity(new[j]), []).append(j)
    pairs = {
        i: js.pop(0) for start, end, _, _ in runs for i in range(start, end) if (js := spare.get(_identity(old[i])))
    }
    taken = set(pairs.values())
    for start, end, first, last in runs:
        unnamed = [i for i in range(start, end) if i not in pairs and not old[i].name]
        pairs |= dict(
            beside := list(zip(unnamed, (j for j in range(first, last) if j not in taken and not new[j].name)))
        )
        taken |= {j for _, j in beside}
        for i in range(start, end):
            name, text, _ = old[i]
            if i not in pairs:
                yield Edit("removed", within, name, text, None)
            else:
                yield Edit("moved" if text == new[pairs[i]].text else "changed", within, name, text, new[pairs[i]].text)
        yield from (Edit("added", within, new[j].name, None, new[j].text) for j in range(first, last) if j not in taken)


def _identity(part: _Part) -> tuple[bool, str]:
    return bool(part.name), part.name or part.text
