"""The qubits, gates and depth of one circuit."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from qrbm_compile.ir.template import Entangler, Gate, GateKind, Template
from qrbm_compile.passes.bind import AnyTemplate

_CONTROLLED_NAMES = {"CX": "CNOT", "CCX": "Toffoli"}


@dataclass(frozen=True)
class Counts:
    """One circuit at one stage. A gate on more than two qubits counts as one two-qubit gate."""

    qubits: int
    gates: dict[str, int]
    two_qubit_gates: int
    two_qubit_depth: int
    two_qubit_cost: int  # With a Toffoli as 6 CNOTs, and a rotation with k controls as 2^k.

    @classmethod
    def of(cls, template: AnyTemplate, native: str) -> "Counts":
        depth: dict[int, int] = defaultdict(int)
        spans = [gate.wires for gate in template.gates if len(gate.wires) > 1]
        for wires in spans:
            depth.update(dict.fromkeys(wires, 1 + max(depth[wire] for wire in wires)))
        if isinstance(template, Template):
            names, cost = Counter(map(_name, template.gates)), sum(map(_cnots, template.gates))
        else:
            names = Counter(native if type(g) is Entangler else "PhasedXZ" for g in template.gates)
            empty_moments = max(template.moments) + 1 - len(set(template.moments))
            names["PhasedXZ"] += empty_moments  # The circuit has an idle gate in each.
            cost = len(spans)
        deepest = max(depth.values(), default=0)
        return cls(len(template.wires), dict(names), len(spans), deepest, cost)


def _name(gate: Gate) -> str:
    controls = len(gate.wires) - 1
    name = ("C" * controls if controls <= 2 else "Cⁿ") + gate.kind.value
    return _CONTROLLED_NAMES.get(name, name)


def _cnots(gate: Gate) -> int:
    controls = len(gate.wires) - 1
    if gate.kind is GateKind.RY and controls:
        return 1 << controls
    return 6 if controls > 1 else controls
