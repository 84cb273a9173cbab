"""The exact output distribution of a narrow circuit, with or without noise.

In compiled circuits qubits join late and retire early. So gates are taken in an order that keeps
few qubits alive: each joins the density matrix at its first gate, and after its last is traced out
or, if measured, shrinks to a classical bit. The state is a real tensor with an axis of 4 per live
qubit and of 2 per bit, and each run of gates on one pair is one matrix product.

    d1 ──●─┤                 three qubits, but two alive at a time
    d2   │   ──●─┤
    h  ──X─────X── measure
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import cirq
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.simulate import transfer
from qrbm_compile.runtime.simulate.noise import with_noise

MAX_STATE = 4**13  # Numbers in the state of one row: 13 live qubits, or 512 MB.
_BATCH_STATE = 2**19  # Rows are simulated together up to this many numbers.
_BATCH_ROWS = 256
_STRIP = 512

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


@dataclass(frozen=True, eq=False)
class Contraction:
    """A circuit made ready to simulate, for any values of its symbols."""

    blocks: tuple[_Block, ...]
    measured: tuple[int, ...]
    peak: int  # Numbers in the largest state.
    work: int  # Numbers in all the states, which the time per row follows.

    @property
    def batch(self) -> int:
        """How many rows are best simulated at once."""
        return max(1, min(_BATCH_ROWS, _BATCH_STATE // self.peak))

    def distribution(
        self, symbols: Sequence[str], values: Floats, dtype: DTypeLike = np.float64
    ) -> Floats:
        """The probabilities of all outcomes, of shape (rows, 2**measured), for a batch of rows."""
        varies = (values != values[:1]).any(axis=0)  # Most are weights, the same in every row.
        columns = {
            name: column if varying else column[:1]
            for name, column, varying in zip(symbols, values.T, varies, strict=True)
        }
        rows, state, axes = len(values), np.ones(len(values), dtype), list[int]()
        before, after = np.empty((2, rows * self.peak), dtype)  # Fresh memory is slow to touch.
        for block in self.blocks:
            matrix, sizes = _matrix(block, columns)
            present = [1 + axes.index(wire) for wire in block.wires if wire in axes]
            moved = np.moveaxis(state, present, range(1, 1 + len(present)))
            shape = (rows, *sizes.values(), *moved.shape[1 + len(present) :])
            source, state = before[: moved.size], after[: math.prod(shape)].reshape(shape)
            source.reshape(moved.shape)[...] = moved
            outputs, inputs = matrix.shape[-2:]
            factor = matrix.astype(dtype)[..., None, :, :]
            np.matmul(factor, _strips(source, rows, inputs), out=_strips(state, rows, outputs))
            axes = [*sizes, *(wire for wire in axes if wire not in block.wires)]
        state = state.transpose(0, *(1 + axes.index(wire) for wire in self.measured))
        return np.maximum(state.reshape(rows, -1), 0)


def distribution(
    circuit: cirq.Circuit,
    noise_model: cirq.NoiseModel | None = None,
    symbols: Sequence[str] = (),
    values: ArrayLike | None = None,
) -> Floats:
    """The exact probabilities of a circuit's outcomes, one row per row of `values`.

    The circuit has gates on one or two qubits, and one final measurement, whose first qubit is the
    highest bit of an outcome's index.
    """
    contraction = contract(with_noise(circuit, noise_model).all_operations())
    if contraction.peak > MAX_STATE:
        raise QRBMError(
            f"This circuit keeps {math.log(contraction.peak, 4):.0f} qubits alive at once, and an "
            f"exact simulation holds {math.log(MAX_STATE, 4):.0f}."
        )
    rows = np.empty((1, 0)) if values is None else np.atleast_2d(np.asarray(values, dtype=float))
    batches = np.split(rows, range(contraction.batch, len(rows), contraction.batch))
    return np.concatenate([contraction.distribution(symbols, batch) for batch in batches])


def contract(operations: Iterable[cirq.Operation]) -> Contraction:
    """Fuse operations into blocks and order them. This is quick, however wide the circuit is."""
    blocks, tails, measured = _fuse(operations)
    # Where the two sides of a layer are of a size, it is best to let only the visibles retire.
    orders = (_causal_order(blocks, measured, postponed) for postponed in ((), measured))
    return min((_closed(order, tails, measured) for order in orders), key=lambda c: c.work)


def _closed(
    ordered: list[_Block], tails: dict[int, Chain], measured: tuple[int, ...]
) -> Contraction:
    """End each wire in its last block, and count the sizes of the states between blocks."""
    remaining = Counter(wire for block in ordered for wire in block.wires)
    sizes, states, closed = dict[int, int](), [], []
    for block in ordered:
        remaining.subtract(block.wires)
        ends: list[Chain] = []
        for wire in block.wires:
            sizes[wire] = 4 if remaining[wire] else 2 if wire in measured else 1
            ends.append({4: [_KEEP], 2: [*tails[wire], _READ], 1: [_TRACE]}[sizes[wire]])  # type: ignore[arg-type]
        closed.append(replace(block, rounds=[*block.rounds, (ends, [])]))
        states.append(math.prod(sizes.values()))
    return Contraction(tuple(closed), measured, peak=max(states), work=sum(states))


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
            for step in (*turn, gate, *turn):
                _extend(block.rounds[-1][1], step)
    if not measured:
        raise QRBMError("Cannot simulate a circuit that measures nothing.")
    return (
        blocks + [_Block((wire,), []) for wire in measured if wire not in latest],
        waiting,
        measured,
    )


def _extend(chain: Chain, gate: cirq.Gate) -> None:
    if cirq.is_parameterized(gate):
        chain.append(gate)
    elif chain and isinstance(chain[-1], np.ndarray):
        chain[-1] = transfer.of_channel(gate) @ chain[-1]
    else:
        chain.append(transfer.of_channel(gate))


def _causal_order(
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


def _strips(state: Floats, rows: int, height: int) -> Floats:
    """A view of states as narrow matrices, on which BLAS starts no threads.

    Its threads gain nothing here, and are ten times slower on a busy machine.
    """
    width = min(_STRIP, state.size // (rows * height))
    return state.reshape(rows, height, -1, width).swapaxes(1, 2)


def _matrix(block: _Block, columns: transfer.Columns) -> tuple[Floats, dict[int, int]]:
    """A block's matrix for each row, and the size of each axis that it leaves in the state."""

    def matrices(chain: Chain) -> list[Floats]:
        return [
            step if isinstance(step, np.ndarray) else transfer.of_sweep(step, columns)
            for step in chain
        ]

    def product(steps: list[Floats]) -> Floats:
        return reduce(lambda earlier, later: later @ earlier, steps or [_KEEP])

    steps = []
    for singles, pair in block.rounds:
        sides = [product(matrices(chain)) for chain in singles]
        steps += [reduce(transfer.side_by_side, sides), *matrices(pair)]
    sizes = {wire: side.shape[-2] for wire, side in zip(block.wires, sides, strict=True)}
    return product(steps), {wire: size for wire, size in sizes.items() if size > 1}
