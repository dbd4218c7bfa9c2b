"""The stored versions that a comparison may name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rulewright.engine.snapshot import Snapshot, Source
from rulewright.errors import DataError
from rulewright.kb.store import KnowledgeBase, holds_rules


@contextmanager
def both_sides(
    old: Source, new: Source | None, old_version: int | None, new_version: int | None
) -> Iterator[tuple[Snapshot, Snapshot]]:
    """The two sides of `diff`. A knowledge base that is opened for a version stays open, as its facts may be read."""
    with ExitStack() as opened:
        if new is None:
            new = old = _knowledge_base(old, opened)
            if old_version is None:
                old_version = _version_before(old, new_version)
        yield _side(old, old_version, opened), _side(new, new_version, opened)


def _side(source: Source, version: int | None, opened: ExitStack) -> Snapshot:
    if version is None:
        return Snapshot.of(source)
    return Snapshot(_knowledge_base(source, opened).version(version))


def _version_before(kb: KnowledgeBase, version: int | None) -> int:
    """The number of the version before this one, or before the current one."""
    numbers = [each.number for each in kb.versions()]
    earlier = numbers[:-1] if version is None else [number for number in numbers if number < version]
    if not earlier:
        raise DataError(f"{kb.path or 'The knowledge base'} has no earlier version to compare with.")
    return earlier[-1]


def _knowledge_base(source: Source, opened: ExitStack) -> KnowledgeBase:
    if isinstance(source, KnowledgeBase):
        return source
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"Only a knowledge base or its path has versions, not a {type(source).__name__}.")
    if holds_rules(Path(source).expanduser()):
        raise DataError(f"{source} is a file of rules, which has no versions. Give two files, or a knowledge base.")
    return opened.enter_context(KnowledgeBase(source, create=False))
