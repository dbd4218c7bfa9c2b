"""Values and rule text, as pages show them."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date

from markupsafe import Markup, escape

from rulewright.grammar.html.listing import visible
from rulewright.grammar.text.lexer import tokens
from rulewright.grammar.values import spelt

_STYLES = {
    "STRING": "text",
    "COMMENT": "remark",
    **dict.fromkeys(("NUMBER", "DATE", "TIMESTAMP", "BOOLEAN"), "number"),
}
_KEYWORDS = frozenset(
    {"attribute", "score", "decision", "let", "relation", "action", "constraint", "assert", "example", "chance"}
    | {"if", "then", "else", "otherwise", "and", "or", "not", "in", "is", "missing"}
)


def said(value: object) -> str:
    """An outcome or an input in plain words. It may be a list, or have several parts."""
    if value is None:
        return "no value"
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {said(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(said, value)) or "none"
    return value.isoformat() if isinstance(value, date) else spelt(value)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def highlighted(text: str) -> Markup:
    """Rule text with its keywords and values marked."""
    pieces = []
    for token in tokens(text):
        style = _STYLES.get(token.kind) or ("keyword" if token.text in _KEYWORDS else None)
        shown = token.text if token.text.isspace() else visible(token.text)
        pieces.append(Markup('<span class="{}">{}</span>').format(style, shown) if style else escape(shown))
    return Markup().join(pieces)
