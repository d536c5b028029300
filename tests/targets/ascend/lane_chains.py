"""Random chains of the ops that `known-bits` and `late-widening` rewrite, and a run of both shapes.

Bounds, masks and counts are drawn from those at which a rule starts or stops to hold.
"""

import random
import re

import ml_dtypes
import numpy as np

import planner
from planner.options import Options
from planner.targets.ascend.reshape.shape import Shape
from planner.targets.ascend.reshape.table import RESHAPINGS
from tests.targets.ascend.kernels import kernel

BOTH = ("late-widening", "known-bits")
FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
INTEGERS = [f"{sign}i{bits}" for sign in "su" for bits in (8, 16, 32)]
BOUNDS = (0.0, -0.0, 0.1, 1.0, -1.0, 127.0, -127.0, -128.0, 127.5, 255.0, 256.0, 32767.0, -32768.0)
BOUNDS += (65504.0, -65504.0, np.inf, -np.inf)
NUMBERS = (0, 1, 2, 3, 8, 15, 127, 128, 254, 255, 256, 0x7F80, 0x7FFF, 0xFF00, 0xFFFF, 1 << 23)
NUMBERS += (0x7F800000, 0x7FFFFF, 0x7FFFFFFF, 1 << 31, -1, -8, -128, -256, -32768)
CLAMPS = {
    "vmax": (0, 1, -127, -128, -129, -32768, -65504),
    "vmin": (-1, 127, 128, 254, 255, 256, 32767, 65504),
}
CASTS = {
    **dict.fromkeys(INTEGERS, INTEGERS),
    "si32": [*INTEGERS, "f32", "f32"],
    "si16": [*INTEGERS, "f32"],
    "f32": ["si32", "si32", "si32", "si16", "f16", "bf16"],
    "f16": ["f32", "f32", "f32", "si16"],
    "bf16": ["f32"],
}


def width(element):
    return int(re.search(r"\d+", element)[0])


def bits_type(element):
    return np.dtype(f"u{width(element) // 8}")


