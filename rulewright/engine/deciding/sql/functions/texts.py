"""Functions of text. They count characters, and compare them exactly, whatever the engine's collation."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import inf

from rulewright.engine.deciding.sql.dialects import NUMBER
from rulewright.engine.deciding.sql.functions.numbers import greatest, least
from rulewright.engine.deciding.sql.syntax import Branch, case, join, when
from rulewright.engine.deciding.sql.writer import Writer
from rulewright.grammar.functions.texts import SPACE

MOST_ZEROS = 330  # No double has more between its digits and its point.
LONGEST_CASING = 3  # One letter becomes at most this many in the other case.
LAST_CASED = 0x1E943  # No later character has a case.
# Stops, apostrophes and combining accents, which neither end a word nor begin one for Greek's final sigma.
WITHIN_WORDS = "'.:^`\u00b7\u0387\u2018\u2019" + "".join(map(chr, range(0x300, 0x370)))


def substring(sql: Writer, text: str, start: str, count: str | None = None) -> str:
    length = f"LENGTH({text})"
    first = when(f"{start} > 0", least(sql, start, f"{length} + 1"), greatest(sql, f"{length} + {start} + 1", "1"))
    valid, arguments = [f"{start} <> 0"], [first]
    if count:
        valid.append(f"{count} >= 0")
        arguments.append(least(sql, count, length))
    valid += [f"{sql.is_whole(each)} AND ABS({each}) < {sql.number(inf)}" for each in (start, count) if each]
    return when(join("AND", valid, bare=True), f"SUBSTR({text}, {', '.join(map(sql.integer, arguments))})")


def starts_with(sql: Writer, text: str, part: str) -> str:
    return f"(SUBSTR({text}, 1, LENGTH({part})) = {part})"


def ends_with(sql: Writer, text: str, part: str) -> str:
    start = greatest(sql, f"LENGTH({text}) - LENGTH({part}) + 1", "1")
    return f"(SUBSTR({text}, {start}) = {part})"


def upper(sql: Writer, text: str) -> str:
    return _recased(sql, text, "UPPER", str.upper)


def lower(sql: Writer, text: str) -> str:
    return _recased(sql, text, "LOWER", str.lower)


def _recased(sql: Writer, text: str, function: str, recase: Callable[[str], str]) -> str:
    """Unicode's full change of case, by which ß becomes SS."""
    if sql.engine == "spark":
        return f"{function}({text})"
    if sql.engine == "postgresql":
        return f'({function}({text} COLLATE "und-x-icu") COLLATE "C")'
    # SQLite knows only ASCII, and DuckDB only changes of one letter to one. The others are looked up.
    text = sql.steps.name("part", text)
    letters = [each for each in _cased() if recase(each) != each]
    if sql.engine == "duckdb":
        letters = [each for each in letters if len(recase(each)) > 1]
    changed = "".join(recase(each).ljust(LONGEST_CASING) for each in letters)
    letter = f"SUBSTR({text}, rw_at, 1)"
    place = sql.find(sql.short(sql.dialect.quoted("".join(letters))), letter)
    found = f"SUBSTR({sql.short(sql.dialect.quoted(changed))}, {LONGEST_CASING} * ({place} - 1) + 1, {LONGEST_CASING})"
    branches = [Branch(f"{place} > 0", f"RTRIM({found}, ' ')")]
    if function == "LOWER":
        branches.insert(0, Branch(f"{letter} = 'Σ' AND {_ends_a_word(sql, text)}", "'ς'"))
    each = case(branches, f"{function}({letter})")
    if sql.engine == "duckdb":
        is_ascii = f"LENGTH({text}) = STRLEN({text})"
        by_letter = f"ARRAY_TO_STRING(LIST_TRANSFORM(RANGE(1, LENGTH({text}) + 1), LAMBDA rw_at: {each}), '')"
    else:
        is_ascii = f"{text} NOT GLOB '*[^ -~]*'"
        places = f"SELECT 1 UNION ALL SELECT rw_at + 1 FROM rw_places WHERE rw_at < LENGTH({text})"
        by_letter = f"(WITH RECURSIVE rw_places(rw_at) AS ({places})\nSELECT GROUP_CONCAT({each}, '') FROM rw_places)"
    return sql.steps.name("part", when(f"{text} IS NULL OR {is_ascii}", f"{function}({text})", by_letter))


def _ends_a_word(sql: Writer, text: str) -> str:
    skipped = sql.short(sql.dialect.quoted(WITHIN_WORDS))

    def is_cased(letter: str) -> str:
        if sql.engine == "duckdb":
            return f"REGEXP_MATCHES({letter}, '[\\p{{Lu}}\\p{{Ll}}\\p{{Lt}}]')"
        return f"{sql.find(sql.short(sql.dialect.quoted(_cased())), letter)} > 0"

    before = f"SUBSTR(' ' || RTRIM(SUBSTR({text}, 1, rw_at - 1), {skipped}), -1)"
    after = f"SUBSTR(LTRIM(SUBSTR({text}, rw_at + 1), {skipped}) || ' ', 1, 1)"
    return f"{is_cased(before)} AND NOT {is_cased(after)}"


