"""Functions that take values from their context. Each is compared with a right rewrite and with wrong ones.

IREE's ops are in generic form, so that any `mlir-opt` reads them.
"""

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.checking import sampling
from mxfuzz.fuzz.checking.checker import Checker

DYNAMIC = -(1 << 63)


@pytest.fixture(scope="module")
def compiler(tool):
    return find_compiler(tool("mlir-opt-22"), None)


@pytest.fixture
def compare(compiler, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_USUAL_BATCHES", 2)
    monkeypatch.setattr(sampling, "_USUAL_INPUTS", 128)
    monkeypatch.setattr(sampling, "_WORK", 5000)

    def run(source, target):
        (tmp_path / "a.mlir").write_text(source)
        (tmp_path / "b.mlir").write_text(target)
        return Checker(compiler, function="f").check_against(tmp_path / "a.mlir", tmp_path / "b.mlir")[0]

    return run


def function(*lines, arguments="", returns="", before="", attributes=""):
    value, _, type_ = returns.partition(":")
    head = f"func.func @f({arguments}) -> ({type_}) attributes {{{attributes}}}"
    return "\n".join([before, f"{head} {{", *lines, f"return {returns if value else ''}", "}"])


def touched(text):
    """The same function with a dead constant, so that it counts as changed."""
    head, _, tail = text.rpartition("\nreturn")
    return f"{head}\n%dead = arith.constant 77 : i8\nreturn{tail}"


def subspan(name, binding, type_, offset=0):
    attrs = f"binding = {binding} : index, operandSegmentSizes = array<i32: 1, 0>"
    return (
        f"%{name}_at = arith.constant {offset} : index\n"
        f'%{name} = "hal.interface.binding.subspan"(%{name}_at) <{{{attrs}}}> : (index) -> {type_}'
    )


def dispatch(access, shape):
    return f"!iree_tensor_ext.dispatch.tensor<{access}:tensor<{shape}>>"


def slice_op(name, operands, types, result, offsets, sizes):
    dynamic = [offset for offset in offsets if isinstance(offset, str)]
    lists = {"offsets": [DYNAMIC if o in dynamic else o for o in offsets], "sizes": sizes, "strides": [1] * len(sizes)}
    attrs = ", ".join(f"static_{key} = array<i64: {', '.join(map(str, values))}>" for key, values in lists.items())
    segments = f"operandSegmentSizes = array<i32: {'1, ' * len(operands)}0, {len(dynamic)}, 0, 0>"
    signature = f"({', '.join([*types, *['index'] * len(dynamic)])}) -> ({result})"
    return f'"iree_tensor_ext.dispatch.tensor.{name}"({", ".join([*operands, *dynamic])}) <{{{attrs}, {segments}}}> : {signature}'  # noqa: E501


def copy(shape, sizes, read_at, write_at, *first, arguments="", **more):
    """Copies a slice from binding 0 to binding 1."""
    part, source, result = f"tensor<{'x'.join(map(str, sizes))}xi32>", *(dispatch(a, shape) for a in _ACCESS)
    return function(
        *first,
        subspan("in", 0, source),
        subspan("out", 1, result),
        "%t = " + slice_op("load", ["%in"], [source], part, read_at, sizes),
        slice_op("store", ["%t", "%out"], [part, result], "", write_at, sizes),
        arguments=arguments,
        **more,
    )


_ACCESS = ("readonly", "writeonly")
ID = '%id = "hal.interface.workgroup.id"() <{dimension = 0 : index}> : () -> index'
COUNT = '%n = "hal.interface.workgroup.count"() <{dimension = 0 : index}> : () -> index'


@pytest.mark.parametrize(("offset", "verdict"), [(16, "agrees"), (12, "divergent")])
def test_a_binding_may_be_flattened_and_bufferized_at_its_byte_offset(compare, offset, verdict):
    target = function(
        subspan("in", 0, "memref<4xi32>", offset),
        subspan("out", 1, "memref<4xi32>"),
        "memref.copy %in, %out : memref<4xi32> to memref<4xi32>",
    )
    result = compare(copy("2x4xi32", [1, 4], [1, 0], [0, 0]), target)
    assert result.verdict == verdict
    assert ("argument 1 is binding 1" in result.message) == (verdict == "divergent")


@pytest.mark.parametrize(("byte", "verdict"), [(1, "agrees"), (2, "divergent")])
def test_a_binding_of_narrow_elements_may_be_packed(compare, byte, verdict):
    def load(type_, index, *rest):
        lines = subspan("b", 0, type_), f"%i = arith.constant {index} : index", f"%x = memref.load %b[%i] : {type_}"
        return function(*lines, *rest, returns=f"{'%y' if rest else '%x'} : i4")

    target = load("memref<4xi8>", byte, "%y = arith.trunci %x : i8 to i4")
    assert compare(load("memref<8xi4>", 2), target).verdict == verdict


def test_a_function_that_stores_nothing_defined_does_not_pass(compare):
    source = copy("4xi32", [4], [0], [0]).replace("readonly", "writeonly")
    assert compare(source, touched(source)).verdict == "undefined"


@pytest.mark.parametrize(("column", "verdict"), [(8, "agrees"), (9, "divergent")])
def test_a_huge_binding_is_compared_where_it_is_touched(compare, column, verdict):
    source, target = (copy("20000x4096xi32", [2, 8], ["%id", at], ["%id", 0], ID) for at in (8, column))
    assert compare(source, touched(target)).verdict == verdict


def test_writes_that_share_a_place_in_a_folded_buffer_are_not_compared(compare):
    def stores(*places):
        lines = (
            f"%i{n} = arith.constant {n} : index\nmemref.store %{v}, %m[%i{n}] : memref<9000000xi8>" for v, n in places
        )
        return function(*lines, arguments="%m: memref<9000000xi8>, %a: i8, %b: i8")

    assert compare(stores(("a", 0), ("b", 39616)), stores(("b", 39616), ("a", 0))).verdict == "undefined"
    assert compare(stores(("a", 0), ("b", 8000000)), stores(("b", 8000000), ("a", 0))).verdict == "agrees"
    assert compare(stores(("a", 0), ("b", 8000000)), stores(("a", 8000000), ("b", 0))).verdict == "divergent"


@pytest.mark.parametrize(("predicate", "verdict"), [("ult", "agrees"), ("ne", "agrees"), ("eq", "divergent")])
def test_an_id_is_below_its_count(compare, predicate, verdict):
    source = function(ID, COUNT, f"%r = arith.cmpi {predicate}, %id, %n : index", returns="%r : i1")
    assert compare(source, function("%r = arith.constant true", returns="%r : i1")).verdict == verdict


@pytest.mark.parametrize(("size", "verdict"), [(32, "agrees"), (64, "divergent")])
def test_a_stated_workgroup_size_is_a_constant(compare, size, verdict):
    stated = {"attributes": "translation_info = #iree_codegen.translation_info<workgroup_size = [32, 2, 1]>"}
    source = function("%r = gpu.block_dim x", returns="%r : index", **stated)
    assert compare(source, function(f"%r = arith.constant {size} : index", returns="%r : index")).verdict == verdict


@pytest.mark.parametrize(("count", "verdict"), [(4, "agrees"), (3, "divergent"), (None, "unsupported")])
def test_every_workgroup_of_a_distributed_function_runs(compare, count, verdict):
    config = f""""iree_codegen.dispatch_config"() <{{function_ref = @f}}> ({{
      %n = arith.constant {count} : index
      %one = arith.constant 1 : index
      "iree_codegen.yield"(%n, %one, %one) : (index, index, index) -> ()
    }}) : () -> ()"""
    target = copy("4x2xi32", [1, 2], ["%id", 0], ["%id", 0], ID, before=config if count else "")
    assert compare(copy("4x2xi32", [4, 2], [0, 0], [0, 0]), target).verdict == verdict


def test_distribution_over_threads_is_not_mistaken_for_a_fault(compare):
    target = copy("128xi32", [1], ["%id"], ["%id"], "%id = gpu.thread_id x")
    assert compare(copy("128xi32", [128], [0], [0]), target).verdict == "unsupported"


@pytest.mark.parametrize(("promise", "verdict"), [(", values = [4 : i32]", "agrees"), ("", "divergent")])
def test_a_push_constant_keeps_its_promise(compare, promise, verdict):
    load = f'%r = "hal.interface.constant.load"() <{{ordinal = 0 : index{promise}}}> : () -> i32'
    target = function("%r = arith.constant 4 : i32", returns="%r : i32")
    assert compare(function(load, returns="%r : i32"), target).verdict == verdict


GLOBAL = '"util.global"() <{sym_name = "g", type = i32, initial_value = 3 : i32, is_mutable}> : () -> ()'
LOAD = '%r = "util.global.load"() <{global = @g}> : () -> i32'
STORE = '"util.global.store"(%a) <{global = @g}> : (i32) -> ()'


@pytest.mark.parametrize(
    ("lines", "returned", "verdict"),
    [([STORE], "%a", "agrees"), ([LOAD, STORE], "%r", "divergent"), ([LOAD], "%a", "divergent")],
)
def test_a_global_is_an_input_and_an_output(compare, lines, returned, verdict):
    source = function(STORE, LOAD, arguments="%a: i32", returns="%r : i32", before=GLOBAL)
    target = function(*lines, arguments="%a: i32", returns=f"{returned} : i32", before=GLOBAL)
    assert compare(source, target).verdict == verdict


@pytest.mark.parametrize(("mutable", "verdict"), [("", "agrees"), (", is_mutable", "unsupported")])
def test_only_an_immutable_global_is_its_initial_value(compare, mutable, verdict):
    source = function(LOAD, returns="%r : i32", before=GLOBAL.replace(", is_mutable", mutable))
    assert compare(source, function("%r = arith.constant 3 : i32", returns="%r : i32")).verdict == verdict


def calling(*values, pure=False, returns="%r0 : i8"):
    declared = "func.func private @g(i8) -> i8" + " attributes {nosideeffects}" * pure
    lines = (f"%r{n} = call @g({value}) : (i8) -> i8" for n, value in enumerate(values))
    return function(*lines, arguments="%a: i8, %b: i8", returns=returns, before=declared)


@pytest.mark.parametrize(
    ("target", "verdict"),
    [(("%a", "%b"), "agrees"), (("%a",), "divergent"), (("%a", "%a"), "divergent"), (("%a", "%b", "%b"), "divergent")],
)
def test_the_calls_of_a_function_with_no_body_are_compared(compare, target, verdict):
    assert compare(calling("%a", "%b"), touched(calling(*target))).verdict == verdict


@pytest.mark.parametrize(("target", "verdict"), [("%a", "agrees"), ("%b", "divergent")])
def test_a_pure_call_is_only_a_function_of_its_arguments(compare, target, verdict):
    assert compare(calling("%a", "%b", pure=True), calling(target, pure=True)).verdict == verdict


def test_an_unknown_function_may_write_to_its_memref(compare):
    store, call = "memref.store %a, %m[] : memref<i8>", "call @g(%m) : (memref<i8>) -> ()"
    common = {"arguments": "%m: memref<i8>, %a: i8", "before": "func.func private @g(memref<i8>)"}
    source = function(store, call, "%r = memref.load %m[] : memref<i8>", returns="%r : i8", **common)
    assert compare(source, touched(source)).verdict == "agrees"
    assert compare(source, function(store, call, returns="%a : i8", **common)).verdict == "divergent"


def test_an_amd_buffer_argument_reads_zero_past_its_end(compare):
    type_ = "memref<4xi32, #amdgpu.address_space<fat_raw_buffer>>"
    lines = "%i = arith.constant 4 : index", f"%r = memref.load %m[%i] : {type_}"
    source = function(*lines, arguments=f"%m: {type_}", returns="%r : i32")
    assert compare(
        source, function("%r = arith.constant 0 : i32", arguments=f"%m: {type_}", returns="%r : i32")
    ).verdict.passes
    assert compare(source, source.replace("constant 4", "constant 3")).verdict == "divergent"


@pytest.mark.parametrize(("inclusive", "verdict"), [("false", "agrees"), ("true", "divergent")])
def test_a_scan_is_the_vector_scan_that_it_becomes(compare, inclusive, verdict):
    common = {"arguments": "%t: tensor<6xf32>, %s: tensor<f32>", "returns": "%r : tensor<6xf32>"}
    source = """%r, %last = "iree_linalg_ext.scan"(%t, %t, %s) <{dimension = 0 : i64, inclusive = false}> ({
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      "iree_linalg_ext.yield"(%sum) : (f32) -> ()
    }) : (tensor<6xf32>, tensor<6xf32>, tensor<f32>) -> (tensor<6xf32>, tensor<f32>)"""
    target = f"""%i = arith.constant 0 : index
    %p = arith.constant 0.0 : f32
    %v = vector.transfer_read %t[%i], %p : tensor<6xf32>, vector<6xf32>
    %w = vector.transfer_read %s[], %p : tensor<f32>, vector<f32>
    %x, %y = vector.scan <add>, %v, %w {{inclusive = {inclusive}, reduction_dim = 0}} : vector<6xf32>, vector<f32>
    %r = vector.transfer_write %x, %t[%i] : vector<6xf32>, tensor<6xf32>"""
    assert compare(function(source, **common), function(target, **common)).verdict == verdict


BIG = "tensor<1500x1500xi32>"
ON_BIG = {"arguments": f"%a: {BIG}, %b: {BIG}, %c: {BIG}", "returns": f"%r : {BIG}"}
MATMUL = function(f"%r = linalg.matmul ins(%a, %b : {BIG}, {BIG}) outs(%c : {BIG}) -> {BIG}", **ON_BIG)


def padded_matmul(padding, offset):
    wide = "tensor<1504x1504xi32>"
    pads = (
        f"%{x}p = tensor.pad %{x} low[0, 0] high[4, 4] {{ ^bb0(%i: index, %j: index): tensor.yield %z : i32 }}"
        f" : {BIG} to {wide}"
        for x in "abc"
    )
    return function(
        f"%z = arith.constant {padding} : i32",
        *pads,
        f"%m = linalg.matmul ins(%ap, %bp : {wide}, {wide}) outs(%cp : {wide}) -> {wide}",
        f"%r = tensor.extract_slice %m[0, {offset}] [1500, 1500] [1, 1] : {wide} to {BIG}",
        **ON_BIG,
    )


@pytest.mark.parametrize(("padding", "offset", "verdict"), [(0, 0, "agrees"), (1, 0, "divergent"), (0, 1, "divergent")])
def test_tensors_past_the_limits_are_compared_on_a_sample_of_their_elements(compare, padding, offset, verdict):
    result = compare(MATMUL, padded_matmul(padding, offset))
    assert result.verdict == verdict
    assert "32 elements of each output" in result.message and 0 < result.compared_share < 0.001


@pytest.mark.parametrize(("permutation", "verdict"), [("0, 2, 1, 3", "agrees"), ("0, 2, 3, 1", "divergent")])
def test_a_large_pack_is_its_decomposition(compare, permutation, verdict):
    packed, split = "tensor<150x150x10x10xi32>", "tensor<150x10x150x10xi32>"
    common = {"arguments": f"%a: {BIG}, %d: {packed}", "returns": f"%r : {packed}"}
    source = f"%r = linalg.pack %a inner_dims_pos = [0, 1] inner_tiles = [10, 10] into %d : {BIG} -> {packed}"
    target = (
        f"%e = tensor.expand_shape %a [[0, 1], [2, 3]] output_shape [150, 10, 150, 10] : {BIG} into {split}",
        f"%r = linalg.transpose ins(%e : {split}) outs(%d : {packed}) permutation = [{permutation}]",
    )
    assert compare(function(source, **common), function(*target, **common)).verdict == verdict


@pytest.mark.parametrize(("dimension", "verdict"), [(1, "agrees"), (0, "divergent")])
def test_a_large_softmax_is_sampled_by_rows(compare, dimension, verdict):
    type_ = "tensor<1100x1100xf32>"
    text = f"%r = linalg.softmax dimension(1) ins(%a : {type_}) outs(%a : {type_}) -> {type_}"
    source = function(text, arguments=f"%a: {type_}", returns=f"%r : {type_}")
    assert compare(source, touched(source.replace("dimension(1)", f"dimension({dimension})"))).verdict == verdict


@pytest.mark.parametrize(("rows", "verdict"), [(1500, "agrees"), (1499, "divergent")])
def test_a_sample_of_a_large_binding_includes_its_last_element(compare, rows, verdict):
    source, target = (copy("1500x1500xi32", [n, 1500], [0, 0], [0, 0]) for n in (1500, rows))
    assert compare(source, touched(target)).verdict == verdict


def test_a_small_update_of_a_large_tensor_does_not_pass_on_a_sample_that_misses_it(compare):
    update = f"%r = tensor.insert_slice %t into %a[7, 7] [2, 2] [1, 1] : tensor<2x2xi32> into {BIG}"
    source = function(update, arguments=f"%a: {BIG}, %t: tensor<2x2xi32>", returns=f"%r : {BIG}")
    assert compare(source, source.replace("[7, 7]", "[7, 8]")).verdict == "unsupported"
