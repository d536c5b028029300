"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from typing import Annotated

import typer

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

app = typer.Typer(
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
    app.command()(command)
app.command(context_settings={"allow_interspersed_args": False})(builds.wrap)
app.command(epilog=layout.OPERATIONS)(layout.layout)
for command in (shipped.costs, shipped.schema, shipped.examples):
    app.command()(command)
