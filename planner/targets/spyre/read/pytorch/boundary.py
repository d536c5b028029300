"""Writes a traced model as a JSON graph, with its boundary: inputs, weights, outputs, layouts."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch

from planner.errors import InputError, suggest
from planner.limits import Limits
from planner.targets.spyre.layouts.names import ANY, STANDARD
from planner.targets.spyre.read.pytorch.aliasing import Aliases
from planner.targets.spyre.read.pytorch.program import Argument, Program, Role, join, leaves, untie
from planner.targets.spyre.read.pytorch.translating import Translator, check_static
from planner.targets.spyre.read.pytorch.writer import GraphWriter, Tensor

_VIEWS = ("transpose", "reshape", "slice", "broadcast")


def graph_text(program: Program, layouts: Mapping[str, str], limits: Limits) -> str:
    """The graph's JSON, with one entry a line."""
    writer = GraphWriter((argument.name for argument in program.arguments), limits)
    values, changed, returned = _translate(program, writer)
    outputs = [*changed.values(), *returned]
    if not outputs:
        raise InputError(f"{program.name} returns no tensor")
    needed = writer.needed_by(outputs)
    ops = [tensor for tensor in writer.ops if tensor in needed]
    tensors = [
        (argument, x)
        for argument, x in zip(program.arguments, values, strict=True)
        if isinstance(x, Tensor) and x.op is None and 0 not in x.shape
    ]
    passed = [x for argument, x in tensors if argument.passed]
    held = [x for argument, x in tensors if not argument.passed and x in needed]
    inputs = [*passed, *(_sent_transposed(x, ops, outputs) for x in held)]
    keys = ["output"] if len(outputs) == 1 else [f"output{at}" for at in range(len(outputs))]
    known = [*(x.name for _, x in tensors), *(x.name for x in inputs), *keys]
    for key in layouts:
        if key not in known:
            message = f"layouts: {program.name} has no tensor {key}"
            raise InputError(message, hint=suggest(str(key), known))

    activations = [x for argument, x in tensors if argument.role is Role.INPUT]
    weights = [x for x in inputs if x not in activations]
    tables = [x for argument, x in tensors if argument.role is Role.TABLE]
    free = [x for x in (*tables, *_matrices(weights, ops)) if x not in changed]
    chosen = {**{x.name: ANY for x in free}, **_cache_layouts(changed, ops), **layouts}
    for key, x in zip(keys, changed, strict=False):  # The next call reads what this one wrote.
        if x.name in chosen:
            chosen.setdefault(key, chosen[x.name])

    def laid_out(key: str, **entry: Any) -> dict[str, Any]:
        return entry | ({"layout": chosen[key]} if key in chosen else {})

    def declared(x: Tensor) -> dict[str, Any]:
        entry = laid_out(x.name, name=x.name, dtype=x.dtype, shape=x.shape)
        # `to_device` must be able to apply the plan. Only a float that the user has freed may
        # be one that an earlier kernel left staggered.
        is_free_by_default = x in free and x.name not in layouts
        is_free_integer = x.dtype == "i32" and layouts.get(x.name) == ANY
        return entry | ({"from_host": True} if is_free_by_default or is_free_integer else {})

    sections = {
        "inputs": [declared(x) for x in inputs],
        "ops": [tensor.entry() for tensor in ops],
        "outputs": [laid_out(key, value=x.name) for key, x in zip(keys, outputs, strict=True)],
    }
    members = ['"format": 1', '"target": "spyre"', f'"name": {json.dumps(program.name)}']
    for key, entries in sections.items():
        lines = ",".join(f"\n    {json.dumps(entry)}" for entry in entries)
        members.append(f'"{key}": [{lines}\n  ]')
    return "{\n  " + ",\n  ".join(members) + "\n}\n"


def _translate(
    program: Program, writer: GraphWriter
) -> tuple[list[Any], dict[Tensor, Tensor], list[Tensor]]:
    """The arguments' values, the last value of each that is written, and the returned tensors."""
    for group in program.tied():
        join(group)
    if tied := program.tied():
        changed = Aliases(program.graph).changed
        for group in tied:
            if group[0].node not in changed:
                untie(group)
    aliases = Aliases(program.graph)
    translator = Translator(writer, aliases)
    for argument in program.arguments:
        if argument.contents is not None and argument.node not in aliases.changed:
            translator.known[argument.node] = argument.contents
    values = [_value(argument, writer, translator) for argument in program.arguments]
    results = leaves(translator.graph(program.graph, values))
    written = {
        x: translator.value(argument.node)
        for argument, x in zip(program.arguments, values, strict=True)
        if argument.node in aliases.changed and 0 not in x.shape
    }
    return values, written, [x for x in results if isinstance(x, Tensor) and 0 not in x.shape]


def _value(argument: Argument, writer: GraphWriter, translator: Translator) -> Any:
    """A tensor that the model writes as a literal, with one element, becomes a constant."""
    example = argument.node.meta.get("val")
    writer.stem = writer.origin = argument.name
    check_static(example, argument.name)
    if not isinstance(example, torch.Tensor):
        return example
    if not (argument.passed or argument.node.users):
        return None
    dtype = writer.spelled(example.dtype)
    if argument.node in translator.known and example.numel() == 1:
        return writer.constant(argument.contents.item(), dtype, example.shape)
    return Tensor(argument.name, dtype, tuple(example.shape))


def _cache_layouts(changed: Collection[Tensor], ops: Sequence[Tensor]) -> dict[str, str]:
    """A tensor that is written by index stays on the device with that dimension outermost."""
    writes = [tensor for tensor in ops if tensor.op == "index_put"]
    return {
        write.inputs[0].name: f"{STANDARD}/{write.attrs['dim']}"
        for write in writes
        if write.inputs[0] in changed and write.attrs["dim"] < write.rank - 1
    }


def _sent_transposed(weight: Tensor, ops: list[Tensor], outputs: Sequence[Tensor]) -> Tensor:
    """The device cannot transpose fp8, so a matrix that is only read as `.T` is sent that way."""
    if weight.dtype != "fp8" or weight.rank != 2 or weight in outputs:
        return weight
    reader, *others = (tensor for tensor in ops if weight in tensor.inputs)
    if others or reader.op != "transpose":
        return weight
    ops.remove(reader)
    reader.name = f"{weight.name}.T"
    return reader


def _matrices(weights: Sequence[Tensor], ops: Sequence[Tensor]) -> list[Tensor]:
    """The weights that a matmul or a gather reads. The host can send them with any stick."""
    behind = {weight: weight for weight in weights}
    found = []
    for tensor in ops:
        for operand in tensor.inputs:
            if operand in behind and tensor.op in _VIEWS:
                behind[tensor] = behind[operand]
            elif operand in behind and tensor.op in ("matmul", "gather"):
                found.append(behind[operand])
    return found
