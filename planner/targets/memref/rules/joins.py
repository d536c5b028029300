"""Carries forms through the places where values meet: loops, branches and selects.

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
from planner.targets.memref.emit.builder import Builder, own_axes
from planner.targets.memref.emit.code import I64, INDEX, Ref, tensor
from planner.targets.memref.facts.forms import Form, Item, Lanes, Mask, Pointer, Term, Wrap, varying
from planner.targets.memref.facts.indices import ZERO
from planner.targets.memref.rules.tensors import shared_bases


@dataclass(frozen=True)
class Carried:
    """The parts of one value that are passed, besides the value itself.

    `scalars` are positions in the form's scalars. `axes` is None while the terms stay the same,
    and `bases` says if the bases are passed. `moves` are all the axes that the value varies along.
    """

    scalars: frozenset[int] = frozenset()
    axes: frozenset[int] | None = None
    bases: bool = False
    moves: frozenset[int] = frozenset()


class Join:
    """One value of the source that receives items. `reference` supplies what is not passed."""

    def __init__(self, code: Builder, value: Value, reference: Item, carried: Carried) -> None:
        self._code = code
        self._value = value
        self._shape = lanes_of(value.type)
        self._reference = reference
        self.carried = carried
        self.name = value.name

    def widen(self, item: Item) -> bool:
        """Makes room for an item, from outside the region that made it. True if that took any."""
        form, reference, before = item.form, self._reference.form, self.carried
        if form is None or reference is None:
            return False
        if type(form) is not type(reference) or len(form.scalars) != len(reference.scalars):
            raise self._unsupported("is a different kind of pointer on each path")
        code, axes, bases, moves = self._code, before.axes, before.bases, before.moves
        scalars = before.scalars | {
            position
            for position, (a, b) in enumerate(zip(form.scalars, reference.scalars, strict=True))
            if a != b or not code.indices.sees([a])
        }
        if axes is not None or form.terms != reference.terms or not self._sees(form.terms):
            axes = (axes or frozenset()) | {*varying(form.terms), *varying(reference.terms)}
        if isinstance(form, Pointer) and isinstance(reference, Pointer):
            bases |= form.bases != reference.bases or not all(map(code.sees, form.bases))
            self._check_extras(form, reference)
        elif not isinstance(form, Pointer) and not isinstance(reference, Pointer):
            moves |= {*form.axes, *reference.axes}
        self.carried = Carried(scalars, axes, bases, moves)
        return self.carried != before

    def send(self, item: Item) -> list[Ref]:
        code, form = self._code, item.form
        refs = [] if item.ref is None else [item.ref]
        if form is None or self._is_opaque:
            return refs
        refs += [code.indices.ref(form.scalars[at]) for at in sorted(self.carried.scalars)]
        if isinstance(form, Pointer):
            refs += form.bases if self.carried.bases else ()
            if self.carried.axes:
                terms = Lanes(ZERO, (ZERO,) * len(self._shape), form.terms)
                refs.append(code.offsets(terms, self._compact))
        return refs

    def receive(self, take: Callable[[Type], Ref]) -> Item:
        """`take` gives the next of the values that were sent."""
        code, form = self._code, self._reference.form
        ref = None if self._reference.ref is None else take(self._reference.ref.type)
        origin = f"%{self._value.name} changes irregularly between paths or trips"
        if ref is not None and (form is None or self._is_opaque):
            return code.opaque(ref, origin, sorted(self.carried.moves))
        assert form is not None
        scalars = list(form.scalars)
        for at in sorted(self.carried.scalars):
            if isinstance(form, Mask):
                scalars[at] = code.indices.between(take(INDEX), 0, (self._shape * 2)[at])
            else:
                scalars[at] = code.indices.of(take(INDEX))
        form = form.with_scalars(scalars)
        if isinstance(form, Pointer):
            if self.carried.bases:
                form = replace(form, bases=tuple(take(base.type) for base in form.bases))
            if self.carried.axes:
                term = Term(
                    take(tensor(self._compact, I64)), own_axes(self._compact), origin=origin
                )
                form = replace(form, lanes=replace(form.lanes, terms=(term,)))
        return Item(ref, form)

    @property
    def _is_opaque(self) -> bool:
        """Whether the value itself, which is passed anyway, is the best description of it."""
        changes = self.carried.axes is not None or (self.carried.scalars and not self._shape)
        return self._reference.ref is not None and bool(changes)

    @property
    def _compact(self) -> list[int]:
        return [n if k in (self.carried.axes or ()) else 1 for k, n in enumerate(self._shape)]

    def _sees(self, terms: Sequence[Term]) -> bool:
        code = self._code
        return all(
            code.indices.sees([term.factor, *(term.source if type(term.source) is Wrap else ())])
            and (not isinstance(term.source, Ref) or code.sees(term.source))
            for term in terms
        )

    def _check_extras(self, form: Pointer, reference: Pointer) -> None:
        which = form.which or Lanes(ZERO)
        visible = self._sees((*which.terms, *form.switches))
        same = (form.which, form.switches) == (reference.which, reference.switches)
        if not (same and visible and self._code.indices.sees(which.scalars)):
            raise self._unsupported("picks its buffer or its slices anew on each path or trip")

    def _unsupported(self, what: str) -> InputError:
        hint = "pass offsets instead, and make the pointer where it is used"
        return InputError(f"%{self._value.name} {what}", self._value.location, hint)


def select(code: Builder, op: Op, operands: Sequence[Item]) -> list[Item]:
    condition, a, b = operands
    shape, origin = lanes_of(op.result.type), f"%{op.result.name} comes from arith.select"
    if condition.mask.shape not in ((), shape) or op.operands[1].type != op.operands[2].type:
        raise ValueError("the types differ")
    if condition.mask.is_full:
        return [a]
    if not condition.mask.axes:
        # One condition for all lanes: the result is as regular as its operands.
        test = code.is_active(condition.mask, code.lane([ZERO] * len(shape)))
        assert test is not None
        join = Join(code, op.result, a, Carried())
        join.widen(b)
        pairs = zip(join.send(a), join.send(b), strict=True)
        return [join.receive(lambda type_: _pick(code, test, *next(pairs)))]
    if a.ref is not None:
        forms: list[Form | None] = [item.form for item in operands]
        axes = [axis for form in forms if isinstance(form, Lanes | Mask) for axis in form.axes]
        return [code.opaque(code.select(condition.value, a.value, b.value), origin, axes)]

    def mixed(x: Lanes, y: Lanes) -> Lanes:
        if x == y:
            return x
        picked = code.select(condition.value, code.offsets(x, shape), code.offsets(y, shape))
        return code.opaque(picked, origin, [*condition.mask.axes, *x.axes, *y.axes]).lanes

    bases, which = shared_bases([a.pointer, b.pointer])
    lanes = mixed(a.pointer.lanes, b.pointer.lanes)
    return [Item(None, Pointer(bases, lanes, mixed(*which) if len(bases) > 1 else None))]


def _pick(code: Builder, test: Ref, a: Ref, b: Ref) -> Ref:
    if a.type.name == "tensor":
        test = code.fill(test, lanes_of(a.type))
    picked = code.select(test, a, b)
    if a != b:
        code.flows(picked, a, b)
    return picked
