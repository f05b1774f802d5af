import pickle
import shlex
import subprocess

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.external import batching
from mxfuzz.compiler.external import tool as tool_module
from mxfuzz.compiler.interface import Failure
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.errors import InputError, ParseError
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.ir.types import I32

NARROW = ("--test-emulate-narrow-int=arith-compute-bitwidth=1 memref-load-bitwidth=8",)
REJECTED = "func.func @f(%m: memref<4xi4>, %i: index) -> i4 { %r = memref.load %m[%i] : memref<4xi4>\n return %r : i4 }"
MASKED = """func.func @f(%mask: vector<4xi1>, %v: vector<4xi4>) -> vector<4xi4> {
  %c0 = arith.constant 0 : index
  %m = memref.alloc() : memref<4xi4>
  %k = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %r = vector.maskedload %m[%c0], MASK, %v : memref<4xi4>, vector<4xi1>, vector<4xi4> into vector<4xi4>
  return %r : vector<4xi4>
}"""
WITH_SYMBOLS = """memref.global "private" constant @g : memref<1xf32> = dense<2.0>
func.func private @helper(%a: f8E5M2) -> f8E5M2 { %r = arith.negf %a : f8E5M2
  return %r : f8E5M2 }
func.func @f(%a: f8E5M2) -> f8E5M2 {
  %g = memref.get_global @g : memref<1xf32>
  %m = memref.alloc() : memref<1xf32>
  %r = call @helper(%a) : (f8E5M2) -> f8E5M2
  return %r : f8E5M2 }"""
SNAPSHOT = """module attributes {transform.with_named_sequence} {
  func.func @f() { return }
  transform.named_sequence @__transform_main(%m: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %m : (!transform.any_op) -> !transform.any_op
    transform.apply_registered_pass "snapshot-op-locations" with options = {"filename" = "FILE"} to %f
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}"""


def adding(number, op="arith.addi"):
    builder = Builder()
    return builder.finish([builder.value(op, [builder.argument(I32), builder.constant(number, I32)])])


def parse(compiler, text):
    return Program(compiler.read(text.encode(), "f.mlir"))


def kinds(results):
    return {index: result.kind for index, result in enumerate(results) if isinstance(result, Failure)}


@pytest.fixture
def real(tool):
    return find_compiler(tool("mlir-opt-22"))


@pytest.fixture
def fake(tool, tmp_path):
    """A wrapper that runs `fault` on any input that has an `arith.muli`. In it, `opt` runs the real tool."""

    def make(fault, trigger="arith.muli"):
        path = tmp_path / "fake opt"
        path.write_text(
            f'#!/bin/bash\ninput=$(cat); args=("$@"); cd {shlex.quote(str(tmp_path))}\n'
            f'opt() {{ {tool("mlir-opt-22")} "${{args[@]}}" <<<"$input"; }}\n'
            f"if [[ $input == *{trigger}* ]]; then {fault}; else opt; fi\n"
        )
        path.chmod(0o755)
        return find_compiler(str(path), timeout=0.5)

    return make


@pytest.fixture
def processes(monkeypatch):
    started = []
    run = batching.run
    for module in (batching, tool_module):
        monkeypatch.setattr(module, "run", lambda *args: started.append(args) or run(*args))
    return started


def test_a_batch_takes_one_process_and_gives_what_each_gives_alone(real, processes):
    flags = ("--convert-arith-to-apfloat", "--finalize-memref-to-llvm", "--convert-func-to-llvm")
    distinct = [adding(1), parse(real, WITH_SYMBOLS), adding(2)]
    alone = [real.compile([program], flags)[0] for program in distinct]
    processes.clear()
    together = real.compile(distinct * 20, flags)
    assert len(processes) == 1
    assert processes[0][1].count(b"// -----") < 10
    assert all(same_ir(a.module, b.module) for a, b in zip(alone * 20, together, strict=True))


def test_module_attributes_and_markers_in_strings_survive(real):
    odd = parse(real, 'module attributes {a.b = "// -----"} { func.func @f() attributes {c.d = "@x"} { return } }')
    programs = [odd, adding(1)] * 20
    assert all(same_ir(a.module, b.module) for a, b in zip(programs, real.compile(programs, ()), strict=True))


