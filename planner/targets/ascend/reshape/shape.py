"""A kernel in one of its shapes, and the changes that lead from one shape to the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from planner.analysis.assumptions import Promise, parse_promises
from planner.analysis.frequency import Frequencies
from planner.ir import Function, Kernel, Op, Value
from planner.ir.inline import Cloner
from planner.ir.rewriter import Rewriter
from planner.ir.text import kernel_of
from planner.options import Options
from planner.targets.ascend.facts.addresses import Addresses


class Made(NamedTuple):
    """One use of a reshaping, for the plan to report."""

    name: str
    function: str
    line: int | None
    text: str


@dataclass(frozen=True, eq=False)
class Shape:
    """Options name the source's values, so what they say is carried along here, by value.

    `expected` has the trips of loops by their counters, where no constant gives them.
    """

    kernel: Kernel
    options: Options
    promises: Mapping[Value, Promise]
    expected: Mapping[Value, float] = field(default_factory=dict)
    made: tuple[Made, ...] = ()

    @staticmethod
    def of_source(kernel: Kernel, options: Options) -> Shape:
        promises = parse_promises(options.assume, kernel.selected(options.function))
        return Shape(kernel, options, promises)

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        return self.kernel.selected(self.options.function)

    @cached_property
    def addresses(self) -> Addresses:
        options = self.options
        return Addresses(
            self.kernel, self.functions, self.promises, options.assume_aligned, options.may_alias
        )

    @cached_property
    def frequencies(self) -> Frequencies:
        trips = {} if self.made else self.options.trips
        return Frequencies(self.kernel, self.functions, self.addresses, trips, self.expected)


class Changes:
    """What one reshaping does to a shape. It edits through `rewriter`, and says so with `made`."""

    def __init__(self, shape: Shape, name: str) -> None:
        self.shape = shape
        self.rewriter = Rewriter()
        self._name = name
        self._origins: dict[Op | Value, Op | Value] = {}
        self._expected = dict(shape.frequencies.expected)
        self._made: list[Made] = []

    def cloner(self, values: dict[Value, Value]) -> Cloner:
        """A copy of a value keeps the user's promises about it, and a copy of a loop its trips."""
        return Cloner(values, self._origins)

    def expect(self, counter: Value, trips: float) -> None:
        """How often a new loop of run-time length is expected to run."""
        self._expected[counter] = trips

    def made(self, function: Function, at: Op, text: str) -> None:
        line = at.location.line if at.location else None
        self._made.append(Made(self._name, function.name, line, text))

    def applied(self) -> Shape | None:
        """None if nothing was made."""
        if not self._made:
            return None
        old, promises = self.shape.kernel, dict(self.shape.promises)
        assert old.file is not None
        file = self.rewriter.apply(old.file)
        functions = kernel_of(file, old.source, old.target, old.limits).functions
        for copy, origin in self._origins.items():
            if isinstance(copy, Value) and isinstance(origin, Value):
                if origin in promises:
                    promises[copy] = promises[origin]
                if origin in self._expected:
                    self._expected.setdefault(copy, self._expected[origin])
        kernel = replace(old, file=file, functions=functions)
        made = (*self.shape.made, *self._made)
        return Shape(kernel, self.shape.options, promises, self._expected, made)


class Reshaping(NamedTuple):
    """`name` is what the plan reports and `--forbid` takes. `rewrite` may find nothing to do.

    `then` is a second rewrite, of what the first leaves, where the two pay only together.
    `is_safe` has the last word, on the shapes before and after.
    """

    name: str
    rewrite: Callable[[Function, Changes], None]
    then: Callable[[Function, Changes], None] | None = None
    is_safe: Callable[[Shape, Shape], bool] | None = None

    def of(self, shape: Shape) -> Shape | None:
        changes = Changes(shape, self.name)
        for function in shape.functions:
            self.rewrite(function, changes)
        first = changes.applied()
        if first and self.is_safe and not self.is_safe(shape, first):
            return None
        if self.then is None:
            return first
        second = Reshaping(self.name, self.then).of(first or shape)
        return second or first
