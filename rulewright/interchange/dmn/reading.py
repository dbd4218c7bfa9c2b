"""A DMN model as a rulebook. Each decision keeps its name, and each call copies its business knowledge model."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from rulewright.errors import DataError, LimitError, did_you_mean
from rulewright.grammar.rulebook import Rulebook
from rulewright.interchange.dmn import elements as e
from rulewright.interchange.dmn.draft import Draft, is_short
from rulewright.interchange.dmn.elements import Refusal, at, child, children, name_of, text_of
from rulewright.interchange.dmn.item_definitions import ItemType, Types, own_name
from rulewright.interchange.dmn.results import publish
from rulewright.interchange.dmn.tables import Table
from rulewright.interchange.feel import values as v
from rulewright.interchange.feel.reading import Reader, Scope
from rulewright.interchange.feel.syntax import FeelError, spaced
from rulewright.interchange.feel.values import NULL, Value
from rulewright.interchange.xml import Element, read_xml, tag

MAX_BOX_DEPTH = 40  # expressions within expressions, through every call
SHORT = 4  # A divisor of more nodes gets a name, as its test for zero repeats it.
_ANY = ItemType()
_NODES = ("inputData", "decision", "businessKnowledgeModel", "decisionService")
_NAMED = (*_NODES, "variable", "itemComponent", "formalParameter", "output", "column")


def read(path: Path) -> Rulebook:
    """The checked rules of a DMN file, of version 1.1 to 1.5."""
    root = read_xml(path)
    if tag(root) != "definitions" or not e.MODEL_NAMESPACE.match(root.tag):
        raise DataError(f"{path} is not a model of DMN 1.1 to 1.5: it starts with the element {root.tag}.")
    try:
        return _Model(root).rulebook()
    except Refusal as refusal:
        raise (LimitError if refusal.is_limit else DataError)(f"{path}, {refusal}") from None


class _Model:
    def __init__(self, root: Element) -> None:
        e.require_feel(root)
        imported = child(root, "import")
        if imported is not None:
            raise Refusal(imported, "another file is not read. Copy what this model needs into it")
        self.root = root
        self.nodes: dict[str, Element] = {}
        for node in (each for kind in _NODES for each in children(root, kind)):
            if self.nodes.setdefault(spaced(name_of(node)), node) is not node:
                raise Refusal(node, "another element has this name")
        self.by_id = {node.get("id"): node for node in self.nodes.values()}
        self.by_own_name = {own_name(node): node for node in self.nodes.values()}
        named = root.iter(*(f"{{*}}{kind}" for kind in _NAMED))
        self.reader = Reader((each.get("name", "") for each in named), self._undeclared, self._shortened)
        self.draft = Draft(self.by_own_name)
        self.types = Types(root, self.reader, self.draft)
        self.scope: dict[str, Value] = {}
        self.aliases: dict[str, Value] = {}  # What Camunda would call the results that the current decision requires.
        self.owner = ""  # The name after which the statements that are being made are named.
        self.collected: dict[str, Value] = {}  # the decisions that `_wrapper_of` has found
        self.current = root  # the decision that is being read
        self.depth = 0
        inputs = children(root, "inputData")
        self.declares_inputs = any(self.types.of(child(each, "variable")) != _ANY for each in inputs)

    def rulebook(self) -> Rulebook:
        decisions = self._in_order()
        readers: dict[Element, list[Element]] = {}
        for decision in decisions:
            for node in self._requirements(decision, "requiredInput"):
                readers.setdefault(node, []).append(decision)
        for node in children(self.root, "inputData"):
            declared = self.types.of(child(node, "variable"))
            with at(node):
                value = self.types.input(own_name(node), declared, node, _common_input_values(readers.get(node, [])))
            self.scope[spaced(name_of(node))] = value
        for node in children(self.root, "businessKnowledgeModel"):
            self.scope[spaced(name_of(node))] = self._function(child(node, "encapsulatedLogic"), node, self.scope)
        for node in children(self.root, "decisionService"):
            self.scope[spaced(name_of(node))] = v.Unusable("rules cannot call a decision service")
        for node in decisions:
            self.scope[spaced(name_of(node))] = self._decision(node)
        return self.draft.rulebook()

    def _requirements(self, decision: Element, kind: str) -> list[Element]:
        found = []
        for requirement in children(decision, "informationRequirement"):
            for link in children(requirement, kind):
                namespace, _, key = link.get("href", "").rpartition("#")
                if key not in self.by_id or namespace not in ("", self.root.get("namespace")):
                    raise Refusal(link, f'it requires "{link.get("href", "")}", which is not in this file')
                found.append(self.by_id[key])
        return found

    def _in_order(self) -> list[Element]:
        """The decisions, each after those that it requires."""
        needs = {each: self._requirements(each, "requiredDecision") for each in children(self.root, "decision")}
        if not needs:
            raise Refusal(self.root, "the model holds no decision")
        try:
            return [each for each in TopologicalSorter(needs).static_order() if each in needs]
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise Refusal(cycle[0], f"this makes a cycle: {' requires '.join(map(name_of, cycle))}") from None

    def _undeclared(self, name: str) -> Value | None:
        """Camunda's models declare no inputs, and read a required decision by its id or its output's name."""
        if name in self.nodes:
            raise FeelError(f'it reads the decision "{name}", which it does not require')
        if name in self.aliases:
            return self.aliases[name]
        return None if self.declares_inputs or name == "?" else self.types.untyped(name, self.root)

    def _shortened(self, value: Value, role: str) -> Value:
        if isinstance(value, v.Scalar) and not is_short(value, SHORT):
            return self.draft.named(value, f"{self.owner}.{role}", self.current)
        return value

    def _decision(self, node: Element) -> Value:
        name = own_name(node)
        if cleaned := e.ours(node, "cleans"):
            return self._cleaned_input(node, cleaned)
        if name in self.collected:
            return self.collected[name]
        if wrapper := self._wrapper_of(node):
            self.collected[wrapper] = self._add_decision(node, wrapper)
            return self.collected[wrapper]
        return self._add_decision(node, name)

    def _cleaned_input(self, node: Element, path: str) -> Value:
        """The input behind a decision that an export made only to trim text, which its attribute does by itself."""
        if e.checksum(text_of(child(node, "literalExpression"))) != e.ours(node, "checksum"):
            return self._add_decision(node, own_name(node))
        with at(node, path):
            return self.reader.expression(path, self.scope)

    def _wrapper_of(self, node: Element) -> str | None:
        """The decision that an export put after this table only to make null an empty list, if it still does that."""
        if not (name := e.ours(node, "collectsFor")):
            return None
        wrapper = self.by_own_name.get(name)
        logic = None if wrapper is None else child(wrapper, "literalExpression")
        return name if text_of(logic) == e.EMPTY_IF_NULL.format(name_of(node)) else None

    def _add_decision(self, node: Element, name: str) -> Value:
        """Add the statements of a decision, and give its value."""
        self.owner = name
        self.current = node
        self.aliases = {}
        for required in self._requirements(node, "requiredDecision"):
            value = self.scope[spaced(name_of(required))]
            outputs = [each for table in children(required, "decisionTable") for each in children(table, "output")]
            if isinstance(value, v.Structure):
                self.aliases |= value.fields
            elif outputs:
                self.aliases[outputs[0].get("name")] = value
            self.aliases[required.get("id")] = value
        declared = self.types.of(child(node, "variable"))
        value = self._inner(node, self.scope, name, declared)
        with at(node):
            return publish(self.types.conformed(value, declared, node), name, node, self.draft)

    def _inner(self, parent: Element, scope: Scope, name: str | None = None, declared: ItemType = _ANY) -> Value:
        """The value of the expression that an element holds. A table that gives that value takes the name."""
        boxes = e.boxed_in(parent)
        if not boxes:
            raise Refusal(parent, "it holds no expression")
        return self._boxed(boxes[0], scope, name, declared)

    def _boxed(self, box: Element, scope: Scope, name: str | None = None, declared: ItemType = _ANY) -> Value:
        """The value of a boxed expression, which is the standard's word for a table, a context and their like."""
        if self.depth >= MAX_BOX_DEPTH:
            raise Refusal(box, f"expressions and calls nest more than {MAX_BOX_DEPTH} deep, which is the limit", True)
        self.depth += 1
        self.draft.charge(1)
        try:
            with at(box):
                return self._box_value(box, scope, name, declared)
        finally:
            self.depth -= 1

    def _box_value(self, box: Element, scope: Scope, name: str | None, declared: ItemType) -> Value:
        match tag(box):
            case "literalExpression":
                with at(box, text := text_of(box)):
                    self.draft.charge(len(text))
                    return self.reader.expression(text, scope) if text else NULL
            case "decisionTable":
                name = name or self.draft.spare_name(f"{self.owner} table")
                return Table(box, name, scope, declared, self.reader, self.types, self.draft).lower()
            case "context":
                return self._context(box, scope, name, declared)
            case "invocation":
                return self._invocation(box, scope, name)
            case "functionDefinition":
                return self._function(box, box, scope)
            case "conditional":
                when, then, otherwise = (self._inner(e.required(box, part), scope) for part in ("if", "then", "else"))
                return v.choose(v.truth(when).true, then, otherwise)
            case "list":
                return v.Items([self._boxed(item, scope) for item in e.boxed_in(box)])
        raise Refusal(box, f'rules cannot say a boxed "{tag(box)}"')

    def _context(self, box: Element, outer: Scope, name: str | None, declared: ItemType) -> Value:
        fields: dict[str, Value] = {}
        scope = ChainMap(fields, outer)  # type: ignore[arg-type]
        entries = children(box, "contextEntry")
        for entry in entries:
            if (variable := child(entry, "variable")) is None:
                if entry is not entries[-1]:
                    raise Refusal(entry, "only the last entry of a context, its result, may have no name")
                return self._inner(entry, scope, name, declared)
            if (key := spaced(name_of(variable))) in fields:
                raise Refusal(entry, "another entry has this name")
            own, wanted = self.types.of(variable), f"{self.owner}.{key}"
            holds_table = any(tag(each) in ("decisionTable", "invocation") for each in entry)
            value = self._inner(entry, scope, self.draft.spare_name(wanted) if holds_table else None, own)
            fields[key] = self.draft.named(self.types.conformed(value, own, entry), wanted, entry)
        return v.Structure(fields)

    def _invocation(self, box: Element, scope: Scope, name: str | None) -> Value:
        function = self._inner(box, scope)
        if not isinstance(function, v.Function):
            raise FeelError(function.why if isinstance(function, v.Unusable) else "it invokes no model of this file")
        arguments: dict[str, Value] = {}
        for binding in children(box, "binding"):
            parameter = spaced(name_of(e.required(binding, "parameter")))
            if parameter in arguments:
                raise Refusal(binding, f'it binds "{parameter}" twice')
            arguments[parameter] = self._inner(binding, scope) if e.boxed_in(binding) else NULL
        return function.call(arguments, name)

    def _function(self, logic: Element | None, source: Element, scope: Scope) -> Value:
        if logic is None:
            return v.Unusable(f'"{name_of(source)}" holds no logic')
        language = next((kind for key, kind in logic.items() if key.rpartition("}")[2] == "kind"), "FEEL")
        if language not in ("FEEL", "F"):  # DMN 1.1 has no `kind`, but Drools adds one of its own.
            return v.Unusable(
                f'"{source.get("name", "")}" is a function outside the model ({language}), and is not run'
            )
        parameters = {spaced(name_of(each)): each for each in children(logic, "formalParameter")}
        return v.Function(list(parameters), partial(self._call, logic, parameters, scope))

    def _call(
        self,
        logic: Element,
        parameters: Mapping[str, Element],
        outer: Scope,
        arguments: Mapping[str, Value],
        name: str | None,
    ) -> Value:
        for key in arguments:
            if key not in parameters:
                raise FeelError(f'what it calls has no parameter "{key}".{did_you_mean(key, parameters)}')
        if logic in self.draft.calls:
            raise Refusal(logic, "it calls itself, which rules cannot")
        self.draft.enter(logic)
        bound = {}
        for key, parameter in parameters.items():
            value = self.types.conformed(arguments.get(key, NULL), self.types.of(parameter), parameter)
            bound[key] = self.draft.named(value, f"{self.owner}.{key}", parameter)
        result = self._inner(logic, ChainMap(bound, outer), name)  # type: ignore[arg-type]
        self.draft.calls.pop()
        return result


def _common_input_values(readers: list[Element]) -> dict[str, Element]:
    """The `inputValues` that all the decisions which read an input state alike, so that its attributes can."""
    stated: list[dict[str, Element]] = []
    for decision in readers:
        columns = [each for table in children(decision, "decisionTable") for each in children(table, "input")]
        limited = [column for column in columns if text_of(child(column, "inputValues"))]
        stated.append({text_of(child(each, "inputExpression")): child(each, "inputValues") for each in limited})
    first = stated[0] if stated else {}
    return {path: tests for path, tests in first.items() if all(text_of(x.get(path)) == text_of(tests) for x in stated)}
