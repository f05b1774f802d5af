"""Where memref arguments lie: in one buffer, one element apart, or only as aligned as their elements."""

import pytest
from tests.oracles.checking import judged

M = "memref<4xi32>"
INDICES = ";".join(f"%{n} = arith.constant {n} : index" for n in range(4))
STORE, LOAD = f"memref.store %c, %a[%0] : {M}", f"%v = memref.load %b[%0] : {M}"
RETURN = "arith.ori %v, %v : i32"


def swapped(types=(M, M, "i32"), before="", readings=()):
    texts = (f"{INDICES}; {before}; {ops}; {RETURN}" for ops in (f"{STORE}; {LOAD}", f"{LOAD}; {STORE}"))
    return judged(*texts, types, "i32", readings)


def test_a_load_may_not_pass_a_store_to_another_argument():
    assert "same buffer" in swapped().counterexample.condition


def test_it_may_where_the_pass_or_the_function_rules_aliasing_out():
    assert swapped(readings=["aliasing=none"]).verdict == "agrees"
    assert swapped((f"{M} {{llvm.noalias}}", M, "i32")).verdict == "agrees"
    distinct = f'%x, %y = "memref.distinct_objects"(%a, %b) : ({M}, {M}) -> ({M}, {M})'
    assert swapped(before=distinct).verdict == "agrees"


def test_a_copy_loop_is_no_vector_copy_where_the_arguments_are_one_element_apart():
    loop = ";".join(f"%v{n} = memref.load %a[%{n}] : {M}; memref.store %v{n}, %b[%{n}] : {M}" for n in range(4))
    whole = f"%v = vector.load %a[%0] : {M}, vector<4xi32>; vector.store %v, %b[%0] : {M}, vector<4xi32>"
    result = judged(f"{INDICES}; {loop}", f"{INDICES}; {whole}", [M, M])
    assert "starts one element after" in result.counterexample.condition


def test_arguments_of_other_sizes_and_offsets_overlap_too():
    other = "memref<2xi32, strided<[1], offset: ?>>"
    ops = STORE, LOAD.replace(M, other)
    texts = (f"{INDICES}; {';'.join(order)}; {RETURN}" for order in (ops, ops[::-1]))
    assert judged(*texts, (M, other, "i32"), "i32").verdict == "divergent"


def loading(alignment, promise=None):
    assumed = f'%m = "memref.assume_alignment"(%a) <{{alignment = {promise} : i32}}> : ({M}) -> {M}' if promise else ""
    load = f'"vector.load"(%a, %0) <{{alignment = {alignment} : i64}}> : ({M}, index) -> vector<4xi32>'
    return f"{INDICES}; {assumed}; {load}"


@pytest.mark.parametrize(
    ("source", "target", "verdict"),
    [
        (loading(1), loading(4), "agrees"),
        (loading(4), loading(8), "divergent"),
        (loading(4, promise=16), loading(16), "agrees"),
        (loading(4, promise=16), loading(32), "divergent"),
        (loading(4), loading(4, promise=64), "divergent"),
    ],
)
def test_a_target_may_claim_only_the_alignment_that_its_source_has(source, target, verdict):
    assert judged(source, target, [M], "vector<4xi32>").verdict == verdict
    assert judged(source, target, [M], "vector<4xi32>", ["alignment=assumed"]).verdict == "agrees"


def _with_a_new_cell(type_, start, combine):
    """Combines `%a` with a new buffer's one element, which is `start` if that is given."""
    cell = f"memref<{type_}>"
    store = f"%s = arith.constant {start} : {type_}; memref.store %s, %m[] : {cell}" if start else ""
    return f"%m = memref.alloc() : {cell}; {store}; %v = memref.load %m[] : {cell}; {combine}"


@pytest.mark.parametrize(
    ("type_", "start", "combine", "byte"),
    [
        ("f16", "0.0", "%p = math.absf %a : f16; arith.maximumf %p, %v : f16", "0x5a"),
        ("i8", "0", "%z = arith.constant 0 : i8; %p = arith.maxsi %a, %z : i8; arith.maxsi %p, %v : i8", "0x5a"),
        ("i1", "1", "arith.andi %a, %v : i1", "0x5a"),
        ("f32", "1.0", "%d = arith.subf %v, %v : f32; arith.addf %a, %d : f32", "0xff"),
    ],
)
def test_a_lost_first_value_shows_whatever_unwritten_memory_holds(type_, start, combine, byte):
    source, lost = (_with_a_new_cell(type_, given, combine) for given in (start, None))
    assert byte in judged(source, lost, [type_], type_).counterexample.condition


def test_a_target_may_read_unwritten_memory_that_it_masks_off():
    pack = "%h = arith.constant 15 : i8; %l = arith.constant -16 : i8; %k = arith.andi %v, %l : i8"
    unpack = "%n = arith.andi %a, %h : i8; %b8 = arith.ori %k, %n : i8; arith.andi %b8, %h : i8"
    source = "%h = arith.constant 15 : i8; arith.andi %a, %h : i8"
    assert judged(source, _with_a_new_cell("i8", None, f"{pack}; {unpack}"), ["i8"], "i8").verdict == "proved"


OPEN = "memref<2x3xi32, strided<[?, ?], offset: ?>>"


def _reading_through(offset, rows, columns):
    """Element [1, 1] of `%b`, through a view whose layout comes from the metadata of `%a` and `%b`."""
    described = f"{OPEN} -> memref<i32>, index, index, index, index, index"
    parts = (
        f"%{x}p, %{x}o, %{x}n, %{x}k, %{x}r, %{x}c = memref.extract_strided_metadata %{x} : {described}" for x in "ab"
    )
    layout = f"offset: [{offset}], sizes: [2, 3], strides: [{rows}, {columns}]"
    view = f"%dense = arith.muli %bk, %bc : index; %w = memref.reinterpret_cast %bp to {layout} : memref<i32> to {OPEN}"
    return f"{INDICES}; {';'.join(parts)}; {view}; memref.load %w[%1, %1] : {OPEN}"


@pytest.mark.parametrize(
    ("layout", "verdict"),
    [
        (("%bo", "%br", "%bc"), "agrees"),
        (("%ao", "%br", "%bc"), "divergent"),
        (("%bo", "%ar", "%bc"), "divergent"),
        (("%bo", "%br", "%ac"), "divergent"),
        (("%bo", "%dense", "%bc"), "divergent"),
    ],
)
def test_no_open_stride_or_offset_can_stand_for_another(layout, verdict):
    source = f"{INDICES}; memref.load %b[%1, %1] : {OPEN}"
    assert judged(source, _reading_through(*layout), [OPEN, OPEN], "i32").verdict == verdict


@pytest.mark.parametrize(("flat", "verdict"), [(4, "agrees"), (3, "divergent")])
def test_a_gather_of_a_target_goes_on_in_the_next_row_and_not_in_the_gap(flat, verdict):
    operands = f"%at = arith.constant dense<{flat}> : vector<1xi32>; %on = arith.constant dense<true> : vector<1xi1>"
    types = f"{OPEN}, vector<1xi32>, vector<1xi1>, vector<1xi32> into vector<1xi32>"
    gather = f"{INDICES}; {operands}; vector.gather %a[%0, %0] [%at], %on, %at : {types}"
    load = f"{INDICES}; %v = memref.load %a[%1, %1] : {OPEN}; vector.broadcast %v : i32 to vector<1xi32>"
    assert judged(load, gather, [OPEN], "vector<1xi32>").verdict == verdict
