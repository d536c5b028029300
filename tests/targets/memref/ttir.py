"""Writes Triton IR from Python expressions, with NumPy's broadcasting."""

import numpy as np

_INTEGER_OPS = {
    **{"add": "addi", "sub": "subi", "mul": "muli", "floordiv": "divsi", "mod": "remsi"},
    **{"and": "andi", "or": "ori", "xor": "xori", "lshift": "shli", "rshift": "shrsi"},
}


def type_of(shape, element):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{element}>" if shape else element


class Value:
    def __init__(self, kernel, name, shape, element):
        self.kernel, self.name, self.shape, self.element = kernel, name, tuple(shape), element
        self.type = type_of(shape, element)

    def __str__(self):
        return self.name

    def __getitem__(self, index):
        axis = index.index(None)
        shape = [*self.shape[:axis], 1, *self.shape[axis:]]
        return self.to(f"tt.expand_dims {self} {{axis = {axis} : i32}}", shape)

    def to(self, text, shape, element=None, arrow="->"):
        result = type_of(shape, element or self.element)
        return self.kernel.op(
            f"{text} : {self.type} {arrow} {result}", shape, element or self.element
        )

    def cast(self, name, element):
        return self.to(f"{name} {self}", self.shape, element, "->" if "tt." in name else "to")

    def spread(self, shape):
        name = "tt.broadcast" if self.shape else "tt.splat"
        return self if self.shape == tuple(shape) else self.to(f"{name} {self}", shape)

    def binary(self, name, other):
        a, b = self.kernel.alike(self, other)
        if a.element.startswith("!"):
            return a.kernel.op(f"tt.addptr {a}, {b} : {a.type}, {b.type}", a.shape, a.element)
        name = name.removesuffix("i") + "f" if a.element[0] == "f" else name
        return a.kernel.op(f"arith.{name} {a}, {b} : {a.type}", a.shape, a.element)

    def compare(self, predicate, other):
        a, b = self.kernel.alike(self, other)
        return a.kernel.op(f"arith.cmpi {predicate}, {a}, {b} : {a.type}", a.shape, "i1")


for _python, _mlir in _INTEGER_OPS.items():
    setattr(Value, f"__{_python}__", lambda a, b, name=_mlir: a.binary(name, b))
for _python in ("lt", "le", "gt", "ge"):
    setattr(Value, f"__{_python}__", lambda a, b, name=_python: a.compare(f"s{name}", b))


class Kernel:
    """`Kernel(x="*f32", n="i32")` has the attributes `x` and `n`; `i32:16` is divisible by 16."""

    def __init__(self, **arguments):
        self.lines, self._declared = [], []
        for name, spelled in arguments.items():
            element, _, divisor = spelled.partition(":")
            element = f"!tt.ptr<{element[1:]}>" if element[0] == "*" else element
            hint = divisor and f" {{tt.divisibility = {divisor} : i32}}"
            self._declared.append(f"%{name}: {element}{hint}")
            setattr(self, name, Value(self, f"%{name}", (), element))

    def __str__(self):
        head = f"tt.func public @kernel({', '.join(self._declared)}) {{"
        return "\n".join([head, *self.lines, "tt.return", "}\n"])

    def op(self, text, shape, element):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return Value(self, f"%v{len(self.lines) - 1}", shape, element)

    def number(self, number, element="i32"):
        element = "f32" if isinstance(number, float) else element
        return self.op(f"arith.constant {number} : {element}", (), element)

    def alike(self, *operands):
        values = [x if isinstance(x, Value) else self.number(x) for x in operands]
        shape = np.broadcast_shapes(*(value.shape for value in values))
        return [value.spread(shape) for value in values]

    def range(self, size):
        text = f"tt.make_range {{end = {size} : i32, start = 0 : i32}} : tensor<{size}xi32>"
        return self.op(text, [size], "i32")

    def grid(self, rows, columns):
        return self.range(rows)[:, None], self.range(columns)[None, :]

    def program(self):
        return self.op("tt.get_program_id x : i32", (), "i32")

    def load(self, *operands):
        pointer, *rest = self.alike(*operands)
        text = f"tt.load {', '.join(map(str, (pointer, *rest)))} : {pointer.type}"
        return self.op(text, pointer.shape, pointer.element[8:-1])

    def store(self, *operands):
        values = self.alike(*operands)
        self.lines.append(f"tt.store {', '.join(map(str, values))} : {values[0].type}")

    def where(self, condition, a, b):
        a, b = self.alike(a, b)
        if condition.shape:
            condition, a, b = self.alike(condition, a, b)
        types = f"{condition.type}, {a.type}" if condition.shape else a.type
        return self.op(f"arith.select {condition}, {a}, {b} : {types}", a.shape, a.element)

    def _like(self, values, stem):
        at = len(self.lines)
        return [Value(self, f"%{stem}{at}_{k}", v.shape, v.element) for k, v in enumerate(values)]

    def _yield(self, values, name="scf.yield"):
        self.lines.append(f"{name} {_names(values)} : {_types(values)}")

    def loop(self, trips, initial, body):
        low, high, step = self.alike(0, trips, 1)
        results, (counter, *carried) = self._like(initial, "r"), self._like([low, *initial], "a")
        self.lines.append(
            f"{_names(results)} = scf.for {counter} = {low} to {high} step {step} "
            f"iter_args({_bindings(carried, initial)}) -> ({_types(initial)}) : i32 {{"
        )
        self._yield(body(counter, *carried))
        self.lines.append("}")
        return results

    def repeat(self, initial, test, body):
        """`test` gives the condition, then the values for `body`."""
        at, before = len(self.lines), self._like(initial, "a")
        self.lines.append("")
        condition, *passed = test(*before)
        self._yield(passed, f"scf.condition({condition})")
        results, after = self._like(passed, "r"), self._like(passed, "b")
        self.lines[at] = (
            f"{_names(results)} = scf.while ({_bindings(before, initial)}) "
            f": ({_types(initial)}) -> ({_types(passed)}) {{"
        )
        self.lines.append(f"}} do {{ ^bb0({', '.join(f'{v}: {v.type}' for v in after)}):")
        self._yield(body(*after))
        self.lines.append("}")
        return results

    def branch(self, condition, then, otherwise):
        at = len(self.lines)
        self.lines.append("")
        self._yield(values := then())
        self.lines.append("} else {")
        self._yield(otherwise())
        results = self._like(values, "r")
        self.lines[at] = f"{_names(results)} = scf.if {condition} -> ({_types(values)}) {{"
        self.lines.append("}")
        return results


def _names(values):
    return ", ".join(map(str, values))


def _types(values):
    return ", ".join(value.type for value in values)


def _bindings(names, values):
    return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
