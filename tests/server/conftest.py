import pytest

import rulewright as rw

RULES = """
attribute income: number from 0 flexible.
attribute customer: text.
relation watched(customer: text).
decision loan first {
  listed: if watched(customer) then "refer".
  rich: if income >= 3000 then "approve".
  otherwise "decline".
}
"""


@pytest.fixture
def loans(tmp_path):
    """The path of a knowledge base in which c9 is watched."""
    with rw.KnowledgeBase(tmp_path / "loans.kb") as kb:
        kb.add(RULES)
        kb.insert("watched", [("c9",)])
    return tmp_path / "loans.kb"
