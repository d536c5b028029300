"""Small VPTO kernels, a line for each instruction."""

import planner

V, M, P = "!pto.vreg<64xf32>", "!pto.mask<b32>", "!pto.ptr<f32, ub>"
SCOPE = 23 + 12


def load(name):
    return f"%{name} = pto.vlds %p[%c0] : {P} -> {V}\n"


def store(name):
    return f"pto.vsts %{name}, %p[%c0], %all : {V}, {P}, {M}\n"


def unary(name, op, operand):
    return f"%{name} = pto.{op} %{operand}, %all : {V}, {M} -> {V}\n"


def loop(body, upper="%n", counter="i"):
    return f"scf.for %{counter} = %c0 to {upper} step %c1 {{\n{body}}}\n"


def scope(body):
    return f'pto.vecscope {{\n%all = pto.pset_b32 "PAT_ALL" : {M}\n{body}}}\n'


def function(body):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 8))
    return f"func.func @f(%p: {P}, %n: index) {{\n{constants}{body}return\n}}\n"


def timed(body, **keywords):
    (time,) = planner.time(planner.loads(function(body)), **keywords).functions
    return time


COPY = load("a") + store("a")
