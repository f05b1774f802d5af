"""MLIR programs as data: types, attributes, ops, reading and printing."""
