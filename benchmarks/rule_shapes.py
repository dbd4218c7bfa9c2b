"""Synthetic rules of several shapes, the rows to run them on, and the same rules in each peer's language."""

import json
import random
from functools import reduce
from operator import and_

from rulewright.grammar import build
from rulewright.grammar import model as m
from rulewright.grammar.operators import OPERATORS
from rulewright.grammar.rulebook import Rulebook
from rulewright.grammar.walk import conjuncts, leaves

NUMBERS = {"age": (18, 90), "term": (6, 120), "income": (0.0, 2e5), "debt": (0.0, 9e4), "score": (300.0, 850.0)}
CATEGORIES = {
    "housing": ("rent", "own", "free", "mortgage"),
    "purpose": ("car", "education", "furniture", "business", "repairs", "holiday", "debt consolidation", "medical"),
    "region": tuple(
        f"{way} {part}" for way in ("north", "south", "east", "west") for part in ("coast", "hills", "city")
    ),
}
ATTRIBUTES = (
    *(m.Attribute(name, build.type_of(low), low=low, high=high) for name, (low, high) in NUMBERS.items()),
    *(m.Attribute(name, "text", values) for name, values in CATEGORIES.items()),
)
OUTCOMES = ("approve", "refer", "decline")


def rows(count):
    """A pandas frame with string columns."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    numbers = {
        name: rng.integers(low, high, count) if isinstance(low, int) else rng.uniform(low, high, count).round(2)
        for name, (low, high) in NUMBERS.items()
    }
    texts = {name: pd.array(v, "str").take(rng.integers(len(v), size=count)) for name, v in CATEGORIES.items()}
    return pd.DataFrame(numbers | texts)


def _threshold(rng, name, share):
    low, high = NUMBERS[name]
    if rng.random() < 0.5:
        return build.compare(name, "<", round(low + share * (high - low)))
    return build.compare(name, ">=", round(high - share * (high - low)))


def rule_list(count, categories):
    """Rules of three or four tests, with `categories` (a range) on text. Each takes about 2 rows in `count`."""
    rng, rules = random.Random(count), []
    for _ in range(count):
        tests, share = [], 2 / count
        for name in rng.sample(list(CATEGORIES), rng.choice(categories)):
            values = rng.sample(CATEGORIES[name], rng.choice((1, 1, 2)))
            tests.append(build.one_of(name, values))
            share *= len(CATEGORIES[name]) / len(values)
        numbers = rng.sample(list(NUMBERS), max(1, 3 - len(tests)))
        tests += [
            _threshold(rng, name, min(0.9, share ** (1 / len(numbers))) * rng.uniform(0.7, 1.1)) for name in numbers
        ]
        rules.append(m.Rule(build.all_of(tests), rng.choice(OUTCOMES), confidence=round(rng.uniform(0.6, 1), 2)))
    return Rulebook((*ATTRIBUTES, m.Decision("offer", (*rules, m.Rule(None, "refer", confidence=0.5)))))


def tree(depth):
    rng = random.Random(depth)

    def grow(depth, left):
        if depth == 0:
            return rng.choice(OUTCOMES)
        name = rng.choice([name for name, part in left.items() if name in NUMBERS or len(part) > 1])
        if name in NUMBERS:
            low, high = left[name]
            cut = round(low + (high - low) * rng.uniform(0.35, 0.65))
            test, parts = build.compare(name, "<", cut), ((low, cut), (cut, high))
        else:
            values = rng.sample(left[name], len(left[name]))
            parts = values[: len(values) // 2], values[len(values) // 2 :]
            test = build.one_of(name, parts[0])
        sides = zip((test, None), parts)
        return m.Block(tuple(m.Rule(when, grow(depth - 1, left | {name: part})) for when, part in sides))

    return Rulebook((*ATTRIBUTES, m.Decision("offer", grow(depth, NUMBERS | CATEGORIES).rules)))


def scorecard():
    """Points for three thresholds of each number and three values of each category, and three bands."""
    rng = random.Random(0)
    tests = [_threshold(rng, name, share) for name in NUMBERS for share in (0.2, 0.45, 0.7)]
    tests += [build.one_of(name, [value]) for name, values in CATEGORIES.items() for value in values[:3]]
    lines = tuple(m.Line(m.Const(rng.choice((-1, 1)) * rng.randint(3, 40)), test) for test in tests)
    bands = [m.Rule(build.compare("points", ">=", cut), outcome) for cut, outcome in zip((30, -30), OUTCOMES)]
    return Rulebook((*ATTRIBUTES, m.Score("points", lines), m.Decision("offer", (*bands, m.Rule(None, OUTCOMES[2])))))


def ensemble(nodes, leaves_per_tree=126):
    """Trees with about this many splits and leaves in all. Their numbers have every digit, as a library's do."""
    rng = random.Random(0)

    def grow(leaves):
        if leaves == 1:
            return rng.gauss(0, 0.02)
        name, left = rng.choice(list(NUMBERS)), rng.randint(1, leaves - 1)
        test = build.compare(name, "<=", rng.uniform(*NUMBERS[name]))
        return m.Block((m.Rule(test, grow(left)), m.Rule(None, grow(leaves - left))))

    trees = tuple(m.Line(grow(leaves_per_tree)) for _ in range(-(-nodes // (2 * leaves_per_tree - 1))))
    rules = m.Rule(build.compare("points", ">", 0), "approve"), m.Rule(None, "decline")
    return Rulebook((*ATTRIBUTES, m.Score("points", trees), m.Decision("offer", rules)))


def shapes():
    for count in (10, 100, 1000):
        yield f"{count:,} rules, mostly numbers", rule_list(count, (0, 0, 1))
        yield f"{count:,} rules, categories in each", rule_list(count, (1, 2, 3))
    yield "tree, 256 leaves", tree(8)
    yield "scorecard, 24 lines", scorecard()


def _translate(block, test, branch, value):
    """A block, as `branch(pairs of a test and what follows, what follows otherwise)`."""
    then = [
        _translate(r.then.rules, test, branch, value) if isinstance(r.then, m.Block) else value(r.then) for r in block
    ]
    return branch([(test(rule.when), end) for rule, end in zip(block[:-1], then)], then[-1])


def _parts(condition):
    for part in conjuncts(condition):
        if isinstance(part, m.In):
            yield part.subject.name, "in", list(part.values)
        else:
            yield part.left.name, part.op, part.right.value


def _lines(rulebook):
    return [(line.when, line.points.value) for score in rulebook.scores.values() for line in score.lines]


def json_logic(rulebook):
    """For a scorecard it gives the points alone, as the language has no way to name a sum and then test it."""

    def test(condition):
        parts = [{"==" if op == "=" else op: [{"var": name}, value]} for name, op, value in _parts(condition)]
        return {"and": parts} if len(parts) > 1 else parts[0]

    def branch(pairs, last):
        return {"if": [*(each for pair in pairs for each in pair), last]}

    if rulebook.scores:
        return {"+": [branch([(test(when), points)], 0) for when, points in _lines(rulebook)]}
    return _translate(rulebook.decision().rules, test, branch, str)


def zen_graphs(rulebook):
    """The rules as one expression and, but for a scorecard, also as a decision table."""

    def test(condition):
        return " and ".join(f"{x} {'==' if op == '=' else op} {json.dumps(v)}" for x, op, v in _parts(condition))

    def branch(pairs, last):
        return "(" + "".join(f"{when} ? {then} : " for when, then in pairs) + f"{last})"

    def graph(kind, content):
        nodes = [{"id": "in", "type": "inputNode"}, {"id": "it", "type": kind, "content": content}]
        nodes.append({"id": "out", "type": "outputNode"})
        edges = [{"id": a, "sourceId": a, "targetId": b} for a, b in (("in", "it"), ("it", "out"))]
        return {"nodes": [node | {"name": node["id"]} for node in nodes], "edges": edges}

    decision = rulebook.decision()
    if len(decision.rules) <= 101:  # Its parser recurses along a chain of conditions.
        points = " + ".join(branch([(test(when), points)], 0) for when, points in _lines(rulebook))
        text = points or _translate(decision.rules, test, branch, json.dumps)
        yield graph("expressionNode", {"expressions": [{"id": "e", "key": "offer", "value": text}]})
    if not rulebook.scores:
        table = []
        for i, leaf in enumerate(leaves(decision)):
            cells = {}
            for name, op, value in (part for condition in leaf.conditions for part in _parts(condition)):
                # A later test of the same name is the narrower one.
                cells[name] = json.dumps(value).strip("[]") if op in ("=", "in") else f"{op} {value}"
            table.append(
                {"_id": str(i), "offer": json.dumps(leaf.outcome)} | {a.name: cells.get(a.name, "") for a in ATTRIBUTES}
            )
        inputs, outputs = (
            [{"id": x, "name": x, "field": x} for x in each] for each in (rulebook.attributes, ["offer"])
        )
        yield graph("decisionTableNode", {"hitPolicy": "first", "inputs": inputs, "outputs": outputs, "rules": table})


def sql(rulebook):
    def value(given):
        return f"({', '.join(map(repr, given))})" if isinstance(given, list) else repr(given)

    def test(condition):
        return " AND ".join(f"{name} {op} {value(given)}" for name, op, given in _parts(condition))

    def branch(pairs, last):
        return f"CASE {' '.join(f'WHEN {when} THEN {then}' for when, then in pairs)} ELSE {last} END"

    points = " + ".join(branch([(test(when), points)], 0) for when, points in _lines(rulebook))
    source = f"(SELECT {points} AS points FROM rows) AS scored" if points else "rows"
    return f"SELECT {_translate(rulebook.decision().rules, test, branch, value)} AS offer FROM {source}"


def polars_query(rulebook, frame, enums):
    """A lazy query on a polars frame. With `enums`, text is turned into codes first and the outcome is one too."""
    import polars as pl

    def test(condition):
        parts = (pl.col(x).is_in(v) if op == "in" else OPERATORS[op](pl.col(x), v) for x, op, v in _parts(condition))
        return reduce(and_, parts)

    def branch(pairs, last):
        return reduce(lambda chain, pair: chain.when(pair[0]).then(pair[1]), pairs, pl).otherwise(last)

    query = frame.lazy()
    if enums:
        query = query.cast({name: pl.Enum(values) for name, values in CATEGORIES.items()})
    if lines := _lines(rulebook):
        query = query.select(points=pl.sum_horizontal(test(when).cast(pl.Int16) * points for when, points in lines))
    kind = pl.Enum(OUTCOMES) if enums else pl.String
    return query.select(offer=_translate(rulebook.decision().rules, test, branch, lambda x: pl.lit(x, kind)))
