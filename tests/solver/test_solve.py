import math
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from planner.costs import CostTable, Entry, Instruction
from planner.ir import Block
from planner.solver import (
    Candidate,
    Infeasible,
    Prices,
    Problem,
    Restrictions,
    batches,
    descent,
    engines,
    folding,
    relaxation,
    solve,
)
from planner.solver.legality import legal_plans
from planner.solver.operands import Operands
from planner.solver.part import split

BLOCK = Block()
TABLE = CostTable(
    "two units",
    {"alu": 1, "memory": 1},
    {"add": Entry(1, {"alu": 1}), "load": Entry(1, {"memory": 1})},
)


def way(name, needs=(), gives=(), code="", **rest):
    return Candidate(
        name, BLOCK, tuple(needs), tuple(gives), tuple(map(Instruction, code.split())), **rest
    )


def solved(candidates, required, deadline=None):
    problem = Problem(candidates, required, {BLOCK: 1})
    return solve(problem, Prices(TABLE, problem.weights), deadline=deadline)


def chain(length, dearer=""):
    """Each value can be made in two layouts, and converted between them."""
    candidates = [way("store", [(length - 1, "a")], choice="store")]
    for n in range(length):
        for layout, other in ("ab", "ba"):
            needs, gives = [(n - 1, layout)] * (n > 0), [(n, layout), (n, layout, "made")]
            code = "add " * (3 if layout == dearer else 2)
            candidates.append(way("op", needs, gives, code, choice=n))
            candidates.append(way("convert", [(n, layout, "made")], [(n, other)], "add"))
    return candidates


@pytest.mark.parametrize(("adds", "lowering"), [(0, "shuffle"), (3, "reload")])
def test_the_choice_follows_the_busiest_unit(adds, lowering):
    candidates = [
        way("shuffle", gives=["x"], code="load add", choice="x"),
        way("reload", gives=["x"], code="load load", choice="x"),
        way("use", needs=["x"], code="add " * adds, choice="use"),
    ]
    assert solved(candidates, ["use"]).chosen[0].lowering == lowering


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_ways_that_tie_on_every_unit_the_shorter_wins(order):
    table = replace(TABLE, entries={**TABLE.entries, "wide": Entry(2, {"memory": 1})})
    loads = [way(code, gives=["x"], code=code, choice="x") for code in ("load load", "wide")]
    # The shortest plan of all is dear, so the search does not start from the answer.
    uses = [way("use", ["x"], code=code, choice="use") for code in ("wide", "add add")]
    problem = Problem([*loads[::order], *uses], ["use"], {BLOCK: 1})
    assert solve(problem, Prices(table, problem.weights)).chosen[0].lowering == "wide"


def test_the_relaxation_alone_proves_a_chain(monkeypatch):
    monkeypatch.delattr(descent, "branch_and_bound")
    solution = solved(chain(30), ["store"])
    assert (solution.cost, solution.bound) == (60, 60)


def test_a_small_mix_of_two_plans_is_parted_without_cp_sat(monkeypatch):
    """Half of each way would keep both units busy for 4.5."""
    monkeypatch.delattr(descent, "branch_and_bound")
    candidates = [way(code, code=f"{code} " * 9, choice="x") for code in ("add", "load")]
    solution = solved(candidates, ["x"])
    assert (solution.cost, solution.bound) == (9, 9)


@pytest.mark.parametrize(("odd_one", "cost"), [([], 4000), (["add"], 3999)])
def test_a_long_chain_is_proved_in_a_small_copy(monkeypatch, odd_one, cost):
    """One cheap step in the middle must not be lost among its many likes."""
    sizes = []

    def simplex(program, *rest):
        sizes.append(len(program))
        return engines.simplex(program, *rest)

    monkeypatch.setattr(folding, "simplex", simplex)
    monkeypatch.delattr(descent, "branch_and_bound")
    cheap = [way("op", [(999, "a")], [(1000, "a")], code, choice=1000) for code in odd_one]
    solution = solved([*chain(2000, dearer="b"), *cheap], [*range(2000), "store"])
    assert (solution.cost, solution.bound) == (cost, cost)
    assert sizes[0] < 500
    assert max(sizes) < 4500


def test_a_value_is_unavoidable_only_if_every_way_to_a_root_needs_it():
    candidates = [
        way("load", gives=["x"], choice="x"),
        way("scale", ["x"], ["y"], choice="y"),
        way("load", gives=["z"], choice="z"),
        way("load", gives=["ones"], choice="ones"),
        way("constant", gives=["ones"]),
        way("apart", ["y", "z", "ones"], ["sum"], choice="sum"),
        way("fused", ["x", "z", "ones"], ["sum"], choice="sum"),
        way("convert", ["sum"], ["packed"]),
        way("store", ["packed"], choice="store"),
    ]
    (part,) = split(Problem(candidates, ["store"], {BLOCK: 1}), Restrictions(), by_block=True)
    found = [{node.candidate.choice for node in group} for group in Operands(part).unavoidable()]
    assert found == [{"sum"}, {"z"}, {"ones", None}]


