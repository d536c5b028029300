"""Pieces of MLIR text that both emitters write."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from planner.ir import Value
from planner.targets.spyre.layouts.affine import Index, affine_map

_USE = re.compile(r'//[^\n]*|"[^"]*"|%([\w$.-]+(?:#\d+)?)')


class Namer(Protocol):
    def fresh(self, stem: str) -> str: ...


class Tensor(NamedTuple):
    name: str
    sizes: tuple[int, ...]
    element: str
    is_scalar: bool = False

    @property
    def type(self) -> str:
        return self.element if self.is_scalar else shaped("tensor", self.sizes, self.element)


class Use(NamedTuple):
    """An operand of a generic, and the place in it that each iteration touches."""

    tensor: Tensor
    place: Sequence[Index]


def shaped(container: str, sizes: Sequence[int], element: str) -> str:
    return f"{container}<{''.join(f'{size}x' for size in sizes)}{element}>"


def empty(tensor: Tensor) -> str:
    return f"{tensor.name} = tensor.empty() : {tensor.type}"


def renamed(text: str, operands: Sequence[Value], names: Mapping[int, str]) -> str:
    """An op's text with the operands at some positions replaced."""
    position = 0

    def replace(use: re.Match[str]) -> str:
        nonlocal position
        if position == len(operands) or use[1] is None:
            return use[0]
        if use[1].removesuffix("#0") != operands[position].name.removesuffix("#0"):
            return use[0]
        position += 1
        return names.get(position - 1, use[0])

    return _USE.sub(replace, text)


def _listed(keyword: str, uses: Sequence[Use]) -> str:
    names = ", ".join(use.tensor.name for use in uses)
    return f"{keyword}({names} : {', '.join(use.tensor.type for use in uses)})"


def generic_header(
    iterators: Sequence[str], ins: Sequence[Use], outs: Sequence[Use], repair: str | None = None
) -> list[str]:
    """From `linalg.generic` up to the brace that opens the body."""
    maps = [affine_map(len(iterators), use.place) for use in (*ins, *outs)]
    kinds = ", ".join(f'"{kind}"' for kind in iterators)
    operands = [_listed("ins", ins)] * bool(ins) + [_listed("outs", outs)]
    operands += [f'attrs = {{planner.repair = "{repair}"}}'] * bool(repair)
    return [
        "linalg.generic {",
        "  indexing_maps = [",
        *(f"    {text}," for text in maps[:-1]),
        f"    {maps[-1]}],",
        f"  iterator_types = [{kinds}]}}",
        f"  {' '.join(operands)} ",
    ]


def result_types(outs: Sequence[Use]) -> str:
    types = ", ".join(use.tensor.type for use in outs)
    return f" -> ({types})" if len(outs) > 1 else f" -> {types}"


class Generic:
    """One `linalg.generic`, put together operand by operand and line by line."""

    def __init__(self, namer: Namer, stem: str, iterators: Sequence[str]) -> None:
        self.body: list[str] = []
        self._namer = namer
        self._stem = stem
        self._iterators = iterators
        self._ins: dict[str, Use] = {}
        self._outs: dict[str, Use] = {}

    def read(self, tensor: Tensor, place: Sequence[Index]) -> str:
        """The name of the element in the body."""
        name = self._namer.fresh(f"{self._stem}_in")
        self._ins[name] = Use(tensor, place)
        return name

    def write(self, initial: Tensor, place: Sequence[Index]) -> str:
        name = self._namer.fresh(f"{self._stem}_out")
        self._outs[name] = Use(initial, place)
        return name

    def line(self, text: str) -> str:
        name = self._namer.fresh(f"{self._stem}_s")
        self.body.append(f"{name} = {text}")
        return name

    def lines(
        self, results: Sequence[str], yields: Sequence[str], repair: str | None = None
    ) -> list[str]:
        outs = list(self._outs.values())
        first, *header, last = generic_header(self._iterators, [*self._ins.values()], outs, repair)
        arguments = (f"{n}: {use.tensor.element}" for n, use in (self._ins | self._outs).items())
        return [
            f"{', '.join(results)} = {first}",
            *header,
            f"{last}{{",
            f"^bb0({', '.join(arguments)}):",
            *(f"  {line}" for line in self.body),
            f"  linalg.yield {', '.join(yields)} : {', '.join(u.tensor.element for u in outs)}",
            f"}}{result_types(outs)}",
        ]
