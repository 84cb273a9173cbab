"""A router's answer: a placement, and the moves on couplers that carry out a pattern's CNOTs.

touch    ─●─      the next CNOT between two neighbouring wires
cnot_swap  ─X─●─    a CNOT-SWAP: that CNOT and a SWAP, which fuse to two CNOTs
swap     ─●─X─●─  a SWAP alone
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.template import Gate, GateKind, Template, x
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Paths
from qrbm_compile.target.native_gates import GateCounts


class Move(NamedTuple):
    a: int
    b: int
    meets: bool
    swaps: bool

    def gates(self, costs: GateCounts) -> int:
        return costs.touch if not self.swaps else costs.cnot_swap if self.meets else costs.swap


def touch(a: int, b: int) -> Move:
    return Move(a, b, True, False)


def cnot_swap(a: int, b: int) -> Move:
    return Move(a, b, True, True)


def swap(a: int, b: int) -> Move:
    return Move(a, b, False, True)


@dataclass(frozen=True)
class Route:
    """The qubit on which each wire starts, and the moves that follow."""

    placement: list[int]
    moves: list[Move]

    @property
    def swaps(self) -> int:
        """The number of bare SWAPs."""
        return sum(not move.meets for move in self.moves)

    def gates(self, chip: Chip) -> dict[tuple[int, int], int]:
        """The native gates on each coupler."""
        cost = chip.target.native_gate.costs
        gates: dict[tuple[int, int], int] = defaultdict(int)
        for move, times in Counter(self.moves).items():
            gates[move.a, move.b] += times * move.gates(cost)
        return gates

    def ends(self, wires: Iterable[int]) -> list[int]:
        """The qubits on which these wires end."""
        wire_on = {qubit: wire for wire, qubit in enumerate(self.placement)}
        for a, b, _, swaps in self.moves:
            if swaps:
                wire_on[a], wire_on[b] = wire_on[b], wire_on[a]
        end = {wire: qubit for qubit, wire in wire_on.items()}
        return [end[wire] for wire in wires]

    def penalty(self, chip: Chip, measured: Iterable[int]) -> float:
        """What routers minimise: the number of gates first, and then their error."""
        return self._total(chip.penalty, chip, measured)

    def error(self, chip: Chip, measured: Iterable[int]) -> float:
        """The calibrated error of the gates and of the readout."""
        return self._total(chip.error, chip, measured)

    def _total(self, per_gate: NDArray[np.float32], chip: Chip, measured: Iterable[int]) -> float:
        gates = sum(gates * per_gate.item(ends) for ends, gates in self.gates(chip).items())
        return gates + float(chip.readout[self.ends(measured)].sum())


def relocate(route: Route, chip: Chip, rows: Paths, *, measured: Iterable[int]) -> Route:
    """Move a route from the first of `rows` to the one where its gates err least."""
    column = {qubit: index for index, qubit in enumerate(rows[0].tolist())}
    gates = route.gates(chip)
    ends = np.array([(column[a], column[b]) for a, b in gates], dtype=int).reshape(-1, 2)
    penalties = chip.penalty[rows[:, ends[:, 0]], rows[:, ends[:, 1]]]
    error = penalties @ np.array(list(gates.values()))
    error += chip.readout[rows[:, [column[qubit] for qubit in route.ends(measured)]]].sum(axis=1)
    best = rows[np.where(penalties.all(axis=1), error, np.inf).argmin()]
    new = dict(zip(column, best.tolist(), strict=True))
    moves = [Move(new[a], new[b], meets, swaps) for a, b, meets, swaps in route.moves]
    return Route([new[qubit] for qubit in route.placement], moves)


def tidy(chip: Chip, placement: list[int], moves: Iterable[Move]) -> Route:
    """Carry out moves between uncoupled qubits by swaps, and drop every swap that gains nothing."""
    return _trim(placement, _fuse(_bridge(chip, set(placement), moves)))


def _bridge(chip: Chip, qubits: set[int], moves: Iterable[Move]) -> Iterable[Move]:
    for move in moves:
        if move.b in chip.neighbours[move.a]:
            yield move
        else:
            way = chip.way(move.a, [move.b], qubits)
            there = list(map(swap, way[:-2], way[1:-1]))
            yield from (*there, move._replace(a=way[-2]), *reversed(there))


def _fuse(moves: Iterable[Move]) -> list[Move]:
    """Join a bare swap with the move before or after it on the same coupler."""
    fused: dict[int, Move] = {}
    history: dict[int, list[int]] = defaultdict(list)
    for index, move in enumerate(moves):
        on_a, on_b = history[move.a], history[move.b]
        if on_a and on_b and on_a[-1] == on_b[-1] and not (move.meets and fused[on_a[-1]].meets):
            index = on_a.pop()
            before = fused.pop(on_b.pop())
            move = Move(move.a, move.b, move.meets or before.meets, move.swaps != before.swaps)
        if move.meets or move.swaps:
            fused[index] = move
            on_a.append(index)
            on_b.append(index)
    return [fused[index] for index in sorted(fused)]


def _trim(placement: list[int], moves: list[Move]) -> Route:
    """Drop the swaps that come before the first CNOT of both their wires, or after the last."""
    for from_start in True, False:
        kept, busy = [], set[int]()
        for move in moves:
            a, b, meets, swaps = move
            if swaps and a not in busy and b not in busy:
                if from_start:
                    placement = [{a: b, b: a}.get(qubit, qubit) for qubit in placement]
                if not meets:
                    continue
                move = touch(a, b)
            kept.append(move)
            busy.update((a, b))
        moves = kept[::-1]
    return Route(placement, moves)


def follow(route: Route, logical: Template) -> Template:
    """The logical gates on the chip's qubits, in the order that the route meets them."""
    waiting: dict[int, deque[tuple[int, Gate]]] = defaultdict(deque)
    due: dict[tuple[int, int], deque[tuple[int, int]]] = defaultdict(deque)
    for index, gate in enumerate(logical.gates):
        if gate.kind is GateKind.X:
            control, target = gate.wires
            due[min(control, target), max(control, target)].append((index, control))
        else:
            waiting[gate.wires[0]].append((index, gate))

    gates: list[Gate] = []
    wire_on = {qubit: wire for wire, qubit in enumerate(route.placement)}

    def catch_up(qubit: int, until: int) -> None:
        queue = waiting[wire_on[qubit]]
        while queue and queue[0][0] < until:
            _, gate = queue.popleft()
            gates.append(Gate(gate.kind, (qubit,), gate.slot))

    for a, b, meets, swaps in route.moves:
        one, other = wire_on[a], wire_on[b]
        if meets:
            index, control = due[(one, other) if one < other else (other, one)].popleft()
            catch_up(a, index)
            catch_up(b, index)
            forth, back = (x(a, b), x(b, a)) if one == control else (x(b, a), x(a, b))
            gates += (back, forth) if swaps else (forth,)
        else:
            gates += x(a, b), x(b, a), x(a, b)
        if swaps:
            wire_on[a], wire_on[b] = other, one
    assert not any(due.values()), "the route left out a meeting"
    for qubit in wire_on:
        catch_up(qubit, len(logical.gates))

    end = {wire: qubit for qubit, wire in wire_on.items()}
    inputs = tuple(route.placement[wire] for wire in logical.inputs)
    return Template(tuple(gates), inputs, tuple(end[wire] for wire in logical.measured))
