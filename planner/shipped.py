"""Where the shipped cost tables and example kernels are."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """`costtables` or `models`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "data" / folder
    return installed if installed.is_dir() else package.parent / folder
