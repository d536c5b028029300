"""`costs`, `schema` and `examples`: what ships with the planner."""

from __future__ import annotations

from typing import Annotated

from typer import Argument

from planner.cli.options import Output
from planner.cli.output import write, write_json
from planner.errors import InputError, suggest
from planner.shipped import shipped

Name = Annotated[str | None, Argument(metavar="NAME", help="Which one to print.")]


def costs(name: Name = None, output: Output = None) -> None:
    """List the shipped cost tables, or print one as TOML."""
    from planner.costs.files import load_table, shipped_tables

    tables = shipped_tables()
    if name is None:
        write("".join(f"{n:10} {load_table(n).description}\n" for n in tables), output)
    elif name in tables:
        write(tables[name].read_text("utf-8"), output)
    else:
        raise InputError(f"there is no shipped cost table {name}", hint=suggest(name, tables))


def schema(name: Name = None, output: Output = None) -> None:
    """Print a JSON Schema. NAME is ascend, spyre, custom or costs; without it, any graph's."""
    from planner.costs.files import TableFile
    from planner.pipeline.reading import graph_schemas

    graphs = graph_schemas()
    schemas = {**graphs, "costs": TableFile.model_json_schema()}
    if name is None:
        parts = [{"$id": f"{target}.json", **graphs[target]} for target in graphs]
        write_json({"title": "Graph", "oneOf": parts}, output)
    elif name in schemas:
        write_json(schemas[name], output)
    else:
        raise InputError(f"there is no schema {name}", hint=suggest(name, schemas))


def examples(name: Name = None, output: Output = None) -> None:
    """List the example kernels, or print one."""
    root = shipped("models")
    paths = {path.relative_to(root).as_posix(): path for path in sorted(root.glob("*/*.*"))}
    if name is None:
        write("".join(f"{key}\n" for key in paths), output)
        return
    found = [
        key
        for key, path in paths.items()
        if name in (key, path.name, path.stem, f"{path.parent.name}/{path.stem}")
    ]
    if len(found) > 1:
        raise InputError(f"{name} names several examples", hint=f"say which: {', '.join(found)}")
    if not found:
        hint = suggest(name, (path.stem for path in paths.values()))
        raise InputError(f"there is no example {name}", hint=hint or "planner examples lists them")
    write(paths[found[0]].read_text("utf-8"), output)
