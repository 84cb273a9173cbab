"""A picture of samples beside data: some rows of each, and the covariances between features."""

from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from qrbm_compile.ir.covariance import covariances

_IMAGES = 2, 10  # Down and across.
_ROWS = 40  # Where the features form no square.
_SMALLEST_IMAGE = 3  # Pixels on a side.
_SHADES: Any = {"cmap": "gray_r", "vmin": 0, "vmax": 1, "interpolation": "nearest"}


def sample_figure(sets: Mapping[str, NDArray[Any]]) -> Figure:
    """A panel for each named set of rows in [0, 1], all of one width.

    Sets of equal length show the same rows, so that reconstructions lie below their originals.
    """
    figure = Figure(figsize=(11, 2.4 * len(sets)), layout="constrained")
    panels = figure.subplots(len(sets), 2, width_ratios=(4, 1), squeeze=False)
    matrices = [covariances([(np.full(len(rows), 1 / len(rows)), rows)]) for rows in sets.values()]
    limit = max(1e-3, *(abs(matrix).max() for matrix in matrices))
    for (left, right), (name, rows), matrix in zip(panels, sets.items(), matrices, strict=True):
        side = isqrt(rows.shape[1])
        square = side**2 == rows.shape[1] and side >= _SMALLEST_IMAGE
        # Files are often sorted by class, so their first rows would all look alike.
        shown = rows[np.random.default_rng(0).permutation(len(rows))[:_ROWS]]
        (_draw_images if square else _draw_table)(left, shown)
        left.set_title(name, loc="left", parse_math=False)
        image = right.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit)
        right.set(xticks=[], yticks=[], xlabel="feature", ylabel="feature")
    figure.colorbar(image, ax=panels[:, 1], label="covariance", shrink=0.8, aspect=30)
    return figure


def _draw_images(axes: Axes, rows: NDArray[Any]) -> None:
    (down, across), side = _IMAGES, isqrt(rows.shape[1])
    for number, row in enumerate(rows[: down * across]):
        y, x = divmod(number, across)
        axes.imshow(row.reshape(side, side), extent=(x, x + 0.9, y + 0.9, y), **_SHADES)
    axes.set(xlim=(-0.1, across), ylim=(down, -0.1), xticks=[], yticks=[], facecolor="#dde5ee")


def _draw_table(axes: Axes, rows: NDArray[Any]) -> None:
    axes.imshow(rows, aspect="auto", **_SHADES)
    axes.set(xlabel="feature", ylabel="rows", yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
