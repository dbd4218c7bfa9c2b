"""Imported DMN means what the standard says, and the rest is refused by element and name."""

from datetime import date
from itertools import product
from xml.sax.saxutils import escape

import pytest

import rulewright as rw
from tests.drools import drools  # noqa: F401

NAMESPACES = [
    "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
    "http://www.omg.org/spec/DMN/20180521/MODEL/",
    "https://www.omg.org/spec/DMN/20191111/MODEL/",
    "https://www.omg.org/spec/DMN/20211108/MODEL/",
    "https://www.omg.org/spec/DMN/20230324/MODEL/",
]
INPUTS = {"x": "number", "Monthly Pay": "number", "A": "boolean", "B": "boolean", "t": "string", "day": "date"}


def feel(text, tag="literalExpression"):
    return f"<{tag}><text>{escape(text)}</text></{tag}>"


def decision(logic, name="d", inputs=INPUTS, more=""):
    links = (f'<informationRequirement><requiredInput href="#{each[0]}"/></informationRequirement>' for each in inputs)
    return f'<decision id="{name}" name="{name}"><variable name="{name}"/>{"".join(links)}{more}{logic}</decision>'


def knowledge(name, parameters, logic):
    formal = "".join(f'<formalParameter name="{each}"/>' for each in parameters)
    body = f'<variable name="{name}"/><encapsulatedLogic>{formal}{logic}</encapsulatedLogic>'
    return f'<businessKnowledgeModel id="{name}" name="{name}">{body}</businessKnowledgeModel>'


def table(policy, rows, outputs="<output/>", subject="x"):
    hit, _, aggregation = policy.partition(":")
    rules = (feel(test, "inputEntry") + "".join(feel(each, "outputEntry") for each in given) for test, *given in rows)
    settings = f'hitPolicy="{hit}"' + f' aggregation="{aggregation}"' * bool(aggregation)
    body = "".join(f"<rule>{rule}</rule>" for rule in rules)
    return f"<decisionTable {settings}><input>{feel(subject, 'inputExpression')}</input>{outputs}{body}</decisionTable>"


def model(body, inputs=INPUTS, namespace=NAMESPACES[-1]):
    declared = "".join(
        f'<inputData id="{name[0]}" name="{name}"><variable name="{name}" typeRef="{type}"/></inputData>'
        for name, type in inputs.items()
    )
    return f'<definitions xmlns="{namespace}" name="m" namespace="urn:m">{body}{declared}</definitions>'


@pytest.fixture
def load(tmp_path):
    def engine(text):
        (tmp_path / "model.dmn").write_text(text, encoding="utf-8")
        printed = rw.export(tmp_path / "model.dmn")  # The printed text is the whole meaning.
        assert rw.parse(printed) == rw.Engine(tmp_path / "model.dmn").rulebook
        return rw.Engine(rw.parse(printed))

    return engine


