"""Runs the `sh` and `python` examples of the manual, in order within each page.

Usage: python scripts/check_docs.py [PAGE ...]   (by default, every page under docs/)

They run as from the root of the repository, but in a scratch folder. An example that cannot run
here, such as one that needs a device toolchain, is fenced as `console`.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INTERPRETERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


def failure(page):
    """What the first failing example of a page printed; None if all of them run."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    with tempfile.TemporaryDirectory() as folder:
        for name in ("examples", "models", "scripts"):
            Path(folder, name).symlink_to(ROOT / name)
        for language, interpreter in INTERPRETERS.items():
            script = "".join(code for fence, code in blocks if fence == language)
            done = subprocess.run(
                [*interpreter, script],
                cwd=folder,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            if done.returncode:
                return f"{language} exits with {done.returncode}\n{done.stderr}"
    return None


if __name__ == "__main__":
    failed = False
    for page in map(Path, sys.argv[1:] or sorted((ROOT / "docs").glob("*.md"))):
        fault = failure(page)
        print(f"{page.name}: {fault or 'ok'}", flush=True)
        failed |= fault is not None
    sys.exit(failed)
