"""Counts and chances that were measured on other points or tests than those that they are now written beside."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import cast

from rulewright.grammar import model as m
from rulewright.grammar.notes import as_notes
from rulewright.grammar.origin import Origin, Settings, TrainingData
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier, print_statements
from rulewright.grammar.walk import Leaf, leaves, rewrite


def without_stale_counts(old: Rulebook, new: Rulebook) -> Rulebook:
    """`new`, less the counts that it took over from `old` for a decision whose points or tests it has edited.

    Such a decision gets an origin that says so, and that knows those counts if they come again.
    """
    accounted = {origin.decision for origin in new.origins}
    before = {origin.decision: origin for origin in old.origins}
    shared = [name for name in new.decisions if name in old.decisions and name not in accounted]
    stale = {name: origin for name in shared if (origin := _stale_origin(old, new, name, before.get(name)))}
    if not stale:
        return new
    statements = (_uncounted(x) if isinstance(x, m.Decision) and x.name in stale else x for x in new.statements)
    return replace(new, statements=tuple(statements), origins=(*new.origins, *stale.values()))


def stale_notices(rulebook: Rulebook) -> dict[str, str]:
    """For each decision that was edited and has not been refitted, the words that say so."""
    return {origin.decision: _notice(origin.decision) for origin in rulebook.origins if origin.is_stale}


def _notice(name: str) -> str:
    return (
        f"The points or tests of {identifier(name)} were edited, so its counts were stale and are left out. "
        "Any chance that it still gives is unmeasured. Refit it on a table."
    )


def _stale_origin(old: Rulebook, new: Rulebook, name: str, origin: Origin | None) -> Origin | None:
    was, now = old.decisions[name], new.decisions[name]
    known = origin.data if origin and origin.is_stale else None
    counts = set(known.stale_counts or ()) if known else _counts(was)
    stated = _counts(now)
    # Other counts come from a new fit. With none, only chance lines that were left in place can be stale.
    if not counts or not stated <= counts or not (stated or known or (now.chances and now.chances == was.chances)):
        return None
    logic = known.counted_logic if known else _logic(old, name)
    if _logic(new, name) == logic:
        return None
    data = TrainingData(stale_counts=tuple(sorted(counts)), counted_logic=logic)
    settings = Settings(target=origin.settings.target) if origin else Settings()
    return Origin(name, "edited", settings, data=data, notes=as_notes([_notice(name)]))


def _counts(decision: m.Decision) -> set[str]:
    return {repr(leaf.rule.seen) for leaf in leaves(decision) if leaf.rule.seen}


def _logic(rulebook: Rulebook, name: str) -> str:
    """A hash of all that settles which rule of a decision a record meets, and of its chance lines."""

    def bare(node: m.Node) -> m.Node:
        if isinstance(node, m.Rule):
            return m.Rule(node.when, node.then)
        return m.Line(node.points, node.when) if isinstance(node, m.Line) else node

    def without_outcome(node: m.Node) -> m.Node:
        """The rows that a rule saw are the same whatever it gives them."""
        return replace(node, then=True) if isinstance(node, m.Rule) and not isinstance(node.then, m.Block) else node

    *read, decision = (rulebook.derived[each] for each in rulebook.needs([name]) if each in rulebook.derived)
    statements = rewrite((*read, rewrite(decision, without_outcome)), bare)
    return hashlib.sha256(print_statements(statements, comments=False).encode()).hexdigest()[:16]


def _uncounted(decision: m.Decision) -> m.Decision:
    def uncount(node: m.Node) -> m.Node:
        if not isinstance(node, m.Rule) or not node.seen or isinstance(node.then, m.Block):
            return node
        # Under `best` and `vote` the confidences choose among the rules, and no decision may change.
        chooses = decision.policy in ("best", "vote")
        confidence = Leaf("", cast("m.Outcome", node.then), (node,)).confidence if chooses else None
        return replace(node, seen=(), support=None, confidence=confidence)

    return replace(decision, rules=rewrite(decision.rules, uncount))
