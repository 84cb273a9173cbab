"""The two kinds of layer, and networks of them.

A layer maps inputs x in [0, 1]ⁿ to the probabilities P(h_j = 1) of its m hidden units. The kernels
that evaluate it are imported on first use, since Numba is slow to import.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import (
    ArrayValue,
    Floats,
    Indices,
    Mask,
    check_inputs,
    masked_matrix,
    real_array,
    vector,
)
from qrbm_compile.ir.wiring import Wiring

_VALUES_PER_BLOCK = 2**22  # Rows are evaluated in blocks, to limit the memory for wide layers.


class _Layer(ArrayValue):
    """What both kinds of layer share."""

    mask: Mask | None

    @property
    def unit_names(self) -> list[str]:
        """The name of each measured unit."""
        return [f"h{j}" for j in range(self.shape[1])]

    @property
    def fan_in(self) -> Indices:
        """The number of inputs of each unit."""
        visible, hidden = self.shape
        return np.full(hidden, visible) if self.mask is None else self.mask.sum(axis=0)

    def inputs_of(self, units: int | Indices) -> Indices:
        """The sorted indices of the inputs that a unit reads, or that any of several units read."""
        if self.mask is None:
            return np.arange(self.shape[0] if np.size(units) else 0)
        return np.flatnonzero(self.mask[:, np.atleast_1d(units)].any(axis=1))

    def probabilities(self, X: ArrayLike) -> Floats:
        """The exact P(h_j = 1): (rows, n) in [0, 1] -> (rows, m)."""
        from qrbm_compile.ir import kernels

        (matrix, vector, _), wiring = self._arrays(), self._wiring
        x, kernel = check_inputs(X, self.shape[0]), getattr(kernels, self.kind)
        return np.asarray(kernel(x, wiring.pack(matrix), vector, wiring)[0])

    def select(self, inputs: Indices, units: Indices) -> Self:
        """The smaller layer between these inputs and these units, one or more of each."""
        if all(map(np.array_equal, (inputs, units), map(np.arange, self.shape))):
            return self
        part = np.ix_(inputs, units)
        mask = None if self.mask is None else self.mask[part]
        arrays: Any = self._arrays()[0][part], self._vector_of(inputs, units), mask
        return type(self)(*arrays)

    @cached_property
    def _wiring(self) -> Wiring:
        return Wiring.of(self.shape, self.mask)

    @abstractmethod
    def _vector_of(self, inputs: Indices, units: Indices) -> Floats:
        """The biases of these units, or the scales of these inputs."""

    def __repr__(self) -> str:
        masked = "" if self.mask is None else f", masked to {self.mask.sum():,} weights"
        return f"{type(self).__name__}({self.shape[0]}×{self.shape[1]}{masked})"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class RotationLayer(_Layer):
    """RBM-shaped units that share their visibles, each of which is 1 with probability x_i.

    P(h_j = 1 | v) = (1 + sin(bias_j + Σ_i weights_ij · v_i)) / 2

    `mask` holds (n, m) booleans, True where a weight exists. An absent weight is stored as 0.
    """

    kind: ClassVar[str] = "rotation"
    weights: Floats
    bias: Floats
    mask: Mask | None

    def __init__(self, weights: ArrayLike, bias: ArrayLike, mask: ArrayLike | None = None) -> None:
        weights, mask = masked_matrix(weights, "weights", mask)
        self._store(weights=weights, mask=mask)
        self._store(bias=vector(bias, "bias", self.shape[1], "hidden unit"))

    @classmethod
    def example(cls, n: int, m: int) -> Self:
        """A layer of this shape whose outputs vary about as much as those of a trained one."""
        decides = _first_four(n, m)
        return cls(0.8 * decides, -0.4 * decides.sum(axis=0))

    def _vector_of(self, inputs: Indices, units: Indices) -> Floats:
        return self.bias[units]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class ProductLayer(_Layer):
    """The paper's units: each is the AND of its own rotated copy of the visibles.

    P(h_j = 1) = Π_i sin²(scale_i · arcsin √x_i + angles_ij)

    `scale` is given as one number or one per input, and stored as one per input. `mask` holds
    (n, m) booleans, True where an angle exists. An absent angle is stored as 0; its factor is 1.
    """

    kind: ClassVar[str] = "product"
    angles: Floats
    scale: Floats
    mask: Mask | None

    def __init__(
        self, angles: ArrayLike, scale: ArrayLike = 1.0, mask: ArrayLike | None = None
    ) -> None:
        angles, mask = masked_matrix(angles, "angles", mask)
        self._store(angles=angles, mask=mask)
        scale = real_array(scale, "scale")
        scale = np.full(self.shape[0], scale) if scale.ndim == 0 else scale
        self._store(scale=vector(scale, "scale", self.shape[0], "visible unit"))

    @classmethod
    def example(cls, n: int, m: int) -> Self:
        """A layer of this shape whose outputs vary about as much as those of a trained one."""
        decides = _first_four(n, m)
        return cls(np.pi / 2 - 0.2 * decides, 0.7 * decides[:, 0])

    def _vector_of(self, inputs: Indices, units: Indices) -> Floats:
        return self.scale[inputs]


def _first_four(n: int, m: int) -> Mask:
    return np.broadcast_to(np.arange(n)[:, None] < 4, (n, m))


Layer = RotationLayer | ProductLayer


@dataclass(frozen=True, init=False, repr=False)
class Network:
    """A stack of layers of either kind. Each one's probabilities are the next one's inputs.

    `joint` says whether circuits must give the joint distribution of a layer's units. If only each
    unit's own probability matters, as in a classifier, False allows circuits that err far less.
    """

    layers: tuple[Layer, ...]
    joint: bool

    def __init__(self, layers: Iterable[Layer], joint: bool = True) -> None:
        stack = tuple(layers) if isinstance(layers, Iterable) else ()
        if not stack or not all(isinstance(layer, Layer) for layer in stack):
            raise QRBMError("A Network takes a list of one or more RotationLayer or ProductLayer.")
        for number, (earlier, later) in enumerate(pairwise(stack), start=1):
            if earlier.shape[1] != later.shape[0]:
                raise QRBMError(
                    f"Layer {number} has {earlier.shape[1]} outputs, "
                    f"but layer {number + 1} takes {later.shape[0]} inputs."
                )
        if not isinstance(joint, bool | np.bool_):
            raise QRBMError(f"joint must be True or False, not {joint!r}.")
        vars(self).update(layers=stack, joint=bool(joint))

    @property
    def input_width(self) -> int:
        """The number of values in a row of inputs."""
        return self.layers[0].shape[0]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then each layer's number of units, such as (16, 8, 4)."""
        return (self.input_width, *(layer.shape[1] for layer in self.layers))

    def as_network(self) -> Self:
        """The network itself. A Boltzmann machine, which takes no inputs, raises an error here."""
        return self

    def as_machine(self) -> NoReturn:
        raise QRBMError(
            "This is a network and not a Boltzmann machine, so it needs rows of inputs X. "
            "Run it, as `qrbm run` does. To sample a QRBM, compile its machine_."
        )

    def check_compiling(self, *, joint: bool, tolerance: object) -> None:
        """Refuse options of `compile` that a network does not take."""
        if tolerance:
            raise QRBMError("Only a Boltzmann machine takes a tolerance. Layers are always exact.")

    def units_in_use(self) -> tuple[Indices, ...]:
        """For each layer, the sorted indices of the units that some output depends on."""
        used = [np.arange(self.sizes[-1])]
        for layer in self.layers[:0:-1]:
            used.insert(0, layer.inputs_of(used[0]))
        return tuple(used)

    def probabilities(self, X: ArrayLike) -> Floats:
        """The last layer's exact P(h_j = 1): (rows, inputs) in [0, 1] -> (rows, outputs)."""
        inputs = check_inputs(X, self.input_width)
        blocks = np.array_split(inputs, 1 + len(inputs) * max(self.sizes) // _VALUES_PER_BLOCK)
        outputs = []
        for x in blocks:
            for layer in self._layers_in_use:
                x = layer.probabilities(x)
            outputs.append(x)
        return np.concatenate(outputs)

    @cached_property
    def _layers_in_use(self) -> list[Layer]:
        """The layers without their unused units. A layer keeps at least its first unit."""
        units = [used if len(used) else np.arange(1) for used in self.units_in_use()]
        ends = pairwise([np.arange(self.input_width), *units])
        return [layer.select(*pair) for layer, pair in zip(self.layers, ends, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.layers, self.joint)

    def __repr__(self) -> str:
        return f"Network({list(self.layers)}{'' if self.joint else ', joint=False'})"
