"""Filtering and ranking rules by what they read, what they give and how well they do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from rulewright.arguments import check_count
from rulewright.engine.engine import Engine
from rulewright.errors import DataError, did_you_mean
from rulewright.extractors.measuring.evaluate import is_amount
from rulewright.extractors.measuring.measures import AMOUNT_MEASURES, MEASURES, measure
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of
from rulewright.grammar.checking.scope import Scope
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.parser import parse_condition
from rulewright.grammar.text.printer import show
from rulewright.grammar.walk import Leaf, leaves, names
from rulewright.hints import Table
from rulewright.records.options import ReadOptions
from rulewright.records.text_columns import with_text_columns

if TYPE_CHECKING:
    from rulewright.engine.snapshot import Source


def find_rules(
    rules: Source,
    frame: Table | None = None,
    target: str | None = None,
    *,
    decision: str | None = None,
    about: str | Iterable[str] = (),
    outcome: m.Value | None = None,
    where: str | None = None,
    sort: str | None = None,
    top: int | None = None,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """A row for each rule that passes every filter: the columns of `measure`, and its tests as `if`.

    Args:
        rules: A rulebook, a knowledge base, an engine or a path.
        frame: A labelled frame or file to measure on. Without one, the counts that the rules carry are used.
        target: Its column of true outcomes, if not the one learned from.
        decision: Only this decision's rules. With a table, it must be named if there are several.
        about: Attributes that a rule must all read, through enclosing blocks and scores too.
        outcome: The outcome that a rule must give, in any letter case.
        where: A condition on the measures, such as "lift > 1.5".
        sort: The measure to rank by, highest first.
        top: The most rules to give.
        options: How to read the table.
    """
    engine = Engine(rules)
    rulebook = engine.rulebook
    about = [about] if isinstance(about, str) else list(about)
    for name in about:
        _require("attribute", name, [*rulebook.attributes, *rulebook.reads])
    if top is not None:
        check_count("top", top)

    if decision is None and frame is None and rulebook.decisions:
        chosen = list(rulebook.decisions.values())
    else:
        chosen = [rulebook.decision(decision)]
    measures = AMOUNT_MEASURES if frame is not None and is_amount(rulebook, decision) else MEASURES
    if sort is not None:
        _require("measure", sort, measures)
    measured = []
    for each in chosen:
        if frame is None and is_amount(rulebook, each.name):  # Its rules carry no counts.
            unmeasured = {"rule": [leaf.name for leaf in leaves(each)], "decision": each.name}
            measured.append(with_text_columns(pd.DataFrame(unmeasured)))
        else:
            measured.append(measure(engine, frame, target, decision=each.name, options=options))
    found = pd.concat(measured, ignore_index=True).reindex(columns=["rule", "decision", "outcome", *measures])
    ends = [leaf for each in chosen for leaf in leaves(each)]
    found["outcome"] = pd.Series([_outcome(leaf) for leaf in ends], dtype=object)
    found["if"] = [_tests(leaf) for leaf in ends]

    keep = pd.Series([_read_by(leaf, rulebook).issuperset(about) for leaf in ends])
    if outcome is not None:
        labels = found["outcome"].map(_label)
        _require("outcome", _label(outcome), list(dict.fromkeys(labels)))
        keep &= labels == _label(outcome)
    if where is not None:
        keep &= _passes(found, measures, where)
    found = found[keep]
    if sort is not None:
        found = found.sort_values(sort, ascending=False, kind="stable")
    return found.iloc[:top].reset_index(drop=True)


def _outcome(leaf: Leaf) -> m.Value:
    """What a rule gives: a value, or the text of a formula."""
    return show(leaf.rule.then) if isinstance(leaf.rule.then, m.Node) else leaf.outcome


def _tests(leaf: Leaf) -> str:
    when = all_of(leaf.conditions)
    return "otherwise" if when is None else show(when)


def _label(outcome: object) -> str:
    return str(outcome).casefold()


def _read_by(leaf: Leaf, rulebook: Rulebook) -> set[str]:
    formula = leaf.rule.then if isinstance(leaf.rule.then, m.Node) else None
    return set(rulebook.needs(names(*leaf.conditions, formula)))


def _require(what: str, word: str, known: Sequence[str]) -> None:
    if word not in known:
        hint = did_you_mean(word, known) or f" Try: {', '.join(known)}"
        raise DataError(f'There is no {what} "{word}".{hint}')


def _passes(measured: pd.DataFrame, measures: Sequence[str], where: str) -> Any:
    """Whether each rule's measures meet a condition, which the engine tests as it would a record's attributes."""
    attributes = {name: m.Attribute(name, "number", optional=True) for name in measures}
    condition = parse_condition(where)
    Scope(attributes).condition(condition)
    return Engine(Rulebook(tuple(attributes.values()))).holds_frame([condition], measured)[0]
