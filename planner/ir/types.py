"""Types of values, spelled as MLIR spells them."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from planner.ir.dtypes import dtype_named

_IN_USE: WeakValueDictionary[tuple[Any, ...], Type] = WeakValueDictionary()
_LOCK = threading.Lock()


@dataclass(frozen=True, eq=False, init=False)
class Type:
    """`memref<4x?xf32, 1>` has name `memref`, shape (4, None), element f32 and params ("1",).

    As in MLIR, equal types are one object. So they compare and hash at no cost, and what follows
    from a type is worked out once.
    """

    name: str
    shape: tuple[int | None, ...] = ()
    element: Type | None = None
    params: tuple[str, ...] = ()

    def __new__(
        cls,
        name: str,
        shape: tuple[int | None, ...] = (),
        element: Type | None = None,
        params: tuple[str, ...] = (),
    ) -> Type:
        key = name, shape, element, params
        if known := _IN_USE.get(key):
            return known
        # All who ask share it, so it must not keep one caller's kind of integer, such as NumPy's.
        shape = tuple(None if extent is None else int(extent) for extent in shape)
        new = super().__new__(cls)
        vars(new).update(name=name, shape=shape, element=element, params=params)
        with _LOCK:
            return _IN_USE.setdefault(key, new)

    def __reduce__(self) -> tuple[Any, ...]:
        return Type, (self.name, self.shape, self.element, self.params)

    def __str__(self) -> str:
        return self.text

    @cached_property
    def text(self) -> str:
        inside = list(self.params)
        if self.element is not None:
            extents = "".join(f"{'?' if extent is None else extent}x" for extent in self.shape)
            inside.insert(0, f"{extents}{self.element}")
        return f"{self.name}<{', '.join(inside)}>" if inside else self.name

    def is_like(self, other: Type) -> bool:
        """The same but for `params`: a layout or an encoding may change across a loop or a call."""
        return (self.name, self.shape, self.element) == (other.name, other.shape, other.element)

    @cached_property
    def is_integer(self) -> bool:
        dtype = dtype_named(self.name)
        return dtype is not None and not dtype.is_float

    @cached_property
    def is_float(self) -> bool:
        dtype = dtype_named(self.name)
        return dtype is not None and dtype.is_float

    @cached_property
    def bits(self) -> int | None:
        """The width of a scalar type; None for any other."""
        dtype = dtype_named(self.name)
        return None if dtype is None else dtype.bits

    @property
    def scalar(self) -> Type:
        """The element of a container or the pointee of a pointer; a scalar type itself."""
        return self.element or self

    @cached_property
    def size(self) -> int | None:
        """The number of elements, if every extent is static."""
        extents = [extent for extent in self.shape if extent is not None]
        return math.prod(extents) if len(extents) == len(self.shape) else None


INDEX, I1, I8, I16, I32, I64 = map(Type, ("index", "i1", "i8", "i16", "i32", "i64"))
F16, F32, F64 = map(Type, ("f16", "f32", "f64"))


def tensor(shape: Iterable[int | None], element: Type) -> Type:
    return Type("tensor", tuple(shape), element)


def memref(shape: Iterable[int | None], element: Type, *params: str) -> Type:
    return Type("memref", tuple(shape), element, params)
