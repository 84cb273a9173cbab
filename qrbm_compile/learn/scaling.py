"""The scaling of a network's inputs, as a stage that `fit` and `tune` train with the layers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qrbm_compile.ir.arrays import Floats, nonempty_range
from qrbm_compile.ir.kernels import Backward
from qrbm_compile.ir.wiring import Array

_STEP_SIZES = 1.0, 0.15


@dataclass(frozen=True, eq=False)
class Scaling:
    """A gain and an offset for each input, about its mean, and then clipping to [0, 1].

    An input near ½ is a coin flip, which blurs the phase of every unit that reads it. A steeper
    scaling spreads the classes apart, and where shots are few that pays for what it clips.
    """

    log_gain: Array
    offset: Array
    centre: Array

    @classmethod
    def identity(cls, x: Array) -> Self:
        """The scaling that leaves the inputs `x` as they are."""
        return cls(np.zeros_like(x[0]), np.zeros_like(x[0]), x.mean(axis=0))

    def parameters(self) -> tuple[Array, Array]:
        return self.log_gain, self.offset

    def step_sizes(self) -> tuple[float, float]:
        return _STEP_SIZES

    def forward(self, x: Array) -> tuple[Array, Backward]:
        gain = np.exp(self.log_gain)
        stretched = (x - self.centre) * gain
        inputs = (stretched + (self.centre + self.offset)).clip(0, 1)

        def backward(d_inputs: Array) -> tuple[Array, Array, Array]:
            d_unclipped = d_inputs * ((inputs > 0) & (inputs < 1))
            return (
                d_unclipped * gain,
                (d_unclipped * stretched).sum(axis=0),
                d_unclipped.sum(axis=0),
            )

        return inputs, backward

    def input_range(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The feature values that become 0 and 1, if `low` and `high` did before this scaling."""
        ends = self.centre + ([[0], [1]] - self.centre - self.offset) / np.exp(self.log_gain)
        return nonempty_range(*(low + ends * (high - low)))