def test_rejections_and_crashes_are_isolated_in_a_few_processes(real, processes):
    rejected = parse(real, REJECTED)
    programs = [rejected if index % 3 == 0 else adding(index) for index in range(90)]
    programs[40] = parse(real, MASKED.replace("MASK", "%mask"))
    processes.clear()
    results = real.compile(programs, NARROW)
    assert kinds(results) == dict.fromkeys(range(0, 90, 3), "rejected") | {40: "crash"}
    assert len(processes) <= 6
    assert [results[3], results[40]] == real.compile([rejected], NARROW) + real.compile([programs[40]], NARROW)
    assert same_ir(results[41].module, programs[41].module)


def test_a_crash_keeps_the_stack_that_the_tool_printed_alone_and_in_a_batch(real):
    crashing = parse(real, MASKED.replace("MASK", "%mask"))
    for failure in real.compile([crashing], NARROW)[0], real.compile([adding(1), crashing, adding(2)], NARROW)[1]:
        assert "PrintStackTrace" in failure.stack and "MlirOptMain" in failure.stack
        assert "Program arguments" not in failure.stack


def test_hangs_are_isolated(tool):
    compiler = find_compiler(tool("mlir-opt-19"), timeout=0.4).with_short_timeout()
    hang = parse(compiler, MASKED.replace("MASK", "%k"))
    programs = [hang if index % 10 == 5 else adding(index) for index in range(30)]
    assert kinds(compiler.compile(programs, NARROW)) == dict.fromkeys(range(5, 30, 10), "timeout")


def test_invalid_output_is_told_from_invalid_input(real):
    wide = parse(
        real, "func.func @f(%a: f64) -> f4E2M1FN { %r = arith.truncf %a : f64 to f4E2M1FN\n return %r : f4E2M1FN }"
    )
    results = real.compile([wide, adding(1, "arith.addf"), adding(1)], ("--arith-expand=include-f4e2m1=true",))
    assert kinds(results) == {0: "invalid", 1: "rejected"}


def test_a_script_in_the_ir_cannot_run_a_pass_that_writes_a_file(real, tmp_path):
    program = parse(real, SNAPSHOT.replace("FILE", str(tmp_path / "written")))
    assert kinds(real.compile([program], ("--transform-interpreter",))) == {0: "rejected"}
    assert not (tmp_path / "written").exists()


def test_a_private_function_may_be_removed(real):
    assert kinds(real.compile([parse(real, "func.func private @f() { return }")], ("--symbol-dce",))) == {0: "rejected"}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("echo garbage", "invalid"),
        ("exit 0", "invalid"),
        ("yes", "invalid"),
        ("opt | sed '/sym_name/s/f\"}/g\"}/'", "invalid"),
        ("echo 'module {}' | mlir-opt-22 --mlir-print-op-generic", "invalid"),
        ("kill -SEGV $$", "crash"),
        ("opt; exit 7", "crash"),
        ("opt; exit 1", "rejected"),
        ("sleep 100", "timeout"),
    ],
)
def test_a_misbehaving_compiler_never_succeeds(fake, fault, kind):
    assert kinds(fake(fault).compile([adding(1), adding(2, "arith.muli"), adding(3)], ("--cse",)))[1] == kind


def test_the_compiler_judges_all_output_that_we_cannot_read_in_one_process(fake, processes):
    """It accepts a number that overflows its float type, and our reader does not."""
    unreadable = "/arith.constant/s/}> :/}> {a.b = 1.0e9 : f16} :/"
    compiler = fake(f"opt | sed '{unreadable}; s/arith.muli/arith.mulf/'")
    programs = [adding(number, "arith.muli" if number % 2 else "arith.addi") for number in range(12)]
    processes.clear()
    results = compiler.compile(programs, ("--cse",))
    assert kinds(results) == {number: "invalid" if number % 2 else "rejected" for number in range(12)}
    assert "does not fit in f16" in results[0].message
    assert results[1].message.startswith("error: 'arith.mulf' op") and "f16" not in results[1].message
    assert len(processes) == 2


def test_a_crash_that_does_not_come_back_is_still_told(fake):
    compiler = fake("if mkdir once; then kill -SEGV $$; else opt; fi")
    [failure] = [r for r in compiler.compile([adding(1), adding(2, "arith.muli")], ()) if isinstance(r, Failure)]
    assert failure.kind == "crash"
    assert "only sometimes" in failure.message


