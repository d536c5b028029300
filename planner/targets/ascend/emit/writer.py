"""Prints recipes as lines of VPTO, with the names, casts and constants that they need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from planner.ir import Block, Op, Value
from planner.ir.text import Edits
from planner.targets.ascend.emit.pressure import Pressure
from planner.targets.ascend.hardware import isa
from planner.targets.ascend.hardware.code import Const, Given, In, Node, Out, Ref
from planner.targets.ascend.hardware.machine import file_of


class Named(NamedTuple):
    name: str
    type: str


class Writer:
    """Lines go before the op that the walk is at in their block; constants go first of all."""

    def __init__(self, edits: Edits, all_true: Node) -> None:
        self._edits = edits
        self._all_true = all_true
        self.at: dict[Block, Op] = {}
        self.lines: dict[Op, list[str]] = defaultdict(list)
        self.renamed: dict[Value, str] = {}
        self.pressure = Pressure()
        self.constants: dict[Const, str] = {}
        self.new_constants: list[str] = []
        self._reused: dict[tuple[Block, Node | tuple[str, str]], list[Named]] = {}

    def name_of(self, value: Value) -> str:
        return self.renamed.get(value, f"%{value.name}")

    def fresh(self, stem: str, type_: str) -> Named:
        return Named(self._edits.fresh(stem), type_)

    def _write(
        self, block: Block, results: Sequence[Named], text: str, operands: Sequence[Named]
    ) -> None:
        defined = f"{', '.join(result.name for result in results)} = " if results else ""
        self.lines[self.at[block]].append(defined + text)
        self.pressure.note(self.at[block], results, operands)

    def typed(self, register: Named, type_: str, block: Block) -> Named:
        """The register as another type, which costs nothing."""
        file = file_of(type_)
        if file is None or register.type == type_:
            return register
        key = block, (register.name, type_)
        if key not in self._reused:
            self._reused[key] = [cast := self.fresh(register.name.rstrip("_0123456789"), type_)]
            name = "vbitcast" if file == "vector" else "pbitcast"
            self.lines[self.at[block]].append(
                f"{cast.name} = pto.{name} {register.name} : {register.type} -> {type_}"
            )
            self.pressure.alias(cast.name, register.name)
        return self._reused[key][0]

    def constant(self, constant: Const) -> Named:
        if constant not in self.constants:
            stem = f"c{constant.literal}".replace("-", "m") + f"_{constant.type}" * (
                constant.type != "index"
            )
            self.constants[constant] = name = self._edits.fresh(stem)
            self.new_constants.append(
                f"{name} = arith.constant {constant.literal} : {constant.type}"
            )
        return Named(self.constants[constant], constant.type)

    def resolver(
        self, block: Block, stem: str, outside: Callable[[In | Node], Sequence[Named] | None]
    ) -> Callable[[Ref], Named]:
        """Writes each tree that it is given, once. `outside` has inputs and shared nodes."""
        written: dict[Node, Sequence[Named]] = {}

        def results_of(node: Node) -> Sequence[Named]:
            if node in written:
                return written[node]
            scalar = node.signature.price is None and not node.local
            found = self._reused.get((block, node)) if scalar else outside(node)
            if found is None:
                signature = (self._all_true if node == isa.ALL else node).signature
                pairs = zip(node.operands, signature.operands, strict=True)
                operands = [self.typed(resolve(operand), type_, block) for operand, type_ in pairs]
                name = "all" if node == isa.ALL else stem
                found = [
                    self.fresh(name if file_of(t) else _scalar_stem(t), t)
                    for t in signature.results
                ]
                self._write(
                    block, found, signature.text.format(*(o.name for o in operands)), operands
                )
                if scalar:
                    self._reused[block, node] = found
            written[node] = found
            return found

        def resolve(ref: Ref) -> Named:
            match ref:
                case Const():
                    return self.constant(ref)
                case Given():
                    return Named(self.name_of(ref.value), str(ref.value.type))
                case In():
                    return (outside(ref) or ())[ref.register]
                case Out():
                    return results_of(ref.node)[ref.index]
            return next(iter(results_of(ref)), Named("", ""))

        return resolve


def _scalar_stem(type_: str) -> str:
    return {"!pto.align": "align", "index": "offset"}.get(type_, "at" if "ptr" in type_ else "n")
