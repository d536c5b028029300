"""`planner wrap` in front of a `ptoas` that only records its calls."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from planner.version import VERSION
from planner.wrap.invocation import Invocation

VMI = """module attributes {pto.target_arch = "a5"} {
  func.func @copy(%x: !pto.ptr<f32, ub>, %y: !pto.ptr<f32, ub>) {
    %c0 = arith.constant 0 : index
    %v = pto.vmi.vload %x[%c0] : !pto.ptr<f32, ub> -> !pto.vmi.vreg<64xf32>
    pto.vmi.vstore %v, %y[%c0] : !pto.vmi.vreg<64xf32>, !pto.ptr<f32, ub>
    return
  }
}
"""
UNSUPPORTED = """  func.func @odd(%x: !pto.ptr<f32, ub>) {
    %c0 = arith.constant 0 : index
    %v = pto.vmi.vload %x[%c0] : !pto.ptr<f32, ub> -> !pto.vmi.vreg<64xf32>
    %w = pto.vmi.not_invented_yet %v : !pto.vmi.vreg<64xf32> -> !pto.vmi.vreg<64xf32>
    pto.vmi.vstore %w, %x[%c0] : !pto.vmi.vreg<64xf32>, !pto.ptr<f32, ub>
    return
  }
}
"""
PTOAS = """#!/bin/sh
[ "$1" = --version ] && { printf 'ptoas 1.2\\nmore\\n'; exit; }
printf '%s\\n' "$*" >> "$CALLS"
for word; do
    case $previous in -o) out=$word ;; *) [ -f "$word" ] && in=$word ;; esac
    previous=$word
