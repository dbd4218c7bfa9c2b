import random
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import rulewright as rw
from rulewright.extractors.actions import bitsets, dominance, pairing
from rulewright.grammar import model as m
from rulewright.grammar.text.printer import show
from tests.action_tables import PAPER, brute_force, random_table, subscribers

CHURN = {"target": "left", "undesired": "yes", "desired": "no", "stable": ["region"], "min_support": 10}
CHURN["flexible"] = ["service", "addon", "plan"]


def listed(actions):
    frame = actions.to_frame()
    rules = {}
    for row in frame.to_dict("records"):
        items = ((name, row[name].split(" -> ")) for name in frame.columns[:-5] if isinstance(row[name], str))
        key = frozenset((name, ends[0], ends[-1]) for name, ends in items)
        rules[key] = row["support"], row["confidence"], row["uplift"]
    assert len(rules) == len(actions)
    return rules


def undominated(rules):
    items = {rule: {(name, value) for name, *ends in rule for value in ends} for rule in rules}
    return {r: v for r, v in rules.items() if not any(items[o] < items[r] and w[2] >= v[2] for o, w in rules.items())}


def test_the_papers_table_gives_its_action_rule():
    actions = rw.mine_actions(PAPER, "d", "L", "H", ["a", "c"], ["b"], 1, 1.0, keep_dominated=True)
    assert 'if a = 2 change b from "P" to "S" then d from "L" to "H"' in " ".join(str(actions).split())
    assert listed(actions)[frozenset({("a", "2", "2"), ("b", "P", "S")})] == pytest.approx((1, 1, 2 / 7))


@pytest.mark.parametrize("seed", range(40))
def test_mining_matches_brute_force(seed, monkeypatch):
    rng = random.Random(seed)
    if seed % 2:  # Small enough for these tables to span several steps, blocks and rounds.
        monkeypatch.setattr(bitsets, "STEP_WORDS", 64)
        monkeypatch.setattr(bitsets, "BLOCK_WORDS", 3)
        monkeypatch.setattr(bitsets, "FEW_PREFIXES", 4)
        monkeypatch.setattr(dominance, "DOMINATORS", 7)
        monkeypatch.setattr(dominance, "CHUNK", 28)
    frame, split = random_table(rng), rng.randint(0, 2)
    names = list(frame.columns[:-1])
    settings = "y", "bad", "good", names[:split], names[split:], rng.randint(1, 4), rng.choice([0.3, 0.5, 0.6, 0.75])
    least = {"min_stable": rng.randint(0, split), "min_flexible": rng.randint(1, 2)}
    expected = brute_force(frame, *settings, **least)
    for keep, rules in (True, expected), (False, undominated(expected)):
        actions = rw.mine_actions(frame, *settings, keep_dominated=keep, **least)
        assert listed(actions) == {rule: pytest.approx(tuple(map(float, v))) for rule, v in rules.items()}
        assert actions.to_frame()["uplift"].is_monotonic_decreasing
    short = rw.mine_actions(frame, *settings, keep_dominated=True, max_length=sum(least.values()), **least)
    assert listed(short).keys() == {rule for rule in expected if len(rule) == sum(least.values())}


def test_telco_gives_as_many_rules_as_the_action_rules_package(shared):
    flexible = ["PhoneService", "InternetService", "OnlineSecurity", "DeviceProtection", "TechSupport", "StreamingTV"]
    settings = "Churn", "Yes", "No", ["gender", "SeniorCitizen", "Partner"], flexible, 20, 0.6
    assert len(rw.mine_actions(shared / "data" / "telco.csv", *settings, min_stable=2, keep_dominated=True)) == 1113
    assert len(rw.mine_actions(shared / "data" / "telco.csv", *settings, min_stable=2)) == 211


def test_rows_too_varied_for_one_key_are_counted_exactly():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("pqrs"), (40, 45))).add_prefix("c").assign(y=["bad", "good"] * 20)
    frame = pd.concat([frame, frame.head(7)])
    actions = rw.mine_actions(frame, "y", "bad", "good", [], frame.columns[:-1], 2, 0.6, max_length=1)
    expected = [brute_force(frame, "y", "bad", "good", [], [name], 2, 0.6) for name in frame.columns[:-1]]
    assert {rule: v[0] for rule, v in listed(actions).items()} == {r: v[0] for e in expected for r, v in e.items()}


def test_a_share_of_the_rows_is_taken_as_written():
    frame = random_table(random.Random(1), rows=100)
    found = [listed(rw.mine_actions(frame, "y", "bad", "good", [], ["c0", "c3"], n, 0.5)) for n in (0.07, 7)]
    assert found[0] == found[1] != {}


