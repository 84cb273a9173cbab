"""Undoing device noise in averages.

Noise is taken to turn each measured qubit's P(1) from p into low + (high − low)·p. "readout" takes
`low` and `high` from the target's calibration. "twins" measures them, gate noise included, by
running the same circuits with the same weights on random inputs, whose right answers are known.
(Twins at Clifford angles remove less error, since how an error spreads depends on the weights.)
"""

from collections.abc import Sequence

import numpy as np

from qrbm_compile.compiled import Tile, TileGroup
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.runtime.planning import TWINS
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.uncertainty import REPLICAS
from qrbm_compile.runtime.work import Batch, LayerWork
from qrbm_compile.support.bits import Packed, count_ones
from qrbm_compile.target import Target

# Per twin. Those whose answers lie furthest apart are run. Inputs near 0 and 1 would spread the
# answers more, but they err unlike real data.
_CANDIDATES = 16
_EXPECTED_SHIFT = 0.1  # How far gate noise may well move `low` and `high`.


class NoContrastError(QRBMError):
    """The twins' bits do not follow their known answers, so the data's bits cannot be corrected.

    `result` holds what was measured until then, with the last layer that ran uncorrected.
    """

    result: Result


def readout_response(target: Target, group: TileGroup) -> Floats:
    """`low` and `high` of each measured qubit, by the calibration."""
    errors = target.calibration.readout_error[list(map(target.qubit_index, group.output_qubits))]
    return np.stack([errors[:, 0], 1 - errors[:, 1]], axis=-1)


def draw_twins(
    group: TileGroup, rng: np.random.Generator
) -> tuple[list[tuple[Tile, Floats]], Floats]:
    """Random inputs, shared out among the group's tiles, and their answers. They see no data."""
    tiles, twins, answers = list(group), [], []
    places = np.arange(TWINS) * len(tiles) // TWINS
    for place, count in zip(*np.unique(places, return_counts=True), strict=True):
        X = rng.random((count * _CANDIDATES, group.source.shape[0]))
        exact = tiles[place].probabilities(X)
        # By rank, so that a unit whose answers are skewed still gets twins from both ends.
        ranks = exact.argsort(axis=0).argsort(axis=0) - (len(exact) - 1) / 2
        telling = np.square(ranks).sum(axis=1).argsort()[-count:]
        twins.append((tiles[place], X[telling]))
        answers.append(exact[telling])
    return twins, np.concatenate(answers)


def corrected(
    frequencies: Floats, work: LayerWork, samples: Sequence[Packed], rng: np.random.Generator
) -> Floats:
    """Correct an ensemble of shape (members, rows, factors, units), given each batch's samples."""
    if work.mitigation == "none":
        return frequencies
    # For each template, an ensemble of `low` and `high` of shape (members, bits, 2).
    responses = {batch.template: batch.readout[None] for batch in work.batches}
    for batch, packed in zip(work.batches, samples, strict=True):
        if batch.twins:
            measured = count_ones(packed) / batch.shots
            _check_contrast(batch, measured)
            responses[batch.template] = _fit(batch, measured, rng)
    result = np.empty_like(frequencies)
    for batch in (batch for batch in work.batches if not batch.twins):
        low, high = np.moveaxis(responses[batch.template][:, None], -1, 0)
        own = (slice(None), *work.places(batch))
        contrast = np.maximum(high - low, 1e-6)  # A replica without any gives a huge error.
        result[own] = 0.5 + (frequencies[own] - (low + high) / 2) / contrast
    return result


def _check_contrast(twins: Batch, measured: Floats) -> None:
    """Refuse a qubit whose bits show no contrast, where a working one's would have.

    Twins with few shots, or whose answers hardly differ, cannot show a contrast. They then fail
    only if their mean is far from what the answers give.
    """
    low, high = twins.readout.T
    expected, count = low + (high - low) * twins.answers, len(measured) * twins.shots
    centred = expected - expected.mean(axis=0)
    squares = np.maximum(np.square(centred).sum(axis=0), 1e-12)
    slope = (centred * measured).sum(axis=0) / squares  # 1 on a chip without gate noise.
    # The shot noise of a working qubit, or of the one that was measured if that is larger.
    share = (measured.sum(axis=0) * twins.shots + 2) / (count + 4)
    variance = np.maximum(share * (1 - share), (expected * (1 - expected)).mean(axis=0))
    error = np.sqrt(variance / twins.shots / squares)
    offset = abs((measured - expected).mean(axis=0)) - 4 * np.sqrt(variance / count)
    dead = (slope < 3 * error) & ((slope < 1 - 4 * error) | (offset > 0.25))
    if dead.any():
        bit = dead.argmax()
        raise NoContrastError(
            f"The twins show no contrast on {dead.sum()} of {len(dead)} measured qubits: that of "
            f"unit {twins.units[0, bit]} is {slope[bit]:.2f} ± {error[bit]:.2f}, where 1 is "
            "perfect. Either the backend does not run these circuits, or noise leaves no signal in "
            "them; Program.report() says what to expect. The error's .result keeps the bits."
        )


def _fit(twins: Batch, measured: Floats, rng: np.random.Generator) -> Floats:
    """`low` and `high` by least squares. Each replica weighs the twins differently.

    The fit falls back on the readout's response where the twins say little, as with few shots or
    a unit that is hardly ever on.
    """
    shares, count = np.stack([1 - twins.answers, twins.answers], axis=-1), len(measured)
    weights = np.vstack([np.ones(count), rng.exponential(size=(REPLICAS, count))])
    shifts = rng.normal(0, _EXPECTED_SHIFT, (REPLICAS, *twins.readout.shape))
    prior = np.concatenate([twins.readout[None], twins.readout + shifts])
    prior_weight = 0.25 / twins.shots / _EXPECTED_SHIFT**2
    normal = np.einsum("rt,tqa,tqb->rqab", weights, shares, shares) + prior_weight * np.eye(2)
    moments = np.einsum("rt,tqa,tq->rqa", weights, shares, measured) + prior_weight * prior
    return np.linalg.solve(normal, moments[..., None])[..., 0]
