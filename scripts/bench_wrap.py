"""Times what `planner wrap` adds to a call of `ptoas` that passes through, and to one planned."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNEL = Path(__file__).resolve().parents[1] / "models/ascend/fp4_dequant.pto"


def median_call(program, path, calls):
    times = []
    for _ in range(calls):
        started = time.perf_counter()
        subprocess.run([program, "--pto-arch=a5", path, "-o", os.devnull], check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(folder):
    """This runs as the build."""
    real, plain = folder / "ptoas", folder / "plain.pto"
    plain.write_text(KERNEL.read_text().replace("pto.vmi.", "pto."))
    for name, path, calls in (("passed through", plain, 40), ("planned", KERNEL, 5)):
        added = median_call("ptoas", path, calls) - median_call(real, path, calls)
        print(f"{name}: {added:.3f} s added to a call (median of {calls})")


def main():
    with tempfile.TemporaryDirectory() as folder:
        real = Path(folder, "ptoas")
        real.write_text("#!/bin/sh\n")
        real.chmod(0o755)
        environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        build = [sys.executable, __file__, folder]
        wrap = [sys.executable, "-m", "planner", "wrap", "--"]
        subprocess.run([*wrap, *build], env=environment, check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(Path(sys.argv[1]))
    else:
        main()
