"""A table's cells, which pandas parses, and the line that each row stands on, for messages."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qrbm_compile.data import files, layout
from qrbm_compile.data.layout import FLAGS, GAPS, NUMBER_GAPS, PADDING, Layout, is_number
from qrbm_compile.data.recordings import Request
from qrbm_compile.errors import QRBMError, prefixed
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.model.labels import NO_LABEL
from qrbm_compile.model.recipe import Column
from qrbm_compile.support.words import counted

MAX_NAME_LENGTH = 200

_HEAD_CHARACTERS = 2**15
_BLANK = PADDING + '"'
_has_thousands = re.compile(r"[-+−]?\d+([.,'\s]\d{3})*([.,]\d+)?").fullmatch


@dataclass(frozen=True, eq=False)
class Table:
    """Cells in columns 0, 1, 2…, indexed by their line. A gap is NaN."""

    path: Path
    cells: pd.DataFrame
    names: tuple[str, ...] | None = None
    decimal: str = "."

    def title(self, column: int) -> str:
        return self.names[column] if self.names else f"column {column + 1}"

    def name_or_number(self, column: int) -> Column:
        """As `--label` and `--ignore` take a column."""
        return self.names[column] if self.names and self.names[column] else column + 1

    def holds_text(self, column: int) -> bool:
        """Whether the column is empty or mostly words. A few words among numbers are faults."""
        cells = self._sample(column)
        return 2 * sum(bool(is_number(c) or _has_thousands(c)) for c in cells) < max(1, len(cells))

    def holds_flags(self, column: int) -> bool:
        """Whether the column holds only True and False."""
        words = {cell.casefold() for cell in self._sample(column)}
        return bool(words) and words <= FLAGS.keys()

    def numbers(self, columns: list[int]) -> Floats:
        """These columns as finite numbers, with NaN for a gap."""
        cells = self.cells[columns]
        for column in cells.select_dtypes(exclude="number"):
            cells[column] = self.convert(
                column, _flag if self.holds_flags(column) else self._number
            )
        values = np.asarray(cells, dtype=np.float64)
        if (infinite := np.isinf(values)).any():
            row, place = np.argwhere(infinite)[0]
            raise self.fault(row, columns[place], "the number is not finite")
        return values

    def fault(self, row: Any, column: int, what: str) -> QRBMError:
        name = repr(self.names[column]) if self.names else column + 1
        return QRBMError(f"{self.path}, line {self.cells.index[row]}, column {name}: {what}.")

    def convert(self, column: int, convert: Callable[[Any], object]) -> Any:
        """Convert each cell. A ValueError gets the place of its cell."""
        codes, written = pd.factorize(self.cells[column], use_na_sentinel=False)
        converted: list[object] = []
        try:
            converted.extend(map(convert, written))
        except ValueError as error:
            raise self.fault(np.argmax(codes == len(converted)), column, str(error)) from None
        return np.array(converted)[codes]

    def _sample(self, column: int) -> list[str]:
        """Up to a thousand of the column's filled cells, as text."""
        sample = self.cells[column].dropna().iloc[:: 1 + len(self.cells) // 1000]
        return [cell for cell in sample.astype(str).str.strip() if cell not in NUMBER_GAPS]

    def _number(self, cell: str | float) -> float:
        if not isinstance(cell, str):
            return cell
        if (cell := cell.strip()) in NUMBER_GAPS:
            return np.nan
        if not is_number(cell) or ("," if self.decimal == "." else ".") in cell:
            mark = f" with the decimal mark {self.decimal!r}" if _has_thousands(cell) else ""
            raise ValueError(f"{cell[:40]!r} is not a number{mark}")
        return float(cell.replace(",", "."))


def parse(text: Iterator[str], path: Path, request: Request) -> Table:
    """Read the lines in blocks, so that memory holds little more than the numbers."""
    rows = _rows(text, path)
    head = _head(rows)
    filled = [index for index, line in enumerate(head) if line.strip(_BLANK)]
    with prefixed(path):
        found = layout.find_layout([head[index] for index in filled], request)
    rows = chain(head[filled[found.start] :], rows)
    first = filled[found.start] + 1  # The number of the next block's first line.
    texts, frames, size = _text_columns(found, request), list[pd.DataFrame](), 0
    while block := list(islice(rows, max(512, 2**17 // found.width))):
        try:
            # The exact parser differs only from the 14th digit on, and takes twice as long.
            frame = _read_csv(block, found, texts, exact=not frames)
        except pd.errors.ParserError:
            _check_widths(enumerate(block, start=first), found, path)
            raise
        # pandas fills up a short row, and makes an index of what the first row has too many.
        incomplete = np.flatnonzero(frame[found.width - 1].isna()).tolist()
        suspects = {first + row: block[row] for row in (0, *incomplete)}
        _check_widths(suspects.items(), found, path)
        frame.index += first
        blank = [number for number, line in suspects.items() if not line.strip(_BLANK)]
        frames.append(frame.drop(blank) if blank else frame)
        first, size = first + len(block), size + frames[-1].size
        files.check_values(path, size)
    return Table(path, pd.concat(frames), found.names, found.decimal)


def _head(rows: Iterator[str]) -> list[str]:
    """Take enough rows to tell the layout by, and six however long they are."""
    head, size = list[str](), 0
    while size < _HEAD_CHARACTERS and (more := list(islice(rows, 6))):
        head += more
        size += sum(map(len, more)) + len(more)
    return head


def _text_columns(found: Layout, request: Request) -> list[int]:
    """Those that pandas must leave as they are written, since a label may be "01"."""
    label_names = {*layout.LABELS, *layout.CLASS_NAMES, "recording", str(request.label).casefold()}
    names = found.names or [""] * found.width
    return [
        column
        for column, name in enumerate(names)
        if not found.numeric[column] or label_names & {name.casefold(), str(column + 1)}
    ]


def _read_csv(block: list[str], found: Layout, texts: list[int], *, exact: bool) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO("\n".join([line.rstrip(PADDING) for line in [*block, ""]]).encode()),
        sep=found.separator or r"\s+",
        decimal=found.decimal,
        names=range(found.width),
        dtype=dict.fromkeys(texts, object) or None,
        na_values=GAPS,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        float_precision="round_trip" if exact else None,
    )


def _rows(lines: Iterator[str], path: Path) -> Iterator[str]:
    """Each row on the line where it starts. Lines that continue a quoted cell become blank."""
    for number, line in (numbered := enumerate(lines, start=1)):
        if '"' in line and line.count('"') % 2 and re.search(r'(^|[\s,;|])"([^"]|"")*+$', line):
            parts, quotes = [line], 1
            while quotes % 2:
                parts.append(next(numbered, (0, '"never closed'))[1])
                quotes += parts[-1].count('"')
            if not re.match(r'([^"]|"")*+"([\s,;|]|$)', parts[-1]):
                raise QRBMError(f"{path}, line {number}: a quote is not closed.")
            yield from ["".join(parts).replace("\n", " ")] + [""] * (len(parts) - 1)
        else:
            yield line


def _check_widths(lines: Iterable[tuple[int, str]], found: Layout, path: Path) -> None:
    """Refuse a ragged row among these numbered lines. A row's last cells may be empty."""
    width = found.width
    for number, line in lines:
        separators = line.count(found.separator) if found.separator else -1
        if not line.strip(_BLANK) or separators == width - 1 >= found.separators:
            continue
        cells = len(layout.split(line, found.separator))
        padded = separators >= max(found.separators, width - 1)
        if cells > width or (cells < width and not padded):
            fault = f"the row has {counted(cells, 'cell')}, not {width}"
            raise QRBMError(f"{path}, line {number}: {fault}.")


def _flag(cell: object) -> float:
    if (text := str(cell).strip()) in NUMBER_GAPS:
        return np.nan
    if text.casefold() not in FLAGS:
        raise ValueError(f"{text[:40]!r} is neither True nor False")
    return FLAGS[text.casefold()]


def as_label(cell: object) -> str:
    if len(text := str(cell).strip()) > MAX_NAME_LENGTH:
        raise ValueError(f"the cell is longer than {MAX_NAME_LENGTH} characters")
    return NO_LABEL if text in GAPS else text
