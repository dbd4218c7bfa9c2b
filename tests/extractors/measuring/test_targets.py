"""Every reader of true outcomes reads the target as learning did."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.report import write_report

ROWS = 200
TENURE = np.random.default_rng(0).integers(0, 70, ROWS)
POINTS = (10 + 0.4 * TENURE + np.random.default_rng(1).normal(0, 2, ROWS)).round(1)
PERCENTAGES = [f"{each}%" for each in POINTS]
THOUSANDS = [f"{each * 100:,.0f}".replace(",", ".") for each in POINTS + 10]
# The cells, the options to learn with, and the amounts that they are.
AMOUNTS = {
    "fraction": (PERCENTAGES, {"percent": "fraction"}, POINTS / 100),
    "points": (PERCENTAGES, {}, POINTS),
    "thousands": (THOUSANDS, {"decimal": ","}, (POINTS + 10) * 100),
    "unit": ([f"{each} kg" for each in POINTS], {}, POINTS),
    "missing": ([0, *POINTS[1:]], {"missing": {"y": [0]}}, [np.nan, *POINTS[1:]]),
    "code": ([1, *POINTS[1:]], {"codes": {"y": [1]}}, [np.nan, *POINTS[1:]]),
    "no code": ([-9] * 3 + [*POINTS[3:]], {"codes": {"y": []}}, [-9] * 3 + [*POINTS[3:]]),
    "word": (["pending", *POINTS[1:]], {}, [np.nan, *POINTS[1:]]),
}


def table(cells):
    return pd.DataFrame({"id": [f"c{row}" for row in range(ROWS)], "tenure": TENURE, "y": cells})


def learned(folder, cells, options):
    """Rules as a knowledge base gives them back, the file that they were learned from, and that file decided."""
    given, decided = folder / "given.csv", folder / "decided.csv"
    table(cells).to_csv(given, index=False, sep=";")
    with rw.KnowledgeBase(folder / "a.kb") as kb:
        kb.add(rw.learn(given, "y", options=rw.ReadOptions(**options)))
    with rw.KnowledgeBase(folder / "a.kb") as kb:
        rules = replace(kb.rulebook, home=None)
    rw.Engine(rules).decide_file(given, decided)
    return rules, given, decided


def monitored(rules, given, decided):
    """The figures from the decided file alone, and with outcomes under the target's name and under another."""
    other = given.with_name("other.csv")
    pd.read_csv(given, sep=";", dtype=str)[["id", "y"]].rename(columns={"y": "late"}).to_csv(other, index=False)
    return [rw.monitor(rules, decided, outcomes).periods[0].champion for outcomes in (None, given, other)]


@pytest.mark.parametrize("kind", AMOUNTS)
def test_an_amount_is_read_as_it_was_learned(tmp_path, kind):
    cells, options, amounts = AMOUNTS[kind]
    rules, given, decided = learned(tmp_path, cells, options)
    errors = (rw.Engine(rules).decide_frame(table(0))["y"].astype(float) - amounts).abs().dropna()
    mae = pytest.approx(errors.mean())
    for each in (given, decided, table(cells)):
        found = rw.evaluate(rules, each)
        assert (found.rows, found.mae) == (len(errors), mae)
    assert rw.evidence(rules, decided).errors.mae == mae
    measures = rw.measure(rules, decided)
    assert np.average(measures["mae"], weights=measures["rows"]) == mae
    for found in monitored(rules, given, decided):
        assert (found.labelled, found.error) == (len(errors), mae)


@pytest.mark.parametrize("kind", ["fraction", "thousands"])
def test_a_report_reads_an_amount_as_it_was_learned(tmp_path, kind):
    rules, given, decided = learned(tmp_path, *AMOUNTS[kind][:2])
    write_report(rules, decided, tmp_path / "a.html")
    assert f"{rw.evaluate(rules, given).r2:.3f}" in (tmp_path / "a.html").read_text()


def test_learning_from_a_decided_file_keeps_the_notation_of_its_true_outcomes(tmp_path):
    *_, decided = learned(tmp_path, *AMOUNTS["fraction"][:2])
    assert rw.learn(decided, "y", options=rw.ReadOptions(percent="fraction")).origin.data.target.percent == "fraction"


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("kind", "factor", "words", "setting"),
    [
        ("points", 0.01, "hold fractions", {"percent": "points"}),
        ("fraction", 100, "hold points", {"percent": "fraction"}),
        ("thousands", 0.001, "mark thousands", {"decimal": "."}),
    ],
)
def test_amounts_in_another_scale_are_refused(tmp_path, as_text, kind, factor, words, setting):
    cells, options, amounts = AMOUNTS[kind]
    rules, _, decided = learned(tmp_path, cells, options)
    rules, later = rw.parse(str(rules)) if as_text else rules, table(amounts * factor)
    with pytest.raises(rw.DataError, match=words):
        rw.evaluate(rules, later)
    with pytest.raises(rw.DataError, match=words):
        rw.monitor(rules, decided, later)
    assert rw.evaluate(rules, later, options=rw.ReadOptions(**setting)).r2 < 0


