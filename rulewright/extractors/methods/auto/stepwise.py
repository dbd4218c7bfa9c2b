"""Scores of every size, by stepwise selection under any loss.

Each round takes the loss to second order in the present lines and some proposed ones. Lines are then added, dropped
and swapped on that quadratic by the sweep operator (Goodnight, 1979), which needs no pass over the rows, and the
result is fitted exactly. Smaller scores come from dropping lines from the largest, as in MARS (Friedman, 1991).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from rulewright.extractors.methods.auto.fitting import Design, Fit, by_score, newton, quadratic, with_intercepts
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line, added_terms, clashes, design, printed_terms
from rulewright.extractors.methods.auto.losses import AmountLoss, Derivatives, Loss
from rulewright.extractors.methods.auto.proposals import Proposer, Slopes
from rulewright.extractors.methods.auto.task import Task
from rulewright.extractors.methods.auto.thresholds import refine_lines

# The precision of a weight's prior. It starts at the most, and falls as large weights show the problem to be sharp.
MOST_RIDGE, LEAST_RIDGE = 1.0, 1e-3
RAMP_RIDGE = 0.12  # A ramp spreads about a third as widely as a test, so its weight may be three times as large.
PRODUCT_CHARGE = 1.3  # Products are fewer of them real than main effects are, so each choice in one is charged more.
OVERSHOOT = 0.6  # Lines are added while they gain this share of their price, so that there are some to choose among.
LOOKAHEAD_TERMS = 10  # A small score grows at the price of this size, in case many weak causes pay only together.
PATIENCE = 2  # Rounds that gain next to nothing, after which the search stops. Products take two scans to find.
MOST_ROUNDS = 30
STUDENT_RIDGE = 0.3
TEMPER, IDLE = 0.6, 20
NEAR, FAR = 0.004, 0.05  # A score this far under the best in merit may still catch up: if pruned, and if regrown.
# Many classes leave less noise to fit as they are better explained, so penalties fall once under this share is left.
NOISY, LEAST_NOISINESS = 0.7, 0.2
LEAST_NOISE = 0.7  # The noise on a line's own rows is a rough estimate, so it may lower a penalty only this far.
VERY_SHARP = 0.08  # With less than this share left, the rows follow a rule, and each pruned score is polished.
SHARP = 0.3  # With less than this share of the loss left, a threshold must be exact, or lines would go on patching it.


@dataclass(frozen=True, eq=False)
class Card:
    """Fitted lines. `optimism` is how much lower their loss is on these rows than it should be on new ones."""

    loss: Loss
    lines: tuple[Line, ...]
    fit: Fit
    ridge: np.ndarray
    optimism: float
    terms: int  # as printed

    @property
    def risk(self) -> float:
        return self.fit.loss + self.optimism

    @property
    def parameters(self) -> np.ndarray:
        return np.append(self.fit.intercepts, self.fit.weights)


class Quadratic:
    """A loss to second order in a pool of lines, of which the `active` ones are at their best weights.

    `swept` is the Hessian, bordered by the gradient at zero, and swept on the intercepts and the active lines. An
    active line's diagonal is then minus its variance, and its border its weight. For any other line they are its
    curvature and its gradient, given the active ones.
    """

    def __init__(self, hessian: np.ndarray, gradient: np.ndarray, intercepts: int, active: int) -> None:
        self.first, self.active = intercepts, np.arange(len(gradient) - intercepts) < active
        matrix = np.block([[hessian, gradient[:, None]], [gradient, 0]])
        done = intercepts + active
        inverse = np.linalg.inv(matrix[:done, :done])
        solved = inverse @ matrix[:done, done:]
        rest = matrix[done:, done:] - matrix[done:, :done] @ solved
        self.swept = np.block([[-inverse, solved], [solved.T, rest]])
        self._floor = 1e-5 * hessian.diagonal()[intercepts:]  # Single precision cannot tell a smaller curvature.

    @property
    def border(self) -> np.ndarray:
        return self.swept[self.first : -1, -1]

    @property
    def parameters(self) -> np.ndarray:
        return np.append(self.swept[: self.first, -1], self.border[self.active])

    def noise(self, values: Design, at: Derivatives, weights: np.ndarray) -> np.ndarray:
        """The dispersion on the rows that decide each line's weight, under a loss with one output.

        It is the sandwich estimate HC3 (MacKinnon and White, 1985). Without it, lines would go to a few wild amounts.
        """
        curvature, swept = at.curvature[0], np.flatnonzero(np.append(True, self.active))
        basis = np.vstack([np.ones_like(curvature), values.x[self.active]])
        # The part of each line that the other active lines do not explain, up to its scale.
        parts = self.swept[:-1, swept].astype(np.float32) @ basis
        leverage = -curvature * (parts[swept] * basis).sum(axis=0)
        parts = parts[1:]
        parts[~self.active] -= values.x[~self.active]
        np.square(parts, out=parts)
        squares = (at.residual[0] / (1 - leverage.clip(0, 0.9))) ** 2 / (weights + 1e-9)
        return parts @ squares / (parts @ curvature + 1e-30)

    def toggle(self, line: int) -> None:
        """Add a line, or drop it."""
        at = self.first + line
        column, pivot = self.swept[at].copy(), self.swept[at, at]
        self.swept -= np.outer(column, column / pivot)
        self.swept[at] = self.swept[:, at] = column / (-pivot if self.active[line] else pivot)
        self.swept[at, at] = -1 / pivot
        self.active[line] = not self.active[line]

    def moves(self, adds: np.ndarray, drops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is gained by adding one line and dropping one, and the added line's gradient, by add and drop.

        The last row is for adding none, and the last column for dropping none.
        """
        diagonal = self.swept.diagonal()[self.first : -1]
        weights, variances = np.append(self.border[drops], 0), np.append(-diagonal[drops], 1)
        overlap = np.zeros((len(adds) + 1, len(drops) + 1))
        overlap[:-1, :-1] = self.swept[self.first + adds[:, None], self.first + drops]
        gradients = np.append(self.border[adds], 0)[:, None] + overlap * (weights / variances)
        curvatures = np.append(np.maximum(diagonal, self._floor)[adds], 1)[:, None] + overlap**2 / variances
        return (gradients**2 / curvatures - weights**2 / variances) / 2, gradients


