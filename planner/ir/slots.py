"""A quicker `__init__` for the frozen dataclasses of which a kernel has many thousands.

The one that `dataclass` writes calls `object.__setattr__` for each field, which looks the field's
slot up by name every time. This one has the slots at hand, and takes half as long.
"""

from __future__ import annotations

from dataclasses import fields
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type[Any])


def quick_init(cls: _Class) -> _Class:
    """Goes above `@dataclass(frozen=True, slots=True)`. Defaults must be plain values."""
    names = [field.name for field in fields(cls)]
    lines = [f"set_{name}(self, {name})" for name in names]
    if hasattr(cls, "__post_init__"):
        lines.append("self.__post_init__()")
    scope = {f"set_{name}": getattr(cls, name).__set__ for name in names}
    exec(f"def __init__(self, {', '.join(names)}): {'; '.join(lines)}", scope)
    init = scope["__init__"]
    init.__defaults__, init.__qualname__ = cls.__init__.__defaults__, cls.__init__.__qualname__
    cls.__init__ = init
    return cls
