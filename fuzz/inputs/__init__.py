"""Inputs for a program: a sample aimed at it, or all of them in order."""

from mxfuzz.fuzz.inputs.enumeration import enumerate_inputs, enumerate_lanes, input_bits, lane_bits
from mxfuzz.fuzz.inputs.sample import make_inputs

__all__ = ["enumerate_inputs", "enumerate_lanes", "input_bits", "lane_bits", "make_inputs"]
