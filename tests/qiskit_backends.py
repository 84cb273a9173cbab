"""Small Qiskit backends of our own making, with and without a queue, and a recording sampler."""

from itertools import combinations

import numpy as np
from qiskit.circuit import Gate, Measure, Parameter, library
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2, JobStatus, JobV1, Options
from qiskit.quantum_info import Statevector
from qiskit.result import Result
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


class JobNotFound(Exception):
    pass


class Cloud(Chip):
    """A vendor's backend. It samples without noise, and its `jobs` may be shared with another.

    Its per-shot memory is "binary", as IonQ's, IQM's and AQT's is, or None.
    """

    def __init__(self, target, jobs=None, memory="binary"):
        super().__init__(target, "cloud")
        self.jobs, self.memory = {} if jobs is None else jobs, memory
        self.on_call = lambda request: None

    def run(self, circuits, shots, **_):
        self.on_call("run")
        job = CloudJob(self, f"id-{len(self.jobs)}", circuits, shots)
        self.jobs[job.job_id()] = job
        return job

    def retrieve_job(self, id):
        if id not in self.jobs:
            raise JobNotFound(id)
        self.jobs[id].cloud = self
        return self.jobs[id]


class CloudJob(JobV1):
    submit = None

    def __init__(self, cloud, id, circuits, shots):
        super().__init__(cloud, id)
        self.cloud, self.circuits, self.shots, self.state = cloud, circuits, shots, JobStatus.DONE

    def status(self):
        self.cloud.on_call("status")
        return self.state

    def cancel(self):
        self.state = JobStatus.CANCELLED

    def result(self):
        self.cloud.on_call("result")
        rng, results = np.random.default_rng(list(self.job_id().encode())), []
        for circuit in self.circuits:
            counts = enumerate(rng.multinomial(self.shots, distribution(circuit) * (1 - 1e-9)))
            counts = {f"{k:0{circuit.num_clbits}b}"[::-1]: int(n) for k, n in counts if n}
            data = {"counts": counts}
            if self.cloud.memory:
                data["memory"] = [key for key, n in counts.items() for _ in range(n)]
            results.append({"shots": self.shots, "success": True, "data": data})
        return Result.from_dict({"results": results, "success": True})


class Recorder(BaseSamplerV2):
    """Samples without noise, and keeps each circuit with its values and shots."""

    def __init__(self, backend=None):
        self.backend, self.pubs = backend, []
        self._sampler = StatevectorSampler(seed=np.random.default_rng(0))

    def run(self, pubs, *, shots=None):
        pubs = [SamplerPub.coerce(pub, shots) for pub in pubs]
        self.pubs += pubs
        return self._sampler.run(pubs)
