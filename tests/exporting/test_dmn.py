"""Exported DMN is valid, reads back to rules that decide alike, and gives our answers in Drools."""

import random
from datetime import date, datetime

import pandas as pd
import pytest
from lxml import etree

import rulewright as rw
from tests.drools import drools  # noqa: F401
from tests.strategies import random_record, random_rulebook

POLICY = """
attribute born: date.
attribute applied: date.
attribute postcode: text.
attribute `applicant.income`: number from 0 optional missing (-999).
attribute `applicant.debt`: number from 0.
attribute searches: integer from 0 codes (-7: "no credit file").
attribute products: list of text.
let age = years_between(born, applied).
let ratio = `applicant.debt` / `applicant.income`.
score points { 1.5. -2 if ratio > 0.35. 0.001 * `applicant.income`. first { if age < 20 then -1. if age < 40 then 2. } }
decision knockouts collect {
  minor: if age < 18 then "Under 18".
  if `applicant.income` is missing then "No income".
  if ratio > 0.35 then "Too much debt".
  if starts_with(upper(postcode), "JE") then "Outside our area".
}
decision tier unique {
  if searches <= 1 and contains(products, "mortgage") then "gold".
  if searches >= 5 then "watch".
  plain: otherwise "plain".
}
decision offer {
  if size(knockouts) > 0 then (action: "decline", limit: 0).
  if tier = "gold" then (action: "approve", limit: min(round(0.35 * `applicant.income`, -2), 15000)).
  otherwise (action: "refer", limit: round(clip(points, 0, 30) * 1.005, 2)).
}
decision review { if offer_limit > 20 then add_months(applied, 6). }
"""


def applicants(count):
    rng = random.Random(0)
    for _ in range(count):
        yield {
            "born": rng.choice([date(2008, 2, 29), date(2008, 3, 1), date(1980, 5, 17), date(2000, 1, 1)]),
            "applied": rng.choice([date(2026, 2, 28), date(2026, 3, 1), date(2026, 8, 31)]),
            "postcode": rng.choice(["je2 3ab", " je2\t", "N1", "SW1", "E2"]),
            "applicant": {"income": rng.choice([None, -999, 0, *[11000, 52100.5] * 3]), "debt": rng.choice([0, 3850])},
            "searches": rng.choice([-7, 0, 1, 3, 6]),
            "products": rng.choice([[], ["mortgage", "card"]]),
        }


