"""The back end for one record: a plan compiled into one Python function, with the input checks inlined.

For `attribute age: integer from 18 to 90` and a decision of two rules, the function is much like this:

    try:
        v0 = record["age"]
        if not (type(v0) is int and v0 >= 18 and v0 <= 90): v0 = read(v0)
        problems = None
    except Exception:
        problems, [v0] = read_with_problems(record)
    leaf = 0 if v0 < 25 else 1
    if problems: _, problems, v0, leaf = voided((layout, problems, v0, leaf))
    result = Result()
    result._row = (layout, problems, v0, leaf)
    result.rules = rules_by_leaf[leaf]
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import date
from functools import partial
from math import isinf
from sys import intern
from typing import Any, TypeVar, assert_never, cast

from rulewright.engine.deciding.record.codegen import Source, unpacking
from rulewright.engine.deciding.record.decided import Decided, SharedDict
from rulewright.engine.deciding.record.inputs import held, is_table, missing, read_with_problems, write_check
from rulewright.engine.lowering.long_numbers import lost_digits
from rulewright.engine.lowering.lower import Choice, Formula, LoweredRules, Matches, Sum, lower_tests
from rulewright.engine.lowering.plan import Fault
from rulewright.engine.snapshot import PROBLEMS, Layout, Names, Snapshot
from rulewright.errors import DataError
from rulewright.grammar import model as m
from rulewright.grammar.functions.numbers import LOST_DIGITS
from rulewright.grammar.walk import names, walk
from rulewright.machine import without_collecting_garbage

__all__ = ["Record", "compile_plan", "compile_probe", "compile_test", "decide", "decider", "holds", "retire"]
__all__ += ["holds_or_refuse", "is_table", "missing"]

Record = Mapping[str, Any]
D = TypeVar("D", bound=Decided)


def decide(snapshot: Snapshot, record: Record, decisions: Names = None) -> Decided:
    """Decide one record, for a feature that needs no explanation of it."""
    return decider(snapshot.layout(snapshot.pick(decisions)), Decided)(record)


def decider(layout: Layout, result_type: type[D]) -> Callable[[Record], D]:
    """The function that decides one record, which is compiled once."""
    return layout.built(compile_plan, cast("Hashable", result_type))


def holds(snapshot: Snapshot, condition: m.Condition, record: Record) -> bool:
    """Whether a condition holds in a record. What is absent or bad counts as missing."""
    # Nodes that differ only as 1 does from true are equal, so the key has the constants' types too.
    types = tuple(type(node.value) for node in walk(condition) if isinstance(node, m.Const))
    return snapshot.built(_compile_typed_test, cast("Hashable", (condition, types)))(record)


def holds_or_refuse(snapshot: Snapshot, condition: m.Condition, record: Record) -> bool:
    """Whether a condition holds in a record. A problem in what it reads is an error."""
    problem = decider(snapshot.layout(tuple(sorted(names(condition)))), Decided)(record).problem
    if not problem and (is_too_long := snapshot.built(_compile_digits_test, condition)) and is_too_long(record):
        problem = f"it {LOST_DIGITS}"
    if problem:
        raise DataError(f"The condition cannot be tested on this record: {problem.removesuffix('.')}.")
    return holds(snapshot, condition, record)


def _compile_digits_test(snapshot: Snapshot, condition: m.Condition) -> Callable[[Record], bool] | None:
    layout = snapshot.layout(tuple(sorted(names(condition))))
    plan, tests = lower_tests(layout.plan, [condition], snapshot.extension)
    if (test := lost_digits(plan, tests)) is None:
        return None
    run, probe = decider(layout, Decided), compile_probe(plan, [test])
    return lambda record: probe(run(record))[0]


def _compile_typed_test(snapshot: Snapshot, key: tuple[m.Condition, object]) -> Callable[[Record], bool]:
    return compile_test(snapshot, key[0])


def compile_test(snapshot: Snapshot, condition: m.Condition) -> Callable[[Record], bool]:
    """The function that says whether a condition holds in a record."""
    layout = snapshot.layout(tuple(sorted(names(condition))))
    run = decider(layout, Decided)
    probe = compile_probe(*lower_tests(layout.plan, [condition], snapshot.extension))
    return lambda record: probe(run(record))[0]


@without_collecting_garbage()
def compile_plan(
    layout: Layout, result_type: type[D], method: Callable[[Any, Record, Any], D] | None = None
) -> Callable[..., D]:
    """The function that decides one record, and gives a `result_type`.

    Given a `method`, the function can take its place. It then has the arguments `(self, record, decisions=None)`, and
    passes a call on to the method if the call names decisions, or comes after `retire`.
    """
    source = Source(layout.plan)
    source.namespace |= {"Result": result_type, "layout": layout, "date": date, "method": method, "default": None}
    if method:
        source.write("if decisions is not default: return method(self, record, decisions)")
    _write_inputs(source, layout)
    kept = _write_steps(source)
    row = ", ".join(["problems", *kept.values()])
    faults = [_fault_test(layout.plan, fault, kept[fault.subject]) for fault in layout.plan.faults]
    source.write(f"if {' or '.join(['problems', *faults])}: _, {row} = {source.bind(_voided)}((layout, {row}))")
    source.write("result = Result()")
    source.write(f"result._row = (layout, {row})")
    source.write(f"result.rules = {_rules(source, layout, kept)}")  # A property would take four times as long.
    source.write("return result")
    return source.function(["self", "record", "decisions=None"] if method else ["record"])


def _write_inputs(source: Source, layout: Layout) -> None:
    """Set each input's variable, and `problems`."""
    source.write("try:")
    for attribute in layout.plan.inputs.values():
        write_check(source, attribute)
    source.write("problems = None", 1)
    source.write("except Exception:")  # Whatever it was, the second reading meets it again and names it.
    inputs = ", ".join(source.variables[name] for name in layout.plan.inputs)
    read = source.bind(partial(read_with_problems, layout.plan, layout.rulebook))
    source.write(f"problems, [{inputs}] = {read}(record)", 1)


