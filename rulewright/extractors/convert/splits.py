"""Each split of a feature, as a test of the column that the feature came from."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rulewright.extractors.convert.ensemble import Ensemble, Split
from rulewright.extractors.convert.inputs import REJECTED, UNSEEN, Feature, Inexact
from rulewright.grammar import model as m
from rulewright.grammar.build import any_of, compare, one_of, type_of
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import walk

LARGEST = sys.float_info.max
PAST_TRUE = 2.00001  # XGBoost parts gaps from all values at twice the greatest value, and a little more.


class Test(NamedTuple):
    condition: m.Condition | None  # No record passes None.
    passing_goes_left: bool


@dataclass(frozen=True)
class Translation:
    """An attribute for each of a model's columns, a test for each split, and what each tested column is set against."""

    attributes: dict[str, m.Attribute]
    tests: dict[Ensemble, dict[Split, Test]]
    constants: dict[str, set[Any]]


def translate(ensembles: Sequence[Ensemble]) -> Translation:
    """The ensembles are of one kind, and read the same columns."""
    columns: dict[str, list[Feature]] = defaultdict(list)
    for ensemble in ensembles:
        for feature in ensemble.features:
            columns[feature.column].append(feature)
    with np.errstate(all="ignore"):
        attributes = {name: _attribute(features, ensembles[0]) for name, features in columns.items()}
        tests = {ensemble: _tests(ensemble, attributes) for ensemble in ensembles}
    constants: dict[str, set[Any]] = {}
    conditions = (test.condition for each in tests.values() for test in each.values())
    for name, _, values in filter(None, map(simple_test, walk(*conditions))):
        constants.setdefault(name, set()).update(values)
    for name, cuts in constants.items():
        attribute = attributes[name]
        is_any_number = attribute.type == "number" and not attribute.values and attribute.low is None
        if is_any_number and _may_be_flag(cuts, ensembles[0]):
            attributes[name] = replace(attribute, values=(0.0, 1.0), open=True)
    return Translation(attributes, tests, constants)


def _tests(ensemble: Ensemble, attributes: dict[str, m.Attribute]) -> dict[Split, Test]:
    """The test for each split. A column that turns out to hold the codes of categories is declared anew."""
    splits: dict[int, list[Split]] = defaultdict(list)
    for split in dict.fromkeys(split for tree in ensemble.trees for split in tree.splits if split):
        splits[split.feature].append(split)
    tests: dict[Split, Test] = {}
    for index, group in splits.items():
        feature = ensemble.features[index]
        attribute = attributes[feature.column]
        if feature.levels is None and group[0].codes is not None:
            feature = _holding_codes(feature, group)
            attributes[feature.column] = attribute = m.Attribute(feature.column, "integer", optional=attribute.optional)
        if feature.levels is None and attribute.type in ("number", "integer"):
            tests |= zip(group, _by_number(feature, attribute, group))
        else:
            tests |= zip(group, _by_level(feature, attribute, group))
    return tests


def _may_be_flag(cuts: set[float], ensemble: Ensemble) -> bool:
    """Whether a column with these thresholds may hold true and false, which a model reads as 1 and 0.

    A model does not keep its columns' types. Only extra trees cut elsewhere than at 0, at 1 or half way.
    """
    anywhere = ensemble.library.startswith("Extra")
    cuts = {cut for cut in cuts if round(cut, 5) != PAST_TRUE}
    return all(0 <= cut <= 1 if anywhere else round(cut, 4) in (0, 0.5, 1) for cut in cuts)


def _holding_codes(feature: Feature, splits: Sequence[Split]) -> Feature:
    """The feature of a column whose cells are the codes of categories."""
    if feature.scaled or any(split.as_gap for split in splits):
        raise Inexact(f'it scales the codes in "{feature.column}", or takes one for a gap')
    codes = tuple(sorted({code for split in splits for code in split.codes or ()}))
    return Feature(feature.source, lambda cells: feature.of(np.where(cells == UNSEEN, -1, cells).astype(float)), codes)


