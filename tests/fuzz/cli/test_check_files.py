"""`check` on files as compiler engineers write them: lit tests, resources, and passes that remove functions."""

import subprocess
from pathlib import Path

import pytest

MLIR = ("--compiler", "mlir-opt-22")
DIVIDE = "func.func @f(%a: i4, %b: i4) -> i4 {\n  %r = arith.ceildivui %a, %b : i4\n  return %r : i4\n}\n"
CALLER = (
    "func.func @main(%a: i4) -> i4 {\n  %x = call @f(%a, %a) : (i4, i4) -> i4\n"
    "  %r = arith.ceildivui %x, %a : i4\n  return %r : i4\n}\n"
)
PRIVATE = DIVIDE.replace("func @f", "func private @f")


@pytest.fixture(autouse=True)
def _needs_mlir(tool):
    tool("mlir-opt-22")


def check(mxfuzz, text, *args, code=0):
    Path("f.mlir").write_text(text)
    return mxfuzz.json("check", "f.mlir", *args, code=code)["results"]


def verdicts(results):
    return [result["verdict"] for result in results]


def test_a_run_line_that_is_not_followed_is_named_while_the_others_are_checked(mxfuzz):
    lines = "mlir-opt %s --arith-expand", "%{compile} | FileCheck %s", "mlir-opt %s --no-such-pass"
    results = check(mxfuzz, "".join(f"// RUN: {line}\n" for line in lines) + DIVIDE, *MLIR, code=3)
    assert [(result["function"], result["verdict"]) for result in results] == [
        ("RUN line 2", "unsupported"),
        ("RUN line 3", "unsupported"),
        ("f", "proved"),
    ]
    assert "\nRUN line 2: unsupported (not followed: %{compile}" in mxfuzz("check", "f.mlir", *MLIR, code=3).stdout


def test_a_run_line_splits_the_file_only_if_it_says_so(mxfuzz):
    line = "// RUN: mlir-opt %s --arith-expand"
    assert verdicts(check(mxfuzz, f"{line}\n{DIVIDE}// -----\n{CALLER}", *MLIR)) == ["proved"] * 2
    assert verdicts(check(mxfuzz, f"{line} --split-input-file\n{DIVIDE}// -----\n{DIVIDE}", *MLIR)) == ["proved"] * 2
    Path("f.mlir").write_text(f"{line}\n{DIVIDE}// -----\n{DIVIDE}")
    assert "has no --split-input-file" in mxfuzz.refusal("check", "f.mlir", *MLIR)


@pytest.mark.parametrize("second", [DIVIDE, CALLER], ids=["independent", "calls the first"])
def test_with_explicit_passes_a_file_is_split_unless_its_parts_need_each_other(mxfuzz, second):
    assert verdicts(check(mxfuzz, f"{DIVIDE}// -----\n{second}", *MLIR, "--", "--arith-expand")) == ["proved"] * 2


def with_resource(name="blob", data="0305"):
    return f"""func.func @f(%a: vector<2xi8>) -> vector<2xi8> {{
  %c = arith.constant dense_resource<{name}> : vector<2xi8>
  %r = arith.ceildivui %a, %c : vector<2xi8>
  return %r : vector<2xi8>
}}
{{-# dialect_resources: {{ builtin: {{ blob: "0x01000000{data}" }} }} #-}}
"""


@pytest.mark.parametrize("compiler", ["mlir-opt-22", "mlir-opt-19", "builtin"])
def test_each_part_of_a_file_has_its_own_resources(mxfuzz, tool, compiler):
    args = ("--compiler", compiler if compiler == "builtin" else tool(compiler))
    text = f"{with_resource()}// -----\n{with_resource(data='0707').replace('@f', '@g')}"
    assert verdicts(check(mxfuzz, text, *args, "--", "--convert-to-llvm")) == ["proved"] * 2
    for name, quotients in ("f", [5, 3]), ("g", [3, 3]):
        found = mxfuzz.json(
            "eval", "f.mlir", *args, "--function", name, "--input", "[15,15]", "--", "--convert-to-llvm"
        )
        assert [int(lane, 16) for lane in found["results"][0]] == quotients


