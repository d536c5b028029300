"""The names that a program can depend on, as a release's `surface.txt` lists them."""

import dataclasses
import inspect

import typer.main

import planner
from planner.cli.app import app

_LISTS = ("functions", "values", "steps", "conversions", "accesses")


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{name}({parameter.name}=)"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name} at {position})"


def _members(name, kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for member in {*dir(kind), *(field.name for field in fields)}:
        yield f"{name}.{member}"
        if inspect.isfunction(method := getattr(kind, member, None)):
            yield from _parameters(f"{name}.{member}", method)


def python_names():
    for module in (planner, planner.algebra):
        for exported in module.__all__:
            name, thing = f"{module.__name__}.{exported}", getattr(module, exported)
            yield name
            if inspect.isfunction(thing):
                yield from _parameters(name, thing)
            elif inspect.isclass(thing):
                yield from _members(name, thing)


def command_names():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"planner {name}"
        context = command.context_class(command, help_option_names=["-h", "--help"])
        for parameter in command.get_params(context):
            yield from (f"planner {name} {flag}" for flag in parameter.opts)


def json_names(prefix, data):
    if isinstance(data, list):
        for item in data:
            yield from json_names(prefix, item)
    elif isinstance(data, dict):
        for key, member in data.items():
            yield f"{prefix}.{key}"
            if key in _LISTS:
                yield from json_names(f"{prefix}.{key}", member)
