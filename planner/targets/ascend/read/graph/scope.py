"""The values of one function of a graph, by the graph's own names."""

from __future__ import annotations

import ast
import math
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from planner.errors import InputError, Location, suggest
from planner.ir import Op, Region, Type, Value
from planner.ir.attributes import NO_ATTRIBUTES, Attributes
from planner.ir.builder import Body, Builder
from planner.ir.numbers import Float, Number, literal
from planner.ir.text.names import Names
from planner.ir.text.shapes import check_shapes
from planner.ir.types import F32, I1, INDEX
from planner.limits import Limits
from planner.targets.ascend.read.graph.schema import NAME, Operand

Result = tuple[str, Type]
_HAVE_INFINITY = ("f16", "bf16", "f32", "f64")
_OPERATORS = {
    ast.Add: "addi",
    ast.Sub: "subi",
    ast.Mult: "muli",
    ast.FloorDiv: "divui",
    ast.Mod: "remui",
}
_LONGEST_INDEX = 200  # In characters, which keeps its tree shallow enough to walk by recursion.
_INDEX_TEXT = re.compile(r"(?:[A-Za-z_]\w*+|\d++(?!\w)|[-+*/%() ])+", re.ASCII)


def number_of(number: float, type_: Type) -> Number:
    """A number of the JSON as a value of a type."""
    bits = type_.bits or 1
    if type_.is_float:
        is_infinite = number in (math.inf, -math.inf)
        if abs(number) < 1e308 or (is_infinite and type_.name in _HAVE_INFINITY):
            return Float(number, type_)
    elif -(2 ** (bits - 1)) <= number < 2**bits and number == int(number):
        return bool(number) if type_ == I1 else int(number)
    raise InputError(f"{str(number)[:40]} is not a value of {type_}")


class Scope:
    """Builds ops at `builder.location`, and knows which values they can see.

    A value that the graph does not name gets a name that it does not use, since plans and pins
    refer to values by name. `constants` has the numbers used as inputs, and opens the function.
    """

    def __init__(self, taken: Iterable[str], location: Location, limits: Limits) -> None:
        self.builder = Builder(location=location)
        self.visible: ChainMap[str, Value] = ChainMap()
        self.constants = Body()
        self.limits = limits
        self._names = Names([Op("", results=tuple(Value(name, INDEX) for name in taken))])
        self._numbers: dict[tuple[str, Type], Value] = {}
        self._op_count = 0

    def fresh(self, stem: str) -> str:
        return self._names[Value(stem, INDEX, is_new=True)]

    def define(self, value: Value) -> Value:
        if value.name in self.visible:
            raise InputError(f"{value.name} is defined twice", value.location)
        self.visible[value.name] = value
        return value

    def argument(self, name: str, type_: Type, attributes: Attributes = NO_ATTRIBUTES) -> None:
        value = Value(name, type_, self.builder.location, attributes)
        self.builder.body.arguments.append(self.define(value))

    @contextmanager
    def inside(self) -> Iterator[Body]:
        """Opens a body, whose names are its own."""
        self.visible = self.visible.new_child()
        with self.builder.inside() as body:
            yield body
        self.visible = self.visible.parents

    def op(
        self,
        name: str,
        operands: Sequence[Value] = (),
        results: Iterable[Result] = (),
        attributes: Attributes = NO_ATTRIBUTES,
        regions: Sequence[Region] = (),
    ) -> Op:
        """Checked as the MLIR reader checks an op."""
        here = self.builder.location
        values = tuple(Value(*result, here) for result in results)
        op = Op(name, tuple(operands), values, attributes, tuple(regions), here)
        check_shapes(op, guessed=())
        return self.add(op)

    def add(self, op: Op) -> Op:
        self._op_count += 1
        self.limits.check("ops", self._op_count, op.location)
        for result in op.results:
            self.define(result)
        return self.builder.add(op)

    def known(self, operand: Operand) -> Type | None:
        """The type of an operand that is a name."""
        value = self.visible.get(operand.removeprefix("%")) if isinstance(operand, str) else None
        return value.type if value else None

    def use(self, operand: Operand, expected: Type | None = None) -> Value:
        """A number takes the `expected` type; failing that, index or f32."""
        if not isinstance(operand, str):
            default = INDEX if isinstance(operand, int) else F32
            return self._constant(operand, (expected or default).scalar)
        name = operand.removeprefix("%")
        if name in self.visible:
            return self.visible[name]
        if name in ("inf", "-inf"):
            return self.use(float(name), expected)
        if re.fullmatch(NAME, name):
            raise InputError(f"{name} is not defined", hint=suggest(name, self.visible))
        tree = _parsed(name)
        if tree is None:
            hint = "an index has names, whole numbers, brackets and + - * // %"
            raise InputError(f'cannot read the input "{name[:80]}"', hint=hint)
        return self._index(tree)

    def _constant(self, number: float, type_: Type) -> Value:
        value = number_of(number, type_)
        key = (literal(value, type_), type_)  # As floats, 0.0 equals -0.0.
        if key not in self._numbers:
            here = self.builder.location
            name = self.fresh(f"c{number}" if type_ == INDEX else f"c{number}_{type_}")
            result = self._numbers[key] = Value(name, type_, here)
            with self.builder.inside(self.constants):
                self.builder.add(Op("arith.constant", (), (result,), {"value": value}, (), here))
        return self._numbers[key]

    def _index(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name):
                return self.use(name)
            case ast.Constant(int(number)):
                return self.use(int(number))
            case ast.UnaryOp(_, operand):
                return self._index(ast.BinOp(ast.Constant(0), ast.Sub(), operand))
        assert isinstance(node, ast.BinOp)
        operands = [self._index(node.left), self._index(node.right)]
        require_type(operands, INDEX)
        name = f"arith.{_OPERATORS[type(node.op)]}"
        return self.op(name, operands, [(self.fresh("at"), INDEX)]).result


def require_type(values: Iterable[Value], type_: Type) -> None:
    for value in values:
        if value.type != type_:
            raise InputError(f"%{value.name} is {value.type}, but is used as {type_}")


def _parsed(text: str) -> ast.expr | None:
    """None unless it is an index, such as `row * 256 + 8`."""
    if len(text) > _LONGEST_INDEX or not _INDEX_TEXT.fullmatch(text):
        return None
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        return None
    return tree if _is_index(tree) else None


def _is_index(node: ast.expr) -> bool:
    match node:
        case ast.Name() | ast.Constant(int()):
            return True
        case ast.UnaryOp(ast.USub(), operand):
            return _is_index(operand)
        case ast.BinOp(left, operator, right):
            return type(operator) in _OPERATORS and _is_index(left) and _is_index(right)
    return False
