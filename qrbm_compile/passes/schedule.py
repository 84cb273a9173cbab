"""Sort native gates into alternating moments: one-qubit gates in the even, two-qubit in the odd.

Gates run as late as they can, because a qubit that is still in |0⟩ does not decay. Only an "early"
gate follows its wire's last two-qubit gate at once, and merges with the next if no wait parts them.
"""

from collections import defaultdict
from dataclasses import replace

from qrbm_compile.ir.one_qubit import IDENTITY, merge
from qrbm_compile.ir.template import Gate, Template


def schedule(native: Template) -> Template:
    gates: list[Gate] = []
    moments: list[int] = []
    free_from: dict[int, int] = {}  # The moment after a wire's last two-qubit gate.
    latest: dict[int, int] = {}  # Where a wire's last one-qubit gate stands in `gates`.
    for gate, moment in zip(native.gates, _latest_moments(native), strict=True):
        wire = gate.wires[0]
        if gate.local is None:
            free_from[wire] = free_from[gate.wires[1]] = moment + 1
        else:
            if gate.name == "early":
                gate, moment = Gate("local", *gate[1:]), free_from.get(wire, moment)
            elif wire in latest and moments[latest[wire]] == moment:
                _, wires, slot, local = gates[latest[wire]]
                assert local
                gates[latest[wire]] = Gate("local", wires, slot, merge(local, gate.local))
                continue
            latest[wire] = len(gates)
        gates.append(gate)
        moments.append(moment)
    kept = [index for index, gate in enumerate(gates) if gate.local is not IDENTITY]
    return replace(
        native, gates=tuple(gates[i] for i in kept), moments=tuple(moments[i] for i in kept)
    )


def _latest_moments(native: Template) -> list[int]:
    layers_after: dict[int, int] = defaultdict(int)
    from_end = []
    for gate in reversed(native.gates):
        if gate.local is None:
            a, b = gate.wires
            layer = layers_after[a] = layers_after[b] = max(layers_after[a], layers_after[b]) + 1
            from_end.append(2 * layer - 1)
        else:
            from_end.append(2 * layers_after[gate.wires[0]])
    last = 2 * max(layers_after.values(), default=0)
    return [last - moment for moment in reversed(from_end)]
