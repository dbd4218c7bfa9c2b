"""Proves an example or an assertion, or finds a record against it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from rulewright.engine.checking.encoded import Assertion, EncodedRules, Question
from rulewright.engine.checking.findings import Finding
from rulewright.engine.checking.never_hurts import worsening
from rulewright.engine.deciding.record.compile import decide, holds
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.confirming import compile_goal
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Formulas
from rulewright.engine.solver.inputs import Input, free_inputs
from rulewright.engine.solver.overflow import WITHIN_SIZE, overflows_only_on_huge_inputs
from rulewright.engine.solver.witness import Record, spelt, written
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import names
from rulewright.records.cells import read_cell


def assertion_question(rules: EncodedRules, assertion: Assertion) -> Question:
    about = rules.whether(f"the {_title(assertion)} holds", assertion, rule=_name(assertion))
    if isinstance(assertion, m.Monotone):
        return Question(about, partial(_prove_never_hurts, rules, assertion))
    if isinstance(assertion, m.Example):
        return Question(about, partial(_prove_example, rules, assertion))
    return Question(about, partial(_prove_claim, rules, assertion))


def _prove_claim(rules: EncodedRules, claim: m.Claim, about: Finding, deadline: float) -> list[Finding]:
    opposite = m.Not(build.implication(claim))
    # A record that a fault leaves without a value is a finding of its own, and does not count against the claim.
    voided = rules.encoding.voided(names(claim))
    can_be_void = voided is not False
    confirm = compile_goal(rules.snapshot, opposite) if can_be_void else partial(holds, rules.snapshot, opposite)
    record = rules.finder.witness([rules.truth(opposite), rules.f.negate(voided)], confirm, deadline)
    if record is None:
        return _proved(rules, claim, opposite, about, can_be_void)
    return _failed(claim, about, record, _outcomes(rules.snapshot, claim, record))


def _prove_never_hurts(rules: EncodedRules, claim: m.Monotone, about: Finding, deadline: float) -> list[Finding]:
    pair = worsening(rules.snapshot, rules.lowered.inputs, claim, deadline)
    if pair is None:
        return _proved(rules, claim, claim.goal, about)
    record, changed = pair
    name = claim.attribute.name
    detail = f" This record meets the goal, but not with {written({name: changed[name]})}."
    return _failed(claim, replace(about, changed=changed), record, detail)


def _prove_example(rules: EncodedRules, example: m.Example, about: Finding, deadline: float) -> list[Finding]:
    record = _against_example(rules, example, deadline)
    if record is None:
        return [replace(about, kind="proved", message=f"The {_title(example)} holds.")]
    return _failed(example, about, record, _outcomes(rules.snapshot, example, record))


def _against_example(rules: EncodedRules, example: m.Example, deadline: float) -> Record | None:
    """The example's record, with any cells that it leaves out filled in, if that does not give what it should."""
    snapshot, attributes, given = rules.snapshot, rules.rulebook.attributes, dict(example.record)
    cells = {name: read_cell(attributes[name], value) for name, value in given.items()}
    is_complete = attributes.keys() & rules.rulebook.needs(names(example)) <= given.keys()
    is_invalid = any(cell is None and not attributes[name].optional for name, cell in cells.items())
    if is_complete or is_invalid:
        return None if holds(snapshot, example.expected, given) else given

    f, opposite = Formulas(), m.Not(example.expected)
    free = free_inputs(f, {name: each for name, each in rules.lowered.inputs.items() if name not in given})
    fixed = {name: Input.fixed(f, attributes[name], cell) for name, cell in cells.items()}
    goals = Encoding(f, Job.of(snapshot, [opposite]), free | fixed).tests
    rest = Finder(f, free).witness(goals, lambda rest: holds(snapshot, opposite, rest | given), deadline)
    return None if rest is None else {name: (rest | given)[name] for name in rules.lowered.inputs}


def _proved(
    rules: EncodedRules, claim: Assertion, condition: m.Condition, about: Finding, can_be_void: bool = False
) -> list[Finding]:
    """The finding for a claim about a condition, which names any records that the proof leaves out."""
    message = f"The {_title(claim)} holds"
    if can_be_void:
        message += " for every record that is decided without a problem"
    job = Job.of(rules.snapshot, [condition])
    if overflows_only_on_huge_inputs(job.rules, job.tests):
        message += WITHIN_SIZE
    return [replace(about, kind="proved", message=f"{message}.")]


def _failed(assertion: Assertion, about: Finding, record: Record, detail: str) -> list[Finding]:
    return [replace(about, kind="failed", message=f"The {_title(assertion)} does not hold.{detail}", witness=record)]


def _outcomes(snapshot: Snapshot, assertion: Assertion, record: Record) -> str:
    """What the decisions, outputs and `let`s that an assertion reads give for a record, as a sentence to append."""
    rulebook = snapshot.rulebook
    read = [name for name in names(assertion) if name in rulebook.reads and name not in rulebook.scores]
    if not read:
        return ""
    result = decide(snapshot, record, read)
    if result.problem:
        return f" The record has a problem: {result.problem}."
    phrases = []
    for name, value in result.items():
        rule = result.rules[name]
        phrases.append(f"{identifier(name)} is {spelt(value)}" + (f" by {rule}" if isinstance(rule, str) else ""))
    return f" Here {' and '.join(phrases)}."


def _title(assertion: Assertion) -> str:
    return f"{'example' if isinstance(assertion, m.Example) else 'assertion'} {_name(assertion)}"


def _name(assertion: Assertion) -> str:
    """Its name, or else its text without the keyword."""
    if assertion.name:
        return assertion.name
    _keyword, _, text = show(assertion).removesuffix(".").partition(" ")
    return f"[{text}]"
