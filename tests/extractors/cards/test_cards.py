"""Scaling, refitting and cut-offs, against scikit-learn and against counts made from the engine's own answers."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.grammar.walk import leaves

LOANS = make_loans(2000)
BAD = (LOANS["status"] == "defaulted").to_numpy()
DECLARED = "attribute debt: number. attribute income: number. attribute late_payments: integer. attribute age: integer."
SCORE = "score s { 100. -10 * late_payments - 50 * debt / income. 5 if income > 50000. }"
CURVE = 'chance "repaid": logistic((s - 70) / 12). chance "defaulted": the rest.'
GRADES = {
    "from the top": 'a: if s >= 90 then "repaid". b: if s > 70 then "repaid". c: otherwise "defaulted".',
    "from the bottom": 'a: if s <= 50 then "defaulted". b: if s < 70 then "defaulted". c: otherwise "repaid".',
}


def written(rules=GRADES["from the top"], curve=CURVE, score=SCORE):
    return rw.parse(f"{DECLARED} {score} decision status {{ {rules} {curve} }}")


@pytest.fixture(scope="module", params=["learned", *GRADES, "bent"])
def card(request):
    if request.param == "bent":
        curve = (
            'chance "defaulted": interpolate(s, -100: 0.999, 40: 0.9, 70: 0.5, 106: 0.01). chance "repaid": the rest.'
        )
        return written(curve=curve)
    return (
        rw.learn(LOANS, "status", method="scorecard") if request.param == "learned" else written(GRADES[request.param])
    )


def decided(rulebook, frame=LOANS):
    found = rw.Engine(rulebook).decide_frame(frame, probabilities=True, scores=True)
    return found.rename(columns={"status_probability_defaulted": "chance", next(iter(rulebook.scores), ""): "score"})


def assert_counts_are_true(rulebook):
    rules = decided(rulebook)["status_rule"]
    for leaf in leaves(rulebook.decision()):
        assert (
            not leaf.rule.seen or dict(leaf.rule.seen) == LOANS["status"][rules == leaf.name].value_counts().to_dict()
        )


@pytest.mark.parametrize("outcome", ["repaid", "defaulted"])
def test_a_scale_holds_and_hardly_moves_a_record(card, outcome):
    scaled = rw.scale(card, outcome, points=500, odds=8, double=45)
    old, new = decided(card), decided(scaled)
    own = new["chance"] if outcome == "defaulted" else 1 - new["chance"]
    assert np.allclose(own / (1 - own), 8 * 2 ** ((new["score"] - 500) / 45))
    assert (old["status_rule"] == new["status_rule"]).mean() > 0.96 and rw.parse(str(scaled)) == scaled
    assert "interpolate" in str(card) or np.allclose(old["chance"], new["chance"], atol=0.02)
    assert_counts_are_true(scaled)


def test_a_scale_that_needs_no_rounding_keeps_every_grade_and_count():
    card = rw.learn(LOANS, "status", method="scorecard")
    assert rw.scale(card, "repaid") == card
    flipped = rw.scale(card, "defaulted", points=100, odds=1, double=40)
    assert decided(flipped)["status_rule"].equals(decided(card)["status_rule"])
    assert [leaf.rule.seen for leaf in leaves(flipped.decision())] == [
        leaf.rule.seen for leaf in leaves(card.decision())
    ]


@pytest.mark.parametrize("double", [1, 3, 7, 15])
def test_rounding_moves_only_the_records_that_its_note_warns_of(double):
    card = rw.learn(LOANS, "status", method="scorecard")
    scaled = rw.scale(card, "repaid", double=double)
    reach = float(re.search(r"by up to ([\d.]+) points.*at the cut-off its decision", scaled.origin.notes[-1])[1])
    old, new = decided(card), decided(scaled)
    exact = 600 + (old["score"] - 600) * double / 20
    assert (new["score"] - exact).abs().max() <= reach
    assert (old["status"] != new["status"]).mean() < 0.02


def test_a_score_that_something_else_reads_is_left_alone():
    shared = rw.parse(f"{written()} decision vip {{ if s > 95 then true. otherwise false. }}")
    with pytest.raises(rw.Error, match="what else reads it: vip"):
        rw.scale(shared, "repaid", decision="status")
    with pytest.raises(rw.Error, match="what else reads this score: vip"):
        rw.refit(shared, LOANS, decision="status")
    with pytest.raises(rw.Error, match="refit gives it chances"):
        rw.scale(written(curve=""), "repaid")


@pytest.mark.parametrize("curve", [CURVE, ""])
@pytest.mark.parametrize("score", [SCORE, "score s { 0 * late_payments + 0 * debt / income. 0 if income > 50000. }"])
def test_a_refit_gives_the_chances_of_a_logistic_regression(curve, score):
    old = written(curve=curve, score=score)
    new = rw.refit(old, LOANS)
    x = np.column_stack([LOANS["late_payments"], LOANS["debt"] / LOANS["income"], LOANS["income"] > 50000])
    expected = LogisticRegression(C=1e6).fit(x, BAD).predict_proba(x)[:, 1]
    assert np.allclose(decided(new)["chance"], expected, atol=0.03) and rw.parse(str(new)) == new
    assert [(a.conditions, a.outcome) for a in leaves(new.decision())] == [
        (a.conditions, a.outcome) for a in leaves(old.decision())
    ]
    assert all(leaf.rule.seen for leaf in leaves(new.decision()))
    assert_counts_are_true(new)


def test_a_refit_keeps_a_shape_unless_it_is_freed():
    bins = " ".join(f"if age < {edge} then {edge}." for edge in range(24, 60, 3))
    old = written(score=f"score s {{ first {{ {bins} otherwise 60. }} }}")
    held, free = (
        np.diff([rule.then for rule in rw.refit(old, LOANS, free=free).scores["s"].lines[-1].points.rules])
        for free in ((), "age")
    )
    assert (held >= 0).all() and (free < 0).any()


@pytest.mark.parametrize("policy", ["first", "best", "vote"])
def test_a_rule_list_gets_counts_and_confidences(policy):
    rules = """late: if late_payments > 1 then "defaulted" confidence 0.1 support 5.
        rich: if income > 60000 then "repaid" confidence 0.2. rest: otherwise "repaid" confidence 0.3."""
    frame = LOANS.assign(status=LOANS["status"].mask(LOANS.index == 0))
    new = rw.refit(rw.parse(f"{DECLARED} decision status {policy} {{ {rules} }}"), frame)
    late = leaves(new.decision())[0]
    assert late.confidence == pytest.approx(BAD[LOANS["late_payments"] > 1].mean(), abs=0.01) and late.support > 5
    assert sum(count for leaf in leaves(new.decision()) for _, count in leaf.rule.seen) == 1999
    assert "Left out 1 of 2,000 rows" in new.origin.notes[1]


def test_a_score_for_each_class_is_refitted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 2))
    y = np.array(["a", "b", "c"])[(np.column_stack([2 * x, 0 * x[:, 0]]) + rng.gumbel(size=(1500, 3))).argmax(axis=1)]
    scores = " ".join(f"score s{c} {{ 1 * p. 1 * q. }}" for c in "abc")
    chances = " ".join(f'chance "{c}" in proportion to exp(s{c} / 10).' for c in "abc")
    rules = 'if sa >= sb and sa >= sc then "a". if sb >= sc then "b". otherwise "c".'
    frame = pd.DataFrame({"p": x[:, 0], "q": x[:, 1], "y": y})
    new = rw.refit(
        rw.parse(f"attribute p: number. attribute q: number. {scores} decision y {{ {rules} {chances} }}"), frame
    )
    found = rw.Engine(new).decide_frame(frame, probabilities=True)[[f"y_probability_{c}" for c in "abc"]]
    assert np.allclose(found, LogisticRegression(C=0.5).fit(x, y).predict_proba(x), atol=0.03)


def test_a_refit_reads_the_facts_of_a_knowledge_base():
    rules = written(score="relation risky(age: integer). score s { 0 if risky(age). }")
    with rw.KnowledgeBase() as kb:
        kb.add(rules)
        kb.insert("risky", pd.DataFrame({"age": range(30)}))
        assert rw.refit(kb, LOANS).scores["s"].lines[-1].points.value < 0


@pytest.mark.parametrize("outcome", ["defaulted", "repaid"])
@pytest.mark.parametrize("chance", [0, 0.07, 0.33, 0.5, 0.91, 1])
def test_a_cutoff_falls_anywhere_on_the_curve(card, outcome, chance):
    old = decided(card)["chance"]
    own = old if outcome == "defaulted" else 1 - old
    clear = (own - chance).abs() > 1e-6
    for frame in (None, LOANS):
        moved = rw.move_cutoff(card, outcome, chance, frame=frame)
        new = decided(moved)
        assert ((new["status"] == outcome) == (own >= chance))[clear].all() and new["chance"].equals(old)
        assert_counts_are_true(moved)


def test_cutoffs_by_rate_and_profit_are_the_best_of_all(card):
    chances = decided(card)["chance"].to_numpy()
    every = [chances <= level for level in np.unique(chances)]

    def approved(**way):
        return (decided(rw.move_cutoff(card, "defaulted", frame=LOANS, **way))["status"] == "repaid").to_numpy()

    def profit(rows):
        return 1000 * (rows & ~BAD).sum() - LOANS["amount"][rows & BAD].sum()

    assert approved(approval_rate=0.6).sum() == min(rows.sum() for rows in every if rows.mean() >= 0.6)
    assert approved(bad_rate=0.15).sum() == max(rows.sum() for rows in every if BAD[rows].mean() <= 0.15)
    assert profit(approved(gain=1000, loss="amount")) == max(map(profit, every))
    table = rw.cutoff_table(card, LOANS, gain=1000, loss="amount", steps=None)
    assert table["profit"].tolist() == list(map(profit, every))
    assert np.allclose(table["bad_rate"], [BAD[rows].mean() for rows in every])


def test_knock_out_rules_stay_and_grades_can_be_set():
    rules = written(f'young: if age < 25 then "defaulted". {GRADES["from the top"]}')
    moved = rw.move_cutoff(rules, "defaulted", frame=LOANS, approval_rate=0.7, grades=5)
    given = decided(moved)["status"]
    assert (given[LOANS["age"] < 25] == "defaulted").all() and (given == "repaid").mean() == pytest.approx(
        0.7, abs=0.002
    )
    assert len(leaves(moved.decision())) == 6
    unlabelled = rw.move_cutoff(rules, "defaulted", frame=LOANS.drop(columns="status"), approval_rate=0.7)
    assert decided(unlabelled)["status"].equals(given)


def test_new_grades_keep_the_cutoff(card):
    kept, cut = rw.refit(card, LOANS), rw.refit(card, LOANS, grades=6)
    assert len(leaves(cut.decision())) == 6 and decided(cut)["status"].equals(decided(kept)["status"])


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ({}, "in one way"),
        ({"chance": 0.1, "bad_rate": 0.1}, "in one way"),
        ({"approval_rate": 0.5}, "need a table"),
        ({"frame": LOANS, "approval_rate": 70}, "write 0.7"),
        ({"frame": LOANS, "gain": 1}, "both a gain and a loss"),
        ({"frame": LOANS, "gain": 1, "loss": "housing"}, "must be a number"),
        ({"frame": LOANS.drop(columns="status"), "bad_rate": 0.1}, "true outcomes"),
    ],
)
def test_a_cutoff_that_cannot_be_chosen_is_refused(way, message):
    with pytest.raises(rw.Error, match=message):
        rw.move_cutoff(written(), "defaulted", **way)


def test_strong_effects_are_not_shrunk_away():
    frame = pd.DataFrame({"x": np.linspace(-1, 1, 200)}).assign(y=lambda rows: rows["x"] > 0)
    rules = "if s >= 0 then true. otherwise false. chance true: logistic(s / 10). chance false: the rest."
    new = rw.refit(rw.parse(f"attribute x: number. score s {{ 1 * x. }} decision y {{ {rules} }}"), frame)
    assert rw.Engine(new).decide({"x": 0.2}).probabilities()[True] > 0.99


@pytest.mark.parametrize(
    "measure",
    [
        lambda frame: rw.evidence(written(), frame, outcome="defaulted").bad,
        lambda frame: rw.evidence(written(), frame).bad,
        lambda frame: rw.cutoff_table(written(), frame, "defaulted")["bad_rate"].tolist(),
        lambda frame: str(rw.move_cutoff(written(), "defaulted", frame=frame, bad_rate=0.2)),
    ],
)
def test_a_third_outcome_is_not_counted_as_good(measure):
    third = BAD & (np.arange(len(BAD)) % 3 == 0)
    with pytest.raises(rw.DataError, match=f'Row {third.argmax() + 1}: "status" holds "written off"'):
        measure(LOANS.assign(status=LOANS["status"].mask(third, "written off")))
    assert measure(LOANS.assign(status=LOANS["status"].mask(third)))


@pytest.mark.parametrize("change", [lambda rules: rw.scale(rules, 1), lambda rules: rw.move_cutoff(rules, 1, 0.2)])
def test_an_amount_has_no_scale_or_cutoff(change):
    with pytest.raises(rw.DataError, match='"limit" gives an amount'):
        change(rw.parse(f"{DECLARED} {SCORE} decision limit {{ otherwise 10 * s. }}"))


def test_a_refit_takes_a_class_whose_score_is_only_base_points():
    text = """attribute age: integer. score own { 0 if age > 40. } score rent { 0 if age < 30. } score free { 0. }
    decision housing { if own > rent then "own". otherwise "rent". chance "own" in proportion to exp(own).
    chance "rent" in proportion to exp(rent). chance "free" in proportion to exp(free). }"""
    chances = rw.Engine(rw.refit(rw.parse(text), LOANS)).decide_frame(LOANS, probabilities=True)
    assert chances["housing_probability_free"].mean() == pytest.approx((LOANS["housing"] == "free").mean(), abs=0.02)


def test_a_refit_of_a_vote_counts_each_rule_on_all_the_rows_that_pass_it():
    text = """decision status vote { late: if late_payments > 1 then "defaulted" confidence 0.5.
    young: if age < 40 then "repaid" confidence 0.5. otherwise "repaid" confidence 0.5. }"""
    late, young, _ = leaves(rw.refit(rw.parse(DECLARED + text), LOANS).decision())
    assert late.confidence == pytest.approx(BAD[LOANS["late_payments"] > 1].mean(), abs=0.01)
    assert young.confidence == pytest.approx(1 - BAD[LOANS["age"] < 40].mean(), abs=0.01)


RATINGS = rw.parse("""
attribute x: number.
score s { x. }
decision rating {
  top: if s >= 10 then "A" confidence 0.8. middle: if s >= 0 then "B" confidence 0.6. low: otherwise "C" confidence 0.8.
  chance "A": logistic((s - 10) / 3). chance "A" or "B": logistic(s / 3). chance "C": the rest.
}""")


@pytest.mark.parametrize("outcome", "ABC")
@pytest.mark.parametrize("chance", [0, 0.05, 0.2, 0.6, 0.9])
def test_one_of_many_ordered_classes_is_given_just_where_its_own_chance_reaches_the_cutoff(outcome, chance):
    x = np.linspace(-30.01, 40, 2000)
    top, upper = 1 / (1 + np.exp((10 - x) / 3)), 1 / (1 + np.exp(-x / 3))
    is_reached = {"A": top, "B": upper - top, "C": 1 - upper}[outcome] >= chance
    before, after = (
        rw.Engine(rules).decide_frame(pd.DataFrame({"x": x}))["rating"]
        for rules in (RATINGS, rw.move_cutoff(RATINGS, outcome, chance))
    )
    assert ((after == outcome) == is_reached).all()
    assert (after == before)[~is_reached & (before != outcome)].all()


@pytest.mark.parametrize("outcome", "ABC")
def test_an_approval_rate_is_met_exactly_among_many_ordered_classes(outcome):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(5, 8, 200)})
    moved = RATINGS
    for rate in (0.9, 0.55):
        moved = rw.move_cutoff(moved, outcome, frame=table, approval_rate=rate)
        assert (rw.Engine(moved).decide_frame(table)["rating"] != outcome).mean() == rate


def test_another_word_for_a_class_is_not_counted_as_a_third():
    rules = rw.learn(LOANS[:300], "status", method="cart")
    later = LOANS.assign(status=LOANS["status"].mask(BAD & (LOANS.index % 2 == 0), "written off"))
    with pytest.raises(rw.DataError, match=r'"written off", which is no class'):
        rw.evaluate(rules, later)


def test_a_refit_keeps_the_points_of_a_gap_that_no_row_has():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 2000)
    table = pd.DataFrame({"x": x, "z": 1, "status": np.where(rng.random(2000) < 0.3 - 0.2 * x, "bad", "good")})
    rules = rw.parse("""
        attribute x: integer optional. attribute z: integer optional.
        score s { 500. first { if x is missing then 0. if x < 1 then 60. otherwise 100. } -25 if z is missing. }
        decision status {
          if s >= 550 then "good". otherwise "bad".
          chance "good": odds 9 where s is 600, doubling every 20. chance "bad": the rest.
        }""")
    records = pd.DataFrame({"x": [None, 0, 1, 1], "z": [1, 1, 1, None]})
    gap, low, high, other_gap = rw.Engine(rw.refit(rules, table)).decide_frame(records, scores=True)["s"]
    assert (low + high) / 2 - gap == pytest.approx(80, abs=2) and high - other_gap == 25
