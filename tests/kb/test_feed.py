import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress

import pytest

import rulewright as rw
from rulewright.kb.sqlite import tables
from tests.kb.helpers import typed


@pytest.mark.parametrize("ids", [False, True])
def test_the_feed_leads_from_any_earlier_state_to_the_present(kb, ids):
    draw, states, followed = random.Random(0), [], 0
    changes = [
        lambda: kb.insert("backs", [(draw.choice("ab"), draw.choice("cd")) for _ in range(3)]),
        lambda: kb.retract("backs", backer=draw.choice("ab")),
        lambda: kb.insert("flags", [(draw.random() < 0.5,)], replace=draw.random() < 0.3),
        lambda: kb.add(f"decision d first {{ otherwise {draw.choice(['1', 'true'])}. }}"),
        lambda: kb.add(f'late("x", {draw.randint(1, 5)}).'),
    ]
    for _ in range(40):
        draw.choice(changes)()
        now = {name: Counter(typed(kb.rows(name, ids=ids))) for name in kb.relations}
        for stamp, then in states[-4:]:
            deltas = kb.changes_since(stamp, ids=ids)
            assert all(then[name] == now[name] for name in now.keys() - deltas.keys())
            for name, delta in deltas.items():
                if delta:
                    assert Counter(typed(delta.added)) == now[name] - then[name]
                    assert Counter(typed(delta.removed)) == then[name] - now[name]
                    followed += 1
        states.append((kb.stamp, now))
    assert followed > 50


def test_what_is_not_known_fact_by_fact_is_none(kb, monkeypatch):
    monkeypatch.setattr(tables, "FOLLOWED", 2)
    stamp = kb.stamp
    kb.insert("backs", [("a", "b")] * 3)
    assert kb.changes_since(stamp) == {"backs": None}
    kb.undo()
    assert kb.changes_since(stamp) is None
    stamp = kb.stamp
    with suppress(rw.Error), kb.transaction():
        kb.insert("backs", [("a", "b")])
        kb.add("nonsense")
    assert kb.changes_since(stamp) is None
    stamp = kb.stamp
    with closing(sqlite3.connect(kb.path)) as other, other:
        other.execute("DELETE FROM backs")
    assert kb.changes_since(stamp) is None
