"""Whatever is done to a valid file, it is refused with one of our errors, or its rules print, parse back and decide."""

import copy
import csv
import io
import os
import random
import re
import zipfile
from datetime import UTC, date, datetime

import pytest
from lxml import etree

import rulewright as rw
from rulewright.grammar import model as m
from tests.exporting.test_dmn import POLICY, TEXTS
from tests.exporting.test_pmml import ATTRIBUTES, RULES
from tests.exporting.test_sheets_round_trip import RULES as SHEET_RULES
from tests.interchange import test_pmml_reading as pmml
from tests.interchange.dmn import test_dmn_reading as dmn

ROUNDS = int(os.environ.get("RULEWRIGHT_TEST_MUTATIONS", 40))  # for each reader
FIRST_SEED = int(os.environ.get("RULEWRIGHT_TEST_SEED", 0))

OWN_TABLE = [
    ["age", "housing", "since", "staff", "risk"],
    ["< 18, > 65", "-", ">= 2025-01-31", "yes", "decline"],
    ["[18..30)", 'not("rent", own)', "missing", "no", "refer"],
    ["35%", "!= free", "", "-", "accept"],
]
SIGNS = '( ) [ ] { } , . .. : ? - + * / ** < <= = != " "" \\ ` # % @ 0 1 -1 0.5 1e308 1e-400 99999999999999999999'
NAMES = "null true not and or in if then else between x t A day age missing otherwise first NaN INF é \u202e"
WORDS = [
    *SIGNS.split(),
    *NAMES.split(),
    *['"a"', '" "', "[1, 2]", "[]", "{a: 1}", "0001-01-01", 'date("9999-12-31")', 'duration("P1D")', "", " ", "\n"],
]
PIECE = re.compile(r'"[^"]*"|\w+|\s+|.', re.DOTALL)
SAMPLES = {"text": "a", "boolean": True, "date": date(2024, 2, 29), "timestamp": datetime(2024, 1, 1, tzinfo=UTC)}


