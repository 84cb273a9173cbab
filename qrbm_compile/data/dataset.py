"""Examples as they come out of users' files."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Mask, real_array
from qrbm_compile.model import Model
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.words import counted

Names = NDArray[Any]  # Text, or the numbers or booleans that an array held.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One row per example.

    Attributes:
        rows: Finite numbers of shape (examples, width).
        labels: The class of each row. Those from a table are text.
        recordings: The recording that each row came from, where that is known.
        signals: Whether a row is a window of samples, as opposed to features.
        columns, cut, channel, rate, label: How the rows were read, as in a model's `Recipe`.
        picked: What the files call the channel that was read.
        left_out: The columns that were not read, by name or by number from 1.
        gaps: The lines that were left out for a missing value.
        source: What messages call this data.
    """

    rows: Floats
    labels: Names | None = None
    recordings: Names | None = None
    columns: tuple[str, ...] | None = None
    signals: bool = False
    cut: bool = False
    channel: str | None = None
    picked: tuple[str, ...] = ()
    rate: int | None = None
    label: Column | None = None
    left_out: tuple[Column, ...] = ()
    gaps: tuple[int, ...] = ()
    source: str = "The data"

    def __post_init__(self) -> None:
        what = f"{self.source}: the {'signals' if self.signals else 'features'}"
        rows = vars(self)["rows"] = real_array(self.rows, what)
        if rows.ndim != 2 or not rows.size:
            raise QRBMError(f"{what} must have shape (rows, values), not {rows.shape}.")
        for field in ("labels", "recordings"):
            if (values := getattr(self, field)) is not None:
                vars(self)[field] = _names(values, len(rows), f"{self.source}: the {field}")

    def inputs_for(self, model: Model, *, allow_clipping: bool = False) -> Floats:
        """The inputs of the model's network, in [0, 1]. Named columns are matched by name."""
        rows = model.arrange(self.rows, self.columns, self.source)
        return model.inputs(rows, allow_clipping=allow_clipping)

    def unusable_for(self, model: Model) -> Mask:
        """Which rows the model cannot judge, as in `Model.unusable`."""
        return model.unusable(model.arrange(self.rows, self.columns, self.source))

    def __repr__(self) -> str:
        classes = None if self.labels is None else len(set(self.labels))
        labelled = counted(classes, "class") if classes else "unlabelled"
        width = counted(self.rows.shape[1], "sample" if self.signals else "feature")
        return f"Dataset({counted(len(self.rows), 'row')} of {width}, {labelled})"


def _names(values: Any, rows: int, what: str) -> Names:
    array = np.asarray(values)
    if array.shape not in ((rows,), (rows, 1)) or array.dtype.kind not in "biufUSO":
        raise QRBMError(
            f"{what} must be {rows} names or numbers, one per row, not {array.dtype} of shape "
            f"{array.shape}. For one-hot labels, pass labels.argmax(axis=1)."
        )
    names = np.array(array.ravel().tolist()) if array.dtype == object else array.ravel()
    if names.dtype.kind not in "biuf":
        codes, written = pd.factorize(names, use_na_sentinel=False)
        names = np.array([_clean(name) for name in written])[codes]
    missing = np.isin(names, ["", "nan", "NaN"]) if names.dtype.kind == "U" else np.isnan(names)
    if missing.any():
        raise QRBMError(f"{what} have a gap (empty or NaN) at example {missing.argmax() + 1}.")
    return names


def _clean(written: object) -> str:
    """One spelling for names that look alike, and for a class that is written as 1 or 1.0."""
    name = written.decode(errors="backslashreplace") if isinstance(written, bytes) else str(written)
    name = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", name)).strip()
    whole = re.fullmatch(r"-?\d+[.,]0+|-?\d\.\d+e\+0\d", name)
    return f"{float(name.replace(',', '.')):.15g}" if whole else name
