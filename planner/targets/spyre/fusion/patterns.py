"""The table of patterns, and of the scalar instructions that replace them.

A pattern is written in a graph's ops, and its replacement in `scalar_ops.py`. Lower-case names
stand for any value and upper-case ones for constants or attributes. Inside a chain `add` and `mul`
match in any order, `mul` in any grouping (squares, cubes and divisions by a constant too), `neg`
also as `0 - x` or `x * -1`, and `reciprocal` also as `1 / x`.
"""

from __future__ import annotations

from typing import NamedTuple

from planner.targets.spyre.ops import ELEMENTWISE
from planner.targets.spyre.read.spyreop import PREDICATES

# An unordered comparison is true exactly where this ordered one is false.
_OPPOSITES = {"une": "eq", "ueq": "ne", "ule": "gt", "ult": "ge", "uge": "lt", "ugt": "le"}


class Pattern(NamedTuple):
    """A `composite` can change a result. `only` is `graph` or `mlir`, whose masks differ.

    `statistics` must not vary from lane to lane, and `invariant` not from element to element.
    The intermediates of a pattern that `shares` may have other readers: it only repeats them.
    """

    name: str
    source: str
    replacement: str
    composite: bool = False
    only: str | None = None
    statistics: tuple[str, ...] = ()
    invariant: tuple[str, ...] = ()
    shares: bool = False


_DENOMINATOR = "add(1, exp(neg(x)))"
_ERF = "add(1, erf(mul(x, 0.7071067811865476)))"
_CUBIC = (
    "mul(0.7978845608028654, add(x, mul(0.044715, x, x, x)))",
    "mul(0.7978845608028654, x, add(1, mul(0.044715, x, x)))",
)
_SOFT = ("log(add(1, exp(x)))", "log1p(exp(x))")
_SCALE = "add(sub(q, mul(m, m)), EPS)"
_LOGISTIC = "reciprocal(addf(1, exp(mulf(x, -1))))"
_INNER = "mulf(0.7978845608028654, addf(x, mulf(mulf(0.044715, x), mulf(x, x))))"
_VARIANCE = "addf(subf(squares_of(p), mulf(mean_of(p), mean_of(p))), EPS)"


def _rows(name: str, source: str, *replacements: str, only: str | None = None) -> list[Pattern]:
    return [Pattern(name, source, replacement, only=only) for replacement in replacements]


def _composites(name: str, replacement: str, *sources: str) -> list[Pattern]:
    return [Pattern(name, source, replacement, composite=True) for source in sources]


def _direct() -> list[Pattern]:
    """Each row of `ops.ELEMENTWISE` that is an instruction itself."""
    rows = []
    for name, row in ELEMENTWISE.items():
        call = f"{name}({', '.join(f'x{position}' for position in range(row.arity))})"
        if row.intrinsic:
            rows.append(Pattern(name, call, call))
        if row.is_math:
            rows.append(Pattern(name, call, f"math_{call}"))
    return rows


def _masks() -> list[Pattern]:
    """A graph's masks are floats already. In MLIR the `i1` between two ops goes away."""
    rows = []
    for p in PREDICATES:
        tests = (f"{p}(a, b)", f"cmpf_{p}(a, b)", f"cmpi_{p}(a, b)")
        rows += _rows("compare", f"{p}(a, b)", *tests, only="graph")
    chains = [
        *(("compare", f"from_mask({p}(a, b))", f"{p}(a, b)") for p in PREDICATES),
        *(
            ("compare", f"from_mask({u}(a, b))", f"subf(1, {p}(a, b))")
            for u, p in _OPPOSITES.items()
        ),
        *(("select", f"where({p}(a, b), t, f)", f"select({p}(a, b), t, f)") for p in PREDICATES),
        *(
            ("select", f"where({u}(a, b), t, f)", f"select({p}(a, b), f, t)")
            for u, p in _OPPOSITES.items()
        ),
        ("select", "where(une(c, 0), t, f)", "select(c, t, f)"),
        ("select", "where(eq(c, 0), t, f)", "select(c, f, t)"),
    ]
    return rows + [Pattern(*chain, only="mlir", shares=True) for chain in chains]


