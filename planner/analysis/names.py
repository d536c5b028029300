"""How options name a value: `%x` for all of that name, `@f:%x` for those of one function."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from planner.errors import InputError, Notice, suggest
from planner.ir import Function, Value

QUALIFIER = r'@(?:"[^"]*"|[^:"]+?)\s*:\s*'
_NAME = re.compile(rf"\s*(?P<function>{QUALIFIER})?%?(?P<value>.*?)\s*", re.DOTALL)


class Name(NamedTuple):
    function: str | None
    value: str

    @staticmethod
    def parse(text: str) -> Name:
        match = _NAME.fullmatch(text)
        assert match is not None, "any text is at least a value's name"
        function = match["function"] and match["function"][1:].rstrip()[:-1].strip().strip('"')
        return Name(function, match["value"])

    def __str__(self) -> str:
        if self.function is None:
            return f"%{self.value}"
        function = f'"{self.function}"' if ":" in self.function else self.function
        return f"@{function}:%{self.value}"

    def means(self, function: Function, value_name: str) -> bool:
        return value_name == self.value and self.function in (None, function.name)

    def within(self, functions: Sequence[Function]) -> Sequence[Function]:
        """Those of some functions in which to look for the value."""
        found = [function for function in functions if self.function in (None, function.name)]
        if not found:
            hint = suggest(self.function or "", (function.name for function in functions))
            raise InputError(f"{self}: no function @{self.function} is planned", hint=hint)
        return found

    def values(
        self, functions: Sequence[Function], fits: Callable[[Value], bool] = lambda _: True
    ) -> list[tuple[Function, Value]]:
        within = self.within(functions)
        return [(f, v) for f in within for v in f.values if v.name == self.value and fits(v)]


def name_of(value: Value, functions: Sequence[Function]) -> Name:
    """The shortest name that means this value and none of another function."""
    homes = [function for function, _ in Name(None, value.name).values(functions)]
    if len(set(homes)) < 2:
        return Name(None, value.name)
    return Name(next(f.name for f in homes if value in f.block_of), value.name)


def ambiguity(option: str, name: Name, meant: Iterable[tuple[Function, Value]]) -> Notice | None:
    """A warning if a name means several values, which MLIR's own numbering makes common."""
    homes = [(function.name, value) for function, value in meant]
    if len(homes) < 2:
        return None
    functions = list(dict.fromkeys(function for function, _ in homes))
    where = ", ".join(f"@{function}" for function in functions)
    message = f"{option} is ambiguous: it applies to all {len(homes)} values {name} in {where}"
    hint = f"write {Name(functions[0], name.value)}" if len(functions) > 1 else "rename one"
    return Notice(message, homes[1][1].location, hint)
