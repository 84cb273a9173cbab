"""Sort native gates into alternating moments: one-qubit gates in the even, two-qubit in the odd.

Every gate runs as late as it can, because a qubit that is still in |0⟩ does not decay.
"""

from collections import defaultdict
from dataclasses import replace

from qrbm_compile.passes.template import Template


def schedule(native: Template) -> Template:
    layers_after: dict[int, int] = defaultdict(int)
    from_end = []
    for gate in reversed(native.gates):
        if gate.name == "native":
            a, b = gate.wires
            layer = layers_after[a] = layers_after[b] = max(layers_after[a], layers_after[b]) + 1
            from_end.append(2 * layer - 1)
        else:
            from_end.append(2 * layers_after[gate.wires[0]])
    last = 2 * max(layers_after.values(), default=0)
    return replace(native, moments=tuple(last - moment for moment in reversed(from_end)))
