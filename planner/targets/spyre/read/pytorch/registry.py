"""The rules, by the name of their ATen op, or by `namespace.name` for an op from elsewhere.

A rule takes the writer and then the op's own arguments. It raises NoRuleError for a use that it
does not cover, which leaves the op to PyTorch's decomposition.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

Rule = Callable[..., Any]
RULES: dict[str, Rule] = {}
_Rule = TypeVar("_Rule", bound=Rule)


def rule(*names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register
