"""Why a fact or a decision holds, and why another does not."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, assert_never

from rulewright.engine.chaining.proofs import explain, nearest
from rulewright.engine.chaining.query import asking
from rulewright.engine.deciding.record.answers import worked_out
from rulewright.engine.deciding.record.compile import decide, decider, holds
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.inspecting import ALWAYS, MOST_SHOWN, Inspector, Path, written_outcome
from rulewright.engine.proof_tree import Proof
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError, Error
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import BY_NAME
from rulewright.grammar.terms import as_iri
from rulewright.grammar.text.printer import identifier, shortening, show
from rulewright.grammar.walk import Leaf, conjuncts, is_computed, leaves, names, outcome_values, output_names

if TYPE_CHECKING:
    from rulewright.engine.deciding.record.compile import Record
    from rulewright.kb.store import KnowledgeBase

DEEPEST = 25  # decisions and scores that read each other
NO_MATCH = "no rule matches"
STARTS_AS_FACT = re.compile(r"(find\s+)?(\w+|`[^`]*`)\s*\(")  # watched("c1")
STARTS_AS_CALL = re.compile(r"(?P<function>\w+)\s*\(\s*(?P<argument>[^\W\d]\w*|`)")  # size(knockouts)


def why(snapshot: Snapshot, text: str, record: Record | None = None, *, max_facts: int | None = None) -> Proof:
    """A shortest proof of a fact, or, with a record, of a decision such as `risk` or `risk = "good"`.

    Where the claim does not hold, the proof says so, and is that of `why_not`.
    """
    if not isinstance(text, str):
        raise DataError(f"Ask why with text, such as 'watched(\"c1\")' or 'risk', not with {type(text).__name__}.")
    rulebook, claim = snapshot.rulebook, text.strip().removesuffix(".")
    if record is None and claim.split("=")[0].strip(" `") in rulebook.reads:
        raise DataError("A decision is about a record, so give one too.")
    if record is None or (claim not in rulebook.reads and _is_fact(claim)):
        return prove(snapshot.kb, text, max_facts)
    if claim in rulebook.reads or not any(mark in claim for mark in "=<>("):
        (name,) = snapshot.pick(claim if claim in rulebook.reads else claim.strip("`"))
        return _Prover(decide(snapshot, record, [name]), snapshot).value_of(name)
    return _why_condition(snapshot, claim, record)


def _why_condition(snapshot: Snapshot, text: str, record: Record) -> Proof:
    from rulewright.engine.goal import read_goal

    rulebook = snapshot.rulebook
    condition = read_goal(rulebook, text)
    match condition:
        case m.Compare(m.Name(name), "=", m.Const(outcome)) | m.In(m.Name(name), (outcome,)):
            if name in rulebook.decisions or name in rulebook.outputs:
                claim = m.Compare(m.Name(name), "=", m.Const(outcome))
                prover = _Prover(decide(snapshot, record, [name]), snapshot)
                return prover.value_of(name) if holds(snapshot, claim, record) else prover.missed(claim, name, outcome)
    read = names(condition)
    if not any(name in rulebook.reads for name in read):
        raise DataError('With a record, ask about a decision or one of its outcomes, such as: risk = "good"')
    return _Prover(decider(snapshot.layout(tuple(read)), Decided)(record), snapshot).test(condition)


def _is_fact(text: str) -> bool:
    """Whether text asks about a relation, and not about a function of one of the rules' values."""
    call = STARTS_AS_CALL.match(text)
    is_call = call and call["function"] in BY_NAME and call["argument"] not in ("true", "false")
    return bool(STARTS_AS_FACT.match(text)) and not is_call


def prove(kb: KnowledgeBase, text: str, max_facts: int | None = None) -> Proof:
    """A shortest proof of a fact or of a query's first answer, or else the rules that come nearest."""
    with asking(kb, text, max_facts) as (solver, question), shortening(kb.prefixes):
        return explain(solver, question.rule, question.ranks)


def why_not(snapshot: Snapshot, text: str, record: Record | None = None, *, max_facts: int | None = None) -> Proof:
    """The rules that come nearest to giving a fact, or a record an outcome, with the tests that failed.

    Where the claim does hold, the proof says so, and is that of `why`.
    """
    return why(snapshot, text, record, max_facts=max_facts)


