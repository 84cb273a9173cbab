"""Checking arrays where they enter, and holding them in immutable values."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qrbm_compile.errors import QRBMError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MAX_UNITS = 65_536  # On either side of a layer.
MAX_WEIGHTS = 2**26  # Per layer; the paper's largest has 3.7 million.

_ROUNDING = 1e-4  # How far outside [0, 1] scaling in float32 can leave an input.


def real_array(values: ArrayLike, name: str) -> Floats:
    """`values` as finite float64 numbers, copied only if they are something else."""
    if hasattr(values, "toarray"):
        raise QRBMError(f"{name} must be an array, not a sparse matrix. Pass X.toarray().")
    try:
        array = np.asarray(values)
    except ValueError:
        raise QRBMError(f"The rows of {name} differ in length.") from None
    if array.dtype == object and all(isinstance(item, int | float) for item in array.flat):
        array = array.astype(np.float64)  # A table whose columns mix truth values and numbers.
    if array.dtype.kind not in "biuf":
        found = {"c": "complex numbers", "U": "text", "S": "text"}.get(array.dtype.kind, "objects")
        raise QRBMError(f"{name} must hold real numbers, not {found}.")
    _require(np.isfinite(array), array, name, "be finite (no NaN or infinity)")
    return array.astype(np.float64, copy=False)


def check_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse anything but the (visible, hidden) shape of a layer within the limits."""
    if len(shape) != 2 or min(shape) < 1:
        raise QRBMError(
            f"{name} must have shape (visible units, hidden units), each at least 1, not {shape}."
        )
    if max(shape) > MAX_UNITS or shape[0] * shape[1] > MAX_WEIGHTS:
        raise QRBMError(
            f"A layer of {shape[0]}×{shape[1]} is too large: the limits are {MAX_UNITS:,} units "
            f"on a side and {MAX_WEIGHTS:,} weights."
        )


def matrix(values: ArrayLike, name: str) -> Floats:
    """A checked, read-only copy of one value per visible and hidden unit."""
    array = real_array(values, name)
    check_shape(array.shape, name)
    return _read_only(array)


def masked_matrix(
    values: ArrayLike, name: str, mask: ArrayLike | None
) -> tuple[Floats, Mask | None]:
    """Checked, read-only copies of a matrix and its mask, with zeros where the mask is False."""
    array = matrix(values, name)
    if mask is None:
        return array, None
    try:
        present = np.asarray(mask)
    except ValueError:
        raise QRBMError("The rows of mask differ in length.") from None
    if present.dtype != bool or present.shape != array.shape:
        raise QRBMError(
            f"mask must hold booleans in the shape of {name}, {array.shape}, True where a weight "
            f"exists. This one holds {present.dtype.name} in the shape {present.shape}."
        )
    return _read_only(np.where(present, array, 0)), _read_only(present)


def vector(values: ArrayLike, name: str, length: int, each: str) -> Floats:
    """A checked, read-only copy of one value for `each` of something, such as a hidden unit."""
    array = real_array(values, name)
    if array.shape != (length,):
        raise QRBMError(
            f"{name} must have shape ({length},), one value per {each}, not {array.shape}."
        )
    return _read_only(array)


def check_rows(X: ArrayLike, width: int, name: str = "inputs") -> Floats:
    """`X` as finite numbers of shape (rows, width); a 1-D `X` is one row."""
    array = real_array(X, name)
    if array.ndim not in (1, 2) or array.shape[-1] != width:
        raise QRBMError(f"{name} must have shape (rows, {width}) or ({width},), not {array.shape}.")
    return np.atleast_2d(array)


def check_inputs(X: ArrayLike, width: int, name: str = "inputs") -> Floats:
    """`X` as probabilities of shape (rows, width); a 1-D `X` is one row. Rounding is forgiven."""
    rows = check_rows(X, width, name)
    if ((rows >= 0) & (rows <= 1)).all():
        return rows
    _require((rows > -_ROUNDING) & (rows < 1 + _ROUNDING), rows, name, "lie in [0, 1]")
    return rows.clip(0, 1)


def check_bits(X: ArrayLike, width: int, name: str) -> Floats:
    """`X` as zeros and ones of shape (rows, width); a 1-D `X` is one row."""
    rows = check_rows(X, width, name)
    _require((rows == 0) | (rows == 1), rows, name, "hold only 0 and 1")
    return rows


def check_count(value: Any, name: str, *, least: int = 1, most: int) -> int:
    """`value` as a whole number from `least` to `most`."""
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        raise QRBMError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def check_number(value: Any, name: str, *, least: float, most: float = np.inf) -> float:
    """`value` as a real number from `least` to `most`."""
    if not (isinstance(value, int | float | np.integer | np.floating) and least <= value <= most):
        raise QRBMError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def generator(seed: int | None) -> np.random.Generator:
    """Random numbers from a user's seed, or fresh ones for None."""
    if seed is not None:
        check_count(seed, "The seed", least=0, most=2**64 - 1)
    return np.random.default_rng(seed)


def scale_inputs(X: ArrayLike, low: Floats, high: Floats) -> Floats:
    """Map features to network inputs: `low` to 0 and `high` (above `low`) to 1, clipping beyond."""
    scaled = check_rows(X, len(low), "features") - low
    scaled /= high - low
    return np.clip(scaled, 0, 1, out=scaled)


def nonempty_range(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Ends for `scale_inputs`, with which a constant feature becomes 0."""
    return low, np.where(high > low, high, low + np.abs(low) + 1)


@dataclass(frozen=True, eq=False, repr=False)
class ArrayValue:
    """A frozen dataclass of arrays, the first a matrix, that compares and hashes by value."""

    kind: ClassVar[str]

    def _arrays(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def _store(self, **arrays: NDArray[Any] | None) -> None:
        vars(self).update(arrays)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of visible and hidden units."""
        visible, hidden = getattr(self, fields(self)[0].name).shape
        return visible, hidden

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return all(map(np.array_equal, self._arrays(), other._arrays()))

    def __hash__(self) -> int:
        return hash((type(self), self.shape, *self._arrays()[1].tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arrays()  # So that copies and pickles are read-only too.

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape[0]}×{self.shape[1]})"


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy


def _require(holds: Mask, array: NDArray[Any], name: str, rule: str) -> None:
    if not holds.all():
        index = np.unravel_index(holds.argmin(), holds.shape)
        place = f" at {list(map(int, index))}" if index else ""
        raise QRBMError(f"{name} must {rule}, but found {array[index]}{place}.")
