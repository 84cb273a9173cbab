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
from qrbm_compile.data.matlab import read_channel
from qrbm_compile.data.recordings import DEFAULT_WINDOW, Reading, cut, pick_channel
from qrbm_compile.data.table import Table, check_values, parse
from qrbm_compile.errors import QRBMError
from qrbm_compile.model import Model, Recipe
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.archive import explained, open_zip, read_array, read_arrays
from qrbm_compile.support.files import PathLike
from qrbm_compile.support.words import listing

MAX_FILE_BYTES = 2**31
SUFFIXES = ".csv .tsv .txt .dat .data .asc .xlsx .arff .parquet .mat .wav .npy .zip"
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
    reading = Reading(recipe=Recipe(window=window, cut=True), signals=signals)
    return _read(Path(path), reading, channel, label, ignore)


def read_data_for(
    model: Model, path: PathLike, *, channel: Any = None, label: Any = None, ignore: Any = ()
) -> Dataset:
    """Read new data as the model's was read. The options replace what the model remembers."""
    reading = Reading(recipe=model.recipe, model=model, remembered=True)
    return _read(Path(path), reading, channel, label, ignore)


def _read(path: Path, reading: Reading, channel: Any, label: Any, ignore: Any) -> Dataset:
    if channel is not None:
        reading = reading.changed(channel=channel)
    if label is not None or np.size(ignore):
        reading = replace(reading.changed(label=label, ignore=ignore), remembered=False)
    with explained(path, "a folder"):
        dataset = _read_folder(path, reading) if path.is_dir() else _read_file(path, reading)
    found = dataset.recipe
    if channel is not None and found.channel is None:
        raise QRBMError(f"{path} has one example per row, so there is no channel to pick.")
    if (label is not None and not found.label) or (np.size(ignore) and not found.ignore):
        raise QRBMError(f"{path} has no columns for --label or --ignore to name.")
    return dataset


def _read_folder(folder: Path, reading: Reading) -> Dataset:
    window, rate = reading.recipe.window or DEFAULT_WINDOW, reading.recipe.rate
    reading = reading.changed(window=window, cut=True, columns=None, encoding=None)
    parts, values = [], 0
    for name, label in _classes_by_file(folder).items():
        part = _read_file(folder / name, replace(reading.changed(rate=rate), in_folder=True))
        values += part.rows.size
        check_values(folder, values)
        labels = np.full(len(part.rows), label) if part.labels is None else part.labels
        parts.append((part.rows, labels, np.full(len(labels), name.as_posix()), part.picked))
        rate = rate or part.recipe.rate  # The first file that has a rate sets it for all.
    rows, labels, names, picked = map(np.concatenate, zip(*parts, strict=True))
    whole = replace(part, rows=rows, labels=labels, recordings=names, source=str(folder))
    recipe = replace(part.recipe, rate=rate, columns=None)
    return replace(whole, picked=tuple(pd.unique(picked).tolist()), recipe=recipe)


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


def _read_file(path: Path, reading: Reading) -> Dataset:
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
        if suffix == ".ts":
            raise QRBMError(
                f"{path} is in sktime's format. Load it with sktime or aeon, and save the series "
                "and their classes as 'signals' and 'labels' in an .npz file."
            )
        dataset = _READERS.get(suffix, partial(_read_table, suffix))(stream, path, reading)
    wants_windows = reading.recipe.window and reading.recipe.cut
    return cut(dataset, reading) if wants_windows and not dataset.recipe.cut else dataset


def _read_table(suffix: str, stream: IO[bytes], path: Path, reading: Reading) -> Dataset:
    """Any table is parsed as text, with each row on the line where the user sees it."""
    kind = "a .xlsx file" if suffix == ".xlsx" else "a table saved as 'CSV UTF-8'"
    nominal: list[int] = []
    with explained(path, kind), io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        converted = {".xlsx": _sheet(stream, path), ".arff": _arff(text, path, nominal)}
        table = parse(converted.get(suffix, text), path, reading)
        table.nominal.update(nominal)
        return examples(table, reading)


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


