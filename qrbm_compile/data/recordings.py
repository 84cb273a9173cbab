"""From long recordings to examples: picking a channel, and cutting it into windows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qrbm_compile.data.dataset import Dataset
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats, real_array
from qrbm_compile.support.words import counted, listing

DEFAULT_WINDOW = 2048
MAX_VALUES = 2**28
MAX_CHANNELS = 64  # In a wider table, samples run along the rows.
SHORTEST_ROW = 32  # A narrower table's rows are windows only if the user says so.

_INDEX = re.compile(
    r"|unnamed: [\d.]+|level_0|(.*[\W_])?id"
    r"|row|((sample|row|record)[\W_]?)?(id|idx|index|no\.?|nr\.?|number)",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"sample|(t|date|(date[\W_]?)?time([\W_]?stamp)?)([\W_]+([mµun]?s|sec|seconds|utc)\W*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Request:
    """What the user, or a trained model, says about the data that is to be read."""

    window: int | None = None
    channel: str | None = None
    cut_rows: bool = True
    columns: tuple[str, ...] = ()
    in_folder: bool = False
    signals: bool = False

    def means_channels(self, columns: int) -> bool:
        """Whether a table with this many columns is a recording, and not one example per row."""
        narrow = columns < (self.window or (SHORTEST_ROW if self.signals else 0))
        return (narrow or self.in_folder or self.channel is not None) and columns <= MAX_CHANNELS


def is_bookkeeping(name: str) -> bool:
    """Whether this names an index or a clock, which gives the class away in a sorted file."""
    return bool(_INDEX.fullmatch(name) or _CLOCK.fullmatch(name))


def pick_channel(names: Sequence[str], request: Request, path: Path) -> int:
    """Match a whole name, or a number from 1, or a part of a name, as DE is of X118_DE_time."""
    channels = [n for n, name in enumerate(names) if not is_bookkeeping(name)]
    offered = listing([names[n] for n in channels])
    choices = f"Its channels are {offered}: pick one by name, or by number from 1."
    if not channels:
        choices = "It has only indices, clocks and labels. Rename one that holds samples."
    if request.channel is None:
        if len(channels) == 1:
            return channels[0]
        if request.signals and not request.window:
            choices += f" If each row is a window, add --window {len(channels)}."
        raise QRBMError(f"{path} needs a channel (--channel). {choices}")
    wanted = request.channel.strip().casefold()
    keys = [name.casefold() for name in names]
    matches = [n for n, key in enumerate(keys) if key == wanted and not _INDEX.fullmatch(key)]
    if not matches and wanted.isdecimal():
        matches = [n for number, n in enumerate(channels, start=1) if str(number) == wanted]
    elif not matches:
        part = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
        matches = [n for n in channels if part.search(keys[n])]
    if len(matches) != 1:
        how_many = "more than one" if matches else "no"
        raise QRBMError(f"{path} has {how_many} channel {request.channel!r}. {choices}")
    return matches[0]


def recording(
    samples: Floats,
    source: str,
    request: Request,
    *,
    label: str | None = None,
    name: str | None = None,
) -> Dataset:
    """The windows of one channel."""
    rows = real_array(samples, f"{source}: the samples")[None]
    labels = None if label is None else np.array([label])
    whole = Dataset(
        rows, labels, np.array([name or source]), channel=request.channel, source=source
    )
    return cut(whole, request.window or DEFAULT_WINDOW)


def cut(dataset: Dataset, window: int) -> Dataset:
    """Cut each row into windows that do not overlap, and drop what is left over."""
    rows, samples = dataset.rows.shape
    each = samples // window
    if not each:
        raise QRBMError(
            f"{dataset.source}: a recording of {counted(samples, 'sample')} is shorter "
            f"than a window of {window}."
        )
    recordings = dataset.recordings
    if recordings is None and each > 1:
        recordings = np.array([f"row {number + 1}" for number in range(rows)])
    return replace(
        dataset,
        rows=dataset.rows[:, : each * window].reshape(-1, window),
        labels=None if dataset.labels is None else dataset.labels.repeat(each),
        recordings=None if recordings is None else recordings.repeat(each),
        columns=dataset.columns if samples == window else None,
        signals=True,
        cut=True,
    )


def join(parts: Iterable[Dataset], path: Path) -> Dataset:
    """The windows of several recordings, as one dataset."""
    kept, values = [], 0
    for part in parts:
        kept.append(part)
        values += part.rows.size
        check_size(path, values, MAX_VALUES, "values")
    joined: dict[str, Any] = {
        field: np.concatenate([getattr(part, field) for part in kept])
        for field in ("rows", "labels", "recordings")
        if getattr(kept[0], field) is not None
    }
    picked = tuple(dict.fromkeys(name for part in kept for name in part.picked))
    return replace(kept[0], **joined, picked=picked, columns=None, source=str(path))


def check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise QRBMError(f"{path} holds more than the limit of {limit:,} {unit}. Use a part of it.")
