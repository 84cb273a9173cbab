"""Shots from state vectors of the live qubits, for circuits whose density matrix is too large.

At each channel every shot draws one Kraus operator, which stands for a fault, for the value of a
qubit that retires, or for a classical bit. A live qubit has a slot, which is one bit of an
amplitude's index, and hands it on when it retires. Several shots are followed side by side, each in
a lane of every array's last axis, so that the loops over lanes compile to vector instructions.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.ir.kernels import NUMBA_OPTIONS, jitted
from qrbm_compile.runtime.simulate.contraction import Channel
from qrbm_compile.runtime.simulate.transfer import kraus_operators
from qrbm_compile.support.bits import Bits

Complexes = NDArray[np.complex64]
Singles = NDArray[np.float32]  # A complex array has an axis for its two parts before the shots.

_LANES = 32  # Shots that are followed side by side.
_AMPLITUDES = 2**25  # The most in all lanes together.

_Loops = TypeVar("_Loops")
_inner: Callable[[_Loops], _Loops] = numba.njit(**NUMBA_OPTIONS)


def sample(
    channels: Sequence[Channel], measured: Sequence[int], shots: int, rng: np.random.Generator
) -> Bits:
    """The bits of one row of a sweep, as (shots, measured)."""
    wires, slots = _slots(channels)
    operators, choices, outcomes = _instruments([channel.tensor[0] for channel in channels])
    effects = operators.conj().swapaxes(-1, -2) @ operators
    amplitudes = 2 ** int(slots.max()).bit_length()
    lanes = max(1, min(_LANES, shots, _AMPLITUDES // amplitudes))
    state = np.zeros((amplitudes, 2, lanes), np.float32)
    bits = np.zeros((-(-shots // lanes), wires.max() + 1, lanes), np.uint8)
    _follow(wires, slots, operators, effects, _floors(effects), choices, outcomes, state, bits, rng)
    return bits[:, measured].swapaxes(1, 2).reshape(-1, len(measured))[:shots].astype(np.bool_)


def _slots(channels: Sequence[Channel]) -> tuple[Indices, Indices]:
    """For each channel: its two wires, and as bit masks their slots and those of all live others.

    A channel on one wire is given a second, which nothing else uses.
    """
    spare = 1 + max(wire for channel in channels for wire in channel.wires)
    live, wires, slots = dict[int, int](), [], []
    for channel in channels:
        pair = (*channel.wires, spare)[:2]
        free = (1 << place for place in count() if 1 << place not in live.values())
        a, b = (live.get(wire) or next(free) for wire in pair)
        live = {wire: slot for wire, slot in live.items() if wire not in pair}
        wires.append(pair)
        slots.append((a, b, sum(live.values())))
        for (wire, size), slot in zip(channel.outputs.items(), (a, b), strict=False):
            if size == 4:
                live[wire] = slot
    return np.array(wires), np.array(slots)


def _instruments(tensors: Sequence[Floats]) -> tuple[Complexes, Indices, Indices]:
    """Each channel's 16 Kraus operators as 4×4 matrices, in which a wire that is no qubit is |0⟩.

    Also the range of operators that each value of the two wires' classical bits chooses from,
    likeliest first, and the value that each operator leaves in those bits.
    """
    operators = np.zeros((len(tensors), 16, 4, 4), np.complex64)
    choices, outcomes = np.zeros((len(tensors), 4, 2), int), np.zeros((len(tensors), 16), int)
    by_shape = defaultdict[tuple[int, ...], list[int]](list)
    for index, tensor in enumerate(tensors):
        by_shape[tensor.shape].append(index)
    for shape, alike in by_shape.items():
        indices = np.array(alike)
        sizes = shape if len(shape) == 4 else (shape[0], 1, shape[1], 1)
        stack = np.array([tensors[index] for index in indices]).reshape(-1, *sizes)
        written, read = _values(sizes[:2], 2), _values(sizes[2:], 2)
        made, taken = _values(sizes[:2], 4), _values(sizes[2:], 4)
        # Each axis becomes a classical and a quantum one, of which one at least has size 1.
        halves = [half for size in sizes for half in ((2, 1) if size == 2 else (1, size))]
        stack = stack.reshape(-1, *halves).transpose(0, 5, 7, 1, 3, 2, 4, 6, 8)
        found = kraus_operators(stack.reshape(-1, len(made) ** 2, len(taken) ** 2))
        each = len(written) * found.shape[1]
        found = found.reshape(len(indices), len(read), each, len(made), len(taken))
        order = (-(abs(found) ** 2).sum(axis=(3, 4))).argsort()
        found = np.take_along_axis(found, order[..., None, None], axis=2)
        used = np.arange(len(read) * each)
        operators[np.ix_(indices, used, made, taken)] = found.reshape(
            -1, len(used), *found.shape[3:]
        )
        outcomes[indices, : len(used)] = written[order * len(written) // each].reshape(
            -1, len(used)
        )
        choices[np.ix_(indices, read)] = each * (np.arange(len(read))[:, None] + [0, 1])
    return operators, choices, outcomes


def _values(sizes: Sequence[int], size: int) -> Indices:
    """The values of two wires' bits in which only those with an axis of this size may be 1."""
    first, second = (range(1 + (own == size)) for own in sizes)
    return np.array([2 * a + b for a in first for b in second])


