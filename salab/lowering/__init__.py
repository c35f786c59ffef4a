"""Lowering: an ONNX model or a layer table becomes layers that a machine can cost or run.

Read `network` first. `sources` opens a file, `walk` gives each node a shape, `kinds` makes it a
layer, `operators` and `products` turn matrix nodes into work, and `simulate` runs the result.
"""

from salab.lowering.layers import Layer
from salab.lowering.network import Network, lower
from salab.lowering.report import Entry, Report
from salab.lowering.simulate import Run

__all__ = ["Entry", "Layer", "Network", "Report", "Run", "lower"]
