"""Reading DATA: an .npz file, a table, a recording, or a folder of recordings."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.recordings import (
    DEFAULT_WINDOW,
    MAX_CHANNELS,
    MAX_VALUES,
    Request,
    check_size,
    cut,
    is_bookkeeping,
    join,
    pick_channel,
    recording,
)
from qrbm_compile.data.table import Table
from qrbm_compile.data.table_layout import LABELS
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.model import Model
from qrbm_compile.model.recipe import MAX_WINDOW
from qrbm_compile.support.archive import read_arrays
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import listing

MAX_FILE_BYTES = 2**31
RECORDING_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".mat")

_TAGS = ("label", "recording")
_NOTES = ("readme", "license", "licence", "notes")


def read_data(
    path: PathLike,
    *,
    window: int | None = None,
    channel: str | int | None = None,
    signals: bool = False,
) -> Dataset:
    """Read examples, with their labels if they have any. docs/formats.md describes the layouts.

    Args:
        path: An .npz file, a table, a recording, or a folder of recordings.
        window: Cut the data into windows of this many samples. Recordings default to 2048.
        channel: The column or variable of a recording, by name or by number from 1.
        signals: Whether the values are known to be samples, so that a narrow table is a recording.
    """
    if window is not None:
        window = check_count(window, "window", least=2, most=MAX_WINDOW)
    return _read(Path(path), Request(window, signals=signals), channel)


def read_data_for(model: Model, path: PathLike, *, channel: str | int | None = None) -> Dataset:
    """Read new examples as the model's training data was read: same window, channel, columns."""
    recipe = model.recipe
    request = Request(recipe.window, recipe.channel, recipe.cut, recipe.columns or ())
    return _read(Path(path), request, channel)


def _read(path: Path, request: Request, channel: str | int | None) -> Dataset:
    if channel is not None:
        request = replace(request, channel=str(channel))
    try:
        dataset = _read_folder(path, request) if path.is_dir() else _read_file(path, request)
    except OSError as error:
        raise QRBMError(f"{error.filename or path}: {error.strerror}.") from error
    if channel is not None and dataset.channel is None:
        raise QRBMError(f"{path} has one example per row, so there is no channel to pick.")
    return dataset


def _read_file(path: Path, request: Request) -> Dataset:
    check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    if not path.is_file():
        raise QRBMError(f"{path} is not a regular file. Save the data to one first.")
    if path.suffix.lower() == ".npy":
        raise QRBMError(
            f"{path} is a bare NumPy array. Save it as an .npz file, with "
            "np.savez(path, signals=array, labels=labels), or features= for signals=."
        )
    reader = {".npz": _read_npz, ".mat": _read_mat}.get(path.suffix.lower(), _read_text)
    return reader(path, request)


def _read_folder(folder: Path, request: Request) -> Dataset:
    request = Request(request.window or DEFAULT_WINDOW, request.channel, in_folder=True)
    classes = _classes_by_file(folder)

    def recordings() -> Iterable[Dataset]:
        for file, label in classes.items():
            part = _read_file(file, request)
            rows, name = len(part.rows), file.relative_to(folder).as_posix()
            labels = np.full(rows, label) if part.labels is None else part.labels
            yield replace(part, labels=labels, recordings=np.full(rows, name))

    return join(recordings(), folder)


def _classes_by_file(folder: Path) -> dict[Path, str]:
    """A recording's class is the name of its subfolder or, without subfolders, its own."""

    def visible(path: Path) -> bool:
        return not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)

    paths = sorted(filter(visible, folder.iterdir()))
    subfolders = [path for path in paths if path.is_dir()]
    paths += sorted(filter(visible, (path for sub in subfolders for path in sub.rglob("*"))))
    files = [path for path in paths if not path.is_dir() and path.stem.lower() not in _NOTES]
    kept = [file for file in files if file.suffix.lower() in RECORDING_SUFFIXES]
    suffixes = ", ".join(RECORDING_SUFFIXES)
    if skipped := sorted(file.relative_to(folder) for file in {*files} - {*kept}):
        note = f"{folder}: skipped {listing(skipped, 3)}. Recordings end in {suffixes}."
        warnings.warn(note, stacklevel=1)
    tops = {file: folder / file.relative_to(folder).parts[0] for file in kept}
    loose = [file for file, top in tops.items() if file == top]
    if 0 < len(loose) < len(kept):
        raise QRBMError(
            f"{folder} has recordings in subfolders and beside them, such as {loose[0].name}. "
            "Use either one subfolder or one file per class."
        )
    if loose:
        return {file: file.stem for file in loose}
    if empty := sorted({*(subfolders or [folder])} - {*tops.values()}):
        raise QRBMError(f"{empty[0]} holds no recordings ({suffixes}).")
    return {file: top.name for file, top in tops.items()}


