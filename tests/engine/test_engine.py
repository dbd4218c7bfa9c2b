"""Deciding single records, and embedding an Engine."""

import csv
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.deciding.record.codegen import Source
from tests import oracle

RULES = """
attribute id: text.
attribute age: integer from 18 to 120.
attribute debt: number optional.
attribute home: {"rent", "own"}.
score points { 2 if age >= 30. -0.5 * debt. }
decision risk first {
  young: if age < 21 then 1 confidence 0.75 seen (1: 30, 0: 10).
  sound: if points > 0 then 0 confidence 0.9.
}
decision offer first { if barred(id) then "refer". if home = "own" then "approve". otherwise "decline". }
relation barred(who: text).
barred("c7").
"""
RECORD = {"id": "c1", "age": 40, "debt": 1.0, "home": "own"}


@pytest.fixture(scope="module")
def engine():
    return rw.Engine(rw.parse(RULES))


def test_the_reference_example(shared):
    engine = rw.Engine(shared / "examples" / "loans.rules")
    with open(shared / "examples" / "applicants.csv") as file:
        results = [engine.decide(record) for record in csv.DictReader(file)]
    rules = "settled stretched no_cushion cushion saver unproven no_cushion settled".split()  # noqa: SIM905
    offers = "refer decline decline approve approve decline decline approve".split()  # noqa: SIM905
    assert [result.rules["risk"] for result in results] == [*rules, None, None]
    assert [result["offer"] for result in results] == [*offers, None, None]
    assert [result.problem for result in results[-2:]] == ["`income` is missing", '"boat" is not a value of `housing`']
    out = engine.decide_frame(pd.read_csv(shared / "examples" / "applicants.csv"))
    assert out["risk_rule"].dropna().tolist() == rules
    assert out["problem"].dropna().tolist() == [result.problem for result in results[-2:]]


def test_what_a_result_holds(engine):
    record = RECORD | {"age": 19}
    result = engine.decide(record)
    record["age"] = 99
    assert dict(result) == {"risk": 1, "offer": "approve"}
    assert result.probabilities("risk") == {1: 0.75, 0: 0.25}
    assert result.probabilities("offer") is None
    assert result.record["age"] == 19
    assert repr(result) == "<Result risk=1 by young, offer='approve' by offer#2>"
    assert json.loads(result.to_json()) == {
        "decisions": {
            "risk": {"value": 1, "rule": "young", "confidence": 0.75},
            "offer": {"value": "approve", "rule": "offer#2", "confidence": None},
        },
        "scores": {"points": -0.5},
        "problem": None,
        "version": engine.rulebook.version,
    }
    assert result.get("rsik") is None
    with pytest.raises(rw.Error, match='Did you mean "risk"'):
        result["rsik"]


def test_explain_shows_values_against_tests(engine):
    assert engine.decide(RECORD).explain("risk").splitlines() == [
        "risk = 0, by rule sound (confidence 0.9)",
        "  no   young: age < 21    [age = 40]",
        "  yes  sound: points > 0  [points = 1.5]",
        "",
        "points = 1.5",
        "    +2  2 if age >= 30  [age = 40]",
        "  -0.5  -0.5 * debt     [debt = 1]",
    ]
    assert engine.decide(RECORD | {"debt": 9}).explain().startswith("risk has no value: no rule matches")


def test_a_problem_voids_only_the_decisions_that_need_the_cell(engine):
    result = engine.decide(RECORD | {"home": "boat"})
    assert (dict(result), result.problem) == ({"risk": 0, "offer": None}, '"boat" is not a value of `home`')
    assert engine.decide(RECORD | {"home": "boat"}, "risk").problem is None
    assert dict(rw.Engine(engine.rulebook, ["risk"]).decide({"age": 40, "debt": None})) == {"risk": 0}


def test_an_optional_attribute_must_still_be_there(engine):
    result = engine.decide({"age": 40, "dept": 100}, "risk")
    assert result["risk"] is None
    assert "`debt` is missing from the record" in result.problem
    assert 'Did you mean "dept"' in result.problem


CELLS = [40, 40.0, 40.5, "40", " Own ", "own", "", None, np.nan, pd.NA, np.int64(40), np.float32(0.5), True, np.inf]
CELLS += [10**400, 2**53 + 1, 17, [1], b"own", date(2024, 1, 1), "2024-01-01", "c7 ", object]


