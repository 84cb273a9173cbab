"""Reading DATA: a folder of recordings, or a file of any format."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy

from qrbm_compile.data.columns import examples
from qrbm_compile.data.dataset import Dataset
from qrbm_compile.data.recordings import DEFAULT_WINDOW, MAX_CHANNELS, Request, cut, pick_channel
from qrbm_compile.data.table import Table, check_values, parse
from qrbm_compile.errors import QRBMError
from qrbm_compile.model import Model
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.archive import explained, open_zip, read_array, read_arrays
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import listing

MAX_FILE_BYTES = 2**31
SUFFIXES = ".csv .tsv .txt .dat .data .asc .xlsx .arff .mat .wav .npy .zip"
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Hidden files, Excel's lock files and notes, in a folder or an archive.
_is_clutter = re.compile(r"(?i)(^|/)(\.|__|~\$|(readme|licen[sc]e|notes)(\.\w+)?$)").search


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
    parts, values = [], 0
    for name, label in _classes_by_file(folder).items():
        part = _read_file(folder / name, replace(request, columns=None))
        values += part.rows.size
        check_values(folder, values)
        labels = np.full(len(part.rows), label) if part.labels is None else part.labels
        parts.append((part.rows, labels, np.full(len(labels), name.as_posix()), part.picked))
        request = replace(request, rate=request.rate or part.rate)  # The first sets it for all.
    rows, labels, names, picked = map(np.concatenate, zip(*parts, strict=True))
    whole = replace(part, rows=rows, labels=labels, recordings=names, source=str(folder))
    return replace(whole, picked=tuple(pd.unique(picked).tolist()), rate=request.rate, columns=None)


def _classes_by_file(folder: Path) -> dict[Path, str]:
    """A recording's class is the name of its subfolder or, without subfolders, its own."""
    found = [*folder.glob("*"), *folder.glob("*/**/*")]
    names = sorted(path.relative_to(folder) for path in found if not path.is_dir())
    bare = {n: _bare_name(n) for n in names if not _is_clutter(n.as_posix())}
    kept = [name for name in bare if bare[name].suffix.lower() in SUFFIXES.split()]
    if skipped := sorted(bare.keys() - kept):
        note = f"{folder}: skipped {listing(skipped, 3)}. Recordings end in {SUFFIXES}."
        warnings.warn(note, stacklevel=1)
    loose = [name for name in kept if len(name.parts) == 1]
    if 0 < len(loose) < len(kept):
        raise QRBMError(f"{folder} has recordings in subfolders and beside them: {loose[0]}.")
    classes = {name: bare[name].stem if loose else name.parts[0] for name in kept}
    subfolders = {path.name for path in folder.glob("*/") if not _is_clutter(path.name)}
    if not loose and (empty := (subfolders or {""}) - set(classes.values())):
        raise QRBMError(f"{folder / min(empty)} holds no recordings ({SUFFIXES}).")
    return classes


def _bare_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def _read_file(path: Path, request: Request) -> Dataset:
    if path.exists() and not path.is_file():
        raise QRBMError(f"{path} is not a regular file. Save the data to one first.")
    outer, suffix = path.suffix.lower(), _bare_name(path).suffix.lower()
    with explained(path, f"a {outer} file"), COMPRESSED.get(outer, open)(path, "rb") as stream:
        size = stream.seek(MAX_FILE_BYTES + 1) if outer in COMPRESSED else path.stat().st_size
        if size > MAX_FILE_BYTES:  # The seek stops where the unpacked data ends.
            raise QRBMError(f"{path} holds more than the limit of {MAX_FILE_BYTES:,} bytes.")
        stream.seek(0)
        if suffix == ".zip":
            archive = open_zip(stream, path, MAX_FILE_BYTES)
            names = [n for n in archive.namelist() if not (n.endswith("/") or _is_clutter(n))]
            if len(names) != 1:
                raise QRBMError(f"{path} holds {len(names)} files, not one. Unpack it first.")
            stream, suffix = archive.open(names[0]), Path(names[0]).suffix.lower()
        readers = {".npz": _read_npz, ".npy": _read_npy, ".mat": _read_mat, ".wav": _read_wav}
        dataset = readers.get(suffix, partial(_read_table, suffix))(stream, path, request)
    return cut(dataset, request) if request.window and request.cut and not dataset.cut else dataset


