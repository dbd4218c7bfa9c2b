"""No claim is false, however large the amounts. A planted record that the engine accepts is the judge."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import rulewright as rw


def planted(rng, size):
    """Three tests that a known record passes, with no room to spare or only a little."""
    kind = rng.choice(["integer", "integer", "number"])
    record = {name: rng.randint(size // 10, size) for name in "ab"}
    tests = []
    for _ in range(3):
        weights = [Decimal(rng.choice(["1", "-1", "3", "0.5", "0.4", "-0.3"])) for _ in record]
        total = sum(weight * value for weight, value in zip(weights, record.values()))
        op, room = rng.choice([">=", "<="]), rng.choice([0, 1, size // 1000])
        bound = total - room if op == ">=" else total + room
        tests.append(f"{weights[0]} * a + {weights[1]} * b {op} {bound:f}")
    declared = "".join(f"attribute {name}: {kind} from 0 flexible.\n" for name in record)
    return f'{declared}decision y {{ r: if {" and ".join(tests)} then "A". otherwise "B". }}\n', record


@pytest.mark.parametrize("power", range(1, 16))
def test_no_false_claim_about_a_planted_record(power):
    rng, settled = random.Random(power), 0
    for _ in range(3):
        text, record = planted(rng, 10**power)
        engine = rw.Engine(rw.parse(text))
        assert engine.decide(record)["y"] == "A"

        findings = rw.check(rw.parse(text + 'assert y = "B".'), time_limit=2)
        assert not findings.of("dead") and not findings.of("proved")
        assert all(engine.decide(each.witness)["y"] == "A" for each in findings.of("failed"))
        difference = rw.diff(rw.parse(text.replace('"A"', '"B"')), engine, time_limit=2)
        assert not difference.equivalent

        start = {name: rng.randint(0, value) for name, value in record.items()}
        plans = engine.recommend(start, {"y": "A"}, time_limit=2)
        assert plans.status != "impossible"
        assert all(engine.decide(start | plan.changes)["y"] == "A" for plan in plans)
        if plans.status == "optimal":
            assert plans[0].cost <= sum(record[name] - start[name] for name in record) * (1 + 3e-6) + 3e-6
        settled += bool(findings.of("failed")) + (difference.equivalent is False) + (plans.status == "optimal")
    assert settled == 9 or (power > 10 and settled >= 6)


AMOUNTS = "attribute assets: integer from 0 flexible. attribute debt: integer from 0 flexible.\n"


def test_amounts_of_hundreds_of_millions():
    tests = "3 * assets + debt >= 2360000000 and 0.5 * assets + debt >= 1000000000 and assets + 0.4 * debt <= 878000000"
    text = AMOUNTS + f'decision y {{ r: if {tests} then "A". otherwise "B". }}'
    assert [each.kind for each in rw.check(rw.parse(text + 'assert y = "B".'))] == ["failed"]
    assert rw.diff(rw.parse(text.replace('"A"', '"B"')), rw.parse(text)).equivalent is False

    text = text.replace(tests, "assets - debt <= 500000000 and assets + debt >= 12200000000")
    plans = rw.Engine(rw.parse(text)).recommend({"assets": 700000000, "debt": 5300000000}, "y=A")
    assert (plans.status, plans[0].cost) == ("optimal", 6200000000)


def test_a_change_that_hurts_at_a_billion_is_found(shared):
    engine = rw.Engine(shared / "faults" / "proofs" / "never_hurts.rules")
    (failure,) = rw.check(engine).of("failed")
    assert [engine.decide(each)["y"] for each in (failure.witness, failure.changed)] == ["A", "B"]
    assert failure.changed["a"] > failure.witness["a"]


def test_what_only_the_tolerance_lets_through_is_not_called_dead():
    engine = rw.Engine(
        rw.parse("attribute x: number. attribute y: number. decision d { if x + y >= 10 and x < 5 and y <= 5 then 1. }")
    )
    assert engine.decide({"x": 4.999999999999999, "y": 5})["d"] == 1
    assert not rw.check(engine).of("dead")


def test_the_solver_writes_nothing(tmp_path):
    declared = AMOUNTS.replace("integer from 0", "number from 0 step 1")
    rule = 'if 0.3 * assets - debt > 50000 and assets + 3 * debt >= 1900000 then "A". otherwise "B".'
    (tmp_path / "a.rules").write_text(f"{declared}decision y {{ {rule} }}")
    (tmp_path / "a.csv").write_text("assets,debt\n460000,170000\n")
    command = [sys.executable, "-m", "rulewright", "recommend", tmp_path / "a.rules", tmp_path / "a.csv"]
    done = subprocess.run([*command, "--goal", "y=A", "--json"], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)[0]["status"] == "optimal"


def test_threads_get_the_answers_that_one_does(monkeypatch):
    # On a busy machine a short turn runs out in one run and not in another, and z3 then finds another witness.
    monkeypatch.setattr("rulewright.engine.solver.finder.SECOND_LOOK", 30)
    monkeypatch.setattr("rulewright.engine.solver.witness.SHORT_TURNS", (30,))
    text, record = planted(random.Random(0), 10**6)
    engine = rw.Engine(rw.parse(text + 'assert y = "B".'))

    def ask(start):
        return str(engine.recommend(dict.fromkeys(record, start), "y=A")), str(rw.check(engine))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(8))) == list(map(ask, range(8)))


def test_a_question_with_no_end_is_given_up():
    declared = "".join(f"attribute {name}: integer from 1 to 9999.\n" for name in "xyz")
    start = time.monotonic()
    findings = rw.check(rw.parse(declared + "assert x * x * x + y * y * y != z * z * z."), time_limit=0.2)
    assert [each.kind for each in findings] == ["unsettled"]
    assert time.monotonic() - start < 30  # only that it ends, on however busy a machine
