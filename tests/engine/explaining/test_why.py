import csv
import json
import random

import networkx as nx
import pytest

import rulewright as rw
from rulewright.engine.chaining.query import query_rows
from rulewright.errors import DataError
from tests.engine.chaining.programs import atom, random_program
from tests.engine.chaining.test_query import CLOSURES, engine_on


def stored(proof):
    return [each.claim for each in proof.walk() if each.kind == "stored" and each.holds]


def failed(proof):
    return [each.claim for each in proof.walk() if not each.holds and not each.parts]


@pytest.fixture(scope="module")
def loans(shared):
    with (shared / "examples" / "applicants.csv").open() as file:
        records = {row["customer id"]: row for row in csv.DictReader(file)}
    return rw.Engine(shared / "examples" / "loans.rules"), records


@pytest.mark.parametrize("rules", CLOSURES)
def test_a_proof_of_reach_is_a_shortest_path(rules):
    graph = nx.gnm_random_graph(40, 90, seed=2, directed=True)
    engine, lengths = engine_on(list(graph.edges), rules), nx.shortest_path_length(graph, 0)
    for node in range(1, 40, 3):
        proof = engine.why(f"r(0, {node})")
        assert proof.holds == (node in lengths)
        if proof:
            path = nx.DiGraph(tuple(json.loads(f"[{claim[2:-1]}]")) for claim in stored(proof))
            assert len(path.edges) == lengths[node] and nx.has_path(path, 0, node) and path.edges <= graph.edges


def test_shortest_means_fewest_facts():
    rules = "a(1). b(1). c(1). d(1). p(?x) if a(?x) and b(?x) and c(?x) and d(?x). p(?x) if q(?x). q(?x) if a(?x)."
    assert [each.claim for each in rw.Engine(rw.parse(rules)).why("p(1)").walk()] == ["p(1)", "q(1)", "a(1)"]


def test_every_fact_in_a_proof_of_a_generated_program_is_as_clingo_says():
    checked = 0
    for seed in range(25):
        program, rng = random_program(seed), random.Random(seed)
        engine, model = rw.Engine(rw.parse(program.rules)), program.model()
        true = {atom(name, row)[0] for name, rows in model.items() for row in rows}
        for name, arity in list(program.arities.items())[4:]:
            for row in (*sorted(model.get(name, ()))[-1:], [rng.randrange(3) for _ in range(arity)]):
                proof = engine.why(atom(name, row)[0])
                assert proof.claim == atom(name, row)[0] and json.loads(proof.to_json())["holds"] == proof.holds
                for each in proof.walk():
                    if each.kind in ("stored", "derived") and "?" not in each.claim:
                        assert each.holds == (each.claim in true)
                        checked += 1
                    if each.kind == "rule":
                        assert not all(each.parts)
    assert checked > 300


def test_deep_and_doubling_proofs_stay_small():
    deep = engine_on([(at, at + 1) for at in range(1200)], CLOSURES[1]).why("r(0, 1200)")
    assert len(stored(deep)) == 1200 == str(deep).count("[stored]") == deep.to_json().count('"stored"')
    rules = "p0(1). " + " ".join(f"p{at + 1}(?x) if p{at}(?x) and p{at}(?x)." for at in range(60))
    assert len(str(rw.Engine(rw.parse(rules)).why("p60(1)")).splitlines()) < 400


def test_a_fact_with_a_gap_has_a_proof():
    engine = engine_on([(1, 2), (2, None)], CLOSURES[0])
    assert query_rows(engine.kb, "r(1, ?y)")[1] == [(2,), (None,)]
    assert stored(engine.why("r(1, ?y) and ?y is missing")) == ["e(1, 2)", "e(2, missing)"]


def test_an_aggregate_with_another_value_is_a_failed_test():
    engine = engine_on([(1, 2), (1, 3)], "links(?x, ?n) if e(?x, ?_) and ?n = count(e(?x, ?_)).")
    assert failed(engine.why_not("links(1, 5)")) == ["count(e(1, ?_)) = 5"]


def test_facts_of_the_reference_example(loans):
    engine, _ = loans
    assert stored(engine.why('watched("c1").')) == [
        'guarantees("c1", "c2")',
        'guarantees("c2", "c7")',
        'defaulted("c7")',
    ]
    missed = engine.why_not('safe_guarantor("c2")')
    (rule,) = missed.parts
    assert not missed and rule.claim.startswith("safe_guarantor(?g) if")
    assert [(each.claim, each.holds) for each in rule.parts] == [
        ('guarantees(guarantor: "c2")', True),
        ('not watched("c2")', False),
    ]
    assert 'defaulted("c7")' in stored(missed)
    assert 'defaulted("c5")' in failed(engine.why_not('watched("c4")'))


def test_decisions_of_the_reference_example(loans):
    engine, records = loans
    assert 'defaulted("c7")' in stored(engine.why("offer", records["c1"]))
    proof = engine.why("offer", records["c6"])
    assert [(each.claim, each.rule) for each in proof.walk() if each.kind in ("decision", "score")] == [
        ('offer = "approve"', "rule offer#2"),
        ('risk = "good"', "rule saver"),
        ("thrift = 3.5", None),
    ]
    assert "`income` is missing" in str(engine.why("risk", records["c11"]))


def test_why_not_an_outcome(loans):
    engine, records = loans
    proof = engine.why_not('risk = "good"', records["c3"])
    assert not proof and [each.claim for each in proof.parts][::3] == ["rule settled", 'risk = "bad"']
    assert failed(proof)[:2] == ["it wins over rule stretched", 'housing = "rent"']
    assert proof.to_dict()["parts"][1]["parts"][0]["values"] == {"housing": "own"}
    assert engine.why_not('risk = "bad"', records["c3"]).holds


def test_votes_and_no_match():
    rules = """attribute x: number.
    decision d vote { a: if x > 1 then 1 confidence 0.6. b: if x > 2 then 0 confidence 0.9. }"""
    engine = rw.Engine(rw.parse(rules))
    assert [each.claim for each in engine.why("d", {"x": 3}).parts] == ["x > 2", "rule a"]
    assert failed(engine.why("d", {"x": 0})) == ["x > 1", "x > 2"]


def test_mistakes(loans):
    engine, records = loans
    with pytest.raises(DataError, match="give one too"):
        engine.why("risk")
    with pytest.raises(DataError, match='Did you mean "risk"'):
        engine.why("rsk", records["c1"])
    with pytest.raises(rw.Error, match='Did you mean "good"'):
        engine.why_not('risk = "god"', records["c1"])


def test_why_goes_through_outputs_lets_and_any_condition_on_them():
    engine = rw.Engine(
        rw.parse("""attribute income: number from 0. let cap = income / 2.
        decision offer first { if cap > 100 then (action: "yes", limit: cap). otherwise (action: "no", limit: 0). }""")
    )
    proof = engine.why("offer_limit > 400", {"income": 1000})
    claims = [each.claim for each in proof.walk()]
    assert proof and {"offer_limit = 500", "cap = 500", "income / 2", "cap > 100"} <= set(claims)
    assert not engine.why("offer_limit > 600", {"income": 1000})
    assert "cap > 100" in str(engine.why_not('offer_action = "yes"', {"income": 10}))
    assert "lowest value" in engine.why("cap", {"income": -1}).note
