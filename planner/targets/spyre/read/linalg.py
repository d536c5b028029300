"""Reads the loop structure of `linalg` ops and of their Triton twins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.ir import Function, Op, Value
from planner.ir.affine import AffineMap, Binary, Expr, Sum
from planner.ir.dialects import linalg
from planner.targets.spyre.layouts.spaces import Access, Space
from planner.targets.spyre.read.spyreop import STATISTICS, reduced_axis
from planner.targets.spyre.shapes import extents, is_tensor

# For each matmul, the dimension of A that is K and the dimension of B that is N.
MATMULS = {
    "tt.dot": (-1, -1),
    **{
        f"linalg.{batch}matmul{suffix}": dims
        for batch in ("", "batch_")
        for suffix, dims in (("", (-1, -1)), ("_transpose_a", (-2, -1)), ("_transpose_b", (-1, -2)))
    },
}
_COMMUTATIVE = frozenset(
    f"arith.{name}"
    for name in (
        *("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf", "addi", "muli"),
        *("maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori"),
    )
)


def is_planned(value: Value) -> bool:
    """A tensor of numbers whose shape is static."""
    element = value.type.element
    is_numeric = element is not None and (element.is_float or element.is_integer)
    return is_tensor(value) and is_numeric and all(value.type.shape)


def integers(op: Op, name: str) -> tuple[int, ...] | None:
    """An attribute that is an integer or a list of them."""
    found = op.attributes.get(name)
    listed = found if isinstance(found, tuple) else (found,)
    numbers = tuple(int(item) for item in listed if isinstance(item, int))
    return numbers if len(numbers) == len(listed) else None


def inputs(op: Op) -> tuple[Value, ...]:
    """The operands that are no `outs`."""
    structured = linalg.Structured.of(op)
    return structured.inputs if structured else op.operands


def as_generic(op: Op | None) -> linalg.Structured | None:
    return linalg.Structured.of(op) if op and op.name == "linalg.generic" else None


def reduced_loops(generic: linalg.Structured) -> tuple[int, ...]:
    return tuple(loop for loop, kind in enumerate(generic.iterators) if kind == linalg.REDUCTION)


def moves_lanes(structured: linalg.Structured) -> bool:
    """Whether a map takes a remainder, as one that already spells a stagger does."""
    return any(_has_remainder(result) for each in structured.maps for result in each.results)


def _has_remainder(expression: Expr) -> bool:
    match expression:
        case Binary(operator, left, right):
            return operator == "mod" or _has_remainder(left) or _has_remainder(right)
        case Sum(terms):
            return any(map(_has_remainder, terms))
    return False


def _access(index_map: AffineMap, value: Value) -> Access | None:
    """Each result must be a loop of its own, or 0 into a dimension of extent 1."""
    shape, loops = extents(value), index_map.picked
    followed = [loop for loop in loops if loop is not None]
    if index_map.symbols or len(loops) != len(shape) or len(set(followed)) < len(followed):
        return None
    for result, loop, extent in zip(index_map.results, loops, shape, strict=True):
        if loop is None and (result, extent) != (0, 1):
            return None
    return Access(value, loops)


def generic_accesses(generic: linalg.Structured) -> list[Access] | None:
    """One for each operand; None unless each map only picks and permutes loops."""
    op, body, maps = generic.op, generic.body, generic.maps
    if not (body.ops and len(maps) == len(op.operands) == len(body.arguments)):
        return None
    if op.results and len(body.ops[-1].operands) != len(op.results):
        return None
    accesses = [access for access in map(_access, maps, op.operands) if access is not None]
    walked = {loop for access in accesses for loop in access.loops} - {None}
    is_complete = len(accesses) == len(maps) and walked == set(range(len(generic.iterators)))
    return accesses if is_complete else None


def loop_extents(accesses: Sequence[Access]) -> tuple[int, ...]:
    found = {
        loop: extent
        for value, loops in accesses
        for loop, extent in zip(loops, extents(value), strict=True)
        if loop is not None
    }
    return tuple(found[loop] for loop in sorted(found))


def is_combiner(op: Op, owner: Op | None) -> bool:
    """Whether an op is the body that `linalg.reduce { arith.addf }` stands for, in any form.

    It is part of the reduction, and no scalar of the user's to plan and price.
    """
    if owner is None or owner.name != "linalg.reduce" or op.name not in _COMMUTATIVE:
        return False
    body = linalg.Structured(owner).body
    return len(body.ops) == 2 and op.operands == body.arguments[::-1]


def _combines_in_any_order(op: Op, function: Function) -> bool:
    if not op.regions:
        return False
    body = op.regions[0].entry
    if any(inner.name in STATISTICS for inner in body.ops):
        return True
    yielded = body.ops[-1].operands if body.ops else ()
    totals = body.arguments[len(body.arguments) - len(yielded) :]
    readers = [function.users[total] for total in totals]
    return all(
        len(ops) == 1 and ops[0].name in _COMMUTATIVE and ops[0].result is value
        for ops, value in zip(readers, yielded, strict=False)
    )


def generic_space(
    generic: linalg.Structured, accesses: Sequence[Access], function: Function
) -> tuple[Space, list[int]]:
    """The loop nest, and the positions of the operands that it reads."""
    op, count, reduced = generic.op, len(generic.inputs), reduced_loops(generic)
    ordered = [index.dim for index in map(linalg.Index.of, op.walk()) if index]
    if not _combines_in_any_order(op, function):
        ordered += reduced
    read = [
        position
        for position, argument in enumerate(generic.body.arguments)
        if is_planned(op.operands[position]) and (position < count or function.users[argument])
    ]
    results = (Access(r, a.loops) for r, a in zip(op.results, accesses[count:], strict=True))
    operands = tuple(accesses[position] for position in read)
    return Space(loop_extents(accesses), operands, tuple(results), reduced, tuple(ordered)), read


class Contraction(NamedTuple):
    """`sticks` has the dimension of each factor that its stick must be on; `depth` is K."""

    sticks: tuple[int, int]
    depth: int


def generic_contraction(generic: linalg.Structured, space: Space) -> Contraction | None:
    """None unless the generic spells a matmul."""
    names = [inner.name for inner in generic.body.ops if inner.name != "arith.extf"]
    if names != ["arith.mulf", "arith.addf", "linalg.yield"] or len(space.operands) != 3:
        return None
    return _contraction(*space.operands)


def named_contraction(op: Op) -> Contraction | None:
    """For an op of `MATMULS`. Newer MLIR gives it maps, which its generic form always shows."""
    if maps := op.attributes.get("indexing_maps"):
        accesses = [access for access in map(_access, maps, op.operands) if access is not None]
        return _contraction(*accesses) if len(maps) == len(accesses) == 3 else None
    k, n = MATMULS[op.name]
    return Contraction((k, n), extents(op.operands[0])[k])


def _contraction(left: Access, right: Access, total: Access) -> Contraction | None:
    """The factor that has N, the result's last loop, has its stick on N, and the other on K."""
    of_left, of_right, kept = set(left.loops), set(right.loops), set(total.loops)
    summed = (of_left | of_right) - kept - {None}
    is_shared = len(summed) == 1 and summed <= of_left & of_right
    # Each factor has a loop that the other lacks.
    if not (is_shared and of_left & (kept - of_right) and of_right & (kept - of_left)):
        return None
    n, k = total.loops[-1], summed.pop()
    first, second = (access.dim(n if n in access.loops else k) for access in (left, right))
    return Contraction((first or 0, second or 0), extents(left.value)[left.loops.index(k)])


