"""How a product is cut into tiles, and when each tile runs, in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from salab.numbers import ceil_div
from salab.work import Gemm

#: For each dataflow, the axis that lies along the rows, along the columns, and in time.
DATAFLOWS = {"ws": "knm", "os": "mnk", "is": "kmn"}
SCHEDULES = ("back-to-back", "sequential")


@dataclass(frozen=True)
class Tile:
    """One block of a product, and the edges that it takes. Ranges leave out their `stop`.

    `load` is when the held operand enters column 0 (empty in `os`), `stream` is when the moving
    operands enter PE(0, 0), and `drain` runs from then until the last result has left.
    """

    index: int
    #: Which product of the batch, or which group of the convolution.
    gemm: int
    m: range
    k: range
    n: range
    load: range
    stream: range
    drain: range

    @property
    def end(self) -> int:
        """The tile has ended after this many edges."""
        return self.drain.stop


class Timeline(Sequence[Tile]):
    """Every tile of a run, in order. A tile is worked out when asked for, so size costs nothing.

    >>> import salab
    >>> timeline = salab.SystolicArray(8, 8).timeline(salab.Gemm(m=36, k=27, n=8))
    >>> len(timeline), timeline.cycles, timeline[3].k, timeline[3].stream
    (4, 161, range(24, 27), range(116, 152))
    """

    def __init__(self, gemm: Gemm, rows: int, cols: int, dataflow: str, schedule: str) -> None:
        self.gemm, self.axes = gemm, DATAFLOWS[dataflow]
        self.holds_sums, self.sequential = dataflow == "os", schedule == "sequential"
        # The product as the grid sees it: `height` by `width`, streamed in `steps` steps.
        self.height, self.width, self.steps = [getattr(gemm, axis) for axis in self.axes]
        # The size of a full tile, and the number of tiles each way.
        self.rows, self.cols = min(rows, self.height), min(cols, self.width)
        self.down, self.across = ceil_div(self.height, rows), ceil_div(self.width, cols)
        self.tiles = gemm.batch * self.down * self.across
        # The size of the last tile each way, which may be ragged.
        self.last_rows, self.last_cols = (self.height - 1) % rows + 1, (self.width - 1) % cols + 1
        # How many tiles pass before the block moves down, and before it moves across.
        self.down_every: int = self.across if self.holds_sums else 1
        self.across_every: int = 1 if self.holds_sums else self.down

    def __len__(self) -> int:
        return self.tiles

    def __getitem__(self, index: Any) -> Any:
        j = range(self.tiles)[index]
        if isinstance(j, range):
            return [self[each] for each in j]
        gemm, row, col, rows, cols = self.block(j)
        start, end = self._edges(j)
        spans = range(row, row + rows), range(col, col + cols), range(self.steps)
        m, k, n = (spans[self.axes.index(axis)] for axis in "mkn")
        if self.holds_sums:
            load = range(start, start)
        else:
            first = start - rows if self.sequential or j == 0 else self._edges(j - 1)[0]
            load = range(first, first + rows)
        stream = range(start, start + self.steps)
        return Tile(j, gemm, m, k, n, load, stream, range(stream.stop, end))

    def __repr__(self) -> str:
        return f"<Timeline of {self.tiles:,} tiles in {self.cycles:,} cycles>"

    @property
    def cycles(self) -> int:
        """The edges until every tile has ended. Only the last tile of each size can end last."""
        last = self.tiles - 1
        if self.sequential or last == 0:
            return self._edges(last)[1]
        up = self.down_every if self.last_rows < self.rows else 0
        back = self.across_every if self.last_cols < self.cols else 0
        return max([self._edges(last - ago)[1] for ago in {0, up, back, up + back}])

    def block(self, j: Any) -> tuple[Any, Any, Any, Any, Any]:
        """Tile j's gemm, first row, first column, rows and columns. `j` may be an array."""
        down, across = j // self.down_every % self.down, j // self.across_every % self.across
        rows = self.rows - (down == self.down - 1) * (self.rows - self.last_rows)
        cols = self.cols - (across == self.across - 1) * (self.cols - self.last_cols)
        return j // (self.down * self.across), down * self.rows, across * self.cols, rows, cols

    def _edges(self, j: int) -> tuple[int, int]:
        """The edge on which tile j starts to stream, and the edges after which it has ended.

        Each tile delays the next by an amount that depends only on its size. So this adds up the
        j tiles before, of which `short` have `last_rows` rows and `narrow` have `last_cols`.
        """
        *_, rows, cols = self.block(j)
        steps, short = self.steps, _count_last(j, self.down, self.down_every)
        if self.sequential:
            narrow = _count_last(j, self.across, self.across_every)
            all_rows = (j - short) * self.rows + short * self.last_rows
            all_cols = (j - narrow) * self.cols + narrow * self.last_cols
            before = j * (steps - 2) + 2 * all_rows + all_cols
            start = before if self.holds_sums else before + rows
            return start, before + steps + 2 * rows + cols - 2
        start = (j - short) * max(steps, self.rows) + short * max(steps, self.last_rows)
        if self.holds_sums:
            return start, start + steps + rows + cols - 1
        # A tile waits for its own load, not the one before, and nothing hides the first load.
        start += max(steps, rows) - max(steps, self.rows) + self.rows
        return start, start + steps + rows + cols - 2


def _count_last(tiles: int, blocks: int, every: int) -> int:
    """How many of the first `tiles` tiles lie in the last of `blocks` blocks along one axis."""
    rounds, rest = divmod(tiles, blocks * every)
    return rounds * every + max(0, rest - (blocks - 1) * every)
