"""How large and how deep rules may be."""

from __future__ import annotations

from collections.abc import Container, Iterable

from rulewright.errors import RuleError
from rulewright.grammar import model as m
from rulewright.grammar.walk import children

MAX_TEXT = 100_000_000  # characters
MAX_BLOCK_DEPTH = 100
MAX_CONDITION_DEPTH = 40

BLOCKS_TOO_DEEP = f"Blocks nest more than {MAX_BLOCK_DEPTH} deep here, which is the limit."
CONDITION_TOO_DEEP = f"This nests more than {MAX_CONDITION_DEPTH} deep, which is the limit."


def check_depth(statements: Iterable[m.Node], skip: Container[int] = ()) -> None:
    """Refuse what nests too deep for the passes that recurse. This one does not.

    `skip` has the `id`s of nodes that are known to be within the limits.
    """
    stack = [(statement, 0, 0) for statement in statements]
    while stack:
        node, blocks, depth = stack.pop()
        if isinstance(node, m.Rule):
            blocks, depth = blocks + 1, 0
        if blocks > MAX_BLOCK_DEPTH or depth > MAX_CONDITION_DEPTH:
            raise RuleError(BLOCKS_TOO_DEEP if blocks > MAX_BLOCK_DEPTH else CONDITION_TOO_DEEP, node.place)
        stack += [(child, blocks, depth + 1) for child in children(node) if id(child) not in skip]
