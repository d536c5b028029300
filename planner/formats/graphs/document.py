"""A JSON file that can say where each of its members is."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from planner.errors import InputError, Location, Source, suggest
from planner.limits import Limits

Path = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*+"|[\[\]{},:]|[^\s\[\]{},:"]+')


class Strict(BaseModel):
    """A part of a graph. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class GraphHeader(Strict):
    format: Literal[1]
    name: str = "kernel"


class Document:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self.limits = limits
        self._offsets = self._index()
        try:
            self.data: dict[str, Any] = json.loads(source.text)
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", source.at(error.pos)) from None
        except ValueError:
            raise InputError("a number is too long to read", source.at(0)) from None
        if not isinstance(self.data, dict):
            raise InputError("expected a JSON object", source.at(0))

    def _index(self) -> dict[Path, int]:
        offsets: dict[Path, int] = {(): 0}
        path: list[str | int] = []
        previous = ""
        for match in _TOKEN.finditer(self.source.text):
            token = match[0]
            if path and previous in ("{", "[", ",") and token not in "]}":
                if isinstance(path[-1], int):
                    path[-1] += 1
                else:
                    path[-1] = token.strip('"')
                    if tuple(path) in offsets:
                        raise InputError(
                            f"the key {token} is given twice", self.source.at(match.start())
                        )
                offsets[tuple(path)] = match.start()
            if token in "[{":
                path.append(-1 if token == "[" else "")
                self.limits.check("nesting", len(path), self.source.at(match.start()))
            elif token in "]}" and path:
                path.pop()
            previous = token
        return offsets

    def at(self, *path: str | int) -> Location:
        """Where a member is, or the nearest enclosing one that exists."""
        return self.source.at(self._offsets[self._existing(path)])

    def _existing(self, path: Path) -> Path:
        found: Path = ()
        for step in path:
            if (*found, step) in self._offsets:
                found = (*found, step)
        return found

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            path, hint = self._existing(fault["loc"]), None
            problem = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "missing":
                problem = f'the key "{fault["loc"][-1]}" is missing'
            message = f"{'.'.join(map(str, path))}: {problem}" if path else problem
            if fault["type"] == "extra_forbidden":
                schema = model.model_json_schema()
                parts = (schema, *schema.get("$defs", {}).values())
                keys = [key for part in parts for key in part.get("properties", ())]
                word = str(fault["loc"][-1])
                message = f'the key "{word}" does not belong here'
                if word not in keys:
                    message, hint = f'unknown key "{word}"', suggest(word, keys)
            raise InputError(message, self.at(*path), hint) from None

    def op_order(
        self, inputs: Sequence[str], ops: Sequence[tuple[str, Sequence[str]]]
    ) -> list[int]:
        """The indices of `ops`, given as (name, inputs), each after those that it reads."""
        self.limits.check("ops", len(ops), self.at("ops"))
        defined: dict[str, int | None] = {}
        places = [("inputs", i, name) for i, name in enumerate(inputs)]
        for key, index, name in (*places, *(("ops", i, op[0]) for i, op in enumerate(ops))):
            if name in defined:
                raise InputError(f"{name} is defined twice", self.at(key, index, "name"))
            defined[name] = index if key == "ops" else None
        reads = []
        for index, (_, operands) in enumerate(ops):
            for position, name in enumerate(operands):
                self.require(name, defined, "ops", index, "inputs", position)
            reads.append([op for name in operands if (op := defined[name]) is not None])
        return in_order(reads, [(op[0], ("ops", i)) for i, op in enumerate(ops)], self)

    def require(self, name: str, defined: Mapping[str, Any], *path: str | int) -> None:
        if name not in defined:
            raise InputError(f"{name} is not defined", self.at(*path), suggest(name, defined))


def in_order(
    reads: Sequence[Sequence[int]],
    places: Sequence[tuple[str, Path]],
    document: Document,
    first: Sequence[int] = (),
) -> list[int]:
    """Each index after those that it reads, and otherwise as listed. `places` name them.

    Where something has to move, the indices in `first` keep their order if they can.
    """
    if all(read < index for index, earlier in enumerate(reads) for read in earlier):
        return list(range(len(reads)))
    done: dict[int, None] = {}
    for root in (*first, *range(len(reads))):
        trail = {root: iter(reads[root])}
        while trail:
            index = next(reversed(trail))
            read = next((read for read in trail[index] if read not in done), None)
            if read is None:
                done[trail.popitem()[0]] = None
            elif read in trail:
                cycle = [places[i][0] for i in (*list(trail)[list(trail).index(read) :], read)]
                shown = cycle if len(cycle) < 12 else [*cycle[:8], "...", cycle[-1]]
                message = f"these form a cycle: {' needs '.join(shown)}"
                raise InputError(message, document.at(*places[read][1]))
            else:
                trail[read] = iter(reads[read])
    return list(done)
