"""Which layers each machine takes, and the numbers that it is given for them."""

import reprlib
from dataclasses import replace

import numpy as np

from salab.crossbar import CrossbarBank, Faults
from salab.errors import SalabError
from salab.lowering.layers import Layer
from salab.numbers import FLOATS, Tensor, is_integer, require_fit, signed_range
from salab.stream import StreamEngine
from salab.work import Conv, Cost, Machine, Result, Work


def machine_for(layer: Layer, machine: Machine) -> Machine | None:
    """The machine, set up for this layer. None if the layer is not for it."""
    if layer.work is None or (isinstance(machine, CrossbarBank) and not layer.binary):
        return None
    if isinstance(machine, StreamEngine) and layer.quantized:
        return replace(machine, dtype="i8")
    return machine


def multiply(machine: Machine, work: Work, a: Tensor, b: Tensor) -> Result[Cost]:
    """Run work on a machine. One that takes only integers gets floats on a symmetric scale."""
    if isinstance(machine, StreamEngine) and is_integer(a):
        fix = "The stream engine runs an integer layer in i8. Use the systolic array."
        for name, tensor in zip(work.operands, (a, b), strict=True):
            require_fit(name, tensor, machine.format.bits, fix)
    elif isinstance(machine, StreamEngine) and machine.dtype not in FLOATS:
        bits = machine.format.bits
        (a, a_scale), (b, b_scale) = quantize(a, bits), quantize(b, bits)
        result = multiply(machine, work, a, b)
        return Result((result.output * (a_scale * b_scale)).astype(np.float32), result.cost)
    if isinstance(work, Conv):
        return machine.conv(a, b, work.strides, work.dilations, work.pads, work.groups)
    return machine.matmul(a, b)


def quantize(tensor: Tensor, bits: int) -> tuple[Tensor, float]:
    """Integers of `bits` bits, and the one scale that takes them back to about `tensor`.

    >>> quantize(np.array([-3.5, 0.6, 2.0]), bits=4)
    (array([-7,  1,  4], dtype=int8), 0.5)
    """
    largest = float(np.abs(tensor).max())
    if not np.isfinite(largest):
        raise SalabError(f"An operand holds {largest}, which no integer can. Use --dtype bf16.")
    scale = (largest or 1) / signed_range(bits)[1]
    return np.rint(tensor / np.float64(scale)).astype(np.int8), scale


def notes_for(layers: tuple[Layer, ...], machine: Machine) -> list[str]:
    """What a reader must know about how this machine took these layers."""
    notes = []
    if isinstance(machine, CrossbarBank):
        if left := ", ".join(layer.name for layer in layers if layer.work and not layer.binary):
            notes += [f"Not binary, and so left on the vector unit at one element a MAC: {left}."]
        faults, ideal = vars(machine.faults), vars(Faults())
        if machine.faults != Faults(seed=machine.faults.seed):
            on = (f"{k}={reprlib.repr(v)}" for k, v in faults.items() if v != ideal[k])
            notes += [f"The bank has faults: {', '.join(on)}."]
    elif isinstance(machine, StreamEngine) and any(layer.quantized for layer in layers):
        notes += ["Quantised layers run in i8 whatever the dtype, so that they stay exact."]
    return notes
