"""Sends tensors to the device in a plan's layouts, through torch-spyre."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import torch

from planner.errors import InputError, suggest
from planner.ir import Value
from planner.targets.spyre.layouts.names import SENT_FROM_HOST, STANDARD, element, parse_dtype
from planner.targets.spyre.read.pytorch.writer import DTYPES

_DEVICE = "spyre"
_TRANSPOSED = ".T"


class _Slot(NamedTuple):
    """Where a module keeps a tensor."""

    owner: Any
    attribute: str
    tensor: Any


def send(
    arguments: Sequence[Value], facts: Mapping[str, Any], module: Any, inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """`facts` is the plan's JSON for the function. The module changes only once all is sent."""
    if not isinstance(module, torch.nn.Module | None):
        raise InputError(f"to_device takes an nn.Module, not {type(module).__name__}")
    slots = {} if module is None else dict(_slots(module))
    tensors = _matched({value.name: value for value in arguments}, slots, inputs)
    wanted = [
        (entry["tensor"], entry["layout"], facts["device_layouts"][entry["layout"]])
        for entry in facts["device_arguments"]
        if entry["role"] == "input" and entry["tensor"] in tensors
    ]
    for name, _, fields in wanted:
        if (arrangement := fields["element_arrangement"]) not in SENT_FROM_HOST:
            raise InputError(
                f"{name} is planned as {arrangement}, which no transfer from the host gives",
                hint=f'plan with layouts={{"{name}": "{STANDARD}"}}, or make it on the device',
            )
    spyre = import_module("torch_spyre._C")
    torch.empty(1, dtype=torch.float16).to(_DEVICE)  # `to` takes a layout once the runtime is up.
    sent: dict[str, Any] = {}
    copies: dict[tuple[int, str], Any] = {}
    for name, key, fields in wanted:
        copy = (id(tensors[name]), str(fields))  # Tied weights in one layout stay tied.
        if copy not in copies:
            host = tensors[name].detach().contiguous()  # `stride_map` is for these strides.
            copies[copy] = host.to(_DEVICE, device_layout=_layout(spyre, fields))
        sent[key] = copies[copy]
    held = {name: sent[name] for name in tensors if name not in inputs}
    _put_back(slots, held)
    return sent


def _slots(module: Any) -> Iterator[tuple[str, _Slot]]:
    for path, owner in module.named_modules(remove_duplicate=False):
        for attribute, tensor in {**vars(owner), **owner._buffers, **owner._parameters}.items():
            if isinstance(tensor, torch.Tensor):
                yield f"{path}.{attribute}".removeprefix("."), _Slot(owner, attribute, tensor)


def _matched(
    values: Mapping[str, Value], slots: Mapping[str, _Slot], inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """The tensor for each of the kernel's inputs that the caller has given."""
    for name in inputs:
        if name not in values:
            raise InputError(f"the plan has no input {name}", hint=suggest(str(name), values))
    tensors = {}
    for name in values:
        if name in slots:
            tensors[name] = slots[name].tensor
        elif name.removesuffix(_TRANSPOSED) in slots:
            tensors[name] = slots[name.removesuffix(_TRANSPOSED)].tensor.t()
    if slots and not tensors:
        message = "the plan has none of this module's tensors"
        raise InputError(
            message, hint="pass the module that was traced, not one inside or around it"
        )
    tensors |= inputs
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise InputError(f"{name} must be a tensor, not {type(tensor).__name__}")
        planned = f"{element(values[name])} {list(values[name].type.shape)}"
        dtype = DTYPES.get(tensor.dtype)
        found = f"{parse_dtype(dtype, None) if dtype else tensor.dtype} {list(tensor.shape)}"
        if found != planned:
            raise InputError(f"{name} is {found}, but was planned as {planned}")
    return tensors


def _layout(spyre: Any, fields: Mapping[str, Any]) -> Any:
    return spyre.SpyreTensorLayout(
        device_size=fields["device_size"],
        stride_map=fields["stride_map"],
        device_dtype=getattr(spyre.DataFormats, fields["device_dtype"]),
        element_arrangement=getattr(spyre.ElementArrangement, fields["element_arrangement"]),
    )


def _put_back(slots: Mapping[str, _Slot], held: Mapping[str, Any]) -> None:
    """A name that the plan does not have follows the weight that it is tied to."""
    by_name, by_tensor = {}, dict[int, Any]()
    parameters: dict[int, Any] = {}
    for key, tensor in held.items():
        name = key if key in slots else key.removesuffix(_TRANSPOSED)
        old, new = slots[name].tensor, tensor if name == key else tensor.t()
        if isinstance(old, torch.nn.Parameter):
            new = parameters.setdefault(id(tensor), torch.nn.Parameter(new, old.requires_grad))
        by_name[name] = new
        by_tensor.setdefault(id(old), new)
    for name, slot in slots.items():
        if id(slot.tensor) in by_tensor:
            setattr(slot.owner, slot.attribute, by_name.get(name, by_tensor[id(slot.tensor)]))
