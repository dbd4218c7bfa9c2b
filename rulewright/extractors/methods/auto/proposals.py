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
from rulewright.extractors.methods.auto.losses import TINY

# These bound the work of one scan. More of any finds slightly better lines, in proportionally more time.
SCAN_ROWS = 2500
NEW_COLUMNS = 16  # the columns whose best test and best ramp are proposed, shared among the scores
WHOLE_NUMBERS = 30  # the numbers that are proposed over their whole range, whatever the scan says, or twice as many
CHANGED_TERMS = 16  # the present terms for which a better one is sought
LONGER_LINES = 10  # the present lines for which one more term is sought
MORE_PER_ITEM = 1 / 8  # A large score has this share of its terms, and of its lines, looked at besides.
OWN_COLUMN = 3  # the best few terms on a changed term's own column
EXTENSIONS = 16  # the products that are proposed from the seeds
# A seed is the start of a product. They come from the best new lines, the present terms, chance, and the best pairs.
BEST_SEEDS, OWN_SEEDS, RANDOM_SEEDS, PAIR_SEEDS = 4, 4, 1, 8
LEAST_CURVATURE = 1e-4  # Single precision cannot tell a smaller share of a stem's curvature from none.

T = TypeVar("T")


class Place(NamedTuple):
    """The position of a present line, and of one of its terms."""

    line: int
    term: int


class Query(NamedTuple):
    """A request for the best term to multiply a `stem` by."""

    stem: Line
    replaces: Place | None = None  # the term of a present line that the stem lacks
    within: bool = False  # whether the stem is a present line, so that rows are compared only inside it


class Slopes(NamedTuple):
    """The loss's derivatives by score and row, the ridge, and the selection penalty for each nat of choice."""

    residual: np.ndarray
    curvature: np.ndarray
    ridge: float
    penalty: float


