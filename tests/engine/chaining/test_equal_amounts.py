"""Two equal amounts are two amounts: an aggregate counts both, or says why it cannot."""

import random

import pytest

import rulewright as rw

FACTS = """
payment(1, "ann", 100). payment(2, "ann", 100). payment(3, "ann", 30). payment(4, "bob", 100).
salary("ann", 500). bonus("ann", 500).
late("ann"). overdrawn("ann"). lives("ann", "north"). lives("cy", "north"). payment(5, "cy", 230).
owns("a", "b", 0.6). owns("a", "c", 0.6). owns("b", "d", 0.3). owns("c", "d", 0.3).
"""
SUM = "find ?t = sum(?a for p(?_, ?a))."


def answer(rules, question):
    return rw.Engine(rw.parse(FACTS + rules)).query(question).iloc[0, -1]


@pytest.mark.parametrize("declaration", ["", "relation paid(c: text, amount: number).", "paid(?c, 1) if late(?c)."])
def test_equal_stated_facts_count_apart(declaration):
    rules = declaration + 'paid("bob", 100). paid("bob", 100).'
    assert answer(rules, 'find ?t = sum(?a for paid("bob", ?a)).') == 200
    assert answer(rules, 'find ?n = count(paid("bob", ?_)).') == 2


@pytest.mark.parametrize(
    ("rules", "question"),
    [
        ("p(?c, ?a) if payment(?_, ?c, ?a).", SUM),
        ("p(?c, ?a) if payment(?id, ?c, ?a) and ?id < 3.", SUM.replace("sum", "mean")),
        ("p(?c, ?a * 2) if payment(?_, ?c, ?a).", SUM),
        ("q(?c, ?a) if payment(?_, ?c, ?a). p(?c, ?a) if q(?c, ?a) and late(?c).", SUM),
        ("p(?c, ?a) if salary(?c, ?a). p(?c, ?a) if bonus(?c, ?a).", SUM),
        ("p(?c, ?a) if salary(?c, ?a) or bonus(?c, ?a).", SUM),
        ('p("ann", 500). p(?c, ?a) if salary(?c, ?a).', SUM),
        ("p(?c, 10) if late(?c). p(?c, 10) if overdrawn(?c).", SUM),
        ("p(?r, ?t) if lives(?c, ?r) and ?t = sum(?a for payment(?_, ?c, ?a)).", SUM),
        ("p(?c, ?a) if payment(1, ?c, ?a). p(?c, ?a) if payment(2, ?c, ?a).", SUM),
        ("p(?c, ?a) if payment(?_, ?c, ?a) and ?a > 50.", 'find ?n = count(p("ann", ?_)).'),
        ("", "find ?t = sum(?a for salary(?c, ?a) or bonus(?c, ?a))."),
        ("", "find lives(?c, ?_) and ?t = sum(?a for (salary(?x, ?a) and ?x <= ?c) or bonus(?c, ?a))."),
        (
            "h(?x, ?y, ?s) if owns(?x, ?y, ?s). h(?x, ?y, ?s * ?t) if h(?x, ?z, ?s) and owns(?z, ?y, ?t).",
            'find ?t = sum(?s for h("a", "d", ?s)).',
        ),
        (
            """votes(?x, ?y, ?s) if owns(?x, ?y, ?s). votes(?x, ?y, ?s) if controls(?x, ?z) and owns(?z, ?y, ?s).
            controls(?x, ?y) if sum(?s for votes(?x, ?y, ?s)) > 0.5.""",
            "find controls(?x, ?y).",
        ),
    ],
)
def test_an_aggregate_that_would_lose_an_amount_is_refused(rules, question, route):
    with pytest.raises(rw.RuleError, match="two equal amounts for one"):
        answer(rules, question)


@pytest.mark.parametrize(
    ("rules", "question", "expected"),
    [
        ("p(?id, ?a) if payment(?id, ?_, ?a).", SUM, 560),
        ("p(?c, ?a) if payment(?_, ?c, ?a).", 'find ?t = sum(?a for p("bob", ?a)).', 100),
        ("p(?c, ?a) if count(payment(?_, ?c, ?a)) > 0.", SUM, 460),
        ("p(?c, ?a) if salary(?c, ?a) and payment(?_, ?c, ?_).", SUM, 500),
        ("p(?c, ?a) if salary(?c, ?a) and late(?c). p(?c, ?a) if salary(?c, ?a) and overdrawn(?c).", SUM, 500),
        ("p(?c, 10) if late(?c) or overdrawn(?c).", SUM, 10),
        ("p(?c, 0) if late(?c). p(?c, 0) if overdrawn(?c).", SUM, 0),
        ("p(?c, ?t) if ?t = sum(?a for payment(?_, ?c, ?a)).", SUM, 560),
        ("p(?c, ?a) if payment(?_, ?c, ?a).", 'find ?n = count(p("ann", ?_)).', 2),
        ("p(?c, ?a) if payment(?_, ?c, ?a).", "find ?t = max(?a for p(?_, ?a)).", 230),
        ("p(?c) if payment(?_, ?c, ?a) and ?a > 50.", "find ?n = count(p(?_)).", 3),
        ("", "find ?t = sum(?a for payment(?_, ?c, ?a) and (late(?c) or overdrawn(?c))).", 230),
        (
            'loan("d", 7). p(?c, ?c, ?a) if loan(?c, ?a). p(?x, ?c, ?a) if owns(?x, ?y, ?_) and p(?y, ?c, ?a).',
            'find ?t = sum(?a for p("a", ?_, ?a)).',
            7,
        ),
    ],
)
def test_one_amount_that_is_found_twice_counts_once(rules, question, expected, route):
    assert answer(rules, question) == expected


