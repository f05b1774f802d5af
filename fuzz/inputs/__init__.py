"""Inputs for a program: a sample aimed at it, or all of them in order."""

from mxfuzz.fuzz.inputs.enumeration import enumerate_inputs, enumerate_lanes, input_bits, lane_bits, numbered_inputs
from mxfuzz.fuzz.inputs.sample import dimensions_of, make_inputs
from mxfuzz.fuzz.inputs.sizes import Sizes

__all__ = [
    "Sizes",
    "dimensions_of",
    "enumerate_inputs",
    "enumerate_lanes",
    "input_bits",
    "lane_bits",
    "make_inputs",
    "numbered_inputs",
]
