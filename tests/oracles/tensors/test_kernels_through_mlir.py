"""Kernels as users write them, through tiling, vectorization and bufferization on a stock compiler."""

from pathlib import Path

import pytest

from mxfuzz.fuzz.checking.sources import read_programs
from mxfuzz.fuzz.inputs import dimensions_of, make_inputs
from mxfuzz.fuzz.judging.selection import pipeline_of, semantics_of
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup

HERE = Path(__file__).parent
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries"
TO_LLVM = (
    *("--convert-bufferization-to-memref", "--convert-linalg-to-loops", "--expand-strided-metadata", "--lower-affine"),
    *("--convert-scf-to-cf", "--convert-to-llvm", "--reconcile-unrealized-casts"),
)


@pytest.fixture(scope="module")
def kernels(opt):
    return read_programs(HERE / "kernels.mlir", opt)


def verdicts(opt, kernels, script, *flags):
    transform = f"--transform-preload-library=transform-library-paths={HERE / script}", "--transform-interpreter"
    pipeline = pipeline_of(("--convert-elementwise-to-linalg", *transform, *flags), opt)
    lowered = Subject(opt, pipeline, semantics_of(pipeline, None, ())).lower(list(map(pipeline.prepare, kernels)))
    results = (one.judge(one.sample(0, 64))[0] for one in lowered)
    return {result.function: result.message or (result.verdict, result.compared_share > 0.5) for result in results}


@pytest.mark.parametrize(
    "flags",
    [(), ("--one-shot-bufferize",), (BUFFERIZE,)],
    ids=["on tensors", "half bufferized", "in any layout"],
)
def test_tiled_and_vectorized_kernels_agree(opt, kernels, flags):
    found = verdicts(opt, kernels, "vectorize.transform.mlir", *flags)
    assert found == dict.fromkeys(found, ("agrees", True))


def test_kernels_with_out_parameters_agree_in_llvm(opt, kernels):
    bufferize = f"{BUFFERIZE} function-boundary-type-conversion=identity-layout-map"
    flags = bufferize, "--buffer-results-to-out-params=modify-public-functions", "--buffer-deallocation-pipeline"
    found = verdicts(opt, kernels, "decompose.transform.mlir", *flags, *TO_LLVM)
    assert found == dict.fromkeys(found, ("agrees", True))


def test_the_dynamic_sizes_of_every_usual_batch_fit_together(kernels):
    for kernel in (kernel for kernel in kernels if dimensions_of(kernel).dimensions):
        for seed in range(6):
            inputs = make_inputs(kernel, seed, 32, sizes=dimensions_of(kernel).usual(seed))
            assert not execute(kernel, inputs, Setup()).undefined.all(), (kernel.entry, seed)


def test_the_loops_of_a_dynamic_matmul_get_different_sizes(kernels):
    matmul = next(kernel for kernel in kernels if kernel.entry == ("dyn_matmul",))
    (_, k), (other_k, n) = dimensions_of(matmul).usual(0).shapes
    assert k == other_k != n
