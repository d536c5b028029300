"""The fusions that hold a reduction: `exx2` in a body, and a whole LayerNorm."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from planner.costs import Instruction
from planner.ir import Op, Value
from planner.targets.spyre import ops
from planner.targets.spyre.fusion.matching import Match, Matcher, parse
from planner.targets.spyre.fusion.patterns import CENTRED, ONE_PASS_LAYERNORMS, TWO_PASS_LAYERNORMS
from planner.targets.spyre.fusion.recipes import Leaf, Line, Recipe
from planner.targets.spyre.fusion.selection import ENDS_TWO_PASSES, Selection, Selector
from planner.targets.spyre.read.spyreop import COUNT
from planner.targets.spyre.shapes import elements
from planner.targets.spyre.terms import Term, Terms

_MEAN = "add(total, mul(x, SHARE))"
_MEAN_OF_SQUARES = "add(total, mul(x, x, SHARE))"
_ONLY_RELAXED = (
    "only --precision relaxed takes a two-pass LayerNorm in one pass, which can give NaN on "
    "near-constant rows"
)


class Exx2(NamedTuple):
    """It takes the place of the `last` of its terms, and gives both totals."""

    last: Term
    results: tuple[Value, Value]
    selection: Selection


def exx2(selector: Selector, terms: Terms, sums: ops.TwoSums) -> Exx2 | None:
    """A reduction to the mean and the mean of squares, in either order."""
    body = sums.body
    totals = list(zip(body.ops[-1].operands, body.arguments[-2:], strict=True))
    for mean, squares in (totals, totals[::-1]):
        first = _sum(terms, _MEAN, *mean, sums.count)
        second = _sum(terms, _MEAN_OF_SQUARES, *squares, sums.count)
        if first and second and first.bound["x"] is second.bound["x"]:
            return _fused_sums(selector, terms, sums, first, second)
    return None


def _sum(terms: Terms, pattern: str, yielded: Value, total: Value, count: int) -> Match | None:
    if yielded not in terms.of or len(terms.function.users[yielded]) > 1:
        return None
    for match in Matcher(terms, terms.of[yielded]).matches(parse(pattern)):
        share = match.bound["SHARE"]
        is_mean = isinstance(share, float) and math.isclose(share * count, 1, rel_tol=2**-10)
        if is_mean and match.bound["total"] is total:
            return match
    return None


def _fused_sums(
    selector: Selector, terms: Terms, sums: ops.TwoSums, first: Match, second: Match
) -> Exx2 | None:
    covered = {term.op: term for term in (*first.terms, *second.terms)}
    last, *others = (covered[op] for op in reversed(sums.body.ops) if op in covered)
    results, x = (first.terms[0].op.result, second.terms[0].op.result), first.bound["x"]
    assert isinstance(x, Value)
    # Either sum may read what the other computes, but nothing else may.
    inner = [term.op.result for term in others if term.op.result not in results]
    is_private = all(op in covered for value in inner for op in terms.function.users[value])
    whole = Match(first.bound, (last,) if is_private else (last, *others))
    if x.type.name not in ops.FLOATS or not selector.allows(Matcher(terms, last), whole, "exx2"):
        return None
    line = Line("spyreop.exx2", (Leaf(x),), (x.type, x.type), ((COUNT, sums.count),))
    recipe = Recipe((Leaf(x),), line, (Instruction("exx2"),))
    absorbed = tuple(term.op for term in others)
    return Exx2(last, results, Selection("exx2", recipe, absorbed, inexact=True))


class LayerNorm(NamedTuple):
    """The three intrinsics, joined by stand-ins for the results of `mean` and of `square_root`."""

    sums: ops.Reduction
    scale: Term
    norm: Term
    mean: Op
    square_root: Op
    absorbed: tuple[Op, ...]


def may_have_layernorm(terms: Terms) -> bool:
    """Every spelling subtracts a mean, so a network of RMSNorms is spared the search."""
    differences = (term for term in terms.of.values() if term.kind == "sub")
    return any(any(Matcher(terms, term).matches(parse(CENTRED))) for term in differences)


def layernorm(selector: Selector, terms: Terms, root: Term) -> LayerNorm | None:
    if root.kind not in ("add", "mul", "div"):
        return None
    matcher = Matcher(terms, root)
    for source in (*TWO_PASS_LAYERNORMS, *ONE_PASS_LAYERNORMS):
        for match in matcher.matches(parse(source)):
            means = [term for term in match.terms if term.kind == "mean"]
            is_one_axis = len({term.attrs["axis"] for term in means}) == 1
            if not (is_one_axis and selector.allows(matcher, match, "layernorm")):
                continue
            mean = next(term for term in means if term.operands[0] is match.bound["x"])
            is_two_pass = source in TWO_PASS_LAYERNORMS
            if is_two_pass and selector.precision != "relaxed":
                selector.refuse(mean.op, "exx2", _ONLY_RELAXED)
                return None
            return _intrinsics(terms, match, mean, is_two_pass)
    return None


def _intrinsics(terms: Terms, match: Match, mean: Term, is_two_pass: bool) -> LayerNorm:
    root = match.terms[0].op
    square_root = next(term.op for term in match.terms if term.kind in ("rsqrt", "sqrt"))
    pair = replace(mean.op.result, attributes={"pair": True, "stands_for": mean.op.result})
    scale = replace(square_root.result, attributes={"stands_for": square_root.result})

    def operand(name: str, default: float) -> Value:
        bound = match.bound.get(name, default)
        if isinstance(bound, Value):
            return bound
        constant = Value(str(bound), replace(root.result.type, shape=()))
        terms.constants[constant] = bound
        return constant

    def term(kind: str, operands: tuple[Value, ...], result: Value) -> Term:
        op = Op(kind, operands, (result,), location=root.location)
        attrs = {"eps": match.bound["EPS"], ENDS_TWO_PASSES: is_two_pass and result is root.result}
        return Term(op, kind, operands, elements(result), attrs)

    x, weight, bias = operand("x", 0.0), operand("w", 1.0), operand("b", 0.0)
    sums = Op("exx2", (x,), (pair,), location=root.location)
    return LayerNorm(
        ops.Reduction(sums, (x,), (pair,), "exx2", mean.attrs["axis"]),
        term("layernormscale", (pair,), scale),
        term("layernormnorm", (x, pair, scale, weight, bias), root.result),
        mean.op,
        square_root,
        tuple(covered.op for covered in match.terms[1:]),
    )
