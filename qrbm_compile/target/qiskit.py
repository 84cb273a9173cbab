"""Targets from Qiskit's backends.

Every such target is compiled for CZ, on line qubits that keep the backend's numbers. CX, ECR and
an ion trap's MS and ZZ at full angle are CZ between one-qubit gates, which running folds in.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import cirq
import networkx as nx
import numpy as np
from qiskit import transpiler
from qiskit.circuit import Gate, ParameterExpression
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit.quantum_info import Operator

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.one_qubit import Matrix
from qrbm_compile.target import vendors
from qrbm_compile.target.calibration import MAX_ERROR, MIN_COHERENCE_NS
from qrbm_compile.target.hardware import Hardware, check_size

Part = tuple[int, ...]  # One qubit, or the two of a coupler.

# Gates that turn a qubit by a pulse, and do so by any angle with the help of virtual Z rotations.
_PULSES = "sx", "r", "gpi2", "rx", "ry", "u2", "u", "u3"
_FULL_ANGLES = math.pi / 2, 0.25  # In radians, and in IonQ's turns.
_H, _S = (np.array(cirq.unitary(gate), complex) for gate in (cirq.H, cirq.S))
_FROM_Z: list[Matrix] = [np.eye(2, dtype=complex), _H, _S @ _H]  # They turn Z into Z, X and Y.


@dataclass(frozen=True, eq=False)
class Entangler:
    """A backend's two-qubit gate, and the one-qubit unitaries that make a CZ of it."""

    gate: Gate
    before: tuple[Matrix, Matrix]
    after: tuple[Matrix, Matrix]


@dataclass(frozen=True, eq=False)
class Coupling:
    """How a backend entangles two qubits."""

    entangler: Entangler
    qubits: Part  # In the gate's own direction.
    properties: transpiler.InstructionProperties | None


def read_backend(source: object, *, name: str | None = None) -> Hardware:
    """The working qubits and couplers of a BackendV2 or its Target, with their figures."""
    isa = source.target if isinstance(source, BackendV2) else source
    if not isinstance(isa, transpiler.Target):
        raise QRBMError(f"Expected a Qiskit BackendV2 or its Target, not {type(source).__name__}.")
    name = name or getattr(source, "name", None) or isa.description or "qiskit"
    size = isa.num_qubits or 0
    check_size(size, math.comb(size, 2) if isa.qargs is None else 0)
    if getattr(getattr(isa, "iqm_dqa", None), "computational_resonators", None):
        raise QRBMError(
            f"{name} joins its qubits through a resonator, so each CZ needs MOVE gates, which "
            "this compiler does not make. Choose a chip with direct couplers, such as Garnet."
        )

    couplings = find_couplings(isa)
    pulse = next((gate for gate in _PULSES if gate in isa), None)
    if not (pulse and "measure" in isa and couplings):
        raise QRBMError(
            f"{name} has the instructions {', '.join(sorted(isa.operation_names))}. It needs "
            f"a measurement, one-qubit rotations ({', '.join(_PULSES)}), and a two-qubit gate "
            "that is CZ up to one-qubit gates: CZ, CX, ECR, or MS or ZZ at full angle."
        )
    pulses, readouts = _properties(isa, pulse), _properties(isa, "measure")
    entanglers = {pair: coupling.properties for pair, coupling in couplings.items()}
    # Qiskit gives average infidelities. The Pauli error in d dimensions is (d + 1) / d times that.
    errors: dict[str, dict[Part, Any]] = {
        "coupler_error": _errors(entanglers, 5 / 4),
        "gate_error": _errors(pulses, 3 / 2),
        "readout_error": _readout_errors(source, _errors(readouts, 1)),
    }
    working = _working(pulses, errors["gate_error"]) & _working(readouts, errors["readout_error"])
    couplers = _working(entanglers, errors["coupler_error"])
    live = [(a, b) for a, b in couplers if (a,) in working and (b,) in working]
    if not live:
        raise QRBMError(f"The calibration of {name} marks every coupler, or its qubits, as dead.")
    graph = nx.empty_graph(size)
    graph.add_edges_from(couplings)
    qubits = sorted(qubit for (qubit,) in working)
    chip = Hardware.from_graph(graph, name=name).restricted_to(qubits)
    chip = chip.without(couplers=couplings.keys() - live)

    pairs = [(qubits[a], qubits[b]) for a, b in chip.couplers]
    figures: dict[str, Any] = {
        field: [known[part] for part in (pairs if field == "coupler_error" else zip(qubits))]
        for field, known in errors.items()
        if known
    }
    figures |= _coherence(isa, qubits, calibrated=bool(figures))
    figures |= _durations(one_qubit_ns=pulses, two_qubit_ns=entanglers, readout_ns=readouts)
    gates = sorted({coupling.entangler.gate.name for coupling in couplings.values()})
    description = f"A Qiskit backend with {' and '.join(gates)} gates"
    chip = replace(chip.with_figures(figures), description=description, qiskit_target=isa)
    if source is isa:
        return chip
    return replace(chip, price=vendors.price_of(source), limits=vendors.limits_of(source))


