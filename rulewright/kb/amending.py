"""Adding to a stored attribute's declaration, with values as a person types them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from rulewright.errors import DataError, did_you_mean
from rulewright.grammar import model as m
from rulewright.kb.store import KnowledgeBase
from rulewright.records.cells import read_cell
from rulewright.spelling import Setting

# For each setting that can be taken away, the fields that hold it.
_CLEARED = {
    **{name: (name,) for name in ("step", "called", "unit", "reason", "percent", "decimal", "dates")},
    "missing": ("missing",),
    "codes": ("codes",),
    "cost": ("cost", "per"),
    "costs": ("costs",),
    "only": ("direction",),
    "bounds": ("floor", "ceiling"),
}
_LISTS = ("missing", "codes", "costs")
_NO_BOUND = ("none", "", "inf", "-inf")


def amend(
    kb: KnowledgeBase,
    attribute: str,
    *,
    allow: Iterable[m.Value] = (),
    missing: Iterable[m.Value] = (),
    codes: Mapping[Any, str | None] | None = None,
    costs: Iterable[tuple[m.Value, m.Value, float]] = (),
    bounds: tuple[m.Value | None, m.Value | None] | None = None,
    fractions: bool = False,
    reason: str | None = None,
    code: str | None = None,
    clear: Iterable[str] = (),
    **fields: Any,
) -> m.Attribute:
    """Add to a stored attribute's lists, where `declare` would replace them. Each value is read as its cells are.

    Args:
        kb: The knowledge base.
        attribute: The attribute's name.
        allow: More values for its domain.
        missing: More codes that stand for a gap.
        codes: More special codes, each with its words or None.
        costs: More costs, each of one change from an old value to a new one.
        bounds: What a changed value stays within. None, or "none", is no bound.
        fractions: Make an integer a number.
        reason: Your own wording of a reason that rests on it.
        code: The code of that reason.
        clear: Settings to take away first: "step", "called", "unit", "reason", "percent", "decimal", "dates",
            "missing", "codes", "cost", "costs", "only" or "bounds".
        fields: Any others, as for `declare`.
    """
    with kb.transaction():
        attributes = kb.rulebook.attributes
        if attribute not in attributes:
            raise DataError(f'There is no attribute "{attribute}".{did_you_mean(attribute, attributes)}')
        changes = _cleared(clear)
        old = replace(attributes[attribute], **changes)
        if allow:
            changes["values"] = _wider_domain(old, allow)
        if missing:
            changes["missing"] = tuple(dict.fromkeys([*old.missing, *(_gap(old, each) for each in missing)]))
        if codes:
            changes["codes"] = dict(old.codes) | {_value(old, each): words for each, words in codes.items()}
        if costs:
            stated = [(_value(old, start), _value(old, end), cost) for start, end, cost in costs]
            changes["costs"] = {(start, end): cost for start, end, cost in (*old.costs, *stated)}
        if bounds is not None:
            changes["floor"], changes["ceiling"] = (_bound(old, end) for end in bounds)
        if fractions:
            if old.type not in ("integer", "number"):
                raise DataError(f"{Setting('fractions', True)} is for an integer, and {old.name} is {old.type}.")
            changes["type"] = "number"
        if reason is not None or code is not None:
            changes["reason"] = _reason(old.reason, reason, code)
        return kb.declare(attribute, **changes | fields)


def _cleared(settings: Iterable[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for setting in settings:
        if setting not in _CLEARED:
            raise DataError(f'There is no setting "{setting}" to clear. Try: {", ".join(_CLEARED)}.')
        changes |= {field: () if field in _LISTS else None for field in _CLEARED[setting]}
    return changes


def _value(attribute: m.Attribute, given: Any) -> Any:
    """A value of the attribute's type, which need not lie in its domain or its range."""
    return read_cell(replace(attribute, open=True, low=None, high=None, missing=(), decimal=None), given)


def _gap(attribute: m.Attribute, given: m.Value) -> m.Value:
    """A missing code need not be a value of the attribute's type: "n/a" may stand in a column of numbers."""
    try:
        found = _value(attribute, given)
    except DataError:
        return given
    return given if found is None else found


def _bound(attribute: m.Attribute, given: m.Value | None) -> m.Value | None:
    is_none = str(given).lower() in _NO_BOUND and given not in attribute.values
    return None if is_none else _value(attribute, given)


def _wider_domain(attribute: m.Attribute, more: Iterable[m.Value]) -> tuple[m.Value, ...]:
    if attribute.ordered or not attribute.values:
        why = "is ordered, so load a declaration with the new order" if attribute.ordered else "lists no values"
        raise DataError(f"{Setting('allow')} adds to a domain, and {attribute.name} {why}.")
    return tuple(dict.fromkeys([*attribute.values, *(_value(attribute, each) for each in more)]))


def _reason(old: m.Reason | None, words: str | None, code: str | None) -> m.Reason:
    if old is not None:
        return m.Reason(old.text if words is None else words, old.code if code is None else code)
    if words is None:
        raise DataError(f"{Setting('code')} goes with a {Setting('reason')}.")
    return m.Reason(words, code)
