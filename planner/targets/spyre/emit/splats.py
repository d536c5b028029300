"""Gives a generic the constants of its body as inputs, where upstream's tools need that.

ktir-cpu takes no scalar in a maximum, a minimum or a power, and the scheduler's older revisions
take no constant in a body at all. So `relu(x)` is

    %zero = arith.constant dense<0.0> : tensor<1x4x64xf16>
    %y = linalg.generic ins(%x, %zero) { arith.maximumf %x_in, %zero_in }
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from planner.ir import Op, Region
from planner.ir.builder import Builder
from planner.ir.dialects import arith, linalg
from planner.targets.spyre.emit.generic import blank

_TAKE_NO_SCALAR = ("arith.maximumf", "arith.minimumf", "math.powf")


def kernel_with_splats(kernel: Op) -> Op:
    body = kernel.regions[0].entry
    ops = tuple(new for op in body.ops for new in with_splats(op))
    return replace(kernel, regions=(Region((replace(body, ops=ops),)),))


def with_splats(op: Op, readers: Collection[str] = _TAKE_NO_SCALAR) -> list[Op]:
    """The splats and then the generic, or any other op by itself. `readers` name ops in it."""
    if op.name != "linalg.generic" or linalg.REDUCTION in linalg.Structured(op).iterators:
        return [op]
    generic = linalg.Structured(op)
    body, count = generic.body, len(generic.inputs)
    needed = {v for inner in body.ops if inner.name in readers for v in inner.operands}
    needed = {value for value in needed if value.type.is_float}
    moved = [inner for inner in body.ops if arith.Constant.of(inner) and inner.result in needed]
    if not moved:
        return [op]
    builder, result = Builder(), op.results[0]
    splats = [
        blank(
            builder,
            replace(result.type, element=constant.result.type),
            f"{result.name}_splat",
            constant.attributes["value"],
        )
        for constant in moved
    ]
    arguments = (*body.arguments[:count], *(c.result for c in moved), *body.arguments[count:])
    body = replace(body, arguments=arguments, ops=tuple(o for o in body.ops if o not in moved))
    maps = generic.maps
    structure = {
        "operandSegmentSizes": (count + len(splats), len(generic.outputs)),
        "indexing_maps": (*maps[:count], *[maps[count]] * len(splats), *maps[count:]),
    }
    operands = (*generic.inputs, *splats, *generic.outputs)
    attributes = {**op.attributes, **structure}
    new = replace(op, operands=operands, attributes=attributes, regions=(Region((body,)),))
    return [*builder.take(), new]