def _floors(effects: Complexes) -> Singles:
    """A bound on the least chance of each operator in any state, by Gershgorin's circles."""
    diagonal = effects.diagonal(axis1=-2, axis2=-1).real
    possible = diagonal.sum(axis=1, keepdims=True) > 0.5
    least = np.where(possible, 2 * diagonal - abs(effects).sum(axis=-1), 1)
    return np.asarray(least.min(axis=-1))


@jitted
def _follow(
    wires: Indices,
    slots: Indices,
    operators: Complexes,
    effects: Complexes,
    floors: Singles,
    choices: Indices,
    outcomes: Indices,
    state: Singles,
    all_bits: NDArray[np.uint8],
    rng: np.random.Generator,
) -> None:
    """Fill in the classical bits. The state is not kept normalised."""
    lanes = state.shape[-1]
    reduced = np.zeros((4, 4, 2, lanes), np.float32)
    matrices, scratch = np.zeros_like(reduced), np.zeros_like(reduced[0])
    luck, chances = np.zeros(lanes), np.zeros(16)
    for bits in all_bits:
        for lane in range(lanes):
            state[0, 0, lane], state[0, 1, lane] = 1, 0
        for n in range(len(wires)):
            first, second = bits[wires[n, 0]], bits[wires[n, 1]]
            # Chances depend on the state, but most draws fall below the floor of the likeliest.
            doubtful = False
            for lane in range(lanes):
                luck[lane] = rng.random()
                doubtful |= luck[lane] >= floors[n, choices[n, 2 * first[lane] + second[lane], 0]]
            if doubtful:
                _reduce(state, slots[n, 0], slots[n, 1], slots[n, 2], reduced)
            for lane in range(lanes):
                value = 2 * first[lane] + second[lane]
                drawn, stop, scale = choices[n, value, 0], choices[n, value, 1], np.float32(1)
                if doubtful and luck[lane] >= floors[n, drawn]:
                    total = 0.0
                    for k in range(drawn, stop):
                        chances[k] = _chance(effects[n, k], reduced, lane)
                        total += chances[k]
                    left = luck[lane] * total * (1 - 1e-12)
                    while (left := left - chances[drawn]) >= 0:
                        drawn += 1
                    scale = np.float32(chances[drawn] ** -0.5)
                first[lane], second[lane] = outcomes[n, drawn] >> 1, outcomes[n, drawn] & 1
                for i in range(4):
                    for j in range(4):
                        matrices[i, j, 0, lane] = scale * operators[n, drawn, i, j].real
                        matrices[i, j, 1, lane] = scale * operators[n, drawn, i, j].imag
            _apply(state, slots[n, 0], slots[n, 1], slots[n, 2], matrices, scratch)


@_inner
def _reduce(state: Singles, a: int, b: int, others: int, reduced: Singles) -> None:
    """Set the lower triangle of the density matrix of the slots a and b."""
    reduced.fill(0)
    for at in _quartets(a, b, others):
        for i in range(4):
            for j in range(i + 1):
                for lane in range(state.shape[-1]):
                    x, y = state[at[i], 0, lane], state[at[i], 1, lane]
                    u, v = state[at[j], 0, lane], state[at[j], 1, lane]
                    reduced[i, j, 0, lane] += x * u + y * v
                    reduced[i, j, 1, lane] += y * u - x * v


@_inner
def _chance(effect: Complexes, reduced: Singles, lane: int) -> float:
    """The trace of the product of two Hermitian matrices, from their lower triangles."""
    chance = 0.0
    for i in range(4):
        for j in range(i + 1):
            real, imag = reduced[i, j, 0, lane], reduced[i, j, 1, lane]
            chance += (1 + (j < i)) * (effect[i, j].real * real + effect[i, j].imag * imag)
    return max(chance, 0.0)


@_inner
def _apply(state: Singles, a: int, b: int, others: int, matrices: Singles, new: Singles) -> None:
    """Multiply the slots a and b of each shot's state by that shot's matrix."""
    for at in _quartets(a, b, others):
        for i in range(4):
            for lane in range(state.shape[-1]):
                real = imag = np.float32(0)
                for j in range(4):
                    x, y = matrices[i, j, 0, lane], matrices[i, j, 1, lane]
                    real += x * state[at[j], 0, lane] - y * state[at[j], 1, lane]
                    imag += x * state[at[j], 1, lane] + y * state[at[j], 0, lane]
                new[i, 0, lane], new[i, 1, lane] = real, imag
        for i in range(4):
            for part in range(2):
                for lane in range(state.shape[-1]):
                    state[at[i], part, lane] = new[i, part, lane]


@_inner
def _quartets(a: int, b: int, others: int) -> Iterator[tuple[int, int, int, int]]:
    """The indices of the four amplitudes of the slots a and b, for each state of the others."""
    rest = 0
    while True:
        yield rest, rest + b, rest + a, rest + a + b
        if rest == others:
            break
        rest = (rest - others) & others  # The next subset of these bits.
