"""The value that the passes hand on: a circuit with no Cirq and no weights in it."""

from dataclasses import dataclass
from typing import NamedTuple

from qrbm_compile.ir.one_qubit import Local


class Gate(NamedTuple):
    """A gate on integer wires.

    "h", "x" and "ry" act on the last wire and are controlled by the others, so a CNOT is an "x" on
    two wires. After lowering there are only "native" and "local", which is any one-qubit gate.
    A local that should not wait is "early" until it is scheduled.
    """

    name: str
    wires: tuple[int, ...]
    slot: int | None = None  # Which of the template's angles the gate takes.
    local: Local | None = None


@dataclass(frozen=True)
class Template:
    """The circuit for a shape. Every wire starts in |0⟩; `measured` lists the units in order."""

    gates: tuple[Gate, ...]
    inputs: tuple[int, ...]
    measured: tuple[int, ...]
    moments: tuple[int, ...] = ()  # The moment of each gate, once scheduled.

    @property
    def wires(self) -> list[int]:
        return sorted({wire for gate in self.gates for wire in gate.wires}.union(self.measured))

    @property
    def slots(self) -> list[int]:
        return sorted(gate.slot for gate in self.gates if gate.slot is not None)


def h(wire: int) -> Gate:
    return Gate("h", (wire,))


def x(*wires: int) -> Gate:
    return Gate("x", wires)


def ry(*wires: int, slot: int) -> Gate:
    return Gate("ry", wires, slot)
