"""Random kernels that mix regular and irregular offsets, masks and control flow."""

import random

from tests.targets.memref.ttir import Kernel


class _Generator:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.k = k = Kernel(x="*f32", y="*f32", z="*f32", ids="*i32", n="i32", s="i32", w="i32:4")
        self.shape = rng.choice([(8,), (4, 4), (2, 8), (4, 1), (1, 4), (2, 2, 4)])
        self.scalars = [k.n, k.s, k.w, k.program(), k.program() * 4]
        self.ranges = []
        for axis, size in enumerate(self.shape):
            lanes = k.range(size)
            for other in range(len(self.shape)):
                lanes = lanes if other == axis else lanes[(*[slice(None)] * other, None)]
            self.ranges.append(lanes)

    def scalar(self):
        return self.rng.choice([*self.scalars, self.k.number(self.rng.choice([0, 1, 2, 3, 8, -1]))])

    def along(self, lanes):
        k, rng = self.k, self.rng
        lanes = lanes + self.scalar() if rng.random() < 0.5 else lanes
        return rng.choice(
            [
                *[lambda: lanes] * 7,
                lambda: lanes * rng.choice([2, -1, -3]),
                lambda: lanes % rng.choice([2, 4, 5, 16, k.n, k.w]),
                lambda: lanes * 2 % rng.choice([7, k.n]),
                lambda: lanes // rng.choice([2, 3, 4, k.w]),
                lambda: lanes // 2 * k.s + lanes % 2,
                lambda: rng.choice([lanes & 3, lanes >> 1, lanes << 2, lanes ^ 1]),
                lambda: k.load(k.ids + lanes),
                lambda: k.where(self.scalar() < 3, lanes, lanes * self.scalar()),
            ]
        )()

    def offsets(self):
        rng, total, compact = self.rng, self.scalar(), 1
        for size, lanes in zip(self.shape[::-1], self.ranges[::-1], strict=True):
            total += self.along(lanes) * rng.choice([compact, compact, self.scalar()])
            compact *= size
        if len(self.shape) > 1 and rng.random() < 0.1:
            flat = total.to(f"tt.reshape {total}", [compact])
            total = flat.to(f"tt.reshape {flat}", self.shape)
        return total

    def mask(self):
        rng = self.rng
        predicate = rng.choice(["slt", "slt", "sle", "sgt", "sge", "ult", "uge", "ne"])
        lanes = rng.choice([*map(self.along, self.ranges), *self.ranges, self.scalar()])
        mask = lanes.compare(predicate, self.scalar()).spread(self.shape)
        if rng.random() < 0.4:
            mask = mask & self.mask() if rng.random() < 0.8 else mask | self.mask()
        return mask

    def state(self):
        k, rng = self.k, self.rng
        source, target = rng.choice([k.x, k.y]), rng.choice([k.y, k.z])
        return [source + self.offsets(), target + self.offsets(), self.offsets(), self.mask()]

    def step(self, state, depth):
        k, rng = self.k, self.rng
        source, target, offsets, mask = state
        kind = rng.choice(
            ["move", "move", "advance", "advance", *["for", "if", "while"] * (depth > 0)]
        )
        if kind == "move":
            other = rng.choice([[], [-7.0], [offsets.cast("arith.sitofp", "f32")]])
            masks = rng.choice([[], [mask, *other], [offsets < self.scalar()]])
            value = k.load(rng.choice([source, source, k.x + offsets]), *masks)
            k.store(target, value + 1.0, *rng.choice([[], [mask], [self.mask()]]))
            return state
        if kind == "advance":
            return rng.choice(
                [
                    lambda: [source + self.scalar(), target + 16, offsets + self.scalar(), mask],
                    lambda: [source + self.offsets(), target, offsets, mask & self.mask()],
                    lambda: [target, source, offsets * 2 % 50, self.mask()],
                    lambda: [
                        k.where(k.n < 4, source, target),
                        target + offsets,
                        offsets // 3,
                        mask,
                    ],
                    self.state,
                ]
            )()
        if kind == "if":
            arms = [lambda: self.block(state, depth - 1)] * 2
            return k.branch(self.scalar() < self.scalar(), *arms)
        if kind == "while":
            return k.repeat(
                [k.number(0), *state],
                lambda trip, *rest: [trip < 2, trip, *self.step(list(rest), 0)],
                lambda trip, *rest: [trip + 1, *self.block(list(rest), depth - 1, trip)],
            )[1:]
        trips = rng.choice([2, k.n % 3])
        return k.loop(trips, state, lambda trip, *rest: self.block(list(rest), depth - 1, trip))

    def block(self, state, depth, *counters):
        outer, self.scalars = self.scalars, [*self.scalars, *counters]
        for _ in range(self.rng.randint(1, 3)):
            state = self.step(state, depth)
        self.scalars = outer
        return state


def random_kernel(seed):
    generator = _Generator(seed)
    source, target, _, mask = generator.block(generator.state(), 2)
    generator.k.store(target, generator.k.load(source), mask)
    return str(generator.k)
