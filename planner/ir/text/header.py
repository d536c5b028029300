"""Sorts the tokens of one op into operands, attributes, types, clauses and regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from planner.errors import InputError, Location
from planner.ir.attributes import UNIT, Opaque
from planner.ir.dialects.func import FUNCTIONS
from planner.ir.ops import Clause, Successor, Value
from planner.ir.text.attributes import Context
from planner.ir.text.strings import unquoted
from planner.ir.text.tokens import Token, find, split
from planner.ir.types import INDEX, Type

Lookup = Callable[[Token], Value]
_CONSTANTS = ("arith.constant", "pto.constant")
_WITH_REGIONS = (
    *("scf.if", "scf.for", "scf.while", "scf.execute_region", "scf.parallel"),
    *("affine.for", "affine.parallel"),
    *("pto.vecscope", "pto.strict_vecscope", "pto.section."),
)
# These start with their induction variables, `(%i, %j)` or `%i`, which have no written type.
_INDEX_LOOPS = ("scf.forall", "scf.parallel", "affine.for", "affine.parallel")
_AFTER_KEYWORD = frozenset("([:=")
_WITH_SHORT_BODY = ("linalg.reduce", "linalg.map")


@dataclass(slots=True)
class Header:
    """`types` stand after the colon, and `arrow_types` after `->`, `to` or `into`.

    `bound` are the `%name = %value` pairs that name a region's arguments, and `arguments` those
    declared with a type. `annotated` pairs each value of `ins` and `outs` with its written type.
    `payload` has the name and attributes of the one op in a short body: `{ arith.addf {...} }`.
    """

    name: str
    location: Location
    generic: bool
    operands: list[Value] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    words: list[Any] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    successors: list[Successor] = field(default_factory=list)
    types: list[Type] = field(default_factory=list)
    arrow_types: list[Type] | None = None
    regions: list[Token] = field(default_factory=list)
    bound: list[Value] = field(default_factory=list)
    arguments: list[Value] = field(default_factory=list)
    annotated: list[tuple[Value, Type]] = field(default_factory=list)
    payload: tuple[str, dict[str, Any]] | None = None


def read_arguments(tokens: Sequence[Token], context: Context) -> list[Value]:
    """`%name: type {attributes}, ...`"""
    arguments = []
    for item in split(tokens):
        if len(item) < 3 or item[0].kind != "value" or item[1].kind != ":":
            raise context.error("expected `%name: type` here", item[0])
        if item[2].kind == "(":
            type_ = Type("function", params=(context.text(item[2:]),))
        else:
            type_ = context.type(item[2])
        attributes = context.dictionary(item[-1]) if item[-1].kind == "{" else {}
        arguments.append(context.argument(item[0], type_, attributes))
    return arguments


def read_header(
    name: str, tokens: Sequence[Token], location: Location, context: Context, lookup: Lookup
) -> Header:
    """`tokens` start with the op's name."""
    header = Header(name, location, tokens[0].kind == "string")
    rest = [token for token in tokens[1:] if token.kind != "loc"]
    if header.generic:
        _read_generic(header, rest, context, lookup)
    elif name in FUNCTIONS:
        _read_function(header, rest, context)
    elif name == "llvm.func":
        _read_foreign_function(header, rest, context)
    elif name == "cf.switch":
        _read_switch(header, rest, context, lookup)
    else:
        if rest and name in _INDEX_LOOPS:
            _read_induction_variables(header, rest.pop(0), context)
        elif rest and name in _WITH_SHORT_BODY and rest[0].kind == "{":
            _read_payload(header, rest.pop(0), context)
        _CustomForm(header, context, lookup).read(rest)
        if name in _CONSTANTS and header.types and header.types[-1].is_float:
            _check_float(header, rest, context)
    return header


def _read_induction_variables(header: Header, token: Token, context: Context) -> None:
    for name, *extra in split(token.inside) if token.kind == "(" else [[token]]:
        if name.kind != "value" or extra:
            raise context.error("expected an induction variable here", name)
        header.bound.append(context.argument(name, INDEX))