def mutated_text(rng, text, others):
    """The text with a few of its words and signs changed, or with another text in their place."""
    pieces = PIECE.findall(text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randint(0, len(pieces))
        pieces[start : start + rng.choice([0, 1, 1, 3])] = [rng.choice(rng.choice([WORDS, others]))]
    return "".join(pieces)


def mutated_xml(rng, content):
    root = etree.fromstring(content)
    for _ in range(rng.choice([1, 1, 2, 3])):
        elements = list(root.iter())
        element, other = rng.choice(elements), rng.choice(elements)
        twin = rng.choice([each for each in elements if each.tag == element.tag])
        match rng.choice(["remove", "copy", "swap", "rename", "unset", "set", "set", "text", "text"]):
            case "remove" if element is not root:
                element.getparent().remove(element)
            case "copy":
                element.append(copy.deepcopy(other))
            case "swap" if element is not root:
                element.getparent().replace(element, copy.deepcopy(rng.choice([twin, other])))
            case "rename":
                element.tag = other.tag
            case "unset" if element.attrib:
                del element.attrib[rng.choice(element.keys())]
            case "set" if twin.attrib:
                key = rng.choice(twin.keys())
                element.set(key, rng.choice([twin.get(key), rng.choice(WORDS)]))
            case "text" if holders := [each for each in elements if (each.text or "").strip()]:
                holder = rng.choice(holders)
                holder.text = mutated_text(rng, holder.text, [each.text for each in holders])
    return etree.tostring(root)


def mutated_csv(rng, rows):
    rows = copy.deepcopy(rows)
    texts = [text for row in rows for text in row]
    for _ in range(rng.choice([1, 1, 2])):
        row = rng.choice([row for row in rows if row])
        column = rng.randrange(len(row))
        row[column] = rng.choice([mutated_text(rng, row[column], texts), rng.choice(texts), rng.choice(WORDS)])
    if rng.random() < 0.2:
        rows.insert(rng.randrange(len(rows)), rows.pop(rng.randrange(len(rows))))
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def mutated_workbook(rng, content):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(changed, "w") as after:
        chosen = rng.choice([name for name in before.namelist() if name.startswith("xl/") and "theme" not in name])
        for name in before.namelist():
            after.writestr(name, mutated_xml(rng, before.read(name)) if name == chosen else before.read(name))
    damaged = bytearray(changed.getvalue())
    if rng.random() < 0.2:
        damaged[-rng.randrange(1, 900)] = rng.randrange(256)  # The archive's directory is at its end.
    return bytes(damaged)


def feel_files(folder):
    texts = list(dmn.EXPRESSIONS)

    def make(rng):
        text = mutated_text(rng, rng.choice(texts), texts)
        test = mutated_text(rng, rng.choice(["< 1, [2..3)", "not(1, null)", "? > 1"]), texts)
        logic = rng.choice([dmn.feel(text), dmn.feel(text), dmn.table("FIRST", [(test, "1")])])
        return dmn.model(dmn.decision(logic)).encode()

    return ".dmn", make


def dmn_files(folder):
    models = [rw.export(rules, format="dmn") for rules in (rw.parse(POLICY), TEXTS)]
    models = [re.sub(r"(?s)<dmndi:DMNDI.*</dmndi:DMNDI>", "", each) for each in models]
    outputs = f"<output>{dmn.feel('3, 2, 1', 'outputValues')}{dmn.feel('1', 'defaultOutputEntry')}</output>"
    for policy in ("ANY", "PRIORITY", "OUTPUT ORDER", "COLLECT:SUM", "COLLECT:MIN"):
        called = dmn.knowledge("f", ["x"], dmn.table(policy, [("< 1", "2"), ("[0..5]", "3")], outputs))
        entry = f'<contextEntry><variable name="y" typeRef="number"/>{dmn.feel("x + 1")}</contextEntry>'
        context = f"<context>{entry}<contextEntry>{dmn.feel('f(y)')}</contextEntry></context>"
        models.append(dmn.model(called + dmn.decision(context)))
    return ".dmn", lambda rng: mutated_xml(rng, rng.choice(models).encode())


def pmml_files(folder):
    models = [rw.export(rw.parse(ATTRIBUTES + RULES[name]), format="pmml") for name in ("penalties", "slopes", "tree")]
    rng = random.Random(0)
    nodes = "".join(f'<Node id="{n}" score="a">{pmml.predicate(rng, 2)}</Node>' for n in range(3))
    rules = "".join(f'<SimpleRule score="b" weight="2">{pmml.predicate(rng)}</SimpleRule>' for _ in range(3))
    derived = """<LocalTransformations><DerivedField name="n" dataType="double"><NormContinuous field="x">
      <LinearNorm orig="0" norm="0"/><LinearNorm orig="2" norm="1"/></NormContinuous></DerivedField>
      <DerivedField name="b" dataType="string"><Discretize field="f" defaultValue="high"><DiscretizeBin binValue="low">
      <Interval closure="openClosed" rightMargin="1"/></DiscretizeBin></Discretize></DerivedField>
      <DerivedField name="v" dataType="double"><MapValues outputColumn="o"><FieldColumnPair field="c" column="i"/>
      <InlineTable><row><i>a</i><o>2</o></row></InlineTable></MapValues></DerivedField></LocalTransformations>"""
    terms = """<NumericPredictor name="n" coefficient="2" exponent="2"/><NumericPredictor name="v" coefficient="1"/>
      <CategoricalPredictor name="b" value="low" coefficient="3"/>"""
    tables = "".join(f'<RegressionTable intercept="1" targetCategory="{c}">{terms}</RegressionTable>' for c in "ab")
    for kind, body, settings in [
        ("TreeModel", f'<Node defaultChild="1"><True/>{nodes}</Node>', 'missingValueStrategy="defaultChild"'),
        ("RuleSetModel", f'<RuleSet><RuleSelectionMethod criterion="weightedSum"/>{rules}</RuleSet>', ""),
        ("RegressionModel", derived + tables, 'normalizationMethod="softmax"'),
    ]:
        models.append(pmml.document(folder, kind, body, settings).read_text())
    return ".pmml", lambda rng: mutated_xml(rng, rng.choice(models).encode())


def own_tables(folder):
    return ".csv", lambda rng: mutated_csv(rng, OWN_TABLE)


def exported_tables(folder):
    rows = list(csv.reader(io.StringIO(rw.export(rw.parse(SHEET_RULES), format="csv"))))
    return ".csv", lambda rng: mutated_csv(rng, rows)


def workbooks(folder):
    rw.export(rw.parse(SHEET_RULES), folder / "valid.xlsx")
    content = (folder / "valid.xlsx").read_bytes()
    return ".xlsx", lambda rng: mutated_workbook(rng, content)


def sample(attribute):
    if m.is_list(attribute.type):
        return []
    return attribute.values[0] if attribute.values else attribute.low or SAMPLES.get(attribute.type, 1)


def loads(path, is_own_table):
    """Whether the file loads. If it does, its rules must work."""
    try:
        rules = rw.read_decision_table(path, "risk") if is_own_table else rw.read_rulebook(path)
    except rw.Error:
        return False
    assert rw.parse(str(rules)) == rules
    if rules.decisions:
        engine = rw.Engine(rules)
        engine.decide({name: sample(each) for name, each in rules.attributes.items()})
        engine.decide(dict.fromkeys(rules.attributes))
    return True


@pytest.mark.parametrize("files", [feel_files, dmn_files, pmml_files, own_tables, exported_tables, workbooks])
def test_a_mutated_file_is_refused_or_works(files, tmp_path):
    ending, make = files(tmp_path)
    loaded = 0
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
        path = tmp_path / f"seed {seed}{ending}"
        path.write_bytes(make(random.Random(seed)))
        loaded += loads(path, files is own_tables)
        path.unlink()  # One that fails is kept.
    assert 0 < loaded < ROUNDS
