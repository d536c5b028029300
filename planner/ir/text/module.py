"""Finds the functions of an MLIR file, and the target that it is written for."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from planner.errors import InputError, Notice, Source
from planner.ir import Function, Kernel, Op, Type
from planner.ir.joins import joins
from planner.ir.readonly import protect
from planner.ir.text.header import FUNCTIONS
from planner.ir.text.reader import read_ops
from planner.ir.text.types import parse_type, split_parameters
from planner.limits import Limits

_SPLIT = re.compile(r"^// -----\s*$", re.MULTILINE)
_BANNER = re.compile(r"^[/*\- ]+IR Dump (?:After|Before)", re.MULTILINE)
_COMMENT = re.compile(r"//[^\n]*")
_STRUCTURAL = frozenset(
    ("sym_name", "sym_visibility", "function_type", "result_types", "res_attrs", "arg_attrs")
)
# The first pattern found decides; plain linalg and arith are Spyre's.
_TARGET_MARKS = (
    ("ascend", re.compile(r"\bpto\.")),
    ("spyre", re.compile(r"\b(ktdp\.|spyreop\.|tt\.spyre_|tt\.make_tensor_desc|element_arrange)")),
    ("memref", re.compile(r"\btts?\.|\bmemref\.")),
)


def read_mlir(source: Source, target: str | None, limits: Limits) -> Kernel:
    if second := next(islice(_BANNER.finditer(source.text), 1, None), None):
        message = "a second IR dump starts here"
        raise InputError(message, source.at(second.start()), "keep only the dump to plan")
    ops = read_ops(source, limits)
    functions = tuple(_functions(source, ops))
    if not functions:
        raise InputError("the file defines no function", source.at(0))
    seen: set[tuple[int, str]] = set()
    for function in functions:
        if (function.module, function.name) in seen:
            raise InputError(f"@{function.name} is defined twice", function.location)
        seen.add((function.module, function.name))
        joins(function)
    found = _target_of(source)
    target, warnings = target or found, []
    if found == "ascend" != target:
        message = f"this file has pto ops or types, so it is not for the target {target}"
        raise InputError(message, source.at(0), "leave --target out")
    if target == "ascend" != found:
        message = "this file has no pto ops or types, so Ascend has nothing to plan"
        warnings.append(Notice(message, source.at(0), "leave --target out"))
    return Kernel(target, "mlir", source, functions, ops, warnings=tuple(warnings), limits=limits)


def _target_of(source: Source) -> str:
    code = _COMMENT.sub("", source.text)
    return next((target for target, mark in _TARGET_MARKS if mark.search(code)), "spyre")


def _functions(source: Source, ops: Sequence[Op]) -> Iterator[Function]:
    splits = [match.start() for match in _SPLIT.finditer(source.text)]
    numbers: dict[tuple[Op | None, int], int] = {}

    def visit(op: Op, module: Op | None) -> Iterator[Function]:
        if op.name in FUNCTIONS:
            if op.regions and (op.regions[0].entry.ops or op.regions[0].entry.arguments):
                section = bisect(splits, op.span.start)
                yield _function(op, numbers.setdefault((module, section), len(numbers)))
            return
        for region in op.regions:
            for block in region.blocks:
                for inner in block.ops:
                    yield from visit(inner, op)

    for op in ops:
        yield from visit(op, None)


def _function(op: Op, module: int) -> Function:
    attributes, body = op.attributes, op.regions[0]
    if not isinstance(attributes.get("sym_name"), str):
        raise InputError("this function has no name", op.location)
    results = _generic_results(op) if op.generic else attributes["result_types"]
    for argument, extra in zip(body.entry.arguments, _dictionaries(op, "arg_attrs"), strict=False):
        protect(argument, {**argument.attributes, **extra})
    for block in body.blocks:
        end = block.ops[-1] if block.ops else op
        if not end.successors and not end.name.endswith(".return"):
            raise InputError("a function's block must end in a return or a branch", end.location)
        returned = [replace(value.type, params=()) for value in end.operands]
        if not end.successors and returned != [replace(t, params=()) for t in results]:
            message = f"the function declares the results ({', '.join(map(str, results))})"
            raise InputError(message, end.location)
    return Function(
        name=attributes["sym_name"],
        body=body,
        result_types=results,
        result_attributes=_dictionaries(op, "res_attrs") or tuple({} for _ in results),
        attributes={key: value for key, value in attributes.items() if key not in _STRUCTURAL},
        public=attributes.get("sym_visibility", "public") == "public",
        location=op.location,
        op=op,
        module=module,
    )


def _dictionaries(op: Op, name: str) -> tuple[dict[str, Any], ...]:
    found = op.attributes.get(name, ())
    if not isinstance(found, tuple) or not all(isinstance(entry, dict) for entry in found):
        raise InputError(f"{name} must be a list of dictionaries", op.location)
    return found


def _generic_results(op: Op) -> tuple[Type, ...]:
    _, arrow, results = str(op.attributes.get("function_type", "")).rpartition(") ->")
    if not arrow:
        raise InputError("this function has no function_type", op.location)
    listed = results.strip().removeprefix("(").removesuffix(")")
    return tuple(parse_type(text) for text in split_parameters(listed) if text)
