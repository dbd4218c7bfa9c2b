"""Rewritings of recursive rules, so that a question about a few values derives only what bears on them.

Magic sets are from Bancilhon, Maier, Sagiv and Ullman (1986). The context rewriting of right-linear rules is from
Naughton, Ramakrishnan, Sagiv and Ullman (1989) and Kemp, Ramamohanarao and Somogyi (1990).
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from rulewright.engine.chaining.join_order import SEEDS
from rulewright.engine.chaining.tables import Positions
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Body, Derivation, Match, Term, Test, gives, reached, schedule

Rules: TypeAlias = Sequence[Derivation]

MAX_PATTERNS = 32  # of bound arguments. Magic sets copy the rules for each, and there can be exponentially many.


class Walk(NamedTuple):
    """A recursion that only moves one column along the edges of a graph."""

    column: int
    edges: Rules


def heads(rules: Rules) -> set[str]:
    return {rule.head.relation for rule in rules}


def is_recursive(rules: Rules) -> bool:
    names = heads(rules)
    return any(split(rule, names)[0] for rule in rules)


def split(rule: Derivation, names: Collection[str]) -> tuple[list[Match], Body]:
    """A rule's goals on these relations, and its other goals."""
    own = [goal for goal in rule.body if isinstance(goal, Match) and goal.relation in names]
    return own, tuple(goal for goal in rule.body if goal not in own)


def linear(rules: Rules, base: str) -> tuple[Rules, Rules] | None:
    """For `p(x, z) if p(x, y) and p(y, z)` and some exits: rules that recurse once, and the rules of their `base`."""
    names = heads(rules)
    loops = [rule for rule in rules if split(rule, names)[0]]
    if len(names) != 1 or len(loops) != 1:
        return None
    loop = loops[0]
    own, rest = split(loop, names)
    if rest or len(own) != 2 or len(loop.head.terms) != 2:
        return None
    x, z = loop.head.terms
    first, second = own if own[0].terms[0] == x else own[::-1]
    y = first.terms[1]
    if (first.terms, second.terms) != ((x, y), (y, z)) or len(first.shared | second.shared) != 3:
        return None
    start = replace(loop, body=(Match(base, (x, z)),))
    exits = [replace(rule, head=replace(rule.head, relation=base)) for rule in rules if rule is not loop]
    return [start, replace(loop, body=(first, replace(second, relation=base)))], exits


def _at(goal: Match, positions: Sequence[int]) -> tuple[Term, ...]:
    return tuple(goal.terms[at] for at in positions)


def seeded(rule: Derivation, positions: Positions, relation: str = SEEDS) -> Derivation:
    """The rule, for just those heads whose terms at these positions are a fact of the relation."""
    return replace(rule, body=(Match(relation, _at(rule.head, positions)), *rule.body))


def seed_exits(rules: Rules, positions: Positions, names: Collection[str]) -> Rules:
    """The rules, with those that read none of these relations held to the seeds."""
    return [rule if split(rule, names)[0] else seeded(rule, positions) for rule in rules]


def _carried(head: Match, goal: Match, at: int) -> bool:
    return (
        at < min(len(head.terms), len(goal.terms))
        and isinstance(head.terms[at], str)
        and head.terms[at] == goal.terms[at]
    )


def _untouched(rule: Derivation, goal: Match, rest: Body, at: int) -> bool:
    """Whether a rule copies this column from a goal to its head, and does nothing else with it."""
    term = rule.head.terms[at]
    alone = rule.head.terms.count(term) == goal.terms.count(term) == 1
    return _carried(rule.head, goal, at) and alone and not any(term in gives(each) for each in rest)


def persistent(rules: Rules, positions: Positions) -> Positions:
    """Those positions whose value no recursive rule changes. To ask about them, it is enough to seed the exits."""
    names = heads(rules)
    pairs = [(rule.head, goal) for rule in rules for goal in split(rule, names)[0]]
    return tuple(at for at in positions if all(_carried(head, goal, at) for head, goal in pairs))


def transitive(rules: Rules) -> bool:
    """Whether recursive steps read the very relations that the exits do, as in a transitive closure."""
    names = heads(rules)
    read_by_steps, read_by_exits = set[str](), set[str]()
    for rule in rules:
        own, rest = split(rule, names)
        read = read_by_steps if own else read_by_exits
        read.update(goal.relation for goal in rest if isinstance(goal, Match))
    return read_by_steps == read_by_exits


