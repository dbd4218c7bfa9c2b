"""Proofs about a rulebook: dead rules, gaps, holes, overlaps, and the examples and assertions written in it."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from time import monotonic
from typing import Any

from rulewright.arguments import check_seconds
from rulewright.bits import lowest_first
from rulewright.engine.checking.findings import Finding, Findings
from rulewright.engine.checking.holes import KnockOut, knock_outs, unaware
from rulewright.engine.checking.never_hurts import worsening
from rulewright.engine.checking.overlaps import Overlaps
from rulewright.engine.deciding.record.compile import decide, holds
from rulewright.engine.lowering.lower import Choice, Matches, Sum, lower_tests
from rulewright.engine.lowering.plan import Fault
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.engine.solver.confirming import compile_goal
from rulewright.engine.solver.encode import EncodedDecision, Encoding, Job
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import Input, free_inputs
from rulewright.engine.solver.witness import Record, Unsettled, in_turns, spelt, written
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.partition import partitions
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import stale_notices
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import Leaf, leaves, names, walk
from rulewright.records.cells import read_cell

RANDOM_RECORDS = 200


def check(source: Source, *, time_limit: float = 30.0, overlaps: bool = True) -> Findings:
    """Find dead rules, gaps, holes and overlaps, and prove the rules' examples and assertions.

    Args:
        source: A rulebook, a knowledge base, an engine or a path.
        time_limit: The seconds for all proofs. A question that is left over is "unsettled".
        overlaps: Whether to look for rules that hold together.
    """
    deadline = monotonic() + check_seconds("time_limit", time_limit)
    checker = _Checker(Snapshot.of(source))
    questions = list(checker.questions(overlaps))
    found = [
        Finding("stale", notice, checker.lines.get(id(checker.rulebook.decisions.get(name))), name)
        for name, notice in stale_notices(checker.rulebook).items()
    ]
    for (about, _), answer in zip(questions, in_turns([ask for _, ask in questions], deadline)):
        if isinstance(answer, Unsettled):
            found.append(replace(about, message=f"{about.message}: {answer}."))
        else:
            found += [replace(about, **fields) for fields in answer]
    return Findings.in_order(found)


Fields = dict[str, Any]  # what an answer fills into the finding that stands for its question
Question = tuple[Finding, Callable[[float], list[Fields]]]


class _Checker:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.rulebook, self.lines = snapshot, snapshot.rulebook, _lines(snapshot)
        stated = [each for each in self.rulebook.statements if isinstance(each, m.Claim | m.Monotone | m.Example)]
        self.claims = [each for each in stated if getattr(each, "kind", "assert") == "assert"]
        wanted = [*snapshot.decisions, *names(*self.claims)]
        wanted += [name for each in self.claims if isinstance(each, m.Example) for name, _ in each.record]
        job, self.f = Job.of(snapshot, [], wanted), Formulas()
        self.rules, self.inputs = job.rules, free_inputs(self.f, job.rules.inputs)
        self.encoding = Encoding(self.f, job, self.inputs)
        self.encoded: dict[str, EncodedDecision] = {}
        self.finder = Finder(self.f, self.inputs)
        self.afresh = Finder(self.f, self.inputs, learns=False)  # for questions about a rule or two

    def _at(self, node: m.Node, finding: Finding) -> Finding:
        """The finding, with the line of this node, or its cell if the rules are those of a spreadsheet."""
        cell = node.place.cell if node.place and not self.lines else None
        return replace(finding, line=self.lines.get(id(node)), cell=cell)

    def questions(self, overlaps: bool) -> Iterator[Question]:
        for claim in self.claims:
            title = f"{'the example' if isinstance(claim, m.Example) else 'the assertion'} {_title(claim)}"
            about = self._at(claim, Finding("unsettled", f"Whether {title} holds", rules=(_title(claim),)))
            yield about, partial(self._claim, claim, "T" + title[1:])
        for score in (step for step in self.rules.steps.values() if isinstance(step, Sum)):
            for line in self.rulebook.scores[score.name].lines:
                if line.when is not None:
                    title = f"[{show(line.when)}] in {identifier(score.name)}"
                    about = self._at(line, Finding("unsettled", f"Whether {title} can hold", decision=score.name))
                    yield replace(about, rules=(title,)), partial(self._idle, line.when, title)
        for name in self.snapshot.decisions:
            if name in self.rulebook.decisions:
                yield from self._about_decision(self._as_written(name), overlaps)

    def _as_written(self, name: str) -> Choice:
        """The step that picks a decision's rules, with the name, the policy and the outcomes that the user gave it."""
        chooser = self.rules.answers[name].fired if name in self.rules.answers else None
        step, decision = self.rules.steps[chooser or name], self.rulebook.decisions[name]
        assert isinstance(step, Choice | Matches)
        self.encoded[name] = self.encoding.decisions[step.name]
        return Choice(name, step.reads, step.needs, decision.policy, step.rules, tuple(leaves(decision)))

    def _about_decision(self, step: Choice, overlaps: bool) -> Iterator[Question]:
        whole = self._at(self.rulebook.decisions[step.name], Finding("unsettled", "", decision=step.name))

        def about(i: int, question: str) -> Finding:
            leaf = step.leaves[i]
            return self._at(leaf.rule, replace(whole, message=f"Whether {leaf.name} {question}", rules=(leaf.name,)))

        pairs = Overlaps(self.snapshot, step, self.encoded[step.name].candidates, self.afresh)
        for i in range(len(step.leaves)):
            yield about(i, "can fire"), partial(self._dead, step, i, pairs)
        if step.policy != "collect":
            covers = replace(whole, message=f"Whether {identifier(step.name)} covers every record")
            yield covers, partial(self._gap, step)
        for fault in self.rules.faults:
            if (fault.kind, fault.decision) == ("infinite", step.name):
                finite = replace(whole, message=f"Whether {identifier(fault.subject)} is always finite")
                yield finite, partial(self._infinite, fault)
        for knock_out in knock_outs(self.rulebook, step):
            yield about(knock_out.leaf, "can be slipped past"), partial(self._hole, step, knock_out)
        # Under `collect` rules are meant to hold together, and under `unique` that is a fault.
        seeks_overlaps = step.policy == "unique" or (overlaps and step.policy != "collect")
        for i in range(len(step.leaves) if seeks_overlaps else 0):
            yield about(i, "overlaps an earlier rule"), partial(self._overlaps, step, i, pairs)

    def _truth(self, condition: m.Condition) -> Truth:
        """Where a condition holds, as it is written."""
        lowered, (test,) = lower_tests(self.rules, [condition], self.snapshot.extension)
        self.rules.facts |= lowered.facts
        return self.encoding.truth(test)

    def _meets(self, condition: m.Condition) -> Callable[[Record], bool]:
        return partial(holds, self.snapshot, condition)

    def _fired(self, step: Choice, record: Record) -> str | None:
        return decide(self.snapshot, record, step.name).rules[step.name]

    @cached_property
    def _random_records(self) -> list[Record]:
        """For rules with a sum of trees, in which z3 is slow to find a record that chance finds at once."""
        lines = [line for step in self.rules.steps.values() if isinstance(step, Sum) for line in step.lines]
        trees = [line.points for line in lines if isinstance(line.points, m.Block)]
        if not trees:
            return []
        values = {
            name: [each.sample(cell) for cell in lowest_first(each.possible)]
            for name, each in partitions(self.rules.inputs, trees).items()
        }
        chance = random.Random(0)
        count = RANDOM_RECORDS if all(values.values()) else 0
        return [{name: chance.choice(own) for name, own in values.items()} for _ in range(count)]

    def _gap(self, step: Choice, deadline: float) -> list[Fields]:
        def is_left_out(record: Record) -> bool:
            result = decide(self.snapshot, record, step.name)
            return not result.problem and result.rules[step.name] is None

        uncovered = self.f.negate(self.encoded[step.name].covered)
        is_decided = self.f.negate(self.encoding.voided([step.name]))
        if (record := self.finder.witness([uncovered, is_decided], is_left_out, deadline)) is None:
            return []
        message = f"No rule of {identifier(step.name)} covers some records."
        return [{"kind": "gap", "message": message, "witness": record}]

    def _infinite(self, fault: Fault, deadline: float) -> list[Fields]:
        def is_infinite(record: Record) -> bool:
            return decide(self.snapshot, record, fault.decision).problems.get(fault.decision) == fault.message()

        own = self.encoding.faults
        earlier = self.rules.faults[: self.rules.faults.index(fault)]
        is_first = self.f.negate(self.f.any(own[each] for each in earlier if fault.subject in each.voids))
        if (record := self.finder.witness([own[fault], is_first], is_infinite, deadline)) is None:
            return []
        message = f"{identifier(fault.subject)} would be infinite for some records, so they get no value."
        return [{"kind": "gap", "message": message, "witness": record}]

    def _idle(self, when: m.Condition, title: str, deadline: float) -> list[Fields]:
        if self.afresh.find([self._truth(when)], self._meets(when), deadline) is not None:
            return []
        return [{"kind": "dead", "message": f"{title} never adds its points: no valid record passes its tests."}]

    def _dead(self, step: Choice, i: int, pairs: Overlaps, deadline: float) -> list[Fields]:
        leaf, encoded = step.leaves[i], self.encoded[step.name]

        each_counts = step.policy in ("vote", "collect", "unique")  # A rule that holds has its say, whatever others do.

        def has_its_say(record: Record) -> bool:
            if each_counts:
                return bool(pairs.candidates(record) >> i & 1)
            return self._fired(step, record) == leaf.name

        if any(map(has_its_say, self._random_records)):
            return []
        # A vote or a tree's leaf turns on its own path, where the rules of a list share all that comes before them.
        finder = self.afresh if each_counts or len(leaf.path) > 1 else self.finder
        live = encoded.candidates[i] if each_counts else encoded.fired[i]
        before = encoded.candidates[:i] if step.policy == "first" else []
        parts = chain([encoded.candidates[i]], map(self.f.negate, before)) if before else ()
        if finder.find([live], has_its_say, deadline, parts) is not None:
            return []
        record = pairs.example(i)
        if record is None:
            record = self.afresh.witness([encoded.own_tests[i]], lambda record: pairs.passing(record)[i], deadline)
            if record is not None:
                pairs.remember(record)
        why = "no valid record passes its tests"
        if record is not None and each_counts:
            why = "an earlier rule holds for all its records"
        elif record is not None:
            winner = self._fired(step, record)
            why = f"{'earlier' if step.policy == 'first' else 'other'} rules, such as {winner}, take all its records"
        return [{"kind": "dead", "message": f"{leaf.name} can never fire: {why}.", "witness": record}]

    def _hole(self, step: Choice, knock_out: KnockOut, deadline: float) -> list[Fields]:
        leaf, fired = step.leaves[knock_out.leaf], self.encoded[step.name].fired
        takers = unaware(step, knock_out)
        later = {step.leaves[j].name: step.leaves[j] for j in takers}

        def slips(record: Record) -> bool:
            return self._fired(step, record) in later and holds(self.snapshot, knock_out.slips, record)

        goals = [self._truth(knock_out.slips), self.f.any(fired[j] for j in takers)]
        if (record := self.finder.witness(goals, slips, deadline)) is None:
            return []
        winner = later[str(self._fired(step, record))]
        subject = show(knock_out.lack.subject)
        lacking = "is missing" if isinstance(knock_out.lack, m.Missing) else "is a code"
        message = (
            f"A record whose {subject} {lacking} slips past {_with_outcome(leaf)}, "
            f"and gets {spelt(winner.outcome)} by {winner.name}."
        )
        return [{"kind": "hole", "message": message, "rules": (leaf.name, winner.name), "witness": record}]

    def _overlaps(self, step: Choice, i: int, pairs: Overlaps, deadline: float) -> list[Fields]:
        found = []
        for j, record in sorted(pairs.of(i, deadline).items()):
            both = step.leaves[i], step.leaves[j]
            sides = " and ".join(map(_with_outcome, both))
            if step.policy == "unique":
                effect = f"As {identifier(step.name)} is unique, those get no value."
            else:
                effect = f"For this one, {self._fired(step, record) or 'no rule'} decides."
            message = f"{sides} both hold for some records. {effect}"
            rules = tuple(each.name for each in both)
            found.append({"kind": "overlap", "message": message, "rules": rules, "witness": record})
        return found

    def _claim(self, claim: m.Claim | m.Monotone | m.Example, title: str, deadline: float) -> list[Fields]:
        record, changed, detail, proviso = None, None, "", ""
        if isinstance(claim, m.Monotone):
            if pair := worsening(self.snapshot, self.rules.inputs, claim, deadline):
                record, changed = pair
                name = claim.attribute.name
                detail = f" This record meets the goal, but not with {written({name: changed[name]})}."
        elif isinstance(claim, m.Example):
            record = self._against_example(claim, deadline)
        else:
            refutes, voided = m.Not(build.implication(claim)), self.encoding.voided(names(claim))
            confirm = self._meets(refutes) if voided is False else compile_goal(self.snapshot, refutes)
            record = self.finder.witness([self._truth(refutes), self.f.negate(voided)], confirm, deadline)
            proviso = "" if voided is False else " for every record that is decided without a problem"
        if record is None:
            return [{"kind": "proved", "message": f"{title} holds{proviso}."}]
        message = f"{title} does not hold.{detail or self._gives(claim, record)}"
        return [{"kind": "failed", "message": message, "witness": record, "changed": changed}]

    def _against_example(self, example: m.Example, deadline: float) -> Record | None:
        """The example's record, with any cells that it leaves out filled in, if that does not give what it should."""
        given, attributes = dict(example.record), self.rulebook.attributes
        is_whole = attributes.keys() & self.rulebook.needs(names(example)) <= given.keys()
        cells = {name: read_cell(attributes[name], value) for name, value in given.items()}
        if is_whole or any(cell is None and not attributes[name].optional for name, cell in cells.items()):
            return None if holds(self.snapshot, example.expected, given) else given
        f, refutes = Formulas(), m.Not(example.expected)
        free = free_inputs(f, {name: each for name, each in self.rules.inputs.items() if name not in given})
        fixed = {name: Input.fixed(f, attributes[name], cell) for name, cell in cells.items()}
        goals = Encoding(f, Job.of(self.snapshot, [refutes]), free | fixed).tests
        found = Finder(f, free).witness(goals, lambda rest: holds(self.snapshot, refutes, rest | given), deadline)
        return None if found is None else {name: (found | given)[name] for name in self.rules.inputs}

    def _gives(self, claim: m.Node, record: Record) -> str:
        """What the decisions, outputs and `let`s that a claim reads give for a record."""
        rulebook = self.rulebook
        if not (read := [name for name in names(claim) if name in rulebook.reads and name not in rulebook.scores]):
            return ""
        result = decide(self.snapshot, record, read)
        if result.problem:
            return f" The record has a problem: {result.problem}."
        told = []
        for name, value in result.items():
            rule = result.rules[name]
            told.append(f"{identifier(name)} is {spelt(value)}" + (f" by {rule}" if isinstance(rule, str) else ""))
        return f" Here {' and '.join(told)}."


