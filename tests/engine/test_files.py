import json

import pandas as pd
import pytest

import rulewright as rw
from rulewright.errors import DataError

RULES = """
attribute income: number step 1000 flexible cost 1 per 1000.
attribute debt: number step 1000 flexible cost 2 per 1000.
decision risk {
  stretched: if debt > 20000 and income < 50000 then "bad".
  steady: otherwise "good".
}
"""
# Only the second row shows that 23.000 is thousands.
TABLE = "Ref;Income;Debt;Risk\n007;40.000;23.000;x\n008;52.500,50;1.500,25;y\n009;n/a;0;z\n"
GOAL = {"risk": "good"}


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "risk.rules").write_text(RULES)
    (tmp_path / "may.csv").write_text(TABLE)
    return rw.Engine("risk.rules")


def test_a_file_is_written_with_its_cells_as_given(engine):
    done = []
    written = engine.decide_file("may.csv", "out.csv", goal=GOAL, progress=done.append)
    assert written == rw.Written(3, 1, "row 3: `income` is missing", {"optimal": 2, "problem": 1})
    rows = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert rows[["Ref", "Risk_given", "risk"]].values.tolist() == [
        ["007", "x", "bad"],
        ["008", "y", "good"],
        ["009", "z", ""],
    ]
    assert json.loads(rows["plan_changes"][0]) == {"debt": 20000}
    assert done == [3]


def test_a_frame_is_written_row_by_row_whatever_its_index(engine):
    frame = pd.DataFrame({"income": [1, 90_000], "debt": [30_000, 30_000], "risk": ["x", "y"]}, index=[5, 5])
    assert engine.decide_file(frame, "out.parquet", goal=GOAL).rows == 2
    assert pd.read_parquet("out.parquet")[["risk_given", "risk"]].values.tolist() == [["x", "bad"], ["y", "good"]]


@pytest.mark.parametrize("output", ["may.csv", "risk.rules"])
def test_no_input_is_overwritten(engine, tmp_path, output):
    for write in (engine.decide_file, engine.advise_file, lambda *a, **k: engine.recommend_file(*a, GOAL, **k)):
        with pytest.raises(DataError, match="it is an input"):
            write("may.csv", output, format="csv")
    assert ((tmp_path / "may.csv").read_text(), (tmp_path / "risk.rules").read_text()) == (TABLE, RULES)


def test_each_row_gets_the_plans_of_its_record(engine):
    first, second, third = engine.recommend_each("may.csv", GOAL, count=2)
    assert [plan.changes for plan in first] == [{"debt": 20000}, {"income": 50000}]
    assert first == engine.recommend({"income": 40000, "debt": 23000}, GOAL, count=2)
    assert (second[0].changes, third.status) == ({}, "problem")
    assert engine.recommend_file("may.csv", "out.jsonl", GOAL).plans == {"optimal": 2, "problem": 1}


def test_a_long_file_is_decided_alike_as_a_frame_and_as_a_stream(engine, tmp_path):
    (tmp_path / "long.csv").write_text("income;debt\n" + "40.000;23.000\n" * 400_000 + "52.500,50;1.500,25\n")
    engine.decide_file("long.csv", "out.parquet")
    expected = ["bad"] * 400_000 + ["good"]
    assert engine.decide_frame("long.csv")["risk"].tolist() == expected
    assert pd.read_parquet("out.parquet")["risk"].tolist() == expected


def test_a_file_with_no_rows_or_no_needed_column(engine, tmp_path):
    (tmp_path / "empty.csv").write_text("income,debt\n")
    assert engine.decide_frame("empty.csv").empty and engine.recommend_frame("empty.csv", GOAL).empty
    constant = rw.Engine(rw.parse('decision d { otherwise "yes". }'))
    assert constant.decide_frame("may.csv")["d"].tolist() == ["yes"] * 3


def test_stored_versions_are_compared(engine):
    with rw.KnowledgeBase("risk.kb") as kb:
        for limit in ("20000", "25000", "30000"):
            kb.add(RULES.replace("20000", limit))
        assert rw.diff(kb, "risk.rules", old_version=1).equivalent
    debts = pd.DataFrame({"income": 0, "debt": [22_000, 27_000]})

    def flipped(**versions):
        return rw.diff("risk.kb", frame=debts, **versions).flips["row"].tolist()

    assert (flipped(), flipped(old_version=1), flipped(new_version=2)) == ([2], [1, 2], [1])
    with pytest.raises(DataError, match="no earlier version"):
        flipped(new_version=1)
    with pytest.raises(DataError, match="has no versions"):
        rw.diff("risk.rules")


@pytest.mark.parametrize(("factor", "is_noted"), [(1, False), (2, False), (12, True), (0.01, True)])
def test_a_number_in_another_unit_than_in_training_is_pointed_out(tmp_path, factor, is_noted):
    table = pd.DataFrame({"income": [50.5 + 3 * (row % 50) for row in range(200)]})
    rules = rw.learn(table.assign(y=table["income"] > 120), "y", method="cart")
    (table * factor).to_csv(tmp_path / "new.csv", index=False)
    written = rw.Engine(rules).decide_file(tmp_path / "new.csv", tmp_path / "out.csv")
    assert any("If its unit has changed" in note for note in written.notes) == is_noted


def test_a_fraction_among_percentages_is_pointed_out(tmp_path):
    rules = rw.learn(
        pd.DataFrame({"used": [f"{row}%" for row in range(80)], "y": [0] * 40 + [1] * 40}), "y", method="cart"
    )
    (tmp_path / "new.csv").write_text("used\n54%\n0.54\n20%\n")
    (note,) = rw.Engine(rules).decide_file(tmp_path / "new.csv", tmp_path / "out.csv").notes
    assert note.startswith('Row 2: "0.54" in `used` has no % sign')


def test_advice_keeps_the_cells_as_they_were_written(tmp_path):
    rules = rw.parse("""attribute fee: number flexible step 5 missing ("k.A.") optional.
        action change fee from [70, inf) to [40, 70) then churn from "yes" to "no".""")
    (tmp_path / "in.csv").write_text("Fee;since\n1.080,50 €;13.04.2025\nk.A.;01.02.2024\n", encoding="utf-8")
    rw.Engine(rules).advise_file(tmp_path / "in.csv", tmp_path / "out.csv", gain=1000)
    out = pd.read_csv(tmp_path / "out.csv")
    assert out[["Fee", "since"]].to_numpy().tolist() == [["1.080,50 €", "13.04.2025"], ["k.A.", "01.02.2024"]]
    assert out["rule"].notna().tolist() == [True, False]
