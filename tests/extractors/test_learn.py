import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score, roc_auc_score
from threadpoolctl import ThreadpoolController

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.extractors.measuring.evaluate import auc
from rulewright.extractors.training.thresholds import between
from rulewright.grammar.partition import simple_test
from rulewright.grammar.walk import leaves, walk


@pytest.fixture(scope="module")
def loans():
    return make_loans(800)


def test_counts_and_scores_are_those_of_the_printed_rules(loans):
    rulebook = rw.parse(str(rw.learn(loans, "status", method="cart")))
    decided = rw.Engine(rulebook).decide_frame(loans)
    for leaf in leaves(rulebook.decision()):
        assert dict(leaf.rule.seen) == loans["status"][decided["status_rule"] == leaf.name].value_counts().to_dict()
    chance = decided["status_confidence"].where(decided["status"] == "repaid", 1 - decided["status_confidence"])
    scores = rw.evaluate(rulebook, loans)
    assert scores["accuracy"] == pytest.approx((decided["status"].astype(str) == loans["status"]).mean())
    assert scores["auc"] == pytest.approx(roc_auc_score(loans["status"] == "repaid", chance))


def test_the_estimate_is_not_flattered_by_overfitting():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(0, 4, (300, 8)).astype(str)).add_prefix("c").radd("v")
    noise["y"] = rng.integers(0, 2, 300)
    rulebook = rw.learn(noise, "y", method="id3", validate=True)
    assert rw.evaluate(rulebook, noise)["accuracy"] > rulebook.origin.scores["accuracy"] + 0.1
    assert rulebook.origin.scores["accuracy"] < 0.6


def test_auc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, positive, weights = rng.integers(0, 9, 200), rng.random(200) < 0.3, rng.random(200)
    assert auc(scores, positive, weights) == pytest.approx(roc_auc_score(positive, scores, sample_weight=weights))


def test_gain_is_mutual_information_and_a_threshold_drops_the_weak(loans):
    gains = rw.rank(loans, "status").set_index("attribute")["gain"]
    assert gains["employment"] == pytest.approx(mutual_info_score(loans["employment"], loans["status"]) / np.log(2))
    cuts = [mutual_info_score(loans["months"] <= cut, loans["status"]) for cut in set(loans["months"])]
    assert gains["months"] == pytest.approx(max(cuts) / np.log(2))
    assert set(rw.learn(loans, "status", method="c45", min_gain=0.03).attributes) <= set(gains[gains >= 0.03].index)


@pytest.mark.parametrize("method", ["auto", "c45", "rerx"])
def test_generalised_rules_are_over_the_original_columns(method):
    rng = np.random.default_rng(0)
    regions = {"north": [f"n{i}" for i in range(8)], "south": [f"s{i}" for i in range(8)]}
    frame = pd.DataFrame(
        {"city": rng.choice(regions["north"] + regions["south"], 600), "age": rng.integers(18, 80, 600)}
    )
    frame["y"] = frame["city"].str.startswith("n") & (frame["age"] >= 40)
    rulebook = rw.learn(frame, "y", method=method, generalise={"city": regions, "age": [30, 40, 60]})
    assert rw.evaluate(rw.parse(str(rulebook)), frame)["accuracy"] == 1
    for name, _, values in filter(None, map(simple_test, walk(*rulebook.statements))):
        assert name not in frame or set(values) in [{30}, {40}, {60}, *map(set, regions.values())]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": "c4.5"}, 'Did you mean "c45"'),
        ({"max_terms": 0}, "max_terms"),
        ({"exclude": ["agee"]}, "age"),
        ({"seed": -1}, "seed"),
        ({"monotnoe": {}}, 'Did you mean "monotone"'),
        ({"weights": [1, 2]}, "one number for each"),
        ({"name": "age"}, "needs a name"),
        ({"weights": "savings"}, "weight is missing"),
        ({"generalise": {"debt": []}}, "band edges"),
        ({"generalise": {"debt": [None]}}, "blank"),
        ({"generalise": {"housing": {"any": {"paid": ["rent", "own"]}}}}, "several levels"),
        ({"generalise": {"housing": {"a": ["rent"], "b": ["rent", "own"]}}}, "two groups"),
        ({"plain": "no"}, "True or False"),
        ({"generalise": 5}, "band edges"),
        ({"min_gain": 5}, "No attribute"),
        ({"generalise": {"housing": [1, 2]}}, "mapping"),
    ],
)
def test_a_setting_that_makes_no_sense_is_an_error(loans, settings, words):
    with pytest.raises(rw.Error, match=words):
        rw.learn(loans, "status", **settings)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_rounded_threshold_parts_the_same_values(ends):
    assert ends[0] < between(*ends) <= ends[1]


def test_thresholds_are_round():
    assert [between(*ends) for ends in [(4873, 5210), (0.231, 0.268), (-7.2, -6.9), (3, 4)]] == [5000, 0.25, -7, 4]


def test_a_row_of_lags_knows_nothing_of_later_rows():
    values = np.random.default_rng(0).normal(size=40).cumsum()
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40), "price": values})
    whole, early = rw.lag_table(frame.sample(frac=1, random_state=0), "price"), rw.lag_table(frame[:20], "price")
    pd.testing.assert_frame_equal(whole.loc[:19].drop(columns="price_next"), early.drop(columns="price_next"))
    assert whole["price_next"][:-1].tolist() == np.where(np.diff(values)[3:] > 0, "up", "down").tolist()