def _read_npz(path: Path, request: Request) -> Dataset:
    found = read_arrays(path, max_bytes=MAX_FILE_BYTES)
    arrays = {name.lower(): array for name, array in found.items()}
    kind = next((name for name in ("signals", "features") if name in arrays), None)
    if kind is None:
        holds = "a model" if "qrbm_model" in found else listing(found) or "no arrays"
        raise QRBMError(f"{path} has no array 'signals' or 'features'. It holds {holds}.")
    rows, labels = arrays[kind], arrays.get("labels", arrays.get("label"))
    check_size(path, rows.size, MAX_VALUES, "values")
    if kind == "signals" and rows.ndim == 1 and labels is None:
        return recording(rows, str(path), replace(request, channel=None))
    dataset = Dataset(
        rows, labels, arrays.get("recordings"), signals=kind == "signals", source=str(path)
    )
    return cut(dataset, request.window) if request.window and request.cut_rows else dataset


def _read_mat(path: Path, request: Request) -> Dataset:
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
        picked = list(channels)[pick_channel(list(channels), request, path)]
        name, column = channels[picked]
        rows, columns = variables[name]
        check_size(path, rows * columns, MAX_VALUES, "values")
        values = loadmat(path, variable_names=[name])[name]
    except QRBMError:
        raise
    except NotImplementedError:
        raise QRBMError(f"{path} is a MATLAB 7.3 file. Save it with the option -v7.") from None
    except Exception as error:  # SciPy has many for a bad byte.
        raise QRBMError(f"{path} is damaged or is not a MATLAB file ({error}).") from error
    samples = values[:, column] if rows >= columns else values[column]
    return replace(recording(samples, str(path), request), picked=(picked,))


def _is_signal(shape: tuple[int, ...], kind: str) -> bool:
    numeric = kind in ("double", "single") or "int" in kind
    return numeric and len(shape) == 2 and max(shape) > 1


def _read_text(path: Path, request: Request) -> Dataset:
    table = Table.open(path, request.columns)
    names = table.layout.names or tuple(f"column {n + 1}" for n in range(table.layout.width))
    keys = ["label" if key in LABELS else key for key in map(str.casefold, names)]
    tags = {tag: keys.index(tag) for tag in _TAGS if tag in keys}
    untagged = [n for n, key in enumerate(keys) if key not in tags]
    needed = {name.casefold() for name in request.columns}
    if needed and needed <= set(keys):
        values = [n for n, key in enumerate(keys) if key in needed]
    else:
        values = [n for n in untagged if not is_bookkeeping(names[n])]
    if not values and request.channel is None:
        raise QRBMError(
            f"{path} has no column of values, only {listing(names)}. Rename one that holds values."
        )

    is_recording = request.means_channels(len(values))
    if is_recording:
        values = [untagged[pick_channel([names[n] for n in untagged], request, path)]]
    by_name = [*tags.values(), *([] if is_recording else values)]
    counts = Counter(keys)
    if repeated := [names[n] for n in by_name if counts[keys[n]] > 1]:
        raise QRBMError(f"{path} has more than one column named {repeated[0]!r}.")

    cells = table.read(values, list(tags.values()))
    labels, recordings = map(dict(zip(tags, cells.texts, strict=True)).get, _TAGS)
    columns = tuple(names[n] for n in values) if table.layout.names else None
    dataset = Dataset(cells.numbers, labels, recordings, columns, source=str(path))
    if is_recording:
        windows = join(_stretches(dataset, cells.lines, request), path)
        return replace(windows, picked=(names[values[0]],))
    left_out = tuple(names[n] or f"column {n + 1}" for n in sorted({*untagged} - {*values}))
    dataset = replace(dataset, left_out=left_out)
    return cut(dataset, request.window) if request.window and request.cut_rows else dataset


def _stretches(samples: Dataset, lines: Sequence[int], request: Request) -> Iterable[Dataset]:
    """In a column of samples, each stretch with one label and recording name is a recording."""
    tags = [tag for tag in (samples.labels, samples.recordings) if tag is not None]
    changes = np.flatnonzero(np.any([tag[1:] != tag[:-1] for tag in tags], axis=0)) + 1
    for start, stop in pairwise([0, *changes, len(samples.rows)]):
        source = samples.source + (f", lines {lines[start]} to {lines[stop - 1]}" if tags else "")
        label = None if samples.labels is None else samples.labels[start]
        name = None if samples.recordings is None else samples.recordings[start]
        yield recording(samples.rows[start:stop, 0], source, request, label=label, name=name)
