"""The two kinds of layer, and networks of them.

A layer maps inputs x in [0, 1]ⁿ to the probabilities P(h_j = 1) of its m hidden units. The kernels
that evaluate it are imported on first use, since Numba is slow to import.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import ArrayValue, Floats, check_inputs, matrix, real_array, vector

_VALUES_PER_BLOCK = 2**22  # Many rows pass through a wide network a block at a time.


@dataclass(frozen=True, init=False, eq=False, repr=False)
class RotationLayer(ArrayValue):
    """RBM-shaped units that share their visibles, each of which is 1 with probability x_i.

    P(h_j = 1 | v) = (1 + sin(bias_j + Σ_i weights_ij · v_i)) / 2
    """

    neuron: ClassVar[str] = "rotation"
    weights: Floats
    bias: Floats

    def __init__(self, weights: ArrayLike, bias: ArrayLike) -> None:
        self._store(weights=matrix(weights, "weights"))
        self._store(bias=vector(bias, "bias", self.shape[1], "hidden"))

    def probabilities(self, X: ArrayLike) -> Floats:
        """The exact P(h_j = 1): (rows, n) in [0, 1] -> (rows, m)."""
        from qrbm_compile.ir.kernels import rotation

        return rotation(check_inputs(X, self.shape[0]), self.weights, self.bias)[0]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class ProductLayer(ArrayValue):
    """The paper's units: each is the AND of its own rotated copy of the visibles.

    P(h_j = 1) = Π_i sin²(scale_i · arcsin √x_i + angles_ij)

    `scale` is given as one number or one per input, and stored as one per input.
    """

    neuron: ClassVar[str] = "product"
    angles: Floats
    scale: Floats

    def __init__(self, angles: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self._store(angles=matrix(angles, "angles"))
        scale = real_array(scale, "scale")
        scale = np.full(self.shape[0], scale) if scale.ndim == 0 else scale
        self._store(scale=vector(scale, "scale", self.shape[0], "visible"))

    def probabilities(self, X: ArrayLike) -> Floats:
        """The exact P(h_j = 1): (rows, n) in [0, 1] -> (rows, m)."""
        from qrbm_compile.ir.kernels import product

        return product(check_inputs(X, self.shape[0]), self.angles, self.scale)[0]


Layer = RotationLayer | ProductLayer


@dataclass(frozen=True, init=False, repr=False)
class Network:
    """A stack of layers of either kind. Each one's probabilities are the next one's inputs."""

    layers: tuple[Layer, ...]

    def __init__(self, layers: Iterable[Layer]) -> None:
        stack = tuple(layers) if isinstance(layers, Iterable) else ()
        if not stack or not all(isinstance(layer, Layer) for layer in stack):
            raise QRBMError("A Network takes a list of one or more RotationLayer or ProductLayer.")
        for number, (earlier, later) in enumerate(pairwise(stack), start=1):
            if earlier.shape[1] != later.shape[0]:
                raise QRBMError(
                    f"Layer {number} has {earlier.shape[1]} outputs, "
                    f"but layer {number + 1} takes {later.shape[0]} inputs."
                )
        object.__setattr__(self, "layers", stack)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then each layer's number of units, such as (16, 8, 4)."""
        return (self.layers[0].shape[0], *(layer.shape[1] for layer in self.layers))

    def probabilities(self, X: ArrayLike) -> Floats:
        """The last layer's exact P(h_j = 1): (rows, inputs) in [0, 1] -> (rows, outputs)."""
        inputs = check_inputs(X, self.sizes[0])
        blocks = np.array_split(inputs, 1 + len(inputs) * max(self.sizes) // _VALUES_PER_BLOCK)
        outputs = []
        for x in blocks:
            for layer in self.layers:
                x = layer.probabilities(x)
            outputs.append(x)
        return np.concatenate(outputs)

    def __repr__(self) -> str:
        return f"Network({list(self.layers)})"
