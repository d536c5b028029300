import inspect
import json

import numpy as np
import pytest

import planner

torch = pytest.importorskip("torch")


class RMSNorm(torch.nn.Module):
    def __init__(self, hidden=256, dtype=torch.float16):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(hidden, dtype=dtype))

    def forward(self, x):
        input_dtype = x.dtype
        x = x.to(torch.float32)
        variance = x.pow(2).mean(-1, keepdim=True)
        x = x * torch.rsqrt(variance + 1e-6)
        return self.weight * x.to(input_dtype)


def halves(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).half()


def summary(plan):
    return plan.to_json()["functions"][0]


def ops(kernel, name):
    return [op for op in kernel.functions[0].walk() if op.name == name]


@pytest.fixture
def checked_plan(outputs_of):
    """Plans a module, and holds the emitted kernel to PyTorch at upstream's tolerance for DL16."""

    def plan(module, *inputs, **options):
        kernel = planner.from_torch(module, inputs, **options)
        result = planner.plan(kernel)
        assert result.status == "optimal"
        assert not ops(kernel, "barrier")
        (found,) = outputs_of(kernel, module, inputs, result.emit())
        with torch.no_grad():
            expected = module(*inputs).double().numpy()
        np.testing.assert_allclose(found, expected, rtol=2e-2, atol=1e-2)
        return result

    return plan


@pytest.mark.parametrize(
    ("dtype", "layout", "rearrangements"),
    [
        (torch.float16, "STANDARD", 0),
        (torch.float16, "FP32_TO_DL16", 1),
        (torch.float32, "STANDARD", 0),
        (torch.float32, "DL16_TO_FP32", 1),
    ],
)
def test_the_four_rmsnorm_scenarios(checked_plan, dtype, layout, rearrangements):
    plan = checked_plan(RMSNorm(dtype=dtype), halves(64, 256).to(dtype), layouts={"x": layout})
    assert len(summary(plan)["conversions"]) == rearrangements


# The cases behind torch-spyre's issues, and the conversions that each needs.
REPORTS = {
    "4393 upcast output": (lambda x: x.float(), (4, 128), 1),
    "3999 round trip": (lambda x: (x.float() + 1).half(), (2, 96), 0),
    "4014 partial stick": (lambda x: x.float().sum(-1, keepdim=True), (8, 10), 1),
    "2848 transposed upcast": (lambda x: x.T.float(), (64, 128), 2),
    "4475 slice of QKV": (lambda x: (x.split(128, -1)[1].float() * 2).half(), (4, 384), 0),
}


@pytest.mark.parametrize("report", REPORTS)
def test_upstream_report(checked_plan, as_module, report):
    function, shape, conversions = REPORTS[report]
    plan = checked_plan(as_module(function), halves(*shape))
    assert len(summary(plan)["conversions"]) == conversions


def test_upstream_report_4103_norm_of_a_sum(checked_plan):
    class Residual(RMSNorm):
        def forward(self, x, y):
            return super().forward(x + y)

    assert not summary(checked_plan(Residual(), halves(4, 256), halves(4, 256).flip(1)))[
        "conversions"
    ]


def llama_config(attention, heads=2):
    transformers = pytest.importorskip("transformers")
    return transformers.LlamaConfig(
        hidden_size=128,
        intermediate_size=256,
        vocab_size=320,
        num_attention_heads=heads,
        num_key_value_heads=1,
        num_hidden_layers=2,
        initializer_range=0.06,  # Large enough that every part of a layer shows in its result.
        use_cache=False,
        attn_implementation=attention,
    )


@pytest.mark.parametrize(("attention", "heads"), [("sdpa", 2), ("eager", 8)])
def test_a_llama_decoder_layer(checked_plan, attention, heads):
    config = llama_config(attention, heads)
    from transformers.models.llama.modeling_llama import LlamaDecoderLayer, LlamaRotaryEmbedding

    class Layer(LlamaDecoderLayer):
        def forward(self, x, mask, cos, sin):
            return super().forward(x, attention_mask=mask, position_embeddings=(cos, sin))

    torch.manual_seed(0)
    x, mask = halves(1, 40, 128), torch.full((1, 1, 40, 40), -65504.0).triu(1).half()
    cos, sin = LlamaRotaryEmbedding(config)(x, torch.arange(40)[None])
    planner.verify(checked_plan(Layer(config, 0).half().eval(), x, mask, cos, sin))


def test_a_whole_llama(checked_plan):
    config = llama_config("sdpa", heads=4)
    from transformers import LlamaForCausalLM

    class Logits(LlamaForCausalLM):
        def forward(self, input_ids):
            return super().forward(input_ids).logits

    torch.manual_seed(0)
    checked_plan(Logits(config).half().eval(), torch.randint(320, (1, 16)))


