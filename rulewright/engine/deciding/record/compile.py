"""The back end for one record: a plan compiled into one Python function, with the input checks inlined."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import date
from functools import partial
from math import isinf, nan
from sys import intern
from typing import Any, TypeVar, assert_never, cast

from rulewright.engine.deciding.record.codegen import Source, unpacking
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import Choice, Formula, LoweredRules, Matches, Sum, limits, lower_tests, number
from rulewright.engine.lowering.plan import Fault
from rulewright.engine.snapshot import Layout, Names, Snapshot
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.functions import table
from rulewright.grammar.walk import names, walk
from rulewright.records.cells import find_columns, gap_codes, read_cell
from rulewright.records.structured import nested_cell, read_list, read_timestamp

Record = Mapping[str, Any]
D = TypeVar("D", bound=Decided)


class _Checked:
    """A value, as generated code holds it, that is let through the checks."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Reread(dict[str, _Checked]):
    """A record whose cells have been read with care."""


def is_table(given: object) -> bool:
    return len(getattr(given, "shape", ())) == 2


def missing(attribute: m.Attribute) -> str:
    """The problem of a record in which a required attribute has no value."""
    return f"`{attribute.name}` is missing"


def held(value: m.Value | None, numeric: bool) -> Any:
    """A value as generated code holds it."""
    if not numeric:
        return value
    return nan if value is None else value.toordinal() if isinstance(value, date) else value


def decide(snapshot: Snapshot, record: Record, decisions: Names = None) -> Decided:
    """Decide one record, for a feature that needs no explanation of it."""
    return decider(snapshot.layout(snapshot.pick(decisions)), Decided)(record)


def decider(layout: Layout, result_type: type[D]) -> Callable[[Record], D]:
    """The function that decides one record, which is compiled once."""
    if result_type not in layout.cache:
        layout.cache[result_type] = compile_plan(layout, result_type)
    return layout.cache[result_type]


def holds(snapshot: Snapshot, condition: m.Condition, record: Record) -> bool:
    """Whether a condition holds in a record. What is absent or bad counts as missing."""
    # Nodes that differ only as 1 does from true are equal, so the key has the constants' types too.
    types = tuple(type(node.value) for node in walk(condition) if isinstance(node, m.Const))
    return snapshot.built(_compile_typed_test, cast("Hashable", (condition, types)))(record)


def _compile_typed_test(snapshot: Snapshot, key: tuple[m.Condition, object]) -> Callable[[Record], bool]:
    return compile_test(snapshot, key[0])


def compile_test(snapshot: Snapshot, condition: m.Condition) -> Callable[[Record], bool]:
    """The function that says whether a condition holds in a record."""
    layout = snapshot.layout(tuple(sorted(names(condition))))
    run = decider(layout, Decided)
    probe = compile_probe(*lower_tests(layout.plan, [condition], snapshot.extension))
    return lambda record: probe(run(record))[0]


def compile_plan(
    layout: Layout, result_type: type[D], other: Callable[[Any, Record, Any], D] | None = None
) -> Callable[..., D]:
    """The function that decides one record, and gives a `result_type`.

    With the method `other`, it takes the same arguments, and hands on a call that names decisions or follows `retire`.
    """
    plan = layout.plan
    source = Source(plan)
    source.namespace |= {"Result": result_type, "layout": layout, "date": date, "other": other, "own": None}
    if other:
        source.write("if decisions is not own: return other(self, record, decisions)")
    source.write("try:")
    for attribute in plan.inputs.values():
        _write_check(source, attribute)
    source.write("pass", 1)
    source.write("except Exception:")  # Whatever it was, the careful reading meets it again and names it.
    source.write("return troubled(record)", 1)
    kept, read = dict(source.variables), {name for step in plan.steps.values() for name in step.reads}
    for name, step in plan.steps.items():
        if isinstance(step, Choice):
            kept[name] = f"leaf{source.variables[name]}"
            source.choice(step, kept[name])
            if name in read:
                source.outcome(step, kept[name])
        elif isinstance(step, Sum):
            source.score(step)
        elif isinstance(step, Matches):
            source.matches(step)
        elif isinstance(step, Formula):
            source.write(f"{source.variables[name]} = {source.expr(step.value)}")
        else:
            assert_never(step)
    source.write("result = Result()")
    source.write(f"result._row = ({', '.join(['layout', 'None', *kept.values()])})")
    if plan.faults:
        tests = (_fault_test(plan, fault, source.variables[fault.subject]) for fault in plan.faults)
        source.write(f"if ({' or '.join(tests)}) and type(record) is not {source.bind(_Reread)}:")
        source.write(f"result._row = {source.bind(_voided)}(result._row, {{}})", 1)
    source.write("return result")
    run = source.function(["self", "record", "decisions=None"] if other else ["record"])
    source.namespace["troubled"] = partial(_troubled, layout, result_type)
    return run


def _fault_test(plan: LoweredRules, fault: Fault, variable: str) -> str:
    if fault.kind == "overlap":
        return f"len({variable}) > 1"
    return f"inf in map(abs, {variable} or ())" if m.is_list(plan.kinds[fault.subject]) else f"abs({variable}) == inf"


