"""Examples as they come out of users' files."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Mask, real_array
from qrbm_compile.model import Model, Recipe
from qrbm_compile.model.encoding import Cells
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.words import counted

Names = NDArray[Any]  # Text, or the numbers or booleans that an array held.


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One row per example.

    Attributes:
        rows: Numbers of shape (examples, width). Those of a table keep its gaps, as NaN, and the
            text of its categories. `recipe.extract(rows)` makes numbers of both.
        labels: The class of each row. Those from a table are text.
        recordings: The recording that each row came from, where that is known.
        signals: Whether a row is a window of samples, as opposed to features.
        recipe: How the rows were read. A model that is trained on them keeps it.
        picked: What the files call the channel that was read.
        filled: The number of gaps in each column that has some.
        lines_left_out: The lines that training cannot use: without a label, or mostly gaps.
        source: What messages call this data.
    """

    rows: Cells
    labels: Names | None = None
    recordings: Names | None = None
    signals: bool = False
    recipe: Recipe = field(default_factory=Recipe)
    picked: tuple[str, ...] = ()
    filled: dict[Column, int] = field(default_factory=dict)
    lines_left_out: tuple[int, ...] = ()
    source: str = "The data"

    def __post_init__(self) -> None:
        what = f"{self.source}: the {'signals' if self.signals else 'features'}"
        rows = self.rows if self.recipe.encoding else real_array(self.rows, what)
        if rows.ndim != 2 or not rows.size:
            raise QRBMError(f"{what} must have shape (rows, values), not {rows.shape}.")
        vars(self)["rows"] = rows
        for name in ("labels", "recordings"):
            if (values := getattr(self, name)) is not None:
                vars(self)[name] = _names(values, len(rows), f"{self.source}: the {name}")

    def inputs_for(self, model: Model, *, allow_clipping: bool = False) -> Floats:
        """The inputs of the model's network, in [0, 1]. Named columns are matched by name."""
        rows = model.arrange(self.rows, self.recipe.columns, self.source)
        return model.inputs(rows, allow_clipping=allow_clipping)

    def unusable_for(self, model: Model) -> Mask:
        """Which rows the model cannot judge, as in `Model.unusable`."""
        return model.unusable(model.arrange(self.rows, self.recipe.columns, self.source))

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
        names = np.array([clean_name(name) for name in written])[codes]
    missing = np.isin(names, ["", "nan", "NaN"]) if names.dtype.kind == "U" else np.isnan(names)
    if missing.any():
        raise QRBMError(f"{what} have a gap (empty or NaN) at example {missing.argmax() + 1}.")
    return names


def clean_name(written: object) -> str:
    """One spelling for names that look alike, and for a class that is written as 1 or 1.0."""
    name = written.decode(errors="backslashreplace") if isinstance(written, bytes) else str(written)
    name = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", name)).strip()
    whole = re.fullmatch(r"-?\d+[.,]0+|-?\d\.\d+e\+0\d", name)
    return f"{float(name.replace(',', '.')):.15g}" if whole else name
