import dataclasses
import json

import pytest

from mxfuzz import InputError, check

SCALE = """func.func @scale(%x: vector<2xf4E2M1FN>, %s: vector<2xf32>) -> vector<2xf32> {
  %y = arith.scaling_extf %x, %s : vector<2xf4E2M1FN>, vector<2xf32> to vector<2xf32>
  return %y : vector<2xf32>
}"""
UNDEFINED = """func.func @f(%x: i8) -> i8 {
  %z = arith.constant 0 : i8
  %y = arith.ceildivsi %x, %z : i8
  return %y : i8
}"""
UNGUARDED = "--convert-arith-to-amdgpu='chipset=gfx950 scale-policy=unguarded'"


def test_a_counterexample_is_plain_data_that_goes_back_in():
    report = check(SCALE, UNGUARDED, compiler="builtin")
    [found] = report.findings
    [again] = check(SCALE, found.flags, compiler="builtin", inputs=found.inputs)
    assert not report and not found
    assert (again.inputs_tried, again.expected, again.actual) == (1, found.expected, found.actual)
    assert json.loads(json.dumps(dataclasses.asdict(found)))["verdict"] == "divergent"
    assert "@scale: divergent" in str(report)


def test_a_reading_accepts_what_it_explains():
    assert check(SCALE, UNGUARDED, compiler="builtin", inputs=[[2, 1], [7, 3]], readings="scale=exponent")


def test_a_function_that_was_not_checked_is_neither_a_pass_nor_a_finding():
    report = check(UNDEFINED, "--convert-to-llvm", compiler="builtin")
    assert [result.verdict for result in report] == ["undefined"]
    assert not report and not report.findings


def test_a_file_goes_through_its_run_line_on_a_real_compiler(tool, tmp_path):
    path = tmp_path / "a b.mlir"
    path.write_text("// RUN: mlir-opt %s --arith-expand\n" + UNDEFINED.replace("constant 0", "constant 3"))
    [result] = check(path, compiler=tool("mlir-opt-22"))
    assert (result.verdict, result.inputs_tried, result.flags) == ("proved", 256, ("--arith-expand",))


def test_a_configuration_is_read_only_when_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mxfuzz.toml").write_text('compiler = "builtin"\n[pipelines.mine]\nflags = ["--arith-expand"]\n')
    assert check(SCALE, pipeline="mine", config="mxfuzz.toml")
    with pytest.raises(InputError, match="no pipeline 'mine'"):
        check(SCALE, pipeline="mine", compiler="builtin")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("func.func @f(", {}, r"^<string>:1:\d+: "),
        ("kernel.mlir", {}, "give a file as a Path"),
        ("", {}, "no function"),
        (SCALE, {"flags": ()}, "no passes"),
        (SCALE, {"flags": "--arith-expand='"}, "cannot split"),
        (SCALE, {"inputs": "12"}, "takes a list"),
        (SCALE, {"function": "other"}, "no function @other"),
    ],
)
def test_bad_input_names_its_cause(source, options, message):
    with pytest.raises(InputError, match=message):
        check(source, **{"flags": "--arith-expand", "compiler": "builtin", **options})
