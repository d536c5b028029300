"""Reads op structure without knowing any dialect's grammar.

An op runs from its `%result =` or name to the start of the next. Its operands are the values
that it mentions, and a `{...}` is a region unless it looks like attributes. `syntax` supplies the
result types and block arguments that depend on the op, and `canonical` its generic form.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

from planner.errors import InputError, Location, Source, suggest
from planner.ir.kernel import ALIAS
from planner.ir.ops import Block, Label, Op, Region, Span, Spelling, Value
from planner.ir.text import syntax
from planner.ir.text.attributes import Context
from planner.ir.text.canonical import canonical
from planner.ir.text.header import Header, read_arguments, read_header
from planner.ir.text.known_ops import check_spelling
from planner.ir.text.operand_types import check_operand_types
from planner.ir.text.pto_scalars import read_as_upstream
from planner.ir.text.shapes import SHAPES, check_shapes
from planner.ir.text.tokens import Token, tokenize
from planner.ir.types import Type
from planner.limits import Limits

_BARE_OPS = {
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    "return": "func.return",
    "call": "func.call",
    "call_indirect": "func.call_indirect",
}
_BARE_CONSTANT = "constant"  # It is `func.constant` after `=`, and a keyword anywhere else.


def read_file(source: Source, limits: Limits, scope: Iterable[Value] = ()) -> Region:
    """All of a file, as one block. `scope` has the values that a fragment of MLIR may use.

    MLIR lets a block use a value of one that is written below it. The blocks of such a file are
    put in the order of control flow, so that every pass meets a definition before its uses.
    """
    tokens, scope = tokenize(source, limits), tuple(scope)
    reader = _Reader(source, limits, scope)
    try:
        return reader.top_level(tokens)
    except InputError:
        if not reader.met_undefined:
            raise
    return _Reader(source, limits, scope, in_flow_order=True).top_level(tokens)


def _is_op_name(tokens: Sequence[Token], at: int) -> bool:
    if at >= len(tokens):
        return False
    token = tokens[at]
    if token.kind == "word":
        text = token.text
        return text[0] not in "!#" and (text in _BARE_OPS or "." in text.partition("<")[0])
    is_quoted = token.kind == "string" and "." in token.text
    return is_quoted and at + 1 < len(tokens) and tokens[at + 1].kind == "("


def _op_name(token: Token) -> str:
    spelled = token.text.strip('"').partition("<")[0]
    return "func.constant" if spelled == _BARE_CONSTANT else _BARE_OPS.get(spelled, spelled)


def _name_after_results(tokens: Sequence[Token], at: int) -> int | None:
    """Where the op's name stands, if `%a, %b:2 = name` starts here."""
    count = len(tokens)
    while at + 1 < count and tokens[at].kind == "value":
        at += 1
        if tokens[at].kind == ":" and at + 2 < count and tokens[at + 1].kind == "number":
            at += 2
        if tokens[at].kind == "=":
            is_function = at + 1 < count and tokens[at + 1].text == _BARE_CONSTANT
            return at + 1 if is_function or _is_op_name(tokens, at + 1) else None
        if tokens[at].kind != ",":
            break
        at += 1
    return None


def _label_end(tokens: Sequence[Token], at: int) -> int | None:
    """The index after `^label(arguments):`, if that starts here."""
    if at >= len(tokens) or tokens[at].kind != "label":
        return None
    if at and tokens[at - 1].text in (",", "cf.br"):
        return None
    kinds = [token.kind for token in tokens[at : at + 3]]
    if kinds[:2] == ["label", ":"]:
        return at + 2
    return at + 3 if kinds == ["label", "(", ":"] else None


def _is_alias(tokens: Sequence[Token], at: int) -> bool:
    token = tokens[at]
    return token.text[0] in "!#" and at + 1 < len(tokens) and tokens[at + 1].kind == "="


def _next_start(tokens: Sequence[Token], first: int) -> int:
    """The first index from `first` on where an op, a block or an alias starts."""
    for at in range(first, len(tokens)):
        kind = tokens[at].kind
        if kind == "word":
            is_sigil = tokens[at].text[0] in "!#"
            if _is_alias(tokens, at) if is_sigil else _is_op_name(tokens, at):
                return at
        elif kind == "value":
            if tokens[at - 1].kind != "," and _name_after_results(tokens, at) is not None:
                return at
        elif kind == "label":
            if _label_end(tokens, at):
                return at
        elif kind == "string" and _is_op_name(tokens, at):
            return at
    return max(first, len(tokens))


