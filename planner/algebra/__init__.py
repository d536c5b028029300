"""Layouts in CuTe's notation, over integers that may be known only at run time.

    >>> from planner.algebra import coalesce, composition
    >>> print(coalesce("(16,?):(8,128)"))
    ?{div=16}:8
    >>> view = composition("(192,?):(1,192)", "(256,192):(1,256)")
    >>> print(view, "if", *view.guards)
    (256,192):(1,256) if ? >= 256

The names are imported on first use, because every plan imports `planner.algebra.integers`.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planner.algebra.descriptors import Descriptor, DmaLimits, fit
    from planner.algebra.layouts import Layout
    from planner.algebra.operations import (
        coalesce,
        complement,
        cosize,
        left_inverse,
        right_inverse,
        size,
        vector_width,
    )
    from planner.algebra.pictures import picture
    from planner.algebra.proofs import Guard, RefusedError
    from planner.algebra.slicing import evaluate, slice_
    from planner.algebra.tiling import (
        blocked_product,
        composition,
        flat_divide,
        flat_product,
        logical_divide,
        logical_product,
        raked_product,
        tiled_divide,
        tiled_product,
        zipped_divide,
        zipped_product,
    )
    from planner.algebra.unknowns import Dynamic

__all__ = [
    "Descriptor",
    "DmaLimits",
    "Dynamic",
    "Guard",
    "Layout",
    "RefusedError",
    "blocked_product",
    "coalesce",
    "complement",
    "composition",
    "cosize",
    "evaluate",
    "fit",
    "flat_divide",
    "flat_product",
    "left_inverse",
    "logical_divide",
    "logical_product",
    "picture",
    "raked_product",
    "right_inverse",
    "size",
    "slice_",
    "tiled_divide",
    "tiled_product",
    "vector_width",
    "zipped_divide",
    "zipped_product",
]
_MODULES = (
    "unknowns",
    "proofs",
    "layouts",
    "operations",
    "tiling",
    "slicing",
    "pictures",
    "descriptors",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__} has no attribute {name}")


def __dir__() -> list[str]:
    return list(__all__)
