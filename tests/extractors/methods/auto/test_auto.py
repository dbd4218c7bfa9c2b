"""The default method as a user meets it, on made-up tables whose true rule is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.extractors.methods.auto import request
from rulewright.grammar import model as m
from rulewright.grammar.walk import conjuncts, leaves, walk


def normal(rows, columns=5, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns)).round(3)).add_prefix("x")


def noise(rows, seed=1):
    return np.random.default_rng(seed).logistic(size=rows)


def accuracy(rulebook, frame):
    return rw.evaluate(rulebook, frame)["accuracy"]


def chance(rulebook, frame, outcome):
    name = rulebook.decision().name
    decided = rw.Engine(rulebook).decide_frame(frame)
    confidence = decided[f"{name}_confidence"].to_numpy(float)
    return np.where(decided[name] == outcome, confidence, 1 - confidence)


def noted(rulebook, words):
    return any(words in note for note in rulebook.origin.notes)


@pytest.fixture(scope="module")
def loans():
    return make_loans(3000), make_loans(20_000, seed=1)


@pytest.fixture(scope="module")
def learned(loans):
    return rw.learn(loans[0], "status")


def test_a_few_terms_match_boosting(loans, learned):
    train, test = (each.drop(columns="loan_id").astype({"savings": float}) for each in loans)
    x = [pd.get_dummies(each.drop(columns="status")) for each in (train, test)]
    boosting = HistGradientBoostingClassifier().fit(x[0], train["status"]).score(x[1], test["status"])
    assert accuracy(learned, test) > boosting - 0.005 and learned.terms <= 16


def test_a_score_reads_as_a_person_would_write_it(learned):
    (score,) = learned.scores.values()
    assert score.name == "defaulted_score" and rw.parse(str(learned)) == learned
    for line in score.lines:
        assert len(conjuncts(line.when)) <= 3
        assert line.when is None or (isinstance(line.points.value, int) and abs(line.points.value) <= 20)
    numbers = [node.value for node in walk(score) if isinstance(node, m.Const) and not isinstance(node.value, str)]
    assert all(float(f"{number:.2g}") == number for number in numbers)
    assert all(leaf.name.strip("_0123456789").endswith(leaf.outcome) for leaf in leaves(learned.decision()))


@pytest.mark.parametrize("rows", [400, 3000])
def test_confidence_is_calibrated_on_new_rows(loans, rows):
    rulebook, test = rw.learn(loans[0][:rows], "status"), loans[1]
    stated = chance(rulebook, test, "defaulted")
    rows = pd.DataFrame({"stated": stated, "found": test["status"] == "defaulted"})
    bands = rows.groupby(pd.qcut(stated, 10), observed=True).mean()
    assert len(set(stated)) >= 6 and (bands.stated - bands.found).abs().mean() < 0.045


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_policy_comes_back_as_written(seed):
    rng = np.random.default_rng(seed)
    frame = normal(3000).assign(age=rng.integers(18, 80, 3000), pay=rng.lognormal(10.5, 0.5, 3000).round())
    frame["home"] = rng.choice(["own", "rent", "free"], 3000)
    frame["y"] = np.where((frame.age < 23) | ((frame.pay < 32500) & (frame.home == "rent")), "decline", "approve")
    rulebook = rw.learn(frame, "y")
    assert rulebook.terms == 3 and not rulebook.scores and accuracy(rulebook, frame) == 1
    assert "pay < 32500" in str(rulebook)


@pytest.mark.parametrize("plain", [False, True])
def test_tests_that_only_work_together_are_found(plain):
    frame = (normal(3000, 10) > 0).assign(y=lambda f: f.x3 ^ f.x8)
    rulebook = rw.learn(frame, "y", plain=plain)
    assert accuracy(rulebook, frame) == 1 and rulebook.terms <= 4


def test_the_order_of_classes_is_found():
    frame = normal(2500).assign(y=lambda f: np.array(list("DAEBC"))[np.digitize(2 * f.x0 - f.x1, [-2, -0.5, 0.5, 2])])
    rulebook = rw.learn(frame, "y")
    assert rulebook.terms == 2 and len(rulebook.scores) == 1 and accuracy(rulebook, frame) > 0.98


def test_classes_with_no_order_get_a_score_each():
    frame = normal(3000, 4).assign(y=lambda f: (4 * f + np.random.default_rng(1).gumbel(size=f.shape)).idxmax(axis=1))
    rulebook = rw.learn(frame, "y")
    assert (frame.y == frame.iloc[:, :4].idxmax(axis=1)).mean() == pytest.approx(accuracy(rulebook, frame), abs=0.01)
    assert len(rulebook.scores) == 4 and rulebook.terms <= 16


def test_classes_that_are_decided_in_stages_get_a_score_for_each_stage():
    train, test = (
        normal(3000, 6, seed).assign(
            y=lambda f: np.select([f.x0 + f.x1 > 1, f.x2 - f.x3 > 1, f.x4 > f.x5], list("cad"), "b")
        )
        for seed in (0, 1)
    )
    rulebook = rw.learn(train, "y")
    assert accuracy(rulebook, test) > 0.98 and rulebook.terms <= 16 and len(rulebook.scores) == 3
    assert rw.parse(str(rulebook)) == rulebook and rw.evaluate(rulebook, test).auc > 0.995
    assert accuracy(rw.refit(rulebook, test[:400]), train) > 0.94


def test_a_short_policy_for_many_classes_stays_short_through_noise():
    frame = normal(2000, 6).assign(
        y=lambda f: np.select([f.x0 > 1, (f.x1 > 0.5) & (f.x2 < 0), f.x3 < -0.7], list("abc"), "d")
    )
    rulebook = rw.learn(frame.assign(y=frame.y.mask(noise(2000) > 1.7, frame.y[::-1].to_numpy())), "y")
    assert accuracy(rulebook, frame) > 0.99 and rulebook.terms <= 10


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("columns", [3, 4])
def test_parity_is_found_through_noise(plain, columns):
    frame = (normal(2000, 7) > 0).assign(y=lambda f: f.iloc[:, 1 : columns + 1].sum(axis=1) % 2 == 1)
    rulebook = rw.learn(frame.assign(y=frame.y ^ (noise(2000) > 2.5)), "y", plain=plain)
    assert accuracy(rulebook, frame) == 1


def test_a_class_that_one_test_parts_cleanly_does_not_stall_the_search():
    rng = np.random.default_rng(0)
    signs, label = rng.random((18, 30)) < 0.2, rng.integers(18, size=1800)
    frame = pd.DataFrame(signs[label] ^ (rng.random((1800, 30)) < 0.03)).add_prefix("x")
    frame["y"] = [f"kind {each}" for each in label]
    peer = LogisticRegression().fit(frame.iloc[:600, :-1], frame.y[:600]).score(frame.iloc[600:, :-1], frame.y[600:])
    assert accuracy(rw.learn(frame[:600], "y"), frame[600:]) > peer - 0.05


def test_numbers_once_kept_in_single_precision_get_round_knots():
    frame = pd.DataFrame({"price": np.random.default_rng(0).choice([2.9999999, 4, 5, 5.0000001, 6], 2000)})
    rulebook = rw.learn(frame.assign(y=frame.price + noise(2000) > 4.5), "y")
    assert "clip(price, 3, 6)" in str(rulebook)


@pytest.mark.parametrize("budget", [1, 2, 5])
@pytest.mark.parametrize("classes", [2, 3, 14])
@pytest.mark.parametrize("plain", [False, True])
def test_the_budget_is_hard(budget, classes, plain):
    frame = normal(300).assign(y=lambda f: pd.qcut(f.x0 + f.x1 * f.x2, classes, labels=False).map("c{}".format))
    rulebook = rw.learn(frame, "y", max_terms=budget, plain=plain)
    assert 1 <= rulebook.terms <= budget and not (plain and rulebook.scores)


def test_the_curve_rises_and_marks_the_choice(loans):
    rulebook = rw.learn(loans[0][:600], "status", cross_validate_curve=True)
    curve = pd.DataFrame(rulebook.origin.curve)
    assert curve.terms.is_monotonic_increasing and list(curve.terms[curve.chosen]) == [rulebook.terms]
    assert curve.accuracy[0] == pytest.approx((loans[0].status[:600] == "repaid").mean())
    assert curve.accuracy[curve.chosen].item() == pytest.approx(accuracy(rulebook, loans[1]), abs=0.04)


def test_the_same_seed_gives_the_same_rules(loans):
    assert rw.learn(loans[0][:500], "status", seed=3) == rw.learn(loans[0][:500], "status", seed=3)


def test_weights_choose_whose_rule_is_learned():
    frame = normal(2400).assign(y=lambda f: np.where(f.index % 2, f.x0 > 0, f.x1 > 0))
    for heavy, column in ((1, "x0"), (0, "x1")):
        rulebook = rw.learn(frame, "y", max_terms=1, weights=np.where(frame.index % 2 == heavy, 50.0, 1))
        assert list(rulebook.attributes) == [column]


@pytest.mark.parametrize("plain", [False, True])
def test_costs_lower_the_cost_on_new_rows(loans, plain):
    def cost(**settings):
        given = rw.Engine(rw.learn(loans[0], "status", plain=plain, **settings)).decide_frame(loans[1])["status"]
        return ((given.astype(str) != loans[1].status) * np.where(loans[1].status == "defaulted", 6, 1)).sum()

    assert cost(costs={"defaulted": 6}) < 0.85 * cost()


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("rows", [500, 2500])
def test_a_monotone_effect_holds_even_against_the_data(plain, rows):
    frame = normal(rows).assign(y=lambda f: 3 * np.sin(2 * f.x0) + f.x1 * f.x0 - f.x1 + f.x2 + noise(rows) > 0)
    rulebook = rw.learn(frame, "y", plain=plain, monotone={"x0": True, "x1": False})
    assert "x0" in rulebook.attributes
    for column, sign in (("x0", 1), ("x1", -1)):
        chances = [chance(rulebook, frame[:150].assign(**{column: value}), True) for value in np.linspace(-3, 3, 13)]
        assert (sign * np.diff(chances, axis=0) >= -1e-9).all()


@pytest.mark.parametrize("plain", [False, True])
def test_a_rare_class_gets_useful_rules_and_a_note(plain):
    train, test = (
        normal(20_000, seed=s).assign(y=lambda f, s=s: f.x0 + f.x1 + noise(20_000, s + 9) > 5.5) for s in (0, 1)
    )
    rulebook = rw.learn(train, "y", plain=plain)
    flagged = rw.Engine(rulebook).decide_frame(test)["y"].to_numpy(bool)
    assert noted(rulebook, "is rare") and rw.evaluate(rulebook, test)["auc"] > 0.72
    assert test.y[flagged].mean() > 3 * test.y.mean()
    assert chance(rulebook, test, True).mean() == pytest.approx(test.y.mean(), rel=0.25)


def test_a_column_that_gives_the_target_away_is_named(loans, learned):
    frame = loans[0].sort_values("status")
    leaky = frame.assign(recovered=(frame.status == "defaulted") * frame.amount * 0.4, branch=np.arange(3000) % 2)
    (note,) = [note for note in rw.learn(leaky, "status").origin.notes if "away" in note]
    assert note.startswith("`recovered` gives") and not noted(learned, "away")


def test_noise_is_called_a_guess():
    rulebook = rw.learn(normal(2500).assign(y=noise(2500) > 0), "y")
    assert noted(rulebook, "close to a guess") and rulebook.terms == 1


def test_dates_orders_booleans_and_gaps_are_tested_in_their_own_terms():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, 3000), unit="D"),
            "grade": pd.Categorical(rng.choice(list("ABCD"), 3000), list("DCBA"), ordered=True),
            "insured": rng.random(3000) < 0.5,
            "score": normal(3000).x0.mask(rng.random(3000) < 0.4),
        }
    )
    signs = (frame.opened >= "2022-03-01") * 1 + (frame.grade >= "B") + frame.insured + frame.score.isna()
    rulebook = rw.learn(frame.assign(y=signs >= 3), "y")
    assert rulebook.terms == 4 and accuracy(rulebook, frame.assign(y=signs >= 3)) == 1
    assert all(words in str(rulebook) for words in ("opened >= 2022-03-01", 'grade >= "B"', "score is missing"))


def test_a_wide_table_is_screened():
    frame = normal(300, 600).assign(y=lambda f: f.x5 + f.x577 > 0)
    assert set(rw.learn(frame, "y").attributes) == {"x5", "x577"}


def test_a_long_table_is_sampled_but_its_confidences_use_every_row(monkeypatch):
    monkeypatch.setattr(request, "MOST_ROWS", 3000)
    frame = normal(40_000).assign(y=lambda f: 2 * f.x0 - f.x1 + noise(40_000) > 3)
    rulebook = rw.learn(frame, "y")
    assert set(rulebook.attributes) == {"x0", "x1"}
    for leaf in leaves(rulebook.decision()):
        assert leaf.confidence == pytest.approx(leaf.support / sum(dict(leaf.rule.seen).values()), abs=0.03)


@pytest.mark.parametrize("seed", range(25))
def test_any_small_awkward_table_gives_rules_that_decide_every_row(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([6, 12, 45, 130]))
    makers = [
        lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-200, 200),
        lambda: rng.integers(3, size=rows),
        lambda: rng.choice(["a", "b", 'c "d"'], rows, p=[0.8, 0.15, 0.05]),
        lambda: rng.random(rows) < 0.3,
        lambda: np.ones(rows),
    ]
    columns = [pd.Series(makers[at]()) for at in (0, *rng.integers(len(makers), size=rng.integers(4)))]
    frame = pd.concat([each.mask(rng.random(rows) < rng.choice([0, 0.6])) for each in columns], axis=1).add_prefix("x")
    frame["y"] = np.r_[0, 1, rng.choice(3, rows - 2, p=rng.dirichlet([0.5] * 3))]
    frame.loc[:1, "x0"] = 0.5, 1.5
    rulebook = rw.learn(frame, "y", plain=seed % 3 == 0, weights=rng.lognormal(0, seed % 2 * 3, rows))
    assert rw.parse(str(rulebook)) == rulebook and rw.evaluate(rulebook, frame)["undecided"] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": {"defalted": 5}}, 'Did you mean "defaulted"'),
        ({"costs": {"defaulted": -1}}, "must be a number"),
        ({"costs": {"defaulted": 0}}, "would cost nothing"),
        ({"costs": {"repaid": {"repaid": 2}}}, "no error"),
        ({"costs": 5}, "maps a class"),
        ({"monotone": {"incme": "repaid"}}, 'Did you mean "income"'),
        ({"monotone": {"income": 1}}, "no class"),
        ({"monotone": {"housing": "repaid"}}, "no order"),
        ({"monotone": ["income"]}, "maps a column"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused(loans, settings, message):
    with pytest.raises(rw.Error, match=message):
        rw.learn(loans[0][:100], "status", **settings)


@pytest.mark.parametrize("plain", [False, True])
def test_a_pure_pocket_of_a_rare_class_gets_a_high_confidence_and_a_lucky_one_does_not(plain):
    frame = normal(3000).assign(flag=np.arange(3000) < 30)
    rulebook = rw.learn(frame.assign(y=frame["flag"]), "y", plain=plain)
    assert chance(rulebook, frame, True)[:30].min() > 0.85 and not noted(rulebook, "hardly ever")
    frame = normal(3000)
    assert chance(rw.learn(frame.assign(y=np.arange(3000) < 30), "y", plain=plain), frame, True).max() < 0.15


def test_moving_the_cutoff_keeps_the_warning_of_a_leak():
    frame = normal(200)
    moved = rw.learn(frame.assign(y=frame["x0"] > 0), "y")
    for cutoff in (0.2, 0.4):
        moved = rw.move_cutoff(moved, True, cutoff)
    assert noted(moved, "gives the target away") and noted(moved, "at least 0.4") and not noted(moved, "at least 0.2")


def test_eighty_rows_of_a_rare_class_are_enough_to_rank_by_and_shuffled_ones_are_a_guess():
    train, test = (
        normal(8000, 8, seed=s).assign(y=lambda f, s=s: f.iloc[:, :5].sum(axis=1) / 2 + noise(8000, s + 9) > 5.2)
        for s in (2, 3)
    )
    rulebook = rw.learn(train, "y")
    peer = LogisticRegression().fit(train.drop(columns="y"), train.y).decision_function(test.drop(columns="y"))
    assert not noted(rulebook, "close to a guess")
    assert rw.evaluate(rulebook, test)["auc"] > roc_auc_score(test.y, peer) - 0.08
    for seed in range(5):
        assert noted(rw.learn(train.assign(y=np.random.default_rng(seed).permutation(train.y)), "y"), "to a guess")


@pytest.mark.parametrize("policy", ["x0 >= 1.63 and x1 >= 1.37", "x0 >= 2.57", "x0 < -2.57"])
def test_rounding_does_not_let_the_common_class_into_a_rare_ones_rule(policy):
    train, test = (normal(rows, seed=rows).assign(y=lambda f: f.eval(policy)) for rows in (8000, 100_000))
    rulebook = rw.learn(train, "y")
    flagged = chance(rulebook, test, True) > 0.8
    assert not rulebook.scores and test.y[flagged].mean() > 0.9 and flagged[test.y].mean() > 0.85


@pytest.mark.parametrize("sign", [1, -1])
def test_one_number_that_is_cut_once_needs_no_score(sign):
    frame = pd.DataFrame({"late": np.arange(30) % 3}).assign(y=lambda f: sign * (f.late - 1) + noise(30, 2) > 1)
    rulebook = rw.learn(frame, "y")
    assert len(leaves(rulebook.decision())) == 2 and not rulebook.scores
    assert (sign * np.diff(chance(rulebook, frame[:3], True)) >= 0).all()


def test_oversampling_gives_the_rules_that_weights_would(loans):
    frame = loans[0][:500].drop(columns="loan_id")
    repeats = np.where(frame.status == "defaulted", 4, 1)
    copied = rw.learn(frame.loc[frame.index.repeat(repeats)], "status", cross_validate_curve=True)
    weighted = rw.learn(frame, "status", weights=repeats, cross_validate_curve=True)
    assert noted(copied, "are copies") and not noted(weighted, "are copies")
    assert copied.terms <= weighted.terms + 3
    assert rw.evaluate(copied, loans[1])["auc"] > rw.evaluate(weighted, loans[1])["auc"] - 0.02
    best = [max(point["accuracy"] for point in each.origin.curve) for each in (copied, weighted)]
    assert best[0] == pytest.approx(best[1], abs=0.04)


def test_the_worse_guess_is_not_given_to_most_rows():
    frame = pd.DataFrame({"group": np.arange(1000) % 10 == 0, "y": np.arange(1000) % 10 > 6})
    rulebook = rw.learn(frame, "y")
    assert accuracy(rulebook, frame) == 0.7 and noted(rulebook, "No rule gives true")
    assert rw.Engine(rw.move_cutoff(rulebook, True, 0.2)).decide_frame(frame)["y"].sum() == 900


def test_a_monotone_column_may_be_left_out_for_its_gain():
    frame = normal(300).assign(y=lambda f: f.x0 > 0)
    assert list(rw.learn(frame, "y", monotone={"x1": True}, min_gain=0.2).attributes) == ["x0"]


@pytest.mark.parametrize("names", [{"A+": "a_plus", "A": "a", "A-": "a_minus"}, {"हाँ": "हाँ", "नहीं": "नहीं"}])
def test_a_bands_name_tells_its_class(names):
    frame = normal(2100).assign(y=lambda f: pd.qcut(f.x0 + f.x1 + noise(2100) / 3, len(names), list(names)))
    rulebook = rw.learn(frame, "y")
    assert all(end.name.rstrip("_0123456789").endswith(names[end.outcome]) for end in leaves(rulebook.decision()))
    assert rw.parse(str(rulebook)).statements == rulebook.statements