RECORD = {"x": None, "Monthly Pay": 2.5, "A": None, "B": False, "t": "Ab", "day": date(2024, 2, 29)}
EXPRESSIONS = {
    ".872": 0.872,
    "(if B then {a: 1} else {a: 2}).a": 2,
    "(if B then {a: 1} else null) = null": True,
    "{a: 2, b: a * 3}.b": 6,
    "[{a: 1}, {a: 2}].a[-1]": 2,
    "[1, 2][3]": None,
    "max(1, Monthly Pay) + mean([1, 2]) + count([1, 2, 3])": 7,
    "odd(3) and not(even(3))": True,
    "substring(t, 2)": "b",
    "string(12) + t": "12Ab",
    "floor(Monthly Pay * 1.5, 1)": 3.7,
    "-.872": -0.872,
    "-125.4321987654": -125.4321987654,
    '"šomeÚnicodeŠtriňg 横綱"': "šomeÚnicodeŠtriňg 横綱",
    r'"a\"b\u00e9\n"': 'a"bé\n',
    "12 * Monthly Pay /* a year */": 30,
    "0.1 + 0.2": 0.3,
    "-3 ** 2": 9,
    "2 ** 3 ** 2": 64,
    "1 / (Monthly Pay - 2.5)": None,
    "x + 1": None,
    "x != 1": True,
    "x = null": True,
    "x = x": True,
    "x < 1": None,
    "not(x < 1)": None,
    "not(A)": None,
    "not(B)": True,
    "A and B": False,
    "A or B": None,
    "if A then 1 else 2": 2,
    "Monthly Pay between 1 and 2.5": True,
    "Monthly Pay in (< 1, [2..3))": True,
    't in ["a", "Ab"]': True,
    'upper case(t) + "!"': "AB!",
    "decimal(Monthly Pay, 0) + decimal(-3.5, 0) + decimal(0.125, 2)": -1.88,
    "floor(-Monthly Pay) + modulo(-7, 4)": -2,
    "sum([1, Monthly Pay]) + max(1, 2) + count([4, 5])": 7.5,
    'day + duration("P1Y")': date(2025, 2, 28),
    '(day - date("2024-01-31")).days': 29,
    'years and months duration(date("2006-03-01"), day).years': 17,
    "{a b: 1, c: a b + 1}.c": 2,
    "{a: 1, b: t}": {"a": 1, "b": "Ab"},
    "[1, 2]": [1, 2],
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_an_expression(text, load):
    result = load(model(decision(feel(text)))).decide(RECORD)
    assert (result["d"], result.problem) == (EXPRESSIONS[text], None)


ROWS = [("> 1", "20"), ("> 2", "30"), ("> 3", "20"), ("> 4", "10")]
ORDERED = f"<output>{feel('10, 30, 20', 'outputValues')}</output>"
POLICIES = {  # for x of 0, 2 and 5
    "UNIQUE": [None, 20, None],
    "ANY": [None, 20, None],
    "FIRST": [None, 20, 20],
    "PRIORITY": [None, 20, 10],
    "RULE ORDER": [[], [20], [20, 30, 20, 10]],
    "COLLECT": [[], [20], [20, 30, 20, 10]],
    "OUTPUT ORDER": [[], [20], [10, 30, 20, 20]],
    "COLLECT:SUM": [None, 20, 80],
    "COLLECT:MIN": [None, 20, 10],
    "COLLECT:MAX": [None, 20, 30],
    "COLLECT:COUNT": [0, 1, 4],
}


@pytest.mark.parametrize("policy", POLICIES)
def test_a_hit_policy(policy, load):
    engine = load(model(decision(table(policy, ROWS, ORDERED))))
    results = [engine.decide({"x": x}) for x in (0, 2, 5)]
    assert [result["d"] for result in results] == POLICIES[policy]
    assert bool(results[2].problem) == (policy in ("UNIQUE", "ANY"))


@pytest.mark.parametrize(("policy", "expected"), [("SUM", 15), ("MIN", 5), ("MAX", 10), ("COUNT", 2)])
def test_computed_outputs_are_aggregated(policy, expected, load):
    engine = load(model(decision(table(f"COLLECT:{policy}", [("> 1", "x"), ("-", "2 * x"), ("< 0", "1")]))))
    assert engine.decide({"x": 5})["d"] == expected


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("FIRST", 0), ("PRIORITY", 2), ("OUTPUT ORDER", [2, 1, 0]), ("RULE ORDER", [0, 1, 2])],
)
def test_several_outputs_and_their_defaults(policy, expected, load):
    outputs = "".join(
        f'<output name="{name}">{feel(values, "outputValues")}{feel(default, "defaultOutputEntry")}</output>'
        for name, values, default in [("Yes/No", '"yes", "no"', '"no"'), ("Rate", "1, 2", "2")]
    )
    rows = [("> 0", '"no"', "1"), ("> 0", '"yes"', "2"), ("> 0", '"yes"', "1")]
    given = [{"Yes/No": "no", "Rate": 1}, {"Yes/No": "yes", "Rate": 2}, {"Yes/No": "yes", "Rate": 1}]
    engine, default = load(model(decision(table(policy, rows, outputs)))), {"Yes/No": "no", "Rate": 2}
    many = isinstance(expected, list)
    assert engine.decide({"x": 1})["d"] == ([given[row] for row in expected] if many else given[expected])
    assert engine.decide({"x": 0})["d"] == ([default] if many else default)


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_a_call_with_a_structured_input_in_each_version(namespace, load):
    prefix = "feel:" * (namespace == NAMESPACES[0])
    parts = (f'<itemComponent name="{x}"><typeRef>{prefix}number</typeRef></itemComponent>' for x in ("sum", "rate"))
    payment = knowledge("PMT", "prn", feel("(p*r/12)/(1-(1+r/12)**-n)"))
    inputs = {"Loan": "tLoan", "fee": f"{prefix}number"}
    body = f'<itemDefinition name="tLoan">{"".join(parts)}</itemDefinition>{payment}'
    body += decision(feel("PMT(Loan.sum, Loan.rate, 360)+fee"), inputs=inputs)
    body += decision(feel("PMT(n: 360, r: 0, p: Loan.sum)"), "free", inputs)
    result = load(model(body, inputs, namespace)).decide({"Loan": {"sum": 600000, "rate": 0.0375}, "fee": 100})
    assert dict(result) == {"d": pytest.approx(2878.693549432767, abs=1e-9), "free": None}


