"""A chip as data: a coupling graph with one native gate and a calibration."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import cirq
import cirq_google
import networkx as nx
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Indices
from qrbm_compile.target.calibration import TYPICAL, TYPICAL_DURATIONS, Calibration
from qrbm_compile.target.job_limits import JobLimits
from qrbm_compile.target.native_gates import NATIVE_GATES, NativeGate, gate_name
from qrbm_compile.target.price import Price
from qrbm_compile.target.spelling import as_coupler, as_qubit, is_coupler, listed
from qrbm_compile.target.vendors import derives_from

MAX_QUBITS = 10_000
MAX_COUPLERS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Hardware:
    """A chip's usable qubits, sorted, and its usable couplers as sorted pairs of their indices."""

    name: str
    description: str
    qubits: tuple[cirq.Qid, ...]
    couplers: tuple[tuple[int, int], ...]
    gate: str
    calibration: Calibration
    price: Price = field(default_factory=Price)
    limits: JobLimits = field(default_factory=JobLimits)
    device: cirq_google.GridDevice | None = None
    processor: str | None = None  # The virtual processor of cirq-google that this is a part of.
    whole: "Hardware | None" = None  # The chip before dead or excluded parts were left out.
    qiskit_target: Any = None  # The instructions of the Qiskit backend that this is a part of.

    @classmethod
    def from_graph(cls, graph: nx.Graph, gate: str = "cz", *, name: str = "graph") -> Self:
        """From a graph whose nodes are Cirq qubits, integers or (row, column) pairs."""
        if not isinstance(graph, nx.Graph):
            raise QRBMError(f"Expected a networkx.Graph of qubits, not {type(graph).__name__}.")
        check_size(len(graph), graph.number_of_edges())
        qubits = sorted({as_qubit(node) for node in graph})
        if len(qubits) < len(graph):
            raise QRBMError("Two nodes of the graph name the same qubit.")
        index = {qubit: number for number, qubit in enumerate(qubits)}
        ends = ((index[a], index[b]) for a, b in map(as_coupler, graph.edges()))
        couplers = sorted({(min(pair), max(pair)) for pair in ends})
        calibration = Calibration.filled({}, qubits=len(qubits), couplers=len(couplers))
        return cls(name, "", tuple(qubits), tuple(couplers), gate_name(gate), calibration)

    @property
    def native_gate(self) -> NativeGate:
        return NATIVE_GATES[self.gate]

    @property
    def two_qubit_gate(self) -> cirq.Gate:
        return self.native_gate.gate

    @property
    def calibrated(self) -> bool:
        """Whether any error figure is the chip's own, and not merely typical."""
        return bool(TYPICAL.keys() - TYPICAL_DURATIONS.keys() - set(self.calibration.assumed))

    @cached_property
    def ideal(self) -> bool:
        """Whether every error is zero."""
        c = self.calibration
        rates = c.coupler_error, c.coupler_theta, c.coupler_phi, c.gate_error, c.readout_error
        return not any(np.any(rate) for rate in (*rates, 1 / c.t1_ns, 1 / c.tphi_ns))

    @cached_property
    def coupled_qubits(self) -> tuple[tuple[cirq.Qid, cirq.Qid], ...]:
        """The couplers as pairs of Cirq qubits."""
        return tuple((self.qubits[a], self.qubits[b]) for a, b in self.couplers)

    @cached_property
    def coupler_ends(self) -> Indices:
        """`couplers` as an array of two rows: the first ends, and the second ends."""
        return np.array(self.couplers, dtype=int).reshape(-1, 2).T

    @property
    def graph(self) -> nx.Graph:
        """A new graph of the Cirq qubits."""
        graph = nx.empty_graph(self.qubits)
        graph.add_edges_from(self.coupled_qubits)
        return graph

    def qubit_index(self, qubit: object) -> int:
        """Where a qubit stands in `qubits`. It may be written `4,5`, `4_5` or `q(4, 5)`."""
        named = cirq.NamedQubit(qubit) if isinstance(qubit, str) else None
        found = named if named in self._qubit_indices else as_qubit(qubit)
        if found not in self._qubit_indices:
            raise QRBMError(
                f"The target {self.name} has no usable qubit {found}. "
                f"Its qubits run from {self.qubits[0]} to {self.qubits[-1]}."
            )
        return self._qubit_indices[found]

    def coupler_index(self, coupler: object) -> int:
        """Where a coupler stands in `couplers`. It may be a pair of qubits, or `4,5-4,6`."""
        a, b = sorted(map(self.qubit_index, as_coupler(coupler)))
        if (a, b) not in self._coupler_indices:
            raise QRBMError(
                f"The target {self.name} has no usable coupler {self.qubits[a]}-{self.qubits[b]}."
            )
        return self._coupler_indices[a, b]

    def with_figures(self, figures: Mapping[str, Any]) -> Self:
        """The chip with these fields of a `Calibration`, and typical figures for the others."""
        sizes = {"qubits": len(self.qubits), "couplers": len(self.couplers)}
        return replace(self, calibration=Calibration.filled(figures, **sizes))

    def without(self, qubits: Iterable[object] = (), couplers: Iterable[object] = ()) -> Self:
        """The chip less some parts. Couplers written `4,5-4,6` may stand among the qubits."""
        whole, parts = self.whole or self, listed(qubits)  # A part may be gone already.
        lost = {whole.qubits[whole.qubit_index(part)] for part in parts if not is_coupler(part)}
        cut = {
            whole.coupled_qubits[whole.coupler_index(part)]
            for part in [*filter(is_coupler, parts), *listed(couplers)]
        }
        return self._part(
            {index for index, qubit in enumerate(self.qubits) if qubit not in lost},
            {index for index, pair in enumerate(self.coupled_qubits) if pair in cut},
        )

    def restricted_to(self, qubits: Iterable[object]) -> Self:
        """Only these qubits, and the couplers between them."""
        return self._part({self.qubit_index(qubit) for qubit in listed(qubits)}, set())

    def _part(self, kept: Collection[int], lost_couplers: Collection[int]) -> Self:
        if not kept:
            raise QRBMError(f"No qubit of the target {self.name} is left.")
        renumbered = {old: new for new, old in enumerate(sorted(kept))}
        couplers = {
            index: (renumbered[a], renumbered[b])
            for index, (a, b) in enumerate(self.couplers)
            if a in kept and b in kept and index not in lost_couplers
        }
        if (len(kept), len(couplers)) == (len(self.qubits), len(self.couplers)):
            return self
        return replace(
            self,
            whole=self.whole or self,
            qubits=tuple(self.qubits[index] for index in renumbered),
            couplers=tuple(couplers.values()),
            calibration=self.calibration.select(qubits=list(renumbered), couplers=list(couplers)),
        )

    @cached_property
    def _qubit_indices(self) -> dict[cirq.Qid, int]:
        return {qubit: index for index, qubit in enumerate(self.qubits)}

    @cached_property
    def _coupler_indices(self) -> dict[tuple[int, int], int]:
        return {coupler: index for index, coupler in enumerate(self.couplers)}


def is_qiskit(thing: object) -> bool:
    """Whether its class derives from one of Qiskit's. Telling costs no import of Qiskit."""
    return derives_from(thing, "qiskit")


def check_size(qubits: int, couplers: int) -> None:
    """Refuse a chip that is empty or past the limits, before any work is spent on it."""
    if not 1 <= qubits <= MAX_QUBITS:
        raise QRBMError(f"A target has 1 to {MAX_QUBITS:,} qubits, not {qubits:,}.")
    if couplers > MAX_COUPLERS:
        raise QRBMError(f"A target has at most {MAX_COUPLERS:,} couplers, not {couplers:,}.")
