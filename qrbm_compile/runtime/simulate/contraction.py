"""A circuit as a list of two-qubit channels, in an order that keeps few qubits alive.

In compiled circuits qubits join late and retire early. Each joins the state at its first gate, and
after its last is traced out or, if measured, shrinks to a classical bit. Each run of gates and
noise on one pair of qubits becomes one Pauli transfer matrix.

    d1 ──●─┤                 three qubits, but two alive at a time
    d2   │   ──●─┤
    h  ──X─────X── measure
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import groupby
from typing import NamedTuple

import cirq
import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.simulate import transfer

_JOIN = np.array([[1.0], [0], [0], [1]])  # |0⟩
_TRACE = np.array([[1.0, 0, 0, 0]])
_READ = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
_KEEP = np.eye(4)

Chain = list[Floats | cirq.Gate]  # In order of time: fixed matrices, and gates that have symbols.


@dataclass(frozen=True, eq=False)
class _Block:
    """Gates on one pair with nothing else between, or all the gates of a lone qubit."""

    wires: tuple[int, ...]
    rounds: list[tuple[list[Chain], Chain]]  # What acts on each wire, then what acts on both.


class Channel(NamedTuple):
    """What a block does, for the rows of a sweep or once for all of them.

    `tensor` has the axes (rows, an output for each wire, an input for each wire). An axis has size
    4 for a live qubit, 2 for a classical bit, and 1 for a qubit that is yet to join or traced out.
    """

    wires: tuple[int, ...]
    tensor: Floats

    @property
    def outputs(self) -> dict[int, int]:
        return dict(zip(self.wires, self.tensor.shape[1:], strict=False))

    @property
    def inputs(self) -> dict[int, int]:
        return dict(zip(self.wires, self.tensor.shape[1 + len(self.wires) :], strict=True))

    def row(self, index: int) -> "Channel":
        return self if len(self.tensor) == 1 else Channel(self.wires, self.tensor[index, None])


def live_qubits(channels: Sequence[Channel]) -> tuple[int, ...]:
    """The wires of each channel, and the others that are qubits meanwhile and not bits."""
    live, counts = set[int](), []
    for channel in channels:
        live.difference_update(channel.wires)
        counts.append(len(live) + len(channel.wires))
        live.update(wire for wire, size in channel.outputs.items() if size == 4)
    return tuple(counts)


@dataclass(frozen=True, eq=False)
class Contraction:
    """A circuit made ready to simulate, for any values of its symbols."""

    blocks: tuple[_Block, ...]
    measured: tuple[int, ...]
    sizes: tuple[int, ...]  # Numbers in the density matrix after each block.
    live: tuple[int, ...]  # Qubits alive during each block.

    @property
    def peak(self) -> int:
        return max(self.sizes)

    def channels(self, symbols: Sequence[str], values: Floats) -> list[Channel]:
        """Each block's channel, for these rows of values."""
        swept = transfer.of_sweep(self._symbolic, symbols, values)
        by_gate = dict(zip(map(id, self._symbolic), swept, strict=True))
        return [_channel(block, by_gate) for block in self.blocks]

    @cached_property
    def _symbolic(self) -> list[cirq.Gate]:
        rounds = (each for block in self.blocks for each in block.rounds)
        factors = (x for singles, pair in rounds for chain in (*singles, pair) for x in chain)
        return [factor for factor in factors if not isinstance(factor, np.ndarray)]


def contractions(operations: Iterable[cirq.Operation]) -> list[Contraction]:
    """Two orders of the operations, that with the smaller density matrices first.

    One lets any qubit retire, and the other keeps the measured ones to the end, which is better
    where the two sides of a layer are of a size. This is quick, however wide the circuit is.
    """
    blocks, tails, measured = _fuse(operations)
    orders = (causal_order(blocks, measured, postponed) for postponed in ((), measured))
    return sorted((_closed(order, tails, measured) for order in orders), key=lambda c: sum(c.sizes))


def _closed(
    ordered: list[_Block], tails: dict[int, Chain], measured: tuple[int, ...]
) -> Contraction:
    """End each wire in its last block, and count the sizes of the states between blocks."""
    remaining = Counter(wire for block in ordered for wire in block.wires)
    sizes, states, live, closed = dict[int, int](), [], [], []
    for block in ordered:
        live.append(len({wire for wire, size in sizes.items() if size == 4}.union(block.wires)))
        remaining.subtract(block.wires)
        ends: list[Chain] = []
        for wire in block.wires:
            if remaining[wire]:
                sizes[wire], end = 4, Chain([_KEEP])
            elif wire in measured:
                sizes[wire], end = 2, [*tails[wire], _READ]
            else:
                sizes[wire], end = 1, [_TRACE]
            ends.append(end)
        closed.append(replace(block, rounds=[*block.rounds, (ends, [])]))
        states.append(math.prod(sizes.values()))
    return Contraction(tuple(closed), measured, tuple(states), tuple(live))


