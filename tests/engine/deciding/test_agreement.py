"""The generated suite: every back end gives the oracle's answers, under each policy and by each of its routes."""

import math
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulewright as rw
from rulewright.engine.deciding.frame import routes as steps
from rulewright.engine.deciding.frame import run as frame
from rulewright.engine.deciding.record import codegen as source
from rulewright.engine.deciding.record.compile import holds
from rulewright.engine.lowering import rule_masks as sieve
from rulewright.grammar import model as m
from rulewright.grammar.checking.statements import check
from rulewright.grammar.partition import subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import names
from tests import oracle
from tests.strategies import random_condition, random_record, random_rulebook

SHAPES = {
    "small": {"rules": 4, "depth": 3, "relations": True},
    "awkward": {"rules": 3, "depth": 2, "awkward": True, "relations": True},
    "list": {"rules": 70, "depth": 1, "decisions": 1, "attributes": 4, "arithmetic": False},
    "mixed list": {"rules": 30, "depth": 1, "decisions": 1},
    "trees": {"rules": 2, "depth": 7, "scores": 2, "arithmetic": False},
}


def one_by_one(engine, records):
    results = [engine.decide(record) for record in records]
    return [({d: (r[d], r.rules[d], r.confidences[d]) for d in r}, r.scores, r.problem) for r in results]


def as_frame(make, **keywords):
    def answers(engine, records):
        out = engine.decide_frame(make(records), scores=True, **keywords)
        cells = ([None if pd.isna(cell) else cell for cell in out[name].tolist()] for name in out)
        rows = [dict(zip(out, row)) for row in zip(*cells)]
        scores = [name for name in engine.rulebook.scores if name in out]
        return [
            (
                {d: (row[d], row[f"{d}_rule"], row[f"{d}_confidence"]) for d in engine.decisions},
                {name: row[name] for name in scores},
                row["problem"],
            )
            for row in rows
        ]

    return answers


KERNELS = [(frame, "_repays_kernels", lambda *_: True)]
FORESTS = [(steps, "MANY_RULES", 0), (steps, "LARGE_TREE", 0), (source, "LARGEST", 0)]
SIEVES = [(steps, "FEW_RULES", 0), (source, "LOOKUP_EFFORT", 0), (sieve, "PAGE", 66)]
THREADS = [(frame, "SMALL", 7), (frame, "BATCH_ROWS", 7), (frame, "THREAD_WORK", 0)]

