"""The faults that `plant_faults.py` plants. Each one changes some kernel's result."""

from typing import NamedTuple


class Fault(NamedTuple):
    """In `planner/FILE`, `wrong` takes the place of `right`. `tests` are arguments for pytest."""

    file: str
    right: str
    wrong: str
    tests: str


def _spelled(words: str) -> str:
    return f"tests/targets/ascend/check/test_spellings.py -k '{words}'"


def _hazards(words: str) -> str:
    files = "tests/targets/ascend/test_hazards.py tests/targets/ascend/test_wrong_code.py"
    return f"{files} -k '{words}'"


def _boundaries(words: str) -> str:
    return f"tests/targets/ascend/test_boundaries.py -k '{words}'"


_PROMISES = "tests/analysis/test_promises.py"
_ARITH, _ANALYSIS = "tests/check/test_arith.py", "tests/analysis"
_SPELLINGS = "targets/ascend/read/vmi/spellings.py"
_OPERANDS = "targets/ascend/read/vmi/operands.py"

_DECODERS = (
    Fault(_SPELLINGS, "vsub=sub", "vsub=add", _spelled("vsub")),
    Fault(_SPELLINGS, "mulf=mul", "mulf=add", _spelled("mulf")),
    Fault(_SPELLINGS, "mask_or=or", "mask_or=xor", _spelled("mask_")),
    Fault(_SPELLINGS, '"v v", signed=True', '"v v", signed=False', _spelled("shr")),
    Fault(_SPELLINGS, "order=(2, 0, 1)", "order=(0, 1, 2)", _spelled("fma")),
    Fault(_SPELLINGS, "vdhist=dhist", "vdhist=chist", _spelled("hist")),
    Fault(
        _SPELLINGS,
        '= "block_stride repeat_stride?"',
        '= "repeat_stride block_stride?"',
        _spelled("stride"),
    ),
    Fault(_SPELLINGS, "results=2, signless_is_signed=True", "results=2", _spelled("vmull")),
    Fault(_OPERANDS, "return element_of(op.result).is_float", "return True", _spelled("vcvt")),
    Fault(_OPERANDS, 'written if written == "one" else relation', "relation", _spelled("cmp")),
    Fault(_OPERANDS, 'prefix == "s"', "False", _spelled("cmp")),
    Fault(_OPERANDS, '"DESC")) == "DESC"', '"DESC")) == "ASC"', _spelled("vci")),
    Fault(_OPERANDS, 'tuple("RAFCZOH")', 'tuple("ZAFCROH")', _spelled("fptosi")),
    Fault(
        "targets/spyre/read/spyreop.py",
        '"ge": "greaterequal"',
        '"ge": "greaterthan"',
        "tests/targets/spyre/test_spyreop_views.py",
    ),
    Fault(
        "targets/spyre/read/spyreop.py",
        "number = scalar_value(written, op.result.type)",
        "number = scalar_value(0.0, op.result.type)",
        "tests/targets/spyre/test_spyreop_views.py",
    ),
    Fault(
        "targets/spyre/read/linalg.py",
        "return Access(value, loops)",
        "return Access(value, loops[::-1])",
        "tests/targets/spyre/test_spyre_mlir.py -k 'not corpus'",
    ),
    Fault(
        "ir/dialects/triton.py",
        '"tt.precise_divf": "arith.divf"',
        '"tt.precise_divf": "arith.mulf"',
        "tests/ir/test_triton_names.py",
    ),
    Fault(
        "ir/dialects/triton.py",
        '"rint": "roundeven"',
        '"rint": "round"',
        "tests/ir/test_triton_names.py",
    ),
    Fault(
        "ir/numbers.py",
        "return cls(value, type_, bits)",
        "return cls(value, type_)",
        "tests/ir/test_numbers.py",
    ),
    Fault(
        "ir/dead_code.py",
        '"memref.load", ',
        '"memref.load", "memref.store", ',
        "tests/ir/test_dead_code.py",
    ),
)
_MEANINGS = (
    Fault("check/arith.py", '"mulf": np.multiply', '"mulf": np.add', _ARITH),
    Fault("check/arith.py", '"remui": (False,', '"remui": (True,', _ARITH),
    Fault("check/arith.py", '"maxnumf": np.fmax', '"maxnumf": maximum', _ARITH),
    Fault(
        "targets/ascend/check/meanings.py",
        "_wrapping(np.subtract,",
        "_wrapping(np.add,",
        _spelled("sub"),
    ),
)
_ANALYSES = (
    Fault(
        "analysis/wrapping.py",
        "if is_small(value) and fits(value, type_):",
        "if is_small(value):",
        _ANALYSIS,
    ),
    Fault("analysis/scalars.py", " if fixed.issuperset(g.symbols)", "", _ANALYSIS),
    Fault("analysis/wrapping.py", "math.gcd(modulus, period)", "modulus", _ANALYSIS),
    Fault(
        "analysis/arithmetic.py",
        '"subi": lambda _, a, b: a - b',
        '"subi": lambda _, a, b: a + b',
        _ANALYSIS,
    ),
    Fault(
        "analysis/arithmetic.py",
        "residue, low, divisor - 1)",
        "residue, low, divisor - 2)",
        _ANALYSIS,
    ),
    Fault("analysis/arithmetic.py", "_shift(_divide_unsigned)", "_shift(_floor_divide)", _ANALYSIS),
    Fault(
        "analysis/arithmetic.py",
        "_floor_divide(name, a + b - 1, b)",
        "_floor_divide(name, a, b)",
        _ANALYSIS,
    ),
    Fault(
        "analysis/assumptions.py",
        'number - (relation == "<")',
        'number - (relation == "<=")',
        _PROMISES,
    ),
    Fault(
        "analysis/names.py",
        "self.function in (None, function.name)]",
        "function]",
        _PROMISES,
    ),
    Fault(
        "targets/ascend/facts/addresses.py",
        "low < b.size and high > -a.size",
        "low < b.size and high >= 0",
        _boundaries("repeated"),
    ),
    Fault(
        "targets/ascend/facts/addresses.py",
        "() if may_alias else functions",
        "functions",
        _hazards("may_alias"),
    ),
    Fault("targets/ascend/facts/addresses.py", "offset * size % modulus", "0", _hazards("offset")),
    Fault(
        "targets/ascend/facts/aliasing.py",
        "if all(self.are_apart(*pair) for pair in passed):",
        "if True:",
        _hazards("buffer"),
    ),
    Fault(
        "targets/ascend/facts/places.py",
        '"""addptr castptr',
        '"""get_buf addptr castptr',
        _hazards("get_buf"),
    ),
)
_RULES = (
    Fault(
        "targets/ascend/rules/arithmetic.py",
        '"lt": "gt", "gt": "lt"',
        '"lt": "lt", "gt": "gt"',
        _boundaries("splat"),
    ),
    Fault(
        "targets/ascend/rules/arithmetic.py",
        '"shr": Traits(_INTEGERS, "sign")',
        '"shr": Traits(_INTEGERS, "unsigned")',
        _spelled("shr"),
    ),
    Fault(
        "targets/ascend/rules/lanewise.py",
        "if is_masked and self.gives_reduction():",
        "if False:",
        _hazards("masked"),
    ),
    Fault(
        "targets/ascend/rules/streams.py",
        "and not _varies(program.function, operands, loop)",
        "and False",
        _hazards("squeeze"),
    ),
    Fault(
        "targets/ascend/rules/moves.py",
        "picks = [lanes[0::2], lanes[1::2]]",
        "picks = [lanes[1::2], lanes[0::2]]",
        _spelled("intlv"),
    ),
    Fault(
        "targets/ascend/hardware/modes.py",
        "row.alignment,",
        "1,",
        _boundaries("repeats"),
    ),
    Fault(
        "targets/ascend/propose/races.py",
        "load.may_repeat = False",
        "pass",
        _hazards("races or overwritten"),
    ),
    Fault(
        "targets/ascend/propose/races.py",
        "waiting[datum] & read",
        "waiting[datum]",
        _hazards("barrier"),
    ),
    Fault(
        "targets/ascend/propose/candidates.py",
        "buffers - 1 -",
        "buffers + 2 -",
        _hazards("streams"),
    ),
)
FAULTS = (*_RULES, *_ANALYSES, *_MEANINGS, *_DECODERS)
