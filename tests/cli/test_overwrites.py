"""An output that names an input is written, and the input is kept beside it."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import planner

CONV = Path("models/custom/conv_block.json").resolve()
COPY = """func.func @copy(%x: !pto.ptr<f32, ub>, %y: !pto.ptr<f32, ub>) {
  %c0 = arith.constant 0 : index
  %v = pto.vmi.vload %x[%c0] : !pto.ptr<f32, ub> -> !pto.vmi.vreg<64xf32>
  pto.vmi.vstore %v, %y[%c0] : !pto.vmi.vreg<64xf32>, !pto.ptr<f32, ub>
  return
}
"""
SWEEP = "--sweep direct=1..2 --steps 2"
# A command that writes OUT, and each of its inputs.
COMMANDS = {
    "emit k.json -o OUT": ["k.json"],
    "emit k.json --plan p.json -o OUT": ["p.json"],
    "emit copy.pto --costs child.toml -o OUT": ["child.toml", "parent.toml"],
    "plan k.json --save OUT": ["k.json"],
    "plan k.json --plan p.json --set direct=1 --save OUT": ["p.json"],
    "report k.json -o OUT": ["k.json"],
    f"whatif k.json {SWEEP} --weights weights.csv --csv OUT": ["k.json", "weights.csv"],
    "whatif copy.pto --compare child.toml --csv OUT": ["parent.toml"],
    f"whatif k.svg {SWEEP} --plot OUT": ["k.svg"],
    "calibrate times.csv -o OUT": ["times.csv", "k.json", "p.json"],
    "calibrate copy.csv --costs child.toml -o OUT": ["child.toml"],
    "run copy.pto --inputs in.npz --outputs OUT": ["in.npz", "copy.pto"],
}


@pytest.fixture
def files(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CONV, "k.json")
    shutil.copy(CONV, "k.svg")
    Path("copy.pto").write_text(COPY)
    Path("parent.toml").write_text('format = 1\nextends = "a5"\n')
    Path("child.toml").write_text('format = 1\nextends = "parent.toml"\n')
    Path("weights.csv").write_text("k,2\n")
    Path("times.csv").write_text("kernel,plan,time\nk.json,p.json,5\n")
    Path("copy.csv").write_text("kernel,time\ncopy.pto,5\n")
    np.savez("in.npz", arg0=np.ones(64, np.float32), arg1=np.zeros(64, np.float32))
    cli("plan", "k.json", "--save", "p.json")
    return tmp_path


def copies():
    return {str(path): path.read_bytes() for path in Path().rglob("*.orig*")}


def another_name(how, name):
    link = Path(f"link{Path(name).suffix}")
    if how == "symbolic link":
        link.symlink_to(name)
    elif how == "hard link":
        link.hardlink_to(name)
    elif how == "linked folder":
        Path("here").symlink_to(".")
        return Path("here", name)
    else:
        return Path("..", Path.cwd().name, name)
    return link


def assert_kept(finished, output, before):
    assert finished.status == 0
    ((copy, content),) = copies().items()
    assert (content, Path(output).read_bytes() != before) == (before, True)
    (warning,) = (line for line in finished.err.splitlines() if "is also an input" in line)
    assert warning.startswith(f"warning: the output {output} ")
    assert Path(warning.rpartition(" kept as ")[2]).samefile(copy)


@pytest.mark.parametrize(
    ("command", "name"), [(command, name) for command in COMMANDS for name in COMMANDS[command]]
)
def test_each_command_keeps_each_of_its_inputs(cli, files, command, name):
    before = Path(name).read_bytes()
    assert_kept(cli(*command.replace("OUT", name).split()), name, before)


@pytest.mark.parametrize("how", ["relative path", "symbolic link", "hard link", "linked folder"])
@pytest.mark.parametrize("link_is", ["output", "input"])
def test_by_any_name(cli, files, how, link_is):
    names = ["k.json", another_name(how, "k.json")]
    kernel, output = names if link_is == "output" else reversed(names)
    assert_kept(cli("emit", kernel, "-o", output), output, CONV.read_bytes())
    assert Path(output).read_text() == cli("emit", CONV).out


def test_a_stagger_is_an_input(cli, files):
    Path("lanes.json").write_text(str(list(range(64))))
    before, kernel = Path("lanes.json").read_bytes(), CONV.parents[1] / "spyre/softmax.json"
    finished = cli("plan", kernel, "--stagger", "lanes.json", "--save", "lanes.json")
    assert_kept(finished, "lanes.json", before)


def test_so_is_a_file_on_standard_input(cli, files, monkeypatch):
    with Path("k.json").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert_kept(cli("emit", "-", "-o", "k.json"), "k.json", CONV.read_bytes())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("alternatives out/plan-1.json -k 1 --save out", "out/plan-1.json"),
        ("batch k.json out/k.schedule.json -j 1 -o out", "out/k.schedule.json"),
    ],
)
def test_so_is_a_file_in_an_output_folder(cli, files, command, name):
    Path("out").mkdir()
    shutil.copy(CONV, name)
    assert_kept(cli(*command.split()), name, CONV.read_bytes())


def test_a_copy_never_replaces_an_earlier_one(cli, files):
    for text in ("\n", "\n\n"):
        Path("k.json").write_text(CONV.read_text() + text)
        cli("emit", "k.json", "-o", "k.json")
    original = CONV.read_bytes()
    assert copies() == {"k.json.orig": original + b"\n", "k.json.orig.2": original + b"\n\n"}


def test_an_input_that_cannot_be_kept_is_not_replaced(cli, files):
    longest = shutil.copy(CONV, "k" * 255)
    status, _, err = cli("emit", longest, "-o", longest)
    assert (status, "cannot write" in err) == (2, True)
    assert Path(longest).read_bytes() == CONV.read_bytes()


def test_what_only_an_earlier_command_read_is_no_input(cli, files):
    cli("emit", "k.json", "--plan", "p.json")
    assert cli("plan", "k.json", "--forbid", "direct", "--save", "p.json").err == ""
    assert copies() == {}


def test_an_output_that_changes_nothing_needs_no_copy(files):
    planner.load("k.json").save("k.json")
    assert copies() == {}


@pytest.mark.parametrize(
    "save",
    [
        lambda plan, path: plan.save(path),
        lambda plan, path: plan.table.save(path),
        lambda plan, path: planner.loads(COPY).save(path),
        lambda plan, path: planner.calibrate([(plan, 5.0)]).save(path),
        lambda plan, path: planner.study_plot(planner.whatif(plan, without=["direct"]), path),
    ],
    ids=["plan", "table", "kernel", "calibration", "plot"],
)
def test_python_keeps_what_it_has_read(files, save):
    plan = planner.plan(planner.load("k.svg"))
    with pytest.warns(UserWarning, match="kept as k.svg.orig"):
        save(plan, "k.svg")
    assert copies() == {"k.svg.orig": CONV.read_bytes()}


def test_a_tuner_may_reload_and_replace_its_own_best_plan(files):
    kernel = planner.load("k.json")
    for cost in (1, 2, 3):
        planner.plan(kernel, set={"direct": cost}).save("best.json")
        planner.load_plan("best.json", kernel)
    assert copies() == {}


def test_dev_stdout_adds_to_the_file_that_a_shell_opened(cli, files):
    Path("all.txt").write_text("earlier\n")
    with Path("all.txt").open("a") as appended:
        words = ["-m", "planner", "examples", "-o", "/dev/stdout"]
        subprocess.run([sys.executable, *words], stdout=appended, check=True)
    assert Path("all.txt").read_text() == "earlier\n" + cli("examples").out
