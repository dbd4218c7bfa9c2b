"""A record's path, marked in the printed rules."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from rulewright.grammar import model as m
from rulewright.grammar.text.printer import print_statements
from rulewright.grammar.walk import Leaf

MARK = m.Comments(beside=" <== this record")


def marked_decision(decision: m.Decision, *leaves: Leaf | None) -> str:
    """The decision as text, with a mark beside each rule on the way to a leaf, and no other comment."""
    # By identity, since equal rules may stand in several blocks.
    path = {id(rule) for leaf in leaves if leaf for rule in leaf.path}
    return print_statements([replace(decision, rules=_marked(decision.rules, path), comments=None)]).rstrip("\n")


def _marked(rules: m.Rules, path: Container[int]) -> m.Rules:
    marked = []
    for rule in rules:
        then = m.Block(_marked(rule.then.rules, path)) if isinstance(rule.then, m.Block) else rule.then
        marked.append(replace(rule, then=then, comments=MARK if id(rule) in path else None))
    return tuple(marked)