def test_numbers_go_into_round_bands_that_mean_what_they_print():
    frame = subscribers()
    actions = rw.mine_actions(
        frame,
        **CHURN | {"stable": ["fee"], "flexible": ["months", "plan"], "min_confidence": 0.3},
        keep_dominated=True,
    )
    bands = {side for rule in actions for c in rule.changes for side in (c.old, c.new) if isinstance(side, m.Band)}
    assert bands and all(band.low == -np.inf or band.low == int(band.low) for band in bands)
    engine = rw.Engine(actions.rulebook)
    for rule in actions:
        rows = engine.holds_frame([rule.when], frame)[0] if rule.when else True
        counts = []
        for side, outcome in ("old", "yes"), ("new", "no"):
            held = rows & (frame["left"] == outcome)
            for change in rule.changes:
                cells, end = frame[change.attribute], getattr(change, side)
                held &= cells.between(end.low, end.high, "left") if isinstance(end, m.Band) else cells == end
            counts.append(held.sum())
        assert rule.support == min(counts)


def test_bands_can_be_given_or_turned_off():
    def items(bands):
        settings = CHURN | {"flexible": ["months"], "min_support": 3, "min_confidence": 0.3}
        cells = rw.mine_actions(subscribers(), **settings, bands=bands).to_frame()["months"]
        return {end for cell in cells for end in cell.split(" -> ")}

    assert items({"months": [12]}) == {"[-inf, 12)", "[12, inf)"}
    assert all(item.isdigit() for item in items(None))


def test_a_common_value_does_not_swallow_the_other_bands():
    frame = pd.DataFrame({"x": [0] * 700 + list(range(1, 301)), "y": ["bad"] * 700 + ["good"] * 300})
    cells = rw.mine_actions(frame, "y", "bad", "good", flexible=["x"]).to_frame()["x"]
    assert sorted(cells) == ["[-inf, 1) -> [1, 100)", "[-inf, 1) -> [100, 200)", "[-inf, 1) -> [200, inf)"]


def test_stable_dates_are_banded_as_dates():
    frame = subscribers().assign(joined=lambda f: [date(2020, 1, 1) + timedelta(30 * n) for n in f["months"]])
    rulebook = rw.mine_actions(frame, **CHURN | {"stable": ["joined"]}, min_stable=1).rulebook
    assert "joined < 202" in str(rulebook) and rw.parse(str(rulebook)) == rulebook


def test_costs_and_feasibility():
    costs = {"plan": 30, "service": {("fibre", "cable"): 2, None: 8}}
    frame = rw.mine_actions(subscribers(), **CHURN, costs=costs, known_cost=31, keep_dominated=True).to_frame()
    changed = {name: frame[name].str.contains("->", na=False) for name in CHURN["flexible"]}
    expected = 30 * changed["plan"] + changed["addon"] + 8 * changed["service"]
    expected -= 6 * (frame["service"] == "fibre -> cable")
    assert frame["cost"].tolist() == expected.tolist()
    assert frame["feasible"].tolist() == (expected < 31).tolist() and frame["feasible"].nunique() == 2


def test_a_rulebook_supplies_flexible_attributes_costs_directions_and_constraints():
    declared = rw.parse(
        'attribute plan: ordered {"monthly", "yearly"} flexible only falls cost 7. attribute months: integer.'
        'constraint young: if months < 3 then plan = "monthly".'
    )
    actions = rw.mine_actions(subscribers(), "left", "yes", "no", min_confidence=0.3, rulebook=declared)
    assert dict(zip(actions.to_frame()["plan"], actions.to_frame()["cost"])) == {"monthly -> yearly": np.inf}
    assert "constraint young" in str(actions) and rw.parse(str(actions)) == actions.rulebook


def test_a_column_named_as_a_measure_keeps_its_own_column():
    frame = subscribers().rename(columns={"addon": "support"})
    found = rw.mine_actions(frame, **CHURN | {"flexible": ["support"]}, min_confidence=0.5).to_frame()
    assert list(found) == ["region", "support_item", "support", "confidence", "uplift", "cost", "feasible"]


def test_outcomes_keep_their_type_and_categoricals_mine_alike():
    frame = subscribers()
    coded = frame.astype(dict.fromkeys(CHURN["flexible"], "category")).assign(left=(frame["left"] == "yes") * 1)
    actions = rw.mine_actions(coded, **CHURN | {"undesired": "1", "desired": 0})
    assert listed(actions) == listed(rw.mine_actions(frame, **CHURN))
    assert show(actions.rules[0].effect) == "left from 1 to 0"


def test_nothing_found_is_an_empty_result_with_a_note():
    actions = rw.mine_actions(subscribers(), **CHURN | {"min_support": 1000})
    assert len(actions) == len(actions.to_frame()) == len(actions.rulebook.of(m.Action)) == 0
    assert "minimum support" in actions.notes[0]


def test_later_edits_to_the_frame_do_not_reach_the_result():
    frame = subscribers()
    actions = rw.mine_actions(frame, **CHURN | {"flexible": ["service", "plan"]})
    frame.loc[:, "addon"] = "yes"
    assert 'if service = "off" then addon = "none"' in str(actions)


