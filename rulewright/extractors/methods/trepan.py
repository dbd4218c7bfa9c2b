"""TREPAN (Craven and Shavlik, 1996): a tree of m-of-n tests, grown best first on a network's answers to queries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulewright.arguments import check_count
from rulewright.extractors.networks.explained import subject
from rulewright.extractors.networks.model import labels
from rulewright.extractors.training.dataset import Dataset, Draft
from rulewright.extractors.training.synthetic import synthetic_rows
from rulewright.extractors.trees.conditions import columns_of
from rulewright.extractors.trees.grow import Sample, Table, grow
from rulewright.extractors.trees.m_of_n import counting_split
from rulewright.extractors.trees.splits import column_tests
from rulewright.extractors.trees.tree import Tree, branches, cut_back, term_price

MAX_TERMS = 40
MAX_DRAWS = 10  # of synthetic rows for one node, since many that are drawn do not meet its constraints
THRESHOLDS_PER_COLUMN = 6  # for the parts of m-of-n tests
TERM_PRICE = 0.0003  # the share of the rows that a term must put right
SYNTHETIC_WEIGHT = 0.5  # Real rows say where records lie, so together the synthetic ones weigh at most this share.


def fit(
    data: Dataset,
    *,
    seed: int,
    max_terms: int | None = None,
    plain: bool = False,
    network: Any = None,
    hidden: int | None = None,
    min_sample: int = 1000,
    max_parts: int = 8,
) -> Draft:
    """A tree whose every split is chosen on `min_sample` rows or more, with up to `max_parts` parts in a test."""
    check_count("min_sample", min_sample, 0, 1_000_000)
    check_count("max_parts", max_parts, 1, 30)
    found = subject(data, network, seed, hidden)
    oracle = partial(labels, found.network)
    # A column with no link cannot change an answer.
    linked = {each.attribute.name for each in found.network.inputs}
    answers = replace(found.answers, columns=tuple(column for column in data.columns if column.name in linked))
    return found.draft(explain(answers, oracle, seed, max_terms or MAX_TERMS, min_sample, 1 if plain else max_parts))


def explain(
    answers: Dataset,
    oracle: Callable[[Dataset], np.ndarray],
    seed: int,
    max_terms: int,
    min_sample: int,
    max_parts: int,
) -> Tree:
    """The tree for any oracle. `answers` are real rows with its labels."""
    answers = replace(answers, weights=answers.weights / answers.weights.mean())
    candidates = [test for column in answers.columns for test in column_tests(column, answers, THRESHOLDS_PER_COLUMN)]
    top_up = partial(_top_up, oracle, min_sample, np.random.default_rng(seed))
    split = partial(counting_split, candidates, min(max_parts, max_terms))
    tree = grow(Sample.of(answers), split, max_terms + max_terms // 2, top_up=top_up)
    return cut_back(tree, max_terms, term_price(0) + TERM_PRICE * len(answers))


def _top_up(
    oracle: Callable[[Dataset], np.ndarray], min_sample: int, rng: np.random.Generator, sample: Sample
) -> Sample:
    """The node's rows, with enough synthetic ones that meet its constraints. Their total weight, the reach, is kept."""
    wanted = min_sample - len(sample.rows)
    if wanted <= 0 or not len(sample.rows) or not sample.table.columns:
        return sample
    here = replace(sample.table.data.take(sample.rows), weights=sample.weights)
    parts = [here]
    for _ in range(MAX_DRAWS):
        made = synthetic_rows(here.columns, 2 * wanted, rng, share=0.3, rivals=1)
        drawn = replace(here, columns=made, y=np.zeros(2 * wanted, np.intp), weights=np.ones(2 * wanted))
        rows = np.arange(len(drawn))
        for tests, position in sample.path:
            rows = rows[branches(tests, columns_of(drawn), rows) == position]
        queries = drawn.take(rows[:wanted])
        weights = np.full(len(queries), SYNTHETIC_WEIGHT * here.weights.sum() / min_sample)
        parts.append(replace(queries, y=oracle(queries), weights=weights))
        wanted -= len(queries)
        if not wanted:
            break
    columns = tuple(
        replace(c, data=np.concatenate([p.columns[i].data for p in parts])) for i, c in enumerate(here.columns)
    )
    weights = np.concatenate([part.weights for part in parts])
    weights *= here.weights.sum() / weights.sum()
    both = replace(here, columns=columns, y=np.concatenate([part.y for part in parts]), weights=weights)
    return Sample(Table(both), np.arange(len(both)), weights, sample.path)
