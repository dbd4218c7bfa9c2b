"""The scan that proposes lines for a score.

It asks for new terms, for old lines with a term more or a term changed, and for extensions of the last scan's best.
So lookahead is spread over the scans, and finds lines whose terms are of no use alone. A proposal is judged here with
no regard to the other lines. `stepwise` then prices the few that are proposed exactly.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from rulewright.extractors.methods.auto.grid import Grid, Scan
from rulewright.extractors.methods.auto.lines import TERMS_PER_LINE, Line, design, pieces

# These bound the work of one scan. More of any finds slightly better lines, in proportionally more time.
SCAN_ROWS = 2500
NEW_COLUMNS = 16  # the columns whose best test and best ramp are proposed, shared among the scores
CHANGED, SPLIT = 16, 10  # the present terms for which a better one is sought, and the lines given one more
WHOLE_NUMBERS = 30  # the numbers that are proposed over their whole range, whatever the scan says
EXTENSIONS = 16  # the products that are proposed from the seeds
BEST_SEEDS, OWN_SEEDS, RANDOM_SEEDS, PAIR_SEEDS = 4, 4, 1, 8

T = TypeVar("T")


class Query(NamedTuple):
    """A request for the best term to multiply a `stem` by."""

    stem: Line
    replaces: tuple[int, int] | None = None  # the positions of a present line and of its term that the stem lacks
    within: bool = False  # whether the stem is a present line, so that rows are compared only inside it


class Slopes(NamedTuple):
    """The loss's derivatives by score and row, the ridge, and what each nat of choice is charged."""

    residual: np.ndarray
    curvature: np.ndarray
    ridge: float
    penalty: float


