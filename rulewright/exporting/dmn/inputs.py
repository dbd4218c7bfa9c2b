"""Attributes as a model's inputs, and the names by which FEEL reads them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from rulewright.exporting.dmn.boxes import Box, DataType
from rulewright.exporting.text import needs_cleaning
from rulewright.grammar import model as m
from rulewright.grammar.build import type_of
from rulewright.grammar.checking.declarations import kind
from rulewright.grammar.text.printer import print_statements
from rulewright.interchange.feel.cells import literal
from rulewright.interchange.feel.names import feel_name


class Names:
    """Gives each name a spelling of its own in FEEL. One that FEEL can spell keeps it, unless it is `hidden`."""

    def __init__(self, own: Iterable[str], hidden: Collection[str]) -> None:
        self._kept = {name for name in own if feel_name(name) == name and name not in hidden}
        self.taken = {*self._kept, *hidden}

    def spell(self, name: str) -> str:
        return name if name in self._kept else self.spare(name)

    def spare(self, wanted: str) -> str:
        name = feel_name(wanted)
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def paths(attributes: Collection[str], others: Collection[str]) -> dict[str, list[str]]:
    """Each attribute's path into a structured input, as `loan.rate` has, or else just its name."""
    split = {name: name.split(".") for name in attributes}
    found = {}
    for name, parts in split.items():
        outer = {".".join(parts[:count]) for count in range(1, len(parts))}
        is_free = not any(each in attributes or each in others for each in outer)
        found[name] = parts if is_free and all(feel_name(part) == part for part in parts) else [name]
    return found


def input_box(name: str, own_name: str, members: list[tuple[list[str], m.Attribute]]) -> Box:
    """The input for one attribute, or for those within one structure, each with its path below that."""
    description = print_statements([attribute for _, attribute in members]).strip()
    whole = DataType()
    for path, attribute in members:
        if not path:
            return Box(name, own_name, data_type(attribute), description=description)
        inner = whole
        for part in path[:-1]:
            inner = inner.components.setdefault(part, DataType())
        inner.components[path[-1]] = data_type(attribute)
    return Box(name, own_name, whole, description=description)


def gap_codes(attribute: m.Attribute) -> tuple[m.Value, ...]:
    """Its codes for a gap that a typed input can hold."""
    return tuple(code for code in attribute.missing if kind(type_of(code)) == kind(attribute.type))


def data_type(attribute: m.Attribute) -> DataType:
    is_cleaned = needs_cleaning(attribute)
    known = _listed(attribute.values) if is_cleaned and attribute.open else None
    if m.is_list(attribute.type):
        return DataType(m.item_kind(attribute.type), is_list=True, is_cleaned=is_cleaned)
    missing = _listed(attribute.missing)
    return DataType(attribute.type, allowed=_allowed(attribute), missing=missing, is_cleaned=is_cleaned, known=known)


def _listed(values: Iterable[m.Value]) -> str | None:
    return ", ".join(map(literal, values)) or None


def _allowed(attribute: m.Attribute) -> str | None:
    """The tests that its valid values pass. Null is among those only if they name it, or if there are none."""
    low, high, gaps = attribute.low, attribute.high, list(map(literal, gap_codes(attribute)))
    if attribute.values and not attribute.open:
        valid = list(map(literal, attribute.values))
        if attribute.ordered:
            start = 0 if low is None else attribute.values.index(low)
            valid = valid[start : None if high is None else attribute.values.index(high) + 1]
    elif low is not None and high is not None:
        valid = [f"[{literal(low)}..{literal(high)}]"]
    elif low is not None:
        valid = [f">= {literal(low)}"]
    elif high is not None:
        valid = [f"<= {literal(high)}"]
    else:
        return None if attribute.optional else f"not({', '.join([*gaps, 'null'])})"
    valid += map(literal, attribute.code_values)
    return ", ".join([*valid, *gaps, "null"] if attribute.optional else valid)
