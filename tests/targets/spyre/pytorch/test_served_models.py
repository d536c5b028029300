"""Tiny configurations of served models plan, verify and match PyTorch. See docs/pytorch.md."""

import json
import re

import numpy as np
import pytest

import planner

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SIZES = {
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "initializer_range": 0.06,  # Large enough that every part of a layer shows in its result.
}
DECODER = {**SIZES, "vocab_size": 320, "use_cache": False}


def tokens(count):
    return torch.randint(320, (1, count))


def granite():
    heads = {"hidden_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.GraniteConfig(
        **DECODER | heads, attention_multiplier=0.125, tie_word_embeddings=True
    )
    positions = torch.cat((torch.arange(20), torch.arange(17)))[None]  # Two packed sequences.
    inputs = {"input_ids": tokens(37), "position_ids": positions}
    return transformers.GraniteForCausalLM(config), inputs


def granite_moe():
    config = transformers.GraniteMoeConfig(
        **DECODER, attention_multiplier=0.125, num_local_experts=4, num_experts_per_tok=2
    )
    return transformers.GraniteMoeForCausalLM(config), {"input_ids": tokens(16)}


def bert():
    inputs = {"input_ids": tokens(16), "attention_mask": (torch.arange(16) < 12).long()[None]}
    return transformers.BertModel(transformers.BertConfig(**SIZES, vocab_size=320)), inputs


def t5():
    config = transformers.T5Config(
        d_model=128, d_ff=128, num_heads=2, num_layers=1, vocab_size=320, use_cache=False
    )
    inputs = {"input_ids": tokens(16), "decoder_input_ids": tokens(8)}
    return transformers.T5ForConditionalGeneration(config), inputs


def vit():
    config = transformers.ViTConfig(**SIZES, image_size=32, patch_size=8)
    return transformers.ViTModel(config), {"pixel_values": torch.randn(1, 3, 32, 32).half()}


def host_steps(plan):
    """The ATen op behind each step on the host, and each value whose stick the host moves."""
    (function,) = plan.to_json()["functions"]
    steps, moves = (
        [entry for entry in function[key] if "unsupported host" in entry["instructions"]]
        for key in ("steps", "conversions")
    )
    ops = {re.search(r"\(aten\.(\w+)\)", step["origin"]).group(1) for step in steps}
    return ops | {move["value"] for move in moves}


def input_arrangements(plan):
    (function,) = plan.to_json()["functions"]
    keys = (entry["layout"] for entry in function["device_arguments"] if entry["role"] == "input")
    return {function["device_layouts"][key]["element_arrangement"] for key in keys}


def assert_close(found, expected):
    """Upstream's tolerance for DL16, for results of about unit size."""
    expected = expected.double().numpy()
    scale = max(1, expected.std())
    np.testing.assert_allclose(found, expected, rtol=2e-2, atol=2e-2 * scale)


@pytest.mark.parametrize(
    ("build", "on_the_host"),
    [
        (granite, {"cos", "sin", "position_ids"}),
        (granite_moe, {"cos", "sin", "topk", "sort", "floor_divide", "histc"}),
        (bert, set()),
        (t5, {"log"}),
        (vit, {"conv2d"}),
    ],
)
def test_a_tiny_model(outputs_of, build, on_the_host):
    torch.manual_seed(0)
    model, inputs = build()
    kernel = planner.from_torch(model.half().eval(), inputs)
    plan = planner.plan(kernel)
    assert host_steps(plan) == on_the_host
    assert input_arrangements(plan) == {"STANDARD"}, "to_device cannot send a stagger"
    assert plan.status == "optimal"
    planner.verify(plan)
    with torch.no_grad():
        expected = model(**inputs).to_tuple()
    found = outputs_of(kernel, model, list(inputs.values()), plan.emit())
    for result, wanted in zip(found, expected, strict=True):
        assert_close(result, wanted)


def test_explicit_positions_may_have_any_layout():
    model, inputs = granite()
    kernel = planner.from_torch(model.half().eval(), inputs, layouts={"position_ids": "any"})
    plan = planner.plan(kernel)
    assert (host_steps(plan), input_arrangements(plan)) == ({"cos", "sin"}, {"STANDARD"})


def test_granite_decodes_with_a_static_cache(outputs_of, tmp_path):
    from transformers.integrations import executorch

    torch.manual_seed(0)
    model = granite()[0].half().eval()
    model.config.use_cache = True
    model.generation_config = transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": 64},
    )
    program = executorch.convert_and_export_with_cache(model, strict=False)
    kernel = planner.from_torch(program)
    assert "broadcast" not in {op.name for op in kernel.functions[0].walk()}, "K or V is copied"
    plan = planner.plan(kernel)
    assert plan.status == "optimal"
    assert (host_steps(plan), input_arrangements(plan)) == ({"cos", "sin"}, {"STANDARD"})
    planner.verify(plan)

    function = plan.to_json()["functions"][0]
    outputs = [entry for entry in function["device_arguments"] if entry["role"] == "output"]
    for name, written in zip(("key_cache_0", "value_cache_0"), outputs, strict=False):
        assert function["device_layouts"][name]["device_size"] == [64, 2, 1, 1, 64]
        assert function["device_layouts"][written["layout"]] == function["device_layouts"][name]

    step = program.module()
    for position in range(5):
        step(input_ids=tokens(1), cache_position=torch.tensor([position]))
    inputs = {"input_ids": tokens(1), "cache_position": torch.tensor([5])}
    found = outputs_of(kernel, step, list(inputs.values()), plan.emit())
    with torch.no_grad():
        logits = step(**inputs)
    state = [step.get_buffer(f"{name}_0") for name in ("key_cache", "value_cache")]
    assert state[0][0, :, 5].any() and not state[0][0, :, 6].any()
    for result, wanted in zip(found, (*state, torch.tensor(6), logits), strict=True):
        assert_close(result, wanted.detach())

    torch.export.save(program, tmp_path / "kernel.pt2")
    saved = planner.load(tmp_path / "kernel.pt2")
    assert json.loads(saved.source.text) == json.loads(kernel.source.text)