class Chain:
    """Writes straight-line VMI on two loaded vectors, `%x` and `%y`. A value is its name."""

    def __init__(self, element, lanes=256):
        self.element, self.lanes = element, lanes
        self.elements = {"%x": element, "%y": element}
        self.outputs = []
        self._lines = [
            f"%{name} = vload %{name}s[%c0] : *{element} -> <{lanes}x{element}>" for name in "xy"
        ]
        self._lines.append(f"%all = create_mask %c{lanes} : index -> <{lanes}xpred>")
        self._types = dict.fromkeys(self.elements, f"<{lanes}x{element}>")
        self._types["%all"] = f"<{lanes}xpred>"

    def op(self, name, operands, element=None, attributes="", lanes=None):
        result, element = f"%v{len(self._lines)}", element or self.elements[operands[0]]
        self.elements[result], self._types[result] = element, f"<{lanes or self.lanes}x{element}>"
        types = ", ".join(self._types[operand] for operand in operands)
        head = f"{result} = {name} {', '.join(operands)} {attributes}"
        self._lines.append(f"{head} : {types} -> {self._types[result]}")
        return result

    def _scalar(self, literal, type_):
        name = f"%s{len(self._lines)}"
        self._lines.append(f"{name} = arith.constant {literal} : {type_}")
        self._types[name] = type_
        return name

    def splat(self, number, element):
        if element in FLOATS:
            with np.errstate(over="ignore"):
                literal = hex(np.array(number, FLOATS[element]).view(bits_type(element)))
            return self.op("vbrc", [self._scalar(literal, element)], element)
        literal = number % (1 << width(element))
        return self.op("vbrc", [self._scalar(literal, f"i{width(element)}")], element)

    def prefix(self, count):
        return self.op("create_mask", [self._scalar(count, "index")], "pred")

    def with_constant(self, name, a, number):
        return self.op(name, [a, self.splat(number, self.elements[a])])

    def cast(self, a, element, saturate=True, rounding="R"):
        modes = f'{{saturate = "{"SAT" if saturate else "NOSAT"}", rounding = "{rounding}"}}'
        return self.op("vcvt", [a], element, modes)

    def compare(self, a, relation, b, mask="%all"):
        return self.op("vcmp", [a, b, mask], "pred", f'{{cmp = "{relation}"}}')

    def select(self, mask, on, off):
        return self.op("vsel", [mask, on, off], self.elements[on])

    def reduce(self, name, a, mask, groups):
        """Each group's result, in all of its lanes."""
        group = f"{{group = {groups}}}"
        return self.op("vbrc", [self.op(name, [a, mask], None, group, groups)], None, group)

    def kernel(self, *outputs):
        """It stores these values."""
        self.outputs = [self.elements[output] for output in outputs]
        arguments = [f"%xs: *{self.element}", f"%ys: *{self.element}"]
        arguments += [f"%out{n}: *{element}" for n, element in enumerate(self.outputs)]
        stores = [
            f"vstore {output}, %out{n}[%c0] : {self._types[output]}, *{self.elements[output]}"
            for n, output in enumerate(outputs)
        ]
        return kernel(", ".join(arguments), "\n".join([*self._lines, *stores]))

    def results(self, source, x, y):
        """The bits of each output, with all NaNs alike."""
        arrays = [x, y, *(np.zeros(self.lanes, bits_type(element)) for element in self.outputs)]
        inputs = {f"arg{n}": array.view(np.uint8) for n, array in enumerate(arrays)}
        buffers = planner.run(source, inputs).outputs
        found = []
        for n, element in enumerate(self.outputs, 2):
            bits = buffers[f"arg{n}"].view(bits_type(element))
            with np.errstate(invalid="ignore"):
                is_nan = np.isnan(bits.view(FLOATS[element])) if element in FLOATS else False
            found.append(np.where(is_nan, -1, bits.astype(np.int64)))
        return found


def shape_of(source, *names):
    shape = Shape.of_source(source, Options())
    for name in names:
        shape = RESHAPINGS[name].of(shape) or shape
    return shape


def random_chain(seed, lanes=256):
    """A chain and its kernel."""
    rng = random.Random(seed)
    chain = Chain(rng.choice([*INTEGERS, *FLOATS, *FLOATS]), lanes)
    values = ["%y", "%x"]
    if width(chain.element) < 32 and rng.random() < 0.7:
        wide = "f32" if chain.element in FLOATS else rng.choice(["si32", "ui32", "si16"])
        values = [chain.cast(value, wide, saturate=False) for value in values]
    for _ in range(rng.randint(2, 9)):
        values.append(_step(rng, chain, values))
    return chain, chain.kernel(values[-1], *rng.sample(values, rng.choice([0, 0, 1])))


