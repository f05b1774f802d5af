"""Both readers and both printers, against each other and against mlir-opt."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.custom.dialects import declared_ops
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.errors import ParseError
from mxfuzz.compiler.ir.formats import FORMATS, STOCK_FORMATS
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.generic.reader import read_generic
from mxfuzz.compiler.ir.ops import same_ir
from mxfuzz.compiler.ir.types import I1, IntType, VectorType
from mxfuzz.fuzz.generators import PROFILES, generate

SPLIT = "// -----\n"
PARTS = (Path(__file__).parent / "every_op.mlir").read_text().split(SPLIT)
NEWER_OR_OLDER = """
func.func @f(%a: f16, %i: i8, %lane: index) {
  arith.convertf %a to_nearest_even fastmath<nnan> : f16 to bf16
  arith.flush_denormals %a : f16
  arith.addf %a, %a upward : f16
  arith.extui %i nneg : i8 to i32
  %v = vector.splat %a : vector<4xf16>
  vector.extractelement %v[%i : i8] : vector<4xf16>
  vector.insertelement %a, %v[%i : i8] : vector<4xf16>
  vector.warp_execute_on_lane_0(%lane)[32] -> (f16) {
    vector.yield %a : f16
  }
  return
}
"""


def names_in(texts):
    return {op.name for text in texts for op in parse(text).walk()}


def by_mlir(executable, texts, *flags):
    command = [executable, "--split-input-file", "--mlir-print-op-generic", "--mlir-print-local-scope", *flags]
    done = subprocess.run(command, input=SPLIT.join(texts), text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return list(map(read_generic, done.stdout.split(SPLIT)))


def assert_same(found, wanted):
    assert list(map(print_generic, found)) == list(map(print_generic, wanted))
    assert all(map(same_ir, found, wanted))


@pytest.fixture(scope="module")
def generated():
    features = frozenset({*names_in(PARTS), *FORMATS})
    profiles = [profile for profile in PROFILES.values() if profile.available(features)]
    return [generate(profile, random.Random(seed), features).module for profile in profiles for seed in range(8)]


def test_the_examples_hold_every_upstream_op_that_is_declared():
    assert names_in([*PARTS, NEWER_OR_OLDER]) == {name for name in declared_ops() if not name.startswith("wave.")}


def test_custom_syntax_is_read_as_mlir_reads_it(tool):
    assert_same(list(map(parse, PARTS)), by_mlir(tool("mlir-opt-22"), PARTS))


def test_mlir_reads_what_is_printed(tool, generated):
    modules = [*map(parse, PARTS), *generated]
    for printer in (print_custom, print_generic):
        assert_same(by_mlir(tool("mlir-opt-22"), map(printer, modules)), modules)


def test_print_then_read_gives_the_same_program(generated):
    modules = [*map(parse, [*PARTS, NEWER_OR_OLDER]), *generated]
    for printer, reader in ((print_custom, parse), (print_generic, parse), (print_generic, read_generic)):
        assert_same([reader(printer(module)) for module in modules], modules)


def test_declared_ops_on_modelled_types_are_printed_in_custom_syntax(generated):
    for module in (*map(parse, [*PARTS, NEWER_OR_OLDER]), *generated):
        assert not re.search(r'"[\w.]+"\((?!.*tensor)', print_custom(module))


@pytest.mark.parametrize("version", [19, 22])
def test_lowered_ir_is_printed_so_that_mlir_reads_it_back(tool, version):
    text = """func.func @f(%m: memref<?xf32>, %i: index, %x: f32) -> (f32, index) {
      scf.for %n = %i to %i step %i { memref.store %x, %m[%n] : memref<?xf32> }
      return %x, %i : f32, index
    }"""
    executable = tool(f"mlir-opt-{version}")
    lowered = by_mlir(executable, [text], "--convert-scf-to-cf", "--convert-to-llvm")
    assert "llvm.cond_br" in {op.name for op in lowered[0].walk()}
    assert_same(by_mlir(executable, map(print_generic, lowered)), lowered)


def test_constants_keep_their_bits_through_decimals_and_blobs(tool):
    rng, builder = random.Random(0), Builder()
    for type_ in (*STOCK_FORMATS, I1, IntType(4), IntType(33)):
        lanes = range(256) if type_.width <= 8 else [rng.getrandbits(type_.width) for _ in range(256)]
        builder.constant(lanes, VectorType((2, 128), type_))
        builder.constant(lanes[1::5], VectorType((51,), type_))
    module = builder.finish([]).module
    assert_same([parse(print_custom(module)), *by_mlir(tool("mlir-opt-22"), [print_custom(module)])], [module] * 2)


def test_layout_and_comments_do_not_matter():
    text = PARTS[-1].replace("\n", " // naïve } comment\r\n").replace("  ", "\t").replace(", %", " ,\n%").rstrip()
    assert same_ir(parse(text), parse(PARTS[-1]))


def damage(text, rng):
    tokens = re.findall(r"\s+|[%^@#!]?[\w.]+|.", text)
    at = rng.randrange(len(tokens))
    tokens[at : rng.choice([at, at + 1, at + 1, at + 4, None])] = [rng.choice(["", rng.choice(tokens)])]
    return "".join(tokens)


@pytest.mark.parametrize(
    ("printer", "reader"), [(print_custom, parse), (print_generic, parse), (print_generic, read_generic)]
)
def test_damaged_text_is_read_or_gives_a_located_error(generated, printer, reader):
    rng, refused = random.Random(0), 0
    for module in rng.choices([*map(parse, PARTS), *generated], k=400):
        text = damage(printer(module), rng)
        try:
            reader(text)
        except ParseError as error:
            refused += 1
            assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1
    assert refused > 200
