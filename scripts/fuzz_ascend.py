"""Plans, emits and verifies generated Ascend kernels, and saves each kind of failure, minimised.

python scripts/fuzz_ascend.py --count 1000 --out failures/
"""

import argparse
import random
import re
import sys
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

import planner
from planner.errors import InputError, NotCheckedError, PlannerError

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.targets.ascend.check.generator import SHAPES, kernel

VERIFIED, UNCHECKED = "verified", "not checked"
Options = dict[str, Any]


def options_for(seed: int, text: str, costs: str) -> Options:
    """Some kernels are planned for pointers that may overlap, and some for one caller alone."""
    options: Options = {"costs": costs, "may_alias": seed % 5 == 4}
    if "@caller0" in text and seed % 2:
        options["function"] = "generated"
    return options


def outcome(text: str, options: Options) -> tuple[str, str]:
    """The kind of outcome, which leaves out names and numbers, and its full message."""
    try:
        result = planner.verify(planner.plan(planner.loads(text), time_limit=0.5, **options))
    except NotCheckedError as error:
        return (error.message if "simulator" in error.message else UNCHECKED), str(error)
    except PlannerError as error:
        kind = re.sub(r"%\w+|@\w+|<[^<>]*>|\(.*?\)|-?\b\d[\w.+-]*", "_", error.message)
        return f"{type(error).__name__}: {kind}", str(error)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} in {frame.name}", traceback.format_exc(limit=-4)
    disputed = [warning for warning in result.warnings if "manuals disagree" in warning.message]
    return (disputed[0].message, str(disputed[0])) if disputed else (VERIFIED, "")


def _without_dead_lines(lines: list[str]) -> list[str]:
    while True:
        uses = Counter(re.findall(r"%\w+", "\n".join(lines)))
        simple = (line for line in lines if re.match(r" *%[^=]*= (?!scf)", line))
        dead = [
            d for d in simple if all(uses[n] == 1 for n in re.findall(r"%\w+", d.split("=")[0]))
        ]
        if not dead:
            return lines
        lines = [line for line in lines if line not in dead]


def _simpler(lines: list[str], at: int) -> list[str] | None:
    """The kernel without a store, or with a vector or mask loaded or built in the plainest way."""
    line, before, after = lines[at], lines[:at], lines[at + 1 :]
    if re.match(r' *"?pto\.vmi\.\w*(store|scatter)', line):
        return before + after
    found = re.fullmatch(r"( *)%(\w+) = .* -> \(?(!pto.vmi.(\w+)<(\d+)x([^,]*?)>)\)?", line)
    if not found or "_at" in line:
        return None
    indent, name, type_, kind, lanes, element = found.groups()
    if kind == "mask":
        plain = [f"arith.constant {lanes} : index", f"pto.vmi.create_mask %{name}_at : index"]
    else:
        pointer = f"!pto.ptr<{element}, ub>"
        plain = ["arith.constant 0 : index", f"pto.vmi.vload %{name}_in[%{name}_at] : {pointer}"]
        header = max(i for i, earlier in enumerate(before) if earlier.startswith("func.func"))
        before[header] = (
            before[header].replace("(", f"(%{name}_in: {pointer}, ", 1).replace(", )", ")")
        )
    made = [f"{indent}%{name}_at = {plain[0]}", f"{indent}%{name} = {plain[1]} -> {type_}"]
    return before + made + after


def minimise(text: str, kind: str, options: Options) -> str:
    lines, tried = _without_dead_lines(text.split("\n")), set()
    while untried := [at for at, line in enumerate(lines) if line not in tried]:
        tried.add(lines[untried[-1]])
        if simpler := _simpler(lines, untried[-1]):
            simpler = _without_dead_lines(simpler)
            try:
                planner.loads("\n".join(simpler))
            except InputError:
                continue
            if outcome("\n".join(simpler), options)[0] == kind:
                lines = simpler
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's seed")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--depth", type=int, default=3, help="the longest chain of ops")
    parser.add_argument("--lanes", type=int, default=512, help="the longest vector; 8 or more")
    parser.add_argument("--shape", choices=sorted(set(SHAPES)), help="only kernels of this kind")
    parser.add_argument("--costs", default="a5")
    parser.add_argument("--keep", type=int, default=2, help="how many to save of each kind")
    parser.add_argument("--out", type=Path, help="a folder for the failing kernels")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + options.count):
        text = kernel(random.Random(seed), options.depth, options.shape, options.lanes)
        planning = options_for(seed, text, options.costs)
        kind, message = outcome(text, planning)
        tally[kind] += 1
        if kind == UNCHECKED:
            print(f"seed {seed}: {message.splitlines()[0]}", flush=True)
        elif kind != VERIFIED and tally[kind] <= options.keep:
            if options.out:
                text = minimise(text, kind, planning)
                message = outcome(text, planning)[1]
                notes = "".join(f"// {line}\n" for line in (*message.splitlines(), planning))
                options.out.mkdir(parents=True, exist_ok=True)
                (options.out / f"seed-{seed}.pto").write_text(text + notes)
            print(f"seed {seed}: {message.splitlines()[0]}", flush=True)
        if tally.total() % 100 == 0:
            print(f"{tally.total()} done, {tally[VERIFIED]} verified", flush=True)
    for kind, count in tally.most_common():
        print(f"{count:6}  {kind}")
    return int(bool(tally.keys() - {VERIFIED, UNCHECKED}))


if __name__ == "__main__":
    sys.exit(main())
