"""The JSON of a custom graph. Options and conversions are listed, or given by rule."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from planner.costs.files import Cost
from planner.ir.document import GraphHeader, Strict

ANY = "any"
Extent = Annotated[int, Field(ge=0)]


class Priced(Strict):
    cost: Cost | None = None
    per_element: Cost | None = None

    @model_validator(mode="after")
    def _has_one_price(self) -> Priced:
        if (self.cost is None) == (self.per_element is None):
            raise ValueError('give either "cost" or "per_element"')
        return self

    @property
    def price(self) -> float:
        return self.cost or self.per_element or 0


class Input(Strict):
    """With the layout `any`, the planner picks one that an option or a conversion starts from."""

    name: str
    layout: str = ANY
    dtype: str | None = None
    shape: list[int] | None = None


class Option(Priced):
    """`needs` has a layout for each input, or one for all of them."""

    name: str
    needs: list[str] | str = []
    gives: str | None = None


Options = Annotated[list[Option], Field(min_length=1)]


class Node(Strict):
    """Without `options` it has those of the rule for its `op`.

    `work` is what an option's `per_element` is multiplied by, if not the elements of `shape`.
    """

    name: str
    op: str = "op"
    inputs: list[str] = []
    options: Options | None = None
    dtype: str | None = None
    shape: list[Extent] | None = None
    work: Cost | None = None


class ConversionRule(Priced):
    source: str = Field(alias="from")
    to: str


class Conversion(ConversionRule):
    value: str


class Rules(Strict):
    """The options of each kind of op, and the conversions that any value can have."""

    ops: dict[str, Options] = {}
    conversions: list[ConversionRule] = []


class Output(Strict):
    value: str
    layout: str = ANY


class Graph(GraphHeader):
    target: Literal["custom"]
    rules: Rules = Rules()
    inputs: list[Input] = []
    ops: list[Node]
    conversions: list[Conversion] = []
    outputs: list[Output] = []
