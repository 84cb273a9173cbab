"""What a program costs: qubits, gates, depth, duration and error, by layer and by stage.

Everything is counted from templates, so a layer of a million circuits costs no more than one.
"""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from math import prod, sqrt
from typing import Any

import cirq
import numpy as np

from qrbm_compile.compiled import STAGES, CompiledLayer, Stage, TileGroup
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.ir.template import Gate, Template
from qrbm_compile.passes.estimate import Budget, estimate
from qrbm_compile.support.words import counted, percent
from qrbm_compile.target import Target
from qrbm_compile.target.engine_limits import MAX_CIRCUIT_NS

NO_SIGNAL = 0.05
SHOTS = 1000  # Per circuit, for the figures on shot noise.
ONE_CIRCUIT_STDERR = 0.5 / sqrt(SHOTS)

_GATE_NAMES = {"cz": "CZ", "sqrt_iswap": "√iSWAP", "syc": "SYC"}
_CONTROLLED_NAMES = {"CX": "CNOT", "CCX": "Toffoli"}


@dataclass(frozen=True)
class Counts:
    """One circuit at one stage. A textbook gate on more than two qubits counts as one on two."""

    qubits: int
    gates: dict[str, int]
    two_qubit_gates: int
    two_qubit_depth: int
    two_qubit_cost: int  # With a Toffoli as 6 CNOTs, and a rotation with k controls as 2^k.

    @classmethod
    def of(cls, template: Template, native: str) -> "Counts":
        depth: dict[int, int] = defaultdict(int)
        joint = [gate for gate in template.gates if len(gate.wires) > 1]
        for gate in joint:
            depth.update(dict.fromkeys(gate.wires, 1 + max(depth[wire] for wire in gate.wires)))
        kinds: Counter[str] = Counter()
        for (name, width), count in Counter((g.name, len(g.wires)) for g in template.gates).items():
            kinds[_gate_name(name, width, native if template.moments else None)] += count
        if template.moments and (empty := max(template.moments) + 1 - len(set(template.moments))):
            kinds["PhasedXZ"] += empty  # Each holds an idle pulse.
        deepest, cost = max(depth.values(), default=0), sum(map(_cost, joint))
        return cls(len(template.wires), dict(kinds), len(joint), deepest, cost)


