"""The ops that `tensor` and `memref` share: windows and reshapes."""

from __future__ import annotations

from planner.ir.dialects.view import Entry, View, mixed_lists
from planner.ir.ops import Value


class Window(View):
    """A strided part of `whole`. `tensor.insert_slice` writes its first operand there.

    `memref.reinterpret_cast` has one offset, and counts all three lists in elements of the buffer.
    """

    NAMES = (
        *("tensor.extract_slice", "tensor.insert_slice", "tensor.parallel_insert_slice"),
        *("memref.subview", "memref.reinterpret_cast"),
    )
    LISTS = ("offsets", "sizes", "strides")

    @property
    def whole(self) -> Value:
        return self.op.operands[1 if "insert" in self.op.name else 0]

    @property
    def lists(self) -> list[list[Entry]]:
        """Offsets, sizes and strides."""
        return mixed_lists(self.op, self.LISTS)

    @property
    def offsets(self) -> list[Entry]:
        return self.lists[0]

    @property
    def sizes(self) -> list[Entry]:
        return self.lists[1]

    @property
    def strides(self) -> list[Entry]:
        return self.lists[2]


class Reshape(View):
    NAMES = tuple(
        f"{dialect}.{name}"
        for dialect in ("tensor", "memref")
        for name in ("collapse_shape", "expand_shape")
    )

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """For each dimension of the side with fewer, those that it stands for on the other."""
        return tuple(self.op.attributes["reassociation"])


class Pad(View):
    NAMES = ("tensor.pad",)
    LISTS = ("low", "high")

    @property
    def lists(self) -> list[list[Entry]]:
        """The elements added before and after, in each dimension."""
        return mixed_lists(self.op, self.LISTS)


class Concat(View):
    NAMES = ("tensor.concat",)

    @property
    def dim(self) -> int:
        return int(self.op.attributes["dim"])


class AtomicUpdate(View):
    """`memref.atomic_rmw addf %value, %buffer[%i]`"""

    NAMES = ("memref.atomic_rmw",)
    KINDS = (
        *("addf", "addi", "assign", "maximumf", "maxs", "maxu", "minimumf", "mins", "minu"),
        *("mulf", "muli", "ori", "andi", "maxnumf", "minnumf"),
    )

    @property
    def kind(self) -> str:
        return str(self.op.attributes["kind"])