@cache
def _cased() -> str:
    return "".join(each for each in map(chr, range(LAST_CASED + 1)) if each.upper() != each or each.lower() != each)


def to_number(sql: Writer, text: str) -> str:
    """Engines would pass over spaces around the number, and some would read `inf`."""
    if sql.engine == "postgresql":
        is_plain = f"{text} ~ '{NUMBER}'"
        # Its cast to a double fails beyond a double's range.
        fitting = when(f"{is_plain} AND {text} !~ '[eE][+-]?0*[1-9][0-9]{{4}}'", text)
        exact = sql.short(f"CAST({fitting} AS NUMERIC)")  # Inside the CASE, a constant would be cast before its test.
        sizes = [Branch(f"ABS({exact}) < 2.5e-324", "0"), Branch(f"ABS({exact}) <= 1.7976931348623158e308", exact)]
        return sql.double(case(sizes))
    is_plain = sql.strip("BOTH", text, "0123456789+-.eE") + " = ''"
    if sql.engine == "duckdb":
        is_plain = f"REGEXP_MATCHES({text}, '{NUMBER}')"
    number = sql.short(when(is_plain, sql.dialect.parse_number(text)))
    return when(f"ABS({number}) < {sql.number(inf)}", number)


def from_number(sql: Writer, value: str) -> str:
    """The shortest spelling, with the point moved to where its exponent says."""
    size, zeros = f"ABS({value})", f"REPEAT('0', {MOST_ZEROS})"
    if sql.engine == "sqlite":
        zeros = f"PRINTF('%.{MOST_ZEROS}c', '0')"
    spelt = sql.steps.name("part", when(f"{size} < {sql.number(inf)}", _shortest(sql, size)))
    mark = sql.find(f"{spelt} || 'e'", "'e'")
    mantissa = sql.short(f"SUBSTR({spelt}, 1, {mark} - 1)")
    exponent = sql.integer(f"COALESCE(NULLIF(SUBSTR({spelt}, {mark} + 1), ''), '0')")
    own_point = sql.find(f"{mantissa} || '.'", "'.'")
    point = sql.short(f"({MOST_ZEROS} + {own_point} + {exponent})")
    digits = sql.short(f"({zeros} || REPLACE({mantissa}, '.', '') || {zeros})")
    whole = sql.short(sql.strip("LEADING", f"SUBSTR({digits}, 1, {point} - 1)", "0"))
    fraction = sql.short(sql.strip("TRAILING", f"SUBSTR({digits}, {point})", "0"))
    pieces = [when(f"{value} < 0", "'-'", "''"), when(f"{whole} = ''", "'0'", whole)]
    return join("||", [*pieces, when(f"{fraction} = ''", "''", f"'.' || {fraction}")])


def _shortest(sql: Writer, size: str) -> str:
    """The fewest digits that give the number back. Only DuckDB's own spelling always has those."""
    own = f"LOWER({sql.dialect.as_text(size)})"
    if sql.engine == "duckdb":
        return own

    def to_places(places: int) -> str:
        if sql.engine == "postgresql":
            return f"TRIM(TO_CHAR({size}, '9.{'9' * places}EEEE'))"
        flag = "!" if sql.engine == "sqlite" else ""  # Without it, SQLite stops at 16 digits.
        return f"PRINTF('%{flag}.{places}e', {size})"

    # Try 15 digits, then 16. Near either end of a double's range, the rounded text could not be cast back.
    tries = [Branch(f"{size} NOT BETWEEN 1e-307 AND 1e308", own)] if sql.engine != "sqlite" else []
    tries += [Branch(f"{sql.double(each)} = {size}", each) for each in map(to_places, (14, 15))]
    return case(tries, to_places(16) if sql.engine == "sqlite" else own)


FORMS: dict[str, Callable[..., str]] = {
    "upper": upper,
    "lower": lower,
    "trim": lambda sql, text: sql.strip("BOTH", text, SPACE),
    "length": lambda sql, text: sql.double(f"LENGTH({text})"),
    "substring": substring,
    "concat": lambda sql, *parts: join("||", parts),
    "replace": lambda sql, text, old, new: f"REPLACE({text}, {old}, {new})",
    "starts_with": starts_with,
    "ends_with": ends_with,
    "contains": lambda sql, text, part: f"({sql.find(text, part)} > 0)",
    "text_to_number": to_number,
    "number_to_text": from_number,
    "boolean_to_text": lambda sql, truth: when(truth, "'true'", "'false'"),
}
