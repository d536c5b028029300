"""What the rules make of a function: steps, each with the layouts in which it is legal."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from planner.costs import Instruction
from planner.errors import Notice
from planner.ir import Block, Function, Op, Value
from planner.targets.base import Rejection
from planner.targets.spyre.fusion.selection import Selection
from planner.targets.spyre.layouts.orders import Ordered
from planner.targets.spyre.ops import Computation, Slot, SpyreFunction
from planner.targets.spyre.rules.lowerings import Lowering
from planner.targets.spyre.terms import Terms

ABSORBS = "absorbs a rearrangement"
SEPARATE_SUMS = "two sums"
SECOND_COPY = "second_copy"


@dataclass(frozen=True, eq=False)
class Step:
    """One op, or one fused group, with its price and its legal layouts.

    Steps of one `choice` exclude each other. `y = x * sigmoid(x)` on x[64] has two for the product:

        Step("mul",  choice=<y>, operands=(x, s), lowerings=(STANDARD, FP32_TO_DL16, sparse))
        Step("silu", choice=<y>, operands=(x,),   lowerings=(the same), selection=<absorbs s>)

    Each lowering becomes one candidate. A step that gives a scalar has no lowerings.
    """

    name: str
    choice: Hashable
    block: Block
    op: Op | None = None
    """Where the plan reports it; None for one that it does not list."""
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    lowerings: tuple[Lowering, ...] = ()
    traffic: str | None = None
    """The cost table's entry for the bytes that it reads and writes."""
    work: tuple[Instruction, ...] = ()
    """The rest of its price."""
    selection: Selection | None = None
    """The code of an element-wise step."""
    computation: Computation | None = None
    """What any other step computes."""
    slots: tuple[Slot, ...] = ()
    """Where the source has each operand."""
    scalars: tuple[Value, ...] = ()
    """The planned scalars that it reads."""
    is_join: bool = False
    is_implicit: bool = False
    """The plan lists no layout for it, as for an op that only lines dimensions up."""
    is_stated: bool = False
    """A boundary whose layout the user gave."""
    needs_order: bool = False
    """It reads its first operand in one order of device dimensions. Any other step reads all."""
    warning: Notice | None = None


@dataclass
class Outline:
    """One function's steps, each after those that give its operands (joins aside).

    A choice that is `optional` is taken only if something needs its result. `written` are the
    layouts that the source states. Only for the `ordered` values does the order of device
    dimensions matter.
    """

    program: SpyreFunction
    steps: list[Step] = field(default_factory=list)
    optional: set[Hashable] = field(default_factory=set)
    written: dict[Value, Ordered] = field(default_factory=dict)
    ordered: set[Value] = field(default_factory=set)
    rejections: list[Rejection] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)

    @property
    def terms(self) -> Terms:
        return self.program.terms

    @property
    def function(self) -> Function:
        return self.terms.function

    def legal(self, offers: Iterable[Lowering | Rejection]) -> tuple[Lowering, ...]:
        """The lowerings that a rule offers; its rejections are kept for `explain`."""
        distinct = dict.fromkeys(offers)
        self.rejections += [offer for offer in distinct if isinstance(offer, Rejection)]
        return tuple(offer for offer in distinct if isinstance(offer, Lowering))

    def absorb(self, selection: Selection) -> None:
        """What a fusion stands for need not be computed, unless another reader needs it."""
        users, terms = self.function.users, self.terms.of
        for op in selection.absorbed:
            if all(reader.results and reader.result in terms for reader in users[op.result]):
                self.optional.update(op.walk())


def per_element(instructions: Sequence[Instruction], count: float) -> tuple[Instruction, ...]:
    return tuple(instruction._replace(amount=count) for instruction in instructions)
