"""Ctrl-C and SIGTERM end a batch or a study, which keeps what it has finished."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import planner

CONV = Path("models/custom/conv_block.json").resolve()
# The command line, in which a kernel named slow never ends and progress shows as files.
STALLING = """
import contextlib, pathlib, signal, time
from planner.cli import batches, main
from planner.studies import batch

def attempt(task, source, *rest):
    from planner.studies.batch import _attempt
    if "slow" in source.name:
        pathlib.Path("stalled").touch()
        time.sleep(1000)
    return _attempt(task, source, *rest)

def progress(done, total):
    pathlib.Path(f"done-{done}").touch()

signal.signal(signal.SIGINT, signal.default_int_handler)
batch._attempt = attempt
batches.progress_bar = lambda label: contextlib.nullcontext(progress)
main()
"""
REQUESTS = {
    "Ctrl-C": (os.killpg, signal.SIGINT),
    "SIGINT": (os.kill, signal.SIGINT),
    "SIGTERM": (os.kill, signal.SIGTERM),
    "SIGTERM to the group": (os.killpg, signal.SIGTERM),
}


@pytest.fixture
def stopped(tmp_path):
    """Stops a command once one kernel is done, one is under way and many wait."""

    def run(command, send, number):
        (tmp_path / "in").mkdir()
        for name in ("fast", *(f"slow{n}" for n in range(9))):
            shutil.copy(CONV, tmp_path / f"in/{name}.json")
        process = subprocess.Popen(
            [sys.executable, "-c", STALLING, *command.split(), "in", "-j", "1", "--json"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(Path(planner.__file__).parents[1])},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        while not all((tmp_path / name).exists() for name in ("done-1", "stalled")):
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        send(process.pid, number)
        try:
            # Each process that it started holds the pipes, so this outlasts them all.
            out, err = process.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        return process.returncode, out, err

    return run


@pytest.mark.parametrize(("send", "number"), REQUESTS.values(), ids=REQUESTS)
def test_a_batch(stopped, cli, tmp_path, send, number):
    status, out, err = stopped("batch -o out", send, number)
    assert (status, err) == (128 + number, "interrupted, with 9 of the kernels not done\n")
    statuses = [plan["status"] for plan in json.loads(out)["plans"]]
    assert statuses == ["optimal"] + ["interrupted"] * 9
    (written,) = (tmp_path / "out").iterdir()
    assert (written.name, written.read_text()) == ("fast.schedule.json", cli("emit", CONV).out)


@pytest.mark.parametrize("request_", ["Ctrl-C", "SIGTERM"])
def test_a_study(stopped, tmp_path, request_):
    send, number = REQUESTS[request_]
    status, out, err = stopped("whatif --without direct --csv study.csv", send, number)
    assert (status, err) == (128 + number, "interrupted, with 9 of the kernels not done\n")
    study = json.loads(out)
    assert [finding["kernel"] for finding in study["findings"]] == ["in/fast.json"]
    assert len(study["failures"]) == 9
    assert "in/fast.json" in (tmp_path / "study.csv").read_text()


def test_a_batch_that_is_killed_outright_has_written_its_code_and_leaves_no_worker(
    stopped, tmp_path
):
    assert stopped("batch -o out", os.kill, signal.SIGKILL)[0] == -signal.SIGKILL
    assert (tmp_path / "out/fast.schedule.json").exists()


def test_alternatives_saves_the_plans_that_it_has(cli, tmp_path, monkeypatch):
    from contextlib import nullcontext

    def progress(done, total):
        if done == 2:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("planner.cli.studies.progress_bar", lambda label: nullcontext(progress))
    before = signal.getsignal(signal.SIGTERM)
    status, out, err = cli("alternatives", CONV, "--save", tmp_path, "--json")
    assert (status, err) == (143, "interrupted after 2 of 5 plans\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plan-1.json", "plan-2.json"]
    assert (len(json.loads(out)["plans"]), signal.getsignal(signal.SIGTERM)) == (2, before)


def interrupt(done, total):
    raise KeyboardInterrupt


def test_python_finds_the_results_on_the_interrupt():
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt) as stop:
        planner.plan_many([CONV] * 3, executor=pool, progress=interrupt)
    results = stop.value.finished
    assert [result.cost for result in results if isinstance(result, planner.Plan)] == [92]
    assert sum("interrupted before" in str(result) for result in results) == 2


def test_so_it_does_of_plans_by_registers():
    kernel = planner.load("models/ascend/softmax.pto")
    with pytest.raises(KeyboardInterrupt) as stop:
        planner.best_plans(kernel, 5, distinct="registers", progress=interrupt, effort="quick")
    assert stop.value.finished[0].cost == planner.plan(kernel, effort="quick").cost


def test_a_worker_that_is_still_starting_takes_no_ctrl_c():
    from planner.studies.batch import local_processes

    with local_processes(1) as pool:
        blocked = pool.submit(signal.pthread_sigmask, signal.SIG_BLOCK, []).result()
    assert signal.SIGINT in blocked
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
