"""Pauli frames: four versions of a circuit, whose coherent errors cancel in the average.

A Clifford gate G equals (G·P·G†) · G · P for any two-qubit Pauli P, and both Paulis merge into the
pulses beside G. An error that anticommutes with P changes its sign. The four frames take P from

    II, XI, IY, XY,

a group in which each of ZI, IZ, ZZ, XX and YY anticommutes with exactly half. Those are a coupler's
stray phase and exchange, and a qubit's detuning, so all of them cancel to first order. Each gate
shuffles the frames and multiplies them by a random Pauli, so that higher orders do not add up.
"""

from functools import cache
from itertools import permutations, product
from random import Random

import cirq
import numpy as np

from qrbm_compile.ir.one_qubit import IDENTITY, OneQubitGate, merge
from qrbm_compile.target.native_gates import Block, NativeGate

FRAMES = 4

_PAULIS = np.array([cirq.unitary(gate) for gate in (cirq.I, cirq.X, cirq.Y, cirq.Z)]) + 0j
_PAIRS = np.array([np.kron(a, b) for a, b in product(_PAULIS, repeat=2)])
# A pair is the number 4a + b, and a product of pairs is the XOR of their numbers.
_GROUP = 0b0000, 0b0100, 0b0010, 0b0110
_COSETS = 0b0000, 0b1100, 0b0011, 0b1111
_CHOICES = [
    tuple(pair ^ shift for pair in order) for order in permutations(_GROUP) for shift in _COSETS
]


def twirled(block: Block, native: NativeGate, random: Random) -> Block:
    """The same unitary in each frame. Paulis go around each native gate if that is a Clifford
    gate, and otherwise around the whole block, which always is."""
    layers = list(block)
    if bare := _bare_clifford(native):
        for index in range(len(layers) - 1):
            before, after = _wrappers(bare, native, random.choice(_CHOICES))
            layers[index] = _then(layers[index], before)
            layers[index + 1] = _then(after, layers[index + 1])
    else:
        before, after = _wrappers(block, native, random.choice(_CHOICES))
        layers[0], layers[-1] = _then(before, layers[0]), _then(layers[-1], after)
    return tuple(layers)


Layer = tuple[OneQubitGate, OneQubitGate]


def _then(first: Layer, second: Layer) -> Layer:
    return merge(first[0], second[0]), merge(first[1], second[1])


@cache
def _bare_clifford(native: NativeGate) -> Block | None:
    return ((IDENTITY, IDENTITY),) * 2 if cirq.has_stabilizer_effect(native.gate) else None


@cache
def _wrappers(block: Block, native: NativeGate, pairs: tuple[int, ...]) -> tuple[Layer, Layer]:
    """These Paulis, one pair for each frame, and those that undo them after the block."""
    images = _conjugation(block, native)
    return _stacked(pairs), _stacked(tuple(images[pair] for pair in pairs))


def _stacked(pairs: tuple[int, ...]) -> Layer:
    return _paulis(tuple(pair >> 2 for pair in pairs)), _paulis(tuple(pair & 3 for pair in pairs))


@cache  # Equal gates are then one object, whose merges are remembered.
def _paulis(indices: tuple[int, ...]) -> OneQubitGate:
    return OneQubitGate(_PAULIS[list(indices)])


@cache
def _conjugation(block: Block, native: NativeGate) -> list[int]:
    """For each Pauli pair P, the number of G·P·G†, up to its sign."""
    layers = [np.kron(a.cos, b.cos) for a, b in block]
    unitary = layers[0]
    for layer in layers[1:]:
        unitary = layer @ cirq.unitary(native.gate) @ unitary
    images = unitary @ _PAIRS @ unitary.conj().T
    return list(abs(np.einsum("pab,qba->pq", images, _PAIRS)).argmax(axis=1).tolist())
