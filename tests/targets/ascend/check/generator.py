"""Makes legal VMI kernels at random. `vectors.py` makes the ops, and this puts them to the test:
in place, behind several views of one buffer, around synchronisation ops, at indices that wrap, in
a function with several callers, and in nests of loops that each stream.
"""

from contextlib import contextmanager, nullcontext

from tests.targets.ascend.check.vectors import ELEMENTS, LENGTHS, Builder, bits
from tests.targets.ascend.check.writing import FLOATS, INTEGERS, vreg

SYNCHRONISATION = (
    'pto.get_buf "PIPE_V", 0, 0',
    'pto.rls_buf "PIPE_V", 0, 0',
    'pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]',
    'pto.set_flag["PIPE_V", "PIPE_MTE3", "EVENT_ID0"]',
    "pto.barrier #pto.pipe<PIPE_ALL>",
)
# NaNs with payloads, a signalling NaN, infinities, -0, a subnormal and the largest number.
SPECIAL = {
    "f32": (0x7FC01234, 0xFFFFFFFF, 0x7F800001, 0x7F800000, 0xFF800000, 1 << 31, 1, 0x7F7FFFFF),
    "f16": (0x7FFF, 0xFFFF, 0x7C01, 0x7C00, 0xFC00, 0x8000, 1, 0x7BFF),
    "bf16": (0x7FFF, 0xFFFF, 0x7F81, 0x7F80, 0xFF80, 0x8000, 1, 0x7F7F),
}
UB_BYTES = 256 << 10


def pointer_to(element):
    return f"!pto.ptr<{element}, ub>"


