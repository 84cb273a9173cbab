"""The route for m targets that each take a CNOT from n controls in order, on any connected graph.

The wires stand in a row, in rungs of two: targets (t) first, then controls (c). Every rung of
controls crosses every rung of targets, and the crossings overlap in time. Where two rungs form a
square, that takes 6 CNOTs for 4 meetings, and so at most 1.5nm + 1.5n in all on a straight ladder:

    t  c      pass(c, t)     c  t     touch(c, t')     pass(c', t')     c  t
    t' c'     ─────────▶     t' c'    touch(c', t)     ───────────▶     c' t'

At a corner or on a line it takes four passes, and so at most 2nm + n on any path.
An odd target starts before the others, and an odd control beyond the others. Each travels alone.

The controls either snake along the ladder or zigzag. A zigzag costs one more CNOT for each rung,
but lets a crossing overlap with the one before it, in 3 layers of gates where a snake takes 5.
The calibration says which errs less.

    snake   c0 c3─c4      zigzag   c0 c2 c4
            c1─c2 c5               c1 c3 c5
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from qrbm_compile.passes import cost_model
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, place
from qrbm_compile.passes.route.moves import (
    Move,
    Route,
    cnot_swap,
    relocate,
    swap,
    tidy,
    touch,
)
from qrbm_compile.passes.route.pattern import Crossing, Pattern

Rung = tuple[int, ...]

BRIDGE = 6  # The CNOTs that it takes to reach past one qubit and restore it.


def ladder(pattern: Pattern, chip: Chip) -> Route | None:
    if not isinstance(crossing := pattern.structure, Crossing):
        return None
    n, m = crossing.controls, crossing.targets
    rows = place(chip, _usage(n, m, chip))
    row = rows[0].tolist()
    rungs: list[Rung] = list(zip(row[m % 2 :: 2], row[m % 2 + 1 :: 2], strict=False))
    odd_target, odd_control = row[: m % 2], row[len(row) - n % 2 :]

    pairs = _PairRouter(chip, rungs, crossing).routes()
    lined_up = [*(pair.start for pair in pairs), *zip(odd_control)]
    starts, moves = _chain(chip, lined_up, crossing.chained)
    for pair in pairs:
        moves += pair.moves
    if odd_control:
        targets = rungs[len(pairs) :][::-1]
        goal = pairs[-1].end[:1] if odd_target and pairs else odd_target
        odd_control = _cross_alone(chip, odd_control[0], targets, goal, moves, in_order=False)
    if odd_target:
        controls = [pair.end for pair in pairs]
        odd_target = _cross_alone(chip, odd_target[0], controls, odd_control, moves, in_order=True)
    moves += map(touch, odd_target, odd_control)
    found = relocate(tidy(chip, starts + row[:m], moves), chip, rows, measured=range(n, n + m))
    return _with_lone_wires(found, pattern, chip)


def _with_lone_wires(found: Route, pattern: Pattern, chip: Chip) -> Route:
    """Put the wires that meet no other on the free qubits with the best readout."""
    if len(found.placement) == pattern.wires:
        return found
    met, placed = set().union(*pattern.meetings), iter(found.placement)
    free = iter(sorted(set(chip.pieces[0]) - set(found.placement), key=chip.readout.item))
    return Route([next(placed if w in met else free) for w in range(pattern.wires)], found.moves)


def _usage(n: int, m: int, chip: Chip) -> Usage:
    """The gates at each place of the row, by which `place` weighs the couplers."""
    cost = chip.target.native_gate.costs
    usage = Usage.none(n + m)
    rungs = n // 2 + m // 2
    for boundary in range(1, rungs):
        odd = m % 2 * (boundary < n // 2) + n % 2 * (boundary > n // 2)
        crossings = min(boundary, rungs - boundary, n // 2, m // 2) + odd / 2
        k = m % 2 + 2 * boundary + 1
        usage.crossings[k] = crossings
        usage.gates[k - 2 : k + 1] += crossings * np.array([cost.touch, cost.cnot_swap, cost.touch])
    usage.gates[m + 1 :] += cost.touch
    usage.gates[1 : 1 + m % 2] += cost.cnot_swap
    usage.gates[n + m - n % 2 :] += cost.cnot_swap
    usage.measured[n:] = 1
    return usage


@dataclass(frozen=True)
class _PairRoute:
    """How a rung of controls crosses all the rungs of targets. Its earlier control comes first."""

    start: Rung
    end: Rung
    moves: list[Move]
    extra_cnots: int  # Beyond six for each crossing.


@dataclass(frozen=True)
class _PairRouter:
    chip: Chip
    rungs: list[Rung]
    crossing: Crossing

    def routes(self) -> list[_PairRoute]:
        """Choose which way round each rung of controls starts, at the least cost (Viterbi)."""
        m, costs = self.crossing.targets, self.chip.target.native_gate.costs
        zigzag = costs.cnot_swap / costs.touch - 1
        # In a snake, the targets and a rung of controls wait for two layers. That is never worth a
        # SWAP, which would hold them up as well. An odd target must also change sides.
        waiting = 2 * (m + 2) * cost_model.layer_of_waiting(self.chip.target)
        snake = min(waiting, 1.5) + m % 2 * zigzag

        def cost(earlier: list[_PairRoute], pair: _PairRoute) -> float:
            """In CNOTs, with the one that chains this rung to the one before it."""
            if not earlier:
                return pair.extra_cnots
            near = self.chip.neighbours[earlier[-1].start[1]]
            if pair.start[0] in near:
                return pair.extra_cnots + snake
            if 2 * len(earlier) - 1 not in self.crossing.chained:
                return pair.extra_cnots
            return pair.extra_cnots + (zigzag if pair.start[1] in near else BRIDGE)

        plans: list[tuple[float, list[_PairRoute]]] = [(0, [])]
        for index in range(m // 2, len(self.rungs)):
            plans = [
                min(
                    ((sofar + cost(old, new), [*old, new]) for sofar, old in plans),
                    key=itemgetter(0),
                )
                for new in (self._route(index, ahead=True), self._route(index, ahead=False))
            ]
        return min(plans, key=itemgetter(0))[1]

    def _route(self, index: int, *, ahead: bool) -> _PairRoute:
        """`ahead` says that the earlier control is the one nearer to the start of the row."""
        start = self.rungs[index][:: 1 if ahead else -1]
        moves: list[Move] = []
        extra = 0
        crossings, odd_target = divmod(self.crossing.targets, 2)
        last = index - crossings
        for here in range(index, last, -1):
            (a, b), (c, d) = self.rungs[here - 1], self.rungs[here]
            # Crossing a square flips `ahead`, and a corner needs it to be true.
            corner_next = (here - 1 > last or odd_target) and not self._is_square(here - 1)
            if self._is_square(here) and not (ahead and corner_next):
                first, second = ((b, c), (a, d)) if ahead else ((a, d), (b, c))
                moves += cnot_swap(*first), touch(a, b), touch(c, d), cnot_swap(*second)
                ahead = not ahead
                continue
            if not ahead:
                moves.append(swap(c, d))
            moves += cnot_swap(b, c), cnot_swap(a, b), cnot_swap(c, d), cnot_swap(b, c)
            extra += 2 if ahead else 5
            ahead = True
        if odd_target and not ahead and not self._is_square(last):
            extra += BRIDGE
        return _PairRoute(start, self.rungs[last][:: 1 if ahead else -1], moves, extra)

    def _is_square(self, index: int) -> bool:
        """Whether a rung forms a square with the one before it."""
        return index > 0 and self.rungs[index][1] in self.chip.neighbours[self.rungs[index - 1][0]]


def _chain(chip: Chip, rungs: list[Rung], chained: Container[int]) -> tuple[list[int], list[Move]]:
    """Where the controls start, and the moves by which each meets the next to end in `rungs`."""
    starts: list[int] = []
    moves: list[Move] = []
    tail = -1
    for rung in rungs:
        control = len(starts)
        near = chip.neighbours[tail] if control - 1 in chained else rung
        zigzag = control in chained and rung[0] not in near and rung[-1] in near
        starts += rung[:: -1 if zigzag else 1]
        if control - 1 in chained:
            moves.append(touch(tail, starts[control]))
        if control in chained:
            moves.append((cnot_swap if zigzag else touch)(*rung))
        tail = rung[-1]
    return starts, moves


def _cross_alone(
    chip: Chip,
    qubit: int,
    rungs: list[Rung],
    goal: Sequence[int],
    moves: list[Move],
    *,
    in_order: bool,
) -> list[int]:
    """Take an odd wire through `rungs` towards `goal`, adding to `moves`. Give where it ends."""
    entrances = [*(rung[:1] if in_order else rung for rung in rungs[1:]), goal]
    for (first, second), onward in zip(rungs, entrances, strict=False):
        if not in_order and first not in chip.neighbours[qubit]:
            first, second = second, first
        stays = any(stop in chip.neighbours[first] for stop in onward)
        stays = stays or not any(stop in chip.neighbours[second] for stop in onward)
        moves += cnot_swap(qubit, first), (touch if stays else cnot_swap)(first, second)
        qubit = first if stays else second
    return [qubit]
