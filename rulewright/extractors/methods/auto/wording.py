"""Write a chosen tree or score in the rule language, with the chances or the range that the evidence gives it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from rulewright.extractors.finishing.grade_names import class_words, grade_names, stated, word
from rulewright.extractors.measuring.predicting import predict_amounts
from rulewright.extractors.methods.auto.fitting import fit_intercepts
from rulewright.extractors.methods.auto.grades import FEWEST_ROWS, Curve, grade, within_counts
from rulewright.extractors.methods.auto.losses import ClassLoss, Ordinal, Poisson, Softmax, Squared, Staged
from rulewright.extractors.methods.auto.nesting import nested_rules
from rulewright.extractors.methods.auto.options import Option
from rulewright.extractors.methods.auto.outcomes import Outcomes, outcomes
from rulewright.extractors.methods.auto.points import round_points, score_lines, tidy, times
from rulewright.extractors.methods.auto.ranges import fit_range
from rulewright.extractors.methods.auto.stepwise import Card, with_refined_thresholds
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.terms import condition, plain_number
from rulewright.extractors.methods.auto.trees import refine_tree
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.thresholds import between, significant
from rulewright.extractors.trees.conditions import holds
from rulewright.extractors.trees.tree import Tree, nodes
from rulewright.grammar import model as m
from rulewright.grammar.build import compare
from rulewright.grammar.rulebook import Rulebook
from rulewright.records.column import Column

# A leaf's counts are pulled towards the usual mix by this many imagined rows, and by more if its rules are a guess.
PRIOR_ROWS, GUESS_ROWS = 3, 100
MODEL_ROWS = 80  # A model's chances for a leaf count as this many rows.
BASE_SLACK = 0.05  # Base points may move this far, in log odds, to be round.
FEWEST_GIVEN = 0.2  # A small class gets a rule if that takes this many rows for each of its own.
PRECISION = 0.01  # An amount is rounded to at most this share of its usual error.


class Evidence(NamedTuple):
    """The rows that chances and ranges rest on. They are all the rows, where the search saw only a sample."""

    columns: Sequence[Column]
    target: Softmax | Squared


class Scores(NamedTuple):
    """Printed scores, the points for each unit of log odds, and the log odds by score and row."""

    scores: list[m.Score]
    scale: float
    outputs: np.ndarray


class Written(NamedTuple):
    draft: Draft
    outcomes: Outcomes | None = None  # None for amounts


@dataclass(frozen=True)
class Writer:
    """Writes options of one task, as the decision that `data` names."""

    task: Task
    evidence: Evidence
    data: Dataset
    is_guess: bool = False

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.evidence.columns}

    def write(self, option: Option) -> Written:
        model, target = option.model, self.evidence.target
        if isinstance(model, Tree):
            model = refine_tree(self.task, model, option.tests, np.arange(self.task.grid.rows))
        else:
            model = with_refined_thresholds(self.task.grid, model)
            # A score of one condition says no more than the condition.
            if len(model.lines) < 2 and not any(line.has_ramp for line in model.lines):
                model = self._as_tree(model)
        if isinstance(target, Squared):
            draft = self._mean_tree(model, target) if isinstance(model, Tree) else self._amount(model, target)
            return Written(draft)
        if isinstance(model, Tree):
            return self._class_tree(model, target, option.towards)
        if isinstance(model.loss, Ordinal):
            return self._graded_score(model, Ordinal(target.mass, model.loss.order))
        if isinstance(model.loss, Staged):
            return self._staged_scores(model, Staged(target.mass, model.loss.order))
        return self._class_scores(model, target)

    def _as_tree(self, card: Card) -> Tree:
        leaf = Tree(np.zeros(0))
        when = condition(self.task.grid.columns, card.lines[0].terms) if card.lines else None
        return replace(leaf, tests=(when,), children=(leaf, leaf)) if when else leaf

    def _leaf_rows(self, tree: Tree, rows: np.ndarray) -> Iterator[np.ndarray]:
        while tree.tests:
            passed = holds(tree.tests[0], self.columns, rows)
            yield from self._leaf_rows(tree.children[0], rows[passed])
            tree, rows = tree.children[1], rows[~passed]
        yield rows

    def _class_tree(self, tree: Tree, target: ClassLoss, towards: int | None) -> Written:
        ends = self._leaf_rows(tree, np.arange(len(target.weights)))
        seen = np.array([target.mass[:, rows].sum(axis=1, dtype=float) for rows in ends]).T
        mass = seen + (GUESS_ROWS if self.is_guess else PRIOR_ROWS) * seen.sum(axis=1, keepdims=True) / seen.sum()
        if self.task.grid.rows > len(target.weights):  # The tree was fitted to a model's chances on synthetic rows too.
            taught = np.array([node.counts for node in nodes(tree) if not node.tests]).T
            mass = mass + MODEL_ROWS * taught / taught.sum(axis=0)
        chances = within_counts(mass / mass.sum(axis=0), seen)
        if towards is not None:
            chances[towards] = isotonic_regression(chances[towards], weights=mass.sum(axis=0), increasing=False).x
            chances[1 - towards] = 1 - chances[towards]
        given = outcomes(chances, seen, self.task.costs)
        return Written(Draft(nested_rules(tree, self._ends(given, chances), self.columns)), given)

    def _ends(self, given: Outcomes, chances: np.ndarray) -> list[m.Rule]:
        return [
            m.Rule(None, self.data.classes[label], confidence=stated(chances[label, rule]))
            for rule, label in enumerate(given.given)
        ]

    def _graded_score(self, card: Card, loss: Ordinal) -> Written:
        data, points = self.data, round_points(self.task.grid, card)
        subject = class_words(data.name, data.classes)[loss.order[1]] if len(data.classes) == 2 else word(data.name)
        score = m.Score(
            data.fresh_name(f"{subject}_score"), tuple(score_lines(self.task.grid, points.by_line, points.slack))
        )
        values, scale = self._totals([score])[0].round(9), significant(points.scale, 2)
        curve = Curve.rounded(self._intercepts(card, loss, values[None] / scale), scale)
        grades = grade(values, loss, curve, self.task.costs, self.task.grades)
        chances = within_counts(grades.chances, grades.seen)
        given = outcomes(grades.chances, grades.seen, self.task.costs)
        tests = [None, *(compare(score.name, ">=", plain_number(cut)) for cut in grades.cuts)]
        rules = tuple(replace(end, when=when) for end, when in zip(self._ends(given, chances), tests))[::-1]
        lines = grades.curve.lines(score.name, [data.classes[label] for label in loss.order])
        return Written(
            Draft(grade_names(rules, data.name, data.classes), (score,), chances=lines, as_written=True), given
        )

    def _intercepts(self, card: Card, evidence: ClassLoss, scores: np.ndarray) -> np.ndarray:
        """The intercepts for printed scores. Where the search saw all of a model's answers, its boundaries stand."""
        return fit_intercepts(evidence if self.task.noisy else card.loss, scores)

    @cached_property
    def _class_words(self) -> list[str]:
        """A word for each class, of which names can be made. No two are alike."""
        words = class_words(self.data.name, self.data.classes)
        return [each if words.count(each) == 1 else f"{each}_{place}" for place, each in enumerate(words, 1)]

    def _several_scores(self, card: Card, loss: ClassLoss, labels: Sequence[int]) -> Scores:
        """The printed scores of these classes, each beginning with its base points."""
        grid, points = self.task.grid, round_points(self.task.grid, card)
        scores = []
        for number, label in enumerate(labels):
            own = {line: each for line, each in points.by_line.items() if line.score == number}
            name = self.data.fresh_name(f"{self._class_words[label]}_score")
            scores.append(m.Score(name, tuple(score_lines(grid, own, points.slack))))
        totals, scale = self._totals(scores), significant(points.scale, 2)
        intercepts = self._intercepts(card, loss, totals / scale) * scale
        if isinstance(loss, Softmax):  # Only differences count there.
            intercepts -= intercepts.min()
        bases = [between(each - BASE_SLACK * scale, each + BASE_SLACK * scale) for each in intercepts.tolist()]
        outputs = (totals + np.array(bases)[:, None]) / scale
        return Scores([_with_base(score, base) for score, base in zip(scores, bases)], scale, outputs)

    def _staged_scores(self, card: Card, loss: Staged) -> Written:
        """The first class whose score is at least 0, or else the last class."""
        *stages, last = loss.order
        scores, scale, _ = self._several_scores(card, loss, stages)
        rules, chances = [], []
        passed: list[m.Expr] = []  # the chance of passing each stage so far
        for label, score in zip(stages, scores):
            outcome = self.data.classes[label]
            rules.append(m.Rule(compare(score.name, ">=", 0), outcome, name=f"likely_{self._class_words[label]}"))
            chances.append(m.Chance((outcome,), times(1, *passed, _of_score("logistic", score, scale)), "relative"))
            passed.append(_of_score("logistic", score, -scale))
        rules.append(m.Rule(None, self.data.classes[last], name=f"likely_{self._class_words[last]}"))
        chances.append(m.Chance((self.data.classes[last],), times(1, *passed), "relative"))
        draft = Draft(tuple(rules), tuple(scores), chances=tuple(chances), as_written=True)
        return Written(draft, Outcomes(np.array(loss.order)))

    def _class_scores(self, card: Card, loss: Softmax) -> Written:
        """The class whose score is the highest, or with costs the class of least expected cost."""
        classes, words, costs = self.data.classes, self._class_words, self.task.costs
        scores, scale, outputs = self._several_scores(card, loss, range(len(classes)))
        odds = [_of_score("exp", score, scale) for score in scores]
        chances = tuple(m.Chance((label,), each, "relative") for label, each in zip(classes, odds))
        gains = []
        if self.task.has_costs:
            for subject, row in zip(words, costs.tolist()):
                lines = tuple(m.Line(times(tidy(-cost), each)) for cost, each in zip(row, odds) if cost)
                gains.append(m.Score(self.data.fresh_name(f"{subject}_gain"), lines))
        compared = gains or scores

        # A class that would be given to only a few of the many rows that it has would have a rule that rests on little.
        rows = np.bincount((costs @ loss.predict(outputs)).argmin(axis=0), minlength=len(classes))
        is_given = rows >= np.clip(FEWEST_GIVEN * loss.mass.sum(axis=1), 1, FEWEST_ROWS)
        if is_given.sum() < 2:
            is_given = rows >= np.sort(rows)[-2]
        given = np.flatnonzero(is_given)
        rules = []
        for place, label in enumerate(given.tolist()):
            first, *rivals = (m.Name(compared[each].name) for each in given[place:])
            when = m.Compare(first, ">=", _highest(rivals)) if rivals else None
            rules.append(m.Rule(when, classes[label], name=f"likeliest_{words[label]}"))
        return Written(Draft(tuple(rules), (*scores, *gains), chances=chances, as_written=True), Outcomes(given))

    def _amount(self, card: Card, target: Squared) -> Draft:
        points, amounts = round_points(self.task.grid, card), target.amounts
        lines = tuple(score_lines(self.task.grid, points.by_line, points.slack))
        score = m.Score(self.data.fresh_name(f"{word(self.data.name, 'amount')}_score"), lines)
        (totals,) = self._totals([score])
        value: m.Expr = m.Name(score.name)
        is_log = isinstance(card.loss, Poisson)
        if is_log:
            relative = np.exp(totals - totals.max())
            base = round(math.log(target.weights @ amounts / (target.weights @ relative)) - totals.max(), 3)
            predicted, value = np.exp(totals + base), m.Call("exp", (value,))
        else:
            base = float(np.average(amounts - totals, weights=target.weights))
            base = round(base, _digits(totals + base, amounts))
            predicted = totals + base
        digits = _digits(predicted, amounts)
        least, most = _rounded_inwards(float(amounts.min()), float(amounts.max()), digits)
        value = m.Call("round", (value, m.Const(digits)))
        value = m.Call("clip", (value, m.Const(plain_number(least)), m.Const(plain_number(most))))
        draft = Draft((m.Rule(None, value, name="estimate"),), (_with_base(score, base),), as_written=True)
        return self._with_range(draft, predicted.round(digits).clip(least, most), target, card.terms, is_log)

    def _mean_tree(self, tree: Tree, target: Squared) -> Draft:
        ends = list(self._leaf_rows(tree, np.arange(len(target.weights))))
        predicted = np.zeros(len(target.weights))
        for rows in ends:
            predicted[rows] = np.average(target.amounts[rows], weights=target.weights[rows])
        predicted = predicted.round(_digits(predicted, target.amounts))
        means = [m.Rule(None, plain_number(float(predicted[rows[0]]))) for rows in ends]
        return self._with_range(Draft(nested_rules(tree, means, self.columns)), predicted, target, len(ends), False)

    def _with_range(self, draft: Draft, predicted: np.ndarray, target: Squared, terms: int, is_log: bool) -> Draft:
        # A term has a weight, and its choice costs about as much again.
        digits = _digits(predicted, target.amounts)
        found = fit_range(predicted, target.amounts, target.weights, 2 * terms, is_log, digits)
        lets = []
        for end, values in (("low", found.lows), ("high", found.highs)):
            knots = (m.Const(tidy(each)) for knot in zip(found.predictions, values) for each in knot)
            line = m.Call("interpolate", (m.Name(self.data.name), *knots))
            lets.append(
                m.Let(self.data.fresh_name(f"{self.data.name}_{end}"), m.Call("round", (line, m.Const(digits))))
            )
        return replace(draft, after=tuple(lets))

    def _totals(self, scores: Sequence[m.Score]) -> np.ndarray:
        """The printed scores' values on the evidence, by score and row."""
        rulebook = Rulebook((*(column.attribute for column in self.evidence.columns), *scores))
        rows = len(self.evidence.target.weights)
        return predict_amounts(rulebook, [score.name for score in scores], self.columns, rows)


def _of_score(function: str, score: m.Score, scale: float) -> m.Call:
    return m.Call(function, (m.Arith((m.Name(score.name), m.Const(plain_number(scale))), "/"),))


def _highest(scores: Sequence[m.Name]) -> m.Expr:
    return m.Call("max", tuple(scores)) if len(scores) > 1 else scores[0]


def _with_base(score: m.Score, base: float) -> m.Score:
    return replace(score, lines=(m.Line(m.Const(tidy(base))), *score.lines)) if base or not score.lines else score


def _rounded_inwards(least: float, most: float, digits: int) -> tuple[float, float]:
    """Limits that are rounded as a prediction is, so that its range, which is rounded too, holds one at a limit."""
    low, high, unit = round(least, digits), round(most, digits), 10.0**-digits
    return round(low + unit * (low < least), digits), round(high - unit * (high > most), digits)


def _digits(predicted: np.ndarray, amounts: np.ndarray) -> int:
    """The decimal places worth giving a prediction."""
    error = max(float(np.median(np.abs(amounts - predicted))), 0.01 * float(amounts.std()))
    return -math.floor(math.log10(PRECISION * error or 1))
