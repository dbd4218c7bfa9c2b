"""What an export must do to a text input, so that other programs read it as we do.

We trim text, and match it to a domain's values by its folded form: see `records.notation.fold`. Each format's
`cleaning.py` says the same in its own terms, but for Unicode's rarer equivalents.
"""

from __future__ import annotations

from rulewright.grammar import model as m


def needs_cleaning(attribute: m.Attribute) -> bool:
    return m.item_kind(attribute.type) == "text" and not attribute.verbatim
