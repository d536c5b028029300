"""Tunes an fp4 dequantisation kernel for Ascend with Optuna: `python examples/tune_dequant.py`.

The tuner picks what the planner cannot: the vector length, and how far apart the scales of
successive vectors lie. The planner picks every layout and instruction for each such kernel.
"""

import argparse

import optuna

import planner

VALUES = 56 * 512
VALUES_PER_SCALE = 32
SPACE = {"lanes": [128, 256, 512], "scale_bytes": [2, 16, 32]}


def dequant(lanes: int, scale_bytes: int) -> planner.Kernel:
    """Scales each 32 values. A vector's scales start on a multiple of `scale_bytes`."""
    groups = lanes // VALUES_PER_SCALE
    stride = -(-2 * groups // scale_bytes) * scale_bytes // 2
    graph = planner.KernelBuilder("ascend", "dequant")
    x = graph.input("x", dtype="f4E2M1x2", memory="ub")
    scales = graph.input("scales", dtype="bf16", memory="ub")
    out = graph.input("out", dtype="bf16", memory="ub")
    with graph.loop("n", 0, VALUES // lanes) as n:
        broadcast = {"dist_mode": "brc", "group": groups}
        scale = graph.op("vload", scales, f"{n} * {stride}", 1, shape=[lanes], attrs=broadcast)
        codes = graph.op("vload", x, f"{n} * {lanes // 2}", shape=[lanes // 2])
        pairs = graph.op("vcvt", codes, dtype="bf16x2")
        values = graph.op("vinterpret_cast", pairs, dtype="bf16", shape=[lanes])
        graph.effect("vstore", graph.op("vmul", values, scale), out, f"{n} * {lanes}")
    return graph.build()


def cycles(trial: optuna.Trial) -> float:
    lanes = trial.suggest_categorical("lanes", SPACE["lanes"])
    scale_bytes = trial.suggest_categorical("scale_bytes", SPACE["scale_bytes"])
    try:
        return planner.plan(dequant(lanes, scale_bytes), effort="quick").cost
    except planner.NoPlanError as error:
        raise optuna.TrialPruned(error.message) from None


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Tune an fp4 dequantisation kernel.")
    parser.add_argument("--trials", type=int, default=9)
    trials = parser.parse_args(arguments).trials
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.GridSampler(SPACE, seed=0))
    study.optimize(cycles, n_trials=trials)
    for trial in study.trials:
        print(trial.params, trial.value)
    print(f"best: {study.best_params}, {study.best_value:g} cycles")


if __name__ == "__main__":
    main()
