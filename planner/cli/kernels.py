"""`plan`, `emit`, `verify` and `run`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from planner.cli.options import AsJson, File, Output, Planning, SavedPlan, not_a_dash, with_planning
from planner.cli.output import show, warn, write, write_json
from planner.errors import InputError
from planner.pipeline.plain import JSON_FORMAT


@with_planning
def plan(
    file: File,
    planning: Planning,
    save: Annotated[
        str | None, Option(metavar="PLAN.json", callback=not_a_dash, help="Save it, for --plan.")
    ] = None,
    saved: SavedPlan = None,
    as_json: AsJson = False,
) -> None:
    """Choose every layout and lowering, and print the plan."""
    result = planning.plan(file, saved)
    if save is not None:
        result.save(save)
    if as_json:
        write_json(result.to_json())
    else:
        from planner.report.terminal import plan_tables

        show(plan_tables(result))


@with_planning
def emit(file: File, planning: Planning, output: Output = None, saved: SavedPlan = None) -> None:
    """Write the planned kernel as VPTO, KTIR or memref MLIR."""
    write(planning.plan(file, saved).emit(), output)


@with_planning
def verify(
    file: File,
    planning: Planning,
    emitted: Annotated[
        str | None, Option(metavar="OTHER", help="Check this file, from any compiler.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seeds the random data.")] = 0,
    inputs: Annotated[str | None, Option(metavar="IN.npz", help="Use these arguments.")] = None,
    saved: SavedPlan = None,
    as_json: AsJson = False,
) -> None:
    """Run a kernel and its emitted form, and compare."""
    from planner.cli.arrays import read_arrays
    from planner.pipeline import checking

    if file == emitted == "-":
        raise InputError("the kernel and --emitted cannot both come from standard input")
    arrays = None if inputs is None else read_arrays(inputs, planning.limits())
    if emitted is None:
        result = checking.verify(planning.plan(file, saved), seed=seed, inputs=arrays)
    elif saved is not None:
        subject = planning.plan(file, saved)
        other = planning.load(emitted, subject.kernel.target)
        result = checking.verify(subject, emitted=other, seed=seed, inputs=arrays)
    else:
        kernel = planning.load(file)
        other = planning.load(emitted, kernel.target)
        promises = planning.promises()
        result = checking.verify(kernel, emitted=other, seed=seed, inputs=arrays, **promises)
    warn(result.warnings)
    if as_json:
        write_json(
            {"format": JSON_FORMAT, "runs": dict(result.runs), "measurements": result.measurements}
        )
    else:
        lines = [f"@{name}: verified in {runs} runs" for name, runs in result.runs.items()]
        write("".join(f"{line}\n" for line in (*lines, *result.measurements)))


@with_planning
def run(
    file: File,
    planning: Planning,
    inputs: Annotated[str, Option(metavar="IN.npz", help="The arguments: arg0, arg1, ...")],
    outputs: Annotated[
        str, Option(metavar="OUT.npz", callback=not_a_dash, help="The buffers after the run.")
    ],
    native: Annotated[
        bool, Option("--native", help="Memref: compile it with LLVM, run it here, and time it.")
    ] = False,
) -> None:
    """Execute a kernel in the simulator or on this CPU. It may be logical or emitted."""
    from planner.cli.arrays import read_arrays, write_arrays
    from planner.pipeline import checking
    from planner.pipeline.planning import planned
    from planner.targets.memref.check.native import NativeOutcome

    kernel, promises = planning.load(file), planning.promises()
    arrays = read_arrays(inputs, planning.limits())
    if native and checking.needs_plan(kernel):
        result = planned(kernel, planning.keywords())
        warn(result.warnings)
        kernel = checking.emitted_kernel(result)
    function, stagger = promises.get("function"), promises.get("stagger")
    outcome = checking.run(kernel, arrays, function=function, stagger=stagger, native=native)
    warn(outcome.warnings)
    write_arrays(outputs, outcome.outputs)
    if isinstance(outcome, NativeOutcome):
        write(f"native time: {outcome.seconds * 1e6:.3f} us, the least of repeated runs\n")
