"""Reading DATA: an .npz file, a table, a recording, or a folder of recordings."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy

from qrbm_compile.data import files
from qrbm_compile.data.columns import examples
from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.recordings import DEFAULT_WINDOW, MAX_CHANNELS, Request, cut, pick_channel
from qrbm_compile.data.table import Table, parse
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import check_count
from qrbm_compile.model import Model
from qrbm_compile.model.recipe import MAX_WINDOW, Column
from qrbm_compile.support.archive import explained, read_array, read_arrays
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import listing

SUFFIXES = ".csv .tsv .txt .dat .data .asc .xlsx .arff .mat .wav .npy .zip"


def read_data(
    path: PathLike,
    *,
    window: int | None = None,
    channel: Column | None = None,
    signals: bool = False,
    label: Column | None = None,
    ignore: Column | Sequence[Column] = (),
) -> Dataset:
    """Read examples, with their labels if they have any. docs/formats.md describes the layouts.

    Args:
        path: An .npz file, a table, a recording, or a folder of recordings.
        window: Cut the data into windows of this many samples. Recordings default to 2048.
        channel: The column or variable of a recording, by name or by number from 1.
        signals: Whether the values are known to be samples, so that a narrow table is a recording.
        label, ignore: The column of classes and those to leave out, by name or by number from 1.
    """
    if window is not None:
        check_count(window, "window", least=2, most=MAX_WINDOW)
    request = Request(window=window, cut=True, signals=signals)
    return _read(Path(path), request, channel, label, ignore)


def read_data_for(
    model: Model, path: PathLike, *, channel: Any = None, label: Any = None, ignore: Any = ()
) -> Dataset:
    """Read new data as the model's was read. The options replace what the model remembers."""
    request = Request(**vars(model.recipe), width=model.width, remembered=True)
    return _read(Path(path), request, channel, label, ignore)


def _read(path: Path, request: Request, channel: Any, label: Any, ignore: Any) -> Dataset:
    if channel is not None:
        request = replace(request, channel=channel)
    if label is not None or np.size(ignore):
        request = replace(request, label=label, ignore=ignore, remembered=False)
    with explained(path, "a folder"):
        dataset = _read_folder(path, request) if path.is_dir() else _read_file(path, request)
    if channel is not None and dataset.channel is None:
        raise QRBMError(f"{path} has one example per row, so there is no channel to pick.")
    if (label is not None and not dataset.label) or (np.size(ignore) and not dataset.left_out):
        raise QRBMError(f"{path} has no columns for --label or --ignore to name.")
    return dataset


def _read_folder(folder: Path, request: Request) -> Dataset:
    request = replace(request, window=request.window or DEFAULT_WINDOW, cut=True, in_folder=True)
    parts, picked, values = [], dict[str, None](), 0
    for name, label in _classes_by_file(folder).items():
        part = _read_file(folder / name, replace(request, columns=None))
        values += part.rows.size
        files.check_values(folder, values)
        labels = np.full(len(part.rows), label) if part.labels is None else part.labels
        parts.append((part.rows, labels, np.full(len(labels), name.as_posix())))
        picked |= dict.fromkeys(part.picked)
        request = replace(request, rate=request.rate or part.rate)  # The first sets it for all.
    rows, labels, names = map(np.concatenate, zip(*parts, strict=True))
    whole = replace(part, rows=rows, labels=labels, recordings=names, source=str(folder))
    return replace(whole, picked=tuple(picked), rate=request.rate, columns=None)


def _classes_by_file(folder: Path) -> dict[Path, str]:
    """A recording's class is the name of its subfolder or, without subfolders, its own."""
    found = [*folder.glob("*"), *folder.glob("*/**/*")]
    names = sorted(path.relative_to(folder) for path in found if not path.is_dir())
    bare = {n: files.bare_name(n) for n in names if not files.is_clutter(n.as_posix())}
    kept = [name for name in bare if bare[name].suffix.lower() in SUFFIXES.split()]
    if skipped := sorted(bare.keys() - kept):
        note = f"{folder}: skipped {listing(skipped, 3)}. Recordings end in {SUFFIXES}."
        warnings.warn(note, stacklevel=1)
    if loose := {name: bare[name].stem for name in kept if len(name.parts) == 1}:
        if len(loose) < len(kept):
            raise QRBMError(f"{folder} has recordings in subfolders and beside them: {min(loose)}.")
        return loose
    classes = {path.name for path in folder.glob("*/") if not files.is_clutter(path.name)}
    empty = classes - {name.parts[0] for name in kept}
    if empty or not classes:
        raise QRBMError(f"{folder / min(empty, default='')} holds no recordings ({SUFFIXES}).")
    return {name: name.parts[0] for name in kept}


