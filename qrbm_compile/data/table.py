"""A table's cells, which pandas parses, and the line that each row stands on, for messages."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from qrbm_compile.data.dataset import Names, clean_name
from qrbm_compile.data.layout import BLANK, GAPS, NUMBER_GAPS, PADDING, Layout, is_number
from qrbm_compile.data.recordings import Reading
from qrbm_compile.errors import QRBMError, prefixed
from qrbm_compile.ir.arrays import Floats, Mask
from qrbm_compile.model.labels import NO_LABEL
from qrbm_compile.support.words import counted

MAX_VALUES = 2**28
MAX_NAME_LENGTH = 200
MAX_CATEGORY_VALUES = 100
_HEAD_CHARACTERS = 2**15
_has_thousands = re.compile(r"[-+−]?\d+([.,'\s]\d{3})*([.,]\d+)?").fullmatch


class Table:
    """Cells by line and column, both numbered from 1 as users count them. A gap is NaN.

    Attributes:
        flags, text: The columns of True and False, and those that are mostly words or empty.
        nominal: The columns that the file declares to be categories.
    """

    def __init__(self, path: Path, cells: pd.DataFrame, names: list[str], decimal: str = "."):
        self.cells = cells = cells.set_axis(cells.columns + 1, axis="columns")
        self.path, self.names, self.decimal = path, dict(enumerate(names, start=1)), decimal
        self.titles = self.names or {column: f"column {column}" for column in cells}
        not_numbers = cells.select_dtypes(exclude="number")
        self.flags = {c for c in not_numbers if pd.api.types.infer_dtype(cells[c]) == "boolean"}
        self.text = {c for c in not_numbers if c not in self.flags and _is_text(cells[c])}
        self.nominal: set[int] = set()

    def is_category(self, column: int) -> bool:
        """Whether the column repeats a few values, which codes and free text do not."""
        cells, declared = self.cells[column], column in self.nominal
        if not declared and (cells.dtype.kind != "O" or column in self.flags):
            return False
        if cells.nunique() > 2 * MAX_CATEGORY_VALUES:  # Spare a long column the work below.
            return False
        counts = pd.Series(self.words(column)).value_counts()
        if (
            not 2 <= len(counts) <= MAX_CATEGORY_VALUES
            or max(map(len, counts.index)) > MAX_NAME_LENGTH
        ):
            return False
        if declared or column in self.text:
            return declared or 2 * len(counts) <= counts.sum()
        # Words among whole numbers, as in 2, 4 and "more", are values only if they are frequent.
        words = [w for w in counts.index if not _has_thousands(w) and w not in NUMBER_GAPS]
        are_whole = all(w in words or w in NUMBER_GAPS or w.isdecimal() for w in counts.index)
        are_frequent = counts[words].sum() >= max(3, counts.sum() / 20)
        return bool(are_whole and are_frequent and len(counts) <= min(12, counts.sum() / 2))

    def words(self, column: int) -> Names:
        """A column as text, with NaN for its gaps."""
        codes, written = pd.factorize(self.cells[column], use_na_sentinel=False)
        names = [np.nan if name in GAPS else name for name in map(clean_name, written)]
        return np.asarray(np.array(names, dtype=object)[codes])

    def numbers(self, columns: list[int], advice: str = "") -> Floats:
        cells = self.cells.reindex(columns=columns)
        for column in cells.select_dtypes(exclude="number"):
            cells[column] = cells[column].map(self._number)
        values = np.asarray(cells, dtype=np.float64)
        fault = f"{{cell!r}} is not a number (finite, with the decimal mark {self.decimal!r})"
        self.refuse(np.isinf(values), columns, fault + advice)
        return values

    def labels(self, column: int) -> Names:
        codes, written = pd.factorize(self.cells[column], use_na_sentinel=False)
        names = [str(cell).strip() for cell in written]
        too_long = np.array([len(name) > MAX_NAME_LENGTH for name in names])[codes]
        self.refuse(too_long, [column], f"the cell is longer than {MAX_NAME_LENGTH} characters")
        return np.asarray(np.take([NO_LABEL if name in GAPS else name for name in names], codes))

    def refuse(self, faulty: Mask, columns: list[int], fault: str) -> None:
        """Name the first faulty cell of these columns, if any. `fault` may quote it as {cell}."""
        if faulty.any():
            row, place = divmod(faulty.argmax(), len(columns))
            line, column = self.cells.index[row], columns[place]
            fault = fault.format(cell=str(self.cells.at[line, column])[:40])
            name = self.names.get(column, column)
            raise QRBMError(f"{self.path}, line {line}, column {name!r}: {fault}.")

    def _number(self, cell: str | float) -> float:
        """A cell that is no number comes out as infinite, to be refused with those that are."""
        if not isinstance(cell, str):
            return cell
        if not is_number(cell := cell.strip()) or ("," if self.decimal == "." else ".") in cell:
            return np.nan if cell in NUMBER_GAPS else np.inf
        return float(cell.replace(",", "."))


def _is_text(column: pd.Series) -> bool:
    """Whether the column is empty or mostly words. A few words among numbers are faults."""
    sample = column.dropna().iloc[:: 1 + len(column) // 1000].astype(str).str.strip()
    cells = [cell for cell in sample if cell not in NUMBER_GAPS]
    return 2 * sum(bool(is_number(c) or _has_thousands(c)) for c in cells) < max(1, len(cells))


def check_values(path: Path, count: int) -> None:
    if count > MAX_VALUES:
        raise QRBMError(f"{path} holds more than the limit of {MAX_VALUES:,} values. Use a part.")


def parse(text: Iterator[str], path: Path, reading: Reading) -> Table:
    """Read the lines in blocks, so that memory holds little more than the numbers."""
    lines, head, size = _joined(text, path), list[str](), 0
    while size < _HEAD_CHARACTERS and (more := list(islice(lines, 6))):
        head += more
        size += sum(map(len, more))
    with prefixed(path):
        found = Layout(head, reading)
    lines, frames, first = chain(head[found.start :], lines), list[pd.DataFrame](), found.start + 1
    while block := list(islice(lines, max(2048, 2**18 // found.width))):
        frames.append(_parse_block(block, first, found, path))
        check_values(path, sum(frame.size for frame in frames))
        first += len(block)
    return Table(path, pd.concat(frames), found.names, found.decimal)


def _parse_block(block: list[str], first: int, found: Layout, path: Path) -> pd.DataFrame:
    """The rows on these lines, whose numbers start at `first`."""
    if found.separator == "\t":
        block = [found.without_alignment(line) if "\t\t" in line else line for line in block]
    text = "\n".join(map(str.rstrip, [*block, ""], repeat(PADDING))).encode()
    # The exact parser takes twice as long. The fast one keeps 17 digits and counts leading zeros
    # among them, so it is good to 13 digits unless a long number starts with many zeros.
    loses_digits = re.search(re.escape(f"{found.decimal}0000".encode()) + rb"\d{13}", text)
    is_exact = loses_digits or len(block) * found.width < 2**17
    frame = pd.read_csv(
        io.BytesIO(text),
        sep=found.separator or r"\s+",
        decimal=found.decimal,
        names=range(found.width),
        dtype=dict.fromkeys(found.texts, object) or None,
        na_values=GAPS,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        on_bad_lines="skip",
        low_memory=False,
        float_precision="round_trip" if is_exact else None,
    )
    # pandas skips a long row, fills up a short one, and makes an index of a long first one.
    incomplete = np.flatnonzero(frame[found.width - 1].isna()).tolist()
    blank = []
    for row in range(len(block)) if len(frame) < len(block) else [0, *incomplete]:
        if not block[row].strip(BLANK if found.width > 1 else PADDING):  # A lone "" is a gap.
            blank.append(first + row)
        elif (cells := found.count_cells(block[row])) != found.width:
            fault = f"the row has {counted(cells, 'cell')}, not {found.width}"
            raise QRBMError(f"{path}, line {first + row}: {fault}.")
    return frame.set_axis(range(first, first + len(block))).drop(blank)


def _joined(lines: Iterator[str], path: Path) -> Iterator[str]:
    """Each row on the line where it starts. Lines that continue a quoted cell become blank."""
    for number, line in (numbered := enumerate(lines, start=1)):
        if '"' in line and line.count('"') % 2 and re.search(r'(^|[\s,;|])"([^"]|"")*+$', line):
            parts = [line]
            while len(parts) == 1 or parts[-1].count('"') % 2 == 0:  # An odd quote ends the row.
                parts.append(next(numbered, (0, '"end of file'))[1])
            if not re.match(r'([^"]|"")*+"([\s,;|]|$)', parts[-1]):
                raise QRBMError(f"{path}, line {number}: a quote is not closed.")
            yield from ["".join(parts).replace("\n", " ")] + [""] * (len(parts) - 1)
        else:
            yield line
