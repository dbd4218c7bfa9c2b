"""The generated suite: every back end gives the oracle's answers, under each policy."""

import random

import pandas as pd
import pytest

import rulewright as rw
from rulewright.grammar.checks import check
from tests import oracle
from tests.strategies import random_condition, random_record, random_rulebook


def plain(cell):
    return None if pd.isna(cell) else cell


def one_by_one(engine, records):
    results = [engine.decide(record) for record in records]
    return [({d: (r[d], r.rules[d], r.confidences[d]) for d in r}, r.scores, r.problem) for r in results]


def as_frame(engine, records):
    out = engine.decide_frame(pd.DataFrame(records), scores=True)
    rows = [dict(zip(out, map(plain, row))) for row in zip(*(out[name].tolist() for name in out))]
    scores = [name for name in engine.rulebook.scores if name in out]
    return [
        (
            {d: (row[d], row[f"{d}_rule"], row[f"{d}_confidence"]) for d in engine.decisions},
            {name: row[name] for name in scores},
            row["problem"],
        )
        for row in rows
    ]


@pytest.mark.parametrize("policy", ["first", "best", "vote"])
def test_agree(policy):
    for seed in range(40):
        rng = random.Random(seed)
        big = seed % 3 == 0
        rulebook = random_rulebook(
            rng,
            policies=[policy],
            awkward=seed % 2,
            rules=40 if big else 4,
            depth=1 if big else 3,
            arithmetic=seed % 6 > 0,
        )
        check(rulebook)
        records = [random_record(rng, rulebook, bad=0.03) for _ in range(20)]
        engine = rw.Engine(rulebook)
        answers = one_by_one(engine, records)
        assert answers == as_frame(engine, records), seed
        for record, (found, scores, problem) in zip(records, answers):
            expected = oracle.decide(rulebook, record)
            assert bool(problem) == (oracle.PROBLEM in expected.values())
            assert found == {d: (None,) * 3 if x == oracle.PROBLEM else x for d, x in expected.items()}, seed
            assert scores == {name: oracle.value(rulebook, name, record) for name in scores}
        engine.decide(records[0]).explain()
        tests = [random_condition(rng, rulebook) for _ in range(3)]
        for test, found in zip(tests, engine.holds_frame(tests, pd.DataFrame(records))):
            assert (
                found.tolist()
                == [engine.holds(test, r) for r in records]
                == [oracle.holds(rulebook, test, r) for r in records]
            )
