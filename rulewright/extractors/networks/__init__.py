"""Feed-forward networks to train, prune, inspect and hand to `learn(..., network=...)`. See `docs/networks.md`."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Network": "model",
    "combine": "modular",
    **dict.fromkeys(("train", "train_on_subsets", "prune", "choose_cutoff", "evaluate", "from_sklearn"), "public"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulewright.networks' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
