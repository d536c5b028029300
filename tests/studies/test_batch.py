import json
import os
import shutil
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest

import planner

CONV = "models/custom/conv_block.json"


def outline(results):
    return [(r.cost, r.emit()) if isinstance(r, planner.Plan) else r.message for r in results]


@pytest.fixture(scope="module")
def kernels(random_kernel):
    return [random_kernel(seed, size=6) for seed in range(12)]


@pytest.fixture(scope="module")
def serial(kernels):
    return outline(map(planner.plan, kernels))


def test_any_executor_gives_the_serial_results_in_order(kernels, serial):
    steps = []
    with ThreadPoolExecutor(4) as pool:
        results = planner.plan_many(kernels, executor=pool, progress=lambda *s: steps.append(s))
    assert outline(results) == serial
    assert steps == [(done, 12) for done in range(1, 13)]


def test_local_processes_lose_nothing_to_a_bad_file_or_a_dying_worker(kernels, serial, tmp_path):
    class Fatal(planner.Kernel):
        """Ends the worker that receives it, as running out of memory would."""

        def __reduce__(self):
            return os._exit, (1,)

    fatal = Fatal("custom", "json", kernels[0].source, ())
    (tmp_path / "cut.json").write_text("{")
    subjects = [tmp_path / "cut.json", tmp_path / "absent.json", kernels[0], fatal, *kernels[1:4]]
    cut, absent, first, died, *rest = outline(planner.plan_many(subjects, executor=2))
    assert [first, *rest] == serial[:4]
    assert "not valid JSON" in cut
    assert "cannot read" in absent
    assert "a worker died" in died


def test_local_processes_try_once_a_kernel_that_fails_and_kills_no_worker(kernels, serial):
    tries = []

    class Unsendable(planner.Kernel):
        def __reduce__(self):
            tries.append(self)
            raise TypeError("it cannot be pickled")

    faulty = [Unsendable("custom", "json", kernels[0].source, ()) for _ in range(5)]
    *failed, last = outline(planner.plan_many([*faulty, kernels[1]], executor=2))
    assert all(message.startswith("<random_0> failed: ") for message in failed)
    assert (last, len(tries)) == (serial[1], 5)


class Lossy(Executor):
    """Fails the submissions of these numbers, as a cluster does that loses their worker."""

    def __init__(self, lost, closes_after=None):
        self.lost, self.closes_after, self.submitted = lost, closes_after, 0

    def submit(self, job):
        if self.submitted == self.closes_after:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = Future()
        if self.submitted in self.lost:
            future.set_exception(OSError("the worker is gone"))
        else:
            future.set_result(job())
        self.submitted += 1
        return future


def test_a_job_that_the_executor_fails_is_tried_again(kernels, serial):
    steps = []
    pool = Lossy(lost={0, 2})
    results = planner.plan_many(kernels[:3], executor=pool, progress=lambda *s: steps.append(s))
    assert outline(results) == serial[:3]
    assert steps == [(1, 3), (2, 3), (3, 3)]
    assert pool.submitted == 5


@pytest.mark.parametrize("faults", [{"lost": {1, 3}}, {"lost": {1}, "closes_after": 3}])
def test_a_job_whose_second_try_fails_loses_no_other(kernels, serial, faults):
    first, lost, last = outline(planner.plan_many(kernels[:3], executor=Lossy(**faults)))
    assert [first, last] == [serial[0], serial[2]]
    assert lost == "<random_1> failed: OSError('the worker is gone')"


def test_a_misspelt_keyword_is_refused_before_any_work():
    with pytest.raises(planner.InputError, match="did you mean forbid"):
        planner.plan_many([CONV], forbids="direct")


def test_the_command_emits_what_it_can_and_reports_the_rest(cli, tmp_path):
    for name in ("a/conv.json", "b/conv.json"):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        shutil.copy(CONV, tmp_path / "in" / name)
    (tmp_path / "in/bad.json").write_text("[]")
    status, out, err = cli("batch", tmp_path / "in", "-o", tmp_path / "out", "--json", "-j", 1)
    assert status == 2
    assert [plan["status"] for plan in json.loads(out)["plans"]] == ["optimal", "optimal", "failed"]
    assert "bad.json:1:1: error" in err
    written = sorted(path for path in (tmp_path / "out").rglob("*.*"))
    assert written == [tmp_path / "out" / folder / "conv.schedule.json" for folder in "ab"]
    assert written[0].read_text() == cli("emit", CONV).out


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_results(
    kernels, serial, cli, tmp_path
):
    distributed = pytest.importorskip("distributed")
    grave = tmp_path / "grave"

    class DiesOnce(distributed.WorkerPlugin):
        """Ends the first worker to start its tenth job, with results unsent and jobs queued."""

        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 10 and not grave.exists():
                grave.touch()
                os._exit(1)

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        client.register_plugin(DiesOnce())
        results = planner.plan_many(kernels * 10, executor=client.get_executor(pure=False))
        assert grave.exists()
        assert outline(results) == serial * 10
        status, out, _ = cli("batch", CONV, "--scheduler", cluster.scheduler_address, "--json")
        assert (status, json.loads(out)["plans"][0]["cost"]) == (0, 92)
