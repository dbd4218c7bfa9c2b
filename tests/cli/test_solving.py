"""The commands on top of the solver: recommend, check and diff."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main

RULES = """\
attribute x: integer from 0 flexible.
attribute y: integer from 0 flexible cost 2.
decision d {
  enough: if x + y >= 5 then 1.
  otherwise 0.
}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text(RULES)
    (tmp_path / "rows.csv").write_text("id,x,y\n007,1,1\n008,5,0\n009,,1\n")
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_recommend_speaks_in_sentences_json_and_tables(run):
    assert run("recommend a.rules rows.csv --goal d=1 --count 2").stdout.splitlines()[:3] == [
        "Row 1: Raise x from 1 to 4. Cost 3.",
        "       Raise y from 1 to 4. Cost 6.",
        "Row 2: No change is needed.",
    ]
    rows = json.loads(run("recommend a.rules rows.csv --goal d=1 --json").stdout)
    assert [row["status"] for row in rows] == ["optimal", "optimal", "problem"]
    assert rows[0]["plans"][0]["changes"] == {"x": 4}
    assert run("recommend a.rules rows.csv --goal d=1 -o out.csv").exit_code == 0
    written = pd.read_csv("out.csv", dtype={"id": str})
    assert (written["id"].tolist(), written["plan_cost"].tolist()[:2]) == (["007", "008", "009"], [3, 0])


def test_check_exits_by_what_it_finds(run, tmp_path):
    assert run("check a.rules").exit_code == 0
    (tmp_path / "a.rules").write_text(RULES + "assert small: if x < 5 then d = 0.\n")
    result = run("check a.rules")
    assert result.exit_code == 1 and result.stdout.startswith("line 7: failed: The assertion small")
    (finding,) = json.loads(run("check a.rules --json").stdout)["findings"]
    assert finding["witness"]["x"] < 5 <= sum(finding["witness"].values())


def test_diff_compares_stored_versions(run):
    with rw.KnowledgeBase("a.kb") as kb:
        kb.add(RULES)
        kb.add(RULES.replace(">= 5", ">= 6"))
        first, second = (version.number for version in kb.versions()[-2:])
    last = run("diff a.kb")
    assert last.exit_code == 0 and "+ enough: if x + y >= 6 then 1." in last.stdout
    assert run(f"diff a.kb@{first} a.kb@{second}").stdout == last.stdout
    assert [run(f"diff a.kb@{n} a.rules --exit-code").exit_code for n in (first, second)] == [0, 1]
    found = json.loads(run(f"diff a.kb@{first} a.kb rows.csv --json -o flips.csv").stdout)
    assert found["counts"] == [{"decision": "d", "old": 1, "new": 0, "rows": 1}]
    assert pd.read_csv("flips.csv")["row"].tolist() == [2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recommend a.rules rows.csv --goal d=2", "No rule"),
        ("recommend a.rules rows.csv --goal d=1 --count 2 -o out.csv", "one plan a row"),
        ("recommend a.rules rows.csv --goal d=1 --time-limit 0", "above 0"),
        ("check absent.rules", "absent.rules"),
        ("diff a.rules", "no versions"),
        ("diff a.rules a.rules -o out.csv", "give a table"),
    ],
)
def test_a_mistake_gets_one_message(run, line, message):
    result = run(line)
    assert result.exit_code == 1 and message in result.stderr and not result.stdout
