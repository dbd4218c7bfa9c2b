"""A model, written as rules: a score of trees for each output, and a decision that states each class's chance."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, assert_never

from rulewright.errors import DataError, LimitError
from rulewright.extractors.convert import blocks
from rulewright.extractors.convert.ensemble import (
    Calibrated,
    Ensemble,
    Fold,
    Isotonic,
    Model,
    Sigmoid,
    Temperature,
    Thresholded,
    ensembles,
)
from rulewright.extractors.convert.inputs import Inexact
from rulewright.extractors.convert.splits import Translation, translate
from rulewright.extractors.finishing.rule_names import name_rules
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare
from rulewright.grammar.checking.declarations import check_declaration
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Origin, Settings
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import sealed
from rulewright.grammar.walk import leaves
from rulewright.records.cells import plain
from rulewright.records.names import free_name

MAX_NODES = 5_000_000
BANDS = ((3.0, 4.0), (2.0, 2.5), (1.0, 1.5), (0.5, 0.75), (0.0, 0.25))  # Log-odds: where each starts, and its middle.
# Trees of short decimals are added exactly, and so tie where a library's doubles do not. One leaf with all the digits
# of a double has them added as the library adds them. This one is too small to change a sum.
IN_DOUBLES = m.Line(
    m.Block((m.Rule(None, 1.2345678901234567e-30),)),
    comments=m.Comments(above=(" This has the trees added in binary, as the library adds them.",)),
)


def write_rules(model: Model, name: str, names: Sequence[Any] | None = None) -> tuple[Rulebook, Translation]:
    """The rules, in which the classes have these `names`, and what was found out about the columns on the way."""
    parts = ensembles(model)
    trees = [tree for ensemble in parts for tree in ensemble.trees]
    size = sum(len(tree.splits) for tree in trees)
    if size > MAX_NODES:
        raise LimitError(f"The model has {size:,} nodes, and the limit is {MAX_NODES:,}. Try `extract`.")
    translation = translate(parts)
    if not isinstance(name, str) or not name or name in translation.attributes:
        raise DataError(f"The decision needs a name that no column has, not {name!r}.")
    writer = _Writer(name, class_names(names, model.classes), translation)
    decision = writer.decision(model)
    used = [each for each in translation.attributes.values() if each.name in translation.constants]
    for attribute in used:
        check_declaration(attribute)
    settings = Settings(model=parts[0].library, trees=len(trees), amount=parts[0].is_amount or None)
    notes = as_notes(dict.fromkeys(note for ensemble in parts for note in ensemble.notes))
    rulebook = Rulebook((*used, *writer.scores, decision), (Origin(name, "convert", settings, notes=notes),))
    has_counts = any(leaf.rule.seen for leaf in leaves(decision))
    return sealed(rulebook, name) if has_counts else rulebook, translation


def class_names(names: Sequence[Any] | None, own: Sequence[Any]) -> list[m.Value]:
    """The model's classes as the rules give them: by these names, or else its own. An amount has none."""
    if not len(own):
        if names is not None:
            raise DataError("The model gives an amount, so it has no classes to name.")
        return []
    if len(own) < 2:
        raise DataError("The model was fitted on one class, so it decides nothing.")
    if names is not None and not len(own) == len(names) == len(set(names)):
        raise DataError(f"The model has {len(own)} classes, so it needs that many different names.")
    return [plain(value) for value in (own if names is None else names)]


