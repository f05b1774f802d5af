"""Context that some pipelines need around a function."""

from collections.abc import Callable

from compiler.ir.ops import Program

PREPARERS: dict[str, Callable[[Program], Program]] = {}
