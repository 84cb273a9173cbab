"""The classical restricted Boltzmann machine, with exact sums over its smaller side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import (
    ArrayValue,
    Floats,
    Indices,
    check_bits,
    check_count,
    check_inputs,
    generator,
    matrix,
    vector,
)
from qrbm_compile.ir.covariance import covariances
from qrbm_compile.support.bits import bit_table, spans

MAX_TERMS = 2**28  # In an exact sum: the states of one side times the units of the other.
MAX_SUMMED_UNITS = 24
MAX_SAMPLED_BITS = 2**27
_BLOCK = 2**18  # Terms held in memory at once.


def sigmoid(field: Floats) -> Floats:
    """The probability that a unit is 1, given the sum of its bias and weighted neighbours."""
    return 0.5 + 0.5 * np.tanh(0.5 * field)


def draw_bits(probabilities: Floats, rng: np.random.Generator) -> Floats:
    """Independent bits, each 1.0 with its own probability."""
    return (rng.random(probabilities.shape) < probabilities).astype(np.float64)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class BoltzmannMachine(ArrayValue):
    """P(v, h) ∝ exp(visible_bias·v + hidden_bias·h + vᵀ·weights·h), for bits v and h.

    Methods that take states take rows, and return one value per row. A value between 0 and 1 is
    the probability of a 1, as in training. `energy` and `log_probability` are then means over such
    bits, and `log_likelihood` is a lower bound on its mean.
    """

    kind: ClassVar[str] = "boltzmann"
    joint: ClassVar[bool] = True
    input_width: ClassVar[int] = 0
    mask: ClassVar[None] = None
    weights: Floats
    visible_bias: Floats
    hidden_bias: Floats

    def __init__(self, weights: ArrayLike, visible_bias: ArrayLike, hidden_bias: ArrayLike) -> None:
        self._store(weights=matrix(weights, "weights"))
        visible, hidden = self.weights.shape
        self._store(
            visible_bias=vector(visible_bias, "visible_bias", visible, "visible unit"),
            hidden_bias=vector(hidden_bias, "hidden_bias", hidden, "hidden unit"),
        )

    @classmethod
    def from_sklearn(cls, rbm: Any) -> BoltzmannMachine:
        """The machine that a fitted `sklearn.neural_network.BernoulliRBM` describes."""
        if not hasattr(rbm, "intercept_hidden_"):
            raise QRBMError("from_sklearn takes a BernoulliRBM that has been fitted.")
        return cls(rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_)

    @classmethod
    def from_spins(
        cls, weights: ArrayLike, visible_bias: ArrayLike, hidden_bias: ArrayLike
    ) -> BoltzmannMachine:
        """Convert from the same formula over spins ±1. Spin +1 becomes bit 1, and −1 bit 0."""
        spins = cls(weights, visible_bias, hidden_bias)
        return cls(
            4 * spins.weights,
            2 * (spins.visible_bias - spins.weights.sum(axis=1)),
            2 * (spins.hidden_bias - spins.weights.sum(axis=0)),
        )

    @classmethod
    def example(cls, n: int, m: int) -> Self:
        """A machine of this shape."""
        return cls(np.zeros((n, m)), np.zeros(n), np.zeros(m))

    @property
    def layers(self) -> tuple[BoltzmannMachine]:
        """A machine is its own one layer."""
        return (self,)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The numbers of visible and hidden units."""
        return self.shape

    @property
    def unit_names(self) -> list[str]:
        """The name of each measured unit."""
        visible, hidden = self.shape
        return [f"v{i}" for i in range(visible)] + [f"h{j}" for j in range(hidden)]

    def as_network(self) -> NoReturn:
        raise QRBMError("A Boltzmann machine takes no inputs. Sample it, as `qrbm sample` does.")

    def as_machine(self) -> Self:
        """For work that draws samples. A network refuses."""
        return self

    def check_compiling(self, *, joint: bool, tolerance: object) -> None:
        if not joint:
            raise QRBMError("A Boltzmann machine is its joint distribution, so joint must be True.")

    def units_in_use(self) -> tuple[Indices]:
        """Every unit is measured."""
        return (np.arange(sum(self.shape)),)

    def clamp(self, values: Mapping[int, int]) -> BoltzmannMachine:
        """The machine over the other visibles, in their order, given these: {index: 0 or 1}."""
        if not isinstance(values, Mapping):
            raise QRBMError("clamp takes a dict from visible units to bits, such as {0: 1, 3: 0}.")
        visible = self.shape[0]
        fixed = [check_count(i, "A visible unit", least=0, most=visible - 1) for i in values]
        if len(fixed) == visible:
            raise QRBMError(f"Clamping all {visible} visible units leaves none to sample.")
        bits = check_bits(list(values.values()), len(fixed), "The clamped values")[0]
        return BoltzmannMachine(
            np.delete(self.weights, fixed, axis=0),
            np.delete(self.visible_bias, fixed),
            self.hidden_bias + bits @ self.weights[fixed],
        )

    def transposed(self) -> BoltzmannMachine:
        """The same machine with its visible and hidden sides exchanged."""
        return BoltzmannMachine(self.weights.T, self.hidden_bias, self.visible_bias)

    def energy(self, v: ArrayLike, h: ArrayLike) -> Floats:
        """E(v, h), where P(v, h) = exp(−E) / Z."""
        v, h = check_inputs(v, self.shape[0], "v"), check_inputs(h, self.shape[1], "h")
        if len(v) != len(h) and 1 not in (len(v), len(h)):
            raise QRBMError(f"v has {len(v)} rows, but h has {len(h)}.")
        fields = self.hidden_bias + v @ self.weights
        return np.asarray(-(v @ self.visible_bias) - (fields * h).sum(axis=1))

    def free_energy(self, v: ArrayLike) -> Floats:
        """F(v), where P(v) = exp(−F) / Z."""
        v = check_inputs(v, self.shape[0], "v")
        fields = self.hidden_bias + v @ self.weights
        return np.asarray(-(v @ self.visible_bias) - np.logaddexp(0, fields).sum(axis=1))

    def log_partition(self) -> float:
        """log Z, exactly."""
        visible, hidden = self.shape
        log_weights = (self if hidden <= visible else self.transposed())._hidden_log_weights()
        peak = log_weights.max()
        return float(peak + np.log(np.exp(log_weights - peak).sum()))

    def log_likelihood(self, v: ArrayLike) -> Floats:
        """log P(v), exactly."""
        return -self.free_energy(v) - self.log_partition()

    def log_probability(self, v: ArrayLike, h: ArrayLike) -> Floats:
        """log P(v, h), exactly."""
        return -self.energy(v, h) - self.log_partition()

    def hidden_distribution(self) -> Floats:
        """P(h) for all 2ᵐ states. Bit j of the index, (index >> j) & 1, is h_j."""
        log_weights = self._hidden_log_weights()
        weights = np.exp(log_weights - log_weights.max())
        return np.asarray(weights / weights.sum())

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The exact E[v], E[h] and E[v hᵀ], of shapes (n,), (m,) and (n, m)."""
        visible, hidden = self.shape
        if hidden > visible:
            mean_h, mean_v, pairs = self.transposed().moments()
            return mean_v, mean_h, pairs.T
        distribution = self.hidden_distribution()
        mean_v, mean_h, pairs = np.zeros(visible), np.zeros(hidden), np.zeros(self.shape)
        for indices, h in self._hidden_states():
            weighted_v = distribution[indices, None] * sigmoid(self._visible_fields(h))
            mean_v += weighted_v.sum(axis=0)
            mean_h += distribution[indices] @ h
            pairs += weighted_v.T @ h
        return mean_v, mean_h, pairs

    def covariances(self) -> Floats:
        """The exact covariances between different visible units."""
        by_hidden = self.shape[1] <= self.shape[0]
        summed = self if by_hidden else self.transposed()
        distribution = summed.hidden_distribution()
        return covariances(
            (distribution[indices], sigmoid(self._visible_fields(bits)) if by_hidden else bits)
            for indices, bits in summed._hidden_states()
        )

    def draw(self, shots: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        """Perfect draws of (v, h): the smaller side exactly, and then the other side given it."""
        visible, hidden = self.shape
        if hidden > visible:
            return np.roll(self.transposed().draw(shots, rng), visible, axis=1)
        distribution = self.hidden_distribution()
        indices = rng.choice(len(distribution), shots, p=distribution)
        states = np.empty((shots, visible + hidden), dtype=np.uint8)
        for block in spans(shots, 1 + _BLOCK // visible):
            h = bit_table(indices[block], hidden).astype(np.float64)
            states[block] = np.hstack([draw_bits(sigmoid(self._visible_fields(h)), rng), h])
        return states

    def gibbs(
        self, samples: int, *, steps: int = 200, seed: int | None = None
    ) -> NDArray[np.uint8]:
        """Rows of n visible then m hidden bits, each the end of its own chain of `steps` sweeps.

        The chains are annealed over their first half, since strong weights would otherwise trap
        them where they start. Like all Gibbs sampling, this only approaches P(v, h).
        """
        samples = check_count(samples, "samples", most=MAX_SAMPLED_BITS // sum(self.shape))
        steps = check_count(steps, "steps", most=10**6)
        rng = generator(seed)
        h = draw_bits(np.full((samples, self.shape[1]), 0.5), rng)
        for coldness in np.minimum(1, 2 * np.arange(1, steps + 1) / steps):
            v = draw_bits(sigmoid(coldness * self._visible_fields(h)), rng)
            h = draw_bits(sigmoid(coldness * (self.hidden_bias + v @ self.weights)), rng)
        return np.hstack([v, h]).astype(np.uint8)

    def _visible_fields(self, h: Floats) -> Floats:
        return self.visible_bias + h @ self.weights.T

    def _hidden_states(self) -> Iterator[tuple[NDArray[np.int64], Floats]]:
        """Every hidden state in index order, a block at a time: the indices and their bits."""
        others, summed = self.shape
        if summed > MAX_SUMMED_UNITS or others * 2**summed > MAX_TERMS:
            raise QRBMError(
                f"An exact sum over {summed} units, facing {others}, is too large: the limits are "
                f"{MAX_SUMMED_UNITS} units and {MAX_TERMS:,} terms (2^{summed} × {others} here). "
                "Estimate from gibbs() samples instead."
            )
        for block in spans(2**summed, _BLOCK // (others + summed)):
            indices = np.arange(block.start, block.stop)
            yield indices, bit_table(indices, summed).astype(np.float64)

    def _hidden_log_weights(self) -> Floats:
        return np.concatenate(
            [
                h @ self.hidden_bias + np.logaddexp(0, self._visible_fields(h)).sum(axis=1)
                for _, h in self._hidden_states()
            ]
        )