class KernelBuilder(Builder):
    forced = None
    """A vector that the next request for its type gets."""

    def reuse(self, type_):
        if self.forced and self.forced.type == type_:
            value, self.forced = self.forced, None
            return value
        return super().reuse(type_)

    def scalar(self, element):
        if not self.chance(0.2):
            return super().scalar(element)
        if element in FLOATS:
            return self.constant(
                f"0x{self.pick(*SPECIAL[element]):0{bits(element) // 4}X}", element
            )
        half = 1 << bits(element) - 1
        return self.constant(self.pick(-half, half - 1, -1), element)

    def arith(self, op, value, number):
        other = self.constant(number, value.type)
        return self.define(f"arith.{op} {value.text}, {other.text} : {value.type}", value.type)

    def wrapped(self):
        """A number below 256, from narrow arithmetic that overflows."""
        width = self.pick(32, 32, 16, 8)
        type_, largest = f"i{width}", (1 << width - 1) - 1
        start = self.pick(*self.counters) if self.counters else self.argument("index", "n")
        value = self.define(f"arith.index_cast {start.text} : index to {type_}", type_)
        for _ in range(self.pick(1, 2)):
            op, number = self.pick(
                ("muli", 1103515245 & largest),
                ("muli", 96),
                ("addi", largest - 1),
                ("subi", 2),
                ("shli", width - 2),
            )
            value = self.arith(op, value, number)
        op, number = self.pick(("shrui", width - 7), ("remui", 96), ("andi", 120), ("remui", 7))
        value = self.arith(op, value, number)
        cast = self.pick("index_cast", "index_castui")
        return self.define(f"arith.{cast} {value.text} : {type_} to index", "index")

    def length(self):
        return self.wrapped() if self.chance(0.3) else super().length()

    def offset(self, span):
        if self.chance(0.06):
            return self.scaled(self.wrapped(), self.pick(1, 8, 32))
        return super().offset(span)

    @contextmanager
    def block(self, header):
        self.line(f"{header} {{")
        with self.region():
            yield
        self.line("}")

    @contextmanager
    def repeated(self, bounds=None):
        (low, high, step), counter = bounds or self.loop_bounds(), self.fresh("index", "i")
        self.counters.append(counter)
        with self.block(f"scf.for {counter.text} = {low} to {high} step {step}"):
            yield
        self.counters.pop()

    def perhaps_repeated(self):
        return self.repeated() if self.chance(0.6) else nullcontext()

    def read(self, pointer, offset, lanes, element):
        type_ = vreg(lanes, element)
        text = f"pto.vmi.vload {pointer.text}[{offset.text}] : {pointer.type} -> {type_}"
        return self.define(text, type_)

    def write(self, value, pointer, offset, mask=None):
        tail, types = (f", {mask.text}", f", {mask.type}") if mask else ("", "")
        place = f"{pointer.text}[{offset.text}]"
        self.line(
            f"pto.vmi.vstore {value.text}, {place}{tail} : {value.type}, {pointer.type}{types}"
        )

    def changed(self, value, lanes, element, depth):
        """A vector of the same type, computed from `value`."""
        self.forced = value
        result = self.pick(self.lanewise, self.lanewise, self.move)(lanes, element, depth - 1)
        is_unused, self.forced = self.forced is not None, None
        return self.combined(value, lanes, element, 0) if is_unused or not result else result

    def consume(self, value, lanes, element):
        """Store a vector to a buffer of its own, often as another type, which has other layouts."""
        wider = {"f16": "f32", "bf16": "f32", "ui8": "ui32", "si16": "si32", "f8E5M2": "f32"}
        if element in wider and self.chance(0.7):
            element = wider[element]
            value = self.vmi("vcvt", [value], vreg(lanes, element))
        self.forced = value
        self.store(lanes, element, 0)

    def rare_op(self, depth):
        """Ops that exist for few types, and that a draw of any type seldom meets."""
        lanes, element = min(128, self.lengths[-1]), self.pick("ui16", "ui16", "ui32", "f32")
        self.consume(
            self.special(lanes, element, depth - 1) or self.load(lanes, element, 0), lanes, element
        )

    def signature(self, depth):
        self.takes_vectors = True
        self.results = [self.result(depth)]

    def scope_of_stores(self, depth):
        with self.block("pto.vecscope"):
            self.stores(depth)

    def in_a_loop(self, depth):
        with self.repeated():
            self.stores(depth)

    def in_place(self, depth):
        lanes, element = self.pick(*self.lengths), self.pick(*ELEMENTS, "f16", "bf16", "ui8")
        with self.block("pto.vecscope"), self.perhaps_repeated():
            pointer, offset = self.address(element, self.pick(lanes, lanes, 0))
            value = self.read(pointer, offset, lanes, element)
            result = self.changed(value, lanes, element, depth)
            self.write(result, pointer, offset, self.mask(lanes, 0) if self.chance(0.3) else None)
            if self.chance(0.6):
                self.consume(value, lanes, element)
            if self.counters:
                self.line('pto.mem_bar "VV_ALL"')

    def two_views(self, first, second, size):
        """Pointers that share bytes, of which the first has at least `size`."""
        if self.chance(0.4):
            base = self.pick(0, 4096, UB_BYTES - 2048 - size - -size % 32)
            starts = (self.constant(base + shift, "i64") for shift in (0, self.pick(0, 32)))
            return [
                self.define(f"pto.castptr {start.text} : i64 -> {pointer_to(e)}", pointer_to(e))
                for start, e in zip(starts, (first, second), strict=True)
            ]
        pointer, shift = self.argument(pointer_to(first), "p"), self.constant(self.pick(0, 32, 4))
        text = f"pto.addptr {pointer.text}, {shift.text} : {pointer.type} -> {pointer.type}"
        view = self.define(text, pointer.type)
        if second != first:
            text = f"pto.castptr {view.text} : {view.type} -> {pointer_to(second)}"
            view = self.define(text, pointer_to(second))
        return pointer, view

    def views(self, depth):
        """Reads through one view before and after a store through another."""
        lanes, element = self.pick(*self.lengths), self.pick(*ELEMENTS)
        count, other = self.pick(lanes, *self.lengths), self.pick(element, *INTEGERS[:6], "ui8")
        pointer, view = self.two_views(element, other, lanes * bits(element) // 8)
        zero = self.constant(0)
        with self.block("pto.vecscope"), self.perhaps_repeated():
            before = self.read(view, zero, count, other)
            self.line('pto.mem_bar "VLD_VST"')
            self.write(self.vector(lanes, element, depth - 1), pointer, zero)
            self.line('pto.mem_bar "VV_ALL"')
            self.consume(self.read(view, zero, count, other), count, other)
            self.consume(before, count, other)

    def synchronised(self, depth):
        """The same load on either side of each synchronisation op."""
        lanes, element = self.pick(*self.lengths), self.pick(*ELEMENTS)
        pointer, offset = self.address(element, lanes)
        with self.perhaps_repeated():
            for _ in range(self.pick(1, 2)):
                self.line(self.pick(*SYNCHRONISATION))
                with self.block("pto.vecscope") if self.chance(0.4) else self.region():
                    value = self.read(pointer, offset, lanes, element)
                    self.consume(self.changed(value, lanes, element, depth), lanes, element)

    def streams(self, depth):
        element = self.pick("f32", "f16", "ui32")
        with self.block("pto.vecscope"):
            self.nest(self.pick(2, 2, 3), element, self.constant(0), None)

    def nest(self, levels, element, outer, total):
        """Unaligned loads and stores at each level, each going on where its last trip ended."""
        lanes = 2048 // bits(element)
        source, target = (self.argument(pointer_to(element), "p") for _ in range(2))
        with self.repeated([self.constant(number).text for number in (0, 2, 1)]):
            step = self.scaled(self.counters[-1], lanes)
            row = self.define(f"arith.addi {outer.text}, {step.text} : index", "index")
            for shift in range(1, self.pick(2, 3, 4, 6)):
                value = self.read(source, self.arith("addi", row, shift), lanes, element)
                total = self.vmi("vmax", [total, value], value.type) if total else value
            for number in range(self.pick(int(levels == 1), 1, 3, 5)):
                self.write(total, target, self.arith("addi", row, 1 + 9 * lanes * number))
            if levels > 1:
                self.nest(levels - 1, element, self.scaled(row, 2), total)

    def callers(self, depth):
        """One helper, called with other constants, alignments and aliasing by each caller."""
        helper = type(self)(self.random, "shared", self.callees)
        self.callees.append(helper)
        helper.is_public = self.chance(0.3)
        self.pick(helper.scope_of_stores, helper.in_place)(depth - 1)
        for number in range(self.pick(1, 2)):
            caller = type(self)(self.random, f"caller{number}", self.callees)
            caller.is_public = True
            caller.call_of(helper)
            self.callees.append(caller)
        self.call_of(helper)

    def call_of(self, callee):
        operands = []
        for own in callee.arguments:
            same = [operand for operand in operands if operand.type == own.type]
            if own.type == "index" and self.chance(0.8):
                operands.append(self.constant(self.pick(0, 1, 2, 3, 8, 10, 32)))
            elif "ptr" in own.type and same and self.chance(0.15):
                operands.append(self.pick(*same))
            elif "ptr" in own.type and self.chance(0.3):
                operands.append(self.moved(own.type.removeprefix("!pto.ptr<").split(",")[0], 0))
            else:
                operands.append(self.argument(own.type, own.text[1]))
        listed, types = (", ".join(column) for column in zip(*operands, strict=True))
        self.line(f"func.call @{callee.name}({listed}) : ({types}) -> ()")


SHAPES = (
    *("stores", "scope_of_stores", "in_a_loop", "signature") * 3,
    *("in_place", "in_place", "views", "synchronised", "callers", "streams", "rare_op"),
)


def kernel(random, depth=2, shape=None, lanes=LENGTHS[-1]):
    """The text of a kernel whose chains of ops are at most about `depth` long.

    `lanes` caps the lengths that are drawn; a split or a bitcast may still have a longer operand.
    """
    callees = []

    class Sized(KernelBuilder):
        lengths = tuple(length for length in LENGTHS if length <= lanes)

    main = Sized(random, "generated", callees)
    main.is_public = True
    getattr(main, shape or main.pick(*SHAPES))(random.randint(1, depth))
    return "".join(function.text() for function in (*callees, main))
