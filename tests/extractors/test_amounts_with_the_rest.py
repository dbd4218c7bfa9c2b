import pickle

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.report import report as report_on

RNG = np.random.default_rng(0)
HOMES = pd.DataFrame({"area": RNG.integers(500, 3000, 300), "fuel": RNG.choice(["gas", "oil"], 300)})
HOMES["price"] = np.exp(11 + 0.0007 * HOMES.area + 0.2 * (HOMES.fuel == "gas") + RNG.normal(0, 0.1, 300)).round(-2)
HOME = {"area": 2000, "fuel": "gas"}
NAMES = ["price", "price_low", "price_high"]


@pytest.fixture(scope="module")
def rules():
    return rw.learn(HOMES, "price")


def test_the_range_is_given_by_default_and_kept_in_a_part(rules):
    engine = pickle.loads(pickle.dumps(rw.Engine(rules.part("price"))))
    result = engine.decide(HOME)
    assert list(result) == NAMES and result["price_low"] < result["price"] < result["price_high"]
    assert engine.decide_frame(pd.DataFrame([HOME]))[NAMES].iloc[0].tolist() == list(result.values())
    assert list(engine.decide(HOME, "price")) == ["price"] and engine.decisions == ("price",)
    assert result.reasons() == engine.reasons(HOME) == engine.reasons(HOME, "price") != []
    assert [name for name in engine.decide_frame(HOMES, reasons=1) if "reason" in name] == ["price_reason_1"]


def test_a_plan_brings_the_amount_just_under_a_limit(rules):
    engine = rw.Engine(rules.declare("area", flexible=True, step=1))
    area = engine.recommend(HOME, "price <= 200000")[0].changes["area"]
    assert engine.decide(HOME | {"area": area})["price"] <= 200000
    assert engine.decide(HOME | {"area": area + 1})["price"] > 200000


def test_a_range_is_replaced_and_removed_with_its_decision(rules):
    kb, again = rw.KnowledgeBase(), rw.learn(HOMES[:150], "price")
    kb.add(rules)
    kb.add(again)
    assert kb.rulebook.lets == again.lets != rules.lets
    kb.remove("price")
    assert not kb.rulebook.derived
    kb.add(rules)
    kb.add(rw.learn(HOMES.assign(price=HOMES.price > 200000), "price"))
    assert not kb.rulebook.lets


@pytest.mark.parametrize("stored", ["attribute price: number.", "let price_low = 5."])
def test_a_range_is_renamed_with_its_decision(rules, stored):
    kb = rw.KnowledgeBase()
    kb.add(rw.parse(stored))
    kb.add(rules)
    kb.add(rules)
    result = rw.Engine(kb).decide(HOME)
    assert list(result) == ["price_predicted", "price_predicted_low", "price_predicted_high"]
    assert list(result.values()) == list(rw.Engine(rules).decide(HOME).values()) and stored in str(kb.rulebook)


def test_a_diff_sums_up_the_moves_and_sees_a_changed_range():
    text = "attribute area: number. decision price first { otherwise %s * area. } "
    text += "let price_low = price - 1. let price_high = price + %s."
    old, homes = rw.parse(text % (2, 1)), pd.DataFrame({"area": [1, 2, 6, -1]})
    printed = str(rw.diff(old, rw.parse(text % (3, 1)), homes))
    assert "price rises in 3, by 3 on average and 6 at most" in printed and "price falls in 1" in printed
    assert list(rw.diff(old, rw.parse(text % (2, 5)), homes).witnesses) == ["price_high"]


@pytest.mark.parametrize("plain", [False, True])
def test_measures_and_the_report_give_the_errors(plain):
    rules = rw.learn(HOMES, "price", plain=plain)
    decided = rw.Engine(rules).decide_frame(HOMES)
    errors = (decided.price - HOMES.price).abs().astype(float)
    measured = rw.measure(rules, HOMES).set_index("rule")
    assert measured.mae.to_dict() == pytest.approx(errors.groupby(decided.price_rule, observed=True).mean().to_dict())

    report = report_on(rules, HOMES, groups="fuel")
    found = report.to_dict()["decisions"]["price"]
    assert found["training_table"] and found["amounts"]["mae"] == pytest.approx(errors.mean())
    assert found["amounts"]["coverage"] == HOMES.price.between(decided.price_low, decided.price_high).mean()
    assert sum(band["rows"] for band in found["amounts"]["bands"]) == len(HOMES)
    by_fuel = {group["name"]: group["mae"] for group in found["amounts"]["groups"]["fuel"]}
    assert by_fuel == pytest.approx(errors.groupby(HOMES.fuel).mean().to_dict())
    assert "Predicted against actual" in report.html and "R squared against size" in report.html