def _read_file(path: Path, request: Request) -> Dataset:
    with files.unpacked(path) as (suffix, stream, lines):
        readers = {".npz": _read_npz, ".npy": _read_npy, ".mat": _read_mat, ".wav": _read_wav}
        if suffix in readers:
            dataset = readers[suffix](stream, path, request)
        else:
            dataset = examples(parse(lines, path, request), request)
    return cut(dataset, request) if request.window and request.cut and not dataset.cut else dataset


def _read_npz(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    found = read_arrays(path, max_bytes=files.MAX_FILE_BYTES)
    arrays = {name.lower(): array for name, array in found.items()}
    kind = next((name for name in ("signals", "features") if name in arrays), None)
    if kind is None:
        holds = "a model" if "qrbm_model" in found else listing(found) or "no arrays"
        raise QRBMError(f"{path} has no array 'signals' or 'features'. It holds {holds}.")
    rows, labels = arrays[kind], arrays.get("labels", arrays.get("label"))
    files.check_values(path, rows.size)
    if kind == "signals" and rows.ndim == 1 and labels is None:
        return _recording(rows, path, request)
    names = arrays.get("recordings")
    return Dataset(rows, labels, names, signals=kind == "signals", source=str(path))


def _read_npy(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    array = read_array(stream, path)
    files.check_values(path, array.size)
    if array.ndim == 1:
        return _recording(array, path, request)
    rows = Dataset(array, source=str(path)).rows
    if request.channel and len(rows) < rows.shape[1]:  # Samples run along the longer side.
        rows = rows.T
    return examples(Table(path, pd.DataFrame(rows, index=range(1, len(rows) + 1))), request)


def _read_wav(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    rate, samples = scipy.io.wavfile.read(stream)
    if request.rate not in (None, rate):
        raise QRBMError(f"{path} is sampled at {rate:,} Hz, not {request.rate:,}. Resample it.")
    files.check_values(path, samples.size)
    channels = np.atleast_2d(samples.T)
    samples = channels[pick_channel([str(n + 1) for n in range(len(channels))], request, path)]
    if samples.dtype.kind != "f":  # Full scale is ±1 at any depth. Only 8 bits are unsigned.
        samples = samples / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    return _recording(samples, path, request, channel=request.channel, rate=rate)


def _read_mat(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    if (version := scipy.io.matlab.matfile_version(stream)[0]) == 2:
        raise QRBMError(f"{path} is a MATLAB 7.3 file. Save it with the option -v7.")
    # Each variable is read as a file of its own, since SciPy cannot list a file that has objects.
    parts = scipy.io.matlab.varmats_from_mat(stream) if version else [("version 4", stream)]
    channels = {
        name if min(shape) == 1 else f"{name}:{column + 1}": (part, name, shape, column)
        for title, part in parts
        if title not in ("None", "")  # An object, or the objects' contents.
        for name, shape, kind in scipy.io.whosmat(part)
        if (kind in ("double", "single") or "int" in kind) and len(shape) == 2 and max(shape) > 1
        for column in range(min(*shape, MAX_CHANNELS))
    }
    picked = list(channels)[pick_channel(list(channels), request, path)]
    part, name, (rows, columns), column = channels[picked]
    files.check_values(path, rows * columns)
    values = scipy.io.loadmat(part, variable_names=[name])[name]
    samples = values[:, column] if rows >= columns else values[column]
    return _recording(samples, path, request, channel=request.channel, picked=(picked,))


def _recording(samples: Any, path: Path, request: Request, **known: Any) -> Dataset:
    name = np.array([path.name])
    return cut(Dataset(samples[None], None, name, signals=True, source=str(path), **known), request)
