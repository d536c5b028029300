"""A JSON file that can say where each of its members is."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from planner.errors import InputError, Location, Source, suggest
from planner.limits import Limits

Path = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)
_GAP = re.compile(r"[\s,:]*")


class Strict(BaseModel):
    """A part of a graph. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class GraphHeader(Strict):
    format: Literal[1]
    name: str = Field("kernel", min_length=1)
    schema_address: str | None = Field(None, alias="$schema", description="For editors; not read.")


class _Ambiguous(dict[str, Any]):
    """An object that has a key twice."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _Ambiguous(members)


def _syntax_hint(before: str, rest: str) -> str | None:
    if not rest:
        return "is the file truncated?"
    if re.match(r",\s*[]}]", before[-1:] + rest) or re.match(r",\s*[]}]", rest):
        return "JSON allows no comma before a closing bracket"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    return "JSON takes double quotes" if rest.startswith("'") else None


class Document:
    """The members of an object or a list are located only when one of them is asked for."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self.limits = limits
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}
        self._start = len(source.text) - len(source.text.lstrip())
        here = source.at(self._start)
        limits.check_words(sum(map(source.text.count, ",[{")), here)
        try:
            self.data: dict[str, Any] = json.loads(source.text, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            hint = _syntax_hint(source.text[: error.pos].rstrip(), source.text[error.pos :].strip())
            raise InputError(f"not valid JSON: {error.msg}", source.at(error.pos), hint) from None
        except ValueError:
            raise InputError("a number is too long to read", here) from None
        except RecursionError:
            limits.check("nesting", sys.getrecursionlimit(), here)
            raise
        if not isinstance(self.data, dict):
            raise InputError("expected a JSON object", here)
        if isinstance(ops := self.data.get("ops"), list):
            limits.check("ops", len(ops), here)
        self._check(self.data, ())

    def _check(self, container: dict[str, Any] | list[Any], path: Path) -> None:
        if len(path) >= self.limits.nesting:
            self.limits.check("nesting", len(path) + 1, self.at(*path))
        if isinstance(container, _Ambiguous):
            self._members_of(self._follow(path)[2])
        for key, member in (
            container.items() if isinstance(container, dict) else enumerate(container)
        ):
            if member and isinstance(member, dict | list):
                self._check(member, (*path, key))

    def _members_of(self, start: int) -> dict[str | int, tuple[int, int]]:
        """Where each member of the value at `start` begins, and where its own value does."""
        if start in self._members:
            return self._members[start]
        text, skip = self.source.text, json.JSONDecoder().raw_decode
        members: dict[str | int, tuple[int, int]] = {}
        at = self._past_gap(start + 1)
        while text[start] in "[{" and text[at] not in "]}":
            key, value = len(members), at
            if text[start] == "{":
                key, end = skip(text, at)
                value = self._past_gap(end)
            if key in members:
                raise InputError(f'the key "{key}" is given twice', self.source.at(at))
            members[key] = (at, value)
            at = self._past_gap(skip(text, value)[1])
        self._members[start] = members
        return members

    def _past_gap(self, at: int) -> int:
        gap = _GAP.match(self.source.text, at)
        return gap.end() if gap else at

    def _follow(self, path: Path) -> tuple[Path, int, int]:
        """The steps of a path that exist, where that member begins, and where its value does."""
        found, member, value = [], self._start, self._start
        for step in path:
            if place := self._members_of(value).get(step):
                found.append(step)
                member, value = place
        return tuple(found), member, value

    def at(self, *path: str | int) -> Location:
        """Where a member is, or the nearest enclosing one that exists."""
        return self.source.at(self._follow(path)[1])

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            fault = min(
                error.errors(include_url=False, include_input=False),
                key=lambda fault: fault["type"] != "extra_forbidden",
            )
            path, hint = self._follow(fault["loc"])[0], None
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
    import networkx as nx  # Most graphs are in order, and need not wait for this import.

    needs: nx.DiGraph[int] = nx.DiGraph()
    start = -1
    needs.add_edges_from((start, index) for index in (*first, *range(len(reads))))
    needs.add_edges_from((index, read) for index, earlier in enumerate(reads) for read in earlier)
    if not nx.is_directed_acyclic_graph(needs):
        cycle = [edge[0] for edge in nx.find_cycle(needs, start)]
        names = [places[index][0] for index in (*cycle, cycle[0])]
        shown = names if len(names) < 12 else [*names[:8], "...", names[-1]]
        message = f"these form a cycle: {' needs '.join(shown)}"
        raise InputError(message, document.at(*places[cycle[0]][1]))
    return list(nx.dfs_postorder_nodes(needs, start))[:-1]