@pytest.mark.parametrize("name", RECORD)
def test_odd_cells_read_alike_in_records_and_frames(engine, name):
    out = engine.decide_frame(pd.DataFrame([RECORD] * len(CELLS)).assign(**{name: pd.Series(CELLS, dtype=object)}))
    for cell, row in zip(CELLS, out.astype(object).where(out.notna(), None).to_dict("records")):
        result = engine.decide(RECORD | {name: cell})
        assert (row["risk"], row["offer"], row["problem"]) == (result["risk"], result["offer"], result.problem), cell


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda engine: engine.decide([1, 2]), "mapping"),
        (lambda engine: engine.decide(None), "mapping"),
        (lambda engine: engine.decide(pd.DataFrame([RECORD])), "decide_frame"),
        (lambda engine: engine.decide(RECORD, "rsik"), 'Did you mean "risk"'),
        (lambda engine: engine.decide(RECORD, []), "at least one"),
        (lambda engine: engine.holds("agee > 3", RECORD), 'Did you mean "age"'),
        (lambda _: rw.Engine(RULES), "Parse it first"),
        (lambda _: rw.Engine(3), "takes a rulebook"),
        (lambda _: rw.Engine("no such file.kb"), "no such file.kb"),
        (lambda _: rw.Engine(rw.parse("attribute x: number.")).decide({"x": 1}), "no decision"),
        (lambda _: rw.Engine(rw.parse("attribute x: text. decision d { if nowhere(x) then 1. }")), "nowhere"),
    ],
)
def test_mistakes_get_clear_errors(engine, call, message):
    with pytest.raises(rw.Error, match=message):
        call(engine)


def test_decides_from_a_snapshot_until_reloaded(tmp_path):
    path = tmp_path / "loans.kb"
    with rw.KnowledgeBase(path) as kb:
        kb.add(RULES)
        engines = [rw.Engine(kb), rw.Engine(path), pickle.loads(pickle.dumps(rw.Engine(kb)))]
        partial, held = rw.Engine(kb, "risk"), engines[0].decide
        kb.insert("barred", [("c1",)])
        assert [len(engine.query("find barred(?who).")) for engine in engines] == [2, 2, 2]
    assert partial.decide(RECORD, "offer")["offer"] == "approve"
    for engine in engines:
        assert engine.decide(RECORD)["offer"] == "approve"
        engine.reload()
        assert engine.decide(RECORD)["offer"] == "refer"
    assert held(RECORD)["offer"] == "refer"


def test_a_copy_keeps_the_facts_that_it_decides_by():
    kb = rw.KnowledgeBase()
    kb.add(RULES)
    kb.insert("barred", [("c1",)])
    engine = rw.Engine(kb)
    result = engine.decide(RECORD)
    copy = pickle.loads(pickle.dumps(engine))
    assert copy.decide(RECORD)["offer"] == "refer"
    assert pickle.loads(pickle.dumps(result)).explain() == result.explain()
    with pytest.raises(rw.Error, match="in memory"):
        copy.query("find barred(?who).")


def test_threads_never_see_half_a_reload(tmp_path):
    path = tmp_path / "n.rules"
    texts = [
        f"attribute x: number. decision a {{ if x > 0 then {n}. }} decision b {{ otherwise {n}. }}" for n in (0, 1)
    ]
    versions = [rw.parse(text).version for text in texts]
    path.write_text(texts[0])
    engine = rw.Engine(path)
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(lambda: [engine.decide({"x": 1}) for _ in range(5000)]) for _ in range(6)]
        for turn in range(20):
            path.write_text(texts[turn % 2])
            engine.reload()
    assert all(r["a"] == r["b"] and r.version == versions[r["a"]] for run in runs for r in run.result())


def test_single_records_need_no_heavy_library(tmp_path):
    (tmp_path / "a.rules").write_text(RULES)
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(RULES)
    code = f"""
import sys, rulewright as rw
for path in sys.argv[1:]:
    for record in {RECORD}, {{}}:
        result = rw.Engine(path).decide(record)
        result.explain(), result.to_json()
print(sorted({{"pandas", "numpy", "pyarrow", "sklearn", "numba", "networkx", "sqlite_utils"}} & set(sys.modules)))"""
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "a.rules", tmp_path / "a.kb"], capture_output=True)
    assert run.stdout.strip() == b"[]", run.stderr


def test_generated_code_holds_no_text_of_the_users(monkeypatch):
    written = []
    monkeypatch.setattr(Source, "write", lambda *given, write=Source.write: (written.append(given[1]), write(*given)))
    text = """attribute `zq'); x`: {"zq\\n", "zq2", other}. relation zq_r(zq_c: text). zq_r("zq2").
    decision zq_d { zq_1: if `zq'); x` = "zq\\n" then "zq3". if zq_r(`zq'); x`) then "zq4". }"""
    assert rw.Engine(rw.parse(text)).decide({"zq'); x": "zq2"})["zq_d"] == "zq4"
    assert written
    assert "zq" not in "".join(written)


def nested(policy):
    opening = "".join(f"if x > {depth} then {{" for depth in range(99))
    closing = "".join(f"}} otherwise {depth} confidence 0.5." for depth in reversed(range(99)))
    return f"decision d {policy} {{ {opening} otherwise 99 confidence 0.5. {closing} }}"


