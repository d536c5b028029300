"""What both emitters build: a `linalg.generic`, and the scalar code of a recipe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from planner.ir import Block, Op, Region, Type, Value
from planner.ir.attributes import NO_ATTRIBUTES, Attributes, Opaque
from planner.ir.builder import Builder
from planner.ir.dialects import linalg
from planner.ir.numbers import literal
from planner.ir.types import F16, F32
from planner.targets.spyre.fusion.recipes import Code, Immediate, Leaf, Line, Recipe, number_of
from planner.targets.spyre.halves import is_lost_in_parsing
from planner.targets.spyre.layouts.affine import Subscript, affine_map

REPAIR = "planner.repair"


class Use(NamedTuple):
    """An operand of a generic, and the place in it that each iteration touches."""

    tensor: Value
    place: Sequence[Subscript]


def blank(builder: Builder, type_: Type, stem: str, number: float | None = None) -> Value:
    """A tensor to write into: empty, or `number` throughout."""
    if number is None:
        return builder.value("tensor.empty", (), type_, stem=f"{stem}_init")
    if type_.scalar == F16 and is_lost_in_parsing(number):
        scalar = constant(builder, number, F16)
        return builder.value("tensor.splat", [scalar], type_, stem=f"{stem}_init")
    splat = Opaque(f"dense<{literal(number_of(number, type_.scalar), type_.scalar)}>", type_)
    return builder.value("arith.constant", (), type_, {"value": splat}, f"{stem}_init")


def constant(builder: Builder, number: float, type_: Type) -> Value:
    """Unlike `Builder.constant`, it stays in the body that uses it.

    A DL16 number that no `f16` literal can hold is written in f32, and narrowed by the device.
    """
    if type_ == F16 and is_lost_in_parsing(number):
        wide = constant(builder, number, F32)
        return builder.value("spyreop.numeric_cast", [wide], F16, {"kind": "fp32todl16"})
    name = "spyreop.constant" if type_.name.startswith("!spyreop") else "arith.constant"
    return builder.value(name, (), type_, {"value": number_of(number, type_)})


def compute(
    builder: Builder,
    recipe: Recipe,
    inputs: Mapping[Leaf, Value],
    results: tuple[Value, ...] | None = None,
) -> Value:
    """Adds a recipe's ops. The last defines `results`, if they are given."""
    built: dict[Code, Value] = {}

    def value_of(code: Code) -> Value:
        if isinstance(code, Leaf):
            return inputs[code]
        if code not in built:
            if isinstance(code, Immediate):
                built[code] = constant(builder, code.number, code.type)
            else:
                built[code] = op_of(code).result
        return built[code]

    def op_of(line: Line) -> Op:
        operands = tuple(map(value_of, line.operands))
        attributes = line.written.attributes if line.written else dict(line.attributes)
        if results is not None and line is recipe.code:
            return builder.add(Op(line.name, operands, results, attributes))
        return builder.op(line.name, operands, line.types, attributes)

    return value_of(recipe.code)


def generic_op(
    iterators: Sequence[str],
    inputs: Sequence[Use],
    outputs: Sequence[Use],
    body: Region,
    results: Sequence[Value],
    attributes: Attributes = NO_ATTRIBUTES,
) -> Op:
    """A `linalg.generic` that defines the given results."""
    uses = (*inputs, *outputs)
    structure = {
        "operandSegmentSizes": (len(inputs), len(outputs)),
        "indexing_maps": tuple(affine_map(len(iterators), use.place) for use in uses),
        "iterator_types": tuple(iterators),
    }
    operands = tuple(use.tensor for use in uses)
    return Op("linalg.generic", operands, tuple(results), {**attributes, **structure}, (body,))


class Generic:
    """One `linalg.generic`, put together operand by operand. Its scalar ops go to `body`.

    generic = Generic("y", parallel=2)
    lane = generic.read(x, [column, row])
    generic.write(empty, [row, column])
    transpose = generic.op([y], [lane])
    """

    def __init__(self, stem: str, parallel: int, reduced: int = 0) -> None:
        self.body = Builder(f"{stem}_s")
        self._stem = stem
        self._iterators = [linalg.PARALLEL] * parallel + [linalg.REDUCTION] * reduced
        self._inputs: dict[Value, Use] = {}
        self._outputs: dict[Value, Use] = {}

    def read(self, tensor: Value, place: Sequence[Subscript]) -> Value:
        """The element, in the body."""
        lane = self.body.new(tensor.type.scalar, f"{self._stem}_in")
        self._inputs[lane] = Use(tensor, place)
        return lane

    def write(self, initial: Value, place: Sequence[Subscript]) -> Value:
        lane = self.body.new(initial.type.scalar, f"{self._stem}_out")
        self._outputs[lane] = Use(initial, place)
        return lane

    def op(
        self, results: Sequence[Value], yields: Sequence[Value], repair: str | None = None
    ) -> Op:
        self.body.op("linalg.yield", yields)
        block = Block((*self._inputs, *self._outputs), tuple(self.body.take()))
        inputs, outputs = list(self._inputs.values()), list(self._outputs.values())
        attributes = {REPAIR: repair} if repair else NO_ATTRIBUTES
        return generic_op(self._iterators, inputs, outputs, Region((block,)), results, attributes)
