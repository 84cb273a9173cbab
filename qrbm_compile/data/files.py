"""Opening data files: unpacking them within the limits, and giving any table as lines of text."""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from qrbm_compile.errors import QRBMError
from qrbm_compile.support.archive import explained, open_zip

MAX_FILE_BYTES = 2**31
MAX_VALUES = 2**28
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Hidden files and notes, in a folder or an archive.
is_clutter = re.compile(r"(?i)(^|/)(\.|__|(readme|licen[sc]e|notes)(\.\w+)?$)").search


def check_values(path: Path, count: int) -> None:
    _check_size(path, count, MAX_VALUES, "values")


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise QRBMError(f"{path} holds more than the limit of {limit:,} {unit}. Use a part of it.")


def bare_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[str, IO[bytes], Iterator[str]]]:
    """The suffix of the content (.csv for a.csv.gz), its bytes, and its lines if it is a table.

    Any table comes as delimited text, with each row on the line where the user sees it.
    """
    suffix = path.suffix.lower()
    with explained(path, f"a {suffix} file"), ExitStack() as stack:
        if path.exists() and not path.is_file():
            raise QRBMError(f"{path} is not a regular file. Save the data to one first.")
        stream = stack.enter_context(COMPRESSED.get(suffix, open)(path, "rb"))
        if suffix == ".zip":
            archive = open_zip(stream, path, MAX_FILE_BYTES)
            names = [n for n in archive.namelist() if not (n.endswith("/") or is_clutter(n))]
            if len(names) != 1:
                raise QRBMError(f"{path} holds {len(names)} files, not one. Unpack it first.")
            stream, suffix = archive.open(names[0]), Path(names[0]).suffix
        elif suffix in COMPRESSED:  # Seeking measures the content without keeping it.
            _check_size(path, stream.seek(MAX_FILE_BYTES + 1), MAX_FILE_BYTES, "bytes")
            suffix = bare_name(path).suffix
        _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
        stream.seek(0)
        text = stack.enter_context(io.TextIOWrapper(stream, encoding="utf-8-sig"))
        tables = {".xlsx": _sheet(stream, path), ".arff": _arff(text, path)}
        try:
            yield suffix.lower(), stream, tables.get(suffix.lower(), text)
        except UnicodeDecodeError:
            raise QRBMError(f"{path} is not UTF-8 text. Save the table as 'CSV UTF-8'.") from None


def _sheet(stream: IO[bytes], path: Path) -> Iterator[str]:
    from openpyxl import load_workbook

    open_zip(stream, path, MAX_FILE_BYTES)
    sheet, *others = load_workbook(stream, read_only=True, data_only=True).worksheets
    if others:
        warnings.warn(f"{path}: only the first sheet, {sheet.title!r}, is read.", stacklevel=1)
    sheet.reset_dimensions()  # Some programs write wrong ones.
    width = 0
    for row in sheet.iter_rows(values_only=True):
        cells = ["" if c is None else " ".join(str(c).replace('"', '""').split()) for c in row]
        width = max(width, len(cells))
        yield "\t".join([cell and f'"{cell}"' for cell in cells] + [""] * (width - len(cells)))


def _arff(text: Iterator[str], path: Path) -> Iterator[str]:
    """ARFF is CSV with a line for each name. SciPy's reader takes no string and no accent."""
    names = []
    for line in text:
        line = re.sub(r"(?<![^\s,])'((?:[^'\\]|\\.)*)'", r'"\1"', line.strip())
        if line.startswith("{"):
            raise QRBMError(f"{path} is sparse ARFF. Save it with every value written out.")
        names += re.findall(r'(?i)^@attribute\s+("[^"]*"|[^\s{]+)', line)
        yield ",".join(names) if line.lower() == "@data" else re.sub(r"^[@%].*", "", line)