@pytest.mark.parametrize("mine_first", [False, True])
def test_rules_are_stored_beside_a_learned_decision(mine_first):
    frame = subscribers()
    frame.loc[0, "plan"] = "rare"
    learned = rw.learn(frame, "left", method="cart")
    mined = rw.mine_actions(frame, **CHURN | {"flexible": ["addon", "plan", "months"]}, costs={"plan": 4}).rulebook
    with rw.KnowledgeBase() as kb:
        for rulebook in (mined, learned) if mine_first else (learned, mined):
            kb.add(rulebook)
        engine = rw.Engine(kb)
    assert engine.decide_frame(frame).equals(rw.Engine(learned).decide_frame(frame))
    # The decision gives the gains, and so the order, but the advice is that of the mined rules.
    advised, alone = (each.advise(frame, count=None)["advice"].dropna() for each in (engine, rw.Engine(mined)))
    assert len(advised) and set(advised.items()) <= set(alone.items())
    record = {**frame.iloc[1], "service": "off", "addon": "none"}
    assert not any("addon" in advice.changes for advice in engine.advise(record))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_confidence": 60}, "write 0.6"),
        ({"min_support": 0}, "count of rows"),
        ({"min_support": 2.5}, "count of rows"),
        ({"min_support": float("nan")}, "count of rows"),
        ({"min_support": 5000}, "only 1,200"),
        ({"target": "lefft"}, 'Did you mean "left"'),
        ({"desired": "noo"}, 'Did you mean "no"'),
        ({"desired": "yes"}, "are the same"),
        ({"flexible": ["adon"]}, 'Did you mean "addon"'),
        ({"flexible": []}, "at least one flexible"),
        ({"flexible": ["region"]}, "named twice"),
        ({"flexible": ["left"]}, "named twice"),
        ({"min_stable": 2}, "from 0 to 1"),
        ({"min_flexible": 0}, "from 1 to 3"),
        ({"max_length": 1, "min_stable": 1}, "2 or more"),
        ({"costs": {"plann": 1}}, 'Did you mean "plan"'),
        ({"costs": {"region": 1}}, "not flexible"),
        ({"costs": {"plan": -1}}, "0 or more"),
        ({"costs": {"plan": {("monthly", "yerly"): 1}}}, 'Did you mean "yearly"'),
        ({"bands": 1}, "from 2"),
        ({"bands": {"plan": 3}}, "holds categories"),
        ({"bands": {"fee": [5, 2]}, "stable": ["fee"]}, "rising order"),
        ({"known_cost": -1}, "0 or more"),
        ({"max_rules": 3}, "raise max_rules"),
        ({"stable": ["id"], "min_support": 1}, "Raise min_support"),
    ],
)
def test_a_senseless_setting_is_an_error(settings, message):
    with pytest.raises(rw.Error, match=message):
        rw.mine_actions(subscribers(), **CHURN | settings)


def test_too_many_item_sets_are_refused_before_they_are_counted(monkeypatch):
    monkeypatch.setattr(pairing, "MAX_ITEM_SETS", 20)
    with pytest.raises(rw.Error, match="Raise min_support, set max_length"):
        rw.mine_actions(subscribers(), **CHURN)


def test_ranking_tells_apart_uplifts_that_differ_in_their_last_bit():
    rng = np.random.default_rng(0)
    first = rng.choice([-2.5, -0.0, 0.0, 1.0], 500) * (1 + rng.integers(3, size=500) * 2.0**-52)
    second = rng.integers(5, size=500)
    assert dominance._order(first, second).tolist() == np.lexsort((second, first)).tolist()


def test_a_flexible_number_with_no_cost_is_noted():
    settings = CHURN | {"flexible": ["months"]}
    assert any("has no cost" in note for note in rw.mine_actions(subscribers(), **settings).notes)
    assert not rw.mine_actions(subscribers(), **settings, costs={"months": 2}).notes


def test_rows_with_no_target_and_notes_on_reading_are_passed_on():
    frame = subscribers()
    frame.loc[:2, "left"], frame.attrs["notes"] = None, ["Left out the totals."]
    first, second = rw.mine_actions(frame, **CHURN).notes
    assert first == "Left out the totals." and second.startswith('Rows with no "left": 3 of')


def test_a_learned_number_that_mining_makes_flexible_stays_within_its_training_range():
    frame = subscribers()
    learned = rw.learn(frame.assign(loyal=frame["months"] > 12)[["months", "loyal"]], "loyal")
    actions = rw.mine_actions(frame, **CHURN | {"flexible": ["months", "plan"]}, min_confidence=0.3, rulebook=learned)
    months = actions.rulebook.attributes["months"]
    assert (months.low, months.ceiling) == (frame["months"].min(), frame["months"].max()) and actions[0].name == "a1"


@pytest.mark.parametrize("declared", ["", "from 0 to 2000"])
def test_an_open_band_is_priced_from_its_one_end_whatever_the_declared_range(declared):
    table = pd.DataFrame({"used": [20, 40, 70, 90] * 10, "y": ["good", "good", "bad", "bad"] * 10})
    rulebook = rw.parse(f"attribute used: integer {declared} flexible cost 2.")
    mined = rw.mine_actions(table, "y", undesired="bad", desired="good", rulebook=rulebook, bands={"used": [30, 65]})
    assert sorted(mined.to_frame()["cost"]) == [2 * (65 - 64), 2 * (65 - 29)]
