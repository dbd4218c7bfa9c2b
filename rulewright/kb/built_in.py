"""Which relations are built in. One that a later release has added gives way to a user's own of that name."""

from __future__ import annotations

from collections.abc import Collection

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.terms import TRIPLE, Iri
from rulewright.grammar.walk import walk
from rulewright.kb.rule_facts import BUILT_IN
from rulewright.kb.sqlite.history import title

# The first release refused these names, so no user has them. No name may be added here.
RESERVED = frozenset(
    {"rule", "mentions", "rule_place", "rule_test", "rule_seen", "rule_points", "rule_attribute", "rule_decision"}
    | {"action_rule", "action_change", "network_link"}
)


def defined(rulebook: Rulebook) -> set[str | None]:
    """The relations that a rulebook declares, states or derives."""
    return {title(each) for each in rulebook.statements if isinstance(each, m.Relation | m.Fact | m.Clause)}


def owns_triple(rulebook: Rulebook, loaded: bool) -> bool:
    """Whether the name `triple` is free for, or used by, a relation that is not RDF. Some may be `loaded`."""
    if TRIPLE in rulebook.relations:
        return True
    for each in rulebook.statements:
        if isinstance(each, m.Fact | m.Clause) and title(each) == TRIPLE:
            head = each.atom if isinstance(each, m.Fact) else each.head
            if len(head.args) != 3 or not {"subject", "predicate", "object"}.issuperset(head.names):
                return True
            if isinstance(each, m.Fact) and not any(map(_is_iri, head.args)):
                return True
    readers = (each for each in rulebook.statements if isinstance(each, m.Fact | m.Clause))
    return not (loaded or rulebook.of(m.Prefix) or any(map(_is_iri, walk(*readers))))


def _is_iri(node: m.Node) -> bool:
    return isinstance(node, m.Const) and isinstance(node.value, Iri)


def built_in(rulebook: Rulebook, tables: Collection[str] = ()) -> dict[str, m.Relation]:
    """The relations of rule facts whose names neither this rulebook nor one of the user's `tables` has taken."""
    taken = defined(rulebook).union(tables) - RESERVED
    return {name: relation for name, relation in BUILT_IN.items() if name not in taken}
