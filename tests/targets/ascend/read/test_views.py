from dataclasses import replace

import pytest

import planner
from planner.ir.text import parse_type
from planner.targets.ascend.read.host import AllocTile, Dma, MemoryBarrier
from planner.targets.ascend.read.vpto import is_in_ub, written_strides
from planner.targets.ascend.read.words import mode

GM, UB = "!pto.ptr<f32, gm>", "!pto.ptr<f32, ub>"


def read(text):
    numbers = ", ".join(f"%{name}: i64" for name in "abcdefghijk")
    source = f"func.func @f(%gm: {GM}, %ub: {UB}, %x: f32, {numbers}) {{\n{text}\nreturn\n}}"
    return planner.loads(source).functions[0].body.entry.ops[0]


def spellings(custom, generic):
    """The last stands for an op that was built."""
    return [read(custom), read(generic), replace(read(generic), spelling=None)]


def names(values):
    return "".join(value.name for value in values)


def test_a_dma_has_the_same_lists_in_every_form():
    types = f"{GM}, {UB}, {'i64, ' * 11}f32"
    custom = f"""pto.mte_gm_ub %gm, %ub, %a, %b nburst(%c, %d, %e)
        loop(%f, %g, %h) loop(%i, %j, %k) pad(%x) : {types}"""
    generic = f""""pto.mte_gm_ub"(%gm, %ub, %a, %b, %c, %d, %e, %f, %i, %g, %j, %h, %k, %x)
        {{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 0, 0>}}
        : ({types}) -> ()"""
    for dma in map(Dma, spellings(custom, generic)):
        assert [names(repeat) for repeat in dma.repeats] == ["cde", "fgh", "ijk"]
        assert (dma.spaces, dma.length.name, names(dma.padding)) == (("gm", "ub"), "b", "x")


@pytest.mark.parametrize(
    ("keyword", "sizes", "address"), [("addr", "1, 0, 0", "a"), ("valid_row", "0, 1, 0", None)]
)
def test_a_tile_has_an_address_only_if_it_says_so(keyword, sizes, address):
    tile = "!pto.tile_buf<vec, 1x64xf32>"
    custom = f"%t = pto.alloc_tile {keyword} = %a : {tile}"
    generic = (
        f'%t = "pto.alloc_tile"(%a) {{operandSegmentSizes = array<i32: {sizes}>}} : (i64) -> {tile}'
    )
    for op in spellings(custom, generic):
        assert getattr(AllocTile(op).address, "name", None) == address


def test_a_mode_is_a_bare_word_or_an_attribute():
    generic = '"pto.mem_bar"() {kind = #pto.membar<VST_VLD>} : () -> ()'
    for op in spellings('pto.mem_bar "VST_VLD"', generic):
        assert MemoryBarrier(op).kind == "VST_VLD"
        with pytest.raises(planner.InputError, match='has no kind "VST_VLD"'):
            mode(op, "kind", ("VLD_VST",))


def test_a_memref_says_its_space_and_strides():
    type_ = parse_type("memref<4x8xf32, strided<[?, 1], offset: 4>, #pto.address_space<vec>>")
    assert is_in_ub(type_) and not is_in_ub(parse_type(GM))
    assert written_strides(type_) == [None, 1]
    assert written_strides(parse_type("memref<4x8xf32>")) is None
