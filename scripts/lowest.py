"""Prints the lowest version that pyproject.toml allows of each package, as constraints for pip."""

import re
import tomllib
from pathlib import Path

pyproject = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
requirements = pyproject["build-system"]["requires"] + pyproject["project"]["dependencies"]
for extra, packages in pyproject["project"]["optional-dependencies"].items():
    if extra != "dev":  # Only requirements.lock says which versions of those tools work.
        requirements += packages

for requirement in requirements:
    floor = re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement)
    if floor is None:
        raise SystemExit(f"error: {requirement} in pyproject.toml has no lowest version")
    print(f"{floor[1]}=={floor[2]}")
