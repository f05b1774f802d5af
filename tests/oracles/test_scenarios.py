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
