"""An op needs a record, a meaning and a rule, and no custom syntax. `affine.for` has only those."""

from pathlib import Path

from mxfuzz.compiler.ir.custom.dialects import declarations

# --lower-affine, but a loop of step 1 takes steps of 2.
WRONG_STEP = """sed 's/step = 1 : index/step = 2 : index/' | $real "$@" """


def test_an_op_without_custom_syntax_is_generated_reduced_saved_and_replayed(mxfuzz, wrapper):
    assert "affine.for" not in declarations()
    broken = wrapper("wrong-step", "lower-affine", WRONG_STEP)
    campaign = ("--profile", "control", "--programs", 100, "--seed", 1, "--jobs", 1, "--out", "out")
    mxfuzz("run", "--compiler", broken, *campaign, "--", "--lower-affine", code=1)
    repro = min(Path("out").rglob("repro.mlir"), key=lambda path: path.stat().st_size)
    text = repro.read_text()
    assert text.count("affine.for") == 1 and len(text.splitlines()) < 20, text
    mxfuzz("repro", "--compiler", broken, repro.parent, code=1)
    mxfuzz("repro", "--compiler", "mlir-opt-22", repro.parent)
