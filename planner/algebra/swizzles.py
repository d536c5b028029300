"""A swizzle: the permutation of offsets that spreads a tile's rows over memory banks.

`S<3,3,3> o 0 o (8,64):(64,1)` takes the coordinate (1,9) to the offset 73, or 0b001_001_001.
Bits 6 to 8 are XORed into bits 3 to 5, which gives 0b001_000_001, or 65. A swizzle acts on
offsets and the operations regroup indices, so most of them just carry it along.
"""

from __future__ import annotations

from typing import NamedTuple

from planner.algebra import trees
from planner.algebra.integers import Integer
from planner.algebra.proofs import RefusedError
from planner.algebra.trees import Tree
from planner.algebra.unknowns import spell

_LARGEST_BLOCK = 1 << 16  # The offsets that a layout reaches are kept as the bits of one integer.


class Swizzle(NamedTuple):
    """XORs `bits` bits into those `shift` places lower, and never touches the lowest `base`.

    `offset` is added first.
    """

    bits: int
    base: int
    shift: int
    offset: Integer = Integer(0)

    def __str__(self) -> str:
        return f"S<{self.bits},{self.base},{self.shift}>"

    @property
    def is_identity(self) -> bool:
        return self.bits == 0 and self.offset == 0

    def apply(self, value: Integer) -> Integer:
        total = self.offset + value
        if self.bits == 0:
            return total
        if total.constant is None:
            message = f"{self} needs the bits of {spell(total)}, which are known only at run time"
            raise RefusedError(message, hint="give the unknowns values")
        return Integer(self._permute(total.constant))

    def _permute(self, offset: int) -> int:
        source, target = self.base + max(self.shift, 0), self.base + max(-self.shift, 0)
        field = (offset >> source) % (1 << self.bits)
        return offset ^ (field << target)

    def span_of(self, tree: Tree) -> Integer:
        """The largest swizzled offset, plus one.

        No offset leaves its aligned block, so only those in the last block need be tried.
        """
        last = self.offset + trees.span_of(trees.leaves(tree)) - 1
        if self.bits == 0:
            return last + 1
        block = 1 << (self.base + self.bits + max(-self.shift, 0))
        period = 1 << (self.base + self.bits + abs(self.shift))
        modulus, residue = last.congruence()
        unknown = RefusedError(f"the largest offset under {self} is known only at run time")
        if modulus % period:
            raise unknown
        if block > _LARGEST_BLOCK:
            raise RefusedError(f"{self} permutes more than {_LARGEST_BLOCK} offsets at a time")
        room = residue % block
        # Bit n is set if the layout reaches the offset n below its last.
        reached = 1
        for leaf in trees.coalesced(tree):
            if leaf.stride == 0 or leaf.stride.bounds()[0] > room:
                continue
            if leaf.stride.constant is None:
                raise unknown
            steps = room // leaf.stride.constant
            if leaf.extent.constant is None and leaf.extent.bounds()[0] <= steps:
                raise unknown
            for _ in range(min(steps, int(leaf.extent.bounds()[0]) - 1)):
                reached |= (reached << leaf.stride.constant) % (2 << room)
        largest = max(self._permute(residue - n) for n in range(room + 1) if reached >> n & 1)
        return last - residue + largest + 1
