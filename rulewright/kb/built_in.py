"""Which relations are built in. One that a later release has added gives way to a user's own of that name."""

from __future__ import annotations

from collections.abc import Collection

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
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


def built_in(rulebook: Rulebook, tables: Collection[str] = ()) -> dict[str, m.Relation]:
    """The relations of rule facts whose names neither this rulebook nor one of the user's `tables` has taken."""
    taken = defined(rulebook).union(tables) - RESERVED
    return {name: relation for name, relation in BUILT_IN.items() if name not in taken}
