"""One instant is one value to rules, so a computed timestamp must not take the hour of another in its place."""

import pytest

import rulewright as rw

RULES = """
relation event(name: text, time: text).
at(?name, ?t) if event(?name, ?text) and ?t = timestamp(?text).
"""
LONDON, PARIS = "2026-03-02T23:30:00+00:00", "2026-03-03T00:30:00+01:00"


@pytest.fixture(params=[0, 3000], ids=["few", "many"])
def engine(request):
    with rw.KnowledgeBase() as kb:
        kb.add(rw.parse(RULES))
        others = [(f"e{n}", "2020-01-01T00:00:00Z") for n in range(request.param)]
        kb.insert("event", [("london", LONDON), ("paris", PARIS), *others])
        yield rw.Engine(kb)


@pytest.mark.parametrize("part", ["hour(?t)", "date(?t)", "hour(add_seconds(?t, 60))"])
def test_a_part_that_depends_on_the_zone_is_refused(engine, part):
    with pytest.raises(rw.DataError, match="one instant in two time zones"):
        engine.query(f"find at(?name, ?t) and ?part = {part}.")


def test_what_holds_in_both_zones_is_answered(engine):
    found = engine.query("find at(?name, ?_t) and add_seconds(?_t, 60) > 2026-01-01T00:00:00Z and minute(?_t) = 30.")
    assert found["name"].tolist() == ["london", "paris"]


def test_one_query_does_not_put_the_next_in_doubt(engine):
    engine.query("find at(?name, ?t).")
    found = engine.query("find event(?_name, ?_text) and ?hour = hour(timestamp(?_text)).")
    assert found["hour"].tolist() == [0, 23]
