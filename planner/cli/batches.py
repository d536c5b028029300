"""`whatif` and `batch`: the commands that take many kernels."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Exit, Option

from planner.cli.options import AsJson, Planning, Words, not_a_dash, numbers, pairs, with_planning
from planner.cli.output import progress_bar, show, warn, write, write_json
from planner.errors import InputError, Notice, PlannerError
from planner.pipeline.plain import JSON_FORMAT
from planner.text import make_folder

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from planner.ir import Kernel
    from planner.pipeline.plan import Plan
    from planner.studies.batch import Subject

Files = Annotated[list[str], Argument(metavar="FILE...", help="Kernels, or folders of them.")]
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
    from planner.report.plots import plot_format, study_plot
    from planner.report.sheets import study_csv
    from planner.report.studies import study_tables
    from planner.studies.whatif import whatif

    if plot is not None:
        plot_format(plot)
    if as_json and csv == "-":
        raise InputError("--json and --csv - both want standard output")
    keywords = planning.keywords()
    if not (sweep or compare or without or sensitivity):  # Then --forbid is the question.
        without = list(keywords.pop("forbid", ()))
    with _executor(jobs, scheduler) as executor, progress_bar("studying") as progress:
        study = whatif(
            [planning.load(file) if file == "-" else file for file in files],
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
    warn(study.warnings)
    if not (study.findings or study.failures):
        raise InputError(f"there is nothing to plan in {' or '.join(files)}")
    if study.findings:
        if as_json:
            write_json(study.to_json())
        elif csv != "-":
            show(study_tables(study))
        if csv is not None:
            write(study_csv(study), csv)
        if plot is not None:
            study_plot(study, plot)
    _finish([(failure.kernel, failure.error) for failure in study.failures])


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
    from planner.report.terminal import table
    from planner.studies.batch import EMITTED_SUFFIXES, name_of, run_each

    subjects = _subjects(files, planning)
    names = [name_of(subject) for subject in subjects]
    stems = _stems(names, Path(output)) if output is not None else None
    task = partial(_plan_one, checked_keywords(planning.keywords()), stems is not None)
    with _executor(jobs, scheduler) as executor, progress_bar("planning") as progress:
        results = run_each(task, subjects, executor, progress, planning.target, planning.limits())
    members, failures = [], []
    for name, result in zip(names, results, strict=True):
        try:
            if isinstance(result, PlannerError):
                raise result
            warn(result.warnings)
            if stems is not None:
                make_folder(stems[name].parent)
                suffix = EMITTED_SUFFIXES.get(result.plan["target"], ".planned.mlir")
                write(result.emitted, f"{stems[name]}{suffix}")
            members.append({"kernel": name, **result.plan})
        except PlannerError as error:
            failures.append((name, error))
            members.append({"kernel": name, "status": "failed", "error": str(error)})
    if as_json:
        write_json({"format": JSON_FORMAT, "plans": members})
    else:
        columns = ("kernel", "target", "status", "cost", "bound")
        show([table(columns, ([member.get(key) for key in columns] for member in members))])
    _finish(failures)


class _Planned(NamedTuple):
    """All that the command needs, which is far less to send back than a plan."""

    plan: dict[str, Any]
    emitted: str
    warnings: tuple[Notice, ...]


def _plan_one(keywords: Mapping[str, Any], emit: bool, kernel: Plan | Kernel) -> _Planned:
    from planner.pipeline.planning import planned

    plan = planned(kernel, keywords)
    return _Planned(plan.to_json(), plan.emit() if emit else "", plan.warnings)


def _subjects(files: Sequence[str], planning: Planning) -> list[Subject]:
    from planner.studies.batch import kernels_among

    named = (planning.load(file) if file == "-" else file for file in files)
    return kernels_among(named, planning.limits())[0]


def _stems(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """Where each kernel's output goes, but for its suffix. The inputs' folders are mirrored."""
    paths = {name: Path(name).resolve() for name in names}
    root = Path(os.path.commonpath([path.parent for path in paths.values()]))
    if folder.resolve() == root:
        raise InputError(f"{folder} holds the kernels themselves", hint="emit to another folder")
    owners: dict[Path, set[Path]] = {}
    for path in paths.values():
        owners.setdefault(path.with_suffix(""), set()).add(path)
    return {
        name: folder
        / (p if len(owners[p.with_suffix("")]) > 1 else p.with_suffix("")).relative_to(root)
        for name, p in paths.items()
    }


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


def _finish(failures: Sequence[tuple[str, PlannerError]]) -> None:
    """Report each failure under its kernel's name, and exit with the gravest status."""
    warn(str(error) if name in str(error) else f"{name}: {error}" for name, error in failures)
    if failures:
        raise Exit(max(error.exit_status for _, error in failures))
