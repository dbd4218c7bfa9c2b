"""The document: a Scorecard where the decision rests on one score, and otherwise a TreeModel.

Either has the outputs that `decide_frame` has columns for. Steps before the model are its derived fields, and
those after it are its outputs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

from rulewright.engine.lowering.plan import Choice, Sum
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError
from rulewright.exporting.pmml import cleaning
from rulewright.exporting.pmml.expressions import Term, Translation, data_type, refusal, write
from rulewright.exporting.pmml.predicates import Predicates
from rulewright.exporting.pmml.reasons import write_reasons
from rulewright.exporting.pmml.scorecard import write_characteristics
from rulewright.exporting.text import needs_cleaning
from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.stale_counts import is_stale
from rulewright.grammar.values import spelt
from rulewright.grammar.walk import is_computed, outcomes, output_names
from rulewright.interchange.pmml.elements import CHECKSUM, CLEANS, KNOWN, OURS, SEAL, checksum
from rulewright.interchange.xml import Element, add, new_document, xml_text
from rulewright.records.names import free_name

NAMESPACE = "http://www.dmg.org/PMML-4_4"


def to_pmml(snapshot: Snapshot, name: str | None = None) -> str:
    """The decision or the score of this name, or the only one, as PMML."""
    rulebook = snapshot.rulebook
    if name is None and not rulebook.decisions and len(rulebook.scores) > 1:
        raise DataError(f"Name one of the scores: {', '.join(rulebook.scores)}.")
    if name is None and not rulebook.decisions and rulebook.scores:
        (name,) = rulebook.scores
    name = name if name is not None and name in rulebook.scores else rulebook.decision(name).name
    return xml_text(_Document(snapshot, name).root)


class _Document:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.rulebook = snapshot.rulebook
        answers = (name, *self.rulebook.range_of(name))
        self.layout = snapshot.layout(answers)
        self.plan = plan = self.layout.plan
        scores = [step for step in plan.named.values() if isinstance(step, Sum)]
        is_amount = name in self.rulebook.decisions and len(scores) == 1 and self._computes_a_number(name)
        for decision in filter(None, map(self.rulebook.decisions.get, plan.steps)):
            if decision.policy != "first":
                raise refusal(f"the policy {decision.policy}, which `{decision.name}` has")
            if is_computed(decision) and not (is_amount and decision.name == name):
                raise refusal(f"the computed outcomes of `{decision.name}`")
        self.translation = Translation(plan)
        self.predicates = Predicates(self.translation, self._derived_test)
        self.taken = {*plan.inputs, *plan.steps}

        self.root = new_document("PMML", NAMESPACE, version="4.4")
        header = add(self.root, "Header", description=f"{name}, from version {self.rulebook.version} of its rules")
        add(header, "Application", name="Rulewright", version=version("rulewright"))
        self.dictionary = add(self.root, "DataDictionary")
        for attribute in plan.inputs.values():
            _write_input(self.dictionary, attribute)
        last = plan.steps[name]
        if is_amount:
            self._scorecard(scores[0], None)
            self._outputs_after(scores[0].name, answers)
        elif isinstance(last, Sum) or len(scores) == 1:
            self._scorecard(last if isinstance(last, Sum) else scores[0], last if isinstance(last, Choice) else None)
            if isinstance(last, Choice):
                self._outputs_after(name, answers)
        else:
            assert isinstance(last, Choice)
            self._tree(last)
            self._outputs_after(name, answers)
        if not len(self.derived):
            self.derived.getparent().remove(self.derived)
        if name in self.rulebook.decisions and (seal := self.rulebook.decisions[name].seal):
            seal = seal if is_stale(self.rulebook, name) else checksum([self.root[-1]])  # A broken one stays broken.
            header.insert(0, add(header, "Extension", extender=OURS, name=SEAL, value=seal))

    def _computes_a_number(self, name: str) -> bool:
        decision = self.rulebook.decisions[name]
        return is_computed(decision) and not output_names(decision) and self.plan.kinds[name] == "number"

    def _outputs_after(self, name: str, answers: tuple[str, ...]) -> None:
        """The steps that follow the model's own: an amount that is computed from its score, and the ends of a range."""
        for step in list(self.plan.steps.values())[list(self.plan.steps).index(name) + 1 :]:
            self._output(step.name, self.plan.kinds[step.name], self.translation.step(step), final=step.name in answers)

    def _model(self, kind: str, target: str, **settings: object) -> Element:
        model = add(self.root, kind, modelName=target, **settings)
        schema = add(model, "MiningSchema")
        for attribute in self.plan.inputs.values():
            add(
                schema,
                "MiningField",
                name=attribute.name,
                missingValueTreatment=None if attribute.optional else "returnInvalid",
            )
        add(schema, "MiningField", name=target, usageType="target")
        self.outputs, self.derived = add(model, "Output"), add(model, "LocalTransformations")
        for attribute in self.plan.inputs.values():
            # Text outside a closed domain is an error to an evaluator, so it cannot be decided otherwise than by us.
            if needs_cleaning(attribute) and (attribute.open or not attribute.values):
                self._clean_text(attribute)
        return model

    def _clean_text(self, attribute: m.Attribute) -> None:
        """Let everything read the attribute through a field that trims it, and spells it as its domain does."""
        key, name = self._free(f"{attribute.name}_folded"), self._free(f"{attribute.name}_as_read")
        first = len(self.derived)
        if attribute.values or attribute.missing:
            self._derive(key, "text", cleaning.folded(attribute))
        field = add(self.derived, "DerivedField", name=name, **_typed("text"))
        add(field, "Extension", extender=OURS, name=CLEANS, value=attribute.name)
        for value in attribute.values:
            add(field, "Extension", extender=OURS, name=KNOWN, value=value)
        write(field, cleaning.cleaned(attribute, m.Name(key)))
        field.insert(0, add(field, "Extension", extender=OURS, name=CHECKSUM, value=checksum(self.derived[first:])))
        self.translation.fields[attribute.name] = name

    def _free(self, name: str) -> str:
        """This name, or one like it that no field has yet."""
        name = free_name(name, self.taken)
        self.taken.add(name)
        return name

    def _derive(self, name: str, kind: str, value: Term) -> None:
        write(add(self.derived, "DerivedField", name=name, **_typed(kind)), value)

    def _derived_test(self, test: Term) -> str:
        self._derive(name := self._free(f"test_{len(self.derived) + 1}"), "boolean", test)
        return name

    def _output(self, name: str, kind: str, value: Term, final: bool = True) -> None:
        settings = {"feature": "transformedValue", "isFinalResult": None if final else False}
        write(add(self.outputs, "OutputField", name=name, **_typed(kind), **settings), value)

    def _scorecard(self, score: Sum, decision: Choice | None) -> None:
        add(self.dictionary, "DataField", name=score.name, **_typed("number"))
        model = self._model("Scorecard", score.name, functionName="regression")
        steps = list(self.plan.steps.values())
        for step in steps[: steps.index(score)]:
            self._derive(step.name, self.plan.kinds[step.name], self.translation.step(step))
        reason_codes = write_characteristics(model, self.layout, score, decision, self.predicates)

        total = self._free(f"predicted_{score.name}")
        add(self.outputs, "OutputField", name=total, **_typed("number"), feature="predictedValue")
        if score.scale != 1:
            total, raw = self._free(f"rounded_{score.name}"), m.Name(total)
            self._output(total, "number", self.translation.rounded_total(raw, score.scale), final=False)
        self.translation.fields[score.name] = total
        self.translation.complete.add(score.name)
        for step in steps[steps.index(score) + 1 : steps.index(decision) + 1] if decision else ():
            self._output(step.name, self.plan.kinds[step.name], self.translation.step(step), final=step is decision)
        if decision:
            rules = self.translation.by_leaf(decision, [leaf.name for leaf in decision.leaves])
            self._output(self._free(f"{decision.name}_rule"), "text", rules)
            self._chances(decision)
        if reason_codes:
            contributions, direction = reason_codes
            if isinstance(direction, list):
                assert decision
                direction = self.translation.by_leaf(decision, direction, otherwise=0)
            write_reasons(self._new_output, (decision or score).name, contributions, direction)

    def _new_output(self, wanted: str, kind: str, value: Term, final: bool = True) -> m.Name:
        name = self._free(wanted)
        self._output(name, kind, value, final)
        return m.Name(name)

    def _chances(self, decision: Choice) -> None:
        """Each class's probability, from the decision's curves or else from the rule that fires."""
        found: dict[m.Value, Term] = {}
        lines = self.rulebook.decisions[decision.name].chances
        if decision.chances:
            workings = decision.chances.workings
            first = next(iter(workings.values()))
            is_logistic = isinstance(first, m.Call) and first.function == "logistic"
            is_one_curve = is_logistic and len(lines) == 2 and lines[1].value is None
            for name, working in list(workings.items())[: 1 if is_one_curve else None]:
                value = self.translation.value(working)
                self.taken.add(name)
                self._output(name, "number", value.or_else(None), final=False)
                if value.gap is False:
                    self.translation.complete.add(name)
            by_class = decision.chances.by_class
            if is_one_curve:  # The two add up to 1 as they are, which spares the reader a division.
                curve = m.Name(next(iter(workings)))
                by_class = dict(zip(by_class, (curve, m.Arith((m.Const(1), curve), "-"))))
            found = {key: self.translation.value(each).or_else(None) for key, each in by_class.items()}
        elif shares := self._shares(decision):
            found = {key: self.translation.by_leaf(decision, list(each)) for key, each in shares.items()}
        for outcome, chance in found.items():
            self._output(self._free(f"{decision.name}_probability_{spelt(outcome)}"), "number", chance)

    def _shares(self, decision: Choice) -> dict[m.Value, tuple[float, ...]]:
        """For each class, its chance in each leaf, if every rule has a confidence."""
        classes = outcomes(self.rulebook.decisions[decision.name])
        chances = [leaf.probabilities(classes) for leaf in decision.leaves]
        return dict(zip(classes, zip(*filter(None, chances)))) if all(chances) else {}

    def _tree(self, decision: Choice) -> None:
        name, kind = decision.name, self.plan.kinds[decision.name]
        classes = self.layout.classes[name]
        labelled = {"optype": "categorical", "dataType": data_type(kind)} if classes else _typed("number")
        target = add(self.dictionary, "DataField", name=name, **labelled)
        for outcome in classes:
            add(target, "Value", value=outcome)
        function = "classification" if classes else "regression"
        model = self._model("TreeModel", name, functionName=function, splitCharacteristic="multiSplit")
        for step in list(self.plan.steps.values())[: list(self.plan.steps).index(name)]:
            self._derive(step.name, self.plan.kinds[step.name], self.translation.step(step))
        shares = {} if decision.chances else self._shares(decision)

        def branches(parent: Element, rules: m.Rules) -> None:
            for rule in _never_falling_through(rules):
                if isinstance(rule.then, m.Block):
                    self.predicates.write(node := add(parent, "Node"), rule.when)
                    branches(node, rule.then.rules)
                    continue
                assert isinstance(rule.then, int)
                leaf = decision.leaves[rule.then]
                self.predicates.write(node := add(parent, "Node", id=leaf.name, score=leaf.outcome), rule.when)
                for outcome, chances in shares.items():
                    rows = dict(leaf.rule.seen).get(outcome, 0)
                    add(node, "ScoreDistribution", value=outcome, recordCount=rows, probability=chances[rule.then])

        add(root := add(model, "Node"), "True")
        branches(root, decision.rules)
        predicted = self.translation.fields[name] = self._free(f"predicted_{name}")
        add(self.outputs, "OutputField", name=predicted, **labelled, feature="predictedValue")
        add(self.outputs, "OutputField", name=self._free(f"{name}_rule"), **_typed("text"), feature="entityId")
        for outcome in shares:
            column = self._free(f"{name}_probability_{spelt(outcome)}")
            add(self.outputs, "OutputField", name=column, **_typed("number"), feature="probability", value=outcome)
        if decision.chances:
            self._chances(decision)


