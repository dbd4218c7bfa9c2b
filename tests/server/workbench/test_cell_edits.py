"""An edit in a grid changes what its cell stands for, and nothing else."""

from itertools import product

import pytest

import rulewright as rw
from rulewright.server.workbench.cell_edits import CellEdit, edited
from rulewright.server.workbench.grids import View, grids

TEXT = """attribute age: integer optional codes (-7).
attribute debt: number.
attribute housing: {"own", "rent", "free"} optional.

score risk {
  0.5 * debt.
  first {
    if age < 30 then 2.
    otherwise 0.
  }
}

decision offer first {
  # The law.
  minor: if age < 18 and debt > age then "decline" confidence 0.7 seen ("decline": 8).
  if housing != "own" then {
    young: if age >= 18 and not age >= 25 and debt > 0 and debt <= 9 then "refer".
    other: if housing not in ("own", "free") and risk > 3 then "decline".
  }
  usual: otherwise "approve".
}
"""
RULES = rw.parse(TEXT)


def after(*edit, **more):
    return str(rw.parse(str(edited(RULES, CellEdit(*edit, **more)))))


@pytest.mark.parametrize(
    ("edit", "old", "new"),
    [
        (("offer", 0, "test", "age", "[16..21)"), "age < 18 and", "age >= 16 and age < 21 and"),
        (("offer", 0, "test", "age", ""), "age < 18 and ", ""),
        (("offer", 0, "test", "housing", "rent, free"), "> age then", '> age and housing in ("rent", "free") then'),
        (("offer", 0, "other", "", "debt > 2 * age", ("age",)), "debt > age", "debt > 2 * age"),
        (("offer", 0, "outcome", "", "approve"), '"decline" confidence 0.7', '"approve"'),
        (("offer", 0, "confidence", "", "75.5%"), "0.7 ", "0.755 "),
        (("offer", 2, "test", "debt", "> 5"), "debt > 0 and debt <= 9", "debt > 5"),
        (("offer", 3, "name", "", "the rest"), "other:", "`the rest`:"),
        (
            ("offer", 4, "reason", "", 'All is "well"'),
            'otherwise "approve"',
            'otherwise "approve" reason "All is \\"well\\""',
        ),
        (("offer", 4, "add"), "  usual", '  if housing != "own" then "approve".\n  usual'),
        (("risk", 0, "outcome", "", "+0.25 * debt"), "0.5 *", "0.25 *"),
        (("risk", 2, "outcome", "", "-3"), "then 2", "then -3"),
        (("risk", 2, "other", "", "age < 35"), "age < 30", "age < 35"),
        (("risk", 0, "remove"), "  0.5 * debt.\n", ""),
        (("", 1, "statement", "", "attribute debt: number from 0."), "debt: number", "debt: number from 0"),
        (("", 1, "flexible"), "debt: number", "debt: number flexible"),
    ],
)
def test_an_edit(edit, old, new):
    assert after(*edit) == TEXT.replace(old, new)


def test_a_rule_moves_only_within_its_block():
    assert after("offer", 2, "up") == after("offer", 3, "down") == TEXT
    assert after("offer", 2, "down") == after("offer", 3, "up")
    assert after("offer", 3, "up").index("other:") < after("offer", 3, "up").index("young:")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("offer", 0, "test", "debt", "< 1,000"), "Write numbers plainly"),
        (("offer", 0, "test", "housing", '"boat"'), "boat"),
        (("offer", 0, "outcome", "", '"a" confidence 1'), "one value"),
        (("offer", 0, "outcome", "", '"a". otherwise "b"'), "one value"),
        (("risk", 0, "outcome", "", "1 if debt > 0"), "one value"),
        (("offer", 9, "remove"), "no such row"),
    ],
)
def test_a_refused_edit(edit, message):
    with pytest.raises(rw.Error, match=message):
        after(*edit)


def test_each_cell_means_what_it_shows():
    values = product([None, -7, 17, 18, 24, 25], [0, 9, 20], [None, "own", "rent", "free"])
    records = [dict(zip(RULES.attributes, each)) for each in values]
    expected = [rw.Engine(RULES).decide(record).rules for record in records]
    grid, _ = grids(RULES, RULES, View())
    assert grid.columns == ["age", "debt", "housing", "risk"]
    for row in grid.rows:
        cells = [("test", heading, text) for heading, text in row.cells.items()]
        for cell in [*cells, ("other", "", row.other_tests, tuple(grid.columns))]:
            engine = rw.Engine(rw.parse(after("offer", row.number, *cell)))
            assert [engine.decide(record).rules for record in records] == expected, cell
