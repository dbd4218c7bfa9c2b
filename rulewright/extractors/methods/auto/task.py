"""What the search is asked for, and the one measure by which it trades fit against size."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.losses import Softmax, Squared

# Rules feel as large as the logarithm of their terms and this many more: the first few are hardly noticed.
FREE_TERMS = 2
WEAKEST = 0.15  # A fit is priced as if its correlation were at least this, or the first terms would cost nothing.


@dataclass(frozen=True, eq=False)
class Task:
    """Rows to fit, and what is wanted of the rules. `target` holds their classes or their amounts."""

    grid: Grid
    target: Softmax | Squared
    costs: np.ndarray  # of an error, by given class and true class
    monotone: Mapping[int, int]  # for a column, 1 if more of it may only raise the score, and -1 if only lower it
    high: int  # the class that points count towards
    budget: int
    size_penalty: float  # the correlation that rules must gain to be worth e times the terms
    plain: bool
    rng: np.random.Generator
    is_rare: bool = False  # whether one of two classes is
    grades: int | None = None  # how many bands a score is to be cut into
    noisy: bool = True  # False where the classes are a model's answers

    @property
    def has_costs(self) -> bool:
        """Whether some errors cost more than others."""
        return not np.array_equal(self.costs, 1 - np.eye(len(self.costs)))

    def merit(self, unexplained: float, terms: int) -> float:
        """How good rules are that leave this share of the loss: their correlation with the target, less their size.

        A correlation, unlike a share of the loss, moves in step with AUC whether the signal is weak or strong. So a
        rare class, of whose loss little can be explained, is given as many terms as its ranking needs.
        """
        explained = 1 - unexplained
        return math.copysign(abs(explained) ** 0.5, explained) - self.size_penalty * math.log(terms + FREE_TERMS)

    def price(self, unexplained: float, terms: int) -> float:
        """The share of the loss that one more term must explain to leave the merit as it is."""
        correlation = math.sqrt(max(1 - unexplained, WEAKEST**2))
        return 2 * correlation * self.size_penalty / (terms + FREE_TERMS)