def request_space(op: Op) -> Space | None:
    """For an intrinsic that is asked for by name. Only `exx2` has two results, and reduces."""
    shape = extents(op.operands[0])
    every = tuple(range(len(shape)))
    reduced = (reduced_axis(op),) if len(op.results) == 2 else ()
    kept = tuple(loop for loop in every if loop not in reduced)
    operands = tuple(Access(value, every) for value in op.operands)
    results = tuple(Access(value, kept) for value in op.results)
    fits = all(
        is_planned(value) and extents(value) == tuple(shape[loop] for loop in loops)
        for value, loops in (*((v, every) for v in op.operands), *((v, kept) for v in op.results))
    )
    return Space(shape, operands, results, reduced, sticks=reduced or None) if fits else None


def named_space(op: Op, function: Function) -> Space | None:
    """For reductions, broadcasts and elementwise ops that are known by name."""
    is_reduction = op.name.endswith(".reduce")
    shape = extents(op.operands[0] if is_reduction else op.result)
    every = tuple(range(len(shape)))
    dropped = integers(op, "axis" if op.name == "tt.reduce" else "dimensions") or ()
    kept = tuple(loop for loop in every if loop not in dropped)
    if is_reduction:
        count = len(inputs(op))
        operands = [Access(v, every if n < count else kept) for n, v in enumerate(op.operands)]
        results = tuple(Access(v, kept) for v in op.results if is_planned(v))
        ordered = () if _combines_in_any_order(op, function) else dropped
        space = Space(shape, tuple(operands), results, dropped, ordered)
    else:
        operands = [Access(value, kept) for value in inputs(op)]
        if op.name == "tt.broadcast":
            sizes = enumerate(extents(op.operands[0]))
            operands = [Access(op.operands[0], tuple(d if n > 1 else None for d, n in sizes))]
        space = Space(shape, tuple(operands), (Access(op.result, every),))
    accesses = (*space.operands, *space.results)
    fits = all(is_planned(value) and len(loops) == len(extents(value)) for value, loops in accesses)
    return space if fits else None
