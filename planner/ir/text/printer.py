"""Prints IR as MLIR. It is the only code that writes any.

An op that still has its spelling is printed as it came, with the names that its values now have.
Any other takes its custom form from `forms.py` or from its target, and else the generic form.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from planner.ir.dialects.func import FUNCTIONS
from planner.ir.ops import Block, Op, Region, Span, Spelling, Value
from planner.ir.text.forms import FORMS, generic_attributes
from planner.ir.text.names import Names, result_list
from planner.ir.text.writer import Form, attribute_text, dictionary, joined, listed, types

_STEP = "  "
_FIELD = re.compile(r"(type\((?:\$[\d.]+|results)\)|\$\d+(?:\.\.\.)?|\$\w+| ?attr-dict|region)")
Forms = Mapping[str, Form]
"""By an op's name, or by `dialect.*` for all other ops of a dialect."""


def print_file(file: Region, forms: Forms | None = None) -> str:
    """`file` is `kernel.file`, or a rewrite of it."""
    text = _Printer(file, forms or {}).ops(file.entry.ops)
    if file.entry.ops and file.entry.ops[0].leading is None:
        text = text.removeprefix("\n")
    return text + ("\n" if file.trailing is None else file.trailing)


def print_ops(ops: Sequence[Op], forms: Forms | None = None) -> str:
    """Some ops as a file of their own."""
    return print_file(Region((Block((), tuple(ops)),)), forms)


class _Printer:
    def __init__(self, file: Region, forms: Forms) -> None:
        self._forms: dict[str, Form | None] = {**FORMS, **forms}
        self._names = Names(_outside_functions(file))
        self._indent = ""
        self._file = file

    @cached_property
    def _used(self) -> set[Value]:
        return {operand for op in self._file.walk() for operand in op.operands}

    def name(self, value: Value) -> str:
        return f"%{self._names[value]}"

    def names(self, values: Iterable[Value]) -> str:
        return ", ".join([f"%{self._names[value]}" for value in values])

    def region(self, region: Region, *, declared: bool = False) -> str:
        outer = self._indent
        parts = ["{"]
        for block in region.blocks:
            if not (declared and block is region.entry):
                parts.append(self._label(block, outer))
            margins = (_margin(op.leading) for op in block.ops)
            self._indent = next((m for m in margins if m is not None), outer + _STEP)
            parts.append(self.ops(block.ops))
        self._indent = outer
        return "".join((*parts, f"\n{outer}" if region.trailing is None else region.trailing, "}"))

    def ops(self, ops: Sequence[Op]) -> str:
        parts = []
        for op in ops:
            parts.append(f"\n{self._indent}" if op.leading is None else op.leading)
            outer = self._names
            if op.name in FUNCTIONS:
                self._names = Names(op.walk())
            parts.append(self._as_written(op, op.spelling) if op.spelling else self._anew(op))
            self._names = outer
        return "".join(parts)

    def _label(self, block: Block, indent: str) -> str:
        written = block.spelling
        if written is not None and written.arguments == block.arguments:
            return written.leading + written.text
        if not (block.label or block.arguments):
            return ""
        arguments = listed(f"{self.name(a)}: {a.type}" for a in block.arguments)
        text = f"^{block.label or 'bb0'}({arguments}):" if arguments else f"^{block.label}:"
        return (written.leading if written else f"\n{indent}") + text

    def _results(self, op: Op) -> str:
        names = [self._names[result] for result in op.results]
        return f"{result_list(names)} = " if names else ""

    def _as_written(self, op: Op, spelling: Spelling) -> str:
        changes = self._renamed(op, spelling)
        stays_unnamed = op.results and not spelling.results and self._used.isdisjoint(op.results)
        if not stays_unnamed and tuple([self._names[r] for r in op.results]) != spelling.results:
            changes.append((Span(spelling.span.start, spelling.name_at), self._results(op)))
        declares = len(spelling.values) > len(op.operands)
        for span, region in zip(spelling.regions, op.regions, strict=False):
            changes.append((span, self.region(region, declared=declares)))
            declares = False
        if not changes:
            return spelling.text[spelling.span.start : spelling.span.end]
        parts, at = [], spelling.span.start
        for (start, end), text in sorted(changes):
            parts += [spelling.text[at:start], text]
            at = end
        return "".join((*parts, spelling.text[at : spelling.span.end]))

    def _renamed(self, op: Op, spelling: Spelling) -> list[tuple[tuple[int, int], str]]:
        """The n-th mention of a value stands for the n-th operand that it was."""
        if op.operands == spelling.values and all(self._names[v] == v.name for v in op.operands):
            return []
        arguments = op.regions[0].entry.arguments if op.regions else ()
        now: dict[Value, list[Value]] = defaultdict(list)
        for old, new in zip(spelling.values, (*op.operands, *arguments), strict=False):
            now[old].append(new)
        changes = []
        for span, old in sorted(spelling.mentions, key=lambda mention: mention[0]):
            new = now[old].pop(0) if len(now[old]) > 1 else now[old][0]
            if self._names[new] != old.name:
                changes.append((span, self.name(new)))
        return changes

    def _anew(self, op: Op) -> str:
        results = self._results(op)
        if op.name not in self._forms:
            self._forms[op.name] = self._forms.get(f"{op.dialect}.*")
        form = self._forms[op.name]
        if form is None:
            return results + self._generic(op)
        text = self._formatted(form, op) if isinstance(form, str) else form(self, op)
        name = _SHORT_NAMES.get(op.name, op.name)
        return results + (name + text if text.startswith("(") else joined(name, text.strip()))

    def _generic(self, op: Op) -> str:
        head = f'"{op.name}"({self.names(op.operands)})'
        if op.successors:
            head += f"[{listed(f'^{successor.label}' for successor in op.successors)}]"
        regions = f"({listed(map(self.region, op.regions))})" if op.regions else ""
        signature = f": ({types(op.operands)}) -> ({types(op.results)})"
        return joined(head, regions, dictionary(generic_attributes(op)), signature)

    def _formatted(self, form: str, op: Op) -> str:
        pieces, named = _compiled(form)
        parts = list(pieces)
        parts[1::2] = [self._field(field, op, named) for field in pieces[1::2]]
        return "".join(parts)

    def _field(self, field: str, op: Op, named: frozenset[str]) -> str:
        if field.endswith("attr-dict"):
            return f" {dictionary(op.attributes, named)}".rstrip()
        if field == "region":
            return self.region(op.regions[0])
        if field == "type(results)":
            return types(op.results)
        if field.startswith("type("):
            return types(_operands(field[5:-1], op))
        if field[1].isdigit():
            return self.names(_operands(field, op))
        return attribute_text(op.attributes[field[1:]])


_SHORT_NAMES = {"func.return": "return", "builtin.module": "module"}


@lru_cache(maxsize=1024)
def _compiled(form: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """Literal text and fields by turns, and the attributes that those name."""
    pieces = tuple(_FIELD.split(form))
    return pieces, frozenset(field[1:] for field in pieces[1::2] if field.startswith("$"))


def _operands(field: str, op: Op) -> Sequence[Value]:
    first = int(field.strip("$."))
    return op.operands[first:] if field.endswith("...") else [op.operands[first]]


def _margin(leading: str | None) -> str | None:
    """The indentation of an op that starts its line."""
    return leading.rpartition("\n")[2] if leading and "\n" in leading else None


def _outside_functions(region: Region) -> Iterable[Op]:
    for op in (op for block in region.blocks for op in block.ops if op.name not in FUNCTIONS):
        yield op
        for inner in op.regions:
            yield from _outside_functions(inner)
