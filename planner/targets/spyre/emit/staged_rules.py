"""What upstream's scheduler would refuse in a function, found in the emitted ops alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from planner.errors import Notice
from planner.ir import Function, Op, Region
from planner.ir.affine import AffineMap, Dim, Expr
from planner.ir.dialects import linalg
from planner.targets.spyre.emit.device import ON_HOST
from planner.targets.spyre.emit.generic import REPAIR
from planner.targets.spyre.emit.staged import UNIFORM
from planner.targets.spyre.emit.staged_compute import STAGGERS
from planner.targets.spyre.fusion.scalar_ops import ACCEPTED
from planner.targets.spyre.read.mlir_terms import is_math
from planner.targets.spyre.shapes import is_tensor

_NAMED = tuple(f"linalg.{name}" for name in ("add", "mul", "sub", "max", "min", "reduce"))
_NO_TENSORS = ("scf.while", "ktdp.construct_distributed_memory_view")
_CASTS = ("arith.extf", "arith.truncf", "spyreop.numeric_cast")
_NAMES_SHOWN = 3


def refusals(source: Function, body: Region) -> list[Notice]:
    """One warning for each reason, at the first op that has it. `body` is what `source` became."""
    function = Function(source.name, body)
    refused: dict[str, list[Op]] = defaultdict(list)
    for op in _outside_bodies(body):
        for reason in dict.fromkeys(_reasons(op, function)):
            refused[reason].append(op)
    places = {value.name: value.location for value in source.values}
    warnings = []
    for reason, ops in refused.items():
        names = list(dict.fromkeys(op.results[0].name for op in ops if op.results))
        shown = ", ".join(f"%{name}" for name in names[:_NAMES_SHOWN]) or f"@{source.name}"
        if len(names) > _NAMES_SHOWN:
            shown += f" and {len(names) - _NAMES_SHOWN} more"
        known = (places[name] for name in names if name in places)
        location = ops[0].location or next(known, source.location)
        message = f"upstream's scheduler would refuse {reason}: {shown}"
        warnings.append(Notice(message, location, "it is written so that it runs as it stands"))
    return warnings


def _outside_bodies(region: Region) -> Iterator[Op]:
    """A loop that carries values is refused whole, so its ops are left out."""
    for op in (op for block in region.blocks for op in block.ops):
        yield op
        if op.dialect == "scf" and not (op.name == "scf.for" and op.results):
            for inner in op.regions:
                yield from _outside_bodies(inner)


def _is_compute(op: Op) -> bool:
    return op.dialect == "linalg" or (is_math(op) and is_tensor(op.result))


def _reduces(op: Op) -> bool:
    return op.name == "linalg.reduce" or linalg.REDUCTION in op.attributes.get("iterator_types", ())


def _reasons(op: Op, function: Function) -> Iterator[str]:
    has_tensors = any(map(is_tensor, (*op.operands, *op.results)))
    if ON_HOST in (op.name, *op.attributes):
        yield "a step on the host, at which a runtime must split the kernel"
    elif _is_compute(op):
        yield from _in_its_group(op, function)
        yield from _in_itself(op)
    elif op.name == "scf.for" and op.results:
        yield "a loop that carries values, as a gather's or a cache write's does"
    elif op.dialect in ("tt", "tts"):
        yield "Triton's ops, which must first be lowered to KTIR"
    elif op.name in _NO_TENSORS:
        yield op.name
    elif has_tensors and op.dialect != "ktdp" and op.name not in (*UNIFORM, "scf.yield"):
        yield f"{op.name} of a tensor"


def _in_its_group(op: Op, function: Function) -> Iterator[str]:
    """The scheduler fuses an element-wise op into its one reader, and wants one op to be left."""
    makers = [function.producer.get(value) for value in op.operands if is_tensor(value)]
    if all(maker and maker.name in UNIFORM for maker in makers):
        yield "a group that loads nothing"
    if len(op.results) > 1:
        yield "a compute op with several results"
    readers = {reader for result in op.results for reader in function.users[result]}
    if any(map(_is_compute, readers)) and (len(readers) > 1 or _reduces(op)):
        yield "a result that does not pass through memory to the next compute op"
    if _reduces(op) and makers and not (makers[-1] and makers[-1].name == "tensor.empty"):
        yield "a reduction that does not start from tensor.empty"


def _in_itself(op: Op) -> Iterator[str]:
    if any(value.type.scalar.bits == 8 for value in (*op.operands, *op.results)):
        yield "8-bit elements"
        return
    if op.dialect == "linalg" and op.name not in (*_NAMED, "linalg.generic"):
        yield op.name
        return
    scalar = [inner for region in op.regions for inner in region.entry.ops[:-1]]
    names = [inner.name for inner in scalar] if op.dialect == "linalg" else [op.name]
    foreign = [name for name in names if name not in ACCEPTED and not name.startswith("spyreop.")]
    if "tensor.extract" in foreign:
        yield "a gather, whose body has tensor.extract"
    elif "linalg.index" in foreign:
        yield "linalg.index in a body, as the mask of a reduction's padding has"
    else:
        yield from (f"{name} in a body" for name in foreign)
    if len(names) > 1 and any(name in _CASTS for name in names):
        yield "a cast that is not alone in its body"
    if _reduces(op) and len(names) > 1 and not foreign:
        yield "a reduction of more than one op, as a matmul is"
    elif not all(map(_is_known, op.attributes.get("indexing_maps", ()))):
        repair = f"this {op.attributes[REPAIR]}'s map" if REPAIR in op.attributes else "a map"
        yield f"{repair}, which neither picks loops nor is one of its two staggers"


def _is_known(index_map: AffineMap) -> bool:
    computed = tuple(result for result in index_map.results if not isinstance(result, int | Dim))
    lane = Dim(index_map.dims - 1)
    staggers: list[tuple[Expr, ...]] = [
        stagger(Dim(loop), lane) for stagger in STAGGERS for loop in range(index_map.dims)
    ]
    return not computed or computed in staggers
