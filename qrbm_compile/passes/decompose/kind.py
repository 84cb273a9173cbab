"""What the compiler asks of a kind of layer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from math import ceil
from typing import ClassVar, Generic, Protocol, Self, TypeVar, cast

import numpy as np

from qrbm_compile.ir import BoltzmannMachine, Layer
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.ir.template import Template

Source = TypeVar("Source", bound=Layer | BoltzmannMachine)


class Room(Protocol):
    """How many qubits one circuit may use."""

    @property
    def connected(self) -> int: ...

    @property
    def sound(self) -> int:
        """Without the nearly dead ones."""

    def along_a_path(self, wanted: int) -> int:
        """Up to `wanted` sound ones, each coupled to the next."""


@dataclass(frozen=True)
class Kind(ABC, Generic[Source]):
    """A layer, seen as templates, their angles, and a way to split into tiles and join again.

    Templates depend on the shape alone. In `logical`, a wire has at most one Ry between two CNOTs,
    and CNOTs that share a control and have no other gate on it between them may run in any order.
    An angle depends on at most one input x, and is then linear in arcsin √x.
    """

    name: ClassVar[str]
    parts: ClassVar[int] = 1  # Circuits for each group of visibles, if the visibles are split.
    source: Source

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of inputs and of measured units."""
        return self.source.shape

    @property
    def bound(self) -> float:
        """A bound on the total variation distance of `logical` from the definition."""
        return 0.0

    def wire_names(self, template: Template) -> list[str]:
        """Names for the wires of `textbook` or `logical`: visibles, hidden units, assistants."""
        visible = len(template.inputs) or self.source.shape[0]
        hidden = len(template.wires[visible:][: self.source.shape[1]])
        counts = {"v": visible, "h": hidden, "a": len(template.wires) - visible - hidden}
        return [f"{letter}{index}" for letter, count in counts.items() for index in range(count)]

    @abstractmethod
    def textbook(self) -> Template:
        """The definition as one would draw it."""

    @abstractmethod
    def textbook_angles(self, X: Floats) -> Floats:
        """(rows, inputs) -> (rows, slots)."""

    @abstractmethod
    def logical(self) -> Template:
        """The same distribution from H, Ry and few CNOTs, on wires numbered from 0."""

    @abstractmethod
    def logical_angles(self, X: Floats) -> Floats:
        """(rows, inputs) -> (rows, slots)."""

    @abstractmethod
    def tile_shape(self, room: Room) -> tuple[int, int]:
        """The most inputs and units that one circuit should take."""

    @abstractmethod
    def piece(self, visible: slice, units: slice, part: int | None) -> Self:
        """The small layer that a tile computes. `part` is None if it has all the visibles."""

    def combine(self, factors: Floats) -> Floats:
        """Join what the tiles of split visibles measured: (..., factors, units) -> (..., units)."""
        return np.asarray(factors.prod(axis=-2))

    def combine_in_words(self) -> tuple[str, dict[str, list[float]]]:
        """`combine` of factors p[f] for a manifest, and the constants that it names."""
        return "the product of all p[f]", {}

    def probabilities(self, X: Floats) -> Floats:
        """The exact P(1) of each measured unit."""
        return cast(Layer, self.source).probabilities(X)

    def rebind(self, source: Source) -> Self:
        """The same templates for other weights."""
        return replace(self, source=source)


def even_share(total: int, most: int) -> int:
    """The largest share when `total` is split evenly into as few shares of `most` as will do."""
    return ceil(total / ceil(total / most))