@dataclass(frozen=True, eq=False, repr=False)
class TemplateReport:
    """The circuit that a group of tiles shares. Units are numbered within the tile."""

    group: TileGroup

    @property
    def shape(self) -> tuple[int, int]:
        shape: tuple[int, int] = self.group.stages.example.source.shape
        return shape

    @property
    def circuits(self) -> int:
        return len(self.group)

    @cached_property
    def budget(self) -> Budget:
        return estimate(self.group.stages.native, self.group.stages.target)

    @cached_property
    def stages(self) -> dict[Stage, Counts]:
        stages = self.group.stages
        return {stage: Counts.of(stages.at(stage)[0], stages.target.gate) for stage in STAGES}

    @property
    def start(self) -> list[tuple[str, cirq.Qid]]:
        """Where each visible is prepared, and where each other unit takes its first rotation."""
        logical, routed = self.group.stages.logical, self.group.stages.routed
        qubits = self.group.stages.target.qubits
        first_slot = {g.wires[-1]: g.slot for g in reversed(logical.gates) if g.slot is not None}
        place = {gate.slot: qubits[gate.wires[-1]] for gate in routed.gates}
        visible = [(f"v{i % self.shape[0]}", q) for i, q in enumerate(self.group.input_qubits)]
        measured = zip(self.end, logical.measured, strict=True)
        others = [(name, wire) for (name, _), wire in measured if wire not in logical.inputs]
        return visible + [(name, place[first_slot[wire]]) for name, wire in others]

    @property
    def end(self) -> list[tuple[str, cirq.Qid]]:
        """Where each unit is measured, in the order of the bits."""
        names = unit_names(self.group.stages.example.source)
        return list(zip(names, self.group.output_qubits, strict=True))

    def to_dict(self) -> dict[str, Any]:
        faults = {cause: getattr(self.budget, cause) for cause in ("gates", "idling", "readout")}
        return {
            **_fields(self, "shape", "circuits"),
            **_fields(self.budget, "duration_ns", "error", "signal"),
            "faults": faults,
            "stages": {stage: asdict(counts) for stage, counts in self.stages.items()},
            "start": [(name, str(qubit)) for name, qubit in self.start],
            "end": [(name, str(qubit)) for name, qubit in self.end],
        }

    def __repr__(self) -> str:
        return "<TemplateReport: {:,} of {}×{}>".format(self.circuits, *self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class LayerReport:
    """One layer. `circuits` and `two_qubit_gates` are totals for one row of inputs."""

    layer: CompiledLayer

    @cached_property
    def templates(self) -> tuple[TemplateReport, ...]:
        return tuple(map(TemplateReport, self.layer.groups))

    @property
    def commonest(self) -> TemplateReport:
        return max(self.templates, key=lambda each: each.circuits)

    @property
    def kind(self) -> str:
        return self.layer.kind.name

    @property
    def shape(self) -> tuple[int, int]:
        return self.layer.source.shape

    @property
    def bound(self) -> float:
        """A proven bound on the total variation distance that a tolerance has cost."""
        return self.layer.bound

    @property
    def qubits(self) -> int:
        return max(each.stages["native"].qubits for each in self.templates)

    @property
    def circuits(self) -> int:
        return sum(each.circuits for each in self.templates)

    @property
    def two_qubit_gates(self) -> int:
        return sum(each.circuits * each.stages["native"].two_qubit_gates for each in self.templates)

    @property
    def duration_ns(self) -> float:
        """Of the longest circuit."""
        return max(each.budget.duration_ns for each in self.templates)

    @property
    def slices(self) -> int:
        """Into how many the visibles are split. An output is the product of a factor from each."""
        return self.layer.factors // len(self.layer.groups[0].grid.parts)

    @cached_property
    def signal(self) -> float:
        """The share of an average output's contrast that survives this layer's device noise."""
        shares = np.ones(self.layer.outputs)
        for each in self.templates:
            for units in each.group.grid.units:
                shares[units] *= each.budget.signal ** len(each.group.grid.visible)
        return float(shares.mean())

    @property
    def stderr(self) -> float:
        """About the largest standard error that `SHOTS` shots per circuit leave in an output.

        Complex factors can each add a whole circuit's variance. A product of probabilities has
        no more than one circuit's, since each factor shrinks the errors of the others.
        """
        return ONE_CIRCUIT_STDERR * sqrt(self.slices if self.layer.kind.parts > 1 else 1)

    def to_dict(self) -> dict[str, Any]:
        fields = _fields(self, "kind", "shape", *_TOTALS, "slices", "stderr", "bound")
        return fields | {"templates": [each.to_dict() for each in self.templates]}

    def __repr__(self) -> str:
        return f"<LayerReport of {self.layer.source}: {_totals(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A whole program, with totals as in `LayerReport`. Print it, or show it in a notebook."""

    layers: tuple[LayerReport, ...]
    target: Target

    @property
    def qubits(self) -> int:
        """Of the widest circuit."""
        return max(layer.qubits for layer in self.layers)

    @property
    def circuits(self) -> int:
        return sum(layer.circuits for layer in self.layers)

    @property
    def two_qubit_gates(self) -> int:
        return sum(layer.two_qubit_gates for layer in self.layers)

    @property
    def duration_ns(self) -> float:
        return max(layer.duration_ns for layer in self.layers)

    @property
    def signal(self) -> float:
        return prod(layer.signal for layer in self.layers)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to run this program on its target."""
        found = []
        if self.signal < NO_SIGNAL:
            found.append(
                f"Device noise leaves no signal on {self.target.name}: by our estimate, "
                f"{percent(self.signal)} of the outputs' contrast survives. Use a smaller model."
            )
        if self.target.device is not None and self.duration_ns > MAX_CIRCUIT_NS:
            whole = isinstance(self.layers[0].layer.source, BoltzmannMachine)
            found.append(
                f"A circuit lasts {self.duration_ns / 1000:,.1f} µs, and Quantum Engine allows "
                f"about {MAX_CIRCUIT_NS // 1000} µs. "
                f"{'A larger tolerance' if whole else 'A lower max_qubits'} shortens it."
            )
        return tuple(found)

    @property
    def notes(self) -> tuple[str, ...]:
        """What is computed classically, and what the estimates rest on."""
        found = []
        if any(layer.slices > 1 for layer in self.layers):
            found.append("Tiles that split the visibles are multiplied classically.")
        if isinstance(source := self.layers[0].layer.source, BoltzmannMachine):
            side = "h" if source.shape[1] <= source.shape[0] else "v"
            found.append(f"The circuit loads a P({side}) that was computed classically.")
        if not self.target.calibrated:
            found.append(f"{self.target.name} has no calibration: error figures are typical ones.")
        return tuple(found)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as values that `json.dumps` takes."""
        return {
            "target": self.target.name,
            **_fields(self.target, "gate", "calibrated"),
            **_fields(self, *_TOTALS, "warnings", "notes"),
            "layers": [layer.to_dict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        return f"<Report for {self.target.name}: {_totals(self)}>"

    def __str__(self) -> str:
        from qrbm_compile.output.summary import as_text, describe

        return as_text(describe(self))

    def _repr_html_(self) -> str:
        from qrbm_compile.output.summary import as_html, describe

        return as_html(describe(self))


def report(layers: tuple[CompiledLayer, ...], target: Target) -> Report:
    return Report(tuple(map(LayerReport, layers)), target)


def unit_names(source: Any) -> list[str]:
    """The name of each output of a layer or Boltzmann machine."""
    n, m = source.shape
    visible = [f"v{i}" for i in range(n)] if isinstance(source, BoltzmannMachine) else []
    return visible + [f"h{j}" for j in range(m)]


_TOTALS = "qubits", "circuits", "two_qubit_gates", "duration_ns", "signal"


def _fields(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _totals(part: Report | LayerReport) -> str:
    return (
        f"{counted(part.circuits, 'circuit')}, {counted(part.qubits, 'qubit')}, "
        f"{counted(part.two_qubit_gates, 'two-qubit gate')}, signal {percent(part.signal)}"
    )


def _gate_name(name: str, width: int, native: str | None) -> str:
    if native:
        return "PhasedXZ" if width == 1 else _GATE_NAMES[native]
    name = ("C" * (width - 1) if width <= 3 else "Cⁿ") + name.capitalize()
    return _CONTROLLED_NAMES.get(name, name)


def _cost(gate: Gate) -> int:
    if gate.name == "ry":
        return 1 << (len(gate.wires) - 1)
    return 6 if len(gate.wires) > 2 else 1
