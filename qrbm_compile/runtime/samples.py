"""Draws from a generative model, held against its exact distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.boltzmann import BoltzmannMachine, sigmoid
from qrbm_compile.runtime.provenance import save_arrays
from qrbm_compile.support.bits import spans
from qrbm_compile.support.files import PathLike

States = NDArray[np.uint8]  # Rows of bits.

_FLOOR_TRIALS = 20  # Sets of perfect draws, whose mean error is the floor.
_FLOOR_SHOTS = 200_000  # There are fewer sets if they would take more than this in all.
_BLOCK = 2**16  # Shots held as floats at once.


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Draws of (v, h), and how far they are from the machine's exact distribution.

    A floor is the same figure for as many perfect draws. Where the states far outnumber the shots,
    the distance and its floor are both near 1, and only the moments tell.
    """

    visible: States
    hidden: States
    distance: float  # Total variation.
    distance_floor: float
    moment_error: float  # Mean absolute error over E[v_i], E[h_j] and E[v_i·h_j].
    moment_floor: float
    bound: float  # On the distance that the compiler's tolerance has added.
    provenance: Mapping[str, object]

    def figures(self) -> dict[str, object]:
        """Every field but the provenance."""
        return {name: value for name, value in vars(self).items() if name != "provenance"}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write everything to an .npz file for `load_result`."""
        save_arrays(path, self.figures(), self.provenance, overwrite=overwrite)

    def __repr__(self) -> str:
        return (
            f"Samples({len(self.visible):,} from {self.provenance['backend']}: "
            f"distance {self.distance:.3f}, floor {self.distance_floor:.3f}; "
            f"moment error {self.moment_error:.4f}, floor {self.moment_floor:.4f})"
        )


def stored_samples(arrays: dict[str, NDArray[Any]], provenance: dict[str, object]) -> Samples:
    visible, hidden, *figures = (arrays[x.name] for x in fields(Samples) if x.name != "provenance")
    if not (visible.ndim == hidden.ndim == 2 and len(visible) == len(hidden)):
        raise ValueError("the visible and hidden bits do not match")
    distance, distance_floor, error, floor, bound = (float(figure.item()) for figure in figures)
    return Samples(visible, hidden, distance, distance_floor, error, floor, bound, provenance)


def assessed(
    machine: BoltzmannMachine, states: States, bound: float, provenance: Mapping[str, object]
) -> Samples:
    shots, visible = len(states), machine.shape[0]
    trials = int(np.clip(_FLOOR_SHOTS // shots, 1, _FLOOR_TRIALS))
    # No seed of a user's gives this stream, so the floor is never made of the samples themselves.
    perfect = exact_draws(machine, trials * shots, np.random.default_rng(2**32))
    log_partition = machine.log_partition()
    moments = np.concatenate([moment.ravel() for moment in machine.moments()])

    def errors(draws: States) -> tuple[float, float]:
        keys = np.packbits(draws, axis=1)
        _, firsts, counts = np.unique(keys.view(f"V{keys.shape[1]}"), True, return_counts=True)
        distance, sums = 0.0, np.zeros_like(moments)
        for block in spans(len(firsts), _BLOCK):
            v, h = np.hsplit(draws[firsts[block]].astype(np.float64), [visible])
            shares: Floats = counts[block] / shots
            # States never drawn fall short by as much as those drawn are in excess.
            distance += np.maximum(shares - np.exp(-machine.energy(v, h) - log_partition), 0).sum()
            sums += np.concatenate([shares @ v, shares @ h, ((v.T * shares) @ h).ravel()])
        return float(distance), float(np.abs(sums - moments).mean())

    distance, moment_error = errors(states)
    floors = np.mean([errors(draws) for draws in np.split(perfect, trials)], axis=0).tolist()
    v, h = np.hsplit(states, [visible])
    return Samples(v, h, distance, floors[0], moment_error, floors[1], bound, provenance)


def exact_draws(machine: BoltzmannMachine, shots: int, rng: np.random.Generator) -> States:
    """The smaller side from its exact distribution, then the other side given it."""
    visible, hidden = machine.shape
    if hidden > visible:
        return np.roll(exact_draws(machine.transposed(), shots, rng), visible, axis=1)
    indices = rng.choice(2**hidden, shots, p=machine.hidden_distribution())
    states = np.empty((shots, visible + hidden), dtype=np.uint8)
    for block in spans(shots, _BLOCK):
        h = indices[block, None] >> np.arange(hidden) & 1
        chances = sigmoid(machine.visible_bias + h @ machine.weights.T)
        states[block] = np.hstack([rng.random(chances.shape) < chances, h])
    return states
