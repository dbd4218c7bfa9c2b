"""The columns that deciding adds to a table, as `decide_frame` names and orders them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.syntax import Branch, case
from rulewright.engine.deciding.sql.translate import Translation
from rulewright.engine.lowering.lower import Sum
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import Leaf
from rulewright.records.names import free_name

SUFFIXES = {"value": "", "rule": "_rule", "confidence": "_confidence"}


def added_columns(layout: Layout, sql: Translation, scores: bool, probabilities: bool) -> dict[str, str]:
    """Add all of the plan's steps, and give each new column's SQL by its name."""
    plan, dialect = layout.plan, sql.dialect
    sql.steps.begin("input problems", "What is wrong with the record. Nothing is worked out from a bad value.")
    problem = sql.steps.name("problem", sql.problem())
    own_chances: dict[str, dict[str, str]] = {}
    for step in plan.steps.values():
        usable = f"{problem} IS NULL"
        if len(step.needs) < len(plan.inputs):  # A problem with an attribute that it does not read is no obstacle.
            usable += f" OR {sql.are_valid(step.needs)}"
        sql.add(step, only_if=usable)
        if step.name in layout.wanted and layout.choices[step.name].chances:
            own_chances[step.name] = chance_columns(layout, step.name, sql, usable, probabilities)

    columns: list[tuple[str, str]] = []
    for name in layout.wanted:
        leaves = layout.choices[name].leaves
        by_suffix = {suffix: leaf_values(leaves, part) for part, suffix in SUFFIXES.items()}
        if probabilities:
            by_suffix.update(_probabilities(leaves, layout.classes[name]))
        texts = {suffix: dialect.pick(sql.leaves[name], literals(dialect, each)) for suffix, each in by_suffix.items()}
        columns += [(name + suffix, text) for suffix, text in (texts | own_chances.get(name, {})).items()]
    if scores:
        columns += [(name, sql.sql.names[name]) for name, step in plan.named.items() if isinstance(step, Sum)]

    added: dict[str, str] = {}
    for name, text in columns:
        added[free_name(name, {"problem", *added})] = text
    added["problem"] = problem
    dialect.check_distinct(list(added))
    return added


def chance_columns(layout: Layout, name: str, sql: Translation, usable: str, probabilities: bool) -> dict[str, str]:
    """The confidence and probabilities of a decision that states its chances, by the ends of their names."""
    step = layout.choices[name]
    chances = sql.chances(step, only_if=usable)
    by_leaf = [Branch(str(number), chances[leaf.outcome]) for number, leaf in enumerate(step.leaves, 1)]
    columns = {"_confidence": case(by_leaf, subject=sql.leaves[name])}
    if probabilities:
        columns |= {f"_probability_{spelt(value)}": chance for value, chance in chances.items()}
    return columns


def leaf_values(leaves: Sequence[Leaf], part: str) -> list[m.Value | None]:
    """What each leaf gives as its "value", "rule" or "confidence"."""
    if part == "confidence":
        return [None if leaf.confidence is None else float(leaf.confidence) for leaf in leaves]
    return [leaf.name if part == "rule" else leaf.outcome for leaf in leaves]


def literals(dialect: Dialect, values: Sequence[m.Value | None]) -> list[str]:
    """One column's values, all of one type. Only a column of doubles has gaps."""
    doubles = any(value is None or isinstance(value, float) for value in values)
    spell = dialect.typed if doubles else dialect.literal
    return [f"CAST(NULL AS {dialect.double_type})" if value is None else spell(value) for value in values]


def _probabilities(leaves: Sequence[Leaf], classes: tuple[m.Value, ...]) -> Iterator[tuple[str, list[m.Value | None]]]:
    chances = [leaf.probabilities(classes) for leaf in leaves]
    for index, value in enumerate(classes):
        yield f"_probability_{spelt(value)}", [None if each is None else float(each[index]) for each in chances]
