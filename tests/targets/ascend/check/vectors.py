"""Makes the vector code of the generated kernels, one op to a line.

A kernel grows backwards from its stores and results: asking for a vector of some type either
reuses one in scope, or picks an op that can give it and asks for that op's operands.
"""

import re

from tests.targets.ascend.check.writing import FLOATS, INTEGERS, Name, Writer, braces, vreg

LENGTHS = (1, 2, 4, 8, 8, 6, 16, 32, 48, 64, 64, 64, 100, 128, 128, 128, 192, 256, 256, 384, 512)
FLOAT8 = ("f8E4M3FN", "f8E5M2", "!pto.hif8")
FLOAT4 = ("!pto.f4E2M1x2", "!pto.f4E1M2x2")
PAIR = "!pto.bf16x2"
ELEMENTS = (*FLOATS * 4, *INTEGERS, *FLOAT8, *FLOAT4, PAIR)
# By result: each source, the roundings allowed, and whether `saturate` is written.
CASTS = {
    "f32": [*((s, "", False) for s in ("f16", "bf16", *FLOAT8)), ("si32", "", False)],
    "f16": [("f32", "RAZ", True), ("bf16", "R", True)],
    "bf16": [("f32", "RAZ", True)],
    "f8E4M3FN": [("f32", "R", True)],
    "f8E5M2": [("f32", "R", True)],
    "!pto.hif8": [("f32", "AH", True), ("f16", "A", True)],
    PAIR: [(source, "", False) for source in FLOAT4],
    **{result: [(PAIR, "RAFCZ", False)] for result in FLOAT4},
    "si32": [("f32", "RAFCZ", True), ("bf16", "RZ", True), ("f16", "RZ", False)],
    "si16": [("f32", "RZ", True), ("f16", "RAFCZ", True)],
    "si8": [("f16", "RZ", True)],
    "ui8": [("f16", "RZ", True)],
}


def bits(element):
    if element == PAIR or element.endswith("32"):
        return 32
    return 16 if element.endswith("16") else 8


