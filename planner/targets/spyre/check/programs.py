"""A function as something to run on host arrays, whatever its syntax."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from planner.check.base import missing_input
from planner.check.linalg.affine import grid
from planner.check.linalg.arrays import Array, shape_of
from planner.errors import InputError, MismatchError, NotCheckedError
from planner.ir import Function, Kernel, Op, Type, Value
from planner.targets.spyre.check.accesses import view_of
from planner.targets.spyre.check.lanes import STICK_BITS, Hint, Sticks
from planner.targets.spyre.check.machine import grid_of
from planner.targets.spyre.check.memory import Memory, address_of, typed
from planner.targets.spyre.check.numbers import Numbers
from planner.targets.spyre.check.samples import ArgumentGuesses
from planner.targets.spyre.check.whole import MachineWithHost, check_indexed_writes
from planner.targets.spyre.read.ktdp import block_shape

_VIEWS = ("!tt.tensordesc", "memref")
_POINTERS = ("!tt.ptr", *_VIEWS)


def is_graph(kernel: Kernel) -> bool:
    return kernel.syntax != "mlir"


def pointers(function: Function) -> list[int]:
    """The positions of the arguments that stand for memory."""
    addresses = ArgumentGuesses(function, 1).addresses
    return [
        position
        for position, argument in enumerate(function.arguments)
        if argument.type.name in _POINTERS or argument in addresses
    ]


def fitted(inputs: Mapping[str, Array], position: int, value: Value, type_: Type) -> Array:
    """The user's array for an argument that is passed by value."""
    key = f"arg{position}"
    if key not in inputs:
        raise missing_input(key, value)
    given = np.asarray(inputs[key])
    array = typed(given, type_, key)
    if array.size == type_.size and (array is not given or array.size == 1):
        return array.reshape(shape_of(type_))
    extents = zip(array.shape, type_.shape, strict=False)
    if array.ndim != len(type_.shape) or any(wanted not in (n, None) for n, wanted in extents):
        message = f"{key} has the shape {list(array.shape)}, but %{value.name} is {type_}"
        raise InputError(message, value.location)
    return array


class Launch:
    """An MLIR function with its arguments and memory, which its cores run one after another.

    `values` are the arguments that are not pointers, by position.
    """

    def __init__(
        self,
        kernel: Kernel,
        function: Function,
        values: Mapping[int, Array],
        memory: Memory,
        wiring: Array,
        is_emitted: bool = False,
    ) -> None:
        self.function = function
        self.memory = memory
        self.results: list[Array] = []
        self.machine = machine = MachineWithHost(
            kernel, memory, wiring, is_emitted or is_arranged(function)
        )
        machine.grid = grid_of(function)
        self.cores = math.prod(machine.grid)
        machine.count(self.cores, function.op)
        self._arguments = [
            self._value(argument, values[at]) if at in values else self._pointer(argument, at)
            for at, argument in enumerate(function.arguments)
        ]

    def run_core(self, number: int) -> None:
        self.machine.core_number = number
        results = self.machine.run(self.function, self._arguments)
        self.results = []
        for result, type_, attributes in zip(
            results, self.function.result_types, self.function.result_attributes, strict=True
        ):
            if type_.scalar.bits is None and "fused" not in str(type_):
                message = f"not checked: @{self.function.name} returns a {type_}"
                raise NotCheckedError(message, self.function.location)
            stored = np.array(result, self.machine.dtype(type_))
            stored[self._positions(attributes, stored.shape)] = result
            self.results.append(stored)

    def _positions(self, attributes: Mapping[str, Any], shape: tuple[int, ...]) -> Any:
        hint = Hint() if self.machine.is_literal else Hint.written(attributes)
        if hint.order(self.machine.wiring) is None:
            return ...
        positions = hint.positions(grid(shape), self.machine.wiring)
        if any(at.max(initial=0) >= n for at, n in zip(positions, shape, strict=True)):
            message = f"not checked: a {hint.arrangement} tensor ends inside a stick group"
            raise NotCheckedError(message, self.function.location)
        return positions

    def _value(self, argument: Value, host: Array) -> Any:
        array = self.memory.held(host, argument.type)
        if argument.type.element is None:
            return int(array) if argument.type.is_integer else array[()]
        return array[self._positions(argument.attributes, array.shape)]

    def _pointer(self, argument: Value, position: int) -> Any:
        if argument.type.name not in _VIEWS:
            return address_of(position)
        if None in argument.type.shape:
            message = f"not checked: the size of %{argument.name} is not known"
            raise NotCheckedError(message, argument.location)
        sizes = block_shape(argument.type)
        strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
        return (
            view_of(self.machine, self.function, argument, address_of(position), sizes, strides),
        )


