"""Working out, from the head of a table, its separator, its decimal mark and its header."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from qrbm_compile.data.recordings import Request
from qrbm_compile.errors import QRBMError

LABELS = {"label", "labels"}
CLASS_NAMES = {"class", "classes", "target", "category", "outcome", "diagnosis", "species"}
SEPARATORS = "\t;|,"
PADDING = " \t,;|\n"  # What spreadsheets and loggers leave at the end of a line.
GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"})
NUMBER_GAPS = GAPS | {"-", "na", "NAN", "null", "NULL", "None"}  # These may also name a class.
FLAGS = {"false": 0.0, "true": 1.0}  # In any letter case.
SAMPLE = slice(-25, None)  # The last lines of the head, which lie below any preamble.

is_number = re.compile(r"(?i)[-+]?((\d++\.?|\d*+[.,]\d++)(e[-+]?\d+)?|inf(inity)?)").fullmatch
_is_unit = re.compile(
    r"(?i)|-+|[(\[].*[)\]]|%|°.?|units?:?|class|text|([kcmµun]?([sgvanmw]|pa|hz|nm)"
    r"|k|sec|seconds?|volts?|counts?|rpm|db|deg|rad|bar|psi|in|ips)([/^²*·].*|2)?"
).fullmatch

# A header's cells if there is one, and the index of the row after it.
_Header = tuple[list[str] | None, int]


class Layout(NamedTuple):
    separator: str | None  # None stands for any run of white space.
    decimal: str
    start: int  # The index of the first line of data.
    names: tuple[str, ...] | None
    numeric: tuple[bool, ...]  # For each column, whether a usual line has a number there.
    separators: int  # In a usual line, with those of its padding.

    @property
    def width(self) -> int:
        return len(self.numeric)


def split(line: str, separator: str | None) -> list[str]:
    """The cells of one line, without quotes and padding."""
    line = line.rstrip(PADDING) if separator else " ".join(line.rstrip(PADDING).split())
    reader = csv.reader([line], delimiter=separator or " ", skipinitialspace=True)
    cells = next(reader) if '"' in line else line.split(separator)
    return [cell.strip() for cell in cells]


def find_layout(head: list[str], request: Request) -> Layout:
    """A line's shape says which of its cells are numbers. Data has the commonest shape."""
    given = (request.label, *request.ignore, *(request.columns or ()))
    known = {*LABELS, *CLASS_NAMES, *(name.casefold() for name in given if isinstance(name, str))}
    several_columns = bool(any(given) or request.channel or request.width == 2)
    separator = _separator(head)
    if separator == "," and _has_decimal_commas(head, several_columns):
        separator = None

    rows = [split(line, separator) for line in head]
    shapes = _shapes(rows)
    votes = Counter(shapes[SAMPLE])
    usual = max(votes, key=lambda shape: votes[shape] * sum(shape), default=())
    if not any(usual):
        raise QRBMError("it starts with no rows of numbers.")
    places = [index for index, shape in enumerate(shapes) if shape == usual]
    separators = head[places[-1]].count(separator) if separator else 0

    header, start = (
        _header_with_known_names(rows, places[0], len(usual), known)
        or _header_of_numbers(rows, places[0])
        or _header_above(rows, places[0], usual, separators)
    )
    if header and start < len(rows) and all(map(_is_unit, rows[start])):
        start += 1
    if start == len(rows):
        raise QRBMError("it has no rows of numbers.")
    names = _uncommented(header, separator) if header else ()
    numeric = (usual + (False,) * len(names))[: len(names)] if names else usual
    decimal = _decimal_mark(rows[start:][SAMPLE], separator)
    return Layout(separator, decimal, start, names or None, numeric, separators)


def _shapes(rows: list[list[str]]) -> list[tuple[bool, ...]]:
    """Which cells are numbers or, in a table that has flags and no numbers, flags."""
    sample = {cell.casefold() for cells in rows[1:][SAMPLE] for cell in cells}
    if sample & FLAGS.keys() and not any(map(is_number, sample)):
        return [tuple(cell.casefold() in FLAGS for cell in cells) for cells in rows]
    return [tuple(bool(is_number(cell)) for cell in cells) for cells in rows]


def _separator(head: list[str]) -> str | None:
    """The first of the usual separators that sets a number apart in a good share of the lines."""
    counts = Counter[str | None]()
    for separator in (*SEPARATORS, None):
        rows = (split(line, separator) for line in head[SAMPLE])
        counts[separator] = sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows)
    for separator, count in counts.items():
        if count and 2 * count >= max(counts.values()):
            return separator
    return next((s for s in SEPARATORS if head and s in head[-1]), None)  # After a lone number.


