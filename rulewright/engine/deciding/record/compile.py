"""The back end for one record: a plan compiled into one Python function, with the input checks inlined."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import date
from functools import partial
from math import nan
from sys import intern
from typing import Any, TypeVar, assert_never

from rulewright.engine.deciding.record.codegen import Source
from rulewright.engine.deciding.record.decided import Decided
from rulewright.engine.lowering.lower import Choice, LoweredRules, Sum, limits, lower_tests, number
from rulewright.engine.snapshot import Layout, Names, Snapshot
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.walk import names, walk
from rulewright.records.cells import find_columns, gap_codes, read_cell

Record = Mapping[str, Any]
D = TypeVar("D", bound=Decided)


class _Checked:
    """A value, as generated code holds it, that is let through the checks."""

    def __init__(self, value: Any) -> None:
        self.value = value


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
    key: Hashable = condition, types
    return snapshot.built(_compile_typed_test, key)(record)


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
        else:
            assert_never(step)
    source.write("result = Result()")
    source.write(f"result._row = ({', '.join(['layout', 'None', *kept.values()])})")
    source.write("return result")
    run = source.function(["self", "record", "decisions=None"] if other else ["record"])
    source.namespace["troubled"] = partial(_troubled, layout, result_type)
    return run


def retire(run: Callable[..., Decided]) -> None:
    """Make a compiled function hand on every call."""
    run.__globals__["own"] = object()


def compile_probe(
    plan: LoweredRules, tests: Iterable[m.Condition], lines: Iterable[m.Line] = ()
) -> Callable[[Decided], list[Any]]:
    """The function from a result of this plan to the truth of each lowered test, and then what each line adds."""
    source = Source(plan)
    source.write(f"_, _, {''.join(v + ', ' for v in source.variables.values())}*_ = result._row")
    for name, step in plan.steps.items():
        if isinstance(step, Choice):
            source.outcome(step, source.variables[name])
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
    source.write(f"{v} = record[{source.bind(intern(str(attribute.name)))}]", 1)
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
    cells, problems = {}, {}
    for name, attribute in plan.inputs.items():
        numeric = plan.is_numeric(m.Name(name))
        try:
            if name not in spelt_as:
                hint = did_you_mean(name, keys - layout.rulebook.attributes.keys())
                gap = " from the record. Give it as None if it has no value" * attribute.optional
                raise DataError(missing(attribute) + gap + (hint and "." + hint))
            cells[name] = _Checked(_read(attribute, numeric, record[spelt_as[name]]))
        except DataError as error:
            cells[name], problems[name] = _Checked(held(None, numeric)), str(error)
    result = decider(layout, result_type)(cells)
    row = [layout, problems or None, *result._row[2:]]
    for name, step in plan.steps.items():
        if not problems.keys().isdisjoint(step.needs):
            row[layout.slots[name]] = -1 if name in layout.fired else nan
    result._row = tuple(row)
    return result
