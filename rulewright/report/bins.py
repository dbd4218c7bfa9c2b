"""Each attribute's bins on a labelled table: their rows, bad rate, weight of evidence and information value."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulewright.engine.deciding.frame.inputs import columns as input_columns
from rulewright.extractors.cards.points import factors, with_factors
from rulewright.extractors.measuring.decided import Decided
from rulewright.extractors.methods.scorecard.cells import cut_into_cells, is_ordered
from rulewright.extractors.training.quantiles import round_cuts
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.partition import simple_test
from rulewright.grammar.text.printer import show
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import names
from rulewright.records.columns import read_column
from rulewright.records.text_columns import with_text_columns

COLUMNS = ["attribute", "bin", "points", "rows", "share", "bad", "bad_rate", "woe", "iv"]
BINNED_TYPES = ("number", "integer", "date", "text", "boolean")
BANDS = 5  # of a number for which the rules have no table
MOST_VALUES = 20  # of a category for which they have none


class _OwnLines(NamedTuple):
    """The lines of a score that read one attribute alone."""

    table: m.Line
    others: tuple[m.Line, ...]


def bin_table(table: Decided, rows: np.ndarray, is_bad: np.ndarray) -> pd.DataFrame:
    """A row for each bin: the card's own, and for an attribute with no table its fifths or its common values."""
    own = _tables(table)
    lines = {name: _completed(table.rulebook.attributes[name], each.table) for name, each in own.items()}
    lines |= _made_tables(table, rows, skip=own)
    numbered = [(with_factors(line, range(1, len(factors(line)) + 1)),) for line in lines.values()]
    parts = []
    for (name, line), places in zip(lines.items(), table.sums(numbered) if lines else ()):
        labels = [*_labels(table.rulebook.attributes[name], line), "(no bin)"]
        bin_of_row = (places[rows].astype(int) - 1) % len(labels)
        sizes, bad = (np.bincount(bin_of_row, each, len(labels)).astype(int) for each in (None, is_bad))
        points = np.array([*(part.factor for part in factors(line)), 0.0]) if name in own else np.nan
        if name in own and own[name].others:
            points += _common_points(table.sums([own[name].others])[0][rows], bin_of_row, len(labels))
        part = pd.DataFrame({"attribute": name, "bin": labels, "points": points})
        part = part.assign(rows=sizes, share=sizes / sizes.sum(), bad=bad, **_evidence(sizes - bad, bad))
        is_printed = np.arange(len(labels)) < (len(factors(own[name].table)) if name in own else 0)
        parts.append(part[is_printed | (sizes > 0)])
    return with_text_columns(pd.concat(parts, ignore_index=True)) if parts else pd.DataFrame(columns=COLUMNS)


def _common_points(points: np.ndarray, bin_of_row: np.ndarray, bins: int) -> np.ndarray:
    """The points that all the rows of each bin share, or NaN where they differ or there are none."""
    ends = pd.Series(points).groupby(bin_of_row).agg(["min", "max"]).reindex(range(bins))
    return ends["min"].where(ends["min"] == ends["max"]).to_numpy()


def _completed(attribute: m.Attribute, line: m.Line) -> m.Line:
    """A table with bins of no points for what it leaves out: gaps, each special code, and the other values."""
    assert isinstance(line.points, m.Block)
    rules = line.points.rules
    if rules[-1].when is None:
        return line
    codes = [compare(attribute.name, "=", code) for code in attribute.code_values]
    added = (m.Rule(when, 0) for when in (m.Missing(m.Name(attribute.name)), *codes, None))
    return replace(line, points=replace(line.points, rules=(*rules, *added)))


def _evidence(good: np.ndarray, bad: np.ndarray) -> dict[str, np.ndarray]:
    """The weight of evidence is ln(share of good rows / share of bad rows). An empty side gets half a row."""
    rows, extra = good + bad, np.where((good == 0) | (bad == 0), 0.5, 0)
    good_share, bad_share = (good + extra) / good.sum(), (bad + extra) / bad.sum()
    woe = np.where(rows > 0, np.log(good_share / bad_share), np.nan)
    rate = np.where(rows > 0, bad / np.maximum(rows, 1), np.nan)
    return {"bad_rate": rate, "woe": woe, "iv": np.nan_to_num((good_share - bad_share) * woe)}


