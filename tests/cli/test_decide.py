import csv
import io
import json
import os
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from rulewright.cli import main
from rulewright.records.files import delimited, parquet
from rulewright.records.read import read_table
from rulewright.records.write import FORMATS
from tests.grammar.test_stale_counts import SEALED
from tests.records.forms import FORMS, ROWS, save

RULES = """
attribute code: {"007", "008", "009"}.
attribute amount: number optional flexible step 100.
attribute rate: number percent points.
attribute opened: date.
attribute region: {"NA", "None", "Côte, Sud", other}.
attribute owner: boolean.
score size { 0.001 * amount. }
decision status first {
  gap: if amount is missing then "bad" confidence 0.6.
  dear: if rate > 11 and region in ("None", "Côte, Sud") then "bad" confidence 0.7.
  early: if opened < 2024-04-03 and not owner = true then "bad" confidence 0.8.
  small: if size < 1.5 and code != "007" then "bad" confidence 0.9.
  rest: otherwise "good" confidence 0.75.
}
decision band first { if rate > 5 then 1. otherwise 0. }
"""
AMOUNTS = 'attribute a: number.\ndecision d first { if a > 1000 then "high". otherwise "low". }'


def expected_rule(code, amount, rate, opened, region, owner, _):
    if amount is None:
        return "gap"
    if rate > 11 and region in ("None", "Côte, Sud"):
        return "dear"
    if str(opened) < "2024-04-03" and not owner:
        return "early"
    return "small" if amount < 1500 and code != "007" else "rest"


EXPECTED = [expected_rule(*row) for row in ROWS]


@pytest.fixture
def decide(tmp_path):
    def run(content, *arguments, rules=RULES):
        paths = save(tmp_path, rules, "x.rules"), save(tmp_path, content)
        result = CliRunner().invoke(main, ["decide", *map(str, (*paths, *arguments))], catch_exceptions=False)
        return result

    return run


