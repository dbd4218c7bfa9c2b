"""Proofs about a rulebook: dead rules, gaps, overlaps, and the examples and assertions written in it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from time import monotonic
from typing import Any, Literal, overload

from rulewright.arguments import check_seconds
from rulewright.bits import lowest_first
from rulewright.engine.checking.side_by_side import worsenings
from rulewright.engine.deciding.record.compile import compile_probe, decide, holds
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import Choice, Sum, lower_tests
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.engine.solver.encode import Scope
from rulewright.engine.solver.model import Job, Model
from rulewright.engine.solver.variables import Box, Rows, both
from rulewright.engine.solver.witness import Finder, Record, Unsettled, in_turns, written
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, literal, show
from rulewright.grammar.walk import names, walk

Kind = Literal["dead", "failed", "unsettled", "gap", "overlap", "proved"]

OVERLAPS = 500  # about as many as are listed for one decision, but each rule has at least one listed
_COUNTED = {
    "dead": ("dead rule", "dead rules"),
    "failed": ("failed assertion", "failed assertions"),
    "unsettled": ("question not settled", "questions not settled"),
    "gap": ("gap", "gaps"),
    "overlap": ("overlap", "overlaps"),
    "proved": ("assertion proved", "assertions proved"),
}


@dataclass(frozen=True)
class Finding:
    """One thing found. `rules` names the rules or the assertion that it is about, the one on its line first.

    `witness` is a record that shows it. Against "never hurts", `changed` is that record after the change.
    """

    kind: Kind
    message: str
    line: int | None = None
    decision: str | None = None
    rules: tuple[str, ...] = ()
    witness: Record | None = None
    changed: Record | None = None

    def __str__(self) -> str:
        text = f"{f'line {self.line}: ' * bool(self.line)}{self.kind}: {self.message}"
        return text + (f"\n  for example {written(self.witness)}" if self.witness else "")


@dataclass(frozen=True)
class Findings(Sequence[Finding]):
    """What `check` found, the gravest kind first, and then in the order of the rules."""

    findings: tuple[Finding, ...]

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Finding, ...]: ...
    def __getitem__(self, index: int | slice) -> Finding | tuple[Finding, ...]:
        return self.findings[index]

    def __len__(self) -> int:
        return len(self.findings)

    def of(self, kind: Kind) -> list[Finding]:
        return [finding for finding in self if finding.kind == kind]

    @property
    def passed(self) -> bool:
        """Whether no rule was found dead, and every example and assertion was proved."""
        return not (self.of("dead") or self.of("failed") or any(not each.decision for each in self.of("unsettled")))

    @property
    def summary(self) -> str:
        counts = Counter(finding.kind for finding in self)
        found = ", ".join(f"{count:,} {_COUNTED[kind][count > 1]}" for kind, count in counts.items())
        return f"{'Passed' if self.passed else 'Failed'}: {found or 'no dead rule, gap or overlap'}."

    def __str__(self) -> str:
        return "\n".join([*map(str, self), self.summary])

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "findings": [vars(finding) for finding in self]}


def check(source: Source, *, time_limit: float = 30.0, overlaps: bool = True) -> Findings:
    """Check a rulebook, a knowledge base, an engine or the file at a path, within so many seconds."""
    deadline = monotonic() + check_seconds("time_limit", time_limit)
    questions = list(_Checker(Snapshot.of(source), overlaps).questions())
    found: list[Finding] = []
    for (about, _), answer in zip(questions, in_turns([ask for _, ask in questions], deadline)):
        if isinstance(answer, Unsettled):
            found.append(replace(about, message=f"{about.message}: {answer}."))
        else:
            found += [replace(about, **fields) for fields in answer]
    return Findings(tuple(sorted(found, key=lambda finding: (list(_COUNTED).index(finding.kind), finding.line or 0))))


Fields = dict[str, Any]  # what an answer fills into the finding that stands for its question
Question = tuple[Finding, Callable[[float], list[Fields]]]


class _Checker:
    def __init__(self, snapshot: Snapshot, overlaps: bool) -> None:
        self.snapshot, self.rulebook, self.overlaps = snapshot, snapshot.rulebook, overlaps
        rulebook, self.lines = self.rulebook, _lines(snapshot)
        stated = [each for each in rulebook.statements if isinstance(each, m.Claim | m.Monotone | m.Example)]
        self.claims = [each for each in stated if getattr(each, "kind", "assert") == "assert"]
        # An example that gives all that it needs is simply run.
        self.sought = {id(each): test for each in self.claims if (test := self._counterexample(each))}
        wanted = [*snapshot.decisions, *names(*self.claims)]
        wanted += [name for each in self.claims if isinstance(each, m.Example) for name, _ in each.record]
        job = Job.of(snapshot, list(self.sought.values()), wanted)
        self.scope = scope = Scope(Model(job.plan.inputs, job), job)
        self.boxes = dict(zip(self.sought, scope.tests))
        self.steps = [step for name in snapshot.decisions if isinstance(step := job.plan.steps[name], Choice)]
        self.candidates = {step.name: [box for box, _ in scope.candidates(step.rules)] for step in self.steps}
        self.uncovered = {step.name: scope.uncovered(step.rules) for step in self.steps}
        self.finder = Finder(scope.inputs)
        self._probes: dict[Choice, Callable[[Decided], Sequence[bool]]] = {}

    def questions(self) -> Iterator[Question]:
        for claim in self.claims:
            title = f"{'the example' if isinstance(claim, m.Example) else 'the assertion'} {_title(claim)}"
            about = Finding("unsettled", f"Whether {title} holds", self.lines.get(id(claim)), None, (_title(claim),))
            yield about, partial(self._claim, claim, "T" + title[1:])
        for score in (step for step in self.scope.plan.steps.values() if isinstance(step, Sum)):
            for line, lowered in zip(self.rulebook.scores[score.name].lines, score.lines):
                if line.when is not None:
                    title = f"[{show(line.when)}] in {identifier(score.name)}"
                    about = Finding("unsettled", f"Whether {title} can hold", self.lines.get(id(line)), score.name)
                    yield replace(about, rules=(title,)), partial(self._idle, self.scope.box(lowered.when), title)
        for step in self.steps:
            name, row_of = step.name, {leaf: row for row, leaf in enumerate(self.scope.decisions[step.name].order)}
            about = Finding("unsettled", "", self.lines.get(id(self.rulebook.decisions[name])), name)
            yield replace(about, message=f"Whether {identifier(name)} covers every record"), partial(self._gap, step)
            abouts = [replace(about, line=self.lines.get(id(leaf.rule)), rules=(leaf.name,)) for leaf in step.leaves]
            for i, (leaf, about) in enumerate(zip(step.leaves, abouts)):
                yield replace(about, message=f"Whether {leaf.name} can fire"), partial(self._dead, step, i, row_of[i])
            index = Rows([*self.candidates[name], None])
            for i, rivals in enumerate(_rivals(step, self.rulebook.scores) if self.overlaps else ()):
                about = replace(abouts[i], message=f"Whether {step.leaves[i].name} overlaps an earlier rule")
                yield about, partial(self._overlaps, step, i, rivals, index)

    def _fired(self, step: Choice, record: Record) -> str | None:
        result = decide(self.snapshot, record, step.name)
        Unsettled.unless(not result.problem)
        return result.rules[step.name]

    def _probe(self, step: Choice) -> Callable[[Decided], Sequence[bool]]:
        """The engine's own test of each leaf's conditions, compiled once."""
        if step not in self._probes:
            tests, plan = [m.And(leaf.conditions) for leaf in step.leaves], self.snapshot.lowered(step.name)
            self._probes[step] = compile_probe(*lower_tests(plan, tests, self.snapshot.extension))
        return self._probes[step]

    def _gap(self, step: Choice, deadline: float) -> list[Fields]:
        if (record := self.finder.find(self.uncovered[step.name], deadline)) is None:
            return []
        Unsettled.unless(self._fired(step, record) is None)
        return [
            {"kind": "gap", "message": f"No rule of {identifier(step.name)} covers some records.", "witness": record}
        ]

    def _idle(self, box: Box | None, title: str, deadline: float) -> list[Fields]:
        if self.finder.find(box, deadline, plain=False) is not None:
            return []
        return [{"kind": "dead", "message": f"{title} never adds its points: no valid record passes its tests."}]

    def _dead(self, step: Choice, i: int, row: int, deadline: float) -> list[Fields]:
        name, holds = step.leaves[i].name, self.candidates[step.name][i]
        if step.policy == "vote":  # A rule that holds has its say, whether or not its outcome wins.
            if self.finder.find(holds, deadline, plain=False) is not None:
                return []
        elif (record := self.finder.find({self.scope.decisions[step.name].row: 1 << row}, deadline, False)) is not None:
            Unsettled.unless(self._fired(step, record) == name)
            return []
        why = "no valid record passes its tests"
        own = both(*(self.scope.box(rule.when) for rule in _path(step.rules, i)))
        if (record := self.finder.find(own, deadline)) is not None:
            winner = self._fired(step, record)
            why = f"{'earlier' if step.policy == 'first' else 'other'} rules, such as {winner}, take all its records"
        return [{"kind": "dead", "message": f"{name} can never fire: {why}.", "witness": record}]

    def _overlaps(self, step: Choice, i: int, rivals: int, index: Rows, deadline: float) -> list[Fields]:
        boxes, leaf = self.candidates[step.name], step.leaves[i]
        if (box := boxes[i]) is None or not rivals or self.finder.find(box, deadline, plain=False) is None:
            return []
        records = (
            (j, self.finder.find(both(box, boxes[j]), deadline)) for j in lowest_first(rivals & index.examine(box)[0])
        )
        found, most = [], max(1, OVERLAPS // len(boxes))
        for j, record in islice(((j, record) for j, record in records if record is not None), most):
            other, winner = step.leaves[j], self._fired(step, record)
            holding = self._probe(step)(decide(self.snapshot, record, step.name))
            Unsettled.unless(holding[i] and holding[j])
            sides = " and ".join(f"{each.name} ({literal(each.outcome)})" for each in (leaf, other))
            message = f"{sides} both hold for some records. For this one, {winner} decides."
            found.append({"kind": "overlap", "message": message, "rules": (leaf.name, other.name), "witness": record})
        return found

    def _counterexample(self, claim: m.Claim | m.Monotone | m.Example) -> m.Condition | None:
        """What a record that refutes a claim is like, where one has to be looked for."""
        if isinstance(claim, m.Claim):
            return m.Not(build.implication(claim))
        if isinstance(claim, m.Monotone):
            return None
        given, attributes = dict(claim.record), self.rulebook.attributes
        if attributes.keys() & self.rulebook.needs(names(claim)) <= given.keys():
            return None
        if any(value is None and not attributes[name].optional for name, value in claim.record):
            return None
        cells = (m.Missing(m.Name(name)) if v is None else build.compare(name, "=", v) for name, v in claim.record)
        return m.And((*cells, m.Not(claim.expected)))

    def _claim(self, claim: m.Claim | m.Monotone | m.Example, title: str, deadline: float) -> list[Fields]:
        record, changed, detail = None, None, ""
        if isinstance(claim, m.Monotone):
            attributes = self.scope.plan.inputs
            if pair := next(worsenings(self.snapshot, attributes, claim, deadline), None):
                record, changed = pair
                Unsettled.unless(
                    holds(self.snapshot, claim.goal, record) and not holds(self.snapshot, claim.goal, changed)
                )
                name = claim.attribute.name
                detail = f" This record meets the goal, but not with {written({name: changed[name]})}."
        elif id(claim) in self.sought:
            if (record := self.finder.find(self.boxes[id(claim)], deadline)) is not None:
                Unsettled.unless(holds(self.snapshot, self.sought[id(claim)], record))
        elif isinstance(claim, m.Example) and not holds(self.snapshot, claim.expected, dict(claim.record)):
            record = dict(claim.record)
        if record is None:
            return [{"kind": "proved", "message": f"{title} holds."}]
        message = f"{title} does not hold.{detail or self._gives(claim, record)}"
        return [{"kind": "failed", "message": message, "witness": record, "changed": changed}]

    def _gives(self, claim: m.Node, record: Record) -> str:
        """What the decisions that a claim reads give for a record."""
        if not (decisions := [name for name in names(claim) if name in self.rulebook.decisions]):
            return ""
        result = decide(self.snapshot, record, decisions)
        if result.problem:
            return f" The record has a problem: {result.problem}."
        told = [f"{literal(leaf.outcome)} by {leaf.name}" if leaf else "missing" for leaf in result.leaves.values()]
        return f" Here {' and '.join(f'{identifier(name)} is {what}' for name, what in zip(result, told))}."


def _title(claim: m.Claim | m.Monotone | m.Example) -> str:
    return claim.name or "[" + show(claim).partition(" ")[2].removesuffix(".") + "]"


def _path(block: m.Rules, leaf: int) -> list[m.Rule]:
    """The rules of a lowered block that lead to one of its leaves."""
    for rule in block:
        if rule.then == leaf:
            return [rule]
        if isinstance(rule.then, m.Block) and (inner := _path(rule.then.rules, leaf)):
            return [rule, *inner]
    return []


def _rivals(step: Choice, scores: Container[str]) -> Iterator[int]:
    """For each leaf, the earlier ones with another outcome, less those that it is plainly meant to come after.

    An `otherwise` rules out those before it in its block. Under `first`, a block's thresholds on one subject are a
    ladder: a score's bands are no rivals of each other, and on any other ladder only the rung before is.
    """
    alike: Counter[m.Value] = Counter()
    starts: dict[tuple[int, ...], int] = {}  # the first leaf under each rule
    ladders: dict[object, dict[int, int]] = defaultdict(dict)  # the leaves under each rung, by the first of them
    for i, leaf in enumerate(step.leaves):
        rivals, ids = (1 << i) - 1 & ~alike[leaf.outcome], tuple(map(id, leaf.path))
        for depth, rule in enumerate(leaf.path):
            block, own = starts.setdefault(ids[:depth], i), starts.setdefault(ids[: depth + 1], i)
            match rule.when:
                case None:
                    rivals &= ~((1 << own) - (1 << block))
                case m.Compare(subject, "<" | "<=" | ">" | ">=" as op, m.Const()) if step.policy == "first":
                    rungs = ladders[ids[:depth], subject, op[0]]
                    rungs[own] = rungs.get(own, 0) | 1 << i
                    banded = isinstance(subject, m.Name) and subject.name in scores
                    rivals &= ~sum([*rungs.values()][: -1 if banded else -2])
        alike[leaf.outcome] |= 1 << i
        yield rivals


def _lines(snapshot: Snapshot) -> dict[int, int]:
    """The line of each node that findings are about, by its id: in its file, or else in what `show` prints."""

    def marked(rulebook: Rulebook) -> list[m.Node]:
        kept = [each for each in rulebook.statements if isinstance(each, m.Decision | m.Claim | m.Monotone | m.Example)]
        lines = (line for score in rulebook.scores.values() for line in score.lines)
        return [*kept, *lines, *(node for node in walk(*rulebook.decisions.values()) if isinstance(node, m.Rule))]

    nodes = placed = marked(snapshot.rulebook)
    texts = {node.place and node.place.text for node in nodes}
    if None in texts or len(texts) > 1 or (nodes and snapshot.stored):
        from rulewright.grammar.text.parser import read

        placed = marked(Rulebook(tuple(each for each in read(str(snapshot.rulebook)) if not isinstance(each, m.Query))))
    return {id(node): twin.place.line for node, twin in zip(nodes, placed) if twin.place}
