"""Runs one task on many kernels. A kernel that fails, however it fails, loses no other's result.

Files are read here and parsed by the workers, which therefore need no shared disk.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from planner.arguments import expect
from planner.errors import InputError, Interrupted, PlannerError, Source, UnfinishedError
from planner.ir import Kernel
from planner.limits import Limits
from planner.options import checked_keywords
from planner.pipeline.loading import kernel_source, loads
from planner.pipeline.plan import Plan
from planner.pipeline.planning import planned
from planner.signals import holding_ctrl_c, serve
from planner.text import read_source

Subject = Plan | Kernel | str | os.PathLike[str]
Progress = Callable[[int, int], None]
"""Is told how many steps are done, and of how many."""
Result = TypeVar("Result")
Job = Callable[[], Any]

EMITTED_SUFFIXES = {"ascend": ".vpto.mlir", "spyre": ".ktir", "custom": ".schedule.json"}
_KERNEL_SUFFIXES = (".json", ".ktir", ".mlir", ".pto", ".ttir")


def plan_many(
    kernels: Iterable[Subject],
    *,
    executor: Executor | int | None = None,
    progress: Progress | None = None,
    target: str | None = None,
    limits: Limits | None = None,
    **keywords: Any,
) -> list[Plan | PlannerError]:
    """For each kernel or path in turn, its plan or the error that stopped it.

    `executor` may be a number of local processes; by default there is one for each core.
    After Ctrl-C, the `KeyboardInterrupt` has the list so far as its `finished`.
    """
    task = partial(planned, keywords=checked_keywords(keywords))
    return run_each(task, _listed(kernels), executor, progress, target, limits)


def name_of(subject: Subject) -> str:
    subject = subject.kernel if isinstance(subject, Plan) else subject
    return subject.source.name if isinstance(subject, Kernel) else str(subject)


def kernels_among(
    subjects: Subject | Iterable[Subject], limits: Limits | None
) -> tuple[list[Subject], list[str]]:
    """Each folder gives way to the kernels in it. Also returns the JSON files that are none."""
    opened: list[Subject] = []
    skipped: list[str] = []
    for subject in _listed(subjects):
        # `Path` would take "" for the current folder, and raise on a name that is too long.
        if isinstance(subject, Plan | Kernel) or not os.path.isdir(subject):  # noqa: PTH112
            opened.append(subject)
            continue
        paths = (path for path in sorted(Path(subject).rglob("*")) if path.is_file())
        found = [path for path in paths if path.suffix.lower() in _KERNEL_SUFFIXES]
        others = {path: None for path in found if _is_other_data(path, limits or Limits())}
        if len(found) == len(others):
            hint = f"name the files, or end them in {', '.join(_KERNEL_SUFFIXES)}"
            raise InputError(f"the folder {subject} holds no kernels", hint=hint)
        opened += [path for path in found if path not in others]
        skipped += map(str, others)
    return opened, skipped


def _is_other_data(path: Path, limits: Limits) -> bool:
    """Such as a saved plan or a test's settings. A broken file may be a graph, so it is not."""
    if path.suffix.lower() != ".json":
        return False
    try:
        source = read_source(path, limits)
        limits.check_words(sum(map(source.text.count, ",[{")), source.at(0))
        data = json.loads(source.text)
    except (PlannerError, ValueError, RecursionError):
        return False
    return isinstance(data, dict) and not ("ops" in data or {"target", "inputs"} <= data.keys())


def _listed(subjects: Subject | Iterable[Subject]) -> list[Subject]:
    several = isinstance(subjects, Iterable) and not isinstance(subjects, str)
    listed: list[Any] = list(subjects) if several else [subjects]  # type: ignore[arg-type]
    for subject in listed:
        expect("a batch", subject, Plan | Kernel | str | os.PathLike, "kernels, plans and paths")
    return listed


@contextmanager
def local_processes(count: int) -> Iterator[Executor]:
    """Unlike the standard pool, it neither forks a threaded process nor runs `__main__` again.

    An exception kills the workers, so that Ctrl-C does not wait for a long solve.
    """
    from loky import ProcessPoolExecutor

    # Each worker has a core to itself, so threads of linear algebra would only slow its start.
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    pool = ProcessPoolExecutor(count, initializer=serve, initargs=(os.getpid(),), env=environment)
    try:
        with holding_ctrl_c():
            pool.submit(int)  # The first job starts the workers.
        yield pool
        pool.shutdown()
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def run_each(
    task: Callable[[Plan | Kernel], Result],
    subjects: Sequence[Subject],
    executor: Executor | int | None,
    progress: Progress | None,
    target: str | None,
    limits: Limits | None,
    keep: Callable[[str, Result], Result] | None = None,
) -> list[Result | PlannerError]:
    """`keep` gets each kernel's name and result as soon as that is there, in this process.

    What it returns, or the `PlannerError` that it raises, takes the result's place.
    """
    if isinstance(executor, int) and executor < 1:
        raise InputError(f"the number of processes is {executor}; it must be 1 or more")
    if not (executor is None or isinstance(executor, int) or hasattr(executor, "submit")):
        raise InputError(f"executor takes an Executor or a number, not {type(executor).__name__}")
    limits = limits or Limits()
    batch = _Batch([name_of(subject) for subject in subjects], progress, keep)
    jobs: dict[int, Job] = {}
    try:
        for index, subject in enumerate(subjects):
            try:
                jobs[index] = partial(_attempt, task, _read(subject, limits), target, limits)
            except PlannerError as error:
                batch.finish(index, error)
        batch.run(jobs, executor)
    except KeyboardInterrupt:
        raise Interrupted(batch.in_order()) from None
    return batch.in_order()


