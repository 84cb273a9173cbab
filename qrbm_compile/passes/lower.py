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
from cirq_google import SYC

from qrbm_compile.ir.one_qubit import HADAMARD, IDENTITY, PHASE, RY, Local, merge
from qrbm_compile.ir.template import Gate, Template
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
        *layers, closing = _blocks(native)[cnots - 1]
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
def _blocks(native: GateName) -> tuple[Block, Block, Block]:
    """CZ, then CZ followed by SWAP, then SWAP."""
    i, h, s = IDENTITY, HADAMARD, PHASE
    z = merge(s, s)
    x, s_dagger = merge(merge(h, z), h), merge(z, s)
    if native == "cz":
        # The Z around a pass's second CZ reverses the coupler's stray exchange, which echoes it.
        passing = [(h, h), (merge(h, z), h), (merge(z, h), h)]
        return [(i, i), (i, i)], passing, [(i, h), (h, h), (h, h), (i, h)]
    if native == "sqrt_iswap":
        # √iSWAP is exp(iπ(XX + YY)/8). An X reverses its YY, and `cycle` permutes X, Y and Z.
        touch, cycle = [(h, h), (x, i), (merge(merge(x, h), s), merge(h, s))], merge(h, s)
        return touch, [(i, i), (i, i), (s_dagger, s_dagger)], [(i, i), *[(cycle, cycle)] * 3]
    # SWAP = (S ⊗ S) · SYC · CZ^(−5/6).
    return _from_syc(1), [*_from_syc(1 / 6), (s, s)], [*_from_syc(-5 / 6), (s, s)]


def _from_syc(exponent: float) -> Block:
    """CZ to a power, from two Sycamore gates."""
    a, b = cirq.LineQubit.range(2)
    phase = cirq.CZPowGate(exponent=exponent)
    layers: list[dict[cirq.Qid, Local]] = [{a: IDENTITY, b: IDENTITY}]
    for step in cirq.decompose_cphase_into_two_fsim(phase, fsim_gate=SYC, qubits=(a, b)):
        if len(step.qubits) == 2:
            layers.append({a: IDENTITY, b: IDENTITY})
        elif step.qubits:
            (qubit,) = step.qubits
            layers[-1][qubit] = merge(layers[-1][qubit], Local(cirq.unitary(step) + 0j))
    return [(layer[a], layer[b]) for layer in layers]
