"""Runs kernels in the simulator, and compares emitted code with its source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

from planner.check import Outcome, Trial, Verification, simulator_for
from planner.errors import InputError
from planner.ir import Kernel
from planner.pipeline.arguments import expect
from planner.pipeline.loading import loads
from planner.pipeline.plan import Plan
from planner.pipeline.planning import plan
from planner.pipeline.request import checked_keywords

if TYPE_CHECKING:
    from planner.check import Arrays

_INPUTS = "a dictionary of arrays, named arg0, arg1, ..."


def run(
    kernel: Kernel,
    inputs: Arrays,
    *,
    function: str | None = None,
    stagger: Sequence[int] | None = None,
) -> Outcome:
    """Execute a kernel, logical or emitted. `inputs` has the keys `arg0`, `arg1`, ..."""
    expect("run", kernel, Kernel, "a kernel, such as planner.loads(plan.emit())")
    expect("inputs", inputs, Mapping, _INPUTS)
    trial = Trial(inputs=inputs, **checked_keywords({"function": function, "stagger": stagger}))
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
    expect("verify", subject, Plan | Kernel, "a plan or a kernel")
    expect("emitted", emitted, Kernel | str | None, "text or a kernel")
    expect("inputs", inputs, Mapping | None, _INPUTS)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed is {seed!r}; it must be a whole number, 0 or more")
    kernel = subject.kernel if isinstance(subject, Plan) else subject
    simulator = simulator_for(kernel.target)
    terms = checked_keywords(
        {
            "function": function,
            "assume": assume,
            "assume_aligned": assume_aligned,
            "stagger": stagger,
        }
    )
    if isinstance(subject, Kernel) and emitted is None:
        subject = plan(kernel, **terms)
    if isinstance(subject, Plan):
        request = subject._basis.request
        promises = tuple(dict.fromkeys((*request.assume, *terms["assume"])))
        terms = {name: given or getattr(request, name) for name, given in terms.items()}
        terms["assume"] = promises
        emitted = subject.emit() if emitted is None else emitted
    if not isinstance(emitted, Kernel):
        emitted = loads(emitted or "", name="<emitted>", target=kernel.target, limits=kernel.limits)
    return simulator.verify(kernel, emitted, Trial(inputs=inputs, seed=seed, **terms))
