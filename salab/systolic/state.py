"""Everything that the clock remembers from one edge to the next, laid out as flat arrays.

A register is a value and a tag. The tag is `tile << index_bits | index`, and its sign is the
valid bit. The index of a moving value is its step, of a held operand its row, and of a held sum
the number of terms in it.
"""

from typing import Any, NamedTuple

import numpy as np

from salab.numbers import Tensor, ceil_div
from salab.systolic.tiling import Timeline

# The planes of registers. The first three are links, which move one PE on every edge.
ACROSS = 0  # the operand that moves right
DOWN = 1  # os: B. ws and is: the partial sum
LOAD = 2  # ws and is: the wire on which an operand shifts down to its place
HELD = 3  # os: the sum. ws and is: the operand in use
SHADOW = 4  # ws and is, back to back: the operand for the next tile
OVERFLOW = 5  # the tag is WRAPPED once this PE's adder has wrapped
RESULT = 6  # in a trace only: the sum that left this PE on this edge
PLANES, EMPTY, WRAPPED = 7, -1, 0
_CACHE_LINE = 16  # registers

# The ways in which a broken schedule shows itself.
TAGS_DIFFER, WRONG_WEIGHT, PORT_BUSY, BUS_BUSY, UNFINISHED = range(1, 6)


def _record(names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in names.split()], align=True)


#: The controller.
CONTROL = _record(
    "rows cols height width steps down across down_every across_every tiles "  # as in `Timeline`
    "holds_sums sequential skew early "  # how the array is built, or broken
    "size tape "  # the places in a plane, and in the tape that it slides along
    "ring index_bits index_mask "  # tile j is `flight[j & ring]`; how to read a tag's index
    "edge tracing "  # the edges so far, and how many to record
    "admitted retired "  # the tiles that have started, and that have ended
    "due port_free "  # the edges on which the next tile may start, and may stream
    "loading_until "  # the edge by which every weight in flight is in its place
    "macs left_reads top_reads output_writes partial_reads hops register_writes "  # counters
    "overflow fault fault_edge fault_pe"  # whether an output wrapped, and the first fault
)
#: A tile in flight.
FLIGHT = _record(
    "gemm row col rows cols tag "  # its block, and the tag of its step 0
    "load start "  # the edges on which it starts to load, and to stream
    "awaited"  # the results that have yet to leave
)


class State(NamedTuple):
    control: Tensor
    #: A ring of the tiles in flight.
    flight: Tensor
    #: One tape a plane, end to end. A plane's registers are `size` places from `origins[plane]`.
    values: Tensor
    tags: Tensor
    origins: Tensor
    #: Each PE's row, and the last edge on which each column's result bus was driven.
    row_of: Tensor
    bus: Tensor
    #: (edges + 1, plane, PE): the registers before edge 0 and after each edge. Empty in a run.
    past_values: Tensor
    past_tags: Tensor


def index_bits(timeline: Timeline) -> int:
    return max(timeline.steps, timeline.rows).bit_length()


def split_tags(timeline: Timeline, tags: Tensor) -> tuple[Tensor, Tensor]:
    """Each tag's tile, and its index."""
    return np.divmod(tags, 2 ** index_bits(timeline))


def cleared(
    timeline: Timeline, dtype: Any, edges: int = 0, skew: bool = True, early: int = 0
) -> State:
    """The array after `clear`, with room to record `edges` edges.

    PEs outside the largest tile never see a valid value, so they are left out.
    """
    size, bits = timeline.rows * timeline.cols, index_bits(timeline)
    tape = ceil_div(2 * size + timeline.cols, _CACHE_LINE) * _CACHE_LINE
    flight = np.zeros(
        1 << (timeline.tiles if early else timeline.rows + timeline.cols + 1).bit_length(), FLIGHT
    )
    settings = vars(timeline) | {"skew": skew, "early": early, "tracing": edges}
    settings |= {"size": size, "tape": tape, "ring": len(flight) - 1, "index_bits": bits}
    settings["index_mask"] = 2**bits - 1 - 2**31  # It keeps the sign, so EMPTY has no index.
    past = (edges and edges + 1, PLANES, size)
    return State(
        control=np.array([tuple(settings.get(name, 0) for name in CONTROL.names or ())], CONTROL),
        flight=flight,
        values=_aligned(PLANES * tape, 0, dtype),
        tags=_aligned(PLANES * tape, EMPTY, np.int32),
        origins=np.arange(PLANES) * tape,
        row_of=_aligned(size, np.arange(size) // timeline.cols, np.int32),
        bus=np.full(timeline.cols, EMPTY, np.int64),
        past_values=np.zeros(past, dtype),
        past_tags=np.full(past, EMPTY, np.int32),
    )


def _aligned(count: int, fill: Any, dtype: Any) -> Tensor:
    """An array that starts on a cache line, where vector instructions read it fastest."""
    room = np.empty(count + _CACHE_LINE, dtype)
    array = room[-room.ctypes.data // room.itemsize % _CACHE_LINE :][:count]
    array[:] = fill
    return array
