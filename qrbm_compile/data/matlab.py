"""The channels of a MATLAB file: its numeric vectors and matrices, and those in its structs."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy

from qrbm_compile.data.recordings import MAX_CHANNELS, Reading, is_bookkeeping, pick_channel
from qrbm_compile.data.table import check_values
from qrbm_compile.errors import QRBMError


def read_channel(stream: IO[bytes], path: Path, reading: Reading) -> tuple[str, Any]:
    """The name and the samples of the requested channel. Samples run along the longer side."""
    if (version := scipy.io.matlab.matfile_version(stream)[0]) == 2:
        raise QRBMError(f"{path} is a MATLAB 7.3 file. Save it with the option -v7.")
    # Each variable is read as a file of its own, since SciPy cannot list a file that has objects.
    parts = scipy.io.matlab.varmats_from_mat(stream) if version else [("version 4", stream)]
    variables = {
        name: (part, shape, kind)
        for title, part in parts
        if title not in ("None", "")  # SciPy's names for an object and for its hidden data.
        for name, shape, kind in scipy.io.whosmat(part)
    }

    def load(name: str) -> Any:
        part, shape, _ = variables[name]
        check_values(path, int(np.prod(shape)))
        return scipy.io.loadmat(part, variable_names=[name], simplify_cells=True)[name]

    shapes = {
        name: shape
        for name, (_, shape, kind) in variables.items()
        if kind in ("double", "single") or "int" in kind
    }
    fields: dict[str, Any] = {}
    # A model without a channel was trained on a file's only variable, perhaps beside structs.
    if not (reading.model and reading.recipe.channel is None and _channels(shapes)):
        for name in (name for name, (_, _, kind) in variables.items() if kind == "struct"):
            fields.update(_numeric_fields(name, load(name)))
    channels = _channels(shapes | {name: array.shape for name, array in fields.items()})
    picked = list(channels)[pick_channel(list(channels), reading, path)]
    name, column = channels[picked]
    values = fields[name] if name in fields else np.atleast_2d(load(name))
    check_values(path, values.size)
    return picked, values[:, column] if len(values) >= values.shape[1] else values[column]


def _channels(shapes: dict[str, tuple[int, ...]]) -> dict[str, tuple[str, int]]:
    """The variable and the column of each channel, by the channel's name."""
    return {
        name if min(shape) == 1 else f"{name}:{column + 1}": (name, column)
        for name, shape in shapes.items()
        if len(shape) == 2 and max(shape) > 1
        for column in range(min(*shape, MAX_CHANNELS))
    }


def _numeric_fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays in a struct at any depth, named as in MATLAB, without its clocks and indices."""
    if isinstance(value, dict):
        for key in (key for key in value if not is_bookkeeping(key)):
            yield from _numeric_fields(f"{name}.{key}", value[key])
    elif isinstance(value, list):
        for number, element in enumerate(value, start=1):
            yield from _numeric_fields(f"{name}({number})", element)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        yield name, np.atleast_2d(value)
