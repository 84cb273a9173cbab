"""From H, Ry and CNOT to the target's native gate, with one-qubit gates merged in between.

A run of one, two or three CNOTs on a coupler is a CNOT, a CNOT-SWAP or a SWAP, and the native gate
has a fixed block for each. After a block, a qubit is at once rotated into the basis in which its
next CNOT is a CZ, and waits in that basis. A visible then holds a bit, which dephasing cannot harm,
and a hidden qubit is near |0⟩, which does not decay. A block's own one-qubit gates run last.
"""

from collections import defaultdict
from functools import cache
from typing import assert_never

from qrbm_compile.ir.one_qubit import HADAMARD, IDENTITY, RY, OneQubitGate, merge
from qrbm_compile.ir.template import Entangler, Gate, GateKind, NativeTemplate, Pulse, Template
from qrbm_compile.passes.twirl import FRAMES, twirled
from qrbm_compile.target.native_gates import NativeGate


def lower(routed: Template, native: NativeGate, *, twirl: bool = False) -> NativeTemplate:
    """The same circuit in native gates; with `twirl`, in several Pauli frames."""
    gates: list[Pulse | Entangler] = []
    waiting: dict[int, OneQubitGate] = defaultdict(lambda: IDENTITY)
    slots: dict[int, int] = {}
    blocks = twirled(native) if twirl else native.blocks
    shared_pulse, shared_entangler = cache(Pulse), cache(Entangler)  # Most gates recur.

    def pulse(wire: int, unitary: OneQubitGate, *, early: bool = False) -> None:
        if unitary is not IDENTITY:
            gates.append(shared_pulse((wire,), unitary, slots.pop(wire, None), early))

    def entangle(a: int, b: int, cnots: int) -> None:
        # Hadamards on its target make a CNOT a CZ. In a CNOT-SWAP, that target is qubit a.
        basis = HADAMARD if cnots < 3 else IDENTITY
        pulse(a, merge(waiting[a], IDENTITY if cnots == 1 else basis), early=True)
        pulse(b, merge(waiting[b], basis if cnots == 1 else IDENTITY), early=True)
        *layers, closing = blocks[cnots - 1]
        for on_a, on_b in layers:
            pulse(a, on_a)
            pulse(b, on_b)
            gates.append(shared_entangler((a, b)))
        waiting[a], waiting[b] = closing[0], merge(closing[1], basis)

    for (kind, wires, slot), cnots in _runs(routed.gates):
        match kind:
            case GateKind.X:
                a, b = wires
                entangle(a, b, cnots)
            case GateKind.H:
                (wire,) = wires
                waiting[wire] = merge(waiting[wire], HADAMARD)
            case GateKind.RY:
                (wire,) = wires
                assert slot is not None
                waiting[wire], slots[wire] = merge(waiting[wire], RY), slot
            case _:
                assert_never(kind)
    for wire in routed.measured:  # The last gates of unmeasured wires are dropped.
        pulse(wire, waiting[wire], early=True)
    frames = FRAMES if twirl and any(isinstance(gate, Entangler) for gate in gates) else 1
    return NativeTemplate(tuple(gates), routed.inputs, routed.measured, frames=frames)


def _runs(gates: tuple[Gate, ...]) -> list[tuple[Gate, int]]:
    """Group up to three CNOTs in a row that alternate in direction on one coupler.

    Each run is its first gate and its length. Any other gate is a run of length 1.
    """
    runs: list[tuple[Gate, int]] = []
    reverse: tuple[int, ...] = ()
    for gate in gates:
        if gate.wires == reverse and runs[-1][1] < 3:
            runs[-1] = runs[-1][0], runs[-1][1] + 1
        else:
            runs.append((gate, 1))
        reverse = gate.wires[::-1] if gate.kind is GateKind.X else ()
    return runs
