"""Why a record has no way to a goal: minimal sets of limits that would have to go (Bailey and Stuckey, 2005)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rulewright.engine.changes.costs import change_cost, is_measured, position
from rulewright.engine.recommending.by_z3 import is_within
from rulewright.engine.recommending.question import Question
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import free_inputs
from rulewright.engine.solver.prover import Prover
from rulewright.engine.solver.witness import Record, Unsettled
from rulewright.grammar.model import Attribute, Value

Test = Callable[[Record], bool]


@dataclass(frozen=True, eq=False)
class Limit:
    """A constraint, or what a declaration allows: its formula, the engine's test, and the words for breaking it."""

    holds: Truth
    is_kept: Test
    breach: Callable[[Record], str]


def blockers(question: Question, job: Job, meets: Test, constraints: Mapping[str, Test]) -> Iterator[str]:
    """A sentence for each set of limits without which there would be a way. No two sets share a limit.

    The job's tests are the goal, which the engine tests with `meets`, and then each of the named `constraints`.
    """
    f = Formulas()
    inputs = free_inputs(f, job.rules.inputs)
    own_texts = (text for cell in question.record.values() for text in _texts(cell))
    encoding = Encoding(f, job._replace(samples=(*own_texts, *job.samples)), inputs)
    goal, *rules = encoding.tests
    # Those of stable attributes go first, as they are the hardest to lift.
    limits = [
        Limit(
            is_within(f, inputs[name], reach),
            partial(_is_allowed, question, name),
            partial(_change, question, job, name),
        )
        for name, reach in sorted(question.reach.items(), key=lambda pair: pair[1].attribute.flexible)
    ]
    for (name, is_kept), holds in zip(constraints.items(), rules):
        limits.append(Limit(holds, is_kept, partial("a breach of the constraint {}".format, name)))
    prover = Prover(f, inputs)

    def keeping(kept: Sequence[Limit]) -> Record | None:
        def confirm(record: Record) -> bool:
            return meets(record) and all(limit.is_kept(record) for limit in kept)

        return prover.find([goal, encoding.is_sound, *(limit.holds for limit in kept)], confirm, question.deadline)

    with suppress(Unsettled):
        blamed: list[Limit] = []
        if (found := keeping(blamed)) is None:
            yield "No record at all meets the goal."
        while found is not None:
            # Keep each limit that can be kept with those before it. The rest are a minimal set to lift.
            kept, lifted = list(blamed), []
            for limit in (limit for limit in limits if limit not in blamed):
                better = found if limit.is_kept(found) else keeping([*kept, limit])
                if better is None:
                    lifted.append(limit)
                else:
                    found = better
                    kept.append(limit)
            if not lifted:
                return
            yield f"It would take {', and '.join(limit.breach(found) for limit in lifted)}."
            blamed += lifted  # The next set must do without these.
            found = keeping(blamed)


def _texts(cell: object) -> list[str]:
    return [each for each in (cell if isinstance(cell, tuple) else [cell]) if isinstance(each, str)]


def _is_allowed(question: Question, name: str, changed: Record) -> bool:
    return question.reach[name].cost(changed[name]) is not None


def _change(question: Question, job: Job, name: str, changed: Record) -> str:
    declared, bounded = job.rules.inputs[name], question.reach[name].attribute
    return f"a change to {declared.called or name}{_why_not(declared, bounded, question.record[name], changed[name])}"


def _why_not(attribute: Attribute, bounded: Attribute, old: Value | None, new: Value | None) -> str:
    if not attribute.flexible:
        return ", which is protected" if attribute.protected else ", which is stable"
    if old is None or new is None:
        return ", which is missing" if old is None else " that leaves it missing"
    if old in attribute.code_values or new in attribute.code_values:
        return ", which holds a code" if old in attribute.code_values else " that leaves it a code"
    if attribute.direction:
        rises = position(attribute, new) > position(attribute, old)
        if rises != (attribute.direction == "rises"):
            return f", which only {attribute.direction}"
    if change_cost(attribute, old, new) == float("inf"):
        return " beyond its bounds"
    if change_cost(bounded, old, new) == float("inf"):
        return " beyond what training saw"
    return " between its steps" if is_measured(attribute) else " to a value that the rules do not name"
