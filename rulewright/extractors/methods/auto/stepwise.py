"""Scores of every size, by stepwise selection under any loss.

Each round takes the loss to second order in the present lines and some proposed ones. Lines are then added, dropped
and swapped on that quadratic, and the result is fitted exactly. Smaller scores come from dropping lines from the
largest, as in MARS (Friedman, 1991).

A line must gain more than two costs. Its *selection penalty* is what it would gain by chance, as the best of many.
Its *price* is what its terms take from the rules' merit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from rulewright.extractors.methods.auto.fitting import Design, Fit, by_score, newton, quadratic, with_intercepts
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line, added_terms, clashes, design, printed_terms, straightened
from rulewright.extractors.methods.auto.losses import TINY, AmountLoss, ClassLoss, Derivatives, Loss, Softmax
from rulewright.extractors.methods.auto.proposals import Proposer, Slopes
from rulewright.extractors.methods.auto.sweep import Quadratic
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.thresholds import refine_lines

# Shares of the loss that a score leaves.
SHARP = 0.3  # Under this, a threshold must be exact, or lines would go on patching it.
VERY_SHARP = 0.08  # Under this, the rows follow a rule.
NOISY = 0.7  # Under this, many classes leave less noise to fit, and the selection penalty falls.
LEAST_NOISE_SHARE = 0.2  # It falls no further below this share of `NOISY`.

# The ridge is the precision of a weight's prior. It falls as large weights show the problem to be sharp.
FIRST_RIDGE, LEAST_RIDGE = 1.0, 1e-3
# A score for each class parts a small table's classes too easily. Its ridge stays above this over the number of rows,
# up to a limit, which keeps a margin between them.
MARGIN_RIDGE, MOST_MARGIN_RIDGE = 15, 0.02
RAMP_RIDGE = 0.12  # A ramp spreads about a third as widely as a test, so its weight may be three times as large.
RIDGE_ROUNDS, RIDGE_SETTLED = 4, 0.7  # It has settled once a new fit leaves this share of it.

# Fewer products than main effects are real, so each choice in one has a higher selection penalty.
PRODUCT_PENALTY = 1.3

OVERSHOOT = 0.6  # Lines are added while they gain this share of their price, so that there are some to choose among.
LOOKAHEAD_TERMS = 10  # A small score grows at the price of this size, in case many weak causes pay only together.
LEAST_MOVE = 0.05  # A move must gain this share of a term's price, or moves could go round in circles.
# A round is idle unless it gains the price of half a term, and of this share of the score's terms.
IDLE_TERMS, IDLE_SHARE = 0.5, 0.05
PATIENCE = 2  # idle rounds, after which the search stops. Products take two scans to find.
MOST_ROUNDS, REGROWING_ROUNDS = 30, 4
NEAR, FAR = 0.004, 0.05  # A score this far under the best in merit may still catch up: if pruned, and if regrown.
OVERSHOT = 1.1  # A round that multiplies the loss by this was misled by the quadratic.
TEMPERING = 0.6  # A cautious search takes the curvature at this share of the way from knowing nothing to its score.


@dataclass(frozen=True, eq=False)
class Card:
    """A fitted score, or one for each class. `optimism` is how much lower its loss is here than on new rows."""

    loss: Loss
    lines: tuple[Line, ...]
    fit: Fit
    ridge: np.ndarray  # by line
    optimism: float
    terms: int  # as printed

    @property
    def risk(self) -> float:
        return self.fit.loss + self.optimism

    @property
    def unexplained(self) -> float:
        return self.fit.loss / self.loss.null

    @property
    def parameters(self) -> np.ndarray:
        return np.append(self.fit.intercepts, self.fit.weights)

    @property
    def predicted(self) -> np.ndarray:
        return self.loss.predict(self.fit.outputs)


class Search:
    """The search for the scores of one loss. `card` is the present score, and `found` is every one that was met.

    Args:
        task: The rows, and how fit is traded against size.
        loss: What is fitted.
        penalty: The selection penalty, in nats for each nat of choice behind a line. At 1, hardly any line would be
            taken from pure noise (Foster and George, 1994).
        products: Whether to look for new lines of several terms.
        extra: Lines to propose in every round.
    """

    def __init__(
        self, task: Task, loss: Loss, penalty: float, products: bool = True, extra: Sequence[Line] = ()
    ) -> None:
        self.task, self.grid, self.loss, self.penalty, self.extra = task, task.grid, loss, penalty, extra
        self.proposer = Proposer(self.grid, task.monotone, task.rng, products)
        self.ridge = FIRST_RIDGE
        self.least_ridge = LEAST_RIDGE
        if isinstance(loss, Softmax) and task.noisy:
            self.least_ridge = float(np.clip(MARGIN_RIDGE / self.grid.rows, LEAST_RIDGE, MOST_MARGIN_RIDGE))
        self.dispersion = 1.0
        self.penalty_scale = 1.0
        self.cautious = False  # whether a round has been misled by the quadratic
        self.noise: dict[Line, float] = {}  # for amounts, that on each line's own rows, as a multiple of the usual
        self.card = self._fit((), loss.start)
        self.found = [self.card]

    def grow(self, most_terms: int, rounds: int = MOST_ROUNDS) -> Self:
        """Add lines while they pay, up to a quarter past so many terms, which leaves pruning some choice."""
        idle, patience = 0, PATIENCE if self.proposer.products else 1
        for _ in range(rounds):
            # The quadratic holds only near the present score, so that grows by about half in one round.
            trusted = self.card.terms * 3 // 2 + 3 + self.loss.scores
            has_gained = self._improve(min(trusted, most_terms * 5 // 4 + 2), OVERSHOOT)
            idle = 0 if has_gained else idle + 1
            if idle == patience:
                break
        return self

    def straighten(self) -> Self:
        """On a sharp table, start again from each number over its whole range, and keep the result if it is better.

        Early rounds see a sharp slope as a short ramp, and later ones patch that. No single move undoes the patches.
        """
        bent = self.card
        straight = straightened(self.grid, bent.lines)
        if bent.unexplained < SHARP and set(straight) != set(bent.lines):
            self.card = self._sharpened(self._fit(straight, np.append(self.loss.start, np.zeros(len(straight)))))
            self.found.append(self.card)
            if self._merit(self.card) > self._merit(bent) - FAR:
                self.grow(self.task.budget, REGROWING_ROUNDS)
            self.card = max(bent, self.card, key=self._merit)
        return self

    def finish(self) -> list[Card]:
        """Prune, polish the best size, and give every score that was met on the way."""
        budget = self.task.budget
        while self.card.terms > 1:
            terms = self.card.terms
            # Well below the best size, scores are wanted only for the curve, and few will do.
            is_near = terms > budget or self._merit(self.card) > self._merit(self._best()) - NEAR
            smaller = terms - 1 - terms // (10 if is_near else 2)
            self._prune(max(smaller, budget if terms > budget else 0))
            if is_near and self.card.unexplained < VERY_SHARP:
                self._improve(self.card.terms, 1)  # A line that was patched by those now gone can be put right.
        self.card = self._best()
        self._improve(min(budget, self.card.terms + 1), 1)
        return self.found

    def noise_of(self, lines: Sequence[Line]) -> np.ndarray:
        """The noise on each line's own rows, as a multiple of the usual. It is too rough an estimate to go under 1."""
        return np.array([max(self.noise.get(line, 1.0), 1.0) for line in lines])

    def _best(self) -> Card:
        return max((card for card in self.found if card.terms <= self.task.budget), key=self._merit)

    def _merit(self, card: Card) -> float:
        return self.task.merit(card.risk / self.loss.null, card.terms)

    def _improve(self, most_terms: int, price_share: float) -> bool:
        """Make one round's moves, with terms at a share of their price. Say whether another round is worth making."""
        card, loss = self.card, self.loss
        price = price_share * loss.null * self.task.price(card.risk / loss.null, max(card.terms, LOOKAHEAD_TERMS))
        moved = self._moved(most_terms, price)
        if moved is None:
            return False
        self._adapt_ridge(moved)
        if moved.unexplained < SHARP:
            moved = self._sharpened(with_refined_thresholds(self.grid, moved))
        self.found.append(moved)
        gain = self._objective(card, price) - self._objective(moved, price)
        if gain > 0:
            self.card = moved
        elif not self.cautious and isinstance(loss, ClassLoss) and moved.fit.loss > OVERSHOT * card.fit.loss:
            self.cautious = True
            return True
        return gain > price * (IDLE_TERMS + IDLE_SHARE * card.terms)

    def _moved(self, most_terms: int, price: float) -> Card | None:
        """The score after the best moves among newly proposed lines, if any move gains."""
        card, loss = self.card, self.loss
        at = loss.derivatives(card.fit.outputs)
        self.dispersion = loss.dispersion(at)
        if loss.scores > 1:
            self.penalty_scale = float(np.sqrt(np.clip(card.unexplained / NOISY, LEAST_NOISE_SHARE, 1)))
        proposed = self.proposer.propose(card.lines, card.fit.weights, self._slopes(at))
        pool = list(dict.fromkeys([*card.lines, *proposed, *self.extra]))
        values = design(self.grid, pool)
        model = self._quadratic(pool, values, at)
        if isinstance(loss, AmountLoss):
            trends = np.array([len(line.terms) == 1 and line.terms[0] in self.grid.ramps.widest for line in pool])
            self.noise |= zip(pool, model.noise(values, at, loss.weights, trends) / self.dispersion)
        penalties = self._penalties(pool, len(card.lines)) * self.dispersion
        costs = penalties + price * added_terms(self.grid, pool, card.lines)
        terms_for_gaps = card.terms - sum(len(line.terms) for line in card.lines)
        self._make_moves(model, pool, costs, most_terms - terms_for_gaps, LEAST_MOVE * price)
        lines = tuple(compress(pool, model.active))
        return None if lines == card.lines else self._fit(lines, model.parameters)

    def _slopes(self, at: Derivatives) -> Slopes:
        curvature = by_score(self.loss, at.curvature)
        if at.coupling is not None:
            curvature = np.maximum(curvature - at.coupling**2, 0)
        ridge = self.ridge * self.dispersion * RAMP_RIDGE
        return Slopes(by_score(self.loss, at.residual), curvature, ridge, self.penalty * self.dispersion)

    def _make_moves(self, model: Quadratic, pool: list[Line], costs: np.ndarray, most_terms: int, least: float) -> None:
        """Make the best move, again and again: one that adds no term if any gains, or else the best for each term."""
        sizes = np.array([len(line.terms) for line in pool])
        clashing, signs = clashes(pool), self._signs(pool)
        is_allowed = np.ones(len(pool), bool)
        for _ in range(2 * most_terms):
            adds, drops = np.flatnonzero(~model.active & is_allowed), np.flatnonzero(model.active)
            # These tables are by add and drop, with a last row and column for none.
            gains, gradients = model.moves(adds, drops)
            gains += np.append(costs[drops], 0) - np.append(costs[adds], 0)[:, None]
            growth = np.append(sizes[adds], 0)[:, None] - np.append(sizes[drops], 0)
            gains[growth > most_terms - sizes[drops].sum()] = 0
            if self.task.monotone:
                gains[np.append(signs[adds], 0)[:, None] * gradients < 0] = 0
            # A line that clashes with a present one can only take its place.
            rivals = clashing[drops].T[adds]
            contested = np.flatnonzero(rivals.any(axis=1))
            gains[contested, :-1] *= rivals[contested] & (rivals[contested].sum(axis=1, keepdims=True) == 1)
            gains[contested, -1] = 0

            worth = gains * (growth <= 0)
            if worth.max() <= least:
                worth = gains / np.maximum(growth, 1)
            add, drop = divmod(int(worth.argmax()), worth.shape[1])
            if worth[add, drop] <= least:
                return
            if drop < len(drops):
                model.toggle(drops[drop])
            if add < len(adds):
                model.toggle(adds[add])
            # The move may have turned another line's weight against its monotone column.
            while len(turned := np.flatnonzero(model.active & (signs * model.border < 0))):
                model.toggle(turned[0])
                is_allowed[turned[0]] = False

    def _prune(self, most_terms: int) -> None:
        """Drop the lines that are missed least for each term, until at most so many terms are left."""
        lines = kept = self.card.lines
        model = self._quadratic(lines, design(self.grid, lines), self.loss.derivatives(self.card.fit.outputs))
        penalties = self._penalties(lines, len(lines)) * self.dispersion
        while printed_terms(self.grid, kept) > most_terms:
            drops = np.flatnonzero(model.active)
            gains = model.moves(drops[:0], drops).gains[0, :-1] + penalties[drops]
            saved_terms = np.maximum(added_terms(self.grid, kept, kept), 0.1)  # Dropping a gap's line may save none.
            model.toggle(drops[(gains / saved_terms).argmax()])
            kept = tuple(compress(lines, model.active))
        self.card = self._fit(kept, model.parameters)
        self.found.append(self.card)

    def _quadratic(self, pool: Sequence[Line], values: Design, at: Derivatives) -> Quadratic:
        """The quadratic around the present score, whose lines come first in the pool."""
        if self.cautious:
            # A line that parts a class cleanly leaves no curvature on its rows, and so looks free to drop (Hauck and
            # Donner, 1977). The curvature of a less sure score shows what it is worth.
            start = self.loss.start.astype(np.float32)[:, None]
            less_sure = start + TEMPERING * (self.card.fit.outputs - start)
            at = self.loss.derivatives(less_sure)._replace(residual=at.residual)
        gradient, hessian = quadratic(self.loss, values, at)
        present = self.card.parameters
        gradient += hessian[:, : len(present)] @ present
        hessian += np.diag(with_intercepts(self.loss, self._ridges(pool)))
        return Quadratic(hessian, gradient, len(self.card.fit.intercepts), len(self.card.lines))

    def _fit(self, lines: tuple[Line, ...], start: np.ndarray) -> Card:
        """The exact fit of these lines, less any whose weight would break a monotone effect."""
        ridge = self._ridges(lines)
        fit = newton(self.loss, design(self.grid, lines), start, ridge)
        is_kept = self._signs(lines) * fit.weights >= 0
        if self.task.monotone and not is_kept.all():
            return self._fit(tuple(compress(lines, is_kept)), np.append(fit.intercepts, fit.weights[is_kept]))
        dispersion = self.loss.dispersion(self.loss.derivatives(fit.outputs))
        optimism = float(self._penalties(lines, len(lines)).sum()) * dispersion
        return Card(self.loss, lines, fit, ridge, optimism, printed_terms(self.grid, lines))

    def _signs(self, lines: Sequence[Line]) -> np.ndarray:
        """The sign that monotone columns demand of each line's weight, or 0."""
        monotone = self.task.monotone
        return np.array([sum(line.signs(monotone)) for line in lines]) if monotone else np.zeros(len(lines))

    def _adapt_ridge(self, card: Card) -> None:
        """Sharp problems need large weights, and noisy ones small: let the weights so far say which this is."""
        if len(card.lines) > 1:
            squares = card.fit.weights**2 @ _ridge_shares(card.lines)
            self.ridge = float(np.clip(len(card.lines) / (2 * squares + TINY), self.least_ridge, self.ridge))

    def _sharpened(self, card: Card) -> Card:
        """The score fitted again until its ridge settles. Too firm a ridge brings in lines only to share weight."""
        for _ in range(RIDGE_ROUNDS):
            before = self.ridge
            card = self._fit(card.lines, card.parameters)
            self._adapt_ridge(card)
            if self.ridge > RIDGE_SETTLED * before:
                break
        return card

    def _objective(self, card: Card, price: float) -> float:
        prior = self._ridges(card.lines) @ card.fit.weights**2 / 2
        return float(card.risk + prior + price * card.terms)

    def _ridges(self, lines: Sequence[Line]) -> np.ndarray:
        return self.ridge * self.dispersion * _ridge_shares(lines)

    def _penalties(self, lines: Sequence[Line], among: int) -> np.ndarray:
        """What each line must gain to be more than chance: a nat for its weight, and more for its choice.

        The more lines it is `among`, the likelier another is to be real (Foster and Stine, 1999).
        """
        choices = np.array([self.grid.cost(line.terms) for line in lines])
        choices = np.where([len(line.terms) > 1 for line in lines], PRODUCT_PENALTY * choices, choices)
        discount = np.log(max(among / self.loss.scores, 1))
        return self.penalty * self.penalty_scale * (1 + np.maximum(choices - discount, 0)) * self.noise_of(lines)


def with_refined_thresholds(grid: Grid, card: Card) -> Card:
    """The score with its thresholds settled on the raw values, and its weights as they were."""
    lines = refine_lines(grid, card.loss, card.lines, card.fit)
    is_changed = lines != card.lines and len(set(lines)) == len(lines)
    return replace(card, lines=lines) if is_changed else card


def _ridge_shares(lines: Sequence[Line]) -> np.ndarray:
    """Each line's ridge, as a share of a test's.

    A ramp times a test has a test's. With less, a ramp of pure noise would come in just to free the test's weight.
    """
    return np.array([RAMP_RIDGE ** len(line.terms) if line.is_all_ramps else 1.0 for line in lines])
