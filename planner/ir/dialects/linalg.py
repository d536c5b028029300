"""Structured ops. A named op, such as `linalg.matmul`, has no region: its name says it all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from planner.ir.affine import AffineMap
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.ir.builder import Builder
from planner.ir.dialects.view import View
from planner.ir.ops import Block, Op, Region, Value

PARALLEL, REDUCTION = "parallel", "reduction"
WITH_BODY = ("linalg.generic", "linalg.reduce", "linalg.map")
LISTS = {
    "linalg.reduce": "dimensions",
    "linalg.broadcast": "dimensions",
    "linalg.transpose": "permutation",
    "linalg.softmax": "dimension",
}
"""The ops that list some dimensions, and the attribute that holds them."""


class Structured(View):
    """Any op with `ins` and `outs`."""

    @classmethod
    def of(cls, op: Op | None) -> Self | None:
        is_linalg = op is not None and op.dialect == "linalg"
        return cls(op) if op and is_linalg and "operandSegmentSizes" in op.attributes else None

    @property
    def inputs(self) -> tuple[Value, ...]:
        return self.op.operands[: self.op.attributes["operandSegmentSizes"][0]]

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self.op.operands[len(self.inputs) :]

    @property
    def maps(self) -> tuple[AffineMap, ...]:
        """One for each operand; none where a named op leaves them to its name."""
        return tuple(self.op.attributes.get("indexing_maps", ()))

    @property
    def iterators(self) -> tuple[str, ...]:
        """Of a generic."""
        return tuple(self.op.attributes["iterator_types"])

    @property
    def body(self) -> Block:
        """Of an op of `WITH_BODY`."""
        return self.op.regions[0].entry

    @property
    def dimensions(self) -> tuple[int, ...]:
        """Of an op of `LISTS`."""
        return tuple(self.op.attributes[LISTS[self.op.name]])


class Index(View):
    NAMES = ("linalg.index",)

    @property
    def dim(self) -> int:
        return int(self.op.attributes["dim"])


def named(
    builder: Builder,
    name: str,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    attributes: Attributes = NO_ATTRIBUTES,
    regions: Sequence[Region] = (),
    stem: str | None = None,
) -> Op:
    """Adds a structured op. It has a result for each output that is a tensor."""
    types = [output.type for output in outputs if output.type.name == "tensor"]
    counted = {"operandSegmentSizes": (len(inputs), len(outputs)), **attributes}
    return builder.op(name, [*inputs, *outputs], types, counted, regions, stem)


def generic(
    builder: Builder,
    inputs: Sequence[tuple[Value, AffineMap]],
    outputs: Sequence[tuple[Value, AffineMap]],
    iterators: Sequence[str],
    body: Region,
    attributes: Attributes = NO_ATTRIBUTES,
    stem: str | None = None,
) -> Op:
    """Adds a `linalg.generic`, from operands that are each paired with their map."""
    maps = tuple(index_map for _, index_map in (*inputs, *outputs))
    loops = {"indexing_maps": maps, "iterator_types": tuple(iterators), **attributes}
    ins, outs = [value for value, _ in inputs], [value for value, _ in outputs]
    return named(builder, "linalg.generic", ins, outs, loops, [body], stem)
