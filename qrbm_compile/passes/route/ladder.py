"""The route for m walkers that each meet n links of a chain in order, on any connected graph.

The wires stand in a row, in rungs of two: walkers first, then links. Every rung of walkers crosses
every rung of links, and the crossings pipeline. Where two rungs form a square, that takes 6 CNOTs
for 4 meetings, and so at most 1.5nm + n in all on a straight ladder:

    h  d      pass(d, h)     d  h     touch(d', h)     pass(d', h')     d  h
    h' d'     ─────────▶     h' d'    touch(d, h')     ───────────▶     d' h'

At a corner or on a line it takes four passes, and so at most 2nm + n on any path.
An odd walker starts behind the others, and an odd link beyond the others. Each travels alone.

The links either snake along the ladder or zigzag. A zigzag costs one more CNOT in the chain, but
lets a rung's crossing overlap with the one before it, in 3 layers of gates where a snake takes 5.

    snake   d0 d3─d4      zigzag   d0 d2 d4
            d1─d2 d5               d1 d3 d5
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from qrbm_compile.passes import cost_model
from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.place import Usage, place
from qrbm_compile.passes.route.moves import (
    Move,
    Route,
    passing,
    relocate,
    swap,
    tidy,
    touch,
)
from qrbm_compile.passes.route.pattern import Crossing, Pattern

Rung = tuple[int, ...]

SPARE = 3  # The zigzags that a straight ladder can afford within 1.5nm + n.
BRIDGE = 6  # The CNOTs that it takes to reach past one qubit and restore it.


def ladder(pattern: Pattern, chip: Chip) -> Route | None:
    if not isinstance(crossing := pattern.structure, Crossing):
        return None
    n, m, joined = crossing.links, crossing.walkers, crossing.chained
    rows = place(chip, _usage(n, m, chip))
    row = rows[0].tolist()
    rungs: list[Rung] = list(zip(row[m % 2 :: 2], row[m % 2 + 1 :: 2], strict=False))
    lone_walker, lone_link = row[: m % 2], row[len(row) - n % 2 :]

    journeys = _Strip(chip, rungs, m // 2, bool(lone_walker), joined).journeys()
    starts, moves = _chain(chip, [journey.start for journey in journeys], lone_link, joined)
    for journey in journeys:
        moves += journey.moves
    walkers = rungs[len(journeys) :][::-1]
    if lone_link:
        goal = journeys[-1].end[:1] if lone_walker and journeys else lone_walker
        lone_link = _walk(chip, lone_link[0], walkers, goal, moves, in_order=False)
    if lone_walker:
        links = [journey.end for journey in journeys]
        lone_walker = _walk(chip, lone_walker[0], links, lone_link, moves, in_order=True)
    moves += map(touch, lone_walker, lone_link)
    return relocate(tidy(chip, starts + row[:m], moves), chip, rows, measured=pattern.measured)


def _usage(n: int, m: int, chip: Chip) -> Usage:
    cost = chip.target.native_gate.costs
    usage = Usage.none(n + m)
    rungs = n // 2 + m // 2
    for boundary in range(1, rungs):
        lone = m % 2 * (boundary < n // 2) + n % 2 * (boundary > n // 2)
        crossings = min(boundary, rungs - boundary, n // 2, m // 2) + lone / 2
        k = m % 2 + 2 * boundary + 1
        usage.crossings[k] = crossings
        usage.gates[k - 2 : k + 1] += crossings * np.array([cost.touch, cost.passing, cost.touch])
    usage.gates[m + 1 :] += cost.touch
    usage.gates[1 : 1 + m % 2] += cost.passing
    usage.gates[n + m - n % 2 :] += cost.passing
    usage.measured[n:] = 1
    return usage


@dataclass(frozen=True)
class _Journey:
    """How a rung of links crosses all the rungs of walkers. The earlier link is named first."""

    start: Rung
    end: Rung
    moves: list[Move]
    extra: int  # CNOTs beyond six per crossing.


@dataclass(frozen=True)
class _Strip:
    chip: Chip
    rungs: list[Rung]
    walkers: int  # Rungs of them.
    followed: bool  # By a lone walker.
    joined: Container[int]  # The links that meet the next link.

    def journeys(self) -> list[_Journey]:
        """Choose which way round each rung of links starts, for the least harm (Viterbi)."""
        straight = not self.followed and all(map(self._is_square, range(1, len(self.rungs))))
        plans: list[tuple[float, list[_Journey]]] = [(0, [])]
        for number, index in enumerate(range(self.walkers, len(self.rungs))):
            snake = 0.1 if straight and number > SPARE else cost_model.SNAKE_CNOTS + self.followed
            plans = [
                min(
                    ((harm + self._harm(old, new, snake), [*old, new]) for harm, old in plans),
                    key=lambda plan: plan[0],
                )
                for new in (self._journey(index, ahead=True), self._journey(index, ahead=False))
            ]
        return min(plans, key=lambda plan: plan[0])[1]

    def _harm(self, earlier: list[_Journey], journey: _Journey, snake: float) -> float:
        """The journey's extra CNOTs, and the cost of its joint with the rung before it."""
        if not earlier:
            return journey.extra
        near = self.chip.neighbours[earlier[-1].start[1]]
        if journey.start[0] in near:
            return journey.extra + snake
        if 2 * len(earlier) - 1 not in self.joined:
            return journey.extra
        return journey.extra + (1 if journey.start[1] in near else BRIDGE)

    def _journey(self, index: int, *, ahead: bool) -> _Journey:
        """`ahead` says that the earlier link is the one nearer to the start of the row."""
        start = self.rungs[index][:: 1 if ahead else -1]
        moves: list[Move] = []
        extra = 0
        last = index - self.walkers
        for here in range(index, last, -1):
            (a, b), (c, d) = self.rungs[here - 1], self.rungs[here]
            # A square turns the rung round, but a corner needs it facing ahead.
            corner_next = (here - 1 > last or self.followed) and not self._is_square(here - 1)
            if self._is_square(here) and not (ahead and corner_next):
                first, second = ((b, c), (a, d)) if ahead else ((a, d), (b, c))
                moves += passing(*first), touch(a, b), touch(c, d), passing(*second)
                ahead = not ahead
                continue
            if not ahead:
                moves.append(swap(c, d))
            moves += passing(b, c), passing(a, b), passing(c, d), passing(b, c)
            extra += 2 if ahead else 5
            ahead = True
        if self.followed and not ahead and not self._is_square(last):
            extra += BRIDGE
        return _Journey(start, self.rungs[last][:: 1 if ahead else -1], moves, extra)

    def _is_square(self, index: int) -> bool:
        """Whether a rung forms a square with the one before it."""
        return index > 0 and self.rungs[index][1] in self.chip.neighbours[self.rungs[index - 1][0]]


