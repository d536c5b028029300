"""Makes a kernel of an MLIR file, by finding its functions and checking their control flow."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import islice

from planner.errors import InputError, Source
from planner.ir.dialects.func import FUNCTIONS, SIGNATURE
from planner.ir.function import Function
from planner.ir.joins import joins
from planner.ir.kernel import Kernel
from planner.ir.ops import Op, Region
from planner.ir.text.reader import read_file
from planner.ir.types import Type
from planner.limits import Limits

_SPLIT = re.compile(r"^// -----\s*$", re.MULTILINE)
_BANNER = re.compile(r"^[/*\- ]+IR Dump (?:After|Before)", re.MULTILINE)


def read_mlir(source: Source, target: str, limits: Limits) -> Kernel:
    if second := next(islice(_BANNER.finditer(source.text), 1, None), None):
        message = "a second IR dump starts here"
        raise InputError(message, source.at(second.start()), "keep only the dump to plan")
    return kernel_of(read_file(source, limits), source, target, limits)


def kernel_of(file: Region, source: Source, target: str, limits: Limits) -> Kernel:
    """`file` was read from `source`, or is a rewrite or a translation of it."""
    functions = tuple(_functions(source, file))
    if not functions:
        raise InputError("the file defines no function", source.at(0))
    seen: set[tuple[int, str]] = set()
    for function in functions:
        if (function.module, function.name) in seen:
            raise InputError(f"@{function.name} is defined twice", function.location)
        seen.add((function.module, function.name))
        joins(function)
    return Kernel(target, "mlir", source, functions, file, limits=limits)


def _functions(source: Source, file: Region) -> Iterator[Function]:
    splits = [match.start() for match in _SPLIT.finditer(source.text)]
    numbers: dict[tuple[Op | None, int], int] = {}

    def visit(region: Region, module: Op | None) -> Iterator[Function]:
        for op in (op for block in region.blocks for op in block.ops):
            if op.name not in FUNCTIONS:
                for inner in op.regions:
                    yield from visit(inner, op)
            elif op.regions and (op.regions[0].entry.ops or op.regions[0].entry.arguments):
                section = bisect(splits, op.location.offset if op.location else 0)
                yield _function(op, numbers.setdefault((module, section), len(numbers)))

    return visit(file, None)


def _returns(end: Op, declared: Sequence[Type]) -> bool:
    """Nothing is known of a value whose type is `none`."""
    returned = [value.type for value in end.operands]
    if len(returned) != len(declared):
        return False
    is_vague = any(type_.name == "none" for type_ in returned)
    return is_vague or all(map(Type.is_like, returned, declared))


def _function(op: Op, module: int) -> Function:
    attributes, body = op.attributes, op.regions[0]
    results = attributes["result_types"]
    for block in body.blocks:
        end = block.ops[-1] if block.ops else op
        if not end.successors and not end.name.endswith(".return"):
            raise InputError("a function's block must end in a return or a branch", end.location)
        if not end.successors and not _returns(end, results):
            message = f"the function declares the results ({', '.join(map(str, results))})"
            raise InputError(message, end.location)
    return Function(
        name=attributes["sym_name"],
        body=body,
        result_types=results,
        result_attributes=attributes.get("res_attrs") or tuple({} for _ in results),
        attributes={key: value for key, value in attributes.items() if key not in SIGNATURE},
        public=attributes.get("sym_visibility", "public") == "public",
        location=op.location,
        op=op,
        module=module,
    )