class Search:
    """The search for the scores of one loss.

    `charge` is the selection penalty: the nats that a line must gain for each nat of choice behind it. At 1, hardly
    any line would be taken from pure noise (Foster and George, 1994). `extra` lines are proposed in every round.
    """

    def __init__(
        self, task: Task, loss: Loss, charge: float, products: bool = True, extra: Sequence[Line] = ()
    ) -> None:
        self.task, self.grid, self.loss, self.charge, self.extra = task, task.grid, loss, charge, extra
        self.monotone = task.monotone
        self.proposer = Proposer(self.grid, self.monotone, task.rng, products)
        self.ridge, self.dispersion, self.noisiness = MOST_RIDGE if products else STUDENT_RIDGE, 1.0, 1.0
        self.cautious = False
        self.noise: dict[Line, float] = {}  # for amounts, that on each line's own rows, as a multiple of the usual
        self.card = self._fit((), loss.start)
        self.found = [self.card]

    def grow(self, most_terms: int, rounds: int = MOST_ROUNDS) -> Search:
        """Add lines while they pay, up to a little past so many terms."""
        idle, spare = 0, most_terms // 4
        for _ in range(rounds):
            terms = self.card.terms
            limit = min(terms + 3 + self.loss.scores + terms // 2, most_terms + 2 + spare)
            idle = 0 if self._improve(limit, OVERSHOOT) else idle + 1
            if idle == (PATIENCE if self.proposer.products else 1):
                break
        return self

    def finish(self) -> list[Card]:
        """Prune, polish the best size, and give every score that was met on the way."""
        budget = self.task.budget
        while (terms := self.card.terms) > 1:
            # Well below the best size, scores are wanted only for the curve, and few will do.
            is_near = terms > budget or self._merit(self.card) > self._merit(self._best()) - NEAR
            self._prune(max(terms - 1 - terms // (10 if is_near else 2), budget if terms > budget else 0))
            if is_near and self.card.fit.loss < VERY_SHARP * self.loss.null:
                self._improve(self.card.terms, 1)  # A line that was patched by those now gone can be put right.
        self.card = self._best()
        self._improve(min(budget, self.card.terms + 1), 1)
        return self.found

    def _best(self) -> Card:
        within = (card for card in self.found if card.terms <= self.task.budget)
        return max(within, key=self._merit)

    def _merit(self, card: Card) -> float:
        return self.task.merit(card.risk / self.loss.null, card.terms)

    def _improve(self, limit: int, share: float) -> bool:
        """Make one round's moves within `limit` terms, at a `share` of their price. Say if they gained much."""
        card, loss = self.card, self.loss
        at = loss.derivatives(card.fit.outputs)
        self.dispersion = loss.dispersion(at)
        if loss.scores > 1:
            self.noisiness = float(np.clip(card.fit.loss / loss.null / NOISY, LEAST_NOISINESS, 1)) ** 0.5
        curvature = by_score(loss, at.curvature) - (0 if at.coupling is None else at.coupling**2)
        slopes = Slopes(
            by_score(loss, at.residual),
            np.maximum(curvature, 0),
            self.ridge * self.dispersion * RAMP_RIDGE,
            self.charge * self.dispersion,
        )
        proposed = self.proposer.propose(card.lines, card.fit.weights, slopes)
        pool = list(dict.fromkeys([*card.lines, *proposed, *self.extra]))
        values = design(self.grid, pool)
        model = self._quadratic(pool, values, at)
        price = share * loss.null * self.task.price(card.risk / loss.null, max(card.terms, LOOKAHEAD_TERMS))
        if isinstance(loss, AmountLoss):
            self.noise |= zip(pool, model.noise(values, at, loss.weights) / self.dispersion)
        costs = self._penalties(pool, len(card.lines)) * self.dispersion + price * added_terms(
            self.grid, pool, card.lines
        )
        for_gaps = card.terms - sum(len(line.terms) for line in card.lines)
        self._step(model, pool, costs, limit - for_gaps, price)
        if not model.active[len(card.lines) :].any() and model.active[: len(card.lines)].all():
            return False

        lines = tuple(compress(pool, model.active))
        moved = self._fit(lines, model.parameters)
        self._adapt_ridge(moved)
        if moved.fit.loss < SHARP * loss.null:
            moved = self._sharpened(with_refined_thresholds(self.grid, moved))
        self.found.append(moved)
        gain = self._objective(card, price) - self._objective(moved, price)
        # Where classes are nearly separable the quadratic can mislead, so the exact fit has the last word.
        if gain > 0:
            self.card = moved
        elif not self.cautious and not isinstance(loss, AmountLoss) and moved.fit.loss > 1.1 * card.fit.loss:
            self.cautious = True
            return True
        return gain > price * (0.5 + card.terms / IDLE)

    def _adapt_ridge(self, card: Card) -> None:
        """Sharp problems need large weights, and noisy ones small: let the weights so far say which this is."""
        if len(card.lines) > 1:
            squares = card.fit.weights**2 @ _ridge_shares(card.lines)
            self.ridge = float(np.clip(len(card.lines) / (2 * squares + 1e-9), LEAST_RIDGE, self.ridge))

    def _sharpened(self, card: Card) -> Card:
        """The score fitted again until its ridge settles. Too firm a ridge brings in lines only to share weight."""
        for _ in range(4):
            before, card = self.ridge, self._fit(card.lines, card.parameters)
            self._adapt_ridge(card)
            if self.ridge > 0.7 * before:
                break
        return card

    def straighten(self) -> None:
        """Start again from each number over its whole range, and keep the result if it is better.

        Early rounds see a sharp slope as a short ramp, and later ones patch that. No single move undoes the patches.
        """
        if self.card.fit.loss >= SHARP * self.loss.null:
            return
        bent, whole = self.card, {ramp.column: ramp for ramp in self.grid.ramps.widest}
        lines = [
            Line((whole[term.column],), line.score) if term.column in whole and term.slope else line
            for line in bent.lines
            for term in line.terms
        ]
        kept = tuple(line for line in dict.fromkeys(lines) if len(line.terms) == 1)
        if set(kept) != set(bent.lines):
            self.card = self._sharpened(self._fit(kept, np.append(self.loss.start, np.zeros(len(kept)))))
            self.found.append(self.card)
            if self._merit(self.card) > self._merit(bent) - FAR:
                self.grow(self.task.budget, rounds=4)
            self.card = max(bent, self.card, key=self._merit)

    def _step(self, model: Quadratic, pool: list[Line], costs: np.ndarray, limit: int, price: float) -> None:
        """Make the best move, again and again: one that adds no term if any gains, or else the best for each term."""
        sizes, clashing = np.array([len(line.terms) for line in pool]), clashes(pool)
        signs = np.array([sum(line.signs(self.monotone)) for line in pool]) if self.monotone else np.zeros(len(pool))
        allowed = np.ones(len(pool), bool)
        for _ in range(2 * limit):
            adds, drops = np.flatnonzero(~model.active & allowed), np.flatnonzero(model.active)
            gains, gradients = model.moves(adds, drops)
            gains += np.append(costs[drops], 0) - np.append(costs[adds], 0)[:, None]
            growth = np.append(sizes[adds], 0)[:, None] - np.append(sizes[drops], 0)
            # A line may come in only if no line that stays clashes with it.
            rivals = np.zeros(gains.shape, int)
            rivals[:-1, :-1] = clashing[adds[:, None], drops]
            barred = (rivals.sum(axis=1, keepdims=True) > rivals) | (growth > limit - sizes[drops].sum())
            gains[barred | (np.append(signs[adds], 0)[:, None] * gradients < 0)] = 0
            merit = np.where(growth > 0, 0, gains)
            if merit.max() <= 0.05 * price:
                merit = gains / np.maximum(growth, 1)
            add, drop = divmod(int(merit.argmax()), merit.shape[1])
            if merit[add, drop] <= 0.05 * price:
                return
            for line in (*drops[drop : drop + 1], *adds[add : add + 1]):
                model.toggle(line)
            while len(wrong := np.flatnonzero(model.active & (signs * model.border < 0))):
                model.toggle(wrong[0])
                allowed[wrong[0]] = False

    def _prune(self, limit: int) -> None:
        """Drop the lines that are missed least for each term, until at most `limit` terms are left."""
        lines = kept = self.card.lines
        model = self._quadratic(lines, design(self.grid, lines), self.loss.derivatives(self.card.fit.outputs))
        penalties = self._penalties(lines, len(lines)) * self.dispersion
        while printed_terms(self.grid, kept) > limit:
            drops = np.flatnonzero(model.active)
            gains = model.moves(drops[:0], drops)[0][0, :-1] + penalties[drops]
            model.toggle(drops[(gains / np.maximum(added_terms(self.grid, kept, kept), 0.1)).argmax()])
            kept = tuple(compress(lines, model.active))
        self.card = self._fit(kept, model.parameters)
        self.found.append(self.card)

    def _quadratic(self, pool: Sequence[Line], values: Design, at: Derivatives) -> Quadratic:
        """The quadratic around the present score, whose lines come first in the pool."""
        if self.cautious:
            tempered = (
                TEMPER * self.card.fit.outputs + np.float32(1 - TEMPER) * self.loss.start.astype(np.float32)[:, None]
            )
            at = self.loss.derivatives(tempered)._replace(residual=at.residual)
        gradient, hessian = quadratic(self.loss, values, at)
        present = self.card.parameters
        gradient += hessian[:, : len(present)] @ present
        hessian += np.diag(with_intercepts(self.loss, self._ridges(pool)))
        return Quadratic(hessian, gradient, len(self.card.fit.intercepts), len(self.card.lines))

    def _fit(self, lines: tuple[Line, ...], start: np.ndarray) -> Card:
        """The exact fit of these lines, less any whose weight would break a monotone effect."""
        ridge = self._ridges(lines)
        fit = newton(self.loss, design(self.grid, lines), start, ridge)
        if self.monotone:
            kept = np.array([sum(line.signs(self.monotone)) for line in lines]) * fit.weights >= 0
            if not kept.all():
                lines = tuple(compress(lines, kept))
                return self._fit(lines, np.append(fit.intercepts, fit.weights[kept]))
        dispersion = self.loss.dispersion(self.loss.derivatives(fit.outputs))
        return Card(
            self.loss,
            lines,
            fit,
            ridge,
            float(self._penalties(lines, len(lines)).sum()) * dispersion,
            printed_terms(self.grid, lines),
        )

    def _objective(self, card: Card, price: float) -> float:
        prior = self._ridges(card.lines) @ card.fit.weights**2 / 2
        return float(card.risk + prior + price * card.terms)

    def _ridges(self, lines: Sequence[Line]) -> np.ndarray:
        return self.ridge * self.dispersion * _ridge_shares(lines)

    def _penalties(self, lines: Sequence[Line], among: int) -> np.ndarray:
        """What each line must gain to be more than chance: a nat for its weight, and more for its choice.

        The more lines it is `among`, the likelier another is to be real (Foster and Stine, 1999).
        """
        choice = [self.grid.cost(line.terms) * (PRODUCT_CHARGE if len(line.terms) > 1 else 1) for line in lines]
        discount = np.log(max(among / self.loss.scores, 1))
        return self.charge * self.noisiness * (1 + np.maximum(np.array(choice) - discount, 0)) * self.noise_of(lines)

    def noise_of(self, lines: Sequence[Line]) -> np.ndarray:
        return np.array([max(self.noise.get(line, 1.0), LEAST_NOISE) for line in lines])


def with_refined_thresholds(grid: Grid, card: Card) -> Card:
    """The score with its thresholds settled on the raw values, and its weights as they were."""
    lines = refine_lines(grid, card.loss, card.lines, card.fit)
    is_changed = lines != card.lines and len(set(lines)) == len(lines)
    return replace(card, lines=lines) if is_changed else card


def _ridge_shares(lines: Sequence[Line]) -> np.ndarray:
    return np.array([RAMP_RIDGE ** sum(term.is_ramp for term in line.terms) for line in lines], float)
