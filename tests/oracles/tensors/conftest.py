import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.generic.printer import print_generic


@pytest.fixture(scope="session")
def opt(tool):
    return find_compiler(tool("mlir-opt-22"))


@pytest.fixture(scope="session")
def generic(opt):
    """Tensor ops have no custom syntax of ours, so the compiler reads them."""
    return lambda text: print_generic(opt.read(text.encode(), "test.mlir"))
