"""Sort native gates into alternating moments: one-qubit gates in the even, two-qubit in the odd.

Gates run as late as they can, because a qubit that is still in |0⟩ does not decay. The exception
is a pulse marked `early`, which directly follows the two-qubit gate before it. Two pulses that land
in one moment are merged.
"""

from collections import defaultdict
from dataclasses import replace

from qrbm_compile.ir.one_qubit import IDENTITY, merge
from qrbm_compile.ir.template import Entangler, NativeTemplate, Pulse


def schedule(native: NativeTemplate) -> NativeTemplate:
    # Gates are keyed by their first wire and their moment, and stay in the order of insertion.
    placed: dict[tuple[int, int], Pulse | Entangler] = {}
    free_from: dict[int, int] = {}  # The moment after a wire's last two-qubit gate.
    for gate, moment in zip(native.gates, _latest_moments(native), strict=True):
        wire = gate.wires[0]
        if isinstance(gate, Entangler):
            free_from[wire] = free_from[gate.wires[1]] = moment + 1
        elif gate.early:
            moment = free_from.get(wire, moment)
        elif isinstance(before := placed.get((wire, moment)), Pulse):
            gate = Pulse(gate.wires, merge(before.unitary, gate.unitary), before.slot)
            if gate.unitary is IDENTITY:
                del placed[wire, moment]
                continue
        placed[wire, moment] = gate
    gates, moments = tuple(placed.values()), tuple(moment for _, moment in placed)
    return replace(native, gates=gates, moments=moments)


def _latest_moments(native: NativeTemplate) -> list[int]:
    layers_after: dict[int, int] = defaultdict(int)
    from_end = []
    for gate in reversed(native.gates):
        if isinstance(gate, Entangler):
            a, b = gate.wires
            layer = layers_after[a] = layers_after[b] = max(layers_after[a], layers_after[b]) + 1
            from_end.append(2 * layer - 1)
        else:
            from_end.append(2 * layers_after[gate.wires[0]])
    last = 2 * max(layers_after.values(), default=0)
    return [last - moment for moment in reversed(from_end)]
