"""Finding a name that is not taken yet, for a column, a score or a table."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import count

from rulewright.records.notation import fold


def free_name(wanted: str, taken: Container[str], suffix: str = "_", key: Callable[[str], str] = str) -> str:
    """`wanted`, with `suffix` after it as often as it takes. `key` gives the form in which `taken` holds names."""
    while key(wanted) in taken:
        wanted += suffix
    return wanted


def numbered(name: str) -> Iterator[str]:
    """The names to try for one more of something: `age`, `age_2`, `age_3` and so on."""
    yield name
    for number in count(2):
        yield f"{name}_{number}"


def kept_names(given: Sequence[str], added: Iterable[str]) -> list[str]:
    """What a table's own columns are called once others are added. One that has a new one's name is `NAME_given`.

    Letter case does not tell names apart here, since it does not in SQL, in Spark or when the table is read again.
    """
    ours = set(map(fold, added))
    taken = ours | set(map(fold, given))
    names = []
    for name in given:
        if fold(name) in ours:
            name = free_name(name.strip(), taken, "_given", key=fold)
            taken.add(fold(name))
        names.append(name)
    return names


def given_columns(names: Sequence[str]) -> list[str]:
    """A table's columns without those that deciding it has added, which run from the first decision to the end."""
    present = set(names)
    if "problem" in present:
        for place, name in enumerate(names):
            if f"{name}_rule" in present:
                return list(names[:place])
    return list(names)
