"""`layout`: the layout algebra."""

from __future__ import annotations

import inspect
from dataclasses import fields
from typing import Annotated, Any

from typer import Argument, Option

from planner.cli.options import AsJson, pairs
from planner.cli.output import warn, write, write_json
from planner.errors import InputError, Notice, suggest
from planner.pipeline.plain import JSON_FORMAT

_ARGUMENTS = {
    "size": "LAYOUT",
    "cosize": "LAYOUT",
    "coalesce": "LAYOUT",
    "composition": "LAYOUT TILER",
    "complement": "LAYOUT [COVER]",
    "logical_divide": "LAYOUT TILER",
    "zipped_divide": "LAYOUT TILER",
    "tiled_divide": "LAYOUT TILER",
    "flat_divide": "LAYOUT TILER",
    "logical_product": "LAYOUT TILER",
    "zipped_product": "LAYOUT TILER",
    "tiled_product": "LAYOUT TILER",
    "flat_product": "LAYOUT TILER",
    "blocked_product": "LAYOUT LAYOUT",
    "raked_product": "LAYOUT LAYOUT",
    "slice": "LAYOUT COORDINATE",
    "evaluate": "LAYOUT COORDINATE",
    "picture": "LAYOUT",
    "right_inverse": "LAYOUT",
    "left_inverse": "LAYOUT",
    "vector_width": "LAYOUT",
    "fit": "LAYOUT BOX",
}
_SHOWN = ("offset", "box", "landing")
# In help, a paragraph that starts with \b keeps its lines.
OPERATIONS = "\b\nOperations:" + "".join(f"\n  {op} {words}" for op, words in _ARGUMENTS.items())


def layout(
    operation: Annotated[str, Argument(metavar="OP", help="One of the operations below.")],
    arguments: Annotated[
        list[str] | None, Argument(metavar="ARG", help="E.g. '(16,?{div=4}):(8,128)'.")
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Refuse what would need a guard or a mask.")
    ] = False,
    by_mode: Annotated[bool, Option("--by-mode", help="coalesce: keep the modes apart.")] = False,
    element_bytes: Annotated[
        int | None, Option(metavar="N", help="fit, vector_width: the size of an element.")
    ] = None,
    alignment: Annotated[
        int | None, Option(metavar="BYTES", help="vector_width: of the base; by default 16.")
    ] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="fit: change one of TMA's limits.")
    ] = None,
    svg: Annotated[
        str | None, Option("--svg", metavar="OUT", help="picture: draw it in this file instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Apply the layout algebra. The result is the first line, and any guards follow it."""
    from planner import algebra

    name, words = operation.replace("-", "_").replace("slice_", "slice"), arguments or []
    if name not in _ARGUMENTS:
        raise InputError(f"there is no operation {operation}", hint=suggest(name, _ARGUMENTS))
    wanted = _ARGUMENTS[name].split()
    if not sum("[" not in word for word in wanted) <= len(words) <= len(wanted):
        hint = "quote each layout, because shells read brackets and question marks"
        raise InputError(f"{name} takes {_ARGUMENTS[name]}", hint=hint)
    function = algebra.slice_ if name == "slice" else getattr(algebra, name)
    accepted = inspect.signature(function).parameters
    given = {"by_mode": by_mode or None, "element_bytes": element_bytes, "alignment": alignment}
    keywords: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if limit:
        keywords["limits"] = _limits(limit)
    for key in keywords:
        if key not in accepted:
            flag = "limit" if key == "limits" else key.replace("_", "-")
            raise InputError(f"--{flag} does not apply to {name}")
    if "element_bytes" in accepted and element_bytes is None:
        raise InputError(f"{name} needs the size of an element", hint="add --element-bytes 2")
    if "strict" in accepted:
        keywords["strict"] = strict
    if svg is not None:
        if name != "picture" or as_json:
            raise InputError(f"--svg does not apply to {'--json' if as_json else name}")
        _draw(words[0], svg)
        return
    document = _document(function(*words, **keywords))
    document |= _details(name, words)
    if as_json:
        write_json({"format": JSON_FORMAT, **document})
        return
    lines = [document["result"]]
    lines += [f"{key}: {_text(document[key])}" for key in _SHOWN if key in document]
    lines += [f"guard: {g['condition']}, so that {g['reason']}" for g in document["guards"]]
    lines += [f"note: {note}" for note in document["notes"]]
    write("".join(f"{line}\n" for line in lines))


def _details(name: str, words: list[str]) -> dict[str, Any]:
    """What the command tells beside the value that the function returns."""
    from planner.algebra import Layout, evaluate, slice_
    from planner.algebra.layouts import is_swizzled

    if name == "slice" and not is_swizzled(Layout(words[0])):
        return {"offset": _text(evaluate(words[0], words[1]))}
    if name == "evaluate":
        conditions = _document(slice_(words[0], words[1]))
        return {"guards": conditions["guards"], "notes": conditions["notes"]}
    if name in ("cosize", "vector_width", "picture"):
        return {"notes": Layout(words[0]).notes}
    return {}


def _draw(text: str, path: str) -> None:
    from planner.algebra import Layout
    from planner.algebra.pictures import grids_of
    from planner.report.grids import grid_picture

    drawn = Layout(text)
    write(grid_picture(str(drawn), grids_of(drawn)), path)
    warn(map(Notice, drawn.notes))


def _limits(words: list[str]) -> Any:
    from planner.algebra import DmaLimits

    known = [field.name for field in fields(DmaLimits)]
    limits = {}
    for key, value in pairs("--limit", words).items():
        if key not in known:
            raise InputError(f"a descriptor has no limit {key}", hint=suggest(key, known))
        if not (value.isascii() and value.isdigit()) or len(value) > 30:
            raise InputError(f"--limit {key}: {value} is not a whole number")
        limits[key] = int(value)
    return DmaLimits(**limits)


def _text(value: Any) -> str:
    return f"({','.join(map(_text, value))})" if isinstance(value, tuple) else str(value)


def _document(result: Any) -> dict[str, Any]:
    from planner.algebra import Descriptor, Layout

    if isinstance(result, Descriptor):
        members = {"box": result.box, "landing": str(result.landing), "origins": result.origins}
        return _document(result.layout) | members
    if not isinstance(result, Layout):
        return {"result": _text(result), "guards": [], "notes": []}
    return {
        "result": str(result),
        "exact": result.exact,
        "guards": [{"condition": str(guard), "reason": guard.reason} for guard in result.guards],
        "notes": result.notes,
        **({"origins": result.origins} if result.origins else {}),
    }
