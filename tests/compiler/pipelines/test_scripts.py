import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.pipelines.prepare import with_patterns
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.judging.selection import pipeline_of

FUNCTION = """func.func @f(%a: i8) -> i8 {
  %0 = arith.addi %a, %a : i8
  %1 = arith.addi %a, %a : i8
  %2 = arith.muli %0, %1 : i8
  return %2 : i8
}
"""
MATCH = '%f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op'
CSE = f"{MATCH}\ntransform.apply_cse to %f : !transform.any_op"
INTERPRET = "--transform-interpreter"


def sequence(body, name="__transform_main"):
    root = "%root: !transform.any_op {transform.readonly}"
    return f"transform.named_sequence @{name}({root}) {{\n{body}\ntransform.yield\n}}\n"


def module(*parts):
    return f"module attributes {{transform.with_named_sequence}} {{\n{''.join(parts)}}}\n"


def preload(path):
    return f"--transform-preload-library=transform-library-paths={path}"


@pytest.fixture
def check(tool, tmp_path):
    compiler = find_compiler(tool("mlir-opt-22"))

    def run(text, *flags):
        (tmp_path / "f.mlir").write_text(text)
        return Checker(compiler).check_file(tmp_path / "f.mlir", [pipeline_of(flags, compiler)] if flags else [])

    return run


@pytest.mark.parametrize("text", [module(FUNCTION, sequence(CSE)), FUNCTION + module(sequence(CSE))])
def test_a_script_inside_the_file_is_run(check, text):
    assert [result.verdict for result in check(text, INTERPRET)] == ["proved"]


@pytest.mark.parametrize(
    "body", [CSE, "transform.apply_cse to %root : !transform.any_op", f"{CSE}\ntransform.print %f : !transform.any_op"]
)
def test_a_preloaded_script_is_run_and_leaves_the_flags(check, tmp_path, body):
    (tmp_path / "s.mlir").write_text(module(sequence(body)))
    (result,) = check(FUNCTION, preload(tmp_path / "s.mlir"), INTERPRET)
    assert (result.verdict, result.flags) == ("proved", (INTERPRET,))


def test_a_library_defines_what_the_file_declares(check, tmp_path):
    (tmp_path / "s.mlir").write_text(module(sequence(CSE, "tidy")))
    declared = "transform.named_sequence private @tidy(!transform.any_op {transform.readonly})\n"
    main = sequence("transform.include @tidy failures(propagate) (%root) : (!transform.any_op) -> ()")
    (result,) = check(FUNCTION + module(declared, main), preload(tmp_path / "s.mlir"), INTERPRET)
    assert result.verdict == "proved"


def test_a_script_that_changes_nothing_leaves_the_program_unchanged(tool):
    compiler = find_compiler(tool("mlir-opt-22"))
    pipeline = pipeline_of((INTERPRET,), compiler)
    program = with_patterns(Program(compiler.read(FUNCTION.encode(), "f.mlir")), "vector.lower_gather")
    assert same_ir(compiler.compile([program], pipeline.flags)[0].module, program.module)


@pytest.mark.parametrize(("text", "said"), [(None, "no such transform script"), (FUNCTION, "no transform.named_seq")])
def test_a_missing_or_empty_script_is_bad_input(check, tmp_path, text, said):
    if text:
        (tmp_path / "s.mlir").write_text(text)
    with pytest.raises(InputError, match=said):
        check(FUNCTION, preload(tmp_path / "s.mlir"), INTERPRET)


def test_a_run_line_may_name_a_script_beside_its_file(check, tmp_path):
    (tmp_path / "s.mlir").write_text(module(sequence(CSE)))
    (result,) = check(f"// RUN: mlir-opt %s {preload('%S/s.mlir')} {INTERPRET}\n{FUNCTION}")
    assert result.verdict == "proved"


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_a_run_line_may_not_name_a_script_outside_its_folder(check, tmp_path, tmp_path_factory, how):
    outside = tmp_path_factory.mktemp("outside") / "s.mlir"
    outside.write_text(module(sequence(CSE)))
    (tmp_path / "link.mlir").symlink_to(outside)
    name = {"relative": f"%S/../{outside.parent.name}/s.mlir", "absolute": outside, "link": "%S/link.mlir"}[how]
    with pytest.raises(InputError, match="outside the folder"):
        check(f"// RUN: mlir-opt %s {preload(name)} {INTERPRET}\n{FUNCTION}")


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        ('"cse"', "proved"),
        ('"snapshot-op-locations"', "rejected"),
        ('"composite-fixed-point-pass" with options = {"pipeline" = "print-ir"}', "rejected"),
    ],
)
def test_a_script_runs_only_the_passes_that_a_case_may_name(check, call, verdict):
    body = f"{MATCH}\ntransform.apply_registered_pass {call} to %f : (!transform.any_op) -> !transform.any_op"
    assert [result.verdict for result in check(module(FUNCTION, sequence(body)), INTERPRET)] == [verdict]