@pytest.mark.parametrize("stored", [torch.float8_e4m3fn, torch.float16])
def test_an_fp8_linear_layer(stored):
    class Quantised(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", halves(64, 128).to(stored))

        def forward(self, x):
            a, b = (operand.to(torch.float8_e4m3fn) for operand in (x, self.weight))
            return torch._scaled_mm(a, b.T, torch.tensor(0.5), torch.tensor(3.0), out_dtype=x.dtype)

    plan = planner.plan(planner.from_torch(Quantised(), halves(8, 128)))
    assert {"QFP8CH", "QFP8WT"} <= {value["layout"] for value in summary(plan)["values"]}
    planner.verify(plan)


def test_meta_tensors_give_the_same_graph():
    real = planner.from_torch(RMSNorm(), (halves(8, 256),))
    with torch.device("meta"):
        meta = planner.from_torch(RMSNorm(), {"x": torch.empty(8, 256, dtype=torch.float16)})
    assert meta.source.text == real.source.text


def test_steps_and_repairs_name_their_node_and_line():
    kernel = planner.from_torch(RMSNorm(), halves(8, 256), layouts={"x": "FP32_TO_DL16"})
    lines, first = inspect.getsourcelines(RMSNorm.forward)
    line = first + next(at for at, text in enumerate(lines) if "rsqrt" in text)
    function = summary(planner.plan(kernel))
    origins = {step["value"]: step["origin"] for step in function["steps"]}
    assert origins["rsqrt"] == f"rsqrt (aten.rsqrt) at {__file__}:{line}"
    assert all(__file__ in origin for origin in origins.values())
    assert [__file__ in repair["origin"] for repair in function["conversions"]] == [True]


def test_the_models_own_casts_stay_under_relaxed(as_module):
    kernel = planner.from_torch(
        as_module(lambda x: x.to(torch.float32).exp().half()), halves(4, 64)
    )
    assert planner.plan(kernel, precision="relaxed").emit().count("numeric_cast") == 2


def test_an_op_with_no_rule_is_a_step_on_the_host(checked_plan, as_module):
    plan = checked_plan(as_module(lambda x: x.float().sort(-1).values), halves(4, 64))
    assert any("aten.sort" in warning.message for warning in plan.warnings)
    planner.verify(plan)
    with pytest.raises(planner.NoPlanError):
        planner.plan(plan.kernel, forbid=["host"])


def test_an_op_with_no_meaning_is_a_named_barrier(as_module):
    kernel = planner.from_torch(as_module(lambda x: x.float().bernoulli()), halves(4, 64))
    plan = planner.plan(kernel)
    assert any("aten.bernoulli" in warning.message for warning in plan.warnings)
    layouts = {value["name"]: value["layout"] for value in summary(plan)["values"]}
    assert layouts["bernoulli"] == "STANDARD"
    assert len(summary(plan)["conversions"]) == 1
    with pytest.raises(planner.NotCheckedError, match=r"aten\.bernoulli"):
        planner.verify(plan)


def test_a_saved_graph_plans_alike_on_the_command_line(cli, tmp_path):
    kernel = planner.from_torch(RMSNorm(), halves(8, 256), layouts={"output": "FP32_TO_DL16"})
    kernel.save(tmp_path / "norm.json")
    (function,) = json.loads(cli("plan", tmp_path / "norm.json", "--json").out)["functions"]
    assert function["steps"] == summary(planner.plan(kernel))["steps"]
    assert function["conversions"]


def test_only_matrices_are_free_to_take_any_stick():
    kernel = planner.from_torch(torch.nn.Linear(64, 128).half(), halves(8, 64))
    layouts = {value.name: value.attributes["layout"] for value in kernel.functions[0].arguments}
    assert layouts == {"input": "STANDARD@1", "weight": "any", "bias": "STANDARD@0"}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (torch.exp, {"layouts": {"outpt": "any"}}, "did you mean output"),
        (torch.exp, {"layouts": {"x": "DL16_TO_FP32"}}, "x is f16, but DL16_TO_FP32"),
        (torch.exp, {"layouts": ["STANDARD"]}, "must map names to layouts"),
        (lambda x: x.double(), {}, r"py:\d+: Spyre has no torch.float64"),
        (lambda x: x[x > 0], {}, "only known at run time"),
        (lambda x: x @ x, {}, "torch.export cannot trace Function"),
    ],
)
def test_bad_input_is_refused(as_module, function, options, message):
    with pytest.raises(planner.InputError, match=message):
        planner.from_torch(as_module(function), halves(4, 64), **options)