def _step(rng, chain, values):
    a = values[-1] if rng.random() < 0.85 else rng.choice(values)
    element = chain.elements[a]
    is_float = element in FLOATS

    def other():
        if rng.random() < 0.35:
            return rng.choice([value for value in values if chain.elements[value] == element])
        return chain.splat(rng.choice(BOUNDS if is_float else NUMBERS), element)

    def mask():
        if rng.random() < 0.3:
            return chain.prefix(rng.choice([0, 1, 100, chain.lanes - 1]))
        relation = rng.choice(["lt", "le", "gt", "ge", "eq", "ne"])
        return chain.compare(a, relation, other(), "%all" if rng.random() < 0.8 else mask())

    def lanewise():
        names = ["vmax", "vmin", "vmax", "vmin", "vabs", "vabs", "vneg", "vrelu"]
        if not is_float:
            names += ["vadd", "vsub", "vand", "vor", "vxor", "vshl", "vshr"] * 2 + ["vand", "vnot"]
            names += ["vmul"] * (width(element) > 8)
        name = rng.choice(names)
        if name in ("vshl", "vshr"):
            operands = [a, chain.splat(rng.choice([0, 1, 4, 7, 8, 15, 16, 23, 31, 32]), element)]
        elif name in ("vabs", "vneg", "vrelu", "vnot"):
            operands = [a]
        else:
            operands = rng.sample([a, other()], 2)
        return chain.op(name, operands + ([mask()] if rng.random() < 0.1 else []))

    draw = rng.random()
    if draw < 0.03 and not is_float:  # A field, and one more if any bit below it is set.
        count = rng.choice([1, 3, 7])
        whole = rng.choice([a, chain.with_constant("vand", a, rng.choice(NUMBERS))])
        field = chain.with_constant("vshr", whole, count)
        field = rng.choice([field, chain.with_constant("vand", field, rng.choice(NUMBERS))])
        rest = chain.with_constant("vand", a, (1 << count) - 1)
        any_set = chain.compare(rest, rng.choice(["ne", "gt", "ge"]), chain.splat(0, element))
        return chain.select(any_set, chain.with_constant("vadd", field, 1), field)
    if draw < 0.5:
        return lanewise()
    if draw < 0.63:
        arms = [rng.choice([lambda: a, other, lanewise])() for _ in range(2)]
        return chain.select(mask(), *arms)
    if draw < 0.7:
        name, active = rng.choice(["vcmax", "vcmax", "vcmin"]), rng.choice([mask(), "%all"])
        return chain.reduce(name, a, active, rng.choice([1, 8]))
    if draw < 0.75 and is_float:  # The exponent, which every NaN has alike.
        field = int(np.array(np.inf, FLOATS[element]).view(bits_type(element)))
        bits = chain.op("vinterpret_cast", [a], f"ui{width(element)}")
        return chain.with_constant("vand", bits, field)
    for name in rng.sample(["vmax", "vmin"], rng.choice([0, 1, 2])):
        a = chain.with_constant(name, a, rng.choice(CLAMPS[name]))
    result = rng.choice([each for each in CASTS[element] if each != element])
    is_exact = result == "f32" or (width(result) >= width(element) and not is_float)
    rounding = rng.choice("RRAFCZ") if is_float and result in INTEGERS else "R"
    cast = chain.cast(a, result, not is_exact and rng.random() < 0.6, rounding)
    if is_float and result in INTEGERS and rng.random() < 0.6:
        return chain.cast(cast, rng.choice(["si8", "ui8", "si16"]), rng.random() < 0.5)
    return cast


def random_bits(seed, element, lanes):
    """Half of them at or beside a bound, and the others anywhere."""
    rng, held = np.random.default_rng(seed), bits_type(element)
    if element in FLOATS:
        with np.errstate(over="ignore"):
            edges = np.array([*BOUNDS, np.nan, 0.5, 1.5, -2.5], FLOATS[element]).view(held)
        small = rng.normal(0, 100, lanes).astype(FLOATS[element]).view(held)
    else:
        edges, small = np.array(NUMBERS).astype(held), rng.integers(-300, 300, lanes).astype(held)
    near = rng.choice(edges, lanes) + rng.choice([-1, 0, 0, 1], lanes).astype(held)
    anywhere = rng.integers(0, 1 << width(element), lanes).astype(held)
    drawn = np.choose(rng.choice([0, 0, 1, 2], lanes), [near, small, anywhere])
    drawn[: lanes // 4] = small[: lanes // 4]  # So that some groups have no NaN.
    return drawn


def agrees_when_reshaped(seed):
    """Whether anything was rewritten. Fails if that changed a bit."""
    chain, source = random_chain(seed)
    x, y = (random_bits([seed, n], chain.element, chain.lanes) for n in (0, 1))
    shapes = [shape for names in (BOTH, BOTH[1:]) if (shape := shape_of(source, *names)).made]
    expected = shapes and chain.results(source, x, y)
    for shape in shapes:
        np.testing.assert_array_equal(chain.results(shape.kernel, x, y), expected, f"seed {seed}")
    return bool(shapes)
