import json
import os
import pickle
import sqlite3
import stat
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rulewright as rw

RULES = """
attribute income: number from 0.
attribute customer: text.
relation watched(customer: text, since: date).
decision loan first {
  listed: if watched(customer: customer) then "refer".
  rich: if income >= 3000 then "approve".
  poor: otherwise "decline".
}
"""


@pytest.fixture
def kb(tmp_path):
    with rw.KnowledgeBase(tmp_path / "loans.kb") as kb:
        kb.add(RULES)
        kb.insert("watched", [("c9", date(2020, 1, 1))])
        yield kb


@pytest.fixture
def path(tmp_path):
    return tmp_path / "decisions.log"


@pytest.fixture
def engine(kb, path):
    with rw.Engine(kb, log=path) as engine:
        yield engine


def sql(path, text, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(text, values).fetchall()


def test_an_entry_holds_the_whole_record_and_its_decision(engine, path):
    result = engine.decide({"income": 4000, "customer": "c1", "branch": {"name": "Köln"}})
    (entry,) = rw.DecisionLog(path).search()
    assert (entry.id, entry.version, entry.problem) == (result.id, engine.rulebook.version, None)
    assert entry.inputs == {"income": 4000, "customer": "c1", "branch": {"name": "Köln"}}
    assert (entry.outcomes, entry.rules) == ({"loan": "approve"}, {"loan": "rich"})
    assert abs(entry.time - datetime.now(UTC)) < timedelta(minutes=1)
    assert sql(path, "SELECT id FROM decisions") == [(result.id,)]


def test_only_the_owner_can_read_the_log_and_its_side_files(engine, path):
    engine.decide({})
    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in path.parent.glob(f"{path.name}*")}
    assert len(modes) == 3 and set(modes.values()) == {0o600}


def test_an_entry_is_explained_by_the_rules_and_facts_of_its_time(kb, engine, path):
    record = {"income": 4000, "customer": "c9"}
    results = [engine.decide(record)]
    kb.retract("watched", customer="c9")
    engine.reload()
    results.append(engine.decide(record))
    kb.add(RULES.replace("3000", "5000"))
    engine.reload()
    results.append(engine.decide(record))
    kb.close()
    kb.path.unlink()
    assert [result["loan"] for result in results] == ["refer", "approve", "decline"]
    for result in results:
        again = pickle.loads(pickle.dumps(rw.DecisionLog(path).explain(result.id)))
        assert (again.to_dict(), again.explain(), again.reasons()) == (
            result.to_dict(),
            result.explain(),
            result.reasons(),
        )


def test_a_new_fact_in_a_long_list_adds_little_to_the_log(kb, engine, path):
    sizes = []
    for facts in ([(f"w{n}", date(2020, 1, 1)) for n in range(10_000)], [("w5000a", date(2021, 1, 1))]):
        kb.insert("watched", facts)
        engine.reload()
        result = engine.decide({"income": 1, "customer": "w5000a"})
        sizes.append(sql(path, "SELECT sum(length(text)) FROM parts")[0][0])
    assert sizes[1] < 1.4 * sizes[0]
    assert rw.DecisionLog(path).explain(result.id)["loan"] == "refer"


@pytest.mark.parametrize(
    "income",
    [Decimal("3000.5"), np.float32(3000.1), np.int64(7), float("nan"), float("inf"), "x", "\ud800", [1], pd.NA],
)
def test_any_cell_is_logged_so_that_it_decides_alike(engine, path, income):
    result = engine.decide(pd.Series({"income": income, "customer": 7, "on": date(2020, 1, 2)}))
    again = rw.DecisionLog(path).explain(result.id)
    assert (dict(again), again.record, bool(again.problem)) == (dict(result), result.record, bool(result.problem))


def test_an_edited_entry_is_not_explained(engine, path):
    result = engine.decide({"income": 1, "customer": "c1"})
    sql(path, """UPDATE decisions SET outcomes = '{"loan": "approve"}'""")
    with pytest.raises(rw.Error, match="may have been edited"):
        rw.DecisionLog(path).explain(result.id)


def test_a_file_is_logged_as_it_was_read(engine, path, tmp_path):
    (tmp_path / "in.csv").write_text("Income;customer;note\n3.000,5;c1;a\n2,5;c2;b\n4.000;c3;c\nx;c4;d\n")
    engine.decide_file(tmp_path / "in.csv", tmp_path / "out.csv")
    written = rw.read_table(tmp_path / "out.csv")
    as_frame = engine.decide_frame(tmp_path / "in.csv")
    log = rw.DecisionLog(path)
    for table in (written, as_frame):
        assert [log.explain(id)["loan"] for id in table["decision_id"]] == ["approve", "decline", "approve", None]
        assert list(table["loan"][:3]) == ["approve", "decline", "approve"]
    assert log.entry(written["decision_id"][0]).inputs == {"income": 3000.5, "customer": "c1", "note": "a"}


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
def test_a_frame_is_logged(engine, path, kind):
    decided = engine.decide_frame(kind({"income": np.float32([3000.1, np.nan]), "customer": ["c1", "c9"]}))
    entries = list(rw.DecisionLog(path).entries())
    assert [entry.id for entry in entries] == list(decided["decision_id"])
    assert [entry.inputs["income"] for entry in entries] == [3000.1, None]


