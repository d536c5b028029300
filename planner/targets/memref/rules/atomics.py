"""The atomics for which `memref.atomic_rmw` has no kind: `xor` and `cas`.

LLVM 19's buffer deallocation refuses `memref.generic_atomic_rmw`, and the atomics of the `llvm`
dialect too, but it does not look inside an `llvm.func`. So each is such a function.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir import Op, Type, Value
from planner.ir.attributes import DenseArray, Opaque, Symbol
from planner.ir.builder import Builder
from planner.ir.types import I32

_XOR, _ACQUIRE, _ACQUIRE_RELEASE = 6, 4, 6  # Cases of the dialect's enums.


def call(code: Builder, kind: str, address: Value, operands: Sequence[Value]) -> Value:
    """`operands` are the expected value, for a `cas`, and then the new one. Gives the old value."""
    element = operands[0].type
    attributes = {
        "callee": Symbol(f"planner_atomic_{kind}_{element}"),
        # Later versions of LLVM need these two, and LLVM 19 passes them by.
        "operandSegmentSizes": DenseArray((1 + len(operands), 0), I32),
        "op_bundle_sizes": DenseArray((), I32),
    }
    return code.value("llvm.call", [address, *operands], element, attributes)


def definition(called: Op) -> Op:
    """The function that an op from `call` needs."""
    code, element = Builder(), called.result.type
    with code.inside() as body:
        address, *operands = (code.argument(value.type, "given") for value in called.operands)
        pointer = code.value("llvm.inttoptr", [address], Type("!llvm.ptr"), stem="pointer")
        if len(operands) == 1:
            attributes = {"bin_op": _XOR, "ordering": _ACQUIRE_RELEASE}
            old = code.value("llvm.atomicrmw", [pointer, *operands], element, attributes, "old")
        else:
            attributes = {"success_ordering": _ACQUIRE_RELEASE, "failure_ordering": _ACQUIRE}
            pair = Type("!llvm.struct", params=(f"({element}, i1)",))
            both = code.value("llvm.cmpxchg", [pointer, *operands], pair, attributes, "outcome")
            old = code.value(
                "llvm.extractvalue", [both], element, {"position": DenseArray([0])}, "old"
            )
        code.op("llvm.return", [old])
    types = ", ".join(str(value.type) for value in called.operands)
    signature = {
        "sym_name": str(called.attributes["callee"]),
        "function_type": Opaque(f"!llvm.func<{element} ({types})>"),
        "linkage": Opaque("#llvm.linkage<internal>"),
    }
    return Op("llvm.func", attributes=signature, regions=(body.region(),))
