"""Undoing device noise in averages, and finding how much of it is left.

Noise is taken to turn each measured qubit's P(1) from p into low + (high − low)·p. "readout" takes
`low` and `high` from the target's calibration. "twins" measures them, gate noise included. Twins
are calibration circuits: the same circuits and weights on random inputs, whose answers are known.
(Twins at Clifford angles remove less error, since how an error spreads depends on the weights.)
"""

from dataclasses import dataclass

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices
from qrbm_compile.passes.cost_model import DISTORTION_MARGIN, REAL_DISTORTION
from qrbm_compile.runtime.counts import CircuitCounts, Counts
from qrbm_compile.runtime.result import Result
from qrbm_compile.runtime.uncertainty import REPLICAS

_EXPECTED_SHIFT = 0.1  # How far gate noise may well move `low` and `high`.


class NoContrastError(QRBMError):
    """The twins' bits do not follow their known answers, so the data's bits cannot be corrected.

    `result` holds what was measured until then, with the last layer that ran uncorrected.
    """

    result: Result


@dataclass(frozen=True)
class Response:
    """How each measured bit follows its true probability.

    Attributes:
        ends: An ensemble of the `low` and `high` that are inverted, of shape (members, bits, 2).
        likely_ends: Our best guess at the true two. Only twins make them the same as `ends`.
        distortion: The standard deviation that is left at full contrast, without shot noise.
    """

    ends: Floats
    likely_ends: Floats
    distortion: Floats

    @staticmethod
    def of(counts: Counts, mitigation: str, rng: np.random.Generator) -> "Response":
        """For the bits of all of a layer's circuits, one circuit after another."""
        nothing = Response(np.empty((1 + REPLICAS, 0, 2)), np.empty((0, 2)), np.empty(0))
        own = [nothing, *(_response(each, mitigation, rng) for each in counts.circuits.values())]
        return Response(
            np.concatenate([each.ends for each in own], axis=1),
            np.concatenate([each.likely_ends for each in own]),
            np.concatenate([each.distortion for each in own]),
        )


def corrected(frequencies: Floats, ends: Floats) -> Floats:
    low, high = ends[..., 0], ends[..., 1]
    contrast = np.maximum(high - low, 1e-6)  # A replica without any gives a huge error.
    return np.asarray((frequencies - (low + high - contrast) / 2) / contrast)


def _response(circuit: CircuitCounts, mitigation: str, rng: np.random.Generator) -> Response:
    if mitigation == "twins" and circuit.twin_shots.any():
        return _measured_response(circuit, rng)
    labels = circuit.labels
    ends = np.empty((1 + REPLICAS, *labels.readout.shape))
    ends[:] = (0, 1) if mitigation == "none" else labels.readout
    likely = np.where(np.isnan(labels.predicted), ends[0], labels.predicted)
    return Response(ends, likely, labels.distortion)


def _measured_response(circuit: CircuitCounts, rng: np.random.Generator) -> Response:
    run = circuit.twin_shots[:, 0] > 0
    answers, shots = circuit.answers[run], circuit.twin_shots[run]
    measured, readout = circuit.twin_ones[run] / shots, circuit.labels.readout
    _check_contrast(answers, measured, float(shots.mean()), readout)
    ends = _fit(answers, measured, float(shots.mean()), readout, rng)
    return Response(ends, ends[0], _distortion(circuit, answers, measured, shots, ends[0]))


def _distortion(
    circuit: CircuitCounts, answers: Floats, measured: Floats, shots: Indices, ends: Floats
) -> Floats:
    """What the fitted line leaves unexplained, less its shot noise.

    Copies are pooled, since one alone says too little. The result is the predicted distortion,
    clipped to the range that the twins' shots leave open.
    """
    low, high = ends.T
    line = low + (high - low) * answers
    scale = (REAL_DISTORTION / np.maximum(high - low, 1e-6)) ** 2
    of_shots = scale * np.clip(line * (1 - line), 1e-3, 1) / shots
    unexplained = scale * (measured - line) ** 2 * len(answers) / max(len(answers) - 2, 1)
    excess = unexplained - of_shots
    found, doubt = excess.mean(), of_shots.mean() * (2 / excess.size) ** 0.5
    predicted = np.square(DISTORTION_MARGIN * circuit.labels.distortion).mean()
    pooled = max(np.clip(predicted, found - doubt / 2, found + 2 * doubt), 0)
    own = excess.mean(axis=0) - 2 * excess.std(axis=0) / len(excess) ** 0.5  # If it is far worse.
    return np.asarray(np.sqrt(np.maximum(pooled, own)))


def _check_contrast(answers: Floats, measured: Floats, shots: float, readout: Floats) -> None:
    """Refuse a qubit whose bits show no contrast, where a working one's would have.

    Twins with few shots, or whose answers hardly differ, cannot show a contrast. They then fail
    only if their mean is far from what the answers give.
    """
    low, high = readout.T
    expected, count = low + (high - low) * answers, len(measured) * shots
    centred = expected - expected.mean(axis=0)
    squares = np.maximum(np.square(centred).sum(axis=0), 1e-12)
    slope = (centred * measured).sum(axis=0) / squares  # 1 on a chip without gate noise.
    # The shot noise is that of a working qubit, or of the measured one if that is larger.
    share = (measured.sum(axis=0) * shots + 2) / (count + 4)
    variance = np.maximum(share * (1 - share), (expected * (1 - expected)).mean(axis=0))
    error = np.sqrt(variance / shots / squares)
    offset = abs((measured - expected).mean(axis=0)) - 4 * np.sqrt(variance / count)
    dead = (slope < 3 * error) & ((slope < 1 - 4 * error) | (offset > 0.25))
    if dead.any():
        bit = dead.argmax()
        raise NoContrastError(
            f"The twins show no contrast on {dead.sum()} of {len(dead)} measured qubits: that of "
            f"bit {bit} is {slope[bit]:.2f} ± {error[bit]:.2f}, where 1 is perfect. Either the "
            "backend does not run these circuits, or noise leaves no signal in them; "
            "Program.report() says what to expect. The error's .result keeps the bits."
        )


def _fit(
    answers: Floats, measured: Floats, shots: float, readout: Floats, rng: np.random.Generator
) -> Floats:
    """An ensemble of `low` and `high`, by least squares. Each replica weighs the twins differently.

    The fit falls back on the readout's response where the twins say little, as with few shots or
    a unit that is hardly ever on.
    """
    shares, count = np.stack([1 - answers, answers], axis=-1), len(measured)
    weights = np.vstack([np.ones(count), rng.exponential(size=(REPLICAS, count))])
    shifts = rng.normal(0, _EXPECTED_SHIFT, (REPLICAS, *readout.shape))
    prior = np.concatenate([readout[None], readout + shifts])
    prior_weight = 0.25 / shots / _EXPECTED_SHIFT**2
    normal = np.einsum("rt,tqa,tqb->rqab", weights, shares, shares) + prior_weight * np.eye(2)
    moments = np.einsum("rt,tqa,tq->rqa", weights, shares, measured) + prior_weight * prior
    return np.linalg.solve(normal, moments[..., None])[..., 0]
