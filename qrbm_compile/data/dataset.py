"""Examples as they come out of users' files."""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, real_array
from qrbm_compile.model.model import Model
from qrbm_compile.support.words import counted, listing

Names = NDArray[np.str_]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One row per example.

    Attributes:
        rows: Finite numbers of shape (examples, width).
        labels: The class of each row, as text.
        recordings: The recording that each row came from, where that is known.
        columns: The names of a row's values.
        signals: Whether a row is a window of samples, as opposed to features.
        cut: Whether the windows were cut from something longer.
        channel: The channel that was asked for, if the recordings have channels.
        picked: What the files call the channel that was read.
        left_out: The columns of a table that were not read.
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
    left_out: tuple[str, ...] = ()
    source: str = "The data"

    def __post_init__(self) -> None:
        what = f"{self.source}: the {'signals' if self.signals else 'features'}"
        rows = vars(self)["rows"] = real_array(self.rows, what)
        if rows.ndim != 2 or not rows.size:
            raise QRBMError(f"{what} must have shape (rows, values), not {rows.shape}.")
        for field in ("labels", "recordings"):
            if (values := getattr(self, field)) is not None:
                vars(self)[field] = _names(values, len(rows), f"{self.source}: the {field}")

    def inputs_for(self, model: Model) -> Floats:
        """The inputs of the model's network, in [0, 1]. Named columns are matched by name."""
        rows = self.rows[:, model.column_order(self.columns, self.source)]
        if rows.shape[1] != model.width:
            wanted = "windows of {} samples" if model.recipe.window else "rows of {}"
            raise QRBMError(
                f"{self.source} has rows of {counted(rows.shape[1], 'value')}, "
                f"but the model takes {wanted.format(model.width)}."
            )
        inputs, low, high = model.inputs(rows), model.input_low, model.input_high
        if low is not None and high is not None and np.mean((inputs == 0) | (inputs == 1)) > 0.5:
            features = model.recipe.extract(rows)  # Bits lie at the ends too, but not beyond them.
            if (clipped := np.mean((features < low) | (features > high))) > 0.5:
                warnings.warn(
                    f"{self.source}: {clipped:.0%} of the inputs lie outside the range of the "
                    "training data, and were clipped. Check that the units are the same.",
                    stacklevel=2,
                )
        return inputs

    def labels_for(self, model: Model) -> Names | None:
        """The labels as the model spells its classes, or None if none of them is such a class."""
        if self.labels is None or model.classes is None:
            return None
        names, codes = np.unique(self.labels, return_inverse=True)
        spelling = {_clean(name).casefold(): name for name in model.classes}
        spelt = [n if n in model.classes else spelling.get(n.casefold(), n) for n in names]
        if set(spelt) & set(model.classes):
            return np.array(spelt)[codes]
        warnings.warn(
            f"{self.source}: none of the labels ({listing(names)}) is a class of the model "
            f"({listing(model.classes)}), so accuracy is not measured.",
            stacklevel=2,
        )
        return None

    def __repr__(self) -> str:
        classes = None if self.labels is None else len(set(self.labels))
        labelled = counted(classes, "class") if classes else "unlabelled"
        width = counted(self.rows.shape[1], "sample" if self.signals else "feature")
        return f"Dataset({counted(len(self.rows), 'row')} of {width}, {labelled})"


def _names(values: Any, rows: int, what: str) -> Names:
    array = np.asarray(values)
    if array.shape not in ((rows,), (rows, 1)) or array.dtype.kind not in "biufUSO":
        raise QRBMError(
            f"{what} must be {rows} names or numbers, one per row, "
            f"not {array.dtype} of shape {array.shape}."
        )
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "backslashreplace")
    written, codes = np.unique(array.ravel().astype(str), return_inverse=True)
    names = np.array([_clean(name) for name in written.tolist()])[codes]
    missing = np.isin(names, ["", "nan", "NaN"])
    if missing.any():
        raise QRBMError(f"{what} have a gap (empty or NaN) at example {missing.argmax() + 1}.")
    return names


def _clean(name: str) -> str:
    """One spelling for names that look alike, and for a class that is written as 1 or 1.0."""
    name = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", name)).strip()
    if re.fullmatch(r"-?\d+[.,]0+|-?\d\.\d+e\+0\d", name):
        number = float(name.replace(",", "."))
        return f"{number:.15g}"
    return name