class _Writer:
    """Makes the decision, and gathers the `scores` that it reads."""

    def __init__(self, name: str, classes: list[m.Value], translation: Translation) -> None:
        self.name, self.classes, self.tests = name, classes, translation.tests
        self.scores: list[m.Score] = []
        self.taken = {name, *translation.attributes}

    def decision(self, model: Model) -> m.Decision:
        match model:
            case Thresholded():
                return self._thresholded(model)
            case Calibrated():
                return self._by_highest_mean(self._calibrated(model))
            case Ensemble(is_amount=True):
                return self._amount(model)
            case Ensemble(kind="forest"):
                return self._tree(model) if model.counts else self._by_highest_mean(self._forest(model, self.name))
            case Ensemble():
                sums = self._sums(model, self.name)
                rules = self._bands(model, sums[0]) if len(sums) == 1 else self._highest(sums)
                return m.Decision(self.name, tuple(rules), chances=self._boosted_chances(model, sums))
            case _:
                assert_never(model)

    # Scores

    def _score(self, title: str, lines: Iterable[m.Line]) -> m.Name:
        name = free_name(title, self.taken)
        self.taken.add(name)
        self.scores.append(m.Score(name, tuple(lines)))
        return m.Name(name)

    def _named(self, title: str, value: m.Expr) -> m.Expr:
        """The value as an operand. A curve is a whole line, so it needs a score of its own."""
        return self._score(title, [m.Line(value)]) if isinstance(value, m.Call) else value

    def _sums(self, ensemble: Ensemble, prefix: str, outputs: Sequence[int] | None = None) -> list[m.Name]:
        """The score of each output's trees."""
        sums = []
        for output in outputs or range(len(ensemble.base) or len(self.classes)):
            trees = [tree for tree in ensemble.trees if tree.output == output]
            lines = [m.Line(m.Const(value)) for value in ensemble.base[output : output + 1] if value]
            lines += [m.Line(m.Block(blocks.block(tree, self.tests[ensemble], blocks.points))) for tree in trees]
            if ensemble.kind == "forest" and len(trees) > 1 and blocks.has_only_short_decimals(trees):
                lines.append(IN_DOUBLES)
            suffix = "" if len(ensemble.base) == 1 else f"_{self.classes[output]}"
            sums.append(self._score(f"{prefix}_score{suffix}", lines))
        return sums

    def _forest(self, ensemble: Ensemble, prefix: str, outputs: Sequence[int] | None = None) -> list[m.Expr]:
        """Each class's chance: the mean of its trees."""
        count = len(ensemble.trees) // len(self.classes)
        return [_mean(total, count) for total in self._sums(ensemble, prefix, outputs)]

    # Decisions

    def _amount(self, ensemble: Ensemble) -> m.Decision:
        """One rule over the score. Even one tree is a score, as rules that end in numbers would read as classes."""
        trees = ensemble.trees
        (total,) = self._sums(ensemble, self.name)
        value = _mean(total, len(trees)) if ensemble.kind == "forest" else _linear(total, ensemble.slope)
        value = m.Call(ensemble.curve, (value,)) if ensemble.curve else value
        return m.Decision(self.name, (m.Rule(None, value, f"{self.name}_estimate"),))

    def _tree(self, ensemble: Ensemble) -> m.Decision:
        """Nested rules, whose counts or confidences give the chances if they can."""
        assert ensemble.counts is not None
        rules = name_rules(blocks.block(ensemble.counts, self.tests[ensemble], partial(blocks.majority, self.classes)))
        decision = m.Decision(self.name, rules)
        ends = leaves(decision)
        mentioned = {leaf.outcome for leaf in ends} | {value for leaf in ends for value, _ in leaf.rule.seen}
        if len(mentioned) == len(self.classes) and (len(self.classes) == 2 or all(leaf.rule.seen for leaf in ends)):
            return decision
        return m.Decision(self.name, rules, chances=self._stated(self._forest(ensemble, self.name)))

    def _by_highest_mean(self, chances: list[m.Expr]) -> m.Decision:
        """Means are compared, not sums, since two close sums can have equal means."""
        return m.Decision(self.name, tuple(self._highest(chances)), chances=self._stated(chances))

    def _highest(self, values: Sequence[m.Expr]) -> Iterator[m.Rule]:
        """The first class with the highest value."""
        for index, value in enumerate(self.classes):
            when = all_of(m.Compare(values[index], ">=", later) for later in values[index + 1 :])
            yield m.Rule(when, value, f"{self.name}_{value}")

    def _bands(self, ensemble: Ensemble, score: m.Name) -> Iterator[m.Rule]:
        """Two classes, in grades. Each grade states the model's own chance at its middle."""
        for side, sign in ((1, 1), (0, -1)):
            for grade, (start, middle) in enumerate(BANDS):
                op: m.Operator = ">=" if sign > 0 else "<="
                if sign > 0 and start == 0 and not ensemble.zero_is_positive:
                    op = ">"
                when = compare(score.name, op, sign * start / ensemble.slope) if side or start else None
                label = f"{self.name}_{self.classes[side]}_{len(BANDS) - grade}"
                yield m.Rule(when, self.classes[side], label, confidence=round(1 / (1 + math.exp(-middle)), 2))

    def _thresholded(self, model: Thresholded) -> m.Decision:
        inner, threshold = model.inner, model.threshold
        if isinstance(inner, Ensemble) and inner.kind == "boosting":
            sums = self._sums(inner, self.name)
            if len(sums) > 1:
                raise Inexact("its threshold is on a model with a score for each class")
            chances = self._boosted_chances(inner, sums)
            if model.response == "chance":
                threshold = _log_odds(threshold) / inner.slope
            test = compare(sums[0].name, ">=", threshold) if model.positive else compare(sums[0].name, "<=", -threshold)
        else:
            means = self._calibrated(inner) if isinstance(inner, Calibrated) else self._forest(inner, self.name)
            chances, test = self._stated(means), m.Compare(means[model.positive], ">=", m.Const(threshold))
        given, other = self.classes[model.positive], self.classes[1 - model.positive]
        rules = m.Rule(test, given, f"{self.name}_{given}"), m.Rule(None, other, f"{self.name}_{other}")
        return m.Decision(self.name, rules, chances=chances)

    # Chances

    def _stated(self, chances: Sequence[m.Expr]) -> tuple[m.Chance, ...]:
        return tuple(m.Chance((value,), chance, "relative") for value, chance in zip(self.classes, chances))

    def _boosted_chances(self, ensemble: Ensemble, sums: Sequence[m.Name]) -> tuple[m.Chance, ...]:
        logistic = [m.Call("logistic", (_linear(total, ensemble.slope),)) for total in sums]
        if len(sums) == 1:
            return m.Chance((self.classes[1],), logistic[0]), m.Chance((self.classes[0],), None)
        if ensemble.one_against_rest:
            return tuple(m.Chance((value,), chance, "alone") for value, chance in zip(self.classes, logistic))
        return self._stated([m.Call("exp", (total,)) for total in sums])

    def _calibrated(self, model: Calibrated) -> list[m.Expr]:
        """Each class's chance: the mean of the folds'. The arithmetic is in scikit-learn's order, so ties are its."""
        lines: list[list[m.Line]] = [[] for _ in self.classes]
        for number, fold in enumerate(model.folds, 1):
            prefix = f"{self.name}_fold{number}" if len(model.folds) > 1 else self.name
            curves = self._curves(fold, prefix)
            if len(curves) == 1:
                chance = self._score(f"{prefix}_calibrated", [m.Line(curves[0])])
                lines[0].append(m.Line(m.Arith((m.Const(1), chance), "-")))
                lines[1].append(m.Line(chance))
                continue
            weights = [self._named(f"{prefix}_calibrated_{value}", each) for value, each in zip(self.classes, curves)]
            total = self._score(f"{prefix}_total", map(m.Line, weights))
            for own, weight in zip(lines, weights):
                own.append(m.Line(m.Arith((weight, total), "/")))
                if not isinstance(fold.curves, Temperature) and isinstance(fold.curves[0], Isotonic):
                    own.append(m.Line(m.Const(1 / len(self.classes)), compare(total.name, "=", 0)))
        title = f"{self.name}_chance" if len(model.folds) == 1 else f"{self.name}_all_folds"
        totals = [self._score(f"{title}_{value}", own) for value, own in zip(self.classes, lines)]
        return [_mean(total, len(model.folds)) for total in totals]

    def _curves(self, fold: Fold, prefix: str) -> list[m.Call]:
        responses = self._responses(fold, prefix)
        if isinstance(fold.curves, Temperature):
            return [m.Call("exp", (_linear(response, fold.curves.slope),)) for response in responses]
        curves = []
        for response, curve in zip(responses, fold.curves):
            if isinstance(curve, Sigmoid):
                curves.append(m.Call("logistic", (_linear(response, curve.slope, curve.shift),)))
            else:
                curves.append(_through(response, zip(curve.responses, curve.chances)))
        return curves

    def _responses(self, fold: Fold, prefix: str) -> list[m.Expr]:
        """What a fold's curves are given: for each class, or for the second of two."""
        if fold.response == "score":
            return [*self._sums(fold.ensemble, prefix)]
        outputs = range(len(self.classes)) if len(self.classes) > 2 else [1]
        chances = self._uncalibrated(fold.ensemble, prefix, outputs)
        if fold.response == "chance":
            return chances
        ends, responses = (fold.least_chance, 1 - fold.least_chance), []
        for output, chance in zip(outputs, chances):
            kept = self._named(f"{prefix}_clipped_{self.classes[output]}", _through(chance, zip(ends, ends)))
            odds = m.Arith((kept, m.Arith((m.Const(1), kept), "-")), "/")
            logarithm = m.Call("log", (odds if fold.response == "log_odds" else kept,))
            responses.append(self._named(f"{prefix}_{fold.response}_{self.classes[output]}", logarithm))
        return responses

    def _uncalibrated(self, ensemble: Ensemble, prefix: str, outputs: Sequence[int]) -> list[m.Expr]:
        """The ensemble's own chances for these classes, as operands."""
        if ensemble.kind == "forest":
            return self._forest(ensemble, prefix, outputs)
        sums = self._sums(ensemble, prefix)
        lines = [line for line in self._boosted_chances(ensemble, sums) if line.value]
        values = [self._named(f"{prefix}_raw_{line.classes[0]}", line.value) for line in lines if line.value]
        if lines[0].form != "relative":
            return values
        total = self._score(f"{prefix}_raw_total", map(m.Line, values))
        return [m.Arith((values[output], total), "/") for output in outputs]


def _mean(total: m.Name, count: int) -> m.Expr:
    return total if count == 1 else m.Arith((total, m.Const(count)), "/")


def _linear(value: m.Expr, slope: float, shift: float = 0.0) -> m.Expr:
    scaled = value if slope == 1 else m.Arith((m.Const(slope), value), "*")
    return m.Arith((scaled, m.Const(abs(shift))), "+" if shift > 0 else "-") if shift else scaled


def _through(value: m.Expr, points: Iterable[tuple[float, float]]) -> m.Call:
    return m.Call("interpolate", (value, *(m.Const(number) for point in points for number in point)))


def _log_odds(chance: float) -> float:
    """A threshold on a chance as one on log-odds."""
    if not 0 < chance < 1:
        raise Inexact(f"its threshold of {chance:g} is not a chance between 0 and 1")
    return math.log(chance / (1 - chance))
