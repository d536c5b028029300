import numpy as np
import pytest

import planner


@pytest.fixture
def as_module():
    """Wraps a function of `x`, or of `x` and `y`."""
    torch = pytest.importorskip("torch")

    class Function(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, x, y=None):
            return self.function(x) if y is None else self.function(x, y)

    return Function


@pytest.fixture
def outputs_of():
    """Runs a kernel, or its emitted text, on a module's inputs and weights."""

    def run(kernel, module, inputs, emitted=None):
        weights = {**module.state_dict(), **dict(module.named_buffers())}
        names = [argument.name for argument in kernel.functions[0].arguments]
        tensors = [*inputs, *(weights[name] for name in names[len(inputs) :])]
        arrays = {
            f"arg{at}": (x.float() if x.is_floating_point() else x).detach().numpy()
            for at, x in enumerate(tensors)
        }
        outcome = planner.run(kernel if emitted is None else planner.loads(emitted), arrays)
        return [np.asarray(array, np.float64) for array in outcome.outputs.values()]

    return run
