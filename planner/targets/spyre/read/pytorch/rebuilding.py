"""Makes a program of a `.pt2` file's JSON.

`torch.export.load` unpickles, evaluates the file's strings and compiles a module from them. Here a
string is only ever a name: that of an ATen op is looked up, and any other op is a stand-in.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch._export.serde import serialize
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from planner.errors import InputError
from planner.limits import Limits
from planner.targets.spyre.read import aten
from planner.targets.spyre.read.pytorch.aliasing import named_arguments, without_writes
from planner.targets.spyre.read.pytorch.archive import Archive
from planner.targets.spyre.read.pytorch.program import (
    SCOPES,
    UNNAMED,
    Argument,
    Program,
    Role,
    finish,
    leaves,
)
from planner.targets.spyre.read.pytorch.translating import not_static

_ENUMS = {
    "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE,
    "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT,
    "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT,
}
_PLAIN = {"as_int": int, "as_float": float, "as_bool": bool, "as_string": str}
_KEYWORD = 2
Names = dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Foreign:
    """An op that is not ATen's. Nothing calls it, but a node's target has to be callable."""

    __name__: str

    def __call__(self) -> NoReturn:
        raise NotImplementedError


def rebuild(archive: Archive, limits: Limits) -> Program:
    """JSON of another shape than PyTorch writes raises whichever error it runs into."""
    module = archive.model["graph_module"]
    saved, specs = module["graph"], module["signature"]["input_specs"]
    graph = Graph()
    arguments = [_argument(spec, saved, graph, archive) for spec in specs]
    results = _read_nodes(saved, [argument.node for argument in arguments], graph, limits)
    targets = [_mutated(spec) for spec in module["signature"]["output_specs"]]
    finish(graph, arguments, results, targets)
    return Program(UNNAMED, graph, arguments)


def _tagged(union: Mapping[str, Any]) -> tuple[str, Any]:
    ((tag, value),) = union.items()
    return tag, value


def _mutated(spec: Any) -> Any:
    """The name of the argument whose new value an output is, if any."""
    kind, entry = _tagged(spec)
    return entry[kind.replace("_mutation", "_name")] if kind.endswith("_mutation") else None


def _argument(spec: Any, saved: Any, graph: Any, archive: Archive) -> Argument:
    kind, entry = _tagged(spec)
    if kind == "constant_input":
        return Argument(graph.placeholder("constant"), "constant", Role.INPUT)
    if kind == "user_input":
        tag, value = _tagged(entry["arg"])
        if tag.startswith("as_sym"):
            raise not_static("an input")
        if tag != "as_tensor":
            return Argument(graph.placeholder("constant"), "constant", Role.INPUT)
        return Argument(_placeholder(value["name"], saved, graph), value["name"], Role.INPUT, True)
    if kind not in ("parameter", "buffer", "tensor_constant"):
        return Argument(graph.placeholder("object"), "object", Role.LITERAL)
    name = str(entry[f"{kind}_name"])
    role = Role.WEIGHT if entry.get("persistent", True) else Role.TABLE
    node = _placeholder(entry["arg"]["name"], saved, graph)
    memory = None
    if (stored := archive.tensors.get(name)) and stored["tensor_meta"]:
        place = [
            stored["tensor_meta"][key] for key in ("dtype", "sizes", "strides", "storage_offset")
        ]
        memory = json.dumps([stored["path_name"], place])
    return Argument(node, name, Role.LITERAL if kind == "tensor_constant" else role, False, memory)


def _placeholder(name: str, saved: Any, graph: Any) -> Node:
    node = graph.placeholder(name)
    node.meta["val"] = _example(name, saved)
    return node


def _example(name: str, saved: Any) -> Any:
    tensor = saved["tensor_values"][name]
    if any("as_int" not in size for size in (*tensor["sizes"], *tensor["strides"])):
        raise not_static(name)
    sizes, strides = ([size["as_int"] for size in tensor[key]] for key in ("sizes", "strides"))
    dtype = _ENUMS["as_scalar_type"][tensor["dtype"]]
    return torch.empty_strided(sizes, strides, dtype=dtype, device="meta")


def _read_nodes(saved: Any, arguments: Sequence[Any], graph: Any, limits: Limits) -> list[Any]:
    """Adds a saved graph's nodes, and in place of a scope those inside it. Gives its results."""
    names: Names = {}
    for entry, argument in zip(saved["inputs"], arguments, strict=True):
        if "as_tensor" in entry:
            names[entry["as_tensor"]["name"]] = argument
    for entry in saved["nodes"]:
        limits.check("ops", len(graph.nodes))
        results = _result_names(entry)
        if entry["target"].rpartition(".")[2] in SCOPES:
            operands = [operand["arg"] for operand in entry["inputs"]]
            at = ["as_graph" in operand for operand in operands].index(True)
            passed = [_decoded(operand, names) for operand in operands[at + 1 :]]
            values = _read_nodes(operands[at]["as_graph"]["graph"], passed, graph, limits)
            names.update(zip(leaves(results), values, strict=False))
        else:
            _add_node(entry, results, saved, names, graph)
    return [_decoded(output, names) for output in saved["outputs"]]


