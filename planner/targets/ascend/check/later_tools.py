"""What the tools after us do to emitted code: PTOAS's CSE, LICM and `vpto-combine-reductions`, and
Bisheng. This reads the code and runs nothing.
"""

from __future__ import annotations

import re
from collections import ChainMap, Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from planner.ir import Block, Function, Op, Region, Value
from planner.ir.dialects import scf
from planner.ir.dialects.arith import Constant
from planner.targets.ascend.check.cells import BLOCK, REGISTER
from planner.targets.ascend.check.core import fault
from planner.targets.ascend.check.numbers import element_of
from planner.targets.ascend.check.ordering import with_line
from planner.targets.ascend.check.syntax import kind_of
from planner.targets.ascend.read.words import mode_word

_ALL_LANES = np.ones(REGISTER, np.uint32)
_POINTER_ARITHMETIC = ("pto.addptr", "pto.castptr")
_LOADS = ("pto.vlds", "pto.vldsx2", "pto.vsldb", "pto.vgather2", "pto.vgather2_bc", "pto.vgatherb")
# By instruction: what combines two of its results, and how many lanes of a result are not zero.
_REDUCTIONS = {
    "pto.vcadd": ("pto.vadd", 1),
    "pto.vcmax": ("pto.vmax", 2),
    "pto.vcmin": ("pto.vmin", 2),
    **{f"pto.vcg{kind}": (f"pto.v{kind}", REGISTER // BLOCK) for kind in ("add", "max", "min")},
}
_AT_RISK = {"pto.vstur", "pto.vsldb", *_REDUCTIONS}


class Rewrite(NamedTuple):
    """A later tool makes `op` act as if it had these operands, by position."""

    op: Op
    operands: Mapping[int, Any]
    problem: str
    hint: str


def rewrites(functions: Sequence[Function]) -> list[Rewrite]:
    """The changes that may alter a result. Raises for code that cannot be built at all."""
    found: list[Rewrite] = []
    for function in functions:
        _check_streams(function)
        if any(op.name in _AT_RISK for op in function.walk()):
            merged = _Merged(function)
            _check_squeezes(function, merged)
            found += _dropped_masks(function, merged)
            found += _reused_loads(function, merged)
    return found


def _check_streams(function: Function) -> None:
    """PTOAS's verifier wants a stream's state to come from the body of the nearest `scf.for`."""
    for op in function.walk():
        states = [value for value in op.operands if kind_of(value.type) == "a"]
        if op.dialect != "pto" or not states:
            continue
        loops = filter(None, map(scf.For.of, function.enclosing(function.block_of[op])))
        loop = next(loops, None)
        if loop and any(function.block_of[state] is not loop.body for state in states):
            hint = "PTOAS follows a stream through an scf.for, but through no region inside one"
            raise fault(op, "continues a stream that its loop's body does not hold", hint)


def _is_pure(op: Op) -> bool:
    if op.regions or not op.results or op.dialect not in ("arith", "math", "builtin", "pto"):
        return False
    kinds = {kind_of(value.type) for value in (*op.operands, *op.results)}
    return op.name in _POINTER_ARITHMETIC or not kinds & set("pax")


class _Merged:
    """After CSE, `self[value]` stands for a value. `earlier` has the loads before each vsldb."""

    def __init__(self, function: Function) -> None:
        self._first: dict[Value, Value] = {}
        self.earlier: dict[Op, list[Op]] = {}
        self._region(function.body, ChainMap())

    def __getitem__(self, value: Value) -> Value:
        return self._first.get(value, value)

    def _region(self, region: Region, outer: ChainMap[Hashable, Op]) -> None:
        entry = outer.new_child()
        for block in region.blocks:
            self._block(block, entry if block is region.entry else entry.new_child())

    def _block(self, block: Block, known: ChainMap[Hashable, Op]) -> None:
        last_effect: Hashable = block
        for op in block.ops:
            if op.name == "pto.vsldb":
                self.earlier[op] = [load for load in known.values() if load.name == "pto.vlds"]
            if op.name not in _LOADS and not _is_pure(op):
                last_effect = op
                for region in op.regions:
                    self._region(region, known)
                continue
            key = (
                op.name,
                repr(op.attributes),
                mode_word(op, "mode"),
                tuple(self[operand] for operand in op.operands),
                tuple(result.type for result in op.results),
                last_effect if op.name in _LOADS else None,
            )
            self._first.update(zip(op.results, known.setdefault(key, op).results, strict=True))


def _check_squeezes(function: Function, merged: _Merged) -> None:
    """A vstur stores as many bytes as a vsqz has just counted, and uses that count up."""
    taken: set[Value] = set()
    for store in function.walk():
        if store.name != "pto.vstur" or len(store.operands) < 2:
            continue
        value, block = store.operands[1], function.block_of[store]
        squeeze = function.producer.get(value)
        problem = "has no pto.vsqz of its own"
        if squeeze is None or squeeze.name != "pto.vsqz" or function.block_of[squeeze] is not block:
            raise fault(store, problem, "it must store the result of one in the same block")
        if merged[value] in taken or function.block_of[merged[value]] is not block:
            merges = "" if value is merged[value] else " once PTOAS's CSE has merged the equal ones"
            raise fault(store, problem + merges)
        loop = function.owner[block]
        if loop and scf.is_loop(loop) and _is_invariant(function, value, block):
            raise fault(store, f"{problem} once PTOAS's LICM has moved it out of the loop")
        taken.add(merged[value])


def _is_invariant(function: Function, value: Value, body: Block) -> bool:
    invariant: set[Value] = set()
    for op in body.ops:
        inside = [operand for operand in op.operands if function.block_of[operand] is body]
        if _is_pure(op) and invariant.issuperset(inside):
            invariant.update(op.results)
    return value in invariant


def _dropped_masks(function: Function, merged: _Merged) -> Iterator[Rewrite]:
    """The pass turns a tree of `vadd` over reductions into one reduction, without that mask."""
    reductions: dict[Value, Op] = {}  # The op that gives a value, or the first that it combines.

    def mask_of(op: Op) -> Hashable:
        maker = function.producer.get(op.operands[-1])
        if maker and maker.name.startswith(("pto.pset_", "pto.pge_")):
            return maker.name, mode_word(maker, "pattern")
        return merged[op.operands[-1]]

    for op in function.walk():
        if op.name in _REDUCTIONS and op.results and op.operands:
            reductions[op.result] = op
        elif len(op.operands) == 3 and reductions.keys() >= set(op.operands[:2]):
            first, second = (reductions[operand] for operand in op.operands[:2])
            combiner, lanes = _REDUCTIONS[first.name]
            are_alike = first.name == second.name and mask_of(first) == mask_of(second)
            if op.name != combiner or not are_alike:
                continue
            reductions[op.result] = first
            if _lanes_enabled(function.producer.get(op.operands[2])) < lanes:
                problem = f"of two {first.name} loses its mask in PTOAS's vpto-combine-reductions"
                yield Rewrite(op, {2: _ALL_LANES}, problem, "combine all lanes, then use pto.vsel")


def _lanes_enabled(maker: Op | None) -> int:
    """How many leading lanes a mask is sure to have."""
    if maker is None or not maker.name.startswith(("pto.pset_", "pto.pge_")):
        return 0
    match = re.fullmatch(r"PAT_ALL|PAT_VL(\d{1,3})", mode_word(maker, "pattern") or "")
    return int(match[1] or REGISTER) if match else 0


def _reused_loads(function: Function, merged: _Merged) -> Iterator[Rewrite]:
    sums = _Sums(function, merged)
    for op, loads in merged.earlier.items():
        if len(op.results) != 1 or len(op.operands) != 4:  # The post-update form is safe.
            continue
        pointer, stride, first, _ = op.operands
        address = sums.of((pointer, 1), (first, BLOCK))
        for load in loads:
            is_plain = len(load.results) == 1 and mode_word(load, "dist") in (None, "NORM")
            if not is_plain or len(load.operands) != 2 or sums.of((stride, 1)) == {None: 1}:
                continue
            base, offset = load.operands
            if sums.of((base, 1), (offset, element_of(base.type).width)) == address:
                earlier = with_line(load)
                problem = f"has the address of the {earlier}, whose result Bisheng 15 reuses"
                yield Rewrite(op, {1: 1, 3: _ALL_LANES}, problem, "write it in post-update form")
                break


class _Sums:
    """Addresses as a compiler sees them: a factor for each unknown, and under None a constant."""

    def __init__(self, function: Function, merged: _Merged) -> None:
        self._function, self._merged = function, merged

    def of(self, *terms: tuple[Value, int]) -> dict[Value | None, int]:
        total: Counter[Value | None] = Counter()
        pending = list(terms)
        while pending:
            value, factor = pending.pop()
            op = self._function.producer.get(value)
            constant = Constant.of(op) if op else None
            if constant and isinstance(constant.scalar, int):
                total[None] += constant.scalar * factor
            elif op and op.name == "pto.addptr":
                base, offset = op.operands
                pending += [(base, factor), (offset, factor * element_of(base.type).width)]
            elif op and op.name in ("pto.castptr", "arith.addi"):
                pending += [(operand, factor) for operand in op.operands]
            else:
                total[self._merged[value]] += factor
        return {unknown: factor for unknown, factor in total.items() if factor}
