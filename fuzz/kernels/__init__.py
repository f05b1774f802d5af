"""Whole kernels through `iree-compile`: their inputs, verdicts, explanations, generator and campaigns."""