def test_asking_about_decisions_logs_none(engine, path):
    engine.reasons({"income": 1, "customer": "c1"})
    rw.evaluate(engine, pd.DataFrame({"income": [1], "customer": ["c1"], "loan": ["decline"]}))
    assert rw.DecisionLog(path).count() == 0


def test_search(engine, path):
    records = [
        {"income": 1, "customer": "7"},
        {"income": 4000, "Customer": 7, "home": {"town": "Köln", "tags": ["a", "b"]}},
        {"customer": "77", "other": {"customer": "7"}, "home": {"größe": 7}, "Größe": [{"a": 7}, 8]},
    ]
    ids = [engine.decide(record).id for record in records]
    sql(path, "UPDATE decisions SET time = '2020-01-31T23:30:00.000000Z' WHERE id = ?", ids[0])
    log = rw.DecisionLog(path)

    def found(**wanted):
        listed = [ids.index(entry.id) for entry in log.entries(**wanted)]
        assert [ids.index(entry.id) for entry in log.search(**wanted)] == listed[::-1]
        assert log.count(**wanted) == len(listed)
        return listed

    assert found(where={"customer": 7}) == found(where={"customer": "7"}) == found(problems=False) == [0, 1]
    assert found(where={"home.town": "Köln"}) == found(where={"home.tags": "b"}) == found(text="Köln") == [1]
    assert found(where={"home.größe": 7}) == found(where={"größe": 8}) == [2]
    assert found(where={"home": 7}) == found(where={"größe": 7}) == []
    assert found(outcomes={"loan": "approve"}) == [1]
    assert found(outcomes={"loan": None}) == found(problems=True) == [2]
    assert found(before=date(2020, 2, 1)) == found(before="30d") == [0]
    assert found(before="2020-02-01T00:15+01:00") == found(where={"customer": "' OR 1 --"}) == []
    assert found(since=timedelta(hours=1)) == [1, 2]
    with pytest.raises(rw.DataError, match="is not a time"):
        found(since="01/02/2020")


def test_replay_finds_just_those_who_flip(kb, engine, path):
    incomes = range(0, 6000, 250)
    ids = [engine.decide({"income": income, "customer": "c1"}).id for income in incomes]
    engine.decide({"income": 4000, "customer": "c9"})
    kb.add(RULES.replace("3000", "4500"))
    found = rw.DecisionLog(path).replay(kb)
    assert [flip.entry.id for flip in found.flips] == [id for id, x in zip(ids, incomes) if 3000 <= x < 4500]
    assert (found.entries, found.flipped, found.moves) == (25, 6, (("loan", "approve", "decline", 6),))
    asks_more = rw.parse('attribute age: integer. decision loan first { if age > 1 then "approve". }')
    assert rw.DecisionLog(path).replay(asks_more, limit=0).problems == 25


def test_replay_sums_up_how_an_amount_rises_and_falls(path):
    text = """attribute x: number.
        decision price first { if x < 9 then 10 * x. }
        let price_low = price - 1.
        let price_high = price + 1."""
    with rw.Engine(rw.parse(text), log=path) as engine:
        for x in (1, 2, 3, 5, 8):
            engine.decide({"x": x})
    log = rw.DecisionLog(path)
    found = log.replay(rw.parse(text.replace("x < 9 then 10 * x", "x < 8 then 5 * x + 15")))
    assert found.amounts == (("price", "rises", 2, 7.5, 10), ("price", "falls", 1, 10, 10))
    assert (found.flipped, len(found.flips), found.moves) == (4, 4, (("price", 80, None, 1),))
    assert log.replay(rw.parse(text.replace("+ 1", "+ 3"))).amounts == (("price_high", "rises", 5, 2, 2),)


def test_text_is_found_in_a_problem_as_it_is_written(engine, path):
    problem = engine.decide({"income": "dużo", "customer": "c1"}).problem
    assert rw.DecisionLog(path).count(text=problem) == 1
    with pytest.raises(rw.DataError, match="years 1 to 9999"):
        rw.DecisionLog(path).count(since="0001-01-01T00:00+01:00")


def test_erasing_leaves_no_trace_in_the_files(kb, engine, path):
    kb.insert("watched", [("forget-me", date(2020, 1, 1))])
    engine.reload()
    engine.decide({"income": 1, "customer": "forget-me", "long": "forget-me" * 2000})
    log = rw.DecisionLog(path)
    with pytest.raises(rw.DataError, match="Say which"):
        log.erase(before=None, where={})
    assert log.erase(where={"customer": "forget-me"}) == 1
    assert not any(b"forget-me" in each.read_bytes() for each in path.parent.glob(f"{path.name}*"))
    later = engine.decide({"income": 1, "customer": "c9"})
    assert log.explain(later.id)["loan"] == "refer"