def context(rules: Rules, relation: str, positions: Positions) -> tuple[Rules, Rules] | None:
    """Where the other columns only pass through: rules for where each seed leads, and then for the answers there.

    For `r(x, z) if edge(x, y) and r(y, z)` and `r(x, y) if edge(x, y)`, with seeds for `x`, those are:

        at(s, s) if seeds(s).    at(s, y) if at(s, x) and edge(x, y).
        r(s, y) if at(s, x) and edge(x, y).
    """
    names, width = heads(rules), len(rules[0].head.terms)
    if any(len(rule.head.terms) != width for rule in rules):
        return None
    seed = tuple(f"$seed{at}" for at in positions)
    moves = [Derivation(Match(f"\0at {relation}", seed * 2), (Match(SEEDS, seed),), rules[0].source)]
    answers = []
    for rule in rules:
        own, rest = split(rule, names)
        here = Match(f"\0at {rule.head.relation}", seed + _at(rule.head, positions))
        if None in here.terms:
            continue
        if not own:
            terms = tuple(seed[positions.index(at)] if at in positions else t for at, t in enumerate(rule.head.terms))
            answers.append(Derivation(Match(relation, terms), (here, *rest), rule.source))
            continue
        there = Match(f"\0at {own[0].relation}", seed + _at(own[0], positions))
        listed = here.shared.union(*(goal.shared for goal in rest if isinstance(goal, Match)))
        passing = all(_untouched(rule, own[0], rest, at) for at in range(width) if at not in positions)
        if len(own) > 1 or not passing or None in there.terms or not there.shared <= listed:
            return None
        moves.append(Derivation(there, (here, *rest), rule.source))
    return (moves, answers) if heads(moves) == {f"\0at {name}" for name in names} else None


def magic(rules: Rules, relation: str, positions: Positions) -> Rules | None:
    """The rules, each guarded by the questions that are put to it, or None if some question is about everything.

    For `r(x, z) if edge(x, y) and r(y, z)`, with seeds for `x`, those are:

        asked(x) if seeds(x).    asked(y) if asked(x) and edge(x, y).
        r(x, z) if asked(x) and edge(x, y) and r(y, z).
    """
    names, patterns = heads(rules), [(relation, positions)]
    seed = tuple(f"$seed{at}" for at in positions)
    found = [Derivation(Match(f"\0{patterns[0]}", seed), (Match(SEEDS, seed),), rules[0].source)]
    for pattern in patterns:
        for rule in (seeded(rule, pattern[1], f"\0{pattern}") for rule in rules if rule.head.relation == pattern[0]):
            found.append(rule)
            # Values go sideways through relations only. Arithmetic could raise new questions without end.
            before, waiting = [rule.body[0]], [goal for goal in rule.body[1:] if isinstance(goal, Match)]
            known = set(before[0].shared)
            while any(goal.relation in names for goal in waiting):
                goal = min(waiting, key=lambda each: (not each.shared & known, each.relation in names))
                if goal.relation in names:
                    bound = tuple(at for at, t in enumerate(goal.terms) if isinstance(t, m.Const) or t in known)
                    if not bound or len(patterns) > MAX_PATTERNS:
                        return None
                    if (asked := (goal.relation, bound)) not in patterns:
                        patterns.append(asked)
                    found.append(Derivation(Match(f"\0{asked}", _at(goal, bound)), tuple(before), rule.source))
                waiting.remove(goal)
                before.append(goal)
                known |= goal.shared
    return found


def as_walk(rules: Rules) -> Walk | None:
    names, moving, edges = heads(rules), set(), []
    for rule in rules:
        own, rest = split(rule, names)
        if not own:
            continue
        moved = [at for at in range(len(rule.head.terms)) if not _untouched(rule, own[0], rest, at)]
        if len(names) > 1 or len(own) > 1 or len(moved) != 1 or sum(isinstance(goal, Match) for goal in rest) != 1:
            return None
        edge = Match("", (own[0].terms[moved[0]], rule.head.terms[moved[0]]))
        if len(edge.shared) < 2 or not reached(rest, set()) >= edge.shared or len(schedule(rest, set())) < len(rest):
            return None
        present = m.Compare(m.Var(str(edge.terms[0])), "=", m.Var(str(edge.terms[0])))
        moving.add(moved[0])
        edges.append(Derivation(edge, (*rest, Test(present)), rule.source))
    return Walk(moving.pop(), edges) if len(moving) == 1 else None
