"""Gives each value of a function the name that it is printed with."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from planner.ir.ops import Op, Value

_UNSAFE = re.compile(r"\W", re.ASCII)


class Names:
    """A value of the source keeps its name. A new one takes its stem, with a number if need be."""

    def __init__(self, ops: Iterable[Op]) -> None:
        self._names: dict[Value, str] = {}
        for op in ops:
            for region in op.regions:
                for block in region.blocks:
                    self._names |= {a: a.name for a in block.arguments if not a.is_new}
            for result in _kept(op.results):
                self._names[result] = result.name
        self._taken = {name.partition("#")[0] for name in self._names.values()}
        self._suffixes: Counter[str] = Counter()

    def __getitem__(self, value: Value) -> str:
        if value not in self._names:
            self._names[value] = self._fresh(value.name)
        return self._names[value]

    def _fresh(self, wanted: str) -> str:
        stem = _UNSAFE.sub("_", wanted) or "v"
        name = stem = f"v{stem}" if stem[0].isdigit() else stem
        while name in self._taken:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self._taken.add(name)
        return name


def _kept(results: Sequence[Value]) -> Iterator[Value]:
    """`%r#1` keeps its name only while it still follows `%r#0`."""
    previous = ""
    for result in results:
        group, _, number = result.name.partition("#")
        is_in_place = number in ("", "0") or previous == f"{group}#{int(number) - 1}"
        previous = ""
        if is_in_place and not result.is_new:
            previous = result.name
            yield result


def result_list(names: Sequence[str]) -> str:
    """`%a, %r:2`, for the results `a`, `r#0` and `r#1`."""
    if len(names) == 1:
        return f"%{names[0].partition('#')[0]}"
    groups = Counter(name.partition("#")[0] for name in names)
    return ", ".join(f"%{name}:{n}" if n > 1 else f"%{name}" for name, n in groups.items())
