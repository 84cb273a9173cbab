"""Draws from a generative model, held against its exact distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.boltzmann import BoltzmannMachine
from qrbm_compile.ir.covariance import covariance_error, covariances
from qrbm_compile.ir.rotation_machine import RotationMachine
from qrbm_compile.runtime.provenance import save_arrays
from qrbm_compile.support.bits import spans
from qrbm_compile.support.files import PathLike

States = NDArray[np.uint8]  # Rows of bits.
Machine = BoltzmannMachine | RotationMachine

_FLOOR_TRIALS = 20  # Sets of perfect draws, whose mean error is the floor.
_FLOOR_SHOTS = 200_000  # There are fewer sets if they would take more than this in all.
_BLOCK = 2**22  # Bits held as floats at once.


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Draws of (v, h), and how far they are from the machine's exact distribution.

    A floor is the same figure for as many perfect draws. Where the states far outnumber the shots,
    the distance and its floor are both near 1, and only the other errors tell. A QRBM's circuit
    does not measure its latent units, so its `hidden` has no columns.
    """

    visible: States
    hidden: States
    distance: float  # Total variation.
    distance_floor: float
    moment_error: float  # Mean absolute error over E[v_i], E[h_j] and E[v_i·h_j].
    moment_floor: float
    bound: float  # On the distance that the compiler's tolerance has added.
    provenance: Mapping[str, object]
    # Between visibles, where independent ones score 1. NaN if the machine has no covariances, and
    # in files from before format version 3.
    covariance_error: float = np.nan
    covariance_floor: float = np.nan

    @property
    def cost(self) -> float | None:
        """What was spent, in `provenance["unit"]`. Samples of earlier releases have None."""
        free = self.provenance["backend"] == "exact"
        return cast(float | None, self.provenance.get("cost", 0.0 if free else None))

    def figures(self) -> dict[str, object]:
        """Every field but the provenance and those that are NaN."""
        return {
            name: value
            for name, value in vars(self).items()
            if name != "provenance" and not (isinstance(value, float) and np.isnan(value))
        }

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write everything to an .npz file for `load_result`."""
        save_arrays(path, self.figures(), self.provenance, overwrite=overwrite)

    def __repr__(self) -> str:
        return (
            f"Samples({len(self.visible):,} from {self.provenance['backend']}: "
            f"distance {self.distance:.3f}, floor {self.distance_floor:.3f}; "
            f"moment error {self.moment_error:.4f}, floor {self.moment_floor:.4f}; "
            f"covariance error {self.covariance_error:.3f}, floor {self.covariance_floor:.3f})"
        )


def stored_samples(arrays: dict[str, NDArray[Any]], provenance: dict[str, object]) -> Samples:
    visible, hidden = arrays["visible"], arrays["hidden"]
    if not (visible.ndim == hidden.ndim == 2 and len(visible) == len(hidden)):
        raise ValueError("the visible and hidden bits do not match")
    names = (field.name for field in fields(Samples) if field.type is float)
    figures = {name: float(arrays[name].item()) for name in names if name in arrays}
    return Samples(visible, hidden, provenance=provenance, **figures)


def assessed(
    machine: Machine, states: States, bound: float, provenance: Mapping[str, object]
) -> Samples:
    shots, exact_covariances = len(states), machine.covariances()
    trials = int(np.clip(_FLOOR_SHOTS // shots, 1, _FLOOR_TRIALS))
    # No seed of a user's gives this stream, so the floor is never made of the samples themselves.
    perfect = machine.draw(trials * shots, np.random.default_rng(2**32))
    moments = machine.moments()
    visible, exact_moments = len(moments[0]), np.concatenate(moments, axis=None)
    log_partition = machine.log_partition() if isinstance(machine, BoltzmannMachine) else 0

    def log_probability(v: Floats, h: Floats) -> Floats:
        if isinstance(machine, BoltzmannMachine):
            return -machine.energy(v, h) - log_partition
        return machine.log_likelihood(v)

    def errors(draws: States) -> list[float]:
        keys = np.packbits(draws, axis=1)
        _, firsts, counts = np.unique(keys.view(f"V{keys.shape[1]}"), True, return_counts=True)
        parts = spans(len(firsts), 1 + _BLOCK // draws.shape[1])
        blocks = [(counts[part] / shots, draws[firsts[part]]) for part in parts]
        distance, sums = 0.0, np.zeros_like(exact_moments)
        for shares, rows in blocks:
            v, h = np.hsplit(rows.astype(np.float64), [visible])
            # States never drawn fall short by as much as those drawn are in excess.
            distance += np.maximum(shares - np.exp(log_probability(v, h)), 0).sum()
            sums += np.concatenate([shares @ v, shares @ h, (v.T * shares) @ h], axis=None)
        found = covariances((shares, rows[:, :visible]) for shares, rows in blocks)
        moment_error = np.abs(sums - exact_moments).mean()
        return [float(distance), float(moment_error), covariance_error(found, exact_covariances)]

    floors = np.mean([errors(draws) for draws in np.split(perfect, trials)], axis=0).tolist()
    distance, moment, covariance = zip(errors(states), floors, strict=True)
    v, h = np.hsplit(states, [visible])
    return Samples(v, h, *distance, *moment, bound, provenance, *covariance)
