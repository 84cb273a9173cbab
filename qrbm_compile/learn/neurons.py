"""Layers while they are trained: how each kind starts, and the coordinates that it moves in.

A layer is held relative to the mean of its inputs, so that a step in a weight or a scale does not
also shift every unit's operating point. Each unit starts along a direction in input space, which
`initialisation.py` chooses.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from qrbm_compile.ir import Layer, ProductLayer, RotationLayer, kernels
from qrbm_compile.ir.kernels import Backward
from qrbm_compile.ir.wiring import Array, Wiring

_TINY = 1e-6  # A floor on spreads, for inputs that do not vary.


@dataclass(frozen=True, eq=False)
class Units(ABC):
    """A layer's trainable `matrix` and `vector`, which an optimizer moves in place.

    `matrix` is packed by `wiring`, so it has no entry for an absent weight.
    """

    layer_type: ClassVar[type[Layer]]
    vector_axis: ClassVar[int]  # Whether `vector` runs along the inputs (0) or the units (1).
    rows_to_curve: ClassVar[int]  # The rows per feature from which a random start pays.

    matrix: Array
    vector: Array
    centre: Array
    wiring: Wiring

    @staticmethod
    def coordinates(x: Array) -> Array:
        """The inputs as they enter a unit's angle."""
        return x

    @classmethod
    @abstractmethod
    def hidden(cls, centre: Array, offsets: Array, directions: Array, wiring: Wiring) -> Self:
        """Units that each rise along their own column of `directions`.

        `offsets` is a sample of the inputs' coordinates, less their mean `centre`.
        """

    @classmethod
    @abstractmethod
    def output(cls, centre: Array, offsets: Array, directions: Array, thresholds: Array) -> Self:
        """Units whose outputs are in the order of offsets · directions − thresholds, or nearly."""

    @classmethod
    @abstractmethod
    def of(cls, layer: Any, x: Array) -> Self:
        """The units that stand for a layer of this kind, centred on its inputs `x`."""

    @abstractmethod
    def step_sizes(self) -> tuple[float, float]:
        """Steps in every entry of `matrix` and of `vector` that change the outputs by about 1."""

    @abstractmethod
    def arguments(self) -> tuple[Array, Array]:
        """The two arrays of the layer that these units stand for."""

    @abstractmethod
    def forward(self, x: Array) -> tuple[Array, Backward]:
        """The outputs, and a map from their gradient to those of `x`, `matrix` and `vector`."""

    @abstractmethod
    def randomise(self, rng: np.random.Generator, *, output: bool) -> None:
        """Move a dense first or `output` layer far enough at random that the network can curve."""

    def centred(self, x: Array) -> Self:
        """The same units, held relative to the mean of the inputs `x`."""
        return self.of(self.freeze(), x)

    def spreads(self, x: Array) -> Array:
        """How far each input's term in a unit's angle varies over the rows `x`, per weight."""
        return np.asarray(x.std(axis=0))

    def parameters(self) -> tuple[Array, Array]:
        return self.matrix, self.vector

    def freeze(self, shape: tuple[int, int] | None = None) -> Layer:
        """The layer as it is now. A masked one can be filled up to `shape` with unused units."""
        (packed, vector), mask = self.arguments(), self.wiring.mask
        matrix = self.wiring.unpack(packed)
        if shape and mask is not None:
            padding = [(0, extra) for extra in np.subtract(shape, mask.shape)]
            matrix, mask = np.pad(matrix, padding), np.pad(mask, padding)
            vector = np.pad(vector, padding[self.vector_axis])
        return self.layer_type(matrix, vector, mask)


class RotationUnits(Units):
    """`matrix` holds the weights, and `vector` each unit's phase at the mean input."""

    layer_type, vector_axis = RotationLayer, 1
    rows_to_curve = 4

    @classmethod
    def hidden(cls, centre: Array, offsets: Array, directions: Array, wiring: Wiring) -> Self:
        gain = 0.5 / cls._phase_spread(centre, offsets, directions)
        return cls(gain * wiring.pack(directions), np.zeros_like(directions[0]), centre, wiring)

    @classmethod
    def output(cls, centre: Array, offsets: Array, directions: Array, thresholds: Array) -> Self:
        gain = 0.8 / cls._phase_spread(centre, offsets, directions)
        phases = gain * (thresholds.mean() - thresholds)
        return cls(gain * directions, phases, centre, Wiring.of(directions.shape))

    @classmethod
    def of(cls, layer: RotationLayer, x: Array) -> Self:
        centre, wiring = x.mean(axis=0), Wiring.of(layer.shape, layer.mask)
        phases = layer.bias + centre @ layer.weights
        return cls(
            wiring.pack(layer.weights).astype(x.dtype), phases.astype(x.dtype), centre, wiring
        )

    @staticmethod
    def _phase_spread(centre: Array, offsets: Array, weights: Array) -> float:
        """Over rows and over the visibles' coin flips. Much past 1, outputs wrap or fade to ½."""
        variances = (offsets @ weights).var(axis=0) + (centre * (1 - centre)) @ weights**2
        return max(float(variances.mean()) ** 0.5, _TINY)

    def randomise(self, rng: np.random.Generator, *, output: bool) -> None:
        unit_length = rng.normal(0, len(self.matrix) ** -0.5, self.matrix.shape)
        if output:  # Only large weights multiply the hidden units, where small ones add them up.
            self.matrix[:] = 1.4 * min(4, len(self.matrix) ** 0.5) * unit_length
        else:
            self.matrix[:] += 2 * unit_length

    def step_sizes(self) -> tuple[float, float]:
        return 4 / self.wiring.fan_in, 1

    def arguments(self) -> tuple[Array, Array]:
        return self.matrix, self.vector - self.wiring.dot(self.centre, self.matrix)

    def forward(self, x: Array) -> tuple[Array, Backward]:
        outputs, layer_backward = kernels.rotation(x, *self.arguments(), self.wiring)

        def backward(d_outputs: Array) -> tuple[Array, Array, Array]:
            d_x, d_weights, d_bias = layer_backward(d_outputs)
            d_weights -= self.centre[self.wiring.visible] * d_bias[self.wiring.hidden]
            return d_x, d_weights, d_bias

        return outputs, backward


