"""A PMML scorecard, tree, rule set or regression as ordinary rules. What they cannot say is refused by element."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rulewright.errors import DataError, LimitError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking.limits import CONDITION_TOO_DEEP, check_depth
from rulewright.grammar.partition import partitions, subject
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.stale_counts import sealed, without_stale_counts
from rulewright.grammar.text.parser import parse
from rulewright.grammar.text.printer import print_statements
from rulewright.grammar.walk import leaves, names
from rulewright.interchange.logic import Test, every, negated, some
from rulewright.interchange.pmml.elements import (
    SEAL,
    checksum,
    child,
    children,
    fault,
    first_child,
    marks,
    number,
    required,
    unsupported,
    value,
)
from rulewright.interchange.pmml.expressions import Expressions
from rulewright.interchange.pmml.fields import Field, Fields
from rulewright.interchange.pmml.outputs import with_outputs
from rulewright.interchange.pmml.predicates import Truth, truth_of
from rulewright.interchange.pmml.regression import regression
from rulewright.interchange.xml import Element, read_xml, tag
from rulewright.records.names import free_name

BESIDE_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")


def read(path: Path) -> Rulebook:
    """The checked rules of the one model in a PMML file."""
    root = read_xml(path)
    try:
        return _with_seals(parse(print_statements(tuple(_statements(root)))), root)
    except (DataError, LimitError) as error:
        raise type(error)(f"{path}, {error}") from None
    except RecursionError:  # Fields that are derived from each other can nest deeper than any one element does.
        raise LimitError(f"{path} cannot be written as rules. {CONDITION_TOO_DEEP}") from None
    except RuleError as error:
        raise DataError(f"{path} cannot be written as rules. {error.message}") from None


def _with_seals(rulebook: Rulebook, root: Element) -> Rulebook:
    """The rules of a learned model that we exported: sealed again if it is unedited, and otherwise stale."""
    seal = next((required(mark, "value") for mark in marks(child(root, "Header"), SEAL)), None)
    if seal is None:
        return rulebook
    measured = [
        each for each in rulebook.decisions.values() if each.chances or any(leaf.confidence for leaf in leaves(each))
    ]
    if seal == checksum(children(root, "Scorecard", "TreeModel")):
        for decision in measured:
            rulebook = sealed(rulebook, decision.name)
        return rulebook
    statements = (
        replace(x, seal=seal) if isinstance(x, m.Decision) and x in measured else x for x in rulebook.statements
    )
    return without_stale_counts(replace(rulebook, statements=tuple(statements)))


def _statements(root: Element) -> list[m.Statement]:
    models = [each for each in children(root) if tag(each) not in BESIDE_MODELS]
    if tag(root) != "PMML" or len(models) != 1:
        raise fault(root, "is not a PMML document with exactly one model")
    model = _Model(root, models[0])
    readers = {"Scorecard": model.scorecard, "TreeModel": model.tree, "RuleSetModel": model.rule_set}
    if tag(model.element) == "RegressionModel":
        own = regression(model.element, model.fields, model.name, model.kind)
    elif tag(model.element) in readers:
        own = readers[tag(model.element)]()
    else:
        raise fault(model.element, "is not read. Only Scorecard, TreeModel, RuleSetModel and RegressionModel are")
    if model.element.get("isScorable") == "false":
        raise unsupported(model.element, "isScorable")
    statements = model.fields.statements(with_outputs(model.fields, own, Field(m.Name(model.name), model.kind)))
    model.fields.budget.admit(statements)
    check_depth(statements)
    return statements


class _Model:
    """`name` is that of its target, and `kind` the target's type."""

    def __init__(self, root: Element, element: Element) -> None:
        self.element = element
        self.fields = Fields(root, element, lambda fields, each: Expressions(fields).read(each))
        targets = [
            name for name, each in self.fields.mining.items() if each.get("usageType") in ("target", "predicted")
        ]
        if len(targets) > 1:
            raise fault(element, "has several targets")
        predicted = [
            name
            for name, each in self.fields.outputs.items()
            if each.get("feature", "predictedValue") == "predictedValue"
        ]
        self.name = next(iter(targets or predicted), None) or self.fields.free_name("prediction")
        self.classifies = element.get("functionName") == "classification"
        declared = self.fields.data.get(self.name)
        self.kind: m.Type = "number"
        if self.classifies:
            self.kind = "text" if declared is None else self.fields.type_of(declared)
        for target in children(child(element, "Targets"), "Target"):
            for setting in {"rescaleFactor", "rescaleConstant", "castInteger", "min", "max"} & set(target.attrib):
                raise unsupported(target, setting)
        self.rule_names: set[str] = set()

    def scorecard(self) -> list[m.Statement]:
        initial = number(self.element, "initialScore", 0)
        lines = [m.Line(m.Const(initial))] if initial else []
        covered: list[Test] = []  # where each characteristic gives points
        for characteristic in children(child(self.element, "Characteristics"), "Characteristic"):
            bins = [(truth_of(each, self.fields).holds, each) for each in children(characteristic, "Attribute")]
            self.fields.budget.admit(when for when, _ in bins if not isinstance(when, bool))
            covered.append(self._covered([when for when, _ in bins]))
            lines += self._characteristic(characteristic, bins, covered)
        # Where no bin holds, PMML gives no score, and not one that lacks those points.
        scored = every(covered)
        if scored is True:
            return [m.Score(self.name, tuple(lines))]
        points = self.fields.free_name(f"{self.name}_points")
        return [m.Score(points, tuple(lines)), m.Decision(self.name, _rules([(scored, m.Rule(None, m.Name(points)))]))]

    def _characteristic(self, element: Element, bins: list[tuple[Test, Element]], covered: list[Test]) -> list[m.Line]:
        """A characteristic as one table of bins, or as a line for each bin if the points of some are computed."""
        codes = {each.get("reasonCode", element.get("reasonCode")) for _, each in bins}
        reasons = {code: m.Reason(code, code) if code else None for code in codes}
        read = {name for when, _ in bins if not isinstance(when, bool) for name in names(when)}
        if len(codes) == len(read) == 1 and (name := read.pop()) in self.fields.attributes:
            if (code := codes.pop()) != name:
                self.fields.attributes[name] = replace(self.fields.attributes[name], reason=reasons[code])
            reasons = {}
        if all(child(each, "ComplexPartialScore") is None for _, each in bins):
            rules = [
                (when, m.Rule(None, number(each, "partialScore"), reason=reasons.get(each.get("reasonCode"))))
                for when, each in bins
            ]
            return [m.Line(m.Block(table))] if (table := _rules(rules)) else []
        lines: list[m.Line] = []
        earlier: list[Test] = []
        for when, each in bins:
            formula = child(each, "ComplexPartialScore")
            points = m.Const(number(each, "partialScore")) if formula is None else self._points(formula)
            self.fields.budget.spend(len(earlier))
            taken = every((when, *map(negated, earlier)))
            if taken is not False:
                lines.append(m.Line(points, None if taken is True else taken))
            if self.fields.may_be_missing(points):
                covered.append(negated(every((taken, m.Missing(points)))))
            earlier.append(when)
        return lines

    def _points(self, formula: Element) -> m.Expr:
        return self.fields.expression(first_child(formula)).expr

    def _covered(self, bins: list[Test]) -> Test:
        """Where some bin holds. If only a gap has no bin, the attribute is made required instead."""
        covered = some(bins)
        name = None if isinstance(covered, bool) else subject(covered)
        if isinstance(covered, bool) or name not in self.fields.attributes:
            return covered
        assert name is not None
        cells = partitions({name: self.fields.attributes[name]}, [covered])[name]
        uncovered = cells.possible & ~cells.mask(covered)
        if uncovered & cells.missing:
            self.fields.require(m.Name(name))
        return covered if uncovered & cells.present else True

    def tree(self) -> list[m.Statement]:
        strategy = self.element.get("missingValueStrategy", "none")
        if strategy not in ("none", "nullPrediction", "lastPrediction", "defaultChild"):
            raise unsupported(self.element, "missingValueStrategy")
        if (root := child(self.element, "Node")) is None:
            raise fault(self.element, "has no Node")
        rules = _rules([(truth_of(root, self.fields).holds, self._node(root, strategy))])
        return [m.Decision(self.name, _unnested(rules))]

    def _node(self, node: Element, strategy: str) -> m.Rule:
        """What a record that has reached this node gets."""
        for embedded in children(node, "Regression", "DecisionTree"):
            raise unsupported(embedded)
        branches = [(truth_of(each, self.fields), each) for each in children(node, "Node")]
        if not branches:
            return self._leaf(node)
        if strategy == "defaultChild":
            self.fields.budget.spend(len(branches) ** 2)  # Each branch repeats the tests of those before it.
            branches = _default_first(node, branches)
        ways = [(truth, self._node(branch, strategy)) for truth, branch in branches]
        if self.element.get("noTrueChildStrategy") == "returnLastPrediction":
            ways.append((Truth(True, False, False), self._leaf(node)))
        # Our blocks fall through where a tree gives no answer, so a later way must rule out each such earlier one.
        rules: list[tuple[Test, m.Rule]] = []
        ruled_out: list[Test] = []
        for truth, rule in ways:
            self.fields.budget.spend(len(ruled_out))
            if strategy == "lastPrediction" and truth.unknown is not False:
                rules.append((every((*ruled_out, truth.unknown)), self._leaf(node)))
            rules.append((every((*ruled_out, truth.holds)), rule))
            if strategy == "nullPrediction" and truth.unknown is not False:
                ruled_out.append(truth.fails)
            elif not _always_answers(rule):
                ruled_out.append(truth.fails if truth.unknown is False else negated(truth.holds))
        return m.Rule(None, m.Block(_unnested(_rules(rules))))

    def _leaf(self, element: Element, setting: str = "score") -> m.Rule:
        """The outcome of a node or a rule, with what it says of the training rows."""
        shares = {
            value(each, required(each, "value"), self.kind): each for each in children(element, "ScoreDistribution")
        }
        counts = {outcome: number(each, "recordCount", 0) for outcome, each in shares.items()}
        if (text := element.get(setting)) is None and not counts:
            return m.Rule(None, m.GAP)
        outcome = max(counts, key=counts.__getitem__) if text is None else value(element, text, self.kind)
        holder, measure = (shares[outcome], "probability") if outcome in shares else (element, "confidence")
        confidence = number(holder, measure) if self.classifies and holder.get(measure) else None
        are_rows = all(isinstance(count, int) for count in counts.values())
        if any(count < 0 for count in counts.values()):
            raise fault(element, "has a recordCount below zero")
        if confidence is None and not are_rows and any(counts.values()):
            confidence = counts.get(outcome, 0) / sum(counts.values())
        seen = tuple((each, int(count)) for each, count in counts.items()) if are_rows and any(counts.values()) else ()
        return m.Rule(None, outcome, self._rule_name(element.get("id")), confidence=confidence, seen=seen)

    def _rule_name(self, given: str | None) -> str | None:
        if not given or "#" in given:  # Such a name is the position of a rule that has none.
            return None
        name = f"node_{given}" if given.isdigit() else given
        if name in self.rule_names:
            name = free_name(f"{name}_{len(self.rule_names) + 1}", self.rule_names)
        self.rule_names.add(name)
        return name

    def rule_set(self) -> list[m.Statement]:
        if (rule_set := child(self.element, "RuleSet")) is None:
            raise fault(self.element, "has no RuleSet")
        method = child(rule_set, "RuleSelectionMethod")
        criterion = "firstHit" if method is None else required(method, "criterion")
        found = list(self._simple_rules(rule_set, True))
        rules = [(when, self._leaf(each)) for when, each in found]
        weights = [number(each, "weight", 1) for _, each in found]
        default = self._leaf(rule_set, "defaultScore")
        if rule_set.get("defaultConfidence") is not None:
            default = replace(default, confidence=number(rule_set, "defaultConfidence"))
        last: list[tuple[Test, m.Rule]] = [(True, default)]
        if criterion == "weightedMax":
            rules = [rule for _, rule in sorted(zip(weights, rules), key=lambda pair: -pair[0])]
        elif criterion == "weightedSum":
            if any(when is True for when, _ in rules) or min(weights, default=1) <= 0:
                raise unsupported(method, "criterion")
            most = max([1, *weights])  # A vote is cast with a confidence, which is at most 1.
            rules = [(when, replace(rule, confidence=weight / most)) for (when, rule), weight in zip(rules, weights)]
            last = [(True, replace(rule, confidence=rule.confidence or 1)) for _, rule in last]
        elif criterion != "firstHit":
            raise unsupported(method, "criterion")
        return [m.Decision(self.name, _rules([*rules, *last]), "vote" if criterion == "weightedSum" else "first")]

    def _simple_rules(self, parent: Element, outer: Test) -> Iterator[tuple[Test, Element]]:
        for rule in children(parent, "SimpleRule", "CompoundRule"):
            when = every((outer, truth_of(rule, self.fields).holds))
            self.fields.budget.spend(len(getattr(when, "parts", ())))
            if tag(rule) == "SimpleRule":
                yield when, rule
            else:
                yield from self._simple_rules(rule, when)


