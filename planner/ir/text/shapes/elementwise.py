"""`arith`, `math` and `affine`, and the scalars that steer control flow."""

from __future__ import annotations

from planner.ir.numbers import Number
from planner.ir.ops import Op
from planner.ir.text.shapes.signature import Shape, gives, require, same_shapes, same_types


def _constant(op: Op) -> None:
    """The elements of a tensor are read, and counted, only where they are needed."""
    type_, value = op.result.type, op.attributes["value"]
    if type_.is_integer:
        require(op, isinstance(value, int), f"needs an integer for {type_}")
    elif type_.is_float:
        require(op, isinstance(value, Number), f"needs a number for {type_}")
    elif type_.name == "tensor":
        require(op, not isinstance(value, Number), f"needs dense<...> for {type_}")
        require(op, type_.element and type_.size is not None, "needs a fixed shape")


def _select(op: Op) -> None:
    condition, *choices = (operand.type for operand in op.operands[:3])
    require(op, choices == [op.result.type] * 2, f"needs two values of {op.result.type}")
    if condition.element is not None:
        gives(op, condition.shape)


def _same_width(op: Op) -> None:
    source, result = op.operands[0].type.scalar, op.result.type.scalar
    fits = source.bits == result.bits or None in (source.bits, result.bits)
    require(op, fits, f"cannot make {result} of {source}")


def _map_operands(op: Op) -> None:
    index_map = op.attributes["map"]
    count = index_map.dims + index_map.symbols
    require(op, len(op.operands) == count, f"needs {count} operands for its map")
    require(op, index_map.results, "needs a map with a result")


_UNARY_FLOAT = """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1
    floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"""
_BINARY_FLOAT = "addf divf maxf maximumf maxnumf minf minimumf minnumf mulf remf subf"
_BINARY_INTEGER = """addi andi ceildivsi ceildivui divsi divui floordivsi maxsi maxui minsi minui
    muli ori remsi remui shli shrsi shrui subi xori"""
_ROWS = (
    ("arith", "constant", Shape("-> any", _constant)),
    ("arith", _BINARY_INTEGER, Shape("int int -> int", same_types)),
    ("arith", _BINARY_FLOAT, Shape("float float -> float", same_types)),
    ("arith", "negf", Shape("float -> float", same_types)),
    ("arith", "cmpi", Shape("int int -> bool", same_shapes)),
    ("arith", "cmpf", Shape("float float -> bool", same_shapes)),
    ("arith", "select", Shape("bool any any -> any", _select)),
    ("arith", "mulsi_extended mului_extended", Shape("int int -> int int", same_types)),
    ("arith", "addui_extended", Shape("int int -> int bool", same_shapes)),
    ("arith", "extsi extui trunci", Shape("int -> int", same_shapes)),
    ("arith", "index_cast index_castui", Shape("int -> int", same_shapes)),
    ("arith", "extf truncf", Shape("float -> float", same_shapes)),
    ("arith", "sitofp uitofp", Shape("int -> float", same_shapes)),
    ("arith", "fptosi fptoui", Shape("float -> int", same_shapes)),
    ("arith", "bitcast", Shape("number -> number", same_shapes, _same_width)),
    ("math", _UNARY_FLOAT, Shape("float -> float", same_types)),
    ("math", "atan2 copysign powf", Shape("float float -> float", same_types)),
    ("math", "clampf fma", Shape("float float float -> float", same_types)),
    ("math", "fpowi", Shape("float int -> float", same_shapes)),
    ("math", "isfinite isinf isnan isnormal", Shape("float -> bool", same_shapes)),
    ("math", "absi ctlz ctpop cttz", Shape("int -> int", same_types)),
    ("math", "ipowi", Shape("int int -> int", same_types)),
    ("scf", "for", Shape("counter counter counter any* -> any*", regions=1)),
    ("scf", "if", Shape("flag -> any*", regions=None)),
    ("scf", "index_switch", Shape("counter -> any*", regions=None)),
    ("scf", "condition", Shape("flag any* ->")),
    ("cf", "cond_br", Shape("flag any* ->")),
    ("affine", "apply min max", Shape("index* -> index", _map_operands)),
)
SHAPES = {f"{dialect}.{name}": shape for dialect, names, shape in _ROWS for name in names.split()}
