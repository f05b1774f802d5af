"""Traces the evaluator's numpy kernels into a graph of primitives, and gives that graph to a JIT or to a solver."""
