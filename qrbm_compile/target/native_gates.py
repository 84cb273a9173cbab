"""The two-qubit gates that a target can have as its native one, with all that we know of each.

Routed circuits meet on a coupler in three ways, which cost this many native gates:

                                 CZ   √iSWAP   SYC
    touch  ─●─      CNOT          1      2      2
    pass   ─X─●─    CNOT, SWAP    2      2      3
    swap   ─●─X─●─  SWAP          3      3      3
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import cirq
import cirq_google

from qrbm_compile.ir.one_qubit import HADAMARD, IDENTITY, PHASE, OneQubitGate, merge
from qrbm_compile.target.spelling import choose

# The one-qubit gates on both wires before, between and after a few native gates.
Block = tuple[tuple[OneQubitGate, OneQubitGate], ...]


class Blocks(NamedTuple):
    touch: Block  # CZ
    cnot_swap: Block  # CZ, then SWAP
    swap: Block


class GateCounts(NamedTuple):
    touch: int
    cnot_swap: int
    swap: int


@dataclass(frozen=True, eq=False)
class NativeGate:
    name: str  # In target files and options.
    label: str  # In reports.
    gate: cirq.Gate
    metric: str  # In the names of Google's calibration metrics.
    qasm: str  # Its definition up to a global phase, if OpenQASM's standard headers lack it.
    decompose: Callable[[], Blocks]

    @cached_property
    def blocks(self) -> Blocks:
        return self.decompose()

    @cached_property
    def costs(self) -> GateCounts:
        return GateCounts(*(len(block) - 1 for block in self.blocks))

    @property
    def per_weight(self) -> float:
        """The gates that a ladder spends on a weight: half are touches, and half are passes."""
        return (self.costs.touch + self.costs.cnot_swap) / 2


def _product(*gates: OneQubitGate) -> OneQubitGate:
    return reduce(merge, gates)


_I, _H, _S = IDENTITY, HADAMARD, PHASE
_Z = _product(_S, _S)
_X = _product(_H, _Z, _H)


def _from_cz() -> Blocks:
    # The Z around a pass's second CZ reverses the coupler's stray exchange, which echoes it.
    return Blocks(
        touch=((_I, _I), (_I, _I)),
        cnot_swap=((_H, _H), (_product(_H, _Z), _H), (_product(_Z, _H), _H)),
        swap=((_I, _H), (_H, _H), (_H, _H), (_I, _H)),
    )


def _from_sqrt_iswap() -> Blocks:
    # √iSWAP is exp(iπ(XX + YY)/8). An X reverses its YY, and `cycle` permutes X, Y and Z.
    cycle, s_dagger = _product(_H, _S), _product(_Z, _S)
    return Blocks(
        touch=((_H, _H), (_X, _I), (_product(_X, _H, _S), cycle)),
        cnot_swap=((_I, _I), (_I, _I), (s_dagger, s_dagger)),
        swap=((_I, _I), *[(cycle, cycle)] * 3),
    )


def _from_syc() -> Blocks:
    # SWAP = (S ⊗ S) · SYC · CZ^(−5/6).
    return Blocks(
        touch=_cz_power_from_syc(1),
        cnot_swap=(*_cz_power_from_syc(1 / 6), (_S, _S)),
        swap=(*_cz_power_from_syc(-5 / 6), (_S, _S)),
    )


def _cz_power_from_syc(exponent: float) -> Block:
    a, b = cirq.LineQubit.range(2)
    phase = cirq.CZPowGate(exponent=exponent)
    layers: list[dict[cirq.Qid, OneQubitGate]] = [{a: _I, b: _I}]
    for step in cirq.decompose_cphase_into_two_fsim(
        phase, fsim_gate=cirq_google.SYC, qubits=(a, b)
    ):
        if len(step.qubits) == 2:
            layers.append({a: _I, b: _I})
        elif step.qubits:
            (qubit,) = step.qubits
            layers[-1][qubit] = merge(layers[-1][qubit], OneQubitGate(cirq.unitary(step) + 0j))
    return tuple((layer[a], layer[b]) for layer in layers)


NATIVE_GATES = {
    native.name: native
    for native in (
        NativeGate("cz", "CZ", cirq.CZ, "cz", "", _from_cz),
        NativeGate(
            "sqrt_iswap",
            "√iSWAP",
            cirq.SQRT_ISWAP,
            "sqrt_iswap",
            "gate sqrt_iswap a, b { rx(pi/2) a; rx(pi/2) b; cx a, b; rx(-pi/4) a; rz(-pi/4) b; "
            "cx a, b; rx(-pi/2) a; rx(-pi/2) b; }",
            _from_sqrt_iswap,
        ),
        NativeGate(
            "syc",
            "SYC",
            cirq_google.SYC,
            "sycamore",
            "gate syc a, b { rz(-pi/12) a; rz(-pi/12) b; cx a, b; rz(-5*pi/12) b; cx b, a; "
            "cx a, b; }",
            _from_syc,
        ),
    )
}


def gate_name(gate: object) -> str:
    """The name of a native gate that is given by any spelling, or as a Cirq gate."""
    for native in NATIVE_GATES.values():
        if gate == native.gate:
            return native.name
    aliases = {native.metric: name for name, native in NATIVE_GATES.items()}
    return choose(gate, NATIVE_GATES, "gate", aliases=aliases)
