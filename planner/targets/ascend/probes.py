"""Small kernels for calibration, in each of which one instruction keeps the busiest unit busy.

A trip does the same thing many times over, on values of its own, so that its time is set by
throughput and not by latency. The results are folded by `vmax` and stored once, since a store for
each would keep the write port busier than most instructions keep theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from planner.targets.ascend.hardware.machine import REGISTER_BYTES, width_of
from planner.targets.base import Probe

_COPIES = 16  # Of the work, in one trip.
_TRIPS = 128  # At size 1.
Operand = str | float


class _Trip:
    """One trip of the loop. `y`, `index` and `mask` are the same in every trip."""

    def __init__(self, dtype: str) -> None:
        self.lanes = REGISTER_BYTES // width_of(dtype)
        self.ops: list[dict[str, Any]] = []
        self._places = 0

    def op(self, op: str, *inputs: Operand, **members: Any) -> str:
        name = f"v{len(self.ops)}"
        self.ops.append({"op": op, "name": name, "inputs": inputs, **members})
        return name

    def pair(self, op: str, *inputs: Operand) -> tuple[str, str]:
        first, second = f"v{len(self.ops)}", f"w{len(self.ops)}"
        self.ops.append({"op": op, "name": [first, second], "inputs": inputs})
        return first, second

    def place(self, step: int = 32) -> str:
        """A new address, which is aligned in every trip unless `step` is small."""
        self._places += 1
        return f"row * {step} + {self._places * 512}"

    def load(self, registers: int = 1, step: int = 32) -> str:
        return self.op("vload", "x", self.place(step), shape=[registers * self.lanes])

    def scalar(self) -> str:
        """One that changes from trip to trip."""
        return self.op("index_cast", self.place(), dtype="i32")

    def compared(self) -> str:
        return self.op("vcmp", self.load(), "y", attrs={"cmp": "lt"})

    def store(self, value: str, step: int = 32) -> None:
        self.ops.append({"op": "vstore", "inputs": [value, "out", self.place(step)]})


Work = Callable[[_Trip], str | None]
"""Adds one copy of the work, and gives its result unless it stores that itself."""


def _graph(dtype: str, work: Work, size: int, result: str | None = None) -> dict[str, Any]:
    trip = _Trip(dtype)
    results = [value for _ in range(_COPIES) if (value := work(trip))]
    while len(results) > 1:
        results = [*results[2:], trip.op("vmax", *results[:2])]
    for value in results:
        trip.ops.append({"op": "vstore", "inputs": [value, "out", "row * 32"]})
    lanes, unsigned = trip.lanes, f"ui{8 * width_of(dtype)}"
    fixed = [
        {"op": "vload", "name": "y", "inputs": ["x", 0], "shape": [lanes]},
        {"op": "vload", "name": "wide", "inputs": ["x", 0], "shape": [4 * lanes]},
        {"op": "vload", "name": "raw", "inputs": ["indices", 0], "shape": [lanes]},
        # Whatever the buffers hold, a gather or a scatter must stay inside them.
        {"op": "vbrc", "name": "last", "inputs": [lanes - 1], "shape": [lanes], "dtype": unsigned},
        {"op": "vand", "name": "index", "inputs": ["raw", "last"]},
        {"op": "vcmp", "name": "mask", "inputs": ["raw", "raw"], "attrs": {"cmp": "eq"}},
    ]
    loop = {"op": "for", "name": "row", "inputs": [0, _TRIPS * size], "ops": trip.ops}
    pointers = {"x": dtype, "indices": unsigned, "out": result or dtype}
    return {
        "inputs": [{"name": name, "dtype": of, "memory": "ub"} for name, of in pointers.items()],
        "ops": [{"op": "vecscope", "ops": [*fixed, loop]}],
    }


def _probe(entry: str, dtype: str, work: Work, result: str | None = None) -> Probe:
    return Probe(entry, partial(_graph, dtype, work, result=result))


def _applied(op: str, *others: Operand, **members: Any) -> Work:
    return lambda trip: trip.op(op, trip.load(), *others, **members)


def _lanewise() -> Iterator[Probe]:
    for variant, dtype in (("", "f32"), (".int", "si32")):
        for op in ("vadd", "vsub", "vmul", "vdiv"):
            yield _probe(op + variant, dtype, _applied(op, "y"))
        for op in ("vadds", "vmuls"):
            yield _probe(op + variant, dtype, _applied(op, 3))
        for op in ("vabs", "vneg"):
            yield _probe(op + variant, dtype, _applied(op))
    for variant, dtype in (("", "f32"), (".f16", "f16")):
        for op in ("vexp", "vln", "vsqrt"):
            yield _probe(op + variant, dtype, _applied(op))
    yield _probe("vdiv.f16", "f16", _applied("vdiv", "y"))
    precise = {"precisionType": "high_precision"}
    yield _probe("vdiv.high_precision", "f32", _applied("vdiv", "y", attrs=precise))
    on_floats: dict[str, tuple[Operand, ...]] = {
        **dict.fromkeys(("vmax", "vmin", "vexpdif"), ("y",)),
        **dict.fromkeys(("vmaxs", "vmins", "vlrelu"), (3,)),
        "vrelu": (),
        "vaxpy": ("y", 3),
        "vmula": ("y", "y"),
    }
    for op, others in on_floats.items():
        yield _probe(op, "f32", _applied(op, *others))
    on_bits: dict[str, tuple[Operand, ...]] = {
        **dict.fromkeys(("vand", "vor", "vxor", "vshl", "vshr"), ("y",)),
        **dict.fromkeys(("vshls", "vshrs"), (3,)),
        "vnot": (),
    }
    for op, others in on_bits.items():
        yield _probe(op, "ui32", _applied(op, *others))
    for op in ("vaddc", "vsubc", "vaddcs", "vsubcs", "vmull"):
        yield _probe(op, "ui32", partial(_first_result, op))
    yield _probe("vbr", "si32", _splat)
    yield _probe("vci.int", "si32", lambda t: t.op("vci", t.scalar(), shape=[64], dtype="si32"))


def _splat(trip: _Trip) -> str:
    """`vxor` has no form with a scalar operand, which would do without the splat."""
    return trip.op("vxor", trip.op("vbrc", trip.scalar(), shape=[trip.lanes], dtype="si32"), "y")


def _first_result(op: str, trip: _Trip) -> str:
    carry = ("mask", "mask") if op.endswith("s") else ()
    return trip.pair(op, trip.load(), "y", *carry)[0]


def _conversions() -> Iterator[Probe]:
    yield _probe("vcvt", "si32", _applied("vcvt", dtype="f32"), "f32")
    for narrow in ("f16", "bf16"):
        yield _probe(f"vcvt.{narrow}_to_f32", narrow, _applied("vcvt", dtype="f32"), "f32")
        rounding = _applied("vcvt", dtype=narrow, attrs={"saturate": "SAT"})
        yield _probe(f"vcvt.f32_to_{narrow}", "f32", rounding, narrow)


def _predicates() -> Iterator[Probe]:
    def selecting(mask: Callable[[_Trip], str]) -> Work:
        return lambda trip: trip.op("vsel", mask(trip), trip.load(), "y")

    def combined(op: str, trip: _Trip) -> str:
        return trip.op(op, trip.compared(), "mask")

    masks: dict[str, Callable[[_Trip], str]] = {
        "vsel": lambda t: "mask",
        "vcmp": _Trip.compared,
        "vcmps": lambda t: t.op("vcmps", t.load(), 3, attrs={"cmp": "lt"}),
        "pnot": lambda t: t.op("mask_not", t.compared()),
        "plt": lambda t: t.op("create_mask", f"(row + {len(t.ops)}) % 64", shape=[t.lanes]),
        **{f"p{op}": partial(combined, f"mask_{op}") for op in ("and", "or", "xor")},
    }
    return (_probe(entry, "f32", selecting(mask)) for entry, mask in masks.items())


def _across_lanes() -> Iterator[Probe]:
    def both_halves(op: str, trip: _Trip) -> str:
        return trip.op("vmax", *trip.pair(op, trip.load(), "y"))

    def spread(trip: _Trip) -> str:
        largest = trip.op("vcmax", trip.load())
        return trip.op("vmul", trip.op("vbrc", largest, shape=[trip.lanes]), "y")

    def converted(source: str, destination: str, trip: _Trip) -> str:
        half = trip.op("vload", "x", trip.place(), shape=[trip.lanes // 2], layout=source)
        return trip.op("ensure_layout", half, layout=destination)

    for op in ("vintlv", "vdintlv"):
        yield _probe(op, "f32", partial(both_halves, op))
    for kind in ("add", "max", "min"):
        variants = {"": "f32"} if kind == "add" else {"": "f32", ".b16": "f16"}
        any_order = {"reassoc": True} if kind == "add" else {}
        for variant, dtype in variants.items():
            yield _probe(f"vc{kind}{variant}", dtype, _applied(f"vc{kind}", attrs=any_order))
            groups = _applied(f"vc{kind}", attrs={"group": 8, **any_order})
            yield _probe(f"vcg{kind}{variant}", dtype, groups)
    yield _probe("vdup", "f32", spread)
    yield _probe("vpack", "f16", partial(converted, "lane_stride = 2", "contiguous"))
    yield _probe("vzunpack", "f16", partial(converted, "contiguous", "lane_stride = 2"))
    yield _probe("vselr", "f32", _applied("vselr", "index"))
    yield _probe("vsqz", "f32", _applied("compress", "mask"))
    prefix = {"dtype": "si32"}
    yield _probe("vusqz", "si32", lambda t: t.op("active_prefix_index", t.compared(), **prefix))


def _memory() -> Iterator[Probe]:
    def broadcast(trip: _Trip) -> str:
        attrs = {"dist_mode": "brc", "group": 8}
        return trip.op("vload", "x", trip.place(), 1, shape=[trip.lanes], attrs=attrs)

    def halves(trip: _Trip) -> str:
        trip.pair("deinterleave_load", "x", trip.place())
        trip.ops[-1]["shape"] = [trip.lanes]
        return trip.op("vmax", *trip.ops[-1]["name"])

    def effect(op: str, inputs: Callable[[_Trip], list[Operand]]) -> Work:
        return lambda trip: trip.ops.append({"op": op, "inputs": inputs(trip)})

    def moved(trip: _Trip, pointer: str) -> str:
        return trip.op("addptr", pointer, trip.place())

    yield _probe("vlds", "f32", _Trip.load)
    yield _probe("vlds.E2B_B16", "f16", broadcast)
    yield _probe("vlds.E2B_B32", "f32", broadcast)
    yield _probe("vldsx2", "f32", halves)
    yield _probe("vsldb", "f32", lambda t: t.op("vload", "x", t.place(), 2, shape=[t.lanes]))
    # A stream starts or ends once, however long it is, so two lengths tell its prices apart.
    yield _probe("vldas", "f32", lambda t: t.load(step=1))
    yield _probe("vldus", "f32", lambda t: t.load(4, step=1))
    yield _probe("vstas", "f32", lambda t: t.store("y", step=1))
    yield _probe("vstus", "f32", lambda t: t.store("wide", step=1))
    yield _probe("vgather2", "f32", lambda t: t.op("vgather", moved(t, "x"), "index"))
    yield _probe("vsts", "f32", lambda t: t.store("y"))
    yield _probe(
        "vstsx2", "f32", effect("interleave_store", lambda t: ["y", "y", "out", t.place()])
    )
    yield _probe("vsstb", "f32", effect("vstore", lambda t: ["y", "out", t.place(), 2]))
    yield _probe("vscatter", "f32", effect("vscatter", lambda t: ["y", moved(t, "out"), "index"]))


def probes() -> list[Probe]:
    return [*_lanewise(), *_conversions(), *_predicates(), *_across_lanes(), *_memory()]
