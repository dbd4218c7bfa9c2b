import openpyxl
import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main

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


@pytest.mark.parametrize("table", [TABLE, "grade,rate\nA,0.05\nB,0.07\n"], ids=["tests", "bare values"])
def test_a_table_without_its_outputs_is_told_of_both_readings(tmp_path, table):
    (tmp_path / "t.csv").write_text(table)
    said = CliRunner().invoke(main, ["load", str(tmp_path / "t.kb"), str(tmp_path / "t.csv")]).stderr
    assert said.count("loaded as facts") == said.count("--outputs") == 1
    with pytest.raises(rw.DataError, match="name its output columns"):
        rw.Engine(tmp_path / "t.csv")


def test_a_record_meets_cells_as_people_write_them(tmp_path):
    (tmp_path / "t.csv").write_text("staff,housing,risk\nYes,Rent,low\nno,null,high\n-,-,usual\n")
    engine = rw.Engine(rw.read_decision_table(tmp_path / "t.csv", "risk"))
    assert engine.decide({"staff": True, "housing": "rent"})["risk"] == "low"
    assert engine.decide({"staff": "no", "housing": None})["risk"] == "high"
    assert engine.decide({"staff": False, "housing": "boat"})["risk"] == "usual"


@pytest.mark.parametrize(("below", "cell"), [("\n,checked by Ann", "B4"), (",checked by Ann", "B3"), (",Draft", "B3")])
def test_a_remark_below_the_table_is_no_default(tmp_path, below, cell):
    (tmp_path / "t.csv").write_text(f"age,risk\n< 18,decline\n{below}\n")
    with pytest.raises(rw.RuleError, match=f"cell {cell}: .* may be a remark"):
        rw.read_decision_table(tmp_path / "t.csv", "risk")


def test_a_default_may_have_empty_inputs_if_its_outcome_is_known(tmp_path):
    (tmp_path / "t.csv").write_text("age,risk,why\n< 18,decline,\n< 65,accept,\n,decline,\n,,checked by Ann\n")
    engine = rw.Engine(rw.read_decision_table(tmp_path / "t.csv", "risk", ignore="why"))
    assert engine.decide({"age": 70}).rules["risk"] == "row_4"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("age,risk\n1,refer\n2,REFER\n", 'B3: A cell above spells this "refer"'),
        ("home,risk\nRent,1\nrent,2\n", 'A3: A cell above spells this "Rent"'),
        ("income;risk\n[0..1.500);1\n", "A2: The dot in 1.500 may mark thousands"),
        ("age,risk\n1,\n", "B2: An output needs a value"),
        ("age,risk\n-,1\n2,2\n", "A2: This row tests nothing"),
        ("age,,risk\n1,x,2\n", "B2: This cell's column has no heading"),
        ("age,Age,risk\n1,1,2\n", "B1: Two columns"),
        ("age,risk\n2025-02-30,1\n", "A2: There is no date"),
    ],
)
def test_a_table_that_may_not_mean_what_it_says_is_refused(tmp_path, table, message):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(rw.RuleError, match=f"cell {message}"):
        rw.read_decision_table(tmp_path / "t.csv", "risk")


def test_a_title_decomposed_accents_and_decimal_points_among_semicolons(tmp_path):
    (tmp_path / "t.csv").write_text("Rates, by place\nplace;risk\nCafe\u0301;1.125\n-;2.5\n", encoding="utf-8")
    assert rw.Engine(rw.read_decision_table(tmp_path / "t.csv", "risk")).decide({"place": "Café"})["risk"] == 1.125


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_remark_merged_across_the_table_is_no_rule(tmp_path):
    book = workbook(["housing", "risk"], ["rent", "high"], ["Checked by Ann"])
    book.active.merge_cells("A3:B3")
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(rw.RuleError, match="cell A3: This cell is merged"):
        rw.read_decision_table(tmp_path / "t.xlsx", "risk")


@pytest.mark.parametrize(("stored", "shown_as", "value"), [(0.35, "0%", 0.35), (35, '0"%"', 35), (35, r"0\%", 35)])
def test_a_percent_sign_that_is_only_printed_scales_nothing(tmp_path, stored, shown_as, value):
    book = workbook(["age", "rate"], ["-", stored])
    book.active["B2"].number_format = shown_as
    book.save(tmp_path / "t.xlsx")
    assert rw.read_decision_table(tmp_path / "t.xlsx", "rate").decisions["rate"].rules[0].then == value


@pytest.mark.parametrize(
    ("cell", "meaning"),
    [
        ("]1.5..2[", "x > 1.5 and x < 2"),
        ("(-2 .. -1], >=5%", "x > -2 and x <= -1 or x >= 0.05"),
        ("<> 3", "x != 3"),
        ("NOT( 1, missing )", "not (x = 1 or x is missing)"),
        ('>= date("2025-01-31"), < 2020-01-01', "x >= 2025-01-31 or x < 2020-01-01"),
        ('own it, "a, (b)..1,2"', 'x in ("own it", "a, (b)..1,2")'),
    ],
)
def test_a_cell_means_what_it_says(tmp_path, cell, meaning):
    workbook(["x", "y"], [cell, 1]).save(tmp_path / "t.xlsx")
    assert f"if {meaning} then 1" in str(rw.read_decision_table(tmp_path / "t.xlsx", "y"))


@pytest.mark.parametrize("typed", ["22.500", "22.125"])
def test_a_dot_may_mark_thousands_where_the_attribute_has_decimal_commas(tmp_path, typed):
    tests = "if income = 2.125 then 2. if income < -1.125 then 1. otherwise 0."
    rules = rw.parse(f'attribute income: number decimal ",". decision d {{ {tests} }}')
    for path in (tmp_path / "rules.xlsx", tmp_path / "rules.csv"):
        rw.export(rules, path)
        assert rw.read_rulebook(path) == rules
    path.write_bytes(path.read_bytes().replace(b"1.1250", typed.encode()))
    with pytest.raises(rw.RuleError, match=f"Write {typed.replace('.', '')}, or else {typed}0"):
        rw.read_rulebook(path)
