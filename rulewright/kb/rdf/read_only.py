"""What a SPARQL query may be: one that only reads, and reads only the knowledge base."""

from __future__ import annotations

import re

import pyoxigraph as ox

from rulewright.errors import DataError, Error, LimitError, Place, RuleError
from rulewright.kb.rdf.terms import PREFIXES

MAX_LENGTH = 1_000_000

_UPDATES = ("INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH")
_REACHES = {"SERVICE": "another server", "FROM": "another graph or file"}
_ESCAPE = re.compile(r"\\u([0-9A-Fa-f]{4})|\\U(00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4})")
# Comments, strings and IRIs, as near as an expression can find them. This words a refusal, and never decides one.
# The empty choices are for Python before 3.11.5, which loses its place when a round of a possessive repeat fails.
_QUOTED = re.compile(
    r"""\\.|#[^\n\r]*|<(?![\d?$])[^\s<>"{}|^`\\]*>|"""
    r'''("""|\'\'\')(?:\\.|(?!\1)[^\\]|)*+\1|(["'])(?:\\.|(?!\2)[^\\\n]|)*+\2''',
    re.DOTALL,
)


def _spelt(letter: str) -> str:
    return rf"(?:{letter}|\\u0*(?:{ord(letter):x}|{ord(letter.lower()):x}))"


_SUSPECT = re.compile("|".join(f"{''.join(map(_spelt, word[:-1]))}(?={_spelt(word[-1])})" for word in _REACHES), re.I)


def check_size(text: str) -> None:
    if not isinstance(text, str):
        raise DataError(f"A SPARQL query is text, not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise LimitError(f"The query is {len(text):,} characters long, and the limit is {MAX_LENGTH:,}.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise DataError("The query holds bytes that are not text.")


def vet(text: str) -> None:
    """Raise an error unless this is a well-formed query without SERVICE or FROM. Nothing is run.

    Only the parser that will run a query knows which of its words are keywords, and it does not show us its tree. So
    it parses a copy with a strange letter put into each "service" and "from". A name, a string or a comment is just
    as good with that letter in it, and a keyword is not: the copy parses only if there was none.
    """
    plain = _ESCAPE.sub(lambda found: chr(int(found[1] or found[2], 16)), text)
    used = set(plain)
    letter = next((letter for letter in map(chr, range(0x4E00, 0xA000)) if letter not in used), None)
    if letter is None:
        raise LimitError("The query uses too many different characters.")
    try:
        # A value for a variable that the query lacks stops it after parsing.
        ox.Store().query(
            _SUSPECT.sub(lambda found: found[0] + letter, text),
            prefixes=PREFIXES,
            substitutions={ox.Variable(letter * 2): ox.Literal("")},
        )
    except SyntaxError as error:
        raise _explain(error, text, plain) from None
    except RuntimeError:
        pass


def _explain(error: SyntaxError, text: str, plain: str) -> Error:
    bare = _QUOTED.sub(" ", plain)
    words = [word.upper() for word in re.findall(r"(?<![?$:\w-])\d*([A-Za-z]+)(?![\w-]*:)", bare)]
    if (form := next((word for word in words if word not in ("PREFIX", "BASE")), None)) in _UPDATES:
        return DataError(f"{form} is refused: SPARQL only reads here. To change facts, load, insert or retract them.")
    for word, where in _REACHES.items():
        if re.search(rf"(?<![?$:A-Za-z_])(true|false)?{word}(?=\s*(SILENT|NAMED|[^\w-]))", bare, re.I):
            return DataError(f"{word} is refused: a query reads this knowledge base, and never {where}.")
    if form in ("FIND", "WHY"):
        return DataError('This looks like the rule language, so run it with "query". SPARQL starts with SELECT or ASK.')
    if not form:
        return DataError("The query is empty. Start it with SELECT, ASK, CONSTRUCT or DESCRIBE.")
    declared = {*PREFIXES, "_", *re.findall(r"(?i)PREFIX\s*([\w.-]*):", bare)}
    if unknown := [each for each in re.findall(r"(?<![?$:\w.%-])([^\W\d][\w-]*):", bare) if each not in declared]:
        return DataError(f'The prefix "{unknown[0]}:" is not declared. Every query has {":, ".join(PREFIXES)}:.')
    found = re.match(r"error at (\d+):(\d+): (.*)", str(error), re.DOTALL)
    if not found:
        return DataError(f"This is not valid SPARQL: {error}")
    line = min(int(found[1]), text.count("\n") + 1)
    hint = f": {found[3]}" if len(found[3]) < 160 and "expected one of" not in found[3] else ""
    if bare.count("{") != bare.count("}"):
        hint = ": its braces do not pair up"
    return RuleError(f"This is not valid SPARQL{hint}.", Place(line, int(found[2]), text))
