"""The columns that deciding adds to a table, as `decide_frame` names and orders them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulewright.engine.deciding.record.decided import PROBLEM_SEPARATOR
from rulewright.engine.deciding.sql.dialects import Dialect
from rulewright.engine.deciding.sql.functions import dates, lists
from rulewright.engine.deciding.sql.syntax import Branch, case, when
from rulewright.engine.deciding.sql.translate import Translation
from rulewright.engine.lowering.plan import Choice, Formula, LoweredRules, Matches
from rulewright.engine.snapshot import Layout
from rulewright.grammar import model as m
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import Leaf, names, walk
from rulewright.records.names import free_name

SUFFIXES = {"value": "", "rule": "_rule", "confidence": "_confidence"}
ROUNDING_FUNCTIONS = ("round", "floor", "ceiling")
# PostgreSQL walks an array of text from its start, but goes straight to an item of JSONB. That is quicker past this.
LONGEST_WALK = 32


class Column(NamedTuple):
    owner: str
    suffix: str
    sql: str


def added_columns(layout: Layout, sql: Translation, scores: bool, probabilities: bool) -> dict[str, str]:
    """Add all of the plan's steps, and give each new column's SQL by its name."""
    columns, problem = answer_columns(layout, sql, probabilities)
    for name in layout.scores_read if scores else ():
        columns += [Column(name, suffix, text) for suffix, text in _value_columns(layout.plan, name, sql)]
    added: dict[str, str] = {}
    for column in columns:
        added[free_name(column.owner + column.suffix, {"problem", *added})] = column.sql
    added["problem"] = problem
    sql.dialect.check_distinct(list(added))
    return added


def answer_columns(layout: Layout, sql: Translation, probabilities: bool) -> tuple[list[Column], str]:
    """Add all of the plan's steps, and give the columns of the wanted names, and the problem."""
    plan, dialect = layout.plan, sql.dialect
    sql.steps.begin("input problems", "What is wrong with the record. Nothing is worked out from a bad value.")
    problem = sql.steps.name("problem", sql.problem())
    own_chances: dict[str, dict[str, str]] = {}
    for step in plan.steps.values():
        usable = f"{problem} IS NULL"
        if len(step.needs) < len(plan.inputs):  # A problem with an attribute that it does not read is no obstacle.
            usable += f" OR {sql.are_valid(step.needs)}"
        sql.add(step, only_if=usable)
        if step.name in layout.wanted and isinstance(step, Choice) and step.chances:
            own_chances[step.name] = chance_columns(layout, step.name, sql, usable, probabilities)
    if faults := sql.add_faults():
        problem = f"NULLIF({dialect.joined(PROBLEM_SEPARATOR, [problem, *faults])}, '')"

    sql.steps.begin("answers", "Values as they are shown, without floating-point noise.")
    columns: list[Column] = []
    for name in layout.answered:
        if name in layout.choices:
            chances = {suffix: sql.unless_voided(name, text) for suffix, text in own_chances.get(name, {}).items()}
            texts = list((_outcome_columns(layout, name, sql, probabilities) | chances).items())
        else:
            texts = [*_value_columns(plan, name, sql), *_rule_columns(layout, name, sql)]
        columns += [Column(name, suffix, text) for suffix, text in texts]
    return columns, problem


def _outcome_columns(layout: Layout, name: str, sql: Translation, probabilities: bool) -> dict[str, str]:
    """The columns of a decision whose outcomes are constants, by the ends of their names."""
    leaves = layout.choices[name].leaves
    by_suffix = {suffix: leaf_values(leaves, part) for part, suffix in SUFFIXES.items()}
    if probabilities:
        by_suffix.update(_probabilities(leaves, layout.classes[name]))
    return {suffix: _by_leaf(sql, name, values) for suffix, values in by_suffix.items()}


def _by_leaf(sql: Translation, step: str, values: Sequence[m.Value | None]) -> str:
    if all(value is None for value in values):
        return sql.sql.gap("number")
    is_text = all(isinstance(value, str) and "\0" not in value for value in values)
    if sql.dialect.name == "postgresql" and is_text and len(values) > LONGEST_WALK:
        return f"({sql.dialect.text(json.dumps(values, ensure_ascii=False))}::JSONB ->> ({sql.leaves[step]} - 1))"
    return sql.dialect.pick(sql.leaves[step], literals(sql.dialect, values))


def _value_columns(plan: LoweredRules, name: str, translation: Translation) -> Iterator[tuple[str, str]]:
    """The value of a score, a `let` or a computed decision, or each of its several outputs."""
    sql, answer = translation.sql, plan.answers[name]
    for part, value in answer.values.items():
        text, kind = sql.value(value), plan.kind(value)
        if kind == "timestamp":
            text = dates.timestamp_to_text(sql, text)
        elif part in answer.whole and not _rounds(plan, value):
            text = _as_integers(translation, text, m.is_list(kind))
        elif kind == "number":
            text += " + 0"  # It drops the sign of -0.0.
        yield "" if part is None else f"_{part}", text


def _rounds(plan: LoweredRules, value: m.Expr) -> bool:
    """Whether a whole number comes of rounding. It may then be too large for an integer, or infinite."""
    pending = [value]
    seen: set[str] = set()
    while pending:
        value = pending.pop()
        if any(isinstance(node, m.Call) and node.function in ROUNDING_FUNCTIONS for node in walk(value)):
            return True
        for name in set(names(value)) - seen:
            seen.add(name)
            if isinstance(step := plan.steps.get(name), Formula):
                pending.append(step.value)
    return False


def _as_integers(translation: Translation, text: str, is_list: bool) -> str:
    sql = translation.sql
    if sql.engine != "sqlite":
        return f"CAST({text} AS {sql.type_of(m.LIST_OF + 'whole' if is_list else 'whole')})"

    def whole(number: str) -> str:  # Its cast would give the largest integer for any greater number.
        return when(f"{number} = CAST({number} AS INTEGER)", f"CAST({number} AS INTEGER)", number)

    return lists.transformed(sql, text, whole, "number") if is_list else whole(text)


def _rule_columns(layout: Layout, name: str, sql: Translation) -> Iterator[tuple[str, str]]:
    """The rule and the confidence of a computed decision. Under `collect`, the list of rules, and no confidence."""
    chooser = layout.chooser(name)
    if isinstance(chooser, Matches):
        rules = tuple(m.Const(leaf.name) for leaf in chooser.leaves)
        yield "_rule", sql.sql.value(m.Call("pick_each", (m.Name(chooser.name), *rules)))
        yield "_confidence", sql.sql.gap("number")
    elif chooser:
        for part in ("rule", "confidence"):
            yield SUFFIXES[part], _by_leaf(sql, chooser.name, leaf_values(layout.leaves(name), part))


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
