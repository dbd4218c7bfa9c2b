"""Scores for any number of classes: one score along an order of the classes, or one score for each class in turn."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rulewright.extractors.methods.auto.logistic import class_chances
from rulewright.extractors.methods.auto.proposals import Lines
from rulewright.extractors.methods.auto.scorecard import Card, Search
from rulewright.extractors.methods.auto.task import Sized, Task, frontier, pair_up
from rulewright.grammar.rulebook import FREE_BANDS


@dataclass(frozen=True)
class Scores:
    """With one card, a higher score means a class later in `order`.

    With more, each card sets one class apart from those before it in `order`, and the last card is read first.
    """

    order: tuple[int, ...]
    cards: tuple[Card, ...]

    def chances(self, fitted: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """The chance of each class, by class and row, from each card's intercepts and log odds."""
        parts = [class_chances(*each) for each in fitted]
        if len(parts) > 1:
            rest, apart = np.array(parts).transpose(1, 0, 2)
            reached = np.cumprod(rest[::-1], axis=0)[::-1]
            parts = [np.vstack([reached[0], apart[:-1] * reached[1:], apart[-1]])]
        return parts[0][np.argsort(self.order)]

    def fitted(self, lines: Lines) -> np.ndarray:
        return self.chances([_odds(lines, card) for card in self.cards])

    def targets(self, mass: np.ndarray) -> list[np.ndarray]:
        return _targets(mass, self.order, staged=len(self.cards) > 1)


def _targets(mass: np.ndarray, order: tuple[int, ...], staged: bool) -> list[np.ndarray]:
    """What each card is fitted to."""
    mass = mass[list(order)]
    return [np.array(pair) for pair in zip(np.cumsum(mass, axis=0), mass[1:])] if staged else [mass]


def _odds(lines: Lines, card: Card) -> tuple[np.ndarray, np.ndarray]:
    return card.intercepts, card.weights.astype(np.float32) @ lines.values(card.lines)


def _profiles(table: np.ndarray) -> np.ndarray:
    """How far each bin's classes are from the usual mix, scaled as in correspondence analysis."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum() + 1e-9
    return (table - expected) / np.sqrt(expected)


def _ladder(table: np.ndarray, high: int) -> tuple[int, ...]:
    """The classes in the order of the first axis of a correspondence analysis, with `high` in the later half."""
    totals = table.sum(axis=0)
    profiles = _profiles(table)
    order = np.argsort(np.linalg.eigh(profiles.T @ profiles)[1][:, -1] / np.sqrt(totals + 1e-9), kind="stable")
    return tuple((order if high in order[len(order) // 2 :] else order[::-1]).tolist())


def _peeling(table: np.ndarray) -> tuple[int, ...]:
    """The classes from the hardest to set apart to the easiest."""
    left, peeled = list(range(table.shape[1])), []
    while left:
        share = table[:, left].sum(axis=0) / (table[:, left].sum() + 1e-9)
        ease = (_profiles(table[:, left] + 1e-9) ** 2).sum(axis=0) / (1.001 - share)
        peeled.append(left.pop(int(ease.argmax())))
    return tuple(reversed(peeled))


def _cards(task: Task, mass: np.ndarray, sign: int, share: float) -> list[Card]:
    slopes = {column: sign * slope for column, slope in task.slopes.items()}
    return Search(task.lines, mass, slopes, task.rng).run(
        task.budget, task.pressure * share, care=3 if task.mimic else 1
    )


def _sized(task: Task, scores: Scores) -> Sized[Scores]:
    chances = scores.fitted(task.lines)
    cuts = sum(len(card.intercepts) for card in scores.cards if card.lines)
    terms = sum(card.terms for card in scores.cards) + max(0, cuts - FREE_BANDS)
    return Sized(terms, task.risk(task.mass, chances, sum(card.luck for card in scores.cards)), scores)


def one_score(task: Task) -> list[Sized[Scores]]:
    """The best single score of each size. With two classes, its points count towards the task's `high`."""
    high = task.high
    order = (1 - high, high) if len(task.mass) == 2 else _ladder(task.grid.table(task.mass), high)
    cards = _cards(task, task.mass[list(order)], 1 if high else -1, 1)
    return [_sized(task, Scores(order, (card,))) for card in cards]


def staged_scores(task: Task) -> list[Sized[Scores]]:
    """The best sharing of each number of terms among a score for each class but one."""
    order = _peeling(task.grid.table(task.mass))
    shared: list[Sized[tuple[Card, ...]]] = [Sized(0, 0.0, ())]
    for mass in _targets(task.mass, order, staged=True):
        stage = replace(task, mass=mass, costs=1 - np.eye(2))
        cards = frontier(
            Sized(card.terms, stage.risk(mass, class_chances(*_odds(task.lines, card)), card.luck), card)
            for card in _cards(task, mass, 1, 1 / (len(order) - 1))
        )
        pairs = pair_up(shared, cards, task.budget)
        shared = [Sized(terms, risk, (*earlier, card)) for terms, risk, (earlier, card) in pairs]
    return [_sized(task, Scores(order, each.model)) for each in shared]
