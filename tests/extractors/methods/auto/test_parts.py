"""The search's kernels, each against a plain computation of the same thing."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import rulewright as rw
from rulewright import Rulebook
from rulewright.extractors.measuring.predicting import predict_amounts
from rulewright.extractors.methods.auto.fitting import Design, newton
from rulewright.extractors.methods.auto.grid import Grid
from rulewright.extractors.methods.auto.lines import Line, design
from rulewright.extractors.methods.auto.losses import Ordinal, Poisson, Softmax, Squared, Staged
from rulewright.extractors.methods.auto.points import score_lines
from rulewright.extractors.methods.auto.reference import reference
from rulewright.extractors.methods.auto.request import Request
from rulewright.extractors.methods.auto.stepwise import Search
from rulewright.extractors.methods.auto.sweep import Quadratic
from rulewright.extractors.methods.auto.terms import Term
from rulewright.extractors.methods.auto.thresholds import best_cut
from rulewright.extractors.methods.auto.trees import Rows, Splitter, entropy
from rulewright.extractors.training.labelled import dataset
from rulewright.extractors.trees.conditions import terms
from rulewright.extractors.trees.grow import grow
from rulewright.extractors.trees.tree import Criterion, frontier
from rulewright.grammar import model as m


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
            assert scan.under[number, :, query] == pytest.approx(grid.values((test,))[rows] @ values[:, :, query])
    assert len(kinds) == 5


def test_a_scan_finds_the_best_set_of_categories():
    data = mixed()
    grid, kind = Grid(data.columns), data.columns[2].data
    residual = data.y - data.y.mean()
    scan = grid.scan(np.arange(len(data)), np.column_stack([residual, np.ones(len(data))])[:, :, None])
    sums, sizes = scan.under[grid.column_of == 2, :, 0].T
    sets = [np.isin(kind, each) for size in range(1, 6) for each in combinations(range(8), size)]
    best = max((residual @ each) ** 2 / (each.sum() * (~each).sum()) for each in sets)
    assert (sums**2 / (sizes * (len(data) - sizes))).max() == pytest.approx(best)


def fitted(loss, x, scores=None, ridge=2.0):
    design = Design(x.astype(np.float32), np.zeros(len(x), int) if scores is None else np.array(scores))
    return newton(loss, design, np.append(loss.start, np.zeros(len(x))), np.full(len(x), ridge))


def test_the_logistic_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(4, 3000)), rng.random(3000) * 10
    y = [1, -2, 0, 0.5] @ x + rng.logistic(size=3000) > 1
    fit = fitted(Ordinal(np.array([~y, y]) * weights, (0, 1)), x)
    peer = LogisticRegression(C=0.5, tol=1e-8).fit(x.T, y, weights)
    assert [*fit.intercepts, *fit.weights] == pytest.approx([*peer.intercept_, *peer.coef_[0]], abs=0.01)


def test_the_softmax_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 2000))
    y = (np.array([[1, 0], [0, 2], [-1, -1]]) @ x + rng.gumbel(size=(3, 2000))).argmax(axis=0)
    loss = Softmax(np.eye(3)[y].T)
    fit = fitted(loss, np.tile(x, (3, 1)), [0, 0, 1, 1, 2, 2])
    peer = LogisticRegression(C=0.5, tol=1e-8).fit(x.T, y)
    assert pytest.approx(peer.predict_proba(x.T), abs=0.005) == loss.predict(fit.outputs).T


def test_the_fits_of_amounts_are_scikit_learns():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(3, 2000)), rng.random(2000) + 0.5
    y = rng.poisson(np.exp(1 + [0.5, -0.3, 0] @ x)).astype(float)
    for kind, peer in ((Squared, LinearRegression()), (Poisson, PoissonRegressor(alpha=0, tol=1e-8))):
        loss = kind.of(y, weights)
        expected = peer.fit(x.T, y, weights).predict(x.T)
        assert loss.predict(fitted(loss, x, ridge=0).outputs) == pytest.approx(expected, rel=0.005, abs=0.005)


def test_ordered_classes_share_one_slope():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 5000))
    y = np.digitize(2 * x[0] + rng.logistic(size=5000), [-1, 2])
    fit = fitted(Ordinal(np.eye(3)[y].T, (0, 1, 2)), x, ridge=0)
    signs = np.array([np.where(y > step, -1, 1) for step in (0, 1)])
    best = minimize(lambda t: np.logaddexp(0, signs * (t[:2, None] + t[2] * x)).sum(), np.zeros(3))
    assert [*fit.intercepts, *fit.weights] == pytest.approx(best.x, abs=0.02)


def test_each_stage_is_a_logistic_regression_on_the_rows_that_reach_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 2000))
    y = np.select(2 * x + rng.logistic(size=x.shape) > 1, [2, 0], 1)
    loss = Staged(np.eye(3)[y].T, (2, 0, 1))
    first, second = (
        LogisticRegression(C=0.5, tol=1e-8).fit(x.T[rows], y[rows] == label).predict_proba(x.T)[:, 1]
        for label, rows in ((2, y >= 0), (0, y != 2))
    )
    chances = loss.predict(fitted(loss, np.tile(x, (2, 1)), [0, 0, 1, 1]).outputs)
    assert chances == pytest.approx(np.array([(1 - first) * second, (1 - first) * (1 - second), first]), abs=0.005)


def test_moves_are_priced_as_least_squares_would_find_them():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(60), rng.normal(size=(60, 7)) + rng.normal(size=(60, 1))])
    y = x @ rng.normal(size=8) + rng.normal(size=60)

    def loss(lines):
        return np.linalg.lstsq(x[:, [0, *(line + 1 for line in lines)]], y)[1][0] / 2

    model = Quadratic(x.T @ x, x.T @ y, intercepts=1, active=3)
    for line in (5, 1, 4):
        model.toggle(line)
    active, others = [0, 2, 4, 5], [1, 3, 6]
    assert model.parameters == pytest.approx(np.linalg.lstsq(x[:, [0, 1, 3, 5, 6]], y)[0])
    gains, _ = model.moves(np.array(others), np.array(active))
    for (row, add), (column, drop) in product(enumerate([*others, None]), enumerate([*active, None])):
        assert gains[row, column] == pytest.approx(loss(active) - loss({*active, add} - {drop, None}), abs=1e-6)


def test_pruning_is_optimal_at_every_size():
    splitter = Splitter(task_of(mixed(600)))
    root = Rows(splitter, lambda rows: splitter.best_split(rows, 2), np.arange(600), -np.inf, is_list=False)
    tree = grow(root, Rows.split, 10)
    criterion = Criterion(
        lambda node: entropy(node.counts), lambda node: splitter.penalty(splitter.made[node.tests[0]]) / 2
    )

    def every(node):
        yield 0, criterion.leaf(node)
        for yes, no in product(*map(every, node.children)) if node.tests else ():
            yield terms(*node.tests) + yes[0] + no[0], criterion.split(node) + yes[1] + no[1]

    sized, found = list(every(tree)), frontier(tree, 10, criterion)
    assert len(sized) > 10
    for budget in range(11):
        best = min(risk for size, risk in sized if size <= budget)
        assert min(each.errors for each in found if each.terms <= budget) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_printed_score_is_its_lines_up_to_a_constant(seed):
    grid, rng = Grid(mixed().columns), np.random.default_rng(seed)
    steps = [Term(column, ">=", (cut,)) for column in (0, 1) for cut in (0.2, 0.5, 1.0)]
    ramps = [Term(column, "rising", ends) for column in (0, 1) for ends in ((0.1, 2.1), (0.1, 0.6), (1.1, 2.1))]
    sets = [Term(2, "in", codes) for codes in ((0, 1, 2), (1,), (4, 5))]
    products = [(Term(1, "falling", (0.1, 1.1)), Term(3, "in", (0,))), (ramps[0], ramps[3])]
    lines = [Line(each) for each in [*((term,) for term in (*steps, *ramps, *sets, Term(0, "missing"))), *products]]
    points = {line: float(rng.choice([-30, -10, 20, 50])) for line in lines if rng.random() < 0.6}
    score = m.Score("s", tuple(score_lines(grid, points, 0.5)))
    rulebook = Rulebook((*(column.attribute for column in grid.columns), score))
    printed = predict_amounts(rulebook, ["s"], {column.name: column for column in grid.columns}, grid.rows)[0]
    difference = printed - list(points.values()) @ design(grid, list(points)).x
    assert np.abs(difference - np.median(difference)).max() <= 1.01  # Each of two lines for gaps is rounded.


def test_a_threshold_is_the_roundest_that_fits():
    column = dataset(pd.DataFrame({"x": [3.1, 17.2, 19.4, 23.9, 24.5, 71.3], "y": list("aaabbb")}), "y")[0].columns[0]
    assert best_cut(column, np.array([-1, -1, -1, 1, 1, 1.0]), 0.5) == 20
    assert best_cut(column, np.array([-1, -1, -1, -1, 1, 1.0]), 0.5) == 24
    assert best_cut(column, np.array([-1, -1, -1, -0.2, 1, 1.0]), 0.5) == 20
    assert best_cut(column, -np.ones(6), 0.5) == np.inf


def test_the_reference_is_nearer_the_true_chances_than_a_plain_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 20))
    true = expit(np.sin(2 * x[:, 0]) + x[:, 1:4].sum(axis=1) / 3)
    y = rng.random(500) < true
    task = task_of(dataset(pd.DataFrame(x).add_prefix("x").assign(y=y), "y")[0])
    smooth = expit(reference(Search(task, Ordinal(task.target.mass, (0, 1)), 0.65).grow(10)).outputs[0])
    plain = LogisticRegression().fit(x, y).predict_proba(x)[:, 1]
    assert np.square(smooth - true).mean() < 0.75 * np.square(plain - true).mean()


def test_a_fit_recovers_from_a_start_at_which_the_loss_is_flat():

    y = np.arange(300) % 3
    loss, design = Softmax(np.eye(3)[:, y]), Design(np.array([y == 0, y == 1], np.float32), np.array([0, 1]))
    fit = newton(loss, design, np.array([0, 0, 0, -4e6, 3e6]), np.full(2, 1e-3))
    assert (fit.outputs.argmax(axis=0) == y).all() and fit.loss < 0.01 * loss.null


def test_skewed_amounts_far_from_zero_are_learned():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 300)
    frame = pd.DataFrame({"x": x, "y": 1e11 + 100 * np.exp(x + rng.normal(0, 0.1, 300))})
    assert rw.evaluate(rw.learn(frame, "y"), frame).r2 > 0.8