def _write_steps(source: Source) -> dict[str, str]:
    """Work out each step, and give the variable that a result keeps for each name. For a decision it is its leaf."""
    kept = dict(source.variables)
    read = {name for step in source.plan.steps.values() for name in step.reads}
    for name, step in source.plan.steps.items():
        match step:
            case Choice():
                kept[name] = f"leaf{source.variables[name]}"
                source.choice(step, kept[name])
                if name in read:
                    source.outcome(step, kept[name])
            case Sum():
                source.score(step)
            case Matches():
                source.matches(step)
            case Formula():
                source.write(f"{source.variables[name]} = {source.expr(step.value)}")
            case _:
                assert_never(step)
    return kept


def _rules(source: Source, layout: Layout, kept: dict[str, str]) -> str:
    """The expression that gives a result's `rules`."""
    wanted = [intern(str(name)) for name in layout.answered]
    if len(wanted) == 1 and isinstance(step := layout.chooser(wanted[0]), Choice):
        # Building even this dict would add a tenth to the time of a short list, so each leaf has one ready.
        by_leaf = [SharedDict({wanted[0]: rule}) for rule in (*(leaf.name for leaf in step.leaves), None)]
        return f"{source.bind(by_leaf)}[{kept[step.name]}]"
    entries = (f"{source.bind(name)}: {_rule_name(source, layout, name, kept)}" for name in wanted)
    return f"{{{', '.join(entries)}}}"


def _rule_name(source: Source, layout: Layout, name: str, kept: dict[str, str]) -> str:
    """The expression that gives the name of a decision's rule that fired, or under `collect` the list of them."""
    step = layout.chooser(name)
    if step is None:
        return "None"
    rule_names = source.bind([*(leaf.name for leaf in step.leaves), None])  # No match is the position -1.
    fired = kept[step.name]
    if isinstance(step, Matches):
        return f"None if {fired} is None else [*map({rule_names}.__getitem__, {fired})]"
    return f"{rule_names}[{fired}]"


def _fault_test(plan: LoweredRules, fault: Fault, variable: str) -> str:
    if fault.kind == "overlap":
        return f"len({variable}) > 1"
    if m.is_list(plan.kinds[fault.subject]):
        return f"inf in map(abs, {variable} or ())"
    return f"abs({variable}) == inf"


def retire(run: Callable[..., Decided]) -> None:
    """Make a compiled function pass every call on to the method whose place it took."""
    run.__globals__["default"] = object()


def compile_probe(
    plan: LoweredRules, tests: Iterable[m.Condition], lines: Iterable[m.Line] = ()
) -> Callable[[Decided], list[Any]]:
    """The function from a result of this plan to the truth of each lowered test, and then what each line adds."""
    source = unpacking(plan)
    source.write(f"answers = [{', '.join(map(source.test, tests))}]")
    for line in lines:
        source.sum([line], "total")
        source.write("answers.append(total)")
    source.write("return answers")
    return source.function(["result"])


def _voided(given: tuple[Any, ...]) -> list[Any]:
    """A result's row with its faults among its problems, and no value in any step that a problem makes void."""
    layout, input_problems, *_ = row = list(given)
    plan, problems = layout.plan, dict(input_problems or {})
    void = {name for name, step in plan.steps.items() if not problems.keys().isdisjoint(step.needs)}
    for fault in plan.faults:
        found = row[layout.slots[fault.subject]]
        if fault.subject in void or found is None:
            continue
        if fault.kind == "overlap" and len(found) > 1:
            ends = plan.steps[fault.subject].leaves
            problems[fault.decision] = fault.message([ends[position].name for position in found])
        elif fault.kind == "infinite" and any(map(isinf, found if isinstance(found, tuple) else [found])):
            problems[fault.decision] = fault.message()
        else:
            continue
        void |= fault.voids
    for name in void:
        row[layout.slots[name]] = -1 if name in layout.fired else held(None, plan.is_numeric(m.Name(name)))
    row[PROBLEMS] = problems or None
    return row
