"""The geometry of each matrix operator: how its operands become one `Gemm` or `Conv`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from salab.errors import SalabError
from salab.numbers import Tensor, ceil_div
from salab.work import Conv, Gemm, Shape, Work, product_shape

Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class Product:
    """A node's work, with the moves that bring its operands to a machine and the result back."""

    work: Work
    #: The shape of the node's output.
    shape: Shape
    arrange: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = lambda a, b: (a, b)
    finish: Callable[[Tensor], Tensor] = lambda result: result


def matmul(attributes: Attributes, a: Shape, b: Shape) -> Product:
    """MatMul and Gemm, with either operand transposed."""

    def axes(side: str, rank: int) -> list[int]:
        order = list(range(rank))
        if attributes.get(f"transBatch{side}") and rank > 2:
            order = [*order[1:-1], 0, order[-1]]
        return order[:-2] + order[-2:][:: -1 if attributes.get(f"trans{side}") else 1]

    a_axes, b_axes = axes("A", len(a)), axes("B", len(b))
    a, b = tuple(a[i] for i in a_axes), tuple(b[i] for i in b_axes)
    work, shape = Gemm.of(a, b), product_shape(a, b)
    return Product(work, shape, lambda a, b: (a.transpose(a_axes), b.transpose(b_axes)))


def conv(attributes: Attributes, x: Shape, w: Shape) -> Product:
    """Conv. The SAME modes of auto_pad add what keeps the output at size / stride."""
    strides, dilations = attributes.get("strides", 1), attributes.get("dilations", 1)
    groups, mode = attributes.get("group", 1), attributes.get("auto_pad", b"NOTSET")
    pads = 0 if mode == b"VALID" else attributes.get("pads", 0)
    if mode.startswith(b"SAME"):
        roomy = Conv.of(x, w, strides, dilations, max(w) * int(np.max(dilations)), groups)
        axes = zip(x[2:], roomy.strides, roomy.span, strict=True)
        pads = _split([(ceil_div(n, s) - 1) * s + span - n for n, s, span in axes], mode)
    work = Conv.of(x, w, strides, dilations, pads, groups)
    return Product(work, work.output_shape)


def conv_transpose(attributes: Attributes, x: Shape, w: Shape) -> Product:
    """ConvTranspose: one product gives each input pixel's patch, and col2im adds the patches up."""
    rank, groups, kernel = len(x) - 2, attributes.get("group", 1), w[2:]
    strides, dilations = (attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
    if len(w) != len(x) or rank < 1 or x[1] != w[0] or groups < 1 or x[1] % groups:
        raise SalabError(
            f"Cannot spread x of shape {x} with w of shape {w} at group={groups}: x must be "
            "(batch, channels, *size) and w (channels, filters / group, *kernel)."
        )
    reach = (np.array(x[2:]) - 1) * strides + 1
    full = reach + (np.array(kernel) - 1) * dilations + attributes.get("output_padding", 0)
    mode, pads = attributes.get("auto_pad", b"NOTSET"), attributes.get("pads", [0] * 2 * rank)
    size = full - pads[:rank] - pads[rank:]
    if "output_shape" in attributes or mode.startswith(b"SAME"):
        size = np.array(attributes.get("output_shape", np.multiply(x[2:], strides))[-rank:])
        pads = _split((full - size).tolist(), mode)
    work = Gemm(x[0] * prod(x[2:]), x[1] // groups, prod(w[1:]), groups)
    shape = (x[0], groups * w[1], *size.tolist())

    def arrange(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        pixels = a.reshape(x[0], groups, work.k, -1).transpose(1, 0, 3, 2)
        return pixels.reshape(groups, work.m, work.k), b.reshape(groups, work.k, work.n)

    def col2im(result: Tensor) -> Tensor:
        patches = result.reshape(groups, x[0], -1, w[1], prod(kernel)).transpose(4, 1, 0, 3, 2)
        canvas: Any = np.zeros((*shape[:2], *np.maximum(full, size + pads[:rank])), result.dtype)
        for tap, patch in zip(np.ndindex(*kernel), patches, strict=True):
            starts = np.multiply(tap, dilations)
            canvas[..., *map(slice, starts, starts + reach, strides)] += patch.reshape(
                *shape[:2], *x[2:]
            )
        return canvas[..., *map(slice, pads[:rank], size + pads[:rank])]

    return Product(work, shape, arrange, col2im)


def einsum(attributes: Attributes, a: Shape, b: Shape) -> Product | None:
    """A two-operand Einsum. None if it sums over no shared letter, and so is no matrix product."""
    terms, arrow, result = "".join(attributes["equation"].decode().split()).partition("->")
    # Digits stand for the axes of an ellipsis, which line up from the right as in broadcasting.
    left, right = (
        term.replace("...", "9876543210"[10 - (len(shape) + 3 - len(term)) :])
        for term, shape in zip(terms.split(","), (a, b), strict=True)
    )
    dots = "".join(sorted({label for label in left + right if label.isdigit()}, reverse=True))
    once = sorted(label for label in terms if label.isalpha() and terms.count(label) == 1)
    result = result.replace("...", dots) if arrow else dots + "".join(once)
    if not set(left) & set(right) - set(result):
        return None
    sizes: dict[str, int] = {}
    for label, size in (*zip(left, a, strict=True), *zip(right, b, strict=True)):
        (sizes[label],) = np.broadcast_shapes((sizes.get(label, 1),), (size,))
    # An axis of size 1 is broadcast, so only the longer ones give a letter its part to play.
    in_a, in_b = (
        {c for c, n in zip(*pair, strict=True) if n > 1} for pair in ((left, a), (right, b))
    )
    batch, m, n = (
        [c for c in result if c in part] for part in (in_a & in_b, in_a - in_b, in_b - in_a)
    )
    k = sorted(in_a & in_b - set(result))
    work = Gemm(*(prod(sizes[label] for label in part) for part in (m, k, n, batch)))

    def ordered(tensor: Tensor, labels: Sequence[str], order: Sequence[str]) -> Tensor:
        codes = list(sizes)
        return np.einsum(tensor, [*map(codes.index, labels)], [*map(codes.index, order)])

    shape, made = tuple(sizes[label] for label in result), batch + m + n
    return Product(
        work,
        shape,
        lambda a, b: (
            ordered(a, left, batch + m + k).reshape(-1, work.m, work.k),
            ordered(b, right, batch + k + n).reshape(-1, work.k, work.n),
        ),
        lambda y: ordered(
            y.reshape([sizes[label] for label in made]), made, [c for c in result if c in made]
        ).reshape(shape),
    )


def _split(totals: list[int], mode: bytes) -> list[int]:
    """Each axis's padding as starts, then ends. SAME_UPPER puts the odd one at the end."""
    less, more = [max(t, 0) // 2 for t in totals], [(max(t, 0) + 1) // 2 for t in totals]
    return less + more if mode == b"SAME_UPPER" else more + less