def _read_payload(header: Header, group: Token, context: Context) -> None:
    if [token.kind for token in group.inside] not in (["word"], ["word", "{"]):
        raise context.error("expected the name of one op, and then any attributes of it", group)
    name, *attributes = group.inside
    header.payload = name.text, context.dictionary(attributes[0]) if attributes else {}


def _read_switch(header: Header, tokens: list[Token], context: Context, lookup: Lookup) -> None:
    """`%flag : i32, [default: ^a, 7: ^b(%x : f32)]`"""
    kinds = [token.kind for token in tokens]
    is_sound = kinds[:5] == ["value", ":", "word", ",", "["] and kinds[5:] in ([], ["{"])
    cases = split(tokens[4].inside) if is_sound else []
    if not cases or cases[0][0].text != "default":
        message = "cf.switch needs `%flag : type, [default: ^block, ...]`"
        raise InputError(message, header.location)
    header.operands, header.types = [lookup(tokens[0])], [context.type(tokens[2])]
    header.annotated = [(header.operands[0], header.types[0])]
    for case in cases:
        key, *target = [token.kind for token in case]
        has_key = key == "number" or case is cases[0]
        if not has_key or target not in ([":", "label"], [":", "label", "("]):
            raise context.error("expected `number: ^block` here", case[0])
        passed = tuple(lookup(token) for token in case[-1].inside if token.kind == "value")
        header.operands += passed
        header.successors.append(Successor(case[2].text[1:], passed))
    header.attributes = context.dictionary(tokens[5]) if tokens[5:] else {}
    if values := [case[0].text for case in cases[1:]]:
        vector = Type("vector", (len(values),), header.types[0])
        header.attributes["case_values"] = Opaque(f"dense<[{', '.join(values)}]>", vector)


def _check_float(header: Header, tokens: list[Token], context: Context) -> None:
    """A constant's number was read as a word, before its type was known."""
    if (at := find(tokens, "number")) < len(tokens):
        context.typed_number(tokens[at].text, tokens[at], header.types[-1])


def _awaits_region(name: str, before: Token | None) -> bool:
    """Whether the op's grammar has a region after this token, whatever the braces hold."""
    if name == "scf.index_switch":
        return before is not None and (before.kind == "number" or before.text == "default")
    return name.startswith(_WITH_REGIONS) and (before is None or before.kind != "{")


def _is_dictionary(name: str, tokens: Sequence[Token], at: int) -> bool:
    inside, before = tokens[at].inside, tokens[at - 1] if at else None
    if before and before.text == "attributes":
        return True
    if not inside:  # Empty braces close an op as its region, or stand inside it as attributes.
        return at + 1 < len(tokens) and tokens[at + 1].kind == ":"
    if inside[0].kind not in ("word", "string"):
        return False
    if len(inside) > 1:
        return inside[1].kind in "=,"
    # One word is a unit attribute, or an op with no operand, such as `pto.trap`.
    return not (inside[0].text.endswith(("return", "yield")) or _awaits_region(name, before))


def _listed_types(token: Token, context: Context) -> list[Type]:
    """`T` or `(T, U)`. The type of a function, `(T) -> U`, counts as one that is not known."""
    types = []
    for item in split(token.inside) if token.kind == "(" else [[token]]:
        is_function = find(item, "->") < len(item)
        types += [Type("none")] if is_function else context.types(item)
    return types


def _read_generic(header: Header, tokens: list[Token], context: Context, lookup: Lookup) -> None:
    header.operands = [lookup(token) for token in tokens[0].inside if token.kind == "value"]
    colon = find(tokens, ":")
    labels: list[str] = []
    for token in tokens[1:colon]:
        if token.kind == "{":
            header.attributes |= context.dictionary(token)
        elif token.kind == "(":
            header.regions = [group for group in token.inside if group.kind == "{"]
        elif token.kind == "[":
            labels = [label.text[1:] for label in token.inside if label.kind == "label"]
        else:
            raise context.error(f"unexpected `{token.text[:60]}` in {header.name}", token)
    signature = tokens[colon + 1 :]
    if [token.kind for token in signature[:2]] != ["(", "->"] or len(signature) != 3:
        raise context.error(f"{header.name} needs `: (operand types) -> results`", tokens[0])
    header.types = _listed_types(signature[0], context)
    header.arrow_types = _listed_types(signature[2], context)
    if labels:
        at, *counts = _segment_sizes(header, "operandSegmentSizes") or (0, len(header.operands))
        if header.name == "cf.switch":  # Its last segment holds the operands of all its cases.
            counts[1:] = _segment_sizes(header, "case_operand_segments")
        for label, count in zip(labels, counts, strict=False):
            header.successors.append(Successor(label, tuple(header.operands[at : at + count])))
            at += count


