"""No row, sheet, column or edit is lost without a word, and deciding reads a file as learning does."""

import csv
import os
import random
import zipfile

import pandas as pd
import pytest
from click.testing import CliRunner
from openpyxl import Workbook

import rulewright as rw
from rulewright.cli import main
from rulewright.records.write import FORMATS
from tests.records.forms import save

SIZE = 'attribute x: number optional. decision y first { if x > 100 then "big". otherwise "small". }'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, SIZE, "size.rules")
    return tmp_path


def run(line):
    return CliRunner().invoke(main, line.split())


def decided(data, rules="size.rules", **options):
    """The decisions on a file, and the notes on it."""
    written = rw.Engine(rules).decide_file(data, "decided.csv", options=rw.ReadOptions(**options))
    with open("decided.csv", newline="", encoding="utf-8") as file:
        return [row["y"] for row in csv.DictReader(file)], " ".join(written.notes)


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize(
    "line",
    [
        "export size.rules -o out.rules",
        "export size.rules -o out.sql",
        "decide size.rules in.csv -o out.csv",
        "decide size.rules in.csv -o out.xlsx",
        "lags in.csv --target x --lags 1 -o out.csv",
        "diff size.rules size.rules in.csv -o out.csv",
    ],
)
def test_an_output_is_replaced_until_it_is_edited(line, folder):
    output = folder / line.split()[-1]
    for rows in (30, 40):
        save(folder, "x\n" + "".join(f"{row * 7}\n" for row in range(rows)), "in.csv")
        save(folder, SIZE.replace("100", str(rows)), "size.rules")
        assert run(line).exit_code == 0
    output.write_bytes(edited := output.read_bytes()[:-1] + b"!")
    refused = run(line)
    assert (refused.exit_code, output.read_bytes()) == (1, edited) and "--overwrite" in refused.stderr
    assert run(line + " --overwrite").exit_code == 0 and output.read_bytes() != edited
    assert not list(folder.glob(".*"))


def test_python_keeps_a_file_unless_nothing_would_be_lost(folder):
    frame = pd.DataFrame({"a": [1]})
    for harmless in ("", "a\n1\n"):
        rw.write_table(frame, save(folder, harmless))
    with pytest.raises(rw.DataError, match="overwrite=True"):
        rw.write_table(frame, path := save(folder, "mine"))
    assert path.read_text() == "mine"


@pytest.mark.parametrize("format", FORMATS)
def test_our_own_output_is_decided_alike(format, folder):
    rules = """attribute h: text. attribute debt: number.
        decision y first { if h in ("@bob", "'=1") and debt > 1000 then "-ve" confidence 0.8. otherwise "+ve". }"""
    engine = rw.Engine(rw.parse(rules))
    given = save(folder, "h;debt;paid\n@bob;1.234;2,5\n''=1;23.000;3,5\n@bob;999;1\n+44 20;5.000;2\n")
    engine.decide_file(given, output := f"out.{format}")
    for table in (given, output):
        assert engine.decide_frame(table)["y"].tolist() == ["-ve", "-ve", "+ve", "+ve"]
    assert rw.read_table(output)["y"].tolist() == ["-ve", "-ve", "+ve", "+ve"]


@pytest.mark.parametrize(
    ("content", "outcomes", "note"),
    [
        ('x\n500\n""\n600\n', ["big", "small", "big"], ""),
        ("k,x\n1,500\n,\n2,5\n", ["big", "small"], "1 empty row"),
        ("k,x\n1,500\n\ufeffk,x\n2,5\nk,x\n", ["big", "small"], "2 repeated header rows"),
        ("k,x\n,EUR\na,500\nb,5\n", ["big", "small"], "row of units below the header: EUR"),
        ("k,x\n(name),[kg]\na,500\nb,5\n", ["big", "small"], "row of units"),
        ("k,x\n-,-\na,500\nb,5\n", ["big", "small"], "row of dashes"),
        ("k,x\n----,---:\na,500\nb,5\n", ["big", "small"], "row of dashes"),
        ("x\n-\n500\n", ["small", "big"], ""),
        ("k,x\n,soon\na,500\nb,5\n", ["", "big", "small"], ""),
        ("x,x\n500,1\n5,900\n", ["big", "small"], 'read as "x_2"'),
        ("May\n\nk,x\n1,500\n", ["big"], '1 row above the header, starting with "May"'),
    ],
)
def test_deciding_reads_the_rows_that_learning_reads(content, outcomes, note, folder):
    found, notes = decided(path := save(folder, content))
    frame = rw.read_table(path)
    assert (found, len(frame), " ".join(frame.attrs.get("notes", ()))) == (outcomes, len(outcomes), notes)
    assert note in notes and bool(note) == bool(notes)