def _tables(table: Decided) -> dict[str, _OwnLines]:
    """The attributes that have points of their own in just one score, and just one table there."""
    rulebook = table.rulebook
    found: dict[str, dict[str, list[m.Line]]] = {}
    for score in filter(None, map(rulebook.scores.get, rulebook.needs([table.decision.name]))):
        for line in score.lines:
            if len(read := names(line)) == 1 and read[0] in rulebook.attributes:
                found.setdefault(read[0], {}).setdefault(score.name, []).append(line)
    own = {}
    for name, by_score in found.items():
        lines, *in_other_scores = by_score.values()
        tables = list(filter(_is_table, lines))
        if len(tables) == 1 and not in_other_scores:
            own[name] = _OwnLines(tables[0], tuple(line for line in lines if not _is_table(line)))
    return own


def _is_table(line: m.Line) -> bool:
    rules = line.points.rules if isinstance(line.points, m.Block) else ()
    return line.when is None and bool(rules) and all(isinstance(rule.then, int | float) for rule in rules)


def _made_tables(table: Decided, rows: np.ndarray, skip: Container[str]) -> Iterator[tuple[str, m.Line]]:
    for attribute in table.engine.needs([table.decision.name]):
        if attribute.name in skip or attribute.type not in BINNED_TYPES:
            continue
        cells = input_columns(table.frame, [attribute.name])[attribute.name]
        column = read_column(attribute, cells, table.options)[0].take(np.flatnonzero(rows))
        amounts = column.amounts().data
        values, counts = np.unique(amounts[~np.isnan(amounts)], return_counts=True)
        if not len(values):
            continue
        given = None
        if is_ordered(column) and not column.labels and len(values) > BANDS:
            cuts = round_cuts(values, counts, BANDS)
            given = [column.value(np.ceil(cut)) for cut in cuts] if attribute.type == "date" else cuts
        elif column.labels and len(values) > MOST_VALUES:
            given = [column.value(value) for value in values[np.argsort(-counts, kind="stable")[:MOST_VALUES]]]
        cut = cut_into_cells(column, given or None)
        if cut.regular + len(cut.specials) > 1:
            yield attribute.name, m.Line(cut.table(np.arange(cut.regular), list(range(len(cut.sums())))))


def _labels(attribute: m.Attribute, line: m.Line) -> Iterator[str]:
    """What each bin holds, given that those above it take their records first."""
    assert isinstance(line.points, m.Block)
    words: dict[m.Value, str | None] = dict(attribute.codes)
    listed: set[m.Value] = set()
    is_plain = True
    last: tuple[str, str] | None = None  # the operator and the edge of the last cut
    for rule in line.points.rules:
        match simple_test(rule.when) if rule.when else "otherwise":
            case (_, "missing", _):
                yield "(missing)"
            case (_, "=" | "in", values):
                listed.update(values)
                yield ", ".join(f"{spelt(v)}: {words[v]}" if words.get(v) else spelt(v) for v in values)
            case (_, "<" | "<=" | ">" | ">=" as op, (value,)):
                ends = [_end(op, spelt(value)), *([_end(_OPPOSITE[last[0]], last[1])] if last else [])]
                yield ", ".join(reversed(ends) if op[0] == "<" else ends)
                last = op, spelt(value)
            case "otherwise" if last and is_plain:
                yield _end(_OPPOSITE[last[0]], last[1])
            case "otherwise":
                rest = [spelt(value) for value in attribute.values if value not in listed]
                yield ", ".join(rest) if rest and is_plain and not attribute.open else "(all others)"
            case _:
                is_plain = False
                yield show(rule.when) if rule.when else ""


_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def _end(op: str, edge: str) -> str:
    return {"<": "under", "<=": "up to", ">": "over", ">=": "from"}[op] + f" {edge}"
