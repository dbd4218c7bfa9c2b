"""What a result shows for a score, a `let` or a computed decision. It is worked out when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rulewright.engine.deciding.record.codegen import Source, unpacking
from rulewright.engine.lowering.lower import Matches, lower_values
from rulewright.engine.snapshot import LAYOUT, Layout
from rulewright.grammar import model as m
from rulewright.grammar.functions.table import released
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import names

Row = tuple[Any, ...]


def answer(row: Row, name: str) -> Any:
    """The value of one of the plan's `answers`, as Python's own."""
    return row[LAYOUT].built(_compile_answer, name)(row)


def worked_out(result: Any, value: m.Expr) -> Any:
    """What an expression on a result's names comes to, as Python's own."""
    layout = result._layout
    key = worked_out, show(value)  # By its text, because nodes that differ only as 1 does from true are equal.
    if key not in layout.cache:
        plan, (lowered,) = lower_values(layout.plan, [value], layout.snapshot.extension)
        source = unpacking(plan)
        source.write(f"return {source.bind(released)}({source.expr(lowered)}, {source.bind(plan.kind(lowered))})")
        layout.cache[key] = source.function(["result"])
    return layout.cache[key](result)


def _compile_answer(layout: Layout, name: str) -> Callable[[Row], Any]:
    plan = layout.plan
    shown, source = plan.answers[name], Source(plan)
    for read in names(*shown.values.values()):
        source.variables[read] = f"row[{layout.slots[read]}]"
    values = {
        part: f"{source.bind(released)}({source.expr(value)}, {source.bind(plan.kind(value))}, {part in shown.whole})"
        for part, value in shown.values.items()
    }
    if None in values or shown.fired is None:
        source.write(f"return {values[None]}")
    elif isinstance(plan.steps[shown.fired], Matches):
        source.write(f"if row[{layout.slots[shown.fired]}] is None: return None")
        parts, lists = source.bind(tuple(values)), ", ".join(values.values())
        source.write(f"return [dict(zip({parts}, each)) for each in zip({lists})]")
    else:
        source.write(f"if row[{layout.slots[shown.fired]}] < 0: return None")
        source.write(f"return {{{', '.join(f'{source.bind(part)}: {value}' for part, value in values.items())}}}")
    return source.function(["row"])
