"""Whole kernels on a simulated GPU: workgroups of many waves, their shared memory, and the host that launches them."""
