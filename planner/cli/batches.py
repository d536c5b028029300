"""`whatif` and `batch`: the commands that take many kernels."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Exit, Option

from planner.cli.mirroring import output_stems
from planner.cli.options import AsJson, Planning, Words, not_a_dash, numbers, pairs, with_planning
from planner.cli.output import progress_bar, show, warn, write, write_json
from planner.errors import InputError, Interrupted, Notice, PlannerError, UnfinishedError
from planner.pipeline.plain import JSON_FORMAT
from planner.text import check_writable, make_folder

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from planner.ir import Kernel
    from planner.pipeline.plan import Plan
    from planner.studies.batch import Subject
    from planner.studies.whatif import Study

Files = Annotated[list[str], Argument(metavar="FILE", help="Kernels, or folders of them.")]
Jobs = Annotated[
    int | None, Option("-j", "--jobs", min=1, metavar="N", help="Processes; one a core by default.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]

_CONNECT_SECONDS = 10


@with_planning
def whatif(
    files: Files,
    planning: Planning,
    sweep: Annotated[
        Words,
        Option(metavar="KEY=LOW..HIGH", help="An entry, units.NAME or trips.LOOP; at most two."),
    ] = None,
    compare: Annotated[Words, Option(metavar="NAME|FILE", help="Try another cost table.")] = None,
    without: Annotated[Words, Option(metavar="INSTRUCTION", help="Try without this.")] = None,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Rank the entries by what halving each would save.")
    ] = False,
    weights: Annotated[
        Words,
        Option(metavar="KERNEL=N|FILE.csv", help="How much kernels count in the summary."),
    ] = None,
    steps: Annotated[int, Option(metavar="N", help="Grid points along each swept key.")] = 9,
    csv: Annotated[str | None, Option(metavar="OUT.csv", help="Write CSV; - prints it.")] = None,
    plot: Annotated[str | None, Option(metavar="OUT.svg", help="Also .png or .pdf.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Show how plan and cost move with the cost table."""
    from planner.studies.whatif import whatif

    _check_outputs(csv, plot, as_json)
    keywords = planning.keywords()
    if not (sweep or compare or without or sensitivity):  # Then --forbid is the question.
        without = list(keywords.pop("forbid", ()))
    try:
        with _executor(jobs, scheduler) as executor, progress_bar("studying") as progress:
            study = whatif(
                _subjects(files, planning),
                compare=compare or (),
                without=without or (),
                sweep={key: _range(key, text) for key, text in pairs("--sweep", sweep).items()},
                steps=steps,
                sensitivity=sensitivity,
                weights=_weights(weights, planning),
                executor=executor,
                progress=progress,
                target=planning.target,
                limits=planning.limits(),
                **keywords,
            )
    except Interrupted as stop:
        _give_study(stop.finished, csv, plot, as_json)
        raise
    if not (study.findings or study.failures):
        raise InputError(f"there is nothing to plan in {' or '.join(files)}")
    raise Exit(_give_study(study, csv, plot, as_json))


def _check_outputs(csv: str | None, plot: str | None, as_json: bool) -> None:
    """Before the study, which may take hours."""
    from planner.report.plots import plot_format

    if as_json and csv == "-":
        raise InputError("--json and --csv - both want standard output")
    if csv is not None and csv != "-":
        check_writable(csv)
    if plot is not None:
        plot_format(plot)
        check_writable(plot)
        if csv is not None and os.path.realpath(csv) == os.path.realpath(plot):
            raise InputError(f"--csv and --plot both name {plot}")


def _give_study(study: Study, csv: str | None, plot: str | None, as_json: bool) -> int:
    """Prints and writes it, and returns the exit status."""
    from planner.report.plots import study_plot
    from planner.report.sheets import study_csv
    from planner.report.studies import study_tables

    warn(study.warnings)
    if study.findings:
        if csv is not None:  # First, since after SIGHUP the terminal is gone.
            write(study_csv(study), csv)
        if as_json:
            write_json(study.to_json())
        elif csv != "-":
            show(study_tables(study))
        if plot is not None:
            study_plot(study, plot)
    return _report([(failure.kernel, failure.error) for failure in study.failures])