def test_a_function_with_a_resource_does_not_disturb_its_neighbours(mxfuzz):
    neighbours = "".join(DIVIDE.replace("@f", f"@g{number}") for number in range(20))
    assert verdicts(check(mxfuzz, neighbours + with_resource(), *MLIR, "--", "--arith-expand")) == ["proved"] * 21


def test_a_pass_that_changes_the_data_of_a_resource_is_caught(mxfuzz, wrapper):
    compiler = wrapper("opt", "--cse", '$real "$@" | sed s/0x010000000305/0x010000000306/')
    assert verdicts(check(mxfuzz, with_resource(), "--compiler", compiler, "--", "--cse", code=1)) == ["divergent"]


def test_a_global_may_be_a_resource_in_bytecode(mxfuzz):
    text = """memref.global "private" constant @g : memref<2xf32> = dense_resource<weights>
func.func @f(%i: index) -> f32 {
  %g = memref.get_global @g : memref<2xf32>
  %r = memref.load %g[%i] : memref<2xf32>
  return %r : f32
}
{-# dialect_resources: { builtin: { weights: "0x400000000000803F00000040" } } #-}"""
    subprocess.run(["mlir-opt-22", "--emit-bytecode", "-o", "f.bc"], input=text.encode(), check=True)
    Path("f.mlir").write_text(text)
    for args in ("f.bc", *MLIR, "--", "--convert-to-llvm"), ("f.mlir", "--compiler", "builtin"):
        assert mxfuzz.json("eval", "--input", 1, *args)["results"] == ["0x40000000"]


@pytest.mark.parametrize("compiler", ["mlir-opt-22", "builtin"])
def test_an_elided_resource_is_unsupported(mxfuzz, compiler):
    (result,) = check(mxfuzz, with_resource("__elided__"), "--compiler", compiler, "--", "--convert-to-llvm", code=3)
    assert result["verdict"] == "unsupported" and "elided" in result["message"]


@pytest.mark.parametrize("number", ["-0.5", "-2.0", "-1.0"])
def test_a_negative_e8m0_constant_has_the_bits_that_mlir_gives_it(mxfuzz, number):
    Path("f.mlir").write_text(
        f"func.func @f() -> i8 {{\n%c = arith.constant {number} : f8E8M0FNU\n"
        "%r = arith.bitcast %c : f8E8M0FNU to i8\nreturn %r : i8\n}"
    )
    folded = subprocess.run(["mlir-opt-22", "--canonicalize", "f.mlir"], capture_output=True, text=True).stdout
    assert "bitcast" not in folded
    Path("folded.mlir").write_text(folded)
    assert mxfuzz.verdicts("check", "f.mlir", *MLIR, "--against", "folded.mlir") == ["proved"]


def test_a_function_that_is_inlined_and_removed_is_not_invalid_and_its_caller_is_checked(mxfuzz):
    flags = ("--symbol-privatize=exclude=main", "--inline", "--symbol-dce")
    removed, caller = check(mxfuzz, DIVIDE + CALLER, *MLIR, "--", *flags, code=3)
    assert (removed["verdict"], caller["verdict"]) == ("rejected", "proved")
    assert "symbol-privatize" in removed["message"]


def test_symbol_dce_may_remove_a_private_module(mxfuzz):
    text = f'module {{ module @m attributes {{sym_visibility = "private"}} {{ {DIVIDE} }} }}'
    assert verdicts(check(mxfuzz, text, *MLIR, "--", "--symbol-dce", code=3)) == ["rejected"]


def test_a_function_in_a_dialect_that_cannot_be_run_is_not_invalid(mxfuzz):
    text = "func.func @f(%a: i32) -> i32 {\n  return %a : i32\n}"
    (result,) = check(mxfuzz, text, *MLIR, "--", "--convert-func-to-emitc", code=3)
    assert "emitc.func" in result["message"]


@pytest.mark.parametrize("flag", ["--cse", "--symbol-dce", "--inline", "--symbol-privatize=exclude=f"])
def test_a_public_function_that_vanishes_under_a_pass_with_no_such_job_is_a_finding(mxfuzz, wrapper, flag):
    compiler = wrapper("opt", flag, '$real --symbol-privatize --symbol-dce "${@:2}"')
    assert verdicts(check(mxfuzz, DIVIDE, "--compiler", compiler, "--", flag, code=1)) == ["invalid"]