def _rules(cases: list[tuple[Test, m.Rule]]) -> m.Rules:
    """The rules with their conditions, up to the first that always holds, and without those that give nothing."""
    rules: list[m.Rule] = []
    for when, rule in cases:
        if rule.then in (m.GAP, m.Block(())):
            continue
        if when is True:
            return (*rules, rule)
        if when is not False:
            rules.append(replace(rule, when=when))
    return tuple(rules)


def _always_answers(rule: m.Rule) -> bool:
    if not isinstance(rule.then, m.Block):
        return rule.then != m.GAP
    rules = rule.then.rules
    return bool(rules) and rules[-1].when is None and _always_answers(rules[-1])


def _unnested(rules: m.Rules) -> m.Rules:
    """The rules, with a last `otherwise { ... }` opened up."""
    if rules and rules[-1].when is None and isinstance(rules[-1].then, m.Block):
        return (*rules[:-1], *rules[-1].then.rules)
    return rules


def _default_first(node: Element, branches: list[tuple[Truth, Element]]) -> list[tuple[Truth, Element]]:
    """The branches, led by the default one, which is also taken at the first test that is unknown."""
    ways: list[Test] = []
    earlier: list[Test] = []
    default = next((each for _, each in branches if each.get("id") == node.get("defaultChild", "")), None)
    for truth, branch in branches:
        ways.append(every((*earlier, some((truth.holds, truth.unknown)) if branch is default else truth.unknown)))
        earlier.append(truth.fails)
    if default is None:
        if some(ways) is False:
            return branches
        raise fault(node, "names none of its nodes as its defaultChild")
    others = [(truth, branch) for truth, branch in branches if branch is not default]
    taken = some(ways)
    return [(Truth(taken, negated(taken), False), default), *others]
