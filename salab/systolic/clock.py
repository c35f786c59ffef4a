"""The clock loop, which serves every run and every trace, and the controller that starts tiles."""

from typing import Any

from salab.im2col import Addressed
from salab.numbers import Tensor
from salab.systolic.jit import onward, part, whole_clock
from salab.systolic.pe import add_to_held_sum, add_to_passing_sum, swap, take_weights, wavefront
from salab.systolic.ports import block, copy, feed, read_out, shift, start_sums, stop, tap, window
from salab.systolic.state import (
    ACROSS,
    DOWN,
    EMPTY,
    HELD,
    LOAD,
    OVERFLOW,
    PLANES,
    RESULT,
    SHADOW,
    State,
)


@part
def admit(run: Any, flight: Tensor) -> None:
    """Take on the next tile when it is due: back to back, or else once the grid is empty."""
    while run.admitted < run.tiles and (
        run.retired == run.admitted if run.sequential else run.edge >= run.due
    ):
        j = run.admitted
        tile = flight[j & run.ring]
        tile.gemm = j // (run.down * run.across)
        tile.row = j // run.down_every % run.down * run.rows
        tile.col = j // run.across_every % run.across * run.cols
        tile.rows = min(run.rows, run.height - tile.row)
        tile.cols = min(run.cols, run.width - tile.col)
        tile.tag = (j << run.index_bits) & (2**31 - 1)
        tile.load = tile.start = run.edge
        if run.holds_sums:
            # The next tile needs the ports for its operands, and the buses for its results.
            tile.awaited = tile.rows * tile.cols
            run.due = tile.start + max(run.steps, tile.rows) - run.early
        else:
            # This tile needs its weights in, and the ports. The next can load as it streams.
            tile.awaited = run.steps * tile.cols
            ready = max(tile.load + tile.rows, run.port_free)
            tile.start = run.due = max(run.edge, ready - run.early) if j else ready
            run.port_free = tile.start + run.steps
            run.loading_until = max(run.loading_until, tile.load + tile.rows + tile.cols)
        run.admitted += 1


@whole_clock
def clock(
    state: State, left: Addressed, top: Addressed, out: Addressed, bits: int | None, edges: int
) -> bool:
    """Clock the array for up to `edges` edges. Returns whether the last tile has ended.

    In each buffer a matrix has a row for each lane (a row or column of the grid) and a column for
    each step. `bits` is the width at which sums wrap, or None if they cannot.
    """
    run, flight, origins = state.control[0], state.flight, onward(state.origins, 0)
    registers = onward(state.values, 0), onward(state.tags, 0)
    held, shadow = window(registers, origins[HELD]), window(registers, origins[SHADOW])
    overflow, result = window(registers, origins[OVERFLOW])[1], window(registers, origins[RESULT])
    row_of, bus, zero = onward(state.row_of, 0), onward(state.bus, 0), state.values.dtype.type(0)
    holds_sums, sequential, skew, cols = run.holds_sums, run.sequential, run.skew, run.cols
    ragged = run.height % run.rows or run.width % cols
    for _ in range(edges):
        admit(run, flight)

        # Everything on a link moves one PE, and new operands enter behind it.
        across = shift(run, registers, origins, ACROSS)
        down = shift(run, registers, origins, DOWN)
        for j in range(run.retired, run.admitted):
            tile = flight[j & run.ring]
            age = run.edge - tile.start
            if age < 0:
                break
            busy = wavefront(age, tile.rows, run.steps, skew)
            source = block(left, tile.gemm, tile.row, 0)
            run.left_reads += feed(run, tile, source, across, cols, busy, age, -skew)
            if holds_sums:
                busy = wavefront(age, tile.cols, run.steps, skew)
                source = block(top, tile.gemm, tile.col, 0)
                run.top_reads += feed(run, tile, source, down, 1, busy, age, -skew)
            elif not sequential and age < tile.rows + tile.cols:
                swap(run, tile, shadow, held)

        # The next tile's weights shift down to their places, the deepest row's first.
        if run.edge < run.loading_until:
            load = shift(run, registers, origins, LOAD)
            for j in range(run.retired, run.admitted):
                tile = flight[j & run.ring]
                age = run.edge - tile.load
                busy = wavefront(age, tile.cols, tile.rows, 1)
                source = block(top, tile.gemm, tile.col, tile.row)
                run.top_reads += feed(run, tile, source, load, 1, busy, tile.rows - 1 - age, 1)
            take_weights(run, load, held if sequential else shadow, row_of)

        # A passing sum leaves on the edge that completes it, and a held sum on a later one.
        if not holds_sums:
            start_sums(run, across, down)
            add_to_passing_sum(run, across, down, held, overflow, bits)
        for j in range(run.retired, run.admitted):
            tile = flight[j & run.ring]
            if holds_sums:
                read_out(run, tile, held, out, result, bus, bits)
            else:
                tap(run, tile, down, out, result, bits)
        if holds_sums:
            add_to_held_sum(run, across, down, held, overflow, zero, bits)

        run.edge += 1
        if run.edge <= run.tracing:
            past = onward(state.past_values, 0), onward(state.past_tags, 0)
            for plane in range(PLANES):
                frame = window(past, (run.edge * PLANES + plane) * run.size)
                copy(window(registers, origins[plane]), frame, run.size)
            for pe in range(run.size):
                result[1][pe] = EMPTY

        # Values go no further than their tile's block, and a tile ends with its last result.
        for j in range(run.retired, run.admitted if ragged else 0):
            tile = flight[j & run.ring]
            if tile.cols < cols:
                stop(run, tile, onward(across[1], tile.cols - 1), cols, tile.rows)
            if tile.rows < run.rows:
                stop(run, tile, onward(down[1], (tile.rows - 1) * cols), 1, tile.cols)
        while run.retired < run.admitted and flight[run.retired & run.ring].awaited == 0:
            run.retired += 1
        if run.retired == run.tiles:
            return True
    return False
