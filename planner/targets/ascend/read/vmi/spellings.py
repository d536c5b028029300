"""Each spelling of a VMI op: its kind, and the role of each operand."""

from __future__ import annotations

from typing import Any, NamedTuple


class Syntax(NamedTuple):
    """`operands` has a word for each: `v` a vector, `k` a mask and `s` a scalar among the inputs,
    `a` any of them, or the name of a field. `?` marks an optional one, and `*` one or more.

    `order` puts the inputs in the order of the kind. Integers are read as their type says, and
    signless ones as unsigned, unless `signless_is_signed`, or unless the name says it: `signed`.
    """

    kind: str
    operands: str
    attributes: tuple[str, ...] = ()
    results: int | None = 1
    order: tuple[int, ...] = ()
    signless_is_signed: bool = False
    signed: bool | None = None


_AT = "pointer offset"
_BLOCKS = "block_stride repeat_stride?"
_GROUPS = ("group", "num_groups")
_CAST = ("rounding", "saturate")


def _family(
    operands: str, kinds: str, attributes: tuple[str, ...] = (), **rest: Any
) -> dict[str, Syntax]:
    """`kinds` lists `spelling=kind`."""
    pairs = (word.split("=") for word in kinds.split())
    return {name: Syntax(kind, operands, attributes, **rest) for name, kind in pairs}


