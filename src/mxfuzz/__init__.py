"""mxfuzz checks MLIR lowerings bit for bit. The names here and in `mxfuzz.strategies` are its public API."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["InputError", "Report", "Result", "check"]

if TYPE_CHECKING:
    from mxfuzz.api import InputError, Report, Result, check
else:

    def __getattr__(name: str) -> object:
        """Import the API on first use. pytest loads this package in every run, and should not pay for numpy."""
        if name not in __all__:
            raise AttributeError(f"module 'mxfuzz' has no attribute {name!r}")
        return getattr(import_module("mxfuzz.api"), name)
