"""What a router knows of a circuit: which wires meet in a CNOT, and any structure in that."""

from dataclasses import dataclass

from qrbm_compile.ir.template import GateKind, Template


@dataclass(frozen=True)
class Crossing:
    """Each of the targets, which are the last wires, meets each of the controls once and in order.

    Before that, each control that is in `chained` meets the next control, in order.
    """

    controls: int
    targets: int
    chained: frozenset[int]


@dataclass(frozen=True)
class Star:
    """The last wire meets each leaf twice in a row, except the first and the last leaf once."""

    leaves: int


Structure = Crossing | Star


@dataclass(frozen=True)
class Pattern:
    """Wires 0 to `wires` − 1, and the control and target of each CNOT in one valid order."""

    wires: int
    meetings: list[tuple[int, ...]]
    measured: tuple[int, ...]
    structure: Structure | None

    @classmethod
    def of(cls, logical: Template, structure: Structure | None) -> "Pattern":
        meetings = [gate.wires for gate in logical.gates if gate.kind is GateKind.X]
        return cls(len(logical.wires), meetings, logical.measured, structure)
