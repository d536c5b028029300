"""Finds where a pattern occurs among a function's terms."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from planner.ir import Value
from planner.targets.spyre.layouts.names import element
from planner.targets.spyre.terms import Term, Terms


class Apply(NamedTuple):
    name: str
    arguments: tuple[Tree, ...]


Tree = Apply | str | float
Operand = Value | float
# Frontends print an irrational constant short, or rounded to the chain's type.
_TOLERANCE = {"bf16": 2.0**-8}
_USUAL_TOLERANCE = 2.0**-10
_POWERS = {"square": 2, "cube": 3}


@cache
def parse(text: str) -> Tree:
    def tree(node: ast.expr) -> Tree:
        if isinstance(node, ast.Call):
            return Apply(ast.unparse(node.func), tuple(map(tree, node.args)))
        return node.id if isinstance(node, ast.Name) else float(ast.literal_eval(node))

    return tree(ast.parse(text, mode="eval").body)


class Match(NamedTuple):
    """What each name stands for, and the terms that the pattern covers, its root first."""

    bound: Mapping[str, Operand]
    terms: tuple[Term, ...]

    def covering(self, term: Term) -> Match:
        return self if term in self.terms else Match(self.bound, (*self.terms, term))


def is_single(pattern: Tree) -> bool:
    """Whether a pattern is one op on any operands."""
    return isinstance(pattern, Apply) and all(isinstance(a, str) for a in pattern.arguments)


def root_kinds(pattern: Tree) -> tuple[str, ...]:
    """The kinds of term at which a pattern can start."""
    assert isinstance(pattern, Apply)
    if is_single(pattern):
        return (pattern.name,)
    return {"mul": ("mul", "div"), "reciprocal": ("reciprocal", "div")}.get(
        pattern.name, (pattern.name,)
    )


class Matcher:
    """Matches at one root. A chain stays in the root's block, so fusing moves no work."""

    def __init__(self, terms: Terms, root: Term) -> None:
        self._terms = terms
        self._root = root
        self._block = terms.function.block_of.get(root.op)
        self._tolerance = _TOLERANCE.get(element(root.op.result).name, _USUAL_TOLERANCE)

    def matches(self, pattern: Tree) -> Iterator[Match]:
        assert isinstance(pattern, Apply)
        if not is_single(pattern):
            yield from self._match(pattern, self._root.op.result, Match({}, ()))
        elif len(pattern.arguments) == len(self._root.operands):
            names = map(str, pattern.arguments)
            yield Match(dict(zip(names, self._root.operands, strict=True)), (self._root,))

    def is_private(self, match: Match) -> bool:
        """No intermediate has a reader outside the chain, or is an input of the chain too."""
        inside = {term.op for term in match.terms}
        users, inputs = self._terms.function.users, list(match.bound.values())
        return all(
            inside.issuperset(users[term.op.result]) and term.op.result not in inputs
            for term in match.terms[1:]
        )

    def term(self, operand: Operand) -> Term | None:
        term = self._terms.of.get(operand) if isinstance(operand, Value) else None
        return term if term and self._terms.function.block_of[term.op] is self._block else None

    def _number(self, operand: Operand) -> float | None:
        return self._terms.constants.get(operand) if isinstance(operand, Value) else operand

    def _is(self, operand: Operand, wanted: float) -> bool:
        number = self._number(operand)
        is_exact_in_every_type = (2 * wanted).is_integer()
        if number is None or is_exact_in_every_type:
            return number == wanted
        return math.isclose(number, wanted, rel_tol=self._tolerance)

    def _match(self, pattern: Tree, operand: Operand, match: Match) -> Iterator[Match]:
        if isinstance(pattern, float):
            if self._is(operand, pattern):
                yield match
        elif isinstance(pattern, str):
            meant = self._number(operand) if pattern.isupper() else operand
            if meant is not None and match.bound.get(pattern, meant) == meant:
                yield Match({**match.bound, pattern: meant}, match.terms)
        elif pattern.name == "mul":
            for factors, found in self._factors(operand, len(pattern.arguments), match):
                yield from self._unordered(pattern.arguments, factors, found)
        elif term := self.term(operand):
            found = match.covering(term)
            if pattern.name == term.kind == "add":
                yield from self._unordered(pattern.arguments, term.operands, found)
            elif operands := self._operands_as(pattern.name, term):
                yield from self._ordered(pattern.arguments, operands, found)

    def _operands_as(self, kind: str, term: Term) -> Sequence[Value]:
        first, last = term.operands[0], term.operands[-1]
        if term.kind == kind:
            return term.operands
        identities = {("neg", "sub"): 0.0, ("neg", "mul"): -1.0, ("reciprocal", "div"): 1.0}
        wanted = identities.get((kind, term.kind))
        if wanted is not None and self._is(first, wanted):
            return [last]
        return [first] if wanted == -1 and self._is(last, wanted) else []

    def _ordered(
        self, patterns: Sequence[Tree], operands: Sequence[Operand], match: Match
    ) -> Iterator[Match]:
        if not patterns:
            yield match
            return
        for found in self._match(patterns[0], operands[0], match):
            yield from self._ordered(patterns[1:], operands[1:], found)

    def _unordered(
        self, patterns: Sequence[Tree], operands: Sequence[Operand], match: Match
    ) -> Iterator[Match]:
        if not patterns:
            yield match
        for index, operand in enumerate(operands):
            if operand not in operands[:index]:
                others = [*operands[:index], *operands[index + 1 :]]
                for found in self._match(patterns[0], operand, match):
                    yield from self._unordered(patterns[1:], others, found)

    def _factors(
        self, operand: Operand, count: int, match: Match
    ) -> Iterator[tuple[list[Operand], Match]]:
        """Every way to read a value as a product of exactly `count` factors."""
        if count == 1:
            yield [operand], match
            return
        term = self.term(operand)
        if term is None:
            return
        found, first = match.covering(term), term.operands[0]
        if _POWERS.get(term.kind) == count:
            yield [first] * count, found
        elif term.kind == "div" and element(first).is_float:
            if divisor := self._number(term.operands[1]):
                for factors, inner in self._factors(first, count - 1, found):
                    yield [*factors, 1 / divisor], inner
        elif term.kind == "mul":
            for share in range(1, count):
                for left, inner in self._factors(first, share, found):
                    for right, whole in self._factors(term.operands[1], count - share, inner):
                        yield left + right, whole