def test_rare_claims_are_not_another_scale():
    rules = rw.parse("attribute tenure: number. decision y first { otherwise 1 + tenure / 1000. }")
    assert rw.evaluate(rules, pd.DataFrame({"tenure": 1, "y": [100] * 10 + [0] * 990})).rows == 1000


def test_printed_rules_need_the_scale_of_a_percentage_and_not_a_unit(tmp_path):
    rules, given, _ = learned(tmp_path, *AMOUNTS["points"][:2])
    printed, right = rw.parse(str(rules)), rw.evaluate(rules, given)
    with pytest.raises(rw.DataError, match="points or a fraction"):
        rw.evaluate(printed, given)
    assert rw.evaluate(printed, given, options=rw.ReadOptions(percent="points")) == right
    assert rw.evaluate(printed, table(AMOUNTS["unit"][0])) == right


def test_a_word_that_learning_did_not_see_is_refused():
    with pytest.raises(rw.DataError, match=r'Row 1 .*"pending"'):
        rw.evaluate(rw.learn(table(POINTS), "y"), table(AMOUNTS["word"][0]))


@pytest.mark.parametrize(
    ("low", "high", "code", "options"),
    [
        ("0", "1", "-1", {}),
        ("no", "yes", "-1", {}),
        ("false", "true", "unknown", {}),
        ("10%", "20%", "open", {"percent": "fraction"}),
        ("1.000", "2.000", "-1", {"decimal": ","}),
    ],
)
def test_classes_are_read_as_they_were_learned(tmp_path, low, high, code, options):
    cells = [code] * 20 + [high if each > 28 else low for each in POINTS[20:]]
    rules, given, decided = learned(tmp_path, cells, {"missing": {"y": [code]}, **options})
    bad = rw.Engine(rules).decide_frame(table(0))["y"].pipe(lambda y: y == max(y.tolist()))
    right = (ROWS - 20, pytest.approx((bad == (POINTS > 28))[20:].mean()))
    for each in (given, decided):
        found = rw.evaluate(rules, each)
        assert (found.rows, found.accuracy) == right
        assert rw.measure(rules, each)["coverage"].sum() == ROWS - 20
    for found in monitored(rules, given, decided):
        assert (found.labelled, found.accuracy) == right
    refitted = rw.refit(rules, decided)
    assert refitted.origin.data.rows == rw.evaluate(refitted, given).rows == ROWS - 20


def test_swaps_leave_out_a_missing_code():
    frame = table([-1] * 20 + [int(each > 28) for each in POINTS[20:]])
    rules = rw.learn(frame, "y", options=rw.ReadOptions(missing=[-1]))
    never = rw.parse("attribute tenure: integer. decision y first { if tenure > 99 then 1. otherwise 0. }")
    (swap,) = rw.diff(never, rules, frame).swaps
    assert swap.labelled == (rw.Engine(rules).decide_frame(frame)["y"][20:] == 1).sum()


def test_the_note_on_classes_counts_one_that_looks_like_a_code():
    rules = rw.learn(table(np.array([101, 102, 205, 999, -1, 300])[TENURE % 6]), "y", method="auto", max_terms=2)
    assert "only 6 different numbers" in rules.origin.notes[0]


def test_an_origin_of_format_1_gives_the_target_its_missing_codes():
    rules = rw.parse("attribute tenure: integer. decision y first { if tenure > 40 then 1. otherwise 0. }")
    origin = rw.Origin.from_dict({"decision": "y", "method": "auto", "settings": {"missing": ["-1"]}})
    found = rw.evaluate(replace(rules, origins=(origin,)), table([-1] * 20 + [*(TENURE[20:] > 40) * 1]))
    assert (found.rows, found.accuracy) == (ROWS - 20, 1)


def test_a_decimal_comma_is_not_applied_to_the_decided_amounts(tmp_path):
    rules = rw.parse("attribute x: number. decision y first { otherwise x / 1000. }")
    given, decided, options = tmp_path / "given.csv", tmp_path / "decided.csv", rw.ReadOptions(decimal=",")
    given.write_text("x;y\n2801;2,801\n2803;2,803\n")
    rw.Engine(rules).decide_file(given, decided, options=options)
    assert rw.monitor(rules, decided, options=options).periods[0].champion.error == 0
