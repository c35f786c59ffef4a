"""The registers of the whole grid after one edge, with their tags spelt out."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from salab.numbers import Tensor
from salab.systolic.state import ACROSS, DOWN, EMPTY, HELD, OVERFLOW, RESULT, SHADOW, split_tags

if TYPE_CHECKING:
    from salab.systolic.trace import Trace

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
    def of(
        cls, trace: "Trace", plane: int, values: Tensor, tags: Tensor, i: Any, j: Any
    ) -> "Register":
        """Spell out the tags of values in row i and column j of their tiles.

        A tag's index is a step, or else the row itself if `i` is None.
        """
        timeline, valid = trace.timeline, tags >= 0
        tile, index = split_tags(timeline, tags)
        _, first_row, first_col, _, _ = timeline.block(tile)
        places = first_row + (index if i is None else i), first_col + j, index
        left, top = ("B", "A") if trace.array.dataflow == "is" else ("A", "B")
        sums = (RESULT, HELD if timeline.holds_sums else DOWN)
        matrix = left if plane == ACROSS else "C" if plane in sums else top
        row, col = (np.where(valid, places[timeline.axes.index(x)], -1) for x in _AXES[matrix])
        return cls(matrix, np.where(valid, values, 0), valid, tile, row, col)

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
        # A drain has moved each sum down by as many rows as it has emptied at the top.
        return self._register(HELD, moved=int((self._tags[HELD, :, 0] >= 0).argmax()))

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
        return self.trace.grid(self.trace.macs[self.edge], False)

    @cached_property
    def terms(self) -> Tensor:
        """The term counter: how many products are in `sum`."""
        timeline = self.trace.timeline
        terms = split_tags(timeline, self._tags[HELD])[1] if timeline.holds_sums else self._rows + 1
        return np.where(self.sum.valid, terms, 0)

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
        return self._tags[OVERFLOW] == 0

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
        return next(each for each in (self.across, self.down, self.held) if each.matrix == matrix)

    @cached_property
    def _tags(self) -> Tensor:
        return self.trace.grid(self.trace.tags[self.edge + 1], EMPTY)

    @property
    def _rows(self) -> Tensor:
        return np.arange(self.trace.array.rows)[:, None]

    def _register(self, plane: int, moved: int = 0) -> Register:
        trace = self.trace
        values = trace.grid(trace.values[self.edge + 1, plane], 0)
        tagged_by_row = plane in ((RESULT,) if trace.timeline.holds_sums else (HELD, SHADOW))
        i, j = None if tagged_by_row else self._rows - moved, np.arange(trace.array.cols)
        return Register.of(trace, plane, values, self._tags[plane], i, j)
