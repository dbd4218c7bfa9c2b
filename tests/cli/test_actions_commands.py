import io
import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main
from rulewright.records.text_columns import TEXT
from tests.action_tables import subscribers

EFFECT = "--target left --undesired yes --desired no"
MINE = f"actions t.csv {EFFECT} --stable region --flexible service,addon --flexible plan --min-support 10"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subscribers().to_csv("t.csv", index=False)
    subscribers(5, seed=1).assign(cost=1).to_csv("new.csv", index=False)

    def run(line, code=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def test_the_command_mines_what_the_library_does(run):
    printed = json.loads(run(f"{MINE} --cost plan=9 --cost addon:no->yes=2 --known-cost 10 --json -o r.csv").stdout)
    costs = {"plan": 9, "addon": {("no", "yes"): 2}}
    expected = rw.mine_actions("t.csv", "left", "yes", "no", ["region"], ["service", "addon", "plan"], 10, costs=costs)
    assert [rule["cost"] for rule in printed["rules"]] == expected.to_frame()["cost"].tolist()
    assert printed["count"] == len(pd.read_csv("r.csv")) == len(expected)
    assert len(run(f"{MINE} --top 3").stdout.splitlines()) == 5


@pytest.mark.parametrize("store", ["a.kb", "a.rules"])
def test_stored_rules_advise_new_records(run, store):
    run(f"{MINE} -o {store}")
    rows = pd.read_csv(io.StringIO(run(f"advise {store} new.csv").stdout))
    expected = rw.Engine(store).advise(pd.read_csv("new.csv"))
    assert rows["advice"].astype(TEXT).equals(expected["advice"]) and rows["advice"].notna().any()
    assert rows["cost_given"].eq(1).all() and rows["id"].is_unique
    assert [json.loads(text) for text in rows["changes"].dropna()] == expected["changes"].dropna().tolist()
    assert len(json.loads(run(f"advise {store} new.csv --all --json").stdout)) > 5


def test_mining_again_keeps_stored_costs_and_adds_nothing(run):
    first = run(f"{MINE} --cost plan=9 -o a.kb --json").stdout
    version = rw.Engine("a.kb").rulebook.version
    assert run(f"{MINE} -o a.kb --json").stdout == first and rw.Engine("a.kb").rulebook.version == version


def test_the_search_and_pairing(run):
    found = json.loads(run(f"{MINE} --lowest-cost --known-cost 9 --min-confidence 0.5 --json -o c.rules").stdout)
    assert found["cost"] < 9 and found["chain"][0]["replaced"] == 9
    assert "is replaced by" in run(f"actions c.rules {EFFECT} --lowest-cost --known-cost 9 --min-confidence 0.5").stdout
    with rw.KnowledgeBase("d.kb") as kb:
        kb.add(rw.learn(subscribers(), "left", method="cart").declare("plan", flexible=True))
    assert "monthly -> yearly" in run(f"actions d.kb {EFFECT} -o d.kb").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{MINE} --min-confidence 60", "write 0.6"),
        (f"{MINE} --max-cost 3", "no effect without --lowest-cost"),
        (f"{MINE} --lowest-cost", "needs --known-cost"),
        (f"{MINE} -o t.csv", "t.csv"),
        (f"actions x.kb {EFFECT} --flexible plan", "--flexible has no effect"),
        ("advise x.kb new.csv --all --count 2", "not both"),
    ],
)
def test_a_mistake_gets_one_message(run, line, message):
    assert message in run(line, code=1).stderr


def test_with_no_rule_a_knowledge_base_still_gains_the_dependencies(run):
    with rw.KnowledgeBase("a.kb") as kb:
        kb.add("attribute months: integer.")
    assert "Only constraints" in run(f"{MINE} --min-confidence 1 --min-support 0.9 -o a.kb").stderr
    assert "constraint if service" in run("show a.kb").stdout


def test_a_campaign_takes_a_column_of_worths_and_a_budget(run):
    store = "campaign.rules"
    Path(store).write_text("attribute x: {0, 1} flexible. action change x to 1 then y to 1 shift 0.2.")
    pd.DataFrame({"x": [0, 0, 1], "worth": [10, 1000, 1000]}).to_csv("worths.csv", index=False)
    expected = rw.Engine(store).advise("worths.csv", gain="worth", budget=1)
    rows = json.loads(run(f"advise {store} worths.csv --gain worth --budget 1 --json").stdout)
    assert [row["changes"] for row in rows] == expected["changes"].tolist() and rows[1]["gain"] == 200
