"""Reading DATA: an .npz file, a table, a recording, or a folder of recordings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from qrbm_compile.errors import QRBMError
from qrbm_compile.files import PathLike
from qrbm_compile.ir.archive import read_arrays
from qrbm_compile.ir.arrays import Floats, check_count, real_array
from qrbm_compile.ir.model import MAX_WINDOW, Model, listing
from qrbm_compile.learn.dataset import Dataset
from qrbm_compile.learn.table import Table
from qrbm_compile.learn.table_layout import LABEL

DEFAULT_WINDOW = 2048
MAX_FILE_BYTES = 2**31
MAX_VALUES = 2**28
MAX_CHANNELS = 64  # In a wider table, samples run along the rows.
RECORDING_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".mat")

_RECORDING = "recording"
# Files are often sorted by class, so a row number taken for a feature would give the class away.
_ROW_NUMBERS = ("", "unnamed: 0", "id", "index")
_CLOCKS = ("t", "time", "timestamp")
_NOTES = ("readme", "license", "licence", "notes")


@dataclass(frozen=True)
class _Request:
    window: int | None = None
    channel: str | None = None
    cut_rows: bool = True
    columns: tuple[str, ...] = ()
    in_folder: bool = False

    def means_channels(self, columns: int) -> bool:
        """Whether a table with this many columns is a recording, and not one example per row."""
        expected = self.in_folder or self.channel is not None or columns < (self.window or 0)
        return expected and columns <= MAX_CHANNELS


def read_data(
    path: PathLike, *, window: int | None = None, channel: str | int | None = None
) -> Dataset:
    """Read examples, with their labels if they have any. docs/formats.md describes the layouts.

    Args:
        path: An .npz file, a table, a recording, or a folder of recordings.
        window: Cut the data into windows of this many samples. Recordings default to 2048.
        channel: The column or variable of a recording, by name or by number from 1.
    """
    if window is not None:
        window = check_count(window, "window", least=2, most=MAX_WINDOW)
    return _read(Path(path), _Request(window), channel)


def read_data_for(model: Model, path: PathLike, *, channel: str | int | None = None) -> Dataset:
    """Read new examples as the model's training data was read: same window, channel, columns."""
    recipe = model.recipe
    request = _Request(recipe.window, recipe.channel, recipe.cut, recipe.columns or ())
    return _read(Path(path), request, channel)


def _read(path: Path, request: _Request, channel: str | int | None) -> Dataset:
    if channel is not None:
        request = replace(request, channel=str(channel))
    dataset = _read_folder(path, request) if path.is_dir() else _read_file(path, request)
    if channel is not None and dataset.channel is None:
        raise QRBMError(f"{path} has one example per row, so there is no channel to pick.")
    return dataset


def _read_file(path: Path, request: _Request) -> Dataset:
    _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    if not path.is_file():
        raise QRBMError(f"{path} is not a regular file. Save the data to one first.")
    reader = {".npz": _read_npz, ".mat": _read_mat}.get(path.suffix.lower(), _read_text)
    return reader(path, request)


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise QRBMError(f"{path} holds more than the limit of {limit:,} {unit}. Use a part of it.")


def _read_folder(folder: Path, request: _Request) -> Dataset:
    request = _Request(request.window or DEFAULT_WINDOW, request.channel, in_folder=True)
    classes = _classes_by_file(folder)

    def recordings() -> Iterable[Dataset]:
        for file, label in classes.items():
            part = _read_file(file, request)
            rows, name = len(part.rows), file.relative_to(folder).as_posix()
            labels = np.full(rows, label) if part.labels is None else part.labels
            yield replace(part, labels=labels, recordings=np.full(rows, name))

    return _join(recordings(), folder)


