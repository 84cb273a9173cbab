"""A route for any pattern, by beam search over the meetings in order.

Each meeting is a touch or a pass, after the swaps that bring its wires together. A wire is placed
only when it is first needed, on any free qubit nearby, so the circuit grows across the chip.
"""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import pairwise
from typing import NamedTuple

from qrbm_compile.passes.chip import Chip
from qrbm_compile.passes.route.moves import Move, Route, swap, tidy
from qrbm_compile.passes.route.pattern import Pattern

EFFORT = 40_000  # States kept, over all the meetings.
BEAM = 400  # And at most this many after any one.


class _State(NamedTuple):
    price: float
    where: tuple[int, ...]  # The qubit of each wire, or −1.
    taken: frozenset[int]
    before: "_State | None"
    moves: tuple[Move, ...]


def search(pattern: Pattern, chip: Chip, beam: int = BEAM) -> Route:
    beam = min(beam, max(4, EFFORT // max(1, len(pattern.meetings))))
    last_use = {wire: step for step, pair in enumerate(pattern.meetings) for wire in pair}
    price, cost = chip.price.item, chip.target.native_gate.costs

    # It is not yet known where the units will end, so each qubit bears a share of their readout.
    readout = (chip.readout * len(pattern.measured) / pattern.wires).tolist()
    first = pattern.meetings[0][0] if pattern.meetings else 0
    empty = _State(0, (-1,) * pattern.wires, frozenset(), None, ())
    states = [_put(empty, first, qubit, readout) for qubit in chip.starts(pattern.wires)]
    live: set[int] = set()  # Of the finished wires, only the room that they take up matters.
    for step, (one, other) in enumerate(pattern.meetings):
        live = {wire for wire in live | {one, other} if last_use[wire] > step}
        best: dict[object, _State] = {}
        for state in states:
            for placed in _placements(chip, state, one, other, readout):
                for near, swaps in _approaches(chip, placed, one, other):
                    a, b = near[one], near[other]
                    spent = placed.price + cost.swap * sum(price(s.a, s.b) for s in swaps)
                    for gates, where in (cost.touch, near), (cost.passing, _swapped(near, a, b)):
                        total = spent + gates * price(a, b)
                        key = placed.taken, *(where[wire] for wire in live)
                        if key not in best or total < best[key].price:
                            moves = *swaps, Move(a, b, True, where is not near)
                            best[key] = _State(total, where, placed.taken, placed, moves)
        states = nsmallest(beam, best.values(), key=lambda state: state.price)

    state = states[0]
    for wire in range(pattern.wires):
        if state.where[wire] < 0:
            state = _put(state, wire, _free_near(chip, state, max(state.taken))[0], readout)
    return _retrace(chip, state)


def _put(state: _State, wire: int, qubit: int, readout: list[float]) -> _State:
    where = (*state.where[:wire], qubit, *state.where[wire + 1 :])
    return _State(state.price + readout[qubit], where, state.taken | {qubit}, state, ())


def _free_near(chip: Chip, state: _State, qubit: int) -> list[int]:
    near = [q for q in chip.neighbours[qubit] if q not in state.taken]
    return near[:4] or chip.way(qubit, set(range(chip.size)) - state.taken, state.taken)[-1:]


def _placements(
    chip: Chip, state: _State, one: int, other: int, readout: list[float]
) -> Iterator[_State]:
    if min(state.where[one], state.where[other]) >= 0:
        yield state
        return
    new, partner = (one, other) if state.where[one] < 0 else (other, one)
    anchor = state.where[partner] if state.where[partner] >= 0 else max(state.taken)
    for qubit in _free_near(chip, state, anchor):
        yield from _placements(chip, _put(state, new, qubit, readout), one, other, readout)


def _approaches(
    chip: Chip, state: _State, one: int, other: int
) -> Iterator[tuple[tuple[int, ...], list[Move]]]:
    """Ways to make two wires neighbours: either walks to the other."""
    a, b = state.where[one], state.where[other]
    if b in chip.neighbours[a]:
        yield state.where, []
        return
    way = chip.way(a, [b], state.taken)
    for walk in way[:-1], way[:0:-1]:
        where = state.where
        for here, there in pairwise(walk):
            where = _swapped(where, here, there)
        yield where, list(map(swap, walk, walk[1:]))


def _swapped(where: tuple[int, ...], a: int, b: int) -> tuple[int, ...]:
    swapped = list(where)
    swapped[where.index(a)], swapped[where.index(b)] = b, a
    return tuple(swapped)


def _retrace(chip: Chip, last: _State) -> Route:
    backwards: list[Move] = []
    state: _State | None = last
    while state:
        backwards += reversed(state.moves)
        state = state.before
    where = last.where
    for move in backwards:
        where = _swapped(where, move.a, move.b) if move.swaps else where
    return tidy(chip, list(where), reversed(backwards))
