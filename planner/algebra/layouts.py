"""The public `Layout`: a tree of leaves, any swizzle, and the guards under which it is right."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from planner.algebra import trees, unknowns
from planner.algebra.coordinates import locate, offsets_of, read_point
from planner.algebra.implications import without_implied
from planner.algebra.integers import Integer, Symbol
from planner.algebra.notation import read_layout
from planner.algebra.printed import AFTER
from planner.algebra.proofs import Guard, Prover, RefusedError, decide, substituted
from planner.algebra.swizzles import Swizzle
from planner.algebra.trees import Axis, Leaf, Tree
from planner.algebra.unknowns import ANONYMOUS, Dynamic, Labels, Variable, public
from planner.errors import InputError, suggest


@dataclass(frozen=True, init=False, repr=False)
class Layout:
    """`Layout("(4,n):(1,4)")`, or `Layout((4, "n"), (1, 4))`; an omitted stride is compact.

    `guards` must hold at run time, and pass to every layout made from this one. `notes` say where
    a mask is needed, or where CuTe would read an argument otherwise. After `coalesce`, `origins`
    has the argument's leaves behind each leaf.
    """

    _tree: Tree
    guards: tuple[Guard, ...]
    notes: tuple[str, ...] = field(compare=False)
    origins: tuple[tuple[int, ...], ...] = field(compare=False)
    _unknowns: tuple[Symbol, ...] = field(compare=False)
    _swizzle: Swizzle | None = None

    def __init__(self, shape: Any, stride: Any = None) -> None:
        text = _as_text(shape) + ("" if stride is None else f":{_as_text(stride)}")
        tree, swizzle, symbols, notes = read_layout(text)
        changes = unknowns.unify(symbols)
        tree, swizzle = _replaced(tree, changes), _shifted(swizzle, changes)
        _fill(self, tree, (), notes, (), _renamed(symbols, changes), swizzle)

    def __str__(self) -> str:
        return self._spell(None, self._unknowns)

    def _spell(self, labels: Labels | None, declaring: Sequence[Symbol]) -> str:
        text = trees.spell_tree(self._tree, labels)
        if self._swizzle is None:
            return unknowns.declared(text, declaring)
        # `S` and `o` come last, because they may also be the names of unknowns.
        text = f"{unknowns.spell(self._swizzle.offset, labels)} {AFTER} {text}"
        return f"{self._swizzle} o {unknowns.declared(text, declaring).replace(AFTER, 'o')}"

    def __repr__(self) -> str:
        guards = f" if {' and '.join(map(str, self.guards))}" if self.guards else ""
        return f"<Layout {self}{guards}>"

    @property
    def exact(self) -> str:
        """The text in terms of the arguments' unknowns: `16*?:8`, not `?{div=16}:8`."""
        return self._spell(unknowns.labels_for(self._unknowns), ())

    @property
    def shape(self) -> Any:
        return _side(self._tree, stride=False)

    @property
    def stride(self) -> Any:
        """A scaled basis appears as its text."""
        return _side(self._tree, stride=True)

    @property
    def modes(self) -> tuple[Layout, ...]:
        """Each is the layout with the other modes' indices at 0."""
        trees_, prover = trees.modes(self._tree), Prover(self._unknowns, self.guards)
        return tuple(finish(mode, prover, swizzle=self._swizzle) for mode in trees_)

    @property
    def rank(self) -> int:
        return len(trees.modes(self._tree))

    def substitute(self, /, *anonymous: int, **named: int) -> Layout:
        """Give values to the arguments' `?`s, in the order written, and to names.

        A value that breaks its declaration or a guard is refused.
        """
        values = _bind(self._unknowns, anonymous, named)
        guards = [substituted(guard, values) for guard in self.guards]
        for guard in guards:
            if decide(guard) is False:
                raise RefusedError(f"these values fail the guard {guard}")
        remaining = [symbol for symbol in self._unknowns if symbol not in values]
        prover = Prover(remaining, (guard for guard in guards if not decide(guard)))
        prover.notes += self.notes
        swizzle = _shifted(self._swizzle, values)
        return finish(_replaced(self._tree, values), prover, self.origins, swizzle)

    def __call__(self, *coordinate: Any) -> Any:
        """The offset of an index, or of one coordinate for each mode; a tuple for scaled bases."""
        point = read_point(coordinate[0] if len(coordinate) == 1 else coordinate)
        located = locate(self._tree, point)
        if any(index is None or index.constant is None for _, index in located):
            hint = "`evaluate` takes unknowns, and `slice_` takes None"
            raise InputError(f"an index is an integer from 0 on, not {coordinate!r}", hint=hint)
        return value_at(located, self._swizzle)


LayoutLike: TypeAlias = Layout | str | int | Dynamic


def _fill(layout: Layout, *values: Any) -> Layout:
    for name, value in zip(Layout.__dataclass_fields__, values, strict=True):
        object.__setattr__(layout, name, value)
    return layout


def finish(
    tree: Tree,
    prover: Prover,
    origins: Iterable[tuple[int, ...]] = (),
    swizzle: Swizzle | None = None,
) -> Layout:
    guards, notes = tuple(without_implied(prover.guards)), tuple(dict.fromkeys(prover.notes))
    members = tree, guards, notes, tuple(origins), prover.unknowns, swizzle
    return _fill(object.__new__(Layout), *members)