def _attribute(features: Sequence[Feature], ensemble: Ensemble) -> m.Attribute:
    """The declaration that takes just the cells which the model takes."""
    name = features[0].column
    coded = [feature for feature in features if feature.levels is not None]
    gaps = [feature.of(np.array([np.nan], dtype=object if coded else float))[0] for feature in coded or features]
    optional = all(gap != REJECTED and (ensemble.accepts_gaps or gap == gap) for gap in gaps)
    known = list(dict.fromkeys(level for feature in coded for level in feature.levels or ()))
    if not known:
        infinite = ensemble.accepts_infinity and not any(feature.finite for feature in features)
        lows = [_lowest(feature, infinite) for feature in features if feature.lowest is not None]
        return m.Attribute(name, "number", low=max(lows, default=None), optional=optional, verbatim=infinite)
    kinds = {"number" if type(level) is int else type_of(level) for level in known}
    if len(kinds) > 1 or kinds == {"date"} or any(isinstance(level, str) and not level.strip() for level in known):
        raise Inexact(f'the categories of "{name}" are of several types, or are dates, or one is blank')
    cells = np.array([*known, UNSEEN], dtype=object)
    *accepted, is_open = np.all([feature.of(cells) != REJECTED for feature in coded], axis=0).tolist()
    levels = tuple(level for level, taken in zip(known, accepted) if taken)
    kind = "integer" if all(type(level) is int for level in levels) else kinds.pop()
    return m.Attribute(name, kind, levels, is_open and kind != "boolean", optional=optional, verbatim=kind == "text")


def _lowest(feature: Feature, accepts_infinity: bool) -> float:
    """The least valid cell. A logarithm is infinite at the very start of its domain."""
    assert feature.lowest is not None
    if accepts_infinity:
        return feature.lowest
    return max(feature.lowest, float(np.nextafter(feature.last_at_most([-LARGEST])[0], np.inf)))


def _goes_left(split: Split, values: np.ndarray) -> np.ndarray:
    gap = np.isnan(values)
    if split.as_gap:
        gap |= (split.as_gap[0] <= values) & (values <= split.as_gap[1])
    left = values <= split.threshold if split.codes is None else np.isin(values, [*split.codes]) == split.codes_go_left
    return np.where(gap, split.gap_goes_left, left)


def _by_level(feature: Feature, attribute: m.Attribute, splits: Sequence[Split]) -> list[Test]:
    levels = attribute.values or feature.levels or ()
    values = feature.of(np.array([*levels, UNSEEN, np.nan], dtype=object)).astype(float)
    tests: list[Test] = []
    for split in splits:
        *sides, unseen, gap = _goes_left(split, values).tolist()
        # Name the values on the side that others do not take, or else the side with fewer.
        if attribute.open or not attribute.values:
            named = not unseen
        else:
            named = not gap if attribute.optional else 2 * sum(sides) <= len(sides)
        listed = [level for level, side in zip(levels, sides) if side == named]
        parts = [one_of(attribute.name, listed)] if listed else []
        if attribute.optional and gap == named:
            parts.append(m.Missing(m.Name(attribute.name)))
        tests.append(Test(any_of(parts) if parts else None, named))
    return tests


def _by_number(feature: Feature, attribute: m.Attribute, splits: Sequence[Split]) -> list[Test]:
    name, gap = attribute.name, feature.of(np.array([np.nan]))
    cuts = feature.last_at_most([split.threshold for split in splits])
    # For each range of the feature that counts as a gap, the cells that are above the first and at most the second.
    spans = {
        (low, high): feature.last_at_most([np.nextafter(low, -np.inf), high])
        for low, high in {split.as_gap for split in splits if split.as_gap}
    }
    tests: list[Test] = []
    for split, cut in zip(splits, cuts):
        # A gap fails every comparison, so the test is for the side that a gap does not take.
        left = not (attribute.optional and _goes_left(split, gap)[0])
        test: m.Condition | None = compare(name, "<=" if left else ">", cut)
        if cut in (-np.inf, LARGEST):
            test = m.Not(m.Missing(m.Name(name))) if left == (cut > 0) else None
        if split.as_gap:
            above, at_most = spans[split.as_gap]
            should_pass = split.gap_goes_left == left
            would_pass = (split.as_gap[0] <= split.threshold) == left
            if above < at_most and should_pass != would_pass:
                inside = m.And((compare(name, ">", max(above, -LARGEST)), compare(name, "<=", at_most)))
                if test is None:
                    test = inside
                elif should_pass:
                    test = m.Or((test, inside))
                else:
                    test = m.And((test, m.Not(inside)))
        tests.append(Test(test, left))
    return tests