@pytest.mark.parametrize(
    ("column", "is_amount"),
    [("amount: integer", True), ('n: integer unit "EUR"', True), ("shop: integer", False), ("cost_id: integer", False)],
)
def test_a_count_of_whole_numbers_is_refused_where_they_are_called_amounts(column, is_amount):
    rules = f"""relation bought(c: text, {column}). bought("ann", 7). bought("ann", 7).
    p(?c, ?n) if bought(?c, ?n) and late(?c)."""
    question = 'find ?n = count(p("ann", ?_)).'
    if is_amount:
        with pytest.raises(rw.RuleError, match="two equal amounts for one"):
            answer(rules, question)
    else:
        assert answer(rules, question) == 1


def test_the_check_follows_changes_and_guards_every_way_to_ask():
    kb = rw.KnowledgeBase()
    kb.insert("loan", [{"c": "ann", "amount": 100}])
    kb.add("big(?c, ?a) if loan(?c, ?a) and ?a > 50. owes(?c, ?t) if ?t = sum(?a for big(?c, ?a)).")
    engine = rw.Engine(kb)
    watch = engine.watch("owes")
    assert engine.query("find owes(?c, ?t).")["t"].tolist() == [100]
    kb.insert("loan", [("ann", 100)])
    for ask in (
        lambda: engine.query("find owes(?c, ?t)."),
        lambda: engine.why('owes("ann", 100)'),
        lambda: engine.sparql("SELECT * { ?f a rel:owes }"),
        watch.changes,
    ):
        with pytest.raises(rw.RuleError, match=r'big\("ann", 100\) is derived twice'):
            ask()
    assert len(engine.query("find big(?c, ?a).")) == 1
    kb.retract("loan", c="ann")
    kb.insert("loan", [("ann", 100), ("ann", 70)])
    assert engine.query("find owes(?c, ?t).")["t"].tolist() == [170]


@pytest.mark.parametrize("seed", range(40))
def test_a_sum_over_a_rule_is_that_of_the_rows_or_is_refused(seed):
    rng = random.Random(seed)
    rows = [(rng.randrange(3), rng.choice([0, 1, None]), rng.choice([5, 7, 9, None])) for _ in range(5)]
    kept, least = rng.choice([(), (0,), (1,), (0, 1)]), rng.choice([0, 6])
    head = ", ".join([*(["?c", "?k"][at] for at in kept), "?a"])
    kb = rw.KnowledgeBase()
    kb.add("relation t(c: integer, k: integer optional, a: integer optional).")
    kb.add(f"p({head}) if t(?c, ?k, ?a) and ?a > {least}.")
    kb.insert("t", rows)
    facts = [(*(row[at] for at in kept), row[2]) for row in rows if row[2] is not None and row[2] > least]
    question = f"find ?s = sum(?a for p({head}))."
    if len(set(facts)) < len(facts):
        with pytest.raises(rw.RuleError, match="two equal amounts"):
            rw.Engine(kb).query(question)
    else:
        assert rw.Engine(kb).query(question)["s"].tolist() == [sum(fact[-1] for fact in facts)]


def test_a_table_that_has_yet_to_be_loaded_is_named():
    with pytest.raises(rw.RuleError, match='no relation "fee"'):
        answer("p(?c, ?a) if fee(?_, ?c, ?a).", SUM)


PAID = "paid(?c, ?a) if payment(?_, ?c, ?a). each(?id, ?c, ?a) if payment(?id, ?c, ?a)."


@pytest.mark.parametrize(
    "question",
    [
        "SELECT (SUM(?x) AS ?t) { ?f a rel:paid ; attr:a ?x }",
        "SELECT ?c (avg(2 * ?x) AS ?t) { ?f attr:c ?c ; attr:a ?x } GROUP BY ?c",
        "SELECT (SUM(?z) AS ?t) { { SELECT (?y AS ?z) { ?f a rel:paid ; attr:a ?x BIND(?x + 1 AS ?y) } } }",
        "SELECT ?c { ?f a rel:paid ; attr:c ?c OPTIONAL { ?f attr:a ?x } } GROUP BY ?c HAVING (SUM(?x) > 200)",
        "SELECT (SUM(?x) AS ?t) { ?f a rel:paid ; attr:a ?x } #" + "long" * 1500,
    ],
    ids=["sum", "untyped", "computed", "having", "long"],
)
def test_sparql_does_not_lose_an_equal_amount(question):
    with pytest.raises(rw.RuleError, match=r'paid\("ann", 100\) is derived twice'):
        rw.Engine(rw.parse(FACTS + PAID)).sparql(question)


@pytest.mark.parametrize(
    "question, expected",
    [
        ("SELECT (SUM(?x) AS ?t) { ?f a rel:each ; attr:a ?x }", 560),
        ("SELECT (SUM(DISTINCT ?x) AS ?t) { ?f a rel:paid ; attr:a ?x }", 360),
        ("SELECT (SUM(?x) AS ?t) { ?f a rel:each ; attr:id 3 ; attr:a ?x . ?g a rel:paid ; attr:a 30 }", 30),
        ("SELECT (MAX(?x) AS ?t) { ?f a rel:paid ; attr:a ?x }", 230),
    ],
)
def test_sparql_adds_up_what_loses_nothing(question, expected):
    assert rw.Engine(rw.parse(FACTS + PAID)).sparql(question)["t"].tolist() == [expected]
