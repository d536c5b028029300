"""A plan's `device_layouts` are enough to lay tensors out. torch-spyre is a stand-in here."""

import sys
from enum import Enum
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import NamedTuple

import numpy as np
import pytest

import planner

torch = pytest.importorskip("torch")


class Decoder(torch.nn.Module):
    """One step, with a tied embedding, a cache, and extents that leave sticks partly empty."""

    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(100, 128)
        self.gain = torch.nn.Parameter(torch.rand(128))
        self.head = torch.nn.Linear(128, 100, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("cache", torch.randn(2, 70, 64), persistent=False)

    def forward(self, tokens, slots):
        x = (self.embed(tokens) * self.gain).view(3, 2, 64).transpose(0, 1)
        self.cache.index_copy_(1, slots, x)
        mixed = (x @ self.cache.mT / 8).softmax(-1) @ self.cache
        return self.head(mixed.transpose(0, 1).reshape(3, 128) / 8)


@pytest.fixture(scope="module")
def inputs():
    return {"tokens": torch.tensor([7, 99, 0]), "slots": torch.tensor([69, 4, 5])}


@pytest.fixture
def model():
    torch.manual_seed(0)
    return Decoder().half()


@pytest.fixture(scope="module")
def plan(inputs):
    return planner.plan(planner.from_torch(Decoder().half(), inputs))


def host_offsets(layout):
    """For each element of the device array, where it is in the contiguous host tensor."""
    assert layout["element_arrangement"] == "STANDARD"
    steps = np.maximum(layout["stride_map"], 0)
    return np.tensordot(steps, np.indices(layout["device_size"]), 1).ravel()


def packed(tensor, layout):
    """Padding holds whatever lies at its offset."""
    dtype = {"SEN169_FP16": np.float16, "IEEE_INT32": np.int32}[layout["device_dtype"]]
    return tensor.detach().numpy().astype(dtype).take(host_offsets(layout), mode="clip")


def unpacked(data, layout, shape):
    """For a stick on the last dimension. Lanes past its extent are padding."""
    offsets, lanes = host_offsets(layout), layout["device_size"][-1]
    steps = layout["stride_map"][:-1]
    stick_axis = len(steps) - 1 - steps[::-1].index(lanes)
    sticks = np.indices(layout["device_size"])[stick_axis].ravel()
    is_live = sticks * lanes + np.arange(len(offsets)) % lanes < shape[-1]
    host = np.zeros(shape, np.float16)
    host.flat[offsets[is_live]] = data.view(np.float16)[is_live]
    return host


def test_the_kernel_runs_on_bytes_packed_from_the_layouts_alone(plan, model, inputs):
    (function,) = plan.to_json()["functions"]
    tensors = {**inputs, **model.state_dict(), "cache": model.cache}
    buffers, outputs = {}, {}
    for at, argument in enumerate(function["device_arguments"]):
        layout = function["device_layouts"][argument["layout"]]
        if argument["role"] == "input":
            array = packed(tensors[argument["tensor"]], layout)
        else:
            array, outputs[f"arg{at}"] = (
                np.zeros(np.prod(layout["device_size"]), np.float16),
                layout,
            )
        buffers[f"arg{at}"] = array.view(np.uint8)
    found = planner.run(planner.loads(plan.emit()), buffers).outputs
    with torch.no_grad():
        logits = model(**inputs)
    for (key, layout), expected in zip(outputs.items(), (model.cache, logits), strict=True):
        result = unpacked(found[key], layout, expected.shape)
        np.testing.assert_allclose(result, expected.numpy(), rtol=2e-2, atol=1e-2)


@pytest.mark.parametrize("form", ["exported", "functional", "functional in a file"])
def test_a_cache_that_is_an_argument_has_its_positions_outermost(form, tmp_path):
    class Step(torch.nn.Module):
        def forward(self, cache, slot, row, weights):
            cache.index_copy_(2, slot, row)
            return weights @ cache

    cache, row = torch.zeros(1, 2, 128, 128).half(), torch.zeros(1, 2, 1, 128).half()
    program = torch.export.export(Step(), (cache, torch.tensor([5]), row, row.clone()))
    if form != "exported":
        program = program.run_decompositions({})
    torch.export.save(program, tmp_path / "step.pt2")
    kernel = planner.load(tmp_path / "step.pt2") if "file" in form else planner.from_torch(program)
    plan = planner.plan(kernel)
    (function,) = plan.to_json()["functions"]
    assert function["device_shapes"]["cache"] == [128, 2, 2, 1, 64]
    assert len(kernel.functions[0].result_types) == 2
    assert not {"host", "barrier"} & {op.name for op in kernel.functions[0].walk()}
    planner.verify(plan)


class Layout(NamedTuple):
    device_size: list
    stride_map: list
    device_dtype: Enum
    element_arrangement: Enum

    def as_json(self):
        names = {key: getattr(self, key).name for key in ("device_dtype", "element_arrangement")}
        return self._asdict() | names


@pytest.fixture
def layout_of(monkeypatch):
    """Stands in for torch-spyre, and tells which layout a tensor was sent with."""
    for name in ("torch_spyre", "torch_spyre._C"):
        native = module_from_spec(ModuleSpec(name, None))
        monkeypatch.setitem(sys.modules, name, native)
    native.SpyreTensorLayout = Layout
    native.DataFormats = Enum("DataFormats", "SEN169_FP16 SEN143_FP8 IEEE_FP32 IEEE_INT32")
    native.ElementArrangement = Enum("ElementArrangement", "STANDARD QFP8WT")
    layouts, real_to = {}, torch.Tensor.to

    def to(self, *target, device_layout=None, **options):
        if target != ("spyre",):
            return real_to(self, *target, **options)
        assert self.is_contiguous()
        moved = self.clone()
        layouts[moved.data_ptr()] = (moved, device_layout)
        return moved

    monkeypatch.setattr(torch.Tensor, "to", to)
    return lambda tensor: layouts[tensor.data_ptr()][1].as_json()


def test_weights_caches_and_inputs_are_moved_in_their_layouts(plan, model, inputs, layout_of):
    layouts = plan.to_json()["functions"][0]["device_layouts"]
    before = model.state_dict()
    moved = planner.to_device(plan, model, inputs)
    assert set(moved) == {*before, "cache", *inputs}
    assert {name: layout_of(tensor) for name, tensor in moved.items()} == {
        name: layouts[name] for name in moved
    }
    for name, weight in model.named_parameters():
        assert layout_of(weight) == layouts[name]
        assert torch.equal(weight, before[name])
    assert layout_of(model.embed.weight) != layout_of(model.head.weight)
    assert layout_of(model.cache)["device_size"][0] == 70
    assert set(planner.to_device(plan, inputs=inputs)) == set(inputs)


def test_weights_that_are_tied_and_in_one_layout_stay_tied(model, inputs, layout_of):
    layouts = dict.fromkeys(("embed.weight", "head.weight"), "STANDARD")
    planner.to_device(planner.plan(planner.from_torch(model, inputs, layouts=layouts)), model)
    assert model.embed.weight is model.head.weight
    assert layout_of(model.head.weight)["device_size"] == [2, 100, 64]


def test_a_weight_that_is_sent_twice_has_two_keys(layout_of):
    class Both(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) @ self.weight

    model = Both(128, 256, bias=False).half()
    plan = planner.plan(planner.from_torch(model, torch.ones(8, 128).half()))
    moved = planner.to_device(plan, model)
    assert set(moved) == {"weight", "weight#2"}
    assert layout_of(model.weight) == layout_of(moved["weight"]) != layout_of(moved["weight#2"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: (model, {"token": torch.ones(3)}), "did you mean tokens"),
        (lambda model: (model, {"tokens": torch.ones(4).long()}), r"tokens is i32 \[4\], but"),
        (lambda model: (model.float(), {}), "is f32 .* but was planned as f16"),
        (lambda model: (model.head, {}), "none of this module's tensors"),
        (lambda model: (model.state_dict(), {}), "takes an nn.Module"),
    ],
)
def test_tensors_that_were_not_planned_are_refused(plan, model, layout_of, change, message):
    with pytest.raises(planner.InputError, match=message):
        planner.to_device(plan, *change(model))
    assert model.embed.weight is model.head.weight


def test_a_free_weight_is_not_staggered_unless_the_user_frees_it(layout_of):
    class Widened(torch.nn.Embedding):
        def forward(self, tokens):
            return super().forward(tokens).float()

    model, tokens = Widened(50, 128).half(), torch.arange(4)
    plan = planner.plan(planner.from_torch(model, tokens))
    freed = planner.plan(planner.from_torch(model, tokens, layouts={"weight": "any"}))
    assert freed.cost < plan.cost
    planner.to_device(plan, model)
    assert layout_of(model.weight)["element_arrangement"] == "STANDARD"


def test_a_stagger_cannot_be_sent(model, inputs, layout_of):
    plan = planner.plan(planner.from_torch(model, inputs, layouts={"gain": "FP32_TO_DL16"}))
    with pytest.raises(planner.InputError, match="gain is planned as FP32_TO_DL16"):
        planner.to_device(plan, model)


def test_without_torch_spyre_the_error_says_so(plan, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_spyre", None)
    with pytest.raises(planner.InputError, match="needs torch-spyre"):
        planner.to_device(plan, model)
