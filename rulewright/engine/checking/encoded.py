"""What all of `check`'s questions about one rulebook share: its formulas, their provers, and the lines of its rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from rulewright.engine.checking.findings import Finding
from rulewright.engine.lowering.lower import lower_tests
from rulewright.engine.snapshot import Snapshot
from rulewright.engine.solver.encode import Encoding, Job
from rulewright.engine.solver.finder import Finder
from rulewright.engine.solver.formulas import Formulas, Truth
from rulewright.engine.solver.inputs import free_inputs
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names, walk

Assertion: TypeAlias = m.Claim | m.Monotone | m.Example


class Question(NamedTuple):
    """`about` is the finding to give if there is no answer, such as "Whether minor can fire".

    `answer` takes that finding, whose place it keeps, and a deadline. It gives what it finds, or raises `Unsettled`.
    """

    about: Finding
    answer: Callable[[Finding, float], list[Finding]]


class EncodedRules:
    """A snapshot's decisions, and all that its examples and assertions read, as formulas over every valid record."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.rulebook = snapshot, snapshot.rulebook
        self.assertions = [
            each
            for each in self.rulebook.statements
            if isinstance(each, m.Monotone | m.Example) or (isinstance(each, m.Claim) and each.kind == "assert")
        ]
        wanted = [*snapshot.decisions, *names(*self.assertions)]
        wanted += [name for each in self.assertions if isinstance(each, m.Example) for name, _ in each.record]
        job = Job.of(snapshot, [], wanted)
        self.lowered, self.f = job.rules, Formulas()
        inputs = free_inputs(self.f, job.rules.inputs)
        self.encoding = Encoding(self.f, job, inputs)
        self.finder = Finder(self.f, inputs)  # for questions about a whole decision, which have much in common
        self.small_finder = Finder(self.f, inputs, incremental=False)  # for questions about a rule or two
        self.lines = _line_numbers(snapshot)

    def truth(self, condition: m.Condition) -> Truth:
        """Where a condition holds, as it is written."""
        lowered, (test,) = lower_tests(self.lowered, [condition], self.snapshot.extension)
        self.lowered.facts |= lowered.facts
        return self.encoding.truth(test)

    def whether(self, text: str, node: m.Node, decision: str | None = None, rule: str | None = None) -> Finding:
        """An open question about a node, on its line, or in its cell if the rules are those of a spreadsheet."""
        cell = node.place.cell if node.place and not self.lines else None
        found = Finding("unsettled", f"Whether {text}", self.lines.get(id(node)), decision, cell=cell)
        return replace(found, rules=(rule,)) if rule else found


def _line_numbers(snapshot: Snapshot) -> dict[int, int]:
    """The line of each node that findings are about, by its id: in its file, or else in the printed rules."""
    nodes = placed = _reported_nodes(snapshot.rulebook)
    if all(node.place and node.place.cell for node in nodes):
        return {}  # Findings name their cells.
    sources = {node.place and node.place.text for node in nodes}
    is_from_one_file = len(sources) == 1 and None not in sources and not snapshot.stored
    if not is_from_one_file:
        from rulewright.grammar.text.parser import read

        reread = (each for each in read(str(snapshot.rulebook)) if not isinstance(each, m.Query))
        placed = _reported_nodes(Rulebook(tuple(reread)))
    return {id(node): twin.place.line for node, twin in zip(nodes, placed) if twin.place}


def _reported_nodes(rulebook: Rulebook) -> list[m.Node]:
    statements = (each for each in rulebook.statements if isinstance(each, m.Decision | Assertion))
    score_lines = (line for score in rulebook.scores.values() for line in score.lines)
    rules = (node for node in walk(*rulebook.decisions.values()) if isinstance(node, m.Rule))
    return [*statements, *score_lines, *rules]
