import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import planner

CONV = "models/custom/conv_block.json"


def test_the_plan_as_json_has_the_promised_members(cli):
    status, out, err = cli("plan", CONV, "--json")
    document = json.loads(out)
    (function,) = document["functions"]
    assert (status, err, document["format"], document["target"]) == (0, "", 1, "custom")
    assert (function["status"], function["cost"], function["bound"]) == ("optimal", 92, 92)
    assert function["values"][0].keys() == {"name", "dtype", "shape", "layout"}
    assert function["steps"][0].keys() >= {"value", "op", "lowering", "instructions", "cost"}
    assert [
        [c[key] for key in ("value", "from", "to", "before", "cost")]
        for c in function["conversions"]
    ] == [
        ["image", "NCHW", "NHWC", "features", 24],
        ["pooled", "NHWC", "NCHW", "return", 6],
    ]


@pytest.mark.parametrize(
    ("options", "cost"),
    [
        (("--pin", "joined = NCHW"), 106),
        (("--prefer", "%joined=NCHW"), 106),
        (("--forbid", "MATRIX-UNIT"), 108),
        (("--set", "direct=10", "--set", "planar=0"), 10),
        (("--surcharge", "image=NHWC=5"), 97),
    ],
)
def test_options_reach_the_plan(cli, options, cost):
    assert f"optimal: cost {cost}," in cli("plan", CONV, *options).out


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (
            ("--pin", "features=NCHW", "--forbid", "direct"),
            1,
            "no legal plan for conv of %features",
        ),
        (("--pin", "featurs=NCHW"), 2, "did you mean features?"),
        (("--pin", "features=NCWH"), 2, "did you mean NCHW?"),
        (("--pin", "features"), 2, "takes NAME=VALUE"),
        (("--pin", "joined=NCHW", "--pin", "joined=NHWC"), 2, "two different values"),
        (("--set", "direct=slow"), 2, "not a number"),
        (("--set", "direct=nan"), 2, "must be from 0"),
        (("--forbid", "drect"), 2, "did you mean direct?"),
        (("--costs", "nowhere.toml"), 2, "neither a shipped cost table nor a file"),
        (("--function", "conv_blok"), 2, "did you mean conv_block?"),
        (("--target", "custm"), 2, "did you mean custom?"),
        (("--limit", "ops=1"), 2, "--limit ops=N"),
        (("--limit", "op=1"), 2, "did you mean ops?"),
        (("--time-limit", "-1"), 2, "0 or more seconds"),
        (("--no-such-option",), 2, "No such option"),
    ],
)
@pytest.mark.parametrize("command", ["emit", "report"])
def test_a_failure_has_its_status_and_writes_nothing(
    cli, tmp_path, command, options, status, message
):
    output = tmp_path / "out"
    output.write_text("precious")
    finished = cli(command, CONV, *options, "-o", output)
    assert (finished.status, finished.out) == (status, "")
    assert message in finished.err
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "precious")


def test_an_instruction_with_no_price_is_located(cli, tmp_path):
    table = tmp_path / "poor.toml"
    table.write_text(
        "format = 1\n[instructions]\n"
        + "".join(f"{n}.cost = 1\n" for n in ("image", "features", "pooled"))
    )
    status, _, err = cli("plan", CONV, "--costs", table)
    assert status == 2
    assert err.startswith(f"{CONV}:13:5: error: the cost table poor has no price for joined")


def test_explain_gives_a_conflict_as_json(cli):
    status, out, _ = cli("explain", CONV, "--pin", "features=NCHW", "--forbid", "direct", "--json")
    assert (status, json.loads(out)["conflict"]) == (1, ["--forbid direct", "--pin features=NCHW"])


def test_what_cannot_be_executed_is_not_checked(cli):
    assert cli("verify", CONV).status == 3


def test_a_dash_reads_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(CONV).read_bytes())))
    assert cli("emit", "-") == cli("emit", CONV)


@pytest.mark.parametrize(
    "arguments",
    [
        ("plan", CONV, "--save", "-"),
        ("alternatives", CONV, "--save", "-"),
        ("batch", CONV, "-o", "-"),
        ("calibrate", "examples/measurements.csv", "-o", "-"),
        ("run", CONV, "--inputs", "in.npz", "--outputs", "-"),
        ("verify", "-", "--emitted", "-"),
    ],
)
def test_a_dash_that_cannot_be_served_is_refused(cli, arguments):
    status, _, err = cli(*arguments)
    assert (status, "standard" in err, Path("-").exists()) == (2, True, False)


