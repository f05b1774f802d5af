"""A target may not promise more than its source: by an attribute of its function, or of an access."""

import pytest
from tests.oracles.checking import judged

M = "memref<4xi32>"
READ = f"%i = arith.constant 1 : index\n%r = memref.load %a[%i] : {M}"
WRITE = f"{READ}\nmemref.store %b, %a[%i] : {M}"
ONLY_READS = "#llvm.memory_effects<other = none, argMem = read, inaccessibleMem = none>"


def _function(ops, argument="", attributes="", result=""):
    signature = f"(%a: {M} {{{argument}}}, %b: i32) -> (i32 {{{result}}}) attributes {{{attributes}}}"
    return f"func.func @f{signature} {{\n{ops}\nreturn %r : i32\n}}"


@pytest.mark.parametrize(
    ("ops", "added", "verdict"),
    [
        (READ, {"argument": "llvm.readonly"}, "agrees"),
        (WRITE, {"argument": "llvm.readonly"}, "divergent"),
        (READ, {"attributes": f"memory_effects = {ONLY_READS}"}, "agrees"),
        (WRITE, {"attributes": f"memory_effects = {ONLY_READS}"}, "divergent"),
        (READ, {"argument": "llvm.dereferenceable = 16"}, "agrees"),
        (READ, {"argument": "llvm.dereferenceable = 17"}, "divergent"),
        (READ, {"result": "llvm.range = #llvm.constant_range<i32, 0, -1>"}, "divergent"),
        (READ, {"argument": "llvm.writeonly"}, "unsupported"),
    ],
)
def test_an_added_attribute_must_hold(ops, added, verdict):
    assert judged(_function(ops), _function(ops, **added), None).verdict == verdict


@pytest.mark.parametrize(("low", "high", "verdict"), [(-4, 4, "proved"), (-3, 4, "divergent"), (-4, 3, "divergent")])
def test_a_range_wraps_and_leaves_out_its_end(low, high, verdict):
    def shifted(attribute):
        body = "%c = arith.constant 5 : i8\n%r = arith.shrsi %a, %c : i8\nreturn %r : i8"
        return f"func.func @f(%a: i8) -> (i8 {{{attribute}}}) {{\n{body}\n}}"

    promise = f"llvm.range = #llvm.constant_range<i8, {low}, {high}>"
    assert judged(shifted(""), shifted(promise), None).verdict == verdict


def test_a_target_may_use_the_range_of_an_argument():
    argument = ["i8 {llvm.range = #llvm.constant_range<i8, 0, 16>}"]
    masked = "%c = arith.constant {} : i8; arith.andi %a, %c : i8"
    assert judged(masked.format(-1), masked.format(15), argument, "i8").verdict == "proved"
    assert judged(masked.format(-1), masked.format(7), argument, "i8").verdict == "divergent"


def test_a_promise_added_to_a_called_function_is_not_passed_over():
    def calling(attribute):
        callee = f"func.func private @g(%x: i8 {{{attribute}}}) -> i8 {{\nreturn %x : i8\n}}"
        return f"func.func @f(%a: i8) -> i8 {{\n%r = func.call @g(%a) : (i8) -> i8\nreturn %r : i8\n}}\n{callee}"

    promise = "llvm.range = #llvm.constant_range<i8, 0, 16>"
    assert judged(calling(""), calling(promise), None).verdict == "unsupported"
    assert judged(calling(promise), calling(f"{promise}, llvm.noundef"), None).verdict == "proved"


def _through(allocation, asked, claimed):
    vector, attribute = "vector<4xi32>", f"{{alignment = {asked}}}" if asked else ""
    store = f"%i = arith.constant 0 : index; vector.store %a, %m[%i] : {M}, {vector}"
    load = f'"vector.load"(%m, %i) <{{alignment = {claimed} : i64}}> : ({M}, index) -> {vector}'
    return f"%m = memref.{allocation}() {attribute} : {M}; {store}; {load}"


@pytest.mark.parametrize(
    ("source", "target", "verdict"),
    [
        (("alloc", 64, 64), ("alloca", 64, 64), "agrees"),
        (("alloc", 64, 64), ("alloc", None, 64), "divergent"),
        (("alloc", None, 16), ("alloca", None, 16), "divergent"),
        (("alloca", None, 4), ("alloca", None, 8), "divergent"),
        # Tests often claim an alignment that they never asked for. That is no fault of a pass.
        (("alloc", None, 64), ("alloca", None, 64), "agrees"),
    ],
)
def test_an_allocation_is_only_as_aligned_as_it_asks(source, target, verdict):
    assert judged(_through(*source), _through(*target), ["vector<4xi32>"], "vector<4xi32>").verdict == verdict


def test_a_dropped_freeze_is_not_proved():
    overflowing = "%p = arith.addi %a, %a overflow<nsw> : i8"
    frozen, plain = f'{overflowing}; "llvm.freeze"(%p) : (i8) -> i8', f"{overflowing}; arith.ori %p, %p : i8"
    assert judged(frozen, plain, ["i8"], "i8").verdict == "agrees"
    assert judged(frozen, f"%unused = arith.constant 0 : i8; {frozen}", ["i8"], "i8").verdict == "proved"
