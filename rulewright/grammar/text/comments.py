"""Ties each comment to the statement, rule or line that it speaks of, so that printing keeps it."""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence

from rulewright.grammar import model as m
from rulewright.grammar.walk import walk

# The empty choices are for Python before 3.11.5, which loses its place when a round of a possessive repeat fails.
_COMMENT = re.compile(r'(?:"(?:\\.|[^"\\]|)*+"|`(?:\\.|[^`\\]|)*+`|<[\w+.-]+:[^\s<>"`]*>|[^#"`]|)*+#(.*)')


def attach_comments(statements: Sequence[m.Node], text: str) -> None:
    """Set `comments` on freshly parsed nodes."""
    if "#" not in text or not statements:
        return
    hosts = [n for top in statements for n in walk(top) if n is top or isinstance(n, m.Rule | m.Line | m.Chance)]
    starts = [host.place.line if host.place else 0 for host in hosts]
    found: dict[int, dict[str, list[str]]] = defaultdict(lambda: {"above": [], "beside": [], "below": []})
    closing = True  # Read from the end, to know whether a comment is the last thing in its block.
    for number, line in reversed(list(enumerate(text.split("\n"), 1))):
        comment = _COMMENT.match(line) if "#" in line else None
        code = (line[: comment.start(1) - 1] if comment else line).strip()
        if comment:
            following = bisect(starts, number)  # the first host that starts after this line
            if following > 0 and (code or closing or following == len(hosts)):
                host, side = following - 1, "beside" if code else "below"
            else:
                host, side = following, "above"
            found[host][side].append("".join(char if char.isprintable() else " " for char in comment[1]))
        closing = code.startswith(("}", 'seal "')) if code else closing
    for index, sides in found.items():
        above, beside, below = ([comment.rstrip() for comment in reversed(side)] for side in sides.values())
        last = beside.pop() if beside else None
        object.__setattr__(hosts[index], "comments", m.Comments((*above, *beside), last, tuple(below)))
