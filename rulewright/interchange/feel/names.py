"""Our names as FEEL can spell them."""

from __future__ import annotations

import re

from rulewright.interchange.feel.syntax import RESERVED

_PLAIN = re.compile(r"[^\W\d]\w*(?:[ -][^\W\d]\w*)*")


def feel_name(name: str) -> str:
    """The name itself if it is plain words, none of them FEEL's own. Otherwise it is one word, with underscores."""
    if _PLAIN.fullmatch(name) and RESERVED.isdisjoint(re.split("[ -]", name)):
        return name
    word = re.sub(r"\W", "_", name)
    return word if _PLAIN.fullmatch(word) and word not in RESERVED else f"_{word}"


def is_renamed(before: str, after: str) -> bool:
    """Whether an export may have given this name for that one. It adds underscores until a name is free."""
    return after.rstrip("_") == feel_name(before).rstrip("_")