def test_a_repeated_name_is_the_same_column_when_deciding(folder):
    path = save(folder, "x,x,label\n" + "".join(f"{n % 7},{n % 10},{'ab'[n % 10 > 4]}\n" for n in range(200)))
    engine = rw.Engine(rw.learn(path, "label", method="c45"))
    for table in (path, pd.read_csv(path).set_axis(["x", "x", "label"], axis=1)):
        assert engine.decide_frame(table)["label"].tolist() == ["ab"[n % 10 > 4] for n in range(200)]


def test_a_second_matching_sheet_is_named():
    path = workbook(Jan=[["x"], [1]], Feb=[["x"], [500], [600]], Notes=[["about"]])
    assert 'only the sheet "Jan", and not "Feb". Use --sheet' in run(f"decide size.rules {path} -o out.csv").stderr
    assert decided(path, sheet="Feb") == (["big", "big"], "")


@pytest.mark.parametrize("stored", [None, b"<v>0</v>"])
def test_a_formula_with_no_value_is_not_a_gap(stored):
    path = workbook(Loans=[["k", "x"], [300, "=A2*2"]])
    if stored:  # As XlsxWriter leaves it.
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(path := "zero.xlsx", "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(b"<v></v>", stored).replace(b"<v />", stored))
    for read in (decided, rw.read_table):
        with pytest.raises(rw.DataError, match='formula in B2 of "Loans" has no stored value'):
            read(path)
    assert decided(workbook(Loans=[["k", "x"], ["=B2*2", 300]]))[0] == ["big"]


def test_a_missing_header_is_named(folder):
    path = save(folder, '21.05.2024;"SHOP 1";-4,20\n22.05.2024;"FUEL";-51,00\n23.05.2024;"PAY";1900,00\n')
    assert "header=False" in rw.read_table(path).attrs["notes"][0]
    assert "--no-header" in run(f"decide size.rules {path.name}").stderr
    assert rw.read_table(path, options=rw.ReadOptions(header=False))["column_3"].tolist() == [-4.2, -51, 1900]
    save(folder, SIZE.replace(" x", " column_3"), "size.rules")
    assert "Wrote 3 rows" in run(f"decide size.rules {path.name} --no-header -o out.csv").stderr


def test_a_folder_of_parquet_files(folder):
    for part in (2, 10):
        os.makedirs(f"loans/branch=0{part}")
    pd.DataFrame({"x": [500, 5]}).to_parquet("loans/branch=02/part.parquet")
    pd.DataFrame({"x": [100.5], "late": ["yes"]}).to_parquet("loans/branch=010/part.parquet")
    (folder / "loans/_SUCCESS").touch()
    frame = rw.read_table("loans")
    assert (frame["branch"].tolist(), frame["late"].count()) == (["02", "02", "010"], 1)
    assert decided("loans")[0] == ["big", "small", "big"]
    assert "part of the input" in run("decide size.rules loans -o loans/out.parquet").stderr
    assert run("load loans.kb loans").exit_code == 0
    save(folder, "x\n1\n", "loans/more.csv")
    with pytest.raises(rw.DataError, match=r"more\.csv in it is not Parquet"):
        rw.read_table("loans")


@pytest.mark.parametrize("times", [1, 200])
@pytest.mark.parametrize(
    ("encoding", "name", "cells"),
    [
        ("cp1250", "Windows-1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1250", "Windows-1250", ["Příbram", "České Budějovice"]),
        ("cp1251", "Windows-1251", ["Москва"]),
        ("cp932", "Shift-JIS", ["東京", "大阪府", "さいたま市"]),
        ("gbk", "GBK", ["北京", "上海市", "广州"]),
        ("cp1252", "Windows-1252", ["Müller", "Straße"]),
        ("cp1252", "Windows-1252", ["12 € a week", "30 € a month"]),
        ("utf-16", "UTF-16", ["Москва"]),
    ],
)
def test_an_encoding_is_found_and_named(encoding, name, cells, times, folder):
    content = "city,n\n" + "".join(f"{cell},{at}\n" for at, cell in enumerate(cells * times))
    frame = rw.read_table(save(folder, content.encode(encoding)))
    assert frame["city"].tolist() == cells * times
    assert name in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [("cp1252", ["Peña Muñoz"]), ("cp1252", ["½"]), ("cp1250", ["Plzeň"])],
)
@pytest.mark.parametrize("header", ["city,n", "city,monthly income", "ciudad,ingresos"])
def test_a_few_accents_are_read_rightly_or_called_ambiguous(encoding, cells, header, folder):
    path = save(folder, "".join([f"{header}\n", *(f"{cell},1\n" for cell in cells)]).encode(encoding))
    try:
        frame = rw.read_table(path, options=rw.ReadOptions(text=[header.split(",")[0]]))
    except rw.DataError as error:
        assert f'encoding="windows-{encoding[2:]}" if it says "{cells[0][0]}' in str(error)
    else:
        assert frame.iloc[:, 0].tolist() == cells


