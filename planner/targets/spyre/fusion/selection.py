"""Every way to write a term as instructions, within what the precision mode allows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from planner.costs import Instruction
from planner.ir import Op, Type, Value
from planner.targets.base import Rejection
from planner.targets.spyre.fusion.matching import Match, Matcher, Operand, parse, root_kinds
from planner.targets.spyre.fusion.patterns import PATTERNS, Pattern
from planner.targets.spyre.fusion.recipes import (
    UNSUPPORTED,
    Recipe,
    RecipeBuilder,
    WrongTypeError,
    cast_name,
    instruction_for,
)
from planner.targets.spyre.layouts.names import element
from planner.targets.spyre.terms import Term, Terms

_BY_ROOT: dict[str, list[Pattern]] = defaultdict(list)
for _pattern in PATTERNS:
    for _kind in root_kinds(parse(_pattern.source)):
        _BY_ROOT[_kind].append(_pattern)
# These finish an accumulation, whose widening is never dropped.
_STAY_WIDE = ("layernormscale", "layernormnorm")
_NOT_INTRINSICS = ("arith", "unsupported", "dl16tofp32", "fp32todl16")
_SPREADING = ("linalg.broadcast", "tt.broadcast")
# The scheduler refuses these even as plain scalar code.
_ALWAYS_REJECTED = ("math.", "arith.divf", "arith.negf")
# The attribute of a `layernormnorm` term that stands for a LayerNorm written in two passes.
ENDS_TWO_PASSES = "ends_two_passes"


@dataclass(frozen=True)
class Selection:
    """A recipe for a term. `absorbed` are the other ops that it stands for.

    One that is `inexact` can change a result; one that `shares` leaves what it absorbs to any
    other reader. The names of `reused` ops live on, in steps that serve this one.
    """

    name: str
    recipe: Recipe
    absorbed: tuple[Op, ...] = ()
    inexact: bool = False
    shares: bool = False
    drops_widening: bool = False
    reused: tuple[Op, ...] = ()
    is_as_written: bool = False
    changes_algorithm: bool = False

    @property
    def replaced(self) -> list[str]:
        """The names of what it absorbs, in the order of the source."""
        ops = sorted(self.absorbed, key=lambda op: op.location.offset if op.location else 0)
        return [op.result.name for op in ops]


class Selector:
    """Offers the code for a term. For `y = 1 / r`, where `r = sqrt(x)` has no other reader:

    reciprocal(r)      realdiv(1, r)      rsqrt(x), which absorbs r and is inexact
    """

    def __init__(self, terms: Terms, precision: str, rejections: list[Rejection]) -> None:
        self._terms = terms
        self.precision = precision
        self._rejections = rejections
        self._found: dict[Term, list[Selection]] = {}

    def selections(self, term: Term) -> list[Selection]:
        if term not in self._found:
            self._found[term] = self._find(term)
        return self._found[term]

    def _find(self, term: Term) -> list[Selection]:
        found = list(self._direct(term))
        if term.kind == "narrow":
            found += self._narrowed(term)
        found = list(dict.fromkeys(found))
        if term.is_wrapper:
            return [selection for selection in found if selection.absorbed]
        if not term.can_stay:
            return found
        recipe = self._as_written(term)
        others = [s for s in found if s.absorbed or s.recipe.instructions != recipe.instructions]
        return [*others, Selection(term.op.name, recipe, is_as_written=True)]

    def _as_written(self, term: Term) -> Recipe:
        op = term.op
        instruction = instruction_for(op.name)
        is_plain_scalar = not (term.is_vector or op.name.startswith(_ALWAYS_REJECTED))
        if op.name in ("arith.extf", "arith.truncf"):
            instruction = Instruction(cast_name(element(op.operands[0]), element(op.result)))
        elif instruction.name == UNSUPPORTED and is_plain_scalar:
            instruction = Instruction("arith", (op.name.partition(".")[2],))
        return RecipeBuilder(self._terms, element(op.operands[-1])).as_written(op, instruction)

    def refuse(self, op: Op, name: str, reason: str) -> None:
        self._rejections.append(Rejection(op, name, reason))

    def allows(self, matcher: Matcher, match: Match, name: str) -> bool:
        """Whether a composite may be fused. If not, the reason is kept."""
        if not matcher.is_private(match):
            self.refuse(match.terms[0].op, name, "a value inside the chain has another reader")
        elif self.precision == "strict":
            self.refuse(match.terms[0].op, name, "--precision strict fuses no chain")
        else:
            return True
        return False

    def _matches(self, term: Term) -> Iterator[tuple[Pattern, Match]]:
        matcher, world = Matcher(self._terms, term), "graph" if self._terms.is_on_device else "mlir"
        for pattern in _BY_ROOT.get(term.kind, ()):
            if pattern.only not in (None, world):
                continue
            for match in matcher.matches(parse(pattern.source)):
                if not self._fits(pattern, match):
                    continue
                is_softplus_chain = pattern.composite and pattern.name == "softplus"
                if is_softplus_chain and self._has_beta(matcher, match):
                    reason = "the device's softplus is right only at beta 1"
                    self.refuse(term.op, pattern.name, reason)
                    continue
                if pattern.composite and not self.allows(matcher, match, pattern.name):
                    continue
                if pattern.shares or matcher.is_private(match):
                    yield pattern, match
                    break

    def _has_beta(self, matcher: Matcher, match: Match) -> bool:
        """Whether the chain's input is scaled by a constant, and its result too."""
        readers = self._terms.function.users[match.terms[0].op.result]
        after = [self._terms.of.get(op.result) for op in readers if op.results]

        def scales(term: Term | None) -> bool:
            factors = term.operands if term and term.kind in ("mul", "div") else ()
            return any(self._terms.constants.get(value, 1) != 1 for value in factors)

        return scales(matcher.term(match.bound["x"])) and any(map(scales, after))

    def _fits(self, pattern: Pattern, match: Match) -> bool:
        """Whether a chain has one type, and its `invariant` and `statistics` do not vary."""
        result, function = match.terms[0].op.result, self._terms.function
        values = {name: v for name, v in match.bound.items() if isinstance(v, Value)}
        if len(match.terms) > 1:
            types = {element(value) for value in values.values()} | {element(result)}
            if len(types) > 1 or (pattern.invariant and not element(result).is_integer):
                return False
        for name in (*pattern.invariant, *pattern.statistics):
            value = values.get(name)
            if value is None or value in self._terms.uniform or value in self._terms.constants:
                continue
            if result.type.name != "tensor":
                is_outside = function.block_of[value] is not function.block_of[result]
                fits = is_outside or name in pattern.statistics
            else:
                producer = function.producer.get(value)
                is_spread = producer is not None and producer.name in _SPREADING
                is_column = value.type.shape[-1:] in ((), (1,))
                fits = name in pattern.statistics and (is_spread or is_column)
            if not fits:
                return False
        return True

    def _recipe(
        self,
        pattern: Pattern,
        term: Term,
        bound: Mapping[str, Operand],
        working: Type,
        result: Value,
    ) -> Recipe | None:
        attrs = {key.upper(): x for key, x in term.attrs.items() if isinstance(x, float)}
        try:
            builder = RecipeBuilder(self._terms, working)
            return builder.replacement(parse(pattern.replacement), {**attrs, **bound}, result)
        except WrongTypeError as error:
            if pattern.composite or pattern.replacement.startswith(f"{pattern.name}("):
                self.refuse(term.op, pattern.name, str(error))
            return None

    def _direct(self, term: Term) -> Iterator[Selection]:
        result = term.op.result
        for pattern, match in self._matches(term):
            typed = result if len(match.terms) > 1 else term.operands[-1]
            working = self._terms.scalar_type(typed)
            if recipe := self._recipe(pattern, term, match.bound, working, result):
                name = pattern.name
                if name == "cast":
                    name = recipe.instructions[0].name if recipe.instructions else "identity"
                name = recipe.rejected[0] if recipe.rejected else name
                absorbed = tuple(inner.op for inner in match.terms[1:])
                yield Selection(
                    name,
                    recipe,
                    absorbed,
                    pattern.composite,
                    pattern.shares,
                    changes_algorithm=bool(term.attrs.get(ENDS_TWO_PASSES)),
                )

    def _narrowed(self, cast: Term) -> Iterator[Selection]:
        """`extf`, an intrinsic and `truncf`, as the intrinsic at 16 bits."""
        matcher, result = Matcher(self._terms, cast), cast.op.result
        inner = matcher.term(cast.operands[0])
        if inner is None:
            return
        for pattern, match in self._matches(inner):
            wide = {
                name: matcher.term(operand)
                for name, operand in match.bound.items()
                if isinstance(operand, Value) and operand not in self._terms.constants
            }
            casts = [t for t in wide.values() if t and t.kind == "widen"]
            sources = {element(t.operands[0]) for t in casts}
            if len(casts) < len(wide) or sources != {element(result)} or pattern.name in _STAY_WIDE:
                continue
            bound = {
                name: self._terms.constants.get(x, x) if isinstance(x, Value) else x
                for name, x in match.bound.items()
            }
            bound |= {name: t.operands[0] for name, t in wide.items() if t}
            working = self._terms.scalar_type(result)
            recipe = self._recipe(pattern, match.terms[0], bound, working, result)
            if recipe is None or not recipe.instructions:
                continue
            if any(instruction.name in _NOT_INTRINSICS for instruction in recipe.instructions):
                continue
            whole = Match(bound, tuple(dict.fromkeys((cast, *match.terms, *casts))))
            name = f"{pattern.name} at 16 bits"
            if any(t.attrs.get("own") for t in (cast, *casts)):
                self.refuse(cast.op, name, "the widening is the model's own")
            elif not matcher.is_private(whole):
                self.refuse(cast.op, name, "a widened value has another reader")
            elif self.precision != "relaxed":
                self.refuse(cast.op, name, "only --precision relaxed drops a widening")
            else:
                absorbed = tuple(term.op for term in whole.terms[1:])
                yield Selection(name, recipe, absorbed, inexact=True, drops_widening=True)