def find_couplings(isa: transpiler.Target) -> dict[Part, Coupling]:
    """For each sorted pair of coupled qubits, the gate and direction with the least error."""
    options = [
        Coupling(entangler, qubits, properties)
        for entangler in _entanglers(isa)
        for qubits, properties in _properties(isa, entangler.gate.name).items()
    ]
    options.sort(key=lambda option: _error(option.properties))
    return {tuple(sorted(option.qubits)): option for option in reversed(options)}


def as_entangler(gate: Gate) -> Entangler | None:
    """None, unless the gate is a CZ between one-qubit gates."""
    try:
        unitary = Operator(gate).reverse_qargs().data  # Cirq's first qubit is the highest bit.
    except QiskitError:  # An opaque gate.
        return None
    for before in itertools.product(_FROM_Z, repeat=2):
        rest = cirq.unitary(cirq.CZ) @ np.linalg.inv(unitary @ np.kron(*before))
        if np.linalg.matrix_rank(rest.reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4), 1e-8) == 1:
            _, first, second = cirq.kron_factor_4x4_to_2x2s(rest)
            return Entangler(gate, (before[0], before[1]), (first, second))
    return None


def _entanglers(isa: transpiler.Target) -> list[Entangler]:
    """The CZ-like gates, with CZ itself first. Those with a free angle serve if none is fixed."""
    gates = [gate for gate in isa.operations if isinstance(gate, Gate) and gate.num_qubits == 2]
    gates.sort(key=lambda gate: ({"cz": 0, "cx": 1, "ecr": 1}.get(gate.name, 2), gate.name))
    fixed = [
        gate for gate in gates if not any(isinstance(p, ParameterExpression) for p in gate.params)
    ]
    free = (full for gate in gates if gate not in fixed for full in _at_full_angle(gate))
    return [*filter(None, map(as_entangler, fixed))] or [*filter(None, map(as_entangler, free))]


def _at_full_angle(gate: Gate) -> Iterator[Gate]:
    """The last parameter is the angle. Any before it are phases."""
    for angle in _FULL_ANGLES:
        full = gate.copy()
        full.params = [0.0] * (len(gate.params) - 1) + [angle]
        yield full


def _properties(isa: transpiler.Target, name: str) -> dict[Part, Any]:
    """An instruction's properties by its qubits. Under the key None it works on any."""
    if None not in isa[name]:
        return dict(isa[name])
    width = isa.operation_from_name(name).num_qubits
    return dict.fromkeys(itertools.combinations(range(isa.num_qubits), width), isa[name][None])


def _error(properties: transpiler.InstructionProperties | None) -> float:
    error = getattr(properties, "error", None)
    return math.inf if error is None or not error >= 0 else float(error)


def _errors(parts: Mapping[Part, Any], scale: float) -> dict[Part, float]:
    return {part: scale * _error(p) for part, p in parts.items() if _error(p) < math.inf}


def _working(parts: Collection[Part], errors: Mapping[Part, Any]) -> set[Part]:
    """A part without an error is dead, unless no part has one."""
    return {part for part in parts if not errors or np.max(errors.get(part, 1)) < MAX_ERROR}


def _readout_errors(source: object, means: Mapping[Part, float]) -> dict[Part, list[float]]:
    """A Target holds the mean of a qubit's two readout errors. IBM's backends also give each."""
    details: Any = source.properties() if hasattr(source, "properties") else None
    errors: dict[Part, list[float]] = {}
    for (qubit,), mean in means.items():
        known = details.qubit_property(qubit) if hasattr(details, "qubit_property") else {}
        both = [known.get(key, [mean])[0] for key in ("prob_meas1_prep0", "prob_meas0_prep1")]
        errors[(qubit,)] = both if mean < MAX_ERROR else [mean, mean]
    return errors


def _coherence(isa: transpiler.Target, qubits: list[int], *, calibrated: bool) -> dict[str, Any]:
    """A qubit without a time gets the chip's worst. With no times, the errors stand for all."""
    properties = isa.qubit_properties or [None] * isa.num_qubits

    def rates(field: str) -> Any:  # Per nanosecond.
        seconds = np.array([getattr(properties[q], field, None) or np.nan for q in qubits])
        return np.nan_to_num(1e-9 / seconds, nan=np.nanmax([0, *1e-9 / seconds]))

    decay, decoherence = rates("t1"), rates("t2")
    if not (calibrated or decay.any() or decoherence.any()):
        return {}
    both = np.clip([decay, decoherence - decay / 2], 0, 1 / MIN_COHERENCE_NS)
    with np.errstate(divide="ignore"):
        return dict(zip(("t1_ns", "tphi_ns"), 1 / both, strict=True))


def _durations(**fields: Mapping[Part, Any]) -> dict[str, float]:
    """The median of each, where the backend gives any."""
    return {
        field: round(1e9 * median(seconds), 3)
        for field, parts in fields.items()
        if (seconds := [p.duration for p in parts.values() if p and p.duration])
    }
