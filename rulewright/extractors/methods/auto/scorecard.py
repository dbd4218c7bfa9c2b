"""Scores of every size, by floating forward selection (Pudil, Novovicova and Kittler, 1994).

Rao's score test, given the lines already there, prices adding each proposed line, and Wald's test prices dropping
each old one, with or without a new one in its place. The best move is then fitted exactly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rulewright.extractors.methods.auto.logistic import Fit, Steps, fit_logistic
from rulewright.extractors.methods.auto.proposals import Line, Lines, Proposer

MOST_RIDGE, LEAST_RIDGE = 1.0, 0.005
KEPT_PROPOSALS = 32


def bulk(terms: int) -> float:
    """How large rules feel. Each term more matters less, the more there are."""
    return math.log(terms + 2)


@dataclass(frozen=True)
class Card:
    """A fitted score. Its weights are for lines as `Lines.values` gives them."""

    lines: tuple[Line, ...]
    fit: Fit
    terms: int
    luck: float
    squares: float  # half the sum of the squared weights

    @property
    def weights(self) -> np.ndarray:
        return self.fit.theta[len(self.fit.curvature) :]

    @property
    def intercepts(self) -> np.ndarray:
        return self.fit.theta[: len(self.fit.curvature)]


class Moves:
    """Every move from a score, priced to second order.

    `gains` and `growth` are by the proposal added and the line dropped, and the last of each stands for none.
    """

    def __init__(self, source: Lines, card: Card, proposed: list[Line], x: np.ndarray, ridge: float) -> None:
        self.card, self.proposed, fit = card, proposed, card.fit
        steps, curvature = len(fit.curvature), fit.curvature.sum(axis=0)
        weighted = source.values(card.lines)
        weighted *= curvature
        overlap = np.vstack([fit.curvature @ x.T, weighted @ x.T])
        own = overlap[:steps].sum(axis=0)
        numbers = [at for at, line in enumerate(proposed) if not line.tests]
        own[numbers] = x[numbers] ** 2 @ curvature
        self.explained = fit.covariance @ overlap
        self.spread = np.maximum(own - (overlap * self.explained).sum(axis=0), 1e-4 * own) + ridge
        self.weights = (x @ fit.residual - fit.gradient @ self.explained) / self.spread

        added = self.weights**2 * self.spread / 2 - [source.luck(line) for line in proposed]
        there = set(card.lines)
        added[[at for at, line in enumerate(proposed) if line in there]] = -np.inf
        explained = np.vstack([self.explained[steps:].T, np.zeros(len(card.lines))])
        after = card.weights - explained * np.append(self.weights, 0)[:, None]
        variance = fit.covariance.diagonal()[steps:] + explained**2 / np.append(self.spread, 1)[:, None]
        self.gains = np.zeros((len(proposed) + 1, len(card.lines) + 1))
        self.gains[:, :-1] = [source.luck(line) for line in card.lines] - after**2 / (2 * variance)
        self.gains[:-1] += added[:, None]
        self.gains[-1, -1] = -np.inf
        self.growth = np.subtract.outer(*([*(line.terms for line in each), 0] for each in (proposed, card.lines)))

    def start(self, add: int, drop: int) -> tuple[tuple[Line, ...], np.ndarray]:
        """The lines after a move, and a guess at their fit."""
        lines, theta, covariance = self.card.lines, self.card.fit.theta, self.card.fit.covariance
        dropping, at = drop < len(lines), drop + len(self.card.intercepts)
        column = covariance[at] if dropping else theta
        if add < len(self.proposed):
            direction = np.append(-self.explained[:, add], 1)
            weight = self.weights[add] if dropping else np.clip(self.weights[add], -3, 3)
            lines, theta = (*lines, self.proposed[add]), np.append(theta, 0) + direction * weight
            column = np.append(column, 0) + direction * direction[at] / self.spread[add]
        if dropping:
            lines, theta = lines[:drop] + lines[drop + 1 :], np.delete(theta - column * theta[at] / column[at], at)
        return lines, theta


class Search:
    """The search for one score. `mass` is by class, in their order, and by row."""

    def __init__(self, lines: Lines, mass: np.ndarray, slopes: Mapping[int, int], rng: np.random.Generator) -> None:
        self.lines, self.slopes, self.proposer = lines, slopes, Proposer(lines, slopes, rng)
        self.steps = Steps.of(mass.astype(np.float32)).discounted()
        self.ridge: float = MOST_RIDGE
        self.best: dict[int, Card] = {}
        self.rate = 0.0  # what the last step forward gained for each term

    def run(self, budget: int, pressure: float, care: float) -> list[Card]:
        """The best score found of each size, smallest first.

        It stops past the budget, or when more terms have long ceased to gain `pressure` nats for each e-fold of size.
        More `care` takes smaller gains, and looks further.
        """
        card = self.best[0] = self.fit((), self.steps.usual)
        limit, sweet = budget + 2 + budget // 4, 0
        for _ in range(10 + 2 * budget):
            before, card = card, self._advance(card, limit, care)
            if len(card.lines) > 1:
                # Sharp problems need large weights, and noisy ones small: let the weights so far say which this is.
                self.ridge = max(min(self.ridge, len(card.lines) / (card.squares + 1e-9)), LEAST_RIDGE)
            sweet = min(self.best, key=lambda size: self.objective(self.best[size]) + pressure * bulk(size))
            if card is before or card.terms > sweet * 1.2 + 5 * min(care, 2):
                break
        # Dropping lines from a larger score often beats the one that was grown to that size.
        while card.lines and card.terms > min(sweet * 0.7, budget - 2):
            moves = Moves(self.lines, card, [], self.lines.values([]), self.ridge)
            card = self.fit(*moves.start(0, int((moves.gains[0, :-1] / -moves.growth[0, :-1]).argmax())))
            self._record(card)
        return [self.best[size] for size in sorted(self.best) if size <= budget]

    def _advance(self, card: Card, limit: int, care: float) -> Card:
        """The score after a few moves among the proposals of one scan."""
        proposed = self.proposer.propose(card.lines, card.weights, card.fit, self.ridge)
        x = self.lines.values(proposed)
        for turn in range(4 + len(card.lines) // 5):
            moves = Moves(self.lines, card, proposed, x, self.ridge)
            moves.gains[card.terms + moves.growth > limit] = -np.inf
            if self.slopes:
                signs = np.array([sum(line.signs(self.slopes)) for line in proposed])
                moves.gains[:-1][signs * moves.weights < 0] = -np.inf
            if (moved := self._move(moves, care)) is None:
                break
            card = moved
            if turn == 0:  # The later moves of a scan need only the proposals that came close.
                merit = (moves.gains - max(self.rate, 0) * moves.growth)[:-1].max(axis=1)
                kept = np.sort(np.argsort(-merit, kind="stable")[:KEPT_PROPOSALS])
                proposed, x = [proposed[at] for at in kept], x[kept]
        return card

    def _move(self, moves: Moves, care: float) -> Card | None:
        """The score after the best move: one that beats all scores of its size or less, or else a step forward."""
        card, growth, now = moves.card, moves.growth, self.objective(moves.card)
        records = [self.objective(self.best[size]) if size in self.best else np.inf for size in range(card.terms + 1)]
        record = np.minimum.accumulate([*records[:-1], min(records[-1], now)])
        leads = np.where(growth <= 0, record[card.terms + np.minimum(growth, 0)] - now + moves.gains, -np.inf)
        for moved in self._attempts(moves, leads, (0.3 + 0.1 * max(self.rate, 0)) / care, 2):
            if self._record(moved) and self.objective(moved) < record[moved.terms]:
                return moved
        rates = np.where(growth > 0, moves.gains / np.maximum(growth, 1), -np.inf)
        for moved in self._attempts(moves, rates, -np.inf, 6):
            self._record(moved)
            self.rate = (now - self.objective(moved)) / (moved.terms - card.terms)
            return moved
        return None

    def _attempts(self, moves: Moves, merit: np.ndarray, floor: float, count: int) -> Iterator[Card]:
        """The fits of the best few moves above a floor, less those that break a monotone effect."""
        for _ in range(count):
            add, drop = divmod(int(merit.argmax()), merit.shape[1])
            if not merit[add, drop] > floor:
                return
            merit[add] = -np.inf
            if self._is_monotone(moved := self.fit(*moves.start(add, drop))):
                yield moved

    def fit(self, lines: tuple[Line, ...], theta: np.ndarray) -> Card:
        fit = fit_logistic(self.lines.values(lines), self.steps, theta, self.ridge)
        weights = fit.theta[len(fit.curvature) :]
        terms, luck = sum(line.terms for line in lines), sum(map(self.lines.luck, lines))
        return Card(lines, fit, terms, luck, float(weights @ weights) / 2)

    def objective(self, card: Card) -> float:
        return card.fit.loss + self.ridge * card.squares + card.luck

    def _record(self, card: Card) -> bool:
        """Keep a score if it is the best of its size, and say whether it is."""
        rival = self.best.get(card.terms)
        if better := self._is_monotone(card) and not (rival and self.objective(rival) < self.objective(card) + 0.01):
            self.best[card.terms] = card
        return better

    def _is_monotone(self, card: Card) -> bool:
        return not self.slopes or all(
            sign * weight >= 0 for line, weight in zip(card.lines, card.weights) for sign in line.signs(self.slopes)
        )
