"""What a network costs on a machine, layer by layer: as a table, CSV or JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from salab.files import PathLike, write_text
from salab.lowering.layers import Layer
from salab.systolic import ArrayCost
from salab.tables import Document, Row, Share, csv_text
from salab.work import Cost, Machine

#: The counts of each machine that a table shows. CSV and JSON have them all.
_SHOWN = {
    "array": ("tiles", "back_to_back", "sequential", "approximate", "scalesim"),
    "stream": ("packets", "flits", "feed_flits", "interleave", "lane_tiles"),
    "crossbar": ("arrays", "fill", "sense_levels"),
}


@dataclass(frozen=True)
class Entry:
    """One layer's line in a report."""

    layer: Layer
    #: The machine's name, or "vector", "view" or "unlowered".
    unit: str
    cycles: int
    #: The machine's own counts, if the layer is on the machine.
    cost: Cost | None = None
    #: The elements that the vector unit handles, if the layer is on that.
    elements: int = 0
    #: Further columns, such as a simulation's `error`. See `Report.extended`.
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.layer.scalesim_work and isinstance(self.cost, ArrayCost):
            vars(self).update(cost=replace(self.cost, scalesim_gemm=self.layer.scalesim_work))

    @property
    def name(self) -> str:
        return self.layer.name


@dataclass(frozen=True, repr=False)
class Report(Document):
    """Every layer's cycles. It shows as a table when printed, and in a notebook.

    >>> import salab
    >>> report = salab.lower(salab.data_file("tiny_cnn.onnx")).cost(salab.SystolicArray(8, 8))
    >>> [(entry.name, entry.unit, entry.cycles) for entry in report.layers]
    [('conv', 'array', 161), ('relu', 'vector', 36), ('flatten', 'view', 0), ('fc', 'array', 585)]
    >>> report.total
    {'macs': 10656, 'machine_cycles': 746, 'vector_cycles': 36, 'cycles': 782, ...}
    """

    name: str
    machine: Machine
    layers: tuple[Entry, ...]
    notes: tuple[str, ...] = ()
    #: Further totals. See `extended`.
    extra: Mapping[str, Any] = field(default_factory=dict)

    @property
    def macs(self) -> int:
        """The MACs done on the machine."""
        return sum(entry.cost.macs for entry in self.layers if entry.cost)

    @property
    def machine_cycles(self) -> int:
        return sum(entry.cycles for entry in self.layers if entry.cost)

    @property
    def vector_cycles(self) -> int:
        return self.cycles - self.machine_cycles

    @property
    def cycles(self) -> int:
        """All the cycles, since layers run one after another."""
        return sum(entry.cycles for entry in self.layers)

    @property
    def utilization(self) -> float:
        """The share of the machine's multipliers that did useful work, over its own cycles."""
        costs = [entry.cost for entry in self.layers if entry.cost]
        return sum(cost.utilization * cost.cycles for cost in costs) / (self.machine_cycles or 1)

    @property
    def incomplete(self) -> bool:
        """Whether the totals lack matrix work that could not be lowered."""
        return any(entry.unit == "unlowered" for entry in self.layers)

    @property
    def total(self) -> Row:
        names = ("macs", "machine_cycles", "vector_cycles", "cycles", "utilization", "incomplete")
        return {name: getattr(self, name) for name in names} | dict(self.extra)

    def extended(self, columns: Sequence[Row], total: Row, notes: Sequence[str] = ()) -> "Report":
        """This report with a row of further columns for each layer, and further totals."""
        pairs = zip(self.layers, columns, strict=True)
        layers = tuple(replace(entry, extra={**entry.extra, **row}) for entry, row in pairs)
        extra = {**self.extra, **total}
        return replace(self, layers=layers, extra=extra, notes=(*self.notes, *notes))

    def as_dict(self) -> Row:
        layers = [self._record(entry) for entry in self.layers]
        return {"layers": layers, "total": self.total, "notes": list(self.notes)}

    def to_json(self, path: PathLike | None = None) -> str:
        """`as_dict` as JSON, which is also written to `path` if one is given."""
        return write_text(path, json.dumps(self.as_dict(), indent=2))

    def to_csv(self, path: PathLike | None = None) -> str:
        """A row a layer with every count, which is also written to `path` if one is given."""
        return write_text(path, csv_text([_flat(self._record(entry)) for entry in self.layers]))

    def _record(self, entry: Entry) -> Row:
        record = {"name": entry.name, "op": entry.layer.op, "unit": entry.unit}
        counts = entry.cost.as_dict() if entry.cost else {}
        elements = {"elements": entry.elements} if entry.unit == "vector" else {}
        return record | counts | {"cycles": entry.cycles} | elements | dict(entry.extra)

    def _parts(self) -> tuple[str, list[list[Row]], list[str]]:
        """The tables list every layer, then the machine layers' work, then their counts."""
        every, work, counts = [], [], []
        for entry in self.layers:
            flat = _flat(self._record(entry))
            every.append(_row(flat, "op", "unit", "elements", "cycles"))
            if entry.cost and entry.layer.work:
                gemm = entry.layer.work.gemm
                size = f"{gemm.m} x {gemm.k} x {gemm.n}"
                flat["M x K x N"] = f"{gemm.batch} of {size}" if gemm.batch > 1 else size
                extra = [name for name in entry.extra if name in flat]
                work.append(_row(flat, "M x K x N", "macs", "utilization", *extra))
                counts.append(_row(flat, *_SHOWN.get(entry.unit, ())))
        settings = [f"{k}={v!r}" for k, v in vars(self.machine).items() if isinstance(v, int | str)]
        machine = f"{type(self.machine).__name__}({', '.join(settings)})"
        total = (
            f"{'Incomplete total' if self.incomplete else 'Total'}: {self.macs:,} MACs in "
            f"{self.cycles:,} cycles. The machine takes {self.machine_cycles:,} at "
            f"{self.utilization:.1%} utilization, and the vector unit about {self.vector_cycles:,}."
        )
        title = f"{os.path.basename(self.name)} on {machine}"
        return title, [every, work, counts], [total, *self.notes]


def _flat(record: Row) -> Row:
    """A layer's record with one value a column. The array's products and counts spread out."""
    flat: Row = {}
    for name, value in record.items():
        inner = value[0] if name == "gemms" else value
        if not isinstance(inner, Mapping):
            flat[name] = inner
        else:
            prefix = "" if name in ("gemms", "counts") else f"{name}_"
            flat |= {prefix + key: each for key, each in inner.items()}
    return flat


def _row(flat: Row, *names: str) -> Row:
    """These columns of a flat record, as people read them."""
    row = {"layer": flat["name"]}
    for name in names:
        value = Share(flat[name]) if name in ("utilization", "fill") else flat.get(name)
        row[name.replace("_", " ").replace("macs", "MACs")] = value
    return row