class Answers(NamedTuple):
    """The `gains` of one scan, by term and query. Terms are numbered as the grid's tests, and then its ramps."""

    grid: Grid
    queries: list[Query]
    scan: Scan
    gains: np.ndarray

    def lines(self, number: int, query: int) -> list[Line]:
        """A query's stem times a term. Where the scan cannot tell which side of it is better, both are given."""
        grid, (stem, _, within) = self.grid, self.queries[query]
        is_ramp = number >= len(grid)
        term = grid.ramps.terms[number - len(grid)] if is_ramp else grid.test(self.scan, number, query)
        sides = grid.sides(term) if stem.terms and (within or is_ramp) else (term,)
        return [Line.of((*stem.terms, side), stem.score) for side in sides]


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
        answers = self._answers(self._queries(lines, scores), lines, weights, slopes)
        singles, extensions = self._singles(answers, scores), self._extensions(answers)
        found = singles + self._changes(answers, lines) + extensions
        if self.products:
            self.seeds = self._next_seeds(answers, lines, singles, extensions, scores)
        # The scan misses a number that is of use only beside one much like it.
        whole = [Line((ramp,), score) for ramp in self.grid.ramps.widest for score in range(scores)]
        found = list(dict.fromkeys(found + self._some(whole, WHOLE_NUMBERS * min(scores, 2))))
        found += pieces(found, lines)
        return [line for line in found if line.is_readable and len(line.signs(self.monotone)) < 2]

    def _queries(self, lines: Sequence[Line], scores: int) -> list[Query]:
        """First a query with no stem for each score, and then the rest."""
        queries = [Query(Line((), score)) for score in range(scores)] + [Query(seed) for seed in self.seeds]
        places = [Place(line, term) for line in range(len(lines)) for term in range(len(lines[line].terms))]
        for place in self._some(places, CHANGED_TERMS + int(MORE_PER_ITEM * len(places))):
            terms, score = lines[place.line]
            queries.append(Query(Line(terms[: place.term] + terms[place.term + 1 :], score), replaces=place))
        short = [line for line in lines if len(line.terms) < TERMS_PER_LINE and self.products]
        lengthened = self._some(short, LONGER_LINES + int(MORE_PER_ITEM * len(short)))
        return queries + [Query(line, within=True) for line in lengthened]

    def _singles(self, answers: Answers, scores: int) -> list[Line]:
        """The best test and the best ramp of each score's best few columns, the best first."""
        groups = 2 * self.columns + (np.arange(len(self.columns)) >= len(self.grid))
        count = 2 * max(2, NEW_COLUMNS // scores)
        leaders = []
        for score, gains in enumerate(answers.gains[:, :scores].T):
            ranked = np.argsort(-gains, kind="stable")
            _, first_of_group = np.unique(groups[ranked], return_index=True)
            leaders += [(gains[number], number, score) for number in ranked[np.sort(first_of_group)[:count]].tolist()]
        return [line for _, number, score in sorted(leaders, reverse=True) for line in answers.lines(number, score)]

    def _changes(self, answers: Answers, lines: Sequence[Line]) -> list[Line]:
        """Present lines with a term changed, dropped or added."""
        found = []
        for index, (query, best) in enumerate(zip(answers.queries, answers.gains.argmax(axis=0).tolist())):
            if query.replaces or query.within:
                found += answers.lines(best, index)
            if query.replaces:
                old = lines[query.replaces.line].terms[query.replaces.term]
                own = np.flatnonzero(self.columns == old.column)
                for number in own[np.argsort(-answers.gains[own, index])[:OWN_COLUMN]].tolist():
                    found += answers.lines(number, index)
                if query.stem.terms:
                    found.append(Line.of(*query.stem))
        return found

    def _extensions(self, answers: Answers) -> list[Line]:
        """The seeds that gain most from one more term, with that term, the best first."""
        best = answers.gains.argmax(axis=0).tolist()
        seeded = [
            (answers.gains[best[index], index], best[index], index)
            for index, query in enumerate(answers.queries)
            if query.stem.terms and not (query.replaces or query.within)
        ]
        seeded.sort(reverse=True)
        return [line for _, number, index in seeded[:EXTENSIONS] for line in answers.lines(number, index)]

    def _next_seeds(
        self, answers: Answers, lines: Sequence[Line], singles: list[Line], extensions: list[Line], scores: int
    ) -> list[Line]:
        own_terms = [Line((term,), line.score) for line in lines for term in line.terms]
        numbers = self.rng.integers(len(self.grid), size=RANDOM_SEEDS).tolist()
        drawn = [line for number in numbers for line in answers.lines(number, int(self.rng.integers(scores)))]
        stems = [*singles[:BEST_SEEDS], *self._some(own_terms, OWN_SEEDS), *drawn]
        seeds = [Line((side,), score) for (term,), score in stems for side in self.grid.sides(term)]
        pairs = [line for line in dict.fromkeys(extensions) if len(line.terms) == 2]
        return list(dict.fromkeys(seeds + pairs[:PAIR_SEEDS]))

    def _some(self, items: list[T], count: int) -> list[T]:
        return [items[at] for at in self.rng.permutation(len(items))[:count]]

    def _answers(self, queries: list[Query], lines: Sequence[Line], weights: np.ndarray, slopes: Slopes) -> Answers:
        """What each test and each ramp would gain in each query, by the score test, less its selection penalty."""
        grid = self.grid
        rows, residual, curvature = self._sample(slopes.residual, slopes.curvature)
        scores = [query.stem.score for query in queries]
        stems = np.array([grid.values(query.stem.terms).take(rows) for query in queries], np.float32)
        residual, curvature = residual[scores], curvature[scores]  # now by query and row
        all_curvature = curvature.sum(axis=1) + TINY
        # A line that may be replaced has its effect put back into the residual.
        changed = [index for index, query in enumerate(queries) if query.replaces]
        old = [query.replaces.line for query in queries if query.replaces]
        effects = design(grid, [lines[line] for line in old]).x.take(rows, axis=1)
        effects -= ((effects * curvature[changed]).sum(axis=1) / all_curvature[changed])[:, None]
        residual[changed] += curvature[changed] * effects * weights[old, None].astype(np.float32)
        scan = grid.scan(rows, np.array([stems * residual, stems * stems * curvature]).transpose(2, 0, 1))

        # The gradient and the curvature of each new line, given an intercept for all rows or for the stem's.
        stem_curvature = scan.totals[1] + TINY
        stem_step = scan.totals[0] / stem_curvature
        is_within = np.array([query.within for query in queries])
        passing = np.maximum(scan.under[:, 1], 0)
        gradients = scan.under[:, 0] - passing * (stem_step * is_within)
        curvatures = passing * (1 - passing / np.where(is_within, stem_curvature, all_curvature))
        if self.monotone:
            gradients[(grid.leanings(self.monotone)[:, None] * gradients < 0) & ~is_within] = 0

        # A ramp is always compared within its stem, where rising and falling are the same.
        on_ramp = grid.ramps.heights @ scan.bins[:, 1]
        gradients = np.vstack([gradients, grid.ramps.heights @ scan.bins[:, 0] - on_ramp * stem_step])
        curvatures = np.vstack([curvatures, grid.ramps.squares @ scan.bins[:, 1] - on_ramp**2 / stem_curvature])
        curvatures = np.maximum(curvatures, 0) + (slopes.ridge + LEAST_CURVATURE * stem_curvature)
        return Answers(grid, queries, scan, gradients**2 / (2 * curvatures) - slopes.penalty * self.costs[:, None])

    def _sample(self, residual: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows drawn by how much they still have to say (Ke et al., 2017), with values that stand for all rows."""
        importance = (np.abs(residual) + curvature).sum(axis=0) + TINY
        if len(importance) <= SCAN_ROWS:
            return np.arange(len(importance)), residual, curvature
        wanted = max(SCAN_ROWS, len(importance) // 4)
        chance = np.minimum(1, importance * (wanted / importance.sum()))
        rows = np.flatnonzero(self.rng.random(len(importance), np.float32) < chance)
        return rows, residual[:, rows] / chance[rows], curvature[:, rows] / chance[rows]