class _Prover(Inspector):
    """The tests behind one result, as a tree."""

    def __init__(self, result: Decided, snapshot: Snapshot) -> None:
        super().__init__(result)
        self.snapshot = snapshot
        self._known: dict[str, Proof] = {}
        self._depth = 0

    def value_of(self, name: str) -> Proof:
        """How a decision, an output, a score or a `let` came by its value."""
        if name not in self._known:
            if self._depth > DEEPEST:
                return self._has_its_value(name, "test", note="ask why of this one itself")
            self._depth += 1
            self._known[name] = self._derive(name)
            self._depth -= 1
        return self._known[name]

    def _derive(self, name: str) -> Proof:
        rulebook = self.rulebook
        if problem := self.problem(name):
            kind: Any = "decision" if name in rulebook.decisions else "test"
            return Proof(f"{identifier(name)} has a value", False, kind, note=problem)
        if name in rulebook.decisions:
            return self._decision(rulebook.decisions[name])
        if name in rulebook.outputs:
            return self._has_its_value(name, "test", [self.value_of(rulebook.outputs[name])])
        if name in rulebook.lets:
            value = rulebook.lets[name].value
            return self._has_its_value(name, "test", [self._working(show(value), value)])
        return self._has_its_value(name, "score", self._score_lines(rulebook.scores[name]))

    def _has_its_value(
        self, name: str, kind: Any, parts: Iterable[Proof] = (), rule: str | None = None, note: str = ""
    ) -> Proof:
        return Proof(self.statement(name), True, kind, tuple(parts), rule, note, {name: self.result._value(name)})

    def _working(self, text: str, node: m.Node) -> Proof:
        return Proof(text, True, "test", self._read_by(node), note=self.values_in(node))

    def _read_by(self, node: m.Node) -> tuple[Proof, ...]:
        return tuple(self.value_of(name) for name in names(node) if name in self.rulebook.reads)

    def _score_lines(self, score: m.Score) -> Iterator[Proof]:
        """The lines that add their points. Trees are only counted."""
        lines = [line for line in score.lines if not isinstance(line.points, m.Block)]
        for line, counts in zip(lines, self.probe([line.when or ALWAYS for line in lines], [])):
            if counts:
                yield self._working(self.score_line(line).text, line)
        if trees := len(score.lines) - len(lines):
            yield Proof("1 tree" if trees == 1 else f"{trees:,} trees", True, "test")

    def _decision(self, decision: m.Decision) -> Proof:
        if decision.policy == "collect":
            return self._collected(decision)
        leaf = self.result._leaf(decision.name)
        if leaf is None:
            nearest_rules = tuple(self._nearest(leaves(decision)))
            return Proof(f"{identifier(decision.name)} has a value", False, "decision", nearest_rules, note=NO_MATCH)
        parts = [self.test(condition) for condition in leaf.conditions]
        outcome = leaf.rule.then
        if isinstance(outcome, m.Computed) and names(outcome):
            parts.append(self._working(f"then {show(outcome)}", outcome))
        parts += self._other_rules(decision, leaf)
        note = f'under "{decision.policy}", {_confidence(leaf)}' if decision.policy in ("best", "vote") else ""
        return self._has_its_value(decision.name, "decision", parts, f"rule {leaf.name}", note)

    def _collected(self, decision: m.Decision) -> Proof:
        fired = self.result._fired(decision.name)
        if not fired:
            return self._has_its_value(decision.name, "decision", self._nearest(leaves(decision)), note=NO_MATCH)
        note = f"{len(fired) - MOST_SHOWN:,} more rules match" if len(fired) > MOST_SHOWN else ""
        return self._has_its_value(decision.name, "decision", map(self._candidate, fired[:MOST_SHOWN]), note=note)

    def _other_rules(self, decision: m.Decision, fired: Leaf) -> list[Proof]:
        """The earlier rules that failed or, where all are weighed, the others that match."""
        if decision.policy in ("first", "unique"):
            earlier = list(_earlier_rules(decision.rules, fired.path))
            name_of = {id(leaf.rule): leaf.name for leaf in leaves(decision)}
            proofs = [self._passed_over(rule, name_of.get(id(rule), rule.name)) for rule in earlier[:MOST_SHOWN]]
            count = len(earlier)
        else:
            rivals = [leaf for leaf in self.matching_leaves(decision) if leaf.name != fired.name]
            proofs = [self._candidate(leaf) for leaf in rivals[:MOST_SHOWN]]
            count = len(rivals)
        if count > MOST_SHOWN:
            proofs.append(Proof(f"{count - MOST_SHOWN:,} more like these", proofs[0].holds, "rule"))
        return proofs

    def missed(self, claim: m.Compare, name: str, outcome: m.Value) -> Proof:
        """Why a decision, or one of its outputs, did not give an outcome, and what it gave instead."""
        if problem := self.problem(name):
            return Proof(show(claim), False, "decision", note=problem)
        decision = self.rulebook.decisions[self.rulebook.outputs.get(name, name)]
        output = next((part for part, full_name in output_names(decision).items() if full_name == name), None)
        given, all_leaves = self.value_of(decision.name), leaves(decision)
        could_give_it = [
            leaf
            for leaf, value in zip(all_leaves, outcome_values(all_leaves, output))
            # A rule that computes its outcome may give any.
            if (not isinstance(value, m.Const) or value.value == outcome) and f"rule {leaf.name}" != given.rule
        ]
        parts = []
        for rule in self._nearest(could_give_it):
            if rule.holds:  # Its tests pass, so another rule took precedence.
                lost = Proof(f"it wins over {given.rule}", False, "test")
                parts.append(replace(rule, holds=False, parts=(*rule.parts, lost)))
            else:
                parts.append(rule)
        if given.holds:
            parts.append(given)
        note = "no other rule gives it" if is_computed(decision) else "no rule gives it"
        return Proof(show(claim), False, "decision", tuple(parts), note="" if could_give_it else note)

    def _nearest(self, rules: list[Leaf]) -> Iterator[Proof]:
        """Those of these rules that fail the fewest tests."""
        truths = iter(self.probe([test for leaf in rules for test in leaf.conditions], []))
        return map(self._candidate, nearest(rules, lambda leaf: [next(truths) for _ in leaf.conditions]))

    def _passed_over(self, rule: m.Rule, name: str | None) -> Proof:
        label = f"earlier rule {name}" if name else "earlier block"
        if rule.when is None or self.holds(rule.when):
            return Proof(label, False, "rule", note="nothing in its block matches")
        failed = next(test for test in conjuncts(rule.when) if not self.holds(test))
        return Proof(label, False, "rule", (self.test(failed),))

    def _candidate(self, leaf: Leaf) -> Proof:
        tests = tuple(map(self.test, leaf.conditions))
        note = ", ".join(filter(None, (f"gives {written_outcome(leaf)}", _confidence(leaf))))
        return Proof(f"rule {leaf.name}", all(tests), "rule", tests, note=note)

    def test(self, test: m.Condition) -> Proof:
        holds = self.holds(test)
        match test:
            case m.And() | m.Or() | m.AtLeast():
                return Proof(show(test), holds, "test", self._parts(test, holds))
            case m.Not(m.In() | m.Missing()) | m.Compare() | m.In() | m.Missing():
                parts = self._read_by(test)
            case m.Not(part):
                return Proof(show(test), holds, "test", (self.test(part),))
            case m.Atom():
                parts = self._fact(test, holds)
            case _:
                assert_never(test)
        values = {name: self.result._value(name) for name in names(test)}
        return Proof(show(test), holds, "test", parts, note=self.values_in(test), values=values)

    def _parts(self, test: m.And | m.Or | m.AtLeast, holds: bool) -> tuple[Proof, ...]:
        """All the parts of a condition that fails. Of one that holds, the shortest that are enough."""
        parts = sorted(map(self.test, test.parts), key=lambda part: sum(1 for _ in part.walk()))
        if not holds:
            return tuple(parts)
        enough = 1 if isinstance(test, m.Or) else len(parts)
        if isinstance(test, m.AtLeast):
            enough = test.count
        return tuple(part for part in parts if part.holds)[:enough]

    def _fact(self, atom: m.Atom, holds: bool) -> tuple[Proof, ...]:
        """The proof of a relation's fact, unless the knowledge base has closed or changed since the snapshot."""
        args: list[Any] = list(atom.args)
        for at, arg in enumerate(atom.args):
            if isinstance(arg, m.Name | m.Arith | m.Call | m.If):
                if self.holds(m.Missing(arg)):
                    return ()
                value = self.result._value(arg.name) if isinstance(arg, m.Name) else worked_out(self.result, arg)
                args[at] = m.Const(value)
        try:
            proof = prove(self.snapshot.kb, show(replace(atom, args=tuple(args))))
            if holds and not proof:  # A record holds an IRI as its text.
                proof = prove(self.snapshot.kb, show(replace(atom, args=tuple(map(_as_term, args)))))
        except Error:
            return ()
        return (proof,) if proof.holds == holds else ()


def _earlier_rules(block: m.Rules, path: Path) -> Iterator[m.Rule]:
    """The rules that come before a path's own, in each block on its way."""
    for step in path:
        for rule in block:
            if rule is step:
                break
            yield rule
        block = step.then.rules if isinstance(step.then, m.Block) else ()


def _as_term(arg: Any) -> Any:
    return replace(arg, value=as_iri(arg.value) or arg.value) if isinstance(arg, m.Const) else arg  # type: ignore[arg-type]


def _confidence(leaf: Leaf) -> str:
    return "" if leaf.confidence is None else f"confidence {leaf.confidence:.3g}"
