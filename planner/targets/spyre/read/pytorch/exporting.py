"""Exports a module, and writes the graph's boundary: inputs, weights, outputs and layouts."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind

from planner.errors import InputError, suggest
from planner.targets.spyre.layouts.names import ANY
from planner.targets.spyre.read.pytorch.translating import (
    Translator,
    check_static,
    leaves,
    writes_in_place,
)
from planner.targets.spyre.read.pytorch.writer import GraphWriter, Tensor

_VIEWS = ("transpose", "reshape", "slice", "broadcast")


def graph_text(
    module: Any, inputs: Any, kwargs: Mapping[str, Any], layouts: Mapping[str, str]
) -> tuple[str, str]:
    """The graph's name, and its JSON with one entry a line."""
    if not isinstance(layouts, Mapping) or not all(type(v) is str for v in layouts.values()):
        raise InputError("layouts must map names to layouts", hint='as in {"x": "FP32_TO_DL16"}')
    program = _export(module, inputs, kwargs)
    name = "kernel" if module is program else re.sub(r"\W", "_", type(module).__name__)
    specs = program.graph_signature.input_specs
    writer = GraphWriter(spec.target or spec.arg.name for spec in specs)
    translator = Translator(writer)
    nodes = program.graph.find_nodes(op="placeholder")
    arguments = [
        _argument(program, spec, node, writer, translator)
        for spec, node in zip(specs, nodes, strict=True)
    ]
    results = leaves(translator.graph(program.graph_module, arguments))
    outputs = [x for x in results if isinstance(x, Tensor) and 0 not in x.shape]
    if not outputs:
        raise InputError(f"{name} returns no tensor")
    needed = writer.needed_by(outputs)
    ops = [tensor for tensor in writer.ops if tensor in needed]
    tensors = [
        (spec.kind == InputKind.USER_INPUT, x)
        for spec, x in zip(specs, arguments, strict=True)
        if isinstance(x, Tensor) and x.op is None and 0 not in x.shape
    ]
    given = [x for is_given, x in tensors if is_given]
    weights = [x for is_given, x in tensors if not is_given and x in needed]
    weights = [_sent_transposed(x, ops, outputs) for x in weights]
    keys = ["output"] if len(outputs) == 1 else [f"output{at}" for at in range(len(outputs))]
    known = [*(x.name for _, x in tensors), *(x.name for x in weights), *keys]
    for key in layouts:
        if key not in known:
            raise InputError(f"layouts: {name} has no tensor {key}", hint=suggest(str(key), known))
    tables = [spec.target for spec in specs if spec.persistent is False]
    chosen = {
        **dict.fromkeys((*tables, *(x.name for x in _matrices(weights, ops))), ANY),
        **layouts,
    }

    def laid_out(key: str, **entry: Any) -> dict[str, Any]:
        return entry | ({"layout": chosen[key]} if key in chosen else {})

    sections = {
        "inputs": [
            laid_out(x.name, name=x.name, dtype=x.dtype, shape=x.shape) for x in (*given, *weights)
        ],
        "ops": [tensor.entry() for tensor in ops],
        "outputs": [laid_out(key, value=x.name) for key, x in zip(keys, outputs, strict=True)],
    }
    members = ['"format": 1', '"target": "spyre"', f'"name": {json.dumps(name)}']
    for key, entries in sections.items():
        lines = ",".join(f"\n    {json.dumps(entry)}" for entry in entries)
        members.append(f'"{key}": [{lines}\n  ]')
    return name, "{\n  " + ",\n  ".join(members) + "\n}\n"


def _export(module: Any, inputs: Any, kwargs: Mapping[str, Any]) -> Any:
    if not isinstance(module, torch.nn.Module | ExportedProgram):
        raise InputError(f"from_torch takes an nn.Module, not {type(module).__name__}")
    if isinstance(inputs, Mapping):
        inputs, kwargs = (), {**inputs, **kwargs}
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    try:
        is_exported = isinstance(module, ExportedProgram)
        program = module if is_exported else torch.export.export(module, args, dict(kwargs))
        return program.run_decompositions({}) if writes_in_place(program.graph_module) else program
    except Exception as error:  # The model's own code runs here, and may raise anything.
        reason = next(iter(str(error).strip().splitlines()), "")
        raise InputError(
            f"torch.export cannot trace {type(module).__name__}: {type(error).__name__}: {reason}",
            hint="forward must run on the example inputs, not branch on their values, and return "
            "only tensors (for a Hugging Face model, set use_cache=False)",
        ) from error


def _argument(
    program: Any, spec: Any, node: Any, writer: GraphWriter, translator: Translator
) -> Any:
    """A tensor that the model writes as a literal, with one element, becomes a constant."""
    example = node.meta.get("val")
    name = writer.stem = writer.origin = spec.target or spec.arg.name
    check_static(example, name)
    if not isinstance(example, torch.Tensor) or (spec.target and not node.users):
        return None if isinstance(example, torch.Tensor) else example
    dtype = writer.spelled(example.dtype)
    contents = program.constants.get(name) if spec.kind == InputKind.CONSTANT_TENSOR else None
    if contents is not None and not contents.is_meta:
        translator.known[node] = contents.detach().cpu()
        if contents.numel() == 1:
            return writer.constant(contents.item(), dtype, contents.shape)
    return Tensor(name, dtype, tuple(example.shape))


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
