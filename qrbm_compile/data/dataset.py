"""Examples as they come out of users' files."""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, Indices, real_array
from qrbm_compile.model import Model
from qrbm_compile.model.recipe import Column
from qrbm_compile.model.scores import UNLABELLED
from qrbm_compile.support.words import counted, listing

Names = NDArray[Any]  # Text, or the numbers or booleans that an array held.

NO_LABEL = "?"

_TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One row per example.

    Attributes:
        rows: Finite numbers of shape (examples, width).
        labels: The class of each row. Those from a table are text.
        recordings: The recording that each row came from, where that is known.
        columns: The names of a row's values.
        signals: Whether a row is a window of samples, as opposed to features.
        cut: Whether the windows were cut from something longer.
        channel: The channel that was asked for, if the recordings have channels.
        picked: What the files call the channel that was read.
        rate: The samples per second, if the files say so.
        label: The column that held the labels: its name or, without a header, its number.
        left_out: The columns that were not read, in the same way.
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
        rows = self.rows[:, model.column_order(self.columns, self.source)]
        if rows.shape[1] != model.width:
            wanted = "windows of {} samples" if model.recipe.window else "rows of {}"
            raise QRBMError(
                f"{self.source} has rows of {counted(rows.shape[1], 'value')}, "
                f"but the model takes {wanted.format(model.width)}."
            )
        return model.inputs(rows, allow_clipping=allow_clipping)

    def class_numbers(self, model: Model) -> Indices | None:
        """Each label's place among the model's classes, for `Scores.of`. None if none has one."""
        if self.labels is None or model.classes is None:
            return None
        labels, codes = np.unique(self.labels, return_inverse=True)
        places: dict[Any, int] = {NO_LABEL: UNLABELLED}
        places |= {loosely(label): place for place, label in enumerate(model.classes)}
        places |= {label: place for place, label in enumerate(model.classes)}
        other = len(model.classes)
        numbers = [places.get(name, places.get(loosely(name), other)) for name in labels.tolist()]
        if {*numbers} - {UNLABELLED, other}:
            return np.array(numbers)[codes]
        warnings.warn(
            f"{self.source}: none of the labels ({listing(labels)}) is a class of the model "
            f"({listing(model.classes)}), so accuracy is not measured.",
            stacklevel=2,
        )
        return None

    def __repr__(self) -> str:
        classes = None if self.labels is None else len(set(self.labels))
        labelled = counted(classes, "class") if classes else "unlabelled"
        width = counted(self.rows.shape[1], "sample" if self.signals else "feature")
        return f"Dataset({counted(len(self.rows), 'row')} of {width}, {labelled})"


def loosely(label: Any) -> str | float:
    """What all spellings of a label share: "Worn" and "worn.", or 1, "01", True and "TRUE"."""
    text = unicodedata.normalize("NFKC", _clean(str(label))).casefold().removesuffix(".")
    return float(text) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else _TRUTH.get(text, text)


def _names(values: Any, rows: int, what: str) -> Names:
    array = np.asarray(values)
    if array.shape not in ((rows,), (rows, 1)) or array.dtype.kind not in "biufUSO":
        raise QRBMError(
            f"{what} must be {rows} names or numbers, one per row, not {array.dtype} of shape "
            f"{array.shape}. For one-hot labels, pass labels.argmax(axis=1)."
        )
    names = np.array(array.ravel().tolist()) if array.dtype == object else array.ravel()
    if names.dtype.kind in "USO":
        text = (
            np.char.decode(names, "utf-8", "backslashreplace") if names.dtype.kind == "S" else names
        )
        written, codes = np.unique(text.astype(str), return_inverse=True)
        names = np.array([_clean(name) for name in written.tolist()])[codes]
    missing = np.isin(names, ["", "nan", "NaN"]) if names.dtype.kind == "U" else np.isnan(names)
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
