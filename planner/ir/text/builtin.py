"""Affine maps, affine sets and dense literals, parsed by xDSL on demand.

Importing xDSL takes 0.3 s, so only kernels that hold such attributes pay for it.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from planner.errors import InputError, Location

if TYPE_CHECKING:
    from xdsl.ir import Attribute


@lru_cache(maxsize=1024)
def _parse(text: str) -> Attribute:
    from xdsl.context import Context
    from xdsl.dialects.builtin import Builtin
    from xdsl.parser import Parser

    context = Context()
    context.load_dialect(Builtin)
    return Parser(context, text).parse_attribute()


def parse_attribute(text: str, location: Location | None) -> Attribute:
    from xdsl.utils.exceptions import DiagnosticException, ParseError

    try:
        return _parse(str(text))
    except (ParseError, DiagnosticException, ValueError, NotImplementedError) as error:
        reason = getattr(error, "msg", None) or str(error)
        raise InputError(f"cannot read `{text[:80]}`: {reason}", location) from None
