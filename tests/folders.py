"""The folders of inputs that several test files read."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MODELS = ROOT / "models"

# VMI kernels that once got slow code. Each header says what is wanted.
SPEED = ROOT / "tests/targets/ascend/speed"
# VMI kernels after bug reports against PTOAS. Each header states the right outcome.
REPORTS = ROOT / "tests/targets/ascend/reports"
# Spyre graphs whose conversions are known; test_spyre_graphs.py lists them.
GRAPHS = ROOT / "tests/targets/spyre/graphs"
# linalg bodies that are, or nearly are, a Spyre intrinsic. Each header states the right outcome.
INTRINSICS = ROOT / "tests/targets/spyre/intrinsics"

# Other projects' kernels and data, which a clone lacks. Tests take it as the `corpus` fixture.
CORPUS = ROOT.parent / "shared" / "corpus"


def in_corpus(pattern):
    """The paths that match, relative to the corpus, for `parametrize`.

    If none does, the pattern is the one case: skipped without a corpus, failed with a partial one.
    """
    found = [path.relative_to(CORPUS).as_posix() for path in sorted(CORPUS.glob(pattern))]
    return found or [pattern]
