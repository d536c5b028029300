"""Traces a module with `torch.export`."""

from __future__ import annotations

import operator
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Graph, GraphModule
from torch.fx.node import map_arg

from planner.errors import InputError
from planner.targets.spyre.read.pytorch.backends import compiled_arguments
from planner.targets.spyre.read.pytorch.program import (
    SCOPES,
    UNNAMED,
    Argument,
    Program,
    Role,
    finish,
    op_name,
)


def trace(module: Any, inputs: Any, kwargs: Mapping[str, Any]) -> Program:
    if not isinstance(module, torch.nn.Module | ExportedProgram):
        raise InputError(f"from_torch takes an nn.Module, not {type(module).__name__}")
    if isinstance(inputs, Mapping):
        inputs, kwargs = (), {**inputs, **kwargs}
    args = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    exported = module if isinstance(module, ExportedProgram) else _export(module, args, kwargs)
    graph = Graph()
    nodes = [graph.node_copy(node) for node in exported.graph.find_nodes(op="placeholder")]
    results = _inline(exported.graph_module, nodes, graph)
    specs = exported.graph_signature.input_specs
    arguments = [_argument(exported, *pair) for pair in zip(specs, nodes, strict=True)]
    outputs = exported.graph_signature.output_specs
    targets = [spec.target if spec.kind.name.endswith("MUTATION") else None for spec in outputs]
    finish(graph, arguments, results, targets)
    passed = [argument for argument in arguments if argument.passed]
    if module is not exported:
        _find_weights(passed, module, torch.utils._pytree.tree_leaves((args, dict(kwargs))))
    name = UNNAMED if module is exported else re.sub(r"\W", "_", type(module).__name__)
    return Program(name, graph, arguments)


def _export(module: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    try:
        return torch.export.export(module, args, dict(kwargs))
    except Exception as error:  # The model's own code runs here, and may raise anything.
        reason = next(iter(str(error).strip().splitlines()), "")
        raise InputError(
            f"torch.export cannot trace {type(module).__name__}: {type(error).__name__}: {reason}",
            hint="forward must run on the example inputs, not branch on their values, and return "
            "only tensors (for a Hugging Face model, set use_cache=False, or export it with a "
            "static cache)",
        ) from error


def _inline(module: Any, arguments: Sequence[Any], into: Any) -> Any:
    """Copies a graph's nodes, and in place of a scope those inside it. Gives its results."""
    copies = dict(zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True))
    for node in module.graph.nodes:
        if node.op == "placeholder":
            continue
        if node.op == "get_attr":
            copies[node] = operator.attrgetter(node.target)(module)
            continue
        args = map_arg(node.args, copies.__getitem__)
        if node.op == "output":
            return args[0]
        if op_name(node.target) in SCOPES:
            at = next(at for at, argument in enumerate(args) if isinstance(argument, GraphModule))
            copies[node] = _inline(args[at], args[at + 1 :], into)
        elif node.target is operator.getitem and isinstance(args[0], tuple | list):
            copies[node] = args[0][args[1]]
        else:
            copies[node] = into.node_copy(node, copies.__getitem__)
    return ()


def _argument(exported: Any, spec: Any, node: Any) -> Argument:
    if spec.kind == InputKind.USER_INPUT or not spec.target:
        return Argument(node, spec.arg.name, Role.INPUT, passed=True)
    role = Role.TABLE if spec.persistent is False else Role.WEIGHT
    tensor = exported.state_dict.get(spec.target, exported.constants.get(spec.target))
    if not isinstance(tensor, torch.Tensor):
        return Argument(node, spec.target, role)
    if spec.kind != InputKind.CONSTANT_TENSOR:
        return Argument(node, spec.target, role, memory=_memory(tensor))
    contents = None if tensor.is_meta else tensor.detach().cpu()
    return Argument(node, spec.target, Role.LITERAL, memory=_memory(tensor), contents=contents)


def _memory(tensor: Any) -> Hashable:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return id(tensor)
    place = (tensor.untyped_storage()._cdata, tensor.storage_offset())
    return (*place, tensor.shape, tensor.stride(), tensor.dtype)


def _find_weights(passed: Sequence[Argument], module: Any, examples: Sequence[Any]) -> None:
    """A weight may be an argument of the call: a `Parameter`, or what `torch.compile` lifted."""
    if len(examples) != len(passed):
        return
    known = compiled_arguments(module) if isinstance(module, GraphModule) else []
    for argument, example in zip(passed, examples, strict=True):
        if isinstance(example, torch.nn.Parameter):
            argument.role = Role.WEIGHT
    if len(known) == len(passed):
        for argument, (name, is_weight) in zip(passed, known, strict=True):
            argument.name = name
            if is_weight:
                argument.role = Role.WEIGHT
