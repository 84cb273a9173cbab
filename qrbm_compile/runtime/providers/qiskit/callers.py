"""The two ways to run circuits in Qiskit and read their bits: by a sampler, or by a backend."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.passes.bind import MEASUREMENT_KEY
from qrbm_compile.runtime.providers.base import UnreadableAnswer
from qrbm_compile.support.bits import Bits
from qrbm_compile.target.vendors import derives_from

_MOST_ROUNDED_AWAY = 0.05  # IonQ's counts are rounded shares, and may not add up to the shots.
_QISKITS_OWN = "qiskit", "qiskit_aer", "qiskit_ibm_runtime"


class Pub(NamedTuple):
    """A circuit, and a row of values for its parameters in their order for each time it runs."""

    circuit: QuantumCircuit
    values: Floats


class Shape(NamedTuple):
    """Of the bits that a sweep should give."""

    rows: int
    shots: int
    bits: int


@dataclass(frozen=True)
class SamplerCaller:
    sampler: Any
    backend: Any  # The sampler's, or None if it names none.

    @property
    def options(self) -> Mapping[str, Any]:
        return getattr(getattr(self.sampler, "options", None), "run_options", None) or {}

    def send(self, sweeps: Sequence[Pub], shots: int) -> Any:
        pubs = [(circuit, {tuple(circuit.parameters): values}) for circuit, values in sweeps]
        return self.sampler.run(pubs, shots=shots)

    def read(self, result: Any, shapes: Sequence[Shape], rng: np.random.Generator) -> list[Bits]:
        return [each.data[MEASUREMENT_KEY].to_bool_array(order="little") for each in result]


@dataclass(frozen=True)
class BackendCaller:
    """Reads counts, since vendors give their shots in hexadecimal, in binary, or not at all."""

    backend: Any
    options: Mapping[str, Any] = field(default_factory=dict)

    def send(self, sweeps: Sequence[Pub], shots: int) -> Any:
        circuits = [circuit.assign_parameters(row) for circuit, values in sweeps for row in values]
        options = {**self.options, "shots": shots}
        if derives_from(self.backend, "qiskit_braket_provider") and self.backend.qubit_labels:
            options["verbatim"] = True  # Otherwise Braket chooses the qubits anew.
        return self.backend.run(circuits, **options)

    def read(self, result: Any, shapes: Sequence[Shape], rng: np.random.Generator) -> list[Bits]:
        tables = result.get_counts()
        tables = tables if isinstance(tables, list) else [tables]
        try:
            if len(tables) != sum(shape.rows for shape in shapes):
                raise ValueError(f"there are counts for {len(tables)} circuits")
            remaining = iter(tables)
            return [
                np.array([_shots(next(remaining), shape, rng) for _ in range(shape.rows)])
                for shape in shapes
            ]
        except ValueError as fault:
            answer = json.dumps(tables, default=int).encode()
            raise UnreadableAnswer(f"The counts do not fit the job: {fault}.", answer) from None


Caller = SamplerCaller | BackendCaller


def caller_for(thing: Any) -> Caller:
    if isinstance(thing, BackendV2):
        return BackendCaller(thing)
    if not isinstance(thing, BaseSamplerV2):
        raise QRBMError(
            f"To run on Qiskit, pass a BackendV2 or a BaseSamplerV2, not a {type(thing).__name__}."
        )
    if type(thing) is StatevectorSampler:  # An integer seed repeats its draws in every row.
        return SamplerCaller(StatevectorSampler(seed=np.random.default_rng(thing.seed)), None)
    # The interface has no way to ask for the backend. It is a property, a method or an attribute.
    backend = getattr(thing, "backend", None) or getattr(thing, "_backend", None)
    backend = backend() if callable(backend) else backend
    if not isinstance(backend, BackendV2):
        return SamplerCaller(thing, None)
    # These samplers misread vendors' shots, or hide the jobs' ids, so their backends are called.
    if isinstance(thing, BackendSamplerV2) and (is_stock(thing) or not is_stock(backend)):
        seed = thing.options.seed_simulator
        seeded = {} if seed is None else {"seed_simulator": seed}
        return BackendCaller(backend, {**seeded, **(thing.options.run_options or {})})
    if derives_from(thing, "qiskit_braket_provider"):
        return BackendCaller(backend, thing._options)
    if derives_from(thing, "qiskit_aqt_provider"):
        return BackendCaller(backend)
    return SamplerCaller(thing, backend)


def is_stock(thing: Any) -> bool:
    """Whether its `run` is that of Qiskit, Aer or IBM's client, and not a subclass's own."""
    return str(getattr(thing.run, "__module__", "")).partition(".")[0] in _QISKITS_OWN


def _shots(counts: Mapping[str, int], shape: Shape, rng: np.random.Generator) -> Bits:
    """One circuit's shots, in random order, as counts would otherwise come sorted by outcome."""
    outcomes = [int(key.replace(" ", ""), 16 if key.startswith("0x") else 2) for key in counts]
    total = sum(counts.values())
    if total < (1 - _MOST_ROUNDED_AWAY) * shape.shots:
        raise ValueError(f"a circuit has {total:,} shots of {shape.shots:,}")
    if max(outcomes) >> shape.bits:
        raise ValueError(f"an outcome has more than {shape.bits} bits")
    bits = np.array([[outcome >> bit & 1 for bit in range(shape.bits)] for outcome in outcomes])
    order = rng.permutation(np.repeat(np.arange(len(outcomes)), list(counts.values())))
    return np.asarray(bits[np.resize(order, shape.shots)], bool)
