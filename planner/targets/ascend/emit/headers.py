"""Prints the ops that carry values across control flow, once their vectors are registers.

Only the text round their regions is replaced. A generic op comes out in its custom form.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from planner.errors import Source
from planner.ir import Block, Function, Kernel, Op, Span
from planner.ir.text import Edits
from planner.ir.text.tokens import Token, find, split, tokenize
from planner.targets.ascend.emit.writer import Named

_SIGNATURE_KEYS = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")
Group = Sequence[Named]


def _names(values: Group) -> str:
    return ", ".join(value.name for value in values)


def _types(values: Group) -> str:
    return ", ".join(value.type for value in values)


def _typed(values: Group) -> str:
    return f" {_names(values)} : {_types(values)}" if values else ""


def _declared(values: Group) -> str:
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def _defining(results: Group) -> str:
    return f"{_names(results)} = " if results else ""


def _bound(arguments: Group, initial: Group) -> str:
    return ", ".join(f"{a.name} = {i.name}" for a, i in zip(arguments, initial, strict=True))


def flat(groups: Sequence[Group]) -> list[Named]:
    return [value for group in groups for value in group]


def simple_op(op: Op, operands: Sequence[Group], results: Group) -> str:
    """A terminator or a call. There is a group of registers for each of the source's operands."""
    passed = flat(operands)
    if op.name == "func.call":
        callee = op.attributes["callee"]
        spelled = callee if callee.isidentifier() else f'"{callee}"'
        signature = f"({_types(passed)}) -> ({_types(results)})"
        return f"{_defining(results)}func.call @{spelled}({_names(passed)}) : {signature}"
    if op.name == "scf.condition":
        return f"scf.condition({passed[0].name}){_typed(passed[1:])}"
    if not op.successors:
        return f"{op.name}{_typed(passed)}"
    at = len(operands) - sum(len(successor.operands) for successor in op.successors)
    parts = [value.name for value in flat(operands[:at])]
    for label, sent in op.successors:
        values = flat(operands[at : at + len(sent)])
        parts.append(f"^{label}({_typed(values).strip()})" if values else f"^{label}")
        at += len(sent)
    return f"{op.name} {', '.join(parts)}"


class Headers:
    def __init__(self, kernel: Kernel, edits: Edits) -> None:
        self._kernel, self._edits = kernel, edits

    def _tokens(self, start: int, end: int) -> list[Token]:
        self._excerpt = self._kernel.source.text[start:end]
        tokens = tokenize(Source("", self._excerpt), self._kernel.limits)
        return [token for token in tokens if token.kind != "loc"]

    def _text(self, tokens: Sequence[Token]) -> str:
        """Of tokens from the latest excerpt."""
        return self._excerpt[tokens[0].start : tokens[-1].end]

    def _entries(self, op: Op) -> list[list[Token]]:
        """The `name = value` entries of a generic op's properties and attributes."""
        tokens = self._tokens(*op.span)
        groups = [token for token in tokens[: find(tokens[1:], ":") + 1] if token.kind == "{"]
        return [entry for group in groups for entry in split(group.inside)]

    def label(self, block: Block, arguments: Group) -> None:
        if block.header is not None:
            self._edits.replace(block.header, f"^{block.label}({_declared(arguments)}):")

    def _around(self, op: Op, head: str, between: str = "", tail: str = "") -> None:
        spans = [region.span for region in op.regions]
        self._edits.replace(Span(op.span.start, spans[0].start), head)
        if len(spans) > 1:
            self._edits.replace(Span(spans[0].end, spans[1].start), between)
        if op.generic:
            self._edits.replace(Span(spans[-1].end, op.span.end), tail)
            if header := op.regions[0].entry.header:
                self._edits.replace(header, "")

    def structured(self, op: Op, operands: Group, arguments: Group, results: Group) -> None:
        """`arguments` are those of the first region."""
        head, types = f"{_defining(results)}{op.name} ", f"-> ({_types(results)}) "
        kept = [self._text(entry) for entry in self._entries(op)] if op.generic else []
        tail = f" {{{', '.join(kept)}}}" if kept else ""
        if op.name == "scf.for":
            counter, (low, high, step) = arguments[0], (operand.name for operand in operands[:3])
            carried = f"iter_args({_bound(arguments[1:], operands[3:])}) {types}"
            kind = f": {counter.type} " * (counter.type != "index")
            self._around(
                op, f"{head}{counter.name} = {low} to {high} step {step} {carried}{kind}", tail=tail
            )
        elif op.name == "scf.while":
            signature = f"({_bound(arguments, operands)}) : ({_types(operands)}) {types}"
            self._around(op, head + signature, " do ", tail and f" attributes{tail}")
        elif op.name == "scf.index_switch":
            self._switch(op, operands[0], results)
        else:
            self._around(op, f"{head}{_names(operands)} {types}".replace("  ", " "), " else ", tail)

    def _switch(self, op: Op, selector: Named, results: Group) -> None:
        first = min(region.span.start for region in op.regions)
        cases = op.attributes["cases"]
        if op.generic:  # Its default comes first, so it has to stay generic.
            listed = f": {', '.join(map(str, cases))}" if cases else ""
            head = f'"{op.name}"({selector.name}) <{{cases = array<i64{listed}>}}> ('
            last = max(region.span.end for region in op.regions)
            self._edits.replace(Span(last, op.span.end), f") : (index) -> ({_types(results)})")
        else:
            arm = f"case {cases[0]}" if cases else "default"
            head = f"{op.name} {selector.name} -> {_types(results)} {arm} "
        self._edits.replace(Span(op.span.start, first), _defining(results) + head)

    def function(
        self,
        function: Function,
        arguments: Sequence[Group],
        results: Sequence[str],
        extra: Mapping[str, str],
    ) -> None:
        op = function.op
        assert op is not None
        if op.generic:
            entries = self._entries(op)
            listed = next((e[2].inside for e in entries if e[0].text == "arg_attrs"), ())
            notes = [self._text(item) if item[0].inside else "" for item in split(listed)]
            entries = [entry for entry in entries if entry[0].text not in _SIGNATURE_KEYS]
        else:
            tokens = self._tokens(op.span.start, op.regions[0].span.start)
            items = split(tokens[find(tokens, "(")].inside)
            notes = [self._text(item[-1:]) if item[-1].kind == "{" else "" for item in items]
            entries = split(tokens[-1].inside) if tokens[-2].text == "attributes" else []
        notes += [""] * (len(arguments) - len(notes))
        declared = (
            f"{_declared(g)} {note}".rstrip() for g, note in zip(arguments, notes, strict=True)
        )
        attributes = [
            *map(self._text, entries),
            *(f"{key} = {text}" for key, text in extra.items()),
        ]
        name = function.name if function.name.isidentifier() else f'"{function.name}"'
        head = f"func.func {'' if function.public else 'private '}@{name}({', '.join(declared)}) "
        head += f"-> ({', '.join(results)}) " * bool(results)
        self._around(op, head + f"attributes {{{', '.join(attributes)}}} " * bool(attributes))
