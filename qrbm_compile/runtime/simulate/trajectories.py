"""Shots from state vectors of the live qubits, for circuits whose density matrix is too large.

At each step every shot draws one of the channel's Kraus operators, which stands for a fault or for
the value of a qubit that retires. Shots that have drawn alike so far share one state vector, so
without noise all of them together never hold more numbers than the circuit's full state.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.runtime.simulate.contraction import Step
from qrbm_compile.runtime.simulate.transfer import kraus_operators
from qrbm_compile.support.bits import Bits


def sample(
    steps: Sequence[Step], measured: Sequence[int], shots: int, rng: np.random.Generator
) -> Bits:
    """The bits of one row of a sweep, as (shots, measured)."""
    states: NDArray[np.complex64] = np.ones(1, np.complex64)
    axes: list[int] = []
    branches = np.zeros(shots, dtype=np.intp)  # Each shot's state.
    bits = np.empty((shots, len(measured)), dtype=np.bool_)
    for step in steps:
        read = [wire for wire, size in step.outputs.items() if size == 2]
        operators, outcomes = _instrument(step, read)
        present = [1 + axes.index(wire) for wire in step.wires if wire in axes]
        states = np.moveaxis(states, present, range(1, 1 + len(present)))
        states = states.reshape(len(states), 2 ** len(present), -1)
        drawn = np.zeros(shots, dtype=np.intp)
        if len(operators) == 1:
            states = operators @ states
        else:
            reduced = states @ states.conj().swapaxes(1, 2)
            effects = operators.conj().swapaxes(1, 2) @ operators
            chances = np.einsum("bij,kji->bk", reduced, effects).real.clip(0)
            bounds = chances.cumsum(axis=1, dtype=float)[branches]
            drawn = (bounds <= rng.random((shots, 1)) * bounds[:, -1:]).sum(axis=1)
            pairs, branches = np.unique(branches * len(operators) + drawn, return_inverse=True)
            old, own = np.divmod(pairs, len(operators))
            states = operators[own] / np.sqrt(chances[old, own, None, None]) @ states[old]
        bits[:, [measured.index(wire) for wire in read]] = outcomes[drawn]
        alive = [wire for wire, size in step.outputs.items() if size == 4]
        axes = [*alive, *(wire for wire in axes if wire not in step.wires)]
        states = states.reshape(-1, *[2] * len(axes))
    return bits


def _instrument(step: Step, read: list[int]) -> tuple[NDArray[np.complex64], Bits]:
    """A step's Kraus operators, and for each the values of the bits that the step reads."""
    places = [step.wires.index(wire) for wire in read]
    tensor = np.moveaxis(step.tensor[0], places, range(len(read)))
    operators, outcomes = [], []
    for outcome in np.ndindex(*[2] * len(read)):
        own = kraus_operators(tensor[outcome].reshape(-1, math.prod(step.inputs.values())))
        operators.append(own)
        outcomes += [outcome] * len(own)
    return np.concatenate(operators), np.array(outcomes, dtype=np.bool_)
