"""The sites of MLIR's elementwise math: each op as it is written, and as intrinsics."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from planner.costs import Instruction
from planner.errors import Source
from planner.ir import Op, Value
from planner.targets.spyre.fusion.matching import Match, Matcher, parse
from planner.targets.spyre.fusion.patterns import FLOATS
from planner.targets.spyre.fusion.recipes import (
    UNSUPPORTED,
    Leaf,
    Recipe,
    Writer,
    cast_name,
    instruction_for,
)
from planner.targets.spyre.fusion.selection import Selection, Selector
from planner.targets.spyre.fusion.terms import Term
from planner.targets.spyre.layouts.names import QFP8WT, element
from planner.targets.spyre.read.linalg import generic_accesses, iterators, loop_extents
from planner.targets.spyre.read.mlir_terms import is_math
from planner.targets.spyre.rules import spaces as rules
from planner.targets.spyre.rules.sites import (
    Outline,
    Site,
    elements,
    per_element,
    scheduler_warning,
)
from planner.targets.spyre.rules.spaces import Way

AS_WRITTEN = "as written"
_FLOAT_CASTS = ("arith.extf", "arith.truncf")
_ALWAYS_REJECTED = ("math.", "arith.divf", "arith.negf")
_SUMS = ("add(total, mul(x, SHARE))", "add(total, mul(x, x, SHARE))")


class MathSites:
    """`stand_in` gives the value that sites use for a source value."""

    def __init__(
        self, outline: Outline, source: Source, precision: str, stand_in: Callable[[Value], Value]
    ) -> None:
        self._outline = outline
        self._terms = outline.terms
        self._function = outline.function
        self._source = source
        self._stand_in = stand_in
        self._found: dict[Term, list[Selection]] = {}
        self._selector = Selector(outline.terms, precision, outline.rejections)

    def sites(self, term: Term) -> Iterator[Site]:
        op = term.op
        for selection in self._selections(term):
            self._outline.absorb(selection)
            recipe = selection.recipe
            leaves = [leaf.value for leaf in recipe.leaves]
            site = Site(
                selection.name,
                op,
                self._function.block_of[op],
                op,
                results=(self._stand_in(op.result),),
                work=per_element(recipe.instructions, self._count(op)),
                selection=selection,
                scalars=tuple(v for v in leaves if v in self._terms.of and not _is_tensor(v)),
                warning=scheduler_warning(op, recipe),
                detail=selection.name == op.name and AS_WRITTEN,
            )
            if _is_tensor(op.result):
                yield from self._on_tensors(site, recipe, [v for v in leaves if _is_tensor(v)])
            else:
                yield site

    def _generic(self, op: Op) -> Op | None:
        owner = self._function.owner[self._function.block_of[op]]
        return owner if owner is not None and owner.name == "linalg.generic" else None

    def _count(self, op: Op) -> int:
        """How many elements an op computes."""
        generic = self._generic(op)
        if generic is None:
            return elements(op.result)
        if accesses := generic_accesses(generic):
            return math.prod(extent or 1 for extent in loop_extents(accesses))
        return max(map(elements, generic.operands), default=1)

    def is_foreign(self, generic: Op) -> bool:
        """Whether a body has math that the device lacks, and that no fusion takes away."""
        results = (op.result for op in generic.regions[0].walk() if op.results)
        terms = [self._terms.of[value] for value in results if value in self._terms.of]
        offered = {term.op: self._selections(term) for term in terms}
        absorbed = {op for found in offered.values() for one in found for op in one.absorbed}
        return any(
            op not in absorbed and all(one.recipe.foreign for one in found)
            for op, found in offered.items()
            if found
        )

    def _selections(self, term: Term) -> list[Selection]:
        if term not in self._found:
            self._found[term] = self._find(term)
        return self._found[term]

    def _find(self, term: Term) -> list[Selection]:
        op, found = term.op, self._selector.selections(term)
        if op.name == "linalg.generic":
            return [selection for selection in found if selection.absorbed]
        is_plain_cast = term.kind in ("widen", "narrow") and _is_tensor(op.result)
        if not is_math(op) or is_plain_cast:
            return found
        instruction = instruction_for(op.name)
        if op.name in _FLOAT_CASTS:
            instruction = Instruction(cast_name(element(op.operands[0]), element(op.result)))
        in_body = _is_tensor(op.result) or self._generic(op)
        if instruction.name == UNSUPPORTED and not (
            in_body or op.name.startswith(_ALWAYS_REJECTED)
        ):
            instruction = Instruction("arith", (op.name.partition(".")[2],))
        writer = Writer(self._terms, self._terms.scalar_type(op.operands[-1]))
        recipe = writer.as_written(op, self._source.text[slice(*op.span)], instruction)
        others = [s for s in found if s.absorbed or s.recipe.instructions != recipe.instructions]
        return [*others, Selection(op.name, recipe)]

    def _on_tensors(self, site: Site, recipe: Recipe, tensors: list[Value]) -> Iterator[Site]:
        assert site.op is not None
        op, operands, (result,) = site.op, tuple(map(self._stand_in, tensors)), site.results
        space = rules.broadcasting([v for v in operands if v not in self._terms.uniform], result)
        if recipe.foreign:
            space = replace(space, ordered=tuple(range(len(space.extents))))
        operands = tuple(access.value for access in space.operands)
        site = replace(site, operands=operands, traffic="pointwise")
        offered = rules.lanewise(space)
        if (
            op.name in _FLOAT_CASTS
            and operands
            and 8 in (element(v).bits for v in (*operands, result))
        ):
            packed = [
                way
                for way in rules.quantized(operands[0], result, None)
                if isinstance(way, Way) and QFP8WT not in (way.gives[0][0], way.needs[0][0])
            ]
            yield replace(site, ways=tuple(packed))
            name = f"{op.name} of fp8 in STANDARD order"
            site = replace(
                site,
                work=per_element([Instruction(UNSUPPORTED, (op.name,))], elements(result)),
                warning=scheduler_warning(op, replace(recipe, rejected=(name,))),
            )
        yield replace(site, ways=self._outline.legal(op, site.lowering, offered))

    def statistics(self, generic: Op) -> Site | None:
        """A reduction to the mean and the mean of squares is one `exx2`."""
        accesses, body = generic_accesses(generic), generic.regions[0].entry
        starts = [self._terms.constants.get(value) for value in generic.operands[-2:]]
        if accesses is None or len(generic.results) != 2 or starts != [0, 0]:
            return None
        sizes = zip(loop_extents(accesses), iterators(generic), strict=True)
        count = math.prod(size for size, kind in sizes if kind == "reduction")
        totals = list(zip(body.ops[-1].operands, body.arguments[-2:], strict=True))
        if accesses[-1].loops != accesses[-2].loops or count < 2:
            return None
        for pair in (totals, totals[::-1]):
            first, second = (
                self._sum(pattern, *ends, count) for pattern, ends in zip(_SUMS, pair, strict=True)
            )
            if first and second and first.bound["x"] is second.bound["x"]:
                return self._exx2(first, second, count)
        return None

    def _sum(self, pattern: str, yielded: Value, total: Value, count: int) -> Match | None:
        if yielded not in self._terms.of or len(self._function.users[yielded]) > 1:
            return None
        for match in Matcher(self._terms, self._terms.of[yielded]).matches(parse(pattern)):
            share = match.bound["SHARE"]
            is_mean = isinstance(share, float) and math.isclose(share * count, 1, rel_tol=2**-10)
            if is_mean and match.bound["total"] is total:
                return match
        return None

    def _exx2(self, first: Match, second: Match, count: int) -> Site | None:
        terms = sorted(dict.fromkeys((*first.terms, *second.terms)), key=lambda t: -t.op.span.start)
        results, x = (first.terms[0].op.result, second.terms[0].op.result), first.bound["x"]
        inner = [term for term in terms[1:] if term.op.result not in results]
        root, matcher = terms[0].op, Matcher(self._terms, terms[0])
        assert isinstance(x, Value)
        # Either sum may read what the other computes, but nothing else may.
        users = {op for term in inner for op in self._function.users[term.op.result]}
        is_private = users <= {term.op for term in terms}
        whole = Match(first.bound, (terms[0],) if is_private else tuple(terms))
        if str(x.type) not in FLOATS or not self._selector.allows(matcher, whole, "exx2"):
            return None
        line = f"spyreop.exx2 $a0 {{planner.count = {count} : i64}} : {x.type}"
        names = ", ".join(f"%{value.name}".replace("$", "$$") for value in results)
        recipe = Recipe((Leaf(x),), (f"{names} = {line}",), "", (Instruction("exx2"),))
        absorbed = tuple(term.op for term in terms[1:])
        self._outline.optional.update(absorbed)
        return Site(
            "exx2",
            root,
            self._function.block_of[root],
            root,
            results=results,
            work=per_element(recipe.instructions, self._count(root)),
            selection=Selection("exx2", recipe, absorbed, inexact=True),
            scalars=(x,) if x in self._terms.of else (),
        )


def _is_tensor(value: Value) -> bool:
    return value.type.name == "tensor"
