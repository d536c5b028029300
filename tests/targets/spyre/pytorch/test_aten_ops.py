"""Each op's graph, run in the simulator, gives what PyTorch gives."""

import json

import numpy as np
import pytest

import planner

torch = pytest.importorskip("torch")
F = torch.nn.functional


def in_place(x, y):
    z = x.clone()
    z[:, 2:5] += y[:, :3]
    return z.mul_(2)


def through_views(x, y):
    z = x.clone()
    earlier, copy, (left, right) = z.T[3:9], z.T.reshape(-1), z.chunk(2, 1)
    z.view(2, 4, 64).permute(2, 0, 1)[5].add_(y[0, :4])
    right.copy_(left).neg_()
    z.to(z.dtype).contiguous().flatten()[3:70].zero_()
    z.unbind()[7].clamp_(min=0)
    z.float().mul_(3)
    with torch.no_grad():
        z[2] = 4
    torch.add(y[1], 1, out=z[3])
    return z, earlier, copy, left, z.clone().unsqueeze_(0).transpose_(0, 2).gt_(0)


def indexed_writes(x, y):
    rows = (y[0, :1] > 0).long() + torch.tensor(2) * torch.arange(3)
    copied, put, masked = x.clone(), x.clone().view(2, 4, 64), x.clone()
    copied.index_copy_(0, rows, y[:3])
    put[:, rows[:2] - 4] = y[0]
    masked[y > 0] = 3
    return copied, put, masked, x.index_put((rows.view(3, 1),), y[:3, None])


def repeated_heads(x, y):
    query, key = x.view(1, 4, 2, 64), y.view(1, 2, 4, 64)
    repeated = key[:, :, None].expand(1, 2, 2, 4, 64).reshape(1, 4, 4, 64)
    return (
        *(query @ repeated.mT, query @ key.repeat_interleave(2, 1).mT),
        *(query @ key.repeat(1, 2, 1, 1).mT, query @ key[:, :1].expand(1, 4, 4, 64).mT),
        query @ key[:, None].expand(1, 2, 2, 4, 64).reshape(1, 4, 4, 64).mT,
        F.scaled_dot_product_attention(query, key, -key, enable_gqa=True, is_causal=True),
    )


def without_gradients(x, y):
    with torch.no_grad():
        return x * y + torch.arange(64)


def packed_causal_mask(x, y):
    positions = torch.arange(64)
    sequence = (torch.diff(positions, prepend=positions[:1] - 1) != 1).cumsum(0)
    rows, columns = positions[:8, None], positions[None, :]
    return x.masked_fill(~((columns <= rows + 3) & (sequence[rows] == sequence[columns])), -9)


def attention(x, y, heads=2, **options):
    query, memory = x.view(1, 2, 4, 64), y.view(1, 2, 4, 64)[:, :heads]
    return F.scaled_dot_product_attention(query, memory, memory * 2, **options)


