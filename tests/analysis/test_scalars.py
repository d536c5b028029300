"""Whatever the analysis claims of an integer holds when the code runs."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planner
from planner.analysis.assumptions import parse_promises
from planner.analysis.frequency import Frequencies
from planner.analysis.scalars import Scalars


def truncated(a, b):
    return abs(a) // abs(b) * (-1 if a * b < 0 else 1)


OPS = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "andi": lambda a, b: a & b,
    "ori": lambda a, b: a | b,
    "xori": lambda a, b: a ^ b,
    "minsi": min,
    "maxsi": max,
    "minui": lambda a, b: min(a, b, key=lambda x: x % 2**64),
    "maxui": lambda a, b: max(a, b, key=lambda x: x % 2**64),
}
BY_CONSTANT = {
    "divsi": truncated,
    "floordivsi": lambda a, b: a // b,
    "ceildivsi": lambda a, b: -(-a // b),
    "remsi": lambda a, b: a - b * truncated(a, b),
    "remui": lambda a, b: a % 2**64 % b,
    "muli": lambda a, b: a * b,
    "addi": lambda a, b: a + b,
}


def analyse(body, *promises):
    kernel = planner.loads(f"func.func @f(%v0: index, %v1: index) {{\n{body}\nreturn\n}}")
    functions = kernel.functions
    facts = Scalars(kernel, functions, parse_promises(promises, functions))
    return kernel, facts, {value.name: facts[value] for value in functions[0].values}


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.data(), st.integers(-99, 99), st.integers(0, 9))
def test_claims_hold(data, first, second):
    values, lines = [first, 8 * second + 3], []
    for index in range(2, 8):
        a = data.draw(st.integers(0, index - 1))
        if data.draw(st.booleans()):
            name, b = data.draw(st.sampled_from(list(OPS))), data.draw(st.integers(0, index - 1))
            lines.append(f"%v{index} = arith.{name} %v{a}, %v{b} : index")
            values.append(OPS[name](values[a], values[b]))
        else:
            name = data.draw(st.sampled_from(list(BY_CONSTANT)))
            b = data.draw(st.sampled_from([1, 2, 3, 4, 8, 12, 32]))
            lines.append(f"%k{index} = arith.constant {b} : index")
            lines.append(f"%v{index} = arith.{name} %v{a}, %k{index} : index")
            values.append(BY_CONSTANT[name](values[a], b))
    _, _, facts = analyse("\n".join(lines), "%v1 % 8 == 3", "%v1 >= 0", "%v1 < 80")
    for index, value in enumerate(values):
        if abs(value) >= 2**62:
            break
        (modulus, residue), (low, high) = (
            facts[f"v{index}"].congruence(),
            facts[f"v{index}"].bounds(),
        )
        assert (value % modulus if modulus else value) == residue
        assert low <= value <= high


@pytest.mark.parametrize("name", ["divsi", "floordivsi", "ceildivsi", "remsi"])
def test_a_divisor_may_be_negative(name):
    for a, b in product(range(-6, 7), range(-3, 0)):
        for promise in (f"%v1 == {b}", "%v1 < 4"):
            body = f"%a = arith.constant {a} : index\n%q = arith.{name} %a, %v1 : index"
            low, high = analyse(body, promise)[2]["q"].bounds()
            assert low <= BY_CONSTANT[name](a, b) <= high


LOOP = """%c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %c24 = arith.constant 24 : index
  %r:2 = scf.for %i = %c8 to {end} step %c24 iter_args(%a = %c2, %b = %c24) -> (index, index) {{
    %na = arith.addi %a, %c8 : index
    %nb = arith.muli %b, %c2 : index
    scf.yield %na, %nb : index, index
  }}"""


def test_loops():
    _, _, facts = analyse(LOOP.format(end="%v0"), "%v0 == 100")
    assert (facts["i"].congruence(), facts["i"].bounds()) == ((24, 8), (8, 80))
    assert (facts["a"].congruence(), facts["a"].bounds()) == ((8, 2), (2, 26))
    assert facts["b"].congruence() == (24, 0)
    assert facts["r#0"].congruence() == (8, 2)


@pytest.mark.parametrize(
    ("promises", "trips", "weight", "guessed"),
    [((), {}, 16, True), (("%v0 == 100",), {}, 4, False), ((), {"i": 1000}, 1000, False)],
)
def test_trip_counts(promises, trips, weight, guessed):
    kernel, facts, _ = analyse(LOOP.format(end="%v0"), *promises)
    frequencies = Frequencies(kernel, kernel.functions, facts, trips)
    assert list(frequencies.weights.values()) == [1, weight]
    assert bool(frequencies.guesses[kernel.functions[0]]) == guessed


@pytest.mark.parametrize(
    ("loop", "weight"),
    [
        ("scf.forall (%i, %j) in (3, %c8)", 24),
        ("scf.parallel (%i, %j) = (%c0, %c0) to (%c8, %c8) step (%c3, %c8)", 3),
        ("scf.forall (%i) in (%v0)", 16),
    ],
)
def test_a_parallel_loop_runs_once_for_each_point(loop, weight):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 3, 8))
    kernel, facts, _ = analyse(f"{constants}{loop} {{\n}}")
    assert list(Frequencies(kernel, kernel.functions, facts, {}).weights.values()) == [1, weight]


@pytest.mark.parametrize(
    ("promises", "message"),
    [
        (["%v9 == 1"], "no integer or pointer %v9"),
        (["%v0 is even"], "cannot read"),
        (["%v0 % 4 == 4"], "can never hold"),
        (["%v0 % 4 == 1", "%v0 % 2 == 0"], "contradicts another"),
        (["%c8 == 9"], "contradicts what the kernel computes"),
    ],
)
def test_bad_promises(promises, message):
    with pytest.raises(planner.InputError, match=message):
        analyse(LOOP.format(end="%v0"), *promises)


def test_a_deep_nest_is_analysed_in_few_passes(monkeypatch):
    """Each loop carries a value that starts as a constant, and must be widened."""
    depth, visits = 24, []
    of_op = Scalars.of_op
    monkeypatch.setattr(Scalars, "of_op", lambda self, op: visits.append(op) or of_op(self, op))
    lines = [f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3, 8)]
    for level in range(depth):
        carried = f"iter_args(%a{level} = %c8) -> (index)"
        lines.append(f"%r{level} = scf.for %i{level} = %c0 to %v0 step %c1 {carried} {{")
    lines.append(f"%r{depth} = arith.constant -12 : index")
    for level in reversed(range(depth)):
        lines.append(f"%m{level} = arith.muli %a{level}, %c3 : index")
        lines.append(f"%n{level} = arith.addi %m{level}, %r{level + 1} : index")
        lines += [f"scf.yield %n{level} : index", "}"]
    _, _, named = analyse("\n".join(lines))
    assert {named[f"a{level}"].congruence() for level in range(depth)} == {(4, 0)}
    assert len(visits) < 5 * len(set(visits))


def test_an_inner_loop_sees_what_later_trips_of_the_outer_one_pass():
    _, _, facts = analyse("""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c64 = arith.constant 64 : index
      %r = scf.for %i = %c0 to %v0 step %c1 iter_args(%a = %c0) -> (index) {
        %s = scf.for %j = %c0 to %v1 step %c1 iter_args(%b = %a) -> (index) {
          %m = arith.muli %b, %c3 : index
          %n = arith.addi %m, %c64 : index
          scf.yield %n : index
        }
        %c16 = arith.constant 16 : index
        %t = arith.addi %s, %c16 : index
        scf.yield %t : index
      }""")
    assert [facts[name].congruence() for name in "abr"] == [(16, 0)] * 3


def test_a_step_that_an_inner_region_computes_is_no_stride():
    """The sum grows by the counter, which reaches it through a block's argument."""
    _, _, facts = analyse(
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        %last = scf.for %o = %c0 to %c4 step %c1 iter_args(%x = %c4) -> index {
          %total = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %c0) -> index {
            %more = scf.execute_region -> index {
              cf.br ^end(%i : index)
            ^end(%passed: index):
              scf.yield %passed : index
            }
            %product = arith.muli %i, %more : index
            %gap = arith.subi %product, %sum : index
            %next = arith.addi %sum, %more : index
            scf.yield %next : index
          }
          %square = arith.muli %x, %c1 : index
          %odd = arith.addi %square, %total : index
          scf.yield %odd : index
        }"""
    )
    assert facts["gap"].constant is None  # It is 0, 1, 3 and 6.


@pytest.mark.parametrize(
    ("lower", "upper", "step", "counters"),
    [(100, -56, 40, [100, -116, -76]), (-6, 5, 1, []), (1, -1, -56, [1, -55])],
)
def test_an_unsigned_loop_reads_its_bounds_as_unsigned(lower, upper, step, counters):
    kernel, scalars, facts = analyse(
        f"""%a = arith.constant {lower} : i8
        %b = arith.constant {upper} : i8
        %c = arith.constant {step} : i8
        scf.for unsigned %i = %a to %b step %c : i8 {{
        }}"""
    )
    (loop,) = (op for op in kernel.functions[0].walk() if op.regions)
    low, high = facts["i"].bounds()
    assert scalars.trips(loop) == len(counters)
    assert all(low <= counter <= high for counter in counters)
