"""What the tests of the knowledge base share."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import rulewright as rw
from rulewright.grammar.origin import Origin

RULES = """
attribute customer: text.
attribute age: integer from 18 to 120.
attribute debt: number optional flexible cost 2 per 1000 called "what you owe".
attribute home: {"rent", "own"}.

# Points for patience.
score care {
  2 if age >= 30.
  -0.5 * debt.
}

decision risk first {
  tenant: if home = "rent" then {
    careless: if care < 0 then "bad" seen ("bad": 8, "good": 2).
    careful: otherwise "good".
  }
  rest: otherwise "good" confidence 0.9.
}

decision offer first {
  if watched(customer) then false.
  if risk = "good" then true.
}

relation backs(backer: text, borrower: text).
relation late(customer: text, days: integer from 1 optional).

backs("ann", "bob").
backs("bob", "cy").
late("cy", 40).

watched(?c) if late(customer: ?c).
watched(?g) if backs(?g, ?c) and watched(?c).
"""


def learned(text, **fields):
    """These rules as a learner would return them."""
    rulebook = rw.parse(text)
    return replace(
        rulebook,
        origins=tuple(Origin.from_dict({"decision": name, "method": "test", **fields}) for name in rulebook.decisions),
    )


def typed(rows):
    """Rows in a form in which 1, 1.0 and True differ, and order does not matter."""
    return sorted(map(repr, rows))


def contents(kb):
    with kb.snapshot():
        facts = {name: typed(kb.rows(name)) for name in kb.relations}
        return str(kb.rulebook), kb.rulebook.origins, kb.relations, facts


def sql(path, text, values=()):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(text, values).fetchall()