@pytest.mark.parametrize(
    "text",
    [
        nested("first"),
        nested("vote"),
        f"decision d {{ if {' + '.join(['0.1 * x'] * 4000)} > 9000 then 1. otherwise 0. }}",
        f"decision d {{ if at least 30 of ({', '.join(f'x > {n}' for n in range(3500))}) then 1. otherwise 0. }}",
        f"decision d {{ if {'not (x > 5 and ' * 18} x > 50 {')' * 18} then 1. otherwise 0. }}",
        f"decision d {{ {' '.join(f'if x < {n / 40} then {n}.' for n in range(4200))} }}",
    ],
    ids=["deep", "deep vote", "long sum", "long count", "deep test", "long list"],
)
def test_rules_at_the_limits_of_size(text):
    rulebook = rw.parse("attribute x: number. " + text)
    engine = pickle.loads(pickle.dumps(rw.Engine(rulebook)))
    records = [{"x": x} for x in (0.0, 10.5, 60.0, 100.0)]
    expected = [oracle.decide(rulebook, record)["d"][0] for record in records]
    assert len(set(expected)) > 1
    assert [engine.decide(record)["d"] for record in records] == expected
    assert engine.decide_frame(pd.DataFrame(records))["d"].tolist() == expected
    assert engine.decide(records[-1]).explain().startswith(f"d = {expected[-1]}")


def test_products_too_large_for_doubles_still_find_equal_sides_equal():
    engine = rw.Engine(rw.parse("attribute n: integer. decision d { if n * n - n * (n - 1) = n then 1. otherwise 0. }"))
    assert [engine.decide({"n": n})["d"] for n in (5, 2**40 + 1)] == [1, 1]


def test_missing_codes_apply_to_records_and_frames():
    import pandas as pd

    text = """attribute x: number optional missing (-999). attribute n: integer missing (-999).
    attribute t: text optional missing ("unknown").
    decision d first { if x is missing or t is missing then "gap". if x + n < 0 then "low". otherwise "high". }"""
    engine = rw.Engine(rw.parse(text))
    changes = [{"x": -999.0}, {"x": -999}, {"t": "Unknown"}, {"x": -998.0}, {"n": -999}]
    records = [{"x": 1.0, "n": 1, "t": "a"} | change for change in changes]
    assert [engine.decide(record)["d"] for record in records] == ["gap", "gap", "gap", "low", None]
    assert engine.decide(records[-1]).problem == "`n` is missing"
    assert engine.decide_frame(pd.DataFrame(records))["d"].fillna("").tolist() == ["gap", "gap", "gap", "low", ""]


def test_a_kept_decide_follows_reloads_and_a_reload_inside_a_transaction_cannot_deadlock():
    from threading import Thread

    text = 'attribute x: integer. decision d first { otherwise "%s". }'
    kb = rw.KnowledgeBase()
    kb.add(text % "old")
    engine = rw.Engine(kb)
    engine.decide({})
    decide, other = engine.decide, Thread(target=engine.reload, daemon=True)

    def change():
        with kb.transaction():
            other.start()
            other.join(0.1)  # It now waits for the knowledge base.
            kb.add(text % "new")
            engine.reload()

    one = Thread(target=change, daemon=True)
    one.start()
    one.join(20)
    assert not one.is_alive()
    other.join(20)
    assert decide({})["d"] == decide({}, "d")["d"] == engine.decide({})["d"] == "new"


def test_closing_an_engine_closes_only_what_it_opened(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add('decision d first { otherwise "x". }')
        rw.Engine(kb).close()
        assert not kb.closed
    with rw.Engine(tmp_path / "a.kb") as engine:
        opened = engine.kb
    assert opened.closed
    assert engine.decide({})["d"] == "x"


def test_a_compiled_decide_can_be_sent_to_another_process():
    import joblib

    engine = rw.Engine(rw.parse('attribute x: integer. decision d first { if x > 0 then "up". otherwise "down". }'))
    engine.decide({"x": 0})
    assert pickle.loads(pickle.dumps(engine.decide))({"x": 1})["d"] == "up"
    results = joblib.Parallel(2)(joblib.delayed(engine.decide)({"x": x}) for x in (0, 1, "bad"))
    assert [result["d"] for result in results] == ["down", "up", None]


def test_no_caller_can_change_the_rule_names_that_later_results_give():
    engine = rw.Engine(rw.parse("attribute x: number. decision d { high: if x > 1 then 1. }"))
    rules = engine.decide({"x": 2}).rules
    for change in (lambda: rules.update(d="other"), lambda: rules.pop("d"), lambda: rules.__setitem__("d", "other")):
        with pytest.raises(TypeError, match="read-only"):
            change()
    pickle.loads(pickle.dumps(rules))["d"] = rules.copy()["d"] = "other"
    assert [json.dumps(engine.decide({"x": x}).rules) for x in (2, 0)] == ['{"d": "high"}', '{"d": null}']
