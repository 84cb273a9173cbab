"""From a table's cells to numbers: gaps are filled, and each value of a category is an input.

pandas is imported where it is used, so that opening a model stays quick.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, Mask, real_array
from qrbm_compile.model.labels import loosely

Cells = NDArray[Any]  # Floats or, if some columns hold text, objects. A gap is NaN.

UNSEEN = -1
_GAP = -2
_SLIPS = 5  # A spelling that occurs this often is no slip.


@dataclass(frozen=True)
class Encoding:
    """What training learned about each column of a table.

    Attributes:
        categories: A column's values, commonest first, or none if it holds numbers.
        medians: What fills a gap among numbers. A gap in a category takes its commonest value.
    """

    categories: tuple[tuple[str, ...], ...]
    medians: tuple[float, ...]

    def __post_init__(self) -> None:
        vars(self)["categories"] = tuple(tuple(map(str, values)) for values in self.categories)
        vars(self)["medians"] = tuple(real_array(self.medians, "The medians").tolist())
        if len(self.medians) != self.holds_numbers.sum():
            raise QRBMError("An encoding takes one median for each column of numbers.")

    @classmethod
    def of(cls, cells: Cells, is_category: Sequence[bool]) -> Self:
        """Learn from a table in which every column has a value."""
        columns = list(zip(cells.T, is_category, strict=True))
        return cls(
            tuple(_values(column) if category else () for column, category in columns),
            tuple(
                np.nanmedian(column.astype(float)) for column, category in columns if not category
            ),
        )

    @property
    def holds_numbers(self) -> Mask:
        """For each column, whether it holds numbers."""
        return np.array([not values for values in self.categories], dtype=bool)

    @property
    def column_of_feature(self) -> Indices:
        """For each feature, the index of the column that it comes from."""
        return np.repeat(range(len(self.categories)), [len(v) or 1 for v in self.categories])

    def feature_names(self, columns: Sequence[str]) -> list[str]:
        """Such as "rms", "oil=clear" and "oil=dark"."""
        return [
            name
            for column, values in zip(columns, self.categories, strict=True)
            for name in [f"{column}={value}" for value in values] or [column]
        ]

    def encode(self, rows: Any) -> tuple[Floats, Mask]:
        """The features, and which cells told nothing: gaps, and values that training never saw."""
        numeric, source = self.holds_numbers, self.column_of_feature
        cells = np.atleast_2d(rows if isinstance(rows, np.ndarray) else np.array(rows, object))
        if cells.shape[1:] != numeric.shape:
            raise QRBMError(f"rows must have shape (rows, {len(numeric)}), not {cells.shape}.")
        numbers = _numbers(cells if numeric.all() else cells[:, numeric])
        gaps = np.isnan(numbers)
        numbers = real_array(
            np.where(gaps, self.medians, numbers) if gaps.any() else numbers, "rows"
        )
        if numeric.all():
            return numbers, gaps
        features, unknown = np.zeros((len(cells), len(source))), np.zeros(cells.shape, dtype=bool)
        features[:, numeric[source]], unknown[:, numeric] = numbers, gaps
        for column in np.flatnonzero(~numeric):
            places = category_numbers(cells[:, column], self.categories[column])
            unknown[:, column] = places < 0
            places[places == _GAP] = 0
            seen = np.flatnonzero(places >= 0)
            features[seen, source.searchsorted(column) + places[seen]] = 1
        return features, unknown


def _values(column: Cells) -> tuple[str, ...]:
    """A category's values, commonest first. "Dark" and "dark." are one, in its commonest form."""
    import pandas as pd

    counts = dict(pd.Series(column).value_counts())
    spellings: dict[object, str] = {}
    totals = Counter[str]()
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        # Codes may differ in form alone, as the genotypes Aa and AA or versions 1.1 and 1.10 do.
        is_code = not value[0].isalpha() or (len(value) <= 2 and counts[value] >= _SLIPS)
        usual = spellings.setdefault(loosely(value), value)
        totals[value if is_code else usual] += counts[value]
    return tuple(sorted(totals, key=lambda value: (-totals[value], value)))


def mostly(cells: Mask) -> Mask:
    """The rows in which more than half of the cells are marked."""
    return np.asarray(2 * cells.sum(axis=1) > cells.shape[1])


def category_numbers(column: Cells, values: Sequence[str]) -> Indices:
    """Each cell's place among a category's values, or a negative number if it has none."""
    import pandas as pd

    places: dict[Any, int] = {loosely(value): place for place, value in enumerate(values)}
    places |= {value: place for place, value in enumerate(values)}
    codes, written = pd.factorize(column)  # A gap has the code -1, and so takes the last entry.
    found = [places.get(str(cell), places.get(loosely(cell), UNSEEN)) for cell in written]
    return np.asarray(np.array([*found, _GAP])[codes])


def _numbers(cells: Cells) -> Floats:
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64, copy=False)
    import pandas as pd

    try:
        return np.where(pd.isna(cells), np.nan, cells.astype(object, copy=False)).astype(float)
    except (TypeError, ValueError) as error:
        raise QRBMError(f"A column of numbers holds something else ({error}).") from None