def test_a_fold_that_proves_too_little_is_not_believed(monkeypatch):
    """Only the store is required, so the fold can pass a sliver of a value along each step."""
    monkeypatch.setattr(Operands, "unavoidable", lambda _: [])
    solution = solved(chain(1300, dearer="b"), ["store"])
    assert (solution.cost, solution.bound) == (2600, 2600)


@pytest.mark.parametrize(("choice", "cost"), [(None, 82), ("one mask", 121)])
def test_batches_share_the_helpers(monkeypatch, choice, cost):
    """Half of the steps want each mask, which is fine unless the masks exclude each other."""
    monkeypatch.setattr(descent, "_LARGEST_TO_EXPLORE", 0)
    monkeypatch.setattr(relaxation, "_LARGEST_WHOLE", 0)
    monkeypatch.setattr(batches, "_LARGEST_AT_ONCE", 0)
    monkeypatch.setattr(batches, "_BATCH", 40)
    sizes = []

    def optimum(program, *rest):
        sizes.append(len(program))
        return folding.optimum(program, *rest)

    monkeypatch.setattr(batches, "optimum", optimum)
    candidates = [way("mask", gives=[mask], code="add", choice=choice) for mask in "ab"]
    for n in range(80):
        candidates.append(way("masked", ["ab"[n // 40]], code="add", choice=n))
        candidates.append(way("plain", code="add add", choice=n))
    solution = solved(candidates, range(80))
    assert (solution.cost, solution.bound) == (cost, cost)
    assert sizes[0] < 50
    assert (max(sizes) < len(candidates)) == (choice is None)


def test_with_no_time_a_long_chain_needs_no_engine_and_no_recursion(monkeypatch):
    monkeypatch.delattr(engines, "_interruptibly")
    solution = solved(chain(3000), ["store"], deadline=0)
    assert (solution.cost, solution.optimal) == (6000, False)


def test_a_limit_that_runs_out_late_needs_no_engine(monkeypatch):
    """Keeping looks cheaper each time, but the last value has no other way, once it is hoisted."""
    monkeypatch.delattr(descent, "branch_and_bound")
    one = (("registers", 1),)
    candidates = [
        way("hoisted", gives=["outside"], choice="last"),
        way("inside", gives=["a", "b"], code="add " * 9, choice="last"),
        way("kept", ["outside"], ["a"]),
        way("kept", ["outside"], ["b"], holds=(("registers", 40),)),
        way("use", ["a"], choice="early"),
        way("use", ["b"], choice="late"),
    ]
    for n in range(40):
        candidates += [way("kept", holds=one, choice=n), way("again", code="add", choice=n)]
    problem = Problem(candidates, ["early", *range(40), "late"], {BLOCK: 1}, {"registers": 39})
    chosen = solve(problem, Prices(TABLE, problem.weights), deadline=0).chosen
    assert "inside" in {candidate.lowering for candidate in chosen}


def test_unrelated_work_is_solved_apart():
    candidates = [way(name, choice=choice) for choice in "xy" for name in "ab"]
    assert [len(piece.chosen) for piece in solved(candidates, "xy").pieces] == [1, 1]


def test_the_choice_without_a_candidate_is_named():
    assert solved([way("use", needs=["x"], choice="use")], ["use"]) == Infeasible("use")


def test_a_circle_is_a_fault_of_the_target():
    with pytest.raises(ValueError, match="circle"):
        solved([way("there", "a", "b"), way("back", "b", "a", choice=0)], [0])


def test_an_interrupt_stops_the_engine(request):
    # A shell starts a background job with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stopped = threading.Event()

    def run():
        os.kill(os.getpid(), signal.SIGINT)
        stopped.wait(60)

    with pytest.raises(KeyboardInterrupt):
        engines._interruptibly(run, stopped.set)
    assert stopped.is_set()


def test_an_engines_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        engines._interruptibly(lambda: 1 / 0, lambda: None)


def test_plans_repeat_across_hash_seeds():
    script = (
        "import planner, runpy; text = runpy.run_path('scripts/bench_speed.py')['MixedKernel'](40)"
        ".text(); print(planner.plan(planner.loads(text)).emit())"
    )
    root = Path(__file__).parents[2]
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], cwd=root, env=os.environ | seed)
        for seed in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    )
    assert first == second
    assert b"pto.vsts" in first


def test_the_relaxation_pays_in_full_for_what_every_way_to_a_helper_passes():
    candidates = [
        way("ramp", [], ["ramp outside"], "load"),
        way("shift outside", ["ramp outside"], ["indices outside"], "add"),
        way("keep indices", ["indices outside"], ["indices"]),
        way("keep ramp", ["ramp outside"], ["ramp"]),
        way("shift inside", ["ramp"], ["indices"], "add"),
        way("select", ["indices"], choice="select"),
    ]
    (part,) = split(Problem(candidates, ["select"], {BLOCK: 1}), Restrictions(), by_block=True)
    program = legal_plans(part)
    rates = np.zeros(len(program))
    rates[: len(part.nodes)] = part.census.lengths
    assert rates @ engines.simplex(program, rates, math.inf).values == pytest.approx(2)