def test_a_report_needs_no_true_amounts(rules):
    report = report_on(rules, HOMES.drop(columns="price"), groups="fuel")
    assert "no true amounts" in report.notices[-1] and "Mean predicted" in report.html


def test_the_measures_are_stored_and_searched(rules):
    kb = rw.KnowledgeBase()
    kb.add(rules)
    for table in (HOMES[:100], HOMES):
        measured = rw.measure(kb, table, store="2025")
    stored = rw.Engine(kb).query('find amount_measure(sample: "2025", rows: ?rows, mae: ?mae).')
    assert stored.values.tolist() == [[len(HOMES), measured.mae[0]]]
    assert len(rw.find_rules(kb, HOMES, about="area", where="mae > 0", sort="rmse")) == 1
    kb.add(rw.learn(HOMES, "fuel", name="heating", exclude=["price"]))
    assert "price" in rw.find_rules(kb, about="area").decision.tolist()


def test_rules_go_against_a_belief_and_a_general_rule():
    flats = pd.DataFrame({"area": [100] * 100 + [30] * 100, "damp": [True] * 20 + [False] * 180})
    flats["price"] = [50.5] * 15 + [900] * 85 + [100] * 100
    text = """attribute area: number. attribute damp: boolean.
    decision price first { wet: if area > 50 and damp = true then 0.5 * area. large: if area > 50 then 9 * area.
    small: otherwise 100. } belief size: if area > 80 then price > 500."""
    assert rw.unexpected(rw.parse(text), flats).values.tolist() == [
        ["wet", 50, "belief", "size", 20, 0.75],
        ["wet", 50, "general rule", "if area > 50 then price > 100", 20, 0.75],
    ]


def test_the_evidence_gives_errors_by_tenth_bin_and_period(rules):
    homes = HOMES.assign(year=np.repeat([2023, 2024, 2025], 100))
    found = rw.evidence(rules, homes, period="year", resamples=1)
    predicted = rw.Engine(rules).decide_frame(homes).price.astype(float)
    errors = (predicted - homes.price).abs()
    assert found.errors.mae == pytest.approx(errors.mean()) and found.to_dict()["errors"]["rows"] == len(homes)
    assert found.gini == pytest.approx(homes.price.cov(predicted.rank()) / homes.price.cov(homes.price.rank()))
    assert found.periods.mae.tolist() == pytest.approx(errors.groupby(homes.year).mean().tolist())
    by_fuel = found.bins[found.bins.attribute == "fuel"].set_index("bin").actual
    assert by_fuel.to_dict() == pytest.approx(homes.groupby("fuel").price.mean().to_dict())
    assert found.gains.predicted.is_monotonic_decreasing and found.attributes.attribute.tolist() == ["area", "fuel"]
    assert found.selection.set_index("attribute").chosen["area"] == 1

    report = report_on(rules, homes, period="year", resamples=1)
    assert "Chosen again" in report.html and '<td class="name">2024</td>' in report.html
    assert report.to_dict()["decisions"]["price"]["amounts"]["periods"] == found.to_dict()["periods"]
    with pytest.raises(rw.DataError, match="gives an amount"):
        report_on(rules, homes, gain=1, loss=1)


def test_the_range_of_a_loss_holds_among_the_riskiest_too():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=8000)
    loss = (rng.random(8000) < 1 / (1 + np.exp(3 - 1.5 * risk))) * rng.uniform(2000, 6000, 8000)
    table = pd.DataFrame({"risk": risk.round(2), "loss": loss.round(2)})
    later = table[4000:]
    decided = rw.Engine(rw.learn(table[:4000], "loss")).decide_frame(later)
    covered = later["loss"].between(decided["loss_low"], decided["loss_high"])
    assert covered[later["risk"] > later["risk"].quantile(0.8)].mean() > 0.76