def _views(function: Function) -> dict[Value, Op]:
    views = (op for op in function.walk() if op.name == "ktdp.construct_memory_view")
    return {op.operands[0]: op for op in views if op.operands}


def is_whole_kernel(function: Function) -> bool:
    """Whether it says what host tensor each argument holds, as one emitted from a graph does."""
    views = _views(function)
    described = (a in views and "planner.shape" in views[a].attributes for a in function.arguments)
    return bool(function.arguments) and all(described)


def is_arranged(function: Function) -> bool:
    """Whether its text already moves the lanes, so that its hints ask nothing of the machine."""
    return "planner.arranged" in function.attributes or is_whole_kernel(function)


@dataclass(frozen=True)
class Port:
    """An argument of a kernel on device shapes. It may hold an earlier input in another layout."""

    view: Op
    sticks: Sticks
    is_output: bool
    copy_of: int | None = None

    @property
    def element(self) -> Type:
        return self.view.result.type.scalar


def ports(function: Function, graph: Function | None = None) -> list[Port]:
    """With a graph, views that do not describe themselves are taken to lie as torch-spyre's do."""
    views = _views(function)
    wanted: list[_Tensor | None] = [None] * len(function.arguments)
    if graph:
        wanted = [*_boundary(graph)]
        further = function.arguments[len(wanted) :]
        copied = (views[a].attributes.get("planner.copy_of") for a in further if a in views)
        wanted += [_second_copy(graph, at) for at in copied if at is not None]
    if len(wanted) != len(function.arguments) or not all(a in views for a in function.arguments):
        message = (
            f"@{function.name} must take {len(wanted)} addresses, one for each input and then "
            "for each output, and make a memory view of each"
        )
        raise MismatchError(message, function.location)
    found: list[Port] = []
    for argument, expected in zip(function.arguments, wanted, strict=True):
        view = views[argument]
        defaults = _default_attributes(expected) if expected else {}
        attributes = {**defaults, **view.attributes}
        sticks = Sticks(
            attributes["planner.shape"],
            tuple(extent or 0 for extent in view.result.type.shape),
            attributes.get("planner.dims", ()),
            Hint.written(attributes).arrangement,
        )
        is_output = attributes.get("planner.role") == "output"
        port = Port(view, sticks, is_output, attributes.get("planner.copy_of"))
        _check_sticks(port)
        if port.copy_of is not None:
            _check_copy(port, found)
        if expected:
            _check_port(port, expected)
        found.append(port)
    return found


class _Tensor(NamedTuple):
    """An input or an output of a graph, with what the graph says of its layout."""

    value: Value
    attributes: Mapping[str, Any]
    role: str


def _boundary(graph: Function) -> Iterator[_Tensor]:
    for argument in graph.arguments:
        yield _Tensor(argument, argument.attributes, "input")
    results = graph.body.entry.ops[-1].operands
    for result, attributes in zip(results, graph.result_attributes, strict=True):
        yield _Tensor(result, attributes, "output")


def _second_copy(graph: Function, position: object) -> _Tensor:
    for at, argument in enumerate(graph.arguments):
        if at == position and argument.attributes["layout"] == "any":
            return _Tensor(argument, argument.attributes, "input")
    message = f"argument {position} is sent twice, but is no input whose layout is free"
    raise MismatchError(message, graph.location)


def _default_attributes(tensor: _Tensor) -> dict[str, Any]:
    shape, layout = shape_of(tensor.value.type), tensor.attributes["layout"]
    hint = Hint.parse("STANDARD" if layout == "any" else layout, len(shape) - 1)
    stick = -1 if hint.stick is None else hint.stick
    others = [dim for dim in range(len(shape)) if dim != stick]
    if stick < 0 and shape[-1:] == (1,):
        others.pop()
    outermost = [int(word) for word in layout.partition("/")[2].split(",") if word]
    rest = [dim for dim in (*others[1:], stick, *others[:1]) if dim not in outermost]
    return {
        "planner.role": tensor.role,
        "planner.shape": shape,
        "planner.dims": tensor.attributes.get("device_dims", (*outermost, *rest, stick)),
        "element_arrangement": hint.arrangement,
    }


