"""Gives each value of a function the name that it is printed with."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from planner.ir.ops import Op, Value

_UNSAFE = re.compile(r"\W", re.ASCII)


class Names(dict[Value, str]):
    """A value of the source keeps its name. A new one takes its stem, with a number if need be."""

    def __init__(self, ops: Iterable[Op]) -> None:
        for op in ops:
            for region in op.regions:
                for block in region.blocks:
                    self.update({a: a.name for a in block.arguments if not a.is_new})
            for result in _kept(op.results):
                self[result] = result.name
        self._taken = {name.partition("#")[0] for name in self.values()}
        self._stems: dict[str, str] = {}
        self._suffixes: dict[str, int] = {}

    def __missing__(self, value: Value) -> str:
        if value.name not in self._stems:
            self._stems[value.name] = _legal(value.name)
        name = stem = self._stems[value.name]
        while name in self._taken:
            suffix = self._suffixes[stem] = self._suffixes.get(stem, 0) + 1
            name = f"{stem}_{suffix}"
        self._taken.add(name)
        self[value] = name
        return name


def _legal(wanted: str) -> str:
    stem = _UNSAFE.sub("_", wanted) or "v"
    return f"v{stem}" if stem[0].isdigit() else stem


def _kept(results: Sequence[Value]) -> Iterator[Value]:
    """`%r#1` keeps its name only while it still follows `%r#0`."""
    previous = ""
    for result in results:
        if result.is_new:
            previous = ""
            continue
        group, _, number = result.name.partition("#")
        is_in_place = number in ("", "0") or previous == f"{group}#{int(number) - 1}"
        previous = result.name if is_in_place else ""
        if is_in_place:
            yield result


def result_list(names: Sequence[str]) -> str:
    """`%a, %r:2`, for the results `a`, `r#0` and `r#1`."""
    if len(names) == 1:
        return f"%{names[0].partition('#')[0]}"
    if not any("#" in name for name in names):
        return ", ".join([f"%{name}" for name in names])
    groups = Counter(name.partition("#")[0] for name in names)
    return ", ".join(f"%{name}:{n}" if n > 1 else f"%{name}" for name, n in groups.items())
