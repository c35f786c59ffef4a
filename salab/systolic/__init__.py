"""The systolic array. Read `array`, `tiling`, `cost`, then `state`, `pe`, `ports` and `clock`."""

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
