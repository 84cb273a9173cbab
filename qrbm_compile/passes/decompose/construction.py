"""What the compiler asks of a kind of layer, and of each way to build its circuits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from qrbm_compile.ir.arrays import Floats, Indices, Mask
from qrbm_compile.ir.template import Template
from qrbm_compile.passes.cost_model import NoiseResponse
from qrbm_compile.passes.route.pattern import Structure

Reads = tuple[tuple[int, ...], ...]  # For each unit, its inputs.


class Angles(NamedTuple):
    """A template's angles. Slot `slots[k]` adds gain[k] · arcsin √x[inputs[k]] to its offset."""

    offset: Floats
    slots: Indices = np.empty(0, int)
    inputs: Indices = np.empty(0, int)
    gain: Floats = np.empty(0)

    def at(self, X: Floats) -> Floats:
        """(rows, inputs) -> (rows, slots)."""
        angles = np.tile(self.offset, (len(X), 1))
        angles[:, self.slots] += self.gain * np.arcsin(np.sqrt(X[:, self.inputs]))
        return angles


@dataclass(frozen=True)
class Construction(ABC):
    """One way to build the circuit of a small layer. It holds the structure, and no weights.

    In `logical`, CNOTs that share a control and have no other gate on it between them may run in
    any order. The methods that give angles take a `piece`, which is a layer of this shape.
    """

    name: ClassVar[str]
    response: ClassVar[NoiseResponse]

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of visible and hidden units."""

    @property
    @abstractmethod
    def qubits(self) -> int:
        """The number of wires in `logical`."""

    @property
    def carried(self) -> tuple[int, ...]:
        """The input that each of a template's input wires carries."""
        return tuple(range(self.shape[0]))

    @property
    def structure(self) -> Structure | None:
        """The regularity in the CNOTs of `logical` that a router can build on."""
        return None

    @abstractmethod
    def textbook(self) -> Template:
        """The definition as one would draw it."""

    @abstractmethod
    def textbook_angles(self, piece: Any) -> Angles: ...

    @abstractmethod
    def logical(self) -> Template:
        """A circuit of H, Ry and few CNOTs with the same distribution, on wires from 0."""

    @abstractmethod
    def logical_angles(self, piece: Any) -> Angles: ...

    def bound(self, piece: Any) -> float:
        """A bound on the total variation distance of `logical` from the definition."""
        return 0.0


class QubitRoom(Protocol):
    """How many qubits one circuit may use."""

    @property
    def connected(self) -> int:
        """The most qubits that are connected to each other."""

    @property
    def healthy(self) -> int:
        """The most connected qubits, without those that are nearly dead."""

    def along_a_path(self, wanted: int) -> int:
        """The most healthy qubits that form a path, up to `wanted`."""


class Kind(ABC):
    """A kind of layer: its constructions, and how it splits into tiles and joins again."""

    parts: ClassVar[int] = 1  # Circuits for each slice of split visibles: 2 for a complex factor.
    independent: ClassVar[bool] = False  # Whether the units' joint distribution is a product.

    def shape(self, source: Any) -> tuple[int, int]:
        """The numbers of inputs and of measured units."""
        inputs, units = source.shape
        return inputs, units

    @abstractmethod
    def tile_shape(self, source: Any, n: int, m: int, room: QubitRoom) -> tuple[int, int]:
        """How many inputs and units of a dense n×m layer one joint circuit can take."""

    @abstractmethod
    def dense(self, source: Any, n: int, m: int, tolerance: float) -> Construction:
        """The joint circuit for a tile of n inputs and m units."""

    def for_trees(self, n: int, m: int) -> list[Construction]:
        """Other joint circuits, worth trying on a tree where `dense` needs bare swaps."""
        return []

    def masked(self, mask: Mask) -> list[Construction]:
        """The joint circuits worth trying for these weights."""
        return []

    def separate(self, source: Any, n: int, shares: list[int]) -> list[Construction]:
        """The circuits worth trying where only each unit's own probability matters.

        The first takes one unit of n inputs. Others let any of `shares` units share visibles.
        """
        return [self.dense(source, n, 1, 0.0)]

    @abstractmethod
    def piece(self, source: Any, visible: Indices, units: Indices, part: int | None) -> Any:
        """The small layer that a construction computes. `part` is None if it has all inputs."""

    def probabilities(self, piece: Any, X: Floats) -> Floats:
        """The exact P(1) of each measured unit."""
        return np.asarray(piece.probabilities(X))

    def combine(self, source: Any, units: Indices, factors: Floats) -> Floats:
        """Join what the tiles of split visibles measured: (..., factors, units) -> (..., units)."""
        return np.asarray(factors.prod(axis=-2))

    def combine_in_words(self, source: Any) -> tuple[str, dict[str, list[float]]]:
        """`combine` of factors p[f] for a manifest, and the constants that it names."""
        return "the product of all p[f]", {}

    def shot_noise(self, slices: int) -> float:
        """The most by which `combine` multiplies one circuit's shot noise.

        In a product of probabilities, each factor shrinks the errors of the others.
        """
        return 1.0

    def notes(self, source: Any) -> list[str]:
        """What a report should say is computed classically."""
        return []


def reads_of(mask: Mask) -> Reads:
    return tuple(tuple(np.flatnonzero(column).tolist()) for column in mask.T)


def even_share(total: int, most: int) -> int:
    """The longest chunk when `total` is cut evenly into the fewest chunks of at most `most`."""
    return -(-total // -(-total // most))
