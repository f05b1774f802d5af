"""A second opinion: the compiler's output, run on this CPU through LLVM."""

from mxfuzz.oracles.native.execute import NativeResult, run_native
from mxfuzz.oracles.native.lit import lit_test
from mxfuzz.oracles.native.lowering import NotNative

__all__ = ["NativeResult", "NotNative", "lit_test", "run_native"]