def _result_names(entry: Any) -> Any:
    """A name, None, or a list of them, as the op returns."""

    def names_in(output: Any) -> Any:
        tag, value = _tagged(output)
        if tag.startswith("as_sym"):
            raise not_static(str(entry.get("name") or entry["target"]))
        if tag == "as_tensors":
            return [tensor["name"] for tensor in value]
        return value["name"] if tag == "as_tensor" else None

    results = [names_in(output) for output in entry["outputs"]]
    is_tuple = len(results) > 1 or entry.get("is_hop_single_tensor_return") is False
    return results if is_tuple else next(iter(results), None)


def _add_node(entry: Any, results: Any, saved: Any, names: Names, graph: Any) -> None:
    args, kwargs = [], {}
    for operand in entry["inputs"]:
        if operand.get("kind") == _KEYWORD:
            kwargs[operand["name"]] = _decoded(operand["arg"], names)
        else:
            args.append(_decoded(operand["arg"], names))
    op = _op(entry["target"])
    if isinstance(op, _Foreign) and results is None:
        raise InputError(
            f"{op.__name__} returns nothing, and the file does not say what it writes",
            hint="call run_decompositions({}) on the program before you save it",
        )
    name = results if isinstance(results, str) else entry.get("name") or "node"
    node = graph.create_node("call_function", op, tuple(args), kwargs, name)
    metadata = entry.get("metadata", {})
    node.meta["stack_trace"] = str(metadata.get("stack_trace", ""))
    modules = [module.split(",") for module in metadata.get("nn_module_stack", "").split(";")]
    node.meta["nn_module_stack"] = {m[0]: (m[1], m[2]) for m in modules if len(m) == 3}
    _name_results(node, results, saved, names)
    _check_shapes(node)


def _op(target: str) -> Any:
    if not target.startswith("torch.ops.aten."):
        parts = target.removeprefix("torch.ops.").split(".")
        return _Foreign(".".join(parts[:2]))
    name, _, overload = target.removeprefix("torch.ops.aten.").partition(".")
    op = aten.find(name, overload)
    if op is None:
        message = f"PyTorch {torch.__version__} has no op {target}"
        raise InputError(message, hint="install the PyTorch that exported the file")
    return op


def _name_results(node: Any, results: Any, saved: Any, names: Names) -> Any:
    """Gives a node its example, and each of several results a node of its own."""
    if isinstance(results, str):
        names[results], node.meta["val"] = node, _example(results, saved)
    elif results is not None:
        node.meta["val"] = [
            _name_results(
                node.graph.call_function(operator.getitem, (node, at)), part, saved, names
            )
            for at, part in enumerate(results)
        ]
    return node.meta.get("val")


def _check_shapes(node: Any) -> None:
    """The rules trust an op's arguments and its shapes, so PyTorch checks them on meta tensors."""
    op = without_writes(node.target)
    if not aten.only_computes(op):
        return
    given = named_arguments(node.target, node.args, node.kwargs)
    arguments = {a.name: given[a.name] for a in op._schema.arguments if a.name in given}
    arguments = dict(map_arg(arguments, lambda operand: operand.meta["val"]))
    if any(argument.name == "device" for argument in op._schema.arguments):
        arguments["device"] = torch.device("meta")
    try:
        found = [result.shape for result in leaves(op(**arguments))]
    except NotImplementedError:  # The op has no form without data.
        return
    recorded = [result.shape for result in leaves(node.meta.get("val")) if result is not None]
    if recorded and found != recorded:
        raise ValueError(f"{node.name} does not have the shape that {op} gives")


def _decoded(argument: Any, names: Names) -> Any:
    tag, value = _tagged(argument)
    if tag == "as_tensor":
        return names[value["name"]]
    if tag in _PLAIN:
        return _PLAIN[tag](value)
    if tag in _ENUMS:
        return _ENUMS[tag][value]
    if tag == "as_name":
        raise not_static(value)
    if tag in ("as_sym_int", "as_sym_float", "as_sym_bool", "as_optional_tensor"):
        return _decoded(value, names)
    if tag == "as_device":
        return torch.device("cpu")
    if tag == "as_complex":
        return complex(value["real"], value["imag"])
    if tag == "as_nested_tensors":
        return [_decoded({"as_tensors": item}, names) for item in value]
    if tag.endswith("s"):  # `as_ints` is a list of `as_int`, and `as_int_lists` one of `as_ints`.
        item_tag = tag.removesuffix("s").replace("_list", "s")
        return [_decoded({item_tag: item}, names) for item in value]
    return None  # None itself, or a graph or an object, which only a barrier takes.
