"""Working out, from the head of a text file, its separator, its header and where numbers start."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

from qrbm_compile.errors import QRBMError

PADDING = " \t,;\r\n"  # What spreadsheets and loggers leave at the end of a line.
BLANK = PADDING + '"'  # All that an empty row may hold.
LABELS = frozenset({"label", "labels"})

_SAMPLE_LINES = 25
_SEPARATORS = ("\t", ";", "|", ",")
_GAP = re.compile(r"[-?]|#?n/?a|null|none|#[\w/]+[!?]", re.IGNORECASE)  # The last is #DIV/0!.
_UNIT = re.compile(
    r"[(\[].*[)\]]|%|°.?|units?:?|class|text"
    r"|([kmµun]?([sgvanmw]|pa|hz|nm)|sec|seconds?|volts?|counts?|rpm|db|deg|rad|bar|psi|in|ips)"
    r"([/^²*·].*|2)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?((\d++[.,]?\d*+|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
# Commas that can only be decimal: a whole line like "-0,5" or "1,05", or the start of "1,5 2,5".
_DECIMAL_COMMA = re.compile(r"\s*(-0,\d+|-?\d+,0\d+|-?\d+,\d+(e[-+]?\d+)? +-?\d+,\d[^.]*)", re.I)


@dataclass(frozen=True)
class Layout:
    """How a file's lines are to be read.

    Attributes:
        separator: None stands for any run of white space.
        start: The index of the first line of data.
        width: The cells in a line.
        names: One per cell, if there is a header.
        numbers: The numbers of a few lines, as written, which show the decimal mark.
        numeric: Which cells of a usual line are numbers. Empty ones at its end are left off.
    """

    separator: str | None
    start: int
    width: int
    names: tuple[str, ...] | None
    numbers: tuple[str, ...]
    numeric: tuple[bool, ...]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split(line: str, separator: str | None) -> list[str]:
    """The cells of one line, without quotes and padding."""
    line = line.rstrip(PADDING)
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    if separator is None:
        line = line.strip().replace("\t", " ")
    cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_layout(head: list[str], known_names: Collection[str] = ()) -> Layout | None:
    """The layout of a file that begins with the lines `head`, or None if they hold no numbers.

    Data starts at the first line that is shaped like most of the last ones. The header is the line
    that says `label`, or else a line of names right above the data; what is higher up is a title.
    """
    lines = {index: line for index, line in enumerate(head) if line.strip(BLANK)}
    last_lines = list(lines.values())[-_SAMPLE_LINES:]
    separator = _separator(last_lines) or _header_separator(head, last_lines)
    sample = [split(line, separator) for line in last_lines]
    votes = Counter(map(_shape, sample))
    usual = max(votes, key=lambda shape: votes[shape] * sum(shape), default=())
    if not any(usual):
        return None

    top: list[list[str]] = []
    for line in lines.values():
        top.append(cells := split(line, separator))
        if _shape(cells) == usual:
            has_header = len(top) > 1 and len(top[-2]) == len(cells)
            if has_header or not _is_numbered_header(cells, sample, known_names):
                break
    if len(top) > 2 and len(top[-3]) >= len(usual) and _are_units(top[-2]):
        del lines[list(lines)[len(top) - 2]], top[-2]
    written = last_lines[-1].count(separator) + 1 if separator else 0  # With any empty columns.
    start, header = _start_and_header(top, len(usual), written, known_names)
    if start == len(lines):
        return None
    first_line = list(lines)[start]
    numbers = tuple(cell for row in sample if _shape(row) == usual for cell in row[:200])
    numbers = tuple(filter(is_number, numbers))
    if header is None:
        return Layout(separator, first_line, len(usual), None, numbers, usual)
    names = (header[0].lstrip("#% "), *header[1:])  # np.savetxt writes its header as a comment.
    if separator is None and not names[0]:
        names = names[1:]
    return Layout(separator, first_line, len(names), names, numbers, usual)


def _shape(cells: list[str]) -> tuple[bool, ...]:
    return tuple(map(is_number, cells))


def _separator(lines: list[str]) -> str | None:
    """The first of the usual separators that sets a number apart in a good share of the lines."""

    def lines_split_by(separator: str | None) -> int:
        rows = (split(line, separator) for line in lines)
        return sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows)

    counts = {separator: lines_split_by(separator) for separator in (*_SEPARATORS, None)}
    if any(_DECIMAL_COMMA.fullmatch(line.rstrip(PADDING)) for line in lines):
        counts[","] = 0
    enough = max(1, max(counts.values()) / 2)
    return next((separator for separator, count in counts.items() if count >= enough), None)


def _header_separator(head: list[str], last_lines: list[str]) -> str | None:
    """Where rows look like one number each, as `1,01` and `5,` do, only a header shows more."""
    if any(len(line.split()) > 1 for line in last_lines[-1:]):
        return None
    for line, separator in product(head[:_SAMPLE_LINES], _SEPARATORS):
        names = split(line.casefold(), separator)
        plain = len(line.split()) == 1 and not any(map(is_number, names))
        if len(names) > 1 and (plain or LABELS & {*names}):
            return separator
    return None


def _is_numbered_header(cells: list[str], sample: list[list[str]], known: Collection[str]) -> bool:
    """Whether these numbers name columns: the model's own, or 0, 1, 2… as pandas writes them."""
    expected = bool(known) and {*known} <= {*cells}
    if not (expected or _counts_up(cells)):
        return False
    if len(cells) > 3 or not all(cell.lstrip("-").isdigit() for cell in sample[-1]):
        return True
    if len(cells) == 1:  # Taken for a sample, a lone 0 does a recording no harm.
        return False
    bits = {"0", "1"}
    above_bits = all({*row} <= bits for row in sample if row != cells and all(_shape(row)))
    if not {*cells} <= bits and (expected or above_bits):
        return True
    raise QRBMError(
        f"the row {', '.join(cells)} at the top may be a header or data. "
        "Name the columns with words, in its place if it is a header and else above it."
    )


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in ("", "-")]
    return bool(filled) and all(map(_UNIT.fullmatch, filled))


