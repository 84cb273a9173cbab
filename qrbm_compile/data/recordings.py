"""From long recordings to examples: picking a channel, and cutting it into windows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qrbm_compile.data.dataset import Dataset
from qrbm_compile.errors import QRBMError
from qrbm_compile.model import Model, Recipe
from qrbm_compile.support.words import counted, listing

DEFAULT_WINDOW = 2048
MAX_CHANNELS = 64  # In a wider table, samples run along the rows.
SHORTEST_ROW = 32  # A narrower table's rows are windows only if the user says so.

_INDEX = (
    r"|unnamed: [\d.]+|level_0|(.*[\W_])?id"
    r"|row|((sample|row|record)[\W_]?)?(id|idx|index|no\.?|nr\.?|number)"
)
_CLOCK = r"sample|(t|date|(date[\W_]?)?time([\W_]?stamp)?)([\W_]+([mµun]?s|sec|seconds|utc)\W*)?"
# An index or a clock gives the class away in a sorted file.
is_bookkeeping = re.compile(f"(?i){_INDEX}|{_CLOCK}").fullmatch


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user, or a trained model, says about the data that is to be read.

    Attributes:
        recipe: The user's options, or the model's recipe with the options that replace parts of it.
        model: The one that will take the data, or None if the data is for training.
        remembered: Whether the label and the ignored columns are the model's, and may be absent.
        signals: Whether the values are known to be samples.
        in_folder: Whether the file is one of a folder of recordings.
    """

    recipe: Recipe
    model: Model | None = None
    remembered: bool = False
    signals: bool = False
    in_folder: bool = False

    def changed(self, **recipe: Any) -> "Reading":
        """The same reading, with these fields of its recipe replaced."""
        return replace(self, recipe=replace(self.recipe, **recipe))

    @property
    def learns_encoding(self) -> bool:
        """Whether the data is for training, and not samples, so it may have gaps and categories."""
        return not (self.model or self.signals or self.recipe.window or self.recipe.channel)

    def means_channels(self, columns: int) -> bool:
        """Whether a table with this many columns is a recording, and not one example per row."""
        narrow = columns < (self.recipe.window or (SHORTEST_ROW if self.signals else 0))
        has_channel = self.recipe.channel is not None
        return (narrow or self.in_folder or has_channel) and columns <= MAX_CHANNELS


def pick_channel(names: Sequence[str], reading: Reading, path: Path) -> int:
    """Match a whole name, or a number from 1, or a part of a name, as DE is of X118_DE_time."""
    channels = [n for n, name in enumerate(names) if not is_bookkeeping(name)]
    offered = listing([names[n] for n in channels])
    choices = f"Its channels are {offered}: pick one by name, or by number from 1."
    if not channels:
        choices = "It has none: a channel is a series of numbers, and no index, clock or label."
    if (channel := reading.recipe.channel) is None:
        if len(channels) == 1:
            return channels[0]
        if reading.signals and not reading.recipe.window:
            choices += f" If each row is a window, add --window {len(channels)}."
        raise QRBMError(f"{path} needs a channel (--channel). {choices}")
    wanted = channel.strip().casefold()
    keys = [name.casefold() for name in names]
    matches = [n for n, key in enumerate(keys) if key == wanted and not re.fullmatch(_INDEX, key)]
    if not matches and wanted.isdecimal():
        matches = [n for number, n in enumerate(channels, start=1) if str(number) == wanted]
    elif not matches:
        part = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
        matches = [n for n in channels if part.search(keys[n])]
    if len(matches) != 1:
        how_many = "more than one" if matches else "no"
        raise QRBMError(f"{path} has {how_many} channel {channel!r}. {choices}")
    return matches[0]


def cut(dataset: Dataset, reading: Reading, lines: Any = None) -> Dataset:
    """Cut each recording into windows that do not overlap, and drop what is left over.

    Each row is a recording, unless `lines` gives the line numbers of one column of samples. Then a
    new recording starts wherever the label or the recording's name changes.
    """
    window, (rows, width) = reading.recipe.window or DEFAULT_WINDOW, dataset.rows.shape
    tags = {key: tag for key in ("labels", "recordings") if (tag := vars(dataset)[key]) is not None}
    changes = np.any([tag[1:] != tag[:-1] for tag in tags.values()], axis=0)
    edges = np.arange(rows + 1) if lines is None else np.r_[0, np.flatnonzero(changes) + 1, rows]
    lengths = np.diff(edges) * width
    if (lengths < window).any():
        n = np.argmax(lengths < window)
        place = "" if lines is None else f", lines {lines[edges[n]]} to {lines[edges[n + 1] - 1]}"
        short = f"a recording of {counted(lengths[n], 'sample')} is shorter than a window"
        raise QRBMError(f"{dataset.source}{place}: {short} of {window}.")
    starts = np.hstack([np.arange(a, b - window + 1, window) for a, b in pairwise(edges * width)])
    if len(starts) > len(lengths) or lines is not None:  # Windows may share a recording.
        tags.setdefault("recordings", np.searchsorted(edges, np.arange(rows), side="right"))
    columns = dataset.recipe.columns if width == window else None
    return replace(
        dataset,
        rows=sliding_window_view(dataset.rows.ravel(), window)[starts],
        **{key: tag[starts // width] for key, tag in tags.items()},
        signals=True,
        recipe=replace(dataset.recipe, window=window, cut=True, columns=columns),
    )
