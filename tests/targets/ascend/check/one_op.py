"""A kernel of one VMI op, whose operands and results are NumPy values."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import planner

_ELEMENTS = {
    np.dtype(np.float32): "f32",
    np.dtype(np.float16): "f16",
    np.dtype(ml_dtypes.bfloat16): "bf16",
    np.dtype(ml_dtypes.float8_e4m3fn): "f8E4M3FN",
    **{np.dtype(f"i{width}"): f"si{8 * width}" for width in (1, 2, 4)},
    **{np.dtype(f"u{width}"): f"ui{8 * width}" for width in (1, 2, 4)},
}


class Signless(NamedTuple):
    """An integer vector or scalar whose type is `iN`."""

    array: Any


class Buffer(NamedTuple):
    """As an operand, a pointer to it. As a result, what that buffer holds afterwards."""

    array: Any


class Case(NamedTuple):
    """A Python integer is an index, an array of Booleans a mask, and any other array a vector."""

    name: str
    operands: list
    results: list
    attributes: str = ""
    ulps: int = 0


def _unwrapped(value):
    """The array, and its element type."""
    array = value.array if isinstance(value, Signless | Buffer) else value
    element = "pred" if array.dtype == bool else _ELEMENTS[array.dtype]
    return array, element[1:] if isinstance(value, Signless) else element


def _type(array, element):
    if not array.ndim:
        return element
    return f"!pto.vmi.{'mask' if element == 'pred' else 'vreg'}<{len(array)}x{element}>"


class _Text:
    """Vectors come from buffers and go to them, so the emitted code takes the same arguments."""

    def __init__(self):
        self.arguments, self.inputs, self.lines = [], {}, []
        self.zero = self.define("arith.constant 0 : index")

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def argument(self, array, type_):
        key = f"arg{len(self.inputs)}"
        self.inputs[key] = array
        self.arguments.append(f"%{key}: {type_}")
        return f"%{key}", type_

    def buffer(self, array, element):
        return self.argument(array, f"!pto.ptr<{element}, ub>")

    def operand(self, value):
        if isinstance(value, int):
            return self.define(f"arith.constant {value} : index"), "index"
        array, element = _unwrapped(value)
        type_ = _type(array, element)
        if isinstance(value, Buffer):
            return self.buffer(array, element)
        if not array.ndim:
            return self.argument(array, element)
        if element == "pred":
            flags, vector = self.operand(array.astype(np.float32))
            zeros, _ = self.operand(np.zeros(len(array), np.float32))
            text = f'pto.vmi.cmpf "ogt", {flags}, {zeros} : {vector}, {vector} -> {type_}'
            return self.define(text), type_
        pointer, pointer_type = self.buffer(array, element)
        return self.define(
            f"pto.vmi.load {pointer}[{self.zero}] : {pointer_type} -> {type_}"
        ), type_

    def output(self, name, array, element):
        """Stores a result, and gives the key of its buffer with what that should hold."""
        if element == "pred":
            mask, array, element = _type(array, element), array.astype(np.float32), "f32"
            (on, vector), (off, _) = (self.operand(np.full_like(array, n)) for n in (1, 0))
            types = f"{mask}, {vector}, {vector} -> {vector}"
            name = self.define(f"pto.vmi.select {name}, {on}, {off} : {types}")
        if not array.ndim:
            array = array.repeat(8)
            name = self.define(f"pto.vmi.broadcast {name} : {element} -> {_type(array, element)}")
        pointer, type_ = self.buffer(np.full_like(array, 77), element)
        place = f"{pointer}[{self.zero}]"
        self.lines.append(f"pto.vmi.store {name}, {place} : {_type(array, element)}, {type_}")
        return pointer[1:], array


def build(case):
    """The kernel, its inputs, and what some of its buffers should hold after a run."""
    text = _Text()
    operands = [text.operand(value) for value in case.operands]
    results = [_unwrapped(value) for value in case.results if not isinstance(value, Buffer)]
    names = [f"%r{number}" for number in range(len(results))]
    text.lines.append(
        (f"{', '.join(names)} = " if names else "")
        + f'"pto.vmi.{case.name}"({", ".join(name for name, _ in operands)}) {{{case.attributes}}}'
        + f" : ({', '.join(type_ for _, type_ in operands)})"
        + f" -> ({', '.join(_type(*result) for result in results)})"
    )
    expected = dict(text.output(name, *result) for name, result in zip(names, results, strict=True))
    if not results:
        (pointer,) = (name for name, type_ in operands if "ptr" in type_)
        expected[pointer[1:]] = case.results[0].array
    header = f"func.func @f({', '.join(text.arguments)}) {{"
    source = "\n".join([header, "pto.vecscope {", *text.lines, "}", "return", "}"])
    return planner.loads(source), text.inputs, expected
