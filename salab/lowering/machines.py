"""Which layers each machine takes, and the numbers that it is given for them."""

from dataclasses import replace
from typing import Any

import numpy as np

from salab.errors import SalabError
from salab.lowering.layers import Layer
from salab.numbers import Tensor, is_integer, signed_range
from salab.work import Conv, Cost, Machine, Result, Work

#: The stream engine's integer types, and their widths in bits.
_BITS = {"i4": 4, "i8": 8}


def machine_for(layer: Layer, machine: Machine) -> Machine | None:
    """The machine, set up for this layer. None if the layer is not for it."""
    if layer.work is None or (machine.unit == "crossbar" and not layer.binary):
        return None
    if machine.unit == "stream" and layer.quantized:
        engine: Any = machine
        return replace(engine, dtype="i8")
    return machine


def multiply(machine: Machine, work: Work, a: Tensor, b: Tensor) -> Result[Cost]:
    """Run work on a machine. One that takes only integers gets floats on a symmetric scale."""
    bits = _BITS.get(getattr(machine, "dtype", ""))
    if bits and not is_integer(a):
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
    if machine.unit == "crossbar":
        if left := [layer.name for layer in layers if layer.work and not layer.binary]:
            return [
                "Not binary, and so left on the vector unit at one element a MAC: "
                f"{', '.join(left)}."
            ]
    elif machine.unit == "stream" and any(layer.quantized for layer in layers):
        return ["Quantised layers run in i8 whatever the dtype, so that they stay exact."]
    return []
