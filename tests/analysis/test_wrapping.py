"""What the analysis claims holds when arithmetic wraps, as it does by MLIR's definition."""

import random

import pytest

import planner
from planner.analysis.assumptions import parse_promises
from planner.analysis.scalars import Scalars


def signed(number, bits):
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def truncated(a, b):
    return abs(a) // b * (-1 if a < 0 else 1)


# Each takes its left operand as signed and as unsigned, then the right one.
ANY = {"addi": lambda s, u, b: s + b, "subi": lambda s, u, b: s - b, "muli": lambda s, u, b: s * b}
ANY |= {"minsi": lambda s, u, b: min(s, b), "maxsi": lambda s, u, b: max(s, b)}
ANY |= {"andi": lambda s, u, b: s & b, "xori": lambda s, u, b: s ^ b}
DIVIDING = {"divsi": lambda s, u, b: truncated(s, b), "divui": lambda s, u, b: u // b}
DIVIDING |= {"remsi": lambda s, u, b: s - b * truncated(s, b), "remui": lambda s, u, b: u % b}
SHIFTING = {"shli": lambda s, u, b: s << b, "shrsi": lambda s, u, b: s >> b}
SHIFTING |= {"shrui": lambda s, u, b: u >> b}


def facts_of(text, *promises):
    kernel = planner.loads(text)
    facts = Scalars(kernel, kernel.functions, parse_promises(promises, kernel.functions))
    return {value.name: facts[value] for value in kernel.functions[0].values}


def random_op(rng, bits):
    table = rng.choice([ANY, ANY, DIVIDING, SHIFTING])
    large = [signed(0x9E3779B97F4A7C15 >> 64 - bits, bits), (1 << bits - 1) - 1, 3 << bits - 4]
    constants = {id(ANY): [3, 12, -1, *large], id(DIVIDING): [2, 3, 8, 12]}
    name = rng.choice(list(table))
    return name, table[name], rng.choice(constants.get(id(table), [1, 3, bits - 8, bits - 1]))


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_claims_hold_when_values_wrap(bits):
    rng, type_ = random.Random(bits), f"i{bits}"
    for _ in range(400):
        values, lines = (
            [rng.randrange(2, 6), signed(rng.getrandbits(min(bits, 32)), min(bits, 32))],
            [],
        )
        for index in range(2, 7):
            (name, meaning, constant), a = random_op(rng, bits), rng.randrange(index)
            b = rng.randrange(index) if name in ANY and rng.random() < 0.3 else None
            lines.append(f"%k{index} = arith.constant {constant} : {type_}")
            right = f"%k{index}" if b is None else f"%v{b}"
            lines.append(f"%v{index} = arith.{name} %v{a}, {right} : {type_}")
            exact = meaning(
                values[a], values[a] % (1 << bits), constant if b is None else values[b]
            )
            values.append(signed(exact, bits))
        text = f"func.func @f(%v0: {type_}, %v1: {type_}) {{\n" + "\n".join(lines) + "\nreturn }"
        known = ["%v0 >= 2", "%v0 < 6"]
        if bits == 64:
            known += [f"%v1 >= {-(1 << 31)}", f"%v1 < {1 << 31}"]
        facts = facts_of(text, *known)
        for index, value in enumerate(values):
            fact = facts[f"v{index}"]
            (modulus, residue), (low, high) = fact.congruence(), fact.bounds()
            assert (value % modulus if modulus else value) == residue, text
            assert low <= value <= high, text


@pytest.mark.parametrize(("op", "right"), [("shrui", 3), ("divui", 8)])
def test_a_negative_number_is_huge_to_an_unsigned_op(op, right):
    text = f"""func.func @f(%n: i64) {{
      %k = arith.constant {right} : i64
      %q = arith.{op} %n, %k : i64
      return
    }}"""
    low, high = facts_of(text, "%n < 64")["q"].bounds()
    assert low <= (2**64 - 64) // 8 <= high


ROW = """func.func @f(%n: i32) {{
  %c3 = arith.constant 3 : i32
  %c96 = arith.constant 96 : i32
  %row = arith.muli %n, %c96 {flag} : i32
  %next = arith.addi %row, %c3 : i32
  %back = arith.subi %next, %row : i32
  return
}}"""


def test_alignment_and_differences_outlast_wrapping():
    facts = facts_of(ROW.format(flag=""))
    assert (facts["next"].congruence(), facts["back"]) == ((32, 3), 3)


def test_a_promise_of_no_overflow_keeps_every_factor():
    assert facts_of(ROW.format(flag="overflow<nsw>"))["row"].congruence() == (96, 0)
    assert facts_of(ROW.format(flag=""), "%n >= 0", "%n < 1000")["row"].congruence() == (96, 0)


def test_a_carried_value_may_wrap():
    facts = facts_of(
        """func.func @f() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c9 = arith.constant 9 : index
      %big = arith.constant 1073741824 : i32
      scf.for %i = %c0 to %c9 step %c1 iter_args(%sum = %big) -> i32 {
        %next = arith.addi %sum, %big : i32
        scf.yield %next : i32
      }
      return
    }""".replace("scf.for", "%last = scf.for")
    )
    assert facts["sum"].bounds()[0] < 0
