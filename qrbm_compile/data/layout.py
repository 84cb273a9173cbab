"""Working out, from the head of a table, its separator, its decimal mark and its header."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from qrbm_compile.data.recordings import Request
from qrbm_compile.errors import QRBMError

LABELS = {"label", "labels"}
CLASS_NAMES = {"class", "classes", "target", "category", "outcome", "diagnosis", "species"}
PADDING = " \t,;|\n"  # What spreadsheets and loggers leave at the end of a line.
GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"})
NUMBER_GAPS = GAPS | {"-", "na", "NAN", "null", "NULL", "None"}  # These may also name a class.
SAMPLE = slice(-25, None)  # The last lines of the head, which lie below any preamble.

is_number = re.compile(r"(?i)[-+]?((\d++\.?|\d*+[.,]\d++)(e[-+]?\d+)?|inf(inity)?)").fullmatch
_is_unit = re.compile(
    r"(?i)|-+|[(\[].*[)\]]|%|°.?|units?:?|class|text|([kcmµun]?([sgvanmw]|pa|hz|nm)"
    r"|k|sec|seconds?|volts?|counts?|rpm|db|deg|rad|bar|psi|in|ips)([/^²*·].*|2)?"
).fullmatch


class Layout(NamedTuple):
    separator: str | None  # None stands for any run of white space.
    decimal: str
    start: int  # The index of the first line of data.
    names: tuple[str, ...] | None
    numeric: tuple[bool, ...]  # For each column, whether a usual line has a number there.
    separators: int  # In a usual line, with those of its padding.


def split(line: str, separator: str | None) -> list[str]:
    """The cells of one line, without quotes and padding."""
    line = line.rstrip(PADDING) if separator else " ".join(line.rstrip(PADDING).split())
    reader = csv.reader([line], delimiter=separator or " ", skipinitialspace=True)
    cells = next(reader) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]


def find_layout(head: list[str], request: Request) -> Layout:
    """Data starts at the first line that is shaped like most of the last ones, or just above it."""
    given = (request.label, *request.ignore, *(request.columns or ()))
    known = {*LABELS, *CLASS_NAMES, *(name.casefold() for name in given if isinstance(name, str))}
    separator = _separator(head, bool(any(given) or request.channel or request.width == 2))
    rows = [split(line, separator) for line in head]
    shapes = [tuple(bool(is_number(cell)) for cell in cells) for cells in rows]
    votes = Counter(shapes[SAMPLE])
    usual = max(votes, key=lambda shape: votes[shape] * sum(shape), default=())
    if not any(usual):
        raise QRBMError("it starts with no rows of numbers")
    separators = head[~shapes[::-1].index(usual)].count(separator) if separator else 0
    header, start = _header(rows, shapes.index(usual), usual, separators, known)
    start += bool(header and start < len(rows) and all(map(_is_unit, rows[start])))
    if start == len(rows):
        raise QRBMError("it has no rows of numbers")
    # np.savetxt writes its header as a comment.
    names = header and (header[0].lstrip("#% "), *header[1:])[header[0] == "#" and not separator :]
    numeric = (usual + (False,) * len(names))[: len(names)] if names else usual
    decimal = _decimal_mark(rows[start:][SAMPLE], separator)
    return Layout(separator, decimal, start, names or None, numeric, separators)


def _separator(head: list[str], several_columns: bool) -> str | None:
    """The first of the usual separators that sets a number apart in a good share of the lines."""
    counts = Counter[str | None]()
    for separator in (*"\t;|,", None):
        rows = (split(line, separator) for line in head[SAMPLE])
        counts[separator] = sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows)
    common = [s for s, n in counts.items() if n and 2 * n >= max(counts.values())]
    trailing = [s for s in "\t;|," if head and s in head[-1]]  # After a lone number.
    separator = (*common, *trailing, None)[0]
    return None if separator == "," and _has_decimal_commas(head, several_columns) else separator


def _has_decimal_commas(head: list[str], several_columns: bool) -> bool:
    """Whether commas stand inside numbers, as in `1,05` and `1,5 2,5`, and separate no cells."""
    words = [[word for word in line.rstrip(PADDING).split() if "," in word] for line in head]
    inside = [all(re.fullmatch(r"-?\d+,\d+([eE]\S+)?", word) for word in own) for own in words]
    start = next((n for n, own in enumerate(words) if own and inside[n]), None)
    if start is None or not all(inside[start:]):
        return False
    numbers = {word for own in words[start:] for word in own}
    above = head[start - 1].split() if start else []
    if any(n.startswith("-0,") for n in numbers) or max(map(len, words[start:])) > 1:
        return True
    zeros, listed = any(re.search(r",0\d", n) for n in numbers), "," in "".join(above)
    if numbers <= {"0,0", "0,1", "1,0", "1,1"} or (listed and not _is_unit(above[-1])):
        return False  # Bits, or a header of two names, which "Acceleration, g" need not be.
    named = bool(above) and (zeros or (start == 1 and len(above) == len(head[1].split())))
    if named or (several_columns and not zeros):
        return named
    raise QRBMError(
        f"{words[start][0]!r} may be one number with a decimal comma, or two numbers. "
        "Name the columns in the first line, right above the data, as x or as x,y"
    )


def _decimal_mark(sample: list[list[str]], separator: str | None) -> str:
    numbers = [cell for cells in sample for cell in cells[:200] if is_number(cell)]
    commas, points = [n for n in numbers if "," in n], sum("." in n for n in numbers)
    if separator == ";":
        return "," if len(commas) >= points else "."
    if len(commas) > points and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", n) for n in commas):
        raise QRBMError(f"the comma in {commas[0]!r} may mark decimals or thousands. Use points")
    return "," if len(commas) > points else "."


def _header(
    rows: list[list[str]], first: int, usual: tuple[bool, ...], separators: int, known: set[str]
) -> tuple[list[str] | None, int]:
    """The header if there is one, and the row after it. `first` is the first row of usual shape."""
    width, top = len(usual), rows[first]
    known = known - {cell.casefold() for cells in rows[first + 1 :] for cell in cells}
    for index in range(first, -1, -1):
        names = {cell.lstrip("#% ").casefold() for cell in rows[index]}
        shown = names <= known or any(not is_number(name) for name in names & known)
        if shown and 2 * len(rows[index]) > width:
            return rows[index], index + 1
    if _counts_up(top) and not (first and len(rows[first - 1]) == width):
        bits = width == 3 and all({*cells} <= {"0", "1"} for cells in rows[first + 1 :])
        if width > 3 or bits or not all(cell.lstrip("-").isdigit() for cell in rows[-1]):
            return top, first + 1
        if width > 1:  # Taken for a sample, a lone 0 does a recording no harm.
            raise QRBMError(f"{', '.join(top)} may be a header or data. Name the columns in words")

    while first and _is_faulty_data(rows[first - 1], usual):
        first -= 1  # So that a gap or fault in the first rows is reported, not taken for a title.
    above = rows[first - 1] if first else []
    if first > 1 and len(rows[first - 2]) >= width:
        odd = len({*above}) < width or (any(map(is_number, above)) and not _counts_up(above))
        if all(map(_is_unit, above)) or (odd and len(rows[first - 2]) == len(above) == width):
            return rows[first - 2], first - 1  # Names are words, differ, and are not all units.
    fits = len(above) - (above[:1] == ["#"]) == width or width < len(above) <= separators + 1
    return above if fits else None, first


def _counts_up(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2…, the names that pandas gives to columns, after any index."""
    names = cells if cells[0] else cells[1:]
    return names == [str(number) for number in range(len(names))]


def _is_faulty_data(cells: list[str], usual: tuple[bool, ...]) -> bool:
    """Whether most cells where numbers belong hold a number, a gap or an error such as #DIV/0!."""
    filled = [cell for cell, numeric in zip(cells, usual, strict=False) if numeric and cell]
    words = [c for c in filled if not (is_number(c) or c in NUMBER_GAPS or c.endswith("!"))]
    whole = len(cells) == len(usual)
    return not _counts_up(cells) and 2 * len(words) < len(filled) + whole
