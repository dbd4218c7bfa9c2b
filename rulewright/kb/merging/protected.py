"""Protected attributes, as new rules meet the stored ones."""

from __future__ import annotations

from dataclasses import replace

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.text.printer import identifier
from rulewright.kb.merging.renaming import read_by
from rulewright.records.cells import find_columns, listed
from rulewright.spelling import Setting


def with_protection(old: Rulebook, new: Rulebook, notes: list[str]) -> Rulebook:
    """`new`, ready to be merged. It is refused if it was learned from an attribute that `old` protects."""
    learned_from = [name for name in new.needs(each.decision for each in new.origins) if name in new.attributes]
    unprotected = [name for name in learned_from if not new.attributes[name].protected]
    for name in find_columns(unprotected, old.protected, required=False).values():
        raise RuleError(
            f"Nothing was stored. These rules were learned from {identifier(name)}, which is protected here. "
            f"Learn them again with {Setting('protected', name)}."
        )

    for name in dict.fromkeys([*old.protected, *new.protected]):
        is_news = name not in old.protected
        rules = [new, old] if is_news else [new]
        staying = {decision: each for each in reversed(rules) for decision in each.decisions}
        if readers := [decision for decision, each in staying.items() if name in each.needs([decision])]:
            notes.append(f"{identifier(name)} is protected, yet {listed(readers)} reads it. No reason will name it.")

    # All that a learner says of a column that it left out is that it is protected. The rest stays as it is stored.
    left_out = (set(new.protected) & old.attributes.keys()) - set(read_by(new.statements)) if new.origins else set()
    if not left_out:
        return new
    statements = (
        replace(old.attributes[each.name], protected=True)
        if isinstance(each, m.Attribute) and each.name in left_out
        else each
        for each in new.statements
    )
    return replace(new, statements=tuple(statements))
