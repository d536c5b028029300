"""The sites of a JSON graph or an OpSpec kernel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Function, Op, Value
from planner.targets.base import Options
from planner.targets.spyre.fusion.matching import Match, Matcher, parse
from planner.targets.spyre.fusion.patterns import LAYERNORMS
from planner.targets.spyre.fusion.selection import Selector
from planner.targets.spyre.fusion.terms import Term, Terms, cast_constant, cast_kind
from planner.targets.spyre.layouts.geometry import all_layouts, standard_layouts
from planner.targets.spyre.layouts.names import ANY, FP8, Layout, along, element, parse_layout
from planner.targets.spyre.ops import REDUCTIONS
from planner.targets.spyre.rules import spaces as rules
from planner.targets.spyre.rules.sites import (
    Outline,
    Site,
    elements,
    per_element,
    scheduler_warning,
)
from planner.targets.spyre.rules.spaces import ANY_STICK, Space, Way
from planner.targets.spyre.shapes import extents

VIEWS = ("reshape", "transpose", "slice", "identity")
_STRUCTURAL = (
    *(*VIEWS, *REDUCTIONS, "broadcast", "concat", "gather", "matmul"),
    *("constant", "iota", "barrier", "return"),
)
_LOGICAL = {"and": "both", "or": "either", "not": "inverse"}
_POWERS = {2.0: "square", 3.0: "cube", 0.5: "sqrt", -0.5: "rsqrt", -1.0: "reciprocal"}
SEPARATE_SUMS = "two sums"


def outline_graph(function: Function, options: Options) -> Outline:
    return _Graph(function, options).outline


def _kind(op: Op) -> str:
    attrs = op.attributes
    match op.name:
        case "cast":
            return cast_kind(op.operands[0], op.result)
        case "pow":
            return _POWERS.get(attrs["exponent"], "pow")
        case "gelu" if attrs["approximate"] == "tanh":
            return "gelu_tanh"
        case "softplus" if attrs["beta"] != 1:
            return "scaled_softplus"
        case "clamp" if None in (attrs["min"], attrs["max"]):
            bounds = {(True, False): "at_most", (False, True): "at_least"}
            return bounds.get((attrs["min"] is None, attrs["max"] is None), "cast")
    return _LOGICAL.get(op.name, op.name)


class _Graph:
    def __init__(self, function: Function, options: Options) -> None:
        self._terms = Terms(function, is_graph=True)
        self.outline = Outline(self._terms)
        self._block = function.body.entry
        self._freed = options.freed
        self._selector = Selector(self._terms, options.precision, self.outline.rejections)
        for argument in function.arguments:
            layouts = self._boundary(argument, argument.attributes["layout"])
            ways = tuple(Way((), (layout,)) for layout in layouts)
            self._add(Site("input", argument, self._block, results=(argument,), ways=ways))
        *ops, end = self._block.ops
        for op in ops:
            if not self._folds(op):
                self._op(op)
        for index, value in enumerate(end.operands):
            layouts = self._boundary(value, function.result_attributes[index]["layout"])
            ways = tuple(Way((layout,)) for layout in layouts)
            slots = ((end, index),)
            self._add(
                Site("output", (end, index), self._block, None, (value,), (), ways, slots=slots)
            )

    def _add(self, site: Site) -> None:
        self.outline.sites.append(site)

    def _boundary(self, value: Value, text: str) -> list[Layout]:
        if text == ANY:
            return all_layouts(value)
        layout = parse_layout(text, value, value.location)
        self.outline.written.setdefault(value, layout)
        return all_layouts(value) if value in self._freed else [layout]

    def _folds(self, op: Op) -> bool:
        """A constant, or a cast or view of one, is written where it is used."""
        constants = self._terms.constants
        number = op.attributes["value"] if op.name == "constant" else None
        if op.name in (*VIEWS, "broadcast", "cast") and op.operands[0] in constants:
            number = constants[op.operands[0]]
            if op.name == "cast":
                number = cast_constant(number, op.operands[0], op.result)
        if number is not None:
            constants[op.result] = float(number != 0) if element(op.result).bits == 1 else number
            self._terms.uniform.add(op.result)
        return number is not None

    def _site(self, op: Op, name: str, offered: Iterable[Way | str], **rest: Any) -> Site:
        """An op that the reader added only to line dimensions up is no step."""
        step = None if op.attributes.get("implicit") else op
        ways = self.outline.legal(op, name, offered)
        rest |= {"detail": op, "is_implicit": step is None}
        return Site(name, op, self._block, step, op.operands, op.results, ways, **rest)

    def _op(self, op: Op) -> None:
        if op.name in REDUCTIONS:
            self._terms.of[op.result] = Term(op, op.name, op.operands, op.attributes)
            self.outline.sites += self._reductions(op)
        elif op.name in _STRUCTURAL:
            self._add(self._structural(op))
        else:
            term = self._terms.of[op.result] = Term(op, _kind(op), op.operands, op.attributes)
            self.outline.sites += self._pointwise(term)
            if op.name in ("add", "mul", "div"):
                self._layernorm(term)

    def _structural(self, op: Op) -> Site:
        result, attrs = op.result, op.attributes
        first = next(iter(op.operands), result)
        match op.name:
            case "reshape" | "identity":
                return self._site(op, "view", rules.reshaped(first, result))
            case "transpose":
                return self._site(op, "view", rules.transposed(first, result, attrs["permutation"]))
            case "slice":
                cuts = {attrs["axis"]: (attrs["start"], attrs["step"])}
                return self._site(op, "view", rules.sliced(first, result, cuts))
            case "broadcast":
                ways = rules.lanewise(rules.broadcasting([first], result))
                return self._site(op, "broadcast", ways, traffic="copy")
            case "concat":
                ways = rules.concatenated(op.operands, result, attrs["axis"])
                return self._site(op, "concat", ways, traffic="copy")
            case "gather":
                ways = rules.gathered(first, op.operands[1], result, attrs["axis"])
                return self._site(op, "gather", ways, traffic="gather")
            case "matmul":
                name = "batchmatmulfp8" if element(first) == FP8 else "batchmatmul"
                work = (Instruction("multiply_add", (), elements(result) * extents(first)[-1]),)
                ways = rules.matmul(first, op.operands[1], result)
                return self._site(op, name, ways, traffic="matmul", work=work)
            case "iota":
                layouts = standard_layouts(result)
                return self._site(op, "iota", (Way((), (x,)) for x in layouts), traffic="pointwise")
        message = f"{attrs['name']} has no rule: it is a barrier that takes and gives STANDARD"
        way = Way((ANY_STICK,) * len(op.operands), (along(extents(result), -1),))
        return self._site(
            op, "barrier", [way], traffic="copy", warning=Notice(message, op.location)
        )

    def _reductions(self, op: Op) -> list[Site]:
        (source,), axis = op.operands, op.attributes["axis"]
        shape = extents(source)
        space = Space(
            shape,
            (rules.aligned(source, len(shape)),),
            (rules.aligned(op.result, len(shape)),),
            reduced=(axis,),
            sticks=(axis,) if op.name == "exx2" else None,
        )
        arithmetic = {"exx2": ["exx2"], "mean": ["arith"] * 2}.get(op.name, ["arith"])
        work = per_element([Instruction(name) for name in arithmetic], elements(source))
        site = self._site(op, op.name, rules.lanewise(space), traffic="reduce", work=work)
        if op.name != "exx2":
            return [site]
        sums = per_element([Instruction("arith")] * 4, elements(source))
        return [site, replace(site, lowering=SEPARATE_SUMS, work=sums)]

    def _pointwise(self, term: Term) -> list[Site]:
        op, sites = term.op, []
        for selection in self._selector.selections(term):
            self.outline.absorb(selection)
            recipe = selection.recipe
            operands = tuple(dict.fromkeys(leaf.value for leaf in recipe.leaves))
            space = rules.broadcasting(operands, op.result)
            every = tuple(range(len(space.extents)))
            if recipe.foreign:
                space = replace(space, ordered=every)
            if op.name == "layernormnorm":
                space = replace(space, sticks=every[::-1])
            ways = rules.lanewise(space)
            if operands and (element(operands[0]) == FP8) != (element(op.result) == FP8):
                ways = rules.quantized(operands[0], op.result, op.attributes["packing"])
            site = self._site(
                op,
                selection.name,
                ways,
                traffic="pointwise",
                work=per_element(recipe.instructions, elements(op.result)),
                selection=selection,
                warning=scheduler_warning(op, recipe),
            )
            sites.append(replace(site, operands=operands))
        return sites

    def _layernorm(self, root: Term) -> None:
        matcher = Matcher(self._terms, root)
        for source in LAYERNORMS:
            for match in matcher.matches(parse(source)):
                means = [term for term in match.terms if term.kind == "mean"]
                is_one_axis = len({term.attrs["axis"] for term in means}) == 1
                if is_one_axis and self._selector.allows(matcher, match, "layernorm"):
                    first = next(term for term in means if term.operands[0] is match.bound["x"])
                    self._trio(match, first.op)
                    return

    def _trio(self, match: Match, mean: Op) -> None:
        """Three sites, joined by stand-ins for the mean and for the scale."""
        root = match.terms[0].op
        x, weight, bias = (
            self._value(match.bound.get(name, default), root)
            for name, default in (("x", 0.0), ("w", 1.0), ("b", 0.0))
        )
        root_of = next(term.op for term in match.terms if term.kind in ("rsqrt", "sqrt"))
        pair = replace(mean.result, attributes={"pair": True, "stands_for": mean.result})
        scale = replace(root_of.result, attributes={"stands_for": root_of.result})

        def made(name: str, operands: Sequence[Value], result: Value, **attrs: Any) -> Op:
            attrs |= {key: root.attributes[key] for key in ("origin",) if key in root.attributes}
            return Op(name, tuple(operands), (result,), attrs, location=root.location)

        sums = made("exx2", [x], pair, axis=mean.attributes["axis"], zero_mean=False)
        rescale = made("layernormscale", [pair], scale, eps=match.bound["EPS"])
        normalize = made("layernormnorm", [x, pair, scale, weight, bias], root.result)
        first = self._reductions(sums)[0]
        second, third = (
            self._pointwise(Term(op, op.name, op.operands, op.attributes))[0]
            for op in (rescale, normalize)
        )
        assert third.selection is not None
        absorbed = tuple(term.op for term in match.terms[1:])
        fused = replace(third.selection, absorbed=absorbed, inexact=True, reused=(mean, root_of))
        self.outline.absorb(fused)
        self.outline.optional.update((sums, rescale))
        self.outline.sites += [
            replace(first, op=mean),
            replace(second, op=root_of),
            replace(third, choice=root, op=root, selection=fused),
        ]

    def _value(self, operand: Value | float, root: Op) -> Value:
        if isinstance(operand, Value):
            return operand
        value = Value(str(operand), replace(root.result.type, shape=()))
        self._terms.constants[value] = operand
        return value