def test_a_dialect_that_a_pass_forgot_to_load_is_loaded_for_it(fake):
    abort = 'echo "LLVM ERROR: Building op \\`vector.load\\` but it isn\'t known in this MLIRContext" >&2; exit 134'
    compiler = fake(f"if [[ $input == *vector.load* ]]; then opt; else {abort}; fi")
    assert kinds(compiler.compile([adding(1), adding(2, "arith.muli")], ())) == {}


@pytest.mark.parametrize("fault", ["echo garbage", "exit 0", "exit 1", "kill -SEGV $$"])
def test_a_tool_that_cannot_print_a_trivial_function_is_refused(fake, fault):
    with pytest.raises(InputError, match="does not work like mlir-opt"):
        fake(fault, trigger="func")


def test_a_missing_or_plain_file_is_refused(tmp_path):
    (tmp_path / "plain").touch()
    for name, cause in (
        ("no-such-opt", "not on PATH"),
        (tmp_path / "x", "not exist"),
        (tmp_path / "plain", "executable"),
    ):
        with pytest.raises(InputError, match=cause):
            find_compiler(str(name))


def test_the_default_is_the_newest_on_path(tool, tmp_path, monkeypatch):
    for name in ("mlir-opt-9", "mlir-opt-22"):
        (tmp_path / name).symlink_to(tool("mlir-opt-22"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_compiler(None).name == "mlir-opt-22"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--no-such-pass", "Unknown command line argument"),
        ("--canonicalize=nope=1", "no such option nope"),
        ("--pass-pipeline=builtin.module(nope)", "does not refer to a registered pass"),
        ("--convert-amdgpu-to-rocdl=chipset=nope", "Invalid chipset"),
    ],
)
def test_a_bad_flag_is_a_usage_error_in_the_tools_words(real, flag, cause):
    with pytest.raises(InputError, match=cause):
        real.check_flags((flag,))
    with pytest.raises(InputError, match=cause):
        real.compile([adding(1)] * 30, (flag,))


def test_a_pass_may_decline_the_trivial_function_but_a_word_is_no_flag(real):
    real.check_flags(("--transform-interpreter",))
    with pytest.raises(InputError, match="not a pass flag"):
        real.check_flags(("cse",))


def test_reading_takes_a_bom_crlf_and_bytecode(real, tool):
    text = b"// \xc3\xa9\nfunc.func @f() {\nreturn\n}"
    bytecode = subprocess.run([tool("mlir-opt-22"), "--emit-bytecode"], input=text, capture_output=True).stdout
    for data in (b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), bytecode):
        assert same_ir(real.read(data, "f.mlir"), real.read(text, "f.mlir"))


def test_a_read_error_names_the_users_file_and_line(real):
    with pytest.raises(ParseError, match=r"^my file:12:\d+: expected non-function type"):
        real.read(b"\n\nfunc.func private @f(f99)", "my file", first_line=10)


def test_features_follow_the_build_and_travel_with_it(real, tool, processes):
    new = {"f4E2M1FN", "arith.scaling_extf", "arith.trunci:overflowFlags", "--arith-expand:include-f4e2m1"}
    both = {"f8E5M2", "arith.addf", "arith.truncf:roundingmode", "--cse"}
    assert find_compiler(tool("mlir-opt-19")).features & (new | both) == both
    copy = pickle.loads(pickle.dumps(real.with_short_timeout()))
    processes.clear()
    assert copy.features >= new | both
    assert "arith.addf:roundingmode" not in copy.features
    assert copy.version.startswith("LLVM 22.")
    assert not processes


def test_a_search_does_not_wait_for_each_program_of_a_pass_that_always_hangs(tool, tmp_path):
    path, log = tmp_path / "opt", tmp_path / "log"
    path.write_text(
        f'#!/bin/bash\n[[ "$*" == *--cse* ]] || exec {tool("mlir-opt-22")} "$@"\necho >> {log}; sleep 600\n'
    )
    path.chmod(0o755)
    results = find_compiler(str(path), 0.2).with_short_timeout().compile(list(map(adding, range(16))), ("--cse",))
    assert kinds(results) == dict.fromkeys(range(16), "timeout") and len(log.read_text()) < 16