def _with_outcome(leaf: Leaf) -> str:
    outcome = spelt(leaf.outcome)
    return f"{leaf.name} {outcome}" if isinstance(leaf.outcome, m.Outputs) else f"{leaf.name} ({outcome})"


def _title(claim: m.Claim | m.Monotone | m.Example) -> str:
    return claim.name or "[" + show(claim).partition(" ")[2].removesuffix(".") + "]"


def _lines(snapshot: Snapshot) -> dict[int, int]:
    """The line of each node that findings are about, by its id: in its file, or else in what `show` prints."""

    def marked(rulebook: Rulebook) -> list[m.Node]:
        kept = [each for each in rulebook.statements if isinstance(each, m.Decision | m.Claim | m.Monotone | m.Example)]
        lines = (line for score in rulebook.scores.values() for line in score.lines)
        return [*kept, *lines, *(node for node in walk(*rulebook.decisions.values()) if isinstance(node, m.Rule))]

    nodes = placed = marked(snapshot.rulebook)
    if all(node.place and node.place.cell for node in nodes):
        return {}  # Findings name their cells.
    texts = {node.place and node.place.text for node in nodes}
    if None in texts or len(texts) > 1 or (nodes and snapshot.stored):
        from rulewright.grammar.text.parser import read

        placed = marked(Rulebook(tuple(each for each in read(str(snapshot.rulebook)) if not isinstance(each, m.Query))))
    return {id(node): twin.place.line for node, twin in zip(nodes, placed) if twin.place}
