"""What learning works out about a column is printed in its attribute, and deciding needs nothing else."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main
from rulewright.engine.explaining.baseline_rows import training_bins, typical_rows
from rulewright.records.inferring.attributes import infer_column


@pytest.fixture
def random():
    return np.random.default_rng(0)


def bureau(rows=600, gaps=False):
    """Few months are bad, and so is the code -8, which lies between two good ones."""
    random = np.random.default_rng(1)
    months = np.where(random.random(rows) < 0.4, random.choice([-7, -8, -9], rows), random.integers(0, 80, rows))
    bad = (months == -8) | ((months >= 0) & (months < 30))
    months = np.where(random.random(rows) < 0.1 * gaps, np.nan, months)
    return pd.DataFrame({"months": months, "risk": np.where(bad | np.isnan(months), "bad", "good")})


def from_text(rulebook):
    return rw.Engine(rw.parse(str(rulebook)))


def outcomes(rulebook, name, cells):
    engine = from_text(rulebook)
    return [engine.decide({name: cell})[rulebook.decision().name] for cell in cells]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("method", ["auto", "c45", "cart", "id3", "local", "genetic", "trepan", "neurolinear"])
def test_each_code_has_its_own_effect(method, gaps):
    rulebook = rw.learn(bureau(gaps=gaps), "risk", method=method)
    assert rulebook.attributes["months"].code_values == (-7, -8, -9)
    assert any("codes" in note for note in rulebook.origin.notes)
    assert outcomes(rulebook, "months", [-7, -8, -9, 3, 70]) == ["good", "bad", "good", "bad", "good"]
    if gaps and method != "c45":  # C4.5 has no test for a gap.
        assert outcomes(rulebook, "months", [None]) == ["bad"]


def test_a_budget_holds_with_codes():
    for budget in (1, 2, 3):
        assert rw.learn(bureau(gaps=True), "risk", max_terms=budget, plain=True).terms <= budget


def test_codes_in_extract_the_classifier_and_bands():
    table = bureau()
    inputs = table[["months"]]
    explained = rw.extract(lambda rows: (rows["months"] == -8) | rows["months"].between(0, 29), inputs)
    assert outcomes(explained, "months", [-7, -8, -9, 3, 70]) == [False, True, False, True, False]
    assert (rw.RuleClassifier().fit(inputs, table["risk"]).predict(inputs) == table["risk"]).all()
    banded = rw.learn(table, "risk", generalise={"months": [30]})
    assert rw.evaluate(banded, table).accuracy == 1


def test_a_code_is_no_move_of_a_series(random):
    prices = 100 + random.normal(size=200).cumsum()
    prices[::20] = -999
    assert rw.lag_table(pd.DataFrame({"price": prices}), "price", 1)["price_change_1"].abs().max() < 10


def test_mined_actions_test_codes_and_never_move_them(random):
    table = bureau().assign(plan=random.choice(["a", "b"], 600))
    table["risk"] = table["risk"].where(table["plan"] == "a", "good")
    settings = {"min_support": 10, "min_confidence": 0.8}
    stable = rw.mine_actions(table, "risk", "bad", "good", stable=["months"], flexible=["plan"], **settings)
    assert "months = -8" in str(stable.rulebook)
    assert "codes (-7, -8, -9)" in str(stable.rulebook)
    flexible = rw.mine_actions(table, "risk", "bad", "good", stable=["plan"], flexible=["months"], **settings)
    assert len(flexible)
    assert str(flexible.rulebook).count("-8") == 1


def test_paired_actions_never_move_a_code():
    rulebook = rw.learn(bureau(), "risk", plain=True).declare("months", flexible=True)
    actions = rw.pair_actions(rulebook, "bad", "good")
    assert len(actions) == 1
    assert str(actions.rulebook).count("-8") == 1


def test_mined_attributes_say_how_the_file_was_written(tmp_path):
    rows = "".join(f"{amount},5;{'good' if amount > 3 else 'bad'}\n" for amount in [1, 2, 5, 6] * 20)
    (tmp_path / "x.csv").write_text("amount;risk\n" + rows)
    mined = rw.mine_actions(tmp_path / "x.csv", "risk", "bad", "good", flexible=["amount"], min_support=5, min_stable=0)
    assert mined.rulebook.attributes["amount"].decimal == ","


def spiked(amounts, *codes):
    return np.concatenate([amounts, np.repeat(codes, 30)])


RANDOM = np.random.default_rng(2)
INCOMES, COUNTS = RANDOM.lognormal(10.5, 0.6, 2000).round(), RANDOM.poisson(1.5, 2000)


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (spiked(INCOMES, -999), (-999,)),
        (spiked(INCOMES, 99999999), (99999999,)),
        (spiked(INCOMES, -1, 9999998, 9999999), (-1, 9999998, 9999999)),
        (spiked(COUNTS, -7, -8, -9), (-7, -8, -9)),
        (spiked(COUNTS, 96, 98), (96, 98)),
        (spiked(RANDOM.normal(5, 12, 2000).round(1), -99.9, 999), (-99.9, 999)),
        (spiked(RANDOM.normal(0, 3000, 2000).round(), -999), (-999,)),
        (spiked(-RANDOM.integers(1, 15000, 2000), 365243), (365243,)),
        (spiked(INCOMES, *[0] * 20), ()),
        (np.minimum(INCOMES, 99999), ()),
        (spiked(INCOMES[INCOMES < 42000], 99999), ()),
        (spiked(RANDOM.choice([199, 299, 499, 799], 500), 999), ()),
        (RANDOM.integers(-2, 9, 2000), ()),
        (RANDOM.integers(-9, 40, 2000), ()),
        (RANDOM.normal(12, 6, 2000).round(), ()),
        (RANDOM.choice([-5, 0, 5, 10], 2000), ()),
        (RANDOM.choice([-1, 1], 2000), ()),
        (RANDOM.pareto(0.7, 2000).round(), ()),
    ],
)
def test_which_numbers_are_taken_for_codes(cells, codes):
    assert infer_column(pd.Series(cells, name="x"), notes=[]).attribute.code_values == codes


def test_codes_named_on_the_command_line(tmp_path):
    table = bureau().assign(age=[99, 40, 50] * 200)
    table.loc[table["age"] == 99, "risk"] = "bad"
    table.to_csv(tmp_path / "x.csv", index=False)

    def learned(*flags):
        arguments = ["learn", str(tmp_path / "x.csv"), "--target", "risk", "--folds", "0", *flags]
        return CliRunner().invoke(main, arguments)

    text = learned("--missing", "age=99", "--codes", "months=-7:no file", "--codes", "months=-8,-9").stdout
    assert "attribute age: integer from 0 to 200 optional missing (99)." in text
    assert 'attribute months: integer from 0 to 900 codes (-7: "no file", -8, -9).' in text
    assert "--codes months=" in learned().stderr
    assert "attribute months: integer from -900 to 1000." in learned("--codes", "months=").stdout
    assert 'no column "month"' in learned("--codes", "month=-7").stderr


def test_the_notation_of_the_training_file_is_printed(random, tmp_path):
    amounts, days = random.integers(1000, 9000, 400), pd.date_range("2020-01-01", periods=400)
    rates = random.integers(1, 200, 400) / 10
    truth = np.where((amounts > 5000) & (days < "2020-11-01") & (rates > 4), "big", "small")
    cells = {"amount": [f"{x:,} €".replace(",", ".") for x in amounts], "opened": days.strftime("%d/%m/%Y")}
    cells["rate"] = [f"{x}%".replace(".", ",") for x in rates]
    pd.DataFrame(cells | {"size": truth}).to_csv(tmp_path / "x.csv", index=False)
    options = rw.ReadOptions(decimal=",", percent="fraction")
    for table in (
        tmp_path / "x.csv",
        rw.read_table(tmp_path / "x.csv", options=options),
        pd.read_csv(tmp_path / "x.csv"),
    ):
        engine = from_text(rw.learn(table, "size", method="cart", options=options))
        assert (engine.decide_frame(tmp_path / "x.csv")["size"] == truth).all()
        record = {"amount": "8.108", "opened": "01/12/2020", "rate": "12%"}
        assert [engine.decide(record | change)["size"] for change in ({}, {"opened": "12/01/2020"})] == ["small", "big"]
        assert "is in €" in engine.decide(record | {"amount": "$8.108"}).problem


def test_what_learning_reads_as_a_gap_deciding_does(random, tmp_path):
    ratios = np.where(random.random(300) < 0.1, np.inf, random.random(300))
    table = pd.DataFrame({"ratio": ratios, "risk": np.where(ratios > 0.6, "bad", "good")})
    table.to_csv(tmp_path / "x.csv", index=False)
    for given in (table, tmp_path / "x.csv"):
        assert (from_text(rw.learn(given, "risk")).decide_frame(given)["risk"] == table["risk"]).all()


def test_a_missing_code_stays_with_its_own_attribute(random):
    late, level = random.integers(0, 4, 300), random.integers(100, 300, 300)
    gaps = rw.ReadOptions(missing=["0"])
    with rw.KnowledgeBase() as kb:
        kb.add(rw.learn(pd.DataFrame({"late": late, "y": np.where(late < 1, "good", "bad")}), "y"))
        kb.add(rw.learn(pd.DataFrame({"level": level * (late > 0), "z": level * (late > 0) > 200}), "z", options=gaps))
        assert rw.Engine(kb).decide({"late": 0}, "y")["y"] == "good"
        assert kb.rulebook.attributes["level"].missing == (0,)
        with pytest.raises(rw.RuleError, match="lacks the code 0"):
            kb.add(rw.learn(pd.DataFrame({"level": level * (late > 0), "w": late > 0}), "w"))
        with pytest.raises(rw.RuleError, match="has the code 3"):
            table = pd.DataFrame({"late": late, "w": late > 1}).query("late < 3")
            kb.add(rw.learn(table, "w", options=rw.ReadOptions(missing=[3])))


def test_spellings_that_the_table_tells_apart(random):
    x = random.random(600)
    grades = np.where(x > 0.6, "AA", np.where(x > 0.3, "Aa", "B"))
    assert dict(rw.learn(pd.DataFrame({"x": x, "y": grades}), "y").origin.data.classes).keys() == {"AA", "Aa", "B"}
    genes = random.choice(["AA", "Aa", "aa", "none"], 600)
    rulebook = rw.learn(pd.DataFrame({"gene": genes, "ill": genes == "aa"}), "ill")
    assert outcomes(rulebook, "gene", ["AA", "Aa", "aa"]) == [False, False, True]


def test_classes_are_merged_only_with_a_note(random):
    x = random.random(600)
    table = pd.DataFrame({"x": x, "y": np.where(x > 0.5, random.choice(["Good", "good"], 600), "bad")})
    origin = rw.learn(table, "y").origin
    assert len(origin.data.classes) == 2
    assert any("is read as" in note for note in origin.notes)
    assert len(rw.learn(table, "y", options=rw.ReadOptions(text=["y"])).origin.data.classes) == 3


def test_versions_are_not_numbers(random):
    assert infer_column(pd.Series(random.choice(["3.1", "3.10", "3.9"], 300))).labels == ("3.1", "3.10", "3.9")
    assert not infer_column(pd.Series(random.choice(["3.1", "3.10", "3.9", "3.90"], 300))).labels


def test_drift_counts_each_code_apart(tmp_path):
    rulebook = rw.learn(bureau(), "risk")
    report = rw.write_report(rulebook, bureau().replace({"months": {-7: -8}}), tmp_path / "x.html")
    assert "code -8" in report.html


def test_ranking_counts_each_special_code_as_a_value():
    months = [-7, -8, -9, *range(3)] * 40
    frame = pd.DataFrame({"months": months, "y": ["bad" if each == -8 else "good" for each in months]})
    ranking = rw.rank(frame, "y", options=rw.ReadOptions(codes={"months": [-7, -8, -9]}))
    # No threshold sets -8 apart, and yet the column tells all that there is to know.
    assert ranking["gain"][0] == pytest.approx(-(np.log2(1 / 6) / 6 + np.log2(5 / 6) * 5 / 6))


def test_typical_rows_hold_each_special_code_as_often_as_training_did():
    months = [-7, -7, -8, *range(7)] * 30
    frame = pd.DataFrame({"months": months, "y": ["bad" if each in (-8, 0, 1) else "good" for each in months]})
    rulebook = rw.learn(frame, "y", method="cart", validate=0, options=rw.ReadOptions(codes={"months": [-7, -8]}))
    plan = rw.Engine(rulebook).snapshot.layout(("y",)).plan
    typical = typical_rows(rulebook, plan, training_bins(rulebook, plan)).values["months"]
    assert [np.mean(typical == code) for code in (-7, -8)] == pytest.approx([0.2, 0.1], abs=0.001)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_load_reads_an_infinity_as_learning_does(ending, tmp_path):
    frame = pd.DataFrame({"ratio": [0.5, np.inf, 1.5, -np.inf, *np.arange(40) + 2.25], "unit": ["inf", "cav"] * 22})
    path = tmp_path / f"loans.{ending}"
    frame.to_csv(path, index=False) if ending == "csv" else frame.to_parquet(path)
    with rw.KnowledgeBase(tmp_path / "loans.kb") as kb:
        for _ in range(2):  # The second time, the relation is declared.
            assert "Row 2: `ratio` is infinite. It is read as missing, as are 1 more." in kb.load(path).notes
            found = rw.Engine(kb).query("loans(?ratio, ?unit) and ?ratio is missing")
            assert len(found) == 1
            assert len(rw.Engine(kb).query('loans(?ratio, "inf") and ?ratio > 0')) == 22


def test_a_file_s_notes_come_with_its_decisions_and_plans(tmp_path):
    path = tmp_path / "may.csv"
    path.write_text("Applications, May\n\nref,x,z\na,1,1\nb,9,1\n")
    rules = rw.parse('attribute x: integer flexible. decision y first { if x > 5 then "hit". otherwise "miss". }')
    notes = rw.read_table(path).attrs["notes"]
    assert notes
    assert rw.Engine(rules).decide_frame(path).attrs["notes"] == notes
    assert rw.Engine(rules).recommend_frame(path, 'y = "hit"').attrs["notes"] == notes
    with rw.Engine(rules, log=tmp_path / "log.db") as engine:
        assert engine.decide_frame(path).attrs["notes"] == notes


def test_fractions_are_not_decided_as_percentage_points(tmp_path):
    points = pd.Series([0.5 + row % 90 for row in range(300)])
    engine = rw.Engine(rw.learn(pd.DataFrame({"used": points.map("{}%".format), "bad": points > 60}), "bad"))
    fractions = pd.DataFrame({"used": points / 100})
    fractions.to_csv(tmp_path / "new.csv", index=False)
    for table in (fractions, tmp_path / "new.csv"):
        with pytest.raises(rw.DataError, match="seems to hold fractions"):
            engine.decide_frame(table)
    with pytest.raises(rw.DataError, match="seems to hold fractions"):
        engine.decide_file(tmp_path / "new.csv", tmp_path / "out.csv")
    with pytest.raises(rw.DataError, match="seems to hold fractions"):
        engine.recommend_frame(fractions, {"bad": False})
    assert not engine.decide_frame(fractions, options=rw.ReadOptions(percent="points"))["bad"].any()
    assert not engine.decide_frame(fractions.map("{}%".format))["bad"].any()
    assert engine.decide_frame(pd.DataFrame({"used": points}))["bad"].tolist() == (points > 60).tolist()
