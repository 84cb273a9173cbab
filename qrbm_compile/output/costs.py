"""What a program costs: qubits, gates, depth, duration and error, by layer and by stage.

Everything is counted from templates, so a layer of a million circuits costs no more than one.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from math import ceil, isnan, prod, sqrt
from typing import Any

import cirq

from qrbm_compile.compiled import CompiledLayer, CompiledNetwork, TileGroup
from qrbm_compile.ir import BoltzmannMachine
from qrbm_compile.output.counts import Counts
from qrbm_compile.passes import cost_model
from qrbm_compile.passes.estimate import Faults
from qrbm_compile.passes.forecast import LayerForecast, output_error, probes
from qrbm_compile.passes.stages import STAGES
from qrbm_compile.passes.tolerance import predicted_errors
from qrbm_compile.planning.advice import warnings_for
from qrbm_compile.planning.choice import plan
from qrbm_compile.planning.plan import Plan
from qrbm_compile.support.choices import Mitigation, Stage
from qrbm_compile.support.words import counted
from qrbm_compile.target import Target

_TOTALS = "qubits", "circuits", "two_qubit_gates", "duration_ns", "signal", "output_error"


@dataclass(frozen=True, eq=False, repr=False)
class TemplateReport:
    """The circuit that a group of tiles shares. Units are numbered within the tile."""

    group: TileGroup

    @property
    def construction(self) -> str:
        return self.group.stages.construction.name

    @property
    def copies(self) -> int:
        """How often the construction stands in the circuit, side by side."""
        return len(self.group.stages.copies)

    @property
    def shape(self) -> tuple[int, int]:
        """The inputs of one copy, and the units of all."""
        n, m = self.group.stages.construction.shape
        return n, m * self.copies

    @property
    def circuits(self) -> int:
        return len(self.group)

    @property
    def frames(self) -> int:
        return self.group.frames

    @property
    def faults(self) -> Faults:
        return self.group.stages.faults

    @property
    def signal(self) -> float:
        return float(self.group.stages.forecast.signal.mean())

    @cached_property
    def stages(self) -> dict[Stage, Counts]:
        stages = self.group.stages
        native = stages.target.native_gate.label
        return {stage: Counts.of(stages.at(stage)[0], native) for stage in STAGES}

    @property
    def start(self) -> list[tuple[str, cirq.Qid]]:
        """Where each visible is prepared, and where each other unit takes its first rotation."""
        stages = self.group.stages
        logical, qubits = stages.logical, stages.target.qubits
        first_slot = {g.wires[-1]: g.slot for g in reversed(logical.gates) if g.slot is not None}
        place = {gate.slot: qubits[gate.wires[-1]] for gate in stages.routed.gates}
        names = [f"v{i}" for i in stages.construction.carried] * self.copies
        measured = zip(self.end, logical.measured, strict=True)
        others = [(name, wire) for (name, _), wire in measured if wire not in logical.inputs]
        visible = zip(names, self.group.input_qubits, strict=True)
        return [*visible, *((name, place[first_slot[wire]]) for name, wire in others)]

    @property
    def end(self) -> list[tuple[str, cirq.Qid]]:
        """Where each unit is measured, in the order of the bits."""
        return list(zip(self.group.source.unit_names, self.group.output_qubits, strict=False))

    def to_dict(self) -> dict[str, Any]:
        return {
            **_fields(self, "shape", "circuits", "construction", "copies", "frames", "signal"),
            **_fields(self.faults, "duration_ns", "error"),
            "faults": _fields(self.faults, "gates", "idling", "readout"),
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
    run: "Costs"
    forecast: LayerForecast

    @cached_property
    def templates(self) -> tuple[TemplateReport, ...]:
        return tuple(map(TemplateReport, self.layer.groups))

    @property
    def commonest(self) -> TemplateReport:
        return max(self.templates, key=lambda each: each.circuits)

    @property
    def kind(self) -> str:
        return self.layer.source.kind

    @property
    def shape(self) -> tuple[int, int]:
        return self.layer.source.shape

    @property
    def units(self) -> int:
        """Those that are measured. No output depends on the others."""
        return len(self.layer.units)

    @property
    def weights(self) -> int:
        """Those that exist, of the units in use."""
        mask, (n, m) = self.layer.source.mask, self.shape
        return n * min(m, self.units) if mask is None else int(mask[:, self.layer.units].sum())

    @property
    def bound(self) -> float:
        """A proven bound on the total variation distance that a tolerance has cost."""
        return self.layer.bound

    @property
    def qubits(self) -> int:
        return max((len(group.stages.native.wires) for group in self.layer.groups), default=0)

    @property
    def circuits(self) -> int:
        return sum(each.circuits for each in self.templates)

    @property
    def two_qubit_gates(self) -> int:
        return sum(len(group) * group.stages.native.entanglers for group in self.layer.groups)

    @property
    def duration_ns(self) -> float:
        """Of the longest circuit."""
        return max((each.faults.duration_ns for each in self.templates), default=0.0)

    @property
    def slices(self) -> int:
        """Into how many the visibles are split. An output is the product of a factor from each."""
        return int(self.layer.slices.max(initial=1))

    @property
    def signal(self) -> float:
        """The share of an average output's contrast that survives this layer's device noise."""
        return self.forecast.signal

    @property
    def output_error(self) -> float:
        """The predicted mean absolute error of the outputs, were the inputs exact.

        A Boltzmann machine's outputs are its moments.
        """
        return self.error_under(self.run.mitigation)

    @property
    def stderr(self) -> float:
        """About the largest standard error that the shots leave in an output, before mitigation."""
        return 0.5 / sqrt(self.run.shots) * self.layer.kind.shot_noise(self.slices)

    def error_under(self, mitigation: str) -> float:
        return self.forecast.error(mitigation, self.run.shots, self.run.rows)

    def to_dict(self) -> dict[str, Any]:
        names = "kind", "shape", "units", "weights", *_TOTALS, "slices", "stderr", "bound"
        return _fields(self, *names) | {"templates": [each.to_dict() for each in self.templates]}

    def __repr__(self) -> str:
        return f"<LayerReport of {self.layer.source}: {_totals(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Costs:
    """A whole program, with totals as in `LayerReport`, in a run of this many shots and rows."""

    program: CompiledNetwork
    shots: int
    rows: int
    asked_mitigation: Mitigation = "auto"

    @cached_property
    def layers(self) -> tuple[LayerReport, ...]:
        return tuple(
            LayerReport(layer, self, probe.forecast((g.stages, g.grid) for g in layer.groups))
            for layer, probe in zip(self.program.layers, probes(self.program.network), strict=True)
        )

    @cached_property
    def plan(self) -> Plan:
        """What a run of this size sends to the target, and its price."""
        rows = self.rows if self.program.network.input_width else 1
        return plan(self.program, rows, self.shots, mitigation=self.asked_mitigation)

    @property
    def target(self) -> Target:
        return self.program.target

    @property
    def joint(self) -> bool:
        return self.program.joint

    @cached_property
    def covariance_error(self) -> float | None:
        """The one that is predicted for a Boltzmann machine's samples, without shot noise."""
        if not isinstance(machine := self.program.network, BoltzmannMachine):
            return None
        error = predicted_errors(machine, self.program.groups[0].stages).covariance
        return None if isnan(error) else error

    @property
    def tolerance(self) -> float:
        """The one that was given, or the one that "auto" chose."""
        asked = self.program.options["tolerance"]
        return ceil(1e4 * self.layers[0].bound) / 1e4 if asked == "auto" else float(asked)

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

    @cached_property
    def output_errors(self) -> dict[str, float]:
        """The predicted mean absolute error of the network's outputs, under each mitigation."""
        forecasts, shots = self._forecasts, [self.shots] * len(self.layers)
        names = forecasts[0].mitigations
        return {name: output_error(forecasts, name, shots, self.rows) for name in names}

    @property
    def mitigation(self) -> str:
        """The one that was asked for, or else the one that suits these circuits best."""
        if self.asked_mitigation in self.output_errors:
            return self.asked_mitigation
        return cost_model.best_mitigation(self.output_errors, self.target)

    @property
    def output_error(self) -> float:
        return self.output_errors[self.mitigation]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to run this program on its target, each with what would help."""
        shots = [self.shots] * len(self.layers)
        return warnings_for(self.program, self._forecasts, self.mitigation, shots, self.rows)

    @property
    def _forecasts(self) -> list[LayerForecast]:
        return [layer.forecast for layer in self.layers]

    @property
    def notes(self) -> tuple[str, ...]:
        """What was chosen or computed classically, and what the estimates rest on."""
        found = [note for each in self.program.layers for note in each.kind.notes(each.source)]
        if self.program.options["tolerance"] == "auto":
            found.append(
                f"On {self.target.name}, the tolerance with the least predicted error is "
                f"{self.tolerance:g}."
            )
        if self.covariance_error is not None:
            found.append(
                f"Samples are predicted to have a covariance error of {self.covariance_error:.2f}, "
                "where independent units have 1."
            )
        if any(layer.slices > 1 for layer in self.layers):
            found.append("Tiles that split the visibles are multiplied classically.")
        if not self.target.calibrated:
            found.append(f"{self.target.name} has no calibration: error figures are typical ones.")
        return tuple(found)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as values that `json.dumps` takes."""
        return {
            "target": self.target.name,
            **_fields(self.target, "gate", "calibrated"),
            **_fields(self, "joint", "tolerance", *_TOTALS, "shots", "mitigation", "output_errors"),
            **_fields(self, "warnings", "notes", "rows", "covariance_error"),
            **_fields(self.plan, "cost", "unit"),
            "layers": [layer.to_dict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        return f"<Report for {self.target.name}: {_totals(self)}>"


def _fields(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _totals(part: Costs | LayerReport) -> str:
    return (
        f"{counted(part.circuits, 'circuit')}, {counted(part.qubits, 'qubit')}, "
        f"{counted(part.two_qubit_gates, 'two-qubit gate')}, output error {part.output_error:.3f}"
    )
