import json
import os
import sys
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import rulewright as rw
from rulewright.cli import main
from rulewright.cli.repl.editor import Highlighter, Names
from rulewright.cli.repl.entries import entries, is_ready
from rulewright.cli.repl.running import run
from rulewright.cli.repl.session import Session

RULES = """
attribute savings: number step 500 optional flexible cost 1 per 1000.
attribute housing: {"rent", "own"} flexible cost 40.
decision risk { thin: if housing = "rent" and not savings >= 2000 then "bad". fine: otherwise "good". }
action buy: change housing from "rent" to "own" then risk from "bad" to "good" confidence 0.7.
relation guarantees(guarantor: text, borrower: text).
guarantees("ann", "bob"). guarantees("bob", "cy").
tied(?a, ?b) if guarantees(?a, ?b) or (guarantees(?a, ?m) and tied(?m, ?b)).
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.rules").write_text(RULES)
    return tmp_path


def script(text, *words):
    return CliRunner().invoke(main, ["repl", *words], input=text)


def results(done):
    """Each JSON value that a script printed."""
    text, found = done.stdout.strip(), []
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        found, text = [*found, value], text[end:].strip()
    return found


def test_a_conversation_through_a_terminal(folder):
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "XDG_STATE_HOME": str(folder)}
    words = ["-m", "rulewright", "repl", "a.rules", "--max-facts", "1000000000"]

    def start():
        child = pexpect.spawn(
            sys.executable, words, env=environment, encoding="utf-8", timeout=90, dimensions=(40, 200)
        )
        child.expect_exact("no changes to save")
        return child

    def enter(keys, *expected):
        child.expect_exact("\x1b[?2004h")  # The editor turns on bracketed paste as it starts to read.
        child.send(keys)
        for text in expected:
            child.expect_exact(text)

    with start() as child:
        enter('guarantees("cy",\r', "..>")
        child.send('"di").\r')
        child.expect_exact("Added 1 fact. In memory only, not saved.")
        enter("find tie(?a, ?b).\r", 'Did you mean "tied"?')
        enter("find ti\t", "tied")
        child.send('"cy", ?whom).\r')
        child.expect_exact("whom\r\n----\r\ndi")
        enter("n(0). n(?x + 1) if n(?x).\r", "Added 1 relation rule")
        enter("find n(?x).\r", "\x1b[?2004l")
        child.expect([pexpect.TIMEOUT], timeout=1)
        child.sendintr()
        child.expect_exact("Stopped.")
        enter("SELECT ?g {\r", "..>")
        child.send('?f attr:guarantor ?g; attr:borrower "di" }\r')
        child.expect_exact("--\r\ncy")
        enter("\x04", "3 changes NOT saved", "do that again")
        enter(".save kept.kb\r", "Saved to kept.kb.")
        enter('guarantees("di", "ed").\r', "Added 1 fact. Saved to kept.kb.")
        enter("\x04")
        child.expect(pexpect.EOF)
    assert child.exitstatus == 0
    assert list(rw.Engine("kept.kb").query('find tied("ann", ?x).')["x"]) == ["bob", "cy", "di", "ed"]
    assert (folder / "a.rules").read_text() == RULES
    assert (folder / "rulewright" / "history").stat().st_mode & 0o077 == 0
    with start() as child:
        enter("\x1b[A", '"ed"')


def test_a_script_goes_on_after_an_error_and_then_fails():
    done = script("p(1).\np(2).\n.undo\n\nfind q(?x).\np(?y).\n.wat\nfind p(?x)\n.quit\nfind p(1).\n", "--json")
    assert results(done) == [[{"x": 1}]] and done.exit_code == 1
    assert [text in done.stderr for text in ("line 5, column 6", "line 6, column", "entry on line 7")] == [True] * 3


def test_statements_may_read_later_ones_as_in_a_file():
    done = script('decision d { if x > 1 then "a". }\nattribute x: number.\ndecide (x: 2)\n', "--json")
    assert results(done)[0]["decisions"]["d"]["value"] == "a" and done.exit_code == 0


def test_a_long_run_of_facts_is_one_change():
    done = script("".join(f"p({n}).\n" for n in range(500)) + "find ?n = count(p(?_)).", "new.kb", "--json")
    assert results(done) == [[{"n": 500}]] and "Added 500 facts. Saved to new.kb." in done.stderr


def test_a_record_its_proof_its_plans_and_its_advice():
    text = """decide (savings: 1000, housing: rent)
    why
    why not risk = "good".
    recommend risk = "good"
    advise
    decide risk with (savings: 2000).
    why risk for {"savings": null, "housing": "own"}
    decide with (savings: missing, housing: "rent")
    """
    first, proof, missed, plans, advice, second, third, last = results(script(text, "a.rules", "--json"))
    assert [each["decisions"]["risk"]["rule"] for each in (first, second, last)] == ["thin", "fine", "thin"]
    assert (proof["rule"], missed["holds"], third["claim"]) == ("rule thin", False, 'risk = "good"')
    assert plans["plans"][0]["changes"] == {"savings": 2000} and advice[0]["changes"] == {"housing": "own"}


def test_load_retract_remove_and_undo(folder):
    (folder / "my table.csv").write_text("who,n\nann,1\nann,1\nbob,5\n")
    total = "find ?s = sum(?n for `my table`(n: ?n)).\n"
    text = (
        f'.load "my table.csv"\n{total}retract `my table`(who: "ann")\n{total}.remove `my table`\n.undo\n.undo\n{total}'
    )
    done = script(".mode csv\n" + text, "b.kb")
    assert done.stdout.split() == ["s", "7", "s", "5", "s", "7"] and done.exit_code == 0
    with rw.KnowledgeBase("b.kb") as kb:
        assert kb.count("my table") == 3


def test_schema_rules_and_saving_text(folder):
    done = script(".schema tied\n.rules tied\n.save a.rules\n.save b.rules\n", "a.rules", "--json")
    schema, rules = results(done)
    assert schema == [{"name": "tied", "kind": "derived", "facts": None, "holds": "a: text, b: text"}]
    assert rules["rules"].startswith("tied(?a, ?b) if") and "a.rules exists" in done.stderr
    assert rw.parse((folder / "b.rules").read_text()) == rw.parse(RULES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("why risk", "no record yet"),
        ("decide (savings: 1 2)", "line 1, column 20"),
        ("decide (1, 2)", "Name each value"),
        ("decide {1}", "not JSON"),
        ("recommend\n.quit", "Name a goal"),
        ("retract guarantees(?a, ?b)", "by its values"),
        (".mode xml", "not one of"),
        (".rows 0", "1 or more"),
        (".undo", "nothing to undo"),
        ('.load "a', "not closed"),
        ("DROP ALL", "refused"),
    ],
)
def test_mistakes(text, message):
    done = script(text, "a.rules")
    assert message in done.stderr and done.exit_code == 1 and isinstance(done.exception, SystemExit)


def test_where_entries_end():
    parts = [
        '# why.\np("a. #}", 1.5).  # beside',
        'attribute a: {"x"} optional.',
        "decision d {\nwhy: otherwise 1.\n}",
        "find p(?x,\n  ?y)",
        'PREFIX x: <urn:x#>\nSELECT * { ?a ?b "}" ;\n ?c ?d }\nLIMIT 1',
        "CONSTRUCT { ?a ?b ?c }\n{ ?a ?b ?c }",
        "decide (a:\n1)",
        "select(1).",
        ".help",
    ]
    assert [each.text for each in entries("\n".join(parts))] == parts
    assert [part for part in parts if not is_ready(part)] == ["find p(?x,\n  ?y)"]
    assert not any(map(is_ready, ["p(1) if", "decision d { if = 1.", "SELECT * {", "why p(1) and", "find p(?x)"]))
    assert all(map(is_ready, ["p(1 2", "find p(?x)\n", ""]))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("find gu", ["guarantees("]),
        ("find guarantees(b", ["borrower: ", '"bob"']),
        ('find guarantees(borrower: "', ['"bob"', '"cy"']),
        ('why tied("a, (", "c', ['"cy"']),
        ("find tied(?first, ?second) and ?f", ["?first"]),
        ("decide (savings: 1, ", ["housing: "]),
        ('decide (housing: "o', ['"own"']),
        ("recommend risk = ", ['"bad"', '"good"']),
        ("ASK { ?f a rel:ti", ["rel:tied"]),
        ("ASK { ?f attr:guarantor ", ['"ann"', '"bob"']),
        (".s", [".schema", ".save"]),
        (".mode j", ["json"]),
        (".load a", [".rules"]),
    ],
)
def test_completion(typed, offered):
    with rw.KnowledgeBase() as kb:
        kb.add(RULES)
        assert [each.text for each in Names(Session(kb)).get_completions(Document(typed), CompleteEvent())] == offered


def test_highlighting_keeps_the_text_and_tells_its_parts_apart():
    line = 'find p(?x, "if # 1", 25) # and'
    styles = Highlighter().lex_document(Document(line))(0)
    assert "".join(text for _, text in styles) == line
    assert [text for style, text in styles if style] == ["find", "p", "?x", '"if # 1"', "25", "# and"]


def test_bare_words_serve_for_help_leaving_and_outcomes():
    done = script("help\ndecide (savings: 0, housing: rent)\nwhy not risk = good\nexit\nfind nothing(?x).", "a.rules")
    assert done.exit_code == 0 and ".schema" in done.stdout and 'no   risk = "good"' in done.stdout


def test_a_brace_in_text_or_a_comment_does_not_hold_back_a_slip():
    assert is_ready('p("{" 2') and is_ready("p(1 2  # {")


def test_a_relation_may_start_with_the_word_that_opens_a_block():
    parts = ['scores(?x) if p(?x) and ?x in {"a"} or q(?x).', "score s { 1. }"]
    assert [each.text for each in entries(" ".join(parts))] == parts


def test_one_rule_can_be_removed_or_replaced():
    done = script(
        """
        tied(?a, ?a) if guarantees(?a, ?_).
        tied(?b, ?b) if guarantees(?_, ?b).
        .rules tied
        retract tied(?a, ?a) if guarantees(?a, ?_).
        .remove tied 2
        .replace tied 1 tied(?a, ?b) if guarantees(?b, ?a) and ?a != "cy".
        .replace risk thin if savings < 10 then "bad".
        .export b.rules
        .remove buy
        .remove risk thin
        .remove tied 2
        .remove risk thn
        .replace risk 1 if nothing > 1 then "bad".
        .undo
        .export risk.sql risk
        .export b.rules
        """.replace("        ", ""),
        "a.rules",
    )
    assert "guarantees(?_, ?b).  # rule 3" in done.stdout
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    expected = ["numbered from 1 to 1", 'no rule "thn"', "nothing", "exists"]
    assert len(errors) == len(expected) and all(part in line for part, line in zip(expected, errors)), done.stderr
    engine = rw.Engine("b.rules")
    assert engine.query("tied(?a, ?b)").to_numpy().tolist() == [["bob", "ann"]]
    assert engine.decide({"savings": 5, "housing": "own"}).rules["risk"] == "thin"
    assert "< 10" in Path("risk.sql").read_text()


def test_a_limit_may_stand_on_the_next_line(capsys):
    query = "SELECT ?g { ?f attr:guarantor ?g }"
    assert script(f"{query}\nORDER BY ?g\nLIMIT 1", "a.rules").stdout.split() == ["g", "---", "ann"]
    session = Session(rw.Engine("a.rules").kb, mode="csv")
    for typed in (query, "ORDER BY DESC(?g)", "LIMIT 1", "find guarantees(?g, ?_)\norder by ?g\nlimit 1.", "LIMIT 1"):
        run(session, typed)
    assert capsys.readouterr().out.split()[3:] == ["g", "bob", "ann", "g", "bob", "g", "ann"]
    assert session.failures == 1


def test_the_schema_lists_what_is_built_in_last():
    (rows,) = results(script(".schema", "a.rules", "--json"))
    assert [row["name"] for row in rows[:4]] == ["guarantees", "tied", "savings", "housing"]


def test_a_refused_count_of_rows_leaves_the_old_one():
    session = Session(rw.KnowledgeBase())
    run(session, ".rows 5\n.rows 0\n.rows some")
    assert (session.rows, session.failures) == (5, 2)
