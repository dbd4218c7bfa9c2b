"""Whether aggregates inside a recursion are monotone (Ross and Sagiv, 1992).

While such a recursion runs, a `min` only falls, and a `max`, a `count` or a `sum` only rises. So does whatever is
computed from one. The rules have one least answer if nothing that they derive on the way can turn out false.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple, NoReturn

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import (
    Body,
    Derivation,
    Fold,
    Goal,
    Match,
    Some,
    Test,
    assignment,
    every_goal,
    gives,
    lists_groups,
    matches,
    reached,
    schedule,
    spread,
)
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import variables

RISES, STAYS, FALLS = 1, 0, -1
_VERBS = {RISES: "rises", FALLS: "falls"}
# Functions whose result never falls when an argument rises.
_ORDER_KEEPING = frozenset({"min", "max", "floor", "ceiling", "exp", "log", "sqrt", "clip"})


class Sign(NamedTuple):
    """An amount that must not be negative where these goals hold. Only the facts can tell."""

    amount: m.Expr
    rule: Derivation  # with those goals as its body
    use: str  # what is done with the amount


@dataclass
class Recursion:
    """Rules that recurse through aggregates, with no `or` around a recursive goal."""

    rules: list[Derivation]
    # Each aggregate that reads the recursion, its first rule, and goals that list its matches for every group.
    folds: dict[Fold, Derivation] = field(default_factory=dict)
    signs: list[Sign] = field(default_factory=list)
    # Whether a sum or a count reads values that change, so that an earlier value must go when a later one comes.
    replaces: bool = False


def reads(goal: Goal, names: Collection[str]) -> bool:
    return any(each.relation in names for each in matches([goal]))


def check_monotone(rules: Sequence[Derivation]) -> Recursion | None:
    """What it takes to run these rules, which recurse together, or None if no aggregate is part of the recursion.

    Raises a RuleError that says why, if the recursion is not monotone.
    """
    names = {rule.head.relation for rule in rules}
    if not any(isinstance(goal, Fold) and reads(goal, names) for rule in rules for goal in every_goal(rule.body)):
        return None
    flat = [each for rule in rules for each in spread(rule, lambda goal: reads(goal, names))]
    columns: dict[tuple[str, int], int] = {}
    while True:  # Each pass may find more columns that change.
        known, check = len(columns), _Check(names, columns, Recursion(flat))
        for rule in flat:
            check.rule(rule)
        if len(columns) == known:
            check.summed()
            return check.found


class _Check:
    def __init__(self, names: Set[str], columns: dict[tuple[str, int], int], found: Recursion) -> None:
        self.names, self.columns, self.found = names, columns, found
        self.current = found.rules[0]
        self.added_up: set[str] = set()  # relations with changing values that a sum or a count reads

    def refuse(self, reason: str, node: m.Node | None = None) -> NoReturn:
        message = (
            f'"{self.current.head.relation}" depends on itself through an aggregate that is not monotone: {reason}'
        )
        raise RuleError(message, (node and node.place) or self.current.source.place)

    def rule(self, rule: Derivation) -> None:
        self.current = rule
        moving = self.body(rule.body, set(), {}, rule.body)
        for at, term in enumerate(rule.head.terms):
            direction = moving.get(term) if isinstance(term, str) else None
            if direction and self.columns.setdefault((rule.head.relation, at), direction) != direction:
                self.refuse(f"its argument {at + 1} rises by one rule and falls by another.")

    def body(self, body: Body, bound: Set[str], given: Mapping[str, int], context: Body) -> dict[str, int]:
        """The way in which each variable changes. `context` is every goal that holds along with these."""
        known, moving = set(bound), dict(given)
        for goal in schedule(body, bound, lambda goal, _: not isinstance(goal, Match)):
            if isinstance(goal, Match):
                self.match(goal, known, moving)
            elif isinstance(goal, Test):
                self.test(goal, known, moving, context)
            elif isinstance(goal, Some) and goal.least and not lists_groups(goal):
                self.some(goal, known, moving, context)
            elif changing := sorted(goal.shared & moving.keys()):
                place = 'under "not"' if isinstance(goal.source, m.Not) else "in a group of an aggregate"
                self.refuse(f"{_changes(changing[0], moving)}, so it cannot stand {place}.", goal.source)
            elif isinstance(goal, Fold) and reads(goal, self.names):
                moving[goal.result] = self.fold(goal, body)
            known |= gives(goal)
        return moving

    def match(self, goal: Match, known: Set[str], moving: dict[str, int]) -> None:
        for at, term in enumerate(goal.terms):
            direction = self.columns.get((goal.relation, at))
            is_tested = isinstance(term, m.Const) or term in known or goal.terms.count(term) > 1
            if isinstance(term, str) and term in moving:
                self.refuse(f"{_changes(term, moving)}, so it cannot be matched with a fact.", goal.source)
            if direction and term is not None:
                if is_tested:
                    what = f'argument {at + 1} of "{goal.relation}" {_VERBS[direction]} as facts are found'
                    self.refuse(f"{what}, so it cannot be matched with a value.", goal.source)
                moving[str(term)] = direction

    def some(self, goal: Some, known: Set[str], moving: dict[str, int], context: Body) -> None:
        if not goal.shared & moving.keys():
            return
        for branch in goal.branches:
            inner = self.body(branch, goal.shared & known, moving, (*context, *branch))
            for name in (goal.shared - known) & inner.keys():
                if moving.setdefault(name, inner[name]) != inner[name]:
                    self.refuse(f'?{name} rises on one side of an "or" and falls on another.', goal.source)

    def test(self, goal: Test, known: Set[str], moving: dict[str, int], context: Body) -> None:
        if not (changing := sorted(goal.shared & moving.keys())):
            return
        source, given = goal.source, assignment(goal, known)
        if given and not isinstance(given[1], m.In):
            if direction := self.direction(given[1], moving, context):
                moving[given[0]] = direction
            return
        if isinstance(source, m.Compare) and source.op not in ("=", "!="):
            lead = self.direction(m.Arith((source.left, source.right), "-", place=source.place), moving, context)
            if lead in (STAYS, RISES if source.op in (">", ">=") else FALLS):
                return
        self.refuse(
            f"{_changes(changing[0], moving)}, so this test could hold at first and fail later. Inside the recursion, "
            "test only that what rises is above a limit, or that what falls is below one.",
            source,
        )

    def direction(self, expr: m.Expr, moving: Mapping[str, int], context: Body) -> int:
        if not moving.keys() & set(variables(expr)):
            return STAYS
        if isinstance(expr, m.Var):
            return moving[expr.name]
        if isinstance(expr, m.Call) and expr.function == "round" and not variables(*expr.args[1:]):
            return self.direction(expr.args[0], moving, context)
        if isinstance(expr, m.Call) and expr.function in _ORDER_KEEPING:
            return self.agreed((self.direction(arg, moving, context) for arg in expr.args), expr)
        if not isinstance(expr, m.Arith):
            self.refuse("a function that may rise or fall is applied to a value that still changes.", expr)
        parts = [self.direction(each, moving, context) for each in expr.operands]
        if expr.ops[0] in "+-":
            return self.agreed((-part if op == "-" else part for op, part in zip("+" + expr.ops, parts)), expr)
        if any(part and op == "/" for op, part in zip("*" + expr.ops, parts)):
            self.refuse("it divides by a value that still changes.", expr)
        direction = self.agreed(parts, expr)
        for operand, part in zip(expr.operands, parts):
            if isinstance(operand, m.Const):
                direction *= -1 if isinstance(operand.value, int | float) and operand.value < 0 else 1
            elif not part or sum(map(abs, parts)) > 1:
                self.found.signs.append(Sign(operand, replace(self.current, body=context), "multiplies by"))
        return direction

    def agreed(self, directions: Iterable[int], expr: m.Expr) -> int:
        found = set(directions) - {STAYS}
        if len(found) > 1:
            self.refuse("one part of this rises as facts are found, and another falls.", expr)
        return found.pop() if found else STAYS

    def fold(self, goal: Fold, outer: Body) -> int:
        function = goal.source.function
        if function == "mean":
            self.refuse("a mean may rise or fall as facts are found. Take it after the recursion.", goal.source)
        if any(isinstance(each, Fold) and reads(each, self.names) for each in every_goal(goal.body)):
            self.refuse("it stands inside another aggregate. Give the inner one a relation.", goal.source)
        direction = FALLS if function == "min" else RISES
        listing = self.found.folds.setdefault(goal, replace(self.current, body=self.listing(goal, outer)))
        for way in spread(listing, lambda some: reads(some, self.names)):
            moving = self.body(way.body, set(), {}, way.body)
            if changing := sorted(goal.shared & moving.keys()):
                self.refuse(f"{_changes(changing[0], moving)}, so it cannot make groups.", goal.source)
            if function != "count" and moving.get(goal.value or "", direction) != direction:
                what = f"its {function} {_VERBS[direction]} as facts are found"
                self.refuse(f"{what}, but it reads a value that {_VERBS[-direction]}.", goal.source)
        if function in ("sum", "count"):
            changing_relations = {name for name, _ in self.columns}
            self.added_up |= changing_relations.intersection(each.relation for each in matches(goal.body))
        if function == "sum" and goal.value:
            self.found.signs.append(Sign(m.Var(goal.value), listing, "adds up"))
        return direction

    def listing(self, goal: Fold, outer: Body) -> Body:
        """The goals of an aggregate, and if those only test some of its group, the rule's goals that list that."""
        if reached(goal.body, set()) >= goal.shared:
            return goal.body
        lists = [each for each in outer if isinstance(each, Match) and each.relation not in self.names]
        keys_only = (tuple(term if term in goal.shared else None for term in each.terms) for each in lists)
        body = (*(replace(each, terms=terms) for each, terms in zip(lists, keys_only) if any(terms)), *goal.body)
        if lacking := sorted(goal.shared - reached(body, set())):
            raise RuleError(
                f"This aggregate is part of a recursion, so a relation inside it must give ?{lacking[0]} its values.",
                goal.source.place,
            )
        return body

    def summed(self) -> None:
        """Facts are a set. Two that grow to be equal would become one, and their sum would fall."""
        self.found.replaces = bool(self.added_up)
        for rule in self.found.rules:
            if rule.head.relation not in self.added_up:
                continue
            self.current = rule
            if all((rule.head.relation, at) in self.columns for at in range(len(rule.head.terms))):
                self.refuse("its facts are added up or counted, but only values that still change tell them apart.")
            for goal in (each for each in rule.body if isinstance(each, Match)):
                constant = [term for at, term in enumerate(goal.terms) if (goal.relation, at) not in self.columns]
                lost = [term for term in constant if not isinstance(term, m.Const) and term not in rule.head.shared]
                if lost and len(constant) < len(goal.terms) and goal.source:
                    name = f"?{lost[0]}" if lost[0] else "a variable in place of ?_"
                    self.refuse(
                        f"two ways through {show(goal.source)} that give equal amounts would be one fact, and be "
                        f'added once. Keep them apart with {name} as one more argument of "{rule.head.relation}".',
                        goal.source,
                    )


def _changes(name: str, moving: Mapping[str, int]) -> str:
    return f"{'the value' if name.startswith('#') else '?' + name} {_VERBS[moving[name]]} as facts are found"
