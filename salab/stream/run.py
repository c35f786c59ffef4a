"""A plan run on real numbers: the fetch, the TRF, and the loops outside the adapter.

A block is one output row, segment and set of tiled lane groups. Blocks that differ only in row
and segment run the same program, so a strip of them goes through the lanes side by side.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from salab.im2col import Addressed, patches
from salab.numbers import Tensor, ceil_div, is_integer
from salab.progress import advance
from salab.stream.formats import LANES
from salab.stream.plan import ZERO_SLOT, Counts, Plan, StreamCost

#: The most outputs and fetched elements in a strip. They keep it in cache, and bound memory.
STRIP_OUTPUTS, STRIP_ELEMENTS = 1024, 2**20


def run(plan: Plan, x: Tensor, w: Tensor) -> tuple[Tensor, StreamCost]:
    """Convolve operands that the format already holds. Returns (groups, m, n) and the tally."""
    from salab.stream.kernels import contract, fetch

    conv, gemm, image = plan.conv, plan.conv.gemm, patches(plan.conv, x)
    filters, lane_sets = _filters(plan, w), list(_lane_sets(plan))
    trace_of = cache(lambda pops, tiles: plan.adapter(pops, tiles).trace())
    # No sum of one pass can overflow int32, but the passes of a very long filter together might.
    wide = is_integer(x) and gemm.k * 4 ** (plan.format.bits - 1) >= 2**31
    result = np.zeros((conv.groups, gemm.n, gemm.m), np.int64 if wide else x.dtype)
    cycles = pops = packets = drain = loaded = macs = 0

    for elements, weights in _passes(plan, image):
        loaded += weights.size * conv.out_channels
        taps, done = int(np.count_nonzero(weights != ZERO_SLOT)), 0
        for blocks, live, kept in _strips(plan, image, elements.shape[1]):
            pixels = slice(done, done := done + len(kept))
            for group, start in enumerate(image.groups):
                streams = fetch(image.values[start:], elements, blocks, conv.padded_size[-1])
                for first, tiles in lane_sets:
                    trace = trace_of(len(weights) // plan.windows, tiles)
                    trf = filters[group, first : first + tiles].take(weights, axis=2)
                    trf = trf.transpose(2, 0, 1, 3).copy().reshape(len(trace), -1, plan.group)
                    sums = np.zeros((tiles, trf.shape[1], plan.outputs * len(live)), x.dtype)
                    slots = trace.indices[:, 0].copy()
                    popped, sent = contract(streams, trace.pops, trace.sources, trf, slots, sums)

                    maps = result[group, first * LANES : (first + tiles) * LANES, pixels]
                    with np.errstate(invalid="ignore", over="ignore"):
                        maps += sums.reshape(-1, sums.shape[2])[: len(maps)].take(kept, axis=1)
                    busy = max(popped * plan.feed_flits, sent)
                    cycles += int(np.maximum(live * tiles, busy).sum())
                    drain += int(live.sum()) * tiles
                    pops += popped * len(live)
                    packets += sent * len(live)
                    macs += maps.size * taps
                    advance(maps.size * taps)

    weight_flits = ceil_div(loaded, plan.format.flit)
    counts = Counts(max(cycles, weight_flits), pops, packets, drain, weight_flits)
    return result.transpose(0, 2, 1), plan.cost_of(counts, macs)


def _filters(plan: Plan, w: Tensor) -> Tensor:
    """[group, lane group, lane, weight], with a zero last for `ZERO_SLOT` to pick."""
    gemm, lanes = plan.conv.gemm, min(LANES, plan.conv.gemm.n)
    filters = np.zeros((gemm.batch, plan.loops.lane_groups * lanes, gemm.k + 1), w.dtype)
    w = w.reshape(gemm.batch, gemm.n, gemm.k)
    # A product's B arrives transposed, and copying it a band at a time keeps it in cache.
    for band in _cut(gemm.k, gemm.k if w.flags.c_contiguous else 32):
        filters[:, : gemm.n, band.start : band.stop] = w[..., band.start : band.stop]
    return filters.reshape(gemm.batch, -1, lanes, gemm.k + 1)


def _lane_sets(plan: Plan) -> Iterator[tuple[int, int]]:
    """The first and the number of the lane groups that share a pop. No set straddles a pass."""
    for held in _cut(plan.loops.lane_groups, plan.per_pass.lane_groups):
        for first in held[:: plan.lane_tiles]:
            yield first, min(plan.lane_tiles, held.stop - first)


def _passes(plan: Plan, image: Addressed) -> Iterator[tuple[Tensor, Tensor]]:
    """For each part of a filter that the TRF holds at once: what a block fetches and multiplies.

    Yields each element's address and column, counted from the block's own; and which weight of a
    filter is in each [pop x window, slot in a group], or `ZERO_SLOT`.
    """
    conv, size, tap_slots = plan.conv, plan.feed_flits * plan.format.flit, plan.tap_slots
    # Memory keeps each channel's row together, so a flit arrives as [channel][position].
    arrival = np.arange(size).reshape(plan.feed_flits, -1, plan.interleave).swapaxes(1, 2)
    position, offset = divmod(arrival.ravel(), plan.channels)
    for pieces in product(*map(_cut, plan.loops[1:], plan.per_pass[1:])):
        indices = np.indices([len(piece) for piece in pieces]).reshape(3, -1, 1)
        row, chunk, run = (piece.start + each for piece, each in zip(pieces, indices, strict=True))
        channel = chunk * plan.channels + np.arange(plan.channels)
        absent = channel >= conv.weight_shape[1]
        first_tap = (channel * plan.loops.filter_rows + row) * conv.kernel[-1]
        # Where the shifter makes the left padding, the fetch starts after it.
        start = run * plan.taps * conv.dilations[-1] - plan.initial_shift // plan.channels
        addresses = image.columns.take(first_tap, mode="clip")[:, offset] + start + position
        columns = np.where(absent[:, offset], conv.padded_size[-1], start + position)
        tap = tap_slots[run[:, 0], :, :, None]
        zero = (tap == ZERO_SLOT) | absent[:, None, None]
        weights = np.where(zero, ZERO_SLOT, first_tap[:, None, None] + tap)
        yield np.array([addresses.ravel(), columns.ravel()]), weights.reshape(-1, plan.group)


def _strips(plan: Plan, image: Addressed, elements: int) -> Iterator[tuple[Tensor, ...]]:
    """For each strip of blocks: where they start, and which of their outputs count.

    Yields each block's address and column; its number of live outputs; and the places in
    [output x block] of the outputs that are no surplus, in the order of the result.
    """
    rows = image.rows[:: plan.width]
    every = 1 if plan.is_matrix_product else plan.conv.strides[-1] // plan.stride
    most = max(1, min(STRIP_OUTPUTS // plan.outputs, STRIP_ELEMENTS // elements))
    for blocks in _cut(len(rows) * plan.segments, most):
        row, segment = divmod(np.arange(blocks.start, blocks.stop), plan.segments)
        column = segment * plan.outputs * plan.stride
        outputs = segment[:, None] * plan.outputs + np.arange(plan.outputs)
        live = outputs < plan.computed
        block, output = np.nonzero(live & (outputs % every == 0))
        yield np.array([rows[row] + column, column]), live.sum(axis=1), output * len(blocks) + block


def _cut(total: int, size: int) -> Iterator[range]:
    return (range(start, min(start + size, total)) for start in range(0, total, size))
