"""`first_release/` has the wrong code that 679b4e7 emitted for the kernels in `wrong_code/`."""

import re
from pathlib import Path

import pytest

import planner
from planner.errors import DeviceFaultError, MismatchError

HERE = Path(__file__).parent
# By kernel: what `verify` says, and its options.
REFUSED = {
    "assume-leaks-by-name": ("vsts traps", {"assume": ["@shifted:%arg2 % 8 == 0"]}),
    "compress-store-fp8": ("vsqz does not exist for f8E4M3FN", {}),
    "compress-store-twice": ("no pto.vsqz of its own once PTOAS's CSE", {}),
    "function-option-shared-helper": ("@tail: %out, element 10, is overw", {"function": "whole"}),
    "i32-hash-wraps": ("is overwritten", {}),
    "in-place-hoisted-load": ("mismatch in @k: %a", {}),
    "in-place-second-load": ("vsts races with the pto.vlds", {}),
    "interleave-with-tail-mask": ("%out, element 40, is 0 ", {}),
    "load-hoisted-over-get-buf": ("is an undefined lane", {}),
    "load-then-block-load": ("Bisheng 15 reuses", {}),
    "masked-add-of-group-sums": ("loses its mask in PTOAS's vpto-combine-reductions", {}),
    "nan-payload-constant": ("%out, element", {}),
    "nested-streams": ("5 load streams that are alive at once", {}),
    "signless-saturating-narrow": ("%y, element", {}),
    "strided-memref": ("%y, element 1,", {}),
}
WARNED = {
    "assume-leaks-by-name": ("ambiguous", {"assume": ["%arg2 % 8 == 0"]}),
    "overread-at-end-of-ub": ("vlds reaches outside UB.*%n = 1[3-6]", {}),
    "sum-without-reassoc": ("has no reassoc", {}),
}


def verify(name, **options):
    source = planner.load(HERE.parent / "wrong_code" / f"{name}.pto")
    emitted = planner.load(HERE / "first_release" / f"{name}.mlir")
    return planner.verify(source, emitted=emitted, **options)


def test_every_output_has_a_case():
    assert {path.stem for path in (HERE / "first_release").iterdir()} == {*REFUSED, *WARNED}


@pytest.mark.parametrize("name", REFUSED)
def test_wrong_code_is_refused(name):
    reason, options = REFUSED[name]
    with pytest.raises((MismatchError, DeviceFaultError), match=reason):
        verify(name, **options)


@pytest.mark.parametrize("name", WARNED)
def test_a_hazard_is_warned_of(name):
    reason, options = WARNED[name]
    assert re.search(reason, "\n".join(w.message for w in verify(name, **options).warnings))
