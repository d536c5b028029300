"""Gives Triton's ops the one form that `dialects/triton.py` reads, as `canonical.py` does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from planner.ir.attributes import Opaque
from planner.ir.dialects import triton
from planner.ir.ops import Op, Value
from planner.ir.text.fields import (
    are_integers,
    clause,
    enum,
    first_word,
    integers,
    malformed,
    set_static_lists,
)
from planner.ir.text.header import Header
from planner.ir.text.triton_types import check_types
from planner.ir.types import Type

_PADDINGS = {1: "zero", 2: "nan"}
_NAN_RULES = {0: "none", 0xFFFF: "all"}
_ROUNDINGS = {0: "rtz", 1: "rtne"}
_REDUCTIONS = {1: "add", 2: "min", 3: "max", 6: "and", 7: "or", 8: "xor"}
_MANY = 1 << 30
# The least and most operands of an op, and its results.
_COUNTS = {
    **dict.fromkeys(triton.GRID, (0, 0, 1)),
    **dict.fromkeys(("tt.addptr", "tts.make_unstructured_tptr"), (2, 2, 1)),
    **dict.fromkeys(("tt.int_to_ptr", "tt.ptr_to_int", "tt.bitcast"), (1, 1, 1)),
    **dict.fromkeys((*triton.TILES, "tt.advance"), (1, _MANY, 1)),
    **dict.fromkeys(("tts.load", "tt.descriptor_load"), (1, _MANY, 1)),
    **dict.fromkeys(("tts.store", "tt.descriptor_store", "tt.descriptor_reduce"), (2, _MANY, 0)),
    **dict.fromkeys(("tt.atomic_cas", "tt.descriptor_gather"), (3, 3, 1)),
    "tt.load": (1, 3, 1),
    "tt.store": (2, 3, 0),
    "tt.atomic_rmw": (2, 3, 1),
    "tt.descriptor_scatter": (4, 4, 0),
    "tts.gather": (2, 4, 1),
    "tts.scatter": (3, 4, 0),
    "tt.assert": (1, 1, 0),
}


def canonical(header: Header, result_types: Sequence[Type]) -> None:
    if header.name in _COUNTS:
        _check_counts(header, len(result_types))
        header.arrow_types = list(result_types)  # They are checked here, so they are no guess.
    if header.name in _RULES:
        _RULES[header.name](header)
    results = tuple(Value("", type_) for type_ in result_types)
    check_types(
        Op(header.name, tuple(header.operands), results, header.attributes, (), header.location)
    )


def _check_counts(header: Header, results: int) -> None:
    least, most, wanted = _COUNTS[header.name]
    if len(header.operands) < least:
        raise malformed(header, f"needs at least {least} operands")
    if len(header.operands) > most:
        raise malformed(header, f"takes at most {most} operands")
    if results != wanted:
        raise malformed(header, "has one result" if wanted else "has no result")


def _numbered(attribute: str, cases: Mapping[int, str], header: Header) -> None:
    """An enum that may be absent. Both forms may have its number, and the custom one its word."""
    if attribute not in header.attributes:
        return
    written = header.attributes[attribute]
    case = cases.get(written) if isinstance(written, int) else Opaque(str(written)).case
    if case not in cases.values():
        raise malformed(header, f"has no {attribute} {written}")
    header.attributes[attribute] = case


def _grid(header: Header) -> None:
    if header.words and header.words[0] not in triton.AXES:
        raise malformed(header, "takes x, y or z")
    enum("axis", triton.AXES, header)


def _block_access(header: Header) -> None:
    if "boundaryCheck" in header.attributes:
        integers("boundaryCheck", header)
    _numbered("padding", _PADDINGS, header)
    header.attributes.pop("operandSegmentSizes", None)  # There is no `other` without a mask.


def _atomic(header: Header) -> None:
    if header.words:
        header.attributes["atomic_rmw_op"] = header.words[0]
    if "atomic_rmw_op" not in header.attributes:
        raise malformed(header, "lacks its kind")
    _numbered("atomic_rmw_op", dict(enumerate(triton.ATOMICS, 1)), header)


def _clamp(header: Header) -> None:
    header.attributes.setdefault("propagateNan", "all" if "all" in header.words else "none")
    _numbered("propagateNan", _NAN_RULES, header)


def _segments(header: Header, count: int) -> tuple[int, ...]:
    sizes = header.attributes.get("operandSegmentSizes", ())
    is_sound = are_integers(sizes) and len(sizes) == count and min(sizes) >= 0
    if not is_sound or sum(sizes) != len(header.operands):
        raise malformed(header, f"needs {count} operandSegmentSizes that fit")
    return tuple(map(int, sizes))


def _lists(header: Header, names: Sequence[str], others: range) -> None:
    """`others` is how many operands the op may have that are in none of the lists."""
    if header.generic:
        for name in names:
            header.attributes.setdefault(f"static_{name}", ())
    set_static_lists(names, [clause(header, name) or () for name in names], header)
    entries = [entry for name in names for entry in header.attributes[f"static_{name}"]]
    if len(header.operands) - entries.count(None) not in others:
        raise malformed(header, f"has operands that do not fit its {', '.join(names)}")
    if any(entry is not None and abs(entry) >= 1 << 63 for entry in entries):
        raise malformed(header, "has a number that does not fit 64 bits")


def _structured_access(others: range, header: Header) -> None:
    if not header.generic:
        raise malformed(header, "has only a generic form")
    _lists(header, ["mask_dims"], others)


def _structured_pointer(header: Header) -> None:
    _lists(header, ("strides", "offsets", "shape"), range(1, 2))
    header.attributes.setdefault("order", ())
    integers("order", header)


def _indirect_pointer(header: Header) -> None:
    switches = clause(header, "gather_scatter_mask")
    if switches and len(header.operands) > 2:
        header.operands.append(header.operands.pop(2))
    _lists(header, ("strides", "offsets"), range(2, 4))
    integers("gather_scatter_dim", header)
    if len(header.attributes["gather_scatter_dim"]) != 1:
        raise malformed(header, "takes one gather_scatter_dim")
    (header.attributes["gather_scatter_dim"],) = header.attributes["gather_scatter_dim"]


def _gather(header: Header) -> None:
    """The operands are the base, the offsets, and then a mask, a default, or both."""
    if not header.generic:
        masks = int("mask" in header.words)
        header.attributes["operandSegmentSizes"] = (1, 1, masks, len(header.operands) - 2 - masks)
    sizes = header.attributes["operandSegmentSizes"] = _segments(header, 4)
    if sizes[:2] != (1, 1) or max(sizes) > 1:
        raise malformed(header, "takes a base, offsets, and at most one mask and one default")


def _scatter(header: Header) -> None:
    if not header.generic:
        value, base, offsets, *mask = header.operands
        header.operands = [base, offsets, value, *mask]


def _descriptor_store(header: Header) -> None:
    if not header.generic:
        descriptor, *indices, value = header.operands
        header.operands = [descriptor, value, *indices]


def _descriptor_reduce(header: Header) -> None:
    if header.words:
        header.attributes["kind"] = header.words[0]
    if "kind" not in header.attributes:
        raise malformed(header, "lacks its kind")
    _numbered("kind", _REDUCTIONS, header)
    _descriptor_store(header)


_RULES: dict[str, Callable[[Header], None]] = {
    **dict.fromkeys(triton.GRID, _grid),
    **dict.fromkeys(("tt.load", "tt.store"), _block_access),
    "tt.make_tensor_descriptor": partial(_numbered, "padding", _PADDINGS),
    "tt.descriptor_store": _descriptor_store,
    "tt.descriptor_reduce": _descriptor_reduce,
    "tt.atomic_rmw": _atomic,
    "tt.clampf": _clamp,
    "tt.fp_to_fp": partial(_numbered, "rounding", _ROUNDINGS),
    "tt.assert": partial(first_word, "message", str),
    "tts.load": partial(_structured_access, range(1, 3)),
    "tts.store": partial(_structured_access, range(2, 3)),
    "tts.make_tptr": _structured_pointer,
    "tts.make_gather_scatter_tptr": _indirect_pointer,
    "tts.gather": _gather,
    "tts.scatter": _scatter,
}
