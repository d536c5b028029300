"""Feeds damaged input to a parser. Anything but a result or a PlannerError is a fault.

    python scripts/fuzz.py mlir --seconds 600 --samples ../shared/corpus

Each kind of fault is printed once, with a file that holds the shortest input to show it. The exit
status is 1 if there was any. Time is CPU time, and a seed always gives the same inputs.
"""

from __future__ import annotations

import argparse
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import planner
from planner import algebra
from planner.analysis.assumptions import parse_promises
from planner.shipped import shipped
from planner.targets.ascend.layouts.names import parse_name
from planner.targets.ascend.read.vmi import decode, is_vmi

HANG_SECONDS = 10
LARGEST_SAMPLE = 12_000
TOKEN = re.compile(r'"[^"\n]*"|[%@^!#]?[A-Za-z_][\w.$]*|%?\d+|\s+|.', re.DOTALL)
ODDITIES = (
    *("0", "1", "-1", "3", "65536", "9" * 19, "9" * 400, "9" * 5000, "0x", "1e999", "0.5", "NaN"),
    *("null", "true", "None", '""', "[]", "{}", "()", "<>", "?", "->", "é", "²", "٣", "\\", "**"),
    *"()[]{}<>,:=%#^@!\"'-*/\n",
)


class Parser(NamedTuple):
    run: Callable[[str], object]
    suffixes: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()


def read_kernel(text: str) -> None:
    kernel = planner.loads(text)
    len(kernel.graph)
    for function in kernel.functions:
        for op in filter(is_vmi, function.walk()):
            decode(op)


def plan_kernel(text: str) -> None:
    planner.plan(planner.loads(text), time_limit=0).emit()


def apply_algebra(text: str) -> None:
    first, _, second = text.partition(";")
    str(algebra.coalesce(first)), str(algebra.cosize(first))
    str(algebra.composition(first, second))


ARGUMENTS = planner.loads("func.func @f(%n: index, %p: !pto.ptr<f32, ub>, %x: f32) { return }")
KERNEL_FILES = (".pto", ".mlir", ".ttir", ".ktir")
PARSERS = {
    "mlir": Parser(read_kernel, KERNEL_FILES),
    "json": Parser(read_kernel, (".json",)),
    "opspec": Parser(read_kernel, (".txt", ".opspec")),
    "plan": Parser(plan_kernel, (*KERNEL_FILES, ".json", ".txt")),
    "layout": Parser(
        apply_algebra,
        samples=(
            "(4,(2,n)):(1,(4,8));(2,4):(4,1)",
            "(16,?{div=4}):(_8,128);<4:2,(2,2):(1,2)>",
            "(n{min=2,max=64},ceil(m/3)):(1@0,2*n+1@1);[n/4:1]",
            "(192,?):(1,192);(256,192):(1,256)",
        ),
    ),
    "pin": Parser(
        lambda text: parse_name(text, None),
        samples=("#pto.vmi.layout<deinterleaved = 2, lane_stride = 2>", "gs(8,2)", "bd(4)", "c"),
    ),
    "assume": Parser(
        lambda text: parse_promises(text.split(";"), ARGUMENTS.functions),
        samples=("%n % 16 == 0;%n <= 256;n > -4", "%p % 0x20 == 16;%p % 3 == 1", "%n == 4096"),
    ),
}


def samples_for(parser: Parser, folders: Sequence[Path]) -> list[list[str]]:
    """As tokens. A file serves if the parser takes it as it is."""
    texts = list(parser.samples)
    for path in sorted(path for folder in folders for path in folder.rglob("*.*")):
        if path.suffix in parser.suffixes and path.stat().st_size <= LARGEST_SAMPLE:
            try:
                read_kernel(text := path.read_text("utf-8"))
            except planner.PlannerError:
                continue
            texts.append(re.sub(r"(?m)^\s*//.*\n", "", text))
    return [TOKEN.findall(text) for text in texts]


def damaged(samples: Sequence[list[str]], seed: int) -> Iterator[str]:
    chance = random.Random(seed)
    while True:
        tokens = list(chance.choice(samples))
        for _ in range(chance.choice((1, 1, 1, 2, 3, 8))):
            if tokens:
                damage(tokens, chance.choice(samples), chance)
        yield "".join(tokens)


def damage(tokens: list[str], donor: Sequence[str], chance: random.Random) -> None:
    at, source = chance.randrange(len(tokens)), chance.randrange(len(donor))
    if tokens[at].isspace() and at + 1 < len(tokens):
        at += 1
    length = chance.choice((1, 1, 2, 3, 6, 20))
    match chance.randrange(9):
        case 0 | 1:
            del tokens[at : at + length]
        case 2:
            tokens[at:at] = tokens[at : at + length] * chance.choice((1, 1, 2, 70))
        case 3:
            tokens[at:at] = donor[source : source + length]
        case 4:
            tokens.insert(at, chance.choice(ODDITIES))
        case 5:
            tokens[at] = chance.choice(ODDITIES)
        case _:  # A token of the same sort keeps the syntax, and so reaches the later checks.
            pool = chance.choice((tokens, tokens, donor, ODDITIES))
            alike = [token for token in pool if sort_of(token) == sort_of(tokens[at])]
            tokens[at] = chance.choice(alike or [""])


def sort_of(token: str) -> tuple[str, bool]:
    """Words are of one sort, and numbers of another. Other tokens go by their first character."""
    sort = token[:1]
    if sort.isalpha():
        sort = "a"
    elif sort.isdigit():
        sort = "0"
    return sort, "." in token


class Hang(BaseException):
    pass


def fault_of(parser: Parser, text: str) -> str | None:
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        parser.run(text)
    except planner.PlannerError as error:
        str(error)
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = next((f for f in reversed(frames) if "/planner/" in f.filename), frames[-1])
        return f"{type(error).__name__} at {last.filename.rpartition('/planner/')[2]}:{last.lineno}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


def hang(*_: object) -> None:
    raise Hang


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("parser", choices=PARSERS)
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--samples", type=Path, nargs="*", default=[], help="beside models/")
    asked = options.parse_args()
    parser = PARSERS[asked.parser]
    samples = samples_for(parser, [shipped("models"), *asked.samples])
    if not samples:
        options.error("there are no samples; name a folder with --samples")
    signal.signal(signal.SIGVTALRM, hang)
    faults: dict[str, Path] = {}
    stopping: list[object] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *why: stopping.append(why))
    start, count = time.process_time(), 0
    for text in damaged(samples, asked.seed):
        if stopping or time.process_time() - start > asked.seconds:
            break
        count += 1
        if fault := fault_of(parser, text):
            if fault not in faults:
                faults[fault] = Path(tempfile.mkdtemp(prefix="fuzz-"), "input")
                print(f"{fault}: {faults[fault]}", flush=True)
            elif len(text.encode()) >= faults[fault].stat().st_size:
                continue
            faults[fault].write_text(text, "utf-8")
    spent = time.process_time() - start
    print(f"{asked.parser}: {count} inputs in {spent:.0f} s, {len(faults)} kinds of fault")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
