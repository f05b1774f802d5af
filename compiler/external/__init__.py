"""Driving a tool with the command line of `mlir-opt`."""
