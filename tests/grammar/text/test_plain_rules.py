"""The fast path for plain rules gives just what the grammar gives: the same nodes, types, places and errors."""

import random
from dataclasses import fields

import pytest

import rulewright as rw
from rulewright.grammar import model as m
from rulewright.grammar.text import parser, tables
from rulewright.grammar.text.plain_rules import PlainRules
from tests.fuzz.targets import mutate
from tests.strategies import random_rulebook

PLAIN = """
score s {
  first {
    if x <= -1.5e-3 or x is missing then {  # beside
      if `a b` in ("p, q", "r",
          "s") then -0.0.
      # above
      otherwise 007.
    }
    otherwise {}
  }
}
decision d best {
  chance: if score != -0 and é = true
      and at > 9223372036854775807 then "a" support 3
      confidence 0.5.
  `if`: if missing in (1, 2.5) then false. otherwise 5.5 confidence 1.
}
"""


def in_full(node):
    """Every field of a node, with its type and its place."""
    if isinstance(node, m.Node):
        return type(node), [in_full(getattr(node, each.name)) for each in fields(node)]
    return list(map(in_full, node)) if isinstance(node, tuple | list) else repr(node)


def reading(text):
    try:
        return in_full(parser.read(text, "a.rules"))
    except rw.Error as error:
        return type(error), str(error)


def assert_read_alike(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlainRules, "read", lambda *_: ())
        by_grammar = reading(text)
    assert reading(text) == by_grammar, text


def test_all_of_these_rules_take_the_fast_path():
    _, plain = parser._run(PLAIN, None, "start", None)
    assert len(plain) == 5
    assert_read_alike(PLAIN)


def test_generated_rules():
    for seed in range(25):
        assert_read_alike(str(random_rulebook(random.Random(seed), arithmetic=False, awkward=seed % 3 == 0)))


def test_damaged_rules():
    rng = random.Random(0)
    for _ in range(400):
        assert_read_alike(mutate(PLAIN.encode(), rng).decode(errors="replace"))


@pytest.mark.parametrize("opening, closing", [("decision d {", "}"), ("score s { first {", "} }")])
@pytest.mark.parametrize("depth", [98, 99, 100, 101, 5000])
@pytest.mark.parametrize("innermost", ["otherwise 1.", "otherwise 1 + 1.", ""])
def test_the_limit_of_depth(opening, closing, depth, innermost):
    text = f"{opening} {'if x > 1 then { ' * depth}{innermost}{' }' * depth} {closing}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"{__name__}.in_full", len)
        assert_read_alike(text)


def test_saved_tables_serve_and_damaged_ones_are_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.pycache_prefix", str(tmp_path))
    build = tables.lark_parser.__wrapped__
    assert build("condition").source_path != "<deserialized>"
    (saved,) = tmp_path.rglob("*.tables")
    assert build("condition").source_path == "<deserialized>"
    saved.write_bytes(saved.read_bytes()[:1000])
    assert build("condition").source_path != "<deserialized>"
    assert build("condition").source_path == "<deserialized>"