class ProductUnits(Units):
    """`vector` holds the scales, and a column of `matrix` the peak of a unit's bump:

    P_j = Π_i cos²(scale_i · offset_i − peak_ij) ≈ exp(−|scale · offset − peak_j|²)

    Both terms start at a length below 1 whatever the number of inputs, so no output underflows.
    """

    layer_type, vector_axis = ProductLayer, 0
    rows_to_curve = 16

    @staticmethod
    def coordinates(x: Array) -> Array:
        return np.asarray(np.arcsin(np.sqrt(x)))

    @classmethod
    def hidden(cls, centre: Array, offsets: Array, directions: Array, wiring: Wiring) -> Self:
        # With many inputs, |offset|² is mostly noise. A wide layer therefore starts with its data
        # bunched on the flank of each bump, where a unit is close to linear.
        # So does a masked layer, whose units would otherwise each curve in a different way.
        spread = 0.5 * min(1, 4 / len(centre) ** 0.5) if wiring.fan_in == len(centre) else 0.25
        length = _length(offsets) * (wiring.fan_in / len(centre)) ** 0.5
        peaks = wiring.pack(directions) * (0.7 / _length(directions.T))
        return cls(peaks, np.full_like(centre, spread / length), centre, wiring)

    @classmethod
    def output(cls, centre: Array, offsets: Array, directions: Array, thresholds: Array) -> Self:
        # A bump's threshold is ½|peak|², so the directions are stretched to match on average.
        peaks = directions * (2 * thresholds.mean() / _length(directions.T) ** 2)
        scale = 0.8 / (_length(offsets) ** 2 + _length(peaks.T) ** 2) ** 0.5
        return cls(scale * peaks, np.full_like(centre, scale), centre, Wiring.of(peaks.shape))

    @classmethod
    def of(cls, layer: ProductLayer, x: Array) -> Self:
        centre, wiring = cls.coordinates(x).mean(axis=0), Wiring.of(layer.shape, layer.mask)
        peaks = (np.pi / 2 - layer.scale * centre)[wiring.visible] - wiring.pack(layer.angles)
        return cls(peaks.astype(x.dtype), layer.scale.astype(x.dtype), centre, wiring)

    def randomise(self, rng: np.random.Generator, *, output: bool) -> None:
        # Bumps get narrower and further apart. Random output units would all be 0, and too few
        # narrow bumps would miss much of the data.
        if not output and self.wiring.shape[1] >= 8:
            self.vector[:] *= 3
            self.matrix[:] += rng.normal(0, 1.5 * len(self.matrix) ** -0.5, self.matrix.shape)

    def spreads(self, x: Array) -> Array:
        return np.asarray(abs(self.vector) * self.coordinates(x).std(axis=0))

    def step_sizes(self) -> tuple[float, float]:
        scales = np.abs(self.vector[self.wiring.visible])
        return 1.2 / self.wiring.fan_in, 0.5 * float(scales.sum()) / max(1, scales.size)

    def arguments(self) -> tuple[Array, Array]:
        at_centre = np.pi / 2 - self.vector * self.centre
        return at_centre[self.wiring.visible] - self.matrix, self.vector

    def forward(self, x: Array) -> tuple[Array, Backward]:
        outputs, layer_backward = kernels.product(x, *self.arguments(), self.wiring)

        def backward(d_outputs: Array) -> tuple[Array, Array, Array]:
            d_x, d_angles, d_scale = layer_backward(d_outputs)
            return d_x, -d_angles, d_scale - self.centre * self.wiring.sum_by_visible(d_angles)

        return outputs, backward


NEURONS: dict[str, type[Units]] = {"rotation": RotationUnits, "product": ProductUnits}


def _length(rows: Array) -> float:
    """The root mean square of the rows' lengths."""
    return max(float(np.linalg.norm(rows)) / float(len(rows) ** 0.5), _TINY)
