"""Checks the manual's links, and runs its examples.

Usage: python scripts/check_docs.py [PAGE ...]   (by default, every page)

Each page runs in its own scratch copy of the repository. An example's fence says what is done:

    sh        It runs, and must succeed.
    console   If it shows output, each `$` command runs and must print what follows it, where
              `...` stands for any text. If it shows none, it is not run: that is for commands
              that install, take long, or need a device toolchain.
    diff      It is applied to the copy. Each hunk opens with `--- PATH`, and has no line numbers.
    python    A page's examples run last, as one program. A fragment is fenced `py`, and not run.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPIED = ("costtables", "examples", "models", "planner", "scripts", "tests")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


class PageError(Exception):
    pass


def anchors(page):
    """The anchor that GitHub gives to each heading."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_links(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text("utf-8")))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    if broken:
        raise PageError(f"broken links: {', '.join(broken)}")


def run(words, folder):
    """The exit status, and both streams as a terminal of 100 columns would show them."""
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    settings = {"PATH": path, "PYTHONPATH": str(folder), "PYTHONUNBUFFERED": "1", "COLUMNS": "100"}
    done = subprocess.run(
        words,
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


def check_runs(words, folder):
    status, printed = run(words, folder)
    if status:
        raise PageError(f"exit status {status} from\n{words[-1]}\n{printed}")


def check_transcript(text, folder):
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
    if not any(shown for _, shown in steps):
        return
    for command, shown in steps:
        _, printed = run(["bash", "-c", command], folder)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        if not doctest.OutputChecker().check_output(shown, printed, flags):
            raise PageError(f"the page shows\n$ {command}\n{shown}but it prints\n{printed}")


def apply_diff(text, folder):
    for hunk in re.split(r"^--- ", text, flags=re.M)[1:]:
        name, *lines = hunk.splitlines(keepends=True)
        path = folder / name.strip()
        old = "".join(line[1:] for line in lines if not line.startswith("+"))
        new = "".join(line[1:] for line in lines if not line.startswith("-"))
        content = path.read_text("utf-8") if path.exists() else ""
        if content.count(old) != 1:
            raise PageError(f"{name.strip()} does not have this exactly once:\n{old}")
        path.write_text(content.replace(old, new), "utf-8")


def check_examples(page, folder):
    for name in COPIED:
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "pyproject.toml", folder)
    program = ""
    for fence, text in FENCED.findall(page.read_text("utf-8")):
        match fence:
            case "sh":
                check_runs(["bash", "-ec", text], folder)
            case "console":
                check_transcript(text, folder)
            case "diff":
                apply_diff(text, folder)
            case "python":
                program += text
    check_runs([sys.executable, "-c", program], folder)


def main(names):
    pages = [Path(name) for name in names] or sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    failed = False
    for page in pages:
        try:
            with tempfile.TemporaryDirectory() as folder:
                check_examples(page, Path(folder))
            check_links(page)
            print(f"{page.name}: ok", flush=True)
        except PageError as error:
            print(f"{page.name}: {error}", flush=True)
            failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
