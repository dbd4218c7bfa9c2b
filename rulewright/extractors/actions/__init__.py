"""Action rules: mined from a table, built from classification rules, and searched for the lowest cost."""

from rulewright.extractors.actions.classification import pair_actions
from rulewright.extractors.actions.mining import mine_actions
from rulewright.extractors.actions.search import lowest_cost

__all__ = ["lowest_cost", "mine_actions", "pair_actions"]
