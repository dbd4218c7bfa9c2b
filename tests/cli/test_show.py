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
