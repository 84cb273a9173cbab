"""Pauli frames: four versions of a circuit, whose coherent errors cancel in the average.

A Clifford gate G equals (G·P·G†) · G · P for any two-qubit Pauli P, and both Paulis merge into the
pulses beside G. An error that anticommutes with P changes its sign. The frames take

    P = II, XI, IY, XY,

a group in which each of ZI, IZ, ZZ, XX and YY anticommutes with exactly half. Those are a coupler's
stray phase and exchange, and a qubit's detuning, so all of them cancel to first order. The first
frame is the plain circuit. Four frames that are drawn at random for each gate cancel less.

√iSWAP and SYC are not Clifford gates, so Paulis go around each of their blocks, which moves the
errors to other axes. There the frames take II, IX, IY and IZ, the best of all 35 groups of four on
the virtual rainbow and weber.
"""

from functools import cache
from itertools import product

import cirq
import numpy as np

from qrbm_compile.ir.one_qubit import IDENTITY, Matrix, OneQubitGate, merge
from qrbm_compile.target.native_gates import Block, Blocks, NativeGate

_I, _X, _Y, _Z = _PAULIS = [cirq.unitary(gate) + 0j for gate in (cirq.I, cirq.X, cirq.Y, cirq.Z)]
_AROUND_GATES = (_I, _I), (_X, _I), (_I, _Y), (_X, _Y)
_AROUND_BLOCKS = (_I, _I), (_I, _X), (_I, _Y), (_I, _Z)

FRAMES = 4


@cache
def twirled(native: NativeGate) -> Blocks:
    """The native gate's blocks with Paulis merged in. Each is one unitary in all the frames."""
    if not cirq.has_stabilizer_effect(native.gate):
        return Blocks(*(_wrapped(block, native, _AROUND_BLOCKS) for block in native.blocks))
    before, after = _wrapped(((IDENTITY, IDENTITY),) * 2, native, _AROUND_GATES)

    def each_gate(block: Block) -> Block:
        ends = [*(_then(layer, before) for layer in block[:-1]), block[-1]]
        return ends[0], *(_then(after, layer) for layer in ends[1:])

    return Blocks(*map(each_gate, native.blocks))


def _wrapped(block: Block, native: NativeGate, frames: tuple[tuple[Matrix, Matrix], ...]) -> Block:
    """The block with each frame's Paulis before it, and those that undo them after it."""
    unitary, *layers = (np.kron(a.cos, b.cos) for a, b in block)
    for layer in layers:
        unitary = layer @ cirq.unitary(native.gate) @ unitary
    images = [unitary @ np.kron(*pair) @ unitary.conj().T for pair in frames]
    undoing = [
        max(product(_PAULIS, repeat=2), key=lambda pair: abs(np.vdot(np.kron(*pair), image)))
        for image in images
    ]
    before, after = (
        tuple(map(OneQubitGate, np.swapaxes(pairs, 0, 1))) for pairs in (frames, undoing)
    )
    return _then(before, block[0]), *block[1:-1], _then(block[-1], after)


def _then(
    first: tuple[OneQubitGate, ...], second: tuple[OneQubitGate, ...]
) -> tuple[OneQubitGate, OneQubitGate]:
    return merge(first[0], second[0]), merge(first[1], second[1])