PATTERNS: tuple[Pattern, ...] = (
    # One for one. A later replacement serves where an earlier one is forbidden or lacks the type.
    *_direct(),
    *_rows("sqrt+reciprocal", "rsqrt(x)", "reciprocal(sqrt(x))"),
    *_rows("reciprocal", "reciprocal(x)", "divf(1, x)"),
    *_rows("reciprocal", "div(1, x)", "reciprocal(x)"),
    *_rows("realdiv", "reciprocal(x)", "realdiv(1, x)"),
    *_rows("realdiv", "div(a, b)", "realdiv(a, b)", "divf(a, b)"),
    *_rows("neg", "neg(x)", "mulf(x, -1)", "muli32toi32(x, -1)"),
    *_rows(
        "add", "add(a, b)", "addf(a, b)", "addi32toi32(a, b)", "addi64toi64(a, b)", "addi(a, b)"
    ),
    *_rows("mul", "mul(a, b)", "mulf(a, b)", "muli32toi32(a, b)", "muli(a, b)"),
    Pattern("idx32toaddr", "add(b, mul(s, i))", "address(i, b, s)", invariant=("b", "s")),
    Pattern("idx32toaddr", "add(B, mul(S, i))", "fixed_address(i, B, S)"),
    *_masks(),
    *_rows("select", "where(c, t, f)", "select(c, t, f)", "choose(c, t, f)", only="graph"),
    # Composites.
    *_composites("rsqrt", "rsqrt(x)", "reciprocal(sqrt(x))"),
    *_composites("sigmoid", "sigmoid(x)", f"reciprocal({_DENOMINATOR})"),
    *_composites(
        "silu",
        "silu(x)",
        f"div(x, {_DENOMINATOR})",
        f"mul(x, reciprocal({_DENOMINATOR}))",
        "mul(x, sigmoid(x))",
    ),
    *_composites(
        "gelu",
        "gelu(x)",
        f"mul(0.5, x, {_ERF})",
        *(f"mul(0.5, x, add(1, tanh({cubic})))" for cubic in _CUBIC),
    ),
    *_composites(
        "softplus",
        "softplus(x, 1, LIMIT)",
        *(f"where({test}, x, {s})" for s in _SOFT for test in ("gt(x, LIMIT)", "lt(LIMIT, x)")),
        *(f"where({test}, {s}, x)" for s in _SOFT for test in ("le(x, LIMIT)", "ge(LIMIT, x)")),
    ),
    *_composites("softplus", "softplus(x, 1, 20)", *_SOFT),
    *_composites(
        "layernormscale",
        "layernormscale(m, q, EPS)",
        f"rsqrt({_SCALE})",
        f"reciprocal(sqrt({_SCALE}))",
    ),
    Pattern(
        "layernormnorm",
        "add(mul(sub(x, m), s, w), b)",
        "layernormnorm(x, m, s, w, b)",
        composite=True,
        statistics=("m", "s"),
    ),
    # The other ops of a graph.
    *_rows("sub", "sub(a, b)", "subf(a, b)", "subi(a, b)"),
    *_rows("maximum", "maximum(a, b)", "maximumf(a, b)", "maxsi(a, b)"),
    *_rows("minimum", "minimum(a, b)", "minimumf(a, b)", "minsi(a, b)"),
    *_rows("abs", "abs(x)", "math_absf(x)", "maxsi(x, subi(0, x))"),
    *_rows("relu", "relu(x)", "maximumf(x, 0)", "maxsi(x, 0)"),
    *_rows("square", "square(x)", "mulf(x, x)", "muli32toi32(x, x)"),
    *_rows("cube", "cube(x)", "mulf(mulf(x, x), x)"),
    *_rows("pow", "pow(x)", "math_powf(x, EXPONENT)"),
    *_rows("clamp", "clamp(x)", "minimumf(maximumf(x, MIN), MAX)", "minsi(maxsi(x, MIN), MAX)"),
    *_rows("clamp", "at_least(x)", "maximumf(x, MIN)", "maxsi(x, MIN)"),
    *_rows("clamp", "at_most(x)", "minimumf(x, MAX)", "minsi(x, MAX)"),
    *_rows("and", "both(a, b)", "mulf(a, b)"),
    *_rows("or", "either(a, b)", "maximumf(a, b)"),
    *_rows("not", "inverse(x)", "subf(1, x)"),
    *_rows("compare", "to_mask(x)", "ne(x, 0)", "cmpf_ne(x, 0)", "cmpi_ne(x, 0)", only="graph"),
    *(Pattern("cast", f"{kind}(x)", "x") for kind in ("widen", "narrow")),
    *(Pattern("cast", f"{kind}(x)", "x", only="graph") for kind in ("cast", "from_mask")),
    *_rows("sigmoid", "sigmoid(x)", _LOGISTIC),
    *_rows("silu", "silu(x)", "silu(x)", "mulf(x, sigmoid(x))", f"mulf(x, {_LOGISTIC})"),
    *_rows(
        "gelu",
        "gelu(x)",
        "gelu(x)",
        "mulf(mulf(0.5, x), addf(1, math_erf(mulf(x, 0.7071067811865476))))",
    ),
    *_rows("gelu", "gelu_tanh(x)", "gelu(x)", f"mulf(x, sigmoid(mulf(2, {_INNER})))"),
    *_rows("softplus", "softplus(x)", "softplus(x, 1, THRESHOLD)"),
    *(
        Pattern(
            "softplus",
            f"{kind}(x)",
            "choose(cmpf_gt(mulf(x, BETA), THRESHOLD), x,"
            " realdiv(math_log(addf(1, exp(mulf(x, BETA)))), BETA))",
        )
        for kind in ("softplus", "scaled_softplus")
    ),
    *_rows(
        "layernormscale",
        "layernormscale(p)",
        "layernormscale(mean_of(p), squares_of(p), EPS)",
        f"reciprocal(sqrt({_VARIANCE}))",
        only="graph",
    ),
    *_rows(
        "layernormnorm",
        "layernormnorm(x, p, s, w, b)",
        "layernormnorm(x, mean_of(p), s, w, b)",
        "addf(mulf(mulf(subf(x, mean_of(p)), s), w), b)",
        only="graph",
    ),
)

CENTRED = "sub(x, mean(x))"


def _layernorms(variance: str) -> tuple[str, ...]:
    spread = f"add({variance}, EPS)"
    normals = (
        f"mul({CENTRED}, rsqrt({spread})",
        f"mul({CENTRED}, reciprocal(sqrt({spread}))",
        f"mul(div({CENTRED}, sqrt({spread}))",
    )
    return tuple(
        whole
        for normal in normals
        for whole in (f"add({normal}, w), b)", f"{normal}, w)", f"{normal})")
    )


# A graph's whole LayerNorm, which becomes exx2, layernormscale and layernormnorm.
ONE_PASS_LAYERNORMS = _layernorms("sub(mean(mul(x, x)), mul(mean(x), mean(x)))")
TWO_PASS_LAYERNORMS = _layernorms(f"mean(mul({CENTRED}, {CENTRED}))")
