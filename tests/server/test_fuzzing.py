"""Mutated requests to every route: none may get status 500, and a record is decided as the engine decides it."""

import io
import json
import os
import random

import pandas as pd
import pytest

import rulewright as rw
from rulewright.server.workbench.routes import ACTIONS, PAGES
from tests.server.test_policy import POLICY, RECORDS
from tests.serving import client

# For a longer search, set these to more rounds and to other seeds.
ROUNDS, SEED = int(os.environ.get("RULEWRIGHT_FUZZ_ROUNDS", "3")), int(os.environ.get("RULEWRIGHT_FUZZ_SEED", "0"))
RULES = POLICY.replace("(-999).", "(-999) flexible.") + 'near("ann", "bob"). far(?a, ?b) if near(?a, ?b).\n'
ODD_TEXTS = [
    *("", " ", "0", "-1", "1e400", "nan", "9" * 30, "²", "null", "true", "1,5", "a" * 300, "Łódź", "\0", "\n", "<b>"),
    *("[", "{}", "[[]]", '"', "`", "=", "?x", ".", "0001-01-01T00:00+01:00", "9999-12-31T23:59-05:00", "99999w"),
]
ODD_VALUES = [*ODD_TEXTS, "\ud800", None, True, 0, -0.0, 1e308, 10**400, float("nan"), float("inf"), [], {}, [[1]]]
ADDRESSES = {
    "/query": {"query": "find far(?a, ?b)."},
    "/why": {"claim": 'far("ann", "bob")'},
    "/sparql": {"query": "SELECT ?s { ?s ?p ?o } LIMIT 2"},
    "/log": {"since": "30d", "before": "2999-01-01", "where": "searches=0", "text": "a", "limit": "5", "offset": "0"},
    "/": {"find": "income", "only": "offer", "start": "0", "added_columns": "offer\tincome"},
    "/versions": {"number": "1"},
    "/network": {"value": '"ann"'},
    "/decisions": {"field": "searches", "value": "0", "since": "30d", "decision": "offer", "outcome": "refer"},
}
DECIDING = {"reasons": "2", "explain": "true", "probabilities": "true", "decision": "offer"}
PLANNING = {"goal": 'offer_action = "approve"', "plans": "2", "max_changes": "1"}
TYPED = {"applicant.born": "1990-01-01", "applied": "2026-03-02T06:15+01:00", "income": "9", "searches": "0"}
TYPED = {f"value:{name}": text for name, text in (TYPED | {"products": "card"}).items()}
FORMS = {
    "edit": {"statement": "offer", "row": "1", "field": "test", "column": "income", "text": "> 5", "columns": "income"},
    "decide": TYPED,
    "plan": TYPED | {"goal": PLANNING["goal"]},
    "answer": {"query": "find far(?a, ?b).", "language": "rules"},
    "proof": {"query": "find far(?a, ?b).", "answer": '?a = "ann"'},
    "download": {"what": "decisions", "format": "csv", "reasons": "2", "ending": ".sql", "dialect": "sqlite"},
    "periods": {"period": "day", "since": "30d", "key": "searches", "target": "products"},
    "flips-in-log": {"since": "30d"},
    "learn": {"target": "none", "max_terms": "3"},  # No table has that column, which spares the time of learning.
}
EDITS = ("test", "other", "reason", "name", "confidence", "outcome", "remove", "up", "down", "add", "flexible")
WITH_TABLES = ("download", "periods", "flips-in-table", "columns", "learn")
READING = {"sheet": "", "separator": "", "encoding": "", "decimal": "", "dates": "", "percent": ""}


def mutated_text(rng, text):
    start = rng.randrange(len(text) + 1)
    odd = rng.choice(ODD_TEXTS)
    return rng.choice([odd, text[:start], text[:start] + odd + text[start + rng.randrange(3) :]])


def mutated_fields(rng, fields):
    name = rng.choice(list(fields))
    if rng.random() < 0.1:
        return {other: text for other, text in fields.items() if other != name}
    return fields | {name: mutated_text(rng, fields[name])}


