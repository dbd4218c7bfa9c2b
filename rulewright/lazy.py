"""Packages whose public names are imported on first use.

Such a package lists its names in `__init__.pyi`, one `from MODULE import NAME as NAME` each. Editors and type checkers
read that stub, and so does this module, so the two cannot disagree. It is the convention of Scientific Python's SPEC 1,
but the stub is read on the first lookup, so that importing the package costs nothing.
"""

import sys
from collections.abc import Callable
from functools import cache


def attach(package: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the package with this name."""

    def names() -> list[str]:
        return sorted(_homes(package))

    def look_up(name: str) -> object:
        if name == "__all__":
            return names()
        if name not in _homes(package):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        # As in a `from` statement, the name may be a submodule that is not yet imported.
        value = getattr(__import__(_homes(package)[name], fromlist=[name]), name)
        setattr(sys.modules[package], name, value)
        return value

    return look_up, names


@cache
def _homes(package: str) -> dict[str, str]:
    """The module that each of the package's public names comes from."""
    import ast
    from pkgutil import get_data

    stub = ast.parse(get_data(package, "__init__.pyi") or b"")
    imports = [statement for statement in stub.body if isinstance(statement, ast.ImportFrom)]
    return {alias.name: str(statement.module) for statement in imports for alias in statement.names}