@pytest.mark.parametrize(
    ("allowed", "valid", "invalid"),
    [("1, 2", 2, None), ("(0..5], null", None, 0), ("< 1, > 2", 3, 1.5), ("not(3)", None, 3)],
)
def test_a_value_that_is_not_allowed_is_a_problem(allowed, valid, invalid, load):
    kind = f'<itemDefinition name="k"><typeRef>number</typeRef>{feel(allowed, "allowedValues")}</itemDefinition>'
    engine = load(model(kind + decision(feel("if x > 9 then 0 else 1"), inputs="x"), {"x": "k"}))
    assert engine.decide({"x": valid})["d"] == 1
    assert engine.decide({"x": invalid})["d"] is None and engine.decide({"x": invalid}).problem


@pytest.mark.parametrize("text", ["d = null", "count(d) = 0"])
def test_either_test_for_no_matches_works(text, load):
    needs = '<informationRequirement><requiredDecision href="#d"/></informationRequirement>'
    engine = load(model(decision(table("COLLECT", ROWS)) + decision(feel(text), "none", (), needs)))
    assert [engine.decide({"x": x})["none"] for x in (0, 2)] == [True, False]


def test_a_model_from_camunda_declares_no_inputs(load):
    first = table("FIRST", [('"Winter"', '"Stew"'), ("", '"Salad"')], '<output name="meal"/>', "season")
    needs = '<informationRequirement><requiredDecision href="#dish"/></informationRequirement>'
    second = decision(table("UNIQUE", [('"Stew"', "guests * 2")], subject="meal"), "bowls", (), needs)
    engine = load(model(second + decision(first, "dish", ()), {}))
    assert dict(engine.decide({"season": "Winter", "guests": 4})) == {"dish": "Stew", "bowls": 8}


def test_nulls_in_cells_and_logic_agree_with_drools(load, drools):  # noqa: F811
    cells = ["not(1)", "not(1, null)", "null", "< 2", "-", "[1..2)", "not(null)", "> 1, null"]
    body = decision(table("RULE ORDER", [(cell, str(row)) for row, cell in enumerate(cells)]))
    for number, text in enumerate(["A and B", "A or B", "A = B", "A != B", "x != 1", "x < 2 or A", "x * 2"]):
        body += decision(feel(text), f"e{number}")
    engine = load(model(body))
    for x, one, two in product([None, 1, 2], *[[None, True, False]] * 2):
        record = RECORD | {"x": x, "A": one, "B": two}
        assert dict(engine.decide(record)) == drools.decide(model(body), record), record


DOUBLING = "".join(knowledge(f"f{i}", "n", feel(f"f{i + 1}(n) + f{i + 1}(n)")) for i in range(25))
REFUSED = [
    (decision(feel("for i in [1] return i")), 'line 1, decision "d": in `for i.*"for" loop'),
    (decision(feel("today()")), "no clock"),
    (decision(feel("Monthly Pai")), 'Did you mean "Monthly Pay"'),
    (decision(feel('t < "b"')), "no order"),
    (decision(feel('t = ""')), "empty text"),
    (decision(feel("x + t")), "a number and text"),
    (decision(feel("[1, 2][item > 1]")), "filter"),
    (decision(table("FIRST", [("1", "1"), ("=> 2", "2")])), 'decision "d", rule 2, input 1: in `=> 2`'),
    (decision(table("FIRST", [("1", "1"), ("2", '"a"')])), 'decision "d".*one kind'),
    (decision(table("FIRST", [("1",)])), "rule 1: its input and output entries"),
    (decision(table("PRIORITY", ROWS)), "lists none"),
    (decision("<relation/>"), 'decision "d".*"relation"'),
    (decision(""), "no expression"),
    (decision('<literalExpression expressionLanguage="javascript"/>'), "only FEEL"),
    ('<import name="other" namespace="urn:o"/>' + decision(feel("1")), 'import "other"'),
    (knowledge("f", "n", feel("f(n)")) + decision(feel("f(1)")), 'model "f": it calls itself'),
    (decision(feel("A = (" * 30 + "A" + " or B)" * 30)), "limit"),
    (decision(feel("-" * 5000 + "x")), "limit"),
    (DOUBLING + knowledge("f25", "n", feel("n")) + decision(feel("f0(x)")), 'model "f0".*limit'),
]


@pytest.mark.parametrize(("body", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_rules_cannot_say_is_refused(body, message, load):
    with pytest.raises(rw.Error, match=message):
        load(model(body))


def test_a_rule_that_joins_rows_is_named_after_each(load):
    rows = [("1", "20"), ("> 2", "30"), ("[2..3]", "20"), *((str(-n), "40") for n in range(7))]
    engine = load(model(decision(table("ANY", rows))))
    assert engine.decide({"x": 2}).rules["d"] == "d#1 or d#3"
    assert engine.decide({"x": 9}).rules["d"] == "d#2"
    assert engine.decide({"x": -6}).rules["d"] == "d#4 or d#5 or d#6 or d#7 or 3 more"
    assert "d#1 or d#3" in engine.decide({"x": 3}).problem
