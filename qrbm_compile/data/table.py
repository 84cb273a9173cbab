"""Reading columns of a delimited text file. NumPy parses, and we name the place of a fault."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, groupby, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from qrbm_compile.data.dataset import Names
from qrbm_compile.data.table_layout import BLANK, PADDING, Layout, find_layout, is_number, split
from qrbm_compile.errors import QRBMError
from qrbm_compile.ir.arrays import Floats
from qrbm_compile.support.words import counted

MAX_NAME_LENGTH = 200

_Converters = dict[int | str, Callable[[str], float]]
_HEAD_CHARACTERS = 2**15
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Cells:
    """Some columns of a table, with the line that each row stands on."""

    numbers: Floats
    texts: list[Names | None]  # None for a column that is empty throughout.
    lines: Sequence[int]


@dataclass(frozen=True)
class Table:
    """A text file whose layout is known, and whose columns have not been read yet."""

    path: Path
    layout: Layout

    @classmethod
    def open(cls, path: Path, known_names: Collection[str] = ()) -> "Table":
        with _text(path) as file:
            head = [*file.readlines(_HEAD_CHARACTERS), *islice(file, 5)]
            try:
                layout = find_layout(head, known_names)
            except QRBMError as error:
                raise QRBMError(f"{path}: {error}") from None
        if layout is None:
            where = f" in its first {len(head)} lines" if len(head) > 5 else ""
            raise QRBMError(f"{path} has no rows of numbers{where}.")
        return cls(path, layout)

    def read(self, numbers: Sequence[int], texts: Sequence[int] = ()) -> Cells:
        """Read the columns with these indices. Every row must be whole, and every number finite."""
        codes: dict[int, dict[str, int]] = {
            column: defaultdict(count().__next__) for column in texts
        }
        converters: _Converters = {column: code_of.__getitem__ for column, code_of in codes.items()}
        if self._has_decimal_commas():
            converters |= dict.fromkeys(numbers, _comma_float)
        wanted = sorted([*numbers, *texts])
        lines = array("q")
        try:
            values = self._parse(wanted, converters, lines)
        except QRBMError:
            raise
        except ValueError:
            raise self._fault(lines[-1], numbers, texts) from None
        if len(values) < len(lines):  # A quoted cell ran on into the next line.
            unclosed = (number for number, line in self._lines() if line.count('"') % 2)
            raise QRBMError(f"{self.path}, line {next(unclosed, lines[0])}: a quote is not closed.")
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            raise self._fault(lines[int(finite.argmin())], numbers)
        columns = [
            self._texts(column, list(codes[column]), values[:, wanted.index(column)], lines)
            for column in texts
        ]
        if list(numbers) != wanted:
            values = values.take(np.searchsorted(wanted, numbers), axis=1)
        return Cells(values, columns, lines)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """The lines of data with their numbers, which count from 1."""
        with _text(self.path) as file:
            for number, line in islice(enumerate(file, start=1), self.layout.start, None):
                if line.strip(BLANK):
                    yield number, line

    def _parse(self, wanted: list[int], converters: _Converters, seen: "array[int]") -> Floats:
        """NumPy takes one line at a time, so if it fails, the last line `seen` is at fault."""
        last_may_be_empty = not any(self.layout.numeric[self.layout.width - 1 :])

        def feed() -> Iterator[str]:
            for number, line in self._lines():
                seen.append(number)
                yield line if last_may_be_empty and self._is_whole(line) else line.rstrip(PADDING)

        # Other columns are read as empty strings: `usecols` would let ragged rows through.
        fields: list[tuple[Any, ...]] = []
        for used, run in groupby(range(self.layout.width), key=set(wanted).__contains__):
            length = len(list(run))
            fields += [("", "f8", (length,))] if used else [("", "U0")] * length
        records = np.loadtxt(
            feed(),
            dtype=np.dtype(fields),
            delimiter=self.layout.separator,
            converters=converters or None,
            comments=None,
            quotechar='"',
            ndmin=1,
        )
        return np.asarray(records.view(np.float64).reshape(len(records), len(wanted)))

    def _is_whole(self, line: str) -> bool:
        """Whether separators at the end of this line stand for empty cells, and are not padding."""
        separator = self.layout.separator
        return separator is not None and line.count(separator) == self.layout.width - 1

    def _has_decimal_commas(self) -> bool:
        numbers = self.layout.numbers
        commas = [number for number in numbers if "," in number]
        points = sum("." in number for number in numbers)
        if self.layout.separator == ";":
            return len(commas) >= points
        if len(commas) > points and all(map(_MAYBE_THOUSANDS.fullmatch, commas)):
            raise QRBMError(
                f"{self.path}: the comma in {commas[0]!r} may mark decimals or thousands. "
                "Save the file with decimal points and without thousands separators."
            )
        return len(commas) > points

    def _texts(
        self, column: int, written: list[str], codes: Floats, lines: Sequence[int]
    ) -> Names | None:
        names = [cell.strip() for cell in written]
        if not any(names):
            return None
        for code, name in enumerate(names):
            if not 0 < len(name) <= MAX_NAME_LENGTH:
                fault = f"is longer than {MAX_NAME_LENGTH} characters" if name else "is empty"
                line = lines[int(np.argmax(codes == code))]
                raise QRBMError(f"{self._place(line, column)}: the cell {fault}.")
        return np.array(names)[codes.astype(np.intp)]

    def _fault(self, number: int, numbers: Sequence[int], texts: Sequence[int] = ()) -> QRBMError:
        """Say what is wrong with this line."""
        line = next(line for at, line in self._lines() if at == number)
        cells, width = split(line, self.layout.separator), self.layout.width
        if self._is_whole(line):
            cells += [""] * (width - len(cells))
        if len(cells) != width:
            found = counted(len(cells), "cell")
            return QRBMError(f"{self.path}, line {number}: the row has {found}, not {width}.")
        mark, other_mark = ",." if self._has_decimal_commas() else ".,"
        for column in (*numbers, *texts):
            cell = cells[column]
            if not cell:
                fault = "the cell is empty"
            elif column in texts:
                continue
            elif not is_number(cell):
                fault = f"{cell[:40]!r} is not a number"
                if not any(self.layout.numeric[column : column + 1]):
                    fault += (
                        ". If this column holds the classes, name it 'label' in a header. "
                        "If not, delete it, or end its name in '_id' to have it left out"
                    )
            elif other_mark in cell:
                fault = f"{cell!r} has {other_mark!r}, but the file's decimal mark is {mark!r}"
            elif not np.isfinite(float(cell.replace(",", "."))):
                fault = f"{cell!r} is not a finite number"
            else:
                continue
            return QRBMError(f"{self._place(number, column)}: {fault}.")
        if not cells[-1]:
            return QRBMError(f"{self._place(number, width - 1)}: the cell is empty.")
        return QRBMError(f"{self.path}, line {number}: cannot read {line.strip()[:80]!r}.")

    def _place(self, line: int, column: int) -> str:
        name = repr(self.layout.names[column]) if self.layout.names else column + 1
        return f"{self.path}, line {line}, column {name}"


def _comma_float(cell: str) -> float:
    if "." in cell:
        raise ValueError("Beside decimal commas, a point may mark thousands.")
    return float(cell.replace(",", "."))


@contextmanager
def _text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except (UnicodeDecodeError, csv.Error):
        raise QRBMError(
            f"{path} is not a table in UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'."
        ) from None