def _start_and_header(
    top: list[list[str]], width: int, written: int, known: Collection[str]
) -> tuple[int, list[str] | None]:
    """Given the rows down to the first usual one: where data starts, and the header if any."""
    wanted = {name.casefold() for name in known}
    for index, cells in reversed(list(enumerate(top))):
        names = {cell.lstrip("#% ").casefold() for cell in cells}
        labelled = LABELS & names and 2 * len(cells) > width
        if labelled or (wanted and wanted <= names and index < len(top) - 1):
            return index + 1, cells

    start = len(top) - 1
    while start and _is_faulty_data(top[start - 1], width):
        start -= 1  # So that a fault in the first rows is reported, and not taken for a title.
    if start > 1 and len(top[start - 2]) == len(top[start - 1]) == width:
        cells = top[start - 1]
        if (any(map(is_number, cells)) and not _counts_up(cells)) or len({*cells}) < width:
            return start - 1, top[start - 2]  # Names are words, and differ.
    above = top[start - 1] if start else []
    fits = len(above) - (above[:1] == ["#"]) == width or width < len(above) == written
    return start, above if fits else None


def _counts_up(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2…, the names that pandas gives to columns, after any index."""
    names = cells if cells[0] else cells[1:]
    return names == [str(number) for number in range(len(names))]


def _is_faulty_data(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    values = sum(is_number(cell) or bool(_GAP.fullmatch(cell)) for cell in filled)
    if len(cells) == width and all(map(is_number, filled)):  # Gaps, or else a numbered header.
        return not all(cells) and not _counts_up(cells)
    return 2 * values > len(filled) or (len(cells) == width and 2 * values == len(filled))
