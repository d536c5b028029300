"""Each op's graph, run in the simulator, gives what PyTorch gives."""

import numpy as np
import pytest

import planner

torch = pytest.importorskip("torch")
F = torch.nn.functional


def in_place(x, y):
    z = x.clone()
    z[:, 2:5] += y[:, :3]
    return z.mul_(2)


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
    "no_grad": without_gradients,
    "mask from scans": packed_causal_mask,
}


@pytest.mark.parametrize("case", CASES)
def test_the_graph_computes_what_pytorch_does(case, as_module, outputs_of):
    torch.manual_seed(0)
    inputs = [(torch.randn(8, 64) * 64).round().half() / 64 for _ in "xy"]  # Exact in DL16.
    module = as_module(CASES[case])
    kernel = planner.from_torch(module, inputs)
    assert [
        op.attributes["name"] for op in kernel.functions[0].walk() if op.name == "barrier"
    ] == []
    expected = module(*inputs)
    expected = expected if isinstance(expected, tuple) else (expected,)
    bits = [type_.element.bits for type_ in kernel.functions[0].result_types]
    assert bits == [1 if x.dtype == torch.bool else min(8 * x.itemsize, 32) for x in expected]
    for found, wanted in zip(outputs_of(kernel, module, inputs), expected, strict=True):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted.double().numpy(), rtol=1e-2, atol=2e-2)
