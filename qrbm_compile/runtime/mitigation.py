"""Undoing device noise in averages.

Noise is taken to turn each measured qubit's P(1) from p into low + (high − low)·p. "readout" takes
`low` and `high` from the target's calibration. "twins" measures them, gate noise included, by
running the same circuits with the same weights on random inputs, whose right answers are known.
(Twins at Clifford angles remove less error, since how an error spreads depends on the weights.)
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.compiled import TileGroup
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.program import Program
from qrbm_compile.runtime.measure import Packed, Sweep, count_ones
from qrbm_compile.runtime.plan import TWINS, Plan, Workload
from qrbm_compile.runtime.uncertainty import REPLICAS
from qrbm_compile.target import Target

_LEAST_CONTRAST = 0.1  # Dividing by less would only turn noise into confident zeros and ones.
_CANDIDATES = 4  # Per twin. Those whose answers lie furthest apart are run.
_EXPECTED_SHIFT = 0.1  # How far gate noise may well move `low` and `high`.


class Correction:
    """The mitigation of one layer. Run its `sweeps`, and `learn` from them, before `apply`."""

    def __init__(self, program: Program, plan: Plan, number: int, rng: np.random.Generator) -> None:
        self._layer, self._rng = program.layers[number], rng
        groups = () if plan.mitigation == "none" else self._layer.groups
        # For each group, an ensemble of `low` and `high` of shape (members, qubits, 2).
        self._responses = [_readout_response(program.target, group) for group in groups]
        self.sweeps: list[Sweep] = []
        self._answers: list[Floats] = []
        for load in plan.workloads:
            if load.twins and load.layer == number:
                self._draw_twins(load, groups[load.group])

    def learn(self, samples: Sequence[Packed]) -> None:
        """Take in the samples of `sweeps`, after which none are left to run."""
        for group, (sweep, packed) in enumerate(zip(self.sweeps, samples, strict=True)):
            self._responses[group] = self._fit(group, count_ones(packed), sweep.load.shots)
        self.sweeps = []

    def apply(self, frequencies: Floats) -> Floats:
        """Correct an ensemble of shape (members, rows, factors, outputs)."""
        corrected = frequencies.copy()
        for group, response in zip(self._layer.groups, self._responses, strict=False):
            low, high = response[:, None, :, 0], response[:, None, :, 1]
            middle, contrast = (low + high) / 2, np.maximum(high - low, _LEAST_CONTRAST)
            for tile in group:
                own = np.s_[:, :, tile.factor, tile.units]
                corrected[own] = 0.5 + (frequencies[own] - middle) / contrast
        return corrected

    def _draw_twins(self, load: Workload, group: TileGroup) -> None:
        """Share the twins out among the group's tiles. They never see the data."""
        tiles, inputs = list(group), self._layer.source.shape[0]
        places = np.arange(TWINS) * len(tiles) // TWINS
        values, answers = [], []
        for place, count in zip(*np.unique(places, return_counts=True), strict=True):
            X = np.sin(self._rng.uniform(0, np.pi, (count * _CANDIDATES, inputs))) ** 2
            exact = tiles[place].probabilities(X)
            telling = np.square(exact - exact.mean(axis=0)).sum(axis=1).argsort()[-count:]
            values.append(tiles[place].values(X[telling]))
            answers.append(exact[telling])
        self.sweeps.append(Sweep(load, TWINS, np.concatenate(values).__getitem__))
        self._answers.append(np.concatenate(answers))

    def _fit(self, group: int, ones: NDArray[np.int64], shots: int) -> Floats:
        """`low` and `high` by least squares. Each replica weighs the twins differently.

        The fit leans on the readout's response where the twins say little, as with few shots or a
        unit that is hardly ever on.
        """
        answers, readout = self._answers[group], self._responses[group]
        shares = np.stack([1 - answers, answers], axis=-1)
        weights = np.vstack([np.ones(TWINS), self._rng.exponential(size=(REPLICAS, TWINS))])
        shifts = self._rng.normal(0, _EXPECTED_SHIFT, (REPLICAS, *readout.shape[1:]))
        prior = np.concatenate([readout, readout + shifts])
        leaning = 0.25 / shots / _EXPECTED_SHIFT**2
        normal = np.einsum("rt,tqa,tqb->rqab", weights, shares, shares) + leaning * np.eye(2)
        moments = np.einsum("rt,tqa,tq->rqa", weights, shares, ones / shots) + leaning * prior
        return np.linalg.solve(normal, moments[..., None])[..., 0]


def _readout_response(target: Target, group: TileGroup) -> Floats:
    errors = target.calibration.readout_error[list(map(target.qubit_index, group.output_qubits))]
    return np.stack([errors[:, 0], 1 - errors[:, 1]], axis=-1)[None]