def test_erasing_finds_a_key_however_deciding_took_it(path):
    rules = rw.parse('attribute `Größe Ä`: text. decision d first { if `Größe Ä` = "é7" then "y". otherwise "n". }')
    same = [{name: "é7"} for name in ("Größe Ä", "größe ä", " Größe Ä ", "Größe_Ä")]
    same += [{"Größe Ä": value} for value in ("é7\t", "é7\xa0", "e\u03017")]
    with rw.Engine(rules, log=path) as engine:
        assert {engine.decide(record)["d"] for record in same} == {"y"}
        assert engine.decide({"Größe Ä": "É7"})["d"] == "n"
    log = rw.DecisionLog(path)
    assert (log.erase(where={"Größe Ä": "é7"}), log.count()) == (len(same), 1)


def test_a_long_number_is_found_by_every_digit_and_one_is_not_true(engine, path):
    card = 12345678901234567890
    for value in (card, str(card), card + 1, 1, True):
        engine.decide({"income": 1, "customer": "c1", "card": value})
    log = rw.DecisionLog(path)
    assert [log.count(where={"card": value}) for value in (card, str(card), card + 1, 1, "true")] == [2, 2, 1, 1, 1]


def test_another_file_is_left_as_it_is(kb, tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes of mine, which are long enough to be no database.")
    for other in (kb.path, tmp_path / "notes.txt"):
        before = other.read_bytes()
        with pytest.raises(rw.DataError, match="not a Rulewright decision log"):
            rw.Engine(kb, log=other)
        assert other.read_bytes() == before


def test_a_log_that_is_moved_away_keeps_its_entries_and_takes_no_more(engine, path):
    ids = [engine.decide({}).id for _ in range(3)]
    moved = path.rename(path.with_name("old.log"))
    with pytest.raises(rw.Error, match="moved or deleted"):
        engine.decide({})
    engine.close()
    assert [entry.id for entry in rw.DecisionLog(moved).entries()] == ids
    assert [engine.decide({}).id] == [entry.id for entry in rw.DecisionLog(path).search()]


@pytest.mark.parametrize("depth", [60, 5000])
def test_a_record_that_could_not_be_read_back_is_refused(engine, depth):
    record = {}
    for _ in range(depth):
        record = {"a": record}
    with pytest.raises(rw.DataError, match="nests more than 50"):
        engine.decide(record)
    assert engine.decide({"wide": [[]] * 1000}).id


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_and_pickled_engines_share_a_log(engine, path):
    engine.decide({})
    if not (child := os.fork()):
        try:
            for _ in range(20):
                engine.decide({})
        finally:
            os._exit(0)
    engine.close()
    with pickle.loads(pickle.dumps(engine)) as copy:
        copy.decide({})
    os.waitpid(child, 0)
    assert rw.DecisionLog(path).count() == 22


NESTED = """
attribute `buyer.debt`: number optional.
decision offer { if `buyer.debt` > 1000 then (next_step: "refer", limit: 0). otherwise (next_step: "pay", limit: 5). }
"""


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_a_nested_field_of_a_file_is_found_and_erased(tmp_path, path, ending):
    buyers = [{"id": "c7", "debt": 2000}, {"id": "c8", "debt": 1}]
    frame, file = pd.DataFrame({"buyer": buyers, "tags": [["vip"], []]}), tmp_path / f"orders.{ending}"
    if ending == "csv":
        frame.map(json.dumps).to_csv(file, index=False)
    else:
        frame.to_json(file, orient="records", lines=True)
    with rw.Engine(rw.parse(NESTED), log=path) as engine:
        engine.decide_file(file, tmp_path / "decided.csv")
    log = rw.DecisionLog(path)
    assert log.count(where={"tags": "vip"}) == 1
    assert log.count(outcomes={"offer_next_step": "refer"}) == log.count(outcomes={"offer.next_step": "refer"}) == 1
    assert log.count(outcomes={"offer_limit": "refer"}) == 0
    assert log.erase(where={"buyer.id": "c7"}) == 1
    assert [entry.outcomes["offer"]["next_step"] for entry in log.entries()] == ["pay"]


def test_a_table_with_nested_cells_is_logged_as_it_was_answered(path):
    frame = pd.DataFrame({"buyer": [{"debt": "2.000"}, {"id": "c8"}, "{broken"]})
    with rw.Engine(rw.parse(NESTED), log=path) as engine:
        answers = engine.decide_frame(frame, options=rw.ReadOptions(decimal=","))
    assert answers["offer_next_step"].fillna("").tolist() == ["refer", "pay", ""]
    log = rw.DecisionLog(path)
    again = [log.explain(id)["offer"] for id in answers["decision_id"]]
    assert [each and each["next_step"] for each in again] == ["refer", "pay", None]