def test_a_series_is_scored_on_its_latest_rows_beside_the_naive_rule():
    zigzag = pd.DataFrame({"level": np.tile([1.5, 3.5], 50)})
    scores = rw.learn_series(zigzag, "level", lags=1, method="cart").origin.scores
    assert (scores["accuracy"], scores["naive"], scores["rows"]) == (1, 0, 20)


def test_a_series_in_tiny_units_still_moves():
    table = rw.lag_table(pd.DataFrame({"level": [1e-12, 3e-12, 2e-12, 2e-12, 0.0, 0.0]}), "level", 1)
    assert table["level_next"][:-1].tolist() == ["down", "flat", "down", "flat"]
    assert rw.lag_table(pd.DataFrame({"level": [100.1, 100.3]}), "level", 1)["level_change_1"].tolist() == [0.2]


def test_a_series_may_exclude_its_order_and_a_faulty_column():
    zigzag = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100), "level": np.tile([1.5, 3.5], 50)})
    zigzag["note"] = [*map(str, range(99)), "stray"]
    assert rw.learn_series(zigzag, "level", 1, method="cart", exclude=["day", "note"]).origin.scores["accuracy"] == 1


def test_copied_rows_do_not_flatter_the_estimate():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(200, 8)).round(2)).assign(y=rng.integers(0, 2, 200))
    scores = rw.learn(pd.concat([noise] * 4), "y", method="c45", validate=True).origin.scores
    assert scores["accuracy"] < 0.6 and scores["rows"] == 800 and "copies" in scores["how"]


def test_equal_rows_of_few_possible_ones_are_separate_cases():
    bits = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (800, 6)))
    scores = rw.learn(bits.assign(y=bits[0] & bits[1]), "y", method="id3", exclude=5, validate=True).origin.scores
    assert (scores["accuracy"], scores["how"]) == (1, "5-fold cross-validation")


def test_rules_are_kept_when_a_fit_for_the_estimate_fails(loans):
    def stop(stage):
        if stage.startswith("Scoring"):
            raise rw.Error("Over the budget.")

    rulebook = rw.learn(loans, "status", method="c45", validate=True, progress=stop)
    assert rulebook.terms and "accuracy" not in rulebook.origin.scores and "budget" in rulebook.origin.scores["how"]


@pytest.mark.parametrize("setting", [{"options": {"decimal": ","}}, {"options": {}}, {"progress": True}])
def test_options_and_progress_of_the_wrong_kind_are_refused(loans, setting):
    with pytest.raises(rw.Error, match=f"{next(iter(setting))} is a"):
        rw.learn(loans, "status", **setting)


def test_equal_rows_of_columns_that_go_together_are_separate_cases():
    rng = np.random.default_rng(0)
    party = rng.random((400, 1)) < 0.5
    votes = pd.DataFrame(party ^ (rng.random((400, 20)) < 0.05)).assign(y=party)
    assert rw.learn(votes, "y", method="c45", validate=True).origin.scores["how"] == "5-fold cross-validation"


@pytest.mark.parametrize(("edge", "spread", "scored"), [(0.5, 0, 600), (0.98, 0, 3000), (0.5, 2, 3000)])
def test_one_fifth_is_scored_only_where_it_holds_enough_evidence(edge, spread, scored):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(3000)}).assign(y=lambda f: f.x > edge)
    origin = rw.learn(frame, "y", method="c45", weights=rng.lognormal(0, spread, 3000), validate=True).origin
    assert origin.scores["rows"] == scored and any("uneven" in note for note in origin.notes) == bool(spread)


def test_rows_with_no_weight_are_counted_in_a_note(loans):
    notes = rw.learn(loans, "status", method="c45", weights=np.arange(len(loans)).clip(6, 7) - 6).origin.notes
    assert any(note.startswith("Left out 7 of") for note in notes)


def test_a_network_is_trained_on_one_thread_and_the_callers_limit_is_kept(loans, monkeypatch):
    seen, solve, pools = set(), np.linalg.solve, ThreadpoolController().select(user_api="blas")

    def watched(*given):
        seen.update(pool["num_threads"] for pool in pools.info())
        return solve(*given)

    monkeypatch.setattr(np.linalg, "solve", watched)
    with pools.limit(limits=2):
        before = pools.info()
        rw.learn(loans[:200], "status", method="neurolinear")
        assert seen == {1} and pools.info() == before


@pytest.mark.parametrize("method", ["auto", "scorecard", "cart"])
def test_every_method_names_a_column_that_gives_the_target_away(method):
    rng = np.random.default_rng(0)
    is_bad = rng.random(400) < 0.3
    table = pd.DataFrame({"age": rng.integers(18, 80, 400), "loss": is_bad * rng.uniform(1, 900, 400), "bad": is_bad})
    notes = [note for note in rw.learn(table, "bad", method=method).origin.notes if "the target away" in note]
    assert len(notes) == 1 and notes[0].startswith("`loss` gives")