CASES = {
    "floor of integers": lambda x, y: (x * 4).int().floor(),
    "empty operands": lambda x, y: (x[:, :0] @ y[:0], x[:, :0].sum(1) + y[:, 0]),
    "masks of two widths": lambda x, y: torch.cat([x > 0, y.float() > 0]),
    "arithmetic": lambda x, y: (torch.add(x, y, alpha=2) - x / (y.abs() + 1), 1 - x, -x * 0.5),
    "promotion": lambda x, y: (x * y.float(), x + y.float().sum(), (x > 0) * y, x.long() / 2),
    "casts": lambda x, y: (x.float(), x.float().half(), (x * 3).int(), x.bool(), y.type_as(x)),
    "powers": lambda x, y: (x**2, x**3, y.abs() ** 0.5, (y.abs() + 1) ** -0.5, 2**x),
    "functions": lambda x, y: (x.exp(), x.tanh(), x.erf(), x.sin(), y.cos(), x.abs().log1p()),
    "activations": lambda x, y: (
        *(F.silu(x), F.gelu(x), F.gelu(y, approximate="tanh"), F.relu(x), x.sigmoid()),
        *(F.softplus(x, 2, 3), F.leaky_relu(x), F.hardtanh(y), F.mish(x), F.glu(x)),
    ),
    "clamps": lambda x, y: (x.clamp(-1, 0.5), x.clamp(min=0), x.clamp(max=y), torch.max(x, y)),
    "masks": lambda x, y: (
        torch.where((x > y) & ~(x >= 1) | (y == 0), x, 2.0),
        x.masked_fill(y < 0, float("-inf")),
        *((x > 2).any(-1), (x != y).all(0), x.tril(3), x.triu(), x.int() > 0.5),
    ),
    "reductions": lambda x, y: (
        *(x.sum(), x.sum(0), x.mean((0, 1), True), x.amax(-1), x.min(), x.max(1).values),
        *(x.sum(-1, dtype=torch.float32), x.var(-1), x.var(0, unbiased=False), x[:3].prod(0)),
    ),
    "softmax": lambda x, y: (x.softmax(-1), x.softmax(0, torch.float32), x.log_softmax(-1)),
    "layer norm": lambda x, y: F.layer_norm(x, (64,), y[0], y[1]),
    "batch norm": lambda x, y: F.batch_norm(x, y[0], y[1].abs() + 1, y[2], y[3]),
    "rms norm": lambda x, y: F.rms_norm(x, (64,), y[0], 1e-6),
    "products": lambda x, y: (
        *(x @ y.T, x @ y[0], x[0] @ y[0], F.linear(x, y, y[:, 0]), torch.outer(x[0], y[0])),
        *(x.view(2, 4, 64) @ y.view(2, 4, 64).mT, torch.einsum("ik,jk->ji", x, y)),
        torch.addmm(x[:, :8], x, y.t(), beta=0.5, alpha=2),
    ),
    "attention": attention,
    "causal attention": lambda x, y: attention(x, y, is_causal=True, scale=0.1),
    "grouped attention": lambda x, y: attention(x, y, 1, enable_gqa=True, attn_mask=x[:4, :4]),
    "views": lambda x, y: (
        *(x.view(2, 4, 64).permute(2, 0, 1).flatten(1), x[1::3, 5:-2], x[-1], x[:, None, 3]),
        *(x[:1].expand(3, 64), x.chunk(3, 1)[2], x.split([3, 5])[1], x.unbind(0)[2]),
        *(x.repeat(2, 1), x.repeat_interleave(2, 0), x.narrow(1, 4, 8), x.movedim(0, 1)),
    ),
    "empty parts": lambda x, y: (
        *(x.split([3, 0, 5])[2], torch.cat(x.split([0, 24, 40, 0], 1)[::-1], 1)),
        *(x.tensor_split([2, 2, 20])[2], F.pad(x, (-64, 3))),
    ),
    "joins": lambda x, y: (torch.cat((x, y.float(), x[:0].view(0)), 1), torch.stack((x, y), 1)),
    "lookups": lambda x, y: (
        F.embedding((y > 0).long()[0], x),
        x.index_select(0, (y > 0).long()[0]),
        x[(y > 0).long()[0] - 2],
        x[torch.arange(8)[:, None, None], torch.arange(64).expand(1, 3, 64)],
    ),
    "constants": lambda x, y: (
        x + torch.full_like(x, 3) * torch.tensor(0.5) + x.new_ones(64),
        x + torch.arange(3, 131, 2) + torch.zeros(8, 1),
    ),
    "in place": in_place,
    "through views": through_views,
    "indexed writes": indexed_writes,
    "repeated heads": repeated_heads,
    "scans": lambda x, y: (x.cumsum(0), x.float().cumsum(-1), (y > 0).cumsum(1), x[:1].cumsum(0)),
    "infinities": lambda x, y: (
        *((x / y.floor()).isinf(), (x.float() / y.floor()).isinf()),
        *(x.sqrt().isnan(), x.log().isfinite()),
    ),
    "padding": lambda x, y: (F.pad(x, (2, 0, 1, 3)), F.pad(x, (-3, 5, 0, -2), value=1.5)),
    "norms": lambda x, y: (
        *(x.norm(), x.norm(1, 0), F.normalize(x), torch.linalg.norm(x, dim=1, keepdim=True)),
        *(torch.linalg.vector_norm(x, order, -1) for order in (0, 3, torch.inf, -torch.inf)),
    ),
    "gathered rows": lambda x, y: (
        x.gather(0, (y[:3, :1] > 0).long().expand(3, 60)),
        x[:1].gather(1, (y[:1, :5] > 0).long() * 7),
    ),
    "no_grad": without_gradients,
    "mask from scans": packed_causal_mask,
}


