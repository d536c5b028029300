"""Composition and complement, on trees.

`outer(inner(i))` reads `inner(i)` as digits, one for each leaf of `outer`. Each leaf of `inner`
is followed through those digits alone. The results may be added only if no digit overflows when
they are, so the walk also totals the largest value that each leaf puts into each digit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.algebra import trees
from planner.algebra.integers import Integer
from planner.algebra.proofs import Prover, RefusedError, at_least, divides
from planner.algebra.trees import Axis, Leaf, Tree
from planner.algebra.unknowns import ceiling_quotient

_MOST_ENUMERATED = 1 << 16  # Each offset is worked out in Python, so more would take seconds.


def compose(outer: Tree, inner: Tree, prover: Prover, *, inside: bool = True) -> Tree:
    """Unless `inside`, `inner` may reach past the end of `outer`."""
    moving = [leaf for leaf in trees.leaves(inner) if leaf.stride != 0 and leaf.extent != 1]
    walks = {leaf.axis: _Walk(_mode_at(outer, leaf.axis), prover) for leaf in moving}
    if any(a != b and a == b[: len(a)] for a in walks for b in walks):
        raise RefusedError("the right layout addresses both a mode and a part of that mode")
    for axis in walks if inside else ():
        reach = trees.span_of(leaf for leaf in moving if leaf.axis == axis)
        claim = at_least(trees.size_of(_mode_at(outer, axis)), reach)
        prover.require(claim, "the right layout stays inside the left one")

    def follow(leaf: Leaf) -> Tree:
        return walks[leaf.axis].follow(leaf) if leaf in moving else Leaf(leaf.extent, Integer(0))

    try:
        result = trees.transform(inner, follow)
        for walk in walks.values():
            walk.require_no_carry()
    except RefusedError:
        if (enumerated := _by_enumeration(outer, inner)) is None:
            raise
        return enumerated
    return result


def _mode_at(tree: Tree, axis: Axis) -> Tree:
    for step in axis:
        if step >= len(trees.modes(tree)):
            raise RefusedError(f"{trees.spell_tree(tree)} has no mode {step} for a stride @{step}")
        tree = trees.modes(tree)[step]
    return tree


class _Walk:
    def __init__(self, outer: Tree, prover: Prover) -> None:
        *self._digits, self._last = trees.coalesced(outer) or trees.leaves(outer)[-1:]
        self._largest = [Integer(0)] * len(self._digits)
        self._prover = prover

    def follow(self, leaf: Leaf) -> Tree:
        extent, stride = leaf.extent, leaf.stride
        found: list[Leaf] = []
        for position, digit in enumerate(self._digits):
            rule = self._rule(digit.extent, extent, stride)
            if rule == "skips":
                stride = ceiling_quotient(stride, digit.extent)
                continue
            taken = extent if rule == "stays" else ceiling_quotient(digit.extent, stride)
            found.append(Leaf(taken, digit.stride * stride, digit.axis))
            self._largest[position] += (taken - 1) * stride
            if rule == "stays":
                break
            extent, stride = ceiling_quotient(extent, taken), Integer(1)
        else:
            found.append(Leaf(extent, self._last.stride * stride, self._last.axis))
        return trees.flat([leaf for leaf in found if leaf.extent != 1])

    def _rule(self, radix: Integer, extent: Integer, stride: Integer) -> str:
        """How `extent:stride` meets a digit. A proved rule comes before any that needs a guard."""
        rules = {
            "stays": [at_least(radix - 1, (extent - 1) * stride)],
            "fills": [divides(stride, radix), divides(ceiling_quotient(radix, stride), extent)],
            "skips": [divides(radix, stride)],
        }
        prover = self._prover
        answers = {rule: prover.ask(*claims) for rule, claims in rules.items()}
        step, mode = f"{prover.spell(extent)}:{prover.spell(stride)}", prover.spell(radix)
        proved = [rule for rule in reversed(rules) if answers[rule]]
        # A guard on a dynamic extent's divisor admits more values than one that caps it.
        order = ("fills", "stays", "skips") if extent.constant is None else rules
        usable = proved or [rule for rule in order if answers[rule] is None]
        refusal = RefusedError(
            f"{step} crosses a mode of extent {mode} unevenly: it neither stays inside it, "
            "nor fills it a whole number of times, nor steps over it"
        )
        verbs = {"stays": "stays inside", "fills": "fills", "skips": "steps over"}
        for rule in usable:
            before = list(prover.guards)
            try:
                for claim in rules[rule]:
                    prover.require(claim, f"{step} {verbs[rule]} the mode of extent {mode}")
            except RefusedError as error:
                prover.guards = before
                refusal = error if rule == usable[0] else refusal
            else:
                return rule
        raise refusal

    def require_no_carry(self) -> None:
        for digit, largest in zip(self._digits, self._largest, strict=True):
            extent = self._prover.spell(digit.extent)
            reason = f"the right layout's modes do not carry out of the mode of extent {extent}"
            self._prover.require(at_least(digit.extent - 1, largest), reason)


def _by_enumeration(outer: Tree, inner: Tree) -> Tree | None:
    """The walk's rules are sufficient only; a small static case is settled by its values."""
    every = [*trees.leaves(outer), *trees.leaves(inner)]
    if any(leaf.axis or None in (leaf.extent.constant, leaf.stride.constant) for leaf in every):
        return None
    if trees.size_of(inner).bounds()[1] > _MOST_ENUMERATED:
        return None
    function = _function(outer)
    result = trees.transform(inner, lambda leaf: _guess([function(x) for x in _offsets(leaf)]))
    return result if _offsets(result) == [function(x) for x in _offsets(inner)] else None