def _fuse(
    operations: Iterable[cirq.Operation],
) -> tuple[list[_Block], dict[int, Chain], tuple[int, ...]]:
    """The blocks, what follows the last block on each wire, and the measured wires."""
    numbers: dict[cirq.Qid, int] = {}
    waiting: dict[int, Chain] = {}
    latest: dict[int, _Block] = {}
    blocks: list[_Block] = []
    measured: tuple[int, ...] = ()
    for op in operations:
        wires = tuple(numbers.setdefault(qubit, len(numbers)) for qubit in op.qubits)
        for wire in wires:
            waiting.setdefault(wire, [_JOIN])
        gate = op.gate
        if isinstance(gate, cirq.MeasurementGate) and not measured:
            measured = wires
            for wire, inverted in zip(wires, gate.full_invert_mask(), strict=True):
                if inverted:
                    _extend(waiting[wire], cirq.X)
        elif gate is None or len(wires) > 2 or isinstance(gate, cirq.MeasurementGate):
            raise QRBMError(
                f"Cannot simulate {op}: only gates on one or two qubits, measured once."
            )
        elif len(wires) == 1:
            _extend(waiting[wires[0]], gate)
        elif wires:
            block = latest.get(wires[0])
            if block is None or block is not latest.get(wires[1]):
                block = latest[wires[0]] = latest[wires[1]] = _Block(wires, [])
                blocks.append(block)
            if not block.rounds or any(waiting[wire] for wire in wires):
                block.rounds.append(([waiting[wire] for wire in block.wires], []))
                waiting.update({wire: [] for wire in wires})
            turn = [] if wires == block.wires else [cirq.SWAP]
            for each in (*turn, gate, *turn):
                _extend(block.rounds[-1][1], each)
    if not measured:
        raise QRBMError("Cannot simulate a circuit that measures nothing.")
    lone = [_Block((wire,), []) for wire in measured if wire not in latest]
    return blocks + lone, waiting, measured


def _extend(chain: Chain, gate: cirq.Gate) -> None:
    if cirq.is_parameterized(gate):
        chain.append(gate)
    elif chain and isinstance(chain[-1], np.ndarray):
        chain[-1] = transfer.of_channel(gate) @ chain[-1]
    else:
        chain.append(transfer.of_channel(gate))


def causal_order(
    blocks: list[_Block], measured: tuple[int, ...], postponed: tuple[int, ...]
) -> list[_Block]:
    """The blocks that can affect the measurement, ordered so that few wires are alive at once.

    Again and again, finish the wire whose past brings in the fewest new wires, leaving those that
    are `postponed` for last. Sets of blocks and of wires are bit masks.
    """
    relevant, needed = set(measured), []
    for block in reversed(blocks):
        if relevant.intersection(block.wires):
            relevant.update(block.wires)
            needed.append(block)
    needed.reverse()

    past_blocks, past_wires = dict.fromkeys(relevant, 0), {wire: 1 << wire for wire in relevant}
    for index, block in enumerate(needed):
        a, b = block.wires[0], block.wires[-1]
        past_blocks[a] = past_blocks[b] = past_blocks[a] | past_blocks[b] | 1 << index
        past_wires[a] = past_wires[b] = past_wires[a] | past_wires[b]

    order: list[_Block] = []
    done = joined = 0

    def cost(wire: int) -> tuple[bool, int, int]:
        new = (past_wires[wire] & ~joined).bit_count()
        return new > 0 and wire in postponed, new, past_blocks[wire].bit_count()

    while past_blocks:
        wire = min(past_blocks, key=cost)
        due = past_blocks.pop(wire) & ~done
        order += [needed[index] for index in range(due.bit_length()) if due >> index & 1]
        done, joined = done | due, joined | past_wires[wire]
    return order


def _channel(block: _Block, by_gate: dict[int, Floats]) -> Channel:
    def matrices(chain: Chain) -> list[Floats]:
        return [x if isinstance(x, np.ndarray) else by_gate[id(x)] for x in chain]

    factors, inputs = [], list[int]()
    for singles, pair in block.rounds:
        sides = [_product(matrices(chain)) for chain in singles]
        inputs = inputs or [side.shape[-1] for side in sides]
        factors += [reduce(transfer.side_by_side, sides), *matrices(pair)]
    outputs = [side.shape[-2] for side in sides]
    return Channel(block.wires, _product(factors).reshape(-1, *outputs, *inputs))


def _product(factors: list[Floats]) -> Floats:
    """Of matrices in order of time. Neighbours that hold for all rows are multiplied first."""
    if len(factors) > 2:
        factors = [reduce(_then, alike) for _, alike in groupby(factors, key=np.ndim)]
    return reduce(_then, factors or [_KEEP])


def _then(earlier: Floats, later: Floats) -> Floats:
    return later @ earlier
