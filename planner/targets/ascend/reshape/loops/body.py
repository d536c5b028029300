"""A loop whose every op we understand, and what flows through it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from planner.errors import InputError
from planner.ir import Function, Op, Region, Value
from planner.ir.dialects import scf
from planner.targets.ascend.facts.addresses import Addresses
from planner.targets.ascend.facts.places import is_opaque
from planner.targets.ascend.facts.trips import constant_step
from planner.targets.ascend.hardware.machine import BLOCKS
from planner.targets.ascend.read.host import MemoryBarrier
from planner.targets.ascend.read.vmi import Vmi, decode, is_mask, is_planned, is_vmi, lanes_of


@dataclass(frozen=True, eq=False)
class LoopBody:
    """An `scf.for` with a constant step, of scalar code, VMI, barriers and structured control flow.

    `ops` are those of the body itself. An inner loop is one of them, and reads all that is read
    inside it. `vmi` has the VMI ops at any depth.
    """

    function: Function
    addresses: Addresses
    loop: scf.For
    step: int
    vmi: dict[Op, Vmi]

    @staticmethod
    def of(function: Function, op: Op, addresses: Addresses) -> LoopBody | None:
        loop = scf.For.of(op)
        step = constant_step(loop, addresses) if loop else None
        if loop is None or step is None or not all(map(_is_known, op.walk())):
            return None
        try:
            vmi = {inner: decode(inner) for inner in op.walk() if is_vmi(inner)}
        except InputError:  # Planning reports it, or leaves this function as it is.
            return None
        return LoopBody(function, addresses, loop, step, vmi) if vmi else None

    @cached_property
    def ops(self) -> tuple[Op, ...]:
        return tuple(op for op in self.loop.body.ops if not op.is_terminator)

    @cached_property
    def trips(self) -> int | None:
        return self.addresses.trips(self.loop.op)

    @cached_property
    def next_of(self) -> dict[Value, Value]:
        """What each carried value is on the next trip."""
        return dict(zip(self.loop.carried, scf.yielded(self.loop.body), strict=True))

    @property
    def has_barrier(self) -> bool:
        return any(map(MemoryBarrier.of, self.loop.op.walk()))

    def vmi_in(self, op: Op) -> list[Vmi]:
        return [self.vmi[inner] for inner in op.walk() if inner in self.vmi]

    def stores(self, op: Op) -> bool:
        return any(map(is_store, self.vmi_in(op)))

    def reduces(self, op: Op) -> bool:
        return any(map(is_reduction, self.vmi_in(op)))

    @cached_property
    def varying(self) -> set[Value]:
        """The values, at any depth, that may differ between trips of this loop.

        A load from a fixed address is not among them, so the loop must not store to that address.
        """
        found = set(self.loop.body.arguments)
        for op in self.loop.region.walk():
            inner = scf.For.of(op)
            if op.regions or not found.isdisjoint(op.operands):
                found.update(op.results)
            for block in (block for region in op.regions for block in region.blocks):
                shares_counter = inner is not None and found.isdisjoint(inner.bounds)
                found.update(block.arguments[1:] if shares_counter else block.arguments)
        return found

    @cached_property
    def levels(self) -> dict[Value, int]:
        """For each result of `ops`, how many reductions follow one another on the way to it."""
        levels: dict[Value, int] = {}
        for op in self.ops:
            before = max((levels.get(value, 0) for value in reads(op)), default=0)
            levels |= dict.fromkeys(op.results, before + self.reduces(op))
        return levels

    def level_before(self, op: Op) -> int:
        return max((self.levels.get(value, 0) for value in reads(op)), default=0)

    def is_short(self, value: Value) -> bool:
        """Whether it is a vector of eight lanes at most, or of no more than a reduction gives."""
        is_vector = is_planned(value.type) and not is_mask(value.type)
        return is_vector and lanes_of(value) <= max(BLOCKS, self.groups)

    def stores_short(self, op: Op) -> bool:
        return op in self.vmi and is_store(self.vmi[op]) and self.is_short(op.operands[0])

    @cached_property
    def groups(self) -> int:
        """The most that any reduction has; 0 if there is none."""
        return max((vmi.groups for vmi in self.vmi.values() if is_reduction(vmi)), default=0)

    @property
    def waits_for_reduction(self) -> bool:
        """Whether some long vector that is stored comes from a reduction of the same trip."""
        long = (op for op in self.ops if self.stores(op) and not self.stores_short(op))
        return any(map(self.level_before, long))

    def slice(self, roots: Iterable[Op | Value], given: Collection[Value] = ()) -> set[Op | Value]:
        """The roots, and the ops and values that they need, on this trip or an earlier one."""
        needed: set[Op | Value] = set()
        pending = list(roots)
        while pending:
            if (item := pending.pop()) in needed:
                continue
            needed.add(item)
            if isinstance(item, Op):
                pending += reads(item)
            elif item in self.next_of:
                pending.append(self.next_of[item])
            elif item in self.levels and item not in given:
                pending.append(self.function.producer[item])
        return needed


def _is_known(op: Op) -> bool:
    if (loop := scf.For.of(op)) and loop.is_unsigned:  # New bounds are computed as signed.
        return False
    if any(len(region.blocks) != 1 for region in op.regions):
        return False
    return not is_opaque(op) or MemoryBarrier.of(op) is not None


def is_store(vmi: Vmi) -> bool:
    return vmi.pointer is not None and not vmi.op.results


def is_reduction(vmi: Vmi) -> bool:
    return vmi.kind.startswith("reduce_")


def is_scalar(op: Op) -> bool:
    """Whether it only computes numbers or addresses from others."""
    has_vectors = any(is_planned(value.type) for value in (*op.operands, *op.results))
    return not (has_vectors or op.regions or is_opaque(op))


def prefix_mask_of(function: Function, mask: Value) -> Vmi | None:
    """The op behind a mask, if it turns on the first lanes of each group."""
    op = function.producer.get(mask)
    try:
        vmi = decode(op) if op is not None and is_vmi(op) else None
    except InputError:
        return None
    return vmi if vmi and vmi.kind == "prefix_mask" else None


def reads(op: Op) -> Iterator[Value]:
    return (operand for inner in op.walk() for operand in inner.operands)


def around(function: Function, op: Op) -> Iterator[Op]:
    """The ops that hold this one, from the inside out."""
    return function.enclosing(function.block_of[op])


def outermost_first(
    function: Function, addresses: Addresses, reshape: Callable[[LoopBody], bool]
) -> None:
    """Offers each loop to `reshape`, but none inside a loop of which it said True."""

    def visit(region: Region) -> None:
        for op in (op for block in region.blocks for op in block.ops if op.regions):
            body = LoopBody.of(function, op, addresses)
            if body is None or not reshape(body):
                for inner in op.regions:
                    visit(inner)

    visit(function.body)
