"""From H, Ry and CNOT to the target's native gate, with one-qubit gates merged in between.

A run of CNOTs on one coupler becomes one block, which costs this many native gates:

                  CZ   √iSWAP   SYC
    touch  ─●─     1      2      2
    pass   ─●─X─   2      2      3       an iSWAP, up to one-qubit gates
    swap   ─●─X─●─ 3      3      3

A wire turns "early" into the basis in which its next meeting is a CZ, and waits there: a visible
then holds a bit, which dephasing cannot harm, and a hidden qubit is near |0⟩, which does not decay.
What the block itself needs comes as late as it can.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import cirq
import cirq_google

from qrbm_compile.passes.local import HADAMARD, IDENTITY, PAULI_Z, RY, Local, merge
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

    def add(name: str, wire: int, local: Local) -> None:
        if local is not IDENTITY:
            gates.append(Gate(name, (wire,), slots.pop(wire, None), local))

    for (name, wires, slot, _), cnots in _runs(routed.gates):
        if name != "x":
            waiting[wires[0]] = merge(waiting[wires[0]], HADAMARD if name == "h" else RY)
            if slot is not None:
                slots[wires[0]] = slot
            continue
        # Hadamards on its target make a CNOT a CZ. A pass opens with a CNOT out of that target.
        a, b = wires
        meets = HADAMARD if cnots < 3 else IDENTITY
        before = (IDENTITY, meets) if cnots == 1 else (meets, IDENTITY)
        add("early", a, merge(waiting[a], before[0]))
        add("early", b, merge(waiting[b], before[1]))
        *layers, closing = _block(native, meets=cnots < 3, swaps=cnots > 1)
        for on_a, on_b in layers:
            add("local", a, on_a)
            add("local", b, on_b)
            gates.append(Gate("native", wires))
        waiting[a], waiting[b] = closing[0], merge(closing[1], meets)
    for wire in routed.measured:  # What still waits on the other wires no longer matters.
        add("early", wire, waiting[wire])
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
def _block(native: GateName, *, meets: bool, swaps: bool) -> Block:
    """A CZ if the wires meet, and then a SWAP if they swap."""
    if native == "cz":
        both, one = (HADAMARD, HADAMARD), (IDENTITY, HADAMARD)
        if not swaps:
            return [(IDENTITY, IDENTITY)] * 2
        if not meets:
            return [one, both, both, one]
        # A Z around the second CZ reverses the coupler's stray exchange, which cancels in part.
        return [both, (merge(HADAMARD, PAULI_Z), HADAMARD), (merge(PAULI_Z, HADAMARD), HADAMARD)]
    a, b = cirq.LineQubit.range(2)
    if native == "sqrt_iswap":
        wanted = cirq.Circuit(cirq.CZ(a, b) ** meets, cirq.SWAP(a, b) ** swaps).unitary()
        operations = list(cirq.two_qubit_matrix_to_sqrt_iswap_operations(a, b, wanted))
    else:
        # Two SYC make any of these controlled phases, and SWAP = SYC · (S ⊗ S) · CZ^(−5/6).
        phase, syc = cirq.CZPowGate(exponent=meets - swaps * 5 / 6), cirq_google.SYC
        operations = [*cirq.decompose_cphase_into_two_fsim(phase, fsim_gate=syc, qubits=(a, b))]
        operations += [cirq.S(a), cirq.S(b), syc(a, b)] * swaps
    layers: list[dict[cirq.Qid, Local]] = [{a: IDENTITY, b: IDENTITY}]
    for operation in operations:
        if len(operation.qubits) == 2:
            layers.append({a: IDENTITY, b: IDENTITY})
        elif operation.qubits:
            (qubit,) = operation.qubits
            layers[-1][qubit] = merge(layers[-1][qubit], Local(cirq.unitary(operation) + 0j))
    return [(layer[a], layer[b]) for layer in layers]
