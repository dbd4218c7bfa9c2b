"""Goals as the lines of a proof, with values in place of their variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from rulewright.engine.proof_tree import Proof
from rulewright.grammar import model as m
from rulewright.grammar import walk
from rulewright.grammar.datalog.goals import Fold, Goal, Match, Some, Test, gives
from rulewright.grammar.terms import CONVERSIONS
from rulewright.grammar.text.printer import show

Bindings: TypeAlias = Mapping[str, Any]  # the value of each variable, with None for a missing one


class _Missing:
    """Stands where a missing value is printed, as the language has no constant for one."""

    def __str__(self) -> str:
        return "missing"


def filled(node: Any, bindings: Bindings) -> Any:
    """A node with the values of its variables in their place."""

    def fill(inner: m.Node) -> m.Node:
        match inner:
            case m.Var(name) if name in bindings:
                value: Any = _Missing() if bindings[name] is None else bindings[name]
                return m.Const(value)
            case m.Call(function, (arg,)) if function in CONVERSIONS:  # The user wrote none of these.
                if not isinstance(arg, m.Const):
                    return arg
                convert = CONVERSIONS["iri_of" if function == "to_iri" else function]  # `to_iri` would raise.
                return m.Const(convert(arg.value) or arg.value)
        return inner

    return walk.rewrite(node, fill)


def one_line(node: m.Node) -> str:
    return " ".join(map(str.strip, show(replace(node, comments=None)).split("\n")))


def written(bindings: Bindings, names: Iterable[str] | None = None) -> dict[str, Any]:
    """The values of all variables, or of these, less those that lowering (#) and planning ($) made up."""
    chosen = sorted(bindings if names is None else names)
    return {name: bindings[name] for name in chosen if name in bindings and not name.startswith(("#", "$"))}


def leaf(goal: Goal, bindings: Bindings, holds: bool) -> Proof | None:
    """The line for a goal that needs no proof of its own, or None where the goal only gives a value a name."""
    assert goal.source
    read = {*gives(goal), *walk.variables(goal.source)} if isinstance(goal, Match) else gives(goal)
    bindings = {name: bindings[name] for name in read if name in bindings}
    node, values = filled(goal.source, bindings), written(bindings)
    if isinstance(goal, Match):
        return Proof(one_line(node), holds, "stored", note="" if holds else "no such fact", values=values)
    if isinstance(goal, Fold):
        result = bindings[goal.result]
        said = "is missing" if result is None else f"= {show(m.Const(result))}"
        return Proof(f"{one_line(node)} {said}", holds, "aggregate", values=values)
    if isinstance(node, m.Aggregate):
        assert isinstance(goal, Some)
        if not goal.least:  # In a recursion, the total of no matches.
            return Proof(f"{one_line(node)} = 0", holds, "aggregate", values=values)
        # The aggregate lists its own groups, which is worth a line only if this one has no match.
        return None if holds else Proof(one_line(node.where), holds, "test", values=values)
    if holds and isinstance(node, m.Compare) and node.op == "=" and node.left == node.right:
        return None
    reads_only_written = bool(values) and len(values) == len(bindings)
    note = one_line(goal.source) if isinstance(goal, Test) and reads_only_written else ""
    return Proof(one_line(node), holds, "test", note=note, values=values)