def _segment_sizes(header: Header, attribute: str) -> tuple[int, ...]:
    sizes = header.attributes.get(attribute, ())
    if not isinstance(sizes, tuple) or not all(isinstance(size, int) for size in sizes):
        raise InputError(f"{attribute} must be an array of integers", header.location)
    return sizes


def _read_function(header: Header, tokens: list[Token], context: Context) -> None:
    """Gives a custom function the attributes that its generic form has."""
    symbol = find(tokens, "symbol")
    if symbol + 1 >= len(tokens) or tokens[symbol + 1].kind != "(":
        token = tokens[0] if tokens else Token("", "", header.location.offset, 0)
        raise context.error("expected `@name(arguments)`", token)
    header.attributes["sym_name"] = unquoted(tokens[symbol].text[1:])
    if symbol:
        header.attributes["sym_visibility"] = tokens[0].text
    declared, *rest = tokens[symbol + 1 :]
    results: list[list[Token]] = []
    if len(rest) > 1 and rest[0].kind == "->":
        results = split(rest[1].inside) if rest[1].kind == "(" else [rest[1:2]]
        rest = rest[2:]
    if len(rest) > 1 and rest[0].text == "attributes" and rest[1].kind == "{":
        header.attributes |= context.dictionary(rest[1])
        rest = rest[2:]
    if [token.kind for token in rest] not in ([], ["{"]):
        raise context.error(f"unexpected `{rest[0].text[:60]}` after the signature", rest[0])
    header.regions = rest
    if rest:
        header.arguments = read_arguments(declared.inside, context)
    header.attributes["function_type"] = (
        context.text([declared]) + " -> (" + ", ".join(context.text(r[:1]) for r in results) + ")"
    )
    header.attributes["result_types"] = tuple(context.type(result[0]) for result in results)
    header.attributes["res_attrs"] = tuple(
        context.dictionary(result[-1]) if result[-1].kind == "{" else {} for result in results
    )


def _read_foreign_function(header: Header, tokens: list[Token], context: Context) -> None:
    """One that is only passed on, so all that matters is what its body may name."""
    arguments = find(tokens, "symbol") + 1
    has_body = len(tokens) > arguments + 1 and tokens[-1].kind == "{"
    if has_body and tokens[-2].text != "attributes":
        header.regions = tokens[-1:]
        header.arguments = read_arguments(tokens[arguments].inside, context)


