"""The values that the passes hand on: circuits with no Cirq and no weights in them.

Wires are integers and start in |0⟩. A rotation names a numbered slot, whose angle comes later.
"""

from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from qrbm_compile.ir.one_qubit import Matrix, OneQubitGate, first_columns

Couplers = Container[tuple[int, ...]]  # Sorted pairs of wires.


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

    def validate_textbook(self) -> None:
        """Each rotation has a slot of its own, and nothing else has one."""
        for kind, wires, slot in self.gates:
            _require(len(set(wires)) == len(wires), f"{kind.value} repeats a wire")
            _require((kind is GateKind.RY) == (slot is not None), "only Ry takes a slot")
        _require(len(set(self.slots)) == len(self.slots), "two rotations share a slot")
        _require(len(set(self.measured)) == len(self.measured), "a wire is measured twice")

    def validate_logical(self) -> None:
        """Only H, Ry and CNOT, and at most one Ry on a wire between two of its CNOTs."""
        self.validate_textbook()
        rotated: set[int] = set()
        for kind, wires, _ in self.gates:
            _require(len(wires) == 1 + (kind is GateKind.X), f"{kind.value} on {len(wires)} wires")
            if kind is GateKind.RY:
                _require(wires[0] not in rotated, f"wire {wires[0]} has two Ry in a row")
                rotated.add(wires[0])
            elif kind is GateKind.X:
                rotated.difference_update(wires)

    def validate_routed(self, couplers: Couplers) -> None:
        """A logical circuit whose CNOTs are all on couplers."""
        self.validate_logical()
        _require_couplers([gate.wires for gate in self.gates], couplers)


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

    def validate(self, couplers: Couplers) -> None:
        """Pulses fill even moments and entanglers odd ones, in order on each wire, on couplers."""
        _require(len(self.moments) == len(self.gates), "it is not scheduled")
        _require_couplers([gate.wires for gate in self.gates], couplers)
        latest: dict[int, int] = {}
        for gate, moment in zip(self.gates, self.moments, strict=True):
            _require(moment % 2 == isinstance(gate, Entangler), f"moment {moment} mixes gates")
            for wire in gate.wires:
                _require(latest.get(wire, -1) < moment, f"wire {wire} is out of order")
                latest[wire] = moment


def _require_couplers(spans: list[tuple[int, ...]], couplers: Couplers) -> None:
    for wires in spans:
        _require(len(wires) == 1 or tuple(sorted(wires)) in couplers, f"{wires} is no coupler")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(f"Invalid template: {fault}.")
