"""The boundary of the grid: how values move along a link, enter it, stop and leave."""

from typing import Any

from numpy import int32

from salab.im2col import Addressed
from salab.numbers import Tensor
from salab.systolic.jit import onward, part
from salab.systolic.pe import Plane, add, report, wavefront
from salab.systolic.state import ACROSS, BUS_BUSY, DOWN, EMPTY, PORT_BUSY, UNFINISHED


@part
def window(registers: Plane, start: int) -> Plane:
    return onward(registers[0], start), onward(registers[1], start)


@part
def copy(source: Plane, target: Plane, count: int) -> None:
    for place in range(count):
        target[0][place], target[1][place] = source[0][place], source[1][place]


@part
def shift(run: Any, registers: Plane, origins: Tensor, link: int) -> Plane:
    """Move every value on a link to the next PE, and return the link with its ports empty.

    A link's registers are a window on a longer tape. Moving the window back one hop is the same
    as copying each register to its neighbour, and is far quicker.
    """
    hop, lanes, pitch = (1, run.rows, run.cols) if link == ACROSS else (run.cols, run.cols, 1)
    origin, size = origins[link], run.size
    if origin - hop < link * run.tape:
        copy(window(registers, origin), window(registers, origin + size), size)
        origin += size
    origins[link] = origin - hop
    moved = window(registers, origin - hop)
    if link != DOWN or run.holds_sums:  # `start_sums` fills every port of the other.
        for lane in range(lanes):
            moved[1][lane * pitch] = EMPTY
    return moved


@part
def block(buffer: Addressed, gemm: int, lane: int, step: int) -> tuple[Tensor, Tensor, Tensor]:
    """A tile's corner of a buffer: its values, and the addresses of its lanes and its steps."""
    values, gemms, lanes, steps = buffer
    return onward(values, gemms[gemm]), onward(lanes, lane), onward(steps, step)


@part
def feed(
    run: Any, tile: Any, source: Any, link: Plane, pitch: int, busy: Any, first: int, slope: int
) -> int:
    """Read into each `busy` lane's port its step `first + slope * lane`. Returns how many."""
    (values, lanes, steps), (low, high), tag = source, busy, tile.tag
    if low < high and link[1][low * pitch] >= 0:
        report(run, PORT_BUSY, low * pitch)
    for lane in range(low, high):
        step = first + slope * lane
        link[0][lane * pitch], link[1][lane * pitch] = values[lanes[lane] + steps[step]], tag | step
    run.hops -= high - low  # The PEs count all that they receive, but these came from no PE.
    return high - low


@part
def start_sums(run: Any, across: Plane, down: Plane) -> None:
    """ws and is: each operand in the top row starts a sum, which takes its tag."""
    started = int32(0)
    for col in range(run.cols):
        tag = across[1][col]
        down[0][col], down[1][col] = 0, tag
        started = int32(started + (tag >= 0))
    run.hops -= started


@part
def stop(run: Any, tile: Any, tags: Tensor, pitch: int, lanes: int) -> None:
    """Drop a tile's values from a line of PEs."""
    bits, job = run.index_bits, tile.tag >> run.index_bits
    for lane in range(lanes):
        if tags[lane * pitch] >> bits == job:
            tags[lane * pitch] = EMPTY


@part
def deliver(run: Any, value: Any, target: Any, col: int, step: int, bits: int | None) -> None:
    """Add one sum to the output buffer."""
    values, lanes, steps = target
    address = lanes[col] + steps[step]
    values[address], wrapped = add(values[address], value, bits)
    if wrapped:
        run.overflow = 1


@part
def tap(run: Any, tile: Any, sums: Plane, out: Addressed, result: Plane, bits: int | None) -> None:
    """ws and is: the sums in a tile's last row leave."""
    age, first = run.edge - tile.start - (tile.rows - 1), (tile.rows - 1) * run.cols
    low, high = wavefront(age, tile.cols, run.steps, 1)
    if low == high:
        return
    target, row, tag = block(out, tile.gemm, tile.col, 0), window(sums, first), tile.tag
    for col in range(low, high):
        if row[1][col] != tag + age - col:
            report(run, UNFINISHED, first + col)
        deliver(run, row[0][col], target, col, age - col, bits)
    if run.tracing:
        copy(window(row, low), window(result, first + low), high - low)
    tile.awaited -= high - low
    run.output_writes += high - low
    run.partial_reads += high - low if tile.row else 0


@part
def read_out(
    run: Any, tile: Any, sums: Plane, out: Addressed, result: Plane, bus: Tensor, bits: int | None
) -> None:
    """os: a finished sum leaves by its column's bus or, if tiles are sequential, by the drain."""
    age, last, on_bus = run.edge - tile.start - run.steps, tile.rows - 1, 1 - run.sequential
    if not on_bus:  # The drain waits for the whole tile, and then takes a row on each edge.
        age -= last + tile.cols - 1
    low, high = wavefront(age, tile.cols, tile.rows, on_bus)
    if low == high:
        return
    target = block(out, tile.gemm, tile.col, tile.row)
    for col in range(low, high):
        row = age - col if on_bus else last - age
        pe = (row if on_bus else last) * run.cols + col
        if sums[1][pe] != tile.tag | run.steps:
            report(run, UNFINISHED, pe)
        if bus[col] == run.edge:
            report(run, BUS_BUSY, pe)
        else:
            bus[col], result[0][pe], result[1][pe] = run.edge, sums[0][pe], tile.tag | row
            deliver(run, sums[0][pe], target, col, row, bits)
    tile.awaited -= high - low
    run.output_writes += high - low
    if not on_bus:
        drain(run, tile, sums)


@part
def drain(run: Any, tile: Any, sums: Plane) -> None:
    """os, sequential: shift a tile's sums one row down."""
    moved = 0
    for pe in range(tile.rows * run.cols - 1, run.cols - 1, -1):
        sums[0][pe], sums[1][pe] = sums[0][pe - run.cols], sums[1][pe - run.cols]
        moved += sums[1][pe] >= 0
    for col in range(run.cols):
        sums[1][col] = EMPTY
    run.hops += moved
    run.register_writes += moved
