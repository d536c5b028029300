"""In a `torch.compile` backend, weights arrive as arguments and are still known as weights."""

import pytest

import planner

torch = pytest.importorskip("torch")


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.Sequential(torch.nn.Linear(64, 64))
        self.register_buffer("mix", torch.ones(64, 64))

    def forward(self, x):
        return self.blocks(x) @ self.mix


def layouts_in_backend(function, wrap=lambda backend: backend):
    kernels = []

    def backend(graph, example_inputs):
        kernels.append(planner.from_torch(graph, example_inputs))
        return graph.forward

    torch.compiler.reset()
    with torch.no_grad():
        torch.compile(function, backend=wrap(backend))(torch.ones(8, 64).half())
    (kernel,) = kernels
    return {value.name: value.attributes["layout"] for value in kernel.functions[0].arguments}


def test_weights_have_their_names_in_the_state_dict():
    assert layouts_in_backend(Layer().half()) == {
        "blocks.0.weight": "any",
        "blocks.0.bias": "STANDARD@0",
        "x": "STANDARD@1",
        "mix": "any",
    }


def test_a_function_of_two_modules_tells_their_weights_apart():
    first, second = Layer().half(), Layer().half()
    layouts = layouts_in_backend(lambda x: second(first(x)))
    assert layouts["first.blocks.0.weight"] == layouts["second.blocks.0.weight"] == "any"


def test_after_aot_autograd_weights_are_known_by_position():
    from torch._dynamo.backends.common import aot_autograd

    layouts = layouts_in_backend(Layer().half(), lambda backend: aot_autograd(fw_compiler=backend))
    assert list(layouts.values()) == ["any", "STANDARD@0", "STANDARD@1", "any"]


def test_a_parameter_that_is_passed_is_a_weight(as_module):
    x = torch.ones(64, 64).half()
    kernel = planner.from_torch(as_module(torch.matmul), (x, torch.nn.Parameter(x.clone())))
    assert [value.attributes["layout"] for value in kernel.functions[0].arguments] == [
        "STANDARD@1",
        "any",
    ]
