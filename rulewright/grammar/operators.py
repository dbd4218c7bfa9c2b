"""What the operators of the language do, on single values and on numpy arrays alike.

Missing values and division by zero are left to the caller, since each back end holds them in its own way.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import add, eq, ge, gt, le, lt, mul, ne, sub, truediv
from typing import Any, TypeAlias

from rulewright.grammar.model import Operator

Operation: TypeAlias = Callable[[Any, Any], Any]

ARITHMETIC: dict[str, Operation] = {"+": add, "-": sub, "*": mul, "/": truediv}
RANKING: dict[str, Operation] = {"<": lt, "<=": le, ">": gt, ">=": ge}  # The comparisons that need an order.
OPERATORS: dict[str, Operation] = {"=": eq, "!=": ne, **RANKING}

# `a op b` is `b MIRRORED[op] a`.
MIRRORED: dict[str, Operator] = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Where neither side is missing, `not a op b` is `a NEGATED[op] b`.
NEGATED: dict[str, Operator] = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
