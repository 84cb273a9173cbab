"""The backend behind "simulator" and "qvm".

A circuit gets its noise once, and is cut into the parts that no gate joins. Each part is simulated
by the cheaper of two methods: its exact distribution (`density`), or qsim's state vector, which
takes one trajectory per shot if there is noise. Sweeps are cut into tasks, each with its own seed,
in a way that does not depend on the number of workers.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import cirq
import joblib
import networkx as nx
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.program import Program
from qrbm_compile.runtime import density
from qrbm_compile.runtime.backend import Backend, RunWarning
from qrbm_compile.runtime.job import Job, bits_of
from qrbm_compile.runtime.planning import Plan
from qrbm_compile.runtime.simulate.noise import with_noise
from qrbm_compile.support.bits import Bits, spans
from qrbm_compile.target.job_limits import JobLimits

MAX_QUBITS = 28  # In a state vector, of 2 GB.
MAX_NOISY_QUBITS = 22  # Where a thousand trajectories take minutes.

_TASK_SECONDS = 1.0
_LONG_SECONDS = 600
_WORKERS_BYTES = 2**33


@dataclass(frozen=True, eq=False)
class _Part:
    """Qubits that no gate joins to the others. Times are rough, and only steer choices."""

    columns: list[int]  # The places of its bits in the whole measurement.
    method: density.Contraction | cirq.Circuit  # A circuit is for qsim.
    row_seconds: float
    shot_seconds: float
    memory: int

    def seconds(self, shots: int) -> float:
        return self.row_seconds + shots * self.shot_seconds

    def sample(
        self, symbols: tuple[str, ...], values: Floats, shots: int, rng: np.random.Generator
    ) -> Bits:
        if isinstance(self.method, cirq.Circuit):
            from qsimcirq.qsim_simulator import QSimSimulator

            simulator = QSimSimulator(seed=int(rng.integers(2**32)))
            job = Job(self.method, symbols, values, shots)
            return bits_of(simulator.run_sweep(job.circuit, job.sweep, shots), job)
        outcomes = np.empty((len(values), shots), dtype=np.int32)
        for rows in spans(len(outcomes), self.method.batch):
            chances = self.method.distribution(symbols, values[rows], np.float32)
            for row, bounds in enumerate(chances.cumsum(axis=1, dtype=float), rows.start):
                outcomes[row] = bounds.searchsorted(rng.random(shots) * bounds[-1], "right")
        places = reversed(range(len(self.columns)))
        return np.stack([outcomes & 1 << place != 0 for place in places], axis=-1)


class Simulator(Backend):
    """Simulates in threads, which end with the process however that dies."""

    limits = JobLimits(shots=2**62, seconds=None)

    def __init__(self, *, noisy: bool, workers: int | None = None) -> None:
        self.is_device, self.is_noiseless, self._workers = noisy, not noisy, workers or -1
        self._prepared: dict[cirq.FrozenCircuit, list[_Part]] = {}

    @property
    def name(self) -> str:
        return "qvm" if self.is_device else "simulator"

    def start(self, program: Program, plan: Plan, seed: int, tick: Callable[[int], None]) -> None:
        self._noise_model = program.target.noise_model() if self.is_device else None
        self._seeds, self._tick = np.random.SeedSequence(seed), tick
        for load in plan.workloads:  # Before noise is added, which is slow on a wide circuit.
            _check_width(load.circuit, noisy=self.is_device)
        seconds = sum(
            count * rows * part.seconds(shots)
            for load in plan.workloads
            for (rows, shots), count in load.job_sizes.items()
            for part in self._parts(load.circuit, shots)
        )
        if seconds > _LONG_SECONDS:
            note = (
                f"This simulation needs roughly {seconds / 60:,.0f} minutes of one core. "
                "Fewer rows shorten it, and so may a lower max_qubits."
            )
            warnings.warn(note, RunWarning, stacklevel=4)

    def _parts(self, circuit: cirq.Circuit, shots: int) -> list[_Part]:
        if (key := circuit.freeze()) not in self._prepared:
            self._prepared[key] = _prepare(circuit, self._noise_model, shots)
        return self._prepared[key]

    def __call__(self, jobs: Iterable[Job], /) -> Iterator[Bits]:
        return map(self._run, jobs)

    def _run(self, job: Job) -> Bits:
        parts = self._parts(job.circuit, job.shots)
        most_rows = _TASK_SECONDS / sum(part.seconds(job.shots) for part in parts)
        # A row's shots are split only where that outweighs setting the row up again.
        setup = max(_TASK_SECONDS, 10 * sum(part.row_seconds for part in parts))
        most_shots = setup / sum(part.shot_seconds for part in parts)
        tasks = list(
            product(
                spans(len(job.values), int(most_rows) + 1), spans(job.shots, int(most_shots) + 1)
            )
        )
        room = _WORKERS_BYTES // max(part.memory for part in parts)
        workers = max(1, min(joblib.effective_n_jobs(self._workers), room))
        answers = joblib.Parallel(workers, prefer="threads", return_as="generator")(
            joblib.delayed(_simulate)(parts, job.symbols, job.values[rows], shots, seed)
            for (rows, shots), seed in zip(tasks, self._seeds.spawn(len(tasks)), strict=True)
        )
        width = sum(len(part.columns) for part in parts)
        bits = np.empty((len(job.values), job.shots, width), dtype=np.bool_)
        for task, answer in zip(tasks, answers, strict=True):
            bits[task] = answer
            self._tick(answer.size // width)
        return bits


def _simulate(
    parts: Sequence[_Part],
    symbols: tuple[str, ...],
    values: Floats,
    shots: slice,
    seed: np.random.SeedSequence,
) -> Bits:
    rng = np.random.default_rng(seed)
    bits = np.concatenate(
        [part.sample(symbols, values, shots.stop - shots.start, rng) for part in parts], axis=-1
    )
    return bits[..., np.argsort([column for part in parts for column in part.columns])]


def independent_parts(circuit: cirq.Circuit) -> Iterator[tuple[list[int], list[cirq.Operation]]]:
    """Each part that has measured qubits: their places in the measurement, and its operations."""
    operations = list(circuit.all_operations())
    end = next(i for i, op in enumerate(operations) if isinstance(op.gate, cirq.MeasurementGate))
    gates, measurement = operations[:end], operations[end]  # Only noise on other qubits follows.
    graph = nx.Graph(op.qubits for op in gates if len(op.qubits) == 2)
    graph.add_nodes_from(measurement.qubits)
    for qubits in nx.connected_components(graph):
        if columns := [i for i, qubit in enumerate(measurement.qubits) if qubit in qubits]:
            own = cirq.measure([measurement.qubits[i] for i in columns], key="part")
            yield columns, [*(op for op in gates if op.qubits[0] in qubits), own]


def _width(operations: Iterable[cirq.Operation]) -> int:
    return len({qubit for op in operations for qubit in op.qubits})


def _check_width(circuit: cirq.Circuit, *, noisy: bool) -> None:
    limit = MAX_NOISY_QUBITS if noisy else MAX_QUBITS
    for _, operations in independent_parts(circuit):
        width = _width(operations)
        if width > limit and density.contract(operations).peak > density.MAX_STATE:
            raise QRBMError(
                f"A circuit that entangles {width} qubits is too wide to simulate"
                f"{' with noise' * noisy}. Use the exact backend, or compile into tiles with "
                f"max_qubits (--max-qubits): {limit} always fits, and 12 is quick."
            )


def _prepare(circuit: cirq.Circuit, noise_model: cirq.NoiseModel | None, shots: int) -> list[_Part]:
    """Each part with its cheaper method. The constants are seconds, as measured on one core."""
    parts = []
    for columns, operations in independent_parts(with_noise(circuit, noise_model)):
        exact, width, size = density.contract(operations), _width(operations), len(operations)
        options = []
        if exact.peak <= density.MAX_STATE:
            options.append(
                _Part(columns, exact, 2e-9 * exact.work + 3e-7 * size, 5e-8, 12 * exact.peak)
            )
        if width <= (MAX_NOISY_QUBITS if noise_model else MAX_QUBITS):
            evolution = len(exact.blocks) * 2**width * 3e-10
            row, shot = (0.0, evolution + 4e-7 * size) if noise_model else (evolution, 5e-6)
            options.append(_Part(columns, cirq.Circuit(), row + 2e-4 * size, shot, 8 * 2**width))
        best = min(options, key=lambda part: part.seconds(shots))
        if best.method is not exact:  # Only now, since a noisy circuit is slow to build.
            best = replace(best, method=cirq.Circuit(operations[:-1], cirq.Moment(operations[-1])))
        parts.append(best)
    return parts