def _read_table(suffix: str, stream: IO[bytes], path: Path, request: Request) -> Dataset:
    """Any table is parsed as text, with each row on the line where the user sees it."""
    kind = "a .xlsx file" if suffix == ".xlsx" else "a table saved as 'CSV UTF-8'"
    with explained(path, kind), io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        lines = {".xlsx": _sheet(stream, path), ".arff": _arff(text, path)}.get(suffix, text)
        return examples(parse(lines, path, request), request)


def _sheet(stream: IO[bytes], path: Path) -> Iterator[str]:
    open_zip(stream, path, MAX_FILE_BYTES)
    sheet, *others = pd.ExcelFile(stream, "openpyxl").book.worksheets
    if others:
        warnings.warn(f"{path}: only the first sheet, {sheet.title!r}, is read.", stacklevel=1)
    sheet.reset_dimensions()  # Some programs write wrong ones.
    width = 0
    for row in sheet.values:
        cells = ["" if c is None else " ".join(str(c).replace('"', '""').split()) for c in row]
        width = max(width, len(cells))
        yield "\t".join([cell and f'"{cell}"' for cell in cells] + [""] * (width - len(cells)))


def _arff(text: Iterator[str], path: Path) -> Iterator[str]:
    """As CSV, with the attributes as its header. SciPy's reader refuses strings and accents."""
    names = []
    for line in text:
        line = re.sub(r"(?<![^\s,])'((?:[^'\\]|\\.)*)'", r'"\1"', line.strip())
        if line.startswith("{"):
            raise QRBMError(f"{path} is sparse ARFF. Save it with every value written out.")
        names += re.findall(r'(?i)^@attribute\s+("[^"]*"|[^\s{]+)', line)
        yield ",".join(names) if line.lower() == "@data" else re.sub(r'^[@%].*| %[^"]*$', "", line)


def _read_npz(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    found = read_arrays(path, max_bytes=MAX_FILE_BYTES)
    arrays = {name.lower(): array for name, array in found.items()}
    rows, is_signals = arrays.get("signals", arrays.get("features")), "signals" in arrays
    if rows is None:
        holds = "a model" if "qrbm_model" in found else listing(found) or "no arrays"
        raise QRBMError(f"{path} has no array 'signals' or 'features'. It holds {holds}.")
    labels = arrays.get("labels", arrays.get("label"))
    check_values(path, rows.size)
    if is_signals and rows.ndim == 1 and labels is None:
        return _recording(rows, path, request)
    return Dataset(rows, labels, arrays.get("recordings"), signals=is_signals, source=str(path))


def _read_npy(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    array = read_array(stream, path)
    check_values(path, array.size)
    if array.ndim == 1:
        return _recording(array, path, request)
    rows = Dataset(array, source=str(path)).rows
    if request.channel and len(rows) < rows.shape[1]:  # Samples run along the longer side.
        rows = rows.T
    return examples(Table(path, pd.DataFrame(rows, range(1, len(rows) + 1)), names=[]), request)


def _read_wav(stream: IO[bytes], path: Path, request: Request) -> Dataset:
    rate, samples = scipy.io.wavfile.read(io.BytesIO(stream.read()))  # Else it skips unpacking.
    if request.rate not in (None, rate):
        raise QRBMError(f"{path} is sampled at {rate:,} Hz, not {request.rate:,}. Resample it.")
    check_values(path, samples.size)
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
        if title not in ("None", "")  # SciPy's names for an object and for its hidden data.
        for name, shape, kind in scipy.io.whosmat(part)
        if (kind in ("double", "single") or "int" in kind) and len(shape) == 2 and max(shape) > 1
        for column in range(min(*shape, MAX_CHANNELS))
    }
    picked = list(channels)[pick_channel(list(channels), request, path)]
    part, name, (rows, columns), column = channels[picked]
    check_values(path, rows * columns)
    values = scipy.io.loadmat(part, variable_names=[name])[name]
    samples = values[:, column] if rows >= columns else values[column]
    return _recording(samples, path, request, channel=request.channel, picked=(picked,))


def _recording(samples: Any, path: Path, request: Request, **known: Any) -> Dataset:
    return cut(Dataset(samples[None], signals=True, source=str(path), **known), request)
