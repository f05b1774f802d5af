import pytest

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.pipelines.flags import (
    Pass,
    chipset,
    clean_flags,
    join_passes,
    parse_passes,
    pass_name,
    require_safe,
    split_passes,
    with_explicit_switches,
)

NESTED = "builtin.module(func.func(a-b{x=1 y={1,2} z},cse),canonicalize)"


def test_plain_flags_take_one_or_two_dashes_and_options():
    assert parse_passes(("-cse", "--arith-expand=a=1 b", "--allow-unregistered-dialect")) == [
        Pass("cse", {}),
        Pass("arith-expand", {"a": "1", "b": "true"}),
    ]


@pytest.mark.parametrize("flags", [(f"--pass-pipeline={NESTED}",), ("-pass-pipeline", NESTED), ("-p", NESTED)])
def test_a_textual_pipeline_keeps_its_nesting(flags):
    inner = ("builtin.module", "func.func")
    assert parse_passes(flags) == [
        Pass("a-b", {"x": "1", "y": "1,2", "z": "true"}, inner),
        Pass("cse", {}, inner),
        Pass("canonicalize", {}, inner[:1]),
    ]
    assert join_passes(split_passes(flags)) == (f"--pass-pipeline={NESTED}",)


def test_settings_stay_with_every_part_and_are_joined_once():
    parts = split_passes(("--cse", "--iree-gpu-test-target=gfx950", "--sccp", "--cse"))
    assert [pass_name(part) for part in parts] == ["cse", "sccp", "cse"]
    assert [chipset(part) for part in parts] == ["gfx950"] * 3
    assert join_passes(parts[::2]) == ("--iree-gpu-test-target=gfx950", "--cse", "--cse")


@pytest.mark.parametrize("text", ["builtin.module(cse", "cse", "builtin.module(cse))", "a(" * 500 + ")" * 500])
def test_a_broken_pipeline_is_a_usage_error(text):
    with pytest.raises(InputError):
        parse_passes(("-p", text))


def test_cleaning_leaves_only_what_changes_the_ir():
    flags = ("%s", "-split-input-file", "-o", "x", "--verify-diagnostics", "--mlir-print-local-scope", "-p", NESTED)
    assert clean_flags(flags) == ("-p", NESTED)


@pytest.mark.parametrize(
    "flags",
    [
        "-o x",
        "-o=x",
        "@file",
        "-p @file",
        "input.mlir",
        "--load-pass-plugin=x",
        "--load-dialect-plugin x",
        "--mlir-pass-pipeline-crash-reproducer=x",
        "--mlir-print-ir-tree-dir=x",
        "--log-actions-to=x",
        "--profile-actions-to=x",
        "--remarks-output-file=x",
        "--info-output-file=a=1",
        "--irdl-file=x",
        "--run-reproducer",
        "--snapshot-op-locations",
        "--gpu-module-to-binary",
        "--iree-hal-dump-executable-files-to=x",
        "--iree-codegen-dump-tuning-specs-to=true",
        "--iree-codegen-tuning-spec-path=1",
        "-p builtin.module(cse) --iree-codegen-anything=word",
        "--some-pass=to=../x",
        "--transform-preload-library=transform-library-paths=x",
        "--composite-fixed-point-pass=pipeline=snapshot-op-locations",
        "--inline=default-pipeline={cse,gpu-module-to-binary}",
        "--inline=op-pipelines=func.func(some-pass{to=/x})",
        "-p builtin.module(func.func(snapshot-op-locations{filename=x}))",
        "-p builtin.module(cse) --anything=x",
    ],
)
def test_flags_that_could_reach_outside_are_refused(flags):
    with pytest.raises(InputError):
        require_safe(tuple(flags.split()))


def test_with_features_only_passes_of_the_compiler_are_safe():
    require_safe(("--cse", "--iree-gpu-test-target=gfx950"), {"--cse"})
    with pytest.raises(InputError, match="--stash is not a pass"):
        require_safe(("--stash=here",), {"--cse"})


def test_a_switch_of_iree_is_accepted_and_is_not_taken_for_a_pass():
    features = {"--iree-llvmcpu-peel"}
    flags = with_explicit_switches(("--iree-llvmcpu-peel", "--iree-llvmcpu-disable-distribution"), features)
    require_safe((*flags, "--iree-llvmcpu-number-of-threads=4"), features)
    assert [step.name for step in parse_passes(flags)] == ["iree-llvmcpu-peel"]
