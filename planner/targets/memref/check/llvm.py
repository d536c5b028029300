"""Compiles MLIR on memrefs with the LLVM that is installed."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from planner.errors import InputError, NotCheckedError

PASSES = (
    *("--canonicalize", "--cse", "--convert-elementwise-to-linalg"),
    "--one-shot-bufferize=allow-return-allocs-from-loops",
    *("--buffer-deallocation-pipeline", "--convert-bufferization-to-memref"),
    *("--convert-linalg-to-loops", "--expand-strided-metadata", "--lower-affine"),
    *("--convert-scf-to-cf", "--convert-math-to-llvm", "--convert-math-to-libm"),
    *("--convert-arith-to-llvm", "--finalize-memref-to-llvm", "--convert-func-to-llvm"),
    *("--convert-cf-to-llvm", "--reconcile-unrealized-casts"),
)
_TOOLS = ("mlir-opt", "mlir-translate", "clang")
_SUFFIXES = ("", *(f"-{version}" for version in range(19, 30)))
# For `memref.copy` in another compiler's output, and for bf16.
_LIBRARIES = ("libmlir_c_runner_utils.so*", "libmlir_float16_utils.so*")


def tools() -> list[Path]:
    """`mlir-opt`, `mlir-translate` and `clang`, with one suffix for their version."""
    for suffix in _SUFFIXES:
        found = [shutil.which(tool + suffix) for tool in _TOOLS]
        if all(found):
            return [Path(path) for path in found if path]
    raise NotCheckedError(
        "a native run needs mlir-opt, mlir-translate and clang of LLVM 19 or later on PATH",
        hint="on Debian, install mlir-19-tools, libmlir-19 and clang-19; or leave --native out",
    )


def compile_program(mlir: str, launcher: str, folder: Path) -> Path:
    """An executable of some MLIR and the C that calls it."""
    optimizer, translator, clang = tools()
    code, main, program = (folder / name for name in ("kernel.ll", "main.c", "kernel"))
    lowered = _through([optimizer, *PASSES], mlir)
    code.write_text(_through([translator, "--mlir-to-llvmir"], lowered), encoding="utf-8")
    main.write_text(launcher, encoding="utf-8")
    home = optimizer.resolve().parents[1] / "lib"
    libraries = [path for pattern in _LIBRARIES for path in sorted(home.glob(pattern))[:1]]
    linking: list[str | Path] = ["-Wl,--as-needed", *libraries, f"-Wl,-rpath,{home}", "-lm"]
    _through([clang, "-O2", "-march=native", "-w", code, main, "-o", program, *linking])
    return program


def _through(command: Sequence[str | Path], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        lines = done.stderr.splitlines()
        first = next(
            (line for line in lines if "error" in line or "undefined" in line), done.stderr
        )
        raise InputError(f"{Path(command[0]).name} refuses this kernel: {first.strip()[:300]}")
    return done.stdout
