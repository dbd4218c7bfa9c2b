"""Two declarations of one attribute, made into one.

A declaration says which records are valid (`READING`), which is part of what each decision that reads it means, and
holds the user's `SETTINGS` for actions and reasons.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rulewright.errors import DataError, RuleError
from rulewright.grammar import model as m
from rulewright.grammar.checking.declarations import check_declaration, kind
from rulewright.grammar.text.printer import identifier, show
from rulewright.records.cells import listed, percent_scale, read_cell
from rulewright.records.notation import currencies
from rulewright.spelling import Setting, Widening

NOTATION = ("missing", "codes", "percent", "decimal", "dates", "verbatim")
READING = ("type", "values", "open", "ordered", "low", "high", "optional", *NOTATION)
# Fields that only make sense together are in one group, and come from one declaration.
SETTINGS = (
    *(("flexible",), ("step",), ("cost", "per"), ("costs",), ("direction",), ("floor",), ("ceiling",)),
    *(("called",), ("unit",), ("reason",), ("protected",)),
)
_BRIEF = 100  # characters of a declaration that a message shows


@dataclass(frozen=True)
class Uses:
    """Who reads an attribute, and where its two declarations came from."""

    others: tuple[str, ...]  # stored decisions that stay
    mentioned: bool  # by any statement that stays
    decided: bool  # by a new decision
    named: frozenset[m.Value]  # the values that new action rules and constraints name
    old_inferred: bool
    new_inferred: bool

    @property
    def learned(self) -> bool:
        return self.new_inferred and self.decided

    @property
    def mined(self) -> bool:
        return self.new_inferred and not self.decided

    @property
    def refines(self) -> bool:
        """Whether a user is only saying more about an attribute that a learner declared."""
        return self.old_inferred and not self.new_inferred and not self.decided


def reading(attribute: m.Attribute) -> dict[str, Any]:
    return {name: getattr(attribute, name) for name in READING}


def settings(attribute: m.Attribute) -> dict[tuple[str, ...], tuple[Any, ...]]:
    """The groups of settings that a declaration states."""
    found = {group: tuple(getattr(attribute, name) for name in group) for group in SETTINGS}
    return {group: values for group, values in found.items() if not any(values[0] is no for no in (None, False, ()))}


def _brief(attribute: m.Attribute) -> str:
    """How a declaration reads its cells, for a message: without its name, its settings or its full stop."""
    text = show(m.Attribute(attribute.name, **reading(attribute)))
    text = text.removeprefix(f"attribute {identifier(attribute.name)}: ")
    return text[:-1] if len(text) <= _BRIEF else text[: _BRIEF - 3] + "..."


def refuse_widening(pairs: Iterable[tuple[m.Attribute, m.Attribute]], uses: Mapping[str, Uses], path: object) -> None:
    """Refuse new declarations that would let other decisions take more records, with the commands that allow it all."""
    causes, commands = [], []
    others: dict[str, None] = {}
    for old, new in pairs:
        use, more = uses[new.name], _more(old, new, uses[new.name])
        optional = new.optional and not old.optional and not use.mined
        fractions = (old.type, new.type) == ("integer", "number") and use.learned
        wider = {f"also has {listed(more)}": bool(more), "may be missing": optional, "has fractions": fractions}
        if use.others and kind(old.type) == kind(new.type) and not (more and old.ordered) and any(wider.values()):
            causes.append(f"{identifier(new.name)} {' and '.join(why for why, holds in wider.items() if holds)}")
            widening = Widening(str(path or "KB"), new.name, old.values, tuple(more), optional, fractions)
            commands.append(f"  {widening}")
            others |= dict.fromkeys(use.others)
    if causes:
        raise RuleError(
            f"Nothing was stored. Here {'; '.join(causes)}. That would change what {listed(list(others))} means: "
            "it would decide records that are now a problem. Keep these rules in another knowledge base, or allow it "
            "and try again:\n" + "\n".join(commands)
        )


def _more(old: m.Attribute, new: m.Attribute, uses: Uses) -> list[m.Value]:
    """The values that the new rules need, and a closed domain lacks. Mined rules need only those that they name."""
    more = [value for value in new.values if value not in old.values] if old.values and not old.open else []
    return [value for value in more if value in uses.named] if uses.mined else more


def merge_attribute(old: m.Attribute, new: m.Attribute, uses: Uses, notes: list[str]) -> m.Attribute:
    """The declaration that serves both, or a RuleError that says why there is none."""
    if old == new:
        return new if new.comments else old
    name = identifier(new.name)
    if uses.new_inferred and not currencies(old.unit or "").isdisjoint(currencies(new.unit or "")):
        new = replace(new, unit=old.unit)  # The table's sign for the same currency.
    if uses.others:
        base = _kept_for_others(old, new, uses, notes)
    elif uses.new_inferred and (uses.mentioned or old.costs or not uses.old_inferred):
        base = _widened(old, new, uses, notes)
    else:
        base = new
    before, now = settings(old), settings(new)
    differing = [group for group in now if group in before and before[group] != now[group]]
    if differing and uses.others and uses.decided:
        raise RuleError(
            f'The attribute {name} cannot be merged: its "{differing[0][0]}" differs from the one that '
            f"{listed(uses.others)} uses. It is stored as: {show(old)} Leave the setting out, or change it first "
            "with the declare command (kb.declare in Python).",
            new.place,
        )
    fields = {field: value for group, values in (before | now).items() for field, value in zip(group, values)}
    merged = replace(new, **reading(base), **fields, comments=new.comments or old.comments)
    try:
        check_declaration(merged)
    except RuleError as error:
        message = f"The attribute {name} cannot be merged with what is stored, which is: {show(old)} {error.message}"
        raise RuleError(message, new.place) from None
    if (kept := [group[0] for group in before if group not in now]) and not uses.new_inferred:
        notes.append(f"{name} keeps its stored {', '.join(kept)}. The declare command can take a setting away.")
    return merged


def _kept_for_others(old: m.Attribute, new: m.Attribute, uses: Uses, notes: list[str]) -> m.Attribute:
    """The stored declaration, which other decisions read, with only what cannot change their meaning."""
    name = identifier(new.name)
    if why := _clash(old, new, uses):
        raise RuleError(
            f"The attribute {name} cannot be merged: {why}, which would change what {listed(uses.others)} "
            f"means. It is stored as {_brief(old)}. To change it for every decision, export the rules, edit them "
            "and load that file. Or keep these rules in another knowledge base.",
            new.place,
        )
    kept = old
    if uses.refines:
        # A learner's range is only a guess, so one that a user gives to a learned attribute contradicts nobody.
        low = old.low if new.low is None else new.low
        high = old.high if new.high is None else new.high
        kept = replace(_with_notation(old, new), low=low, high=high)
    kept = replace(kept, codes=_worded(kept.codes, new.codes))
    if _brief(kept) != _brief(new):
        notes.append(
            f"{name} is stored as {_brief(kept)}, as {listed(uses.others)} reads it, and not as {_brief(new)}."
        )
    return kept


def _widened(old: m.Attribute, new: m.Attribute, uses: Uses, notes: list[str]) -> m.Attribute:
    """The stored declaration, which no other decision reads, made to fit what was inferred from new data."""
    name, is_relearned = identifier(new.name), uses.learned and uses.old_inferred
    # Codes that were only inferred give way to what new rules were learned with. A user's own stay.
    wide = union(replace(old, missing=(), codes=()) if is_relearned else old, new)
    if is_relearned and kind(new.type) == kind("number") and not wide.values:
        wide = replace(wide, low=_wider(min, old.low, new.low), high=_wider(max, old.high, new.high))
    if uses.learned and (unknown := _taken_for_values(wide, new)):
        notes.append(
            f"{name} keeps {listed(unknown)} among its codes, and these rules were learned without. If the table "
            f"holds any, learn them again with {Setting('missing')} or {Setting('codes')}."
        )
    if not uses.old_inferred and reading(wide) != reading(old):
        notes.append(f"To fit the data, {name} is now {_brief(wide)}. It was {_brief(old)}.")
    return wide


def _wider(outer: Callable[[Any, Any], Any], old: m.Value | None, new: m.Value | None) -> m.Value | None:
    """One end of a range that is learned again. It never moves inwards, since stored statements may need the room."""
    return new if old is None or new is None else outer(old, new)


def _clash(old: m.Attribute, new: m.Attribute, uses: Uses) -> str | None:
    """Why the stored declaration cannot stand in for the new one, in a way that `refuse_widening` lets by."""
    if kind(old.type) != kind(new.type):
        return f"here it is {new.type}"
    is_guessed = uses.new_inferred and new.type != "date"  # A learner's range gives way to the stored one.
    has_other_range = new.low not in (None, old.low) or new.high not in (None, old.high)
    if has_other_range and not uses.refines and not is_guessed:
        return "here it has another range"
    if not uses.refines and (why := _read_differently(old, new, uses)):
        return why
    if more := _more(old, new, uses):
        return f"here it also has {listed(more)}"
    if uses.mined:
        return None
    if new.ordered and (not old.ordered or [v for v in old.values if v in new.values] != list(new.values)):
        return "here its values are in another order"
    if uses.new_inferred or uses.refines:
        return None
    if new.open and old.values and not old.open:
        return "here its domain is open"
    # A writer who rules a record out wants a problem for it, and not a decision.
    if uses.decided and old.optional and not new.optional:
        return "here it is required"
    if (old.type, new.type) == ("number", "integer"):
        return "here it is a whole number"
    if new.values and not new.open and (old.open or set(old.values) != set(new.values)):
        return "here it has fewer values"
    return None


def _read_differently(old: m.Attribute, new: m.Attribute, uses: Uses) -> str | None:
    """How one cell would have two values under the two declarations. To be a problem under one of them is safe."""
    if only_here := _taken_for_values(new, old):
        return f"here it has the code {listed(only_here)}"
    if uses.decided and (only_stored := _taken_for_values(old, new)):
        return f"here it lacks the code {listed(only_stored)}"
    if swapped := set(old.missing) & set(new.code_values) or set(new.missing) & set(old.code_values):
        return f"here {listed(swapped)} is another kind of code"
    if uses.decided and old.type == "text" and old.verbatim != new.verbatim and (_takes_any(old) or _takes_any(new)):
        return f'here it is {"" if new.verbatim else "not "}"verbatim"'
    stated = {
        "percent": (percent_scale(old), new.percent),
        "decimal": (old.decimal or ".", new.decimal),  # With no mark declared, 1.234 is read by its point.
        "dates": (old.dates, new.dates),
    }
    for setting, (stored, here) in stated.items():
        if stored and here and stored != here:
            return f'here its "{setting}" differs'
    return None


def _takes_any(attribute: m.Attribute) -> bool:
    return attribute.open or not attribute.values


def _taken_for_values(coded: m.Attribute, other: m.Attribute) -> list[m.Value]:
    """The missing and special codes of one declaration that are ordinary values under the other."""
    found = []
    for code in (*coded.missing, *coded.code_values):
        with suppress(DataError):
            if code not in other.code_values and read_cell(other, code) is not None:
                found.append(code)
    return found


def _worded(codes: Iterable[m.Code], others: Iterable[m.Code]) -> tuple[m.Code, ...]:
    """The codes, with the words that `others` give them."""
    words = dict(others)
    return tuple(m.Code(value, words.get(value) or own) for value, own in codes)


def _with_notation(old: m.Attribute, new: m.Attribute) -> m.Attribute:
    """The old declaration with the codes of both, and the notation that the new one states."""
    special = {code.value: code for code in (*old.codes, *new.codes) if code.value not in new.missing}
    gaps = dict.fromkeys(gap for gap in (*old.missing, *new.missing) if gap not in special)
    return replace(
        old,
        missing=tuple(gaps),
        codes=_worded(_worded(special.values(), old.codes), new.codes),
        percent=new.percent or old.percent,
        decimal=new.decimal or old.decimal,
        dates=new.dates or old.dates,
    )


def union(old: m.Attribute, new: m.Attribute) -> m.Attribute:
    """What was inferred from new data, without the loss of what a user declared or a stored statement needs."""
    more = [value for value in new.values if value not in old.values]
    why = f"the data makes it {new.type}" if kind(old.type) != kind(new.type) else None
    if old.ordered and more and not (new.ordered and set(new.values) >= set(old.values)):
        why = f"the data has {listed(more)}, which has no place in its order"
    if why:
        raise RuleError(
            f"The attribute {identifier(new.name)} cannot be merged: {why}. It is stored as {_brief(old)}. "
            "Export the rules, edit it and load that file, or keep these rules in another knowledge base."
        )
    merged = replace(
        old,
        optional=old.optional or new.optional,
        verbatim=new.verbatim,
        type=new.type if old.type == "integer" else old.type,
    )
    merged = _with_notation(merged, new)
    if new.ordered and set(new.values) >= set(old.values) and (more or not old.ordered):
        return replace(merged, values=new.values, ordered=True, open=False, low=None, high=None)
    if old.values and not old.ordered:
        return replace(merged, values=(*old.values, *more), open=old.open or new.open or not new.values)
    return merged
