"""Matching labels, as files spell them, to a model's classes."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qrbm_compile.ir.arrays import Indices
from qrbm_compile.support.words import listing

NO_LABEL = "?"  # Stands for a label that is missing in a table.
UNLABELLED = -1  # Its class number.


def class_numbers(labels: NDArray[Any] | None, classes: Sequence[Any] | None) -> Indices | None:
    """Each label's place among the classes, or else their count. None if no label has a place."""
    if labels is None or classes is None:
        return None
    names, codes = np.unique(labels, return_inverse=True)
    places: dict[Any, int] = {NO_LABEL: UNLABELLED}
    places |= {loosely(name): place for place, name in enumerate(classes)}
    places |= {name: place for place, name in enumerate(classes)}
    numbers = [places.get(name, places.get(loosely(name), len(classes))) for name in names.tolist()]
    if {*numbers} - {UNLABELLED, len(classes)}:
        return np.array(numbers)[codes]
    warnings.warn(
        f"None of the labels ({listing(names)}) is a class of the model ({listing(classes)}), "
        "so accuracy is not measured.",
        stacklevel=2,
    )
    return None


def loosely(label: object) -> str | float:
    """What the spellings of one label share: "Worn" and "worn.", or 1, "01", True and "TRUE"."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).removesuffix(".")
    if re.fullmatch(r"-?\d{1,15}([.,]\d+)?", text):
        return float(text.replace(",", "."))
    return {"true": 1.0, "false": 0.0}.get(text, text)
