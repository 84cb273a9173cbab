"""The route for m walkers that each meet n links of a chain in order, on any connected graph.

The wires stand in a row, in rungs of two: walkers first, then links. Every rung of walkers crosses
every rung of links, and the crossings pipeline. Where two rungs form a square, that takes 6 CNOTs
for 4 meetings, and so 1.5nm + n − 2 in all on a straight ladder:

    h  d      pass(d, h)     d  h     touch(d', h)     pass(d', h')     d  h
    h' d'     ─────────▶     h' d'    touch(d, h')     ───────────▶     d' h'

At a corner or on a line it takes four passes, and so never more than 2nm + n − 1 on a path.
An odd walker starts behind the others, and an odd link beyond the others. Each travels alone.
"""

from dataclasses import dataclass

import numpy as np

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.lower import COSTS
from qrbm_compile.passes.place import Traffic, place
from qrbm_compile.passes.route.moves import Move, Pattern, Route, passing, swap, tidy, touch

Rung = tuple[int, int]

ZIGZAG = -1.0


def ladder(pattern: Pattern, chip: Chip) -> Route | None:
    m = len(pattern.measured)
    n = pattern.wires - m
    chain = [(i + 1, i) for i in range(n - 1)]
    if not n or pattern.meetings != chain + [(i, n + j) for i in range(n) for j in range(m)]:
        return None
    row = place(chip, _traffic(n, m, chip))
    strip = _Strip(chip, list(zip(row[m % 2 :: 2], row[m % 2 + 1 :: 2], strict=False)), m // 2)
    lone_walker, lone_link = row[: m % 2], row[len(row) - n % 2 :]

    journeys = strip.journeys(followed=bool(lone_walker))
    starts, moves = _chain(chip, [journey.start for journey in journeys], lone_link)
    for journey in journeys:
        moves += journey.moves
    if lone_walker:
        lone_walker = _walk(chip, lone_walker[0], [journey.end for journey in journeys], moves)
    if lone_link:
        behind = strip.rungs[len(journeys) :]
        lone_link = _walk(chip, lone_link[0], behind[::-1], moves, in_order=False)
    moves += map(touch, lone_walker, lone_link)
    return tidy(chip, starts + row[:m], moves)


def _traffic(n: int, m: int, chip: Chip) -> Traffic:
    cost = COSTS[chip.target.gate]
    traffic = Traffic.none(n + m)
    rungs = n // 2 + m // 2
    for boundary in range(1, rungs):
        crossings = min(boundary, rungs - boundary, n // 2, m // 2)
        crossings += (m % 2 * (boundary < n // 2) + n % 2 * (boundary > n // 2)) / 2
        k = m % 2 + 2 * boundary + 1
        traffic.crossings[k] = crossings
        traffic.gates[k - 2 : k + 1] += crossings * np.array([cost.touch, cost.passing, cost.touch])
    traffic.gates[m + 1 :] += cost.touch
    traffic.gates[1 : 1 + m % 2] += cost.passing
    traffic.gates[n + m - n % 2 :] += cost.passing
    traffic.layers[:] = traffic.gates
    traffic.measured[n:] = 1
    return traffic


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

    def journeys(self, *, followed: bool) -> list[_Journey]:
        """Choose which way round each rung of links starts, for the fewest CNOTs (Viterbi)."""
        plans: list[tuple[float, list[_Journey]]] = [(0, [])]
        for index in range(self.walkers, len(self.rungs)):
            options = [self._journey(index, ahead, followed) for ahead in (True, False)]
            plans = [
                min(
                    (
                        (cost + new.extra + self._joint(old, new), [*old, new])
                        for cost, old in plans
                    ),
                    key=lambda plan: plan[0],
                )
                for new in options
            ]
        return min(plans, key=lambda plan: plan[0])[1]

    def _joint(self, earlier: list[_Journey], journey: _Journey) -> float:
        """The extra CNOTs for `_chain` to get from one rung to the next."""
        near = self.chip.neighbours[earlier[-1].start[1]] if earlier else journey.start
        return 0 if journey.start[0] in near else -ZIGZAG if journey.start[1] in near else 6

    def _journey(self, index: int, ahead: bool, followed: bool) -> _Journey:
        """`ahead` says that the earlier link is the one nearer to the start of the row."""
        start = self.rungs[index][:: 1 if ahead else -1]
        moves: list[Move] = []
        extra = 0
        last = index - self.walkers
        for here in range(index, last, -1):
            (a, b), (c, d) = self.rungs[here - 1], self.rungs[here]
            # A square turns the rung round, but a corner or a lone walker needs it facing ahead.
            corner_next = (here - 1 > last or followed) and not self._is_square(here - 1)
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
        if followed and not ahead and not self._is_square(last):
            extra += 4
        return _Journey(start, self.rungs[last][:: 1 if ahead else -1], moves, extra)

    def _is_square(self, index: int) -> bool:
        """Whether a rung forms a square with the one before it."""
        return index > 0 and self.rungs[index][1] in self.chip.neighbours[self.rungs[index - 1][0]]


def _chain(chip: Chip, rungs: list[Rung], lone: list[int]) -> tuple[list[int], list[Move]]:
    """Where the links start, and the moves by which each meets the next and ends in `rungs`."""
    starts: list[int] = []
    moves: list[Move] = []
    tail: list[int] = []
    for first, second in rungs:
        near = chip.neighbours[tail[0]] if tail else [first]
        crossed = first not in near and second in near
        head, other = (second, first) if crossed else (first, second)
        starts += head, other
        moves += *map(touch, tail, [head]), (passing if crossed else touch)(head, other)
        tail = [second]
    return starts + lone, moves + list(map(touch, tail, lone))


def _walk(
    chip: Chip, qubit: int, rungs: list[Rung], moves: list[Move], *, in_order: bool = True
) -> list[int]:
    """Take a lone wire through `rungs`, passing into each. Return where it ends."""
    for index, (first, second) in enumerate(rungs):
        if not in_order and first not in chip.neighbours[qubit]:
            first, second = second, first
        onward = rungs[index + 1][: 1 if in_order else 2] if index + 1 < len(rungs) else ()
        stays = any(stop in chip.neighbours[first] for stop in onward)
        moves += passing(qubit, first), (touch if stays else passing)(first, second)
        qubit = first if stays else second
    return [qubit]
