"""Random written policies, with functions, `let`s, computed outcomes and every policy, and records for them."""

import re
from datetime import date, datetime, timedelta, timezone

import rulewright as rw

ATTRIBUTES = """
attribute a: number optional missing (-999).
attribute b: number.
attribute n: integer codes (-7: "none").
attribute word: text optional.
attribute flag: boolean optional.
attribute born: date optional.
attribute seen: timestamp optional.
attribute tags: list of text optional.
attribute sums: list of number.
"""
AMOUNTS = (0, 0.1, 0.2, 0.3, 0.35, 1, 1.005, 2.5, -2.5, 3, 7, 8.95, 100, -0.7)
WORDS = ("ab1 2cd", "JE2", "je", "Straße", "é", "12.5", "x")
DAYS = (date(2008, 2, 29), date(2026, 2, 28), date(2026, 3, 1), date(2026, 1, 31), date(1969, 12, 31))

# For each kind: its plain values, and then the ways to make one, in which a capital letter stands for another value.
PLAIN = {
    "N": ["a", "b", "n", *map(str, AMOUNTS[:9])],
    "W": ["n", "1", "2", "-13", "30"],
    "T": ["word", '"je"', '"E"', '"ab1 2cd"'],
    "D": ["born", "2026-03-01", "2008-02-29"],
    "S": ["seen", "2026-03-01T00:30:00+01:00"],
    "B": ["flag", "true"],
    "L": ["tags", '["je", "x"]'],
    "M": ["sums"],
}
MADE = {
    "N": """(N + N); (N - N); (N * N); (N / N); abs(N); min(N, N); max(N, N, N); clip(N, -1, 2.5); round(N);
        round(N, 2); round(N, -1); floor(N); ceiling(N); remainder(N, N); power(N, 2); power(N, -1); coalesce(N, N);
        W; sum(M); mean(M); min(M); max(M); item(M, -1); number(T); (if C then N else N); (if C then missing else N);
        seconds_between(S, S)""",
    "W": """length(T); size(L); year(D); month(D); day(S); weekday(D); hour(S); minute(S); second(S); number(B);
        days_between(D, D); months_between(D, D); years_between(D, S)""",
    "T": """upper(T); lower(T); trim(T); substring(T, 2); substring(T, 1, 2); substring(T, -2, 1); concat(T, T);
        text(W); replace(T, "e", " x"); text(D); text(B); text(S); join(L, "-"); item(L, 1); coalesce(T, T);
        (if C then T else T)""",
    "D": "add_days(D, W); add_months(D, W); add_years(D, 18); date(S); min(D, D); (if C then D else missing)",
    "S": "add_seconds(S, 1800); coalesce(S, S)",
    "B": "(N > N); coalesce(B, B); (if C then B else missing)",
    "L": "[T, T]; coalesce(L, L); (if C then [] else L)",
    "M": "[N, N]; [b, 0.1, 0.2]",
    "C": """N > N; N <= N; N = N; N != N; N in (0.3, 1); N is missing; T = T; T != T; T in ("je", "JE"); T is missing;
        D < D; S >= S; S = S; S < D; B; not B; L is missing; starts_with(T, T); ends_with(T, "E"); contains(T, T);
        contains(L, T); contains(M, 0.3); matches(T, "^[a-j]+[0-9]"); (C and C); (C or C)""",
}


def random_policy(rng):
    """Two `let`s, and the decisions `d0` and `d1`, each of which may read all that is before it."""
    plain = {kind: list(values) for kind, values in PLAIN.items()}

    def make(kind, depth=2):
        if kind in plain and (depth <= 0 or rng.random() < 0.25):
            return rng.choice(plain[kind])
        way = rng.choice(MADE[kind].split(";")).strip() if depth > -2 else "flag"
        return re.sub(r'(?<!")\b[NWTDSBLMC]\b', lambda found: make(found[0], depth - 1), way)

    text = ATTRIBUTES
    for name, kind in (("v0", "N"), ("v1", rng.choice("NTDSBL"))):
        text += f"let {name} = {make(kind)}.\n"
        plain[kind] += [name] * 2
    for name in ("d0", "d1"):
        policy, kind, several = rng.choice(["first", "collect", "unique"]), rng.choice("NNTDB"), rng.random() < 0.4

        def outcome(kind=kind, several=several):
            return f"(x: {make(kind)}, y: {make('T', 0)})" if several else make(kind, rng.choice([0, 2]))

        rules = [f"if {make('C')} then {outcome()}." for _ in range(rng.randint(1, 3))]
        rules += [f"otherwise {outcome()}."] * (rng.random() < 0.6)
        text += f"decision {name} {policy} {{ {' '.join(rules)} }}\n"
        if policy == "collect":
            plain["W"].append(f"size({name})")
        elif kind == "N":
            plain[kind] += [f"{name}_x" if several else name] * 3
    return rw.parse(text)


def random_application(rng):
    def maybe(value):
        return None if rng.random() < 0.15 else value

    zone = timezone(timedelta(minutes=rng.choice([0, 60, -330])))
    return {
        "a": maybe(rng.choice([*AMOUNTS, -999])),
        "b": rng.choice(AMOUNTS) if rng.random() < 0.95 else None,
        "n": rng.choice([-7, 0, 1, 2, 12]),
        "word": maybe(rng.choice(WORDS)),
        "flag": maybe(rng.random() < 0.5),
        "born": maybe(rng.choice(DAYS)),
        "seen": maybe(
            datetime(*rng.choice(DAYS).timetuple()[:3], rng.choice([0, 23]), 30, rng.choice([0, 7]), 0, zone)
        ),
        "tags": maybe(rng.sample(WORDS, rng.randrange(3))),
        "sums": rng.sample(AMOUNTS, rng.randrange(4)),
    }
