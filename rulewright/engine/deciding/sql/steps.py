"""Values that are worked out once and read by name, in steps, each of which reads only those before it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from rulewright.records.names import numbered

LONGEST_WORD = 40  # With a prefix and a number, a name stays within PostgreSQL's 63 bytes.
# Planning slows with each step, and Spark gives up after a few dozen. So past this many, values share steps.
MOST_OWN_STEPS = 12


@dataclass
class Step:
    name: str
    comment: str
    values: dict[str, str] = field(default_factory=dict)


class Steps:
    """The steps so far.

    Args:
        taken: Names of columns and tables, which no name made here may hide.
        as_structs: Whether each step is one struct, so that its values are read as `step.value`.
        in_record: Whether all the steps add their values, or their structs, to one struct, which is named by `record`.
    """

    def __init__(self, taken: Iterable[str], as_structs: bool = False, in_record: bool = False) -> None:
        self.steps: list[Step] = []
        self.as_structs = as_structs
        self._taken = {name.lower() for name in taken}
        self.record = self.free("rw") if in_record else None
        self._title, self._comment, self._first = "", "", 0
        self._positions: dict[str, int] = {}  # The step that holds each name.
        self._known: dict[tuple[str, str], str] = {}

    def begin(self, title: str, comment: str) -> None:
        """Put the next values in steps of their own or, once there are many, in the first that they can go in."""
        self._title, self._comment = title, comment
        self._first = len(self.steps) if len(self.steps) < MOST_OWN_STEPS else 0

    def name(self, title: str, value: str) -> str:
        """Add a value to the first step since `begin` that follows all that it reads. Gives the SQL that reads it."""
        if (title, value) not in self._known:
            read = [name for name in re.findall(r"rw_\w+", value) if name in self._positions]
            position = max([self._first, *(self._positions[name] + 1 for name in read)])
            if position == len(self.steps):
                step_name = self.free(f"rw {self._title}" if self.as_structs else self._title)
                self.steps.append(Step(step_name, self._comment))
                self._comment = ""
            step, name = self.steps[position], self.free(f"rw {title}")
            step.values[name], self._positions[name] = value, position
            holder = ".".join(filter(None, (self.record, step.name if self.as_structs else None)))
            self._known[title, value] = f"{holder}.{name}" if holder else name
        return self._known[title, value]

    def free(self, title: str) -> str:
        """A name like the title that needs no quotes, and that nothing else has."""
        word = re.sub("[^a-z0-9]+", "_", title.lower())[:LONGEST_WORD]
        name = next(name for name in numbered(word) if name not in self._taken)
        self._taken.add(name)
        return name