def test_what_ships_can_be_listed_and_printed(cli):
    assert "custom/conv_block.json" in cli("examples").out.split()
    assert cli("examples", "conv_block").out == Path(CONV).read_text()
    assert "instructions" in json.loads(cli("schema", "costs").out)["properties"]
    assert cli("costs", "a6").status == 2


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from planner.cli import main; main(['--help'])"
    )
    finished = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"matplotlib", "networkx", "numpy", "ortools", "pydantic", "rich", "scipy"}
    assert "whatif" in finished.stdout
    assert heavy.isdisjoint(finished.stderr.split())


@pytest.mark.parametrize("words", [("plan", CONV), ("costs", "-o", "/dev/stdout"), ("--help",)])
def test_a_closed_pipe_is_quiet(words):
    command = [sys.executable, "-m", "planner", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("words", [("--help",), ("plan", "-h"), ("layout", "--help")])
def test_help_on_a_full_disk_is_no_fault_of_ours(words):
    command = [sys.executable, "-m", "planner", *words]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write to standard output")


def test_a_message_that_nobody_reads_keeps_its_status():
    command = [sys.executable, "-m", "planner", "costs", "a6"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert process.returncode == 2


@pytest.mark.parametrize(("stream", "file"), [("stdin", "-"), ("stdout", CONV)])
def test_a_closed_stream_is_named(cli, monkeypatch, stream, file):
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream, None)
        status, _, err = cli("plan", file)
    assert (status, "it is closed" in err) == (2, True)


def test_a_fault_in_the_planner_has_a_status_of_its_own_and_no_traceback(cli, monkeypatch):
    monkeypatch.delenv("PLANNER_DEBUG", raising=False)
    monkeypatch.setattr("planner.pipeline.tuning.choose", lambda *_: 1 / 0)
    status, out, err = cli("plan", CONV)
    assert (status, out, "Traceback" in err, "ZeroDivisionError" in err) == (70, "", False, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("plan", "k.jsno"), "did you mean k.json?"),
        (("plan", "."), "planner batch and planner whatif take folders"),
        (("plan", ""), "name is empty"),
        (("plan", "k" * 300), "too long"),
        (("batch", ""), "name is empty"),
        (("batch", "k" * 300), "too long"),
        (("emit", "k.json", "-o", ""), "name is empty"),
        (("emit", "k.json", "-o", "new/"), "it is a folder"),
        (("emit", "k.json", "-o", "no/such"), "make the folder no first"),
        (("batch", "k.json", "-o", "k.json/out"), "Not a directory"),
        (("batch", "k.json", "-o", "out", "--function", "f"), "has no function @f"),
        (("alternatives", "k.json", "--save", "k.json"), "Not a directory"),
        (("alternatives", "k.json", "--save", "out", "--distinct", "x"), "cannot be distinct"),
        (("examples", "fp4_dequan"), "did you mean fp4_dequant?"),
        (("examples", "softmax"), "ascend/softmax.pto, spyre/softmax.json"),
    ],
)
def test_a_slip_in_a_name_is_explained_and_leaves_nothing(
    cli, tmp_path, monkeypatch, words, message
):
    (tmp_path / "k.json").write_text(Path(CONV).read_text())
    monkeypatch.chdir(tmp_path)
    status, _, err = cli(*words)
    assert (status, message in err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["k.json"]


@pytest.mark.parametrize(
    "outputs", [("--csv", "no/such.csv"), ("--plot", "no/such.svg"), ("--csv", "models")]
)
def test_a_study_does_not_start_if_it_could_not_be_written(cli, outputs):
    status, out, err = cli("whatif", CONV, "--without", "direct", *outputs)
    assert (status, out, "cannot write" in err) == (2, "", True)


def test_a_third_dot_in_a_range_draws_a_warning(cli):
    assert "is read as 0..0.5" in cli("whatif", CONV, "--sweep", "direct=0...5").err


def test_help_cuts_no_summary_short(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]


@pytest.mark.parametrize(
    "call",
    [
        lambda: planner.load(CONV).save(None),
        lambda: planner.plan_many([CONV], executor="two"),
        lambda: planner.calibrate(None),
    ],
)
def test_python_is_told_what_a_path_or_an_executor_must_be(call):
    with pytest.raises(planner.InputError, match="takes"):
        call()