SPELLINGS: dict[str, Syntax] = {
    "load": Syntax("load", _AT),
    "masked_load": Syntax("load", f"{_AT} mask passthru"),
    "expand_load": Syntax("expand_load", f"{_AT} mask passthru"),
    "deinterleave_load": Syntax("deinterleave_load", _AT, results=2),
    "group_load": Syntax("group_load", f"{_AT} stride", _GROUPS),
    "group_slot_load": Syntax("group_load", f"{_AT} stride", _GROUPS),
    "group_broadcast_load": Syntax("broadcast_load", f"{_AT} stride", _GROUPS),
    "stride_load": Syntax("block_load", f"{_AT} {_BLOCKS} mask"),
    "gather": Syntax("gather", "pointer v mask passthru"),
    "vgather": Syntax("gather", "pointer v mask"),
    "vgatherb": Syntax("gather_bytes", "pointer v mask"),
    "store": Syntax("store", f"v {_AT}", results=0),
    "masked_store": Syntax("store", f"v {_AT} mask", results=0),
    "compress_store": Syntax("compress_store", f"v {_AT} mask", results=0),
    "interleave_store": Syntax("interleave_store", f"v v {_AT}", results=0),
    "group_store": Syntax("group_store", f"v {_AT} stride", _GROUPS, results=0),
    "stride_store": Syntax("block_store", f"v {_AT} {_BLOCKS} mask", results=0),
    "vsstb": Syntax("block_store", f"v {_AT} block_stride mask", results=0),
    "scatter": Syntax("scatter", "v pointer v mask", results=0),
    "vscatter": Syntax("scatter", "v pointer v mask", results=0),
    **_family("v v mask?", "vadd=add vsub=sub vmul=mul vmax=max vmin=min"),
    "vdiv": Syntax("div", "v v mask?", ("precisionType",)),
    **_family("v v mask?", "vshl=shl vshr=shr vprelu=prelu vexpdif=expdif"),
    **_family("a a mask?", "vand=and vor=or vxor=xor"),
    **_family("v v", "addf=add addi=add subf=sub subi=sub mulf=mul muli=mul divf=div"),
    **_family("v v", "maxf=max maxi=max minf=min mini=min"),
    **_family("v v mask?", "andi=and ori=or xori=xor"),
    **_family("v v", "shli=shl vselr=permute"),
    "shrui": Syntax("shr", "v v", signed=False),
    "shrsi": Syntax("shr", "v v", signed=True),
    **_family("k k", "mask_and=and mask_or=or mask_xor=xor"),
    **_family("v s mask?", "vadds=add vmuls=mul vmaxs=max vmins=min vshls=shl vshrs=shr"),
    **_family("v mask?", "vabs=abs vneg=neg vrelu=relu", signless_is_signed=True),
    **_family("v mask?", "vexp=exp vln=ln vsqrt=sqrt"),
    **_family("v", "absf=abs absi=abs negf=neg negi=neg relu=relu", signless_is_signed=True),
    **_family("v", "exp=exp ln=ln sqrt=sqrt"),
    "not": Syntax("not", "v mask?"),
    "vnot": Syntax("not", "a mask?"),
    "mask_not": Syntax("not", "k"),
    "vlrelu": Syntax("prelu", "v s mask?"),
    "vmula": Syntax("fma", "v v v mask?"),
    "fma": Syntax("fma", "v v v", order=(2, 0, 1)),
    "vaxpy": Syntax("fma", "v v s mask?", order=(1, 0, 2)),
    "vmull": Syntax("mull", "v v mask", results=2, signless_is_signed=True),
    "vaddc": Syntax("addc", "v v mask", results=2),
    "vaddcs": Syntax("addc", "v v k mask", results=2),
    "vsubc": Syntax("subc", "v v mask", results=2),
    "vsubcs": Syntax("subc", "v v k mask", results=2),
    "vcmp": Syntax("cmp", "v v mask", ("cmp",)),
    "vcmps": Syntax("cmp", "v s mask", ("cmp",)),
    **_family("v v", "cmpf=cmp cmpi=cmp", ("predicate",)),
    **_family("k v v", "vsel=select select=select"),
    **_family("v mask?", "vcvt=convert extf=convert truncf=convert trunci=convert", _CAST),
    **_family("v mask?", "fptosi=convert fptoui=convert", _CAST),
    **_family("v mask?", "sitofp=convert extsi=convert", _CAST, signed=True),
    "extui": Syntax("convert", "v mask?", _CAST, signed=False),
    "deinterleave_extf": Syntax("deinterleave_convert", "v", results=2),
    "vunzip": Syntax("unzip", "v", results=2),
    "vzip": Syntax("zip", "v v"),
    **_family("v", "vinterpret_cast=bitcast bitcast=bitcast ensure_layout=identity"),
    **_family("k", "ensure_mask_layout=identity ensure_mask_granularity=identity"),
    **_family("a", "vbrc=broadcast broadcast=broadcast group_broadcast=broadcast", _GROUPS),
    **_family("s", "vci=iota iota=iota group_iota=iota", ("order", "group")),
    **{
        name: Syntax(f"reduce_{kind}", "v mask", (*_GROUPS, "reassoc"))
        for kind in ("add", "max", "min")
        for name in (f"vc{kind}", *(f"{g}reduce_{kind}{t}" for g in ("", "group_") for t in "fi"))
    },
    "vintlv": Syntax("interleave", "v v mask?", results=2),
    "vdintlv": Syntax("deinterleave", "v v mask?", results=2),
    **_family("v v mask", "vdhist=dhist vchist=chist"),
    "create_mask": Syntax("prefix_mask", "s"),
    "create_group_mask": Syntax("prefix_mask", "s", ("num_groups", "group_size")),
    **_family("", "pset=prefix_mask pge=prefix_mask", ("pattern", "group")),
    "plt": Syntax("remaining_mask", "s", results=2),
    **_family("", "constant=constant constant_mask=constant", ("value",)),
    "shuffle": Syntax("shuffle", "v", ("indices",)),
    "channel_split": Syntax("channel_split", "v", results=None),
    "channel_merge": Syntax("channel_merge", "v*"),
    "compress": Syntax("compress", "v mask"),
    "active_prefix_index": Syntax("prefix_index", "mask"),
    "pack": Syntax("pack", "a*"),
    "unpack": Syntax("unpack", "a", results=None),
}

_MODE = ("dist_mode", "group")
# `vload` and `vstore` by (dist_mode, whether there is a group, whether there are block strides).
LOADS = {
    ("continuous", False, False): Syntax("load", _AT, _MODE),
    ("continuous", True, False): Syntax("group_load", f"{_AT} stride", _MODE),
    ("continuous", False, True): Syntax("block_load", f"{_AT} {_BLOCKS}", _MODE),
    ("brc", False, False): Syntax("broadcast_load", f"{_AT} stride?", _MODE),
    ("brc", True, False): Syntax("broadcast_load", f"{_AT} stride", _MODE),
    ("dintlv", False, False): Syntax("deinterleave_load", _AT, _MODE, results=2),
    ("unpack", False, False): Syntax("unpack_load", _AT, _MODE),
}
STORES = {
    ("continuous", False, False): Syntax("store", f"v {_AT} mask?", _MODE, 0),
    ("continuous", True, False): Syntax("group_store", f"v {_AT} stride", _MODE, 0),
    ("continuous", False, True): Syntax("block_store", f"v {_AT} {_BLOCKS} mask?", _MODE, 0),
    **dict.fromkeys(
        (("intlv", False, False), ("dintlv", False, False)),
        Syntax("interleave_store", f"v v {_AT} mask?", _MODE, 0),
    ),
}