def mutated_json(rng, data):
    if rng.random() < 0.1 or not data or not isinstance(data, dict | list | str):
        return rng.choice(ODD_VALUES)
    if isinstance(data, str):
        return rng.choice([mutated_text(rng, data), rng.choice(ODD_VALUES)])
    copy = data.copy()
    key = rng.choice(list(data) if isinstance(data, dict) else range(len(data)))
    copy[key] = mutated_json(rng, data[key])
    return copy


def mutated_table(rng):
    frame = pd.json_normalize(RECORDS).assign(products='["card"]', searches=[0, 1, 2])
    write = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}
    ending, buffer = rng.choice(list(write)), io.BytesIO()
    write[ending](buffer, index=False)
    data, start = buffer.getvalue(), rng.randrange(buffer.tell())
    data = rng.choice([data, data, data[:start], data[:start] + rng.randbytes(2) + data[start + 2 :]])
    return rng.choice([f"a.{ending}"] * 4 + [mutated_text(rng, f"a.{ending}"), "a.jsonl", "a.csv.gz"]), data


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzing")
    with rw.KnowledgeBase(folder / "a.kb") as kb:
        kb.add(RULES)
    with client(folder / "a.kb", log=folder / "a.log", edit=True) as http:
        http.post("/decide", json=RECORDS)
        yield http


def check(answer, *sent):
    assert answer.status_code < 500, (answer.request.url, sent, answer.text)


def test_a_mutated_record_is_refused_or_decided_as_the_engine_decides_it(http):
    rng, engine = random.Random(SEED), rw.Engine(rw.parse(RULES))
    for _ in range(50 * ROUNDS):
        record = mutated_json(rng, rng.choice(RECORDS))
        answer = http.post("/decide?reasons&explain", content=json.dumps(record))
        check(answer, record)
        if isinstance(record, dict):
            expected, given = engine.decide(record), answer.json()
            assert answer.status_code == (422 if expected.problem else 200)
            assert {name: each["value"] for name, each in given["decisions"].items()} == dict(expected)
            if rng.random() < 0.2:
                assert http.get(f"/log/{given['id']}").json()["decisions"] == given["decisions"]
                check(http.get("/decisions", params={"id": given["id"]}), record)


def test_mutated_requests_to_the_api_and_the_pages(http):
    rng = random.Random(SEED)
    for _ in range(ROUNDS):
        for path in [*ADDRESSES, *PAGES]:
            check(http.get(path, params=mutated_fields(rng, ADDRESSES.get(path, {"start": "0"}))))
        for fields in (DECIDING, PLANNING):
            check(http.post("/decide", params=mutated_fields(rng, fields), json=RECORDS[0]))
        bodies = {
            "/query": ADDRESSES["/query"],
            "/why": rng.choice([ADDRESSES["/why"], {"claim": "offer", "record": RECORDS[0]}]),
            f"/decide?goal={PLANNING['goal']}": RECORDS,
        }
        for address, body in bodies.items():
            text = json.dumps(mutated_json(rng, body))
            check(http.post(address, content=text, headers={"content-type": "application/json"}), text)


@pytest.mark.parametrize("name", sorted(ACTIONS, key=lambda name: name == "save"))  # Saving changes the rules.
def test_mutated_forms_and_uploads(http, name):
    rng = random.Random(f"{SEED} {name}")
    for _ in range(ROUNDS):
        draft = {"draft": RULES.replace("0.3", "0.2"), "base": str(rw.parse(RULES)), "learned": "", "version": ""}
        fields, files = FORMS.get(name, draft), None
        if name == "edit":
            fields = fields | {"field": rng.choice(EDITS), "statement": rng.choice(["offer", "knockouts", ""])}
        if name == "download":
            fields = fields | {"what": rng.choice(["decisions", "rules"])}
        if name in WITH_TABLES:
            fields, files = fields | READING, {"table": mutated_table(rng)}
        fields = draft | mutated_fields(rng, fields)
        answer = http.post(f"/workbench/{name}", data=fields, files=files)
        check(answer, {key: text for key, text in fields.items() if text != draft.get(key)}, files)