def _numbers(tree: Tree) -> list[tuple[int, int]]:
    return [(leaf.extent.constant or 1, leaf.stride.constant or 0) for leaf in trees.leaves(tree)]


def _function(tree: Tree) -> Callable[[int], int]:
    *digits, (_, last) = _numbers(trees.flat(trees.coalesced(tree)))

    def offset(index: int) -> int:
        total = 0
        for extent, stride in digits:
            index, digit = divmod(index, extent)
            total += digit * stride
        return total + index * last

    return offset


def _offsets(tree: Tree) -> list[int]:
    offsets = [0]
    for extent, stride in _numbers(tree):
        offsets = [offset + digit * stride for digit in range(extent) for offset in offsets]
    return offsets


def _guess(values: Sequence[int]) -> Tree:
    """The only coalesced layout that could have these values."""
    found = []
    while len(values) > 1:
        run = next((i for i, value in enumerate(values) if value != i * values[1]), len(values))
        found.append(Leaf(Integer(run), Integer(values[1])))
        values = values[::run]
    return trees.flat(found)


def require_offsets(tree: Tree, operation: str) -> None:
    if any(leaf.axis for leaf in trees.leaves(tree)):
        raise RefusedError(
            f"{operation} needs integer strides, and {trees.spell_tree(tree)} has scaled bases",
            hint="compose the tensor's own layout with it first",
        )


def by_stride(found: Sequence[Leaf], prover: Prover) -> list[int]:
    """Positions by increasing stride. Where that is open, the caller's guards settle it."""

    def doubts(position: int) -> tuple[int, bool, int]:
        stride = found[position].stride
        answers = [prover.ask(at_least(other.stride, stride)) for other in found]
        return answers.count(False), stride.constant is None, answers.count(None)

    return sorted(range(len(found)), key=doubts)


def complement_of(tree: Tree, cover: Integer, prover: Prover) -> Tree:
    require_offsets(tree, "a complement")
    moving = [leaf for leaf in trees.coalesced(tree) if leaf.stride != 0]
    gaps, filled = [], Integer(1)
    for leaf in (moving[position] for position in by_stride(moving, prover)):
        reason = f"copies of the modes below stride {prover.spell(leaf.stride)} fit under it"
        prover.require(at_least(leaf.stride, 1), reason)
        prover.require(divides(filled, leaf.stride), reason)
        gaps.append(Leaf(ceiling_quotient(leaf.stride, filled), filled))
        filled = leaf.extent * leaf.stride
    gaps.append(Leaf(ceiling_quotient(cover, filled), filled))
    return trees.flat(trees.coalesced(tuple(gaps)))
