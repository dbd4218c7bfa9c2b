"""A small file that stands for a vast amount of work is refused by its limit, and a large plain one is read."""

import io
import zipfile

import openpyxl
import pytest

import rulewright as rw
from tests.interchange.dmn.test_dmn_reading import decision, feel, model
from tests.interchange.test_pmml_reading import document

ENTITIES = (
    '<!DOCTYPE a [<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12)) + "]>"
)
X = '<FieldRef field="x"/>'


def nested(template, inner, times):
    for _ in range(times):
        inner = template.format(inner)
    return inner


def workbook(path, old, new):
    """A workbook of one rule, with a piece of its XML replaced."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["age", "risk"])
    book.active.append([18, 2])
    book.save(saved)
    with zipfile.ZipFile(saved) as before, zipfile.ZipFile(path, "w") as after:
        for name in before.namelist():
            after.writestr(name, before.read(name).decode().replace(old, new))
    return path


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</sheetData>", '</sheetData><mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>', "1,000,000 cells"),
        ("</sheetData>", nested("<a>{}</a>", "", 300) + "</sheetData>", "256 levels"),
        ("<workbook ", ENTITIES + "<workbook ", "DOCTYPE"),
    ],
    ids=["merged", "nested", "entities"],
)
def test_a_workbook_past_a_limit(tmp_path, old, new, message):
    with pytest.raises(rw.Error, match=message):
        rw.read_decision_table(workbook(tmp_path / "t.xlsx", old, new), "risk")


def test_a_workbook_that_understates_its_size_loses_no_rows(tmp_path):
    rules = rw.read_decision_table(workbook(tmp_path / "t.xlsx", 'ref="A1:B2"', 'ref="A1"'), "risk")
    assert rw.Engine(rules).decide({"age": 18})["risk"] == 2


@pytest.mark.parametrize("text", ["a,risk" + "," * 16_000 + "\n" + "1,2\n" * 100, "a,risk" + "," * 20_000], ids=len)
def test_a_csv_file_past_a_limit(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(rw.LimitError):
        rw.read_decision_table(tmp_path / "t.csv", "risk")


@pytest.mark.parametrize("text", [ENTITIES + '<a b="&e12;">&e12;</a>', nested("<a>{}</a>", "", 300)], ids=len)
def test_xml_past_a_limit(tmp_path, text):
    (tmp_path / "t.dmn").write_text(text)
    with pytest.raises(rw.Error, match=r"(?i)entit|depth"):
        rw.read_rulebook(tmp_path / "t.dmn")


def chained(entry, count):
    """A context whose entries each read the one before."""
    entries = (f"a{n + 1}: {entry.format(f'a{n}')}" for n in range(count))
    return f"{{a0: x, {', '.join(entries)}}}.a{count}"


FEEL = {
    "brackets": nested("({})", "1", 200),
    "sum": " + ".join(["x"] * 6000),
    "name": "a " * 1000,
    "doubled terms": chained("{0} * {0}", 60),
    "doubled lists": chained("[{0}, {0}]", 30),
    "nested lists": chained("[{0}]", 50),
}


@pytest.mark.parametrize("case", FEEL)
def test_feel_past_a_limit(tmp_path, case):
    (tmp_path / "t.dmn").write_text(model(decision(feel(FEEL[case]))))
    with pytest.raises(rw.LimitError, match='decision "d"'):
        rw.read_rulebook(tmp_path / "t.dmn")


def regression(folder, *expressions):
    """A model that gives the last of these derived fields."""
    fields = (
        f'<DerivedField name="d{n}" dataType="double">{each}</DerivedField>' for n, each in enumerate(expressions)
    )
    term = f'<NumericPredictor name="d{len(expressions) - 1}" coefficient="1"/>'
    body = f"<LocalTransformations>{''.join(fields)}</LocalTransformations>"
    return document(
        folder, "RegressionModel", f'{body}<RegressionTable intercept="0">{term}</RegressionTable>', "", False
    )


def test_pmml_whose_rules_would_multiply(tmp_path):
    with pytest.raises(rw.LimitError, match="terms"):
        rw.read_rulebook(regression(tmp_path, nested(f'<Apply function="min">{{}}{X}</Apply>', X, 30)))


def test_pmml_fields_that_each_read_the_last_twice(tmp_path):
    doubled = ['<Apply function="+">' + f'<FieldRef field="d{n}"/>' * 2 + "</Apply>" for n in range(30)]
    assert rw.Engine(regression(tmp_path, X, *doubled)).decide({"x": 1})["y"] == 2**30


def test_a_long_pmml_table_of_values(tmp_path):
    rows = "".join(f"<row><i>{n}</i><o>{n * n}</o></row>" for n in range(300))
    pair = '<FieldColumnPair field="x" column="i"/>'
    table = f'<MapValues outputColumn="o" defaultValue="-5">{pair}<InlineTable>{rows}</InlineTable></MapValues>'
    engine = rw.Engine(regression(tmp_path, table))
    assert [engine.decide({"x": n})["y"] for n in range(301)] == [n * n for n in range(300)] + [-5]
