"""How a model's training data was read and turned into features, so that new data can follow."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, get_args

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, check_count
from qrbm_compile.model.encoding import Cells, Encoding
from qrbm_compile.model.spectra import band_energies, spectral_magnitudes
from qrbm_compile.support.choices import Features

Column = str | int  # A table's column, by its name or by its number from 1.

MAX_WINDOW = 2**24


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The way from a file to a model's features.

    Attributes:
        features: Band energies, spectral magnitudes, or the rows as they are.
        bands: The number of band energies, if those are the features.
        window: The samples in a row, if rows are signals.
        cut: Whether longer rows are cut into windows. Recordings always are.
        channel: The column or variable that was taken from each recording.
        rate: The recordings' samples per second, if their files said so.
        columns: The names of a row's values, if they had names.
        label: The column that held the classes: its name or, without a header, its number.
        ignore: The columns that were left out, in the same way.
        encoding: How a table's gaps and categories become numbers. Without one they are refused.
    """

    features: Features = "none"
    bands: int | None = None
    window: int | None = None
    cut: bool = False
    channel: str | None = None
    rate: int | None = None
    columns: tuple[str, ...] | None = field(default=None, repr=False)
    label: Column | None = None
    ignore: tuple[Column, ...] = ()
    encoding: Encoding | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.features not in get_args(Features):
            raise QRBMError(f"features must be bands, spectrum or none, not {self.features!r}.")
        if self.features != "none" or self.window is not None:
            least = 2 if self.cut else 1
            vars(self)["window"] = check_count(self.window, "window", least=least, most=MAX_WINDOW)
        if self.features == "bands":
            vars(self)["bands"] = check_count(self.bands, "bands", most=MAX_WINDOW)
        elif self.bands is not None:
            raise QRBMError(f"A number of bands does not go with the features {self.features!r}.")
        if self.encoding and self.window:
            raise QRBMError("Windows of samples can have neither gaps nor categories.")
        if self.channel is not None:
            vars(self)["channel"] = str(self.channel)
        if self.rate is not None:
            vars(self)["rate"] = check_count(self.rate, "The sampling rate", most=2**32)
        if self.columns is not None:
            vars(self)["columns"] = tuple(map(str, distinct(self.columns, "columns")))
        if self.label is not None:
            vars(self)["label"] = _check_column(self.label)
        vars(self)["ignore"] = tuple(map(_check_column, np.array(self.ignore, object, ndmin=1)))

    @property
    def categories(self) -> dict[Column, tuple[str, ...]]:
        """The values of each category, by the title of its column."""
        if self.encoding is None:
            return {}
        columns = zip(self.titles(), self.encoding.categories, strict=False)
        return {title: values for title, values in columns if values}

    def titles(self) -> Iterator[Column]:
        """The names of a table's input columns or, without a header, their numbers in the file."""
        numbers = (number for number in count(1) if number not in (self.label, *self.ignore))
        return iter(self.columns or numbers)

    def extract(self, rows: Cells) -> Floats:
        """The features of each row."""
        if self.encoding:
            return self.encoding.encode(rows)[0]
        if self.bands is not None:
            return band_energies(rows, self.bands)
        return spectral_magnitudes(rows) if self.features == "spectrum" else rows


def _check_column(column: Any) -> Column:
    """`column` as a name, or as a number from 1."""
    if isinstance(column, str):
        return column
    return check_count(column, "A column that is not given by name", most=2**31)


def distinct(values: Any, what: str) -> tuple[Any, ...]:
    """Different names, as Python's own text, whole numbers, floats or booleans."""
    names = np.array(list(values)) if np.ndim(values) == 1 else np.array([])
    if names.dtype.kind not in "Uiufb" or not 0 < len(names) == len(set(names)):
        raise QRBMError(f"{what} must be a list of different names: text, numbers or booleans.")
    return tuple(names.tolist())
