import random
from datetime import datetime

import openpyxl
import pytest

import rulewright as rw
from rulewright.exporting.sheets.tables import tables_of
from tests.policies import random_policy
from tests.strategies import random_rulebook

RULES = """
attribute age: number from 0.
attribute rate: number percent points.
attribute since: date.
attribute owner: boolean.
attribute housing: {"rent", "free", "own"}.
score s { 5. -2 * age if owner = true. first { if age < 30 then 1. otherwise 2.5. } }
decision risk first {
  young: if age < 18 then "=1+1" reason "=cmd|x" code "007".
  mid: if housing in ("rent", "free") and age >= 20 and age < 30 then "refer".
  late: if since < 2020-01-01 and age > 40 and rate > 5 and owner = true then "a \u2013 “b”".
  otherwise "accept".
}
assert adults: if age < 18 then risk != "accept".
"""


def edited(tmp_path, edit):
    rw.export(rw.parse(RULES), tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    edit(book["risk"])
    book.save(tmp_path / "r.xlsx")
    return tmp_path / "r.xlsx"


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
@pytest.mark.parametrize("make", [random_rulebook, lambda rng: random_rulebook(rng, relations=True), random_policy])
def test_unedited_tables_give_the_same_rules(tmp_path, make, ending):
    for seed in range(8):
        rules = make(random.Random(seed))
        rw.export(rules, tmp_path / f"{seed}.{ending}")
        assert rw.read_rulebook(tmp_path / f"{seed}.{ending}") == rules
        assert {table.name for table in tables_of(rules)} >= {*rules.decisions, *rules.scores}


def test_counts_chances_comments_and_odd_names_come_back_from_tables(tmp_path):
    rules = rw.parse("""
        attribute `debt (%)`: number.
        score s { -1 * `debt (%)` reason "true". }
        decision `the risk` {
          # 2 in 3
          `a b`: if s > 1 then "bad" seen ("bad": 2, "good": 1).
          otherwise "good" support 3 confidence 0.75.
          chance "bad": odds 50 where s is 600, doubling every 20.
          chance "good": the rest.
        }""")
    rw.export(rules, tmp_path / "r.csv")
    assert str(rw.read_rulebook(tmp_path / "r.csv")) == str(rules)
    assert {table.name for table in tables_of(rules)} >= {"s", "the risk"}


def test_a_row_is_a_rule_and_no_cell_is_a_formula(tmp_path):
    rules = rw.parse(RULES)
    text = rw.export(rules, tmp_path / "r.xlsx")
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert [cell.value for cell in book["risk"][4]][:4] == ["mid", "[20..30)", '"rent", "free"', "-"]
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    assert ",=" not in text
    assert ",-2 *" not in text
    assert rw.read_rulebook(tmp_path / "r.xlsx") == rules


def test_cells_as_excel_stores_them(tmp_path):
    def edit(sheet):
        sheet["B3"], sheet["C3"], sheet["D3"], sheet["E3"], sheet["F3"] = 17, "“own”", datetime(2021, 2, 3), 0.07, False
        sheet["E3"].number_format = "0%"
        sheet["G4"] = "look again"
        sheet.insert_rows(5)
        sheet.insert_cols(8)
        sheet.merge_cells("F3:F4")

    text = RULES.replace(
        'if age < 18 then "=',
        'if age = 17 and housing = "own" and since = 2021-02-03 and rate = 7 and owner = false then "=',
    )
    text = text.replace(
        'housing in ("rent", "free") and age >= 20 and age < 30 then "refer"',
        'age >= 20 and age < 30 and housing in ("rent", "free") and owner = false then "look again"',
    )
    assert rw.read_rulebook(edited(tmp_path, edit)) == rw.parse(text)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("B4", "20-30"),
        ("B4", "=A1"),
        ("B4", '"old"'),
        ("C4", '"rnet"'),
        ("B2", "if aeg"),
        ("B2", "who"),
        ("Z4", "x"),
        ("C1", "any"),
    ],
)
def test_an_error_names_its_sheet_and_cell(tmp_path, cell, value):
    with pytest.raises(rw.RuleError, match=f'sheet "risk", cell {cell}:'):
        rw.Engine(edited(tmp_path, lambda sheet: sheet.__setitem__(cell, value)))


def test_a_remark_under_the_outcomes_is_no_default(tmp_path):
    rw.export(rw.parse('attribute age: number. decision risk { if age < 18 then "decline". }'), tmp_path / "r.csv")
    text = (tmp_path / "r.csv").read_text(encoding="utf-8").replace('decline"""\n', 'decline"""\n,checked by Ann\n')
    (tmp_path / "r.csv").write_text(text.replace(",checked", ",,checked"), encoding="utf-8")
    with pytest.raises(rw.RuleError, match="cell A4: This row tests nothing"):
        rw.Engine(tmp_path / "r.csv")


def test_a_finding_names_its_sheet_and_cell(tmp_path):
    findings = rw.check(edited(tmp_path, lambda sheet: sheet.__setitem__("B4", "< 10")))
    assert 'sheet "risk", cell A4: dead' in str(findings)


def test_a_workbook_loads_as_rules(tmp_path):
    with rw.KnowledgeBase() as kb:
        assert not kb.load(edited(tmp_path, lambda sheet: None)).facts
        assert kb.rulebook == rw.parse(RULES)


def test_a_long_list_of_values_takes_several_rows(tmp_path):
    values = ", ".join(f'"a, b {number}"' for number in range(250))
    rules = rw.parse(f"attribute code: {{{values}, other}} optional.")
    rw.export(rules, tmp_path / "r.xlsx")
    assert openpyxl.load_workbook(tmp_path / "r.xlsx")["attributes"].max_row == 5
    assert rw.read_rulebook(tmp_path / "r.xlsx") == rules
