"""Which arguments a value comes from, and so which of them may be one buffer."""

from __future__ import annotations

from itertools import combinations

from planner.ir import Function, Kernel, Value
from planner.ir.dialects import triton
from planner.ir.joins import joins


def arguments_behind(function: Function, value: Value) -> set[Value]:
    """For a pointer, the arguments that it may point into. For an integer, those that it is
    computed from, and those that it is loaded through."""
    passed = {
        v: [edge.value for edge in join.edges] for join in joins(function) for v in join.values
    }
    reached, pending = {value}, [value]
    while pending:
        current = pending.pop()
        op = function.producer.get(current)
        sources = passed.get(current, op.operands if op else ())
        if op and op.name in triton.TRANSFERS:
            sources = [triton.transfer(op).pointer]
        elif triton.is_pointer(current.type) and not (op and op.name == "tt.int_to_ptr"):
            sources = [source for source in sources if triton.is_pointer(source.type)]
        pending += set(sources) - reached
        reached.update(sources)
    return reached.intersection(function.arguments)


def is_passed_twice(kernel: Kernel, function: Function) -> bool:
    """Whether some call in the file may give the function one buffer for two arguments."""
    reached = [function]
    for callee in reached:
        for caller in kernel.functions:
            for call in (op for op in caller.walk() if kernel.callee(caller, op) is callee):
                pointers = [value for value in call.operands if triton.is_pointer(value.type)]
                behind = [arguments_behind(caller, pointer) for pointer in pointers]
                if any(a & b for a, b in combinations(behind, 2)):
                    return True
                if len(pointers) > 1 and caller not in reached:
                    reached.append(caller)
    return False
