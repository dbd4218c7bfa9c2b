"""Why a fact or a decision holds, and why another does not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, assert_never

from rulewright.engine.chaining.proofs import explain, nearest
from rulewright.engine.chaining.query import asking
from rulewright.engine.deciding.record.compile import decide, decider, holds
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.explaining.text import MOST_SHOWN, Writer, written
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


def why(snapshot: Snapshot, text: str, record: Record | None = None, *, max_facts: int | None = None) -> Proof:
    """A shortest proof of a fact, or, with a record, of a decision such as `risk` or `risk = "good"`.

    Where the claim does not hold, the proof says so, and is that of `why_not`.
    """
    if not isinstance(text, str):
        raise DataError(f"Ask why with text, such as 'watched(\"c1\")' or 'risk', not with {type(text).__name__}.")
    rulebook, bare = snapshot.rulebook, text.strip().removesuffix(".")
    if record is None and bare.split("=")[0].strip(" `") in rulebook.reads:
        raise DataError("A decision is about a record, so give one too.")
    if record is None or (
        re.match(r"(find\s+)?(\w+|`[^`]*`)\s*\(", bare) and bare not in rulebook.reads and not _is_call(bare, snapshot)
    ):
        return prove(snapshot.kb, text, max_facts)
    text = bare
    if text in rulebook.reads or not any(mark in text for mark in "=<>("):
        (name,) = snapshot.pick(text if text in rulebook.reads else text.strip("`"))
        return _Prover(decide(snapshot, record, [name]), snapshot)._read(name)
    from rulewright.engine.goal import read_goal

    match claim := read_goal(rulebook, text):
        case m.Compare(m.Name(name), "=", m.Const(outcome)) | m.In(m.Name(name), (outcome,)) if (
            name in rulebook.decisions or name in rulebook.outputs
        ):
            claim = m.Compare(m.Name(name), "=", m.Const(outcome))
            prover = _Prover(decide(snapshot, record, [name]), snapshot)
            return prover._read(name) if holds(snapshot, claim, record) else prover.missed(claim, name, outcome)
    read = names(claim)
    if not any(name in rulebook.reads for name in read):
        raise DataError('With a record, ask about a decision or one of its outcomes, such as: risk = "good"')
    return _Prover(decider(snapshot.layout(tuple(read)), Decided)(record), snapshot)._test(claim)


def _is_call(text: str, snapshot: Snapshot) -> bool:
    """Whether text that starts as a fact does is about a function of one of the rules' values."""
    called = re.match(r"(\w+)\s*\(\s*([^\W\d]\w*|`)", text)
    return bool(called and called[1] in BY_NAME and called[2] not in ("true", "false"))


def prove(kb: KnowledgeBase, text: str, max_facts: int | None = None) -> Proof:
    """A shortest proof of a fact or of a query's first answer, or else the rules that come nearest."""
    with asking(kb, text, max_facts) as (solver, question), shortening(kb.prefixes):
        return explain(solver, question.rule, question.ranks)


def why_not(snapshot: Snapshot, text: str, record: Record | None = None, *, max_facts: int | None = None) -> Proof:
    """The rules that come nearest to giving a fact, or a record an outcome, with the tests that failed.

    Where the claim does hold, the proof says so, and is that of `why`.
    """
    return why(snapshot, text, record, max_facts=max_facts)