def retire(run: Callable[..., Decided]) -> None:
    """Make a compiled function hand on every call."""
    run.__globals__["own"] = object()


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


def _write_check(source: Source, attribute: m.Attribute) -> None:
    """Read one cell. What is plainly valid passes here, and `read_cell` judges the rest."""
    v, numeric = source.variables[attribute.name], source.plan.is_numeric(m.Name(attribute.name))
    read = f"{source.bind(partial(_read, attribute, numeric))}({v})"
    key = source.bind(intern(str(attribute.name)))
    if "." in attribute.name:
        source.write(f"{v} = record[{key}] if {key} in record else {source.bind(nested_cell)}(record, {key})", 1)
    else:
        source.write(f"{v} = record[{key}]", 1)
    if attribute.type == "timestamp" or m.is_list(attribute.type):
        return source.write(f"{v} = {read}", 1)
    if attribute.missing and not (
        attribute.type in ("number", "integer") or (attribute.type == "text" and attribute.values)
    ):
        return source.write(f"{v} = {read}", 1)  # Any such cell may spell a code for a missing value.
    if attribute.type == "boolean":
        plain = " or ".join(f"{v} is {bool(value)}" for value in attribute.values or (True, False))
    elif attribute.type == "text":
        # Text that `read_cell` would change has space at an end, or is not ASCII, or spells a listed value.
        free = f"type({v}) is str and {v}.isascii() and {v}.strip() == {v} != ''"
        plain = f"{v} in {source.bind(frozenset(attribute.values))}" if attribute.values else free
    else:
        if attribute.type == "number":
            plain = f"type({v}) is float and {_valid(source, attribute, v, v)}"
            read = f"t if type({v}) is int and {_valid(source, attribute, f'(t := {v} + 0.0)', 't')} else {read}"
        elif attribute.type == "integer":
            plain = f"type({v}) is int and {_valid(source, attribute, v, v)}"
        else:
            plain = f"type({v}) is date and {_valid(source, attribute, f'(t := {v}.toordinal())', 't')}"
    if attribute.optional:
        read = f"{'nan' if numeric else None} if {v} is None else {read}"
    source.write(f"if not ({plain}): {v} = {read}", 1)
    if attribute.type == "date":
        source.write(f"else: {v} = t", 1)


def _valid(source: Source, attribute: m.Attribute, first: str, again: str) -> str:
    """The test of a number's range and domain. It is first written as `first`, and from then on as `again`."""
    low, high = limits(attribute)
    test = f"{first} >= {low!r} and {again} <= {high!r}"
    if attribute.values and not attribute.open:
        test += f" and {again} in {source.bind(frozenset(map(number, attribute.values)))}"
    if codes := frozenset(code for code in gap_codes(attribute).numbers if low <= code <= high):
        test += f" and {again} not in {source.bind(codes)}"
    return test


def _read(attribute: m.Attribute, numeric: bool, cell: object) -> Any:
    if isinstance(cell, _Checked):
        return cell.value
    value: Any
    if attribute.type == "timestamp":
        value = read_timestamp(attribute, cell)
    elif m.is_list(attribute.type):
        value = table.held(read_list(attribute, cell))
    else:
        value = read_cell(attribute, cell)
    if value is None and not attribute.optional:
        raise DataError(missing(attribute))
    return held(value, numeric)


def _troubled(layout: Layout, result_type: type[D], record: Record) -> D:
    """Decide with each bad cell as a missing one, and then void every step that needs such a cell."""
    plan = layout.plan
    if is_table(record):
        raise DataError("This is a table, not one record. Use decide_frame.")
    if not hasattr(record, "keys"):
        raise DataError(f"A record is a mapping from attribute names to values, not a {type(record).__name__}.")
    keys = set(record.keys())
    spelt_as = find_columns(keys, plan.inputs, required=False)  # As a table's columns are found.
    cells, problems = _Reread(), {}
    for name, attribute in plan.inputs.items():
        numeric = plan.is_numeric(m.Name(name))
        try:
            try:
                cell = record[spelt_as[name]] if name in spelt_as else nested_cell(record, name)
            except KeyError:
                hint = did_you_mean(name, keys - layout.rulebook.attributes.keys())
                gap = " from the record. Give it as None if it has no value" * attribute.optional
                raise DataError(missing(attribute) + gap + (hint and "." + hint)) from None
            cells[name] = _Checked(_read(attribute, numeric, cell))
        except DataError as error:
            cells[name], problems[name] = _Checked(held(None, numeric)), str(error)
    result = decider(layout, result_type)(cells)
    result._row = _voided(result._row, problems)
    return result


def _voided(given: tuple[Any, ...], problems: dict[str, str]) -> tuple[Any, ...]:
    """A result's tuple with these inputs' problems and its faults, and no value in the steps that they void."""
    layout, _, *rest = given
    plan, row = layout.plan, [layout, None, *rest]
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
    row[1] = problems or None
    return tuple(row)
