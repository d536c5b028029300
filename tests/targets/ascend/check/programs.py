"""Short ways to write the small programs of these tests."""

import re

import planner

_CONSTANT = re.compile(r"%c(\d+)(?:_(i\d+))?\b")


def expand(text):
    """`L<64xf32>` is a VMI vector, `K<64>` a VMI mask, `V<64xf32>` a register, `M32` a predicate,
    `P<f32>` a UB pointer and `G<f32>` a global one."""
    for short, full in {
        r"\bL<": "!pto.vmi.vreg<",
        r"\bK<(\d+)>": r"!pto.vmi.mask<\1xpred>",
        r"\bV<": "!pto.vreg<",
        r"\bM(8|16|32)\b": r"!pto.mask<b\1>",
        r"\bP<(\w+)>": r"!pto.ptr<\1, ub>",
        r"\bG<(\w+)>": r"!pto.ptr<\1, gm>",
    }.items():
        text = re.sub(short, full, text)
    return text


def function(arguments, body, returns="", name="source", **options):
    """A kernel of one function. `%c5`, `%c5_i32` and `%all32` are defined where they are used."""
    constants = {
        m[0]: f"{m[0]} = arith.constant {m[1]} : {m[2] or 'index'}"
        for m in _CONSTANT.finditer(body)
    }
    masks = [f'%all{w} = pto.pset_b{w} "PAT_ALL" : M{w}' for w in (8, 16, 32) if f"%all{w}" in body]
    types = returns.partition(":")[2]
    lines = [f"func.func @f({arguments}) -> ({types}) {{", *constants.values(), *masks, body]
    text = expand("\n".join([*lines, f"return {returns}", "}"]))
    return planner.loads(text, name=name, target="ascend", **options)


def run(kernel, *arguments):
    return planner.run(kernel, {f"arg{at}": array for at, array in enumerate(arguments)})


def verify(arguments, source, emitted, **options):
    pair = function(arguments, source), function(arguments, emitted, name="emitted")
    return planner.verify(pair[0], emitted=pair[1], **options)
