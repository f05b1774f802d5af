import pytest

from mxfuzz.compiler.ir import attributes as a
from mxfuzz.compiler.ir import types as t
from mxfuzz.compiler.ir.errors import ParseError
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.generic.reader import read_generic


def module(*lines):
    return "\n".join(['"builtin.module"() ({', *lines, "}) : () -> ()", ""])


def only_op(line):
    return next(read_generic(module(line)).children())


@pytest.mark.parametrize(
    ("text", "type_"),
    [
        (
            "memref<2x?xf32, affine_map<(i, j)[s] -> (i * s + j + 3)>>",
            t.MemRefType((2, None), F32, t.Strided((None, 1), 3)),
        ),
        ("memref<2xf32, affine_map<(i) -> (i)>, 1>", t.MemRefType((2,), F32, None, "1")),
        (
            "memref<2xf32, affine_map<(d0) -> (d0 mod 2)>>",
            t.OpaqueType("memref<2xf32, affine_map<(d0) -> (d0 mod 2)>>"),
        ),
        ("!llvm.func<void (ptr<8>)>", t.LlvmFunctionType((t.PointerType(8),), ())),
        ("!llvm.struct<(array<2 x i64>)>", t.StructType((t.ArrayType(2, t.I64),))),
        ("!wave.tile<64xf32, blocked<[1], [64]>>", t.TileType((64,), F32, t.BlockedLayout((1,), (64,)))),
        ("tensor<?x0x3xi8>", t.TensorType((None, 0, 3), t.I8)),
        ("tensor<i8>", t.TensorType((), t.I8)),
        ('tensor<2xi8, "sparse">', t.OpaqueType('tensor<2xi8, "sparse">')),
        *((text, t.OpaqueType(text)) for text in ("vector<[4]xf32>", "tensor<*xf32>", "ui8", "!a.b<(x) -> y>")),
    ],
)
def test_types_are_modelled_or_kept_as_written(text, type_):
    assert only_op(f'%0 = "a.b"() : () -> {text}').results[0].type is type_


@pytest.mark.parametrize(
    ("text", "attribute"),
    [
        ("#llvm.fastmath<nnan, ninf>", a.DialectAttr("llvm.fastmath", "nnan,ninf")),
        ("#gpu<shuffle_mode xor>", a.DialectAttr("gpu", "shuffle_mode xor")),
        ('#a.b<"x, >">', a.DialectAttr("a.b", '"x, >"')),
        ('dense<"0x05"> : vector<3xi1>', a.Dense((1, 0, 1), t.VectorType((3,), t.I1))),
        ('dense<"0x010001"> : vector<3xi1>', a.Dense((1, 0, 1), t.VectorType((3,), t.I1))),
        ('"a\\22(b)\\C3\\A9"', 'a"(b)é'),
        ("affine_set<(d0) : (d0 >= 0)>", a.OpaqueAttr("affine_set<(d0) : (d0 >= 0)>")),
    ],
)
def test_attributes_are_modelled_or_kept_as_written(text, attribute):
    assert only_op(f'"a.b"() <{{x = {text}}}> : () -> ()').attrs == {"x": attribute}


def test_sibling_regions_reuse_names_and_may_be_empty():
    body = ['%0:2 = "a.def"() : () -> (i1, i8)', '"a.use"(%0#1) : (i8) -> ()']
    text = module('"a.b"() ({', *body, "}, {", "}, {", *body, '}) {x = "(y)"} : () -> ()')
    (first,), empty, (second,) = next(read_generic(text).children()).regions
    assert empty == []
    assert [block.ops[1].operands[0] for block in (first, second)] == [b.ops[0].results[1] for b in (first, second)]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "expected one builtin.module"),
        ("Segmentation fault\n", 1, "expected an op"),
        ('"builtin.module"() ({\n', 2, "expected the end of a region"),
        (module('%0 = "a.b"() : () -> f33'), 2, "unknown type 'f33'"),
        (module('"a.b"(%7) : (i8) -> ()'), 4, "%7 is used but never defined"),
        (module(*['%0 = "a.b"() : () -> i8'] * 2), 3, "%0 is defined twice"),
        (module('%0 = "a.b"() : () -> i8', '"a.b"(%0, %0) : (i8, i1) -> ()'), 3, "%0 is of type i8, not i1"),
        (module('"a.b"()[^bb1] : () -> ()'), 3, "a branch goes to a block"),
        ('"a.b"() ({\n' * 100, 65, "nesting"),
    ],
)
def test_garbage_is_refused_with_its_line(text, line, cause):
    with pytest.raises(ParseError, match=cause) as caught:
        read_generic(text)
    assert caught.value.line == line


def test_a_control_character_in_the_length_of_an_array_is_a_parse_error():
    with pytest.raises(ParseError, match="a length"):
        read_generic('"builtin.module"() ({\n  %0 = "llvm.mlir.undef"() : () -> !llvm.array<2\x1cx i64>\n}) : () -> ()')
