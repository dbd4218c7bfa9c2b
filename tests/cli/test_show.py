import json

import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main

RULES = """
attribute customer: text.
relation watched(customer: text).
decision offer { if watched(customer) then "decline". otherwise "approve". }
"""


@pytest.mark.parametrize("more", [[], ["--flat"], ["--version", "1"]])
def test_a_record_is_decided_with_the_stored_facts(tmp_path, more):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(RULES)
        kb.insert("watched", [("c1",)])
    arguments = ["show", str(tmp_path / "a.kb"), "--record", json.dumps({"customer": "c1"}), *more]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).output
    (marked,) = [line for line in printed.splitlines() if "<==" in line]
    assert "decline" in marked


def test_what_is_shown_is_public(tmp_path):
    rules = rw.learn({"x": list(range(40)), "y": ["low"] * 20 + ["high"] * 20}, "y", method="cart", validate=True)
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add(rules)
    stored = rw.read_rulebook(tmp_path / "a.kb")
    assert stored.summary().startswith('# "y" came from the method cart.\n# Accuracy ')
    assert CliRunner().invoke(main, ["show", str(tmp_path / "a.kb")]).output == f"{stored}\n{stored.summary()}\n"
    assert json.loads(CliRunner().invoke(main, ["show", str(tmp_path / "a.kb"), "--json"]).output) == stored.to_dict()


def test_a_search_is_not_dropped_for_a_record():
    done = CliRunner().invoke(main, ["show", "a.kb", "--record", "{}", "--top", "1"])
    assert done.exit_code == 2
    assert "only one of" in done.output
