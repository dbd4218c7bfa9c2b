"""The search's kernels, each against a plain computation of the same thing."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.logistic import Steps, fit_logistic
from rulewright.extractors.methods.auto.proposals import Line
from rulewright.extractors.methods.auto.request import Request
from rulewright.extractors.methods.auto.scorecard import Moves, Search
from rulewright.extractors.methods.auto.teacher import teach
from rulewright.extractors.methods.auto.thresholds import best_cut
from rulewright.extractors.methods.auto.trees import Split, best_split, grow, leaf_rows, luck, prunings, splits
from rulewright.extractors.training.labelled import dataset


def mixed(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "spiked": rng.exponential(size=rows) * (rng.random(rows) < 0.3),
            "kind": rng.choice(list("abcdefgh"), rows),
            "side": rng.choice(["left", "right"], rows),
            "flag": rng.random(rows) < 0.4,
        }
    )
    y = frame.x + frame.kind.isin(["b", "e", "h"]) * 1.5 - frame.flag + rng.logistic(size=rows) > 0
    gaps = rng.random((rows, 2)) < 0.1
    return dataset(frame.assign(x=frame.x.mask(gaps[:, 0]), kind=frame.kind.mask(gaps[:, 1]), y=y), "y")[0]


def task_of(data):
    return Request.checked(data, 0, None, False).task(data)[0]


def test_a_scan_sums_under_every_test():
    grid, rng = Grid(mixed().columns), np.random.default_rng(1)
    rows = np.flatnonzero(rng.random(grid.rows) < 0.6)
    values = rng.random((len(rows), 3, 2))
    scan = grid.scan(rows, values)
    kinds = set()
    for number in range(len(grid)):
        for query in range(2):
            test = grid.test(scan, number, query)
            kinds.add(test.kind)
            assert scan.under[number, :, query] == pytest.approx(grid.holds((test,))[rows] @ values[:, :, query])
    assert len(kinds) == 6


def test_a_scan_finds_the_best_set_of_categories():
    data = mixed()
    grid, kind = Grid(data.columns), data.columns[2].data
    residual = data.y - data.y.mean()
    scan = grid.scan(np.arange(len(data)), np.column_stack([residual, np.ones(len(data))])[:, :, None])
    sums, sizes = scan.under[grid.column_of == 2, :, 0].T
    sets = [np.isin(kind, each) for size in range(1, 6) for each in combinations(range(8), size)]
    best = max((residual @ each) ** 2 / (each.sum() * (~each).sum()) for each in sets)
    assert (sums**2 / (sizes * (len(data) - sizes))).max() == pytest.approx(best)


def test_the_logistic_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(4, 3000)), rng.random(3000) * 10
    y = [1, -2, 0, 0.5] @ x + rng.logistic(size=3000) > 1
    fit = fit_logistic(x, Steps.of(np.array([~y, y]) * weights), np.zeros(5), 2.0)
    peer = LogisticRegression(C=0.5, tol=1e-8).fit(x.T, y, weights)
    assert fit.theta == pytest.approx([*peer.intercept_, *peer.coef_[0]], abs=0.03)


def test_ordered_classes_share_one_slope():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 5000))
    y = np.digitize(2 * x[0] + rng.logistic(size=5000), [-1, 2])
    fit = fit_logistic(x, Steps.of(np.eye(3)[y].T), np.zeros(3), 0.0)
    signs = np.array([np.where(y > step, -1, 1) for step in (0, 1)])
    best = minimize(lambda t: np.logaddexp(0, signs * (t[:2, None] + t[2] * x)).sum(), np.zeros(3))
    assert fit.theta == pytest.approx(best.x, abs=0.05)


def test_moves_are_priced_close_to_their_exact_fits():
    task = task_of(mixed(3000))
    search = Search(task.lines, task.mass, {}, task.rng)
    card = search.run(3, 0, 1)[-1]
    proposed = search.proposer.propose(card.lines, card.weights, card.fit, search.ridge)
    proposed = [line for line in (Line(number=1), *proposed[:12]) if line not in card.lines]
    moves = Moves(task.lines, card, proposed, task.lines.values(proposed), search.ridge)
    for add in range(len(proposed)):
        for drop in range(len(card.lines) + 1):
            exact = search.objective(card) - search.objective(search.fit(*moves.start(add, drop)))
            assert moves.gains[add, drop] == pytest.approx(exact, rel=0.25, abs=3)


def test_pruning_is_optimal_at_every_size():
    task = task_of(mixed(600))
    tree = grow(task.grid, lambda rows: best_split(task, rows, 2), 10, lambda _: -np.inf)

    def every(tree):
        yield None
        if tree is not None:
            yield from (Split(tree.tests, yes, no) for yes in every(tree.yes) for no in every(tree.no))

    def risk(tree):
        mass = np.array([task.mass[:, rows].sum(1) for rows in leaf_rows(tree, task.grid.holds, np.arange(600))]).T
        return task.risk(mass, mass / mass.sum(0), sum(luck(task.grid, each.tests) for each in splits(tree)))

    sized = [(sum(len(each.tests) for each in splits(one)), risk(one)) for one in every(tree)]
    found = prunings(task, tree)
    assert len(sized) > 10
    for budget in range(11):
        best = min(each for terms, each in sized if terms <= budget)
        assert min(each.risk for each in found if each.terms <= budget) == pytest.approx(best, abs=1e-3)


def test_a_threshold_is_the_roundest_that_fits():
    column = dataset(pd.DataFrame({"x": [3.1, 17.2, 19.4, 23.9, 24.5, 71.3], "y": list("aaabbb")}), "y")[0].columns[0]
    assert best_cut(column, np.array([-1, -1, -1, 1, 1, 1.0]), 0.5) == 20
    assert best_cut(column, np.array([-1, -1, -1, -1, 1, 1.0]), 0.5) == 24
    assert best_cut(column, np.array([-1, -1, -1, -0.2, 1, 1.0]), 0.5) == 20
    assert best_cut(column, -np.ones(6), 0.5) == np.inf


def test_the_teachers_held_out_chances_foretell_its_error_on_new_rows():
    data = mixed(3000)
    mass = np.eye(2)[data.y].T
    lesson = teach(data.columns, mass[:, :800])
    foretold, found = ((lesson.held_out - mass[:, :800]) ** 2).mean(), ((lesson.chances - mass)[:, 800:] ** 2).mean()
    assert found == pytest.approx(foretold, abs=0.02) and found < 0.85 * data.y.var()