def _block_starts(tokens: Sequence[Token]) -> list[int]:
    labels = [at for at, token in enumerate(tokens) if token.kind == "label"]
    return [0, *(at for at in labels if at and _label_end(tokens, at))]


def _flow_order(tokens: Sequence[Token], starts: Sequence[int]) -> list[int]:
    """Puts each block after one that branches to it, and so after all that dominate it.

    Where there is a choice, the text's order stays. Unreachable blocks come last.
    """
    ends = dict(zip(starts, (*starts[1:], len(tokens)), strict=True))
    labelled = {tokens[start].text: start for start in starts[1:]}
    order: dict[int, None] = {}
    reached = [0]
    while reached:
        start = heappop(reached)
        if start not in order:
            order[start] = None
            for token in tokens[start : ends[start]]:
                for label in token.inside if token.kind == "[" else [token]:
                    if label.text in labelled:
                        heappush(reached, labelled[label.text])
    return [*order, *(start for start in starts if start not in order)]


class _Reader:
    def __init__(
        self, source: Source, limits: Limits, scope: Iterable[Value], *, in_flow_order: bool = False
    ) -> None:
        self.met_undefined = False
        self._in_flow_order = in_flow_order
        self._source = source
        self._limits = limits
        self._context = Context(source, limits)
        self._scope = {value.name: value for value in scope}
        self._guessed: set[Value] = set()
        self._op_count = 0
        self._read_to = 0
        self._mentions: dict[tuple[int, int], Value] = {}
        """Those of the op whose header is being read."""

    def top_level(self, tokens: Sequence[Token]) -> Region:
        ops = []
        at = 0
        while at < len(tokens):
            op, at = (self._alias if _is_alias(tokens, at) else self._op)(tokens, at)
            ops.append(op)
        return Region((Block((), tuple(ops)),), self._space_before(len(self._source.text)))

    def _space_before(self, offset: int) -> str:
        """The white space and comments since whatever was read last."""
        return self._source.text[self._read_to : offset]

    def _alias(self, tokens: Sequence[Token], start: int) -> tuple[Op, int]:
        name, end = tokens[start], _next_start(tokens, start + 3)
        if not tokens[start + 2 : end]:
            raise self._context.error("this alias has no definition", name)
        attributes = {"definition": self._context.define(name, tokens[start + 2 : end])}
        span, leading = Span(name.start, tokens[end - 1].end), self._space_before(name.start)
        spelling = Spelling(self._source.text, span, span.start)
        self._read_to = span.end
        location = self._source.at(span.start)
        return Op(ALIAS, (), (), attributes, (), location, (), spelling, leading), end

    def _mention(self, token: Token) -> Value:
        """`%r` and `%r#0` are one value."""
        name, scope = token.text[1:], self._scope
        if value := scope.get(name) or scope.get(name.removesuffix("#0")) or scope.get(f"{name}#0"):
            self._mentions[token.start, token.end] = value
            return value
        self.met_undefined = True
        hint = suggest(token.text, (f"%{known}" for known in self._scope))
        raise self._context.error(f"{token.text} is not defined", token, hint)

    def _define(self, values: Sequence[Value]) -> None:
        for value in values:
            if earlier := self._scope.get(value.name):
                hint = f"it is first defined at {earlier.location}"
                raise InputError(f"%{value.name} is defined twice", value.location, hint)
            self._scope[value.name] = value

    def _op(self, tokens: Sequence[Token], start: int) -> tuple[Op, int]:
        name_at = start if _is_op_name(tokens, start) else _name_after_results(tokens, start)
        if name_at is None:
            message = f"expected an operation, not `{tokens[start].text[:60]}`"
            raise self._context.error(message, tokens[start])
        end = _next_start(tokens, name_at + 1)
        location = self._source.at(tokens[start].start)
        self._op_count += 1
        if self._op_count > self._limits.ops:
            self._limits.check("ops", self._op_count, location)
        name = _op_name(tokens[name_at])
        check_spelling(name, location)
        span = Span(tokens[start].start, tokens[end - 1].end)
        leading = self._space_before(span.start)
        mentions = self._mentions = {}
        header = read_header(name, tokens[name_at:end], location, self._context, self._mention)
        read_as_upstream(header)
        syntax.name_symbol(header)
        names = _result_names(tokens[start:name_at], self._context, self._limits)
        types = syntax.result_types(header, len(names) or syntax.unnamed_results(header))
        check_operand_types(header, self._guessed)
        regions = canonical(header, types, self._regions(header) if header.regions else ())
        self._read_to = span.end
        results = self._results(names, types, location)
        if results and header.name not in SHAPES and syntax.guesses_results(header):
            self._guessed.update(results)
        declared = syntax.entry_arguments(header)
        for argument in declared:
            mentions[self._context.declared_at[argument]] = argument
        spelling = Spelling(
            self._source.text,
            span,
            tokens[name_at].start,
            (*header.operands, *declared),
            tuple(mentions.items()),
            tuple([Span(group.start, group.end) for group in header.regions]) if regions else (),
            tuple([result.name for result in results]) if names else (),
            header.generic,
            tuple(header.words),
            tuple(header.clauses),
            tuple(header.types),
        )
        operands, successors = tuple(header.operands), tuple(header.successors)
        op = Op(
            header.name,
            operands,
            results,
            header.attributes,
            regions,
            location,
            successors,
            spelling,
            leading,
        )
        syntax.check_structure(op)
        check_shapes(op, self._guessed)
        return op, end

    def _results(
        self, names: Sequence[tuple[str, int]], types: Sequence[Type], location: Location
    ) -> tuple[Value, ...]:
        if not names:
            return tuple(Value("unnamed", type_, location, is_new=True) for type_ in types)
        results = []
        for (name, offset), type_ in zip(names, types, strict=True):
            place = location if offset == location.offset else self._source.at(offset)
            results.append(Value(name, type_, place))
        self._define(results)
        return tuple(results)

    def _regions(self, header: Header) -> tuple[Region, ...]:
        outer = self._scope
        if header.name in syntax.ISOLATED:
            self._scope = {}
        arguments = syntax.entry_arguments(header)
        regions = [
            self._region(group, arguments if index == 0 else ())
            for index, group in enumerate(header.regions)
        ]
        self._scope = outer
        return tuple(regions)

    def _region(self, group: Token, arguments: Sequence[Value]) -> Region:
        """`arguments` are those of the entry block, where the op's own text declares them."""
        tokens, visible = group.inside, len(self._scope)
        blocks: dict[str, Block] = {}
        starts = _block_starts(tokens)
        for start in _flow_order(tokens, starts) if self._in_flow_order else starts:
            self._read_to = tokens[start - 1].end if start else group.start + 1
            if start and tokens[start].text[1:] in blocks:
                raise self._context.error(f"{tokens[start].text} is defined twice", tokens[start])
            block = self._block(tokens, start, () if start else arguments)
            blocks[block.label] = block
        while len(self._scope) > visible:
            self._scope.popitem()
        self._read_to = tokens[-1].end if tokens else group.start + 1
        return Region(tuple(blocks.values()), self._space_before(group.end - 1))

    def _block(self, tokens: Sequence[Token], at: int, arguments: Sequence[Value]) -> Block:
        label, spelling = "", None
        if body := _label_end(tokens, at):
            label = tokens[at].text[1:]
            arguments = arguments or read_arguments(tokens[at + 1].inside, self._context)
            leading = self._space_before(tokens[at].start)
            spelling = Label(leading, self._context.text(tokens[at:body]), tuple(arguments))
            self._read_to = tokens[body - 1].end
            at = body
        self._define(arguments)
        ops = []
        while at < len(tokens) and not (tokens[at].kind == "label" and _label_end(tokens, at)):
            op, at = self._op(tokens, at)
            ops.append(op)
        return Block(tuple(arguments), tuple(ops), label, spelling)


def _result_names(
    tokens: Sequence[Token], context: Context, limits: Limits
) -> list[tuple[str, int]]:
    names: list[tuple[str, int]] = []
    for token in tokens:
        if token.kind == "value":
            names.append((token.text[1:], token.start))
        elif token.kind == "number" and token.text != "1":
            if not token.text.isdigit() or len(token.text) > 9:
                raise context.error("expected a count of results", token)
            limits.check("ops", int(token.text), context.source.at(token.start))
            name, offset = names.pop()
            names += [(f"{name}#{index}", offset) for index in range(int(token.text))]
    return names
