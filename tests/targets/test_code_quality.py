"""Today's figures for our own kernels. One that moves either way fails, so that a gain is kept."""

import pytest

import planner
from tests.folders import MODELS, SPEED

# At quick effort, the cost under `a5` and under `a5-count`. At full effort, the simulated cycles.
ASCEND = {
    "column_sums": (261, 584, 321),
    "fp4_dequant": (96.5, 225, 156),
    "fp8_dequant": (144.5, 273, 201),
    "mx_quant": (322.5, 535, 357),
    "rmsnorm": (636.5, 971, 649),
    "rope": (176.5, 417, 236),
    "scale_rows": (112.5, 321, 157),
    "softmax": (452.5, 629, 603),
    "aligned-store-as-stream": (640.5, 770, 606),
    "attention-online-softmax": (1090.5, 2179, 1155),
    "cast-in-loop": (128.5, 322, 167),
    "eight-masks": (240.5, 929, 298),
    "load-reuse-overflows-registers": (36, 102, 136),
    "pin-beats-optimal": (226, 308, 287),
    "rmsnorm-quant-tail-padded": (9979.5, 16791, 9615),
}
# The cost under the target's own table.
OTHERS = {
    "conv_block": 92,
    "embedding": 182.9,
    "masked_scatter": 40.27,
    "paged_kv": 846,
    "decoder_layer": 111531,
    "fp8_linear": 4261,
    "layernorm": 9797,
    "rmsnorm_1": 5894,
    "rmsnorm_2": 6518,
    "rmsnorm_3": 4819,
    "rmsnorm_4": 6067,
    "softmax": 6234,
    "swiglu": 6290,
}
TOLERANCE = 0.005


def each_kernel_in(*folders):
    paths = [path for folder in folders for path in sorted(folder.iterdir())]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@each_kernel_in(MODELS / "ascend", SPEED)
def test_ascend_costs_and_cycles(path):
    kernel = planner.load(path)
    timed, counted = (planner.plan(kernel, costs=c, effort="quick") for c in ("a5", "a5-count"))
    full = planner.plan(kernel)
    figures = timed.cost, counted.cost, planner.time(full).functions[-1].cycles
    assert figures == pytest.approx(ASCEND[path.stem], rel=TOLERANCE)
    assert (timed.status, counted.status) == ("optimal", "optimal")
    assert not full.warnings
    if path.parent == SPEED:  # check/test_against_numpy.py verifies this plan of each model.
        assert planner.verify(full).runs


@each_kernel_in(MODELS / "custom", MODELS / "memref", MODELS / "spyre")
def test_the_costs_of_other_targets(path):
    plan = planner.plan(planner.load(path))
    assert plan.cost == pytest.approx(OTHERS[path.stem], rel=TOLERANCE)
    assert plan.status == "optimal"
