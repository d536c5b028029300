"""What each VMI spelling gives, written in NumPy from the VMI manual.

The data tells an op from its near relatives: operands differ, and integers have both signs.
"""

import ml_dtypes
import numpy as np

from tests.targets.ascend.check.one_op import Buffer, Case, Signless

_RANDOM = np.random.default_rng(14)
LANE = np.arange(64)
X, Y, Z = (_RANDOM.integers(-400, 400, 64).astype(np.float32) / 8 + 1 / 16 for _ in range(3))
X[:4] = Y[:4]
A, B = (_RANDOM.integers(-(1 << 31), 1 << 31, 64).astype(np.int32) for _ in range(2))
A[:4] = B[:4]
A[4:8] = 70000, 40000, -5, 9
U, V = A.view(np.uint32), B.view(np.uint32)
COUNTS = _RANDOM.integers(0, 32, 64).astype(np.int32)
INDICES = _RANDOM.permutation(64).astype(np.uint32)
M, K = _RANDOM.random((2, 64)) < 0.6
S, H, SMALL = np.float32(-1.5), X.astype(np.float16), X / 16
MEMORY = np.arange(1000, 1400, dtype=np.float32)
P = Buffer(MEMORY)


def on(values):
    return np.where(M, values, np.zeros_like(values))


def i16(number):
    return Signless(np.int16(number))


def exact(function, *operands):
    """Rounded once, to f32."""
    return function(*(np.float64(operand) for operand in operands)).astype(np.float32)


def stored(places, values):
    memory = MEMORY.copy()
    memory[places] = values
    return [Buffer(memory)]


def zipped(*parts):
    return np.stack(parts, axis=1).ravel()


