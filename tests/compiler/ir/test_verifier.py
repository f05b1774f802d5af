import subprocess

import pytest

from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.verifier import verify
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.ops import Value

ARGUMENTS = "%x: f32, %j: i32, %c: i1, %i: index, %v: vector<4xf32>, %k: vector<2xi1>, %m: memref<8xf32>"
WRONG = {
    "arith.addi %x, %x : f32": "must be an integer",
    "arith.addf %m, %m : memref<8xf32>": "must be a float",
    "arith.extf %x : f32 to f16": "must be wider than",
    "arith.trunci %j : i32 to i32": "must be narrower than",
    "arith.bitcast %x : f32 to i16": "must be as wide as",
    "arith.truncf %v : vector<4xf32> to vector<2xf16>": "differ in shape",
    "arith.index_cast %j : i32 to i64": "one side must be index",
    "arith.select %k, %v, %v : vector<2xi1>, vector<4xf32>": "cannot select",
    '"arith.addf"(%x) : (f32) -> f32': "has 1 operands",
    '"arith.cmpi"(%j, %j) : (i32, i32) -> i1': "needs the attribute 'predicate'",
    '"arith.cmpi"(%j, %j) <{predicate = 10}> : (i32, i32) -> i1': "must be one of eq",
    '"arith.constant"() <{value = 1 : i8}> : () -> i32': "literal of i32",
    "vector.extract %v[4] : f32 from vector<4xf32>": "position is outside",
    "vector.shuffle %v, %v [8] : vector<4xf32>, vector<4xf32>": "among 8 rows",
    "vector.broadcast %v : vector<4xf32> to vector<8xf32>": "cannot broadcast",
    "vector.reduction <xor>, %v : vector<4xf32> into f32": "does not apply to f32",
    "vector.constant_mask [5] : vector<4xi1>": "sizes within",
    "vector.mask %k { vector.reduction <add>, %v : vector<4xf32> into f32 } : vector<2xi1> -> f32": "'mask' must be",
    "vector.transfer_read %m[%i], %x, %k : memref<8xf32>, vector<4xf32>": "'mask' must be",
    "vector.load %m[%i] : memref<8xf32>, vector<4xi32>": "does not hold",
    "memref.load %m[%i, %i] : memref<8xf32>": "'indices' must be",
    "memref.store %j, %m[%i] : memref<8xf32>": "'value' must be",
    "memref.alloc() : memref<?xf32>": "one size for each",
    "memref.subview %m[6] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 6>>": "runs out of",
    "memref.subview %m[2] [4] [1] : memref<8xf32> to memref<4xf32>": "not the type of this slice",
    "memref.expand_shape %m [[0, 1]] output_shape [3, 3] : memref<8xf32> into memref<3x3xf32>": "do not make up",
    "memref.get_global @f : memref<8xf32>": "names no global",
    "call @g() : () -> ()": "@g is not defined",
    "call @f(%x) : (f32) -> ()": "the arguments must be",
    "return %x : f32 ^next:": "operands of its func.return",
    "return arith.negf %x : f32": "must be the last op",
    "arith.negf %x : f32 ^next:": "does not end with func.return",
    "scf.if %c -> f32 { scf.yield %x : f32 }": "empty region",
    "scf.for %n = %i to %i step %i iter_args(%p = %x) -> f32 { scf.yield %j : i32 }": "operands of its scf.yield",
    "cf.br ^next(%x : f32) ^next(%p: i32):": "values passed to a block",
    "%0 = arith.negf %0 : f32": "does not dominate",
    "cf.cond_br %c, ^a, ^b ^a: %0 = arith.negf %x : f32 cf.br ^b ^b: arith.negf %0 : f32": "does not dominate",
}
TILE, OTHER = "!wave.tile<16x16x{}, mfma<16>>", "!wave.tile<16x16x{}, blocked<[1, 4], [16, 4]>>"


def function(body, arguments=ARGUMENTS):
    return f"func.func @f({arguments}) {{\n{body}\nreturn\n}}\n"


@pytest.mark.parametrize(("body", "cause"), WRONG.items())
def test_ill_formed_ir_is_refused(body, cause):
    with pytest.raises(ParseError, match=cause):
        parse(function(body))


def test_mlir_refuses_the_same_ir(tool):
    text = "// -----\n".join(map(function, ["", *WRONG]))
    done = subprocess.run([tool("mlir-opt-22"), "--split-input-file"], input=text, text=True, capture_output=True)
    assert done.stdout.count("func.func") == 1


def test_elementwise_ops_take_tiles():
    floats, halves, bools = map(TILE.format, ("f32", "f16", "i1"))
    body = f"""%one = arith.constant dense<1.0> : {floats}
      %less = arith.cmpf olt, %t, %one : {floats}
      %least = arith.select %less, %t, %one : {bools}, {floats}
      %root = math.sqrt %least : {floats}
      arith.truncf %root : {floats} to {halves}"""
    *_, last, _ = parse(function(body, f"%t: {floats}")).walk()
    assert str(last.results[0].type) == halves


@pytest.mark.parametrize("result", [OTHER.format("f16"), "vector<16x16xf16>"])
def test_an_elementwise_op_cannot_change_the_layout(result):
    tile = TILE.format("f32")
    with pytest.raises(ParseError, match="shape or layout"):
        parse(function(f"arith.truncf %t : {tile} to {result}", f"%t: {tile}"))


def test_ir_that_was_built_is_verified_too():
    builder = Builder()
    program = builder.finish([builder.value("arith.negf", [Value(F32)])])
    with pytest.raises(InputError, match="negf: uses a value whose definition does not dominate it"):
        verify(program.module)


def test_the_cases_of_a_switch_are_a_vector_and_not_a_tensor():
    switch = """"cf.switch"(%j)[^end, ^end] <{case_operand_segments = array<i32: 0>,
      case_values = dense<7> : CASES<1xi32>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()"""
    text = f"func.func @f(%j: i32) {{\n{switch}\n^end:\nreturn\n}}"
    assert next(parse(text.replace("CASES", "vector")).walk()).regions[0][0].ops[0].attrs["case_values"].bits == (7,)
    with pytest.raises(ParseError, match="needs its cases in a vector"):
        parse(text.replace("CASES", "tensor"))