done
[ -n "$REJECT" ] && grep -q "$REJECT" "$in" && { echo "$in:3: error: no" >&2; exit 7; }
echo "from $0"; echo remark >&2; cp "$in" "$out"
"""
# Each finds `ptoas` in its own way, and has its own flags.
TOOLCHAINS = {
    "ptodsl": '"$PTOAS_BIN" --pto-arch=a5 --pto-level=level3 --enable-tile-op-expand',
    "tilelang": "ptoas --pto-arch=a5 --enable-vecscope-mem-bar=false --pto-backend=vpto",
}


class Project:
    def __init__(self, folder, cli):
        self.folder, self.cli = folder, cli

    def run(self, script, *options):
        log = self.folder / "log.jsonl"
        log.unlink(missing_ok=True)
        script = f"{{ {script}; }} > stdout 2> stderr"
        self.status, _, self.summary = self.cli(
            "wrap", "--log", log, *options, "--", "sh", "-c", script
        )
        self.log = [json.loads(line) for line in log.read_text().splitlines()]

    def compile(self, toolchain, text, *options):
        (self.folder / "my kernel.pto").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        self.run(f"{toolchain} 'my kernel.pto' -o out.o", *options)
        (call,) = self.log
        return call

    def __getitem__(self, name):
        return (self.folder / name).read_text(errors="replace")


@pytest.fixture
def project(tmp_path, monkeypatch, cli):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ptoas").write_text(PTOAS)
    (tmp_path / "bin/ptoas").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.delenv("PTOAS_BIN", raising=False)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, cli)


@pytest.fixture(params=TOOLCHAINS.values(), ids=TOOLCHAINS)
def toolchain(request):
    return request.param


def assert_original(project, text):
    assert (project.status, project["out.o"], project["stderr"]) == (0, text, "remark\n")
    assert project["calls"].splitlines()[-1].endswith(" my kernel.pto -o out.o")
    assert project["stdout"].count("from /") == 1


def test_a_build_gets_our_code_and_all_else_as_it_was(project, toolchain):
    call = project.compile(toolchain, VMI)
    assert (project.status, call["outcome"], call["input"]) == (0, "planned", "my kernel.pto")
    assert "pto.vlds" in project["out.o"] and "pto.vmi" not in project["out.o"]
    flags, _, rest = project["calls"].partition(" /")
    assert (flags.split(), rest.endswith("/my kernel.pto -o out.o\n")) == (
        toolchain.split()[1:],
        True,
    )
    assert (project["stdout"][:4], project["stderr"]) == ("from", "remark\n")
    assert project["my kernel.pto"] == VMI
    assert call["may_alias"] == ("mem-bar=false" not in toolchain)
    assert "1 planned (0 not checked), 0 passed through, 0 fell back" in project.summary


@pytest.mark.parametrize(
    ("text", "flag", "reason"),
    [
        ("// no pto.vmi.vload here\nfunc.func @f() { return }\n", "", "no VMI"),
        ("PTOBC\0pto.vmi.vload", "", "bytecode"),
        (VMI, "--pto-arch a3", "the architecture is a3"),
        (VMI, "-pto-backend=emitc", "the back end is emitc"),
    ],
    ids=["no vmi", "bytecode", "a3", "emitc"],
)
def test_what_is_not_ours_passes_through(project, toolchain, text, flag, reason):
    call = project.compile(f"{toolchain} {flag}", text)
    assert (call["outcome"], call["reason"]) == ("passed through", reason)
    assert_original(project, text)


def test_the_stand_in_loads_nothing_but_the_standard_library():
    code = "import sys, planner.wrap.stand_in; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {
        "__main__",
        "planner",
    }


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        (VMI.replace("%v,", "%nothing,"), (), "refused: line 5: %nothing is not defined"),
        ("module {\n" + UNSUPPORTED, (), "refused: line 5: @odd is left as VMI"),
        (VMI, ("--timeout", 0.01), "out of time"),
    ],
    ids=["malformed", "nothing to plan", "slow"],
)
def test_it_falls_back_when_we_cannot(project, toolchain, text, options, reason):
    call = project.compile(toolchain, text, *options)
    assert (call["outcome"], call["reason"][: len(reason)]) == ("fell back", reason)
    assert f"fell back: my kernel.pto: {reason}" in project.summary
    assert_original(project, text)


def sabotage(monkeypatch, statement):
    """Has the worker run a statement before it starts."""
    from planner.wrap import session

    python = session._python

    def sabotaged(module, arguments):
        command = python(module, arguments)
        if module.endswith("worker"):
            command[-1] = command[-1].replace("; main(", f"; import planner; {statement}; main(")
        return command

    monkeypatch.setattr(session, "_python", sabotaged)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("import os; os.abort()", "the planner crashed"),
        (
            "emit = planner.Plan.emit; "
            "planner.Plan.emit = lambda plan: emit(plan).replace('%y[', '%x[')",
            "verify failed",
        ),
    ],
    ids=["crash", "wrong code"],
)
def test_it_falls_back_from_our_own_faults(project, toolchain, monkeypatch, statement, reason):
    sabotage(monkeypatch, statement)
    call = project.compile(toolchain, VMI)
    assert (call["outcome"], call["reason"][: len(reason)]) == ("fell back", reason)
    assert_original(project, VMI)


def test_it_falls_back_when_ptoas_rejects_our_output(project, toolchain, monkeypatch):
    monkeypatch.setenv("REJECT", "pto.vlds")
    call = project.compile(toolchain, VMI)
    assert call["reason"] == "ptoas rejected our output: <our output>:3: error: no"
    assert_original(project, VMI)


def test_a_build_that_failed_fails_as_it_did(project, toolchain, monkeypatch):
    monkeypatch.setenv("REJECT", "func")
    project.compile(toolchain, VMI)
    assert (project.status, project["stderr"]) == (7, "my kernel.pto:3: error: no\n")


def test_one_unsupported_function_is_left_as_vmi(project, toolchain):
    call = project.compile(toolchain, VMI.removesuffix("}\n") + UNSUPPORTED)
    assert (call["outcome"], call["left_as_vmi"]) == ("planned", ["odd"])
    assert "pto.vlds" in project["out.o"] and UNSUPPORTED in project["out.o"]
    assert "left as VMI: my kernel.pto: @odd" in project.summary


def test_code_that_cannot_be_checked_is_used_and_counted(project, toolchain):
    call = project.compile(toolchain, VMI, "--limit", "steps=1")
    assert (call["outcome"], "pto.vlds" in project["out.o"]) == ("not checked", True)
    assert "1 planned (1 not checked)" in project.summary


def test_parallel_calls_keep_their_own_files_and_lines(project):
    for n in range(3):
        (project.folder / str(n)).mkdir()
        (project.folder / f"{n}/k.pto").write_text(VMI.replace("@copy", f"@copy{n}"))
    project.run("for n in 0 1 2; do (cd $n; ptoas k.pto -o k.o; ptoas --version) & done; wait")
    assert (
        sorted(call["outcome"] for call in project.log) == ["passed through"] * 3 + ["planned"] * 3
    )
    assert all(f"@copy{n}" in project[f"{n}/k.o"] for n in range(3))


def test_the_version_changes_with_the_options_and_the_table(project):
    table, lines = project.folder / "mine.toml", []
    for cost, options in (
        (1, ()),
        (1, ("--forbid", "E2B")),
        *[(n, ("--costs", table)) for n in (1, 2)],
    ):
        table.write_text(f'format = 1\nextends = "a5"\n[instructions]\nvlds = {{ cost = {cost} }}')
        project.run("ptoas --version", *options)
        first, second = project["stdout"].splitlines()
        assert (first.startswith(f"ptoas 1.2 (layout-planner {VERSION}"), second) == (True, "more")
        lines.append(first)
    assert len(set(lines)) == 4 and "E2B" in lines[1]


def test_each_toolchain_gets_the_ptoas_that_it_would_have(project, monkeypatch):
    other = project.folder / "other"
    other.write_text(PTOAS)
    other.chmod(0o755)
    monkeypatch.setenv("PTOAS_BIN", str(other))
    (project.folder / "k.pto").write_text("")
    inner = shlex.join(
        [sys.executable, "-m", "planner", "wrap", "--", "sh", "-c", '"$PTOAS_BIN" k.pto -o a']
    )
    project.run(f'"$PTOAS_BIN" k.pto -o a; ptoas k.pto -o b; {inner}')
    found = [Path(line.removeprefix("from ")).name for line in project["stdout"].splitlines()]
    assert found == ["other", "ptoas", "other"]


def test_a_ptoas_that_looks_for_ptoas_does_not_find_us(project, monkeypatch):
    launcher = project.folder / "launcher"
    launcher.write_text('#!/bin/sh\nexec ptoas "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("PTOAS_BIN", str(launcher))
    assert project.compile('"$PTOAS_BIN"', "")["outcome"] == "passed through"


def test_with_no_real_ptoas_the_call_says_so(project):
    (project.folder / "bin/ptoas").unlink()
    project.run("ptoas k.pto")
    assert (project.status, "there is no ptoas" in project["stderr"]) == (127, True)


def test_the_exit_status_is_the_commands(project, cli):
    assert cli("wrap", "--", "sh", "-c", "exit 3").status == 3
    assert cli("wrap", "sh", "-c", "kill -9 $$").status == 137
    assert cli("wrap", "--", "no-such-build").status == 127
    assert cli("wrap", "--set", "nothing=1", "--", "true").status == 2


WRAP = [sys.executable, "-m", "planner", "wrap", "--log", "log.jsonl", "--", "sh", "-c"]
FOREVER = "touch started; while :; do sleep 0.05; done"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives us the orphans")
REQUESTS_TO_STOP = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def heed_requests_to_stop():
    """Under `nohup`, or in the background, the tests inherit some of these as ignored."""
    for number in REQUESTS_TO_STOP:
        signal.signal(number, signal.SIG_DFL)


def start(script, *before, **options):
    """Every process of the build holds the pipe, so reading it to its end outlasts them all."""
    wrap = subprocess.Popen(
        [*before, *WRAP, script],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=heed_requests_to_stop,
        **options,
    )
    while not Path("started").exists():
        assert wrap.poll() is None
        time.sleep(0.02)
    return wrap


def summary_of(wrap):
    try:
        return wrap.communicate(timeout=120)[1]
    except subprocess.TimeoutExpired:
        os.killpg(wrap.pid, signal.SIGKILL)
        raise


@pytest.mark.parametrize("number", REQUESTS_TO_STOP)
def test_a_signal_reaches_the_build_and_its_calls_are_summed_up(project, number):
    wrap = start(f"trap 'exit 5' INT TERM HUP; ptoas --version; {FOREVER}")
    wrap.send_signal(number)
    assert ("1 passed through" in summary_of(wrap), wrap.returncode) == (True, 5)


@on_linux
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_no_process_of_a_stopped_build_is_left(project, send):
    orphan, deaf = "(sleep 1000 &)", f"(trap '' TERM; {FOREVER}) &"
    wrap = start(f"{orphan}; {deaf} sleep 1000")
    send(wrap.pid, signal.SIGTERM)
    summary_of(wrap)
    assert wrap.returncode == 143


@on_linux
def test_a_process_that_is_not_the_builds_is_spared(project):
    bystander = "(while [ ! -e ended ]; do sleep 0.05; done; echo alive >&2) &"
    wrap = start(FOREVER, "sh", "-c", f'{bystander} exec "$@"', "sh")
    wrap.terminate()
    assert wrap.wait(120) == 143
    Path("ended").touch()
    assert summary_of(wrap).endswith("alive\n")


@on_linux
def test_ctrl_c_at_a_terminal_reaches_the_build_once(project):
    keyboard, terminal = os.openpty()
    take_the_terminal = f'exec "$@" <> {os.ttyname(terminal)}'
    script = f"trap 'echo interrupted >&2' INT; {FOREVER}"
    wrap = start(script, "sh", "-c", take_the_terminal, "sh")
    os.write(keyboard, b"\x03")
    assert (summary_of(wrap).count("interrupted"), wrap.returncode) == (1, 130)
    os.close(keyboard)
    os.close(terminal)


def test_a_call_that_is_killed_outright_takes_its_worker_along(project, monkeypatch):
    os.mkfifo("held")
    stall = "import time; held = open('held', 'w'); time.sleep(1000)"
    sabotage(monkeypatch, f"planner.wrap.worker._compile = lambda *_: exec({stall!r})")
    (project.folder / "k.pto").write_text(VMI)
    project.run("ptoas k.pto -o k.o & exec 3< held; kill -9 $!; cat <&3; echo released")
    assert project["stdout"] == "released\n"


def test_a_log_grows_and_any_other_file_is_kept_first(project, cli):
    Path("k.pto").write_text(VMI)
    for _ in range(2):
        assert "kept" not in cli("wrap", "--log", "log", "--", "ptoas", "--version").err
    assert (project["log"].count("\n"), Path("log.orig").exists()) == (2, False)
    assert "kept as k.pto.orig" in cli("wrap", "--log", "k.pto", "--", "ptoas", "--version").err
    assert project["k.pto.orig"] == VMI


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["-o", "k.pto"], "no input file"),
        (["-", "-o", "out"], "no input file"),
        (["k.pto", "-o", "./k.pto"], "its output replaces its input"),
        (["k.pto", "-o", "linked.pto"], "its output replaces its input"),
        (["@flags", "k.pto"], "its arguments are in a response file"),
        (["--pto-level", "level3", "-o=out", "--", "k.pto"], None),
    ],
)
def test_command_lines_that_no_toolchain_writes(project, arguments, reason):
    (project.folder / "k.pto").write_text(VMI)
    (project.folder / "linked.pto").hardlink_to("k.pto")
    assert Invocation(arguments).why_not_ours() == reason
