"""Inputs for a program: a sample aimed at it, or all of them in order."""

from fuzz.inputs.enumeration import enumerate_inputs, enumerate_lanes, input_bits, lane_bits
from fuzz.inputs.sample import make_inputs

__all__ = ["enumerate_inputs", "enumerate_lanes", "input_bits", "lane_bits", "make_inputs"]
