"""A table's cells, which pandas parses, and the line that each row stands on, for messages."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qrbm_compile.data import files, layout
from qrbm_compile.data.layout import GAPS, NUMBER_GAPS, PADDING, is_number
from qrbm_compile.data.recordings import Request
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.model.labels import NO_LABEL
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

    def holds_text(self, column: int) -> bool:
        """Whether the column is empty or mostly words. A few words among numbers are faults."""
        sample = self.cells[column].dropna().iloc[:: 1 + len(self.cells) // 1000]
        cells = [cell for cell in sample.astype(str).str.strip() if cell not in NUMBER_GAPS]
        return 2 * sum(bool(is_number(c) or _has_thousands(c)) for c in cells) < max(1, len(cells))

    def numbers(self, columns: list[int]) -> Floats:
        """These columns as finite numbers, with NaN for a gap."""
        cells = self.cells[columns]
        for column in cells.select_dtypes(exclude="number"):
            cells[column] = self.convert(column, self._number)
        values = np.asarray(cells, dtype=np.float64)
        for row, place in np.argwhere(np.isinf(values))[:1]:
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

    def _number(self, cell: str | float) -> float:
        if not isinstance(cell, str) or (cell := cell.strip()) in NUMBER_GAPS:
            return np.nan if isinstance(cell, str) else cell
        if not is_number(cell) or {".", ","} - {self.decimal} & {*cell}:
            mark = f" with the decimal mark {self.decimal!r}" if _has_thousands(cell) else ""
            raise ValueError(f"{cell[:40]!r} is not a number{mark}")
        return float(cell.replace(",", "."))


def parse(text: Iterator[str], path: Path, request: Request) -> Table:
    """Read the lines in blocks, so that memory holds little more than the numbers."""
    rows, head, size = _rows(text, path), list[str](), 0
    while size < _HEAD_CHARACTERS and (more := list(islice(rows, 6))):
        head, size = head + more, size + sum(map(len, more)) + len(more)
    filled = [index for index, line in enumerate(head) if line.strip(_BLANK)]
    try:
        found = layout.find_layout([head[index] for index in filled], request)
    except QRBMError as error:
        raise QRBMError(f"{path}: {error}.") from None
    width, names = len(found.numeric), found.names or [""] * len(found.numeric)
    # Labels stay as they are written, even "01".
    tags = {*layout.LABELS, *layout.CLASS_NAMES, "recording", str(request.label).casefold()}
    texts = [c for c in range(width) if tags & {names[c].casefold(), str(c + 1)}]
    texts += [column for column in range(width) if not found.numeric[column]]
    done, size = filled[found.start], 0
    rows, frames = chain(head[done:], rows), list[pd.DataFrame]()
    while block := list(islice(rows, max(512, 2**17 // width))):
        try:
            frame = pd.read_csv(
                io.BytesIO("\n".join([line.rstrip(PADDING) for line in [*block, ""]]).encode()),
                sep=found.separator or r"\s+",
                decimal=found.decimal,
                names=range(width),
                dtype=dict.fromkeys(texts, object) or None,
                na_values=GAPS,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                # The exact parser differs only from the 14th digit on, and takes twice as long.
                float_precision=None if frames else "round_trip",
            )
        except pd.errors.ParserError:
            _blank_rows(block, range(len(block)), done, found, path)
            raise
        suspects = [0, *np.flatnonzero(frame[width - 1].isna()).tolist()]
        blank, frame.index = _blank_rows(block, suspects, done, found, path), frame.index + done + 1
        frames.append(frame.drop(blank) if blank else frame)
        done, size = done + len(block), size + frames[-1].size
        files.check_size(path, size, files.MAX_VALUES, "values")
    return Table(path, pd.concat(frames), found.names, found.decimal)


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


def _blank_rows(block: list[str], rows: Any, done: int, found: layout.Layout, path: Path) -> Any:
    """The lines of those `rows` that are blank. Refuses ragged ones, which pandas would fill up."""
    separator, width, blank = found.separator, len(found.numeric), []
    for number, line in ((done + row + 1, block[row]) for row in rows):
        if not line.strip(_BLANK):
            blank.append(number)
        elif separator and line.count(separator) == width - 1 >= found.separators:
            continue  # Its last cell is empty.
        elif (cells := len(layout.split(line, separator))) != width:
            padded = separator and line.count(separator) >= max(found.separators, width - 1)
            if cells > width or not padded:
                fault = f"the row has {counted(cells, 'cell')}, not {width}"
                raise QRBMError(f"{path}, line {number}: {fault}.")
    return blank


def as_label(cell: object) -> str:
    if len(text := str(cell).strip()) > MAX_NAME_LENGTH:
        raise ValueError(f"the cell is longer than {MAX_NAME_LENGTH} characters")
    return NO_LABEL if text in GAPS else text
