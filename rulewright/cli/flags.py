"""The settings that messages name, spelt for the command line."""

from __future__ import annotations

import shlex

from rulewright.spelling import Remedy, Setting, Widening


def as_flags(remedy: Remedy) -> str:
    """The remedy as it is typed in a shell. A setting's flag is its keyword, with hyphens."""
    match remedy:
        case Setting("codes", dict(codes)):
            return " ".join(
                f"--codes {shlex.quote(name + '=' + ','.join(map(str, each)))}" for name, each in codes.items()
            )
        case Setting("missing", dict(codes)):
            return " ".join(
                f"--missing {shlex.quote(f'{name}={code}')}" for name, each in codes.items() for code in each
            )
        case Setting(keyword, value):
            flag = "--" + keyword.replace("_", "-")
            if value is False:
                return "--no-" + flag.removeprefix("--")
            if value is None or value is True:
                return flag
            # A bare mark would be taken for the sentence's own.
            return f'{flag} "{value}"' if value in (".", ",") else f"{flag} {shlex.quote(str(value))}"
        case Widening():
            words = ["rulewright", "declare", remedy.kb, remedy.attribute]
            words += [f"--allow={value}" for value in remedy.more_values]
            if remedy.optional:
                words.append("--optional")
            if remedy.fractions:
                words.append("--fractions")
            return shlex.join(words)