class _CustomForm:
    def __init__(self, header: Header, context: Context, lookup: Lookup) -> None:
        self._header = header
        self._context = context
        self._lookup = lookup
        self._local: set[str] = set()

    def read(self, tokens: list[Token]) -> None:
        """`types` is the list that takes each type, from a `:` or an arrow up to a region."""
        header, context = self._header, self._context
        types: list[Type] | None = None
        kinds = [token.kind for token in tokens] + ["", ""]
        at, count = 0, len(tokens)
        while at < count:
            token, kind, following = tokens[at], kinds[at], kinds[at + 1]
            if kind == ",":
                pass
            elif kind == "value":
                if types is not None:
                    raise context.error(f"expected a type, not {token.text}", token)
                if following == "=" and kinds[at + 2] == "value":
                    self._bind(token, tokens[at + 2])
                else:
                    header.operands.append(self._lookup(token))
            elif kind == ":":
                types = header.types if header.arrow_types is None else []
                if following == "value" and not header.operands:
                    types = None  # `tt.print` has a colon before its operands too.
            elif kind == "{":
                if _is_dictionary(header.name, tokens, at):
                    header.attributes |= context.dictionary(token)
                else:
                    header.regions.append(token)
                    types = None
            elif kind == "->" or (types is not None and token.text in ("to", "into")):
                types = header.arrow_types = header.arrow_types or []
            elif token.text in ("case", "default", "attributes"):
                types = None
            elif token.text == "no_inline":
                header.attributes[token.text] = UNIT
            elif following in _AFTER_KEYWORD and (taken := self._keyword(tokens, at, types)):
                at += taken
            elif types is not None:
                types += [context.type(token)] if kind == "word" else context.types([token])
            elif kind == "label":
                first = len(header.operands)
                if following == "(":
                    at += 1
                    self._use_all(tokens[at].inside)
                header.successors.append(Successor(token.text[1:], tuple(header.operands[first:])))
            elif kind in "([":
                self._clause("", token)
            elif kind == "word" and following == "=" and kinds[at + 2] != "value":
                at += 2
                if at < count:
                    header.attributes[token.text] = context.attribute(tokens[at : at + 1])
            elif kind in ("word", "string", "number", "symbol", "<"):
                header.words.append(context.attribute([token]))
            at += 1

    def _keyword(self, tokens: list[Token], at: int, types: list[Type] | None) -> int:
        """Reads a clause, if its keyword stands here. Gives the count of its other tokens."""
        word = tokens[at]
        if word.kind != "word":
            return 0
        following = [token.kind for token in tokens[at + 1 : at + 3]]
        if distance := _clause_distance(word, following, types):
            self._clause(word.text, tokens[at + distance])
            return distance
        if following in ([":", "value"], [":", "number"]):
            self._clause(word.text, Token("[", "[", 0, 0, [tokens[at + 2]]))
            return 2
        return 0

    def _bind(self, name: Token, initial: Token) -> None:
        self._header.bound.append(self._context.argument(name, self._lookup(initial).type))

    def _use_all(self, tokens: Sequence[Token]) -> None:
        for token in tokens:
            if token.kind == "value" and token.text not in self._local:
                self._header.operands.append(self._lookup(token))
            elif token.inside:
                self._use_all(token.inside)

    def _clause(self, keyword: str, group: Token) -> None:
        inside, header = group.inside, self._header
        if keyword == "intermediate_variables":
            self._local = {token.text for token in inside}
        elif keyword == "" and header.name.startswith("linalg.") and group.kind == "(":
            header.arguments = read_arguments(inside, self._context)
            return
        items: list[Any] = []
        for item in split(inside[: find(inside, ":")]):
            if len(item) == 3 and [token.kind for token in item] == ["value", "=", "value"]:
                self._bind(item[0], item[2])
                item = item[2:]
            self._use_all(item)
            if len(item) == 1 and item[0].kind == "[" and _are_numbers(item[0].inside):
                items.append(self._context.attribute(item))
            elif len(item) > 1 or item[0].text in self._local or item[0].kind in "([":
                items.append(self._context.text(item))
            elif item[0].kind == "value":
                items.append(header.operands[-1])
            else:
                items.append(self._context.attribute(item))
        header.clauses.append(Clause(keyword, tuple(items)))
        if keyword in ("ins", "outs") and header.name.startswith("linalg."):
            values = [item for item in items if isinstance(item, Value)]
            types = self._context.types(inside[find(inside, ":") + 1 :])
            header.annotated += zip(values, types, strict=False)


def _are_numbers(tokens: Sequence[Token]) -> bool:
    return all(token.kind in ("number", ",") for token in tokens)


def _clause_distance(word: Token, following: list[str], types: list[Type] | None) -> int:
    """How far after a word its list stands: `ins(`, `sizes: [` or `dimensions = [`; else 0."""
    if "<" in word.text or word.text[0] in "!#":
        return 0
    if following[:1] in (["("], ["["]) and (types is None or word.text in ("ins", "outs")):
        return 1
    return 2 if following in ([":", "["], ["=", "["]) else 0
