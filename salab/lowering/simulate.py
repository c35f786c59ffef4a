"""Running a graph on real numbers, and measuring how far that is from onnxruntime."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from salab.errors import SalabError, require_below
from salab.lowering import operators, placement
from salab.lowering.graph import Graph, Step, Value, compute
from salab.lowering.report import Report
from salab.numbers import COUNT_INSTEAD, Tensor, require_room
from salab.work import Cost, Machine, Work

#: The most MACs that one simulation may do: 550 passes of ResNet-18.
MAX_MACS = 10**12
#: The most bytes of activations that one simulation may hold at once.
MAX_BYTES = 8 * 2**30

Tensors = dict[str, Tensor]


@dataclass
class Simulation:
    """Runs each step on the machine or the vector unit, and keeps what was counted."""

    graph: Graph
    machine: Machine
    check: bool
    keep: bool
    costs: dict[Step, Cost] = field(default_factory=dict)
    #: None for a step that onnxruntime cannot run.
    errors: dict[Step, float | None] = field(default_factory=dict)
    tensors: dict[str, tuple[Tensor, ...]] = field(default_factory=dict)

    def step(self, step: Step, tensors: Tensors) -> Tensors:
        layer = self.graph.layers[step]
        machine = placement.machine_for(layer, self.machine)
        made = self._on(machine, step, tensors) if machine else step.run(tensors)
        if self.keep:
            read = [tensors[name] for name in step.node.input if name]
            self.tensors[layer.name] = (*read, made[next(iter(step.outputs))])
        return made

    def judged(self, report: Report, outputs: Tensors) -> Report:
        """`report`, with each machine layer's error, the worst of them and the outputs' drift."""
        errors = {step: error for step, error in self.errors.items() if error is not None}
        worst, drifted = max(errors.values(), default=None), drift(self.graph, outputs)
        notes = []
        if worst is not None:
            where = f", in {max(errors, key=errors.__getitem__).name}" if worst else ""
            notes.append(
                f"Worst layer error against onnxruntime: {worst:.2g} of the layer's largest "
                f"value{where}."
            )
        if drifted is not None:
            notes.append(f"From end to end the outputs differ by {drifted:.2g} of the largest.")
        if unchecked := [step.name for step in self.errors if step not in errors]:
            notes.append(f"Not checked, as onnxruntime cannot run them: {', '.join(unchecked)}.")
        columns = [{"error": self.errors[s]} if s in self.errors else {} for s in self.graph.layers]
        return report.extended(columns, {"worst_error": worst, "drift": drifted}, notes)

    def _on(self, machine: Machine, step: Step, tensors: Tensors) -> Tensors:
        def multiply(work: Work, a: Tensor, b: Tensor) -> Tensor:
            result = placement.multiply(machine, work, a, b)
            self.costs[step] = result.cost
            return result.output

        output = operators.apply(step, tensors, multiply)
        if self.check:
            try:
                self.errors[step] = relative_error(output, operators.expected(step, tensors))
            except SalabError:
                self.errors[step] = None
        return {step.node.output[0]: output}


def execute(graph: Graph, run: Callable[[Step, Tensors], Tensors]) -> Tensors:
    """The graph's outputs, with each step done by `run`. Weights are held a step at a time."""
    live: dict[Value, Tensor] = {}
    for step, spent in _spent_after(graph).items():
        with step.blamed():
            known = ChainMap({}, live)
            made = run(step, {name: compute(value, known) for name, value in step.inputs.items()})
        live.update({value: made[name] for name, value in step.outputs.items()})
        for value in spent:
            del live[value]
    return {name: compute(value, live) for name, value in graph.outputs.items()}


def drift(graph: Graph, outputs: Tensors) -> float | None:
    """The error of `outputs` against onnxruntime from end to end. None if it cannot tell."""

    def run(step: Step, tensors: Tensors) -> Tensors:
        if graph.layers[step].work:
            return {step.node.output[0]: operators.expected(step, tensors)}
        return step.run(tensors)

    try:
        theirs = execute(graph, run)
        numeric = [name for name, value in graph.outputs.items() if value.dtype != object]
        return max((relative_error(outputs[n], theirs[n]) for n in numeric), default=None)
    except SalabError:
        return None


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    """The largest difference, as a share of the largest expected value.

    An infinity or a NaN on one side only counts as 1.

    >>> relative_error(np.array([1.0, 7.0]), np.array([1.0, 8.0]))
    0.125
    """
    if ours.shape != theirs.shape:
        raise SalabError(f"Cannot compare shapes {ours.shape} and {theirs.shape}.")
    wide = np.result_type(theirs, np.float32)
    ours, theirs = np.asarray(ours, wide), np.asarray(theirs, wide)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    same = finite.all() or np.array_equal(ours[~finite], theirs[~finite], equal_nan=True)
    gap = np.abs(np.subtract(ours, theirs, where=finite, out=np.zeros_like(ours))).max(initial=0)
    return max(float(gap / (np.abs(theirs).max(initial=0, where=finite) or 1)), float(not same))


def require_simulable(graph: Graph) -> None:
    """Refuse a graph past the limits, from its shapes alone."""
    what, held = "Simulating it takes", 0
    for step, spent in _spent_after(graph).items():
        with step.blamed():
            for name, value in (step.inputs | step.outputs).items():
                require_room(f"The tensor {name!r}", value.shape)
        held += sum(value.size * value.dtype.itemsize for value in step.outputs.values())
        require_below(held, MAX_BYTES, what, "bytes of activations at once", COUNT_INSTEAD)
        held -= sum(value.size * value.dtype.itemsize for value in spent)
    macs = sum(layer.work.macs for layer in graph.layers.values() if layer.work)
    require_below(macs, MAX_MACS, what, "MACs", COUNT_INSTEAD)


def _spent_after(graph: Graph) -> dict[Step, list[Value]]:
    """For each step, the activations that no later step reads."""
    spent: dict[Step, list[Value]] = {step: [] for step in graph.layers}
    last = {value: step for step in spent for value in (step.inputs | step.outputs).values()}
    outputs = set(graph.outputs.values())
    for value, step in last.items():
        if value.source in spent and value not in outputs:
            spent[step].append(value)
    return spent