@dataclass
class _Prover(Writer):
    """The tests behind one result, as a tree."""

    snapshot: Snapshot
    known: dict[str, Proof] = field(default_factory=dict)
    depth: int = 0

    def decided(self, name: str) -> Proof:
        decision, leaf = self.snapshot.rulebook.decisions[name], self.result._leaf(name)
        claim, values = f"{identifier(name)} {self._is(name)}", {name: self.result._value(name)}
        if decision.policy == "collect" and not self._problem(name):
            fired = self.result._fired(name)
            shown = fired[:MOST_SHOWN] if fired else self._nearest(leaves(decision))
            note = f"{len(fired) - MOST_SHOWN:,} more rules match" if len(fired) > MOST_SHOWN else ""
            note = note if fired else "no rule matches"
            return Proof(claim, True, "decision", tuple(map(self._candidate, shown)), note=note, values=values)
        if leaf is None:
            note = self._problem(name)
            parts = () if note else map(self._candidate, self._nearest(leaves(decision)))
            return Proof(
                f"{identifier(name)} has a value", False, "decision", tuple(parts), note=note or "no rule matches"
            )
        tests = tuple(map(self._test, leaf.conditions))
        if isinstance(then := leaf.rule.then, m.Computed) and names(then):
            tests += (Proof(f"then {show(then)}", True, "test", self._behind(then), note=self._values(then)),)
        if decision.policy in ("first", "unique"):
            rules: list[Any] = list(self._before(decision.rules, leaf.path))
            named = {id(each.rule): each.name for each in leaves(decision)}
            others = [self._passed_over(rule, named.get(id(rule), rule.name)) for rule in rules[:MOST_SHOWN]]
        else:
            found = {tuple(map(id, path)) for path in self._paths(decision.rules)} - {tuple(map(id, leaf.path))}
            rules = [each for each in leaves(decision) if tuple(map(id, each.path)) in found]
            others = list(map(self._candidate, rules[:MOST_SHOWN]))
        if len(rules) > MOST_SHOWN:
            others.append(Proof(f"{len(rules) - MOST_SHOWN:,} more like these", others[0].holds, "rule"))
        note = f'under "{decision.policy}", {_confidence(leaf)}' if decision.policy in ("best", "vote") else ""
        return Proof(claim, True, "decision", (*tests, *others), f"rule {leaf.name}", note, values)

    def missed(self, claim: m.Compare, name: str, outcome: m.Value) -> Proof:
        if problem := self._problem(name):
            return Proof(show(claim), False, "decision", note=problem)
        rulebook = self.snapshot.rulebook
        decision = rulebook.decisions[rulebook.outputs.get(name, name)]
        part = next((part for part, output in output_names(decision).items() if output == name), None)
        given, ends = self.decided(decision.name), leaves(decision)
        # A rule that computes its outcome may give any.
        gives = zip(ends, outcome_values(ends, part))
        wanted = [leaf for leaf, value in gives if not isinstance(value, m.Const) or value.value == outcome]
        wanted = [leaf for leaf in wanted if f"rule {leaf.name}" != given.rule]
        beaten = Proof(f"it wins over {given.rule}", False, "test")
        parts = list(map(self._candidate, self._nearest(wanted)))
        parts = [replace(each, holds=False, parts=(*each.parts, beaten)) if each else each for each in parts]
        note = "" if wanted else "no other rule gives it" if is_computed(decision) else "no rule gives it"
        return Proof(show(claim), False, "decision", (*parts, *[given] * given.holds), note=note)

    def _nearest(self, rules: list[Leaf]) -> list[Leaf]:
        truths = iter(self._probe([test for leaf in rules for test in leaf.conditions], []))
        return nearest(rules, lambda leaf: [next(truths) for _ in leaf.conditions])

    def _problem(self, name: str) -> str:
        return "; ".join(self.result._causes(name))

    def _before(self, block: m.Rules, path: tuple[m.Rule, ...]) -> Iterator[m.Rule]:
        for rule in block:
            if rule is path[0]:
                yield from self._before(rule.then.rules, path[1:]) if isinstance(rule.then, m.Block) else ()
                return
            yield rule

    def _passed_over(self, rule: m.Rule, name: str | None) -> Proof:
        label = f"earlier rule {name}" if name else "earlier block"
        if rule.when is None or self._truth(rule.when):
            return Proof(label, False, "rule", note="nothing in its block matches")
        failed = next(test for test in conjuncts(rule.when) if not self._truth(test))
        return Proof(label, False, "rule", (self._test(failed),))

    def _candidate(self, leaf: Leaf) -> Proof:
        tests = tuple(map(self._test, leaf.conditions))
        note = ", ".join(filter(None, (f"gives {written(leaf)}", _confidence(leaf))))
        return Proof(f"rule {leaf.name}", all(tests), "rule", tests, note=note)

    def _truth(self, test: m.Condition) -> bool:
        return bool(self._probe([test], [])[0])

    def _test(self, test: m.Condition) -> Proof:
        holds, values = self._truth(test), {name: self.result._value(name) for name in names(test)}
        match test:
            case m.And(inner) | m.Or(inner) | m.AtLeast(_, inner):
                parts = sorted(map(self._test, inner), key=lambda part: sum(1 for _ in part.walk()))
                enough = test.count if isinstance(test, m.AtLeast) else 1 if isinstance(test, m.Or) else len(inner)
                return Proof(show(test), holds, "test", tuple([*filter(None, parts)][:enough] if holds else parts))
            case m.Not(m.In() | m.Missing()) | m.Compare() | m.In() | m.Missing():
                parts = list(self._behind(test))
            case m.Not(part):
                return Proof(show(test), holds, "test", (self._test(part),))
            case m.Atom():
                parts = self._fact(test, holds)
            case _:
                assert_never(test)
        return Proof(show(test), holds, "test", tuple(parts), note=self._values(test), values=values)

    def _behind(self, node: m.Node) -> tuple[Proof, ...]:
        return tuple(self._read(name) for name in names(node) if name in self.snapshot.rulebook.reads)

    def _read(self, name: str) -> Proof:
        """The decision, output, score or `let` that a test reads."""
        if name not in self.known:
            rulebook, inner = self.snapshot.rulebook, replace(self, depth=self.depth + 1)
            claim, values = f"{identifier(name)} {self._is(name)}", {name: self.result._value(name)}
            if self.depth > DEEPEST:
                return Proof(claim, True, "test", note="ask why of this one itself", values=values)
            if name in rulebook.decisions:
                self.known[name] = inner.decided(name)
            elif problem := self._problem(name):
                self.known[name] = Proof(f"{identifier(name)} has a value", False, "test", note=problem)
            elif name in rulebook.outputs:
                self.known[name] = Proof(claim, True, "test", (inner._read(rulebook.outputs[name]),), values=values)
            elif name in rulebook.lets:
                value = rulebook.lets[name].value
                working = Proof(show(value), True, "test", inner._behind(value), note=self._values(value))
                self.known[name] = Proof(claim, True, "test", (working,), values=values)
            else:
                lines = [line for line in rulebook.scores[name].lines if not isinstance(line.points, m.Block)]
                parts = [
                    Proof(text, True, "test", tuple(map(inner._read, rulebook.reads.keys() & names(line))), note=note)
                    for line, counts in zip(lines, self._probe([line.when or m.And(()) for line in lines], []))
                    for text, note in [self._line(line)] * counts
                ]
                trees = len(rulebook.scores[name].lines) - len(lines)
                parts += [Proof("1 tree" if trees == 1 else f"{trees:,} trees", True, "test")] * bool(trees)
                self.known[name] = Proof(claim, True, "score", tuple(parts), values=values)
        return self.known[name]

    def _fact(self, atom: m.Atom, holds: bool) -> list[Proof]:
        """The proof of a relation's fact, unless the knowledge base has closed or changed since the snapshot."""
        args: list[Any] = list(atom.args)
        for at, arg in enumerate(atom.args):
            if isinstance(arg, m.Name | m.Arith | m.Call | m.If):
                if self._truth(m.Missing(arg)):
                    return []
                value = self.result._value(arg.name) if isinstance(arg, m.Name) else self._worked_out(arg)
                args[at] = m.Const(value)
        try:
            proof = prove(self.snapshot.kb, show(replace(atom, args=tuple(args))))
            if holds and not proof:  # A record holds an IRI as its text.
                terms = map(_as_term, args)
                proof = prove(self.snapshot.kb, show(replace(atom, args=tuple(terms))))
        except Error:
            return []
        return [proof] * (proof.holds == holds)


def _as_term(arg: Any) -> Any:
    return replace(arg, value=as_iri(arg.value) or arg.value) if isinstance(arg, m.Const) else arg  # type: ignore[arg-type]


def _confidence(leaf: Leaf) -> str:
    return "" if leaf.confidence is None else f"confidence {leaf.confidence:.3g}"
