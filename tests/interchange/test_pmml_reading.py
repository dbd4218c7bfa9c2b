"""Imported PMML decides as JPMML, the reference evaluator, does."""

import itertools
import random

import pytest
from click.testing import CliRunner

import rulewright as rw
from rulewright.cli import main
from tests.pmml import opener

FIELDS = """
<DataField name="x" optype="continuous" dataType="double"><Value value="-1" property="missing"/></DataField>
<DataField name="f" optype="continuous" dataType="float"/>
<DataField name="c" optype="categorical" dataType="string"><Value value="a"/><Value value="b c"/><Value value="d"/>
</DataField>
"""
COLUMNS = {"x": (None, -1, 0, 1, 2.5), "f": (None, 0.1, 0.100000001, 0.1000001, 3.0), "c": (None, "a", "b c", "d")}
RECORDS = [dict(zip(COLUMNS, row)) for row in itertools.product(*COLUMNS.values())]


def document(folder, kind, body, settings="", classes=True, x="", fields=FIELDS):
    target = 'optype="categorical" dataType="string"' if classes else 'optype="continuous" dataType="double"'
    path = folder / "model.pmml"
    path.write_text(f"""<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/>
    <DataDictionary>{fields}<DataField name="y" {target}/></DataDictionary>
    <{kind} functionName="{"classification" if classes else "regression"}" {settings}>
    <MiningSchema><MiningField name="x" {x}/><MiningField name="f"/><MiningField name="c"/>
    <MiningField name="y" usageType="target"/></MiningSchema>{body}</{kind}></PMML>""")
    return path


def assert_agrees(path, records=RECORDS, classes=()):
    engine, oracle = rw.Engine(path), opener("jpmml_evaluator")(path)
    decided = 0
    for record in records:
        try:
            given = oracle(record)
        except Exception:  # It has no answer, as where no bin of a scorecard holds.
            given = {"y": None}
        result = engine.decide(record)
        assert result["y"] == pytest.approx(given["y"]), f"{record}\n{engine.rulebook}"
        decided += result["y"] is not None
        for each in classes if result["y"] is not None else ():
            assert result.probabilities()[each] == pytest.approx(given[f"p{each}"])
    assert decided


def predicate(rng, depth=1):
    if depth and rng.random() < 0.35:
        parts = "".join(predicate(rng, depth - 1) for _ in range(2))
        operator = rng.choice(["and", "or", "xor", "surrogate"])
        return f'<CompoundPredicate booleanOperator="{operator}">{parts}</CompoundPredicate>'
    order = rng.choice(["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"])
    return rng.choice(
        [
            f'<SimplePredicate field="x" operator="{order}" value="1"/>',
            f'<SimplePredicate field="f" operator="{order}" value="0.1"/>',
            f'<SimplePredicate field="x" operator="{rng.choice(["isMissing", "isNotMissing"])}"/>',
            f'<SimplePredicate field="c" operator="{rng.choice(["equal", "notEqual"])}" value="d"/>',
            f'<SimpleSetPredicate field="c" booleanOperator="{rng.choice(["isIn", "isNotIn"])}">'
            '<Array type="string">a "b c"</Array></SimpleSetPredicate>',
        ]
    )


def node(rng, name, depth):
    below = [node(rng, f"{name}{i}", depth - 1) for i in range(rng.choice([2, 3]) if depth else 0)]
    default = f'defaultChild="{name}{rng.randrange(len(below))}"' if below else ""
    test = predicate(rng) if len(name) > 1 else "<True/>"
    seen = f'<ScoreDistribution value="{name}" recordCount="3"/>'
    return f'<Node id="{name}" score="{name}" {default}>{test}{seen}{"".join(below)}</Node>'


@pytest.mark.parametrize("no_child", ["returnNullPrediction", "returnLastPrediction"])
@pytest.mark.parametrize("strategy", ["none", "nullPrediction", "lastPrediction", "defaultChild"])
def test_trees(strategy, no_child, tmp_path):
    rng = random.Random(strategy + no_child)
    for _ in range(2):
        settings = f'missingValueStrategy="{strategy}" noTrueChildStrategy="{no_child}"'
        assert_agrees(document(tmp_path, "TreeModel", node(rng, "n", 2), settings), RECORDS[::3])


