"""Why a query has an answer, or why it has none.

For `safe("c7")`, under `safe(?g) if guarantees(?g, ?_) and not watched(?g).`, "why not" gives the rule with how each
of its goals fared:

    no   safe(?g) if guarantees(?g, ?_) and not watched(?g).
      yes  guarantees("c7", ?_)
      no   not watched("c7")
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from rulewright.engine.chaining.pipeline import Planner, run
from rulewright.engine.chaining.proof_search import shortest_proof
from rulewright.engine.chaining.proof_text import Bindings, leaf, one_line
from rulewright.engine.chaining.solver import Solver
from rulewright.engine.chaining.tables import UNIT, IdTable, Rank, ordered
from rulewright.engine.chaining.values import MISSING
from rulewright.engine.proof_tree import Proof
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Body, Derivation, Goal, Match, Some, Test, gives, matches, ready
from rulewright.grammar.text.printer import show

T = TypeVar("T")

NEAREST = 3  # rules shown for a fact that does not hold
DEEPEST = 3  # such facts within each other
WITNESSES = 1000  # ways in which a rule's first goals hold, that are tried on the next


def explain(solver: Solver, question: Derivation, order: Sequence[Rank] = ()) -> Proof:
    """A shortest proof of a question's first answer in this `order`, or how near it comes to having one."""
    keeper = solver.for_proof()
    answers = keeper.answers(question)
    if answers.size:
        return shortest_proof(keeper, question, ordered(answers, solver.values, order, limit=1).rows[0])
    with solver.limits.working_on(question):
        parts = _WhyNot(solver, depth=0).attempt(question.body, [], UNIT)
    return parts[0] if len(question.body) == 1 else Proof(show(question.source.body), False, "test", parts)


def nearest(rules: Iterable[T], truths: Callable[[T], list[bool]]) -> list[T]:
    """The few rules with the fewest failed tests, and among equals the most passed."""

    def distance(rule: T) -> tuple[int, int]:
        held = truths(rule)
        return len(held) - sum(held), -sum(held)

    return sorted(rules, key=distance)[:NEAREST]


@dataclass(frozen=True)
class _WhyNot:
    """Tries a body's goals one at a time, and goes on past those that fail."""

    solver: Solver
    depth: int  # how many failed facts this lies within

    def attempt(self, body: Body, names: list[str], table: IdTable) -> tuple[Proof, ...]:
        """How each goal fares, for one choice of values that meets as many as it can.

        `table` has the values that the variables `names` may take to begin with.
        """
        planner = Planner(self.solver)
        held: dict[Goal, bool] = {}
        valueless: set[str] = set()  # the variables of goals that failed. What reads them cannot be tried.
        for goal in planner.order(body, set(names)):
            new_names = sorted(gives(goal).difference(names))
            found = None
            if ready(goal, set(names)) and not goal.shared & valueless:
                found = next(run(planner.steps(names, (goal,), [*names, *new_names]), table), None)
                held[goal] = found is not None
            if found:
                names, table = [*names, *new_names], IdTable(found.width, found.rows[:WITNESSES])
            else:
                valueless.update(new_names)
        ids = dict(zip(names, ordered(table, self.solver.values).rows[0]))
        parts = (self._goal(goal, ids, held[goal]) for goal in body if goal in held)
        return tuple(part for part in parts if part is not None)

    def _goal(self, goal: Goal, ids: Mapping[str, int], holds: bool) -> Proof | None:
        """A goal's line, with the reasons below it if it fails."""
        bindings = {name: self.solver.values.listed[each] for name, each in ids.items()}
        line = leaf(goal, bindings, holds)
        if line is None:
            return None
        if isinstance(goal, Match) and self.solver.database.derives(goal.relation):
            rules = () if holds else self._nearest_rules(goal, bindings)
            return replace(line, kind="derived", parts=rules, note="" if holds or rules else "not derived")
        if holds or not isinstance(goal, Some):
            return line
        names = sorted(goal.shared.intersection(ids))
        if goal.least:  # An `or` or an `at least`: how each of its parts fares.
            start = IdTable(len(names), [tuple(ids[name] for name in names)])
            parts = (part for branch in goal.branches for part in self.attempt(branch, names, start))
            return replace(line, parts=tuple(parts))
        if isinstance(goal.source, m.Not) and matches([goal]) and all(ids[name] != MISSING for name in names):
            # A `not` fails because what it denies holds, so prove that.
            given = (Test(m.Compare(m.Var(name), "=", m.Const(bindings[name]))) for name in names)
            denied = Derivation(Match("", ()), (*given, *goal.branches[0]), m.Query(goal.source.part))
            return replace(line, parts=(explain(self.solver, denied),))
        return line

    def _nearest_rules(self, goal: Match, bindings: Bindings) -> tuple[Proof, ...]:
        """The rules that come nearest to giving a fact."""
        wanted: dict[int, int] = {}  # the id of each argument that has a value, by position
        for at, term in enumerate(goal.terms):
            if isinstance(term, m.Const):
                wanted[at] = self.solver.values.id(term.value)
            elif term is not None and term in bindings:
                wanted[at] = self.solver.values.id(bindings[term])
        if self.depth >= DEEPEST or MISSING in wanted.values():
            return ()
        tried = []
        for rule in self.solver.database.logic.rules[goal.relation]:
            terms = [rule.head.terms[at] for at in wanted]
            names = sorted({term for term in terms if isinstance(term, str)})
            # This gives nothing if the head cannot have these values, as where it has another constant.
            matching = run(Planner(self.solver).steps(terms, (), names), IdTable(len(terms), [(*wanted.values(),)]))
            start = next(matching, None)
            if start and None not in terms:
                parts = replace(self, depth=self.depth + 1).attempt(rule.body, names, start)
                if not all(parts):  # It can hold and yet miss, where the goal repeats a variable that has no value.
                    tried.append(Proof(one_line(rule.source), False, "rule", parts))
        return tuple(nearest(tried, lambda rule: [part.holds for part in rule.parts]))