def records(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gets_the_same_decisions(form, decide):
    assert [row["status_rule"] for row in records(decide(FORMS[form]))] == EXPECTED


def test_the_reference_example(shared):
    paths = [str(shared / "examples" / name) for name in ("loans.rules", "applicants.csv")]
    rows = records(CliRunner().invoke(main, ["decide", *paths]))
    assert [row["risk"] for row in rows] == ["good", "bad", "bad", "good", "good", "bad", "bad", "good", "", ""]
    assert [row["offer"] for row in rows[:4]] == ["refer", "decline", "decline", "approve"]
    assert "income" in rows[8]["problem"] and "boat" in rows[9]["problem"]


def test_rows_and_cells_are_kept_as_given(decide):
    result = decide('x,x,A ,D,d_given,problem\n007, 1.50 ,"$2,000.00",NA,,=1\n,,soon,,-,\n', rules=AMOUNTS)
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == [
        "x",
        "x",
        "A ",
        "D_given_given",
        "d_given",
        "problem_given",
        "d",
        "d_rule",
        "d_confidence",
        "problem",
    ]
    assert rows[0] == ["007", " 1.50 ", "$2,000.00", "NA", "", "'=1", "high", "d#1", "", ""]
    assert rows[1][:7] == ["", "", "soon", "", "-", "", ""]
    assert 'row 2: "soon"' in result.stderr


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("form", ["CRLF", "Parquet", "xlsx"])
def test_output_formats(form, format, decide, tmp_path):
    result = decide(FORMS[form], "-o", path := tmp_path / f"out.{format}", "--json")
    assert json.loads(result.stdout) == {"output": str(path), "rows": 40, "problems": 0, "first_problem": None}
    frame = read_table(path)
    assert frame["status_rule"].tolist() == EXPECTED
    assert frame["code"].tolist() == [row[0] for row in ROWS]
    assert frame["band"].tolist() == [int(row[2] > 5) for row in ROWS]


def test_extra_columns(decide):
    rows = json.loads(decide(FORMS["Parquet"], "--decision", "status", "--scores", "--probabilities", "--json").stdout)
    assert "band" not in rows[0]
    assert (rows[0]["size"], rows[0]["status_given"]) == (-2, "bad")
    chances = [value for name, value in rows[5].items() if name.endswith(("_bad", "_good"))]
    assert sorted(chances) == [0.4, 0.6]


def test_a_picked_decision_needs_only_its_own_columns(decide):
    assert records(decide("rate\n7\n", "--decision", "band"))[0]["band"] == "1"


def test_parquet_keeps_its_types_in_every_batch(decide, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 8000)
    frame = pd.DataFrame({"a": pd.array([5] * 2499 + [None], "Int32"), "kind": ["x", "y"] * 1250, "list": [[1]] * 2500})
    frame["grade"] = pd.Categorical(frame["kind"], ["y", "x"], ordered=True)
    frame["when"] = pd.Timestamp("2024-01-01 10:00", tz="Europe/Paris")
    frame.index = frame.index * 2 + frame.index % 2
    decide(frame.to_parquet(), "-o", path := tmp_path / "out.parquet", rules=AMOUNTS)
    pd.testing.assert_frame_equal(pd.read_parquet(path)[frame.columns], pd.read_parquet(tmp_path / "table.csv"))
    assert pq.read_table(path)["problem"].drop_null().to_pylist() == ["`a` is missing"]
    assert pq.read_schema(path).field("d").type in (pa.string(), pa.large_string())


@pytest.mark.parametrize("block", [1024, 1 << 20])
def test_a_cell_means_the_same_in_any_batch(block, decide, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    filler = ["7"] * 3000
    for clue, outcome in (("2,5", "high"), ("2.5", "low")):
        cells = ["1.234", *filler, clue, *filler, "1.234"]
        rows = records(decide("\n".join(f"{cell};x" for cell in ["a", *cells]), rules=AMOUNTS))
        assert [row["a"] for row in rows] == cells
        assert (rows[0]["d"], rows[-1]["d"]) == (outcome, outcome)


def test_what_is_ambiguous_names_its_option(decide):
    assert "--decimal" in decide('a\n"1,234"\n', rules=AMOUNTS).stdout
    assert records(decide('a\n"1,234"\n', "--decimal", ".", rules=AMOUNTS))[0]["d"] == "high"


def test_the_rules_show_the_scale_of_a_percentage(decide):
    for threshold, scale in ((0.3, "fraction"), (30, "points")):
        rules = AMOUNTS.replace("1000", str(threshold))
        rows = records(decide("a\n20%\n40%\n", rules=rules.replace("number", f"number percent {scale}")))
        assert [row["d"] for row in rows] == ["low", "high"]
        assert "--percent" in records(decide("a\n20%\n1\n", rules=rules))[0]["problem"]


def test_a_goal_adds_plans_that_obey_the_constraints(decide):
    rules = (
        AMOUNTS.replace("number", "number flexible step 100")
        + "attribute cap: number. constraint if cap > 0 then a <= cap."
    )
    rows = records(decide("a;cap\n900,0;5000\n900,0;950\nsoon;1\n", "--goal", "d=high", rules=rules))
    assert [row["plan_status"] for row in rows] == ["optimal", "impossible", "problem"]
    assert json.loads(rows[0]["plan_changes"]) == {"a": 1100}
    assert [bool(row["problem"]) for row in rows] == [False, False, True]


def test_a_header_alone(decide):
    assert decide("a\n", rules=AMOUNTS).stdout == "a,d,d_rule,d_confidence,problem\n"


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("b\n1\n", [], 'no column "a"'),
        ("", [], "is empty"),
        ("a,A \n1,2\n3,4\n5,6,7\n", [], "line 4"),
        ("a\n1\n", ["--decision", "dd"], 'Did you mean "d"'),
        ("a\n1\n", ["--goal", "d=hihg"], "hihg"),
        ("a\n1\n", ["-o", "table.csv"], "is an input"),
        ("a\n1\n", ["-o", "x.rules", "--format", "csv"], "is an input"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_no_file(content, arguments, message, decide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = decide(content, "-o", "out.csv", *arguments, rules=AMOUNTS)
    assert (result.exit_code, sorted(os.listdir())) == (1, ["table.csv", "x.rules"])
    assert message in result.stderr


def test_standard_input(tmp_path):
    command = [sys.executable, "-m", "rulewright", "decide", save(tmp_path, AMOUNTS, "x.rules"), "-"]
    assert subprocess.check_output(command, input=b"a\n5\n").splitlines()[1] == b"5,low,d#2,,"


def test_it_says_when_an_edit_has_dropped_the_counts(tmp_path):
    (rules := tmp_path / "edited.rules").write_text(SEALED.replace("< 24", "< 30"))
    (table := tmp_path / "new.csv").write_text("months,debt\n12,0\n")
    assert "counts were stale" in CliRunner().invoke(main, ["decide", str(rules), str(table)]).stderr
    rules.write_text(SEALED)
    assert not CliRunner().invoke(main, ["decide", str(rules), str(table)]).stderr
