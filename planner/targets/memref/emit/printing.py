"""Prints a function's code: the chosen way of each access, and whatever that uses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from planner.targets.memref.emit.code import MARKER, Body, Line, Ref, listed

_Item = int | Line
_UNSAFE = re.compile(r"\W", re.ASCII)


def print_function(head: str, entry: Body, chosen: Mapping[Line, int]) -> list[str]:
    """`head` opens the function, and `chosen` has the number of a body for each choice."""
    return _Printer(entry, chosen).function(head)


def _mentions(text: str) -> list[int]:
    return [int(number) for number in MARKER.findall(text)]


class _Printer:
    def __init__(self, entry: Body, chosen: Mapping[Line, int]) -> None:
        self._entry = entry
        self._chosen = chosen
        self._refs: dict[int, Ref] = {}
        self._aliases: dict[int, int] = {}
        self._needs: dict[_Item, list[_Item]] = defaultdict(list)
        self._names: dict[int, str] = {}
        self._taken: dict[str, int] = {}
        pending: list[_Item] = [ref.number for ref in entry.yields]
        pending += self._link(entry, None)
        self._live: set[_Item] = set()
        while pending:
            if (item := pending.pop()) not in self._live:
                self._live.add(item)
                pending += self._needs[item]

    def _link(self, body: Body, owner: Line | None) -> Iterator[Line]:
        """Records what each value and line needs, and gives the lines that have an effect."""
        self._refs |= {ref.number: ref for ref in body.arguments}
        for line in body.lines:
            self._refs |= {ref.number: ref for ref in line.results}
            self._needs[line] += _mentions(line.text + line.tail) + ([owner] if owner else [])
            for result in line.results:
                self._needs[result.number].append(line)
            bodies = [line.bodies[self._chosen[line]]] if line.kind == "choice" else line.bodies
            for inner in bodies:
                yield from self._link(inner, line)
            for receivers, senders in self._edges(line, bodies):
                for receiver in receivers:
                    self._needs[receiver.number] += [ref.number for ref in (*receivers, *senders)]
            if line.effect:
                yield line

    def _edges(
        self, line: Line, bodies: Sequence[Body]
    ) -> Iterator[tuple[Sequence[Ref], Sequence[Ref]]]:
        """Values that stand or fall together, and the values that are passed to them."""
        if line.kind == "op":
            self._needs[line] += [ref.number for body in bodies for ref in body.yields]
        elif line.kind == "for":
            (body,) = bodies
            slots = zip(line.results, body.arguments[1:], line.initial, body.yields, strict=True)
            yield from ((slot[:2], slot[2:]) for slot in slots)
        elif line.kind == "while":
            before, after = bodies
            self._needs[line].append(before.yields[0].number)
            for slot in zip(before.arguments, line.initial, after.yields, strict=True):
                yield slot[:1], slot[1:]
            for slot in zip(line.results, after.arguments, before.yields[1:], strict=True):
                yield slot[:2], slot[2:]
        else:
            for position, result in enumerate(line.results):
                yield [result], [body.yields[position] for body in bodies]
                if line.kind == "choice":
                    self._aliases[result.number] = bodies[0].yields[position].number

    def _name(self, marker: re.Match[str]) -> str:
        number = self._aliases.get(int(marker[1]), int(marker[1]))
        if number not in self._names:
            name = stem = _UNSAFE.sub("_", self._refs[number].name)
            name = stem = f"v{stem}" if stem[0].isdigit() else stem
            while name in self._taken:
                self._taken[stem] += 1
                name = f"{stem}_{self._taken[stem]}"
            self._taken[name] = 0
            self._names[number] = f"%{name}"
        return self._names[number]

    def function(self, head: str) -> list[str]:
        lines = [f"{head} {{", *self._block(self._entry, self._entry.yields), "}"]
        return [MARKER.sub(self._name, line) for line in lines]

    def _kept(self, refs: Iterable[Ref], like: Iterable[Ref]) -> list[Ref]:
        return [ref for ref, twin in zip(refs, like, strict=True) if twin.number in self._live]

    def _block(self, body: Body, yields: Sequence[Ref], end: str | None = None) -> list[str]:
        lines = self._lines(body)
        if yields:
            lines.append(f"{end or body.end} {listed(yields)} : {listed(r.type for r in yields)}")
        elif end or body.end != "scf.yield":
            lines.append(end or body.end)
        return [f"  {line}" for line in lines]

    def _lines(self, body: Body) -> list[str]:
        return [text for line in body.lines if line in self._live for text in self._line(line)]

    def _line(self, line: Line) -> list[str]:
        if line.kind == "choice":
            return self._lines(line.bodies[self._chosen[line]])
        results = line.results if line.kind == "op" else self._kept(line.results, line.results)
        head = f"{listed(results)} = {line.text}" if results else line.text
        arrow = f" -> ({listed(ref.type for ref in results)})" if results else ""
        if not line.bodies:
            return [head]
        first = line.bodies[0]
        if line.kind == "op":
            inside = self._block(first, first.yields)
            return [f"{head}{{", _label(first.arguments), *inside, f"}}{line.tail}"]
        if line.kind == "while":
            return self._while(line, head, arrow or " -> ()")
        blocks = [self._block(body, self._kept(body.yields, line.results)) for body in line.bodies]
        if line.kind == "for":
            carried = self._bindings(first.arguments[1:], line.initial)
            head += f" iter_args({carried})" if carried else ""
        otherwise = ["} else {", *blocks[1]] if blocks[1:] and blocks[1] else []
        return [f"{head}{arrow}{line.tail} {{", *blocks[0], *otherwise, "}"]

    def _bindings(self, arguments: Sequence[Ref], initial: Sequence[Ref]) -> str:
        pairs = zip(arguments, initial, strict=True)
        return listed(f"{name} = {value}" for name, value in pairs if name.number in self._live)

    def _while(self, line: Line, head: str, arrow: str) -> list[str]:
        before, after = line.bodies
        types = listed(ref.type for ref in self._kept(line.initial, before.arguments))
        bindings = self._bindings(before.arguments, line.initial)
        passed = self._kept(before.yields[1:], line.results)
        return [
            f"{head}{f' ({bindings})' if bindings else ''} : ({types}){arrow} {{",
            *self._block(before, passed, f"scf.condition({before.yields[0]})"),
            "} do {",
            _label(self._kept(after.arguments, after.arguments)),
            *(self._block(after, self._kept(after.yields, before.arguments), "scf.yield")),
            "}",
        ]


def _label(arguments: Sequence[Ref]) -> str:
    typed = listed(f"{ref}: {ref.type}" for ref in arguments)
    return f"^bb0({typed}):" if typed else "^bb0:"