# Each back end, with the settings that send small inputs down the routes that large ones take.
BACK_ENDS = {
    "record": (one_by_one, []),
    "record, forests": (one_by_one, FORESTS),
    "record, sieves": (one_by_one, SIEVES),
    "pandas": (as_frame(pd.DataFrame), []),
    "polars, forests": (as_frame(pl.DataFrame, categorical=True), FORESTS),
    "pandas, kernels, threads": (as_frame(pd.DataFrame), KERNELS + SIEVES + THREADS),
    "arrow, kernels, forests": (as_frame(pa.Table.from_pylist), [*KERNELS, *SIEVES, (steps, "sieve", lambda *_: None)]),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("policy", ["first", "best", "vote"])
def test_back_ends_agree_with_the_oracle(policy, shape):
    for seed in range(6):
        rng = random.Random(f"{policy} {shape} {seed}")
        rulebook = random_rulebook(rng, policies=[policy], **SHAPES[shape])
        check(rulebook, complete=True)
        records = [random_record(rng, rulebook, bad=0.03) for _ in range(20)]
        expected = []
        for record, (_, scores, problem) in zip(records, one_by_one(rw.Engine(rulebook), records)):
            found = oracle.decide(rulebook, record)
            assert bool(problem) == (oracle.PROBLEM in found.values())
            decisions = {name: (None,) * 3 if each == oracle.PROBLEM else each for name, each in found.items()}
            for name, total in scores.items():
                exact = oracle.value(rulebook, name, record)
                assert total == exact or math.isclose(total, exact, rel_tol=1e-9, abs_tol=1e-9)
            expected.append((decisions, scores, problem))
        for name, (back_end, settings) in BACK_ENDS.items():
            with pytest.MonkeyPatch.context() as patch:
                for setting in settings:
                    patch.setattr(*setting)
                answers = back_end(rw.Engine(rulebook), records)
            assert answers == expected, (name, seed)
            types = [[[type(each[0]) for each in row[0].values()] for row in rows] for rows in (answers, expected)]
            assert types[0] == types[1], (name, seed)


def test_conditions_agree_with_the_oracle():
    for seed in range(40):
        rng = random.Random(seed)
        rulebook = random_rulebook(rng, decisions=1, depth=1)
        records = [random_record(rng, rulebook, bad=0.1) for _ in range(15)]
        conditions = [random_condition(rng, rulebook) for _ in range(4)]
        engine = rw.Engine(rulebook)
        table = pd.DataFrame(records)
        for condition, found in zip(conditions, frame.holds_frame(engine.snapshot, conditions, table, None, True)):
            expected = [oracle.holds(rulebook, condition, record) for record in records]
            assert [holds(engine.snapshot, condition, record) for record in records] == expected, seed
            assert found.tolist() == expected, seed


@pytest.mark.parametrize("cell", ["lots", -1, None])
def test_a_condition_on_a_bad_cell_is_refused(cell):
    engine = rw.Engine(rw.parse("attribute debt: number from 0. attribute age: integer optional."))
    records = [{"debt": 9, "age": None}, {"debt": cell, "age": 30}]
    assert [engine.holds("not age > 20", record) for record in records] == [True, False]
    assert engine.holds_frame(["not age > 20"], pd.DataFrame(records))[0].tolist() == [True, False]
    with pytest.raises(rw.DataError, match="`debt`"):
        engine.holds("not debt > 5", records[1])
    with pytest.raises(rw.DataError, match=r"Row 2 .*`debt`"):
        engine.holds_frame(["not debt > 5"], pd.DataFrame(records))
    with pytest.raises(rw.DataError, match="`debt` is missing"):
        engine.holds("not debt > 5", {"dept": 9})


def test_any_result_can_be_explained():
    for seed in range(40):
        rng = random.Random(seed)
        rulebook = random_rulebook(rng, depth=3, relations=True, awkward=seed % 2 == 0)
        result = rw.Engine(rulebook).decide(random_record(rng, rulebook, bad=0.03))
        text = result.explain()
        assert all(f"by rule {rule}" in text for rule in result.rules.values() if rule)
        assert text.count(" has no value: ") == list(result.values()).count(None)


@pytest.mark.parametrize("seed", range(40))
def test_whole_points_are_looked_up_as_the_oracle_adds_them(seed):
    rng = random.Random(seed)
    declared = random_rulebook(rng, attributes=3, decisions=0, scores=0)
    tests = [random_condition(rng, declared, arithmetic=False) for _ in range(40)]
    lines = tuple(m.Line(m.Const(rng.randint(-9, 9)), test) for test in sorted(tests, key=lambda x: not subject(x)))
    bands = m.Decision("d", (m.Rule(m.Compare(m.Name("s"), ">", m.Const(0)), 1),))
    rulebook = Rulebook((*declared.statements, m.Score("s", lines), bands))
    engine = rw.Engine(rulebook)
    for record in (random_record(rng, rulebook, bad=0.03) for _ in range(30)):
        assert engine.decide(record).scores["s"] == oracle.value(rulebook, "s", record)


@pytest.mark.parametrize("seed", range(30))
def test_many_small_trees_add_up_in_numpy_as_in_the_oracle(seed):
    rng = random.Random(seed)
    rulebook = random_rulebook(rng, decisions=0, scores=25, arithmetic=seed % 2, rules=2, depth=1 + seed % 2)
    trees = [x for score in rulebook.scores.values() for x in score.lines if isinstance(x.points, m.Block)]
    kept = [x for x in trees if set(names(x)) <= rulebook.attributes.keys()]
    bands = m.Decision("d", (m.Rule(m.Compare(m.Name("s"), ">", m.Const(0)), 1),))
    rulebook = Rulebook((*rulebook.attributes.values(), m.Score("s", tuple(kept * 300)[:600]), bands))
    records = [random_record(rng, rulebook) for _ in range(20)]
    found = rw.Engine(rulebook).decide_frame(pd.DataFrame(records, dtype=object), scores=True)["s"]
    assert found.tolist() == [oracle.value(rulebook, "s", record) for record in records]
