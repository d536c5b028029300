"""The symbols of NVIDIA's libdevice, as `tt.extern_elementwise` names them.

`triton.upstream_name` knows those that are an op of `math`. For the others, `function` gives a name
that does not depend on the types: `__nv_isnanf` and `__nv_isnand` are both `isnan`.
"""

from __future__ import annotations

from planner.ir.ops import Op

DIRECTED = ("rd", "ru", "rz")
"""Rounding down, up and towards zero. A function that does so ends in one, as `add_rz` does."""
# A signature has a letter for each operand, and then one for the result.
_LETTERS = {"f32": "f", "f64": "d", "i32": "i", "i64": "l"}
_FOR_BOTH = {
    "ff": "erfc lgamma tgamma logb j0 j1 y0 y1 exp10 rcbrt",
    "fff": "fmod remainder fdim nextafter fmax fmin",
    "fif": "ldexp powi",
    "iff": "jn yn",
    "fi": "ilogb",
    "fl": "llrint llround",
}
# Their formulas are not accurate enough for f64.
_FOR_F32 = (
    "sinpi cospi erfcx erfinv erfcinv normcdf normcdfinv cyl_bessel_i0 cyl_bessel_i1 saturate"
)
_NORMS = {"hypot": 2, "norm3d": 3, "norm4d": 4}
_ROUNDED = {"add": 2, "sub": 2, "mul": 2, "div": 2, "rcp": 1, "sqrt": 1}
_INTEGERS = {"int": "i", "uint": "i", "ll": "l", "ull": "l"}


def _symbols() -> dict[tuple[str, str], str]:
    found = {(f"{name}f", "ff"): name for name in _FOR_F32.split()}
    for real, word, suffix in (("f", "float", "f"), ("d", "double", "")):
        for signature, names in _FOR_BOTH.items():
            found |= {(name + suffix, signature.replace("f", real)): name for name in names.split()}
        for name, count in _NORMS.items():
            found[name + suffix, real * (count + 1)] = "norm"
            found[f"r{name}{suffix}", real * (count + 1)] = "rnorm"
        for name, count in _ROUNDED.items():
            found[f"{real}{name}_rn", real * (count + 1)] = name
        for name in ("isnan", "isinf", "signbit"):
            found[name + real, f"{real}i"] = name
        for name, whole in _INTEGERS.items():
            kind = "uint" if name.startswith("u") else "int"
            found[f"{name}2{word}_rn", whole + real] = f"from_{kind}"
            for mode in ("rn", "rz", "rd", "ru"):
                found[f"{word}2{name}_{mode}", real + whole] = f"to_{kind}_{mode}"
        found[f"scalbn{suffix}", f"{real}i{real}"] = "ldexp"
        found[f"fma{suffix}_rn", real * 4] = "fma"
    for name in ("clz", "popc", "ffs"):
        found |= {(name, "ii"): name, (f"{name}ll", "li"): name}
    for name in ("int", "uint"):
        found |= {(f"float_as_{name}", "fi"): "bitcast", (f"{name}_as_float", "if"): "bitcast"}
    for mode in DIRECTED:
        for name, count in _ROUNDED.items():
            found[f"f{name}_{mode}", "f" * (count + 1)] = f"{name}_{mode}"
        found[f"fmaf_{mode}", "ffff"] = f"fma_{mode}"
        found[f"double2float_{mode}", "df"] = f"narrow_{mode}"
    return found | {
        ("double2float_rn", "df"): "narrow",
        ("double_as_longlong", "dl"): "bitcast",
        ("longlong_as_double", "ld"): "bitcast",
        ("finitef", "fi"): "finite",
        ("isfinited", "di"): "finite",
        ("frsqrt_rn", "ff"): "rsqrt",
        ("fast_fdividef", "fff"): "div",
        ("fast_exp10f", "ff"): "exp10",
        ("abs", "ii"): "abs",
        ("llabs", "ll"): "abs",
    }


_SYMBOLS = _symbols()


def function(op: Op) -> str | None:
    """None for a symbol that is unknown, or that does not have the op's types."""
    types = (value.type.scalar.name for value in (*op.operands, op.result))
    signature = "".join(_LETTERS.get(name, "?") for name in types)
    return _SYMBOLS.get((str(op.attributes.get("symbol")).removeprefix("__nv_"), signature))
