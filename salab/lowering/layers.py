"""What a model's nodes become."""

from dataclasses import dataclass
from typing import Literal

from salab.work import Gemm, Shape, Work


@dataclass(frozen=True)
class Layer:
    """One step of a network. A node that only makes constants is folded away, and has none."""

    name: str
    op: str
    #: "machine" for matrix work, "vector" for other work, "view" where no data moves, and
    #: "unlowered" for matrix work that salab cannot count.
    kind: Literal["machine", "vector", "view", "unlowered"]
    output_shape: Shape
    work: Work | None = None
    #: For vector work: the size of the largest tensor that it streams in or out.
    elements: int = 0
    #: Its operands are integers already, so no machine may round them.
    quantized: bool = False
    #: Its weights are constant +1 and -1, and its input has been binarised.
    binary: bool = False
    #: For a row of a layer table: the products that SCALE-Sim would make of that row.
    scalesim_work: Gemm | None = None
