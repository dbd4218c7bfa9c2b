"""A rulebook as a DMN model. It is written from the exact lowered plan, where codes and orders are plain tests."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from rulewright.engine.lowering.lower import lower
from rulewright.engine.lowering.plan import Choice, Formula, LoweredRules, Matches, Sum
from rulewright.engine.snapshot import Snapshot
from rulewright.errors import DataError, LimitError
from rulewright.exporting.dmn import cleaning
from rulewright.exporting.dmn.boxes import Box, DataType, DecisionTable, Heading, TableRow
from rulewright.exporting.dmn.document import document
from rulewright.exporting.dmn.expressions import Writer
from rulewright.exporting.dmn.finite import Finite, Term, infinities_cancel
from rulewright.exporting.dmn.inputs import Names, gap_codes, input_box, paths
from rulewright.exporting.text import needs_cleaning
from rulewright.grammar import model as m
from rulewright.grammar.build import all_of, compare
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import print_statements
from rulewright.grammar.walk import Leaf, is_computed, names, output_names, walk
from rulewright.interchange.dmn.draft import MAX_EXPRESSION
from rulewright.interchange.dmn.elements import EMPTY_IF_NULL
from rulewright.interchange.feel.cells import ANY
from rulewright.interchange.feel.names import feel_name
from rulewright.interchange.feel.syntax import FeelError
from rulewright.interchange.logic import condition, every, some
from rulewright.interchange.table_layout import Row, flat_rules, lay_out

MAX_CELLS = 2_000_000  # in all tables, since a tree's rows grow with the square of its depth
_HIT_POLICIES = {"unique": "UNIQUE", "collect": "RULE ORDER"}
_DECIDING = (m.Attribute, m.Score, m.Let, m.Decision)
NUMBER = DataType("number")


def to_dmn(snapshot: Snapshot, decision: str | None = None) -> str:
    """The text of a DMN 1.3 file whose decisions give the same outcomes as these rules, or as one of them."""
    rulebook = snapshot.rulebook.part(decision) if decision else snapshot.rulebook
    if not rulebook.derived:
        raise DataError("The rules hold no decision, score or let, so there is nothing to write as DMN.")
    plan = lower(rulebook, rulebook.derived, snapshot.extension, exact=True)
    export = _Export(rulebook, plan, hidden=())
    # In FEEL a name hides the function of that name. Which functions are called is known only now.
    hiding = export.names.taken & export.writer.called
    if hiding:
        export = _Export(rulebook, plan, hiding)
    rest = [each for each in rulebook.statements if not isinstance(each, _DECIDING)]
    note = f"Rulewright rules, version {rulebook.version}."
    if rest:
        note += f" DMN has no place for these statements:\n{print_statements(rest)}"
    return document(export.boxes, rulebook.version, note)


class _Export:
    """The boxes of a model, each after those that it requires."""

    def __init__(self, rulebook: Rulebook, plan: LoweredRules, hidden: Collection[str]) -> None:
        self.rulebook, self.plan = rulebook, plan
        self.boxes: list[Box] = []
        self.cells = 0
        input_paths = paths(rulebook.attributes, rulebook.derived)
        self.names = Names([*(path[0] for path in input_paths.values()), *rulebook.derived], hidden)
        self.spellings: dict[str, str] = {}
        self.holders: dict[str, str] = {}  # for each of our names, the box from which FEEL reads it
        # Codes have been lowered to tests, so they are plain numbers now, which may lie outside the range.
        self.domains = {
            name: replace(x, codes=(), low=None) if x.codes else x for name, x in rulebook.attributes.items()
        }
        self.finite = Finite(self.domains, plan.facts)
        self.writer = Writer(self.spellings, self.finite.may_be_missing)
        if "date" in plan.kinds.values():  # Its constants are written as calls.
            self.writer.called.add("date")
        self._inputs(input_paths)
        for name in rulebook.needs(rulebook.derived):
            try:
                self._statement(name)
            except FeelError as error:
                raise DataError(f'"{name}" cannot be written as DMN: {error}.') from None

    def _inputs(self, input_paths: dict[str, list[str]]) -> None:
        groups: dict[str, list[tuple[list[str], m.Attribute]]] = {}
        for name, (outer, *path) in input_paths.items():
            groups.setdefault(outer, []).append((path, self.rulebook.attributes[name]))
        for outer, members in groups.items():
            self.boxes.append(input_box(spelt := self.names.spell(outer), outer, members))
            for path, attribute in members:
                self.spellings[attribute.name], self.holders[attribute.name] = ".".join([spelt, *path]), spelt
                if attribute.name not in self.plan.inputs:
                    continue
                if needs_cleaning(attribute):
                    self._clean_text(attribute)
                elif attribute.optional and gap_codes(attribute):
                    self._without_gap_codes(attribute)

    def _clean_text(self, attribute: m.Attribute) -> None:
        """Let everything read the attribute through a box that trims it, and spells it as its domain does."""
        given, name = self.spellings[attribute.name], self.names.spare(f"{attribute.name} as read")
        logic, holder = cleaning.cleaned(given, attribute), self.holders[attribute.name]
        self.boxes.append(Box(name, name, _type(attribute.type), logic, [holder], cleans=given))
        self.spellings[attribute.name] = self.holders[attribute.name] = name
        self.writer.called |= cleaning.FUNCTIONS

    def _without_gap_codes(self, attribute: m.Attribute) -> None:
        """Let everything read the attribute through a box that makes its codes for a gap null."""
        given, name = m.Name(attribute.name), self.names.spare(f"{attribute.name} as read")
        logic = self.writer.expr(m.If(m.In(given, gap_codes(attribute)), m.GAP, given))
        type = DataType(self.plan.kinds[attribute.name])
        self.boxes.append(Box(name, name, type, logic, [self.holders[attribute.name]], "let"))
        self.spellings[attribute.name] = self.holders[attribute.name] = name

    def _add(self, name: str, type: DataType, logic: DecisionTable | str, read: Sequence[Any], **more: Any) -> None:
        """Add the box for one of our names. `read` are the nodes of its logic."""
        requires = list(dict.fromkeys(self.holders[each] for each in names(*read)))
        if name not in self.spellings:
            self.spellings[name] = self.holders[name] = self.names.spell(name)
        self.boxes.append(Box(self.spellings[name], name, type, logic, requires, **more))

    def _helper(self, wanted: str) -> str:
        """A name for a box that the rules have no statement for."""
        name = self.names.spare(wanted)
        while name in self.rulebook.reads or name in self.rulebook.attributes:
            name = self.names.spare(wanted)
        self.spellings[name] = self.holders[name] = name
        return name

    def _statement(self, name: str) -> None:
        step = self.plan.steps.get(name)
        if name in self.rulebook.decisions:
            self._decision(self.rulebook.decisions[name])
        elif isinstance(step, Sum):
            self._score(name, step.lines)
        elif name in self.rulebook.lets and isinstance(step, Formula):
            term = self.finite.term(step.value)
            self._add(name, _type(self.plan.kinds[name]), self._feel(term.expr), [term.expr], statement="let")
            if term.unbounded:
                self.finite.unbounded.add(name)

    def _score(self, name: str, lines: Sequence[m.Line]) -> None:
        """One table that adds up its matching rows. A tree's rows exclude each other."""
        added: list[tuple[m.Condition | None, Term]] = []
        for line in lines:
            if isinstance(line.points, m.Block):
                for path, rule in _exclusive(line.points.rules):
                    points: Any = rule.then
                    added.append((self._finite(all_of([line.when, path])), Term(m.Const(points))))
            else:
                term = self.finite.term(line.points)
                present = m.Not(m.Missing(term.expr)) if self.finite.may_be_missing(term.expr) else None
                added.append((all_of([self._finite(line.when), present]), term))
        if all(when is not None for when, _ in added):  # FEEL's sum of nothing is null.
            added.insert(0, (None, Term(m.Const(0))))
        if cancel := infinities_cancel([(when or True, term) for when, term in added]):
            added.append((condition(cancel), Term(m.GAP)))
        else:
            self.domains[name] = m.Attribute(name, "number")
        if any(term.unbounded for _, term in added):
            self.finite.unbounded.add(name)
        conditions, values = [when for when, _ in added], [term.expr for _, term in added]
        headings, cells = self._laid_out(conditions)
        rows = [TableRow(row, [self._feel(value)]) for row, value in zip(cells, values)]
        table = DecisionTable("COLLECT", headings, {"": NUMBER}, rows, aggregation="SUM")
        self._add(name, NUMBER, table, [*conditions, *values], statement="score")

    def _decision(self, decision: m.Decision) -> None:
        name, parts = decision.name, output_names(decision)
        _check_output_names(parts)
        step = self.plan.steps[self.plan.answers[name].fired or name if is_computed(decision) else name]
        assert isinstance(step, Choice | Matches)
        rows = flat_rules(step.rules, first=decision.policy == "first")
        outputs = {part: self._outcomes(output, step) for part, output in (parts or {"": name}).items()}
        ends_in_otherwise = step.rules[-1] is rows[-1].rule and step.rules[-1].when is None
        has_default = ends_in_otherwise and all(isinstance(values[-1], m.Const) for values in outputs.values())
        default = rows.pop() if decision.policy == "unique" and has_default and len(rows) > 1 else None
        if isinstance(step, Choice) and decision.policy == "vote":
            rows = self._voted(name, step, rows)
        if decision.policy in ("best", "vote"):
            rows.sort(key=lambda row: -(step.leaves[_position(row)].confidence or 0))
        conditions = [self._finite(row.when) for row in rows]
        headings, cells = self._laid_out(conditions)

        def table_row(row: Row, number: int, tests: Sequence[str]) -> TableRow:
            leaf = step.leaves[_position(row)]
            label = None if leaf.name == f"{name}#{number}" and tests else leaf.name
            return TableRow(
                tests, [self._feel(values[_position(row)]) for values in outputs.values()], label, _note(leaf)
            )

        collects = decision.policy == "collect"
        kinds = {part: self.plan.kinds[output] for part, output in (parts or {"": name}).items()}
        types = {part: _type(m.item_kind(kind) if collects else kind) for part, kind in kinds.items()}
        table = DecisionTable(
            _HIT_POLICIES.get(decision.policy, "FIRST"),
            headings,
            types,
            [table_row(row, number, tests) for number, (row, tests) in enumerate(zip(rows, cells), 1)],
            default=default and table_row(default, 0, ()),
        )
        whole = DataType(components=types) if parts else types[""]
        read = [*conditions, *(value for values in outputs.values() for value in values)]
        chances = print_statements(decision.chances).strip() if decision.chances else ""  # type: ignore[arg-type]
        if collects:
            # Engines differ on whether no matches give null or an empty list, so a second box settles it.
            listed, matches = replace(whole, is_list=True), self._helper(f"{name} matches")
            self._add(matches, listed, table, read, collects_for=name)
            self._add(name, listed, EMPTY_IF_NULL.format(matches), [m.Name(matches)])
            self.domains |= {each: m.Attribute(each, "list of text") for each in (name, *parts.values())}
        else:
            self._add(name, whole, table, read, description=chances)
        for part, output in parts.items():
            self.spellings[output], self.holders[output] = f"{self.spellings[name]}.{part}", self.holders[name]

    def _outcomes(self, output: str, step: Choice | Matches) -> list[m.Expr]:
        """What each rule gives for one output."""
        own = self.plan.steps[output]
        if not isinstance(own, Formula):
            return [m.Const(leaf.outcome) for leaf in step.leaves]
        assert isinstance(own.value, m.Call)  # It picks one of its further arguments.
        return list(map(self.finite.outcome, own.value.args[1:]))

    def _voted(self, name: str, step: Choice, rows: Sequence[Row]) -> list[Row]:
        """Add a score of votes for each outcome and a table that names the winner, and keep each row to that."""
        classes = [step.leaves[_position(row)].outcome for row in rows]
        tallies = {outcome: self._helper(f"{name} votes") for outcome in dict.fromkeys(classes)}
        lines = [m.Line(m.Const(step.votes[_position(row)]), row.when) for row in rows]
        for outcome, tally in tallies.items():
            self._score(tally, [line for line, own in zip(lines, classes) if own == outcome])
        most = tuple(map(m.Name, tallies.values()))
        leads = {each: m.Compare(m.Name(tally), ">=", m.Call("max", most)) for each, tally in tallies.items()}
        conditions = [self._finite(all_of([row.when, leads[own]])) for row, own in zip(rows, classes)]
        headings, cells = self._laid_out(conditions)
        winner, type = self._helper(f"{name} winner"), _type(self.plan.kinds[name])
        table_rows = [TableRow(tests, [self._feel(m.Const(own))]) for tests, own in zip(cells, classes)]
        self._add(winner, type, DecisionTable("FIRST", headings, {"": type}, table_rows), conditions)
        self.plan.kinds[winner] = self.plan.kinds[name]
        return [Row(all_of([compare(winner, "=", own), row.when]), row.rule) for row, own in zip(rows, classes)]

    def _finite(self, when: m.Condition | None) -> m.Condition | None:
        return when and _small(self.finite.condition(when))

    def _feel(self, value: m.Expr) -> str:
        return self.writer.expr(_small(value))

    def _laid_out(self, conditions: Sequence[m.Condition | None]) -> tuple[list[Heading], Sequence[Sequence[str]]]:
        try:
            columns, cells = lay_out(conditions, self.domains, max_cells=MAX_CELLS - self.cells)
        except LimitError:
            raise LimitError(f"As DMN, these rules would pass the limit of {MAX_CELLS:,} cells.") from None
        self.cells += len(columns) * len(cells)
        if not columns:  # Modellers expect an input.
            return [Heading("true", "boolean")], [[ANY]] * len(cells)
        return list(map(self._heading, columns)), cells

    def _heading(self, column: m.Expr | m.Condition) -> Heading:
        if isinstance(column, m.Condition):
            return Heading(self.writer.condition(column), "boolean")
        return Heading(self.writer.expr(column), self._kind(column))

    def _kind(self, value: m.Expr) -> str:
        """The kind of a column, which is not stated for a list or for several outputs."""
        if isinstance(value, m.If):
            return self._kind(value.otherwise if value.then == m.GAP else value.then)
        if isinstance(value, m.Name) and value.name in self.rulebook.outputs.values():
            return ""
        if value == m.GAP or (isinstance(value, m.Name) and value.name not in self.plan.kinds):
            return ""
        return "" if m.is_list(kind := self.plan.kind(value)) else kind


