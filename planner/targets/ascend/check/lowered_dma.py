"""The copies that PTOAS's back end expands `mte_*` to. Their loops and padding are in registers."""

from __future__ import annotations

from typing import Any

from planner.check.arith import Action
from planner.ir import Op
from planner.targets.ascend.check import cells
from planner.targets.ascend.check.core import Core, fault
from planner.targets.ascend.check.dma import Padding, Transfer, transfer
from planner.targets.ascend.check.memory import Pointer
from planner.targets.ascend.check.numbers import element_of
from planner.targets.ascend.check.syntax import defines


@defines("set_loop_size_outtoub set_loop1_stride_outtoub set_loop2_stride_outtoub", "n n ->")
@defines("set_loop_size_ubtoout set_loop1_stride_ubtoout set_loop2_stride_ubtoout", "n n ->")
def _set_loop(core: Core, op: Op) -> Action:
    return lambda *pair: core.registers.update({op.name.removeprefix("pto.set_"): pair})


@defines("set_mov_pad_val", "s ->")
def _set_padding(core: Core, op: Op) -> Action:
    element = element_of(op.operands[0].type)
    return lambda value: core.registers.update(padding=cells.of_scalar(value, element))


def _loops(core: Core, direction: str) -> list[tuple[int, ...]]:
    """The inner one first. The back end gives the outer count first, unlike an older manual."""
    outer, inner = core.registers.get(f"loop_size_{direction}", (1, 1))
    return [
        (count, *core.registers.get(f"loop{level}_stride_{direction}", (0, 0)))
        for level, count in ((1, inner), (2, outer))
    ]


@defines("copy_gm_to_ubuf", "p p n n n n n n n n n ->")
def _copy_in(core: Core, op: Op) -> Action:
    def step(source: Pointer, target: Pointer, *numbers: Any) -> None:
        _, bursts, length, left, right, is_padded, _, source_stride, target_stride = numbers
        if is_padded and "padding" not in core.registers:
            raise fault(op, "pads with a value that no pto.set_mov_pad_val has set")
        padding = Padding(core.registers["padding"], left, right) if is_padded else None
        groups = [(bursts, source_stride, target_stride), *_loops(core, "outtoub")]
        transfer(core, op, source, target, Transfer(("gm", "ub"), length, groups, padding))

    return step


@defines("copy_ubuf_to_gm", "p p n n n n n n ->")
def _copy_out(core: Core, op: Op) -> Action:
    def step(source: Pointer, target: Pointer, *numbers: Any) -> None:
        _, bursts, length, _, target_stride, source_stride = numbers
        groups = [(bursts, source_stride, target_stride), *_loops(core, "ubtoout")]
        transfer(core, op, source, target, Transfer(("ub", "gm"), length, groups))

    return step


@defines("copy_ubuf_to_ubuf", "p p n n n n n ->")
def _copy_within(core: Core, op: Op) -> Action:
    def step(source: Pointer, target: Pointer, *numbers: Any) -> None:
        _, bursts, length, *gaps = numbers
        transfer(core, op, source, target, Transfer(("ub", "ub"), length, [(bursts, *gaps)]))

    return step
