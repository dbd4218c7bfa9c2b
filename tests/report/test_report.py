"""The report's figures against scikit-learn, scipy and pandas, and its ways in and out."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

import rulewright as rw
from examples.make_loans import make_loans
from rulewright.cli import main
from rulewright.grammar.html.listing import colours
from rulewright.report import graphs, report, write_report
from rulewright.report.statistics import psi_by_chance, psi_parts, roc, share
from rulewright.report.tree import branches

WRITTEN = """
attribute age: integer from 18 to 120.
attribute housing: {"rent", "own"}.
decision risk first { young: if age < 30 then "bad". if housing = "own" then "good". }
decision offer first { if risk = "good" then "yes". otherwise "no". }
"""


@pytest.fixture(scope="module")
def loans():
    return make_loans(1500)


@pytest.fixture(scope="module")
def rulebook(loans):
    return rw.learn(loans, "status")


@pytest.fixture(scope="module")
def later():
    frame = make_loans(800, seed=5)
    return frame.assign(debt=frame.debt * 2)


# From Newcombe (1998), "Two-sided confidence intervals for the single proportion".
@pytest.mark.parametrize(
    ("hits", "rows", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_intervals_are_wilsons(hits, rows, interval):
    found = share(hits, rows)
    assert (found.low, found.high) == pytest.approx(interval, abs=1e-4)


def test_the_interval_of_auc_is_that_of_resampled_rows():
    rng = np.random.default_rng(0)
    chances = rng.integers(0, 10, 500) / 10
    positive = rng.random(500) < chances
    areas = [metrics.roc_auc_score(positive[rows], chances[rows]) for rows in rng.integers(0, 500, (300, 500))]
    found = roc(chances, positive).area
    assert (found.low, found.high) == pytest.approx(np.quantile(areas, [0.025, 0.975]), abs=0.01)


def test_chance_alone_passes_its_mark_one_time_in_twenty():
    rng, shares = np.random.default_rng(0), [0.1, 0.2, 0.3, 0.4]
    pairs = zip(rng.multinomial(2000, shares, 1000), rng.multinomial(500, shares, 1000))
    assert np.mean([psi_parts(a, b).sum() > psi_by_chance(a, b) for a, b in pairs]) == pytest.approx(0.05, abs=0.02)


def test_an_empty_bin_counts_only_if_it_should_not_be_empty():
    assert psi_parts(np.array([99_999, 1]), np.array([10, 0])).sum() < 1e-6
    assert 1 < psi_parts(np.array([1000, 0]), np.array([500, 500])).sum() < np.inf


def test_accuracy_agrees_with_scikit_learn(rulebook, later):
    found = report(rulebook, later).reviews[0].performance
    results = rw.Engine(rulebook).decide_frame(later, probabilities=True)
    chance, bad = results.status_probability_defaulted, later.status == "defaulted"
    matrix = metrics.confusion_matrix(later.status, results.status, labels=list(found.classes))
    assert found.confusion[:, :-1].tolist() == matrix.tolist()
    assert found.accuracy.value == pytest.approx(metrics.accuracy_score(later.status, results.status))
    curve = found.curves["defaulted"]
    false, true, _ = metrics.roc_curve(bad, chance, drop_intermediate=False)
    assert np.allclose([curve.false, curve.true], [false, true])
    assert curve.area.value == pytest.approx(metrics.roc_auc_score(bad, chance))
    for value, _, recall, precision in found.by_class():
        assert recall.value == pytest.approx(metrics.recall_score(later.status, results.status, pos_label=value))
        assert precision.value == pytest.approx(metrics.precision_score(later.status, results.status, pos_label=value))


def test_calibration_and_each_rules_rows(loans, later):
    rulebook = rw.learn(loans, "status", method="cart", max_terms=4)
    review, results = report(rulebook, later).reviews[0], rw.Engine(rulebook).decide_frame(later, probabilities=True)
    came_true = (later.status == "defaulted").groupby(results.status_probability_defaulted).mean()
    assert np.allclose([(x, y.value) for x, y in review.performance.calibration], list(came_true.items()))
    assert sorted(filter(None, review.decided)) == sorted(results.status_rule.value_counts())


def psi(before, now):
    shares = pd.concat([before.value_counts(normalize=True), now.value_counts(normalize=True)], axis=1).to_numpy()
    return ((shares[:, 1] - shares[:, 0]) * np.log(shares[:, 1] / shares[:, 0])).sum()


def test_drift_agrees_with_pandas_and_needs_no_target(rulebook, loans, later):
    made = report(rulebook, later.drop(columns="status"))
    review, engine = made.reviews[0], rw.Engine(rulebook)
    edges = [-np.inf, *loans.debt.quantile(np.arange(1, 10) / 10, interpolation="lower"), np.inf]
    assert review.drift[0].name == "debt"
    assert review.drift[0].psi == pytest.approx(psi(pd.cut(loans.debt, edges), pd.cut(later.debt, edges)))
    assert review.rule_drift.psi == pytest.approx(psi(*(engine.decide_frame(f).status_rule for f in (loans, later))))
    assert "confusion" not in made.pictures
    assert 'no column "status"' in made.notices[0]


def test_a_new_category_is_drift_and_its_rows_are_refused(loans, later):
    rulebook = rw.learn(loans[["employment", "months", "status"]], "status", method="id3")
    made = report(rulebook, later.assign(employment=later.employment.mask(later.index < 200, "a secret")))
    review = made.reviews[0]
    assert (review.refused, review.unmatched, review.bad_cells) == (200, 0, {"employment": 200})
    assert (review.drift[0].moved.name, review.drift[0].moved.now) == ("(other values)", 0.25)
    assert review.performance.confusion[:, -1].sum() == 200
    assert "a secret" not in made.html


def test_it_knows_the_training_table(rulebook, loans, later, tmp_path):
    def fitted(rules, table):
        return report(rules, table).reviews[0].fitted

    loans.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(tmp_path / "shuffled.csv", index=False)
    assert fitted(rulebook, tmp_path / "shuffled.csv")
    assert fitted(rulebook, loans.drop(columns="status"))
    assert fitted(rulebook, pd.concat([loans, later.assign(status=None)]))
    assert fitted(rulebook, loans[1:]) is fitted(rulebook, later) is False
    text = rw.parse(str(rulebook))
    assert (fitted(text, loans), fitted(text, later)) == (True, None)
    words = "This is the table that the rules were fitted on."
    assert words in report(rulebook, loans).html
    assert words not in report(rulebook, later).html


def test_group_rates_agree_with_pandas(rulebook, later):
    groups = report(rulebook, later, groups=["Housing", "savings", "loan_id"]).reviews[0].groups
    given = rw.Engine(rulebook).decide_frame(later).status
    rates, right = (each.groupby(later.housing).mean() for each in (given == "repaid", given == later.status))
    assert {g.name: g.rates["repaid"].value for g in groups["housing"]} == pytest.approx(rates.to_dict())
    assert {g.name: g.accuracy.value for g in groups["housing"]} == pytest.approx(right.to_dict())
    first, *_, gaps = groups["savings"]
    assert first.rows == (later.savings <= int(first.name.removeprefix("up to "))).sum()
    assert (gaps.name, gaps.rows) == ("(missing)", later.savings.isna().sum())
    assert (groups["loan_id"][-1].name, groups["loan_id"][-1].rows) == ("(other values)", 780)


def test_the_semantic_network_leads_where_mentions_does(rulebook):
    decision = rulebook.decision()
    arcs = graphs.semantic_network(rulebook, decision, colours(decision), ()).arcs
    graph = nx.DiGraph(arc[:2] for arc in arcs)
    paths = {(b.name, a.name) for a in graph if a.layer == 0 for b in nx.descendants(graph, a) if b.layer == 2}
    assert paths == set(rw.Engine(rulebook).kb.rows("mentions"))


def test_a_folded_tree_accounts_for_every_rule(loans):
    rulebook = rw.learn(loans, "status", method="id3")
    rows = branches(rulebook.decision())
    assert any(len(row.ends) > 1 for row in rows)
    assert sum(size for row in rows for leaf in row.ends for _, size in leaf.rule.seen) == len(loans)


def test_written_rules_with_several_decisions():
    rulebook = rw.parse(WRITTEN + 'attribute size: number. decision box first { if size > 1 then "big". }')
    frame = pd.DataFrame({"age": [20, 40, 40, 5], "housing": ["own", "own", "rent", None], "risk": "bad"})
    made = report(rulebook, frame, groups="housing")
    risk, offer, box = made.reviews
    assert (risk.decided, risk.unmatched, risk.refused, risk.performance.accuracy.value) == ([1, 1], 1, 1, 0.25)
    assert (offer.performance, offer.decided, box.rows) == (None, [1, 2], 0)
    assert "box: The table was not used for this decision." in made.notices[-1]
    assert risk.bad_cells == {"age": 1, "housing": 1}
    assert "2 of 4 rows got no decision" in made.html
    assert "The decision risk, which these rules read" in report(rulebook, decision="offer").html


@pytest.mark.parametrize(
    "text",
    [
        "decision d first { otherwise 1. }",
        "attribute day: date optional. decision d best { if day < 2020-01-01 then true confidence 0.7. }",
        "attribute x: number. score s { first { if x > 1 then 2. otherwise -1. } 0 if x > 2. }"
        "score t { 2 * s. } decision d vote { if t > 0 then 0 confidence 1. otherwise 1 confidence 0.5. }",
    ],
)
def test_odd_rulebooks(text):
    frame = pd.DataFrame({"day": ["2019-05-01", None, "2021-01-01"], "x": [0, 2, 3], "d": [1, 0, 1]})
    rulebook = rw.parse(text)
    assert report(rulebook, frame, groups=["day", "x"]).html.count("<svg") >= 5
    assert "Decision d" in rulebook._repr_html_()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"groups": "housng"}, 'Did you mean "housing"'),
        ({"decision": "rsk"}, 'Did you mean "risk"'),
        ({"target": "age"}, "Name one of the decisions"),
        ({"target": "truth", "decision": "risk"}, "truth"),
        ({"frame": None, "groups": "age"}, "no table was given"),
        ({"frame": pd.DataFrame({"age": [], "housing": []})}, "no rows"),
        ({"frame": pd.DataFrame({"age": [30]})}, "housing"),
    ],
)
def test_mistakes(keywords, message):
    with pytest.raises(rw.Error, match=message):
        report(rw.parse(WRITTEN), **{"frame": pd.DataFrame({"age": [20], "housing": ["own"]})} | keywords)


def test_pictures_are_saved_alone_whatever_the_users_style(rulebook, later, tmp_path):
    made = report(rulebook, later)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        saved = made.save_pictures(tmp_path / "new" / "folder")
        assert matplotlib.rcParams["font.size"] == 30
    assert [path.stem for path in saved] == list(made.pictures)
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in saved)
    made.pictures["tree"].save(tmp_path / "tree.svg")
    assert (tmp_path / "tree.svg").read_bytes() == saved[0].read_bytes()
    for ending, start in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        made.pictures["roc"].save(tmp_path / f"roc.{ending}")
        assert (tmp_path / f"roc.{ending}").read_bytes().startswith(start)
    with pytest.raises(rw.Error, match="svg, png, pdf"):
        made.pictures["roc"].save(tmp_path / "roc.gif")


def test_control_characters_are_spelt_out():
    made = report(rw.parse('decision d first { otherwise "a\\u0001\\u202eb". }'))
    assert "a\\x01\\u202eb" in "".join(ElementTree.fromstring(made.pictures["tree"].svg()).itertext())
    assert "\u202e" not in made.html


def test_the_command(rulebook, later, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with rw.KnowledgeBase("loans.kb") as kb:
        kb.add(rulebook)
    later.to_csv("later.csv", index=False)
    done = CliRunner().invoke(main, "report loans.kb later.csv --group housing --pictures out --json")
    found = json.loads(done.stdout)
    status = found["decisions"]["status"]
    assert status["accuracy"]["value"] == pytest.approx(rw.evaluate(rulebook, later)["accuracy"])
    assert (status["training_table"], len(status["groups"]["housing"])) == (False, 3)
    assert (tmp_path / "loans.html").read_text("utf-8").count("<svg") == len(list((tmp_path / "out").iterdir())) == 10
    refused = CliRunner().invoke(main, "report loans.kb later.csv -o later.csv")
    assert refused.exit_code == 1 and "it is an input" in refused.stderr
    with pytest.raises(rw.Error, match="it is an input"):
        write_report("loans.kb", "later.csv", "later.csv")
    assert len(pd.read_csv("later.csv")) == len(later)


def test_a_notebook_needs_no_plotting_library():
    shown = f"import sys, rulewright as rw; assert 'young' in rw.parse({WRITTEN!r})._repr_html_()"
    subprocess.run(
        [sys.executable, "-c", shown + "; assert not {'matplotlib', 'pandas'} & set(sys.modules)"], check=True
    )


def test_the_missing_codes_of_training_are_applied(loans):
    coded = loans.fillna({"savings": -999})
    learned = rw.learn(coded, "status", options=rw.ReadOptions(missing=["-999"]))
    found = report(learned, coded).to_dict()["decisions"]["status"]
    assert found["training_table"]
    assert found["psi"]["savings"] == 0