def _chain(
    chip: Chip, rungs: list[Rung], lone: list[int], joined: Container[int]
) -> tuple[list[int], list[Move]]:
    """Where the links start, and the moves by which each meets the next and ends in `rungs`."""
    starts: list[int] = []
    moves: list[Move] = []
    tail = -1
    for rung in [*rungs, tuple(lone)] if lone else rungs:
        link = len(starts)
        near = chip.neighbours[tail] if link - 1 in joined else rung
        zigzag = link in joined and rung[0] not in near and rung[-1] in near
        starts += rung[:: -1 if zigzag else 1]
        if link - 1 in joined:
            moves.append(touch(tail, starts[link]))
        if link in joined:
            moves.append((passing if zigzag else touch)(*rung))
        tail = rung[-1]
    return starts, moves


def _walk(
    chip: Chip,
    qubit: int,
    rungs: list[Rung],
    goal: Sequence[int],
    moves: list[Move],
    *,
    in_order: bool,
) -> list[int]:
    """Take a lone wire through `rungs` towards `goal`, adding to `moves`. Return where it ends."""
    entrances = [*(rung[:1] if in_order else rung for rung in rungs[1:]), goal]
    for (first, second), onward in zip(rungs, entrances, strict=False):
        if not in_order and first not in chip.neighbours[qubit]:
            first, second = second, first
        stays = any(stop in chip.neighbours[first] for stop in onward)
        stays = stays or not any(stop in chip.neighbours[second] for stop in onward)
        moves += passing(qubit, first), (touch if stays else passing)(first, second)
        qubit = first if stays else second
    return [qubit]
