"""Carries patterns through the places where values meet: loops, branches and selects.

Only what differs between the edges is passed. A pointer that advances by a block on each trip
costs one `index`; its strides and terms stay as they were. Where the terms differ they are passed
as one tensor, over the axes that any of them varies along. A `Carried` only ever grows, so a
loop reaches its fixed point after a few lowerings of its body.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from planner.errors import InputError
from planner.ir import Op, Type, Value
from planner.ir.dialects.triton import lanes_of
from planner.ir.types import I64, INDEX, tensor
from planner.targets.memref.facts.indices import ZERO
from planner.targets.memref.facts.patterns import (
    Item,
    Lanes,
    Mask,
    Part,
    Pointer,
    Term,
    Wrap,
    own_axes,
    varying,
)
from planner.targets.memref.rules.tensor_builder import TensorBuilder
from planner.targets.memref.rules.tensors import shared_bases


@dataclass(frozen=True)
class Carried:
    """The parts of one value that are passed, besides the value itself.

    `scalars` are positions in the pattern's scalars. `axes` is None while the terms stay the same,
    and `bases` says if the bases are passed. `moves` are all the axes that the value varies along.
    """

    scalars: frozenset[int] = frozenset()
    axes: frozenset[int] | None = None
    bases: bool = False
    moves: frozenset[int] = frozenset()


class Merge:
    """One value of the source that receives items. `reference` supplies what is not passed.

    For a loop that starts with `p + range(8)` and yields `p + range(8) + 8`:

        merge = Merge(code, carried_value, start, Carried())
        merge.widen(yielded)        # True: the offset differs, and the base and stride do not
        merge.send(yielded)         # [the offset, as an index]
        merge.receive(take)         # base p, stride 1, and the offset that `take` gives
    """

    def __init__(
        self, code: TensorBuilder, value: Value, reference: Item, carried: Carried
    ) -> None:
        self._code = code
        self._value = value
        self._shape = lanes_of(value.type)
        self._reference = reference
        self.carried = carried
        self.name = value.name

    def widen(self, item: Item) -> bool:
        """Makes room for an item, from outside the region that made it. True if that took any."""
        pattern, reference, before = item.pattern, self._reference.pattern, self.carried
        if pattern is None or reference is None:
            return False
        if type(pattern) is not type(reference) or len(pattern.scalars) != len(reference.scalars):
            raise self._unsupported("is a different kind of pointer on each path")
        code, axes, bases, moves = self._code, before.axes, before.bases, before.moves
        scalars = before.scalars | {
            position
            for position, (a, b) in enumerate(zip(pattern.scalars, reference.scalars, strict=True))
            if a != b or not code.indices.sees([a])
        }
        # What is passed is a new symbol, of which a doubt would say nothing.
        has_doubts = any(not isinstance(p, Pointer) and p.doubts for p in (pattern, reference))
        is_alike = pattern.terms == reference.terms and self._sees(pattern.terms)
        if axes is not None or not is_alike or (has_doubts and pattern != reference):
            axes = (axes or frozenset()) | {*varying(pattern.terms), *varying(reference.terms)}
        if isinstance(pattern, Pointer) and isinstance(reference, Pointer):
            bases |= pattern.bases != reference.bases or not all(map(code.sees, pattern.bases))
            self._check_extras(pattern, reference)
        elif not isinstance(pattern, Pointer) and not isinstance(reference, Pointer):
            moves |= {*pattern.axes, *reference.axes}
        self.carried = Carried(scalars, axes, bases, moves)
        return self.carried != before

    def send(self, item: Item) -> list[Value]:
        code, pattern = self._code, item.pattern
        values = [] if item.built is None else [item.built]
        if pattern is None or self._is_opaque:
            return values
        values += [code.indices.value(pattern.scalars[at]) for at in sorted(self.carried.scalars)]
        if isinstance(pattern, Pointer):
            values += pattern.bases if self.carried.bases else ()
            if self.carried.axes:
                terms = Lanes(ZERO, (ZERO,) * len(self._shape), pattern.terms)
                values.append(code.offsets(terms, self._compact))
        return values

    def receive(self, take: Callable[[Type], Value]) -> Item:
        """`take` gives the next of the values that were sent."""
        code, pattern = self._code, self._reference.pattern
        built = None if self._reference.built is None else take(self._reference.built.type)
        origin = f"%{self._value.name} changes irregularly between paths or trips"
        if built is not None and (pattern is None or self._is_opaque):
            return code.opaque(built, origin, sorted(self.carried.moves))
        assert pattern is not None
        scalars = list(pattern.scalars)
        for at in sorted(self.carried.scalars):
            if isinstance(pattern, Mask):
                extent = self._shape[at % len(self._shape)]  # The lows, then the highs.
                scalars[at] = code.indices.between(take(INDEX), 0, extent)
            else:
                scalars[at] = code.indices.of(take(INDEX))
        pattern = pattern.with_scalars(scalars)
        if isinstance(pattern, Pointer):
            if self.carried.bases:
                pattern = replace(pattern, bases=tuple(take(base.type) for base in pattern.bases))
            if self.carried.axes:
                term = Term(
                    take(tensor(self._compact, I64)), own_axes(self._compact), origin=origin
                )
                pattern = replace(pattern, lanes=replace(pattern.lanes, terms=(term,)))
        return Item(built, pattern)

    @property
    def _is_opaque(self) -> bool:
        """Whether the value itself, which is passed anyway, is the best description of it."""
        changes = self.carried.axes is not None or (self.carried.scalars and not self._shape)
        return self._reference.built is not None and bool(changes)

    @property
    def _compact(self) -> list[int]:
        return [n if k in (self.carried.axes or ()) else 1 for k, n in enumerate(self._shape)]

    def _sees(self, terms: Sequence[Term]) -> bool:
        return all(self._code.indices.sees([t.factor]) and self._sees_source(t) for t in terms)

    def _sees_source(self, term: Term) -> bool:
        code = self._code
        match term.source:
            case Wrap(start, step, modulus):
                return code.indices.sees([start, step, modulus])
            case Part(dividend, divisor):
                scalars = [divisor, *dividend.scalars]
                return code.indices.sees(scalars) and self._sees(dividend.terms)
            case Value() as source:
                return code.sees(source)
        return True

    def _check_extras(self, pattern: Pointer, reference: Pointer) -> None:
        which = pattern.which or Lanes(ZERO)
        visible = self._sees((*which.terms, *pattern.switches))
        same = (pattern.which, pattern.switches) == (reference.which, reference.switches)
        if pattern.pads_with_nan != reference.pads_with_nan:
            raise self._unsupported("has a different padding on each path")
        if not (same and visible and self._code.indices.sees(which.scalars)):
            raise self._unsupported("picks its buffer or its slices anew on each path or trip")

    def _unsupported(self, what: str) -> InputError:
        hint = "pass offsets instead, and make the pointer where it is used"
        return InputError(f"%{self._value.name} {what}", self._value.location, hint)


def select(code: TensorBuilder, op: Op, operands: Sequence[Item]) -> list[Item]:
    condition, a, b = operands
    shape, origin = lanes_of(op.result.type), f"%{op.result.name} comes from arith.select"
    if condition.mask.is_full:
        return [a]
    if not condition.mask.axes:
        # One condition for all lanes: the result is as regular as its operands.
        test = code.is_active(condition.mask, code.lane([ZERO] * len(shape)))
        assert test is not None
        merge = Merge(code, op.result, a, Carried())
        merge.widen(b)
        pairs = zip(merge.send(a), merge.send(b), strict=True)
        return [merge.receive(lambda type_: _pick(code, test, *next(pairs)))]
    if a.built is not None:
        known = [item.pattern for item in operands if isinstance(item.pattern, Lanes | Mask)]
        axes = [axis for pattern in known for axis in pattern.axes]
        return [code.opaque(code.select(condition.value, a.value, b.value), origin, axes)]

    def mixed(x: Lanes, y: Lanes) -> Lanes:
        if x == y:
            return x
        picked = code.select(condition.value, code.offsets(x, shape), code.offsets(y, shape))
        return code.opaque(picked, origin, [*condition.mask.axes, *x.axes, *y.axes]).lanes

    bases, which = shared_bases([a.pointer, b.pointer])
    lanes = mixed(a.pointer.lanes, b.pointer.lanes)
    return [Item(None, Pointer(bases, lanes, mixed(*which) if len(bases) > 1 else None))]


def _pick(code: TensorBuilder, test: Value, a: Value, b: Value) -> Value:
    if a.type.name == "tensor":
        test = code.fill(test, lanes_of(a.type))
    return code.select(test, a, b)
