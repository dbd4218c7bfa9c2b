"""A limit on how much larger than its document a model's rules may be.

PMML has three truth values and falls through nothing, so our rules repeat parts of a test, or the tests before it.
Nested or in a long row, those repeats multiply.
"""

from __future__ import annotations

from collections.abc import Iterable

from rulewright.errors import LimitError
from rulewright.grammar import model as m
from rulewright.grammar.walk import walk
from rulewright.interchange.xml import Element

FREE_TERMS = 200_000
TERMS_PER_ELEMENT = 50  # A tree with a default child at each node takes about ten.


class Budget:
    def __init__(self, root: Element) -> None:
        self._limit = FREE_TERMS + TERMS_PER_ELEMENT * sum(1 for _ in root.iter())
        self._spent = 0

    def spend(self, terms: int) -> None:
        """Count terms that are about to be made or gone through."""
        self._spent += terms
        if self._spent > self._limit:
            raise LimitError(
                f"as rules the model takes more than {FREE_TERMS:,} terms and {TERMS_PER_ELEMENT} for each element, "
                "which is the limit."
            )

    def admit(self, nodes: Iterable[m.Node]) -> None:
        """Count the terms of nodes as they would be printed. A part that is shared counts each time."""
        for _ in walk(*nodes):
            self.spend(1)
