"""The one problem that every target poses.

A *form* is a value in a layout, at a place. A *candidate* needs some forms, gives others, and
carries the instructions that do it. Here `x` comes in rows, and its reader can work either way:

    load      needs ()          gives x:rows     choice "x"
    convert   needs x:rows      gives x:tiles
    by-rows   needs x:rows      gives y:rows     choice "y"
    by-tiles  needs x:tiles     gives y:rows     choice "y"
    store     needs y:rows                       choice "store", required

A plan takes one candidate of each required choice, at most one of any other, and a giver for
every form that it needs. A form is paid for once however many use it, so shared conversions,
second copies, fused patterns and hoisting are all just more candidates.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Generic, NamedTuple, TypeVar

from planner.costs import Instruction
from planner.ir import Block, Op, Value

if TYPE_CHECKING:  # Only a type checker reads the default, which `typing` lacks before Python 3.13.
    import typing_extensions

    Detail = typing_extensions.TypeVar("Detail", covariant=True, default=object)
else:
    Detail = TypeVar("Detail", covariant=True)

Form = Hashable
_NO_DETAIL: Any = None


class Conversion(NamedTuple):
    """A change of layout, as the plan reports it. `before` names the first step to use it."""

    value: Value
    source: str
    destination: str
    before: str | None = None


@dataclass(eq=False, slots=True)
class Candidate(Generic[Detail]):
    """One way to do one thing. Candidates must not support each other in a circle.

    `carried` are needs over a loop's back edge, which may close one. Candidates of one `choice`
    exclude each other: give every op one, unless second copies of it are welcome, because it makes
    the solver's bound much tighter. `holds` takes up room in the problem's `limits`.

    The solver ignores the rest. A candidate with an `op` is a step of the plan. `layouts` are the
    values whose layout it decides, `notes` what the user should be told if it is chosen, and
    `detail` whatever its target needs to emit it (picklable).
    """

    # `Final` in place of `frozen`, which would take three times as long to build each.
    lowering: Final[str]
    block: Final[Block]
    needs: Final[tuple[Form, ...]] = ()
    gives: Final[tuple[Form, ...]] = ()
    instructions: Final[tuple[Instruction, ...]] = ()
    choice: Final[Hashable | None] = None
    carried: Final[tuple[Form, ...]] = ()
    holds: Final[tuple[tuple[Hashable, int], ...]] = ()
    op: Final[Op | None] = None
    layouts: Final[tuple[tuple[Value, str], ...]] = ()
    conversions: Final[tuple[Conversion, ...]] = ()
    notes: Final[tuple[str, ...]] = ()
    detail: Detail = _NO_DETAIL


@dataclass(frozen=True, eq=False)
class Problem(Generic[Detail]):
    """`weights` says how often each block runs.

    `estimates` are the limits that only guard speed: a plan that passes them is still right.
    `_is_redundant` is not public: most candidates lose to a rival, so it pays to find those first.
    """

    candidates: Sequence[Candidate[Detail]]
    required: Sequence[Hashable]
    weights: Mapping[Block, float]
    limits: Mapping[Hashable, int] = field(default_factory=dict)
    estimates: frozenset[Hashable] = frozenset()
    _is_redundant: bool = False

    def without_estimates(self) -> Problem[Detail]:
        """Each has room for all that could ever count against it."""
        room = dict.fromkeys(self.estimates, 0)
        for candidate in self.candidates:
            for limit, amount in candidate.holds:
                if limit in room:
                    room[limit] += amount
        return replace(self, limits={**self.limits, **room}, estimates=frozenset())

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        """Each that some candidate has, once."""
        sequences = dict.fromkeys(candidate.instructions for candidate in self.candidates)
        return tuple(dict.fromkeys(one for sequence in sequences for one in sequence))


@dataclass(frozen=True)
class Restrictions:
    """Terms for one solve.

    A plan has no `banned` candidate, at least one of each `demanded` set, and not all of any
    `excluded` set. `surcharges` add to the cost outside any unit.
    """

    banned: frozenset[Candidate] = frozenset()
    demanded: tuple[tuple[Candidate, ...], ...] = ()
    excluded: tuple[tuple[Candidate, ...], ...] = ()
    surcharges: Mapping[Candidate, float] = field(default_factory=dict)