def _memory():
    rows, slots = 3 + LANE // 16 * 40 + LANE % 16, 3 + np.arange(8) * 5
    blocks, strides = 8 + (1 + LANE // 8 * 3) * 8 + LANE % 8, [i16(3), i16(1)]
    whole_blocks, packed = np.repeat(M[:8], 8), 3 + np.cumsum(M) - 1
    pairs = [MEMORY[8:136:2], MEMORY[9:137:2]]
    for name in ("load", "vload"):
        yield Case(name, [P, 3], [MEMORY[3:67]])
    for name, group in (("group_load", "num_groups"), ("vload", "group")):
        yield Case(name, [P, 3, 40], [MEMORY[rows]], f"{group} = 4")
    for name, group in (("group_slot_load", "num_groups"), ("vload", "group")):
        yield Case(name, [P, 3, 5], [MEMORY[slots]], f"{group} = 8")
    spread = [MEMORY[slots].repeat(8)]
    yield Case("group_broadcast_load", [P, 3, 5], spread, "num_groups = 8")
    yield Case("vload", [P, 3, 5], spread, 'dist_mode = "brc", group = 8')
    yield Case("vload", [P, 3], [MEMORY[3].repeat(64)], 'dist_mode = "brc"')
    yield Case("vload", [P, 8], pairs, 'dist_mode = "dintlv"')
    yield Case("deinterleave_load", [P, 8], pairs)
    yield Case("vload", [Buffer(H), 0], [H.astype(np.float32)], 'dist_mode = "unpack"')
    yield Case("vload", [P, 8, *strides], [MEMORY[blocks]])
    yield Case("stride_load", [P, 8, *strides, whole_blocks], [MEMORY[blocks] * whole_blocks])
    yield Case("masked_load", [P, 3, M, X], [np.where(M, MEMORY[3:67], X)])
    yield Case("expand_load", [P, 3, M, X], [np.where(M, MEMORY[packed], X)])
    yield Case("gather", [P, INDICES, M, X], [np.where(M, MEMORY[INDICES], X)])
    yield Case("vgather", [P, INDICES, M], [on(MEMORY[INDICES])])
    yield Case("vgatherb", [P, INDICES * 4, M], [on(MEMORY[INDICES])])
    for name in ("store", "vstore"):
        yield Case(name, [X, P, 3], stored(3 + LANE, X))
    for name in ("masked_store", "vstore"):
        yield Case(name, [X, P, 8, M], stored(8 + LANE[M], X[M]))
    for name, group in (("group_store", "num_groups"), ("vstore", "group")):
        yield Case(name, [X, P, 3, 40], stored(rows, X), f"{group} = 4")
    for name, mode in (("interleave_store", ""), ("vstore", 'dist_mode = "dintlv"')):
        yield Case(name, [X, Y, P, 8], stored(slice(8, 136), zipped(X, Y)), mode)
    yield Case("vstore", [X, Y, P, 8], stored(slice(8, 136), zipped(X, Y)), 'dist_mode = "intlv"')
    yield Case("stride_store", [X, P, 8, i16(3), M], stored(blocks[M] - 8, X[M]))
    for name in ("stride_store", "vstore"):
        yield Case(name, [X, P, 8, *strides, M], stored(blocks[M], X[M]))
    yield Case("vsstb", [X, P, 8, i16(3), M], stored(blocks[M] - 8, X[M]))
    yield Case("compress_store", [X, P, 3, M], stored(packed[M], X[M]))
    for name in ("scatter", "vscatter"):
        yield Case(name, [X, P, INDICES, M], stored(INDICES[M], X[M]))


def _binary():
    for name, function in {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "max": np.maximum,
        "min": np.minimum,
    }.items():
        yield Case(f"v{name}", [X, Y, M], [on(function(X, Y))])
        yield Case(f"{name}f", [X, Y], [function(X, Y)])
        if name != "div":
            yield Case(f"{name}i", [A, B], [function(A, B)])
            yield Case(f"v{name}", [Signless(U), Signless(V)], [Signless(function(U, V))])
        if name not in ("sub", "div"):
            yield Case(f"v{name}s", [X, S, M], [on(function(X, S))])
    for name, function in {
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
    }.items():
        yield Case(f"v{name}", [A, B, M], [on(function(A, B))])
        yield Case(f"{name}i", [A, B], [function(A, B)])
        yield Case(f"{name}i", [A, B, M], [on(function(A, B))])
        yield Case(f"v{name}", [M, K], [function(M, K)])
        yield Case(f"mask_{name}", [M, K], [function(M, K)])
    counts = COUNTS.view(np.uint32)
    yield Case("vshl", [U, counts, M], [on(U << counts)])
    yield Case("shli", [U, counts], [U << counts])
    yield Case("vshr", [A, COUNTS, M], [on(A >> COUNTS)])
    yield Case("vshr", [Signless(U), Signless(counts)], [Signless(U >> counts)])
    yield Case("shrui", [Signless(U), Signless(counts)], [Signless(U >> counts)])
    yield Case("shrsi", [Signless(A), Signless(COUNTS)], [Signless(A >> COUNTS)])
    yield Case("vshls", [U, i16(5), M], [on(U << 5)])
    yield Case("vshrs", [A, i16(5), M], [on(A >> 5)])
    yield Case("vshrs", [Signless(U), i16(5), M], [Signless(on(U >> 5))])


def _unary():
    for name, legacy, function in (
        ("vabs", "absf absi", np.abs),
        ("vneg", "negf negi", np.negative),
        ("vrelu", "relu relu", lambda values: np.maximum(values, 0)),
    ):
        of_floats, of_integers = legacy.split()
        yield Case(name, [X, M], [on(function(X))])
        yield Case(name, [Signless(A)], [Signless(function(A))])
        yield Case(of_floats, [X], [function(X)])
        yield Case(of_integers, [Signless(A)], [Signless(function(A))])
    for name, function in {"exp": np.exp, "ln": np.log, "sqrt": np.sqrt}.items():
        yield Case(f"v{name}", [abs(SMALL), M], [on(exact(function, abs(SMALL)))], ulps=1)
        yield Case(name, [abs(SMALL)], [exact(function, abs(SMALL))], ulps=1)
    yield Case("vnot", [A, M], [on(~A)])
    yield Case("not", [A], [~A])
    yield Case("not", [A, M], [on(~A)])
    yield Case("vnot", [M], [~M])
    yield Case("mask_not", [M], [~M])


def _compound():
    yield Case("vmula", [X, Y, Z, M], [on(X + Y * Z)])
    yield Case("fma", [X, Y, Z], [X * Y + Z])
    yield Case("vaxpy", [X, Y, S, M], [on(S * X + Y)])
    yield Case("vlrelu", [X, S, M], [on(np.where(X > 0, X, S * X))])
    yield Case("vprelu", [X, Y, M], [on(np.where(X > 0, X, Y * X))])
    yield Case("vexpdif", [SMALL, Y / 16, M], [on(exact(np.exp, SMALL - Y / 16))], ulps=1)
    for a, b, typed in ((A, B, Signless), (U, V, np.asarray)):
        wide = a.astype(f"{a.dtype.kind}8") * b
        halves = [typed(on(half.astype(a.dtype))) for half in (wide, wide >> 32)]
        yield Case("vmull", [typed(a), typed(b), M], halves)
    complement = np.where(LANE % 2, ~U, V)  # There, the carry in decides the carry out.
    for name, carry in (("vaddc", []), ("vaddcs", [K])):
        total = U.astype(np.int64) + complement + sum(carry)
        results = [on(total.astype(np.uint32)), M & (total >= 1 << 32)]
        yield Case(name, [U, complement, *carry, M], results)
    for name, carry in (("vsubc", []), ("vsubcs", [K])):  # A carry of 1 means no borrow.
        difference = U.astype(np.int64) - V - sum(~flags for flags in carry)
        results = [on(difference.astype(np.uint32)), M & (difference >= 0)]
        yield Case(name, [U, V, *carry, M], results)
    for name in ("vsel", "select"):
        yield Case(name, [M, X, Y], [np.where(M, X, Y)])


def _comparisons():
    relations = {"eq": np.equal, "ne": np.not_equal, "lt": np.less}
    relations |= {"le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
    with_nans = np.where(LANE % 8 == 7, np.float32("nan"), X)
    for name, relation in relations.items():
        yield Case("vcmp", [with_nans, Y, M], [M & relation(with_nans, Y)], f'cmp = "{name}"')
    ordered = (with_nans < Y) | (with_nans > Y)
    yield Case("cmpf", [with_nans, Y], [ordered], 'predicate = "one"')
    yield Case("cmpf", [with_nans, Y], [with_nans <= Y], 'predicate = "ole"')
    yield Case("vcmps", [X, S, M], [M & (X < S)], 'cmp = "lt"')
    yield Case("vcmp", [A, B, M], [M & (A < B)], 'cmp = "lt"')
    yield Case("vcmp", [Signless(U), Signless(V), M], [M & (U < V)], 'cmp = "lt"')
    yield Case("cmpi", [Signless(A), Signless(B)], [A < B], 'predicate = "slt"')
    yield Case("cmpi", [Signless(U), Signless(V)], [U >= V], 'predicate = "uge"')


def _conversions():
    halves, short, large = np.round(X * 2) / 2, A.astype(np.int16), X * 1777
    saturating, wrapping = 'saturate = "SAT"', 'saturate = "NOSAT"'
    for name in ("vcvt", "extf"):
        yield Case(name, [H], [H.astype(np.float32)])
        yield Case(name, [H, M], [on(H.astype(np.float32))])
    yield Case("deinterleave_extf", [H], [H[0::2].astype(np.float32), H[1::2].astype(np.float32)])
    for name in ("vcvt", "truncf"):
        yield Case(name, [large], [large.clip(-65504, 65504).astype(np.float16)], saturating)
    yield Case("vcvt", [large], [large.astype(ml_dtypes.bfloat16)], wrapping)
    yield Case("vcvt", [X], [X.astype(ml_dtypes.float8_e4m3fn)], saturating)
    roundings = {"R": np.rint, "F": np.floor, "C": np.ceil, "Z": np.trunc}
    roundings["A"] = lambda values: np.trunc(values + np.copysign(0.5, values))
    for letter, whole in roundings.items():
        attributes = f'{saturating}, rounding = "{letter}"'
        yield Case("vcvt", [halves], [whole(halves).astype(np.int32)], attributes)
    yield Case("fptosi", [halves], [Signless(np.rint(halves).astype(np.int32))], saturating)
    yield Case("fptoui", [H * 4], [Signless(np.rint(H * 4).clip(0).astype(np.uint8))], saturating)
    yield Case("sitofp", [Signless(A)], [A.astype(np.float32)])
    yield Case("vcvt", [A], [A.astype(np.float32)])
    yield Case("vcvt", [short], [short.astype(np.int32)])
    yield Case("extsi", [Signless(short)], [Signless(short.astype(np.int32))])
    for name in ("vcvt", "extui"):
        yield Case(name, [Signless(short)], [Signless(short.view(np.uint16).astype(np.uint32))])
    for name in ("vcvt", "trunci"):
        yield Case(name, [Signless(A)], [Signless(short)], wrapping)
        yield Case(name, [Signless(U)], [Signless(U.clip(0, 65535).astype(np.uint16))], saturating)
    yield Case("vcvt", [A], [A.clip(-32768, 32767).astype(np.int16)], saturating)
    for name in ("vinterpret_cast", "bitcast"):
        yield Case(name, [X], [X.view(np.uint16)])
    yield Case("ensure_layout", [X], [X])
    for name in ("ensure_mask_layout", "ensure_mask_granularity"):
        yield Case(name, [M], [M])


def _generators():
    for name in ("vbrc", "broadcast"):
        yield Case(name, [S], [S.repeat(64)])
    for name, group in (("vbrc", "group"), ("group_broadcast", "num_groups")):
        yield Case(name, [X[:8]], [X[:8].repeat(8)], f"{group} = 8")
    ramp = LANE.astype(np.int32)
    for name in ("vci", "iota"):
        yield Case(name, [np.int32(5)], [5 + ramp], 'order = "ASC"')
        yield Case(name, [np.int32(5)], [5 - ramp], 'order = "DESC"')
    for name in ("vci", "group_iota"):
        yield Case(name, [np.int32(5)], [5 + ramp % 16], "group = 4")
    yield Case("create_mask", [37], [LANE < 37])
    yield Case("create_group_mask", [5], [LANE % 16 < 5], "num_groups = 4, group_size = 16")
    yield Case("pset", [], [LANE >= 0], 'pattern = "PAT_ALL"')
    yield Case("pge", [], [LANE < 16], 'pattern = "PAT_VL16"')
    for count in (37, 100):
        rest = Signless(np.int32(max(count - 64, 0)))
        yield Case("plt", [Signless(np.int32(count))], [count > LANE, rest])
    numbers, flags = ", ".join(map(str, X[:8])), ", ".join(map(str, M)).lower()
    yield Case("constant", [], [X[:8]], f"value = dense<[{numbers}]> : tensor<8xf32>")
    yield Case("constant_mask", [], [M], f"value = dense<[{flags}]> : tensor<64xi1>")


def _reductions():
    """The float sums are exact, in any order."""
    for kind, function in {"add": np.add, "max": np.maximum, "min": np.minimum}.items():

        def reduced(values, groups, function=function):
            rows = zip(np.split(values, groups), np.split(M, groups), strict=True)
            return np.array([function.reduce(row[active]) for row, active in rows]).astype(
                values.dtype
            )

        reassoc = ", reassoc" if kind == "add" else ""
        yield Case(f"vc{kind}", [X, M], [reduced(X, 4)], f"group = 4{reassoc}")
        yield Case(f"vc{kind}", [Signless(U), M], [Signless(reduced(U, 1))])
        yield Case(f"reduce_{kind}f", [X, M], [reduced(X, 1)], reassoc.lstrip(", "))
        yield Case(f"reduce_{kind}i", [A, M], [reduced(A, 1)])
        yield Case(f"group_reduce_{kind}f", [X, M], [reduced(X, 4)], f"num_groups = 4{reassoc}")
        yield Case(f"group_reduce_{kind}i", [A, M], [reduced(A, 4)], "num_groups = 4")
    data, bins = U.astype(np.uint8), np.arange(256, dtype=np.uint16)
    for name, counts in (("vdhist", np.equal), ("vchist", np.less_equal)):
        totals = bins + counts(data[M], bins[:, None]).sum(axis=1, dtype=np.uint16)
        yield Case(name, [bins, data, M], [totals])


def _moves():
    both, listed = np.concatenate([X, Y]), ", ".join(map(str, INDICES))
    yield Case("vselr", [X, INDICES], [X[INDICES]])
    yield Case("shuffle", [X], [X[INDICES]], f"indices = array<i64: {listed}>")
    yield Case("vintlv", [X, Y, M], np.split(zipped(X, Y), 2))
    yield Case("vdintlv", [X, Y, M], [both[0::2], both[1::2]])
    yield Case("channel_split", [both], [both[0::2], both[1::2]])
    yield Case("channel_merge", [X, Y], [zipped(X, Y)])
    low, high = U.astype(np.uint16), (U >> 16).astype(np.uint16)
    yield Case("vunzip", [U], [low, high])
    yield Case("vzip", [low, high], [U])
    yield Case("compress", [X, M], [np.pad(X[M], (0, (~M).sum()))])
    yield Case("active_prefix_index", [M], [Signless((np.cumsum(M) - M).astype(np.int32))])


CASES = [
    *_memory(),
    *_binary(),
    *_unary(),
    *_compound(),
    *_comparisons(),
    *_conversions(),
    *_generators(),
    *_reductions(),
    *_moves(),
]
