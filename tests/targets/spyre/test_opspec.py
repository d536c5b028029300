"""OpSpec dumps: what is recovered from device coordinates, and what is reported."""

import ast
import re

import numpy as np
import pytest

import planner
from planner.errors import InputError
from planner.targets.spyre.read.opspec.expressions import Expression


def tensor(buffer, sizes, coordinates, extra="", dtype="SEN169_FP16"):
    """`buffer` is an argument's index, or `lx` and an offset. `{}` is filled with is_input."""
    index, place = (buffer, f"'hbm': {buffer}") if isinstance(buffer, int) else (-1, buffer)
    listed = ", ".join(c if "Indirect" in c else f"sympify('{c}')" for c in coordinates)
    return (
        f"TensorArg(is_input=IS_INPUT, arg_index={index}, device_dtype=DataFormats.{dtype}, "
        f"device_size={sizes}, device_coordinates=[{listed}], allocation={{{place}}}, {extra})"
    )


def matrix(buffer, rows, columns, row="c0", stick="c1", extra=""):
    coordinates = [f"floor({stick}/64)", row, f"Mod({stick}, 64)"]
    return tensor(buffer, [-(-columns // 64), rows, 64], coordinates, extra)


def op(name, extents, *args, extra=""):
    space = ", ".join(f"sympify('c{n}'): (sympify('{e}'), 1)" for n, e in enumerate(extents))
    listed = [arg.replace("IS_INPUT", str(n < len(args) - 1)) for n, arg in enumerate(args)]
    return f"OpSpec(op='{name}', iteration_space={{{space}}}, {extra} args=[{', '.join(listed)}])"


def output_code(**kernels):
    lines = ["import torch", "raise SystemExit('a dump is never executed')"]
    for name, entries in kernels.items():
        lines += [f"{name} = async_compile.sdsc('{name}', [", *(f"{e}," for e in entries), "])"]
    return "\n".join(lines)


def run(text, *arrays):
    """The emitted kernel's result, after it has been verified."""
    plan = planner.plan(planner.loads(text))
    planner.verify(plan)
    inputs = {f"arg{n}": array for n, array in enumerate(arrays)}
    return planner.run(plan.kernel, inputs).outputs["result0"]


def numbers(*shape):
    return np.random.default_rng(sum(shape)).integers(-2, 3, shape).astype(np.float16)


LX, LX2 = "'lx': 0", "'lx': 65536"


def test_rmsnorm_is_eight_ops_on_the_headers_shapes(corpus):
    kernel = planner.load(corpus / "spyre" / "opspec" / "rmsnorm_fused.txt")
    plan = planner.plan(kernel)
    (function,) = plan.functions
    assert [a.type.shape for a in kernel.functions[0].arguments] == [(8, 256), (), (256,)]
    assert (len(function.steps), function.conversions, plan.warnings) == (8, (), ())
    assert function.steps[0].origin == "aten._to_copy.default, rmsnorm.py:5"
    assert plan.emit().count("linalg.generic") == 8
    planner.verify(plan)


def test_a_wrong_record_is_reported(corpus):
    text = (corpus / "spyre" / "opspec" / "rmsnorm_fused.txt").read_text()
    tag = "element_arrangement=ElementArrangement.DL16_TO_FP32,"
    plan = planner.plan(planner.loads(text.replace(tag, "", 1)))
    (difference,) = plan.functions[0].facts["differences"]
    assert (difference["recorded"], difference["planned"]) == ("STANDARD", "DL16_TO_FP32")
    assert any("was written as STANDARD" in warning.message for warning in plan.warnings)


def test_restickifies_are_kept_removed_and_added():
    square = (64, 64)
    turned = {"row": "c1", "stick": "c0"}
    kernels = {
        "needed": [
            op("ReStickifyOpHBM", square, matrix(0, *square), matrix(LX, *square, **turned)),
            op("neg", square, matrix(LX, *square, **turned), matrix(1, *square, **turned)),
        ],
        "there_and_back": [
            op("ReStickifyOpHBM", square, matrix(0, *square), matrix(LX, *square, **turned)),
            op("neg", square, matrix(LX, *square, **turned), matrix(LX2, *square, **turned)),
            op("ReStickifyOpHBM", square, matrix(LX2, *square, **turned), matrix(1, *square)),
        ],
        "missing": [op("neg", square, matrix(0, *square), matrix(1, *square, **turned))],
    }
    plan = planner.plan(planner.loads(output_code(**kernels)))
    counts = {f.name: [*map(len, f.facts["restickifies"].values())] for f in plan.functions}
    assert counts == {"needed": [1, 0, 0], "there_and_back": [0, 2, 0], "missing": [0, 0, 1]}
    assert plan.functions[0].facts["restickifies_kept"] == "ReStickifyOpHBM"
    planner.verify(plan)


def test_matmul_with_a_slice_and_a_head_split():
    a, b = numbers(8, 128), numbers(128, 256)
    heads = tensor(LX, [4, 8, 64], ["c0 + 2", "c1", "c2"])
    entries = [
        op(
            "batchmatmul",
            (8, 256, 128),
            matrix(0, 8, 128, stick="c2"),
            matrix(1, 128, 256, "c2"),
            matrix(LX, 8, 256),
        ),
        op("neg", (2, 8, 64), heads, tensor(2, [2, 8, 64], ["c0", "c1", "Mod(c2, 64)"])),
    ]
    expected = -(a @ b).reshape(8, 4, 64).transpose(1, 0, 2)[2:]
    np.testing.assert_array_equal(run(output_code(k=entries), a, b), expected)


@pytest.mark.parametrize("style", ["advance", "tiled symbol"])
def test_a_loop_over_tiles(style):
    advance = "device_tile_advance_expr=sympify('floor(256*u0)')" if style == "advance" else ""
    tiled = "tiled_symbols=[[sympify('u0')]]," if advance else "tiled_symbols=[sympify('c0')],"
    body = [
        op("abs", (4, 100), matrix(0, 12, 100, extra=advance), matrix(LX, 4, 100), extra=tiled),
        op("neg", (4, 100), matrix(LX, 4, 100), matrix(1, 12, 100, extra=advance), extra=tiled),
    ]
    x, loop = numbers(12, 100), f"LoopSpec(count=sympify('3'), body=[{', '.join(body)}])"
    np.testing.assert_array_equal(run(output_code(k=[loop]), x), -abs(x))


def test_a_loop_that_accumulates():
    tile = matrix(0, 12, 64, extra="device_tile_advance_expr=sympify('256*u0')")
    total = matrix(1, 4, 64)
    loop = f"LoopSpec(count=sympify('3'), body=[{op('add', (4, 64), total, tile, total)}])"
    x, start = numbers(12, 64), numbers(4, 64)
    expected = start + x.reshape(3, 4, 64).sum(0)
    np.testing.assert_array_equal(run(output_code(k=[loop]), x, start), expected)


def test_a_write_to_part_of_an_argument_keeps_the_rest():
    entries = [op("identity", (2, 64), matrix(0, 2, 64), matrix(1, 8, 64, row="c0 + 3"))]
    new, cache = numbers(2, 64), numbers(8, 64)
    expected = np.concatenate([cache[:3], new, cache[5:]])
    np.testing.assert_array_equal(run(output_code(k=entries), new, cache), expected)


def test_a_gather():
    ids = tensor(0, [1, 32], ["floor(c0/32)", "Mod(c0, 32)"], "name='ids'", "IEEE_INT32")
    table = tensor(1, [20, 2, 64], ["IndirectAccess('ids')", "floor(c1/64)", "Mod(c1, 64)"])
    text = output_code(k=[op("identity", (5, 128), ids, table, matrix(2, 5, 128))])
    rows, data = np.array([3, 0, 19, 3, 7], np.int32), numbers(20, 128)
    np.testing.assert_array_equal(run(text, rows, data), data[rows])


def test_the_layernorm_trio():
    def statistic(place):
        return tensor(
            place, [1, 8, 64], ["0", "c0", "0"], "element_arrangement=ElementArrangement.EXX2"
        )

    x, vectors = matrix(0, 8, 128), [matrix(n, 1, 128, row="0") for n in (1, 2)]
    entries = [
        op(
            "exx2",
            (8, 128),
            x,
            statistic(LX),
            extra="op_info={'constants': {'exx2scale': 0.0078125}},",
        ),
        op(
            "layernormscale",
            (8,),
            statistic(LX),
            statistic(LX2),
            extra="op_info={'constants': {'eps': 1.0}},",
        ),
        op(
            "layernormnorm", (8, 128), x, statistic(LX), statistic(LX2), *vectors, matrix(3, 8, 128)
        ),
    ]
    data, weight, bias = numbers(8, 128).astype(np.float32), numbers(128), numbers(1, 128)[0]
    normal = (data - data.mean(1, keepdims=True)) / np.sqrt(data.var(1, keepdims=True) + 1)
    result = run(output_code(k=entries), data.astype(np.float16), weight, bias)
    np.testing.assert_allclose(result, normal * weight + bias, atol=0.02)


@pytest.mark.parametrize("weight", ["argument", "packed here"])
def test_an_fp8_matmul(weight):
    def packed(buffer, sizes, coordinates, arrangement):
        tag = f"element_arrangement=ElementArrangement.{arrangement}"
        return tensor(buffer, sizes, coordinates, tag, "SEN143_FP8")

    def left(k):
        return packed(LX, [1, 8, 128], [f"floor({k}/128)", "c0", f"Mod({k}, 128)"], "QFP8CH")

    def right(buffer, k, n):
        coordinates = [f"floor({n}/64)", f"floor({k}/2)", f"Mod({k}, 2)", f"Mod({n}, 64)"]
        return packed(buffer, [3, 64, 2, 64], coordinates, "QFP8WT")

    entries, place = [op("qfp8ch", (8, 128), matrix(0, 8, 128), left("c1"))], 1
    if weight != "argument":
        place, source = LX2, matrix(1, 128, 192, "c1", "c0")
        entries.append(op("qfp8wt", (192, 128), source, right(place, "c1", "c0")))
    operands = left("c2"), right(place, "c2", "c1"), matrix(2, 8, 192)
    entries.append(op("batchmatmulfp8", (8, 192, 128), *operands))
    a, b = numbers(8, 128), numbers(128, 192)
    np.testing.assert_array_equal(run(output_code(k=entries), a, b), a @ b)


NEG = op("neg", (4, 64), matrix(0, 4, 64), matrix(1, 4, 64))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (NEG[:-1], "not valid Python"),
        (NEG.replace("sympify('4')", "sympify('s0')"), "s0 has no value"),
        (NEG.replace("sympify('4')", "sympify('9')"), "leave the device array"),
        (NEG.replace("floor(c1/64)", "open(c1)"), "cannot read `open"),
        (NEG.replace("SEN169_FP16", "SEN169_F16"), "did you mean SEN169_FP16"),
        (NEG.replace("[1, 4, 64]", f"[1, {10**30}, 64]"), "larger than any device memory"),
        (NEG.replace("device_size", "device_sizes"), "did you mean device_size"),
        (NEG.replace("allocation", "alocation"), "did you mean allocation"),
        (NEG.replace("alloc", "element_arrangement=STANDRAD, alloc"), "did you mean STANDARD"),
        (NEG.replace("device_size", "sizes"), "has no device_size"),
        (op("neg", (4, 64), matrix(LX, 4, 64), matrix(1, 4, 64)), "no earlier op wrote"),
        (f"LoopSpec(count=sympify('999999999'), body=[{NEG}])", "limit on ops"),
        ("1," * 3_400_000, "limit on ops"),
        ("LoopSpec(count=1, body=[" * 70 + NEG + "])" * 70, "limit on nesting"),
        (
            NEG.replace(
                "allocation", "element_arrangement=ElementArrangement.DL16_TO_FP32, allocation"
            ),
            "arg0 is f16, but DL16_TO_FP32",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_bad_dumps_are_located(entry, message):
    with pytest.raises(InputError, match=message) as caught:
        planner.loads(output_code(k=[entry]))
    assert caught.value.location is not None


def test_odd_text_in_an_expression_prints_no_warning(recwarn):
    with pytest.raises(planner.InputError):
        Expression(ast.Constant("1if c0 else 2"), None)
    assert not recwarn


def test_a_dump_gets_back_the_layouts_that_it_records(corpus):
    path = corpus / "spyre" / "opspec" / "upcast.txt"
    recorded = re.findall(
        r"device_size=(\[.*\]),\s+stride_map=(\[.*\]),\s+device_dtype=DataFormats\.(\w+),"
        r"\s+element_arrangement=ElementArrangement\.(\w+)",
        path.read_text(),
    )
    (function,) = planner.plan(planner.load(path)).to_json()["functions"]
    layouts = [function["device_layouts"][x["layout"]] for x in function["device_arguments"]]
    assert len(recorded) == 2
    assert [tuple(map(str, layout.values())) for layout in layouts] == recorded