def _check_sticks(port: Port) -> None:
    sticks, lanes = port.sticks, 2 if port.sticks.arrangement == "QFP8WT" else 1
    is_sound = (
        all(isinstance(part, tuple) for part in (sticks.shape, sticks.dims))
        and all(isinstance(n, int) for n in (*sticks.shape, *sticks.dims))
        and len(sticks.dims) == len(sticks.sizes) >= lanes
        and max(sticks.dims) < len(sticks.shape)
        and math.prod(sticks.sizes[-lanes:]) * (port.element.bits or 0) == STICK_BITS
    )
    if not is_sound:
        message = f"{port.view.result.type} is not whole sticks of a tensor {sticks.shape}"
        raise MismatchError(message, port.view.location)


def _check_copy(port: Port, earlier: Sequence[Port]) -> None:
    inputs = {at: (p.sticks.shape, p.element) for at, p in enumerate(earlier) if not p.is_output}
    first = inputs.get(port.copy_of) if isinstance(port.copy_of, int) else None
    if port.is_output or first != (port.sticks.shape, port.element):
        raise MismatchError(f"this is no copy of argument {port.copy_of}", port.view.location)


def _check_port(port: Port, tensor: _Tensor) -> None:
    value, layout, role = tensor.value, tensor.attributes["layout"], tensor.role
    name, shape, element = value.name, shape_of(value.type), value.type.scalar

    def in_order(dims: Sequence[int]) -> str:
        """A dimension of size 1 is the same anywhere."""
        sizes = dict(zip(port.sticks.dims[:-1], port.sticks.sizes, strict=False))
        return f"in the order {[dim for dim in dims[:-1] if sizes.get(dim, 1) > 1]}"

    def spelled(hint: Hint) -> str:
        is_sparse = hint.stick is None or shape[hint.stick] == 1
        return f"{hint.arrangement}@{'sparse' if is_sparse else hint.stick}"

    found = ("output" if port.is_output else "input", list(port.sticks.shape))
    pairs: list[tuple[Any, Any]] = [*zip(found, (role, list(shape)), strict=True)]
    is_alike = (element.bits, element.is_float) == (port.element.bits, port.element.is_float)
    if not is_alike and element.bits != 1:  # A mask is stored as a float.
        pairs.append((port.element, element))
    if layout != "any" and port.sticks.shape == shape:
        pairs.append((spelled(port.sticks.hint), spelled(Hint.parse(layout))))
        if port.sticks.arrangement != "QFP8WT":
            stated = _default_attributes(tensor)["planner.dims"]
            pairs.append((in_order(port.sticks.dims), in_order(stated)))
    for theirs, ours in pairs:
        if theirs != ours:
            raise MismatchError(
                f"{name} is {theirs} here, but {ours} in the source", port.view.location
            )


def run_on_sticks(
    kernel: Kernel,
    function: Function,
    boundary: Sequence[Port],
    inputs: Sequence[Array],
    numbers: Numbers,
    wiring: Array,
) -> list[Array]:
    """Pack host tensors with poisoned padding, run a kernel on device shapes, and unpack."""
    check_indexed_writes(function)
    sent = (at for at, port in enumerate(boundary) if not port.is_output and port.copy_of is None)
    given, hosts = {}, dict(zip(sent, inputs, strict=True))
    for position, port in enumerate(boundary):
        size, padding = math.prod(port.sticks.sizes), numbers.undefined(port.element)
        kernel.limits.check("tensor_elements", size, port.view.location)
        try:
            if port.is_output:
                port.sticks.offsets(wiring)
                given[position] = np.full(size, padding)
            else:
                host = hosts[position if port.copy_of is None else port.copy_of]
                given[position] = port.sticks.pack(host, padding, wiring)
        except ValueError as error:
            raise MismatchError(f"the view {error}", port.view.location) from None
    launch = Launch(kernel, function, {}, Memory(numbers, given), wiring, is_emitted=True)
    for core in range(launch.cores):
        launch.run_core(core)
    return [
        port.sticks.unpack(launch.memory.locate(address_of(at), port.element)[0].contents, wiring)
        for at, port in enumerate(boundary)
        if port.is_output
    ]
