"""Writes the text of a function for the generator, keeping track of the values in scope."""

from contextlib import contextmanager
from typing import NamedTuple

FLOATS = ("f32", "f16", "bf16")
INTEGERS = tuple(f"{sign}i{bits}" for bits in (32, 16, 8) for sign in ("s", "u", ""))


class Name(NamedTuple):
    text: str
    type: str


def vreg(lanes, element):
    return f"!pto.vmi.vreg<{lanes}x{element}>"


class Writer:
    """One function. `random` is a `random.Random`."""

    def __init__(self, random, name, callees):
        self.random, self.name, self.callees = random, name, callees
        self.arguments, self.lines, self.scope, self.counters = [], [], [], []
        self.count, self.indent, self.takes_vectors, self.results = 0, 1, False, []
        self.is_public = False

    def pick(self, *choices):
        return choices[self.random.randrange(len(choices))]

    def chance(self, probability):
        return self.random.randrange(100) >= 100 * (1 - probability)

    def fresh(self, type_, prefix="v"):
        self.count += 1
        return Name(f"%{prefix}{self.count}", type_)

    def line(self, text):
        self.lines.append("  " * self.indent + text)

    def define(self, text, *types):
        results = [self.fresh(type_) for type_ in types]
        self.line(f"{', '.join(result.text for result in results)} = {text}")
        self.scope += results
        return self.pick(*results)

    def vmi(self, op, operands, *types, attributes="", words=""):
        listed = words + ", ".join(operand.text for operand in operands)
        signature = f"{', '.join(operand.type for operand in operands)} -> {', '.join(types)}"
        return self.define(f"pto.vmi.{op} {listed} {braces(attributes)}: {signature}", *types)

    def generic(self, op, operands, *types, attributes=""):
        listed, given = (", ".join(column) for column in zip(*operands or [("", "")], strict=True))
        text = f'"pto.vmi.{op}"({listed}) {braces(attributes)}: ({given}) -> ({", ".join(types)})'
        return self.define(text, *types) if types else self.line(text)

    @contextmanager
    def region(self, *arguments):
        visible = len(self.scope)
        self.scope += arguments
        self.indent += 1
        yield
        self.indent -= 1
        del self.scope[visible:]

    def argument(self, type_, prefix):
        self.arguments.append(self.fresh(type_, prefix))
        return self.arguments[-1]

    def constant(self, number, type_="index"):
        plain = type_.lstrip("su") if type_ in INTEGERS else type_
        value = self.define(f"arith.constant {number} : {plain}", plain)
        if plain == type_:
            return value
        cast = f"builtin.unrealized_conversion_cast {value.text} : {plain} to {type_}"
        return self.define(cast, type_)

    def scalar(self, element):
        if self.chance(0.4):
            return self.argument(element, "s")
        numbers = (2.0, 0.5, -1.25, 0.0) if element in FLOATS else (3, 1, -2, 0, 100)
        return self.constant(self.pick(*numbers), element)

    def text(self):
        visibility = "" if self.is_public else "private "
        arguments = ", ".join(f"{name}: {type_}" for name, type_ in self.arguments)
        listed, types = (
            ", ".join(column) for column in zip(*self.results or [("", "")], strict=True)
        )
        end = f"  return {listed} : {types}" if self.results else "  return"
        header = f"func.func {visibility}@{self.name}({arguments}) -> ({types}) {{"
        return "\n".join([header, *self.lines, end, "}", ""])


def braces(attributes):
    return f"{{{attributes}}} " if attributes else ""
