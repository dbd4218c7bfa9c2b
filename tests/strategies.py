"""Random rulebooks and records, from a `random.Random`. Values come from small pools, so edges are often met."""

import math
from dataclasses import replace
from datetime import date, timedelta

from rulewright.grammar import model as m
from rulewright.grammar.rulebook import Rulebook

NUMBERS = (-2.5, -1, 0, 0.1, 0.2, 0.3, 1, 2, 2.5, 3, 5, 10)
NEAR = 1e-4
DATES = tuple(date(2024, 2, 27) + timedelta(days) for days in range(5))
WORDS = ("a", "b", "c", "rent", "a longer value", "a much longer value, 1 of 2, to the end")
AWKWARD = ("it's", 'say "no"', "back\\slash", "naïve ☃", "x); DROP TABLE t; --", "{0} %s", "two\nlines", "`tick`")
OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
KINDS = ("number", "integer", "closed", "open", "ordered", "text", "boolean", "date", "codes", "coded")
SPECIAL_CODES = (m.Code(-7, "no file"), m.Code(2))  # one outside the usual range, and one inside
OUTCOMES = (("good", "bad", "refer"), (0, 1, 2), (True, False), (0.5, 1.5, 2.5), DATES[:2])


def random_rulebook(
    rng,
    *,
    attributes=6,
    kinds=KINDS,
    decisions=2,
    scores=1,
    rules=4,
    depth=2,
    policies=("first", "best", "vote"),
    outcomes=OUTCOMES,
    optional=0.3,
    arithmetic=True,
    relations=False,
    awkward=False,
):
    """A rulebook that passes `check`. Its decisions are d0, d1 and so on, and each may read those before it.

    A block has up to `rules` rules, and blocks nest up to `depth` deep. `awkward` puts quotes and the like in names
    and values. Without `arithmetic` and `scores`, every test is of one name against constants.
    """
    words = WORDS[:3] + AWKWARD if awkward else WORDS
    prefix = (lambda: rng.choice(AWKWARD)) if awkward else (lambda: "x")
    declared = [_attribute(rng, f"{prefix()}{i}", rng.choice(kinds), words, optional) for i in range(attributes)]
    maker = _Maker(rng, list(declared), words, rules, arithmetic)
    statements = [*declared, *(maker.relation() if relations else ())]
    for i in range(max(scores, decisions)):
        if i < scores:
            statements.append(m.Score(f"s{i}", tuple(maker.line(depth) for _ in range(rng.randint(1, 5)))))
            maker.names.append(m.Attribute(f"s{i}", "number"))
        if i < decisions:
            policy, classes = rng.choice(policies), rng.choice(outcomes)
            maker.given = []
            block = maker.block(classes, depth, policy != "first" or rng.random() < 0.5)
            statements.append(m.Decision(f"d{i}", block, policy))
            kind = {str: "text", bool: "boolean", date: "date"}.get(type(classes[0]), "number")
            maker.names.append(m.Attribute(f"d{i}", kind, tuple(dict.fromkeys(maker.given)) * (kind == "text")))
    return Rulebook(tuple(statements))


def random_condition(rng, rulebook, *, arithmetic=True):
    """A condition on a rulebook's attributes and scores."""
    names = [*rulebook.attributes.values(), *(m.Attribute(name, "number") for name in rulebook.scores)]
    return _Maker(rng, names, WORDS, 1, arithmetic).condition(2)


def random_record(rng, rulebook, *, bad=0.0, gaps=0.25):
    """A record with every attribute. Each cell is invalid with chance `bad`, and an optional one None with `gaps`."""
    record = {}
    for name, attribute in rulebook.attributes.items():
        if rng.random() < bad:
            record[name] = rng.choice(_invalid(attribute))
        else:
            record[name] = None if attribute.optional and rng.random() < gaps else _cell(rng, attribute)
    return record


def _attribute(rng, name, kind, words, optional):
    listed = tuple(rng.sample(words, rng.randint(2, 5)))
    bounds = {"low": -3, "high": 12} if rng.random() < 0.5 else {}
    attribute = {
        "number": m.Attribute(name, "number", **bounds),
        "integer": m.Attribute(name, "integer", **bounds),
        "closed": m.Attribute(name, "text", listed),
        "open": m.Attribute(name, "text", listed, open=True),
        "ordered": m.Attribute(name, "text", words[3::-1], ordered=True),
        "codes": m.Attribute(name, "integer", (3, 1, 2), ordered=rng.random() < 0.5),
        "coded": m.Attribute(name, "number", **bounds, missing=(-999, 5), codes=SPECIAL_CODES),
    }.get(kind, m.Attribute(name, kind))
    return replace(attribute, optional=rng.random() < optional)


def _pool(attribute, words):
    if attribute.values and not attribute.open:
        return attribute.values
    whole = tuple(number for number in NUMBERS if isinstance(number, int))
    pools = {"number": NUMBERS, "integer": whole, "boolean": (True, False), "date": DATES}
    return pools.get(attribute.type, attribute.values + words[:3])


def _cell(rng, attribute):
    cell = rng.choice(_pool(attribute, ("a", "b", "unlisted")))
    if attribute.codes and (cell in attribute.missing or rng.random() < 0.3):
        return float(rng.choice([*attribute.code_values, *attribute.missing * attribute.optional]))
    if attribute.type == "number":
        # Near an edge, but far enough that the design promises the exact answer.
        return rng.choice((float(cell),) * 6 + (round(cell + NEAR, 9), round(cell - NEAR, 9)))
    return cell


