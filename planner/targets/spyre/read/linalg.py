"""Reads the loop structure of `linalg` ops and of their Triton twins."""

from __future__ import annotations

import re
from collections.abc import Sequence

from planner.ir import Function, Op, Value
from planner.slips import refuse_slip
from planner.targets.spyre.rules.spaces import Access, Space
from planner.targets.spyre.shapes import extents

_MAP = re.compile(r"affine_map<\s*\(([^)]*)\)\s*->\s*\((.*)\)\s*>", re.DOTALL)
_COMMUTATIVE = frozenset(
    f"arith.{name}"
    for name in (
        *("addf", "mulf", "maximumf", "minimumf", "maxnumf", "minnumf", "addi", "muli"),
        *("maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori"),
    )
)
_STATISTICS = ("spyreop.exx2", "spyreop.exx2_fused", "spyreop.exx2_zeromean_fused")


def is_planned(value: Value) -> bool:
    """A tensor of numbers whose shape is static."""
    element = value.type.element
    is_numeric = element is not None and (element.is_float or element.is_integer)
    return value.type.name == "tensor" and is_numeric and all(value.type.shape)


def integers(op: Op, name: str) -> tuple[int, ...] | None:
    """A list of integers, written as a clause or as an attribute."""
    found = op.clause(name)
    listed = op.attributes.get(name) if found is None else found
    listed = (listed,) if isinstance(listed, int) else listed
    if not isinstance(listed, tuple):
        return None
    numbers = tuple(item for item in listed if isinstance(item, int))
    return numbers if len(numbers) == len(listed) else None


def inputs(op: Op) -> tuple[Value, ...]:
    return op.operands[: len(op.operands) - len(op.results)]


def iterators(op: Op) -> list[str]:
    kinds = op.attributes.get("iterator_types", ())
    return ["reduction" if "reduction" in str(kind) else "parallel" for kind in kinds]


def check_generic(op: Op) -> None:
    """A generic that is not understood is left as written, which must not hide a misspelling."""
    for word in (*op.attributes, *(clause.keyword for clause in op.clauses)):
        refuse_slip(
            "keyword", word, ("indexing_maps", "iterator_types", "ins", "outs"), op.location
        )
    for word in re.findall(r"\w+", str(op.attributes.get("iterator_types"))):
        refuse_slip("iterator type", word, ("parallel", "reduction"), op.location)


def _access(text: str, value: Value) -> Access | None:
    match = _MAP.fullmatch(text.strip())
    if match is None:
        return None
    counters = [name.strip() for name in match[1].split(",")]
    written = [result.strip() for result in match[2].split(",") if result.strip()]
    if len(written) != len(value.type.shape) or len({*written} - {"0"}) < len(
        written
    ) - written.count("0"):
        return None
    loops = []
    for result, extent in zip(written, extents(value), strict=True):
        if result not in counters and (result, extent) != ("0", 1):
            return None
        loops.append(counters.index(result) if result in counters else None)
    return Access(value, tuple(loops))


def generic_accesses(op: Op) -> list[Access] | None:
    """One for each operand; None unless each map only picks and permutes loops."""
    maps, rank = op.attributes.get("indexing_maps"), len(iterators(op))
    if not isinstance(maps, tuple) or len(maps) != len(op.operands) or len(op.regions) != 1:
        return None
    body = op.regions[0].entry
    if len(body.arguments) != len(maps) or not body.ops:
        return None
    if len(body.ops[-1].operands) != len(op.results) and op.results:
        return None
    found = [_access(str(text), value) for text, value in zip(maps, op.operands, strict=True)]
    accesses = [access for access in found if access is not None]
    walked = {loop for access in accesses for loop in access.loops} - {None}
    return accesses if len(accesses) == len(found) and walked == set(range(rank)) else None


def loop_extents(accesses: Sequence[Access]) -> tuple[int, ...]:
    found = {
        loop: extent
        for value, loops in accesses
        for loop, extent in zip(loops, extents(value), strict=True)
        if loop is not None
    }
    return tuple(found[loop] for loop in sorted(found))


def _combines_in_any_order(op: Op, function: Function) -> bool:
    if not op.regions:
        return not _COMMUTATIVE.isdisjoint(op.attributes)
    body = op.regions[0].entry
    if any(inner.name in _STATISTICS for inner in body.ops):
        return True
    yielded = body.ops[-1].operands if body.ops else ()
    totals = body.arguments[len(body.arguments) - len(yielded) :]
    readers = [function.users[total] for total in totals]
    return all(
        len(ops) == 1 and ops[0].name in _COMMUTATIVE and ops[0].result is value
        for ops, value in zip(readers, yielded, strict=False)
    )


def generic_space(
    op: Op, accesses: Sequence[Access], function: Function
) -> tuple[Space, list[int]]:
    """The loop nest, and the positions of the operands that it reads."""
    body, count = op.regions[0].entry, len(inputs(op))
    reduced = tuple(loop for loop, kind in enumerate(iterators(op)) if kind == "reduction")
    ordered = [
        inner.words[0] if inner.words else inner.attributes.get("dim", 0)
        for inner in op.walk()
        if inner.name == "linalg.index"
    ]
    if not _combines_in_any_order(op, function):
        ordered += reduced
    read = [
        position
        for position, argument in enumerate(body.arguments)
        if is_planned(op.operands[position]) and (position < count or function.users[argument])
    ]
    results = (Access(r, a.loops) for r, a in zip(op.results, accesses[count:], strict=True))
    operands = tuple(accesses[position] for position in read)
    return Space(loop_extents(accesses), operands, tuple(results), reduced, (*ordered,)), read


def is_contraction(op: Op, space: Space) -> bool:
    """A generic that spells a matmul: each operand has a loop that the other lacks."""
    names = [inner.name for inner in op.regions[0].entry.ops if inner.name != "arith.extf"]
    if names != ["arith.mulf", "arith.addf", "linalg.yield"] or len(space.operands) != 3:
        return False
    left, right, result = (set(access.loops) for access in space.operands)
    is_shared = len(space.reduced) == 1 and space.reduced[0] in left & right
    return is_shared and bool(left & result - right) and bool(right & result - left)


def named_space(op: Op, function: Function) -> tuple[Space, list[int]] | None:
    """For reductions, broadcasts and elementwise ops that are known by name."""
    if not op.results or not op.operands:
        return None
    shape = extents(op.operands[0] if op.name.endswith(".reduce") else op.result)
    every = tuple(range(len(shape)))
    dropped = integers(op, "axis" if op.name == "tt.reduce" else "dimensions") or ()
    kept = tuple(loop for loop in every if loop not in dropped)
    count = len(op.operands) if op.name.startswith("tt.") else len(inputs(op))
    if op.name.endswith(".reduce"):
        operands = [Access(v, every if n < count else kept) for n, v in enumerate(op.operands)]
        results = tuple(Access(v, kept) for v in op.results if is_planned(v))
        ordered = () if _combines_in_any_order(op, function) else dropped
        space = Space(shape, tuple(operands), results, dropped, ordered)
    else:
        operands = [Access(value, kept) for value in op.operands[:count]]
        if op.name == "tt.broadcast":
            sizes = enumerate(extents(op.operands[0]))
            operands = [Access(op.operands[0], tuple(d if n > 1 else None for d, n in sizes))]
        space = Space(shape, tuple(operands), (Access(op.result, every),))
    accesses = (*space.operands, *space.results)
    if all(is_planned(value) and len(loops) == len(extents(value)) for value, loops in accesses):
        return space, list(range(len(operands)))
    return None
