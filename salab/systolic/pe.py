"""What the PEs do on an edge.

A plane is one register of every PE: `plane[0]` has the values and `plane[1]` the tags, at place
`row * cols + col`. The loops over the grid choose with `x if c else y` and count in int32, so that
the processor can step many PEs at once.
"""

from typing import Any

from numpy import int32

from salab.numbers import Tensor
from salab.systolic.jit import part
from salab.systolic.state import TAGS_DIFFER, WRAPPED, WRONG_WEIGHT

Plane = tuple[Tensor, Tensor]


@part
def report(control: Any, fault: int, pe: int) -> None:
    """Keep the first fault of the run."""
    if not control.fault:
        control.fault, control.fault_edge, control.fault_pe = fault, control.edge, pe


@part
def add(total: Any, term: Any, bits: int | None) -> tuple[Any, bool]:
    """An adder of `bits` bits: the sum, and whether it wrapped."""
    exact = total + term
    if bits is None:
        return exact, False
    kept = exact << (64 - bits) >> (64 - bits)
    past_int64 = (total ^ exact) & (term ^ exact) < 0  # The sum's sign differs from both of theirs.
    return kept, (kept != exact) | past_int64


@part
def add_to_held_sum(
    control: Any,
    across: Plane,
    down: Plane,
    held: Plane,
    overflow: Tensor,
    zero: Any,
    bits: int | None,
) -> None:
    """os: where two valid operands meet, add their product and count the term."""
    (a, a_tags), (b, b_tags), (sums, sum_tags) = across, down, held
    mask, macs, empty = int32(control.index_mask), int32(0), int32(0)
    for pe in range(control.size):
        a_tag, b_tag, old, old_tag = a_tags[pe], b_tags[pe], sums[pe], sum_tags[pe]
        meet = (a_tag >= 0) & (b_tag >= 0)
        # Step 0 starts a new sum, whose tag is its tile's with a term count of 0.
        restart = (int32(a_tag & mask) == 0) | (int32(b_tag & mask) == 0)
        total, wrapped = add(zero if restart else old, a[pe] * b[pe], bits)
        counted = int32((a_tag & ~mask if restart else old_tag) + 1)
        sums[pe], sum_tags[pe] = total if meet else old, counted if meet else old_tag
        if meet & wrapped:
            overflow[pe] = WRAPPED
        # `tag >> 31` is -1 for an empty register, and otherwise 0.
        macs, empty = int32(macs + meet), int32(empty - (a_tag >> 31) - (b_tag >> 31))
    control.macs += macs
    control.hops += 2 * control.size - empty
    control.register_writes += 2 * control.size - empty + macs


@part
def add_to_passing_sum(
    control: Any, across: Plane, down: Plane, held: Plane, overflow: Tensor, bits: int | None
) -> None:
    """ws and is: add the moving operand times the held one to the sum from above."""
    (x, x_tags), sums, weights, macs = across, down[0], held[0], int32(0)
    for pe in range(control.size):
        valid, old = x_tags[pe] >= 0, sums[pe]
        total, wrapped = add(old, x[pe] * weights[pe], bits)
        sums[pe] = total if valid else old
        if valid & wrapped:
            overflow[pe] = WRAPPED
        macs = int32(macs + valid)
    control.macs += macs
    control.hops += 2 * macs
    control.register_writes += 2 * macs


@part
def compare_tags(control: Any, across: Plane, down: Plane) -> None:
    """An operand must meet a sum with its own tag or, in os, such an operand or none."""
    for pe in range(control.size):
        ours, theirs = across[1][pe], down[1][pe]
        if ours >= 0 and ours != theirs and (theirs >= 0 or not control.holds_sums):
            report(control, TAGS_DIFFER, pe)


@part
def wavefront(age: int, lines: int, steps: int, skew: int) -> tuple[int, int]:
    """The range of lines that are busy `age` edges in, when line i runs `i * skew` edges late."""
    if skew:
        low, high = age - steps + 1 if age >= steps else 0, age + 1 if age < lines else lines
        return low, high if high > low else low
    return 0, lines if 0 <= age < steps else 0


@part
def swap(control: Any, tile: Any, shadow: Plane, held: Plane) -> None:
    """ws and is: each PE that a tile's first operand has just reached puts its shadow to use."""
    age, cols, skew, tag = control.edge - tile.start, control.cols, control.skew, tile.tag
    low, high = wavefront(age, tile.rows, tile.cols, skew)
    for row in range(low, high):
        pe = row * (cols - skew) + age
        if shadow[1][pe] != tag | row:
            report(control, WRONG_WEIGHT, pe)
        held[0][pe], held[1][pe] = shadow[0][pe], shadow[1][pe]
    control.register_writes += high - low


@part
def take_weights(control: Any, load: Plane, target: Plane, row_of: Tensor) -> None:
    """ws and is: take the weight from above only if it is bound for this row or a deeper one."""
    (above, above_tags), (weights, weight_tags) = load, target
    mask, taken = int32(control.index_mask), int32(0)
    for pe in range(control.size):
        new, new_tag, old, old_tag = above[pe], above_tags[pe], weights[pe], weight_tags[pe]
        take = int32(new_tag & mask) >= row_of[pe]
        weights[pe], weight_tags[pe] = new if take else old, new_tag if take else old_tag
        taken = int32(taken + take)
    control.hops += taken
    control.register_writes += taken
