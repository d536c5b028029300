"""`layout`: the layout algebra."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option

from planner.cli.options import AsJson
from planner.cli.output import write, write_json
from planner.errors import InputError, suggest

_ARGUMENTS = {
    "size": "LAYOUT",
    "cosize": "LAYOUT",
    "coalesce": "LAYOUT",
    "composition": "LAYOUT TILER",
    "complement": "LAYOUT [COVER]",
    "logical_divide": "LAYOUT TILER",
    "zipped_divide": "LAYOUT TILER",
    "logical_product": "LAYOUT TILER",
    "right_inverse": "LAYOUT",
    "left_inverse": "LAYOUT",
    "vector_width": "LAYOUT",
    "fit": "LAYOUT BOX",
}
_HELP = "; ".join(f"{name} {arguments}" for name, arguments in _ARGUMENTS.items())


def layout(
    operation: Annotated[str, Argument(metavar="OP", help=f"{_HELP}.")],
    arguments: Annotated[
        list[str] | None, Argument(metavar="ARG...", help="E.g. '(16,?{div=4}):(8,128)'.")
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
    as_json: AsJson = False,
) -> None:
    """Apply the layout algebra. The result is the first line, and any guards follow it."""
    import inspect

    from planner import algebra

    name, words = operation.replace("-", "_"), arguments or []
    if name not in _ARGUMENTS:
        raise InputError(f"there is no operation {operation}", hint=suggest(name, _ARGUMENTS))
    wanted = _ARGUMENTS[name].split()
    if not sum("[" not in word for word in wanted) <= len(words) <= len(wanted):
        hint = "quote each layout, because shells read brackets and question marks"
        raise InputError(f"{name} takes {_ARGUMENTS[name]}", hint=hint)
    function = getattr(algebra, name)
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
    document = _document(function(*words, **keywords))
    if as_json:
        write_json({"format": 1, **document})
        return
    lines = [document["result"]]
    lines += [f"{key}: {_text(document[key])}" for key in ("box", "landing") if key in document]
    lines += [f"guard: {g['condition']}, so that {g['reason']}" for g in document["guards"]]
    lines += [f"note: {note}" for note in document["notes"]]
    write("".join(f"{line}\n" for line in lines))


def _limits(words: list[str]) -> Any:
    from dataclasses import fields

    from planner.algebra import DmaLimits
    from planner.cli.options import pairs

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