def _classes_by_file(folder: Path) -> dict[Path, str]:
    """A recording's class is the name of its subfolder or, without subfolders, its own."""

    def visible(path: Path) -> bool:
        return not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)

    def recordings(where: Path, pattern: str) -> list[Path]:
        paths = (path for path in where.glob(pattern) if visible(path) and not path.is_dir())
        kept = (path for path in paths if path.suffix.lower() in RECORDING_SUFFIXES)
        return sorted(path for path in kept if path.stem.lower() not in _NOTES)

    loose = recordings(folder, "*")
    subfolders = sorted(path for path in folder.iterdir() if path.is_dir() and visible(path))
    nested = {subfolder: recordings(subfolder, "**/*") for subfolder in subfolders}
    if loose and any(nested.values()):
        raise QRBMError(
            f"{folder} has recordings in subfolders and beside them, such as {loose[0].name}. "
            "Use either one subfolder or one file per class."
        )
    if loose:
        return {file: file.stem for file in loose}
    for place, files in (nested or {folder: []}).items():
        if not files:
            raise QRBMError(f"{place} holds no recordings ({', '.join(RECORDING_SUFFIXES)}).")
    return {file: subfolder.name for subfolder, files in nested.items() for file in files}


def _read_npz(path: Path, request: _Request) -> Dataset:
    found = read_arrays(path, max_bytes=MAX_FILE_BYTES)
    arrays = {name.lower(): array for name, array in found.items()}
    kind = next((name for name in ("signals", "features") if name in arrays), None)
    if kind is None:
        holds = "a model" if "qrbm_model" in found else listing(found) or "no arrays"
        raise QRBMError(f"{path} has no array 'signals' or 'features'. It holds {holds}.")
    rows, labels = arrays[kind], arrays.get("labels", arrays.get(LABEL))
    _check_size(path, rows.size, MAX_VALUES, "values")
    if kind == "signals" and rows.ndim == 1 and labels is None:
        return _recording(rows, str(path), replace(request, channel=None))
    dataset = Dataset(
        rows, labels, arrays.get("recordings"), signals=kind == "signals", source=str(path)
    )
    return _cut(dataset, request.window) if request.window and request.cut_rows else dataset


def _read_mat(path: Path, request: _Request) -> Dataset:
    from scipy.io import loadmat, whosmat

    try:
        variables = {name: shape for name, shape, kind in whosmat(path) if _is_signal(shape, kind)}
        channels = {
            name if min(shape) == 1 else f"{name}:{column + 1}": (name, column)
            for name, shape in variables.items()
            for column in range(min(*shape, MAX_CHANNELS))
        }
        if not channels:
            raise QRBMError(f"{path} has no numeric vector or matrix among its variables.")
        name, column = list(channels.values())[_pick_channel(list(channels), request, path)]
        rows, columns = variables[name]
        _check_size(path, rows * columns, MAX_VALUES, "values")
        values = loadmat(path, variable_names=[name])[name]
    except QRBMError:
        raise
    except NotImplementedError:
        raise QRBMError(f"{path} is a MATLAB 7.3 file. Save it with the option -v7.") from None
    except Exception as error:  # SciPy has many for a bad byte.
        raise QRBMError(f"{path} is damaged or is not a MATLAB file ({error}).") from error
    return _recording(values[:, column] if rows >= columns else values[column], str(path), request)


def _is_signal(shape: tuple[int, ...], kind: str) -> bool:
    numeric = kind in ("double", "single") or "int" in kind
    return numeric and len(shape) == 2 and max(shape) > 1