@pytest.mark.parametrize("criterion", ["firstHit", "weightedMax", "weightedSum"])
def test_rule_sets(criterion, tmp_path):
    rng = random.Random(criterion)
    rules = [
        f'<SimpleRule score="k{i % 3}" weight="{1.1**i}" confidence="0.{i + 1}">{predicate(rng)}</SimpleRule>'
        for i in range(6)
    ]
    nested = f"<CompoundRule>{predicate(rng)}{''.join(rules[:3])}</CompoundRule>"
    body = f"""<RuleSet defaultScore="k9" defaultConfidence="0.5"><RuleSelectionMethod criterion="{criterion}"/>
    {nested}{"".join(rules[3:])}</RuleSet>"""
    assert_agrees(document(tmp_path, "RuleSetModel", body), RECORDS[::3])


CARD = """<Characteristics>
<Characteristic reasonCode="RX" baselineScore="5">
  <Attribute partialScore="1"><SimplePredicate field="x" operator="isMissing"/></Attribute>
  <Attribute partialScore="2"><SimplePredicate field="x" operator="lessThan" value="1"/></Attribute>
  <Attribute partialScore="9"><SimplePredicate field="x" operator="{}" value="1"/></Attribute>
</Characteristic>
<Characteristic reasonCode="RC" baselineScore="5">
  <Attribute partialScore="10"><SimplePredicate field="c" operator="equal" value="a"/></Attribute>
  <Attribute><SimplePredicate field="c" operator="notEqual" value="a"/><ComplexPartialScore>
    <Apply function="*"><FieldRef field="f"/><Constant>2</Constant></Apply></ComplexPartialScore></Attribute>
</Characteristic></Characteristics>"""


@pytest.mark.parametrize("last_bin", ["greaterOrEqual", "greaterThan"])
def test_a_scorecard_gives_no_score_where_no_bin_holds(last_bin, tmp_path):
    path = document(tmp_path, "Scorecard", CARD.format(last_bin), 'initialScore="100"', classes=False)
    assert_agrees(path, RECORDS[::3])
    engine = rw.Engine(path)
    assert engine.decide({"x": 1, "f": 0, "c": "a"})["y"] == (119 if last_bin == "greaterOrEqual" else None)
    assert engine.rulebook.attributes["x"].reason.code == "RX"


DERIVED = """<LocalTransformations>
<DerivedField name="scaled" optype="continuous" dataType="double"><NormContinuous field="x" mapMissingTo="0.5">
  <LinearNorm orig="0.5" norm="0"/><LinearNorm orig="1.5" norm="1"/><LinearNorm orig="2" norm="4"/>
</NormContinuous></DerivedField>
<DerivedField name="band" optype="categorical" dataType="string"><Discretize field="x" defaultValue="high">
  <DiscretizeBin binValue="low"><Interval closure="openClosed" rightMargin="1"/></DiscretizeBin>
</Discretize></DerivedField>
<DerivedField name="is_a" optype="continuous" dataType="double"><NormDiscrete field="c" value="a"/></DerivedField>
<DerivedField name="woe" optype="continuous" dataType="double"><MapValues outputColumn="w" defaultValue="0">
  <FieldColumnPair field="c" column="k"/><InlineTable><row><k>a</k><w>0.3</w></row><row><k>d</k><w>-2</w></row>
</InlineTable></MapValues></DerivedField>
</LocalTransformations>"""
TERMS = """<NumericPredictor name="scaled" coefficient="{0}"/><NumericPredictor name="woe" coefficient="0.5"/>
<NumericPredictor name="x" exponent="2" coefficient="-0.1"/>
<CategoricalPredictor name="band" value="low" coefficient="1"/>
<PredictorTerm coefficient="{0}"><FieldRef field="is_a"/><FieldRef field="x"/></PredictorTerm>"""


@pytest.mark.parametrize(
    "treatment", ["", 'missingValueReplacement="2"', 'outliers="asExtremeValues" lowValue="0.5" highValue="2"']
)
@pytest.mark.parametrize("link", ["none", "exp", "logit"])
def test_regression_of_amounts(link, treatment, tmp_path):
    body = f'{DERIVED}<RegressionTable intercept="-1">{TERMS.format(0.2)}</RegressionTable>'
    path = document(tmp_path, "RegressionModel", body, f'normalizationMethod="{link}"', classes=False, x=treatment)
    assert_agrees(path, [record for record in RECORDS if record["f"] == 3.0])


