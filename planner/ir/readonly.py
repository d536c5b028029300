"""A dict that refuses changes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn


class ReadOnly(dict[str, Any]):
    """Unlike a mapping proxy it can be pickled, and networkx and json take it for a dict."""

    __slots__ = ()

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a kernel cannot be changed; work on a copy")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadOnly, (dict(self),)


EMPTY = ReadOnly()


def protect(owner: Any, attributes: Mapping[str, Any]) -> None:
    """Give a frozen dataclass its own read-only copy of its attributes."""
    object.__setattr__(owner, "attributes", ReadOnly(attributes) if attributes else EMPTY)
