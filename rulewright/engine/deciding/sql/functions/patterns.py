"""`matches`. DuckDB has RE2 itself. For PostgreSQL and Spark, a pattern is rewritten in terms that mean the same."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rulewright.engine.deciding.sql.writer import Writer
from rulewright.errors import DataError
from rulewright.grammar.text.printer import literal

# In RE2 these hold only ASCII. In the others they depend on the locale, or hold more.
CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
CONTROLS = "tnfr"
MOST_REPEATS = 255  # in PostgreSQL

_TOKEN = re.compile(
    r"""(?P<set>\[\^?\]?(?:\\.|[^\]\\])*\])
      | (?P<group>\((?:\?:|\?P?<\w+>)?)
      | (?P<repeat>(?:[*+?]|\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})\??)
      | (?P<single>\\.|.)""",
    re.VERBOSE | re.DOTALL,
)
_MEMBER = re.compile(r"(?P<named>\\[dws])|(?P<low>\\.|.)(?:-(?P<high>\\.|.))?", re.DOTALL)


def matches(sql: Writer, text: str, pattern: str) -> str:
    if sql.engine == "sqlite":
        raise sql.dialect.refuse("the function matches, as it has no patterns")
    if sql.engine == "duckdb":
        return f"REGEXP_MATCHES({text}, {sql.dialect.literal(pattern)})"
    try:
        rewritten = sql.dialect.literal("".join(_rewritten(pattern, sql.engine)))
    except DataError as piece:
        raise sql.dialect.refuse(f"{piece} in the pattern {literal(pattern)}") from None
    return f"({text} {'RLIKE' if sql.engine == 'spark' else '~'} {rewritten})"


def _rewritten(pattern: str, engine: str) -> Iterator[str]:
    end = r"\z" if engine == "spark" else "$"
    special = {".": r"[^\n]", "^": "(?:^)", r"\A": "(?:^)", "$": f"(?:{end})", r"\z": f"(?:{end})", "|": "|", ")": ")"}
    special |= {f"\\{letter}": f"[{members}]" for letter, members in CLASSES.items()}
    special |= {f"\\{letter.upper()}": f"[^{members}]" for letter, members in CLASSES.items()}
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["set"]:
            yield _set(text)
        elif token["group"]:
            if pattern.startswith("?", token.end()):
                raise DataError("a flag")
            yield "(?:"
        elif token["repeat"]:
            if engine == "postgresql" and any(int(count) > MOST_REPEATS for count in re.findall("[0-9]+", text)):
                raise DataError(text)
            yield text
        else:
            yield special.get(text) or _character(text)


def _set(text: str) -> str:
    if "[:" in text[1:]:
        raise DataError("a class such as [:alpha:]")
    opening = "[^" if text.startswith("[^") else "["
    members = []
    for member in _MEMBER.finditer(text[len(opening) : -1]):
        if member["named"]:
            members.append(CLASSES[member["named"][1]])
        else:
            members.append("-".join(_character(end) for end in member.group("low", "high") if end))
    return f"{opening}{''.join(members)}]"


def _character(text: str) -> str:
    """One character, which may be escaped, as one that stands only for itself."""
    character = text[-1]
    if len(text) > 1 and character.isalnum():
        if character not in CONTROLS:
            raise DataError(text)
        return text
    return "\\" + character if character.isascii() and not character.isalnum() else character