def strided_writes(x, y):
    z = x.clone()
    z[::2] = y[:4]
    z.diagonal().add_(1)
    return z


# Each with the ops that it leaves to the host.
ON_THE_HOST = {
    "choices": (
        lambda x, y: (*x.sort(stable=True, dim=0), x.max(1)[1]),
        {"sort", "argmax"},
    ),
    "elements": (lambda x, y: x.gather(1, (y > 0).long()), {"gather"}),
    "long scans": (lambda x, y: x.repeat(1, 4).float().cumsum(1), {"cumsum"}),
    "convolution": (lambda x, y: F.conv1d(x[None], y.view(16, 8, 4), stride=2), {"conv1d"}),
    "integers": (
        lambda x, y: ((x * 8).int() // 2, (x * 8).int() % 3),
        {"floor_divide", "remainder"},
    ),
    "accumulation": (lambda x, y: x.index_add(0, (y[0, :8] > 0).long(), y), {"index_add"}),
    "strided writes": (strided_writes, {"slice_scatter", "diagonal", "diagonal_scatter"}),
    "no operand": (lambda x, y: x * torch.kaiser_window(64), {"kaiser_window"}),
}


def computation(kernel):
    graph = json.loads(kernel.source.text)
    return graph["inputs"], graph["ops"], graph["outputs"]


@pytest.mark.parametrize("case", [*CASES, *ON_THE_HOST])
def test_the_graph_computes_what_pytorch_does(case, as_module, outputs_of, tmp_path):
    function, on_the_host = ON_THE_HOST.get(case) or (CASES[case], set())
    torch.manual_seed(0)
    inputs = [(torch.randn(8, 64) * 64).round().half() / 64 for _ in "xy"]  # Exact in DL16.
    module = as_module(function)
    program = torch.export.export(module, tuple(inputs))
    kernel = planner.from_torch(program)
    named = [op for op in kernel.functions[0].walk() if op.name in ("barrier", "host")]
    assert {(op.name, op.attributes["name"].split(".")[1]) for op in named} == {
        ("host", name) for name in on_the_host
    }
    if not program.constants:  # A file's tensors are not read, so there they would be inputs.
        torch.export.save(program, tmp_path / "case.pt2")
        assert computation(planner.load(tmp_path / "case.pt2")) == computation(kernel)
    expected = module(*inputs)
    expected = expected if isinstance(expected, tuple) else (expected,)
    bits = [type_.element.bits for type_ in kernel.functions[0].result_types]
    assert bits == [1 if x.dtype == torch.bool else min(8 * x.itemsize, 32) for x in expected]
    for found, wanted in zip(outputs_of(kernel, module, inputs), expected, strict=True):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted.double().numpy(), rtol=1e-2, atol=2e-2)


@pytest.mark.parametrize("numbers", [(), (1, 2, -3), (0, None, -65504), (0, float("inf"))], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_nan_to_num_is_finite_where_pytorchs_is(dtype, numbers, as_module, outputs_of):
    x = torch.tensor([torch.nan, torch.inf, -torch.inf, 65504, -65504, 3, 300, -300], dtype=dtype)
    module = as_module(lambda x: (x.nan_to_num(*numbers), (x * x[6]).nan_to_num(*numbers)))
    kernel = planner.from_torch(torch.export.export(module, (x,)))
    for emitted in (None, planner.plan(kernel).emit()):
        for found, wanted in zip(outputs_of(kernel, module, [x], emitted), module(x), strict=True):
            np.testing.assert_allclose(found, wanted.double().numpy(), rtol=2**-10)