def begin(arguments: Sequence[Any], strict: bool = False) -> tuple[list[Tree], Prover]:
    """The trees of an operation's arguments, in which one name is one unknown, and its prover."""
    swizzle, found, prover = begin_swizzled(arguments, strict)
    _refuse_swizzle(swizzle)
    return found, prover


def begin_swizzled(
    arguments: Sequence[Any], strict: bool = False
) -> tuple[Swizzle | None, list[Tree], Prover]:
    """`begin`, for an operation that takes care of its first argument's swizzle."""
    layouts = [_as_layout(argument) for argument in arguments]
    for layout in layouts[1:]:
        _refuse_swizzle(layout._swizzle)
    symbols = [symbol for layout in layouts for symbol in layout._unknowns]
    changes = unknowns.unify(symbols)
    guards = [substituted(guard, changes) for layout in layouts for guard in layout.guards]
    prover = Prover(_renamed(symbols, changes), guards, strict)
    prover.notes += [note for layout in layouts for note in layout.notes]
    found = [_replaced(layout._tree, changes) for layout in layouts]
    return _shifted(layouts[0]._swizzle, changes), found, prover


def is_swizzled(layout: Layout) -> bool:
    return layout._swizzle is not None


def _refuse_swizzle(swizzle: Swizzle | None) -> None:
    if swizzle and not swizzle.is_identity:
        raise RefusedError(
            f"the swizzle {swizzle} is unsupported here: this argument must be a plain layout",
            hint="give the part after the last `o`, if that is what you mean",
        )


def _as_layout(argument: Any) -> Layout:
    if isinstance(argument, Integer):
        return finish(Leaf(argument, Integer(1)), Prover(unknowns.variables([argument])))
    return argument if isinstance(argument, Layout) else Layout(argument)


def _bind(
    symbols: Sequence[Symbol], anonymous: Sequence[int], named: Mapping[str, int]
) -> dict[Symbol, Integer]:
    unnamed = [symbol for symbol in symbols if symbol.name == ANONYMOUS]
    by_name = {symbol.name: symbol for symbol in symbols if symbol.name != ANONYMOUS}
    if len(anonymous) > len(unnamed):
        raise InputError(f"there are {len(anonymous)} values for {len(unnamed)} `?`")
    for name in named:
        if name not in by_name:
            raise InputError(f"the layout has no symbol {name}", hint=suggest(name, by_name))
    values = {}
    pairs = [*zip(unnamed, anonymous, strict=False), *((by_name[n], v) for n, v in named.items())]
    for symbol, value in pairs:
        scale = symbol.scale if isinstance(symbol, Variable) else 1
        if not hasattr(value, "__index__"):
            raise InputError(f"{symbol.name} takes an integer, not {value!r}")
        if value % scale or not symbol.low <= value // scale <= symbol.high:
            raise RefusedError(f"{value} is not what is declared of {symbol.name}")
        values[symbol] = Integer(int(value) // scale)
    return values


def value_at(located: Iterable[tuple[Tree, Integer | None]], swizzle: Swizzle | None) -> Any:
    """The layout's value, from its modes and their indices."""
    totals = offsets_of(located)
    return public(swizzle.apply(totals.get((), Integer(0)))) if swizzle else by_axis(totals)


def by_axis(values: Mapping[Axis, Integer], absent: int = 0) -> Any:
    """One integer for offsets, and nested tuples for scaled bases."""
    if not any(values):
        return public(values.get((), Integer(absent)))
    if values.get((), absent) != absent:
        raise InputError("a layout cannot mix offsets with scaled bases")
    count = 1 + max(axis[0] for axis in values if axis)
    return tuple(
        by_axis({axis[1:]: v for axis, v in values.items() if axis[:1] == (step,)}, absent)
        for step in range(count)
    )


def _as_text(part: Any) -> str:
    if isinstance(part, tuple | list):
        return f"({','.join(map(_as_text, part))})"
    if isinstance(part, Integer):
        return unknowns.declared(unknowns.spell(part), unknowns.variables([part]))
    if not isinstance(part, str) and not hasattr(part, "__index__"):
        raise InputError(f"a shape or a stride holds integers and text, not {part!r}")
    return str(part)


def _side(tree: Tree, stride: bool) -> Any:
    if not isinstance(tree, Leaf):
        return tuple(_side(mode, stride) for mode in tree)
    if stride and tree.axis:
        return trees.spell_stride(tree)
    return public(tree.stride if stride else tree.extent)


def _replaced(tree: Tree, values: Mapping[Symbol, Integer]) -> Tree:
    def change(leaf: Leaf) -> Leaf:
        extent, stride = (unknowns.replace(part, values) for part in leaf[:2])
        return Leaf(extent, stride, leaf.axis)

    return trees.transform(tree, change) if values else tree


def _shifted(swizzle: Swizzle | None, values: Mapping[Symbol, Integer]) -> Swizzle | None:
    return swizzle._replace(offset=unknowns.replace(swizzle.offset, values)) if swizzle else None


def _renamed(symbols: Iterable[Symbol], changes: Mapping[Symbol, Integer]) -> tuple[Symbol, ...]:
    return tuple(dict.fromkeys(changes[s].symbols[0] if s in changes else s for s in symbols))
