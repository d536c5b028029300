"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from planner.cli import batches, builds, kernels, layout, shipped, studies, timing
from planner.cli.output import write
from planner.version import VERSION

# In help, a paragraph that starts with \b keeps its lines.
_FIRST_STEPS = """\b
To start:
  planner examples fp4_dequant -o kernel.pto
  planner plan kernel.pto
  planner COMMAND --help
"""


def _show_help(context: Any, _option: Any, wanted: bool) -> None:
    if wanted:
        write(f"{context.get_help()}\n")
        raise typer.Exit


class _Command(TyperCommand):
    """Its help goes through `write`, which knows what a full disk and a closed pipe mean."""

    def get_help_option(self, ctx: Any) -> Any:
        return _through_write(super().get_help_option(ctx))


class _Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _through_write(super().get_help_option(ctx))


def _through_write(help_option: Any) -> Any:
    help_option.callback = _show_help
    return help_option


app = typer.Typer(
    cls=_Group,
    epilog=_FIRST_STEPS,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        write(f"planner {VERSION}\n")
        raise typer.Exit


@app.callback()
def planner(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Choose data layouts for accelerator kernels by constraint solving."""


for command in (
    kernels.plan,
    kernels.emit,
    kernels.verify,
    kernels.run,
    timing.time,
    studies.explain,
    studies.alternatives,
    batches.whatif,
    studies.calibrate,
    studies.report,
    batches.batch,
):
    app.command(cls=_Command)(command)
app.command(cls=_Command, context_settings={"allow_interspersed_args": False})(builds.wrap)
app.command(cls=_Command, epilog=layout.OPERATIONS)(layout.layout)
for command in (shipped.costs, shipped.schema, shipped.examples):
    app.command(cls=_Command)(command)
