import random
from itertools import product

import pandas as pd
import pytest

import rulewright as rw
from rulewright.engine.recommending import budget
from rulewright.engine.recommending.budget import Offer, select, worthwhile


def random_offers(rng, records, digits):
    def offer(position):
        cost = round(rng.uniform(0, 9), digits)
        return Offer(cost, round(cost + rng.uniform(-3, 4), digits), position)

    return [[offer(position) for position in range(rng.randint(0, 3))] for _ in range(records)]


def totals(offers, positions):
    chosen = [own[position] for own, position in zip(offers, positions) if position >= 0]
    return round(sum(offer.cost for offer in chosen), 9), sum(offer.net for offer in chosen)


@pytest.mark.parametrize("digits", [0, 1, 4])
def test_the_selection_matches_brute_force(digits):
    rng = random.Random(digits)
    for _ in range(100):
        offers, limit = random_offers(rng, 6, digits), round(rng.uniform(0, 25), digits)
        lists = (totals(offers, each) for each in product(*(range(-1, len(own)) for own in offers)))
        selection = select([worthwhile(own) for own in offers], limit)
        cost, net = totals(offers, selection.positions)
        assert cost <= limit and not selection.shortfall
        assert net == pytest.approx(max(net for cost, net in lists if cost <= limit))


def test_a_search_that_is_cut_short_bounds_what_it_missed(monkeypatch):
    offers = random_offers(random.Random(0), 200, 4)
    menus = [worthwhile(own) for own in offers]
    _, most = totals(offers, select(menus, 300).positions)
    monkeypatch.setattr(budget, "MAX_STATES", 0)
    selection = select(menus, 300)
    cost, net = totals(offers, selection.positions)
    assert cost <= 300 and net <= most <= net + selection.shortfall and selection.shortfall > 0


def test_a_budget_buys_the_best_list_and_not_the_greedy_one():
    engine = rw.Engine(
        rw.parse("""attribute a: {0, 1} flexible cost 6. attribute b: {0, 1} flexible cost 5.
        action change a to 1 then y to 1 confidence 0.5. action change b to 1 then y to 1 confidence 0.5.""")
    )
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [1, 0, 0], "worth": [40, 30, 30]}, index=list("xyx"))
    advice = engine.advise(frame, gain="worth", budget=10)
    assert list(advice.index) == list("xyx") and advice["net"].fillna(0).tolist() == [0, 10, 10]
    assert engine.advise(frame, budget=0)["rule"].isna().all() and engine.advise(frame.head(0), budget=5).empty
    assert [each.cost for each in engine.advise({"a": 0, "b": 0}, budget=5)] == [5]
    for settings in {"budget": -1}, {"budget": 5, "count": 2}:
        with pytest.raises(rw.DataError, match="must be"):
            engine.advise(frame, **settings)