class Proposer:
    """Proposes lines for one search, and remembers which stems to extend next time."""

    def __init__(self, grid: Grid, monotone: Mapping[int, int], rng: np.random.Generator, products: bool) -> None:
        self.grid, self.monotone, self.rng, self.products = grid, monotone, rng, products
        self.seeds: list[Line] = []
        self.columns = np.append(grid.column_of, grid.ramps.columns)  # of each test, and then of each ramp
        self.costs = np.append(grid.costs, [grid.cost((ramp,)) for ramp in grid.ramps.terms]).astype(np.float32)

    def propose(self, lines: Sequence[Line], weights: np.ndarray, slopes: Slopes) -> list[Line]:
        """Lines that may improve on these, which have these weights."""
        scores = len(slopes.residual)
        queries = self._queries(lines, scores)
        scan, gains = self._gains(queries, lines, weights, slopes)

        def joined(number: int, query: int, both_sides: bool = False) -> list[Line]:
            stem, is_ramp = queries[query].stem, number >= len(self.grid)
            term = self.grid.ramps.terms[number - len(self.grid)] if is_ramp else self.grid.test(scan, number, query)
            sides = self.grid.sides(term) if stem.terms and (both_sides or is_ramp) else (term,)
            return [Line.of((*stem.terms, side), stem.score) for side in sides]

        leaders = self._leaders(gains[:, :scores], max(2, NEW_COLUMNS // scores))
        singles = [line for number, score in leaders for line in joined(number, score)]
        found, extensions = list(singles), []
        for index, (query, best) in enumerate(zip(queries, gains.argmax(axis=0).tolist())):
            if query.replaces:
                line, term = query.replaces
                own = np.flatnonzero(self.columns == lines[line].terms[term].column)
                for number in (best, *own[np.argsort(-gains[own, index])[:3]].tolist()):
                    found += joined(number, index)
                found += [Line.of(*query.stem)] if query.stem.terms else []
            elif query.within:
                found += joined(best, index, both_sides=True)
            elif query.stem.terms:
                extensions.append((gains[best, index], best, index))
        extensions.sort(reverse=True)
        promising = [line for _, number, index in extensions[:EXTENSIONS] for line in joined(number, index)]

        if self.products:
            own_terms = [Line((term,), line.score) for line in lines for term in line.terms]
            numbers = self.rng.integers(len(self.grid), size=RANDOM_SEEDS).tolist()
            lucky = [line for number in numbers for line in joined(number, int(self.rng.integers(scores)))]
            stems = [*singles[:BEST_SEEDS], *self._some(own_terms, OWN_SEEDS), *lucky]
            seeds = [Line((side,), score) for (term,), score in stems for side in self.grid.sides(term)]
            pairs = [line for line in dict.fromkeys(promising) if len(line.terms) == 2]
            self.seeds = list(dict.fromkeys(seeds + pairs[:PAIR_SEEDS]))

        found += promising + self._some(self._whole_numbers(scores), WHOLE_NUMBERS * min(scores, 2))
        found += [piece for line in dict.fromkeys(found) for piece in pieces(line, lines)]
        return [line for line in found if line.is_readable and len(line.signs(self.monotone)) < 2]

    def _queries(self, lines: Sequence[Line], scores: int) -> list[Query]:
        """First a query with no stem for each score, and then the rest."""
        queries = [Query(Line((), score)) for score in range(scores)] + [Query(seed) for seed in self.seeds]
        places = [(line, term) for line in range(len(lines)) for term in range(len(lines[line].terms))]
        for line, term in self._some(places, CHANGED + len(places) // 8):
            terms, score = lines[line]
            queries.append(Query(Line(terms[:term] + terms[term + 1 :], score), replaces=(line, term)))
        short = [line for line in lines if len(line.terms) < TERMS_PER_LINE and self.products]
        return queries + [Query(line, within=True) for line in self._some(short, SPLIT + len(short) // 8)]

    def _whole_numbers(self, scores: int) -> list[Line]:
        """Each number over its whole range. The scan misses one that is of use only beside a number much like it."""
        return [Line((ramp,), score) for ramp in self.grid.ramps.widest for score in range(scores)]

    def _leaders(self, gains: np.ndarray, count: int) -> list[tuple[int, int]]:
        """The best test and the best ramp of each score's best few columns, as numbers with their scores."""
        groups = 2 * self.columns + (np.arange(len(gains)) >= len(self.grid))
        found = []
        for score, own in enumerate(gains.T):
            ranked = np.argsort(-own, kind="stable")
            firsts = np.sort(np.unique(groups[ranked], return_index=True)[1])
            found += [(own[number], number, score) for number in ranked[firsts[: 2 * count]].tolist()]
        return [(number, score) for _, number, score in sorted(found, reverse=True)]

    def _some(self, items: list[T], count: int) -> list[T]:
        return [items[at] for at in self.rng.permutation(len(items))[:count]]

    def _gains(
        self, queries: list[Query], lines: Sequence[Line], weights: np.ndarray, slopes: Slopes
    ) -> tuple[Scan, np.ndarray]:
        """What each test and each ramp would gain in each query, by the score test, less a charge for its choice."""
        grid = self.grid
        rows, residual, curvature = self._sample(slopes.residual, slopes.curvature)
        scores = [query.stem.score for query in queries]
        stems = np.array([grid.values(query.stem.terms).take(rows) for query in queries], np.float32)
        residual, curvature = residual[scores], curvature[scores]
        everything = curvature.sum(axis=1) + 1e-9
        # A line that may be replaced has its effect put back into the residual.
        changed = [index for index, query in enumerate(queries) if query.replaces]
        old = [query.replaces[0] for query in queries if query.replaces]
        effects = design(grid, [lines[line] for line in old]).x.take(rows, axis=1)
        effects -= ((effects * curvature[changed]).sum(axis=1) / everything[changed])[:, None]
        residual[changed] += curvature[changed] * effects * weights[old, None].astype(np.float32)
        scan = grid.scan(rows, np.array([stems * residual, stems * stems * curvature]).transpose(2, 0, 1))

        inside = scan.totals[1] + 1e-9
        usual = scan.totals[0] / inside
        within = np.array([query.within for query in queries])
        mass = np.maximum(scan.under[:, 1], 0)
        pull = scan.under[:, 0] - mass * (usual * within)
        spread = mass * (1 - mass / np.where(within, inside, everything))
        if self.monotone:
            pull[(grid.leanings(self.monotone)[:, None] * pull < 0) & ~within] = 0

        # A ramp is always compared within its stem, where rising and falling are the same.
        ramp_mass = grid.ramps.heights @ scan.bins[:, 1]
        pull = np.vstack([pull, grid.ramps.heights @ scan.bins[:, 0] - ramp_mass * usual])
        spread = np.vstack([spread, grid.ramps.squares @ scan.bins[:, 1] - ramp_mass**2 / inside])
        floor = slopes.ridge + 1e-4 * inside  # Single precision cannot tell a smaller spread from none.
        return scan, pull**2 / (2 * (np.maximum(spread, 0) + floor)) - slopes.penalty * self.costs[:, None]

    def _sample(self, residual: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows drawn by how much they still have to say (Ke et al., 2017), with values that stand for all rows."""
        need = (np.abs(residual) + curvature).sum(axis=0) + 1e-9
        if len(need) <= SCAN_ROWS:
            return np.arange(len(need)), residual, curvature
        chance = np.minimum(1, need * (max(SCAN_ROWS, len(need) // 4) / need.sum()))
        rows = np.flatnonzero(self.rng.random(len(need), np.float32) < chance)
        return rows, residual[:, rows] / chance[rows], curvature[:, rows] / chance[rows]
