"""The back end for one record: a plan compiled into one Python function, with the input checks inlined."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import partial
from math import nan
from typing import Any

from rulewright.engine.plan import Choice, Plan, limits, number
from rulewright.engine.result import Layout, Result
from rulewright.engine.source import Source
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.records.cells import read_cell

Record = Mapping[str, Any]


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


def compile_plan(layout: Layout) -> Callable[[Record], Result]:
    """The function that decides one record."""
    plan = layout.plan
    source = Source(plan)
    source.namespace |= {"Result": Result, "layout": layout, "date": date}
    source.write("try:")
    source.write("pass", 1)
    for attribute in plan.inputs.values():
        _write_check(source, attribute)
    source.write("except Exception:")  # Whatever it was, the careful reading meets it again and names it.
    source.write("return troubled(record)", 1)
    leaves: list[str] = []
    for name, step in plan.steps.items():
        if isinstance(step, Choice):
            leaves.append(f"leaf{len(leaves)}")
            source.choice(step, leaves[-1])
            numeric = plan.is_numeric(m.Name(name))
            outcomes = [number(leaf.outcome) if numeric else leaf.outcome for leaf in step.leaves]
            source.write(f"{source.variables[name]} = {source.bind([*outcomes, held(None, numeric)])}[{leaves[-1]}]")
        else:
            source.sum(step.lines, source.variables[name])
    source.write("result = Result()")
    source.write(f"result._row = ({', '.join(['layout', 'None', *source.variables.values(), *leaves])})")
    source.write("return result")
    run = source.function(["record"])
    source.namespace["troubled"] = partial(_troubled, layout, run)
    return run


def compile_probe(
    plan: Plan, tests: Iterable[m.Condition], lines: Iterable[m.Line] = ()
) -> Callable[[Result], list[Any]]:
    """The function from a result of this plan to the truth of each lowered test, and then what each line adds."""
    source = Source(plan)
    source.write(f"_, _, {''.join(v + ', ' for v in source.variables.values())}*_ = result._row")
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
    source.write(f"{v} = record[{source.bind(attribute.name)}]", 1)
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
    return test


def _read(attribute: m.Attribute, numeric: bool, cell: object) -> Any:
    if isinstance(cell, _Checked):
        return cell.value
    value = read_cell(attribute, cell)
    if value is None and not attribute.optional:
        raise DataError(missing(attribute))
    return held(value, numeric)


def _troubled(layout: Layout, run: Callable[[Record], Result], record: Record) -> Result:
    """Decide with each bad cell as a missing one, and then void every step that needs such a cell."""
    plan = layout.plan
    if is_table(record):
        raise DataError("This is a table, not one record. Use decide_frame.")
    if not hasattr(record, "keys"):
        raise DataError(f"A record is a mapping from attribute names to values, not a {type(record).__name__}.")
    keys = set(record.keys())
    cells, problems = {}, {}
    for name, attribute in plan.inputs.items():
        numeric = plan.is_numeric(m.Name(name))
        try:
            if name not in keys:
                hint = did_you_mean(name, keys - layout.rulebook.attributes.keys())
                gap = " from the record. Give it as None if it has no value" * attribute.optional
                raise DataError(missing(attribute) + gap + (hint and "." + hint))
            cells[name] = _Checked(_read(attribute, numeric, record[name]))
        except DataError as error:
            cells[name], problems[name] = _Checked(held(None, numeric)), str(error)
    result = run(cells)
    row = [layout, problems or None, *result._row[2:]]
    for name, step in plan.steps.items():
        if not problems.keys().isdisjoint(step.needs):
            row[layout.slots[name]] = held(None, plan.is_numeric(m.Name(name)))
            if name in layout.fired:
                row[layout.fired[name]] = -1
    result._row = tuple(row)
    return result
