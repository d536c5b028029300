"""Rewrites planned MLIR in place. Whatever the plan does not touch stays as it came."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from planner.ir import Block, Op, Span, Value
from planner.ir.text import Edits
from planner.solver import Candidate
from planner.targets.spyre.emit.text import (
    Generic,
    Tensor,
    Use,
    empty,
    generic_header,
    renamed,
    result_types,
)
from planner.targets.spyre.fusion.patterns import FLOATS
from planner.targets.spyre.layouts.affine import ZERO, Index, loops
from planner.targets.spyre.layouts.geometry import on_logical_shape
from planner.targets.spyre.layouts.names import SPARSE, STANDARD, Layout, element
from planner.targets.spyre.layouts.wiring import Wiring
from planner.targets.spyre.propose.candidates import (
    ABSORBS,
    ACCEPT,
    EXPAND,
    LEFT_TO_THE_BACKEND,
    REARRANGE,
    Placed,
    Repair,
)
from planner.targets.spyre.read import linalg
from planner.targets.spyre.read.hints import ARRANGED
from planner.targets.spyre.read.mlir_math import AS_WRITTEN
from planner.targets.spyre.read.mlir_terms import SPLATS
from planner.targets.spyre.rules.sites import Outline, Site, origin
from planner.targets.spyre.rules.spaces import Way
from planner.targets.spyre.shapes import extents

_SCHEDULED = ("linalg.add", "linalg.sub", "linalg.mul", "linalg.max", "linalg.min")
_REMOVABLE = ("arith.constant", "tensor.empty", *SPLATS)


class Rewriter:
    """Edits one function. A result keeps its name, and holds the layout that it is made in."""

    def __init__(self, outline: Outline, text: str, edits: Edits, wiring: Wiring) -> None:
        self._outline, self._function = outline, outline.function
        self._text, self._edits, self._wiring = text, edits, wiring
        self._tensors: dict[tuple[Value, Layout], Tensor] = {}
        self._made: dict[Value, Tensor] = {}
        self._renames: dict[Op, dict[int, str]] = defaultdict(dict)
        self._gone: set[Op] = set()
        self._still_read: set[Value] = set()

    def rewrite(self, chosen: Sequence[Candidate]) -> None:
        placed = [c.detail for c in chosen if isinstance(c.detail, Placed)]
        for site, way in placed:
            for value, layout in zip(map(origin, site.results), way.gives, strict=False):
                tensor = self._shaped(f"%{value.name}", value, layout)
                self._tensors[value, layout] = self._made[value] = tensor
        for candidate in chosen:
            if isinstance(candidate.detail, Repair):
                self._repair(candidate.detail, candidate.block)
        for site, way in placed:
            self._site(site, way)
        for op, names in self._renames.items():
            self._rename(op, names)
        self._remove_unused({site.choice for site, _ in placed})
        if self._outline.hinted - {STANDARD}:
            self._mark_arranged()

    def _shaped(self, name: str, value: Value, layout: Layout = SPARSE) -> Tensor:
        sizes = on_logical_shape(value, layout).sizes
        return Tensor(name, sizes, str(element(value)), value.type.element is None)

    def _tensor(self, value: Value, layout: Layout) -> Tensor:
        value = origin(value)
        return self._tensors.get((value, layout)) or self._shaped(f"%{value.name}", value)

    def _place(
        self, tensor: Tensor, layout: Layout, counters: Sequence[Index], written: str
    ) -> list[Index]:
        """Where to read, in a loop nest that counts along the stick in the order `written`."""
        place = list(counters)
        if layout.stick is not None:
            place[layout.stick] = self._wiring.source(place[layout.stick], written, layout[0])
        return [index.within(size) for index, size in zip(place, tensor.sizes, strict=True)]

    def _blank(self, like: Tensor) -> Tensor:
        return like._replace(name=self._edits.fresh(f"{like.name}_init"))

    def _repair(self, repair: Repair, block: Block) -> None:
        kind, value, source, destination = repair._replace(value=origin(repair.value))
        old = self._tensor(value, source)
        if kind == LEFT_TO_THE_BACKEND and destination == SPARSE:
            kind = EXPAND  # Later casts rely on it, so the text must show it.
        if (value, destination) in self._tensors or kind in (ACCEPT, LEFT_TO_THE_BACKEND):
            self._tensors.setdefault((value, destination), old)
            return
        suffix = "staggered" if destination.staggered else kind
        new = self._shaped(self._edits.fresh(f"{value.name}_{suffix}"), value, destination)
        self._tensors[value, destination] = new
        counters, blank = loops(new.sizes), self._blank(new)
        generic = Generic(self._edits, value.name, ["parallel"] * len(counters))
        lane = generic.read(old, self._place(old, source, counters, destination.arrangement))
        if kind == REARRANGE and old.element in (*FLOATS, "i32"):
            lane = generic.line(f"spyreop.identity {lane} : {old.element}")
        generic.write(blank, counters)
        lines = [empty(blank), *generic.lines([new.name], [lane], kind)]
        producer = self._function.producer.get(value)
        if producer is not None and self._function.block_of[value] is block:
            self._edits.insert_after(producer, lines)
            return
        owner = self._function.owner[block]
        regions = owner.regions if owner else (self._function.body,)
        self._edits.insert_at_start(next(r for r in regions if block in r.blocks), block, lines)

    def _site(self, site: Site, way: Way) -> None:
        tensors = [self._tensor(*need) for need in zip(site.operands, way.needs, strict=True)]
        if site.selection is not None and site.op is not None:
            if site.ways:
                self._tensor_math(site, site.op, way, tensors)
            elif site.detail != AS_WRITTEN:
                self._scalar_math(site, site.op)
        elif not (site.space and site.op and self._remap(site, site.op, way, tensors)):
            for (op, position), tensor in zip(site.slots, tensors, strict=True):
                self._renames[op][position] = tensor.name

    def _replace(self, op: Op, lines: Sequence[str]) -> None:
        self._gone.update(op.walk())
        self._edits.replace_op(op, lines)

    def _results_text(self, op: Op) -> str:
        return self._text[op.span.start : self._text.index("=", op.span.start)].strip()

    def _scalar_math(self, site: Site, op: Op) -> None:
        assert site.selection is not None
        recipe = site.selection.recipe
        self._still_read.update(leaf.value for leaf in recipe.leaves)
        names = [f"%{leaf.value.name}" for leaf in recipe.leaves]
        self._replace(
            op, recipe.write(names, self._edits, op.result.name, self._results_text(op))[0]
        )

    def _tensor_math(self, site: Site, op: Op, way: Way, tensors: Sequence[Tensor]) -> None:
        assert site.selection is not None
        recipe, result = site.selection.recipe, self._made[op.result]
        held = dict(
            zip(map(origin, site.operands), zip(tensors, way.needs, strict=True), strict=True)
        )
        if (
            op.name in _SCHEDULED
            and not site.selection.absorbed
            and result.sizes == extents(op.result)
        ):
            for position, value in enumerate(linalg.inputs(op)):
                self._renames[op][position] = (
                    held[value][0].name if value in held else f"%{value.name}"
                )
            return
        counters, blank = loops(result.sizes), self._blank(result)
        generic, names = Generic(self._edits, op.result.name, ["parallel"] * len(counters)), []
        for value, _ in recipe.leaves:
            self._still_read.add(value)
            tensor, layout = held.get(value, (self._tensor(value, SPARSE), SPARSE))
            place = (
                [] if tensor.is_scalar else self._place(tensor, layout, counters, way.gives[0][0])
            )
            names.append(tensor.name if tensor.is_scalar else generic.read(tensor, place))
        generic.write(blank, counters)
        lines, lane = recipe.write(names, self._edits, op.result.name)
        generic.body += lines
        self._replace(op, [empty(blank), *generic.lines([self._results_text(op)], [lane])])

    def _remap(self, site: Site, op: Op, way: Way, tensors: Sequence[Tensor]) -> bool:
        """Gives a generic new maps or types, if a cast or a stagger's padding calls for them."""
        assert site.space is not None
        layouts = [layout for layout in (*way.gives, *way.needs) if layout.stick is not None]
        results = [self._made[value] for value in op.results]
        sizes = [tensor.sizes for tensor in (*results, *tensors)]
        is_padded = sizes != [extents(value) for value in (*site.results, *site.operands)]
        is_absorbing = site.lowering == ABSORBS
        if way.loop is None or not (is_padded or is_absorbing or len({x[0] for x in layouts}) > 1):
            return False
        lengths = list(site.space.extents)
        lead = site.space.varying(way.loop)[0].value
        lengths[way.loop] = on_logical_shape(lead, layouts[0]).sizes[layouts[0].stick or 0]
        counters, count = loops(lengths), len(linalg.inputs(op))
        read = {slot[1]: (t, x) for slot, t, x in zip(site.slots, tensors, way.needs, strict=True)}
        uses = []
        for position, (value, followed) in enumerate(linalg.generic_accesses(op) or ()):
            tensor, layout = read.get(position, (self._tensor(value, SPARSE), SPARSE))
            if position >= count and position not in read:
                tensor = self._initial(op, value, results[position - count])
            place = [ZERO if loop is None else counters[loop] for loop in followed]
            uses.append(Use(tensor, self._place(tensor, layout, place, layouts[0].arrangement)))
        ins, outs = uses[:count], uses[count:]
        header = generic_header(
            linalg.iterators(op), ins, outs, REARRANGE if is_absorbing else None
        )
        body, margin = op.regions[0].span, f"\n{self._edits.indent(op.span.start)}"
        text = f"{self._results_text(op)} = {margin.join(header)}"
        self._edits.replace(Span(op.span.start, body.start), text)
        self._edits.replace(Span(body.end, op.span.end), result_types(outs))
        return True

    def _initial(self, op: Op, written: Value, result: Tensor) -> Tensor:
        """An `outs` operand that is uniform or unread, at the size that the result now has."""
        tensor = self._made.get(written) or self._tensor(written, SPARSE)
        if tensor.sizes == result.sizes:
            return tensor
        blank, producer = self._blank(result), self._function.producer.get(written)
        if producer is not None and producer.name in SPLATS:
            scalar = producer.operands[0].name
            line = f"{blank.name} = tensor.splat %{scalar} : {blank.type}"
        elif producer is not None and producer.name == "arith.constant":
            line = f"{blank.name} = arith.constant {producer.attributes['value']} : {blank.type}"
        else:
            line = empty(blank)
        self._edits.insert_before(op, [line])
        return blank

    def _rename(self, op: Op, names: dict[int, str]) -> None:
        for position, value in enumerate(op.operands):
            if position not in names and value in self._made:
                names[position] = self._initial(op, value, self._shaped("%outs", value)).name
        start = self._text.index("=", op.span.start) if op.results else op.span.start
        end = op.regions[0].span.start if op.regions else op.span.end
        self._edits.replace(Span(start, end), renamed(self._text[start:end], op.operands, names))

    def _remove_unused(self, computed: set[object]) -> None:
        """What a fusion stands for goes, and then the constants that only it used."""
        terms = self._outline.terms.of
        for op in self._function.walk():
            is_term = bool(op.results) and op.result in terms
            is_fused = is_term and op not in computed and op.result not in computed
            if is_fused and op not in self._gone and (op, 0) not in computed:
                self._replace(op, [])
        for op in reversed(list(self._function.walk())):
            if op.name in _REMOVABLE and op.results and op not in self._gone:
                users = self._function.users[op.result]
                if users and self._gone.issuperset(users) and op.result not in self._still_read:
                    self._replace(op, [])

    def _mark_arranged(self) -> None:
        """The hints still describe memory, but the permutations are in the text now."""
        op, body, mark = self._function.op, self._function.body.span, f"{ARRANGED} = true"
        assert op is not None
        pattern = r"\s*\)\s*\{" if op.generic else r"(?s).*\battributes\s*\{"
        start, end = (body.end, op.span.end) if op.generic else (op.span.start, body.start)
        if opening := re.compile(pattern).match(self._text, start, end):
            is_empty = self._text[opening.end() :].lstrip().startswith("}")
            at, text = opening.end(), mark if is_empty else f"{mark}, "
        elif op.generic:
            at, text = self._text.index(")", body.end) + 1, f" {{{mark}}}"
        else:
            at, text = body.start, f"attributes {{{mark}}} "
        self._edits.replace(Span(at, at), text)
