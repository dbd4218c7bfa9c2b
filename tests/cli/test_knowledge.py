"""The commands on a knowledge base: load, export, sparql, versions and declare."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main
from rulewright.cli.flags import as_flags
from rulewright.grammar.text.printer import show
from rulewright.spelling import spelt_by
from tests.kb.helpers import RULES, learned


def run(*args, code=0, input=None):
    result = CliRunner().invoke(main, args, input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.rules").write_text(RULES)
    Path("late.csv").write_text("customer;days\ndi;-999\n")
    run("load", "a.kb", "a.rules")


def test_load_and_ask():
    assert json.loads(run("load", "a.kb", "late.csv", "--missing", "-999", "--json"))[0]["facts"] == {"late": 1}
    count = "SELECT (COUNT(*) AS ?n) { ?f a rel:watched }"
    assert run("sparql", "a.kb", count).split() == ["n", "-", "4"]
    assert run("sparql", "a.rules", "-", "--format", "csv", input=count).split() == ["n", "3"]
    assert json.loads(run("sparql", "a.kb", "ASK { ?f a rel:late }", "--json"))["boolean"] is True
    assert run("sparql", "a.kb", "ASK { ?f a rel:nothing }") == "false\n"


def test_a_failed_load_leaves_no_file():
    assert "late.csv: Row 1" in run("load", "new.kb", "a.rules", "late.csv", code=1)
    assert sorted(each.name for each in Path().iterdir()) == ["a.kb", "a.rules", "late.csv"]


@pytest.mark.parametrize("name", ["b.rules", "b.ttl", "b.nt", "b.jsonld"])
def test_export_and_load_back(name):
    run("export", "a.kb", "-o", name)
    run("load", "b.kb", name)
    assert run("export", "b.kb") == json.loads(run("export", "a.rules", "--json"))["text"] == str(rw.parse(RULES))


def test_export_sql():
    text = json.loads(run("export", "a.kb", "--format", "sql", "--decision", "risk", "--dialect", "sqlite", "--json"))[
        "text"
    ]
    assert text.strip() == rw.Engine("a.kb").to_sql("risk", dialect="sqlite").strip()


def test_declare_and_restore():
    options = ["--flexible", "--cost", "2", "--per", "5", "--step", "1", "--only", "rises", "--bounds", "none", "70"]
    assert run("declare", "a.kb", "age", *options, "--called", "years") == (
        'attribute age: integer from 18 to 120 step 1 flexible only rises bounds (to 70) cost 2 per 5 called "years".\n'
    )
    run(
        "declare",
        "a.kb",
        "home",
        "--allow",
        "boat",
        "--costs",
        "rent",
        "own",
        "9",
        "--reason",
        "Renting",
        "--code",
        "R1",
    )
    assert run("declare", "a.kb", "home") == (
        'attribute home: {"rent", "own", "boat"} costs ("rent" to "own": 9) reason "Renting" code "R1".\n'
    )
    cleared = json.loads(run("declare", "a.kb", "debt", "--stable", "--clear", "cost", "--json"))
    assert (cleared["flexible"], cleared["cost"], cleared["called"]) == (False, None, "what you owe")
    assert "declared debt" in run("versions", "a.kb")
    versions = json.loads(run("versions", "a.kb", "--restore", "1", "--json"))
    assert len(versions) == 5
    assert versions[0]["hash"] == versions[-1]["hash"] == rw.parse(RULES).version


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("declare", "a.kb", "aeg", "--flexible"), 'Did you mean "age"'),
        (("declare", "a.kb", "age", "--cost", "-1"), "0 or more"),
        (("declare", "a.kb", "home", "--only", "rises"), "no order"),
        (("declare", "a.kb", "age", "--bounds", "x", "3"), "not a whole number"),
        (("declare", "a.rules", "age", "--flexible"), "is rule text"),
        (("versions", "a.kb", "--restore", "9"), "no version 9"),
        (("versions", "none.kb"), "no file"),
        (("export", "a.kb", "-o", "a.kb"), "is an input"),
        (("export", "a.kb", "--dialect", "duckdb"), "--format sql"),
        (("load", "late.csv", "a.rules"), "not a Rulewright knowledge base"),
        (("load", "a.kb", "a.kb"), "is a database"),
        (("sparql", "a.kb", "DROP ALL"), "refused"),
    ],
)
def test_mistakes(args, message):
    before = Path("a.kb").read_bytes()
    assert message in run(*args, code=1)
    assert Path("a.kb").read_bytes() == before


def follow(refusal):
    """Run the commands that a refusal prints, and count them."""
    commands = [shlex.split(line)[1:] for line in refusal.splitlines() if line.startswith("  rulewright ")]
    return len([run(*words) for words in commands])


def test_a_refusal_to_widen_gives_every_command_that_allows_it():
    def model(name, home, age):
        text = f'decision {name} {{ if home = "own" and `the age` > 3 then 1. otherwise 0. }}'
        return learned(f"attribute home: {home}. attribute `the age`: {age}. {text}")

    newer = model("risk", """{"own", "- it's a boat", "van"} optional""", "number")
    with rw.KnowledgeBase("my own.kb") as kb:
        for name in ("risk", "churn"):
            kb.add(model(name, '{"own", "rent"}', "integer"))
        with spelt_by(as_flags), pytest.raises(rw.Error, match='what "churn" means') as refusal:
            kb.add(newer)
        assert follow(str(refusal.value)) == 2
        kb.add(newer)
        assert rw.Engine(kb).decide({"home": "van", "the age": 0.5})["risk"] == 0
    assert "is for an integer" in run("declare", "my own.kb", "home", "--fractions", code=1)


@pytest.mark.parametrize("with_decision", [False, True])
def test_mining_newer_data_replaces_the_mined_constraints_and_keeps_written_ones(with_decision):
    def mine(plans, tied, code=0):
        rng = np.random.default_rng(0)
        table = pd.DataFrame({"plan": rng.choice(plans, 900), "desk": rng.choice(["yes", "no"], 900)})
        table["desk"] = table.desk.mask(tied & (table.plan == "basic"), "no")
        table.assign(left=np.where(table.plan == "basic", "gone", "here")).to_csv("t.csv", index=False)
        words = "actions t.csv --target left --undesired gone --desired here --flexible plan,desk -o m.kb"
        return run(*words.split(), code=code)

    def constraints():
        return [show(each) for each in kb.rulebook.statements if getattr(each, "kind", None) == "constraint"]

    mine(["basic", "plus"], True)
    with rw.KnowledgeBase("m.kb") as kb:
        assert constraints()
        kb.add(written := 'constraint if plan = "plus" then desk = "yes".')
        if with_decision:
            kb.add('decision d { if plan = "plus" then 1. }')
            assert follow(mine(["basic", "plus", "gold"], False, code=1)) == 1
        mine(["basic", "plus", "gold"], False)
        assert constraints() == [written]
        assert ("gold",) in kb.rows("action_change", ["new"])


def test_a_name_that_tells_no_format_is_not_written_to():
    assert "--format" in run("export", "a.kb", "-o", "late.parquet", code=1)
    assert "--overwrite" in run("export", "a.kb", "-o", "late.csv", code=1)
    assert Path("late.csv").read_text().startswith("customer")
    assert '"query"' in run("sparql", "a.kb", "find watched(?c).", code=1)
