"""Detect changes to ops that probing does not see, by an op that was added or removed in the same release."""

# MLIR 20 made lists in the vector dialect dense arrays and tf32 19 bits wide, and let raw buffers hold any type.
_UNTIL_19 = "vector.warp_execute_on_lane_0"
# MLIR 21 gave the packed conversions the OCP formats, and results of two elements.
FROM_21 = "amdgpu.scaled_ext_packed"


def is_19(features: frozenset[str]) -> bool:
    return _UNTIL_19 in features


def is_21_or_later(features: frozenset[str]) -> bool:
    return "linalg.pack" in features


def is_22_or_later(features: frozenset[str]) -> bool:
    return is_21_or_later(features) and "linalg.matmul_transpose_a" not in features
