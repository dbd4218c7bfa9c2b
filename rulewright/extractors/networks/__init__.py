"""Feed-forward networks to train, prune, inspect and hand to `learn(..., network=...)`. See `docs/networks.md`."""

from rulewright.lazy import attach

__getattr__, __dir__ = attach(__name__)