@with_planning
def batch(
    files: Files,
    planning: Planning,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="FOLDER",
            callback=not_a_dash,
            help="Emit each kernel into it.",
        ),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Plan many kernels in parallel. One that fails is reported, and stops no other."""
    from planner.options import checked_keywords
    from planner.studies.batch import kernels_among, name_of, run_each

    target, limits = planning.target, planning.limits()
    task = partial(_plan_one, checked_keywords(planning.keywords()), output is not None)
    subjects, _ = kernels_among(_subjects(files, planning), limits)
    names = [name_of(subject) for subject in subjects]
    keep = None if output is None else partial(_write_code, output_stems(names, Path(output)))
    try:
        with _executor(jobs, scheduler) as executor, progress_bar("planning") as progress:
            results = run_each(task, subjects, executor, progress, target, limits, keep)
    except Interrupted as stop:
        _give_batch(names, stop.finished, as_json)
        raise
    raise Exit(_give_batch(names, results, as_json))


class _Planned(NamedTuple):
    """All that the command needs, which is far less to send back than a plan."""

    plan: dict[str, Any]
    emitted: str
    warnings: tuple[Notice, ...]


def _plan_one(keywords: Mapping[str, Any], emit: bool, kernel: Plan | Kernel) -> _Planned:
    from planner.pipeline.planning import planned

    plan = planned(kernel, keywords)
    return _Planned(plan.to_json(), plan.emit() if emit else "", plan.warnings)


def _write_code(stems: Mapping[str, Path], name: str, result: _Planned) -> _Planned:
    from planner.studies.batch import EMITTED_SUFFIXES

    suffix = EMITTED_SUFFIXES.get(result.plan["target"], ".planned.mlir")
    path = f"{stems[name]}{suffix}"
    make_folder(stems[name].parent)
    write(result.emitted, path)
    return _Planned({**result.plan, "output": path}, "", result.warnings)


def _give_batch(
    names: Sequence[str], results: Sequence[_Planned | PlannerError], as_json: bool
) -> int:
    """Prints it, and returns the exit status."""
    from planner.report.terminal import table

    members, failures = [], []
    for name, result in zip(names, results, strict=True):
        if isinstance(result, PlannerError):
            status = "interrupted" if isinstance(result, UnfinishedError) else "failed"
            members.append({"kernel": name, "status": status, "error": str(result)})
            failures.append((name, result))
        else:
            warn(result.warnings)
            members.append({"kernel": name, **result.plan})
    if as_json:
        write_json({"format": JSON_FORMAT, "plans": members})
    else:
        columns = ["kernel", "target", "status", "cost", "bound"]
        if any("output" in member for member in members):
            columns.append("output")
        show([table(columns, ([member.get(key) for key in columns] for member in members))])
    return _report(failures)


def _subjects(files: Sequence[str], planning: Planning) -> list[Subject]:
    return [planning.load(file) if file == "-" else file for file in files]


def _weights(words: Words, planning: Planning) -> dict[str, float]:
    from planner.studies.weights import read_weights

    weights: dict[str, float] = {}
    for word in words or ():
        weights |= (
            numbers("--weights", [word]) if "=" in word else read_weights(word, planning.limits())
        )
    return weights


def _range(key: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        raise InputError(f"--sweep {key} takes LOW..HIGH, not {text}") from None
    if "..." in text:
        warn([Notice(f"--sweep {key}={text} is read as {low:g}..{high:g}", hint="write two dots")])
    return low, high


@contextmanager
def _executor(jobs: int | None, scheduler: str | None) -> Iterator[Executor | int | None]:
    if scheduler is None:
        yield jobs
        return
    if jobs is not None:
        raise InputError("--jobs counts local processes, so it does not go with --scheduler")
    try:
        from distributed import Client
    except ImportError:
        hint = 'in a clone of the planner, run: pip install ".[dask]"'
        raise InputError("--scheduler needs Dask", hint=hint) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _report(failures: Sequence[tuple[str, PlannerError]]) -> int:
    """Each failure under its kernel's name. Returns the gravest exit status."""
    unfinished = 0
    for name, error in failures:
        if isinstance(error, UnfinishedError):
            unfinished += 1
        else:
            warn([str(error) if name in str(error) else f"{name}: {error}"])
    if unfinished:
        warn([f"interrupted, with {unfinished} of the kernels not done"])
    return max((error.exit_status for _, error in failures), default=0)
