"""The values that the passes hand on: circuits with no Cirq and no weights in them.

Wires are integers and start in |0⟩. A rotation names a numbered slot, whose angle comes later.
"""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from qrbm_compile.ir.one_qubit import Matrix, OneQubitGate, first_columns


class GateKind(Enum):
    H = "H"
    X = "X"
    RY = "Ry"


class Gate(NamedTuple):
    """A gate on the last of its wires, controlled by the others. A CNOT is an X on two wires."""

    kind: GateKind
    wires: tuple[int, ...]
    slot: int | None = None


def h(wire: int) -> Gate:
    return Gate(GateKind.H, (wire,))


def x(*wires: int) -> Gate:
    return Gate(GateKind.X, wires)


def ry(*wires: int, slot: int) -> Gate:
    return Gate(GateKind.RY, wires, slot)


@dataclass(frozen=True)
class Template:
    """A circuit of the textbook, logical or routed stage."""

    gates: tuple[Gate, ...]
    inputs: tuple[int, ...]  # Where the visibles start.
    measured: tuple[int, ...]  # Where the units end, in the order of the bits.
    roles: str = ""  # Before routing, a letter for each wire: visible, hidden or assistant.

    @property
    def wires(self) -> list[int]:
        return sorted({wire for gate in self.gates for wire in gate.wires}.union(self.measured))

    @cached_property
    def slots(self) -> list[int]:
        return sorted(gate.slot for gate in self.gates if gate.slot is not None)


class Pulse(NamedTuple):
    """Any one-qubit gate, which becomes one PhasedXZGate."""

    wires: tuple[int]
    unitary: OneQubitGate
    slot: int | None = None
    early: bool = False  # Whether it is scheduled as early as possible, and not as late.


class Entangler(NamedTuple):
    """The target's two-qubit gate."""

    wires: tuple[int, ...]


@dataclass(frozen=True)
class NativeTemplate:
    """A circuit of the target's own gates, before or after it is scheduled."""

    gates: tuple[Pulse | Entangler, ...]
    inputs: tuple[int, ...]
    measured: tuple[int, ...]
    moments: tuple[int, ...] = ()  # The moment of each gate, once scheduled.
    frames: int = 1  # Pauli frames: versions of the circuit that differ only in their pulses.
    _columns: dict[int, Matrix] = field(default_factory=dict, init=False, compare=False)

    @property
    def wires(self) -> list[int]:
        return sorted({wire for gate in self.gates for wire in gate.wires}.union(self.measured))

    @cached_property
    def entanglers(self) -> int:
        return sum(isinstance(gate, Entangler) for gate in self.gates)

    @cached_property
    def symbolic(self) -> dict[int, Pulse]:
        """The pulses that need symbols, keyed by their index in `gates`.

        Those with an angle come first, in the order of their slots. The others vary only by frame.
        """
        pulses = [(i, gate) for i, gate in enumerate(self.gates) if isinstance(gate, Pulse)]
        slotted = sorted((gate.slot, i, gate) for i, gate in pulses if gate.slot is not None)
        framed = {i: gate for i, gate in pulses if gate.slot is None and not gate.unitary.is_fixed}
        return {i: gate for _, i, gate in slotted} | framed

    @cached_property
    def slots(self) -> list[int]:
        return [pulse.slot for pulse in self.symbolic.values() if pulse.slot is not None]

    def columns(self, frame: int) -> Matrix:
        """The `first_columns` of the symbolic pulses, cached since every tile needs them."""
        if frame not in self._columns:
            unitaries = [pulse.unitary for pulse in self.symbolic.values()]
            self._columns[frame] = first_columns(unitaries, frame)
        return self._columns[frame]
