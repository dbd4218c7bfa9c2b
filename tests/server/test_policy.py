"""Written policy, with lists, timestamps, nested records, several outputs and `collect`, from request to replay."""

import json

import jsonschema
import pytest

import rulewright as rw
from tests.serving import client

POLICY = """
attribute `applicant.born`: date.
attribute applied: timestamp.
attribute income: number from 0 optional missing (-999).
attribute searches: integer from 0 codes (-7: "no credit file").
attribute products: list of text.
let age = years_between(`applicant.born`, applied).
decision knockouts collect {
  minor: if age < 18 then "Under 18".
  unstated: if income is missing then "No income".
}
decision offer first {
  declined: if size(knockouts) > 0 or searches = -7 then (action: "decline", limit: 0).
  loyal: if contains(products, "mortgage") and hour(applied) >= 6 then (action: "approve", limit: 0.3 * income).
  otherwise (action: "refer", limit: 0).
}
"""
USUAL = {"applicant": {"born": "1990-01-01"}, "applied": "2026-03-02T06:15:00+01:00", "income": 1001, "searches": 0}
RECORDS = [
    USUAL | {"products": ["mortgage"]},
    USUAL | {"products": [], "searches": -7},
    USUAL | {"products": ["card"], "income": -999, "applicant": {"born": "2020-01-01"}},
]


def served(rules, records, log):
    """Checks what holds of any rules, and gives the answers."""
    engine = rw.Engine(rules)
    with client(rules, log=log) as http:
        schemas = http.get("/openapi.json").json()["components"]["schemas"]
        answers = http.post("/decide", json=records).json()
        assert http.get("/metrics").status_code == 200
    opened = rw.DecisionLog(log)
    for record, answer in zip(records, answers, strict=True):
        jsonschema.validate(answer, schemas["Answer"])
        assert answer["problem"] or jsonschema.validate(record, schemas["Record"]) is None
        again = opened.explain(answer["id"])
        assert answer == engine.decide(record).to_dict() | {"id": again.id} == again.to_dict() | {"id": again.id}
    assert opened.replay(rules).flipped == 0
    return answers, schemas


def test_a_policy_is_served_logged_and_replayed(tmp_path):
    (tmp_path / "policy.rules").write_text(POLICY)
    answers, schemas = served(tmp_path / "policy.rules", RECORDS, tmp_path / "a.log")
    assert answers[0]["decisions"]["offer"]["value"] == {"action": "approve", "limit": 300.3}
    assert answers[2]["decisions"]["knockouts"]["rule"] == ["minor", "unstated"]
    for wrong in ({"products": "card"}, {"searches": -1}, {"applicant": {}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(RECORDS[0] | wrong, schemas["Record"])
    log = rw.DecisionLog(tmp_path / "a.log")
    assert log.count(outcomes={"offer.action": "decline"}) == 2
    assert log.count(outcomes={"knockouts": "Under 18"}) == log.count(where={"applicant.born": "2020-01-01"}) == 1
    (flip,) = log.replay(rw.parse(POLICY.replace("0.3 *", "0.2 *"))).flips
    assert (flip.old["limit"], flip.new["limit"]) == (300.3, 200.2)


def test_the_pricing_example(shared, tmp_path):
    records = list(map(json.loads, (shared / "examples/pricing.jsonl").read_text().splitlines()))
    served(shared / "examples/pricing.rules", records, tmp_path / "a.log")


def test_an_amount_is_served_with_its_range_on_request(tmp_path):
    text = "attribute area: number. decision price first { otherwise 1000 * area. } let price_low = 0.9 * price."
    (tmp_path / "a.rules").write_text(text)
    served(tmp_path / "a.rules", [{"area": 70.1}], tmp_path / "a.log")
    with client(tmp_path / "a.rules") as http:
        address = "/decide?decision=price&decision=price_low&reasons&explain&probabilities"
        decided = http.post(address, json={"area": 70.1}).json()["decisions"]
    assert {name: each["value"] for name, each in decided.items()} == {"price": 70100, "price_low": 63090}
