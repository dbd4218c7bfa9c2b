"""A PMML RegressionModel as a score for each of its tables, and a decision over them."""

from __future__ import annotations

from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.interchange.pmml.elements import children, fault, number, required, unsupported, value
from rulewright.interchange.pmml.fields import Fields
from rulewright.interchange.xml import Element, tag


def regression(model: Element, fields: Fields, name: str, kind: m.Type) -> list[m.Statement]:
    """The statements that give the target `name`, whose type is `kind`."""
    tables, method = children(model, "RegressionTable"), model.get("normalizationMethod", "none")
    if not tables:
        raise fault(model, "has no RegressionTable")
    factors: list[m.Expr] = []
    chances: list[m.Chance] = []
    if model.get("functionName") != "classification":
        score = m.Score(fields.free_name(f"{name}_score"), _lines(tables[0], fields, factors))
        links = {"none": None, "exp": "exp", "logit": "logistic", "softmax": "logistic"}
        if method not in links or len(tables) > 1:
            raise unsupported(model, "normalizationMethod")
        link, total = links[method], m.Name(score.name)
        scores, rules = [score], [m.Rule(None, m.Call(link, (total,)) if link else total)]
    else:
        classes = [value(each, required(each, "targetCategory"), kind) for each in tables]
        fields.budget.spend(len(classes) ** 2)  # Each class's score is compared with each later one's.
        is_binary = len(tables) == 2 and method in ("logit", "none")  # The second class takes what the first leaves.
        if not is_binary and method not in ("softmax", "simplemax"):
            raise unsupported(model, "normalizationMethod")
        scores = [
            m.Score(fields.free_name(f"{name}_{each.get('targetCategory')}"), _lines(each, fields, factors))
            for each in (tables[:1] if is_binary else tables)
        ]
        rules, chances = (_two_classes if is_binary else _greatest)(classes, [m.Name(s.name) for s in scores], method)
    # PMML gives nothing where a number is missing, but a score would only leave that line out.
    for factor in factors:
        fields.require(factor)
    fields.budget.admit(factors)
    if gaps := [m.Missing(factor) for factor in dict.fromkeys(factors) if fields.may_be_missing(factor)]:
        rules = [m.Rule(build.all_of(map(m.Not, gaps)), m.Block(tuple(rules)))]
    return [*scores, m.Decision(name, tuple(rules), chances=tuple(chances))]


def _lines(table: Element, fields: Fields, factors: list[m.Expr]) -> tuple[m.Line, ...]:
    """A table's terms. Each number that they multiply is added to `factors`."""
    lines = [m.Line(m.Const(number(table, "intercept")))]
    for term in children(table):
        weight = m.Const(number(term, "coefficient"))
        if tag(term) == "CategoricalPredictor":
            field = fields.field(term, "name")
            category = m.Const(value(term, required(term, "value"), field.kind))
            lines.append(m.Line(weight, m.Compare(field.expr, "=", category)))
            continue
        if tag(term) == "NumericPredictor":
            numbers = [fields.field(term, "name").expr]
            if (exponent := number(term, "exponent", 1)) != 1:
                numbers = [m.Call("power", (numbers[0], m.Const(exponent)))]
        elif tag(term) == "PredictorTerm":
            numbers = [fields.expression(each).expr for each in children(term)]
        else:
            raise unsupported(term)
        factors += numbers
        lines.append(m.Line(m.Arith((weight, *numbers), "*" * len(numbers)) if numbers else weight))
    return tuple(lines)


def _two_classes(classes: list[m.Value], scores: list[m.Name], method: str) -> tuple[list[m.Rule], list[m.Chance]]:
    chance, even = (m.Call("logistic", (scores[0],)), 0) if method == "logit" else (scores[0], 0.5)
    rules = [m.Rule(m.Compare(scores[0], ">=", m.Const(even)), classes[0]), m.Rule(None, classes[1])]
    return rules, [m.Chance((classes[0],), chance), m.Chance((classes[1],), None)]


def _greatest(classes: list[m.Value], scores: list[m.Name], method: str) -> tuple[list[m.Rule], list[m.Chance]]:
    rules = [
        m.Rule(build.all_of(m.Compare(score, ">=", later) for later in scores[position:]), outcome)
        for position, (outcome, score) in enumerate(zip(classes, scores), 1)
    ]
    shares = [m.Call("exp", (score,)) if method == "softmax" else score for score in scores]
    return rules, [m.Chance((outcome,), share, "relative") for outcome, share in zip(classes, shares)]