def _has_decimal_commas(head: list[str], several_columns: bool) -> bool:
    """Whether commas stand inside numbers, as in `1,05` and `1,5 2,5`, and separate no cells."""
    words = [[word for word in line.rstrip(PADDING).split() if "," in word] for line in head]
    could_be = [all(re.fullmatch(r"-?\d+,\d+([eE]\S+)?", word) for word in own) for own in words]
    start = next((n for n, own in enumerate(words) if own and could_be[n]), None)
    if start is None or not all(could_be[start:]):
        return False
    numbers = {word for own in words[start:] for word in own}
    if any(n.startswith("-0,") for n in numbers) or max(map(len, words[start:])) > 1:
        return True  # No whole number is written -0, and no table has two kinds of separator.
    if numbers <= {"0,0", "0,1", "1,0", "1,1"}:
        return False  # Two columns of bits.
    above = head[start - 1].split() if start else []
    if "," in "".join(above) and not _is_unit(above[-1]):
        return False  # A header of two names, which "Acceleration, g" is not.
    leading_zeros = any(re.search(r",0\d", n) for n in numbers)
    if above and (leading_zeros or (start == 1 and len(above) == len(head[1].split()))):
        return True  # The header has one name for the number.
    if several_columns and not leading_zeros:
        return False
    raise QRBMError(
        f"{words[start][0]!r} may be one number with a decimal comma, or two numbers. "
        "Name the columns in the first line, right above the data, as x or as x,y."
    )


def _decimal_mark(sample: list[list[str]], separator: str | None) -> str:
    numbers = [cell for cells in sample for cell in cells[:200] if is_number(cell)]
    commas, points = [n for n in numbers if "," in n], sum("." in n for n in numbers)
    if separator == ";":
        return "," if len(commas) >= points else "."
    if len(commas) > points and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", n) for n in commas):
        raise QRBMError(f"the comma in {commas[0]!r} may mark decimals or thousands. Use points.")
    return "," if len(commas) > points else "."


def _header_with_known_names(
    rows: list[list[str]], first: int, width: int, known: set[str]
) -> _Header | None:
    """The last row, up to the `first` of the usual shape, that holds a name which we expect."""
    known = known - {cell.casefold() for cells in rows[first + 1 :] for cell in cells}
    for index in range(first, -1, -1):
        names = {cell.lstrip("#% ").casefold() for cell in rows[index]}
        is_known = names <= known or any(not is_number(name) for name in names & known)
        if is_known and 2 * len(rows[index]) > width:
            return rows[index], index + 1
    return None


def _header_of_numbers(rows: list[list[str]], first: int) -> _Header | None:
    """The row 0, 1, 2… that pandas writes for columns without names, which looks like data."""
    top, width = rows[first], len(rows[first])
    if not _counts_up(top) or (first and len(rows[first - 1]) == width):
        return None
    bits = width == 3 and all(set(cells) <= {"0", "1"} for cells in rows[first + 1 :])
    integers = all(cell.lstrip("-").isdigit() for cell in rows[-1])
    if width > 3 or bits or not integers:
        return top, first + 1
    if width == 1:
        return None  # Taken for a sample, a lone 0 does a recording no harm.
    raise QRBMError(f"{', '.join(top)} may be a header or data. Name the columns in words.")


def _header_above(
    rows: list[list[str]], first: int, usual: tuple[bool, ...], separators: int
) -> _Header:
    """The row above the data if it has a cell for each column, or the one above a row of units."""
    width = len(usual)
    while first and _is_faulty_data(rows[first - 1], usual):
        first -= 1  # So that a gap or fault in the first rows is reported, not taken for a title.
    above = rows[first - 1] if first else []
    if first > 1 and len(higher := rows[first - 2]) >= width:
        has_numbers = any(map(is_number, above)) and not _counts_up(above)
        unlike_names = len(set(above)) < width or has_numbers
        if all(map(_is_unit, above)) or (unlike_names and len(higher) == len(above) == width):
            return higher, first - 1
    cells = len(above) - 1 if above[:1] == ["#"] else len(above)
    names_empty_columns = width < len(above) <= separators + 1
    return above if cells == width or names_empty_columns else None, first


def _uncommented(header: list[str], separator: str | None) -> tuple[str, ...]:
    """np.savetxt writes its header as a comment."""
    if header[0] == "#" and not separator:
        return tuple(header[1:])
    return header[0].lstrip("#% "), *header[1:]


def _counts_up(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2…, the names that pandas gives to columns, after any index."""
    names = cells if cells[0] else cells[1:]
    return names == [str(number) for number in range(len(names))]


def _is_faulty_data(cells: list[str], usual: tuple[bool, ...]) -> bool:
    """Whether most cells where numbers belong hold a number, a gap or an error such as #DIV/0!."""
    filled = [cell for cell, numeric in zip(cells, usual, strict=False) if numeric and cell]
    words = [c for c in filled if not (is_number(c) or c in NUMBER_GAPS or c.endswith("!"))]
    full_width = len(cells) == len(usual)  # That breaks a tie.
    return not _counts_up(cells) and 2 * len(words) < len(filled) + full_width
