"""Proofs about a rulebook: dead rules, gaps, holes, overlaps, and the examples and assertions written in it.

Each is a question of the form "is there a valid record for which ...?". The questions are listed first, and then
answered in turns, so that a hard one does not use up the time of the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from time import monotonic

from rulewright.arguments import check_seconds
from rulewright.engine.checking.assertions import assertion_question
from rulewright.engine.checking.decisions import DecisionChecks
from rulewright.engine.checking.encoded import EncodedRules, Question
from rulewright.engine.checking.findings import Finding, Findings
from rulewright.engine.checking.holes import unbinned
from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.lowering.lower import Sum
from rulewright.engine.snapshot import Snapshot, Source
from rulewright.engine.solver.witness import Unsettled, in_turns
from rulewright.grammar import model as m
from rulewright.grammar.stale_counts import stale_notices
from rulewright.grammar.text.printer import identifier, show
from rulewright.grammar.walk import bins_of

REVISING = "refit", "cutoff", "scale"  # The methods in the origins of rules whose tests were written by hand.


def check(source: Source, *, time_limit: float = 30.0, overlaps: bool = True) -> Findings:
    """Find dead rules, gaps, holes and overlaps, and prove the rules' examples and assertions.

    Args:
        source: A rulebook, a knowledge base, an engine or a path.
        time_limit: The seconds for all proofs. A question that is left over is "unsettled".
        overlaps: Whether to look for rules that hold together.
    """
    deadline = monotonic() + check_seconds("time_limit", time_limit)
    rules = EncodedRules(Snapshot.of(source))
    questions = [assertion_question(rules, assertion) for assertion in rules.assertions]
    questions += _score_questions(rules)
    for name in rules.snapshot.decisions:
        if name in rules.rulebook.decisions:
            questions += DecisionChecks(rules, name, deadline).questions(overlaps)

    found = [
        Finding("stale", notice, rules.lines.get(id(rules.rulebook.decisions.get(name))), name)
        for name, notice in stale_notices(rules.rulebook).items()
    ]
    answers = in_turns([partial(question.answer, question.about) for question in questions], deadline)
    for (about, _), answer in zip(questions, answers):
        if isinstance(answer, Unsettled):
            found.append(replace(about, message=f"{about.message}: {answer}."))
        else:
            found += answer
    return Findings.in_order(found)


def _score_questions(rules: EncodedRules) -> Iterator[Question]:
    """Whether the condition of each line of each score can hold, and whether each bin of its tables can count."""
    rulebook = rules.rulebook
    # A learner sends gaps where its training rows showed.
    learned = rulebook.needs(each.decision for each in rulebook.origins if each.method not in REVISING)
    for score in rules.lowered.steps.values():
        if isinstance(score, Sum):
            for line in rules.rulebook.scores[score.name].lines:
                if line.when is not None:
                    title = f"[{show(line.when)}] in {identifier(score.name)}"
                    about = rules.whether(f"{title} can hold", line, score.name, title)
                    yield Question(about, partial(_dead_line, rules, line.when))
                tests = [rule.when for rule in bins_of(line) if rule.when]
                for position, test in enumerate(tests):
                    title = f"The bin [{show(test)}] in {identifier(score.name)}"
                    about = rules.whether(f"the bin [{show(test)}] can count", line, score.name, title)
                    yield Question(about, partial(_dead_bin, rules, test, tests[:position]))
                for no_value in () if score.name in learned else unbinned(rulebook, rulebook.scores[score.name], line):
                    about = rules.whether(f"a bin holds [{show(no_value)}]", line, score.name, show(no_value))
                    yield Question(about, partial(_unbinned, rules, no_value, line))


def _unbinned(
    rules: EncodedRules, no_value: m.Missing | m.In, line: m.Line, about: Finding, deadline: float
) -> list[Finding]:
    *tested, last = bins_of(line)
    slips = m.And((no_value, *(m.Not(rule.when) for rule in tested if rule.when)))
    record = rules.small_finder.find([rules.truth(slips)], partial(holds, rules.snapshot, slips), deadline)
    if record is None:
        return []
    message = f"No bin is for [{show(no_value)}], so such a record gets the points of [{show(last).removesuffix('.')}]."
    return [replace(about, kind="hole", message=message, witness=record)]


def _dead_line(rules: EncodedRules, when: m.Condition, about: Finding, deadline: float) -> list[Finding]:
    if rules.small_finder.find([rules.truth(when)], partial(holds, rules.snapshot, when), deadline) is not None:
        return []
    message = f"{about.rules[0]} never adds its points: no valid record passes its tests."
    return [replace(about, kind="dead", message=message)]


def _dead_bin(
    rules: EncodedRules, test: m.Condition, earlier: list[m.Condition], about: Finding, deadline: float
) -> list[Finding]:
    is_first_match = m.And((test, *map(m.Not, earlier))) if earlier else test
    confirm = partial(holds, rules.snapshot, is_first_match)
    if rules.small_finder.find([rules.truth(is_first_match)], confirm, deadline) is not None:
        return []
    why = "the bins above it leave it no valid record" if earlier else "no valid record passes its tests"
    return [replace(about, kind="dead", message=f"{about.rules[0]} never adds its points: {why}.")]
