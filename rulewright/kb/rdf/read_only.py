"""What a SPARQL query may be: one that only reads, and reads only the knowledge base."""

from __future__ import annotations

import re
from typing import NamedTuple

import pyoxigraph as ox

from rulewright.errors import DataError, Error, LimitError, Place, RuleError

MAX_LENGTH = 1_000_000

_UPDATES = ("INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH")
_REACHES = {"SERVICE": "another server", "FROM": "a file. FROM picks among named graphs, and none is loaded"}
_ESCAPE = re.compile(r"\\u([0-9A-Fa-f]{4})|\\U(00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4})")
# Comments, strings and IRIs, as near as an expression can find them. This words a refusal, and never decides one.
# The empty choices are for Python before 3.11.5, which loses its place when a round of a possessive repeat fails.
_QUOTED = re.compile(
    r"""\\.|#[^\n\r]*|<(?![\d?$])[^\s<>"{}|^`\\]*>|"""
    r'''("""|\'\'\')(?:\\.|(?!\1)[^\\]|)*+\1|(["'])(?:\\.|(?!\2)[^\\\n]|)*+\2''',
    re.DOTALL,
)


def _spelt(letter: str) -> str:
    """A pattern for a letter, or for its Unicode escape in either case."""
    return rf"(?:{letter}|\\u0*(?:{ord(letter):x}|{ord(letter.lower()):x}))"


# Each matches a keyword up to its last letter, which is where `vet` marks it.
_SUSPECTS = {word: f"{''.join(map(_spelt, word[:-1]))}(?={_spelt(word[-1])})" for word in _REACHES}


class Vocabulary(NamedTuple):
    """What a query may use without declaring it."""

    prefixes: tuple[tuple[str, str], ...] = ()
    ambiguous: frozenset[str] = frozenset()  # prefixes that stand for two IRIs here
    has_graphs: bool = False

    @property
    def refused(self) -> list[str]:
        """pyoxigraph fetches nothing for FROM. So with no named graph it could only give an empty answer."""
        return ["SERVICE"] if self.has_graphs else ["SERVICE", "FROM"]


def check_size(text: str) -> None:
    if not isinstance(text, str):
        raise DataError(f"A SPARQL query is text, not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise LimitError(f"The query is {len(text):,} characters long, and the limit is {MAX_LENGTH:,}.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise DataError("The query holds bytes that are not text.")


def vet(text: str, vocabulary: Vocabulary) -> None:
    """Raise an error unless this is a well-formed query without a word that is refused. Nothing is run.

    Only the parser that will run a query knows which of its words are keywords, and it does not show us its tree. So
    it parses a copy with a strange letter put into each "service" and "from". A name, a string or a comment is just
    as good with that letter in it, and a keyword is not: the copy parses only if there was none.
    """
    plain = _ESCAPE.sub(lambda found: chr(int(found[1] or found[2], 16)), text)
    used = set(plain)
    letter = next((letter for letter in map(chr, range(0x4E00, 0xA000)) if letter not in used), None)
    if letter is None:
        raise LimitError("The query uses too many different characters.")
    suspect = re.compile("|".join(_SUSPECTS[word] for word in vocabulary.refused), re.I)

    def marked(words: str) -> str:
        return suspect.sub(lambda found: found[0] + letter, words)

    try:
        # A value for a variable that the query lacks stops it after parsing.
        ox.Store().query(
            marked(text),
            prefixes={marked(name): namespace for name, namespace in vocabulary.prefixes},
            substitutions={ox.Variable(letter * 2): ox.Literal("")},
        )
    except SyntaxError as error:
        raise _explain(error, text, plain, vocabulary) from None
    except RuntimeError:
        pass


def _explain(error: SyntaxError, text: str, plain: str, vocabulary: Vocabulary) -> Error:
    bare = _QUOTED.sub(" ", plain)
    words = [word.upper() for word in re.findall(r"(?<![?$:\w-])\d*([A-Za-z]+)(?![\w-]*:)", bare)]
    if (form := next((word for word in words if word not in ("PREFIX", "BASE")), None)) in _UPDATES:
        return DataError(f"{form} is refused: SPARQL only reads here. To change facts, load, insert or retract them.")
    for word in vocabulary.refused:
        if re.search(rf"(?<![?$:A-Za-z_])(true|false)?{word}(?=\s*(SILENT|NAMED|[^\w-]))", bare, re.I):
            return DataError(f"{word} is refused: a query reads this knowledge base, and never {_REACHES[word]}.")
    if form in ("FIND", "WHY"):
        return DataError('This looks like the rule language, so run it with "query". SPARQL starts with SELECT or ASK.')
    if not form:
        return DataError("The query is empty. Start it with SELECT, ASK, CONSTRUCT or DESCRIBE.")
    known = dict(vocabulary.prefixes)
    declared = {*known, "_", *re.findall(r"(?i)PREFIX\s*([\w.-]*):", bare)}
    for prefix in re.findall(r"(?<![?$:\w.%-])([^\W\d][\w-]*|):", bare):
        if prefix in vocabulary.ambiguous - declared:
            return DataError(f'The prefix "{prefix}:" stands for two IRIs here. Say which, with PREFIX {prefix}: <...>')
        if prefix not in declared:
            return DataError(f'The prefix "{prefix}:" is not declared. Every query here has {":, ".join(known)}:.')
    found = re.match(r"error at (\d+):(\d+): (.*)", str(error), re.DOTALL)
    if not found:
        return DataError(f"This is not valid SPARQL: {error}")
    line = min(int(found[1]), text.count("\n") + 1)
    hint = f": {found[3]}" if len(found[3]) < 160 and "expected one of" not in found[3] else ""
    if "BASE" not in words and (relative := re.search(r"(?<![\w)])<([^\s<>:?$=&|()]*)>", text)):
        hint = f": {relative[0]} is a relative IRI. Write it in full, or give a BASE"
    if bare.count("{") != bare.count("}"):
        hint = ": its braces do not pair up"
    return RuleError(f"This is not valid SPARQL{hint}.", Place(line, int(found[2]), text))