class Builder(Writer):
    lengths = LENGTHS

    def scaled(self, value, factor):
        return self.define(
            f"arith.muli {value.text}, {self.constant(factor).text} : index", "index"
        )

    def offset(self, span):
        """Aligned, misaligned or unknown, and moving with each loop around it."""
        if self.chance(0.3):
            offset = self.scaled(self.argument("index", "n"), self.pick(32, 1, 4, 8, 16))
        else:
            offset = self.constant(self.pick(0, 0, 0, 32, 256, 1, 3, 4, 8, 16))
        for counter in self.counters:
            step = self.scaled(counter, span + self.pick(-span % 32, -span % 32, 0, 3))
            offset = self.define(f"arith.addi {offset.text}, {step.text} : index", "index")
        return offset

    def length(self):
        return self.argument("index", "n")

    def address(self, element, span):
        return self.argument(f"!pto.ptr<{element}, ub>", "p"), self.offset(span)

    def groups(self, lanes):
        return self.pick(*(groups for groups in (1, 2, 4, 8, 8, 6, 16) if lanes % groups == 0))

    def stride(self, least):
        if self.chance(0.15):
            extra = self.scaled(self.argument("index", "n"), self.pick(1, 32))
            return self.define(
                f"arith.addi {extra.text}, {self.constant(least).text} : index", "index"
            )
        return self.constant(least + self.pick(0, 0, 0, -least % 32, 32, 1, 8))

    def block_strides(self):
        return [self.constant(self.pick(*numbers), "i16") for numbers in ((1, 2, 5), (0, 0, 3))]

    def splat(self, number, lanes, element):
        return self.vmi("vbrc", [self.constant(number, element)], vreg(lanes, element))

    def below(self, limit, lanes, element, depth):
        """Unsigned or signless integers from 0 to at most `limit - 1`."""
        ones = self.splat((1 << min(limit, 128).bit_length() - 1) - 1, lanes, element)
        return self.vmi("vand", [self.vector(lanes, element, depth), ones], ones.type)

    def reuse(self, type_):
        known = [value for value in self.scope if value.type == type_]
        return self.pick(*known) if known and self.chance(0.4) else None

    def mask(self, lanes, depth):
        type_ = f"!pto.vmi.mask<{lanes}xpred>"
        if known := self.reuse(type_):
            return known
        kinds = ["all", "all", "prefix", "tail", "groups", "constant", "plt"]
        kinds += ["compare", "compare", "logic"] * (depth > 0) + ["argument"] * self.takes_vectors
        kind = self.pick(*kinds)
        if kind in ("all", "prefix", "tail", "groups"):
            groups = self.groups(lanes) if kind == "groups" else 1
            if kind == "tail" or (kind == "groups" and self.chance(0.4)):
                count = self.length()
            else:
                count = self.constant(
                    lanes if kind == "all" else self.random.randint(0, lanes // groups)
                )
            if kind != "groups":
                return self.vmi("create_mask", [count], type_)
            sizes = f"num_groups = {groups}, group_size = {lanes // groups}"
            return self.vmi("create_group_mask", [count], type_, attributes=sizes)
        if kind == "constant":
            period = self.pick(2, 3, 4, 7, 16)
            flags = ", ".join(str(lane % period <= period // 3).lower() for lane in range(lanes))
            value = f"value = dense<[{flags}]> : tensor<{lanes}xi1>"
            return self.generic("constant_mask", [], type_, attributes=value)
        if kind == "plt":
            self.vmi("plt", [self.argument("i32", "n")], type_, "i32")
            return self.scope[-2]
        if kind == "argument":
            return self.argument(type_, "m")
        if kind == "logic":
            op = self.pick("vand", "vor", "vxor", "vnot", "mask_and", "mask_not")
            masks = [self.mask(lanes, depth - 1) for _ in range(1 if "not" in op else 2)]
            return self.vmi(op, masks, type_)
        element = self.pick(*FLOATS, *INTEGERS)
        first, with_scalar = self.vector(lanes, element, depth - 1), self.chance(0.3)
        second = self.scalar(element) if with_scalar else self.vector(lanes, element, depth - 1)
        relation = self.pick("lt", "le", "gt", "ge", "eq", "ne")
        relation = "o" * (element in FLOATS and self.chance(0.3)) + relation
        operands = [first, second, self.mask(lanes, 0)]
        return self.vmi(
            "vcmp" + "s" * with_scalar, operands, type_, attributes=f'cmp = "{relation}"'
        )

    def vector(self, lanes, element, depth):
        if known := self.reuse(vreg(lanes, element)):
            return known
        makers = (self.load, self.load, self.load, self.generate)
        if depth > 0:
            makers = (self.lanewise, self.convert, self.reduce, self.move) * 2
            makers += (self.convert, self.lanewise, self.gather, self.special, self.control)
        return self.pick(*makers)(lanes, element, depth - 1) or self.load(lanes, element, 0)

    def load(self, lanes, element, depth):
        type_, groups = vreg(lanes, element), self.groups(lanes)
        kind = self.pick("dense", "dense", "dense", "legacy", "group", "brc", "dintlv", "other")
        if kind == "other" and self.takes_vectors:
            given = self.argument(self.with_layout(lanes, element), "x")
            return given if given.type == type_ else self.vmi("ensure_layout", [given], type_)
        if kind == "other" and element in ("f32", "ui32", "si16") and self.chance(0.6):
            source = {"f32": "f16", "ui32": "ui16", "si16": "si8"}[element]
            attributes = 'dist_mode = "unpack"'
            return self.generic("vload", self.address(source, lanes), type_, attributes=attributes)
        pointer, offset = self.address(element, 2 * lanes if kind == "dintlv" else lanes)
        extra, attributes, results = [], "", [type_]
        if kind == "group":
            extra, attributes = [self.stride(lanes // groups)], f"group = {groups}"
        elif kind == "brc":
            extra, attributes = [self.stride(1)], f'dist_mode = "brc", group = {groups}'
        elif kind == "dintlv":
            attributes, results = 'dist_mode = "dintlv"', [type_, type_]
        elif kind == "other" and self.chance(0.5):
            operands = [pointer, offset, self.mask(lanes, 0), self.vector(lanes, element, 0)]
            return self.generic(self.pick("masked_load", "expand_load"), operands, type_)
        elif kind == "other":
            extra = self.block_strides()
        place = ", ".join([f"{pointer.text}[{offset.text}]", *(value.text for value in extra)])
        text = f"pto.vmi.{'load' if kind == 'legacy' else 'vload'} {place} {braces(attributes)}"
        return self.define(f"{text}: {pointer.type} -> {', '.join(results)}", *results)

    def generate(self, lanes, element, depth):
        if element not in FLOATS + INTEGERS:
            return None
        if element == "bf16" or self.chance(0.5):
            return self.vmi("vbrc", [self.scalar(element)], vreg(lanes, element))
        attributes = f'order = "{self.pick("ASC", "DESC")}", group = {self.groups(lanes)}'
        return self.vmi("vci", [self.scalar(element)], vreg(lanes, element), attributes=attributes)

    def lanewise(self, lanes, element, depth):
        type_ = vreg(lanes, element)
        ops = ["vsel"]
        if element in FLOATS + INTEGERS:
            ops += [
                "vadd",
                "vsub",
                "vmax",
                "vmin",
                "vadds",
                "vmaxs",
                "vmins",
                "vabs",
                "vneg",
                "vrelu",
            ]
        if element in FLOATS + INTEGERS and bits(element) > 8:
            ops += ["vmul", "vmul", "vmuls", "vmula"]
        if element in ("f32", "f16"):
            ops += ["vdiv", "vexp", "vln", "vsqrt", "vaxpy", "vlrelu", "vprelu"]
        if element in INTEGERS:
            ops += ["vand", "vor", "vxor", "vnot", "vshl", "vshr", "vshls", "vshrs"]
        op = self.pick(*ops)
        operands = [self.vector(lanes, element, depth)]
        if op in ("vshl", "vshr"):
            operands.append(self.below(bits(element), lanes, element, 0))
        elif op in ("vshls", "vshrs"):
            operands.append(self.constant(self.random.randrange(bits(element)), "i16"))
        elif op not in ("vabs", "vneg", "vrelu", "vexp", "vln", "vsqrt", "vnot"):
            vectors = {"vmula": 2, "vlrelu": 0}.get(op, int(not op.endswith("s")))
            operands += [self.vector(lanes, element, self.pick(0, depth)) for _ in range(vectors)]
            operands += [self.scalar(element)] if op == "vaxpy" or not vectors else []
        if op == "vsel":
            return self.vmi(op, [self.mask(lanes, depth), *operands], type_)
        needs_mask = op in ("vaxpy", "vlrelu", "vprelu") or (op.endswith("s") and op != "vabs")
        if needs_mask or self.chance(0.3):
            operands.append(self.mask(lanes, depth))
        return self.vmi(op, operands, type_)

    def convert(self, lanes, element, depth):
        type_, casts = vreg(lanes, element), list(CASTS.get(element, ()))
        if self.chance(0.2):
            source = self.pick(*ELEMENTS)
            count, rest = divmod(lanes * bits(element), bits(source))
            if not rest and count <= 512:
                return self.vmi("vinterpret_cast", [self.vector(count, source, depth)], type_)
        if element in INTEGERS:
            casts += [
                (s, "", bits(s) > bits(element)) for s in INTEGERS if bits(s) != bits(element)
            ]
        source, roundings, saturates = self.pick(*casts)
        attributes = [f'rounding = "{self.pick(*roundings)}"'] if roundings else []
        attributes += [f'saturate = "{self.pick("SAT", "NOSAT")}"'] if saturates else []
        operand = self.vector(lanes, source, depth)
        return self.vmi("vcvt", [operand], type_, attributes=", ".join(attributes))

    def reduce(self, lanes, element, depth):
        """A reduction where the result is short, and else a group broadcast, often of one."""
        if lanes not in (1, 2, 4, 8, 6, 16):
            groups = self.groups(lanes)
            slots = self.reduce(groups, element, depth) if self.chance(0.6) else None
            slots = slots or self.vector(groups, element, depth)
            return self.vmi("vbrc", [slots], vreg(lanes, element), attributes=f"group = {groups}")
        if element not in FLOATS + INTEGERS:
            return None
        total = self.pick(lanes, *(length for length in self.lengths if length % lanes == 0))
        op = self.pick("vcadd", "vcmax", "vcmin")
        attributes = f"group = {lanes}" + ", reassoc" * (op == "vcadd" and element in FLOATS)
        operands = [self.vector(total, element, depth), self.mask(total, depth)]
        return self.vmi(op, operands, vreg(lanes, element), attributes=attributes)

    def move(self, lanes, element, depth):
        type_, parts = vreg(lanes, element), self.pick(2, 4)
        op = self.pick(
            "vintlv", "vdintlv", "vselr", "shuffle", "channel_split", "channel_merge", "compress"
        )
        one_register = lanes * bits(element) <= 2048
        if op in ("vintlv", "vdintlv"):
            operands = [self.vector(lanes, element, d) for d in (depth, 0)]
            return self.vmi(op, [*operands, self.mask(lanes, 0)], type_, type_)
        if op == "vselr" and one_register:
            indices = self.below(lanes, lanes, f"ui{bits(element)}", 0)
            return self.vmi(op, [self.vector(lanes, element, depth), indices], type_)
        if op == "shuffle":
            source, step, first = (
                self.pick(lanes, *self.lengths),
                self.pick(1, 0, -1, 2, 5),
                self.pick(0, 3, 64),
            )
            indices = ", ".join(str((first + step * lane) % source) for lane in range(lanes))
            operands = [self.vector(source, element, depth)]
            return self.generic(op, operands, type_, attributes=f"indices = array<i64: {indices}>")
        if op == "channel_split" and lanes * parts <= 512:
            return self.generic(op, [self.vector(lanes * parts, element, depth)], *[type_] * parts)
        if op == "channel_merge" and lanes % parts == 0:
            operands = [self.vector(lanes // parts, element, d) for d in (depth, 0, 0, 0)[:parts]]
            return self.generic(op, operands, type_)
        if op == "compress" and one_register:
            return self.vmi(op, [self.vector(lanes, element, depth), self.mask(lanes, 0)], type_)
        return None

    def gather(self, lanes, element, depth):
        indices = self.below(128, lanes, self.pick("ui16", "ui32", "i32"), depth)
        pointer, op = self.moved(element, 128), self.pick("vgather", "vgather", "vgatherb")
        return self.vmi(op, [pointer, indices, self.mask(lanes, 0)], vreg(lanes, element))

    def moved(self, element, span):
        pointer, offset = self.address(element, span)
        text = f"pto.addptr {pointer.text}, {offset.text} : {pointer.type} -> {pointer.type}"
        return self.define(text, pointer.type)

    def special(self, lanes, element, depth):
        type_, mask = vreg(lanes, element), self.mask(lanes, 0)
        if element == "f32" and lanes <= 256 and self.chance(0.3):
            source = self.vector(2 * lanes, self.pick("f16", "bf16"), depth)
            return self.generic("deinterleave_extf", [source], type_, type_)
        if element in ("ui8", "ui16") and self.chance(0.5):
            source = self.vector(lanes, f"ui{2 * bits(element)}", depth)
            return self.generic("vunzip", [source], type_, type_)
        if element in ("ui16", "ui32") and self.chance(0.3):
            halves = [self.vector(lanes, f"ui{bits(element) // 2}", d) for d in (depth, 0)]
            return self.generic("vzip", halves, type_)
        if element == "f32":
            source = self.pick("f32", "f16")
            return self.vmi(
                "vexpdif", [*(self.vector(lanes, source, d) for d in (depth, 0)), mask], type_
            )
        if element == "ui16" and lanes in (128, 256):
            count = self.pick(*self.lengths)
            operands = [self.vector(lanes, element, 0), self.vector(count, "ui8", depth)]
            return self.vmi(self.pick("vdhist", "vchist"), [*operands, self.mask(count, 0)], type_)
        if element not in ("i32", "ui32"):
            return None
        op = self.pick("vmull", "vaddc", "vaddcs", "vsubc", "vsubcs", "active_prefix_index")
        if op == "active_prefix_index":
            return self.vmi(op, [mask], type_)
        operands = [self.vector(lanes, element, d) for d in (depth, 0)]
        if op == "vmull":
            return self.vmi(op, [*operands, mask], type_, type_)
        carry = [self.mask(lanes, 0)] if op.endswith("cs") else []
        self.vmi(op, [*operands, *carry, mask], type_, mask.type)
        return self.scope[-2]

    def arm(self, lanes, element, depth, end="scf.yield"):
        with self.region():
            value = self.vector(lanes, element, depth)
            self.line(f"{end} {value.text} : {value.type}")

    def combined(self, carried, lanes, element, depth):
        operands = [carried, self.vector(lanes, element, depth)]
        if element in FLOATS + INTEGERS:
            return self.vmi(self.pick("vadd", "vmax"), operands, carried.type)
        return self.vmi("vsel", [self.mask(lanes, 0), *operands], carried.type)

    def loop_bounds(self):
        trips = (
            self.argument("index", "n")
            if self.chance(0.3)
            else self.constant(self.pick(2, 3, 0, 1))
        )
        return (
            self.constant(self.pick(0, 0, 1)).text,
            trips.text,
            self.constant(self.pick(1, 1, 2)).text,
        )

    def control(self, lanes, element, depth):
        type_ = vreg(lanes, element)
        kind = self.pick("for", "for", "if", "while", "switch", "once", "call", "cf")
        if kind in ("call", "cf"):
            return self.call(lanes, element, depth, branches=kind == "cf")
        result = self.fresh(type_)
        if kind in ("for", "while"):
            self.loop(kind, result, lanes, element, depth)
        elif kind == "if":
            self.line(f"{result.text} = scf.if {self.argument('i1', 'c').text} -> ({type_}) {{")
            self.arm(lanes, element, depth)
            self.line("} else {")
            self.arm(lanes, element, 0)
        elif kind == "switch":
            self.line(
                f"{result.text} = scf.index_switch {self.argument('index', 'n').text} -> {type_}"
            )
            for header in ("case 1 {", "} case 3 {", "} default {"):
                self.line(header)
                self.arm(lanes, element, self.pick(0, depth))
        else:
            self.line(f"{result.text} = scf.execute_region -> {type_} {{")
            self.arm(lanes, element, depth)
        self.line("}")
        self.scope.append(result)
        return result

    def loop(self, kind, result, lanes, element, depth):
        type_, first = result.type, self.vector(lanes, element, 0).text
        (low, high, step), counter, carried = (
            self.loop_bounds(),
            self.fresh("index", "i"),
            self.fresh(type_),
        )
        if kind == "for":
            header = (
                f"{counter.text} = {low} to {high} step {step} iter_args({carried.text} = {first})"
            )
            self.line(f"{result.text} = scf.for {header} -> ({type_}) {{")
        else:
            last, at, held = self.fresh("index"), self.fresh("index"), self.fresh(type_)
            types = f"index, {type_}"
            header = f"({at.text} = {low}, {held.text} = {first}) : ({types}) -> ({types})"
            self.line(f"{last.text}, {result.text} = scf.while {header} {{")
            with self.region():
                again = self.define(f"arith.cmpi slt, {at.text}, {high} : index", "i1")
                self.line(f"scf.condition({again.text}) {at.text}, {held.text} : {types}")
            self.line("} do {")
            self.line(f"^bb0({counter.text}: index, {carried.text}: {type_}):")
        with self.region(carried):
            self.counters.append(counter)
            value = self.combined(carried, lanes, element, depth)
            self.counters.pop()
            if kind == "for":
                self.line(f"scf.yield {value.text} : {type_}")
            else:
                following = self.define(f"arith.addi {counter.text}, {step} : index", "index")
                self.line(f"scf.yield {following.text}, {value.text} : index, {type_}")

    def call(self, lanes, element, depth, branches):
        callee = type(self)(self.random, f"helper{len(self.callees)}", self.callees)
        self.callees.append(callee)
        type_ = vreg(lanes, element)
        value = callee.argument(type_, "x")
        if branches:
            passed, joined = f"{value.text} : {type_}", callee.fresh(type_)
            callee.line(f"cf.cond_br {callee.argument('i1', 'c').text}, ^work, ^join({passed})")
            callee.line("^work:")
            with callee.region():
                callee.line(
                    f"cf.br ^join({callee.combined(value, lanes, element, depth).text} : {type_})"
                )
            callee.line(f"^join({joined.text}: {type_}):")
            value = joined
        else:
            value = callee.combined(value, lanes, element, depth)
        callee.results = [value]
        operands = [self.vector(lanes, element, 0)]
        operands += [self.argument(own.type, own.text[1]) for own in callee.arguments[1:]]
        listed, types = (", ".join(column) for column in zip(*operands, strict=True))
        return self.define(f"func.call @{callee.name}({listed}) : ({types}) -> {type_}", type_)

    def store(self, lanes, element, depth):
        value, groups = self.vector(lanes, element, depth), self.groups(lanes)
        kind = self.pick("dense", "dense", "masked", "masked", "group", "group", "dintlv", "other")
        values, extra, attributes, mask = [value], [], "", []
        if kind == "other":
            kind = self.pick("blocks", "scatter", "compress_store")
        if kind == "scatter":
            index = "ui32" if bits(element) == 32 else "ui16"
            order = f'order = "{self.pick("ASC", "DESC")}"'
            indices = self.vmi(
                "vci", [self.constant(lanes, index)], vreg(lanes, index), attributes=order
            )
            return self.generic(
                "vscatter", [value, self.moved(element, 2 * lanes), indices, self.mask(lanes, 0)]
            )
        span = lanes * {"group": 1, "dintlv": 2, "blocks": 6}.get(kind, 1) + 40 * groups * (
            kind == "group"
        )
        narrow = kind == "group" and groups == lanes and element == "i32" and self.chance(0.5)
        pointer, offset = self.address("ui8" if narrow else element, span)
        if kind == "compress_store":
            return self.generic(kind, [value, pointer, offset, self.mask(lanes, depth)])
        if kind == "masked":
            mask = [self.mask(lanes, depth)]
        elif kind == "group":
            extra, attributes = [self.stride(lanes // groups)], f"group = {groups}"
        elif kind == "dintlv":
            values, attributes = [value, self.vector(lanes, element, 0)], 'dist_mode = "dintlv"'
        elif kind == "blocks":
            extra, mask = self.block_strides(), [self.mask(lanes, 0)]
        place = Name(f"{pointer.text}[{offset.text}]", pointer.type)
        listed = ", ".join(operand.text for operand in (*values, place, *extra, *mask))
        types = ", ".join(operand.type for operand in (*values, place, *mask))
        self.line(f"pto.vmi.vstore {listed} {braces(attributes)}: {types}")
        if kind == "dense" and self.chance(0.15):
            self.line('pto.mem_bar "VST_VLD"')
            self.define(f"pto.vmi.vload {place.text} : {pointer.type} -> {value.type}", value.type)

    def stores(self, depth):
        lanes, element = self.pick(*self.lengths), self.pick(*ELEMENTS)
        self.store(lanes, element, depth)
        while self.chance(0.25):  # A second reader of something already computed.
            known = self.pick(
                *(v.type for v in self.scope if re.fullmatch("!pto.vmi.vreg<[^,]*", v.type))
            )
            length, _, element = known.removeprefix("!pto.vmi.vreg<")[:-1].partition("x")
            self.store(int(length), self.pick(element, *FLOATS), self.pick(0, 1))

    def result(self, depth):
        lanes, element = self.pick(*self.lengths), self.pick(*ELEMENTS)
        if self.chance(0.2):
            return self.mask(lanes, depth)
        value, type_ = self.vector(lanes, element, depth), self.with_layout(lanes, element)
        return value if value.type == type_ else self.vmi("ensure_layout", [value], type_)

    def with_layout(self, lanes, element):
        layouts = [
            "contiguous",
            *(f"{b}deinterleaved = {n}" for b in ("", "block_") for n in (2, 4)),
        ]
        layouts += [f"contiguous, lane_stride = {n}" for n in (2, 4) if n * bits(element) <= 32]
        layouts += [f"num_groups = {lanes}, slots = {n}" for n in (1, 8, 8) if lanes <= 16]
        written = f"{element}, #pto.vmi.layout<{self.pick(*layouts)}>"
        return vreg(lanes, written if self.chance(0.4) else element)
