"""Runs kernels in the simulator, and compares emitted code with its source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from planner.arguments import expect
from planner.check import driver
from planner.check.base import Arrays, Outcome, Trial
from planner.check.driver import Verification
from planner.errors import InputError
from planner.ir import Kernel
from planner.options import OPTIONS, Options, checked_keywords
from planner.pipeline.loading import load_emitted
from planner.pipeline.plan import Plan
from planner.pipeline.planning import plan
from planner.pipeline.request import ambiguous, unheeded
from planner.targets.registry import target_named

_INPUTS = "a dictionary of arrays, named arg0, arg1, ..."


def run(
    kernel: Kernel,
    inputs: Arrays,
    *,
    function: str | None = None,
    stagger: Sequence[int] | None = None,
    native: bool = False,
) -> Outcome:
    """Execute a kernel, logical or emitted. `inputs` has the keys `arg0`, `arg1`, ...

    With `native`, a memref kernel is compiled and runs on this CPU, and the outcome also has the
    `seconds` that it took. Triton IR is first planned with the default options.
    """
    expect("run", kernel, Kernel, "a kernel, such as planner.loads(plan.emit())")
    expect("inputs", inputs, Mapping, _INPUTS)
    options = Options(**checked_keywords({"function": function, "stagger": stagger}))
    checker, warnings = target_named(kernel.target).checker(), [*unheeded(kernel, options)]
    if native:
        from planner.targets.memref.check.native import NativeChecker

        checker = NativeChecker()
        if needs_plan(kernel):
            planned = plan(kernel, function=function)
            kernel, warnings = emitted_kernel(planned), [*warnings, *planned.warnings]
    outcome = driver.run(checker, kernel, Trial(_arrays(inputs), options=options))
    return replace(outcome, warnings=(*warnings, *outcome.warnings))


def needs_plan(kernel: Kernel) -> bool:
    """Whether a kernel that is to run natively is still Triton IR."""
    if kernel.target != "memref":
        message = f"only the memref target runs natively, and this kernel is for {kernel.target}"
        raise InputError(message, hint="leave --native out, or give --target memref for Triton IR")
    return any(op.dialect in ("tt", "tts") for top in kernel.ops for op in top.walk())


def emitted_kernel(planned: Plan) -> Kernel:
    return load_emitted(planned.emit(), planned.kernel)


def verify(
    subject: Plan | Kernel,
    *,
    emitted: Kernel | str | None = None,
    seed: int = 0,
    inputs: Arrays | None = None,
    function: str | None = None,
    assume: Iterable[str] = (),
    assume_aligned: bool = False,
    may_alias: bool = False,
    stagger: Sequence[int] | None = None,
) -> Verification:
    """Run a kernel and its emitted form on the same seeded data; any difference raises.

    `emitted` is another compiler's output, as text or loaded. A plan brings its own promises.
    """
    keywords = {name: value for name, value in locals().items() if name in OPTIONS}
    expect("verify", subject, Plan | Kernel, "a plan or a kernel")
    expect("emitted", emitted, Kernel | str | None, "text or a kernel")
    expect("inputs", inputs, Mapping | None, _INPUTS)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed is {seed!r}; it must be a whole number, 0 or more")
    kernel = subject.kernel if isinstance(subject, Plan) else subject
    checker = target_named(kernel.target).checker()
    asked = Options(**checked_keywords(keywords))
    if isinstance(subject, Kernel) and emitted is None:
        subject = plan(kernel, **keywords)
    options = asked
    if isinstance(subject, Plan):
        options = _with_promises(subject._options, asked)
        emitted = subject.emit() if emitted is None else emitted
    if not isinstance(emitted, Kernel):
        emitted = load_emitted(emitted or "", kernel)
    found = driver.verify(checker, kernel, emitted, Trial(_arrays(inputs), int(seed), options))
    return replace(
        found, warnings=(*unheeded(kernel, asked), *ambiguous(kernel, asked), *found.warnings)
    )


def _with_promises(planned: Options, asked: Options) -> Options:
    """A plan's own options, and whatever the call of `verify` adds to them."""
    changes = {name: getattr(asked, name) for name in asked.given()}
    changes["assume"] = tuple(dict.fromkeys((*planned.assume, *asked.assume)))
    return replace(planned, **changes)


def _arrays(inputs: Arrays | None) -> Arrays:
    arrays = {}
    for key, given in (inputs or {}).items():
        try:
            arrays[str(key)] = np.asarray(given)
        except (TypeError, ValueError) as error:
            raise InputError(f"the input {key} is not an array: {error}") from None
    return arrays