def _read(subject: Subject, limits: Limits) -> Plan | Kernel | Source:
    return subject if isinstance(subject, Plan | Kernel) else kernel_source(subject, limits)


def _attempt(
    task: Callable[[Plan | Kernel], Result],
    subject: Plan | Kernel | Source,
    target: str | None,
    limits: Limits,
) -> Result | PlannerError:
    try:
        if isinstance(subject, Source):
            subject = loads(subject.text, name=subject.name, target=target, limits=limits)
        return task(subject)
    except PlannerError as error:
        return error


class _Batch(Generic[Result]):
    """The results so far. Jobs and results are keyed by their kernel's place in the batch."""

    def __init__(
        self,
        names: Sequence[str],
        progress: Progress | None,
        keep: Callable[[str, Result], Result] | None,
    ) -> None:
        self._names = names
        self._progress = progress
        self._keep = keep
        self._results: dict[int, Result | PlannerError] = {}

    def in_order(self) -> list[Result | PlannerError]:
        return [
            self._results.get(index, UnfinishedError(f"interrupted before {name} was done"))
            for index, name in enumerate(self._names)
        ]

    def finish(self, index: int, result: Result | PlannerError) -> None:
        if self._keep and not isinstance(result, PlannerError):
            try:
                result = self._keep(self._names[index], result)
            except PlannerError as error:
                result = error
        self._results[index] = result
        if self._progress:
            self._progress(len(self._results), len(self._names))

    def run(self, jobs: Mapping[int, Job], executor: Executor | int | None) -> None:
        if executor is not None and not isinstance(executor, int):
            self._run_on_callers(jobs, executor)
        elif len(jobs) == 1:
            for index, job in jobs.items():
                self.finish(index, job())
        elif jobs:
            from loky import cpu_count

            self._run_locally(jobs, executor or cpu_count())

    def _run_on_callers(self, jobs: Mapping[int, Job], executor: Executor) -> None:
        """A cluster that loses a worker may fail jobs that did no wrong, so each has two tries.

        The executor is not ours to stop, but what it has not started can be taken back.
        """
        futures: list[Future[Any]] = []
        try:
            faults = self._run_on(jobs, executor, futures)
            lost = self._run_on({index: jobs[index] for index in faults}, executor, futures)
            self._give_up({index: faults[index] for index in lost})
        finally:
            for future in futures:
                future.cancel()

    def _run_locally(self, jobs: Mapping[int, Job], processes: int) -> None:
        """A worker that dies breaks its pool. Those that might have been running then run alone."""
        pending = list(jobs)
        while pending:
            with local_processes(min(processes, len(pending))) as pool:
                faults = self._run_on({index: jobs[index] for index in pending}, pool, [])
            pending = [index for index in pending if isinstance(faults.get(index), BrokenExecutor)]
            self._give_up({index: faults[index] for index in faults.keys() - pending})
            suspects, pending = pending[:processes], pending[processes:]
            for index in suspects:
                with local_processes(1) as pool:
                    self._give_up(self._run_on({index: jobs[index]}, pool, []))

    def _run_on(
        self, jobs: Mapping[int, Job], executor: Executor, futures: list[Future[Any]]
    ) -> dict[int, Exception]:
        """Adds to `futures`, and returns what was raised for each job that gave no result."""
        faults: dict[int, Exception] = {}
        places: dict[Future[Any], int] = {}
        for index, job in jobs.items():
            try:
                futures.append(executor.submit(job))
                places[futures[-1]] = index
            except Exception as fault:
                faults[index] = fault
        for future in as_completed(places):
            try:
                result = future.result()
            except Exception as fault:
                faults[places[future]] = fault
            else:
                self.finish(places[future], result)
        return faults

    def _give_up(self, faults: Mapping[int, Exception]) -> None:
        for index, fault in faults.items():
            name = self._names[index]
            if isinstance(fault, BrokenExecutor):
                self.finish(index, PlannerError(f"a worker died before {name} was done"))
            else:
                self.finish(index, PlannerError(f"{name} failed: {fault!r}"))
