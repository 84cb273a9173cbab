"""From H, Ry and CNOT to the target's native gate, with one merged gate in each gap of a wire.

A run of CNOTs on one coupler becomes one block, which costs this many native gates:

                  CZ   √iSWAP   SYC
    touch  ─●─     1      2      2
    pass   ─●─X─   2      2      3       an iSWAP, up to one-qubit gates
    swap   ─●─X─●─ 3      3      3
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import cirq
import cirq_google

from qrbm_compile.passes.local import HADAMARD, IDENTITY, RY, Local, merge
from qrbm_compile.passes.template import Gate, Template
from qrbm_compile.target import GateName


class Costs(NamedTuple):
    touch: int
    passing: int
    swap: int


COSTS: dict[GateName, Costs] = {
    "cz": Costs(1, 2, 3),
    "sqrt_iswap": Costs(2, 2, 3),
    "syc": Costs(2, 3, 3),
}

# The one-qubit gates on both wires before, between and after a block's native gates.
Block = list[tuple[Local, Local]]


def lower(routed: Template, native: GateName) -> Template:
    gates: list[Gate] = []
    waiting: dict[int, Local] = defaultdict(lambda: IDENTITY)
    slots: dict[int, int] = {}

    def flush(wire: int, last: Local) -> None:
        local = merge(waiting.pop(wire, IDENTITY), last)
        if local is not IDENTITY:
            gates.append(Gate("local", (wire,), slots.pop(wire, None), local))

    for (name, wires, slot, _), cnots in _runs(routed.gates):
        if name == "x":
            a, b = wires
            *layers, closing = _block(native, cnots)
            entangler = Gate("native", wires)
            for on_a, on_b in layers:
                flush(a, on_a)
                flush(b, on_b)
                gates.append(entangler)
            waiting[a], waiting[b] = closing
        else:
            waiting[wires[0]] = merge(waiting[wires[0]], HADAMARD if name == "h" else RY)
            if slot is not None:
                slots[wires[0]] = slot
    for wire in routed.measured:  # What still waits on the other wires no longer matters.
        flush(wire, IDENTITY)
    return Template(tuple(gates), routed.inputs, routed.measured)


def _runs(gates: tuple[Gate, ...]) -> list[tuple[Gate, int]]:
    """Each gate with 1, but CNOTs that go back and forth as the first with their number."""
    runs: list[tuple[Gate, int]] = []
    reverse: tuple[int, ...] = ()
    for gate in gates:
        if gate.wires == reverse and runs[-1][1] < 3:
            runs[-1] = runs[-1][0], runs[-1][1] + 1
        else:
            runs.append((gate, 1))
        reverse = gate.wires[::-1] if gate.name == "x" else ()
    return runs


@cache
def _block(native: GateName, cnots: int) -> Block:
    if native == "cz":
        flips = [(HADAMARD, HADAMARD)] * (cnots - 1)
        return [(IDENTITY, HADAMARD), *flips, (IDENTITY, HADAMARD)[:: 1 if cnots % 2 else -1]]
    a, b = qubits = cirq.LineQubit.range(2)
    wanted = cirq.Circuit([cirq.CNOT(a, b), cirq.CNOT(b, a), cirq.CNOT(a, b)][:cnots]).unitary()
    if native == "sqrt_iswap":
        operations = cirq.two_qubit_matrix_to_sqrt_iswap_operations(a, b, wanted)
    else:
        operations = _from_sycamores(a, b, cnots)
    layers = [[IDENTITY, IDENTITY]]
    for operation in operations:
        if len(operation.qubits) == 2:
            layers.append([IDENTITY, IDENTITY])
        for side in (
            qubits.index(qubit) for qubit in operation.qubits if len(operation.qubits) < 2
        ):
            layers[-1][side] = merge(layers[-1][side], Local(cirq.unitary(operation) + 0j))
    return [(on_a, on_b) for on_a, on_b in layers]


def _from_sycamores(a: cirq.Qid, b: cirq.Qid, cnots: int) -> list[cirq.Operation]:
    """Two SYC make any of these controlled phases, and SWAP = SYC · (S ⊗ S) · CZ^(−5/6)."""
    swaps, meets = cnots > 1, cnots < 3
    phase = cirq.CZ ** (meets - swaps * 5 / 6)
    operations = list(
        cirq.decompose_cphase_into_two_fsim(phase, fsim_gate=cirq_google.SYC, qubits=(a, b))
    )
    if swaps:
        operations += cirq.S(a), cirq.S(b), cirq_google.SYC(a, b)
    # A pass is SWAP after a CNOT from b to a, whose target ends on b.
    before, after = [cirq.H(a if swaps else b)] * meets, [cirq.H(b)] * meets
    return before + operations + after
