"""Small Qiskit backends of our own making, and a sampler that records what it is given."""

from itertools import combinations

import numpy as np
from qiskit.circuit import Gate, Measure, Parameter, library
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2, Options
from qiskit.quantum_info import Statevector
from qiskit.transpiler import InstructionProperties, QubitProperties, Target

a, b, c = map(Parameter, "abc")
LADDER = [(0, 1), (2, 1), (2, 3), (5, 4), (5, 6), (7, 6), (0, 4), (5, 1), (2, 6), (7, 3)]
EVERY_PAIR = list(combinations(range(8), 2))
IBM = library.RZGate(a), library.SXGate(), library.XGate()


class MS(Gate):
    """An ion trap's Mølmer-Sørensen gate, with two phases and an angle, all in turns."""

    def __init__(self, *turns):
        super().__init__("ms", 2, turns)

    def __array__(self, dtype=None, copy=None):
        first, second, angle = (2 * np.pi * float(turns) for turns in self.params)
        axes = [np.array([[0, np.exp(-1j * p)], [np.exp(1j * p), 0]]) for p in (second, first)]
        return np.cos(angle / 2) * np.eye(4) - 1j * np.sin(angle / 2) * np.kron(*axes)


class GPI(Gate):
    """IonQ's π pulse about an axis in the XY plane, whose phase is in turns."""

    NAME, ANGLE = "gpi", np.pi

    def __init__(self, turns):
        super().__init__(self.NAME, 1, [turns])

    def __array__(self, dtype=None, copy=None):
        return library.RGate(self.ANGLE, 2 * np.pi * float(self.params[0])).to_matrix()


class GPI2(GPI):
    NAME, ANGLE = "gpi2", np.pi / 2


GATE_SETS = {
    "cz": (library.CZGate(), LADDER, IBM),
    "ecr": (library.ECRGate(), LADDER, IBM),
    "cx": (library.CXGate(), LADDER, [library.UGate(a, b, c)]),
    "cz with r": (library.CZGate(), LADDER, [library.RGate(a, b)]),
    "rxx": (library.RXXGate(a), EVERY_PAIR, [library.RZGate(a), library.RGate(a, b)]),
    "rzz": (library.RZZGate(np.pi / 2), EVERY_PAIR, [library.RZGate(a), library.RXGate(a)]),
    "ms": (MS(a, b, c), EVERY_PAIR, [library.RZGate(a), library.RYGate(a)]),
    "ms with gpi": (MS(a, b, c), EVERY_PAIR, [GPI(a), GPI2(a)]),
    "rxx with r": (library.RXXGate(a), EVERY_PAIR, [library.RGate(a, b)]),
}


def distribution(circuit):
    """By Qiskit's state vector, with the first classical bit the most significant."""
    measurements = [step for step in circuit.data if step.name == "measure"]
    measurements.sort(key=lambda step: -circuit.find_bit(step.clbits[0]).index)
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    return state.probabilities([circuit.find_bit(step.qubits[0]).index for step in measurements])


def isa(entangler=GATE_SETS["cz"][0], pairs=LADDER, rotations=IBM):
    target = Target(num_qubits=8, qubit_properties=[QubitProperties(100e-6, 80e-6)] * 8)
    singles = [(qubit,) for qubit in range(8)]
    for gate, parts, seconds, error in [
        (entangler, pairs, 70e-9, 0.004),
        (Measure(), singles, 1e-6, 0.05),
        *((rotation, singles, 30e-9, 0.0002) for rotation in rotations),
    ]:
        target.add_instruction(
            gate, {part: InstructionProperties(seconds, error) for part in parts}
        )
    return target


class Chip(BackendV2):
    max_circuits = run = target = None

    def __init__(self, target, name="chip"):
        super().__init__(name=name)
        self.target = target

    @classmethod
    def _default_options(cls):
        return Options(shots=1024)


class Recorder(BaseSamplerV2):
    """Samples without noise, and keeps each circuit with its values and shots."""

    def __init__(self, backend=None):
        self.backend, self.pubs = backend, []
        self._sampler = StatevectorSampler(seed=np.random.default_rng(0))

    def run(self, pubs, *, shots=None):
        pubs = [SamplerPub.coerce(pub, shots) for pub in pubs]
        self.pubs += pubs
        return self._sampler.run(pubs)
