"""The systolic array: a grid of PEs on one clock.

Read `array`, then `tiling` and `cost` for the closed forms. The machine itself is `state`, `pe`,
`ports` and `clock`, in that order, and `run` drives it. The rest can wait: `trace` and `frame` read
a recorded run, `widths` sizes registers, `jit` compiles, and `verilog` and `icarus` run `rtl/`.
"""

from salab.systolic.array import SystolicArray
from salab.systolic.cost import ArrayCost, Traffic
from salab.systolic.frame import Frame, Register
from salab.systolic.run import ArrayResult
from salab.systolic.tiling import DATAFLOWS, SCHEDULES, Tile, Timeline
from salab.systolic.trace import Trace
from salab.systolic.verilog import VerilogArray, VerilogTrace
from salab.systolic.widths import Widths

__all__ = [
    "DATAFLOWS",
    "SCHEDULES",
    "ArrayCost",
    "ArrayResult",
    "Frame",
    "Register",
    "SystolicArray",
    "Tile",
    "Timeline",
    "Trace",
    "Traffic",
    "VerilogArray",
    "VerilogTrace",
    "Widths",
]
