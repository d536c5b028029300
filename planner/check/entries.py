"""What every simulator settles before it runs: which function, its twin, and the inputs' keys."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from planner.errors import InputError, MismatchError, suggest
from planner.ir import Function, Kernel, Value


def only_entry(kernel: Kernel, entries: Sequence[Function]) -> Function:
    """The function that the user's inputs are for."""
    if len(entries) > 1:
        names = ", ".join(function.name for function in entries)
        message = f"{kernel.source.name} has {len(entries)} functions to start from"
        raise InputError(message, hint=f"choose one with --function: {names}")
    return entries[0]


def twin_of(source: Kernel, function: Function, emitted: Kernel) -> Function | None:
    """The modules of a file may repeat a name, so the n-th of a name pairs with the n-th."""
    ours, theirs = ([f for f in k.functions if f.name == function.name] for k in (source, emitted))
    return dict(zip(ours, theirs, strict=False)).get(function)


def missing_twin(function: Function, emitted: Kernel) -> MismatchError:
    return MismatchError(f"{emitted.source.name} has no @{function.name}", function.location)


def argument_keys(count: int) -> list[str]:
    return [f"arg{position}" for position in range(count)]


def check_keys(given: Iterable[str], function: Function, keys: Sequence[str]) -> None:
    for key in given:
        if key not in keys:
            message = f"the inputs have {key}, which @{function.name} does not take"
            is_surplus = key.removeprefix("arg").isdigit()
            hint = f"it takes {', '.join(keys) or 'none'}" if is_surplus else suggest(key, keys)
            raise InputError(message, function.location, hint)


def missing_input(key: str, argument: Value) -> InputError:
    return InputError(f"the inputs lack {key}, for %{argument.name}", argument.location)
