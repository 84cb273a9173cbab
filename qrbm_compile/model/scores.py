"""How well predictions match labels, overall and for each class."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Indices
from qrbm_compile.model.labels import UNLABELLED

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, eq=False)
class Scores:
    """Where one class is rare, accuracy hides its misses, and recall shows them.

    Attributes:
        confusion: Counts by true class (rows) and predicted class, in the model's order.
        unknown_labels: How many rows have a label that is no class. They count as wrong.
    """

    FIGURES: ClassVar = "accuracy", "accuracy_interval", "balanced_accuracy", "recall", "confusion"

    confusion: NDArray[np.int64]
    unknown_labels: int

    @classmethod
    def of(cls, truth: Indices, predicted: Indices, classes: int, **more: Any) -> Self:
        """Count the `class_numbers` of the labels against those of the predictions."""
        labelled = truth != UNLABELLED
        counts = np.zeros((classes + 1, classes), dtype=np.int64)
        np.add.at(counts, (truth[labelled], predicted[labelled]), 1)
        return cls(counts[:-1], int(counts[-1].sum()), **more)

    @property
    def rows(self) -> int:
        return int(self.confusion.sum()) + self.unknown_labels

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.rows

    @property
    def accuracy_interval(self) -> list[float]:
        """Wilson's 95% interval, which keeps a width where every row is right."""
        right, rows = int(self.confusion.trace()), self.rows
        centre, total = right + _Z**2 / 2, rows + _Z**2
        half = _Z * (right * (rows - right) / rows + _Z**2 / 4) ** 0.5
        low, high = (centre - half) / total, (centre + half) / total
        return [0.0 if right == 0 else low, 1.0 if right == rows else high]

    @property
    def recall(self) -> list[float | None]:
        """The share of each class's rows that were found, or None for a class without rows."""
        rows = self.confusion.tolist()
        return [row[number] / sum(row) if any(row) else None for number, row in enumerate(rows)]

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have rows."""
        return float(np.mean([share for share in self.recall if share is not None] or 0))

    def to_dict(self) -> dict[str, Any]:
        """The figures as the commands' JSON names them."""
        return {name: getattr(self, name) for name in self.FIGURES}