@pytest.mark.parametrize(("fault", "verdict"), [("", "proved"), ("s/arith.addi/arith.subi/", "divergent")])
def test_a_renaming_pass_is_followed(mxfuzz, wrapper, fault, verdict):
    rename = f's/sym_name = "/&_Z4/; s/callee = @/&_Z4/; {fault}'
    compiler = wrapper("opt", "--mangle-names", f"$real --arith-expand \"${{@:2}}\" | sed '{rename}'")
    results = check(mxfuzz, DIVIDE + CALLER, "--compiler", compiler, "--", "--mangle-names", code=bool(fault))
    assert verdicts(results) == [verdict] * 2


@pytest.mark.parametrize(
    ("source", "flags", "expected"),
    [
        (PRIVATE + CALLER, ["--inline"], ["rejected", "proved"]),
        (DIVIDE + DIVIDE.replace("@f", "@g"), ["--duplicate-function-elimination"], ["proved", "rejected"]),
        (DIVIDE + CALLER, ["--symbol-privatize=exclude=main", "--inline"], ["invalid", "proved"]),
    ],
    ids=["private", "duplicate", "public"],
)
def test_a_lowered_file_may_lack_private_and_duplicate_functions(mxfuzz, source, flags, expected):
    subprocess.run(["mlir-opt-22", *flags, "--arith-expand", "-o", "low.mlir"], input=source.encode(), check=True)
    code = 1 if "invalid" in expected else 3
    assert verdicts(check(mxfuzz, source, *MLIR, "--against", "low.mlir", code=code)) == expected


def test_a_rename_in_a_lowered_file_is_followed_only_if_it_is_unambiguous(mxfuzz):
    wrong = DIVIDE.replace("ceildivui", "divui")
    Path("low.mlir").write_text(wrong.replace("@f", "@g"))
    assert verdicts(check(mxfuzz, DIVIDE, *MLIR, "--against", "low.mlir", code=1)) == ["divergent"]
    Path("low.mlir").write_text(wrong.replace("@f", "@g") + wrong.replace("@f", "@h"))
    assert verdicts(check(mxfuzz, DIVIDE, *MLIR, "--against", "low.mlir", code=1)) == ["invalid"]


@pytest.mark.parametrize(("typo", "name"), [(("ceildivui", "ceil"), "f"), (("func.func", "func.fnuc"), None)])
def test_a_part_that_does_not_parse_costs_only_itself(mxfuzz, typo, name):
    text = f"{DIVIDE}// -----\n{DIVIDE.replace(*typo)}"
    good, bad = check(mxfuzz, text, *MLIR, "--", "--arith-expand", code=3)
    assert (good["verdict"], bad["verdict"], bad["function"]) == ("proved", "rejected", name or "the part at line 6")
    assert bad["message"].startswith("f.mlir:")


def test_flags_for_printing_and_diagnostics_are_harmless(mxfuzz):
    line = (
        "// RUN: mlir-opt %s --arith-expand --no-implicit-module --mlir-disable-diagnostic-notes -mlir-print-debuginfo"
    )
    assert verdicts(check(mxfuzz, f"{line}\nmodule {{ {DIVIDE} }}", *MLIR)) == ["proved"]


def test_a_private_function_is_compiled_as_it_is_written(mxfuzz, wrapper):
    crashes_on_public = "text=$(cat); grep -q '\"func.func\"' <<<$text && ! grep -q private <<<$text && kill -SEGV $$"
    compiler = wrapper("opt", "arith-expand", f'{crashes_on_public}; $real "$@" <<<$text')
    assert verdicts(check(mxfuzz, PRIVATE, "--compiler", compiler, "--", "--arith-expand")) == ["proved"]


@pytest.mark.parametrize("removes", ["--symbol-dce", "--remove-dead-values"])
def test_a_private_function_that_passes_take_for_dead_is_checked_as_a_public_one(mxfuzz, removes):
    assert verdicts(check(mxfuzz, PRIVATE, *MLIR, "--", "--arith-expand", removes)) == ["proved"]
