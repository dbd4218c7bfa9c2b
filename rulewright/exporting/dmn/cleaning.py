"""FEEL that reads a text input as we read a record's text, so that " Rent" is "rent" to other engines too."""

from __future__ import annotations

from rulewright.grammar import model as m
from rulewright.interchange.feel.cells import literal
from rulewright.records.notation import fold

# What the expression calls. An input with one of these names would hide the function, and so is renamed.
FUNCTIONS = frozenset({"replace", "lower case", "list contains", "index of", "count"})
SPACES = "[ \t\r\n\xa0]+"
OUTER_SPACES = f"^{SPACES}|{SPACES}$"
LAST_FULL_STOP = "[.]$"


def cleaned(name: str, attribute: m.Attribute) -> str:
    """The input of this FEEL name: trimmed, null if it is empty or a code for a gap, and spelt as the domain has it."""
    if m.is_list(attribute.type):
        return f"if {name} = null then null else for each in {name} return {_cleaned_text('each', attribute)}"
    return _cleaned_text(name, attribute)


def _cleaned_text(name: str, attribute: m.Attribute) -> str:
    entries = {"given": name, "trimmed": _replaced("given", OUTER_SPACES, "")}
    value = 'if trimmed = "" then null else trimmed'
    if attribute.values or attribute.missing:
        entries["folded"] = f"lower case({_replaced(_replaced('trimmed', SPACES, ' '), LAST_FULL_STOP, '')})"
    if attribute.values:
        entries["listed"] = f"[{', '.join(map(literal, attribute.values))}]"
        entries["found"] = f"index of({_folded(attribute.values)}, folded)"
        value = f"if count(found) = 1 then listed[found[1]] else {value}"
    if attribute.missing:
        value = f"if list contains({_folded(attribute.missing)}, folded) then null else {value}"
    if attribute.values:
        value = f"if list contains(listed, given) then given else {value}"
    lines = ",\n".join(f"  {key}: {entry}" for key, entry in {**entries, "result": value}.items())
    return f"if {name} = null then null else {{\n{lines}\n}}.result"


def _replaced(text: str, pattern: str, replacement: str) -> str:
    return f"replace({text}, {literal(pattern)}, {literal(replacement)})"


def _folded(values: tuple[m.Value, ...]) -> str:
    return f"[{', '.join(literal(fold(str(value))) for value in values)}]"
