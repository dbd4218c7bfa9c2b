import openpyxl
import pytest

import rulewright as rw

TABLE = "age;housing;risk\n< 18;-;decline\n[18..30);rent;refer\n-;-;accept\n"


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    book = openpyxl.Workbook()
    for line in TABLE.replace("rent", "“rent”").splitlines():
        book.active.append(line.split(";"))
    book.save(tmp_path / "t.xlsx")
    expected = rw.parse(
        'attribute age: number. attribute housing: {"rent", other}. decision risk first {'
        'row_2: if age < 18 then "decline". row_3: if age >= 18 and age < 30 and housing = "rent" then "refer".'
        ' row_4: otherwise "accept". }'
    )
    for name in ("t.csv", "t.xlsx"):
        assert rw.read_decision_table(tmp_path / name, "risk") == expected


@pytest.mark.parametrize("cell", ["18-30", "1,000", "adult", "=A1+1", "[18..", "18+", "(5)", "1/2/2025"])
def test_an_unclear_cell_is_named(tmp_path, cell):
    (tmp_path / "t.csv").write_text(TABLE.replace("[18..30)", cell))
    with pytest.raises(rw.RuleError, match="cell A3"):
        rw.read_decision_table(tmp_path / "t.csv", "risk")


def test_tests_loaded_as_facts_get_a_note(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    with rw.KnowledgeBase() as kb:
        assert "looks like a rule" in str(kb.load(tmp_path / "t.csv").notes)


def test_a_record_meets_cells_as_people_write_them(tmp_path):
    (tmp_path / "t.csv").write_text("staff,housing,risk\nYes,Rent,low\nno,null,high\n-,-,usual\n")
    engine = rw.Engine(rw.read_decision_table(tmp_path / "t.csv", "risk"))
    assert engine.decide({"staff": True, "housing": "rent"})["risk"] == "low"
    assert engine.decide({"staff": "no", "housing": None})["risk"] == "high"
    assert engine.decide({"staff": False, "housing": "boat"})["risk"] == "usual"


def test_a_remark_below_the_table_is_no_default(tmp_path):
    (tmp_path / "t.csv").write_text("age,risk\n< 18,decline\n\n,checked by Ann\n")
    with pytest.raises(rw.RuleError, match="cell A4"):
        rw.read_decision_table(tmp_path / "t.csv", "risk")
