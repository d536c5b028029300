"""Walks an FX graph.

Each node takes a rule, else PyTorch's decomposition, else it is a step on the host. What is left,
such as a random or a custom op, has no meaning that we could check, and is a barrier.
"""

from __future__ import annotations

import inspect
import operator
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.func import functionalize
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_aggregate, map_arg

from planner.errors import InputError
from planner.targets.spyre.read import aten
from planner.targets.spyre.read.pytorch import (  # noqa: F401 (importing registers the rules)
    folding,
    indexing,
    movement,
    products,
    rules,
)
from planner.targets.spyre.read.pytorch.aliasing import (
    Aliases,
    named_arguments,
    without_writes,
    write_through,
    written,
)
from planner.targets.spyre.read.pytorch.program import leaves, op_name
from planner.targets.spyre.read.pytorch.registry import RULES
from planner.targets.spyre.read.pytorch.writer import DTYPES, GraphWriter, NoRuleError, Tensor

_FRAME = re.compile(r'File "(.+)", line (\d+)')
_TORCH_FILE = re.compile(r"-packages[/\\]torch[/\\]")
# Ops of the core set for which PyTorch has a decomposition all the same.
_BEYOND_CORE = (
    *("native_layer_norm", "native_group_norm", "native_batch_norm"),
    *("_log_softmax", "leaky_relu", "hardtanh"),
)
_signature = cache(inspect.signature)


def _rule(op: Any) -> Any:
    """A rule for an op outside ATen is listed with its namespace."""
    name = op_name(op)
    return RULES.get(name.removeprefix("aten.")) if "." in name else None


@cache
def _decompositions() -> dict[Any, Any]:
    extra = get_decompositions([getattr(torch.ops.aten, name) for name in _BEYOND_CORE])
    table = {**core_aten_decompositions(), **extra}
    return {op: function for op, function in table.items() if _rule(op) is None}