def plain(value):
    """As JSON has it."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, date | datetime):
        return value.isoformat()
    return pytest.approx(value, rel=1e-12) if isinstance(value, float) else value


def loans():
    rng = random.Random(1)
    table = pd.DataFrame(
        {
            "yearly income": [None if rng.random() < 0.1 else rng.randrange(10_000, 90_000) for _ in range(400)],
            "searches": [rng.choice([-7, 0, 1, 2, 5, 9, 12]) for _ in range(400)],
            "housing": [rng.choice(["rent", "own", "free"]) for _ in range(400)],
        }
    )
    risk = (table["yearly income"].fillna(0) < 40_000) * 1 + (table["housing"] == "rent") + (table["searches"] > 4)
    return table, risk


@pytest.fixture(scope="module", params=["policy", "auto", "scorecard", "c45", "amount"])
def case(request):
    """Rules, and records for them."""
    if request.param == "policy":
        return rw.parse(POLICY), list(applicants(25))
    table, risk = loans()
    records = table.head(12).astype(object).where(table.head(12).notna(), None).to_dict("records")
    options = rw.ReadOptions(codes={"searches": [-7]})
    if request.param == "amount":
        target = 1000.5 * (1 + risk) + table["yearly income"].fillna(0) / 70
        return rw.learn(table.assign(y=target), "y", options=options), records
    labels = risk.map(lambda each: "bad" if each > 1 else "good")
    return rw.learn(table.assign(y=labels), "y", method=request.param, options=options), records


def test_it_reads_back_to_the_same_answers(case, tmp_path):
    rulebook, records = case
    rw.export(rulebook, tmp_path / "rules.dmn")
    ours, read = rw.Engine(rulebook), rw.Engine(tmp_path / "rules.dmn")
    for record in records:
        expected, found = ours.decide(record), read.decide(record)
        assert {name: found[name] for name in expected} == dict(expected), record
        assert found.rules.items() >= expected.rules.items()


def test_it_is_valid_and_every_node_is_drawn(case, shared):
    model = etree.fromstring(rw.export(case[0], format="dmn").encode())
    etree.XMLSchema(file=str(shared / "suites" / "schemas" / "DMN13.xsd")).assertValid(model)
    drawn = {each.get("dmnElementRef") for each in model.iter("{*}DMNShape", "{*}DMNEdge")}
    assert drawn == {each.get("id") for each in model.iter("{*}decision", "{*}inputData", "{*}informationRequirement")}
    corners = [(each.get("x"), each.get("y")) for each in model.iter("{*}Bounds")]
    assert len(set(corners)) == len(corners)


def assert_drools_agrees(drools, rulebook, records):  # noqa: F811
    model, engine = rw.export(rulebook, format="dmn"), rw.Engine(rulebook)
    for record in records:
        expected = engine.decide(record)
        if not expected.problem:
            found = drools.decide(model, record)
            assert {name: found[name] for name in expected} == plain(dict(expected)), record


def test_drools_gives_our_answers(case, drools):  # noqa: F811
    assert_drools_agrees(drools, *case)


@pytest.mark.parametrize("seed", range(6))
def test_drools_gives_our_answers_on_generated_rules(seed, drools):  # noqa: F811
    rng = random.Random(seed)
    rulebook = random_rulebook(rng, relations=True)
    assert_drools_agrees(drools, rulebook, [random_record(rng, rulebook) for _ in range(4)])


TEXTS = rw.parse("""
    attribute count: text optional missing ("N/A"). attribute `home.kind`: {"Own it", "rent", other}.
    attribute tier: {"a", "B"}. attribute raw: text verbatim. attribute tags: list of text.
    decision d collect {
      if count = "x y" then 1. if count is missing then 2. if `home.kind` = "Own it" then 3. if tier = "B" then 4.
      if raw = "r" then 5. if contains(tags, "t") then 6. if `home.kind` = "rent" then 7. otherwise 0.
    }""")
UNTIDY = [
    {"count": " x y\xa0", "home": {"kind": " OWN  it. "}, "tier": "b", "raw": "r ", "tags": [" t"]},
    {"count": " n/a", "home": {"kind": "boat"}, "tier": "a", "raw": "r", "tags": []},
    {"count": " ", "home": {"kind": "rent"}, "tier": "A ", "raw": "R", "tags": ["T"]},
]


def test_untidy_text_reads_back_as_we_read_it(tmp_path):
    rw.export(TEXTS, tmp_path / "rules.dmn")
    back = rw.Engine(tmp_path / "rules.dmn")
    assert [dict(back.decide(record)) for record in UNTIDY] == [{"d": [1, 3, 4, 6]}, {"d": [2, 5]}, {"d": [2, 7]}]


def test_drools_reads_untidy_text_as_we_do(drools):  # noqa: F811
    # An input that is named as a function has an underscore.
    records = [{"count_" if key == "count" else key: value for key, value in each.items()} for each in UNTIDY]
    model = rw.export(TEXTS, format="dmn")
    assert [drools.decide(model, record)["d"] for record in records] == [[1, 3, 4, 6], [2, 5], [2, 7]]


FUNCTIONS = """
    sqrt(x); log(x); exp(x); sqrt(1 / x); exp(1 / x) + 0; log(1 / x); power(x, -1); power(x, 2); logistic(1 / x);
    coalesce(y, x); interpolate(x, 0: 1, 2: 5, 4: 0); min(1 / x, 3); round(x / 8, 2); sum(items); mean(items);
    max(items); if 1 / x >= 2 / y then 1 else 0; length(substring(t, 2, 3)); days_between(day, add_days(day, 3))"""


@pytest.mark.parametrize("formula", [each.strip() for each in FUNCTIONS.split(";")])
def test_a_function_comes_back_with_its_zeros_and_gaps(formula, tmp_path):
    rulebook = rw.parse(f"""
        attribute x: number. attribute y: number optional. attribute items: list of number.
        attribute t: text. attribute day: date. let value = {formula}. decision d {{ otherwise value. }}""")
    rw.export(rulebook, tmp_path / "rules.dmn")
    ours, back = rw.Engine(rulebook), rw.Engine(tmp_path / "rules.dmn")
    for x, y, items, t in [(0, 0, [], "a"), (-1, None, [2], "ab"), (3, 1, [1, 4], "abcde"), (1, None, [0], "abc")]:
        record = {"x": x, "y": y, "items": items, "t": t, "day": date(2024, 2, 27)}
        assert back.decide(record)["d"] == plain(ours.decide(record)["d"]), record


def test_timestamps_come_back(tmp_path):
    rulebook = rw.parse("""
        attribute applied: timestamp.
        decision d collect { if hour(applied) < 6 then 1. if applied > 2026-03-01T05:00:00+00:00 then 2. }""")
    rw.export(rulebook, tmp_path / "rules.dmn")
    engine = rw.Engine(tmp_path / "rules.dmn")
    times = "2026-03-01T05:30:00+01:00", "2026-03-01T05:30:00Z", "2026-03-01T06:00:00+02:00"
    assert [engine.decide({"applied": each})["d"] for each in times] == [[1], [1, 2], []]


def test_names_and_text_that_feel_cannot_spell_come_back(tmp_path):
    rulebook = rw.parse(r"""
        attribute `rate (%)`: number. attribute `in`: text. attribute min: number. attribute rate____: number.
        decision `if <yes>` { if min(`rate (%)`, min) > rate____ and `in` = "\" & \u0001 ]]>" then "a\nb". }""")
    rw.export(rulebook, tmp_path / "rules.dmn")
    record = {"rate (%)": 2, "in": '" & \x01 ]]>', "min": 3, "rate____": 1}
    assert dict(rw.Engine(tmp_path / "rules.dmn").decide(record)) == {"if <yes>": "a\nb"}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('decision d { if matches(t, "a+") then 1. }', '"d" cannot be written as DMN.*matches'),
        ("let short = trim(t).", '"short" cannot be written as DMN.*trim'),
        ("", "no decision"),
    ],
)
def test_what_dmn_cannot_say_is_refused_by_name(rules, message, tmp_path):
    with pytest.raises(rw.DataError, match=message):
        rw.export(rw.parse(f"attribute t: text. {rules}"), tmp_path / "rules.dmn")
    assert not list(tmp_path.iterdir())
