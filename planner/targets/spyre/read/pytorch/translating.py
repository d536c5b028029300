"""Walks an FX graph. Each node takes a rule, else PyTorch's decomposition, else a barrier."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.func import functionalize
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_aggregate, map_arg

from planner.errors import InputError
from planner.targets.spyre.read.pytorch import folding, movement, rules  # noqa: F401
from planner.targets.spyre.read.pytorch.registry import RULES
from planner.targets.spyre.read.pytorch.writer import GraphWriter, NoRuleError, Tensor

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_TORCH_FILES = str(Path(torch.__file__).parent / "_")[:-1]
_SCOPES = ("wrap_with_set_grad_enabled", "wrap_with_autocast")
# Ops of the core set for which PyTorch has a decomposition all the same.
_BEYOND_CORE = ("native_layer_norm", "native_group_norm", "_log_softmax", "leaky_relu", "hardtanh")
_signature = cache(inspect.signature)


def _name(op: Any) -> str:
    """`aten.add` for any overload of it."""
    return str(getattr(op, "overloadpacket", None) or getattr(op, "__name__", op))


def _rule(op: Any) -> Any:
    namespace, _, name = _name(op).partition(".")
    return RULES.get(name) if namespace == "aten" else None


@cache
def _decompositions() -> dict[Any, Any]:
    extra = get_decompositions([getattr(torch.ops.aten, name) for name in _BEYOND_CORE])
    table = {**core_aten_decompositions(), **extra}
    return {op: function for op, function in table.items() if _rule(op) is None}


def origin(node: Node) -> str:
    """The node, and the innermost line that is the model's rather than PyTorch's."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in frames if not frame[0].startswith(_TORCH_FILES)] or frames
    place = f" at {':'.join(frames[-1])}" if frames else ""
    return f"{node.name} ({_name(node.target)}){place}"


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(tree, found.append)
    return found


def writes_in_place(module: GraphModule) -> bool:
    """Removing in-place ops takes a second trace, so it is done only where there are any."""
    graphs = (part.graph for part in module.modules() if isinstance(part, GraphModule))
    ops = (node.target for graph in graphs for node in graph.nodes)
    return any(op._schema.is_mutable and not _rule(op) for op in ops if hasattr(op, "_schema"))


class Translator:
    """`known` holds the contents of the nodes that depend on no input."""

    def __init__(self, writer: GraphWriter) -> None:
        self._writer = writer
        self.known: dict[Node, Any] = {}
        self._traces: dict[str, GraphModule | None] = {}

    def graph(self, module: GraphModule, arguments: Sequence[Any], whole: bool = True) -> Any:
        """Unless `whole`, the graph stands for one node of the model and may hold no barrier."""
        given, values = iter(arguments), {}
        for node in module.graph.nodes:
            if node.op == "placeholder":
                values[node] = next(given)
            elif node.op == "get_attr":
                values[node] = operator.attrgetter(node.target)(module)
            elif node.op == "output":
                return map_arg(node.args[0], values.__getitem__)
            else:
                args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
                values[node] = self._node(node, args, kwargs, whole)
        return ()

    def _node(self, node: Node, args: Any, kwargs: Any, whole: bool) -> Any:
        w, result = self._writer, node.meta.get("val")
        if node.target is operator.getitem:
            return args[0][args[1]]
        if _name(node.target) in _SCOPES:
            at = next(at for at, argument in enumerate(args) if isinstance(argument, GraphModule))
            inner = args[at].graph.find_nodes(op="placeholder")
            outer = zip(inner, node.args[at + 1 :], strict=True)
            self.known.update({a: self.known[b] for a, b in outer if b in self.known})
            return self.graph(args[at], args[at + 1 :], whole)
        if whole:
            w.stem, w.origin = node.name, origin(node)
        w.result, w.is_the_models = result, whole
        if not leaves(result) or result is None:  # An assertion.
            return None
        check_static(result, w.origin)
        if isinstance(result, torch.Tensor) and not result.numel():
            return Tensor(node.name, w.dtype, w.shape)
        first = len(w.ops)
        value = self._folded(node) or self._translated(node, args, kwargs, whole)
        if whole and isinstance(value, Tensor) and value in w.ops[first:]:
            value.name = w.claim(node.name)
        return value

    def _folded(self, node: Node) -> Tensor | None:
        is_op = isinstance(node.target, torch._ops.OpOverload)
        if not is_op or not all(operand in self.known for operand in node.all_input_nodes):
            return None
        args, kwargs = map_arg((node.args, node.kwargs), self.known.__getitem__)
        contents = folding.evaluate(node.target, args, kwargs, self._writer.result)
        if contents is None:
            return None
        self.known[node] = contents
        return folding.recognise(self._writer, contents)

    def _translated(self, node: Node, args: Any, kwargs: Any, whole: bool) -> Any:
        w, result = self._writer, self._writer.result
        operands = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        try:
            if any(isinstance(leaf, torch.Tensor) for leaf in leaves((args, kwargs))):
                raise NoRuleError
            if (rule := _rule(node.target)) and _accepts(rule, args, kwargs):
                return rule(w, *args, **kwargs)
            raise NoRuleError
        except NoRuleError:
            if not whole:
                raise
        try:
            if trace := self._decomposition(node):
                return self.graph(trace, operands, whole=False)
        except NoRuleError:
            pass
        name = _name(node.target)
        operands = [x for x in operands if 0 not in x.shape]
        return map_aggregate(
            result, lambda part: None if part is None else w.barrier(name, operands, part)
        )

    def _decomposition(self, node: Node) -> GraphModule | None:
        """The node alone, traced through PyTorch's tables. Layers repeat, so traces are kept."""
        examples = []

        def describe(operand: Node) -> Any:
            value = operand.meta.get("val")
            if not isinstance(value, torch.Tensor):
                raise NoRuleError
            examples.append(torch.empty(value.shape, dtype=value.dtype, device="meta"))
            return f"{value.dtype}{value.shape}"

        def call(*tensors: Any) -> Any:
            given = iter(tensors)
            args, kwargs = map_arg((node.args, node.kwargs), lambda operand: next(given))
            return node.target(*args, **kwargs)

        key = f"{node.target}{map_arg((node.args, node.kwargs), describe)}"
        if key not in self._traces:
            try:
                trace = make_fx(call, _decompositions(), "fake")(*examples)
                if writes_in_place(trace):
                    trace = make_fx(functionalize(trace), _decompositions(), "fake")(*examples)
                self._traces[key] = trace
            except Exception:  # Whatever stops PyTorch's tracing, the op has no decomposition.
                self._traces[key] = None
        return self._traces[key]


def _accepts(rule: Any, args: Any, kwargs: Any) -> bool:
    try:
        _signature(rule).bind(None, *args, **kwargs)
    except TypeError:
        return False
    return True


def check_static(value: Any, where: str) -> None:
    for part in leaves(value):
        sizes = part.shape if isinstance(part, torch.Tensor) else [part]
        if any(isinstance(size, torch.SymInt | torch.SymFloat | torch.SymBool) for size in sizes):
            raise InputError(
                f"{where}: a size or number here is only known at run time",
                hint="shapes must be static: avoid dynamic_shapes, .item() and boolean indexing",
            )