def origin(node: Node) -> str:
    """The node, and the innermost line that is the model's rather than PyTorch's."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in frames if not _TORCH_FILE.search(frame[0])] or frames
    place = f" at {':'.join(frames[-1])}" if frames else ""
    return f"{node.name} ({op_name(node.target)}){place}"


class Translator:
    """`known` holds the contents of the nodes that depend on no input."""

    def __init__(self, writer: GraphWriter, aliases: Aliases) -> None:
        self._writer = writer
        self._aliases = aliases
        self.known: dict[Node, Any] = {}
        self._values: dict[Node, Any] = {}
        self._writes: Counter[Node] = Counter()
        self._writes_seen: dict[Node, int] = {}
        self._traces: dict[str, GraphModule | None] = {}

    def graph(self, graph: Any, arguments: Sequence[Any], whole: bool = True) -> Any:
        """Unless `whole`, the graph stands for one node of the model, and must be all rules."""
        given = iter(arguments)
        for node in graph.nodes:
            if node.op == "placeholder":
                self._values[node] = next(given)
            elif node.op == "output":
                return map_arg(node.args[0], self.value)
            elif node.op == "get_attr":
                raise NoRuleError
            elif whole and (targets := written(node)):
                self._write(node, targets)
            else:
                self._values[node] = self._node(node, whole)
                self._writes_seen[node] = self._writes[self._aliases.base(node)]
        return ()

    def value(self, node: Node) -> Any:
        """What a node holds now: a view is taken again if its tensor was written since."""
        base = self._aliases.base(node)
        if base is not node and self._writes_seen.get(node) != self._writes[base]:
            self.known.pop(node, None)
            self._values[node] = self._view(node, self.value(self._aliases.operands[node]))
            self._writes_seen[node] = self._writes[base]
        return self._values[node]

    def _view(self, node: Node, operand: Any) -> Any:
        """A view's op on any value. The result of a write is what it wrote to."""
        if written(node) or self._aliases.operands[node] is not node.args[0]:
            return operand
        if node.target is operator.getitem:
            return operand[node.args[1]]
        self._start(node, node.meta.get("val"), whole=True)
        args, kwargs = map_arg((node.args[1:], node.kwargs), self.value)
        return self._translated(node, (operand, *args), kwargs, whole=True)

    def _write(self, node: Node, targets: Sequence[Node]) -> None:
        w = self._writer
        examples = [target.meta["val"] for target in targets]
        if without_writes(node.target) is node.target:
            self._values[node] = self._node(node, whole=True)
            result = self._node(node, whole=True, result=examples)
        else:
            example = (
                examples[0] if len(examples) == 1 and node.target._schema.returns else examples
            )
            result = self._values[node] = self._node(node, whole=True, result=example)
        for target, new in zip(targets, leaves(result), strict=True):
            base = self._aliases.base(target)
            old = self._values[base]
            if 0 in new.shape:
                continue
            blank = Tensor(old.name, old.dtype, old.shape)
            view = self._taken_of(target, blank)
            self._start(node, base.meta["val"], whole=True)
            self._values[base] = write_through(w, view, w.cast(new, view.dtype), blank, old)
            self._writes[base] += 1
            self.known.pop(base, None)
        if node in self.known:  # So that a mask which is filled in place is still worked out.
            self._writes_seen[node] = self._writes[self._aliases.base(node)]

    def _taken_of(self, node: Node, base: Tensor) -> Any:
        operand = self._aliases.operands.get(node)
        return base if operand is None else self._view(node, self._taken_of(operand, base))

    def _start(self, node: Node, result: Any, whole: bool) -> None:
        w = self._writer
        if whole:
            w.stem, w.origin = node.name, origin(node)
        w.result, w.is_the_models = result, whole

    def _node(self, node: Node, whole: bool, result: Any = None) -> Any:
        w = self._writer
        args, kwargs = map_arg((node.args, node.kwargs), self.value)
        if node.target is operator.getitem:
            return args[0][args[1]]
        result = node.meta.get("val") if result is None else result
        self._start(node, result, whole)
        if not leaves(result) or result is None:  # An assertion.
            return None
        check_static(result, w.origin)
        if isinstance(result, torch.Tensor) and not result.numel():
            return _empty(node.name, result)
        first = len(w.ops)
        value = self._folded(node) or self._translated(node, args, kwargs, whole)
        if whole and isinstance(value, Tensor) and value in w.ops[first:]:
            value.name = w.claim(node.name)
        return value

    def _folded(self, node: Node) -> Tensor | None:
        for operand in node.all_input_nodes:
            example = operand.meta.get("val")
            if isinstance(example, torch.Tensor) and not example.numel():  # Nothing is unknown.
                self.known[operand] = torch.empty(example.shape, dtype=example.dtype, device="cpu")
        if not all(operand in self.known for operand in node.all_input_nodes):
            return None
        op, args, kwargs = _call(node, *map_arg((node.args, node.kwargs), self.known.__getitem__))
        contents = folding.evaluate(op, args, kwargs, self._writer.result)
        if contents is None:
            return None
        self.known[node] = contents
        return folding.recognise(self._writer, contents)

    def _translated(self, node: Node, args: Any, kwargs: Any, whole: bool) -> Any:
        w, result = self._writer, self._writer.result
        op, args, kwargs = _call(node, args, kwargs)
        operands = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        try:
            if (rule := _rule(op)) and _accepts(rule, args, kwargs):
                return rule(w, *args, **kwargs)
            raise NoRuleError
        except NoRuleError:
            if not whole:
                raise
        try:
            if trace := self._decomposition(node):
                return self.graph(trace.graph, operands, whole=False)
        except NoRuleError:
            self._start(node, result, whole)
        try:
            return self._on_host(op, args, kwargs, result)
        except NoRuleError:
            operands = [x for x in operands if 0 not in x.shape]

        def barrier(part: Any) -> Tensor | None:
            if not isinstance(part, torch.Tensor):
                return None
            return w.barrier(op_name(node.target), operands, w.spelled(part.dtype), part.shape)

        return map_aggregate(result, barrier)

    def _on_host(self, op: Any, args: Any, kwargs: Any, result: Any) -> Any:
        """One step for each result. Those that nothing reads are dropped later."""
        if not aten.is_pure(op):
            raise NoRuleError
        w, arguments = self._writer, named_arguments(op, args, kwargs)

        def step(part: Any, **which: int) -> Tensor:
            if not part.numel():
                return _empty(w.stem, part)
            return w.host(str(op), arguments | which, w.spelled(part.dtype), part.shape)

        if isinstance(result, torch.Tensor):
            return step(result)
        return [step(part, result=at) for at, part in enumerate(result)]

    def _decomposition(self, node: Node) -> GraphModule | None:
        """The node alone, traced through PyTorch's tables. Layers repeat, so traces are kept."""
        op, *given = _call(node, node.args, node.kwargs)
        examples = []

        def describe(operand: Node) -> Any:
            value = operand.meta.get("val")
            if not isinstance(value, torch.Tensor):
                raise NoRuleError
            examples.append(torch.empty(value.shape, dtype=value.dtype, device="meta"))
            return f"{value.dtype}{value.shape}"

        def call(*tensors: Any) -> Any:
            remaining = iter(tensors)
            args, kwargs = map_arg(given, lambda operand: next(remaining))
            return op(*args, **kwargs)

        if not aten.only_computes(op):
            return None
        key = f"{op}{map_arg(given, describe)}"
        if key not in self._traces:
            try:
                trace = make_fx(call, _decompositions(), "fake")(*examples)
                if any(map(written, trace.graph.nodes)):
                    trace = make_fx(functionalize(trace), _decompositions(), "fake")(*examples)
                self._traces[key] = None if any(map(written, trace.graph.nodes)) else trace
            except Exception:  # Whatever stops PyTorch's tracing, the op has no decomposition.
                self._traces[key] = None
        return self._traces[key]


def _empty(name: str, example: Any) -> Tensor:
    """It never reaches the device, so it may be of a dtype that Spyre lacks."""
    return Tensor(name, DTYPES.get(example.dtype, "i32"), tuple(example.shape))


def _call(node: Node, args: Any, kwargs: Any) -> tuple[Any, Any, dict[str, Any]]:
    """A node's op and arguments, as the op that returns what it would write."""
    op = without_writes(node.target)
    if op is node.target:
        return op, args, dict(kwargs)
    kept = {argument.name for argument in op._schema.arguments}
    return op, args, {name: value for name, value in kwargs.items() if name in kept}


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
            raise not_static(where)


def not_static(where: str) -> InputError:
    return InputError(
        f"{where}: a size or number here is only known at run time",
        hint="shapes must be static: avoid dynamic_shapes, .item() and boolean indexing",
    )
