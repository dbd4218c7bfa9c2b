"""One record's own chances, worked out from its scores when they are asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rulewright.engine.deciding.record.codegen import Source
from rulewright.engine.snapshot import Layout


def compile_chances(layout: Layout, decision: str) -> Callable[[tuple[Any, ...]], list[float]]:
    """The function from a result's tuple to the chance of each of the decision's classes, which may be NaN."""
    step, source = layout.choices[decision], Source(layout.plan)
    assert step.chances is not None
    for name in step.reads:
        source.variables[name] = f"row[{layout.slots[name]}]"
    for number, (name, value) in enumerate(step.chances.workings.items()):
        source.write(f"w{number} = {source.expr(value)}")
        source.variables[name] = f"w{number}"
    chances = (source.expr(step.chances.by_class[value]) for value in layout.classes[decision])
    source.write(f"return [{', '.join(chances)}]")
    return source.function(["row"])
