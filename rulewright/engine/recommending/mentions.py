"""How rules read each name, and so which of its values they can tell apart."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from rulewright.engine.changes.grids import exact
from rulewright.engine.changes.reachable import Edge, Piece, Reachable
from rulewright.grammar import model as m
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import children

# `x < 5` changes its answer just below 5, and `x > 5` just above it. Any other test does at both places.
EDGE_IS_ABOVE = {"<": (False,), ">=": (False,), ">": (True,), "<=": (True,)}


class Mentions:
    """The constants that each name is tested against, and the names that are `computed` with in any other way."""

    def __init__(self, nodes: Iterable[m.Node | None]) -> None:
        self.size = 0  # how many nodes there are
        self.computed: set[str] = set()
        self.word_sets: dict[str, dict[tuple[m.Value, ...], None]] = defaultdict(dict)
        tests: dict[tuple[str, str, tuple[m.Value, ...]], None] = {}
        waiting = [node for node in nodes if node is not None]
        while waiting:
            node = waiting.pop()
            self.size += 1
            if test := simple_test(node):
                tests[test] = None
            elif isinstance(node, m.Name):
                self.computed.add(node.name)
            else:
                waiting += children(node)
        edges: dict[str, set[Edge]] = defaultdict(set)
        for name, op, values in reversed(tests):
            if any(isinstance(value, str) for value in values):
                self.word_sets[name][values] = None
            else:
                sides = EDGE_IS_ABOVE.get(op, (False, True))
                edges[name] |= {Edge(exact(value), above) for value in values for above in sides}
        self.edges: dict[str, list[Edge]] = defaultdict(list, {name: sorted(own) for name, own in edges.items()})

    def cell(self, name: str, value: m.Value | None) -> object:
        """What is the same for two values just when they pass the same tests against constants."""
        if value is None:
            return None
        if isinstance(value, str):
            return tuple(value in words for words in self.word_sets[name])
        return bisect_right(self.edges[name], Edge(exact(value), above=False))

    def distinct(self, reachable: Reachable) -> list[Piece]:
        """An attribute's pieces, cheapest first, less those that the rules cannot tell from a cheaper one."""
        name = reachable.attribute.name
        pieces = reachable.pieces(self.edges[name])
        if name in self.computed:
            return pieces
        cheapest: dict[object, Piece] = {}
        for piece in pieces:
            cheapest.setdefault(self.cell(name, piece.value), piece)
        return list(cheapest.values())