def _exclusive(rules: m.Rules) -> list[Row]:
    """A row for each rule that ends in points, which holds only where it is the first match."""
    rows: list[Row] = []
    earlier: list[m.Condition] = []
    for rule in rules:
        path = all_of([*map(m.Not, earlier), rule.when])
        inner = _exclusive(rule.then.rules) if isinstance(rule.then, m.Block) else [Row(None, rule)]
        rows += [Row(all_of([path, row.when]), row.rule) for row in inner]
        earlier.append(condition(_matches(rule)))
    return rows


def _matches(rule: m.Rule) -> m.Condition | bool:
    inner = some(map(_matches, rule.then.rules)) if isinstance(rule.then, m.Block) else True
    return every([rule.when or True, inner])


def _small(node: Any) -> Any:
    """The node, if an import would take one of its size."""
    if any(islice(walk(node), MAX_EXPRESSION, None)):
        raise FeelError(f"with its tests for zero, an expression passes the limit of {MAX_EXPRESSION:,} terms")
    return node


def _position(row: Row) -> int:
    """A lowered rule ends in the position of its leaf, and not in an outcome."""
    assert isinstance(row.rule.then, int)
    return row.rule.then


def _type(kind: str) -> DataType:
    return DataType(m.item_kind(kind), is_list=m.is_list(kind))


def _check_output_names(parts: Collection[str]) -> None:
    if len(parts) == 1:
        raise FeelError("a table with one output gives it bare, and not under a name")
    for part in parts:
        if any(feel_name(word) != word for word in part.split("/")):  # FEEL allows this sign in a name.
            raise FeelError(f'FEEL cannot spell its output "{part}"')


def _note(leaf: Leaf) -> str:
    """What a reader should know of a rule, though it decides nothing."""
    notes = [line.strip() for line in (leaf.rule.comments.above if leaf.rule.comments else ())]
    if leaf.rule.reason:
        notes.append(leaf.rule.reason.text)
    if leaf.confidence is not None:
        notes.append(f"confidence {leaf.confidence:.3g}")
    return "; ".join(notes)
