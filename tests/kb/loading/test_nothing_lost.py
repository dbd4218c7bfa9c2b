"""Facts whose relation nobody declared keep all that their cells say, or are refused."""

from datetime import UTC, date, datetime

import pandas as pd
import pytest

import rulewright as rw


@pytest.fixture
def kb():
    with rw.KnowledgeBase() as opened:
        yield opened


@pytest.fixture
def load(kb, tmp_path):
    def load(name, text):
        (tmp_path / name).write_text(text)
        return kb.load(tmp_path / name)

    return load


def test_a_phone_number_keeps_its_plus_sign(kb, load):
    load("blocked.csv", "phone,change\n+4917012345,+1500000\n+15551234567,-20\n")
    kb.add("relation blocked(phone: text, change: number). attribute phone: text.")
    kb.add("decision stop { if blocked(phone, ?_) then true. }")
    assert kb.rows("blocked") == [("+4917012345", 1500000), ("+15551234567", -20)]
    assert rw.Engine(kb).decide({"phone": "+4917012345"})["stop"] is True
    kb.insert("called", [5551234])
    with pytest.raises(rw.DataError, match="plus sign"):
        kb.insert("called", ["+4917012345"])


def test_loaded_fractions_do_not_become_codes(kb, load):
    load("covered.csv", "code\n401.10\n250.00\n")
    with pytest.raises(rw.RuleError, match=r"how the file spelt 401\.1 is not known"):
        kb.add("relation covered(code: text).")
    kb.remove("covered")
    kb.add("relation covered(code: text).")
    load("covered.csv", "code\n401.10\n250.00\n")
    assert kb.rows("covered") == [("401.10",), ("250.00",)]


@pytest.mark.parametrize("later", [datetime(2026, 3, 2, 10), "2026-03-02T10:00:00Z", "2026-03-02 00:01"])
def test_a_time_of_day_is_not_dropped_because_the_first_was_midnight(kb, tmp_path, later):
    kb.insert("login", [{"at": datetime(2026, 3, 2)}])
    (file := tmp_path / "login.csv").write_text(f"at\n{later}\n")
    for attempt in (lambda: kb.insert("login", pd.DataFrame({"at": [later]})), lambda: kb.load(file)):
        with pytest.raises(rw.DataError, match="would lose its time of day"):
            attempt()
    kb.insert("login", ["2026-03-03 00:00:00"])
    assert kb.rows("login") == [(date(2026, 3, 2),), (date(2026, 3, 3),)]


def test_midnight_is_a_timestamp_like_any_other(kb):
    kb.insert("login", pd.DataFrame({"at": [datetime(2026, 3, 2, hour, tzinfo=UTC) for hour in (0, 9)]}))
    assert rw.Engine(kb).query("find login(?_at) and ?h = hour(timestamp(?_at)).")["h"].tolist() == [0, 9]


def test_what_a_decision_collects_is_stored_as_json(kb):
    kb.add('attribute x: number. decision flags collect { big: if x > 1 then "B". odd: if x = 3 then "O". }')
    kb.insert("decided", rw.Engine(kb).decide_frame(pd.DataFrame({"x": [3, 0, None]})))
    assert kb.rows("decided", ["flags"]) == [('["B", "O"]',), ("[]",), (None,)]
    kb.insert("order", [{"id": 1, "buyer": {"tags": ["é"]}}])
    assert kb.rows("order") == [(1, '{"tags": ["é"]}')]


def test_a_decision_that_a_file_has_dropped_is_not_kept_in_silence(load):
    first = "attribute x: number. decision new { otherwise x. }"
    load("shop.rules", first + " decision old { otherwise 1. }")
    assert any('no longer has the decision "old"' in note for note in load("shop.rules", first).notes)
