import json

from click.testing import CliRunner

from rulewright.cli import main

RULES = 'attribute x: number. decision y first { high: if x > 5 then "a". low: otherwise "b". }'


def test_decide_search_explain_replay_and_erase(tmp_path, monkeypatch):
    def run(line, status=0):
        done = CliRunner().invoke(main, line)
        assert done.exit_code == status, done.output
        return done.stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.rules").write_text(RULES)
    (tmp_path / "new.rules").write_text(RULES.replace("5", "8"))
    (tmp_path / "in.csv").write_text("who,x\n007,7\n7,9\nc,1\n")
    ids = [row["decision_id"] for row in json.loads(run("decide old.rules in.csv --log a.log --json"))]
    assert [entry["id"] for entry in json.loads(run("log search a.log --outcome y=a --json"))] == [ids[1], ids[0]]
    assert "yes  high: x > 5" in run(f"log explain a.log {ids[0]}")
    replayed = run("log replay a.log new.rules")
    assert "1 of 3 entries would flip" in replayed and ids[0] in replayed
    run("log erase a.log", status=1)
    run("decide old.rules in.csv --log a.log -o a.log --format csv --overwrite", status=1)
    assert run("log erase a.log --where who=007") == "Erased 1 entry.\n"
    assert [id in run("log search a.log") for id in ids] == [False, True, True]