def _read_text(path: Path, request: _Request) -> Dataset:
    table = Table.open(path, request.columns)
    names = table.layout.names or tuple(f"column {n + 1}" for n in range(table.layout.width))
    keys = [name.casefold() for name in names]
    tags = {tag: keys.index(tag) for tag in (LABEL, _RECORDING) if tag in keys}
    needed = {name.casefold() for name in request.columns}
    if needed and needed <= set(keys):
        values = [n for n, key in enumerate(keys) if key in needed]
    else:
        values = [n for n, key in enumerate(keys) if key not in (*tags, *_ROW_NUMBERS)]
    if not values:
        raise QRBMError(f"{path} has no column of values, only {listing(names)}.")

    is_recording = request.means_channels(len(values))
    if is_recording:
        sensors = [n for n in values if keys[n] not in _CLOCKS]
        obvious = len(sensors) == 1 and request.channel is None
        values = sensors if obvious else [_pick_channel(names, request, path)]
    by_name = [*tags.values(), *([] if is_recording else values)]
    counts = Counter(keys)
    if repeated := [names[n] for n in by_name if counts[keys[n]] > 1]:
        raise QRBMError(f"{path} has more than one column named {repeated[0]!r}.")
    if keys[values[0]] in tags:
        raise QRBMError(f"{path}: the column {names[values[0]]!r} is not a channel.")

    cells = table.read(values, list(tags.values()))
    texts = dict(zip(tags, cells.texts, strict=True))
    columns = tuple(names[n] for n in values) if table.layout.names else None
    dataset = Dataset(
        cells.numbers, texts.get(LABEL), texts.get(_RECORDING), columns, source=str(path)
    )
    if is_recording:
        return _join(_stretches(dataset, cells.lines, request), path)
    return _cut(dataset, request.window) if request.window and request.cut_rows else dataset


def _stretches(samples: Dataset, lines: Sequence[int], request: _Request) -> Iterable[Dataset]:
    """In a column of samples, each stretch with one label and recording name is a recording."""
    tags = [tag for tag in (samples.labels, samples.recordings) if tag is not None]
    changes = np.flatnonzero(np.any([tag[1:] != tag[:-1] for tag in tags], axis=0)) + 1
    for start, stop in pairwise([0, *changes, len(samples.rows)]):
        source = samples.source + (f", lines {lines[start]} to {lines[stop - 1]}" if tags else "")
        label = None if samples.labels is None else samples.labels[start]
        name = None if samples.recordings is None else samples.recordings[start]
        yield _recording(samples.rows[start:stop, 0], source, request, label=label, name=name)


def _pick_channel(names: Sequence[str], request: _Request, path: Path) -> int:
    """Match a whole name, or a number from 1, or a part of a name, as DE is of X118_DE_time."""
    choices = f"Its channels are {listing(names)}: pick one by name, or by number from 1."
    if request.channel is None:
        if len(names) > 1:
            raise QRBMError(f"{path} needs a channel (--channel). {choices}")
        return 0
    wanted = request.channel.strip().casefold()
    keys = [name.casefold() for name in names]
    matches = [n for n, key in enumerate(keys) if key == wanted]
    if not matches and wanted.isdecimal():
        matches = [n for n in range(len(keys)) if str(n + 1) == wanted]
    elif not matches:
        part = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
        matches = [n for n, key in enumerate(keys) if part.search(key)]
    if len(matches) != 1:
        how_many = "more than one" if matches else "no"
        raise QRBMError(f"{path} has {how_many} channel {request.channel!r}. {choices}")
    return matches[0]


def _recording(
    samples: Floats,
    source: str,
    request: _Request,
    *,
    label: str | None = None,
    name: str | None = None,
) -> Dataset:
    rows = real_array(samples, f"{source}: the samples")[None]
    labels = None if label is None else np.array([label])
    whole = Dataset(
        rows, labels, np.array([name or source]), channel=request.channel, source=source
    )
    return _cut(whole, request.window or DEFAULT_WINDOW)


def _cut(dataset: Dataset, window: int) -> Dataset:
    """Cut each row into windows that do not overlap, and drop what is left over."""
    rows, samples = dataset.rows.shape
    each = samples // window
    if not each:
        raise QRBMError(
            f"{dataset.source}: a recording of {samples} samples is shorter than a window "
            f"of {window}."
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


def _join(parts: Iterable[Dataset], path: Path) -> Dataset:
    kept, values = [], 0
    for part in parts:
        kept.append(part)
        values += part.rows.size
        _check_size(path, values, MAX_VALUES, "values")
    joined: dict[str, Any] = {
        field: np.concatenate([getattr(part, field) for part in kept])
        for field in ("rows", "labels", "recordings")
        if getattr(kept[0], field) is not None
    }
    return replace(kept[0], **joined, columns=None, source=str(path))
