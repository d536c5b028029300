"""Runs kernels in the simulator, and compares emitted code with its source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from planner.graph import Kernel
from planner.pipeline.loading import loads
from planner.pipeline.plan import Plan
from planner.pipeline.planning import plan
from planner.simulate import Outcome, Trial, Verification, simulator_for

if TYPE_CHECKING:
    from planner.simulate import Arrays


def run(
    kernel: Kernel,
    inputs: Arrays,
    *,
    function: str | None = None,
    stagger: Sequence[int] | None = None,
) -> Outcome:
    """Execute a kernel, logical or emitted. `inputs` has the keys `arg0`, `arg1`, ..."""
    trial = Trial(function, inputs, stagger=None if stagger is None else tuple(stagger))
    return simulator_for(kernel.target).run(kernel, trial)


def verify(
    subject: Plan | Kernel,
    *,
    emitted: Kernel | str | None = None,
    seed: int = 0,
    inputs: Arrays | None = None,
    function: str | None = None,
    assume: Iterable[str] = (),
    assume_aligned: bool = False,
    stagger: Sequence[int] | None = None,
) -> Verification:
    """Run a kernel and its emitted form on the same seeded data; any difference raises.

    `emitted` is another compiler's output, as text or loaded. A plan brings its own promises.
    """
    kernel = subject.kernel if isinstance(subject, Plan) else subject
    simulator = simulator_for(kernel.target)
    promises = (assume,) if isinstance(assume, str) else tuple(assume)
    if isinstance(subject, Kernel) and emitted is None:
        subject = plan(
            kernel,
            function=function,
            assume=promises,
            assume_aligned=assume_aligned,
            stagger=stagger,
        )
    if isinstance(subject, Plan):
        options = subject._basis.request.options
        function = function or options.function
        promises = tuple(dict.fromkeys((*options.assume, *promises)))
        assume_aligned = assume_aligned or options.assume_aligned
        stagger = stagger or options.stagger
        emitted = subject.emit() if emitted is None else emitted
    if not isinstance(emitted, Kernel):
        emitted = loads(emitted or "", name="<emitted>", target=kernel.target, limits=kernel.limits)
    order = None if stagger is None else tuple(stagger)
    trial = Trial(function, inputs, seed, promises, assume_aligned, order)
    return simulator.verify(kernel, emitted, trial)
