"""The released plans that hold a wrong result, and what opening each must say."""

CORRECTED = {
    "679b4e7/spyre-layernorm/default.plan.json": (
        "corrected: the saved mean of %mean is reduce, exx2, but only --precision "
        "relaxed takes a two-pass LayerNorm in one pass, which can give NaN on near-constant "
        "rows; the kernel is planned again"
    ),
}


def expected(path):
    name = "/".join(path.parts[-3:])
    return [CORRECTED[name]] if name in CORRECTED else []


def of(plan):
    return [w.message for w in plan.warnings if w.message.startswith("corrected:")]
