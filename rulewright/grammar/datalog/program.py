"""Checks of relations, facts and the rules that derive facts: names, arguments, safety and stratification."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rulewright.errors import RuleError, closest, did_you_mean
from rulewright.grammar import model as m
from rulewright.grammar.datalog.goals import Derivation, Some, arguments, every_goal, inside, lower, matches
from rulewright.grammar.datalog.iris import IriJoins
from rulewright.grammar.datalog.monotone import check_monotone
from rulewright.grammar.datalog.types import Typing, check_argument, infer
from rulewright.grammar.text.positions import relations_first
from rulewright.grammar.walk import walk


@dataclass(frozen=True)
class Program:
    """The checked logic of some statements."""

    columns: dict[str, tuple[str, ...]]  # of every relation, declared or not
    declared: dict[str, m.Relation]
    facts: dict[str, list[tuple[m.Value | None, ...]]]  # as stated
    rules: dict[str, list[Derivation]]
    strata: list[tuple[str, ...]]  # derived relations that depend on each other, each group after those it reads
    typing: Typing
    joins: IriJoins


def program(
    statements: Sequence[m.Statement], stored: Mapping[str, m.Relation] | None = None, *, complete: bool = True
) -> Program:
    """The logic of these statements, which may also read the `stored` relations."""
    declared = {each.name: each for each in statements if isinstance(each, m.Relation)} | dict(stored or {})
    attributes = {each.name: each for each in statements if isinstance(each, m.Attribute)}
    columns = relation_columns(statements, declared)
    statements = relations_first(tuple(statements), columns)
    if stored is None and not complete:
        _forget_stored_elsewhere(statements, columns, declared)
    rules: dict[str, list[Derivation]] = {}
    facts: dict[str, list[tuple[m.Value | None, ...]]] = {}
    # The arguments of unknown relations, as they are first used. With None, an unknown relation is a fault.
    elsewhere: dict[str, tuple[str, ...]] | None = None if complete else {}
    joins = IriJoins(statements, declared, columns)
    for written in statements:
        statement = joins.converted(written) if isinstance(written, m.Clause) else written
        _check_atoms(statement, columns, declared, attributes, elsewhere)
        if isinstance(statement, m.Fact | m.Clause):
            _check_head(_head(statement), columns, declared)
        if isinstance(statement, m.Clause) and isinstance(written, m.Clause):
            rules.setdefault(statement.head.relation, []).append(replace(lower(statement, columns), source=written))
        elif isinstance(statement, m.Fact) and statement.atom.relation in columns:
            given = arguments(statement.atom, columns[statement.atom.relation])
            facts.setdefault(statement.atom.relation, []).append(tuple(getattr(arg, "value", None) for arg in given))
    _check_strays(statements, declared)
    strata = _stratify(rules)
    return Program(columns, declared, facts, rules, strata, infer(columns, declared, facts, rules, strata), joins)


def _forget_stored_elsewhere(
    statements: Sequence[m.Statement], columns: dict[str, tuple[str, ...]], declared: Mapping[str, m.Relation]
) -> None:
    """Rules and facts may add to a table that is stored elsewhere, and only that table knows its arguments' names.

    So where an argument has a name that is neither known nor a near miss, the relation's columns count as unknown.
    """
    may_name = (each for each in statements if not isinstance(each, m.Fact) or each.atom.names)
    for atom in walk(*may_name):
        if isinstance(atom, m.Atom) and atom.relation in columns and atom.relation not in declared:
            known = columns[atom.relation]
            if any(name not in known and not closest(name, known) for name in atom.names):
                del columns[atom.relation]


def lower_query(query: m.Query, logic: Program) -> tuple[Derivation, Typing, list[m.Attribute | None]]:
    """The goals of a query, checked against a program, with their typing and the kind of each answer."""
    query = logic.joins.converted(relations_first(query, logic.columns))
    _check_atoms(query, logic.columns, logic.declared, {}, None)
    lowered, typing = lower(query, logic.columns), Typing(logic.typing.columns, dict(logic.typing.orders))
    for key in query.order:
        if key.variable.name not in lowered.head.terms:
            hint = did_you_mean(key.variable.name, lowered.head.shared)
            message = f"?{key.variable.name} is no column of the answers, so they cannot be ordered by it.{hint}"
            raise RuleError(message, key.variable.place)
    return lowered, typing, typing.head(lowered)


def relation_columns(
    statements: Iterable[m.Statement], declared: Mapping[str, m.Relation]
) -> dict[str, tuple[str, ...]]:
    """Each relation's column names: as declared, or else as a head names them, or else after a head's variables."""
    columns = {name: tuple(column.name for column in each.columns) for name, each in declared.items()}
    heads = [_head(each) for each in statements if isinstance(each, m.Fact | m.Clause)]
    for head in sorted(heads, key=lambda head: (not head.names, -sum(isinstance(a, m.Var) for a in head.args))):
        if head.relation not in columns:
            names: list[str] = []
            for number, arg in enumerate(head.args, 1):
                name = arg.name if isinstance(arg, m.Var) and arg.name not in names else f"arg{number}"
                names.append(name + "_" * names.count(name))
            columns[head.relation] = head.names or tuple(names)
    return columns


def _head(statement: m.Fact | m.Clause) -> m.Atom:
    return statement.atom if isinstance(statement, m.Fact) else statement.head


def _check_atoms(
    statement: m.Node,
    columns: Mapping[str, tuple[str, ...]],
    declared: Mapping[str, m.Relation],
    attributes: Mapping[str, m.Attribute],
    elsewhere: dict[str, tuple[str, ...]] | None,
) -> None:
    logical = isinstance(statement, m.Fact | m.Clause | m.Query)
    wildcards: set[int] = set()
    for node in walk(statement):
        match node:
            case m.Atom():
                _check_arguments(node, columns, elsewhere)
                if node.relation in declared:
                    for column, arg in zip(declared[node.relation].columns, arguments(node, columns[node.relation])):
                        if arg:
                            given = attributes.get(arg.name) if isinstance(arg, m.Name) else None
                            check_argument(column, given, arg, held=isinstance(statement, m.Fact))
                wildcards.update(id(arg) for arg in node.args if arg == m.Var("_"))
            case m.Name() if logical:
                raise RuleError(
                    f'There is no record here to take "{node.name}" from. '
                    f'Write ?{node.name} for a variable, or "{node.name}" in double quotes for text.',
                    node.place,
                )
            case m.AtLeast(count, parts) if not (isinstance(count, int) and 1 <= count <= len(parts)):
                raise RuleError(f'"at least" needs a whole number from 1 to {len(parts)} here.', node.place)
            case m.Aggregate() if node.value is None and node.function != "count":
                raise RuleError(f"Say what to take the {node.function} of: {node.function}(?x for ...).", node.place)
            case m.Call("sum" | "mean" | "min" | "max" as function, (m.Call(inner),)) if logical and inner in columns:
                raise RuleError(f"Say what to take the {function} of: {function}(?x for ...).", node.place)
            case m.Var() | m.Aggregate() if not logical and id(node) not in wildcards:
                raise RuleError(
                    "Variables and aggregates belong in a relation's rule. Derive a relation, such as "
                    "tied(?c) if guarantees(?c, ?b) and defaulted(?b), and test that here. For any value, write ?_.",
                    node.place,
                )


def _check_arguments(
    atom: m.Atom, columns: Mapping[str, tuple[str, ...]], elsewhere: dict[str, tuple[str, ...]] | None
) -> None:
    name = atom.relation
    if len(set(atom.names)) < len(atom.names):
        twice = next(each for each in atom.names if atom.names.count(each) > 1)
        raise RuleError(f'The argument "{twice}" of "{name}" is given twice.', atom.place)
    if name not in columns:
        if elsewhere is None:
            raise RuleError(f'There is no relation "{name}".{did_you_mean(name, columns)}', atom.place)
        if not atom.names and len(elsewhere.setdefault(name, ("",) * len(atom.args))) != len(atom.args):
            raise RuleError(f'"{name}" has another number of arguments here than before.', atom.place)
        return
    known = columns[name]
    listed = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
    for each in atom.names:
        if each not in known:
            hint = did_you_mean(each, known) or f" It has: {listed}."
            raise RuleError(f'"{name}" has no argument "{each}".{hint}', atom.place)
    if not atom.names and len(atom.args) != len(known):
        raise RuleError(
            f'"{name}" takes {len(known)} argument{"s" * (len(known) != 1)} ({listed}), not {len(atom.args)}. '
            "Arguments that are given by name may be left out.",
            atom.place,
        )


def _check_head(head: m.Atom, columns: Mapping[str, tuple[str, ...]], declared: Mapping[str, m.Relation]) -> None:
    for arg in head.args:
        if arg == m.Var("_"):
            raise RuleError("?_ is unsafe here: a derived fact needs a value for each argument.", arg.place)
    if head.names:
        relation = declared.get(head.relation)
        optional = {column.name for column in relation.columns if column.optional} if relation else set()
        for name in columns.get(head.relation, ()):
            if name not in head.names and name not in optional:
                raise RuleError(f'A fact of "{head.relation}" needs a value for "{name}".', head.place)


def _check_strays(statements: Sequence[m.Statement], declared: Mapping[str, m.Relation]) -> None:
    """Facts need no declaration, so catch the misspelt ones: no rule reads them, and a declared name is near."""
    strays = {each.atom.relation: each.atom for each in statements if isinstance(each, m.Fact)}
    if not strays.keys() - declared.keys():
        return
    others = walk(*(each for each in statements if not isinstance(each, m.Fact)))
    used = {node.relation for node in others if isinstance(node, m.Atom)} | declared.keys()
    for name, atom in strays.items():
        if name not in used and (near := closest(name, declared, 0.85)):
            raise RuleError(f'There is no relation "{name}". Did you mean "{near}"? If not, declare it.', atom.place)


def _stratify(rules: Mapping[str, list[Derivation]]) -> list[tuple[str, ...]]:
    reads = {
        name: list(
            dict.fromkeys(goal.relation for rule in own for goal in matches(rule.body) if goal.relation in rules)
        )
        for name, own in rules.items()
    }
    strata = list(components(reads))
    for stratum in strata:
        own = [rule for name in stratum for rule in rules[name]]
        for rule in own:
            for goal in every_goal(rule.body):
                if isinstance(goal, Some) and not goal.least:
                    for read in matches(inside(goal)[0]):
                        if read.relation in stratum:
                            cycle = [rule.head.relation, *_path(reads, read.relation, rule.head.relation)]
                            raise RuleError(
                                f'"{cycle[0]}" depends on itself through negation ("not"), in the cycle '
                                f"{' -> '.join(cycle)}. A relation must be complete before it is negated.",
                                read.source.place if read.source else None,
                            )
        check_monotone(own)
    return strata


def _path(reads: Mapping[str, Sequence[str]], start: str, end: str) -> list[str]:
    """A shortest chain of relations, each of which reads the next."""
    came, queue = {start: start}, deque([start])
    while end not in came:
        name = queue.popleft()
        new = [each for each in reads[name] if each not in came]
        queue += new
        came |= dict.fromkeys(new, name)
    path = [end]
    while path[-1] != start:
        path.append(came[path[-1]])
    return path[::-1]


def components(reads: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, ...]]:
    """The strongly connected components, each after those that it reads (Tarjan, 1972).

    This runs on every parse, which must not wait for networkx to load.
    """
    low: dict[str, int] = {}  # the least depth on the stack that each name reaches, or past any once it is done
    stack: list[str] = []
    for root in reads:
        calls = [] if root in low else [(root, len(stack), iter(reads[root]))]
        while calls:
            name, depth, rest = calls[-1]
            if name not in low:
                low[name] = depth
                stack.append(name)
            if (unseen := next((each for each in rest if each not in low), None)) is not None:
                calls.append((unseen, len(stack), iter(reads[unseen])))
                continue
            calls.pop()
            low[name] = min([depth, *(low[each] for each in reads[name])])
            if low[name] == depth:
                yield tuple(stack[depth:])
                low |= dict.fromkeys(stack[depth:], len(reads))
                del stack[depth:]