def _typed(kind: str) -> dict[str, str]:
    return {"optype": "continuous" if kind in ("number", "integer") else "categorical", "dataType": data_type(kind)}


def _write_input(dictionary: Element, attribute: m.Attribute) -> None:
    """A DataField that takes the same values. A special code outside the range is an interval of its own."""
    if attribute.type not in ("number", "integer", "text", "boolean"):
        raise refusal(f"the {attribute.type} `{attribute.name}` in a way that its evaluators agree on")
    field = add(dictionary, "DataField", name=attribute.name, **_typed(attribute.type))
    is_number = attribute.type in ("number", "integer")
    if is_number and attribute.values and not attribute.open:
        points = [*attribute.values, *attribute.code_values]
    elif attribute.low is not None or attribute.high is not None:
        add(field, "Interval", closure="closedClosed", leftMargin=attribute.low, rightMargin=attribute.high)
        points = list(attribute.code_values)
    else:
        points = []
    for point in points:
        add(field, "Interval", closure="closedClosed", leftMargin=point, rightMargin=point)
    for value in () if is_number or attribute.open else attribute.values:
        add(field, "Value", value=value)
    for value in attribute.missing:
        add(field, "Value", value=value, property="missing")


def _never_falling_through(rules: m.Rules) -> Iterator[m.Rule]:
    """The rules, with each block that might match nothing opened up, since a tree never leaves a node once in it."""
    for rule in rules:
        if not isinstance(rule.then, m.Block):
            yield rule
            continue
        inner = tuple(_never_falling_through(rule.then.rules))
        if inner and inner[-1].when is None:
            yield replace(rule, then=m.Block(inner))
        else:
            yield from (replace(each, when=build.all_of((rule.when, each.when))) for each in inner)