def _arff(text: Iterator[str], path: Path, nominal: list[int]) -> Iterator[str]:
    """Yield CSV under a header of the attributes, and list the nominal columns in `nominal`.

    SciPy's reader refuses strings and accents.
    """
    names = []
    for line in text:
        line = re.sub(r"(?<![^\s,])'((?:[^'\\]|\\.)*)'", r'"\1"', line.strip())
        if line.startswith("{"):
            raise QRBMError(f"{path} is sparse ARFF. Save it with every value written out.")
        if attribute := re.match(r'(?i)@attribute\s+("[^"]*"|[^\s{]+)\s*(\{)?', line):
            names.append(attribute[1])
            if attribute[2]:
                nominal.append(len(names))
        yield ",".join(names) if line.lower() == "@data" else re.sub(r'^[@%].*| %[^"]*$', "", line)


def _read_parquet(stream: IO[bytes], path: Path, reading: Reading) -> Dataset:
    try:
        frame = pd.read_parquet(stream, engine="pyarrow")
    except ImportError:
        raise QRBMError(f"To read {path}, install pyarrow: pip install pyarrow.") from None
    check_values(path, frame.size)
    if not frame.size:
        raise QRBMError(f"{path} has no rows of data.")
    cells = pd.DataFrame({n: _plain(column) for n, (_, column) in enumerate(frame.items())})
    table = Table(path, cells.set_axis(cells.index + 1), [str(name) for name in frame.columns])
    table.nominal.update(n for n, kind in enumerate(frame.dtypes, start=1) if kind == "category")
    return examples(table, reading)


def _plain(column: pd.Series) -> Any:
    """A column as numbers, booleans or text, with NaN for its gaps, as a text file gives it."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    is_flags = pd.api.types.infer_dtype(column) == "boolean"
    return (column if is_flags else column.astype("string")).to_numpy(object, na_value=np.nan)


def _read_npz(stream: IO[bytes], path: Path, reading: Reading) -> Dataset:
    found = read_arrays(path, max_bytes=MAX_FILE_BYTES)
    arrays = {name.lower(): array for name, array in found.items()}
    rows, is_signals = arrays.get("signals", arrays.get("features")), "signals" in arrays
    if rows is None:
        holds = "a model" if "qrbm_model" in found else listing(found) or "no arrays"
        raise QRBMError(f"{path} has no array 'signals' or 'features'. It holds {holds}.")
    labels = arrays.get("labels", arrays.get("label"))
    check_values(path, rows.size)
    if is_signals and rows.ndim == 1 and labels is None:
        return _recording(rows, path, reading)
    return Dataset(rows, labels, arrays.get("recordings"), signals=is_signals, source=str(path))


def _read_npy(stream: IO[bytes], path: Path, reading: Reading) -> Dataset:
    array = read_array(stream, path)
    check_values(path, array.size)
    if array.ndim == 1:
        return _recording(array, path, reading)
    rows = Dataset(array, source=str(path)).rows
    if reading.recipe.channel and len(rows) < rows.shape[1]:  # Samples run along the longer side.
        rows = rows.T
    return examples(Table(path, pd.DataFrame(rows, range(1, len(rows) + 1)), names=[]), reading)


def _read_wav(stream: IO[bytes], path: Path, reading: Reading) -> Dataset:
    rate, samples = scipy.io.wavfile.read(io.BytesIO(stream.read()))  # Else it skips unpacking.
    if (expected := reading.recipe.rate) not in (None, rate):
        raise QRBMError(f"{path} is sampled at {rate:,} Hz, not {expected:,}. Resample it.")
    check_values(path, samples.size)
    channels = np.atleast_2d(samples.T)
    samples = channels[pick_channel([str(n + 1) for n in range(len(channels))], reading, path)]
    if samples.dtype.kind != "f":  # Full scale is ±1 at any depth. Only 8 bits are unsigned.
        samples = samples / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    recipe = Recipe(channel=reading.recipe.channel, rate=rate)
    return _recording(samples, path, reading, recipe=recipe)


def _read_mat(stream: IO[bytes], path: Path, reading: Reading) -> Dataset:
    name, samples = read_channel(stream, path, reading)
    recipe = Recipe(channel=reading.recipe.channel)
    return _recording(samples, path, reading, recipe=recipe, picked=(name,))


def _recording(samples: Any, path: Path, reading: Reading, **known: Any) -> Dataset:
    return cut(Dataset(samples[None], signals=True, source=str(path), **known), reading)


_READERS = {
    ".mat": _read_mat,
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".parquet": _read_parquet,
    ".wav": _read_wav,
}
