"""The registers of the whole grid after one edge, with their tags spelt out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from salab.numbers import Tensor
from salab.systolic.state import (
    ACROSS,
    DOWN,
    EMPTY,
    HELD,
    LOAD,
    OVERFLOW,
    RESULT,
    SHADOW,
    WRAPPED,
    split_tags,
)

if TYPE_CHECKING:
    from salab.systolic.trace import Trace

#: For each dataflow, the matrix that moves across, that moves down, and that is held.
_MATRICES = {"os": ("A", "B", "C"), "ws": ("A", "C", "B"), "is": ("B", "C", "A")}
_AXES = {"A": "mk", "B": "kn", "C": "mn"}


@dataclass(frozen=True, eq=False)
class Register:
    """One register of every PE. Each field but `matrix` is an array of shape (rows, cols).

    Where `valid[i, j]`, PE(i, j) holds element (`row[i, j]`, `col[i, j]`) of `matrix`: that is
    A(m, k), B(k, n) or C(m, n). Elsewhere `value` is 0 and the other fields are -1.
    """

    #: "A", "B", or "C" for a sum.
    matrix: str
    value: Tensor
    valid: Tensor
    #: The job tag: the number of the tile that the value belongs to.
    tile: Tensor
    row: Tensor
    col: Tensor

    @classmethod
    def of(cls, trace: "Trace", plane: int, edge: int | Tensor) -> "Register":
        """One plane of a trace after `edge`. An array of edges gives each field a first axis."""
        timeline, (across, down, held) = trace.timeline, _MATRICES[trace.array.dataflow]
        matrix = {ACROSS: across, DOWN: down, RESULT: "C"}.get(plane, held)
        values = trace.grid(trace.values[edge + 1, plane], 0)
        tags = trace.grid(trace.tags[edge + 1, plane], EMPTY)
        valid, (tile, index) = tags >= 0, split_tags(timeline, tags)
        # Where in its tile a value belongs: to its PE's row and column, and its index's step.
        i, j = np.arange(trace.array.rows)[:, None], np.arange(trace.array.cols)
        if plane in ((RESULT,) if timeline.holds_sums else (LOAD, HELD, SHADOW)):
            i = index  # These are tagged with their row.
        elif plane == HELD:  # A drain has moved each sum down by the rows that it has emptied.
            i = i - valid[..., :1].argmax(axis=-2, keepdims=True)
        _, first_row, first_col, _, _ = timeline.block(tile)
        places = dict(zip(timeline.axes, (first_row + i, first_col + j, index), strict=True))
        row, col = (np.where(valid, places[axis], -1) for axis in _AXES[matrix])
        return cls(matrix, np.where(valid, values, 0), valid, tile, row, col)

    def select(self, pick: Callable[[Tensor], Tensor]) -> "Register":
        """This register with `pick` applied to each of its arrays."""
        arrays = (self.value, self.valid, self.tile, self.row, self.col)
        return Register(self.matrix, *map(pick, arrays))

    @property
    def k(self) -> Tensor:
        """An operand's k tag: the term of the sum that it belongs to."""
        return self.col if self.matrix == "A" else self.row

    def label(self, i: int, j: int) -> str:
        """What PE(i, j) holds, such as "A(0, 2)", or "nothing"."""
        return (
            f"{self.matrix}({self.row[i, j]}, {self.col[i, j]})" if self.valid[i, j] else "nothing"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """Every register after one edge, each worked out when first read. Arrays are (rows, cols).

    A PE that did a MAC on this edge multiplied the `a` and `b` that it now shows, and `sum`
    includes that product. `a`, `b` and `sum` are `across`, `down` and `held` by other names:

    | dataflow | across | down | held |
    |----------|--------|------|------|
    | os       | a      | b    | sum  |
    | ws       | a      | sum  | b    |
    | is       | b      | sum  | a    |
    """

    trace: "Trace"
    edge: int

    @property
    def paused(self) -> bool:
        """Whether `advance` was low, so that nothing moved."""
        return not self.trace.advance[self.edge]

    @cached_property
    def across(self) -> Register:
        return self._register(ACROSS)

    @cached_property
    def down(self) -> Register:
        return self._register(DOWN)

    @cached_property
    def held(self) -> Register:
        return self._register(HELD)

    @cached_property
    def shadow(self) -> Register | None:
        """The next tile's held operand. Only back-to-back `ws` and `is` arrays have one."""
        timeline = self.trace.timeline
        return None if timeline.holds_sums or timeline.sequential else self._register(SHADOW)

    @cached_property
    def result(self) -> Register:
        """The sums that left for the output buffer on this edge, each at the PE that it left."""
        return self._register(RESULT)

    @property
    def a(self) -> Register:
        return self._holding("A")

    @property
    def b(self) -> Register:
        return self._holding("B")

    @property
    def sum(self) -> Register:
        return self._holding("C")

    @cached_property
    def mac(self) -> Tensor:
        """Which PEs did a MAC on this edge."""
        return self.trace.grid(self.trace.mac[self.edge], False)

    @cached_property
    def terms(self) -> Tensor:
        """The term counter: how many products are in `sum`."""
        if self.trace.timeline.holds_sums:
            return np.where(self.sum.valid, split_tags(self.trace.timeline, self._tags[HELD])[1], 0)
        return self.sum.valid * np.arange(1, self.trace.array.rows + 1)[:, None]

    @cached_property
    def done(self) -> Tensor:
        """Which sums have all their tile's terms. In `os`, `done[-1, -1]` is the grid's `done`."""
        timeline = self.trace.timeline
        *_, rows, _ = timeline.block(self.sum.tile)
        return self.terms == (timeline.steps if timeline.holds_sums else rows)

    @cached_property
    def mismatch(self) -> Tensor:
        """Which PEs hold values whose tags differ. None do, unless the array was broken."""
        across, differ = self.across, self._tags[ACROSS] != self._tags[DOWN]
        if self.trace.timeline.holds_sums:
            return across.valid & self.down.valid & differ
        return across.valid & (differ | (across.tile != self.held.tile) | (across.k != self.held.k))

    @cached_property
    def overflow(self) -> Tensor:
        """Which PEs' adders have wrapped so far."""
        return self._tags[OVERFLOW] == WRAPPED

    def __repr__(self) -> str:
        shown = (f"{name}:\n{getattr(self, name).value}" for name in ("a", "b", "sum"))
        return "\n".join([f"After edge {self.edge}", *shown])

    def differences(self, other: "Frame") -> dict[str, Tensor]:
        """The registers and signals that differ from `other`'s, each with the PEs where it does."""
        found = {}
        for name in ("a", "b", "sum", "shadow", "result"):
            if (ours := getattr(self, name)) and (theirs := getattr(other, name)):
                parts = ("value", "tile", "row", "col")
                found[name] = np.any(
                    [getattr(ours, x) != getattr(theirs, x) for x in parts], axis=0
                )
        for name in ("mac", "terms", "done", "mismatch", "overflow"):
            found[name] = getattr(self, name) != getattr(other, name)
        return {name: where for name, where in found.items() if where.any()}

    def _holding(self, matrix: str) -> Register:
        place = _MATRICES[self.trace.array.dataflow].index(matrix)
        return getattr(self, ("across", "down", "held")[place])

    def _register(self, plane: int) -> Register:
        return Register.of(self.trace, plane, self.edge)

    @cached_property
    def _tags(self) -> Tensor:
        return self.trace.grid(self.trace.tags[self.edge + 1], EMPTY)
