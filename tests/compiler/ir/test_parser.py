import pytest

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.errors import ParseError


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("%0 = arith.adf %a, %a : f32", 6, "unknown op 'arith.adf'; did you mean 'arith.addf'"),
        ("%0 = arith.negf %a fastmath<nan> : f32", 29, "expected one of none, reassoc, nnan"),
        ("%0 = arith.truncf %a : f32 to f8E4M3NF", 31, "unknown type 'f8E4M3NF'; did you mean"),
        ("%0 = arith.negf %b : f32", 17, "%b is not defined"),
        ("%a = arith.negf %a : f32", 1, "%a is defined twice"),
        ("%0 = arith.negf %a : f16", 17, "%a is of type f32, not f16"),
        ("%0 = arith.negf %a#1 : f32", 17, "%a has no result 1"),
        ("%0:2 = arith.negf %a : f32", 1, "has 1 results, not 2"),
        ("%0 = arith.constant 256 : i8", 21, "256 does not fit in i8"),
        ("%0 = arith.constant 7.0 : f4E2M1FN", 21, "7.0 does not fit in f4E2M1FN"),
        ("%0 = arith.constant 1 : f32", 21, "needs a decimal point"),
        ("%0 = arith.constant dense<[1, 2]> : vector<3xi8>", 27, "2 elements where the type has 3"),
        ("%0 = arith.constant #missing", 21, "undefined alias #missing"),
        ('%0 = "arith.negf"(%a) <{fastmat = 1}> : (f32) -> f32', 6, "no attribute 'fastmat'; did you mean 'fastmath'"),
        ("cf.br ^nowhere ^next:", 7, "\\^nowhere is not defined"),
        ("%0 = ub.poison : vector<1024x1024xi8>", 18, "limit of 65536 elements"),
        ("%0 = memref.alloc() : memref<4096x4096xi8>", 23, "limit of 1048576 elements"),
    ],
)
def test_a_mistake_is_named_at_its_place(line, column, cause):
    with pytest.raises(ParseError, match=cause) as caught:
        parse(f"func.func @f(%a: f32) {{\n{line}\nreturn\n}}", "mine.mlir", 10)
    assert str(caught.value).startswith(f"mine.mlir:11:{column}: ")


def doubling(first, next_):
    return "\n".join([first, *(next_.format(n + 1, n) for n in range(60))])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("module {" * 5000, id="regions"),
        pytest.param("#a = " + "[" * 5000, id="arrays"),
        pytest.param("!a = " + "tuple<" * 5000, id="types"),
        pytest.param("!a = vector<" + "1x" * 5000 + "i8>", id="rank"),
        pytest.param("#a = affine_map<(i) -> (" + "(" * 5000, id="brackets"),
        pytest.param("#a = affine_map<(i) -> (i" + " mod 7" * 5000 + ")>", id="operators"),
        pytest.param("#a0 = []" + "".join(f"\n#a{n + 1} = [#a{n}]" for n in range(5000)), id="alias-depth"),
        pytest.param(doubling("#a0 = 1", "#a{0} = [#a{1}, #a{1}]"), id="attribute-aliases"),
        pytest.param(doubling("!a0 = i8", "!a{0} = tuple<!a{1}, !a{1}>"), id="type-aliases"),
        pytest.param(" " * (17 << 20), id="length"),
    ],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(ParseError, match="limit"):
        parse(text)


def test_regions_nested_nearly_to_the_limit_are_read_and_printed():
    text = "func.func @f(%i: index) {" + "".join(f"scf.for %n{n} = %i to %i step %i {{" for n in range(63))
    assert print_custom(parse(text + "}" * 63 + "return }")).count("scf.for") == 63


def test_printed_text_is_as_people_write_it():
    text = """\
func.func @f(%arg0: f32) -> f32 {
  %0 = arith.constant 0.1 : f32
  %1 = arith.constant dense<[448.0, 0x7F]> : vector<2xf8E4M3FN>
  %2 = "other.op"(%arg0, %0) {a = 1.0e-07 : f32} : (f32, f32) -> f32
  return %2 : f32
}
"""
    assert print_custom(parse(text)) == text
