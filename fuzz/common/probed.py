"""Compilers that are probed once a process, for callers that check one small program after another."""

from functools import cache

from mxfuzz.compiler.discover import find_compiler

probed_compiler = cache(find_compiler)