@pytest.mark.parametrize("header", ["fee,n", "fee,monthly income (£)", "fee,purpose and savings status"])
def test_a_pound_sign_is_not_ambiguous(header, folder):
    frame = rw.read_table(save(folder, f"{header}\n£12,1\n-£30,2\n".encode("cp1252")))
    assert list(frame.columns) == header.split(",")
    assert frame["fee"].tolist() == [12, -30]


@pytest.mark.parametrize("title", ["", "Loans\n\n"])
@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize(("separator", "inner"), [",;", ",|", ";,", "\t,"])
def test_a_list_in_a_cell_splits_nothing(separator, inner, width, title, folder):
    rng = random.Random(0)
    rows = [[f"c{place}" for place in range(width)]]
    for _ in range(200):
        rows.append([*(str(rng.randrange(99)) for _ in range(width - 1)), inner.join(rng.choices("abc", k=2 * width))])
    frame = rw.read_table(save(folder, title + "\n".join(map(separator.join, rows))))
    assert [list(frame.columns), *frame.astype(str).to_numpy().tolist()] == rows


@pytest.mark.parametrize(("cells", "status"), [("soon\nlate\n", 1), ("soon\n5\n", 0), ("", 0)])
def test_decide_fails_when_no_row_is_decided(cells, status, folder):
    save(folder, "x\n" + cells)
    assert run("decide size.rules table.csv -o out.csv").exit_code == status
    assert len(rw.read_table("out.csv")) == cells.count("\n")


@pytest.mark.parametrize(
    "line",
    [
        "decide size.rules book.xlsx",
        "learn book.xlsx --target y --method c45 --folds 0",
        "measure size.rules book.xlsx --target y",
        "diff size.rules size.rules book.xlsx",
        "lags book.xlsx --target x",
        "load new.kb book.xlsx",
    ],
)
def test_every_command_says_a_note_once(line):
    rows = [["x", "y"], *([n * 7 % 200, "big" if n * 7 % 200 > 100 else "small"] for n in range(60))]
    workbook(Jan=rows, Feb=rows)
    done = run(line)
    assert (done.exit_code, done.output.count('and not "Feb"')) == (0, 1)


@pytest.mark.parametrize("table", ["x,y\n1,2\n3,4", "| x | y |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |"])
@pytest.mark.parametrize("below", ["", "\nThat is all, for now, at least.\n"])
def test_a_table_in_a_markdown_block_ends_at_its_fence(table, below, tmp_path):
    (path := tmp_path / "pasted.csv").write_text(f"```csv\n{table}\n```{below}")
    frame = rw.read_table(path)
    assert frame[["x", "y"]].to_dict("list") == {"x": [1, 3], "y": [2, 4]}
    assert "Markdown" in " ".join(frame.attrs["notes"])
    engine = rw.Engine(rw.parse("attribute y: number optional. let none = y is missing."))
    assert engine.decide_frame(path)["none"].tolist() == [False, False]