def _invalid(attribute):
    """Cells that are invalid yet of the attribute's own type, so that a typed table can hold them."""
    cells = [] if attribute.optional else [None]
    if attribute.values and not attribute.open:
        cells.append("unlisted" if attribute.type == "text" else 7)
    if not attribute.optional:
        cells += map(float, attribute.missing)
    if attribute.low is not None:
        cells += [attribute.low - 1, attribute.high + 1]
    return [*cells, *[math.inf] * (attribute.type == "number")] or [None]


class _Maker:
    def __init__(self, rng, names, words, rules, arithmetic):
        self.rng, self.names, self.words, self.rules, self.arithmetic = rng, names, words, rules, arithmetic
        self.columns, self.given, self.count = [], [], 0

    def relation(self):
        self.columns = self.rng.sample(self.names, min(2, len(self.names)))
        columns = tuple(m.Attribute(f"c{i}", each.type) for i, each in enumerate(self.columns))
        rows = {tuple(self.constant(each) for each in self.columns): None for _ in range(5)}
        return [m.Relation("listed", columns), *(m.Fact(m.Atom("listed", row)) for row in rows)]

    def constant(self, attribute):
        return m.Const(self.rng.choice(_pool(attribute, self.words)))

    def number(self, depth):
        rng = self.rng
        numeric = [each.name for each in self.names if each.type in ("number", "integer") and not each.ordered]
        if depth and rng.random() < 0.6:
            return self.sum(depth - 1)
        return m.Name(rng.choice(numeric)) if numeric and rng.random() < 0.7 else m.Const(rng.choice(NUMBERS))

    def sum(self, depth):
        size, pool = self.rng.randint(2, 3), self.rng.choice(("+-", "*/"))
        operands = tuple(self.number(depth) for _ in range(size))
        return m.Arith(operands, "".join(self.rng.choices(pool, k=size - 1)))

    def test(self):
        rng, roll = self.rng, self.rng.random()
        if self.columns and roll > 0.8:
            args = tuple(rng.choice((*[m.Name(x.name)] * 3, self.constant(x), m.Var("_"))) for x in self.columns)
            return m.Atom("listed", args) if roll > 0.85 else m.Atom("listed", args[-1:], (f"c{len(args) - 1}",))
        if self.arithmetic and roll < 0.15:
            return (
                m.Missing(self.sum(0)) if roll < 0.02 else m.Compare(self.sum(1), rng.choice(OPERATORS), self.number(1))
            )
        one, roll = rng.choice(self.names), rng.random()
        name = m.Name(one.name)
        op = rng.choice(OPERATORS if one.ordered or one.type not in ("text", "boolean") else OPERATORS[:2])
        if roll < 0.08:
            return m.Missing(name)
        if roll < 0.25:
            return m.In(name, tuple(dict.fromkeys(self.constant(one).value for _ in range(3))))
        if roll < 0.35 and self.arithmetic:
            alike = [x for x in self.names if (x.type, x.ordered) == (one.type, one.ordered)]
            return m.Compare(name, op, m.Name(rng.choice(alike).name))
        if roll < 0.4:
            return m.Compare(self.constant(one), op, name)
        if roll < 0.45:
            return m.Or((m.Compare(name, op, self.constant(one)), m.Missing(name)))
        if roll < 0.55 and one.type == "integer" and not one.values and op not in OPERATORS[:2]:
            return m.Compare(name, op, m.Const(rng.choice(NUMBERS)))
        return m.Compare(name, op, self.constant(one))

    def condition(self, depth):
        rng, roll = self.rng, self.rng.random()
        if depth == 0 or roll < 0.4:
            return self.test()
        parts = tuple(self.condition(depth - 1) for _ in range(rng.randint(2, 3)))
        if roll < 0.5:
            return m.Not(parts[0])
        return m.And(parts) if roll < 0.8 else m.Or(parts) if roll < 0.92 else m.AtLeast(rng.randint(1, 2), parts)

    def line(self, depth):
        roll = self.rng.random()
        if roll < 0.25:
            return m.Line(m.Block(self.block(NUMBERS, depth, None)))
        points = self.number(1) if self.arithmetic and roll < 0.6 else m.Const(self.rng.choice(NUMBERS))
        return m.Line(points, self.condition(1) if self.rng.random() < 0.6 else None)

    def block(self, classes, depth, confident):
        """`confident` is None in a score's tree, whose rules have neither names nor confidences."""
        rng = self.rng
        tests = [self.condition(2) for _ in range(rng.randint(1, self.rules))] + [None] * (rng.random() < 0.6)
        block = []
        for when in tests:
            self.count += 1
            name = f"r{self.count}" if confident is not None and rng.random() < 0.5 else None
            if depth > 1 and rng.random() < 0.3:
                block.append(m.Rule(when, m.Block(self.block(classes, depth - 1, confident)), name))
            else:
                self.given.append(rng.choice(classes))
                confidence = rng.choice((0.0, 0.1, 0.2, 0.3, 0.5, 0.9)) if confident else None
                block.append(m.Rule(when, self.given[-1], name, confidence=confidence))
        return tuple(block)
