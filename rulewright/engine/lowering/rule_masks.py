"""A long list of rules as bit masks, after Lakshman and Stiliadis's bit-vector packet classification (1998).

Each name's value picks a mask of the leaves whose tests of that name it passes. The masks, joined by `and`, leave
the candidates. So a record costs one look-up for each name, however many rules there are.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from math import inf, nextafter
from operator import xor
from typing import Any

from rulewright.bits import highest_first
from rulewright.engine.lowering.lower import Choice, LoweredRules, number
from rulewright.grammar import model as m
from rulewright.grammar.partition import partitions, subject
from rulewright.grammar.walk import conjuncts

# A table grows with the square of its leaves, so a longer list is cut into pages.
PAGE = 2048


@dataclass(frozen=True)
class Lookup:
    """The leaves that a name's value lets through. `masks` ends with that of a missing value.

    A number takes `masks[bisect_right(keys, value)]`. A label takes the mask at its position in `keys`, or the next.
    """

    name: str
    keys: list[Any]
    masks: list[int]


@dataclass(frozen=True)
class Page:
    """Bit i stands for the leaf `leaves[i]`, and the highest bit for the preferred one."""

    leaves: list[int]
    lookups: list[Lookup]
    others: dict[m.Condition, int]  # each test of several names, and the leaves that need it


@dataclass(frozen=True)
class Sieve:
    pages: list[Page]  # the preferred leaves first
    default: int  # the leaf to take where the pages leave none, or -1


def sieve(plan: LoweredRules, choice: Choice) -> Sieve | None:
    """The decision's sieve, unless what an `otherwise` means in it depends on other rules."""
    rules, default = choice.rules, -1
    if rules[-1].when is None and not isinstance(rules[-1].then, m.Block):
        rules, default = rules[:-1], len(choice.leaves) - 1
    paths = list(_paths(rules, ()))
    if choice.policy != "first" and any(None in path for path in paths):
        return None
    order = list(range(len(paths)))
    if choice.policy == "best":
        order.sort(key=lambda leaf: -(choice.leaves[leaf].confidence or 0))
    pages = [order[start : start + PAGE][::-1] for start in range(0, len(order), PAGE)]
    return Sieve([_page(plan, page, paths) for page in pages], default)


def _paths(rules: m.Rules, above: tuple[m.Condition | None, ...]) -> Iterator[tuple[m.Condition | None, ...]]:
    for rule in rules:
        path = (*above, rule.when)
        yield from _paths(rule.then.rules, path) if isinstance(rule.then, m.Block) else (path,)


def _page(plan: LoweredRules, leaves: list[int], paths: list[tuple[m.Condition | None, ...]]) -> Page:
    tests: dict[str, list[tuple[int, m.Condition]]] = defaultdict(list)
    others: dict[m.Condition, int] = defaultdict(int)
    for bit, leaf in enumerate(leaves):
        for part in (part for when in paths[leaf] for part in conjuncts(when)):
            name = subject(part)
            if name is None or plan.kinds[name] == "timestamp" or m.is_list(plan.kinds[name]):
                others[part] |= 1 << bit
            else:
                tests[name].append((bit, part))
    return Page(leaves, [_lookup(plan, name, found, len(leaves)) for name, found in tests.items()], dict(others))


def _lookup(plan: LoweredRules, name: str, tests: list[tuple[int, m.Condition]], size: int) -> Lookup:
    numeric = plan.is_numeric(m.Name(name))
    attribute = m.Attribute(name, "number" if numeric else "text")
    partition = partitions({name: attribute}, (test for _, test in tests))[name]
    passing: dict[int, int] = {}
    for bit, test in tests:
        passing[bit] = passing.get(bit, -1) & partition.mask(test)
    # Turn cells by leaf into leaves by cell. A leaf's bit flips only where a run of its cells starts or ends.
    flips = [0] * (partition.size + 1)
    flips[0] = (1 << size) - 1
    for bit, cells in passing.items():
        for cell in highest_first(cells ^ (cells << 1 | 1)):
            flips[cell] ^= 1 << bit
    masks = list(accumulate(flips[:-1], xor))
    if not numeric:
        return Lookup(name, partition.cuts, masks)
    starts = [edge for cut in partition.cuts for edge in _edges(cut)]
    kept = [cell for cell in range(1, partition.size - 1) if masks[cell] != masks[cell - 1]]
    return Lookup(name, [starts[cell - 1] for cell in kept], [masks[cell] for cell in (0, *kept, -1)])


def _edges(cut: Any) -> tuple[float, float]:
    """The least doubles in the cell of a cut and in the cell above it."""
    return number(cut), nextafter(number(cut), inf)