@pytest.mark.parametrize(("link", "classes"), [("logit", "ab"), ("softmax", "ab"), ("softmax", "abc")])
def test_regression_of_classes(link, classes, tmp_path):
    outputs = "".join(
        f'<OutputField name="p{k}" feature="probability" value="{k}" dataType="double"/>' for k in classes
    )
    tables = "".join(
        f'<RegressionTable intercept="{-i / 4}" targetCategory="{k}">'
        f"{TERMS.format(i - 0.7) * (k != 'b')}</RegressionTable>"
        for i, k in enumerate(classes)
    )
    body = f"<Output>{outputs}</Output>{DERIVED}{tables}"
    path = document(tmp_path, "RegressionModel", body, f'normalizationMethod="{link}"')
    assert_agrees(path, [record for record in RECORDS if record["f"] == 3.0], classes)


def test_a_pmml_file_serves_as_a_rules_file_does(tmp_path):
    body = """<Node><True/><Node id="7" score="yes"><SimplePredicate field="x" operator="lessThan" value="1"/>
    <ScoreDistribution value="yes" recordCount="3"/><ScoreDistribution value="no" recordCount="1"/></Node>
    <Node score="no"><True/></Node></Node>"""
    path = document(tmp_path, "TreeModel", body)
    result = rw.Engine(path).decide({"x": 0})
    assert (result["y"], result.rules["y"], result.confidences["y"]) == ("yes", "node_7", 0.75)
    assert CliRunner().invoke(main, ["load", str(tmp_path / "m.kb"), str(path)]).exit_code == 0
    assert rw.read_rulebook(tmp_path / "m.kb") == rw.read_rulebook(path)
    assert rw.check(path).passed


@pytest.mark.parametrize(
    ("kind", "settings", "body", "named"),
    [
        ("MiningModel", "", "", "line 8: MiningModel is not read"),
        ("TreeModel", 'missingValueStrategy="aggregateNodes"', "", 'missingValueStrategy="aggregateNodes"'),
        ("TreeModel", "", '<Node><SimplePredicate field="z" operator="isMissing"/></Node>', '"z", which is no field'),
        ("TreeModel", "", '<Node><SimplePredicate field="x" operator="equal" value="one"/></Node>', "no finite number"),
        ("TreeModel", "", '<Targets><Target field="y" rescaleFactor="2"/></Targets>', 'rescaleFactor="2"'),
        ("RegressionModel", 'normalizationMethod="probit"', '<RegressionTable targetCategory="a"/>', "probit"),
    ],
)
def test_what_rules_cannot_say_is_refused_by_element(kind, settings, body, named, tmp_path):
    with pytest.raises(rw.DataError, match=named):
        rw.Engine(document(tmp_path, kind, body, settings))


def test_entities_are_never_read(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    path = tmp_path / "model.pmml"
    path.write_text(f'<!DOCTYPE PMML [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]><PMML>&e;</PMML>')
    with pytest.raises(rw.DataError, match="DOCTYPE"):
        rw.Engine(path)


@pytest.mark.parametrize(
    "treatment",
    [
        'invalidValueTreatment="asIs"',
        'invalidValueTreatment="asMissing" missingValueReplacement="7"',
        'invalidValueTreatment="asValue" invalidValueReplacement="9"',
    ],
)
def test_a_value_outside_its_interval_is_treated_as_the_model_says(treatment, tmp_path):
    interval = '<Interval closure="closedClosed" leftMargin="0" rightMargin="2"/>'
    fields = FIELDS.replace('<Value value="-1" property="missing"/>', interval)
    table = '<RegressionTable intercept="1"><NumericPredictor name="x" coefficient="2"/></RegressionTable>'
    path = document(tmp_path, "RegressionModel", table, classes=False, x=treatment, fields=fields)
    assert_agrees(path, [{"x": x, "f": 0, "c": "a"} for x in (-1, 0, 2, 2.5, None)])


def test_a_division_of_integers_is_refused_as_evaluators_differ_on_it(tmp_path):
    def model(divisor):
        half = f'<Apply function="/"><FieldRef field="x"/><Constant>{divisor}</Constant></Apply>'
        body = f"""<LocalTransformations><DerivedField name="half" dataType="double">{half}</DerivedField>
        </LocalTransformations><RegressionTable intercept="0"><NumericPredictor name="half" coefficient="1"/>
        </RegressionTable>"""
        return document(tmp_path, "RegressionModel", body, classes=False, fields=FIELDS.replace("double", "integer"))

    assert rw.Engine(model("2.0")).decide({"x": 7})["y"] == 3.5
    with pytest.raises(rw.DataError, match="divides two integers"):
        rw.Engine(model("2"))
