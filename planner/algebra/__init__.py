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
        composition,
        cosize,
        left_inverse,
        logical_divide,
        logical_product,
        right_inverse,
        size,
        vector_width,
        zipped_divide,
    )
    from planner.algebra.proofs import Guard, RefusedError
    from planner.algebra.unknowns import Dynamic

__all__ = [
    "Descriptor",
    "DmaLimits",
    "Dynamic",
    "Guard",
    "Layout",
    "RefusedError",
    "coalesce",
    "complement",
    "composition",
    "cosize",
    "fit",
    "left_inverse",
    "logical_divide",
    "logical_product",
    "right_inverse",
    "size",
    "vector_width",
    "zipped_divide",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in ("unknowns", "proofs", "layouts", "operations", "descriptors"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__} has no attribute {name}")


def __dir__() -> list[str]:
    return list(__all__)
